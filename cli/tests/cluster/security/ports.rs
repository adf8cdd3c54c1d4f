//! Every port on which a cluster's processes listen, as the kernel has them, and what each serves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use howdah_config::{Configuration, keys};
use howdah_control::Rules;
use howdah_security::Role;

use crate::harness::Cluster;

pub type Methods = &'static [(&'static str, &'static [&'static str])];

#[derive(Clone, Copy, Debug)]
pub enum Serves {
    Rpc(Methods),
    Grpc(Rules),
    Http,
    Shuffle,
    Transfer,
    /// A native master's port for its workers.
    Workers,
}

#[derive(Clone, Copy, Debug)]
pub struct Port {
    /// A container's port counts as its NodeManager's.
    pub role: Role,
    pub serves: Serves,
    pub address: SocketAddr,
}

/// Each daemon's ports, by the setting that gives the number.
const KNOWN: &[(Role, &str, Serves)] = {
    use Role::*;
    use Serves::*;
    &[
        (NameNode, keys::NAMENODE_RPC_PORT, Rpc(howdah_namenode::RPC_METHODS)),
        (NameNode, keys::NAMENODE_VOTERS, Grpc(howdah_namenode::RULES)),
        (NameNode, keys::HTTP_PORT, Http),
        (DataNode, keys::DATANODE_TRANSFER_PORT, Transfer),
        (DataNode, keys::DATANODE_IPC_PORT, Rpc(howdah_datanode::RPC_METHODS)),
        (DataNode, keys::HTTP_PORT, Http),
        (ResourceManager, keys::RESOURCEMANAGER_ADDRESS, Rpc(howdah_resourcemanager::RPC_METHODS)),
        (ResourceManager, keys::JOB_HISTORY_PORT, Rpc(howdah_job_history::RPC_METHODS)),
        (
            ResourceManager,
            keys::RESOURCEMANAGER_CONTROL_ADDRESS,
            Grpc(howdah_resourcemanager::RULES),
        ),
        (ResourceManager, keys::HTTP_PORT, Http),
        (NodeManager, keys::NODEMANAGER_PORT, Rpc(howdah_nodemanager::RPC_METHODS)),
        (NodeManager, keys::SHUFFLE_PORT, Shuffle),
        (NodeManager, keys::HTTP_PORT, Http),
    ]
};

/// For a cluster with one daemon of each role. Fails on a port that is not known, and on a known
/// one that is missing.
pub fn find(cluster: &Cluster) -> Vec<Port> {
    let (sockets, parents) = (listening_sockets(), parents());
    let pid_of = |role: Role| cluster.pid(&format!("{}-0", role.as_str())).as_raw_pid();
    let mut unclaimed = BTreeMap::new();
    for pid in family(parents[&pid_of(Role::NameNode)], &parents) {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let links = files.filter_map(|file| fs::read_link(file.path()).ok());
        let held = links.filter_map(|link| sockets.get(link.to_str()?));
        unclaimed.extend(held.map(|address| (*address, pid)));
    }

    let mut ports = Vec::new();
    for &(role, key, serves) in KNOWN {
        let pid = pid_of(role);
        let setting = settings_of(cluster, pid).require(key).expect("a port's setting");
        let number = setting.rsplit(':').next().and_then(|number| number.parse().ok());
        let mut claimed =
            unclaimed.extract_if(.., |at, holder| Some(at.port()) == number && *holder == pid);
        let (address, _) = claimed.next().unwrap_or_else(|| panic!("nobody listens on {key}"));
        ports.push(Port { role, serves, address });
    }
    for (address, pid) in unclaimed {
        let words = command_line(pid);
        assert!(words.iter().any(|word| word == "master"), "{words:?} listens on {address}");
        ports.push(Port { role: Role::NodeManager, serves: Serves::Workers, address });
    }
    ports
}

fn command_line(pid: i32) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).expect("the process runs");
    line.split_terminator('\0').map(String::from).collect()
}

fn settings_of(cluster: &Cluster, daemon: i32) -> Configuration {
    let mut conf = cluster.conf();
    for word in command_line(daemon) {
        let definition = word.strip_prefix("-D").and_then(|rest| rest.split_once('='));
        definition.into_iter().for_each(|(key, value)| conf.set(key, value));
    }
    conf
}

fn parents() -> BTreeMap<i32, i32> {
    let entry_of = |name: &str| {
        let stat = fs::read_to_string(format!("/proc/{name}/stat")).ok()?;
        Some((name.parse().ok()?, stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?))
    };
    let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    entries.filter_map(|entry| entry_of(entry.file_name().to_str()?)).collect()
}

/// `root` and all its descendants.
fn family(root: i32, parents: &BTreeMap<i32, i32>) -> BTreeSet<i32> {
    let children = parents.iter().filter(|(_, parent)| **parent == root);
    children.flat_map(|(child, _)| family(*child, parents)).chain([root]).collect()
}

/// TCP sockets, by the name that a descriptor's link has.
fn listening_sockets() -> BTreeMap<String, SocketAddr> {
    const LISTENING: &str = "0A";
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let rows = tables.iter().flatten().flat_map(|table| table.lines().skip(1));
    rows.map(|row| Vec::from_iter(row.split_whitespace()))
        .filter(|row| row[3] == LISTENING)
        .map(|row| (format!("socket:[{}]", row[9]), address(row[1])))
        .collect()
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn address(text: &str) -> SocketAddr {
    let number = |hex| u32::from_str_radix(hex, 16).expect("hexadecimal");
    let (ip, port) = text.split_once(':').expect("an address");
    let words = (0..ip.len()).step_by(8).map(|at| number(&ip[at..at + 8]).to_ne_bytes());
    let bytes = Vec::from_iter(words.flatten());
    let ip: IpAddr = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => Ipv4Addr::from(four).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).expect("an IPv6 address")).into(),
    };
    SocketAddr::new(ip, number(port) as u16)
}
