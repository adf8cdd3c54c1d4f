//! The objects that each resource needs, as manifests. Nothing here does I/O.

pub mod backup;
pub mod budgets;
pub mod cluster;
pub mod external;
pub mod job;
pub mod pair;
mod pod;
pub mod pool;
pub mod resourcemanager;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use howdah_config::{ClientSite, Configuration, HostPort, keys};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::names::{self, Component, label, port};
use crate::resources::HadoopCluster;

/// A whole object, in which `null` stands for a field that is left out.
pub type Manifest = Value;
pub type Labels = BTreeMap<&'static str, String>;
type Ports = &'static [(&'static str, u16)];

/// What all the pods of one cluster share.
pub struct Site<'a> {
    pub cluster: &'a HadoopCluster,
    pub name: String,
    pub namespace: String,
    pub image: &'a str,
}

impl<'a> Site<'a> {
    pub fn new(cluster: &'a HadoopCluster, default_image: &'a str) -> Self {
        Self {
            cluster,
            name: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            image: cluster.spec.image.as_deref().unwrap_or(default_image),
        }
    }

    /// The `*-site.xml` settings, which daemons and clients both read.
    fn configuration(&self) -> Configuration {
        self.with_settings(self.wiring())
    }

    fn with_settings(&self, mut conf: Configuration) -> Configuration {
        for (key, value) in &self.cluster.spec.settings {
            conf.set(key, value);
        }
        conf
    }

    /// The settings that the operator gives before the user's.
    pub fn wiring(&self) -> Configuration {
        let mut conf = ClientSite {
            nameservice: self.name.clone(),
            namenodes: self.addresses(names::voter, names::WITNESS, port::NAMENODE_RPC),
            namenodes_http: self.addresses(names::voter, names::WITNESS, port::NAMENODE_HTTP),
            // Their shared Service leads to an active whose node is off until Kubernetes notices.
            resourcemanagers: self.resourcemanagers(port::RESOURCEMANAGER_RPC),
            resourcemanagers_control: self.resourcemanagers(port::RESOURCEMANAGER_CONTROL),
            job_history: self
                .address(&Component::ResourceManager.name(&self.name), port::JOB_HISTORY),
        }
        .configuration();
        let active = Component::ResourceManager.name(&self.name);
        let each = self.resourcemanagers(port::RESOURCEMANAGER_HTTP);
        set_web_addresses(&mut conf, &self.address(&active, port::RESOURCEMANAGER_HTTP), &each);
        let voters = self.addresses(names::voter, names::VOTERS, port::NAMENODE_CONTROL);
        conf.set(
            keys::NAMENODE_VOTERS,
            Vec::from_iter(voters.iter().map(ToString::to_string)).join(","),
        );
        conf
    }

    fn address(&self, service: &str, port: u16) -> HostPort {
        HostPort::new(names::service_host(service, &self.namespace), port)
    }

    fn addresses(
        &self,
        service: fn(&str, usize) -> String,
        count: usize,
        port: u16,
    ) -> Vec<HostPort> {
        (0..count).map(|index| self.address(&service(&self.name, index), port)).collect()
    }

    fn resourcemanagers(&self, port: u16) -> Vec<HostPort> {
        self.addresses(names::resourcemanager, names::RESOURCEMANAGERS, port)
    }

    fn labels(&self) -> Labels {
        Labels::from([
            (label::MANAGED_BY, names::MANAGER.into()),
            (label::CLUSTER, self.name.clone()),
        ])
    }

    fn voter_labels(&self) -> Labels {
        with(self.component_labels(Component::NameNode), label::PAIR, &self.name)
    }

    fn component_labels(&self, component: Component) -> Labels {
        with(self.labels(), label::COMPONENT, component.label())
    }
}

fn with(mut labels: Labels, key: &'static str, value: impl Into<String>) -> Labels {
    labels.insert(key, value.into());
    labels
}

/// A Java master does not start without each ResourceManager's.
fn set_web_addresses(conf: &mut Configuration, any: &HostPort, each: &[HostPort]) {
    const KEY: &str = "yarn.resourcemanager.webapp.address";
    conf.set(KEY, any);
    for (index, address) in each.iter().enumerate() {
        conf.set(format!("{KEY}.rm{index}"), address);
    }
}

/// Selects one pod of a StatefulSet.
fn only(labels: &Labels, pod: &str) -> Labels {
    with(labels.clone(), "statefulset.kubernetes.io/pod-name", pod)
}

fn config_map(site: &Site, name: &str, data: Value) -> Manifest {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": owned_by(site.cluster, name, &site.labels()),
        "data": data,
    })
}

fn site_files(site: &Site, name: &str, conf: &Configuration) -> Manifest {
    config_map(site, name, json!(BTreeMap::from(conf.to_site_files())))
}

/// The metadata of an object that is deleted along with `owner`.
fn owned_by(owner: &impl Resource<DynamicType = ()>, name: &str, labels: &Labels) -> Value {
    json!({
        "name": name,
        "namespace": owner.meta().namespace,
        "labels": labels,
        "ownerReferences": Vec::from_iter(owner.controller_owner_ref(&()).map(|mut reference| {
            // Setting this would need rights on the owner's finalizers.
            reference.block_owner_deletion = None;
            reference
        })),
    })
}

/// Daemons must reach each other in order to become ready, so their Services do not wait for readiness.
fn service(metadata: Value, selector: &Labels, ports: Ports) -> Manifest {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {
            "publishNotReadyAddresses": true,
            "selector": selector,
            "ports": Vec::from_iter(ports.iter().map(|(name, port)| json!({"name": name, "port": port}))),
        },
    })
}

/// Gives each pod of a StatefulSet a DNS name.
fn headless_service(metadata: Value, selector: &Labels, ports: Ports) -> Manifest {
    let mut service = service(metadata, selector, ports);
    service["spec"]["clusterIP"] = json!("None");
    service
}
