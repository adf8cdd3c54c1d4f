//! Work that waits for the disk, kept off the threads that serve calls.

use tokio::runtime::Handle;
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

/// Runs a future that makes blocking calls on a thread of its own. Aborting does not reach it there.
pub fn spawn_aside<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    match simulator::is_simulated() {
        true => tokio::spawn(work),
        false => tokio::task::spawn_blocking(|| Handle::current().block_on(work)),
    }
}
