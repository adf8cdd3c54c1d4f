//! What a `HadoopCluster` owns directly.

use kube::ResourceExt;
use serde_json::json;

use super::{Manifest, Port, Site, owned_by, service, site_files};
use crate::names::{self, Component, annotation, port};
use crate::resources::DataNodePool;

const API_VERSION: &str = "howdah.dev/v1alpha1";

/// What must be there before any pod starts, so that none starts on older settings.
pub fn objects(site: &Site) -> Vec<Manifest> {
    let client_config = site_files(site, &names::client_config(&site.name), &site.configuration());
    vec![client_config, webhdfs_gateway(site), console(site)]
}

pub fn pair(site: &Site) -> Manifest {
    member(site, "NameNodePair", json!(site.cluster.spec.name_nodes))
}

/// The cluster's own pool. The cluster passes on a change to its `replicas`, and otherwise leaves
/// the `existing` pool at the size that `kubectl scale` or an autoscaler gave it. While the operator's
/// own autoscaler is on, `replicas` is only the size to start with.
pub fn pool(site: &Site, existing: Option<&DataNodePool>) -> Manifest {
    let data_nodes = &site.cluster.spec.data_nodes;
    let asked = data_nodes.replicas.to_string();
    let mut pool = member(site, "DataNodePool", json!(data_nodes));
    let keeps_its_size = |pool: &&DataNodePool| {
        data_nodes.autoscaling.is_some()
            || pool.annotations().get(annotation::CLUSTER_REPLICAS) == Some(&asked)
    };
    if let Some(existing) = existing.filter(keeps_its_size) {
        pool["spec"]["replicas"] = json!(existing.spec.data_nodes.replicas);
        // The write fails if the pool has been scaled again since it was read.
        pool["metadata"]["resourceVersion"] = json!(existing.resource_version());
    }
    pool["metadata"]["annotations"] = json!({annotation::CLUSTER_REPLICAS: asked});
    pool
}

fn member(site: &Site, kind: &str, mut spec: serde_json::Value) -> Manifest {
    spec["cluster"] = json!(site.name);
    json!({
        "apiVersion": API_VERSION,
        "kind": kind,
        "metadata": owned_by(site.cluster, &site.name, &site.labels()),
        "spec": spec,
    })
}

pub(super) fn gateway_ports(site: &Site) -> Vec<Port> {
    let mut ports = vec![site.outer_http(port::DATANODE_HTTP, port::DATANODE_HTTPS)];
    if site.security().is_enforced() && !site.cluster.spec.gateway.is_exposed() {
        ports.insert(0, ("http", port::DATANODE_HTTP));
    }
    ports
}

/// Any ready voter serves the console, and finds the active itself.
fn console(site: &Site) -> Manifest {
    let voters = site.voter_labels();
    let metadata = owned_by(site.cluster, &names::console(&site.name), &site.labels());
    let mut console = service(metadata, &voters, &[("http", port::NAMENODE_HTTP)]);
    console["spec"]["publishNotReadyAddresses"] = json!(false);
    console
}

/// Any ready DataNode answers all of WebHDFS, so this one address is enough for an Ingress.
fn webhdfs_gateway(site: &Site) -> Manifest {
    let workers = site.component_labels(Component::Worker);
    let metadata = owned_by(site.cluster, &names::webhdfs_gateway(&site.name), &workers);
    let mut gateway = service(metadata, &workers, &gateway_ports(site));
    gateway["spec"]["publishNotReadyAddresses"] = json!(false);
    gateway["spec"]["type"] = json!(site.cluster.spec.gateway.service_type);
    gateway["metadata"]["annotations"] = json!(site.cluster.spec.gateway.annotations);
    gateway
}
