//! From a shape to the settings of each daemon and of the clients.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use howdah_config::{ClientSecurity, ClientSite, Configuration, DEFAULT_RACK, HostPort, keys};
use howdah_security::Role;

use crate::shape::Shape;
use crate::{folder, registry};

/// A local cluster is `hdfs://howdah`.
pub const NAMESERVICE: &str = "howdah";

const MASTER_IP: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// Each worker has its own address, which is also its host name, so that locality means something.
const FIRST_WORKER_IP: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 10);
const RESOURCEMANAGER_INDEX: &str = "howdah.resourcemanager.index";
const NODEMANAGER_SANDBOX: &str = "howdah.nodemanager.sandbox";
const NODEMANAGERS_PER_MACHINE: &str = "howdah.nodemanager.per-machine";

#[derive(Clone, Debug)]
pub struct Daemon {
    pub role: Role,
    /// `<role>-<n>`, which names its folder, log and process id file.
    pub name: String,
    pub ip: Ipv4Addr,
    pub http_port: u16,
    /// What it is told beyond [`Plan::site`].
    pub settings: Configuration,
}

pub struct Plan {
    pub shape: Shape,
    pub daemons: Vec<Daemon>,
    /// What clients and daemons alike read from the site files.
    pub site: Configuration,
}

impl Plan {
    /// `reserve` gives a port for a label on an address. `overrides` are the user's settings.
    pub fn new(
        shape: Shape,
        dir: &str,
        security: ClientSecurity,
        overrides: &Configuration,
        reserve: impl FnMut(String, Ipv4Addr) -> Result<u16>,
    ) -> Result<Self> {
        let has_keys = security.ca.is_some();
        let mut planner = Planner { dir, has_keys, reserve, daemons: Vec::new() };
        let (voters, namenodes) = planner.add_voters(shape)?;
        let (active, standby) = (
            planner.add_resourcemanager(0)?,
            shape.ha.then(|| planner.add_resourcemanager(1)).transpose()?,
        );
        let resourcemanagers = || std::iter::once(&active).chain(&standby);
        let client_site = ClientSite {
            nameservice: NAMESERVICE.to_owned(),
            namenodes_http: planner.http_addresses(Role::NameNode).take(namenodes.len()).collect(),
            namenodes,
            resourcemanagers: resourcemanagers().map(|found| found.rpc.into()).collect(),
            resourcemanagers_control: resourcemanagers()
                .map(|found| found.control.into())
                .collect(),
            resourcemanagers_http: planner.http_addresses(Role::ResourceManager).collect(),
            job_history: active.history.into(),
            security,
        };
        for index in 0..shape.datanodes {
            planner.add_worker(shape, index)?;
        }

        let mut site = client_site.configuration();
        if let Some(gateway) = planner.http_addresses(Role::DataNode).next() {
            site.set(keys::WEBHDFS_GATEWAY, gateway);
        }
        if has_keys {
            site.set(keys::DEFAULT_TOKEN_FILE, folder::token_file_in(dir.as_ref()).display());
            // The owner's own jobs must run on any kernel.
            site.set(NODEMANAGER_SANDBOX, "required-for-others");
        }
        // Left alone, each NodeManager would offer the whole machine.
        site.set(NODEMANAGERS_PER_MACHINE, shape.datanodes);
        site.set(
            keys::NAMENODE_VOTERS,
            voters.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
        );
        for (key, _) in overrides.iter() {
            let is_address = [
                keys::AUTHENTICATION,
                keys::CERTIFICATE_AUTHORITY,
                keys::HTTPS_PORT,
                keys::DEFAULT_FS,
                keys::NAMENODE_VOTERS,
                keys::RESOURCEMANAGER_ADDRESS,
                keys::RESOURCEMANAGER_CONTROL_ADDRESS,
            ]
            .contains(&key);
            let is_per_daemon =
                planner.daemons.iter().any(|daemon| daemon.settings.get(key).is_some());
            ensure!(
                !is_address && !is_per_daemon,
                "-D {key} is unsupported: a local cluster chooses that setting itself"
            );
        }
        site.merge(overrides);
        hide_from_jobs(dir.as_ref(), &mut site);
        Ok(Self { shape, daemons: planner.daemons, site })
    }

    /// At the first NameNode, which serves it as a standby too.
    pub fn console_url(&self) -> String {
        let encrypts = self.site.bool_or(keys::ENCRYPTION, false).unwrap_or_default();
        let Daemon { ip, http_port, .. } = &self.daemons[0];
        format!("http{}://{ip}:{http_port}/console/", if encrypts { "s" } else { "" })
    }
}

/// Jobs run as the cluster's owner, and get to see only its settings and its program.
fn hide_from_jobs(root: &Path, site: &mut Configuration) {
    let keytab = site.trimmed(keys::KERBEROS_KEYTAB).map(PathBuf::from);
    let hidden = [root.to_owned(), registry::folder()].into_iter().chain(keytab).collect();
    let readable = vec![folder::conf_dir_in(root), folder::bin_dir_in(root)];
    for (key, paths) in [(keys::SANDBOX_HIDDEN, hidden), (keys::SANDBOX_READABLE, readable)] {
        let mut list = site.list(key);
        list.extend(paths.iter().map(|path| path.display().to_string()));
        site.set(key, list.join(","));
    }
}

struct ResourceManagerAddresses {
    rpc: SocketAddr,
    control: SocketAddr,
    history: SocketAddr,
}

struct Planner<'a, F> {
    dir: &'a str,
    has_keys: bool,
    reserve: F,
    daemons: Vec<Daemon>,
}

impl<F: FnMut(String, Ipv4Addr) -> Result<u16>> Planner<'_, F> {
    /// Returns the control addresses of all voters, and the client addresses of all but the witness.
    fn add_voters(&mut self, shape: Shape) -> Result<(Vec<SocketAddr>, Vec<HostPort>)> {
        let (mut control, mut rpc) = (Vec::new(), Vec::new());
        for index in 0..if shape.ha { 3 } else { 1 } {
            let mut namenode = self.daemon(Role::NameNode, index, MASTER_IP)?;
            namenode.settings.set(keys::NAMENODE_INDEX, index);
            namenode.settings.set(keys::NAMENODE_DIR, self.home(&namenode));
            control.push(self.address(&namenode, "control")?);
            rpc.push(self.listen(&mut namenode, keys::NAMENODE_RPC_PORT)?.into());
            self.daemons.push(namenode);
        }
        rpc.truncate(2);
        Ok((control, rpc))
    }

    fn add_resourcemanager(&mut self, index: u32) -> Result<ResourceManagerAddresses> {
        let mut daemon = self.daemon(Role::ResourceManager, index, MASTER_IP)?;
        daemon.settings.set(RESOURCEMANAGER_INDEX, index);
        let addresses = ResourceManagerAddresses {
            rpc: self.address(&daemon, "rpc")?,
            control: self.address(&daemon, "control")?,
            history: self.listen(&mut daemon, keys::JOB_HISTORY_PORT)?,
        };
        self.daemons.push(daemon);
        Ok(addresses)
    }

    fn add_worker(&mut self, shape: Shape, index: u32) -> Result<()> {
        let ip = Ipv4Addr::from_bits(FIRST_WORKER_IP.to_bits() + index);
        let rack = match shape.racks {
            1 => DEFAULT_RACK.to_owned(),
            racks => format!("/rack-{}", index % racks),
        };

        let mut datanode = self.daemon(Role::DataNode, index, ip)?;
        datanode.settings.set(keys::DATANODE_DIR, self.home(&datanode));
        self.listen(&mut datanode, keys::DATANODE_TRANSFER_PORT)?;
        self.listen(&mut datanode, keys::DATANODE_IPC_PORT)?;

        let mut nodemanager = self.daemon(Role::NodeManager, index, ip)?;
        let home = self.home(&nodemanager);
        nodemanager.settings.set(keys::NODEMANAGER_LOCAL_DIRS, format!("{home}/local"));
        nodemanager.settings.set(keys::NODEMANAGER_LOG_DIRS, format!("{home}/logs"));
        self.listen(&mut nodemanager, keys::NODEMANAGER_PORT)?;
        self.listen(&mut nodemanager, keys::SHUFFLE_PORT)?;

        for mut daemon in [datanode, nodemanager] {
            daemon.settings.set(keys::NODE_IP, ip);
            daemon.settings.set(keys::NODE_HOST, ip);
            daemon.settings.set(keys::NODE_RACK, &rack);
            self.daemons.push(daemon);
        }
        Ok(())
    }

    fn daemon(&mut self, role: Role, index: u32, ip: Ipv4Addr) -> Result<Daemon> {
        let name = format!("{}-{index}", role.as_str());
        let mut settings = Configuration::from_iter([(keys::BIND_HOST, ip)]);
        if self.has_keys {
            let dir = folder::keys_dir_in(self.dir.as_ref()).join(role.as_str());
            settings.set(keys::KEYS_DIR, dir.display());
        }
        let mut daemon = Daemon { role, name, ip, http_port: 0, settings };
        daemon.http_port = self.listen(&mut daemon, keys::HTTP_PORT)?.port();
        Ok(daemon)
    }

    /// Reserves a port and tells the daemon of it in the setting `port_key`.
    fn listen(&mut self, daemon: &mut Daemon, port_key: &str) -> Result<SocketAddr> {
        let address = self.address(daemon, port_key)?;
        daemon.settings.set(port_key, address.port());
        Ok(address)
    }

    fn address(&mut self, daemon: &Daemon, purpose: &str) -> Result<SocketAddr> {
        let port = (self.reserve)(format!("{} {purpose}", daemon.name), daemon.ip)?;
        Ok((daemon.ip, port).into())
    }

    fn http_addresses(&self, role: Role) -> impl Iterator<Item = HostPort> {
        let daemons = self.daemons.iter().filter(move |daemon| daemon.role == role);
        daemons.map(|daemon| HostPort::new(daemon.ip.to_string(), daemon.http_port))
    }

    fn home(&self, daemon: &Daemon) -> String {
        format!("{}/{}", self.dir, daemon.name)
    }
}

#[cfg(test)]
mod tests {
    use howdah_config::{NodeIdentity, Voters};

    use super::*;

    fn plan(overrides: &[(&str, &str)]) -> Result<Plan> {
        let mut ports = 1000..;
        let shape = Shape { datanodes: 4, racks: 3, ha: true };
        Plan::new(
            shape,
            "/d",
            ClientSecurity::SIMPLE,
            &overrides.iter().copied().collect(),
            |_, _| Ok(ports.next().unwrap()),
        )
    }

    #[test]
    fn workers_pair_up_and_go_round_the_racks() {
        let plan = plan(&[]).unwrap();
        let nodes = |role| -> Vec<_> {
            let daemons = plan.daemons.iter().filter(|daemon| daemon.role == role);
            daemons.map(|daemon| NodeIdentity::from_conf(&daemon.settings).unwrap()).collect()
        };
        assert_eq!(nodes(Role::DataNode), nodes(Role::NodeManager));
        let places: Vec<_> =
            nodes(Role::DataNode).into_iter().map(|node| node.host + &node.rack).collect();
        assert_eq!(
            places,
            ["127.0.0.10/rack-0", "127.0.0.11/rack-1", "127.0.0.12/rack-2", "127.0.0.13/rack-0"]
        );
    }

    #[test]
    fn workers_share_the_machine() {
        assert_eq!(plan(&[]).unwrap().site.get(NODEMANAGERS_PER_MACHINE).unwrap(), "4");
    }

    #[test]
    fn high_availability_brings_a_second_resourcemanager() {
        let plan = plan(&[]).unwrap();
        let indexes =
            plan.daemons.iter().filter_map(|found| found.settings.get(RESOURCEMANAGER_INDEX));
        assert_eq!(indexes.collect::<Vec<_>>(), ["0", "1"]);
        assert_eq!(plan.site.list(keys::RESOURCEMANAGER_CONTROL_ADDRESS).len(), 2);
        let http = ["rm0", "rm1"]
            .map(|id| plan.site.get(&format!("yarn.resourcemanager.webapp.address.{id}")).unwrap());
        assert_ne!(http[0], http[1]);
    }

    #[test]
    fn clients_know_three_voters_but_call_only_two() {
        let site = plan(&[]).unwrap().site;
        assert_eq!(Voters::from_conf(&site).unwrap().all().len(), 3);
        assert_eq!(site.list("dfs.ha.namenodes.howdah"), ["nn0", "nn1"]);
    }

    #[test]
    fn what_the_user_hides_from_jobs_adds_to_the_clusters_own() {
        let site =
            plan(&[(keys::SANDBOX_HIDDEN, "/x"), (keys::KERBEROS_KEYTAB, "/k")]).unwrap().site;
        let hidden = site.list(keys::SANDBOX_HIDDEN);
        assert!(["/x", "/d", "/k"].iter().all(|path| hidden.iter().any(|found| found == path)));
    }

    #[test]
    fn users_may_set_anything_but_the_wiring() {
        let attempts = "dfs.client.failover.max.attempts";
        assert_eq!(plan(&[(attempts, "1")]).unwrap().site.get(attempts).unwrap(), "1");
        for key in [keys::BIND_HOST, keys::DATANODE_DIR, keys::DEFAULT_FS] {
            assert!(plan(&[(key, "x")]).is_err(), "{key}");
        }
    }
}
