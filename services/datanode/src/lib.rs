//! The DataNode: keeps replicas of blocks on its volumes and serves them over Hadoop's protocols.
//!
//! - `store` is the volumes: what lies on disk, and the order of syncs that keeps it safe.
//! - `transfer` faces clients and other DataNodes: write pipelines, reads, checksums and copies.
//! - `access` checks block tokens, and ends the transfers whose right is taken away.
//! - `control` faces the NameNodes: it reports replicas and carries out orders.
//! - `upkeep` watches the volumes for failure, and scrubs them.
//! - `ipc` answers the one RPC that readers of an open file need.
//! - `node` is what those share, and starts them.

mod access;
mod control;
#[cfg(fuzzing)]
pub mod fuzzing;
mod ipc;
mod jmx;
mod metrics;
mod node;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod transfer;
mod upkeep;
mod waiting;

use std::sync::Arc;

use anyhow::Context;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_host::{Disk, RealDisk};
use howdah_http::{Gate, Ports};
use howdah_jmx::Jmx;
use howdah_telemetry::{Daemon, Readiness, router, shutdown_signal};

pub use crate::ipc::RPC_METHODS;
use crate::settings::{HTTP_PORT, Settings};
pub use crate::transfer::TRANSFER_OPS;

/// Runs a DataNode without HTTP, until it is dropped or fails.
pub fn serve(conf: Configuration, disk: Arc<dyn Disk>) -> Daemon<anyhow::Result<()>> {
    Box::pin(async move {
        node::serve(Settings::from_conf(&conf)?, disk, Readiness::new(), Jmx::default()).await
    })
}

/// Runs a DataNode until SIGTERM or SIGINT.
pub fn run(conf: Configuration) -> Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped(conf))
}

/// Nothing is drained at the end. What was acknowledged is stored, and a closed socket is the
/// quickest way to make writers, readers and NameNodes turn to other nodes.
async fn run_until_stopped(conf: Configuration) -> anyhow::Result<()> {
    let shutdown = shutdown_signal();
    let mut settings = Settings::from_conf(&conf)?;

    let http = Ports::bind(&conf, HTTP_PORT)?;
    settings.http_address = http.address();
    let (readiness, security) = (Readiness::new(), settings.security.clone());
    let accounts = Accounts::from_conf(&conf, &security)?;
    let gate = Gate::new(&conf, security.clone(), Arc::new(accounts.clone()))?;
    let jmx = Jmx::default();
    metrics::register();
    let routes = router(readiness.clone())
        .merge(jmx.router(&gate))
        .merge(howdah_webhdfs::gateway_routes(&conf, &gate, accounts));
    tokio::select! {
        result = http.serve(routes, security) => result.context("the HTTP server failed"),
        result = node::serve(settings, Arc::new(RealDisk), readiness, jmx) => result,
        () = shutdown => Ok(()),
    }
}
