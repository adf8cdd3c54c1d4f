//! Two ways of waiting that the rest of the crate shares.

use std::io;
use std::time::Duration;

/// Does blocking `work` on a thread that may block.
pub async fn on_disk<T: Send + 'static, E: From<io::Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    howdah_host::spawn_blocking(work).await.map_err(io::Error::from)?
}

/// Sleeps, not counting the time for which this process or thread was itself held up. A time-out
/// made of it does not blame another for our own pause.
pub async fn awake_for(duration: Duration) {
    const STEP: Duration = Duration::from_millis(500);
    let mut left = duration;
    while !left.is_zero() {
        tokio::time::sleep(left.min(STEP)).await;
        left = left.saturating_sub(STEP);
    }
}
