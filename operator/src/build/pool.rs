//! The workers of a `DataNodePool`.

use howdah_config::keys;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::pod::{self, Daemon, StatefulSet};
use super::{Manifest, Ports, Site, headless_service, owned_by, with};
use crate::names::{self, Component, Rack, label, port};
use crate::observed::Claim;
use crate::plan::racks::Layout;
use crate::resources::DataNodePool;

const DATANODE_PORTS: Ports = &[
    ("transfer", port::DATANODE_TRANSFER),
    ("ipc", port::DATANODE_IPC),
    ("datanode-http", port::DATANODE_HTTP),
];
const NODEMANAGER_PORTS: Ports =
    &[("shuffle", port::SHUFFLE), ("nodemgr-http", port::NODEMANAGER_HTTP)];
const VARIABLES: &[(&str, &str)] =
    &[("POD_IP", "status.podIP"), ("POD_NAME", "metadata.name"), ("NODE_NAME", "spec.nodeName")];
const SCRATCH: (&str, &str) = ("scratch", "/scratch");
/// What the NodeManager's container may use beyond the memory that it offers to tasks.
const NODEMANAGER_OVERHEAD_MIB: u64 = 512;

pub fn objects(
    site: &Site,
    pool: &DataNodePool,
    layout: &Layout,
    claims: &[Claim],
) -> Vec<Manifest> {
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
        let identity = identity(rack, &names::service_host(&service, &site.namespace));
        let containers = vec![
            datanode(pool, &identity, capacity(pool, rack, claims)).container(site),
            nodemanager(pool, &identity).container(site),
        ];
        // It has no size limit, because Kubernetes enforces one by evicting the pod with its DataNode.
        let scratch = json!({"name": SCRATCH.0, "emptyDir": {}});
        let mut pod = pod::spec(site, &spec.pod, containers, vec![scratch]);
        pod::spread(&mut pod, &workers, &["kubernetes.io/hostname"]);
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

/// Both daemons give the same host name, which is how tasks find their blocks.
fn identity(rack: &Rack, domain: &str) -> [(&'static str, String); 4] {
    [
        (keys::NODE_IP, "$(POD_IP)".into()),
        (keys::NODE_HOST, format!("$(POD_NAME).{domain}")),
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
        name: "datanode",
        settings: [identity, &settings].concat(),
        variables: VARIABLES,
        http_port: port::DATANODE_HTTP,
        ports: DATANODE_PORTS,
        mounts: &[pod::DATA],
        resources: pod::resources(&spec.pod, "256Mi"),
    }
}

/// Jobs run in this container, so it does not mount the blocks.
fn nodemanager(pool: &DataNodePool, identity: &[(&'static str, String)]) -> Daemon {
    let compute = &pool.spec.data_nodes.compute;
    let settings = [
        (keys::NODEMANAGER_PORT, port::NODEMANAGER_RPC.to_string()),
        (keys::SHUFFLE_PORT, port::SHUFFLE.to_string()),
        (keys::NODEMANAGER_LOCAL_DIRS, format!("{}/local", SCRATCH.1)),
        (keys::NODEMANAGER_LOG_DIRS, format!("{}/logs", SCRATCH.1)),
        (keys::NODEMANAGER_MEMORY_MB, compute.memory.mebibytes().to_string()),
        (keys::NODEMANAGER_VCORES, compute.vcores.to_string()),
    ];
    let default_resources = || -> Value {
        let mut resources = pod::requests("100m", "256Mi");
        resources["limits"] = json!({"memory": format!("{}Mi", compute.memory.mebibytes() + NODEMANAGER_OVERHEAD_MIB)});
        resources
    };
    Daemon {
        name: "nodemanager",
        settings: [identity, &settings].concat(),
        variables: VARIABLES,
        http_port: port::NODEMANAGER_HTTP,
        ports: NODEMANAGER_PORTS,
        mounts: &[SCRATCH],
        resources: compute
            .resources
            .as_ref()
            .map_or_else(default_resources, |resources| json!(resources)),
    }
}
