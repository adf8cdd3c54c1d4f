//! `DataNodePool`: workers that store blocks, run tasks, or both.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, PodOptions, Resources, Size, Storage, immutable, number, rule};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "DataNodePool",
    doc = "Workers, each with a DataNode, a NodeManager or both.",
    namespaced,
    status = "DataNodePoolStatus",
    shortname = "dnp",
    category = "howdah",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Role", type_ = "string", json_path = ".spec.role"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Current", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(
        name = "Scaling",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Scaled\")].reason"
    ),
    printcolumn(name = "Disk", type_ = "string", json_path = ".status.diskSize"),
    printcolumn(name = "Use%", type_ = "integer", json_path = ".status.diskPercent"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct DataNodePoolSpec {
    /// The HadoopCluster, in this namespace, that the pool joins.
    #[schemars(length(min = 1, max = crate::names::MAX_RESOURCE_NAME), extend("x-kubernetes-validations" = [immutable(
        "a pool's volumes belong to its cluster: restore the old value, and create another pool for the other cluster"
    )]))]
    pub cluster: String,
    #[serde(flatten)]
    pub data_nodes: DataNodes,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "self.role == 'Compute' || !has(self.autoscaling) || !has(self.autoscaling.minReplicas) || self.autoscaling.minReplicas >= 1",
    "only a pool whose role is Compute scales to zero: raise minReplicas",
), rule(
    "self.role == 'Compute' || !has(self.autoscaling) || has(self.autoscaling.minReplicas) || self.autoscaling.maxReplicas >= 3",
    "raise maxReplicas to 3, or set a lower minReplicas",
)]))]
pub struct DataNodes {
    /// StorageAndCompute, Storage for DataNodes alone, or Compute for NodeManagers alone, which have no claims.
    #[schemars(extend("x-kubernetes-validations" = [rule(
        "(self == 'Compute') == (oldSelf == 'Compute')",
        "a pool cannot gain or lose its volumes: restore the old role, and add another DataNodePool",
    )]))]
    pub role: PoolRole,
    /// How many workers to run. One is removed only after it has been drained of blocks and tasks.
    #[schemars(extend("x-kubernetes-validations" = [rule(
        "self >= 0 && self <= 1000",
        "set replicas between 0 and 1000, and add another DataNodePool for more",
    )]))]
    pub replicas: i32,
    /// Lets the operator set the pool's replicas from the use of its disks, or in a Compute pool from the containers that wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    pub storage: Storage,
    pub compute: Compute,
    #[serde(flatten)]
    pub pod: PodOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PoolRole {
    #[default]
    StorageAndCompute,
    Storage,
    Compute,
}

impl DataNodePool {
    /// Whether its workers are NodeManagers alone.
    pub fn is_compute(&self) -> bool {
        self.spec.data_nodes.role == PoolRole::Compute
    }

    pub fn desired(&self) -> u32 {
        self.spec.data_nodes.replicas.try_into().unwrap_or(0)
    }
}

impl Default for DataNodes {
    fn default() -> Self {
        Self {
            role: PoolRole::default(),
            replicas: 3,
            autoscaling: None,
            storage: Storage::default(),
            compute: Compute::default(),
            pod: PodOptions::default(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
    "raise maxReplicas to minReplicas, or lower minReplicas",
)]))]
pub struct Autoscaling {
    /// The fewest workers: by default 3, or 0 in a Compute pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1000))]
    pub min_replicas: Option<i32>,
    /// The most workers.
    #[schemars(range(min = 1, max = 1000))]
    pub max_replicas: i32,
    /// The pool grows to keep its disks less full than this.
    #[serde(default = "number::<70>")]
    #[schemars(range(min = 10, max = 85))]
    pub target_disk_percent: i32,
    /// The pool makes room for as much again as it gained in this time. 0 counts only what is stored.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 0, max = 86_400))]
    pub look_ahead_seconds: i32,
    /// How long fewer workers must have been enough before the pool shrinks: by default 1800, or 300 in a Compute pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 604_800))]
    pub scale_down_delay_seconds: Option<i32>,
}

/// What limits either kind of autoscaler.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub fewest: i32,
    pub most: i32,
    pub scale_down_delay: Duration,
}

impl Bounds {
    pub fn hold(&self, replicas: i32) -> i32 {
        replicas.max(self.fewest).min(self.most)
    }
}

impl Autoscaling {
    pub fn bounds(&self, role: PoolRole) -> Bounds {
        let (fewest, delay) = if role == PoolRole::Compute { (0, 300) } else { (3, 1800) };
        Bounds {
            fewest: self.min_replicas.unwrap_or(fewest),
            most: self.max_replicas,
            scale_down_delay: seconds(self.scale_down_delay_seconds.unwrap_or(delay)),
        }
    }

    pub fn look_ahead(&self) -> Duration {
        seconds(self.look_ahead_seconds)
    }
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or(0))
}

/// What each worker's NodeManager offers to jobs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Compute {
    /// The image of the NodeManager's container, in place of the cluster's, such as one with Java.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// The memory that a worker's tasks share.
    pub memory: Size,
    /// The virtual cores that a worker's tasks share.
    #[schemars(range(min = 1, max = 4096))]
    pub vcores: i32,
    /// The room on the node's disk that a worker's tasks share, for their files and logs.
    pub scratch: Size,
    /// How long a worker's jobs get to finish before a rollout, or the drain of its DataNode, stops it.
    #[schemars(range(min = 0, max = 604_800))]
    pub drain_seconds: i32,
    /// Requests and limits of the NodeManager's container, in which tasks run.
    /// By default it requests little, and is limited to `memory` plus 512Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

impl Default for Compute {
    fn default() -> Self {
        Self {
            image: None,
            memory: Size::gibibytes(4),
            vcores: 4,
            scratch: Size::gibibytes(20),
            drain_seconds: 300,
            resources: None,
        }
    }
}

impl Compute {
    pub fn patience(&self) -> Duration {
        seconds(self.drain_seconds)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataNodePoolStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    pub conditions: Conditions,
    /// The workers that the pool runs, which exceed the spec's while some drain or a scale-down is held.
    pub replicas: i32,
    /// Those whose daemons are all ready.
    pub ready_replicas: i32,
    /// Selects the pool's pods, for autoscalers.
    pub selector: String,
    /// The workers on each rack.
    pub racks: Vec<RackStatus>,
    /// The size of each worker's claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_size: Option<String>,
    /// How full the pool's disks are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_percent: Option<i32>,
    /// The workers that are being drained of blocks and tasks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub draining: Vec<DrainStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrainStatus {
    pub pod: String,
    /// Blocks that still depend on it.
    pub blocks_to_move: i64,
    /// What it is doing or waiting for.
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RackStatus {
    pub name: String,
    pub replicas: i32,
}
