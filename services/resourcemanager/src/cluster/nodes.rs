//! The nodes that have a session, and what they say.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use howdah_yarn_wire::{
    ApplicationId, Completion, ContainerId, Hello, Invalid, Node, NodeId, Resources, Running,
    State, Stop, event::Event, exit_status, from_node::Message, to_node,
};

use super::containers::aborted;
use super::lifecycle::exit_time;
use super::{Cluster, Effect, Now, Timer};
use crate::record::{Attendance, Roster};

const MAX_DRAINING_HOSTS: usize = 100_000;
const MAX_HOST_BYTES: usize = 255;

pub struct Member {
    pub node: Node,
    /// Why it wants no new containers.
    pub trouble: String,
    pub used: Resources,
    pub containers: BTreeSet<ContainerId>,
    /// Containers that run here and belong to no current attempt. The scheduler does not count
    /// them, so the node is closed until they are gone.
    pub strays: BTreeSet<ContainerId>,
    /// The applications that have files or logs here.
    pub applications: BTreeSet<ApplicationId>,
}

#[derive(Default)]
pub struct Nodes {
    pub members: BTreeMap<NodeId, Member>,
    pub draining_hosts: HashSet<String>,
    pub capacity: Resources,
    pub allocated: Resources,
    /// The stored roster lists the members, or will once the running save ends.
    roster_is_current: bool,
    roster_is_saving: bool,
}

impl Nodes {
    pub fn occupy(&mut self, node: &NodeId, container: ContainerId, resources: Resources) {
        self.allocated += resources;
        if let Some(member) = self.members.get_mut(node) {
            member.used += resources;
            member.containers.insert(container);
        }
    }

    pub fn vacate(&mut self, node: &NodeId, container: ContainerId, resources: Resources) {
        self.allocated -= resources;
        if let Some(member) = self.members.get_mut(node) {
            member.used -= resources;
            member.containers.remove(&container);
        }
    }

    pub fn on_host(&self, host: &str) -> impl Iterator<Item = &NodeId> + use<'_> {
        let id = |port| NodeId { host: host.into(), port };
        self.members.range(id(0)..=id(u32::MAX)).map(|(id, _)| id)
    }
}

impl Cluster {
    pub fn node_joined(&mut self, hello: Hello, now: Now) -> Result<(), Invalid> {
        let Hello { node, health, running, completed, applications } = hello;
        let id = node.id.clone();
        if !self.scheduler.add_node(node.clone()) {
            return Err(Invalid::new(format!("a NodeManager named {id} is already registered")));
        }
        self.nodes.capacity += node.capacity;
        self.nodes.roster_is_current = false;
        let member = Member {
            node: node.clone(),
            trouble: health.trouble,
            used: Resources::default(),
            containers: BTreeSet::new(),
            strays: BTreeSet::new(),
            applications: BTreeSet::new(),
        };
        self.nodes.members.insert(id.clone(), member);
        self.tell_all_masters(&Event::NodeAdded(node.clone()));
        if self.nodes.draining_hosts.contains(&id.host) {
            self.tell_all_masters(&Event::NodeDraining(id.clone()));
        }
        for container in running {
            self.container_runs(&id, container, now);
        }
        for completion in completed {
            self.container_ended(&id, completion, now);
        }
        for application in applications {
            self.note_files(&id, application);
            self.clean_up_if_due(&id, application);
        }
        self.open_or_close(&id);
        self.node_returned(&node, now);
        Ok(())
    }

    pub fn node_said(&mut self, node: &NodeId, message: Message, now: Now) {
        let Some(member) = self.nodes.members.get_mut(node) else { return };
        match message {
            Message::Completed(completion) => self.container_ended(node, completion, now),
            Message::Started(container) => self.container_runs(node, container, now),
            Message::Health(health) => {
                member.trouble = health.trouble;
                self.open_or_close(node);
            }
            Message::CleanedUp(application) => {
                member.applications.remove(&application);
                self.logs_gathered(application, node);
            }
            Message::Evict(eviction) => {
                self.terminate(eviction.application, State::Failed, eviction.reason, now);
            }
            Message::Hello(_) | Message::Heartbeat(_) => {}
        }
    }

    pub fn node_lost(&mut self, node: &NodeId, reason: &str, now: Now) {
        let Some(member) = self.nodes.members.remove(node) else { return };
        self.nodes.capacity -= member.node.capacity;
        self.nodes.roster_is_current = false;
        self.scheduler.remove_node(node);
        self.note_loss(node);
        self.tell_all_masters(&Event::NodeLost(node.clone()));
        for container in member.containers {
            self.complete(aborted(container, format!("Its node {node} was lost: {reason}")), now);
        }
    }

    pub fn set_draining(&mut self, hosts: Vec<String>, draining: bool) -> Result<(), Invalid> {
        let known = &self.nodes.draining_hosts;
        let new = hosts.iter().filter(|host| draining && !known.contains(*host)).count();
        if known.len() + new > MAX_DRAINING_HOSTS
            || hosts.iter().any(|host| host.len() > MAX_HOST_BYTES)
        {
            return Err(Invalid::new(format!(
                "at most {MAX_DRAINING_HOSTS} hosts may drain, with names of up to {MAX_HOST_BYTES} bytes"
            )));
        }
        for host in hosts {
            let changed = match draining {
                true => self.nodes.draining_hosts.insert(host.clone()),
                false => self.nodes.draining_hosts.remove(&host),
            };
            for node in self.nodes.on_host(&host).filter(|_| changed).cloned().collect::<Vec<_>>() {
                self.open_or_close(&node);
                if draining {
                    self.tell_all_masters(&Event::NodeDraining(node));
                }
            }
        }
        Ok(())
    }

    /// The roster of the last [`Effect::SaveRoster`] is durable, or could not be stored.
    pub fn roster_saved(&mut self, stored: bool) {
        self.nodes.roster_is_saving = false;
        self.nodes.roster_is_current &= stored;
    }

    /// A successor needs the roster only if there is an application to recover.
    pub(super) fn save_roster_if_due(&mut self) {
        let nodes = &mut self.nodes;
        if nodes.roster_is_current || nodes.roster_is_saving || self.applications.is_empty() {
            return;
        }
        (nodes.roster_is_current, nodes.roster_is_saving) = (true, true);
        let attendance = |Member { node, .. }: &Member| Attendance {
            node: node.id.clone(),
            incarnation: node.incarnation,
        };
        let roster = Roster { nodes: nodes.members.values().map(attendance).collect() };
        self.effects.push(Effect::SaveRoster(roster));
    }

    fn container_runs(&mut self, node: &NodeId, running: Running, now: Now) {
        let id = running.container;
        self.note_files(node, id.application());
        if self.is_on(node, id) || self.adopt(node, running, now) {
            self.mark_started(id);
            return;
        }
        if let Some(member) = self.nodes.members.get_mut(node) {
            member.strays.insert(id);
        }
        self.open_or_close(node);
        let finished = self.record(id.application()).filter(|record| {
            record.report.ended_by_master && record.report.attempt.master_container() == id
        });
        match finished.map(exit_time) {
            Some(time) => self.timers.set(Timer::Lingering(node.clone(), id), now.monotonic + time),
            None => self.order_stray_stopped(node, id),
        }
    }

    pub(super) fn order_stray_stopped(&mut self, node: &NodeId, container: ContainerId) {
        if self.nodes.members.get(node).is_some_and(|member| member.strays.contains(&container)) {
            let reason = "The ResourceManager has written this container off".into();
            let stop = Stop { container, exit_status: exit_status::ABORTED, reason };
            self.effects.push(Effect::ToNode(node.clone(), to_node::Message::Stop(stop)));
        }
    }

    fn container_ended(&mut self, node: &NodeId, completion: Completion, now: Now) {
        let id = completion.container;
        if self.is_on(node, id) {
            return self.complete(completion, now);
        }
        if self.nodes.members.get_mut(node).is_some_and(|member| member.strays.remove(&id)) {
            self.timers.cancel(Timer::Lingering(node.clone(), id));
            self.open_or_close(node);
            self.clean_up_if_due(node, id.application());
        }
        if self.is_unaccounted(id) {
            self.pass_on(completion, now);
        }
    }

    fn is_on(&self, node: &NodeId, container: ContainerId) -> bool {
        self.containers.get(&container).is_some_and(|container| container.node == *node)
    }

    pub(super) fn note_files(&mut self, node: &NodeId, id: ApplicationId) {
        let Some(member) = self.nodes.members.get_mut(node) else { return };
        if member.applications.insert(id)
            && let Some(application) = self.applications.get_mut(&id)
        {
            application.nodes.insert(node.clone());
        }
    }

    /// Files stay until the application is over, so that a later master can use them.
    pub(super) fn clean_up_if_due(&mut self, node: &NodeId, id: ApplicationId) {
        let Some(member) = self.nodes.members.get(node) else { return };
        if member.applications.contains(&id)
            && !self.applications.contains_key(&id)
            && member.strays.iter().all(|stray| stray.application() != id)
        {
            self.effects.push(Effect::ToNode(node.clone(), to_node::Message::CleanUp(id)));
        }
    }

    fn open_or_close(&mut self, node: &NodeId) {
        let Some(member) = self.nodes.members.get(node) else { return };
        let is_draining = self.nodes.draining_hosts.contains(&node.host);
        let open = member.trouble.is_empty() && member.strays.is_empty() && !is_draining;
        self.scheduler.set_open(node, open);
    }
}
