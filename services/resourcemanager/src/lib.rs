//! The ResourceManager: keeps applications running, and shares the nodes among them.
//!
//! | Module | Job |
//! |---|---|
//! | `scheduler` | Which container goes where. No I/O |
//! | `cluster` | Applications, attempts and nodes: events in, effects out. No I/O |
//! | `manager` | Feeds events to the cluster under one lock, and carries out the effects |
//! | `client_protocol` | Hadoop's `ApplicationClientProtocol`, for submitters |
//! | `sessions` | gRPC streams to watchers, native masters and NodeManagers |
//! | `record`, `store` | What survives a restart, and its files in HDFS |

mod client_protocol;
mod cluster;
#[cfg(test)]
mod fixtures;
mod manager;
mod metrics;
mod record;
#[cfg(test)]
mod samples;
mod scheduler;
mod sessions;
mod settings;
mod store;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_telemetry::Readiness;
use tokio::net::TcpListener;

use crate::client_protocol::ClientProtocol;
use crate::manager::Manager;
use crate::settings::Settings;
use crate::store::Store;

/// Runs until SIGTERM or SIGINT.
pub fn run(conf: Configuration) -> howdah_telemetry::Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped(conf))
}

async fn run_until_stopped(conf: Configuration) -> anyhow::Result<()> {
    let shutdown = howdah_telemetry::shutdown_signal();
    let settings = Settings::from_conf(&conf)?;
    let store = Store::new(&conf, &settings.state_folder)?;
    let http = listen(settings.http_address).await?;
    let readiness = Readiness::new();
    tokio::select! {
        () = shutdown => Ok(()),
        result = axum::serve(http, howdah_telemetry::router(readiness.clone())) => result.context("the HTTP server failed"),
        result = serve(settings, store, &readiness) => result,
    }
}

async fn serve(settings: Settings, store: Store, readiness: &Readiness) -> anyhow::Result<()> {
    // Those who connect during the recovery wait in the backlog, and are served the moment it ends.
    let (clients, control) =
        (Listener::bind(settings.client_address)?, listen(settings.control_address).await?);
    let records = store.load().await;
    tracing::info!(applications = records.len(), clients = %settings.client_address, "recovered and serving");
    let manager = Manager::recover(&settings, store, records);
    let client_protocol = Arc::new(ClientProtocol::new(manager.clone(), settings.administrators));
    readiness.set(true);
    tokio::select! {
        never = manager.keep_advancing() => match never {},
        _ = howdah_rpc::serve(clients, client_protocol, howdah_rpc::Limits::default()) => anyhow::bail!("the RPC server stopped"),
        result = sessions::serve(control, manager.clone(), settings.node_expiry) => result.context("the gRPC server failed"),
    }
}

async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}
