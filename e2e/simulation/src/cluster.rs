//! The daemons, and the settings that make a long life fit into some simulated seconds.

use std::time::Duration;

use howdah_config::{Authentication, ClientSecurity, ClientSite, Configuration, HostPort, keys};
use howdah_control::Channel;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{Role, StatusReply, StatusRequest};
use howdah_hdfs_client::FileSystem;
use howdah_security::Security;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::world::{MachineId, World};

pub const RACKS: usize = 3;
const RPC_PORT: u16 = 8020;
const CONTROL_PORT: u16 = 8021;

const DAEMON_SETTINGS: [(&str, &str); 6] = [
    ("howdah.namenode.reserve", "512k"),
    ("howdah.namenode.cache", "64k"),
    ("howdah.namenode.verify-interval", "5s"),
    ("dfs.namenode.fs-limits.min-block-size", "512"),
    ("dfs.datanode.du.reserved", "64k"),
    ("dfs.datanode.scan.period.hours", "10s"),
];

/// A call waits out any fault, so that its outcome is known. A read or a pipeline soon gives up.
const CLIENT_SETTINGS: [(&str, &str); 3] = [
    ("howdah.client.first-contact.timeout", "1h"),
    ("howdah.client.retry.timeout", "1h"),
    ("howdah.client.replica.timeout", "3s"),
];

#[derive(Clone)]
pub struct Cluster {
    pub voters: Vec<MachineId>,
    /// The rack of each is its place, modulo [`RACKS`].
    pub datanodes: Vec<MachineId>,
}

impl Cluster {
    pub fn build(world: &mut World, random: &mut StdRng, dead_after: Duration) -> Self {
        let seats = if random.random_ratio(1, 6) { 1 } else { 3 };
        let mut shared = Configuration::from_iter(DAEMON_SETTINGS);
        // TLS draws on the system's randomness and clock, so a seed would not replay.
        shared.set(keys::AUTHENTICATION, Authentication::Simple);
        shared.set(keys::NAMENODE_DEAD_AFTER, dead_after.as_secs());
        let voters: Vec<_> = (0..seats).map(|seat| format!("nn{seat}:{CONTROL_PORT}")).collect();
        shared.set(keys::NAMENODE_VOTERS, voters.join(","));
        // With the short log, a voter that was away needs the whole namespace.
        let retained_log = if random.random_bool(0.5) { "4k" } else { "1m" };
        shared.set("howdah.namenode.retained-log", retained_log);

        let voters = (0..seats).map(|seat| add_voter(world, shared.clone(), seat)).collect();
        let datanodes = (0..random.random_range(RACKS..=RACKS + 2))
            .map(|place| add_datanode(world, shared.clone(), place, random.random_range(1..=2)));
        Self { voters, datanodes: datanodes.collect() }
    }

    pub fn rack(&self, rack: usize) -> Vec<MachineId> {
        self.datanodes.iter().copied().skip(rack).step_by(RACKS).collect()
    }

    pub fn daemons(&self) -> Vec<MachineId> {
        [&self.voters[..], &self.datanodes].concat()
    }

    pub fn namenode_seats(&self) -> std::ops::Range<usize> {
        0..self.voters.len().min(2)
    }

    /// A new client with the configuration that users get.
    pub fn client(&self) -> FileSystem {
        client_of(self.namenode_seats())
    }

    /// What each voter says of itself.
    pub async fn statuses(&self) -> anyhow::Result<Vec<StatusReply>> {
        let mut statuses = Vec::new();
        for seat in 0..self.voters.len() {
            statuses.push(status(seat).await?);
        }
        Ok(statuses)
    }
}

/// A new client that knows only of these NameNodes.
pub fn client_of(seats: impl Iterator<Item = usize>) -> FileSystem {
    let unused = HostPort::new("unused", 1);
    let site = ClientSite {
        nameservice: "simulated".into(),
        namenodes: seats.map(|seat| HostPort::new(format!("nn{seat}"), RPC_PORT)).collect(),
        namenodes_http: Vec::new(),
        resourcemanagers: vec![unused.clone()],
        resourcemanagers_control: vec![unused.clone()],
        resourcemanagers_http: Vec::new(),
        job_history: unused,
        security: ClientSecurity::SIMPLE,
    };
    let mut conf = site.configuration();
    conf.merge(&Configuration::from_iter(CLIENT_SETTINGS));
    FileSystem::new(&conf).expect("the settings are valid")
}

pub fn control(seat: usize) -> Channel {
    let endpoint = howdah_control::endpoint(format!("nn{seat}:{CONTROL_PORT}"));
    let peer = howdah_security::Role::NameNode;
    howdah_control::lazy_channel(endpoint.expect("the address is valid"), peer, &Security::simple())
}

pub async fn status(seat: usize) -> anyhow::Result<StatusReply> {
    Ok(AdminClient::new(control(seat)).status(StatusRequest {}).await?.into_inner())
}

pub fn active(statuses: &[StatusReply]) -> Option<(usize, &StatusReply)> {
    statuses.iter().enumerate().find(|(_, status)| status.role() == Role::Active)
}

fn add_voter(world: &mut World, mut conf: Configuration, seat: usize) -> MachineId {
    conf.set(keys::NAMENODE_INDEX, seat);
    conf.set(keys::NAMENODE_DIR, "/0/name");
    let program = move |_, disk| howdah_namenode::serve(conf.clone(), disk);
    world.add(&format!("nn{seat}"), 1, Box::new(program))
}

fn add_datanode(
    world: &mut World,
    mut conf: Configuration,
    place: usize,
    disks: usize,
) -> MachineId {
    let name = format!("dn{place}");
    let folders: Vec<_> = (0..disks).map(|disk| format!("/{disk}/data")).collect();
    conf.set(keys::DATANODE_DIR, folders.join(","));
    conf.set(keys::NODE_HOST, &name);
    conf.set(keys::NODE_MACHINE, &name);
    conf.set(keys::NODE_RACK, format!("/rack{}", place % RACKS));
    let program = move |ip, disk| {
        let mut conf = conf.clone();
        conf.set(keys::NODE_IP, ip);
        howdah_datanode::serve(conf, disk)
    };
    world.add(&name, disks, Box::new(program))
}
