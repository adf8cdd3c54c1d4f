//! A container's way from its grant to its completion.

use howdah_yarn_wire::{
    ApplicationId, Assignment, AttemptId, Completion, ContainerId, Grant, Launch, NodeId,
    Resources, Stop, event::Event, exit_status, to_node,
};

use super::{Cluster, Effect, Now, Phase, Timer};
use crate::record::Record;

/// It holds its resources until it completes.
pub struct Container {
    pub node: NodeId,
    pub resources: Resources,
    pub granted_ms: u64,
    /// Its node has been told to run it, or has said that it does.
    pub started: bool,
}

impl Cluster {
    pub(super) fn granted(&mut self, grant: Grant, now: Now) {
        let container = grant.container;
        self.hold(container, grant.node.id.clone(), grant.resources, now);
        if container.is_master() {
            self.launch_master(container, grant.node.id, now);
        } else {
            self.timers.set(Timer::Unstarted(container), now.monotonic + self.limits.start_time);
            self.tell_master(container.attempt, Event::Granted(grant));
        }
    }

    /// Enters a container that the scheduler already counts.
    pub(super) fn hold(&mut self, id: ContainerId, node: NodeId, resources: Resources, now: Now) {
        self.application(id.application()).meter.add(resources, now.monotonic);
        self.nodes.occupy(&node, id, resources);
        let container = Container { node, resources, granted_ms: now.wall_ms, started: false };
        self.containers.insert(id, container);
    }

    /// The containers of all the application's attempts.
    pub(super) fn containers_of(
        &self,
        id: ApplicationId,
    ) -> impl Iterator<Item = (ContainerId, &Container)> {
        let all = id.attempt(0).container(0)..=id.attempt(u32::MAX).container(u64::MAX);
        self.containers.range(all).map(|(&id, container)| (id, container))
    }

    /// Has the node run a granted container, unless it is gone or already started.
    pub(super) fn start(&mut self, container: ContainerId, launch: Launch) {
        let Some((node, resources)) = self.mark_started(container) else { return };
        let Record { report, shuffle_key, mandate, .. } =
            &self.application(container.application()).record;
        let assignment = Assignment {
            container,
            user: report.user.clone(),
            resources,
            launch,
            shuffle_key: shuffle_key.clone(),
            submitted_ms: report.submitted_ms,
            mandate: mandate.clone(),
        };
        self.effects.push(Effect::ToNode(node, to_node::Message::Start(assignment)));
    }

    /// Returns the container's place and size, unless it is gone or already started.
    pub(super) fn mark_started(&mut self, id: ContainerId) -> Option<(NodeId, Resources)> {
        let container = self.containers.get_mut(&id).filter(|container| !container.started)?;
        container.started = true;
        let (node, resources) = (container.node.clone(), container.resources);
        self.timers.cancel(Timer::Unstarted(id));
        self.note_files(&node, id.application());
        Some((node, resources))
    }

    /// A started container keeps its resources until its node says that its processes are gone.
    /// Any other completes at once.
    pub(super) fn stop(&mut self, id: ContainerId, exit_status: i32, reason: &str, now: Now) {
        let Some(container) = self.containers.get(&id) else { return };
        // A Hadoop master starts containers itself, so the node must learn that this one is void.
        if container.started || self.applications[&id.application()].record.is_hadoop {
            let stop = Stop { container: id, exit_status, reason: reason.into() };
            self.effects.push(Effect::ToNode(container.node.clone(), to_node::Message::Stop(stop)));
        }
        if !container.started {
            let diagnostics = reason.into();
            self.complete(Completion { container: id, exit_status, diagnostics }, now);
        }
    }

    pub(super) fn stop_all(
        &mut self,
        id: ApplicationId,
        reason: &str,
        spared: Option<ContainerId>,
        now: Now,
    ) {
        let all = self.containers_of(id).map(|(container, _)| container);
        for container in all.filter(|&container| Some(container) != spared).collect::<Vec<_>>() {
            self.stop(container, exit_status::STOPPED_BY_RESOURCE_MANAGER, reason, now);
        }
    }

    /// Frees a container's resources, unless it has completed before.
    pub(super) fn complete(&mut self, completion: Completion, now: Now) {
        let id = completion.container;
        let Some(Container { node, resources, .. }) = self.containers.remove(&id) else { return };
        self.scheduler.release(id);
        self.nodes.vacate(&node, id, resources);
        self.timers.cancel(Timer::Unstarted(id));
        self.application(id.application()).meter.remove(resources, now.monotonic);
        self.pass_on(completion, now);
        self.retire_if_idle(id.application(), now);
    }

    /// Lets a completion have its effect on the attempt, if that is still going on.
    pub(super) fn pass_on(&mut self, completion: Completion, now: Now) {
        let container = completion.container;
        if !self.has_master(container.attempt) {
            return;
        }
        if container.is_master() {
            self.master_ended(completion, now);
        } else if self.application(container.application()).completions.insert(&completion) {
            self.tell_master(container.attempt, Event::Completed(completion));
        }
    }

    /// Whether the attempt is current, and its master has been launched or may have been.
    pub(super) fn has_master(&self, attempt: AttemptId) -> bool {
        matches!(self.phase_of(attempt), Some(Phase::Missing | Phase::Detached | Phase::Running))
    }
}

/// The completion of a container that ended through no fault of its own.
pub fn aborted(container: ContainerId, diagnostics: impl Into<String>) -> Completion {
    Completion { container, exit_status: exit_status::ABORTED, diagnostics: diagnostics.into() }
}
