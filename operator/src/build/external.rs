//! What clients outside Kubernetes need: a Service for each daemon, and settings that name them.
//!
//! A NameNode gives every client the same address for a DataNode. So each DataNode registers its
//! Service's address, which works inside too, and keeps the host name that gives tasks their locality.

use std::collections::BTreeMap;

use howdah_config::{ClientSite, Configuration, HostPort, keys};
use serde_json::{Value, json};

use super::pool::DATANODE_PORTS;
use super::{Manifest, Ports, Site, config_map, only, owned_by, pod, service, site_files, with};
use crate::names::{self, Component, RESOURCEMANAGERS, WITNESS, label, port};
use crate::plan::Snapshot;
use crate::plan::external::{self, Address};
use crate::resources::{Exposure, External};

const FOLDER: &str = "/etc/howdah-addresses";
const VOLUME: &str = "addresses";
const NAMENODE_PORTS: Ports = &[("rpc", port::NAMENODE_RPC), ("http", port::NAMENODE_HTTP)];
const RESOURCEMANAGER_PORTS: Ports = &[
    ("rpc", port::RESOURCEMANAGER_RPC),
    ("control", port::RESOURCEMANAGER_CONTROL),
    ("history", port::JOB_HISTORY),
    ("http", port::RESOURCEMANAGER_HTTP),
];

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
    let expose = |pod: &str, component, ports| {
        let labels = with(site.labels(), label::EXPOSES, pod);
        let metadata = owned_by(site.cluster, &external.service_type.service(pod), &labels);
        let mut service = service(metadata, &only(&site.component_labels(component), pod), ports);
        service["spec"]["type"] = json!(external.service_type);
        service["metadata"]["annotations"] = json!(external.annotations);
        service
    };
    let namenodes = namenodes(site).map(|pod| expose(&pod, Component::NameNode, NAMENODE_PORTS));
    let managers = resourcemanagers(site)
        .map(|pod| expose(&pod, Component::ResourceManager, RESOURCEMANAGER_PORTS));
    let datanodes = workers.iter().map(|pod| expose(pod, Component::Worker, DATANODE_PORTS));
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
            let keys = [
                keys::ADVERTISED_TRANSFER_PORT,
                keys::ADVERTISED_IPC_PORT,
                keys::ADVERTISED_HTTP_PORT,
            ];
            keys.into_iter().zip(ports).for_each(|(key, port)| conf.set(key, port));
        }
        (format!("{worker}.xml"), conf.to_xml())
    };
    let files = BTreeMap::from_iter(workers.iter().map(file));
    config_map(site, &names::addresses(&site.name), json!(files))
}

/// None until the NameNodes and the ResourceManagers have their addresses.
pub fn client_config(site: &Site, snapshot: &Snapshot, exposure: Exposure) -> Option<Manifest> {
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
        job_history: locate(&managers, 2)?.into_iter().next()?,
    };
    let mut conf = outside.configuration();
    let web = locate(&managers, 3)?;
    super::set_web_addresses(&mut conf, web.first()?, &web);
    let name = names::external_client_config(&site.name);
    Some(site_files(site, &name, &site.with_settings(conf)))
}
