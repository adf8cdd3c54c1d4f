//! As much of Kubernetes and HDFS as the planners depend on.

use std::collections::{BTreeMap, BTreeSet};

use howdah_control::admin::{DataNodeStatus, Duty, Role, StatusReply};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::fixtures::{self, Health, OLD, parse, worker_labels};
use crate::names::{self, VOTERS, WITNESS, annotation, label};
use crate::plan::Snapshot;

pub const RACKS: [&str; 3] = ["a", "b", "c"];
/// A revision whose pods never start.
pub const BAD: &str = "bad";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Starting,
    Running,
    /// It serves until it is gone.
    Stopping,
}

#[derive(Debug)]
pub struct Pod {
    pub revision: &'static str,
    pub phase: Phase,
}

/// A claim with its volume, and what the NameNode knows of the DataNode that the volume makes.
#[derive(Debug, Default)]
pub struct Disk {
    pub pod: String,
    pub blocks: BTreeSet<usize>,
    pub has_claim: bool,
    pub is_terminating: bool,
    pub is_retiring: bool,
    /// Its Node has been deleted.
    pub is_lost: bool,
    /// Its node is powered off, so its pod neither runs nor can be seen to stop.
    pub is_off: bool,
    /// The claim was made on a cordoned rack, and has no volume.
    pub is_unbound: bool,
    pub has_orphans: bool,
    /// The annotations that are `true`, other than for retiring.
    pub marks: BTreeSet<&'static str>,
    pub is_known: bool,
    pub duty: Duty,
}

#[derive(Debug)]
pub struct World {
    /// The replicas of each rack's StatefulSet.
    pub sets: BTreeMap<String, u32>,
    pub revision: &'static str,
    pub pods: BTreeMap<String, Pod>,
    /// Every one that there has been. Its index is its DataNode's uuid.
    pub disks: Vec<Disk>,
    /// Each block's replication.
    pub blocks: Vec<usize>,
    pub active: usize,
    /// A rack on which no new claim gets a volume.
    pub cordoned: Option<&'static str>,
}

pub fn rack_of(pod: &str) -> Option<&str> {
    pod.strip_prefix("lake-worker-")?.split('-').next()
}

fn labels(pod: &str) -> Value {
    rack_of(pod).map_or(json!({label::COMPONENT: "namenode"}), |rack| worker_labels("lake", rack))
}

impl Disk {
    fn works(&self) -> bool {
        !self.is_lost && !self.is_off && !self.is_unbound
    }
}

impl World {
    pub fn new() -> Self {
        let (sets, pods) = (BTreeMap::new(), BTreeMap::new());
        Self {
            sets,
            revision: OLD,
            pods,
            disks: Vec::new(),
            blocks: Vec::new(),
            active: 0,
            cordoned: None,
        }
    }

    pub fn slots(&self) -> Vec<String> {
        let workers = self.sets.iter().flat_map(|(rack, replicas)| {
            (0..*replicas).map(move |ordinal| format!("lake-worker-{rack}-{ordinal}"))
        });
        (0..VOTERS).map(|voter| names::voter("lake", voter)).chain(workers).collect()
    }

    pub fn disk_of(&self, pod: &str) -> Option<usize> {
        self.disks.iter().position(|disk| disk.has_claim && disk.pod == pod)
    }

    pub fn is_up(&self, pod: &str) -> bool {
        self.pods.get(pod).is_some_and(|pod| pod.phase != Phase::Starting && pod.revision != BAD)
            && self.disk_of(pod).is_some_and(|disk| self.disks[disk].works())
    }

    /// Whether it is on a node that is off, where no kubelet can end it.
    pub fn is_stuck(&self, pod: &str) -> bool {
        self.disk_of(pod).is_some_and(|disk| self.disks[disk].is_off)
    }

    /// The disks of the DataNodes that are connected.
    pub fn live(&self) -> Vec<usize> {
        let is_live = |disk: &Disk| disk.has_claim && disk.is_known && self.is_up(&disk.pod);
        (0..self.disks.len()).filter(|index| is_live(&self.disks[*index])).collect()
    }

    pub fn in_service(&self) -> Vec<usize> {
        self.live().into_iter().filter(|disk| self.disks[*disk].duty == Duty::InService).collect()
    }

    pub fn copies(&self, block: usize, disks: &[usize]) -> usize {
        disks.iter().filter(|disk| self.disks[**disk].blocks.contains(&block)).count()
    }

    pub fn write(&mut self, replication: usize, random: &mut StdRng) {
        if self.in_service().len() >= replication {
            self.blocks.push(replication);
            (0..replication).for_each(|_| self.copy(self.blocks.len() - 1, random));
        }
    }

    fn copy(&mut self, block: usize, random: &mut StdRng) {
        let mut targets = self.in_service();
        targets.retain(|disk| !self.disks[*disk].blocks.contains(&block));
        if !targets.is_empty() {
            self.disks[targets[random.random_range(0..targets.len())]].blocks.insert(block);
        }
    }

    /// Lets each thing that could happen next do so with this chance.
    pub fn advance(&mut self, chance: f64, random: &mut StdRng) {
        let slots = self.slots();
        let off = Vec::from_iter(self.pods.keys().filter(|pod| self.is_stuck(pod)).cloned());
        self.pods.retain(|name, pod| {
            pod.phase != Phase::Stopping || off.contains(name) || !random.random_bool(chance)
        });
        for disk in &mut self.disks {
            if disk.is_terminating
                && !self.pods.contains_key(&disk.pod)
                && random.random_bool(chance)
            {
                disk.has_claim = false;
            }
        }
        for name in Vec::from_iter(self.pods.keys().cloned()) {
            let disk = self.disk_of(&name).filter(|disk| self.disks[*disk].works());
            let pod = self.pods.get_mut(&name).unwrap();
            if !slots.contains(&name) {
                self.stop(&name);
            } else if let (Phase::Starting, Some(disk)) = (pod.phase, disk)
                && pod.revision != BAD
                && random.random_bool(chance)
            {
                pod.phase = Phase::Running;
                self.disks[disk].is_known = rack_of(&name).is_some();
            }
        }
        for name in slots {
            let disk = self.disk_of(&name);
            let is_blocked = disk.is_some_and(|disk| self.disks[disk].is_terminating);
            if !self.pods.contains_key(&name) && !is_blocked && random.random_bool(chance) {
                if disk.is_none() {
                    self.disks.push(Disk {
                        pod: name.clone(),
                        has_claim: true,
                        is_unbound: self.cordoned.is_some() && self.cordoned == rack_of(&name),
                        ..Default::default()
                    });
                }
                self.pods.insert(name, Pod { revision: self.revision, phase: Phase::Starting });
            }
        }
        if !self.is_up(&names::voter("lake", self.active)) {
            self.active = 1 - self.active;
        }
        self.repair(chance, random);
    }

    pub fn stop(&mut self, name: &str) {
        match self.pods.get_mut(name) {
            Some(pod) if pod.phase != Phase::Starting => pod.phase = Phase::Stopping,
            _ => drop(self.pods.remove(name)),
        }
    }

    fn repair(&mut self, chance: f64, random: &mut StdRng) {
        let (live, in_service) = (self.live(), self.in_service());
        let counted = self.counted();
        for block in 0..self.blocks.len() {
            let is_short = self.copies(block, &counted) < self.blocks[block]
                || self.copies(block, &in_service) == 0;
            if is_short && self.copies(block, &live) > 0 && random.random_bool(chance) {
                self.copy(block, random);
            }
        }
    }

    /// The disks whose replicas count towards a block's replication.
    fn counted(&self) -> Vec<usize> {
        let in_maintenance = |disk: &usize| {
            self.disks[*disk].is_known && self.disks[*disk].duty == Duty::Maintenance
        };
        (0..self.disks.len()).filter(in_maintenance).chain(self.in_service()).collect()
    }

    fn status(&self) -> StatusReply {
        let (live, in_service, counted) = (self.live(), self.in_service(), self.counted());
        let known = self.disks.iter().enumerate().filter(|(_, disk)| disk.is_known);
        let datanodes = known.map(|(index, disk)| {
            let needed = |block: usize| match disk.duty {
                // A dead node is not waited for by blocks that have nowhere else to go.
                Duty::Decommission if !live.contains(&index) => {
                    self.blocks[block].min(in_service.len()).max(1)
                }
                Duty::Decommission => self.blocks[block],
                _ => 1,
            };
            let to_move =
                disk.blocks.iter().filter(|b| self.copies(**b, &in_service) < needed(**b)).count();
            DataNodeStatus {
                uuid: index.to_string(),
                live: live.contains(&index),
                dead: !live.contains(&index) && disk.duty != Duty::Maintenance,
                duty: disk.duty.into(),
                // The NameNode does not know what a dead node holds.
                may_stop: disk.duty != Duty::InService
                    && to_move == 0
                    && !(disk.has_orphans
                        && disk.duty == Duty::Decommission
                        && live.contains(&index)),
                blocks_to_move: to_move as u64,
                replicas: disk.blocks.len() as u64,
                used_bytes: disk.blocks.len() as u64,
                ..fixtures::datanode(&disk.pod)
            }
        });
        let count = |test: &dyn Fn(usize) -> bool| {
            (0..self.blocks.len()).filter(|b| test(*b)).count() as u64
        };
        StatusReply {
            datanodes: datanodes.collect(),
            orphaned_replicas: live.iter().filter(|it| self.disks[**it].has_orphans).count() as u64,
            missing_blocks: count(&|block| self.copies(block, &live) == 0),
            under_replicated_blocks: count(&|block| {
                self.copies(block, &counted) < self.blocks[block]
            }),
            replicable_blocks: count(&|block| {
                self.copies(block, &counted) < self.blocks[block]
                    && self.copies(block, &in_service) < in_service.len()
            }),
            ..Default::default()
        }
    }

    pub fn observe_sets(&self, snapshot: &mut Snapshot) {
        let set = |name: &str, replicas| {
            fixtures::set(name, replicas, &labels(&format!("{name}-0")), self.revision)
        };
        snapshot.sets = vec![set("lake-namenode", VOTERS as u32)];
        let workers =
            self.sets.iter().map(|(rack, count)| set(&format!("lake-worker-{rack}"), *count));
        snapshot.sets.extend(workers);
    }

    pub fn observe(&self) -> Snapshot {
        let mut snapshot =
            Snapshot { name: "lake".into(), namespace: "data".into(), ..Default::default() };
        self.observe_sets(&mut snapshot);
        for (name, pod) in &self.pods {
            let health = match pod.phase {
                Phase::Stopping => Health::Terminating,
                _ if self.is_up(name) => Health::Ready,
                _ if pod.revision == BAD => Health::NoImage,
                _ if self.disk_of(name).is_some_and(|it| self.disks[it].is_unbound) => {
                    Health::Unschedulable
                }
                _ => Health::Unready,
            };
            snapshot.set_pod(name, pod.revision, health);
            if pod.phase == Phase::Stopping && self.is_stuck(name) {
                snapshot.pod_mut(name).metadata.deletion_timestamp =
                    parse(json!("1969-01-01T00:00:00Z"));
            }
        }
        for disk in self.disks.iter().filter(|disk| disk.has_claim) {
            snapshot.claims.push(fixtures::claim(&disk.pod, &labels(&disk.pod)));
            if disk.is_retiring {
                snapshot.annotate(&disk.pod, annotation::RETIRE, "true");
            }
            disk.marks.iter().for_each(|mark| snapshot.annotate(&disk.pod, mark, "true"));
            if disk.is_unbound {
                snapshot.claim(&disk.pod).spec.volume_name = None;
            }
            if disk.is_terminating {
                snapshot.delete_claim(&disk.pod);
            }
            if disk.is_lost {
                let rule =
                    json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["gone"]});
                let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
                let spec = json!({"nodeAffinity": {"required": required}});
                snapshot.volumes.push(parse(json!({"metadata": {"name": disk.pod}, "spec": spec})));
            }
        }
        let node = |rack| {
            let spec = json!({"unschedulable": self.cordoned == Some(rack)});
            json!({"metadata": {"labels": {"topology.kubernetes.io/zone": rack}}, "spec": spec})
        };
        snapshot.nodes = parse(json!(RACKS.map(node)));

        snapshot.fleet = Some(Default::default());

        let up =
            Vec::from_iter((0..VOTERS).filter(|voter| self.is_up(&names::voter("lake", *voter))));
        let status = self.status();
        for &voter in &up {
            let role = match voter {
                _ if up.len() < 2 => Role::Starting,
                WITNESS => Role::Witness,
                _ if voter == self.active => Role::Active,
                _ => Role::Standby,
            };
            snapshot.voters[voter] = Some(StatusReply { role: role.into(), ..status.clone() });
        }
        snapshot
    }
}
