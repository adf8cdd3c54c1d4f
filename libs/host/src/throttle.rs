//! A limit on the bytes per second of all who share it.

use std::num::NonZeroU64;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

/// Time spent on other things counts as waiting, up to this much. It makes up for coarse timers.
const BURST: Duration = Duration::from_millis(20);

pub struct Throttle {
    bytes_per_second: watch::Sender<NonZeroU64>,
    /// When all that has been admitted is paid for. Those who wait queue for this lock in turn.
    paid_until: Mutex<Instant>,
}

impl Throttle {
    pub fn new(bytes_per_second: NonZeroU64) -> Self {
        Self {
            bytes_per_second: watch::Sender::new(bytes_per_second),
            paid_until: Mutex::new(Instant::now()),
        }
    }

    /// Also applies to those who are waiting.
    pub fn set_rate(&self, bytes_per_second: NonZeroU64) {
        self.bytes_per_second.send_replace(bytes_per_second);
    }

    /// Waits for as long as `bytes` take at the rate.
    pub async fn admit(&self, bytes: u64) {
        let mut paid_until = self.paid_until.lock().await;
        let mut rates = self.bytes_per_second.subscribe();
        let start = Instant::now()
            .checked_sub(BURST)
            .map_or(*paid_until, |recently| recently.max(*paid_until));
        loop {
            let rate = rates.borrow_and_update().get();
            let end = start + Duration::from_secs_f64(bytes as f64 / rate as f64);
            if end <= Instant::now() || timeout_at(end, rates.changed()).await.is_err() {
                *paid_until = end;
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn senders_share_the_rate_and_save_nothing_up() {
        let throttle = Throttle::new(NonZeroU64::new(50_000).unwrap());
        tokio::time::sleep(5 * BURST).await;
        let start = Instant::now();
        let send = async || {
            for _ in 0..10 {
                throttle.admit(250).await;
            }
        };
        tokio::join!(send(), send());
        // A busy machine can only make it later.
        assert!(start.elapsed() >= Duration::from_millis(100) - BURST);
    }
}
