//! What the active NameNode is told about each DataNode.
//!
//! A duty follows from the plan alone. So one that a killed operator left behind ends by itself.

use std::collections::HashMap;

use howdah_control::admin::{DataNodeStatus, Duty};

use super::rollout::Step;
use super::scaling::{self, PoolSize};
use super::{Action, DataNode, Snapshot, Worker, lost};
use crate::observed::Pod;

pub fn changes<'a>(
    snapshot: &Snapshot,
    workers: &[Worker],
    sizes: &[PoolSize],
    rollout: &Step,
) -> Vec<Action<'a>> {
    let drains =
        HashMap::<_, _>::from_iter(scaling::drains(sizes).map(|drain| (&drain.pod, drain)));
    let wanted = |worker: &Worker, datanode: &DataNodeStatus| {
        let is_next = rollout.pods().iter().any(|pod| pod.name() == worker.name);
        let is_away = !worker.pod.is_some_and(Pod::serves);
        match datanode.duty() {
            _ if drains.get(&worker.name).is_some_and(|drain| drain.has_begun) => {
                Duty::Decommission
            }
            // Only for such a node does the NameNode say whether any block needs it.
            _ if datanode.dead && worker.claim.is_some_and(|it| lost::is_lost(snapshot, it)) => {
                Duty::Decommission
            }
            // Maintenance is never renewed, so the blocks of a pod that stays away are copied in the end.
            duty if is_away || !datanode.live => duty,
            Duty::Maintenance if is_next => Duty::Maintenance,
            _ if is_next && matches!(rollout, Step::Prepare { .. }) => Duty::Maintenance,
            _ => Duty::InService,
        }
    };
    let change_to = |duty: Duty| {
        let mut nodes = Vec::new();
        for worker in workers {
            let differs =
                |node: &&&DataNodeStatus| node.duty() != duty && wanted(worker, node) == duty;
            nodes.extend(
                worker.datanodes.iter().filter(differs).map(|node| named(&worker.name, node)),
            );
        }
        (!nodes.is_empty()).then_some(Action::SetDuty(duty, nodes))
    };
    [Duty::InService, Duty::Decommission, Duty::Maintenance]
        .into_iter()
        .filter_map(change_to)
        .collect()
}

/// The DataNodes whose volumes are gone, which the NameNode would otherwise list and wait for.
pub fn forgettable<'a>(snapshot: &Snapshot, workers: &[Worker]) -> Option<Action<'a>> {
    let workers = HashMap::<_, _>::from_iter(workers.iter().map(|worker| (&*worker.name, worker)));
    let is_gone = |(pod, datanode): &(&str, &DataNodeStatus)| {
        // A pod has one volume, so a live DataNode of its name has replaced any other.
        !datanode.live
            && workers.get(pod).is_none_or(|worker| !worker.has_volume() || worker.live().is_some())
    };
    let nodes =
        Vec::from_iter(snapshot.datanodes().filter(is_gone).map(|(pod, node)| named(pod, node)));
    (!nodes.is_empty()).then_some(Action::Forget(nodes))
}

fn named(pod: &str, datanode: &DataNodeStatus) -> DataNode {
    DataNode { uuid: datanode.uuid.clone(), pod: pod.to_owned() }
}
