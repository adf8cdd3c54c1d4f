//! Resources and observations for tests. The cluster is always `lake`, in the namespace `data`.

use howdah_control::admin::{DataNodeStatus, Role, StatusReply};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::names::{self, Component, label};
use crate::observed::{Claim, StatefulSet};
use crate::plan::Snapshot;
use crate::resources::{DataNodePool, HadoopCluster, HadoopJob, NameNodePair};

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
    let (pool, _) = pod.split_once("-worker").unwrap();
    DataNodeStatus {
        uuid: pod.into(),
        host_name: format!("{pod}.{pool}-worker.data.svc"),
        live: true,
        capacity_bytes: 10 << 30,
        used_bytes: 1 << 30,
        ..Default::default()
    }
}

/// A healthy cluster with so many workers of each pool on each rack.
pub fn with_workers(workers: &[(&str, &str, u32)]) -> Snapshot {
    let mut sets =
        Vec::from_iter([("namenode", 3), ("resourcemanager", 1)].map(|(name, replicas)| {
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
        let component = name.split('-').nth(1).unwrap();
        let daemons =
            if component == "worker" { vec!["datanode", "nodemanager"] } else { vec![component] };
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
                "labels": {label::COMPONENT: component, "controller-revision-hash": revision},
                "deletionTimestamp": (health == Health::Terminating).then_some("2030-01-01T00:00:00Z"),
            },
            "status": {"conditions": [{"type": "Ready", "status": ready}, {"type": "PodScheduled", "status": scheduled}], "containerStatuses": Vec::from_iter(containers)},
        })));
    }
}
