//! `howdah up`: the daemons that the pods run, as child processes on loopback.
//!
//! [`up`] goes through these modules in turn:
//!
//! - `folder` locks the cluster's folder and remembers its last run.
//! - `shape` decides how many of each daemon there are, `ports` reserves their addresses, and
//!   `plan` turns both into each daemon's settings and the clients' configuration.
//! - `keys` gives each daemon its certificate, and the owner a token.
//! - `supervisor` keeps the daemons running, and `readiness` waits until they serve.
//! - `registry` lets the user's other commands find the cluster: see [`find_running`].
//! - `command` runs the user's command, if there is one, and `leftovers` stops what it leaves running.
//!
//! [`StoppedCluster`] is such a folder between runs.

mod command;
mod folder;
mod keys;
mod leftovers;
mod log;
mod plan;
mod ports;
mod process;
mod readiness;
mod registry;
mod run;
#[cfg(test)]
mod samples;
mod shape;
mod stopped;
mod supervisor;

pub use plan::NAMESERVICE;
pub use registry::find_running;
pub use run::{Options, up};
pub use shape::ShapeRequest;
pub use stopped::StoppedCluster;

/// The folder of a cluster for which none is named.
pub const DEFAULT_DIR: &str = ".howdah";

/// Tells the user something on stderr. A closed stderr is no reason to stop a cluster.
fn tell(message: impl std::fmt::Display) {
    use std::io::Write;
    _ = std::io::stderr().write_all(format!("howdah up: {message}\n").as_bytes());
}
