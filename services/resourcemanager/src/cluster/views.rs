//! What the cluster shows of itself.

use howdah_yarn_wire::{
    ApplicationId, AttemptId, AttemptSummary, ContainerId, ContainerStatus, FleetStatus, Node,
    NodeId, NodeStatus, Resources, Usage,
};

use super::nodes::Member;
use super::{Cluster, Container, Now};
use crate::scheduler::Scheduler;

/// Sums that cost nothing to read.
pub struct Totals {
    pub nodes: usize,
    pub containers: usize,
    pub capacity: Resources,
    pub allocated: Resources,
    pub recovering: bool,
}

impl Cluster {
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    pub fn totals(&self) -> Totals {
        Totals {
            nodes: self.nodes.members.len(),
            containers: self.containers.len(),
            capacity: self.nodes.capacity,
            allocated: self.nodes.allocated,
            recovering: self.recovery.is_some(),
        }
    }

    pub fn fleet(&self) -> FleetStatus {
        FleetStatus {
            nodes: self.nodes.members.values().map(|member| self.status_of(member)).collect(),
            backlog: self.scheduler.backlog(),
            queues: self.scheduler.queues(),
            recovering: self.recovery.is_some(),
            scheduler: self.scheduler.name().into(),
            started_ms: self.started_ms,
        }
    }

    fn status_of(&self, member: &Member) -> NodeStatus {
        let draining = self.nodes.draining_hosts.contains(&member.node.id.host);
        let containers = member.containers.len() + member.strays.len();
        let is_empty = containers == 0 && member.applications.is_empty();
        let is_live = |id: &&ApplicationId| self.applications.contains_key(id);
        let granted = member.containers.iter().map(|container| container.application());
        let mut applications: Vec<_> =
            member.applications.iter().filter(is_live).copied().chain(granted).collect();
        applications.sort_unstable();
        applications.dedup();
        NodeStatus {
            node: member.node.clone(),
            used: member.used,
            containers: containers as u32,
            trouble: member.trouble.clone(),
            draining,
            may_stop: draining && is_empty && self.recovery.is_none(),
            applications,
        }
    }

    pub fn node(&self, id: &NodeId) -> Option<&Node> {
        self.nodes.members.get(id).map(|member| &member.node)
    }

    pub fn containers(&self, id: ApplicationId) -> Vec<ContainerStatus> {
        let status = |(id, container): (ContainerId, &Container)| {
            Some(ContainerStatus {
                container: id,
                node: self.node(&container.node)?.clone(),
                resources: container.resources,
                granted_ms: container.granted_ms,
                started: container.started,
            })
        };
        self.containers_of(id).filter_map(status).collect()
    }

    pub fn attempts(&self, id: ApplicationId) -> Vec<AttemptSummary> {
        self.record(id).map(|record| record.attempts.clone()).unwrap_or_default()
    }

    /// The application's user, unless it has moved on from `attempt`.
    pub fn owner(&self, attempt: AttemptId) -> Option<&str> {
        let report = &self.record(attempt.application)?.report;
        (report.attempt == attempt).then_some(&report.user)
    }

    /// It changes all the time, so it is read when it is wanted and not published.
    pub fn usage(&self, id: ApplicationId, now: Now) -> Option<Usage> {
        self.applications.get(&id).map(|application| application.meter.read(now.monotonic))
    }
}
