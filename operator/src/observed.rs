//! The parts of Kubernetes' own objects that decisions depend on.
//!
//! Naming only these fields, where `k8s-openapi` would generate code for thousands, keeps the
//! build short and shows at a glance what the operator looks at.

use std::collections::BTreeMap;

use howdah_security::Files;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Taint, VolumeNodeAffinity};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Deserialize;

use crate::names::{Component, Rack, annotation, label};
use crate::resources::{Conditions, Size};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec, Status> {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    pub status: Status,
}

pub type Pod = Object<Unread, PodStatus>;
pub type StatefulSet = Object<StatefulSetSpec, StatefulSetStatus>;
pub type Claim = Object<ClaimSpec, ClaimStatus>;
pub type Volume = Object<VolumeSpec, Unread>;
pub type Node = Object<NodeSpec, Unread>;
pub type Service = Object<ServiceSpec, ServiceStatus>;
pub type Job = Object<Unread, JobStatus>;
pub type CronJob = Object<Unread, CronJobStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unread {}

impl<Spec, Status> Object<Spec, Status> {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref().and_then(|labels| labels.get(key)).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// Whether the annotation `key` is `true`.
    pub fn is_marked(&self, key: &str) -> bool {
        self.annotation(key) == Some("true")
    }

    pub fn is(&self, component: Component) -> bool {
        self.label(label::COMPONENT) == Some(component.label())
    }

    pub fn in_pool(&self, pool: &str) -> bool {
        self.label(label::POOL) == Some(pool)
    }

    /// The rack named by the label `key`.
    pub fn rack(&self, key: &str) -> Rack {
        Rack(self.label(key).unwrap_or_default().to_owned())
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

/// It has no `Debug`, to keep it out of logs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Secret {
    pub metadata: ObjectMeta,
    data: BTreeMap<String, ByteString>,
}

impl Secret {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.data.get(name).map(|content| &*content.0)
    }

    pub fn files(&self) -> Files {
        self.data.iter().map(|(name, content)| (name.clone(), content.0.clone())).collect()
    }
}

/// The uid of the object that controls this one.
pub fn controller_uid(metadata: &ObjectMeta) -> Option<&String> {
    metadata
        .owner_references
        .iter()
        .flatten()
        .find(|owner| owner.controller == Some(true))
        .map(|owner| &owner.uid)
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatefulSetSpec {
    pub replicas: u32,
    pub template: Object<Unread, Unread>,
    pub volume_claim_templates: Vec<Claim>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatefulSetStatus {
    pub observed_generation: Option<i64>,
    pub update_revision: Option<String>,
}

impl StatefulSet {
    pub fn pod_names(&self) -> impl Iterator<Item = String> {
        (0..self.spec.replicas).map(|ordinal| format!("{}-{ordinal}", self.name()))
    }

    /// The revision that a new pod would get, once Kubernetes has seen the latest spec.
    pub fn revision(&self) -> Option<&str> {
        let is_seen = self.status.observed_generation == self.metadata.generation;
        self.status.update_revision.as_deref().filter(|_| is_seen && !self.is_terminating())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    /// Present once the claim has a volume, and so may hold data.
    pub volume_name: Option<String>,
    pub resources: ClaimResources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimResources {
    pub requests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimStatus {
    pub capacity: BTreeMap<String, String>,
}

impl Claim {
    pub fn is_bound(&self) -> bool {
        self.spec.volume_name.as_ref().is_some_and(|volume| !volume.is_empty())
    }

    /// The size that its volume has.
    pub fn granted_bytes(&self) -> Option<u64> {
        Size::bytes_in(self.status.capacity.get("storage")?)
    }

    /// The size that it asks for.
    pub fn bytes(&self) -> Option<u64> {
        Size::bytes_in(self.spec.resources.requests.get("storage")?)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub node_affinity: Option<VolumeNodeAffinity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobStatus {
    pub active: Vec<Unread>,
    pub last_schedule_time: Option<String>,
    pub last_successful_time: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub ports: Vec<ServicePort>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub port: u16,
    pub node_port: Option<u16>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceStatus {
    pub load_balancer: LoadBalancer,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LoadBalancer {
    pub ingress: Vec<Ingress>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Ingress {
    pub ip: Option<String>,
    pub hostname: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    #[serde(rename = "hostIP")]
    pub host_ip: Option<String>,
    /// Why the pod as a whole failed, such as an eviction.
    pub message: Option<String>,
    pub conditions: Conditions,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub ready: bool,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Cause>,
    pub running: Option<Unread>,
    pub terminated: Option<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cause {
    pub reason: String,
    /// For a container that failed, the end of its log.
    pub message: String,
    pub exit_code: i32,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        !self.is_terminating() && self.status.conditions.met("Ready").is_some()
    }

    /// Whether the daemon that it is for is ready, whatever a NodeManager beside it does.
    pub fn serves(&self) -> bool {
        !self.is_terminating() && self.main_container().is_some_and(|main| main.ready)
    }

    pub fn is_unschedulable(&self) -> bool {
        self.status.conditions.unmet("PodScheduled").is_some()
    }

    /// Whether it is in a trouble that a pod which is merely starting does not have.
    pub fn is_stuck(&self) -> bool {
        let has_failed = |container: &ContainerStatus| {
            let waits = container.state.waiting.as_ref();
            waits.is_some_and(|wait| wait.reason != "ContainerCreating")
        };
        self.is_unschedulable() || self.status.container_statuses.iter().any(has_failed)
    }

    /// Whether its time to stop has run out with no word from its kubelet, as when its node is off.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.metadata.deletion_timestamp.as_ref().is_some_and(|deadline| deadline.0 < now)
    }

    pub fn runs_nodemanager(&self) -> bool {
        let mut containers = self.status.container_statuses.iter();
        containers.any(|it| it.name == "nodemanager" && it.state.running.is_some())
    }

    pub fn draining_since(&self) -> Option<Timestamp> {
        self.annotation(annotation::DRAINING_SINCE)?.parse().ok()
    }

    pub fn revision(&self) -> Option<&str> {
        self.label("controller-revision-hash")
    }

    /// The container that the pod is for. In a worker that is the DataNode.
    pub fn main_container(&self) -> Option<&ContainerStatus> {
        let containers = &self.status.container_statuses;
        containers.iter().find(|container| container.name == "datanode").or(containers.first())
    }

    /// Why the pod is not ready, as a sentence that names it.
    pub fn trouble(&self) -> String {
        let name = self.name();
        if self.is_terminating() {
            return format!("pod {name} is stopping");
        }
        if let Some(unscheduled) = self.status.conditions.unmet("PodScheduled") {
            return format!("pod {name} cannot be scheduled: {}", unscheduled.message);
        }
        let containers = &self.status.container_statuses;
        let Some(container) = containers.iter().find(|container| !container.ready) else {
            return format!("pod {name} is not ready");
        };
        let cause = match &container.state {
            ContainerState { running: Some(_), .. } => "is not ready".to_owned(),
            state => match (
                state.terminated.as_ref().or(container.last_state.terminated.as_ref()),
                &state.waiting,
            ) {
                (Some(exit), _) => exit.describe_exit(),
                (None, Some(wait)) => {
                    with_detail(format!("is waiting ({})", wait.reason), &wait.message)
                }
                (None, None) => "has not started".to_owned(),
            },
        };
        format!("{} in pod {name} {cause}", container.name)
    }
}

impl Cause {
    pub fn describe_exit(&self) -> String {
        let summary = match self.reason.as_str() {
            "" | "Error" | "Completed" => format!("exited with status {}", self.exit_code),
            reason => format!("exited with status {} ({reason})", self.exit_code),
        };
        with_detail(summary, &self.message)
    }
}

fn with_detail(summary: String, detail: &str) -> String {
    match detail.trim() {
        "" => summary,
        detail => format!("{summary}: {detail}"),
    }
}
