//! HTTP as every daemon serves it, and as our own programs call it.
//!
//! - `server` accepts connections on a daemon's [`Ports`], and `connection` serves one, with or
//!   without TLS. `activity` decides which have waited too long for their peers.
//! - A [`Gate`] stands in front of routes, and tells them who the caller is.
//! - `refusal` is Hadoop's JSON for an error.
//! - [`Client`] makes requests with this process's credential.

mod activity;
mod client;
mod connection;
mod gate;
mod refusal;
mod server;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use connection::{Connection, Door};
pub use gate::Gate;
pub use refusal::{refusal_class, remote_exception};
pub use server::{Ports, serve, serve_configured};

/// What anybody may ask for, even in the clear on a cluster that encrypts.
pub const OPEN_PATHS: [&str; 3] = ["/healthz", "/readyz", METRICS_PATH];
const METRICS_PATH: &str = "/metrics";
