//! Repair, duties, balancing and the fence against a rolled-back NameNode, on real processes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;

use howdah_admin_client::Nameservice;
use howdah_control::admin::{DataNodeStatus, Duty, StatusReply};
use howdah_hdfs_client::{CreateOptions, FileSystem};
use howdah_hdfs_wire::proto::{
    GetBlockLocationsRequestProto, GetBlockLocationsResponseProto, ReportBadBlocksRequestProto,
};
use rustix::process::{Signal, kill_process};
use tokio::runtime::Runtime;

use crate::harness::{Cluster, Outcome, assert_has, wait_until};
use crate::hdfs_client::{client, noise, path};

const NO_BURIAL: &str = "-Dhowdah.namenode.dead-after=1h";

fn status(cluster: &Cluster) -> StatusReply {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let asked = async { Nameservice::new(&cluster.conf())?.status().await };
    runtime.expect("a runtime").block_on(asked).expect("a NameNode is active")
}

/// `howdah up` gives DataNode n this host name.
fn host(node: usize) -> String {
    format!("127.0.0.{}", 10 + node)
}

fn node_status(cluster: &Cluster, node: usize) -> DataNodeStatus {
    let nodes = status(cluster).datanodes;
    nodes.into_iter().find(|status| status.host_name == host(node)).expect("the node is listed")
}

fn signal(cluster: &Cluster, node: usize, signal: Signal) {
    kill_process(cluster.pid(&format!("datanode-{node}")), signal).expect("the DataNode runs");
}

/// The replicas on a node's disk.
fn replica_files(cluster: &Cluster, node: usize) -> BTreeSet<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let pools = children(cluster.dir().join(format!("datanode-{node}/pools")));
    let files =
        pools.flat_map(|pool| children(pool.path())).flat_map(|shard| children(shard.path()));
    files.map(|file| file.path()).collect()
}

/// The finalized ones.
fn replicas(cluster: &Cluster, node: usize) -> BTreeSet<PathBuf> {
    replica_files(cluster, node).into_iter().filter(|file| file.extension().is_none()).collect()
}

fn holders(cluster: &Cluster, nodes: usize) -> Vec<usize> {
    (0..nodes).filter(|node| !replicas(cluster, *node).is_empty()).collect()
}

fn rot(cluster: &Cluster, node: usize) {
    for replica in replica_files(cluster, node) {
        let file = File::options().write(true).open(replica).expect("the replica opens");
        let end = file.metadata().expect("it has a length").len();
        file.write_all_at(b"rot", end - 3).expect("it can be written");
    }
}

/// A client for tests that otherwise block.
fn connect(cluster: &Cluster) -> (Runtime, FileSystem) {
    let runtime = Runtime::new().expect("a runtime");
    let fs = runtime.block_on(async { client(cluster) });
    (runtime, fs)
}

#[test]
fn the_last_reachable_copy_is_repaired_without_the_grace_and_trimmed_afterwards() {
    let cluster = Cluster::start(&["--racks", "3", "-Ddfs.replication=2", NO_BURIAL]);
    cluster.put("/file", "precious");
    let frozen = holders(&cluster, 3)[0];
    signal(&cluster, frozen, Signal::STOP);
    wait_until("there is a third replica", || holders(&cluster, 3).len() == 3);
    assert_has(&status(&cluster).warnings.join("\n"), &["Not answering: 1 DataNode"]);
    let before = replicas(&cluster, frozen);
    cluster.put("/other", "elsewhere");
    assert_eq!(cluster.dfs(&["-cat", "/file"]), "precious");
    assert_eq!(replicas(&cluster, frozen), before);

    signal(&cluster, frozen, Signal::CONT);
    wait_until("the surplus is gone", || {
        (0..3).map(|node| replicas(&cluster, node).len()).sum::<usize>() == 4
    });
    wait_until("no block is at risk", || status(&cluster).blocks_at_risk == 0);
}

#[test]
fn an_open_block_that_loses_a_node_is_at_risk_until_recovery_has_copied_it() {
    let cluster = Cluster::start(&["--racks", "3", "-Ddfs.replication=2", NO_BURIAL]);
    let ((runtime, fs), file) = (connect(&cluster), path("/log"));
    // A writer that is never polled again is one that has died.
    let writers = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _writer = writers.block_on(async {
        let mut writer = client(&cluster).create(&file, &CreateOptions::default()).await.unwrap();
        writer.write(b"synced").await.unwrap();
        writer.hsync().await.map(|()| writer).unwrap()
    });
    let located = runtime.block_on(fs.block_locations(&file, 0..1)).unwrap();
    let lost = (0..3).find(|node| host(*node) == located[0].replicas[0].host).unwrap();
    assert_eq!(status(&cluster).blocks_at_risk, 0);
    signal(&cluster, lost, Signal::STOP);
    wait_until("the block is at risk", || status(&cluster).blocks_at_risk == 1);
    wait_until("the file is closed", || runtime.block_on(fs.recover_lease(&file)).unwrap());
    wait_until("it is on the other two nodes", || holders(&cluster, 3).len() == 2);
    wait_until("it is safe", || status(&cluster).blocks_at_risk == 0);
    assert_eq!(cluster.dfs(&["-cat", "/log"]), "synced");
    signal(&cluster, lost, Signal::CONT);
}

#[test]
fn a_block_with_no_sound_replica_is_missing_whether_its_file_is_open_or_closed() {
    let flags = ["--datanodes", "1", "-Ddfs.replication=1"];
    let mut cluster = Cluster::start(&flags);
    cluster.put("/closed", "precious");
    let (runtime, fs) = connect(&cluster);
    let _writer = runtime.block_on(async {
        let mut writer = fs.create(&path("/open"), &CreateOptions::default()).await.unwrap();
        writer.write(b"precious").await.unwrap();
        writer.hsync().await.map(|()| writer).unwrap()
    });
    cluster.crash();
    rot(&cluster, 0);
    cluster.restart(&flags);
    cluster.line("dfs -cat /closed").failure(1);
    wait_until("both are missing", || status(&cluster).missing_blocks == 2);
    assert_has(&cluster.line("dfs -truncate 1 /closed").failure(1), &["is corrupt"]);
}

#[test]
fn a_false_report_condemns_nothing_and_a_rotten_replica_is_never_the_one_kept() {
    let mut cluster = Cluster::start(&["--racks", "3"]);
    cluster.put("/file", "precious");
    wait_until("every node has it", || holders(&cluster, 3).len() == 3);
    let (runtime, fs) = connect(&cluster);
    runtime.block_on(async {
        let request = GetBlockLocationsRequestProto { src: "/file".into(), offset: 0, length: 1 };
        let reply: GetBlockLocationsResponseProto =
            fs.call("getBlockLocations", request).await.unwrap();
        let blocks = reply.locations.unwrap().blocks;
        fs.call::<()>("reportBadBlocks", ReportBadBlocksRequestProto { blocks }).await.unwrap();
    });
    assert_eq!(cluster.dfs(&["-cat", "/file"]), "precious");
    assert_eq!(status(&cluster).missing_blocks, 0);

    // A new active knows nothing of the verifications that the report caused.
    cluster.stop();
    [0, 2].into_iter().for_each(|node| rot(&cluster, node));
    cluster.restart(&["--racks", "3"]);
    cluster.dfs(&["-setrep", "1", "/file"]);
    wait_until("one replica is left", || holders(&cluster, 3).len() == 1);
    assert_eq!(cluster.dfs(&["-cat", "/file"]), "precious");
}

#[test]
fn a_decommission_moves_single_replicas_closes_a_stubborn_file_and_outlives_a_failover() {
    let flags = ["--ha", "--datanodes", "2", "-Ddfs.replication=1"];
    let cluster =
        Cluster::start(&[&flags[..], &["-Dhowdah.namenode.drain.writer-wait=8s"]].concat());
    cluster.line(&format!("dfsadmin -enterMaintenance -wait {}", host(1))).success();
    cluster.put("/closed", "closed");
    let (runtime, fs) = connect(&cluster);
    let _writer = runtime.block_on(async {
        let mut writer = fs.create(&path("/open"), &CreateOptions::default()).await.unwrap();
        writer.write(b"synced").await.unwrap();
        writer.hsync().await.map(|()| writer).unwrap()
    });
    assert_eq!(holders(&cluster, 2), [0]);
    let blocking = || cluster.line("dfsadmin -listOpenFiles -blockingDecommission").success();
    assert!(!blocking().contains("/open"));

    cluster.line(&format!("dfsadmin -decommission {}", host(0))).success();
    assert_has(&blocking(), &["/open"]);
    cluster.line(&format!("dfsadmin -recommission {}", host(1))).success();
    wait_until("the node may stop", || node_status(&cluster, 0).may_stop);
    assert_eq!(replicas(&cluster, 1).len(), 2);
    cluster.kill(&format!("namenode-{}", status(&cluster).leader()));
    assert_eq!(node_status(&cluster, 0).duty(), Duty::Decommission);
    wait_until("the new active agrees", || node_status(&cluster, 0).may_stop);
    assert_has(&cluster.line("dfsadmin -report").success(), &["Decommissioned"]);
    let forget = format!("dfsadmin -forget {}", host(0));
    assert_has(&cluster.line(&forget).stderr, &["is connected"]);

    signal(&cluster, 0, Signal::STOP);
    wait_until("it can be forgotten", || cluster.line(&forget).code == Some(0));
    assert_eq!(cluster.dfs(&["-cat", "/closed", "/open"]), "closedsynced");
    let status = status(&cluster);
    assert_eq!((status.datanodes.len(), status.missing_blocks), (1, 0));
    signal(&cluster, 0, Signal::CONT);
}

#[test]
fn a_decommission_that_lacks_nodes_says_so_and_maintenance_ends_by_itself() {
    let cluster = Cluster::start(&[]);
    cluster.put("/file", "three times");
    cluster.line(&format!("dfsadmin -decommission {}", host(2))).success();
    wait_until("it says why", || {
        node_status(&cluster, 2).waiting_for.contains("more than 2 other DataNodes")
    });
    cluster.line(&format!("dfsadmin -enterMaintenance -wait {}", host(2))).success();
    cluster.line(&format!("dfsadmin -enterMaintenance -for 1s {}", host(2))).success();
    wait_until("it is back in service", || node_status(&cluster, 2).duty() == Duty::InService);
    assert_has(&cluster.line("dfsadmin -decommission nobody").stderr, &["no DataNode is known"]);
}

#[test]
fn a_full_cluster_refuses_writes_until_it_has_room_and_evens_out_a_new_node() {
    let flags = ["-Ddfs.replication=1", "-Ddfs.blocksize=1m", "-Dhowdah.datanode.capacity=12m"];
    let mut cluster = Cluster::start(&[&["--datanodes", "1"], &flags[..]].concat());
    let data = noise(10 << 20);
    cluster.put("/kept", &data);
    let put = |cluster: &Cluster, name: &str| {
        Outcome::of(&mut cluster.command(&["dfs", "-put", "-f", "-", name]), &data[..1 << 20])
    };
    let mut number = 0;
    wait_until("a write is refused", || {
        number += 1;
        put(&cluster, &format!("/more-{number}")).stderr.contains("are full")
    });
    cluster.dfs(&["-rm", "-skipTrash", "/more-*"]);
    wait_until("a write succeeds", || put(&cluster, "/again").code == Some(0));

    cluster.restart(&[&["--datanodes", "2"], &flags[..]].concat());
    cluster.line("dfsadmin -setBalancerBandwidth 0").success();
    wait_until("the nodes are even", || {
        let counts = [0, 1].map(|node| replicas(&cluster, node).len());
        counts[0] + counts[1] == 11 && counts[1] >= 5 && status(&cluster).bytes_to_balance == 0
    });
    let (runtime, fs) = connect(&cluster);
    assert!(runtime.block_on(fs.read(&path("/kept"))).unwrap() == data);
}

#[test]
fn a_rolled_back_namenode_deletes_nothing_until_the_loss_is_accepted() {
    let flags = ["--datanodes", "2", "-Ddfs.replication=1"];
    let mut cluster = Cluster::start(&flags);
    let append = |cluster: &Cluster, file: &str, text: &str| {
        Outcome::of(&mut cluster.command(&["dfs", "-appendToFile", "-", file]), text.as_bytes())
            .success();
    };
    let copy = |cluster: &Cluster, from: &str, to: &str| {
        _ = fs::remove_dir_all(cluster.dir().join(to));
        let copied = Command::new("cp").args(["-a", from, to]).current_dir(cluster.dir()).status();
        assert!(copied.unwrap().success());
    };
    let on_disk = |cluster: &Cluster| &replicas(cluster, 0) | &replicas(cluster, 1);
    for file in ["/plain", "/appended", "/rewritten"] {
        cluster.put(file, "before");
    }
    cluster.stop();
    copy(&cluster, "namenode-0", "old");

    cluster.restart(&flags);
    cluster.put("/later", "later");
    append(&cluster, "/appended", " and after");
    cluster.dfs(&["-truncate", "-w", "2", "/rewritten"]);
    append(&cluster, "/rewritten", "sides the point");
    cluster.dfs(&["-setrep", "-w", "2", "/plain"]);
    cluster.stop();
    copy(&cluster, "namenode-0", "new");
    let everything = on_disk(&cluster);

    copy(&cluster, "old", "namenode-0");
    for _ in 0..2 {
        cluster.restart(&flags);
        wait_until("the orphans are counted", || status(&cluster).orphaned_replicas == 3);
        assert!(status(&cluster).rolled_back);
        assert_has(&cluster.line("dfs -mkdir /new").failure(1), &["safe mode", "forceExit"]);
        assert_has(&cluster.line("dfsadmin -safemode leave").stderr, &["forceExit"]);
        assert_has(&cluster.line("dfsadmin -discardOrphans").stderr, &["forceExit"]);
        assert_eq!(cluster.dfs(&["-cat", "/plain", "/appended"]), "beforebefore");
        cluster.stop();
        assert_eq!(on_disk(&cluster), everything);
    }

    copy(&cluster, "new", "namenode-0");
    cluster.restart(&flags);
    cluster.dfs(&["-mkdir", "/all-is-well"]);
    assert_eq!(cluster.dfs(&["-cat", "/later", "/appended"]), "laterbefore and after");
    cluster.stop();

    copy(&cluster, "old", "namenode-0");
    cluster.restart(&flags);
    wait_until("it is rolled back", || status(&cluster).rolled_back);
    cluster.line("dfsadmin -safemode forceExit").success();
    cluster.put("/fresh", "fresh");
    wait_until("only the rewritten file is missing", || status(&cluster).missing_blocks == 1);
    assert_eq!(status(&cluster).orphaned_replicas, 3);
    cluster.line("dfsadmin -discardOrphans").success();
    wait_until("only the last copy is left", || status(&cluster).orphaned_replicas == 1);
    assert_eq!(cluster.dfs(&["-cat", "/plain", "/appended", "/fresh"]), "beforebeforefresh");
    cluster.stop();

    copy(&cluster, "new", "namenode-0");
    cluster.restart(&flags);
    wait_until("the old incarnation is refused", || status(&cluster).rolled_back);
}
