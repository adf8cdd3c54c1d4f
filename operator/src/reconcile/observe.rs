//! Reads what a pass decides from.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::Timestamp;

use super::api::kind_of;
use super::cluster::Pass;
use super::daemons::Daemons;
use super::{namenodes, resourcemanagers};
use crate::plan::{Snapshot, scaling};
use crate::resources::DataNodePool;

pub async fn snapshot(pass: &Pass<'_>, pools: &[DataNodePool]) -> anyhow::Result<Snapshot> {
    let Pass { kubernetes, selector, site, security, .. } = pass;
    let mut snapshot = Snapshot {
        name: site.name.clone(),
        namespace: site.namespace.clone(),
        now: Timestamp::now(),
        sets: kubernetes.list(&kind_of::<StatefulSet>(), selector).await?,
        pods: kubernetes.list(&kind_of::<Pod>(), selector).await?,
        claims: kubernetes.list(&kind_of::<PersistentVolumeClaim>(), selector).await?,
        ..Default::default()
    };
    let daemons = Daemons { snapshot: &snapshot, security };
    (snapshot.voters, (snapshot.managers, snapshot.fleet)) =
        tokio::join!(namenodes::ask_voters(daemons), resourcemanagers::survey(daemons));

    let unready = snapshot.slots().into_iter().filter(|slot| !slot.is_ready());
    let volumes = Vec::from_iter(unready.filter_map(|slot| slot.claim?.spec.volume_name.clone()));
    let everywhere = &pass.context.kubernetes;
    for name in &volumes {
        snapshot.volumes.extend(everywhere.get_global(&kind_of::<PersistentVolume>(), name).await?);
    }
    if scaling::needs_nodes(pools, &snapshot) {
        snapshot.nodes = everywhere.list_everywhere(&kind_of::<Node>()).await?;
    }
    Ok(snapshot)
}
