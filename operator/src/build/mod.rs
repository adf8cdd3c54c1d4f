//! The objects that each resource needs, as manifests. Nothing here does I/O.

pub mod backup;
pub mod budgets;
pub mod cluster;
pub mod external;
pub mod job;
pub mod network;
pub mod pair;
mod pod;
pub mod pool;
pub mod resourcemanager;
pub mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use howdah_config::{ClientSecurity, ClientSite, Configuration, HostPort, keys};
use howdah_security::Keys;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::exchange;
use crate::names::{self, Component, label, port};
use crate::resources::{HadoopCluster, Security};

/// A whole object, in which `null` stands for a field that is left out.
pub type Manifest = Value;
pub type Labels = BTreeMap<&'static str, String>;
type Port = (&'static str, u16);
type Ports = &'static [Port];

const ACTIVE_WEB_ADDRESS: &str = "yarn.resourcemanager.webapp.address";

/// What all the pods of one cluster share.
pub struct Site<'a> {
    pub cluster: &'a HadoopCluster,
    pub name: String,
    pub namespace: String,
    pub image: &'a str,
    pub operator_namespace: &'a str,
    /// Kubernetes' DNS domain.
    pub domain: &'a str,
    /// Absent under `simple`, and until a pass has seen to the cluster's keys.
    pub trust: Option<Trust>,
}

/// What may be known of a cluster's keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    /// The certificates of its authorities, as PEM.
    pub authorities: String,
    /// Tells one token key from another.
    pub token_key: String,
}

impl<'a> Site<'a> {
    pub fn new(cluster: &'a HadoopCluster, default_image: &'a str) -> Self {
        Self {
            cluster,
            name: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            image: cluster.spec.image.as_deref().unwrap_or(default_image),
            operator_namespace: "",
            domain: names::DEFAULT_DOMAIN,
            trust: None,
        }
    }

    pub fn security(&self) -> &'a Security {
        &self.cluster.spec.security
    }

    /// The `*-site.xml` settings, which daemons and clients both read.
    pub fn configuration(&self) -> Configuration {
        self.with_settings(self.wiring())
    }

    /// Those that a daemon reads only when it starts.
    fn startup_configuration(&self) -> Configuration {
        let mut conf = self.configuration();
        conf.unset(keys::CERTIFICATE_AUTHORITY);
        conf.unset(exchange::ADDRESS);
        conf
    }

    fn client_security(&self) -> ClientSecurity {
        ClientSecurity {
            authentication: self.security().authentication.into(),
            encryption: self.security().encryption,
            principal: self.security().kerberos.as_ref().map(|it| it.principal.clone()),
            ca: self.trust.as_ref().map(|trust| trust.authorities.clone()),
        }
    }

    fn with_settings(&self, mut conf: Configuration) -> Configuration {
        for (key, value) in &self.cluster.spec.settings {
            conf.set(key, value);
        }
        conf
    }

    /// The settings that the operator gives before the user's.
    pub fn wiring(&self) -> Configuration {
        let active = Component::ResourceManager.name(&self.name);
        let mut conf = ClientSite {
            nameservice: self.name.clone(),
            namenodes: self.addresses(names::voter, names::WITNESS, port::NAMENODE_RPC),
            namenodes_http: self.addresses(names::voter, names::WITNESS, port::NAMENODE_HTTP),
            // Their shared Service leads to an active whose node is off until Kubernetes notices.
            resourcemanagers: Vec::from_iter(
                self.resourcemanagers(port::RESOURCEMANAGER_RPC)
                    .into_iter()
                    .map(|it| self.in_full(it)),
            ),
            resourcemanagers_control: self.resourcemanagers(port::RESOURCEMANAGER_CONTROL),
            resourcemanagers_http: self.resourcemanagers(port::RESOURCEMANAGER_HTTP),
            job_history: self.in_full(self.address(&active, port::JOB_HISTORY)),
            security: self.client_security(),
        }
        .configuration();
        conf.set(ACTIVE_WEB_ADDRESS, self.address(&active, port::RESOURCEMANAGER_HTTP));
        if self.security().is_enforced() {
            let operator = names::service_host(names::MANAGER, self.operator_namespace);
            conf.set(exchange::ADDRESS, HostPort::new(operator, port::EXCHANGE));
            conf.set(exchange::SERVER_NAME, exchange::server_name(&self.namespace, &self.name));
        }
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

    /// Java completes a host name before it looks for a token that names it. Only the NameNodes'
    /// tokens go by a logical name instead.
    fn in_full(&self, address: HostPort) -> HostPort {
        HostPort::new(format!("{}.{}", address.host, self.domain), address.port)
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

    /// Of a daemon's two HTTP ports, the one that may be exposed. Tokens travel in URLs.
    fn outer_http(&self, either: u16, tls_only: u16) -> Port {
        if self.security().is_enforced() { ("https", tls_only) } else { ("http", either) }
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

/// With the authorities in a file of their own too, for curl and the like.
fn site_files(site: &Site, name: &str, conf: &Configuration) -> Manifest {
    let mut files = BTreeMap::from(conf.to_site_files());
    files.extend(site.trust.as_ref().map(|trust| (Keys::TRUST, trust.authorities.clone())));
    config_map(site, name, json!(files))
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
fn service(metadata: Value, selector: &Labels, ports: &[Port]) -> Manifest {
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
fn headless_service(metadata: Value, selector: &Labels, ports: &[Port]) -> Manifest {
    let mut service = service(metadata, selector, ports);
    service["spec"]["clusterIP"] = json!("None");
    service
}
