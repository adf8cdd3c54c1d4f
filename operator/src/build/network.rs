//! The NetworkPolicies that leave clients only the ports that are meant for them.
//!
//! Java masters, Spark's drivers and executors, and whatever else a job starts listen on ports of their
//! own choosing, and may ask for no credential. Only the cluster's own pods and drivers reach those.

use serde_json::{Value, json};

use super::job::REPORT_PORT;
use super::{Manifest, Port, Site, cluster, external, owned_by, pair, pool, resourcemanager};
use crate::names::{self, Component, label, port};

/// `is_exposed` says whether any daemon has a Service for clients outside.
pub fn policies(site: &Site, is_exposed: bool) -> [Manifest; 4] {
    let own = json!({"podSelector": {"matchLabels": site.labels()}});
    let drivers = json!({"podSelector": {"matchLabels": {label::DRIVER_OF: site.name}}});
    let operator = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.operator_namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": names::MANAGER}},
    });
    let mut clients = vec![own.clone(), drivers.clone(), operator.clone()];
    match &site.security().network_policy.clients {
        Some(peers) => clients.extend(peers.iter().map(|peer| peer.0.clone())),
        None => clients.push(json!({"namespaceSelector": {}})),
    }

    let daemons = |components: &[Component], inside: &[Port], mut outside: Vec<Port>| {
        let values = Vec::from_iter(components.iter().map(|it| it.label()));
        let selector = json!({
            "matchLabels": site.labels(),
            "matchExpressions": [{"key": label::COMPONENT, "operator": "In", "values": values}],
        });
        let mut rules = vec![json!({"from": clients, "ports": numbers(inside)})];
        if is_exposed {
            outside.extend(external::ports(site, components[0]));
        }
        // What comes through a NodePort or a load balancer has lost its source, even from inside.
        rules.extend((!outside.is_empty()).then(|| json!({"ports": numbers(&outside)})));
        if components.contains(&Component::Worker) {
            rules.push(json!({"from": [own, drivers]}));
        }
        policy(site, &components[0].name(&site.name), selector, rules)
    };
    let gateway = cluster::gateway_ports(site);
    let workers = [pool::DATANODE_PORTS, &gateway, &[("logs", port::NODEMANAGER_HTTP)]].concat();
    let gateway = if site.cluster.spec.gateway.is_exposed() { gateway } else { Vec::new() };
    let steps =
        json!({"matchLabels": {label::MANAGED_BY: names::MANAGER, label::DRIVER_OF: site.name}});
    let step_rules = vec![
        json!({"from": [own]}),
        json!({"from": [operator], "ports": numbers(&[("report", REPORT_PORT)])}),
    ];
    [
        daemons(&[Component::NameNode], pair::PORTS, Vec::new()),
        daemons(&[Component::ResourceManager], resourcemanager::PORTS, Vec::new()),
        daemons(&[Component::Worker, Component::Compute], &workers, gateway),
        policy(site, &format!("{}-jobs", site.name), steps, step_rules),
    ]
}

fn numbers(ports: &[Port]) -> Value {
    let distinct = std::collections::BTreeSet::from_iter(ports.iter().map(|(_, port)| port));
    distinct.into_iter().map(|port| json!({"port": port})).collect()
}

fn policy(site: &Site, name: &str, selector: Value, rules: Vec<Value>) -> Manifest {
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": owned_by(site.cluster, name, &site.labels()),
        "spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": rules},
    })
}
