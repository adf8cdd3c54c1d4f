//! The ResourceManager: keeps applications running, and shares the nodes among them.
//!
//! | Module | Job |
//! |---|---|
//! | `scheduler` | Which container goes where. No I/O |
//! | `cluster` | Applications, attempts, containers and nodes: events in, effects out. No I/O |
//! | `access` | Who may do what to which queue and application. No I/O |
//! | `manager` | Feeds events to the cluster under one lock, and carries out the effects |
//! | `hadoop` | Hadoop's protocols, for submitters and Java masters |
//! | `sessions` | gRPC, for watchers, native masters, NodeManagers and administrators |
//! | `rest` | Hadoop's REST API |
//! | `metrics`, `jmx` | What Prometheus and Hadoop's monitoring scripts read |
//! | `record`, `store` | What survives a restart, and its files in HDFS |
//! | `folders` | The folders in HDFS that each user's jobs need |
//! | `election` | Which of two ResourceManagers is active |

mod access;
mod cluster;
mod election;
mod folders;
mod hadoop;
mod jmx;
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
use futures::future::join;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_http::Gate;
use howdah_jmx::Jmx;
use howdah_security::Security;
use howdah_telemetry::Readiness;
use howdah_yarn_client::logs::Caretaker;
use tower::ServiceExt;

use crate::election::{Election, Tenure};
use crate::folders::Folders;
pub use crate::hadoop::RPC_METHODS;
use crate::manager::Manager;
use crate::metrics::METRICS;
pub use crate::rest::ROUTES;
pub use crate::sessions::RULES;
use crate::settings::Settings;

const DEFAULT_HTTP_PORT: u16 = 8088;

/// Runs until SIGTERM or SIGINT, or fails once another ResourceManager has taken over.
pub fn run(conf: Configuration) -> howdah_telemetry::Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped(conf))
}

async fn run_until_stopped(conf: Configuration) -> anyhow::Result<()> {
    let shutdown = howdah_telemetry::shutdown_signal();
    let security = Security::for_daemon(&conf)?;
    let accounts = Accounts::from_conf(&conf, &security)?;
    let settings = Settings::from_conf(&conf, security.is_enforced())?;
    let Settings { ref state_folder, control_address, takeover_time, .. } = settings;
    let election = Election::new(&conf, state_folder, control_address, takeover_time)?;
    let http = howdah_http::Ports::bind(&conf, DEFAULT_HTTP_PORT)?;
    let (readiness, rest, jmx) = (Readiness::new(), Arc::default(), Jmx::default());
    jmx::publish_state(&jmx, settings.client_address, security.is_enforced());
    let daemon = Daemon { conf, security, accounts, settings, election, readiness, rest, jmx };
    METRICS.active.set(0);
    let history = howdah_job_history::serve(
        &daemon.conf,
        daemon.security.clone(),
        Arc::new(daemon.accounts.clone()),
        daemon.settings.access.administrators.clone(),
    );
    tokio::select! {
        result = http.serve(daemon.router()?, daemon.security.clone()) => {
            result.context("the HTTP server failed")
        }
        Err(error) = history => Err(error),
        result = daemon.stand_by_and_serve(shutdown) => result,
    }
}

struct Daemon {
    conf: Configuration,
    security: Security,
    accounts: Accounts,
    settings: Settings,
    election: Election,
    readiness: Readiness,
    /// Set once this is the active.
    rest: Arc<OnceLock<Router>>,
    jmx: Jmx,
}

/// Open only on the active, so that whoever dials a standby goes on to the other.
struct Ports {
    clients: Listener,
    control: Listener,
}

impl Daemon {
    fn router(&self) -> anyhow::Result<Router> {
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
        let gate = Gate::new(&self.conf, self.security.clone(), Arc::new(self.accounts.clone()))?;
        let guarded = gate.protect(Router::new().fallback(delegate));
        let open = howdah_telemetry::router(self.readiness.clone());
        Ok(open.merge(self.jmx.router(&gate)).fallback_service(guarded))
    }

    async fn stand_by_and_serve(&self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        let listen = || {
            let control = Listener::bind(self.settings.control_address)?;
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
        let Self { conf, security, accounts, settings, .. } = self;
        let folders = Arc::new(Folders::new(conf, security.is_enforced())?);
        let logs = Caretaker::new(conf)?;
        let manager = tokio::select! {
            manager = Manager::recover(settings, accounts.clone(), folders.clone(), store, tenure.epoch(), safe_until) => manager,
            Err(error) = turn_away(&ports.control) => return Err(error.into()),
        };
        let rest = rest::router(manager.clone(), &self.conf)?;
        self.rest.get_or_init(|| rest);
        jmx::publish_cluster(&self.jmx, manager.clone());
        METRICS.active.set(1);
        self.readiness.set(true);
        let (Ports { clients, control }, node_expiry) = (ports, self.settings.node_expiry);
        tokio::select! {
            never = manager.keep_advancing() => match never {},
            never = METRICS.keep_surveying(&manager) => match never {},
            never = manager.keep_tokens() => match never {},
            ((), never) = join(folders.prepare(), logs.keep_tidying()) => match never {},
            result = hadoop::serve(clients, manager.clone(), conf, security, accounts) => result,
            result = sessions::serve(control, manager.clone(), node_expiry, security, accounts) => {
                result.context("the gRPC server failed")
            }
        }
    }
}

/// Closes each connection. Left in the backlog, a hello that its node has given up on would later be
/// answered, and the end of that session would write off the node's containers.
async fn turn_away(listener: &Listener) -> std::io::Result<Infallible> {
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
