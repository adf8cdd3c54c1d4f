//! The loops that join the builders and planners to the API server.
//!
//! One pass over a cluster also covers its pair and its pools, because whether a pod can be spared
//! depends on all of them.

mod accounts;
mod act;
mod api;
mod autoscale;
mod backup;
mod cluster;
mod controller;
mod daemons;
pub mod exchange;
mod external;
mod job;
mod keys;
mod lease;
mod metrics;
mod namenodes;
mod network;
mod observe;
mod resourcemanagers;

use std::sync::Arc;

use anyhow::Context as _;
use howdah_telemetry::Readiness;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};

use self::api::{Kubernetes, kind_of};
use self::controller::{Loop, Trigger};
use self::lease::Lease;
use self::metrics::METRICS;
use crate::names::{self, label};
use crate::resources::{DataNodePool, HadoopCluster, HadoopJob, NameNodePair, kind};

struct Context {
    kubernetes: Kubernetes,
    default_image: String,
    /// The operator's own.
    namespace: String,
    /// Kubernetes' DNS domain.
    domain: String,
    autoscalers: autoscale::Autoscalers,
}

pub async fn run(
    client: kube::Client,
    default_image: String,
    identity: String,
    readiness: Readiness,
) -> anyhow::Result<()> {
    let version =
        client.apiserver_version().await.context("cannot reach the Kubernetes API server")?;
    tracing::info!(kubernetes = version.git_version, default_image, "the operator has started");
    let stop = howdah_telemetry::shutdown_signal();
    let namespace = client.default_namespace().to_owned();
    let resolver = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let domain = names::domain(&resolver).to_owned();
    let kubernetes = Kubernetes::new(client);
    let mut lease = Lease::new(kubernetes.own_namespace(), identity);
    let context = Arc::new(Context {
        kubernetes,
        default_image,
        namespace,
        domain,
        autoscalers: Default::default(),
    });
    let lead = async {
        loop {
            METRICS.set_leading(false);
            lease.acquire(&readiness).await;
            METRICS.set_leading(true);
            tokio::select! {
                biased;
                () = lease.hold() => tracing::warn!("this operator no longer leads"),
                () = reconcile(&context) => return,
            }
        }
    };
    tokio::select! {
        () = lead => {}
        () = stop => {}
    }
    lease.release().await;
    Ok(())
}

/// Dropping it stops every pass.
async fn reconcile(context: &Arc<Context>) {
    let member = |kind| Loop {
        kind,
        headline: kind::READY,
        triggers: vec![Trigger::OwnCluster],
        pass: |context, kind, object| Box::pin(cluster::check_member(context, kind, object)),
    };
    let loops = [
        Loop {
            kind: kind_of::<HadoopCluster>(),
            headline: kind::READY,
            triggers: vec![
                Trigger::Member(kind_of::<NameNodePair>()),
                Trigger::Member(kind_of::<DataNodePool>()),
                Trigger::Labelled(kind_of::<StatefulSet>(), label::CLUSTER),
                Trigger::Labelled(kind_of::<Pod>(), label::CLUSTER),
                Trigger::Labelled(kind_of::<PersistentVolumeClaim>(), label::CLUSTER),
                Trigger::Labelled(kind_of::<Service>(), label::CLUSTER),
                Trigger::Labelled(kind_of::<ConfigMap>(), label::CLUSTER),
            ],
            pass: |context, _, object| Box::pin(cluster::pass(context, object)),
        },
        member(kind_of::<NameNodePair>()),
        member(kind_of::<DataNodePool>()),
        Loop {
            kind: kind_of::<HadoopJob>(),
            headline: kind::COMPLETE,
            triggers: vec![
                Trigger::OwnCluster,
                Trigger::Labelled(kind_of::<HadoopJob>(), label::SCHEDULE),
                Trigger::Labelled(kind_of::<Job>(), label::JOB),
                Trigger::Labelled(kind_of::<Pod>(), label::JOB),
            ],
            pass: |context, _, object| Box::pin(job::pass(context, object)),
        },
    ];
    futures::future::join_all(loops.map(|each| each.run(context.clone()))).await;
}
