//! The workers of a `DataNodePool`.

use howdah_config::keys;
use howdah_security::Role;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::pod::{self, Daemon, StatefulSet};
use super::{Manifest, Ports, Site, external, headless_service, owned_by, with};
use crate::names::{self, Component, Rack, label, port};
use crate::observed::Claim;
use crate::plan::racks::{self, Layout};
use crate::resources::{Compute, DataNodePool, PoolRole};

pub const DATANODE_PORTS: Ports = &[
    ("transfer", port::DATANODE_TRANSFER),
    ("ipc", port::DATANODE_IPC),
    ("datanode-http", port::DATANODE_HTTP),
];
const NODEMANAGER_PORTS: Ports = &[
    ("nodemgr-rpc", port::NODEMANAGER_RPC),
    ("shuffle", port::SHUFFLE),
    ("nodemgr-http", port::NODEMANAGER_HTTP),
];
const VARIABLES: &[(&str, &str)] = &[
    ("POD_IP", "status.podIP"),
    ("HOST_IP", "status.hostIP"),
    ("POD_NAME", "metadata.name"),
    ("NODE_NAME", "spec.nodeName"),
];
const SCRATCH: (&str, &str) = ("scratch", "/scratch");
const SCRATCH_LIMIT: &str = "howdah.nodemanager.scratch.limit";
/// What the NodeManager's container may use beyond the memory that it offers to tasks.
const NODEMANAGER_OVERHEAD_MIB: u64 = 512;

pub fn objects(
    site: &Site,
    pool: &DataNodePool,
    layout: &Layout,
    claims: &[Claim],
) -> Vec<Manifest> {
    if pool.is_compute() {
        return compute_objects(site, pool, racks::total(layout));
    }
    let pool_name = pool.name_any();
    let service = Component::Worker.name(&pool_name);
    let workers = site.component_labels(Component::Worker);
    let pool_labels = with(workers.clone(), label::POOL, &pool_name);
    let spec = &pool.spec.data_nodes;

    let mut objects = vec![headless_service(
        owned_by(pool, &service, &pool_labels),
        &pool_labels,
        DATANODE_PORTS,
    )];
    for (rack, &replicas) in layout {
        let identity = identity(site, rack, &service);
        let mut datanode = datanode(pool, &identity, capacity(pool, rack, claims)).container(site);
        let mut volumes = Vec::from_iter(external::give_address(site, &mut datanode));
        let mut containers = vec![datanode];
        if spec.role != PoolRole::Storage {
            containers.push(nodemanager(site, &spec.compute, &identity));
            volumes.push(scratch());
        }
        let mut pod = pod::spec(site, &spec.pod, containers, volumes);
        pod::spread(&mut pod, &workers, &[pod::HOST_LABEL]);
        if let Some(rack) = rack.label_value() {
            pod["nodeSelector"][&site.cluster.spec.rack_label] = json!(rack);
        }
        let labels = with(pool_labels.clone(), label::RACK, &rack.0);
        let metadata = owned_by(pool, &rack.stateful_set(&pool_name), &labels);
        let set = StatefulSet {
            metadata,
            labels: &labels,
            service: &service,
            replicas,
            pod,
            storage: Some(&spec.storage),
        };
        objects.push(set.manifest(site));
    }
    objects
}

/// One StatefulSet on no particular rack, so that its pods can wait for nodes that do not exist yet.
/// They are not spread, which lets a node autoscaler empty a node.
fn compute_objects(site: &Site, pool: &DataNodePool, replicas: u32) -> Vec<Manifest> {
    let name = Component::Compute.name(&pool.name_any());
    let labels = with(site.component_labels(Component::Compute), label::POOL, pool.name_any());
    let (metadata, spec) = (owned_by(pool, &name, &labels), &pool.spec.data_nodes);
    let container = nodemanager(site, &spec.compute, &identity(site, &Rack::default(), &name));
    let pod = pod::spec(site, &spec.pod, vec![container], vec![scratch()]);
    vec![
        headless_service(metadata.clone(), &labels, NODEMANAGER_PORTS),
        StatefulSet { metadata, labels: &labels, service: &name, replicas, pod, storage: None }
            .manifest(site),
    ]
}

/// The NodeManager keeps to its limit. Kubernetes would enforce one by evicting the whole pod.
fn scratch() -> Value {
    json!({"name": SCRATCH.0, "emptyDir": {}})
}

/// Both daemons give the same host name, which is how tasks find their blocks.
fn identity(site: &Site, rack: &Rack, service: &str) -> [(&'static str, String); 3] {
    [
        (keys::NODE_HOST, format!("$(POD_NAME).{}", names::service_host(service, &site.namespace))),
        (keys::NODE_RACK, rack.path()),
        (keys::NODE_MACHINE, "$(NODE_NAME)".into()),
    ]
}

/// Claims outlive their pool, so they may not have the size that its spec now gives. A rack's workers
/// share one template, and the largest size keeps each of them from refusing what it has room for.
fn capacity(pool: &DataNodePool, rack: &Rack, claims: &[Claim]) -> u64 {
    let name = pool.name_any();
    let own =
        claims.iter().filter(|claim| claim.in_pool(&name) && claim.rack(label::RACK) == *rack);
    own.filter_map(Claim::bytes).max().unwrap_or(pool.spec.data_nodes.storage.size.bytes())
}

fn datanode(pool: &DataNodePool, identity: &[(&'static str, String)], capacity: u64) -> Daemon {
    let spec = &pool.spec.data_nodes;
    let settings = [
        (keys::DATANODE_DIR, pod::DATA_DIR.into()),
        (keys::DATANODE_TRANSFER_PORT, port::DATANODE_TRANSFER.to_string()),
        (keys::DATANODE_IPC_PORT, port::DATANODE_IPC.to_string()),
        (keys::DATANODE_CAPACITY, capacity.to_string()),
    ];
    Daemon {
        role: Role::DataNode,
        settings: [identity, &settings].concat(),
        variables: VARIABLES,
        http_port: port::DATANODE_HTTP,
        https_port: Some(port::DATANODE_HTTPS),
        ports: DATANODE_PORTS,
        mounts: &[pod::DATA],
        resources: pod::resources(&spec.pod, "256Mi"),
    }
}

/// Jobs run in this container, so it does not mount the blocks.
fn nodemanager(site: &Site, compute: &Compute, identity: &[(&'static str, String)]) -> Value {
    let settings = [
        (keys::NODE_IP, "$(POD_IP)".into()),
        (keys::NODEMANAGER_PORT, port::NODEMANAGER_RPC.to_string()),
        (keys::SHUFFLE_PORT, port::SHUFFLE.to_string()),
        (keys::NODEMANAGER_LOCAL_DIRS, format!("{}/local", SCRATCH.1)),
        (keys::NODEMANAGER_LOG_DIRS, format!("{}/logs", SCRATCH.1)),
        (SCRATCH_LIMIT, compute.scratch.bytes().to_string()),
        (keys::NODEMANAGER_MEMORY_MB, compute.memory.mebibytes().to_string()),
        (keys::NODEMANAGER_VCORES, compute.vcores.to_string()),
    ];
    let default_resources = || -> Value {
        let mut resources = pod::requests("100m", "256Mi");
        resources["limits"] = json!({"memory": format!("{}Mi", compute.memory.mebibytes() + NODEMANAGER_OVERHEAD_MIB)});
        resources
    };
    let daemon = Daemon {
        role: Role::NodeManager,
        settings: [identity, &settings].concat(),
        variables: VARIABLES,
        http_port: port::NODEMANAGER_HTTP,
        https_port: None,
        ports: NODEMANAGER_PORTS,
        mounts: &[SCRATCH],
        resources: compute
            .resources
            .as_ref()
            .map_or_else(default_resources, |resources| json!(resources)),
    };
    let mut container = daemon.container(site);
    container["image"] = json!(compute.image.as_deref().unwrap_or(site.image));
    container
}
