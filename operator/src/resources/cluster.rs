//! `HadoopCluster`: the whole cluster.

use std::collections::BTreeMap;

use howdah_config::keys;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pair::NameNodes;
use super::pool::DataNodes;
use super::{
    Backup, Conditions, PodOptions, Restore, SecretReference, Security, UserStatus, Yarn,
    immutable, rule,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "HadoopCluster",
    doc = "HDFS, YARN and MapReduce. A name alone gives a highly available cluster.",
    namespaced,
    status = "HadoopClusterStatus",
    shortname = "hc",
    category = "howdah",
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
    printcolumn(name = "Active", type_ = "string", json_path = ".status.activeNameNode"),
    printcolumn(name = "DataNodes", type_ = "string", json_path = ".status.dataNodes"),
    printcolumn(name = "Used", type_ = "string", json_path = ".status.used"),
    printcolumn(name = "Capacity", type_ = "string", json_path = ".status.capacity"),
    printcolumn(
        name = "Up-to-date",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"UpToDate\")].status"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "self.dataNodes.replicas >= 3 || (has(self.settings) && 'dfs.replication' in self.settings)",
    "files have three replicas by default: raise dataNodes.replicas to 3, or accept fewer copies by putting dfs.replication in settings",
), rule(
    "self.dataNodes.replicas >= 1",
    "a cluster needs a worker: raise dataNodes.replicas",
), rule(
    "self.dataNodes.role != 'Compute'",
    "the cluster's own pool holds its files: remove dataNodes.role, and add a DataNodePool whose role is Compute",
), rule(
    "!has(self.yarn.scheduler) || !has(self.settings) || !('yarn.resourcemanager.scheduler.class' in self.settings)",
    "remove yarn.resourcemanager.scheduler.class from settings: yarn.scheduler names the scheduler",
), rule(
    "!has(self.yarn.queues) || !has(self.settings) || !self.settings.exists(key, key.startsWith('yarn.scheduler.capacity.root.'))",
    "remove the yarn.scheduler.capacity.root keys from settings: yarn.queues describes the queues",
)]))]
pub struct HadoopClusterSpec {
    /// The image of every pod, in place of the operator's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// Secrets for pulling the image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<SecretReference>,
    /// The node label whose value is the node's rack. Where no node has it, there is one rack.
    #[schemars(length(min = 1, max = 317), extend("x-kubernetes-validations" = [immutable(
        "rackLabel cannot change, because volumes stay on their racks: restore the old value"
    )]))]
    pub rack_label: String,
    /// Settings for daemons and clients, by their Hadoop names, such as dfs.blocksize.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 256, "x-kubernetes-validations" = reserved_settings()))]
    pub settings: BTreeMap<String, String>,
    /// Who may use the cluster. By default nobody can without a token.
    pub security: Security,
    /// The cluster's NameNodePair.
    pub name_nodes: NameNodes,
    /// The cluster's first DataNodePool.
    pub data_nodes: DataNodes,
    /// The pods of the two ResourceManagers.
    pub resource_manager: PodOptions,
    /// How jobs share the cluster. A change restarts only the ResourceManagers, and jobs keep running.
    pub yarn: Yarn,
    /// Lets Hadoop clients outside Kubernetes reach the NameNodes, the ResourceManagers and each DataNode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<External>,
    /// The Service of the WebHDFS gateway, by which clients outside Kubernetes reach the files.
    pub gateway: Gateway,
    /// Saves the namespace on a schedule. A backup has names and attributes, and no file contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// The backup to start from. It is read only while no NameNode has a claim, so it can stay set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Gateway {
    /// ClusterIP, NodePort or LoadBalancer. The last two have only the HTTPS port, unless authentication is simple.
    pub service_type: ServiceType,
    /// For the Service, such as the one that keeps a cloud's load balancer on a private network.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Gateway {
    pub fn is_exposed(&self) -> bool {
        !matches!(self.service_type, ServiceType::ClusterIP)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct External {
    /// NodePort or LoadBalancer. Their HTTP ports take only TLS, unless authentication is simple.
    pub service_type: Exposure,
    /// For each Service, such as the one that keeps a cloud's load balancer on a private network.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Exposure {
    NodePort,
    LoadBalancer,
}

impl Exposure {
    /// The Service that exposes `target`. Each type has its own, so that a DataNode's old address
    /// works until it has given out the new one.
    pub fn service(self, target: &str) -> String {
        match self {
            Self::NodePort => format!("{target}-np"),
            Self::LoadBalancer => format!("{target}-lb"),
        }
    }
}

impl HadoopClusterSpec {
    /// The replicas of a file that asks for no other number.
    pub fn replication(&self) -> usize {
        let set = self.settings.get(keys::REPLICATION);
        set.and_then(|text| text.trim().parse().ok()).unwrap_or(3).clamp(1, 512)
    }
}

impl Default for HadoopClusterSpec {
    fn default() -> Self {
        Self {
            image: None,
            image_pull_secrets: Vec::new(),
            rack_label: "topology.kubernetes.io/zone".into(),
            settings: BTreeMap::new(),
            security: Security::default(),
            name_nodes: NameNodes::default(),
            data_nodes: DataNodes::default(),
            resource_manager: PodOptions::default(),
            yarn: Yarn::default(),
            external: None,
            gateway: Gateway::default(),
            backup: None,
            restore: None,
        }
    }
}

/// Refuses the settings that the operator would override, so that none is silently ignored.
fn reserved_settings() -> Vec<Value> {
    const WIRED: &str = "the operator connects the daemons itself";
    const STORAGE: &str = "use nameNodes.storage and dataNodes.storage";
    const COMPUTE: &str = "use dataNodes.compute";
    let reserved = [
        ("fs.defaultFS", WIRED),
        ("dfs.nameservices", WIRED),
        ("yarn.resourcemanager.address", WIRED),
        ("howdah.resourcemanager.control.address", WIRED),
        ("howdah.namenode.voters", WIRED),
        ("dfs.namenode.name.dir", STORAGE),
        ("dfs.datanode.data.dir", STORAGE),
        ("howdah.datanode.capacity", STORAGE),
        ("yarn.nodemanager.resource.memory-mb", COMPUTE),
        ("yarn.nodemanager.resource.cpu-vcores", COMPUTE),
        ("howdah.nodemanager.scratch.limit", COMPUTE),
        ("howdah.namenode.restore-from", "use restore"),
        ("howdah.node.rack", "label the nodes, and name the label in rackLabel"),
    ];
    let security = [
        keys::AUTHENTICATION,
        keys::ENCRYPTION,
        keys::KEYS_DIR,
        keys::CERTIFICATE_AUTHORITY,
        "hadoop.security.authentication",
    ];
    let reserved = reserved.into_iter().chain(security.map(|key| (key, "use security")));
    reserved
        .map(|(key, advice)| {
            rule(&format!("!('{key}' in self)"), &format!("remove {key}: {advice}"))
        })
        .collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HadoopClusterStatus {
    pub observed_generation: Option<i64>,
    #[serde(default)]
    pub conditions: Conditions,
    /// The pod of the active NameNode. The figures below come from it, and are absent without it.
    pub active_name_node: Option<String>,
    /// Live DataNodes out of those expected, such as 5/6.
    pub data_nodes: Option<String>,
    /// The room on the live DataNodes.
    pub capacity: Option<String>,
    /// What replicas take of that room.
    pub used: Option<String>,
    /// The blocks of all files.
    pub blocks: Option<i64>,
    /// Blocks with no live replica.
    pub missing_blocks: Option<i64>,
    /// Blocks with fewer replicas than their files ask for.
    pub under_replicated_blocks: Option<i64>,
    /// Blocks on fewer racks than their replication and the cluster allow.
    pub misplaced_blocks: Option<i64>,
    /// Replicated blocks that the loss of one node or rack would lose.
    pub blocks_at_risk: Option<i64>,
    /// The pod of the active ResourceManager. The next two figures come from it.
    pub active_resource_manager: Option<String>,
    /// The NodeManagers that have joined it.
    pub node_managers: Option<i64>,
    /// The containers that wait for more workers.
    pub pending_containers: Option<i64>,
    /// The users who can work: each is known to the NameNode, and has a home folder and a token.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<UserStatus>,
    /// When the latest scheduled backup ended.
    #[schemars(extend("format" = "date-time"))]
    pub last_backup: Option<String>,
    /// What needs attention though the cluster may be ready, from the NameNode and from the operator.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
