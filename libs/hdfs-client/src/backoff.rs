//! Pauses between attempts.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Pauses start short, so that a brief outage costs little, and double up to a cap.
pub struct Backoff {
    started: Instant,
    next: Duration,
}

impl Backoff {
    pub fn start() -> Self {
        Self { started: Instant::now(), next: FIRST_PAUSE }
    }

    /// Sleeps and returns true, unless `patience` has passed since the start.
    pub async fn pause(&mut self, patience: Duration) -> bool {
        let left = patience.saturating_sub(self.started.elapsed());
        if left.is_zero() {
            return false;
        }
        tokio::time::sleep(self.next.min(left)).await;
        self.next = (self.next * 2).min(LONGEST_PAUSE);
        true
    }
}
