//! Shares one question to the other voters among all the calls that are waiting for its answer.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

#[derive(Default)]
pub struct Rounds {
    begun: AtomicU64,
    /// The number of the last round that ended. Locked while one is under way.
    ended: Mutex<u64>,
}

impl Rounds {
    /// Returns once a round that began after this call has ended, and runs `round` if need be.
    pub async fn share(&self, round: impl Future<Output = ()>) {
        let begun_before = self.begun.load(Ordering::SeqCst);
        let mut ended = self.ended.lock().await;
        if *ended <= begun_before {
            let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
            round.await;
            *ended = number;
        }
    }
}
