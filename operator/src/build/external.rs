//! What clients outside Kubernetes need: a Service for each daemon, and settings that name them.
//!
//! A NameNode gives every client the same address for a DataNode. So each DataNode registers its
//! Service's address, which works inside too, and keeps the host name that gives tasks their locality.

use std::collections::BTreeMap;

use howdah_config::{ClientSite, Configuration, HostPort, keys};
use serde_json::{Value, json};

use super::{Manifest, Port, Site, config_map, only, owned_by, pod, service, site_files, with};
use crate::names::{self, Component, RESOURCEMANAGERS, WITNESS, label, port};
use crate::plan::Snapshot;
use crate::plan::external::{self, Address};
use crate::resources::External;

const FOLDER: &str = "/etc/howdah-addresses";
const VOLUME: &str = "addresses";

/// What is exposed of each component. Addresses are found again by their places in these lists.
pub(super) fn ports(site: &Site, component: Component) -> Vec<Port> {
    match component {
        Component::NameNode => vec![
            ("rpc", port::NAMENODE_RPC),
            site.outer_http(port::NAMENODE_HTTP, port::NAMENODE_HTTPS),
        ],
        Component::ResourceManager => vec![
            ("rpc", port::RESOURCEMANAGER_RPC),
            ("control", port::RESOURCEMANAGER_CONTROL),
            ("history", port::JOB_HISTORY),
            site.outer_http(port::RESOURCEMANAGER_HTTP, port::RESOURCEMANAGER_HTTPS),
        ],
        Component::Worker => vec![
            ("transfer", port::DATANODE_TRANSFER),
            ("ipc", port::DATANODE_IPC),
            site.outer_http(port::DATANODE_HTTP, port::DATANODE_HTTPS),
        ],
        Component::Compute | Component::Backup | Component::Restore => Vec::new(),
    }
}

/// Tells a DataNode's container where to find its address, and gives the volume that this takes.
pub fn give_address(site: &Site, datanode: &mut Value) -> Option<Value> {
    let is_exposed = site.cluster.spec.external.is_some();
    let option = match is_exposed {
        true => ["-conf".to_owned(), format!("{FOLDER}/$(POD_NAME).xml")],
        false => ["-D".to_owned(), format!("{}=$(POD_IP)", keys::NODE_IP)],
    };
    option.into_iter().for_each(|word| pod::push(&mut datanode["args"], json!(word)));
    is_exposed.then(|| {
        let mount = json!({"name": VOLUME, "mountPath": FOLDER, "readOnly": true});
        pod::push(&mut datanode["volumeMounts"], mount);
        json!({"name": VOLUME, "configMap": {"name": names::addresses(&site.name)}})
    })
}

/// For both NameNodes, both ResourceManagers and each of these workers.
pub fn services(site: &Site, external: &External, workers: &[String]) -> Vec<Manifest> {
    let expose = |pod: &str, component| {
        let labels = with(site.labels(), label::EXPOSES, pod);
        let metadata = owned_by(site.cluster, &external.service_type.service(pod), &labels);
        let selector = only(&site.component_labels(component), pod);
        let mut service = service(metadata, &selector, &ports(site, component));
        service["spec"]["type"] = json!(external.service_type);
        service["metadata"]["annotations"] = json!(external.annotations);
        service
    };
    let namenodes = namenodes(site).map(|pod| expose(&pod, Component::NameNode));
    let managers = resourcemanagers(site).map(|pod| expose(&pod, Component::ResourceManager));
    let datanodes = workers.iter().map(|pod| expose(pod, Component::Worker));
    namenodes.into_iter().chain(managers).chain(datanodes).collect()
}

fn namenodes(site: &Site) -> [String; WITNESS] {
    std::array::from_fn(|index| names::voter(&site.name, index))
}

fn resourcemanagers(site: &Site) -> [String; RESOURCEMANAGERS] {
    std::array::from_fn(|index| names::resourcemanager(&site.name, index))
}

/// A file for each worker. One whose Service has no address yet starts on its pod's.
pub fn addresses(site: &Site, snapshot: &Snapshot, workers: &[String]) -> Manifest {
    let file = |worker: &String| {
        let mut conf = Configuration::from_iter([(keys::NODE_IP, "${env.POD_IP}")]);
        if let Some(Address { balancer, ports }) = external::datanode_address(snapshot, worker) {
            conf.set(keys::NODE_IP, balancer.as_deref().unwrap_or("${env.HOST_IP}"));
            let http = match site.security().is_enforced() {
                true => keys::ADVERTISED_HTTPS_PORT,
                false => keys::ADVERTISED_HTTP_PORT,
            };
            let keys = [keys::ADVERTISED_TRANSFER_PORT, keys::ADVERTISED_IPC_PORT, http];
            keys.into_iter().zip(ports).for_each(|(key, port)| conf.set(key, port));
        }
        (format!("{worker}.xml"), conf.to_xml())
    };
    let files = BTreeMap::from_iter(workers.iter().map(file));
    config_map(site, &names::addresses(&site.name), json!(files))
}

/// None until the NameNodes and the ResourceManagers have their addresses.
pub fn client_config(site: &Site, snapshot: &Snapshot) -> Option<Manifest> {
    let name = names::external_client_config(&site.name);
    Some(site_files(site, &name, &configuration(site, snapshot)?))
}

/// The settings in that ConfigMap.
pub(super) fn configuration(site: &Site, snapshot: &Snapshot) -> Option<Configuration> {
    let exposure = snapshot.exposure?;
    // The port with this place in each pod's Service.
    let locate = |pods: &[String], place: usize| -> Option<Vec<HostPort>> {
        let one = |pod: &String| {
            let address = Address::of(snapshot, exposure, pod)?;
            Some(HostPort::new(address.host(snapshot.pod(pod))?, *address.ports.get(place)?))
        };
        pods.iter().map(one).collect()
    };
    let (namenodes, managers) = (namenodes(site), resourcemanagers(site));
    let outside = ClientSite {
        nameservice: site.name.clone(),
        namenodes: locate(&namenodes, 0)?,
        namenodes_http: locate(&namenodes, 1)?,
        resourcemanagers: locate(&managers, 0)?,
        resourcemanagers_control: locate(&managers, 1)?,
        resourcemanagers_http: locate(&managers, 3)?,
        job_history: locate(&managers, 2)?.into_iter().next()?,
        security: site.client_security(),
    };
    let mut conf = outside.configuration();
    if site.security().is_enforced() {
        // A `webhdfs://` client would send its token in the clear before the port refused it.
        for index in 0..WITNESS {
            conf.unset(&format!("dfs.namenode.http-address.{}.nn{index}", site.name));
        }
    }
    Some(site.with_settings(conf))
}
