//! Work that waits for the disk, kept off the threads that serve calls.

use tokio::task::JoinHandle;

use crate::simulator;

/// Runs `work` on another thread. A simulation has only one, so `work` must never wait for a task.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let Some(simulator) = simulator::installed() else { return tokio::task::spawn_blocking(work) };
    let delay = simulator.thread_delay();
    tokio::spawn(async move {
        delay.await;
        work()
    })
}
