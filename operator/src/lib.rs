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
//! - `plan`: sizes, drains, the next pods to replace, lost volumes, and each status. No I/O.
//! - `reconcile`: the loops that join those to the API server.

mod build;
#[cfg(test)]
mod fixtures;
mod names;
mod observed;
mod plan;
mod reconcile;
mod resources;
pub mod step;

use anyhow::Context as _;
use howdah_telemetry::Readiness;
use tokio::net::TcpListener;

pub use resources::crds;

/// Names the image of each cluster that names none.
const IMAGE_VARIABLE: &str = "HOWDAH_IMAGE";
/// The address at which to serve probes and metrics. Without it the operator does not listen.
const HTTP_VARIABLE: &str = "HOWDAH_OPERATOR_HTTP";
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
        result = reconcile::run(client, default_image, identity, readiness.clone()) => result,
        result = serve_probes(readiness) => result,
    }
}

async fn serve_probes(readiness: Readiness) -> anyhow::Result<()> {
    let Ok(address) = std::env::var(HTTP_VARIABLE) else {
        return std::future::pending().await;
    };
    let listener = TcpListener::bind(&address)
        .await
        .with_context(|| format!("cannot listen on {HTTP_VARIABLE}={address}"))?;
    Ok(axum::serve(listener, howdah_telemetry::router(readiness)).await?)
}
