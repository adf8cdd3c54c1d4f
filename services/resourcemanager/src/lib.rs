//! The ResourceManager: keeps applications running, and shares the nodes among them.
//!
//! | Module | Job |
//! |---|---|
//! | `scheduler` | Which container goes where. No I/O |
//! | `cluster` | Applications, attempts, containers and nodes: events in, effects out. No I/O |
//! | `manager` | Feeds events to the cluster under one lock, and carries out the effects |
//! | `hadoop` | Hadoop's protocols, for submitters and Java masters |
//! | `sessions` | gRPC, for watchers, native masters, NodeManagers and administrators |
//! | `rest` | Hadoop's REST API |
//! | `record`, `store` | What survives a restart, and its files in HDFS |
//! | `election` | Which of two ResourceManagers is active |

mod cluster;
mod election;
mod hadoop;
mod manager;
mod metrics;
mod record;
mod rest;
#[cfg(test)]
mod samples;
pub mod scheduler;
mod sessions;
mod settings;
mod store;

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_telemetry::Readiness;
use tokio::net::TcpListener;
use tower::ServiceExt;

use crate::election::{Election, Tenure};
use crate::manager::Manager;
use crate::metrics::METRICS;
use crate::settings::Settings;

/// Runs until SIGTERM or SIGINT, or fails once another ResourceManager has taken over.
pub fn run(conf: Configuration) -> howdah_telemetry::Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped(conf))
}

async fn run_until_stopped(conf: Configuration) -> anyhow::Result<()> {
    let shutdown = howdah_telemetry::shutdown_signal();
    let settings = Settings::from_conf(&conf)?;
    let Settings { ref state_folder, control_address, takeover_time, .. } = settings;
    let election = Election::new(&conf, state_folder, control_address, takeover_time)?;
    let http = into_tokio(Listener::bind(settings.http_address)?)?;
    let daemon =
        Daemon { conf, settings, election, readiness: Readiness::new(), rest: Arc::default() };
    METRICS.active.set(0);
    let history = howdah_job_history::serve(&daemon.conf, daemon.settings.administrators.clone());
    tokio::select! {
        result = axum::serve(http, daemon.router()) => result.context("the HTTP server failed"),
        Err(error) = history => Err(error),
        result = daemon.stand_by_and_serve(shutdown) => result,
    }
}

struct Daemon {
    conf: Configuration,
    settings: Settings,
    election: Election,
    readiness: Readiness,
    /// Set once this is the active.
    rest: Arc<OnceLock<Router>>,
}

/// Open only on the active, so that whoever dials a standby goes on to the other.
struct Ports {
    clients: Listener,
    control: TcpListener,
}

impl Daemon {
    fn router(&self) -> Router {
        let rest = self.rest.clone();
        let delegate = move |request: Request| async move {
            match rest.get().cloned() {
                Some(rest) => rest.oneshot(request).await.into_response(),
                None => {
                    let standby = "This is not the active ResourceManager\n";
                    (StatusCode::SERVICE_UNAVAILABLE, standby).into_response()
                }
            }
        };
        howdah_telemetry::router(self.readiness.clone()).fallback(delegate)
    }

    async fn stand_by_and_serve(&self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        let listen = || {
            let control = into_tokio(Listener::bind(self.settings.control_address)?)?;
            Ok(Ports { clients: Listener::bind(self.settings.client_address)?, control })
        };
        tokio::pin!(shutdown);
        let (tenure, ports) = tokio::select! {
            won = self.election.win(listen) => won?,
            () = &mut shutdown => return Ok(()),
        };
        let outcome = tokio::select! {
            biased;
            error = long_pause(self.settings.longest_pause()) => Err(error),
            error = self.election.defend(&tenure) => Err(error),
            result = self.serve(&tenure, ports) => result,
            () = shutdown => Ok(()),
        };
        self.readiness.set(false);
        self.election.resign(&tenure).await;
        outcome
    }

    async fn serve(&self, tenure: &Tenure, ports: Ports) -> anyhow::Result<()> {
        let (store, safe_until) = (self.election.store(tenure), tenure.safe_until.subscribe());
        let manager = tokio::select! {
            manager = Manager::recover(&self.settings, store, tenure.epoch(), safe_until) => manager,
            Err(error) = turn_away(&ports.control) => return Err(error.into()),
        };
        let rest = rest::router(manager.clone(), &self.conf)?;
        self.rest.get_or_init(|| rest);
        METRICS.active.set(1);
        self.readiness.set(true);
        let (Ports { clients, control }, node_expiry) = (ports, self.settings.node_expiry);
        tokio::select! {
            never = manager.keep_advancing() => match never {},
            result = hadoop::serve(clients, manager.clone(), &self.conf) => result,
            result = sessions::serve(control, manager.clone(), node_expiry) => {
                result.context("the gRPC server failed")
            }
        }
    }
}

/// Closes each connection. Left in the backlog, a hello that its node has given up on would later be
/// answered, and the end of that session would write off the node's containers.
async fn turn_away(listener: &TcpListener) -> std::io::Result<Infallible> {
    loop {
        listener.accept().await?;
    }
}

/// Returns once this process has been frozen for `limit`. Its nodes have then left it. It would write
/// off their containers, whereas a new ResourceManager adopts them.
async fn long_pause(limit: Duration) -> anyhow::Error {
    loop {
        let before = Instant::now();
        tokio::time::sleep(limit / 8).await;
        if before.elapsed() >= limit {
            return anyhow!("this process was paused for {:.1?}", before.elapsed());
        }
    }
}

fn into_tokio(listener: Listener) -> anyhow::Result<TcpListener> {
    let socket = listener.into_tcp().ok().context("the ResourceManager needs a real network")?;
    Ok(TcpListener::from_std(socket)?)
}
