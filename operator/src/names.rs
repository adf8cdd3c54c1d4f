//! The names, labels and ports of everything that the operator creates.
//!
//! Claims are found again by these names, so changing one strands the data of existing clusters.

use howdah_security::Role;
use sha1::{Digest, Sha1};

pub const MANAGER: &str = "howdah-operator";

pub mod label {
    pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
    pub const COMPONENT: &str = "app.kubernetes.io/component";
    pub const CLUSTER: &str = "howdah.dev/cluster";
    pub const PAIR: &str = "howdah.dev/pair";
    pub const POOL: &str = "howdah.dev/pool";
    /// Empty where nodes have no rack label.
    pub const RACK: &str = "howdah.dev/rack";
    pub const JOB: &str = "howdah.dev/job";
    pub const STEP: &str = "howdah.dev/step";
    pub const SCHEDULE: &str = "howdah.dev/schedule";
    /// On a Service for clients outside Kubernetes: the pod that it leads to.
    pub const EXPOSES: &str = "howdah.dev/exposes";
    /// On a pod that talks to the containers of this cluster's jobs, as a Spark driver does.
    pub const DRIVER_OF: &str = "howdah.dev/driver-of";
}

pub mod annotation {
    /// A digest of what the operator last applied.
    pub const APPLIED: &str = "howdah.dev/applied";
    /// A digest of the settings that a pod started with.
    pub const SETTINGS: &str = "howdah.dev/settings";
    /// The size that a cluster last asked of its pool.
    pub const CLUSTER_REPLICAS: &str = "howdah.dev/cluster-replicas";
    /// A user sets it to `true` on a worker's claim: move its blocks away, then give it an empty volume.
    pub const RETIRE: &str = "howdah.dev/retire";
    /// A user sets it to `true` on a claim whose volume will never come back.
    pub const LOST: &str = "howdah.dev/lost";
    /// On the first voter's claim until the backup is in it.
    pub const RESTORING: &str = "howdah.dev/restoring";
    /// On a worker's claim for as long as its volume may hold the replicas of a lost history.
    pub const MAY_HOLD_ORPHANS: &str = "howdah.dev/may-hold-orphans";
    /// On a pod: when its NodeManager was closed to new containers.
    pub const DRAINING_SINCE: &str = "howdah.dev/draining-since";
    /// On a pod: a digest of what daemons must have in common in order to talk at all.
    pub const SECURITY: &str = "howdah.dev/security";
    /// On a pod: when its keys last changed.
    pub const KEYS_CHANGED: &str = "howdah.dev/keys-changed";
    /// On a keyring's Secret: when its certificate authority was made.
    pub const GENERATED: &str = "howdah.dev/generated";
    /// On a key folder's Secret: its certificate's issuer, times and names.
    pub const CERTIFICATE: &str = "howdah.dev/certificate";
}

pub mod port {
    pub const NAMENODE_RPC: u16 = 8020;
    pub const NAMENODE_CONTROL: u16 = 8021;
    pub const NAMENODE_HTTP: u16 = 9870;
    pub const NAMENODE_HTTPS: u16 = 9871;
    pub const DATANODE_HTTP: u16 = 9864;
    pub const DATANODE_HTTPS: u16 = 9865;
    pub const DATANODE_TRANSFER: u16 = 9866;
    pub const DATANODE_IPC: u16 = 9867;
    pub const RESOURCEMANAGER_CONTROL: u16 = 8031;
    pub const RESOURCEMANAGER_RPC: u16 = 8032;
    pub const RESOURCEMANAGER_HTTP: u16 = 8088;
    pub const RESOURCEMANAGER_HTTPS: u16 = 8090;
    pub const JOB_HISTORY: u16 = 10020;
    pub const NODEMANAGER_RPC: u16 = 8041;
    pub const NODEMANAGER_HTTP: u16 = 8042;
    pub const SHUFFLE: u16 = 13562;
    /// The operator's, at which a pod exchanges its service account's token.
    pub const EXCHANGE: u16 = 8443;
}

/// The two NameNodes come first, then the witness.
pub const VOTERS: usize = 3;
pub const WITNESS: usize = 2;
/// The active and its standby.
pub const RESOURCEMANAGERS: usize = 2;

/// Kubernetes cannot create the pods of a StatefulSet whose name is longer than 52 characters.
/// Ours are a resource's name, `-worker-` and a rack.
pub const MAX_RESOURCE_NAME: usize = 28;
const MAX_RACK_SUFFIX: usize = 16;

/// The kinds of pod in a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    NameNode,
    ResourceManager,
    /// A DataNode, usually with a NodeManager beside it.
    Worker,
    /// A NodeManager alone.
    Compute,
    Backup,
    Restore,
}

impl Component {
    pub fn label(self) -> &'static str {
        match self {
            Self::NameNode => "namenode",
            Self::ResourceManager => "resourcemanager",
            Self::Worker => "worker",
            Self::Compute => "compute",
            Self::Backup => "backup",
            Self::Restore => "restore",
        }
    }

    /// The name that this component's objects share, under the resource named `owner`.
    pub fn name(self, owner: &str) -> String {
        format!("{owner}-{}", self.label())
    }
}

/// The value of the nodes' rack label. Empty stands for the one rack of nodes that have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rack(pub String);

impl Rack {
    pub fn label_value(&self) -> Option<&str> {
        (!self.0.is_empty()).then_some(&self.0)
    }

    /// As HDFS and YARN write it.
    pub fn path(&self) -> String {
        format!("/{}", self.label_value().unwrap_or("default-rack"))
    }

    /// The StatefulSet of `pool` on this rack.
    pub fn stateful_set(&self, pool: &str) -> String {
        let workers = Component::Worker.name(pool);
        let Some(rack) = self.label_value() else { return workers };
        if rack.len() <= MAX_RACK_SUFFIX && rack.chars().all(is_plain) {
            return format!("{workers}-{rack}");
        }
        let digest = &digest(rack)[..6];
        let kept = MAX_RACK_SUFFIX - digest.len() - 1;
        let start: String =
            rack.to_ascii_lowercase().chars().filter(|c| is_plain(*c)).take(kept).collect();
        format!("{workers}-{start}-{digest}")
    }
}

/// A voter's pod, and its Service.
pub fn voter(pair: &str, index: usize) -> String {
    format!("{}-{index}", Component::NameNode.name(pair))
}

/// A ResourceManager's pod, and its Service.
pub fn resourcemanager(cluster: &str, index: usize) -> String {
    format!("{}-{index}", Component::ResourceManager.name(cluster))
}

/// The volume that a pod's claim provides.
pub const DATA_VOLUME: &str = "data";

/// The claim that a StatefulSet gives to `pod`.
pub fn claim(pod: &str) -> String {
    format!("{DATA_VOLUME}-{pod}")
}

pub fn pod_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix(DATA_VOLUME)?.strip_prefix('-')
}

/// The pod whose DataNode or NodeManager gives this host name, unless it is not in a pool.
pub fn pod_of_host<'a>(host: &'a str, namespace: &str) -> Option<&'a str> {
    let (pod, domain) = host.split_once('.')?;
    let service = domain.strip_suffix(&service_host("", namespace))?;
    let is_a_pools =
        [Component::Worker, Component::Compute].iter().any(|it| service.ends_with(&it.name("")));
    (is_a_pools && pod.starts_with(service)).then_some(pod)
}

pub fn client_config(cluster: &str) -> String {
    format!("{cluster}-client")
}

pub fn external_client_config(cluster: &str) -> String {
    format!("{cluster}-external-client")
}

/// The ConfigMap that tells each DataNode which address to give to clients.
pub fn addresses(cluster: &str) -> String {
    format!("{cluster}-addresses")
}

pub fn console(cluster: &str) -> String {
    format!("{cluster}-console")
}

pub fn webhdfs_gateway(cluster: &str) -> String {
    format!("{cluster}-webhdfs")
}

pub fn keyring(cluster: &str) -> String {
    format!("{cluster}-keyring")
}

/// The Secret that is the key folder of a role's daemons.
pub fn key_folder(cluster: &str, role: Role) -> String {
    format!("{cluster}-keys-{}", role.as_str())
}

/// The Secret with a user's token. A name that a Secret cannot have gets a digest to keep it distinct.
pub fn user_secret(cluster: &str, user: &str) -> String {
    if user.chars().all(is_plain) && !user.ends_with('-') {
        return format!("{cluster}-user-{user}");
    }
    let plain = user.to_ascii_lowercase().replace(|c| !is_plain(c), "-");
    format!("{cluster}-user-{plain}-{:.6}", digest(user))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
}

/// Resolves from any namespace, whatever the cluster's DNS domain.
pub fn service_host(service: &str, namespace: &str) -> String {
    format!("{service}.{namespace}.svc")
}

pub const DEFAULT_DOMAIN: &str = "cluster.local";

/// Kubernetes' DNS domain, going by a pod's `/etc/resolv.conf`.
pub fn domain(resolv_conf: &str) -> &str {
    let searched = resolv_conf.lines().filter_map(|line| line.strip_prefix("search"));
    let found = searched.flat_map(str::split_whitespace).filter_map(|it| it.strip_prefix("svc."));
    // A namespace may be named `svc` too, and its entry comes first.
    found.min_by_key(|it| it.len()).map_or(DEFAULT_DOMAIN, |it| it.trim_end_matches('.'))
}

/// The number that ends the name of a StatefulSet's pod or claim.
pub fn ordinal(name: &str) -> Option<u32> {
    name.rsplit_once('-')?.1.parse().ok()
}

/// The place of `pod` in a compute pool, if it is one of that pool's.
pub fn compute_ordinal(pod: &str, pool: &str) -> Option<u32> {
    pod.strip_prefix(&Component::Compute.name(pool))?.strip_prefix('-')?.parse().ok()
}

/// Tells versions of a text apart. It guards against accident, not attack.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha1::digest(text)[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(rack: &str) -> String {
        Rack(rack.into()).stateful_set("lake")
    }

    #[test]
    fn plain_racks_keep_their_names() {
        assert_eq!(set(""), "lake-worker");
        assert_eq!(set("ap-southeast-2a"), "lake-worker-ap-southeast-2a");
    }

    #[test]
    fn every_user_has_a_secret_of_its_own_with_a_valid_name() {
        let names =
            ["ada", "svc-etl", "svc_etl", "Svc.ETL", "x-"].map(|it| user_secret("lake", it));
        assert_eq!(names[..2], ["lake-user-ada", "lake-user-svc-etl"]);
        assert!(names.iter().all(|name| name.chars().all(is_plain) && !name.ends_with('-')));
        assert_eq!(std::collections::BTreeSet::from(names).len(), 5);
    }

    #[test]
    fn the_domain_is_the_one_that_pods_search() {
        let text = "nameserver 10.0.0.1\nsearch svc.svc.k8s.example svc.k8s.example. k8s.example\n";
        assert_eq!([domain(text), domain("")], ["k8s.example", "cluster.local"]);
    }

    #[test]
    fn only_a_workers_host_name_leads_to_a_pod() {
        let pod = |host| pod_of_host(host, "data");
        assert_eq!(pod("lake-worker-a-0.lake-worker.data.svc"), Some("lake-worker-a-0"));
        assert_eq!(pod("burst-compute-7.burst-compute.data.svc"), Some("burst-compute-7"));
        for host in ["", "10.0.0.1", "lake-worker-a-0.lake-worker.other.svc", "dn.hdfs.data.svc"] {
            assert_eq!(pod(host), None, "{host}");
        }
    }

    #[test]
    fn awkward_racks_get_short_distinct_names_that_never_change() {
        assert_eq!(set("Rack_A"), "lake-worker-racka-af16ef");
        assert_ne!(set("Rack_A"), set("Rack.A"));
        assert_ne!(set("northamerica-northeast1-a"), set("northamerica-northeast1-b"));
        let longest = Rack("r".repeat(63)).stateful_set(&"p".repeat(MAX_RESOURCE_NAME));
        assert_eq!(longest.len(), 52);
    }
}
