//! What one pass saw of one cluster, and the views of it that planners share.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use howdah_control::admin::{DataNodeStatus, Duty, Role, StatusReply};
use howdah_yarn_wire::{FleetStatus, NodeStatus};
use k8s_openapi::jiff::Timestamp;

use crate::names::{self, Component, RESOURCEMANAGERS, Rack, VOTERS, annotation, label};
use crate::observed::{Claim, Node, Object, Pod, Service, StatefulSet, Volume};
use crate::resources::Exposure;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub name: String,
    pub namespace: String,
    pub now: Timestamp,
    pub sets: Vec<StatefulSet>,
    pub pods: Vec<Pod>,
    /// Read after the pods. A StatefulSet creates a claim before its pod, so no pod seems to lack one.
    pub claims: Vec<Claim>,
    /// The volumes of the pods that are not ready.
    pub volumes: Vec<Volume>,
    /// Read after the volumes, and left empty when no decision depends on them.
    pub nodes: Vec<Node>,
    /// What each voter said, if it answered.
    pub voters: [Option<StatusReply>; VOTERS],
    pub managers: [ManagerRole; RESOURCEMANAGERS],
    /// What the active ResourceManager said.
    pub fleet: Option<FleetStatus>,
    /// How the spec lets clients outside Kubernetes in.
    pub exposure: Option<Exposure>,
    /// The Services for those clients, by name.
    pub services: BTreeMap<String, Service>,
    /// The workers that do not answer at the outside address which their DataNodes give.
    pub unreachable: BTreeSet<String>,
}

/// A standby ResourceManager is never ready in Kubernetes' sense, so each is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ManagerRole {
    #[default]
    Unreachable,
    Standby,
    Active,
}

/// A place in a StatefulSet, and what fills it.
pub struct Slot<'a> {
    pub name: String,
    pub set: &'a StatefulSet,
    pub pod: Option<&'a Pod>,
    pub claim: Option<&'a Claim>,
    is_ready: bool,
}

/// A worker that has a slot, or a claim, or both.
#[derive(Debug)]
pub struct Worker<'a> {
    /// Its pod's name.
    pub name: String,
    pub pool: &'a str,
    pub rack: Rack,
    pub ordinal: u32,
    pub has_slot: bool,
    pub pod: Option<&'a Pod>,
    pub claim: Option<&'a Claim>,
    /// What the active NameNode knows by this name: one DataNode for each volume that the pod has had.
    pub datanodes: Vec<&'a DataNodeStatus>,
}

impl Snapshot {
    /// The active NameNode's index and reply. One that was cut off may not know yet that it was replaced.
    pub fn active(&self) -> Option<(usize, &StatusReply)> {
        let latest_term = self.replies().map(|(_, reply)| reply.term).max()?;
        self.replies().find(|(_, reply)| reply.role() == Role::Active && reply.term == latest_term)
    }

    pub fn replies(&self) -> impl Iterator<Item = (usize, &StatusReply)> {
        self.voters.iter().enumerate().filter_map(|(index, reply)| Some((index, reply.as_ref()?)))
    }

    /// The active NameNode's DataNodes that are our workers, each with its pod's name.
    pub fn datanodes(&self) -> impl Iterator<Item = (&str, &DataNodeStatus)> {
        let all = self.active().into_iter().flat_map(|(_, active)| &active.datanodes);
        all.filter_map(|node| Some((names::pod_of_host(&node.host_name, &self.namespace)?, node)))
    }

    /// The active ResourceManager's index.
    pub fn active_manager(&self) -> Option<usize> {
        self.managers.iter().position(|role| *role == ManagerRole::Active)
    }

    /// What the active ResourceManager said, once its nodes have had time to come back.
    pub fn informed_fleet(&self) -> Option<&FleetStatus> {
        self.fleet.as_ref().filter(|fleet| !fleet.recovering)
    }

    /// The active ResourceManager's nodes that are in our pools, each with its pod's name.
    pub fn nodemanagers(&self) -> impl Iterator<Item = (&str, &NodeStatus)> {
        let all = self.fleet.iter().flat_map(|fleet| &fleet.nodes);
        all.filter_map(|it| Some((names::pod_of_host(&it.node.id.host, &self.namespace)?, it)))
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.pods.iter().find(|pod| pod.name() == name)
    }

    pub fn has_set(&self, pool: &str, rack: &Rack) -> bool {
        self.sets.iter().any(|set| set.in_pool(pool) && set.rack(label::RACK) == *rack)
    }

    /// Whether the pod does its part, which for a standby ResourceManager is to wait behind an active.
    fn is_ready(&self, pod: &Pod) -> bool {
        if !pod.is(Component::ResourceManager) {
            return pod.is_ready();
        }
        match names::ordinal(pod.name()).and_then(|index| self.managers.get(index as usize)) {
            Some(ManagerRole::Active) => pod.is_ready(),
            Some(ManagerRole::Standby) => !pod.is_terminating() && self.fleet.is_some(),
            _ => false,
        }
    }

    /// Each pod that should exist.
    pub fn slots(&self) -> Vec<Slot<'_>> {
        let (pods, claims) = (by_name(&self.pods), by_name(&self.claims));
        let slot = |set, name: String| {
            let pod = pods.get(name.as_str()).copied();
            let claim = claims.get(names::claim(&name).as_str()).copied();
            Slot { name, set, pod, claim, is_ready: pod.is_some_and(|pod| self.is_ready(pod)) }
        };
        self.sets.iter().flat_map(|set| set.pod_names().map(move |name| slot(set, name))).collect()
    }

    /// In order of name.
    pub fn workers(&self) -> Vec<Worker<'_>> {
        let mut workers = BTreeMap::new();
        for claim in self.claims.iter().filter(|claim| claim.is(Component::Worker)) {
            if let Some(name) = names::pod_of_claim(claim.name()) {
                workers.insert(name.to_owned(), Worker::new(name, claim, Some(claim)));
            }
        }
        for slot in self.slots().iter().filter(|slot| slot.set.is(Component::Worker)) {
            let worker = Worker { has_slot: true, ..Worker::new(&slot.name, slot.set, slot.claim) };
            workers.insert(slot.name.clone(), worker);
        }
        for pod in &self.pods {
            if let Some(worker) = workers.get_mut(pod.name()) {
                worker.pod = Some(pod);
            }
        }
        for (name, datanode) in self.datanodes() {
            if let Some(worker) = workers.get_mut(name) {
                worker.datanodes.push(datanode);
            }
        }
        workers.into_values().collect()
    }
}

fn by_name<Spec, Status>(objects: &[Object<Spec, Status>]) -> HashMap<&str, &Object<Spec, Status>> {
    objects.iter().map(|object| (object.name(), object)).collect()
}

impl Slot<'_> {
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// Whether its pod is there, and of the StatefulSet's present template.
    pub fn is_current(&self) -> bool {
        self.pod.is_some_and(|pod| pod.revision() == self.set.revision())
    }

    pub fn trouble(&self) -> String {
        match self.pod {
            Some(pod) if pod.is_ready() => {
                format!("pod {} does not answer the operator", self.name)
            }
            _ => trouble(&self.name, self.pod),
        }
    }
}

fn trouble(name: &str, pod: Option<&Pod>) -> String {
    pod.map_or_else(|| format!("pod {name} does not exist yet"), Pod::trouble)
}

impl<'a> Worker<'a> {
    fn new<S, T>(name: &str, labelled: &'a Object<S, T>, claim: Option<&'a Claim>) -> Self {
        Self {
            name: name.to_owned(),
            pool: labelled.label(label::POOL).unwrap_or_default(),
            rack: labelled.rack(label::RACK),
            ordinal: names::ordinal(name).unwrap_or_default(),
            has_slot: false,
            pod: None,
            claim,
            datanodes: Vec::new(),
        }
    }

    pub fn live(&self) -> Option<&'a DataNodeStatus> {
        self.datanodes.iter().copied().find(|datanode| datanode.live)
    }

    pub fn is_on(&self, duty: Duty) -> bool {
        self.live().is_some_and(|datanode| datanode.duty() == duty)
    }

    pub fn has_volume(&self) -> bool {
        self.claim.is_some_and(Claim::is_bound)
    }

    /// Whether it is to start again on an empty volume. A claim that someone deleted lasts only as long
    /// as the pod does, so that is taken as the same request.
    pub fn is_retiring(&self) -> bool {
        let is_in_use =
            self.datanodes.iter().any(|node| node.live || node.duty() == Duty::Decommission);
        let is_doomed = |claim: &Claim| {
            claim.is_marked(annotation::RETIRE) || (claim.is_terminating() && is_in_use)
        };
        self.has_slot && self.has_volume() && self.claim.is_some_and(is_doomed)
    }

    /// The bytes on it that no other DataNode has taken over, so that a drain counts none twice.
    pub fn unmoved_bytes(&self) -> u64 {
        match self.live() {
            None => 0,
            Some(node) if node.duty() != Duty::Decommission => node.used_bytes,
            Some(node) => {
                node.used_bytes / node.replicas.max(1) * node.blocks_to_move.min(node.replicas)
            }
        }
    }

    pub fn trouble(&self) -> String {
        trouble(&self.name, self.pod)
    }
}
