//! Taking up what the last ResourceManager left running.
//!
//! Containers are never stored: the nodes list them when they come back. Until every node on the
//! stored roster has done so, or the time is up, nothing is granted and no master is answered. So
//! each master is told once, and truly, which of its containers and nodes are gone.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use bytes::Bytes;
use howdah_yarn_wire::{ApplicationId, AttemptId, ContainerId, Node, NodeId, Register, Running};

use super::lifecycle::Blame;
use super::{Cluster, Effect, Limits, Nodes, Now, Phase, Timer, Timers};
use crate::record::{Record, Roster};
use crate::scheduler::{Policy, Scheduler};

/// What a new ResourceManager finds in the state folder.
#[derive(Default)]
pub struct Stored {
    pub epoch: u32,
    pub token_key: Bytes,
    pub records: Vec<Record>,
    /// Without it, there is no telling when the last node is back.
    pub roster: Option<Roster>,
}

pub struct Recovery {
    /// The nodes that have yet to come back, with their incarnations, if they are known.
    awaited: Option<BTreeMap<NodeId, u64>>,
    /// The nodes whose containers and map output are gone.
    lost: BTreeSet<NodeId>,
    pub registrations: BTreeMap<AttemptId, Register>,
}

impl Cluster {
    pub fn recover(limits: Limits, policy: Policy, stored: Stored, now: Now) -> Self {
        let Stored { epoch, token_key, mut records, roster } = stored;
        // Ids stay distinct even if the clock has gone back.
        let unused =
            records.iter().map(|record| record.id().cluster_timestamp + 1).max().unwrap_or(0);
        let mut cluster = Self {
            limits,
            epoch,
            token_key,
            started_ms: now.wall_ms,
            scheduler: Scheduler::new(policy, epoch),
            last_id: ApplicationId { cluster_timestamp: now.wall_ms.max(unused), sequence: 0 },
            applications: BTreeMap::new(),
            past: HashMap::new(),
            history: VecDeque::new(),
            attached: BTreeSet::new(),
            newly_queued: Vec::new(),
            containers: BTreeMap::new(),
            nodes: Nodes::default(),
            spent_tokens: HashMap::new(),
            recovery: None,
            timers: Timers::default(),
            effects: Vec::new(),
        };
        records.sort_by_key(|record| record.report.ended_ms);
        for record in records {
            cluster.take_up(record, now);
        }
        if !cluster.applications.is_empty() {
            let awaited = roster.map(|roster| {
                roster.nodes.into_iter().map(|entry| (entry.node, entry.incarnation)).collect()
            });
            cluster.recovery =
                Some(Recovery { awaited, lost: BTreeSet::new(), registrations: BTreeMap::new() });
            cluster.timers.set(Timer::Recovery, now.monotonic + limits.recovery_time);
            cluster.end_recovery_if_complete(now);
        }
        cluster
    }

    fn take_up(&mut self, mut record: Record, now: Now) {
        if record.report.state().is_final() {
            self.effects.push(Effect::Publish(record.report.clone().into()));
            self.keep_token_for_logs(&record, None, now);
            return self.remember(record);
        }
        let (id, report) = (record.id(), &record.report);
        let queue = self.scheduler.adopt_attempt(report.attempt, &report.user, &record.submission);
        record.set_queue(queue);
        record.report.diagnostics =
            "The ResourceManager has restarted, and waits for the nodes to come back".into();
        self.insert(record, Phase::Missing);
        self.publish(id);
    }

    /// Whether an earlier ResourceManager granted this container to an attempt that is still going
    /// on, and this one has heard nothing of it so far.
    pub(super) fn is_unaccounted(&self, container: ContainerId) -> bool {
        if container.is_master() {
            return self.phase_of(container.attempt) == Some(Phase::Missing);
        }
        container.epoch() < self.epoch
            && self.has_master(container.attempt)
            && !self.containers.contains_key(&container)
            && self.applications[&container.application()].completions.get(container).is_none()
    }

    /// Takes on a running container that an earlier ResourceManager granted, if it is still wanted.
    pub(super) fn adopt(&mut self, node: &NodeId, running: Running, now: Now) -> bool {
        let Running { container, resources } = running;
        if !self.is_unaccounted(container) {
            return false;
        }
        // After the recovery, a native master is told that whatever was not found is gone. Hadoop's
        // are not, and may even start an old grant only now.
        let id = container.application();
        let is_wanted = self.recovery.is_some() || self.applications[&id].record.is_hadoop;
        if !is_wanted || !self.scheduler.adopt(container, node, resources) {
            return false;
        }
        self.hold(container, node.clone(), resources, now);
        if container.is_master() {
            self.master_found(id, node.clone(), now);
        }
        true
    }

    pub(super) fn node_returned(&mut self, node: &Node, now: Now) {
        let Some(Recovery { awaited: Some(awaited), lost, .. }) = &mut self.recovery else {
            return;
        };
        if awaited.remove(&node.id).is_some_and(|before| before != node.incarnation) {
            lost.insert(node.id.clone());
        }
        self.end_recovery_if_complete(now);
    }

    pub(super) fn note_loss(&mut self, node: &NodeId) {
        if let Some(recovery) = &mut self.recovery {
            recovery.lost.insert(node.clone());
        }
    }

    fn end_recovery_if_complete(&mut self, now: Now) {
        let awaited = self.recovery.as_ref().and_then(|recovery| recovery.awaited.as_ref());
        if awaited.is_some_and(BTreeMap::is_empty) {
            self.end_recovery(now);
        }
    }

    pub(super) fn end_recovery(&mut self, now: Now) {
        let Some(Recovery { awaited, mut lost, registrations }) = self.recovery.take() else {
            return;
        };
        self.timers.cancel(Timer::Recovery);
        lost.extend(awaited.unwrap_or_default().into_keys());
        for id in self.applications.keys().copied().collect::<Vec<_>>() {
            let application = self.application(id);
            match application.phase {
                Phase::Missing => {
                    let reason = "no node had its master after the ResourceManager restarted";
                    self.retry(id, Blame::Cluster, reason, now);
                }
                // A native master finds this out by comparing the lists of nodes.
                Phase::Detached if application.record.is_hadoop => {
                    application.untold_losses = lost.iter().cloned().collect();
                }
                _ => {}
            }
        }
        for (attempt, register) in registrations {
            if self.phase_of(attempt) == Some(Phase::Detached) {
                self.attach(register, now);
            }
        }
    }
}
