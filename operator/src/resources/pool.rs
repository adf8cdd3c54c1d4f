//! `DataNodePool`: workers that store blocks and run tasks.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, PodOptions, Resources, Size, Storage, immutable, number, rule};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "DataNodePool",
    doc = "Workers spread evenly over racks, each with a DataNode and a NodeManager.",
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
    printcolumn(name = "Disk", type_ = "string", json_path = ".spec.storage.size"),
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
pub struct DataNodes {
    /// How many workers to run. One is removed only after its blocks have been moved to others.
    #[schemars(extend("x-kubernetes-validations" = [rule(
        "self >= 0 && self <= 1000",
        "set replicas between 0 and 1000, and add another DataNodePool for more",
    )]))]
    pub replicas: i32,
    /// Lets the operator set the pool's replicas from the use of its disks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    pub storage: Storage,
    pub compute: Compute,
    #[serde(flatten)]
    pub pod: PodOptions,
}

impl Default for DataNodes {
    fn default() -> Self {
        Self {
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
    "self.minReplicas <= self.maxReplicas",
    "raise maxReplicas to minReplicas, or lower minReplicas",
)]))]
pub struct Autoscaling {
    /// The fewest workers.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1, max = 1000))]
    pub min_replicas: i32,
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
    /// How long fewer workers must have been enough before the pool shrinks.
    #[serde(default = "number::<1800>")]
    #[schemars(range(min = 0, max = 604_800))]
    pub scale_down_delay_seconds: i32,
}

/// What each worker's NodeManager offers to jobs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Compute {
    /// The memory that a worker's tasks share.
    pub memory: Size,
    /// The virtual cores that a worker's tasks share.
    #[schemars(range(min = 1, max = 4096))]
    pub vcores: i32,
    /// Requests and limits of the NodeManager's container, in which tasks run.
    /// By default it requests little, and is limited to `memory` plus 512Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

impl Default for Compute {
    fn default() -> Self {
        Self { memory: Size::gibibytes(4), vcores: 4, resources: None }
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
    /// Those whose DataNode and NodeManager are both ready.
    pub ready_replicas: i32,
    /// Selects the pool's pods, for autoscalers.
    pub selector: String,
    /// The workers on each rack.
    pub racks: Vec<RackStatus>,
    /// How full the pool's disks are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_percent: Option<i32>,
    /// The workers whose blocks are being moved to others.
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
