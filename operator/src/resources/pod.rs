//! The settings that every kind of pod shares.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Size, rule};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodOptions {
    /// Requests and limits of the daemon's container, in place of the small default requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Labels that a node must have to run these pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that these pods tolerate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// As in a pod. The operator adds its own preference for keeping pods apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Verbatim>,
    /// More volumes, which every container of these pods mounts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub volumes: Vec<Volume>,
}

// Kubernetes checks it when the StatefulSet is applied. Its schema would make each CRD many times larger.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
pub struct Verbatim(pub Value);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// Where it appears.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [rule(
        "self.matches('^/[^/]') && !self.matches('^/(data|scratch|job|backups|etc/howdah(-addresses|-keys|-kerberos|-user)?)(/|$)|^/tmp/?$')",
        "give an absolute path other than /tmp, outside /data, /scratch, /job, /backups, /etc/howdah and the /etc/howdah-* folders, which Howdah uses",
    )]))]
    pub mount_path: String,
    /// A pod's volume without its name, such as `configMap: {name: scripts}`.
    pub source: Verbatim,
}

/// As in a container.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

/// An amount such as 2, 500m or 4Gi.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend(
    "x-kubernetes-int-or-string" = true,
    "pattern" = r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$",
))]
pub struct Quantity(Value);

/// As in a pod.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    /// Every key, if it is left out.
    pub key: Option<String>,
    /// Equal, the default, or Exists.
    pub operator: Option<String>,
    pub value: Option<String>,
    /// Every effect, if it is left out.
    pub effect: Option<String>,
    pub toleration_seconds: Option<i64>,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SecretReference {
    pub name: String,
}

/// Each pod's volume. Its claim outlives the resource.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        "!isQuantity(self.size) || !quantity(self.size).isLessThan(quantity(oldSelf.size))",
        "a volume cannot shrink: restore the old size, and move to smaller disks by adding another DataNodePool",
    ),
    rule(
        "has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)",
        "storageClassName cannot change: restore the old value, and move to another class by adding another DataNodePool",
    ),
]))]
pub struct Storage {
    /// The size of each claim. Raising it grows the claims that exist, and it cannot be lowered.
    pub size: Size,
    /// The claims' StorageClass, in place of the default one. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: Size::gibibytes(10), storage_class_name: None }
    }
}
