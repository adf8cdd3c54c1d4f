//! Keeps the Services and the settings for clients outside Kubernetes.

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::ResourceExt;
use kube::api::DeleteParams;

use super::api::{kind_of, parse};
use super::cluster::Pass;
use super::daemons;
use crate::build;
use crate::names::{self, label};
use crate::plan::scaling::PoolSize;
use crate::plan::{Snapshot, external};

/// Comes before the pools' StatefulSets, so that each new worker finds its address. Leaves the Services
/// in `snapshot`.
pub async fn expose(
    pass: &mut Pass<'_>,
    snapshot: &mut Snapshot,
    sizes: &[PoolSize],
) -> anyhow::Result<()> {
    let Pass { kubernetes, site, warnings, .. } = pass;
    let selector = format!("{},{}", pass.selector, label::EXPOSES);
    let listed = kubernetes.list_objects(&kind_of::<Service>(), &selector).await?;
    let spec = site.cluster.spec.external.as_ref();
    if spec.is_none() && listed.is_empty() {
        return Ok(());
    }
    for service in &listed {
        snapshot.services.insert(service.name_any(), parse(service)?);
    }
    snapshot.exposure = spec.map(|external| external.service_type);

    let workers = Vec::from_iter(sizes.iter().flat_map(PoolSize::datanodes));
    let wanted = spec.map_or_else(Vec::new, |it| build::external::services(site, it, &workers));
    for manifest in &wanted {
        let live = listed.iter().find(|service| manifest["metadata"]["name"] == service.name_any());
        let applied = match live {
            Some(live) => kubernetes.apply_over(manifest.clone(), Some(live.clone())).await,
            None => kubernetes.apply(manifest.clone()).await,
        };
        match applied {
            Ok(service) => drop(snapshot.services.insert(service.name_any(), parse(&service)?)),
            // The rest would be refused for the same reason, and the cluster works without them.
            Err(error) => {
                warnings.push(format!("clients outside cannot reach every daemon: {error:#}"));
                break;
            }
        }
    }
    kubernetes.apply(build::external::addresses(site, snapshot, &workers)).await?;
    kubernetes.apply_all(build::external::client_config(site, snapshot)).await?;

    let wanted =
        BTreeSet::from_iter(wanted.iter().filter_map(|it| it["metadata"]["name"].as_str()));
    let unneeded = external::unneeded(snapshot, &wanted);
    // The last Services go after the ConfigMaps, since only they bring a later pass this far.
    if spec.is_none() && unneeded.len() == listed.len() {
        for name in [names::external_client_config(&site.name), names::addresses(&site.name)] {
            kubernetes.delete_own(&kind_of::<ConfigMap>(), &name, &site.name).await?;
        }
    }
    for service in unneeded {
        kubernetes
            .delete(&kind_of::<Service>(), &service.metadata, DeleteParams::default())
            .await?;
    }
    snapshot.unreachable = unreachable(snapshot).await;
    warnings.extend(external::trouble(snapshot));
    Ok(())
}

async fn unreachable(snapshot: &Snapshot) -> BTreeSet<String> {
    let workers = snapshot.workers();
    let probes = workers.iter().map(async |worker| {
        let address = external::http_address(snapshot, worker)?;
        (!daemons::listens(address).await).then(|| worker.name.clone())
    });
    join_all(probes).await.into_iter().flatten().collect()
}
