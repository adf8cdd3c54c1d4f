//! What the status of a cluster, its pair and its pools says.

use howdah_control::admin::{DataNodeStatus, Role, StatusReply};

use super::autoscaling::Usage;
use super::health::live_datanodes;
use super::rollout::Step;
use super::scaling::PoolSize;
use super::{Slot, Snapshot, racks};
use crate::names::{self, Component, label};
use crate::resources::{
    Condition, Conditions, DataNodePool, DataNodePoolStatus, DrainStatus, HadoopClusterStatus,
    NameNodePairStatus, RackStatus, Size, VoterStatus, kind,
};

/// What keeps a condition from being met: a reason and a message.
type Problem = (&'static str, String);

fn verdict(kind: &str, problem: Option<Problem>, message: impl Into<String>) -> Condition {
    match problem {
        Some((reason, message)) => Condition::unmet(kind, reason, message),
        None => Condition::met(kind, kind, message),
    }
}

/// The trouble of one of the slots that are not ready. A pod that runs may only be waiting for one
/// that does not, so it is the last to be blamed.
fn unready<'a>(
    reason: &'static str,
    slots: impl IntoIterator<Item = &'a Slot<'a>>,
) -> Option<Problem> {
    let runs = |slot: &&Slot| {
        let containers = slot.pod.map_or(&[][..], |pod| &pod.status.container_statuses);
        !containers.is_empty()
            && containers.iter().all(|container| container.state.running.is_some())
    };
    slots
        .into_iter()
        .filter(|slot| !slot.is_ready())
        .min_by_key(runs)
        .map(|slot| (reason, slot.trouble()))
}

fn of<'a>(slots: &'a [Slot<'a>], component: Component) -> impl Iterator<Item = &'a Slot<'a>> {
    slots.iter().filter(move |slot| slot.set.is(component))
}

fn namenode_problem(snapshot: &Snapshot, slots: &[Slot]) -> Option<Problem> {
    unready("NameNodeNotReady", of(slots, Component::NameNode)).or_else(|| no_active(snapshot))
}

fn no_active(snapshot: &Snapshot) -> Option<Problem> {
    let answers = snapshot.replies().count();
    let message = || {
        format!("no NameNode is active; {answers} of {} voters answer the operator", names::VOTERS)
    };
    snapshot.active().is_none().then(|| ("NoActiveNameNode", message()))
}

fn active_pod(snapshot: &Snapshot) -> Option<String> {
    snapshot.active().map(|(index, _)| names::voter(&snapshot.name, index))
}

pub fn pair(snapshot: &Snapshot) -> NameNodePairStatus {
    let voters = snapshot.voters.iter().enumerate().map(|(index, reply)| {
        let role = match reply.as_ref().map(StatusReply::role) {
            Some(Role::Active) => "Active",
            Some(Role::Standby) => "Standby",
            Some(Role::Witness) => "Witness",
            Some(Role::Starting) => "Starting",
            None => "Unreachable",
        };
        VoterStatus { pod: names::voter(&snapshot.name, index), role: role.into() }
    });
    let problem = namenode_problem(snapshot, &snapshot.slots());
    NameNodePairStatus {
        observed_generation: None,
        conditions: Conditions(vec![verdict(
            kind::READY,
            problem,
            "the active, the standby and the witness are up",
        )]),
        active: active_pod(snapshot),
        voters: voters.collect(),
    }
}

/// The status of a pair other than the cluster's own.
pub fn second_pair(cluster: &str) -> NameNodePairStatus {
    let message = format!(
        "federation is unsupported, and cluster {cluster} has its own pair: delete this one"
    );
    let conditions =
        Conditions(vec![Condition::unmet(kind::READY, "FederationUnsupported", message)]);
    NameNodePairStatus { conditions, ..Default::default() }
}

pub fn cluster_not_found(kind: &str, cluster: &str) -> Condition {
    Condition::unmet(
        kind,
        "ClusterNotFound",
        format!("there is no HadoopCluster named {cluster} in this namespace"),
    )
}

pub fn pool(pool: &DataNodePool, size: &PoolSize, snapshot: &Snapshot) -> DataNodePoolStatus {
    let PoolSize { pool: name, desired, running, .. } = size;
    let slots = snapshot.slots();
    let slots = Vec::from_iter(slots.iter().filter(|slot| slot.set.in_pool(name)));
    let target = racks::total(&size.target);

    let no_nodes = (target < *desired).then(|| {
        let advice = "add nodes, or change its nodeSelector, affinity and tolerations";
        ("NoUsableNodes", format!("no schedulable node suits pool {name}: {advice}"))
    });
    let held = size.held.as_ref().map(|cause| {
        ("ScaleDownHeld", format!("pool {name} keeps {target} workers, not {desired}: {cause}"))
    });
    let slowest =
        size.drains.iter().max_by_key(|drain| (drain.wait.is_some(), drain.blocks_to_move));
    let draining = slowest.map(|drain| {
        ("Draining", format!("workers to drain: {}; {}", size.drains.len(), drain.message()))
    });
    let not_ready = no_nodes.clone().or_else(|| unready("WorkerNotReady", slots.iter().copied()));
    DataNodePoolStatus {
        observed_generation: None,
        conditions: Conditions(vec![
            verdict(kind::READY, not_ready, "every worker is ready"),
            verdict(
                kind::SCALED,
                no_nodes.or(draining).or(held),
                "the pool has the size that it asks for",
            ),
        ]),
        replicas: racks::total(running) as i32,
        ready_replicas: slots.iter().filter(|slot| slot.is_ready()).count() as i32,
        selector: format!("{}={name}", label::POOL),
        racks: running
            .iter()
            .filter(|_| !size.is_compute)
            .map(|(rack, &replicas)| RackStatus { name: rack.path(), replicas: replicas as i32 })
            .collect(),
        disk_size: (!size.is_compute).then(|| pool.spec.data_nodes.storage.size.clone().into()),
        disk_percent: Usage::of(name, snapshot).map(|usage| usage.percent()),
        draining: Vec::from_iter(size.drains.iter().map(|drain| DrainStatus {
            pod: drain.pod.clone(),
            blocks_to_move: saturated(drain.blocks_to_move),
            message: drain.message(),
        })),
    }
}

fn saturated(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub fn cluster(
    snapshot: &Snapshot,
    pools: &[DataNodePoolStatus],
    rollout: &Step,
) -> HadoopClusterStatus {
    let slots = snapshot.slots();
    let workers = of(&slots, Component::Worker).count();
    let active = snapshot.active().map(|(_, reply)| reply);
    // Compute pools come and go with the load, and the cluster is ready without them.
    let mut storage = pools.iter().filter(|pool| pool.disk_size.is_some());
    let unready_pool = storage.find_map(|pool| pool.conditions.unmet(kind::READY)).cloned();
    let fewer_live_than = |least: usize| {
        let live = live_datanodes(active?);
        (live < least).then(|| {
            ("DataNodesNotLive", format!("the active NameNode sees {live} of {workers} DataNodes"))
        })
    };
    let resourcemanager =
        || unready("ResourceManagerNotReady", of(&slots, Component::ResourceManager));

    let ready = match (namenode_problem(snapshot, &slots), unready_pool) {
        (None, Some(pool_not_ready))
            if resourcemanager().is_none() || fewer_live_than(workers).is_some() =>
        {
            pool_not_ready
        }
        (namenodes, _) => {
            let problem = namenodes.or_else(|| fewer_live_than(workers)).or_else(resourcemanager);
            verdict(kind::READY, problem.or_else(|| block_problem(active?)), "every daemon is up")
        }
    };
    let a_manager_serves = of(&slots, Component::ResourceManager).any(|slot| slot.is_ready());
    let majority = workers / 2 + 1;
    let ready_workers = of(&slots, Component::Worker).filter(|slot| slot.is_ready()).count();
    let unavailable = no_active(snapshot)
        .or_else(|| fewer_live_than(majority))
        .or_else(|| resourcemanager().filter(|_| !a_manager_serves))
        .or_else(|| {
            (ready_workers < majority).then(|| {
                ("WorkerNotReady", format!("{ready_workers} of {workers} workers are ready"))
            })
        });
    let scaled = pools.iter().find_map(|pool| pool.conditions.unmet(kind::SCALED)).cloned();

    let space = |field: fn(&DataNodeStatus) -> u64| {
        let live = active?.datanodes.iter().filter(|datanode| datanode.live);
        Some(Size::display(live.map(field).fold(0, u64::saturating_add)))
    };
    let count = |field: fn(&StatusReply) -> u64| active.map(|reply| saturated(field(reply)));
    HadoopClusterStatus {
        observed_generation: None,
        conditions: Conditions(vec![
            ready,
            verdict(kind::AVAILABLE, unavailable, "the cluster takes files and jobs"),
            scaled.unwrap_or_else(|| {
                verdict(kind::SCALED, None, "every pool has the size that it asks for")
            }),
            rollout.condition(),
        ]),
        active_name_node: active_pod(snapshot),
        data_nodes: active.map(|reply| format!("{}/{workers}", live_datanodes(reply))),
        capacity: space(|datanode| datanode.capacity_bytes),
        used: space(|datanode| datanode.used_bytes),
        blocks: count(|reply| reply.blocks),
        missing_blocks: count(|reply| reply.missing_blocks),
        under_replicated_blocks: count(|reply| reply.under_replicated_blocks),
        misplaced_blocks: count(|reply| reply.misplaced_blocks),
        blocks_at_risk: count(|reply| reply.blocks_at_risk),
        active_resource_manager: (snapshot.active_manager())
            .map(|index| names::resourcemanager(&snapshot.name, index)),
        node_managers: snapshot.fleet.as_ref().map(|fleet| saturated(fleet.nodes.len() as u64)),
        pending_containers: snapshot.fleet.as_ref().map(|it| saturated(it.backlog.containers)),
        users: Vec::new(),
        last_backup: None,
        warnings: active.map(|reply| reply.warnings.clone()).unwrap_or_default(),
    }
}

fn block_problem(active: &StatusReply) -> Option<Problem> {
    if active.awaiting_reports {
        return Some((
            "AwaitingReports",
            "the active NameNode is waiting for DataNodes that it had before".into(),
        ));
    }
    if active.rolled_back {
        let message = "the namespace is older than the one that the DataNodes have seen";
        return Some(("RolledBack", message.into()));
    }
    let missing = active.missing_blocks;
    (missing > 0).then(|| ("MissingBlocks", format!("{missing} blocks have no live replica")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, Health, OLD, healthy};
    use crate::plan::{ManagerRole, scaling};

    fn pool_status(snapshot: &Snapshot, replicas: i32) -> DataNodePoolStatus {
        let pools = [fixtures::pool(json!({"replicas": replicas}))];
        pool(
            &pools[0],
            &scaling::sizes(&fixtures::cluster(json!({})), &pools, snapshot)[0],
            snapshot,
        )
    }

    fn cluster_status(snapshot: &Snapshot, replicas: i32) -> HadoopClusterStatus {
        cluster(snapshot, &[pool_status(snapshot, replicas)], &Step::Done)
    }

    fn reasons(conditions: &Conditions) -> Vec<&str> {
        conditions.0.iter().map(|condition| condition.reason.as_str()).collect()
    }

    #[test]
    fn a_healthy_cluster_reports_what_the_active_namenode_says() {
        let status = cluster_status(&healthy(), 3);
        assert!(status.conditions.0.iter().all(Condition::is_met));
        assert_eq!(status.active_name_node.unwrap(), "lake-namenode-0");
        assert_eq!(
            [status.data_nodes, status.used, status.capacity].map(Option::unwrap),
            ["3/3", "3.0Gi", "30.0Gi"]
        );
        let roles = Vec::from_iter(pair(&healthy()).voters.into_iter().map(|voter| voter.role));
        assert_eq!(roles, ["Active", "Standby", "Witness"]);
    }

    #[test]
    fn each_fault_has_its_reason_and_only_some_stop_jobs() {
        type Fault = fn(&mut Snapshot);
        let faults: [(Fault, &str, &str); 10] = [
            (
                |s| s.set_pod("lake-namenode-1", OLD, Health::Unready),
                "NameNodeNotReady",
                "Available",
            ),
            (|s| s.voters = Default::default(), "NoActiveNameNode", "NoActiveNameNode"),
            (|s| s.set_pod("lake-worker-a-0", OLD, Health::NoImage), "WorkerNotReady", "Available"),
            (|s| s.reply(0).datanodes[0].live = false, "DataNodesNotLive", "Available"),
            (|s| s.reply(0).datanodes.truncate(1), "DataNodesNotLive", "DataNodesNotLive"),
            (|s| s.reply(0).missing_blocks = 4, "MissingBlocks", "Available"),
            (|s| s.reply(0).rolled_back = true, "RolledBack", "Available"),
            (|s| s.reply(0).awaiting_reports = true, "AwaitingReports", "Available"),
            (|s| s.managers[1] = ManagerRole::Unreachable, "ResourceManagerNotReady", "Available"),
            (
                // NodeManagers cannot register without it, so it is the one to blame.
                |s| {
                    s.set_pod("lake-resourcemanager-0", OLD, Health::NoImage);
                    (s.managers[0], s.fleet) = (ManagerRole::Unreachable, None);
                    s.set_pod("lake-worker-a-0", OLD, Health::Unready);
                },
                "ResourceManagerNotReady",
                "ResourceManagerNotReady",
            ),
        ];
        for (fault, ready, available) in faults {
            let mut snapshot = healthy();
            fault(&mut snapshot);
            assert_eq!(reasons(&cluster_status(&snapshot, 3).conditions)[..2], [ready, available]);
        }
    }

    #[test]
    fn the_message_names_the_pod_that_crashes_and_quotes_its_log() {
        let mut snapshot = healthy();
        snapshot.set_pod("lake-worker-a-0", OLD, Health::Unready);
        snapshot.set_pod("lake-worker-c-0", OLD, Health::NodeManagerCrashing);
        let status = pool_status(&snapshot, 3);
        assert_eq!(status.ready_replicas, 1);
        let expected = "nodemanager in pod lake-worker-c-0 exited with status 1: bad setting";
        assert_eq!(status.conditions.unmet(kind::READY).unwrap().message, expected);
    }

    #[test]
    fn a_held_scale_down_leaves_the_cluster_ready() {
        let status = cluster_status(&healthy(), 2);
        assert_eq!(
            reasons(&status.conditions),
            ["Ready", "Available", "ScaleDownHeld", "UpToDate"]
        );
    }

    #[test]
    fn a_pool_with_nowhere_to_run_is_not_ready() {
        let mut snapshot = healthy();
        snapshot.sets.retain(|set| !set.is(Component::Worker));
        snapshot.reply(0).datanodes.clear();
        snapshot.claims.clear();
        let status = cluster_status(&snapshot, 3);
        assert_eq!(
            reasons(&status.conditions)[..3],
            ["NoUsableNodes", "DataNodesNotLive", "NoUsableNodes"]
        );
    }
}
