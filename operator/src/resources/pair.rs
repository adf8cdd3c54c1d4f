//! `NameNodePair`: one nameservice.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, PodOptions, Storage, immutable};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "NameNodePair",
    doc = "One nameservice: an active NameNode, a standby and a witness. A HadoopCluster creates its own.",
    namespaced,
    status = "NameNodePairStatus",
    shortname = "nnp",
    category = "howdah",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Active", type_ = "string", json_path = ".status.active"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct NameNodePairSpec {
    /// The HadoopCluster, in this namespace, that the pair serves.
    #[schemars(length(min = 1, max = crate::names::MAX_RESOURCE_NAME), extend("x-kubernetes-validations" = [immutable(
        "a pair cannot move to another cluster: restore the old value"
    )]))]
    pub cluster: String,
    #[serde(flatten)]
    pub name_nodes: NameNodes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NameNodes {
    pub storage: Storage,
    #[serde(flatten)]
    pub pod: PodOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NameNodePairStatus {
    pub observed_generation: Option<i64>,
    #[serde(default)]
    pub conditions: Conditions,
    /// The pod of the active NameNode.
    pub active: Option<String>,
    /// The role of each of the three pods.
    #[serde(default)]
    pub voters: Vec<VoterStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VoterStatus {
    pub pod: String,
    /// Active, Standby, Witness, Starting or Unreachable.
    pub role: String,
}
