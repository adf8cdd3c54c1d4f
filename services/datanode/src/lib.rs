//! The DataNode: keeps replicas of blocks on its volumes and serves them over Hadoop's protocols.
//!
//! - `store` is the volumes: what lies on disk, and the order of syncs that keeps it safe.
//! - `transfer` faces clients and other DataNodes: write pipelines, reads, checksums and copies.
//! - `control` faces the NameNodes: it reports replicas and carries out orders.
//! - `upkeep` watches the volumes for failure, and scrubs them.
//! - `ipc` answers the one RPC that readers of an open file need.
//! - `node` is what those share, and starts them.

mod control;
mod ipc;
mod metrics;
mod node;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod throttle;
mod transfer;
mod upkeep;
mod waiting;

use std::sync::Arc;

use anyhow::Context;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_host::{Disk, RealDisk};
use howdah_telemetry::{Daemon, Readiness, router, shutdown_signal};

use crate::settings::Settings;

/// Runs a DataNode without HTTP, until it is dropped or fails.
pub fn serve(conf: Configuration, disk: Arc<dyn Disk>) -> Daemon<anyhow::Result<()>> {
    Box::pin(async move { node::serve(Settings::from_conf(&conf)?, disk, Readiness::new()).await })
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

    let probes = Listener::bind(settings.http_address)?.into_tcp();
    let probes =
        tokio::net::TcpListener::from_std(probes.ok().context("HTTP needs a real socket")?)?;
    settings.http_address = probes.local_addr()?;
    let readiness = Readiness::new();
    let routes = router(readiness.clone()).merge(howdah_webhdfs::gateway_routes(&conf));
    tokio::select! {
        result = howdah_webhdfs::serve(probes, routes) => result.context("the HTTP server failed"),
        result = node::serve(settings, Arc::new(RealDisk), readiness) => result,
        () = shutdown => Ok(()),
    }
}
