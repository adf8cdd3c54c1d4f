//! The voters of a `NameNodePair`.

use howdah_config::keys;
use howdah_security::Role;
use kube::ResourceExt;

use super::pod::{self, Daemon, StatefulSet};
use super::{Manifest, Ports, Site, headless_service, only, owned_by, service};
use crate::names::{self, Component, port};
use crate::resources::NameNodePair;

pub(super) const PORTS: Ports = &[
    ("rpc", port::NAMENODE_RPC),
    ("control", port::NAMENODE_CONTROL),
    ("http", port::NAMENODE_HTTP),
];

pub fn objects(site: &Site, pair: &NameNodePair) -> Vec<Manifest> {
    let pair_name = pair.name_any();
    let name = Component::NameNode.name(&pair_name);
    let labels = site.voter_labels();
    let metadata = owned_by(pair, &name, &labels);
    let spec = &pair.spec.name_nodes;

    let daemon = Daemon {
        role: Role::NameNode,
        settings: vec![
            (keys::NAMENODE_INDEX, "$(POD_INDEX)".into()),
            (keys::NAMENODE_RPC_PORT, port::NAMENODE_RPC.to_string()),
            (keys::NAMENODE_DIR, pod::DATA_DIR.into()),
        ],
        variables: &[pod::INDEX],
        http_port: port::NAMENODE_HTTP,
        https_port: Some(port::NAMENODE_HTTPS),
        ports: PORTS,
        mounts: &[pod::DATA],
        resources: pod::resources(&spec.pod, "512Mi"),
    };
    let mut pod = pod::spec(site, &spec.pod, vec![daemon.container(site)], Vec::new());
    pod::spread(&mut pod, &labels, &[pod::HOST_LABEL, &site.cluster.spec.rack_label]);

    // Java clients resolve a NameNode once, so each needs an address that outlives its pod.
    let mut objects = Vec::from_iter((0..names::VOTERS).map(|index| {
        let voter = names::voter(&pair_name, index);
        service(owned_by(pair, &voter, &labels), &only(&labels, &voter), PORTS)
    }));
    objects.push(headless_service(metadata.clone(), &labels, PORTS));
    let replicas = names::VOTERS as u32;
    let set = StatefulSet {
        metadata,
        labels: &labels,
        service: &name,
        replicas,
        pod,
        storage: Some(&spec.storage),
    };
    objects.push(set.manifest(site));
    objects
}
