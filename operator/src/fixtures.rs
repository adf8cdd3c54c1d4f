//! Resources and observations for tests. The cluster is always `lake`, in the namespace `data`.

use howdah_control::admin::{DataNodeStatus, Role, StatusReply};
use howdah_yarn_wire::{ApplicationId, Backlog, FleetStatus, NodeStatus, Resources};
use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::names::{self, Component, annotation, label};
use crate::observed::{Claim, Pod, StatefulSet};
use crate::plan::{ManagerRole, Snapshot};
use crate::resources::{DataNodePool, Exposure, HadoopCluster, HadoopJob, NameNodePair};

/// Revisions of a pod template.
pub const OLD: &str = "old";
pub const NEW: &str = "new";

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn resource<T: DeserializeOwned>(name: &str, spec: Value) -> T {
    parse(json!({"metadata": {"name": name, "namespace": "data", "uid": "1"}, "spec": spec}))
}

fn member<T: DeserializeOwned>(name: &str, mut spec: Value) -> T {
    spec["cluster"] = json!("lake");
    resource(name, spec)
}

pub fn cluster(spec: Value) -> HadoopCluster {
    resource("lake", spec)
}

pub fn pair() -> NameNodePair {
    member("lake", json!({}))
}

pub fn pool(spec: Value) -> DataNodePool {
    member("lake", spec)
}

pub fn named_pool(name: &str, spec: Value) -> DataNodePool {
    member(name, spec)
}

pub fn job(spec: Value) -> HadoopJob {
    member("count", spec)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Ready,
    Unready,
    NoImage,
    NodeManagerCrashing,
    Terminating,
    Unschedulable,
}

/// Three workers on three racks, with everything up and the first voter active.
pub fn healthy() -> Snapshot {
    with_workers(&[("lake", "a", 1), ("lake", "b", 1), ("lake", "c", 1)])
}

pub fn worker_labels(pool: &str, rack: &str) -> Value {
    json!({label::COMPONENT: "worker", label::POOL: pool, label::RACK: rack})
}

pub fn set(name: &str, replicas: u32, labels: &Value, revision: &str) -> StatefulSet {
    parse(json!({
        "metadata": {"name": name, "labels": labels, "generation": 1},
        "spec": {"replicas": replicas},
        "status": {"observedGeneration": 1, "updateRevision": revision},
    }))
}

/// Its volume has the pod's name.
pub fn claim(pod: &str, labels: &Value) -> Claim {
    parse(json!({
        "metadata": {"name": names::claim(pod), "labels": labels},
        "spec": {"volumeName": pod, "resources": {"requests": {"storage": "10Gi"}}},
    }))
}

/// It is live and a tenth full.
pub fn datanode(pod: &str) -> DataNodeStatus {
    DataNodeStatus {
        uuid: pod.into(),
        host_name: host(pod),
        live: true,
        capacity_bytes: 10 << 30,
        used_bytes: 1 << 30,
        ..Default::default()
    }
}

fn host(pod: &str) -> String {
    let words = Vec::from_iter(pod.split('-'));
    format!("{pod}.{}-{}.data.svc", words[0], words[1])
}

/// It runs so many containers of one application, each with 1 GiB and a core.
pub fn nodemanager(pod: &str, containers: u32) -> NodeStatus {
    let used = Resources { memory_mb: u64::from(containers) << 10, vcores: containers };
    let applications = Vec::from_iter((containers > 0).then(ApplicationId::default));
    let mut status = NodeStatus { containers, used, applications, ..Default::default() };
    status.node.id.host = host(pod);
    status
}

/// Containers of these sizes, each with a core.
pub fn backlog(sizes_mb: &[u64]) -> Backlog {
    let (count, largest) = (sizes_mb.len(), sizes_mb.iter().copied().max().unwrap_or(0));
    Backlog {
        containers: count as u64,
        total: Resources { memory_mb: sizes_mb.iter().sum(), vcores: count as u32 },
        largest: Resources { memory_mb: largest, vcores: count.min(1) as u32 },
    }
}

/// A healthy cluster with so many workers of each pool on each rack.
pub fn with_workers(workers: &[(&str, &str, u32)]) -> Snapshot {
    let mut sets =
        Vec::from_iter([("namenode", 3), ("resourcemanager", 2)].map(|(name, replicas)| {
            set(&format!("lake-{name}"), replicas, &json!({label::COMPONENT: name}), OLD)
        }));
    sets.extend(workers.iter().map(|(pool, rack, replicas)| {
        set(&format!("{pool}-worker-{rack}"), *replicas, &worker_labels(pool, rack), OLD)
    }));
    let mut snapshot =
        Snapshot { name: "lake".into(), namespace: "data".into(), ..Default::default() };
    let mut datanodes = Vec::new();
    for set in &sets {
        for pod in set.pod_names() {
            snapshot.set_pod(&pod, OLD, Health::Ready);
            if !set.is(Component::ResourceManager) {
                snapshot.claims.push(claim(&pod, &json!(set.metadata.labels)));
            }
            datanodes.extend(set.is(Component::Worker).then(|| datanode(&pod)));
        }
    }
    snapshot.sets = sets;
    snapshot.set_pod("lake-resourcemanager-1", OLD, Health::Unready);
    snapshot.managers = [ManagerRole::Active, ManagerRole::Standby];
    snapshot.fleet = Some(FleetStatus::default());
    snapshot.voters = [Role::Active, Role::Standby, Role::Witness].map(|role| {
        Some(StatusReply {
            role: role.into(),
            term: 7,
            applied_index: 50_000,
            datanodes: if role == Role::Witness { Vec::new() } else { datanodes.clone() },
            ..Default::default()
        })
    });
    snapshot
}

impl Snapshot {
    pub fn reply(&mut self, voter: usize) -> &mut StatusReply {
        self.voters[voter].as_mut().unwrap()
    }

    pub fn fleet(&mut self) -> &mut FleetStatus {
        self.fleet.as_mut().unwrap()
    }

    pub fn nodemanager(&mut self, pod: &str) -> &mut NodeStatus {
        self.fleet().nodes.iter_mut().find(|node| node.node.id.host == host(pod)).unwrap()
    }

    pub fn pod_mut(&mut self, name: &str) -> &mut Pod {
        self.pods.iter_mut().find(|pod| pod.name() == name).unwrap()
    }

    pub fn note_drain(&mut self, pod: &str, since: Option<Timestamp>) {
        let note = since.map(|time| (annotation::DRAINING_SINCE.to_owned(), time.to_string()));
        self.pod_mut(pod).metadata.annotations = Some(note.into_iter().collect());
    }

    /// A compute pool whose workers run so many containers.
    pub fn add_compute(&mut self, pool: &str, containers: &[u32]) {
        let labels = json!({label::COMPONENT: "compute", label::POOL: pool});
        let set = set(&format!("{pool}-compute"), containers.len() as u32, &labels, OLD);
        for (pod, containers) in set.pod_names().zip(containers) {
            self.set_pod(&pod, OLD, Health::Ready);
            self.fleet().nodes.push(nodemanager(&pod, *containers));
        }
        self.sets.push(set);
    }

    /// Gives the pod a Service, whose NodePorts start at 30000.
    pub fn expose(&mut self, exposure: Exposure, pod: &str, ingress: Value) {
        let ports = [9866, 9867, 9864, 8088].into_iter().zip(30_000..);
        let ports =
            Vec::from_iter(ports.map(|(port, node)| json!({"port": port, "nodePort": node})));
        let service = parse(json!({
            "metadata": {"name": exposure.service(pod), "labels": {label::EXPOSES: pod}},
            "spec": {"ports": ports},
            "status": {"loadBalancer": {"ingress": ingress}},
        }));
        self.services.insert(exposure.service(pod), service);
        self.exposure = Some(exposure);
    }

    /// As the first voter sees it.
    pub fn datanode(&mut self, pod: &str) -> &mut DataNodeStatus {
        self.reply(0).datanodes.iter_mut().find(|datanode| datanode.uuid == pod).unwrap()
    }

    pub fn claim(&mut self, pod: &str) -> &mut Claim {
        self.claims.iter_mut().find(|claim| claim.name() == names::claim(pod)).unwrap()
    }

    /// Annotates the pod's claim.
    pub fn annotate(&mut self, pod: &str, key: &str, value: &str) {
        self.claim(pod)
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(key.into(), value.into());
    }

    pub fn delete_claim(&mut self, pod: &str) {
        self.claim(pod).metadata.deletion_timestamp = parse(json!("2030-01-01T00:00:00Z"));
    }

    pub fn set_pod(&mut self, name: &str, revision: &str, health: Health) {
        let [pool, component, ..] = Vec::from_iter(name.split('-'))[..] else { panic!("{name}") };
        let (daemons, pool) = match component {
            "worker" => (vec!["datanode", "nodemanager"], pool),
            "compute" => (vec!["nodemanager"], pool),
            _ => (vec![component], ""),
        };
        let containers = daemons.into_iter().map(|daemon| match health {
            Health::NoImage => json!({"name": daemon, "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}),
            Health::NodeManagerCrashing if daemon == "nodemanager" => json!({
                "name": daemon,
                "state": {"waiting": {"reason": "CrashLoopBackOff"}},
                "lastState": {"terminated": {"reason": "Error", "exitCode": 1, "message": "bad setting\n"}},
            }),
            Health::Unschedulable => json!({"name": daemon}),
            _ => json!({"name": daemon, "ready": health != Health::Unready, "state": {"running": {}}}),
        });
        let scheduled = if health == Health::Unschedulable { "False" } else { "True" };
        let ready =
            if matches!(health, Health::Ready | Health::Terminating) { "True" } else { "False" };
        self.pods.retain(|pod| pod.name() != name);
        self.pods.push(parse(json!({
            "metadata": {
                "name": name,
                "labels": {label::COMPONENT: component, label::POOL: pool, "controller-revision-hash": revision},
                "deletionTimestamp": (health == Health::Terminating).then_some("2030-01-01T00:00:00Z"),
            },
            "status": {"hostIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": ready}, {"type": "PodScheduled", "status": scheduled}], "containerStatuses": Vec::from_iter(containers)},
        })));
    }
}
