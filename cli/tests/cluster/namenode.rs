//! The NameNode's promises that take real processes to show.

use std::collections::BTreeSet;
use std::fs;

use howdah_admin_client::Nameservice;
use howdah_control::admin::{Role, StatusReply};
use howdah_hdfs_client::proto::{DeleteRequestProto, DeleteResponseProto};
use howdah_hdfs_client::{CreateOptions, FileSystem, Path};
use howdah_hdfs_wire::CLIENT_PROTOCOL;
use howdah_rpc::{CallError, Client};
use howdah_security::Credential;
use rustix::process::{Signal, kill_process};
use tokio::runtime::Runtime;

use crate::harness::{Cluster, wait_until};

/// A cluster, and a runtime for the calls that ask it things.
pub struct Lab {
    pub cluster: Cluster,
    pub runtime: Runtime,
}

impl Lab {
    pub fn start(flags: &[&str]) -> Self {
        Self { cluster: Cluster::start(flags), runtime: Runtime::new().expect("a runtime") }
    }

    pub fn status(&self, voter: usize) -> Option<StatusReply> {
        self.runtime.block_on(async {
            let nameservice = Nameservice::new(&self.cluster.conf()).expect("the voters");
            nameservice.voters()[voter].status().await.ok()
        })
    }

    pub fn wait_for(&self, voter: usize, what: &str, holds: impl Fn(StatusReply) -> bool) {
        wait_until(what, || self.status(voter).is_some_and(&holds));
    }

    pub fn active(&self) -> usize {
        let find =
            || (0..2).find(|voter| self.status(*voter).is_some_and(|s| s.role() == Role::Active));
        let mut active = None;
        wait_until("a NameNode is active", || find().map(|voter| active = Some(voter)).is_some());
        active.expect("it was just found")
    }

    pub fn signal(&self, voter: usize, signal: Signal) {
        kill_process(self.cluster.pid(&format!("namenode-{voter}")), signal)
            .expect("the daemon runs");
    }

    /// Kills a daemon and takes its folder away before `howdah up` starts it again.
    fn lose_volume(&self, daemon: &str) {
        let pid = self.cluster.pid(daemon);
        kill_process(pid, Signal::STOP).expect("the daemon runs");
        let lost = self.cluster.scratch().join(format!("lost-{daemon}"));
        fs::rename(self.cluster.dir().join(daemon), lost).expect("the folder is moved");
        kill_process(pid, Signal::KILL).expect("the daemon runs");
    }

    fn rpc_address(&self, voter: usize) -> String {
        self.cluster
            .conf()
            .require(&format!("dfs.namenode.rpc-address.howdah.nn{voter}"))
            .expect("an address")
    }

    pub fn file_system(&self) -> FileSystem {
        let _inside = self.runtime.enter();
        FileSystem::new(&self.cluster.conf()).expect("valid settings")
    }
}

pub fn path(text: &str) -> Path {
    Path::new(text).expect("a valid path")
}

#[test]
fn a_retried_delete_takes_effect_once_across_a_failover_and_a_frozen_active_serves_nothing() {
    let lab = Lab::start(&["--ha", "--datanodes", "1"]);
    let (old, _inside) = (lab.active(), lab.runtime.enter());
    lab.cluster.put("/file", "first");
    let owner = Credential::from_conf(&lab.cluster.conf()).unwrap();
    let client = Client::new(lab.rpc_address(old), CLIENT_PROTOCOL, owner.user());
    let client = client.with_credential(owner);
    let mut delete =
        client.request("delete", &DeleteRequestProto { src: "/file".into(), recursive: false });
    let mut send = |voter| {
        lab.runtime
            .block_on(client.at(lab.rpc_address(voter)).send::<DeleteResponseProto>(&mut delete))
    };
    assert!(send(old).unwrap().result);
    lab.cluster.put("/file", "second");

    lab.signal(old, Signal::STOP);
    lab.wait_for(1 - old, "the standby takes over", |status| status.role() == Role::Active);
    assert!(send(1 - old).unwrap().result);
    lab.signal(old, Signal::CONT);
    let refusal = send(old).unwrap_err();
    assert!(
        matches!(&refusal, CallError::Remote(error) if error.class.ends_with("StandbyException")),
        "{refusal}"
    );
    assert_eq!(lab.cluster.dfs(&["-cat", "/file"]), "second");
}

#[test]
fn each_voter_in_turn_can_lose_its_volume() {
    // So little log is kept that a new voter needs the whole namespace.
    let lab = Lab::start(&["--ha", "--datanodes", "1", "-D", "howdah.namenode.retained-log=1k"]);
    let cluster_id = lab.status(lab.active()).unwrap().cluster_id;
    for voter in 0..3 {
        lab.cluster.put(&format!("/before-{voter}"), "kept");
        lab.lose_volume(&format!("namenode-{voter}"));
        lab.cluster.dfs(&["-mkdir", &format!("/after-{voter}")]);
        lab.wait_for(voter, "the new voter is a member", |status| {
            status.role() != Role::Starting && status.cluster_id == cluster_id
        });
    }
    assert_eq!(lab.cluster.dfs(&["-cat", "/before-*"]), "kept".repeat(3));
    assert_eq!(lab.cluster.dfs(&["-ls", "-C", "-d", "/after-*"]).lines().count(), 3);
}

#[test]
fn blocks_span_the_racks_and_are_copied_again_when_a_datanode_is_lost() {
    let lab =
        Lab::start(&["--datanodes", "6", "--racks", "3", "-D", "howdah.namenode.dead-after=2s"]);
    let (fs, file, contents) = (lab.file_system(), path("/file"), vec![7; 12 << 20]);
    let options = CreateOptions { block_size: Some(1 << 20), ..Default::default() };
    lab.runtime.block_on(fs.write(&file, contents.clone(), &options)).unwrap();
    let spans_three_racks = || {
        let blocks = lab.runtime.block_on(fs.block_locations(&file, 0..u64::MAX)).unwrap();
        assert_eq!(blocks.len(), 12);
        blocks.iter().all(|block| {
            let racks: BTreeSet<_> = block.replicas.iter().map(|replica| &replica.rack).collect();
            (block.replicas.len(), racks.len()) == (3, 3)
        })
    };
    wait_until("each block is on three racks", spans_three_racks);

    let fullest =
        lab.status(0).unwrap().datanodes.into_iter().max_by_key(|node| node.replicas).unwrap();
    let number: u8 = fullest.host_name.rsplit('.').next().unwrap().parse().unwrap();
    lab.lose_volume(&format!("datanode-{}", number - 10));
    lab.wait_for(0, "the node is given up", |status| {
        status.datanodes.iter().any(|node| node.uuid == fullest.uuid && node.replicas == 0)
    });
    wait_until("each block is on three racks again", spans_three_racks);
    assert!(lab.runtime.block_on(fs.read(&file)).unwrap() == contents);

    lab.cluster.dfs(&["-rm", "-skipTrash", "/file"]);
    lab.wait_for(0, "the replicas are deleted", |status| {
        status.datanodes.iter().all(|node| node.used_bytes == 0)
    });
}

#[test]
fn a_snapshot_keeps_its_bytes_through_append_truncate_delete_and_a_crash() {
    let mut cluster = Cluster::start(&[]);
    cluster.dfs(&["-mkdir", "/d"]);
    cluster.put("/d/file", "0123456789");
    cluster.run(&["dfsadmin", "-allowSnapshot", "/d"]).success();
    fs::write(cluster.scratch().join("more"), "abc").unwrap();
    cluster.dfs(&["-createSnapshot", "/d", "1"]);
    cluster.dfs(&["-appendToFile", "more", "/d/file"]);
    cluster.dfs(&["-createSnapshot", "/d", "2"]);
    cluster.dfs(&["-truncate", "-w", "4", "/d/file"]);
    cluster.dfs(&["-appendToFile", "more", "/d/file"]);
    cluster.dfs(&["-createSnapshot", "/d", "3"]);
    cluster.dfs(&["-rm", "-skipTrash", "/d/file"]);
    cluster.crash();
    cluster.restart(&[]);
    let read = |name| cluster.dfs(&["-cat", &format!("/d/.snapshot/{name}/file")]);
    assert_eq!(["1", "2", "3"].map(read), ["0123456789", "0123456789abc", "0123abc"]);
    cluster.dfs(&["-deleteSnapshot", "/d", "2"]);
    assert_eq!(["1", "3"].map(read), ["0123456789", "0123abc"]);
}

#[test]
fn a_snapshot_of_a_file_that_is_deleted_while_open_outlives_its_datanodes() {
    let lab = Lab::start(&["-D", "howdah.namenode.dead-after=2s"]);
    let (fs, file) = (lab.file_system(), path("/d/file"));
    lab.cluster.dfs(&["-mkdir", "/d"]);
    lab.cluster.put("/d/file", "kept");
    lab.cluster.run(&["dfsadmin", "-allowSnapshot", "/d"]).success();
    let _writer = lab.runtime.block_on(async {
        let mut writer = fs.append(&file).await.unwrap();
        writer.write(b" and more").await.unwrap();
        writer.hflush().await.map(|()| writer).unwrap()
    });
    lab.cluster.dfs(&["-createSnapshot", "/d", "s"]);
    lab.cluster.dfs(&["-rm", "-skipTrash", "/d/file"]);
    for node in 0..3 {
        let known = lab.status(0).unwrap().datanodes.len();
        lab.lose_volume(&format!("datanode-{node}"));
        lab.wait_for(0, "the new volume has a copy", |status| {
            status.datanodes.get(known).is_some_and(|node| node.replicas == 1)
        });
    }
    assert_eq!(lab.cluster.dfs(&["-cat", "/d/.snapshot/s/file"]), "kept");
}
