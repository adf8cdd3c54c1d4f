//! The nodes that a job can use, and the hosts that it has learned to avoid.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use super::Node;
use crate::status::{Locality, NodeName};

/// How long a host gets no work after it has proved slow.
const SLOW_HOST_REST: Duration = Duration::from_secs(60);

/// An ask can name only so many.
const MAX_AVOIDED: usize = 32;

struct Known {
    node: Node,
    is_draining: bool,
}

pub struct Hosts {
    /// By host and port.
    nodes: BTreeMap<String, BTreeMap<u32, Known>>,
    max_failures: Option<u32>,
    failures: BTreeMap<String, u32>,
    slow_until: BTreeMap<String, Duration>,
}

impl Hosts {
    pub fn new(max_failures: Option<u32>) -> Self {
        let (nodes, failures, slow_until) = Default::default();
        Self { nodes, max_failures, failures, slow_until }
    }

    pub fn add(&mut self, node: Node) {
        let on_host = self.nodes.entry(node.name.host.clone()).or_default();
        on_host.insert(node.name.port, Known { node, is_draining: false });
    }

    pub fn remove(&mut self, host: &str, port: u32) {
        self.nodes.get_mut(host).map(|on_host| on_host.remove(&port));
    }

    pub fn drain(&mut self, host: &str, port: u32) {
        if let Some(known) = self.nodes.get_mut(host).and_then(|on_host| on_host.get_mut(&port)) {
            known.is_draining = true;
        }
    }

    pub fn has_other_incarnation(&self, name: &NodeName) -> bool {
        self.at(name).is_some_and(|node| node.name != *name)
    }

    /// `None` if the node has gone, or has started anew.
    pub fn shuffle_server(&self, name: &NodeName) -> Option<SocketAddr> {
        self.at(name).filter(|node| node.name == *name).map(|node| node.shuffle)
    }

    pub fn note_failure(&mut self, host: &str) {
        *self.failures.entry(host.to_owned()).or_default() += 1;
    }

    pub fn note_slow(&mut self, host: &str, now: Duration) {
        self.slow_until.insert(host.to_owned(), now + SLOW_HOST_REST);
    }

    /// Whether it has a node that takes new work.
    pub fn is_open(&self, host: &str) -> bool {
        self.nodes.get(host).is_some_and(|nodes| nodes.values().any(|known| !known.is_draining))
    }

    pub fn open(&self) -> impl Iterator<Item = &String> {
        self.nodes.keys().filter(|host| self.is_open(host))
    }

    /// If that would be most of them then the job is at fault, not the hosts, and none is avoided.
    pub fn to_avoid(&self, now: Duration) -> Vec<String> {
        let is_failing = |count| self.max_failures.is_some_and(|limit| count >= limit);
        let failing = self.failures.iter().filter(|(_, count)| is_failing(**count));
        let slow = self.slow_until.iter().filter(|(_, until)| now < **until);
        let all = failing.map(|(host, _)| host).chain(slow.map(|(host, _)| host));
        let mut hosts: Vec<_> = all.filter(|host| self.is_open(host)).cloned().collect();
        hosts.sort_unstable();
        hosts.dedup();
        let is_minority = self.open().take(2 * hosts.len()).count() == 2 * hosts.len();
        hosts.truncate(if is_minority { MAX_AVOIDED } else { 0 });
        hosts
    }

    pub fn locality(&self, data_hosts: &[String], node: &Node) -> Locality {
        let nodes = data_hosts.iter().filter_map(|host| self.nodes.get(host));
        if data_hosts.contains(&node.name.host) {
            Locality::Host
        } else if nodes.flat_map(BTreeMap::values).any(|known| known.node.rack == node.rack) {
            Locality::Rack
        } else {
            Locality::Other
        }
    }

    fn at(&self, name: &NodeName) -> Option<&Node> {
        Some(&self.nodes.get(&name.host)?.get(&name.port)?.node)
    }
}
