//! Nodes and queues, as Hadoop's clients list them.

use howdah_yarn_wire::hadoop::{
    self, NodeReportProto, NodeStateProto, QueueAclProto, QueueInfoProto, QueueStateProto, signed,
};
use howdah_yarn_wire::{FleetStatus, NodeStatus, QueueStatus, Report};

use crate::access::{Access, Asker};

fn state_of(node: &NodeStatus) -> NodeStateProto {
    let name = format!("NS_{}", node.state_name());
    NodeStateProto::from_str_name(&name).expect("a node's state has Hadoop's name")
}

pub fn metrics(fleet: &FleetStatus) -> hadoop::GetClusterMetricsResponseProto {
    let count =
        |state| Some(signed(fleet.nodes.iter().filter(|node| state_of(node) == state).count()));
    let metrics = hadoop::YarnClusterMetricsProto {
        num_node_managers: Some(signed(fleet.nodes.len())),
        num_active_nms: count(NodeStateProto::NsRunning),
        num_unhealthy_nms: count(NodeStateProto::NsUnhealthy),
        num_decommissioning_nms: count(NodeStateProto::NsDecommissioning),
    };
    hadoop::GetClusterMetricsResponseProto { cluster_metrics: Some(metrics) }
}

pub fn nodes(
    request: &hadoop::GetClusterNodesRequestProto,
    fleet: &FleetStatus,
    now_ms: u64,
) -> hadoop::GetClusterNodesResponseProto {
    let states = &request.node_states;
    let wanted = |node: &&NodeStatus| states.is_empty() || states.contains(&state_of(node).into());
    let report = |status: &NodeStatus| NodeReportProto {
        used: Some(status.used.into()),
        num_containers: Some(signed(status.containers)),
        health_report: Some(status.trouble.clone()),
        // A node pushes each change of its health, so what is known is current.
        last_health_report_time: Some(now_ms.cast_signed()),
        ..NodeReportProto::new(&status.node, state_of(status))
    };
    let node_reports = fleet.nodes.iter().filter(wanted).map(report).collect();
    hadoop::GetClusterNodesResponseProto { node_reports }
}

pub fn queue(
    request: &hadoop::GetQueueInfoRequestProto,
    fleet: &FleetStatus,
    reports: impl FnOnce() -> Vec<Report>,
) -> hadoop::GetQueueInfoResponseProto {
    // Hadoop answers an unknown or ambiguous name with no queue, not with an error.
    let Some(queue) = fleet.queue(request.queue_name()) else { return Default::default() };
    let depth = match (request.include_child_queues(), request.recursive()) {
        (false, _) => 0,
        (true, false) => 1,
        (true, true) => usize::MAX,
    };
    let mut info = describe(queue, fleet, depth);
    if request.include_applications() {
        let below = format!("{}.", queue.path);
        let runs_here = |report: &Report| {
            !report.state().is_final()
                && (report.queue == queue.path || report.queue.starts_with(&below))
        };
        info.applications = reports().into_iter().filter(runs_here).map(Into::into).collect();
    }
    hadoop::GetQueueInfoResponseProto { queue_info: Some(info) }
}

fn describe(queue: &QueueStatus, fleet: &FleetStatus, depth: usize) -> QueueInfoProto {
    let percent = fleet.percentages(queue, fleet.capacity());
    let fraction = |percent: f64| Some((percent / 100.0) as f32);
    let children = fleet.children_of(queue).filter(|_| depth > 0);
    QueueInfoProto {
        queue_name: Some(queue.name().into()),
        capacity: fraction(percent.capacity),
        maximum_capacity: fraction(percent.maximum),
        current_capacity: fraction(percent.used),
        state: Some(QueueStateProto::QRunning.into()),
        child_queues: children.map(|child| describe(child, fleet, depth - 1)).collect(),
        applications: Vec::new(),
        queue_statistics: Some(statistics(queue)),
        weight: Some(queue.weight as f32),
        queue_path: Some(queue.path.clone()),
        // Clients choose by this which fields to read, and all our policies fill the same ones.
        scheduler_type: Some("CapacityScheduler".into()),
    }
}

fn statistics(queue: &QueueStatus) -> hadoop::QueueStatisticsProto {
    hadoop::QueueStatisticsProto {
        num_apps_running: Some(queue.running_applications.into()),
        num_apps_pending: Some(queue.waiting_applications.into()),
        allocated_memory_mb: queue.used.memory_mb.try_into().ok(),
        pending_memory_mb: queue.backlog.total.memory_mb.try_into().ok(),
        allocated_v_cores: Some(queue.used.vcores.into()),
        pending_v_cores: Some(queue.backlog.total.vcores.into()),
        allocated_containers: Some(queue.containers.into()),
        pending_containers: queue.backlog.containers.try_into().ok(),
    }
}

pub fn rights(
    fleet: &FleetStatus,
    access: &Access,
    asker: &Asker,
) -> hadoop::GetQueueUserAclsInfoResponseProto {
    let of_queue = |QueueStatus { path, .. }: &QueueStatus| {
        let submit =
            access.may_submit(asker, path).then_some(QueueAclProto::QaclSubmitApplications);
        let administer =
            access.may_administer(asker, path).then_some(QueueAclProto::QaclAdministerQueue);
        hadoop::QueueUserAclInfoProto {
            queue_name: Some(path.clone()),
            user_acls: submit.into_iter().chain(administer).map(Into::into).collect(),
        }
    };
    let queue_user_acls = fleet.queues.iter().map(of_queue).collect();
    hadoop::GetQueueUserAclsInfoResponseProto { queue_user_acls }
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::{Node, Resources};

    use super::*;

    fn fleet() -> FleetStatus {
        let queue = |(path, guarantee): (&str, f64)| QueueStatus {
            path: path.into(),
            guarantee,
            maximum: 1.0,
            used: Resources::new(1500, 1),
            ..QueueStatus::default()
        };
        let node = |(trouble, draining): (&str, bool)| NodeStatus {
            node: Node { capacity: Resources::new(1000, 2), ..Node::default() },
            trouble: trouble.into(),
            draining,
            ..NodeStatus::default()
        };
        let queues = [
            ("root", 1.0),
            ("root.etl", 0.5),
            ("root.etl.nightly", 0.25),
            ("root.etl.tests", 0.25),
            ("root.web", 0.5),
            ("root.web.tests", 0.5),
        ];
        FleetStatus {
            queues: queues.map(queue).into(),
            nodes: [("", false), ("disk full", false), ("", true)].map(node).into(),
            ..FleetStatus::default()
        }
    }

    fn info(name: &str, recursive: bool) -> Option<QueueInfoProto> {
        let request = hadoop::GetQueueInfoRequestProto {
            queue_name: Some(name.into()),
            include_child_queues: Some(true),
            recursive: Some(recursive),
            ..Default::default()
        };
        queue(&request, &fleet(), Vec::new).queue_info
    }

    #[test]
    fn a_queues_shares_are_of_its_parent() {
        let nightly = info("nightly", false).unwrap();
        assert_eq!(nightly.queue_path(), "root.etl.nightly");
        assert_eq!((nightly.capacity(), nightly.current_capacity()), (0.5, 2.0));
        assert_eq!(info("etl.nightly", false), Some(nightly));
        assert_eq!(info("weekly", false), None);
        assert_eq!(info("tests", false), None);
    }

    #[test]
    fn grandchildren_are_listed_only_on_request() {
        let grandchildren = |recursive| {
            let children = info("root", recursive).unwrap().child_queues;
            children.iter().map(|child| child.child_queues.len()).collect::<Vec<_>>()
        };
        assert_eq!((grandchildren(false), grandchildren(true)), (vec![0, 0], vec![2, 1]));
    }

    #[test]
    fn nodes_are_chosen_by_state() {
        let mut request = hadoop::GetClusterNodesRequestProto::default();
        assert_eq!(nodes(&request, &fleet(), 0).node_reports.len(), 3);
        request.push_node_states(NodeStateProto::NsUnhealthy);
        let [unhealthy] = &nodes(&request, &fleet(), 0).node_reports[..] else { panic!() };
        assert_eq!(unhealthy.health_report(), "disk full");
        assert_eq!(metrics(&fleet()).cluster_metrics.unwrap().num_active_nms(), 1);
    }
}
