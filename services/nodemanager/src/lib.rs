//! The NodeManager: runs containers, serves their map output and gathers their logs.
//!
//! | Module | Job |
//! |---|---|
//! | `session` | Takes the ResourceManager's orders, and rejoins when it loses touch |
//! | `container_protocol` | Takes the orders of Hadoop's own masters |
//! | `worker`, `ledger` | Starts and stops containers for both, and remembers how they ended |
//! | `application` | What an application's containers share on this node |
//! | `container` | One container from its folders to its exit status |
//! | `files` | Fetches, unpacks and caches the files that a launch lists |
//! | `launch` | A container's variables, and the shell script of a Hadoop launch |
//! | `keeper` | The small process above each container that lets nothing outlive it |
//! | `sandbox` | What a container may reach, and the kernel's means of holding it to that |
//! | `process`, `processes` | Who descends from whom, and how much memory they use |
//! | `health` | Whether the node should get new work, and the limit on scratch space |
//! | `shuffle` | The HTTP server for map output |
//! | `logs` | Serves containers' logs and moves them to HDFS |
//! | `folders`, `walk` | Where things lie on disk, and how what jobs wrote is read, measured and removed |
//! | `site` | The configuration that containers see |
//! | `settings`, `machine` | Configuration, and what the machine has |

mod application;
mod container;
mod container_protocol;
mod files;
mod folders;
mod health;
mod jmx;
mod keeper;
mod launch;
mod ledger;
mod logs;
mod machine;
mod metrics;
mod process;
mod processes;
#[cfg(test)]
mod samples;
mod sandbox;
mod session;
mod settings;
mod shuffle;
mod site;
mod walk;
mod worker;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, anyhow};
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_http::{Gate, Ports};
use howdah_jmx::Jmx;
use howdah_security::Security;
use howdah_telemetry::Readiness;
use howdah_yarn_client::control::Dialer;

pub use crate::container_protocol::RPC_METHODS;
pub use crate::keeper::keep_container;
use crate::ledger::ContainerState;
pub use crate::logs::ROUTES as LOG_ROUTES;
use crate::settings::Settings;
pub use crate::shuffle::ROUTES as SHUFFLE_ROUTES;
use crate::worker::Worker;

/// Runs until SIGTERM or SIGINT. The program must pass `howdah container-keeper` to [`keep_container`].
pub fn run(conf: Configuration) -> howdah_telemetry::Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped(conf))
}

async fn run_until_stopped(conf: Configuration) -> anyhow::Result<()> {
    let shutdown = howdah_telemetry::shutdown_signal();
    let mut settings = Settings::from_conf(&conf)?;
    let security = Security::for_daemon(&conf)?;
    let dialer = Dialer::new(&conf, &security)?;
    let gate =
        Gate::new(&conf, security.clone(), Arc::new(Accounts::from_conf(&conf, &security)?))?;
    let http = Ports::bind(&conf, settings::DEFAULT_HTTP_PORT)?;
    let (shuffle, masters) =
        (Listener::bind(settings.shuffle_address)?, Listener::bind(settings.masters_address)?);
    settings.node.id.port = masters.local_addr()?.port().into();
    settings.node.http_port = http.address().port().into();
    settings.node.shuffle_port = shuffle.local_addr()?.port().into();
    metrics::register(settings.node.capacity);
    let jmx = Jmx::default();
    jmx::publish(&jmx, settings.node.capacity);
    let worker = Worker::new(settings, &conf)?;
    let readiness = Readiness::new();
    let pages = howdah_telemetry::router(readiness.clone())
        .merge(jmx.router(&gate))
        .merge(gate.protect(logs::router(worker.clone())));
    let join = async {
        // A node in trouble says so in its hello, before it can be given anything.
        let mut doctor = health::Doctor::new(worker.clone()).await;
        doctor.examine().await;
        tokio::select! {
            never = session::keep_joining(&worker, dialer, &readiness) => never,
            never = doctor.keep_examining() => never,
        }
    };
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        result = http.serve(pages, security.clone()) => result.context("the HTTP server failed"),
        result = shuffle::serve(shuffle, worker.applications.clone(), security.clone()) => result.context("the shuffle server failed"),
        _ = container_protocol::serve(masters, worker.clone(), security.clone()) => Err(anyhow!("the server for Hadoop's masters failed")),
        never = join => match never {},
        never = worker.census.keep_taking() => match never {},
        never = health::keep_limiting_scratch(&worker) => match never {},
        never = logs::keep_expiring(&worker) => match never {},
    };
    // The session is closed by now, so masters hear of a lost node and not of failed tasks.
    worker.shut_down().await;
    outcome
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// Runs file system work where it holds up no other task.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
