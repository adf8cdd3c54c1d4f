//! What every daemon shows to whoever runs it: logs, probes and metrics, and how it is told to stop.

mod audit;
mod logging;
mod metrics;
mod probes;
mod shutdown;

pub use audit::flush_audit;
pub use logging::{FORMAT_VARIABLE, init_client_logging, init_logging};
pub use probes::{Readiness, router};
pub use shutdown::shutdown_signal;

/// A daemon's whole run. Boxed, it is compiled in its own crate and with that crate's settings. An
/// `async fn` is compiled in the crate that awaits it, which would put every daemon into the binary's.
pub type Daemon<T> = std::pin::Pin<Box<dyn Future<Output = T>>>;
