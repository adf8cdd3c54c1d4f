//! The Kubernetes operator.
//!
//! A `HadoopCluster` owns a `NameNodePair`, a `DataNodePool`, two ResourceManagers and a ConfigMap for
//! clients. More pools can join it by name, and a `HadoopJob` runs on it.
//!
//! Each pass reads Kubernetes and the daemons afresh, plans, applies the plan and writes the reason
//! to status. The operator remembers only the recent load of pools, and a cluster serves without it.
//!
//! - `resources`: what users declare, with its validation and the generated CRDs.
//! - `observed`: the parts of pods, claims and nodes that decisions depend on.
//! - `build`: the objects that a resource needs. No I/O.
//! - `plan`: sizes, drains, the next pods to replace, lost volumes, keys, tokens and each status. No I/O.
//! - `reconcile`: the loops that join those to the API server.
//! - `exchange` and `step`: what the operator and other pods say to each other.

mod build;
pub mod exchange;
#[cfg(test)]
mod fixtures;
mod names;
mod observed;
mod plan;
mod reconcile;
mod resources;
pub mod step;

use anyhow::Context as _;
use howdah_host::net::Listener;
use howdah_security::Security;
use howdah_telemetry::Readiness;

pub use resources::crds;

/// Names the image of each cluster that names none.
const IMAGE_VARIABLE: &str = "HOWDAH_IMAGE";
/// The address at which to serve probes and metrics. Without it the operator does not listen.
const HTTP_VARIABLE: &str = "HOWDAH_OPERATOR_HTTP";
/// The address at which pods exchange their service accounts' tokens. Without it they cannot.
const EXCHANGE_VARIABLE: &str = "HOWDAH_OPERATOR_EXCHANGE";
/// The operator's pod. A container that restarts under the same name gets its Lease back at once.
const POD_VARIABLE: &str = "HOWDAH_OPERATOR_POD";

/// Reconciles Howdah's resources in every namespace until the process is told to stop.
pub fn run() -> howdah_telemetry::Daemon<anyhow::Result<()>> {
    Box::pin(run_until_stopped())
}

async fn run_until_stopped() -> anyhow::Result<()> {
    let default_image = std::env::var(IMAGE_VARIABLE).with_context(|| {
        format!("set {IMAGE_VARIABLE} to the image that clusters run by default")
    })?;
    let client = kube::Client::try_default().await.context("cannot find a Kubernetes cluster")?;
    let identity = std::env::var(POD_VARIABLE).unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
    let readiness = Readiness::new();
    tokio::select! {
        result = reconcile::run(client.clone(), default_image, identity, readiness.clone()) => result,
        result = serve_exchange(client) => result,
        result = serve_probes(readiness) => result,
    }
}

/// It has only probes and metrics, which need no credential.
async fn serve_probes(readiness: Readiness) -> anyhow::Result<()> {
    let routes = howdah_telemetry::router(readiness);
    Ok(howdah_http::serve(listen(HTTP_VARIABLE).await?, routes, Security::simple()).await?)
}

async fn serve_exchange(client: kube::Client) -> anyhow::Result<()> {
    reconcile::exchange::serve(client, listen(EXCHANGE_VARIABLE).await?).await
}

/// Never returns if the variable is not set.
async fn listen(variable: &str) -> anyhow::Result<Listener> {
    let Ok(address) = std::env::var(variable) else {
        return std::future::pending().await;
    };
    let bind = || anyhow::Ok(Listener::bind(address.parse()?)?);
    bind().with_context(|| format!("cannot listen on {variable}={address}"))
}
