//! DataNodes whose disks vanish, rot and fill up, on real processes.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use howdah_admin_client::Nameservice;
use howdah_config::keys;
use howdah_control::admin::DataNodeStatus;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

const HOST: &str = "extra-node";

/// A DataNode beside those of `howdah up`, with volumes of the test's choosing.
struct ExtraNode(Child);

impl ExtraNode {
    fn command(cluster: &Cluster, volumes: &str) -> Command {
        let mut command =
            cluster.command(&["datanode", "-D", &format!("dfs.datanode.data.dir={volumes}")]);
        command.args(["-D", &format!("howdah.node.host={HOST}")]);
        command.args(["-D", &format!("{}=cluster/keys/datanode", keys::KEYS_DIR)]);
        for port in ["datanode.transfer", "datanode.ipc", "http"] {
            command.args(["-D", &format!("howdah.{port}.port=0")]);
        }
        command
    }

    fn start(cluster: &Cluster, volumes: &str) -> Self {
        let log = File::create(cluster.dir().join("logs/extra-node.log")).expect("a log file");
        let mut command = Self::command(cluster, volumes);
        let node = Self(command.stdout(Stdio::null()).stderr(log).spawn().expect("howdah runs"));
        wait_until("the DataNode is live", || status(cluster).is_some_and(|status| status.live));
        node
    }

    fn stop(mut self, cluster: &Cluster) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).expect("the DataNode runs");
        assert!(self.0.wait().expect("the DataNode ends").success());
        wait_until("the DataNode is gone", || status(cluster).is_some_and(|status| !status.live));
    }
}

impl Drop for ExtraNode {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn status(cluster: &Cluster) -> Option<DataNodeStatus> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let reply =
        runtime.block_on(async { Nameservice::new(&cluster.conf()).ok()?.status().await.ok() })?;
    reply.datanodes.into_iter().find(|node| node.host_name == HOST)
}

/// The finalized replicas on a volume, in the order in which their blocks were made.
fn replicas(volume: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let files = children(volume.join("pools")).flat_map(children).flat_map(children);
    let mut replicas: Vec<_> = files.filter(|file| file.extension().is_none()).collect();
    replicas.sort_by_key(|file| file.file_name().map(ToOwned::to_owned));
    replicas
}

fn contents(file: usize) -> String {
    format!("file {file}\n").repeat(2000)
}

fn put_files(cluster: &Cluster, files: std::ops::Range<usize>) {
    files.for_each(|file| cluster.put(&format!("/{file}"), contents(file)));
}

#[track_caller]
fn assert_files(cluster: &Cluster, files: std::ops::Range<usize>) {
    for file in files {
        assert!(cluster.dfs(&["-cat", &format!("/{file}")]) == contents(file), "/{file} differs");
    }
}

#[test]
fn a_node_outlives_one_of_its_volumes_and_takes_a_replacement() {
    let cluster = Cluster::start(&["--datanodes", "1", "-D", "dfs.replication=2"]);
    let [a, b] = ["a", "b"].map(|volume| cluster.scratch().join(volume));
    let node = ExtraNode::start(&cluster, "a,b");
    let before = status(&cluster).unwrap();
    let file_system = rustix::fs::statvfs(&a).unwrap();
    assert!(before.capacity_bytes <= file_system.f_blocks * file_system.f_frsize);
    put_files(&cluster, 0..8);
    assert!(!replicas(&a).is_empty() && !replicas(&b).is_empty());

    fs::rename(&a, cluster.scratch().join("unplugged")).unwrap();
    wait_until("the failure is known", || {
        status(&cluster).is_some_and(|now| now.failed_volumes == 1)
    });
    put_files(&cluster, 8..10);
    wait_until("the other volume has every block", || replicas(&b).len() == 10);
    assert!(!a.exists());
    node.stop(&cluster);

    let node = ExtraNode::start(&cluster, "a,b");
    let after = status(&cluster).unwrap();
    assert_eq!((after.uuid, after.failed_volumes, after.replicas), (before.uuid, 0, 10));
    node.stop(&cluster);

    // The old disk comes back, with replicas that the node has been given again.
    let _node = ExtraNode::start(&cluster, "a,b,unplugged");
    let returned = cluster.scratch().join("unplugged");
    wait_until("each block is on one volume", || {
        replicas(&b).len() + replicas(&returned).len() == 10
    });
    assert_files(&cluster, 0..10);
}

#[test]
fn a_volume_of_another_node_is_refused() {
    let mut cluster = Cluster::start(&["--datanodes", "2"]);
    cluster.stop();
    let mut command = ExtraNode::command(&cluster, "cluster/datanode-0,cluster/datanode-1");
    let complaint = Outcome::of(&mut command, b"").failure(1);
    assert_has(
        &complaint,
        &["cluster/datanode-1 belongs to the DataNode", "dfs.datanode.data.dir"],
    );
}

#[test]
fn the_scrubber_gets_rotten_cut_and_removed_replicas_replaced() {
    let cluster = Cluster::start(&["-D", "dfs.datanode.scan.period.hours=2s"]);
    put_files(&cluster, 0..3);
    let files = replicas(&cluster.dir().join("datanode-0"));
    let originals: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
    let open = |file| File::options().write(true).open(file).unwrap();
    open(&files[0]).write_all_at(b"rot", 9000).unwrap();
    open(&files[1]).set_len(9000).unwrap();
    fs::remove_file(&files[2]).unwrap();

    for (file, original) in files.iter().zip(originals) {
        // The first sector says how the replica was synced.
        let is_whole = |now: Vec<u8>| now.get(512..) == original.get(512..);
        wait_until("the replica is whole again", || fs::read(file).is_ok_and(is_whole));
    }
    assert_files(&cluster, 0..3);
}

#[test]
fn fsck_pieces_a_file_together_from_its_damaged_replicas() {
    const HEADER_PAGE: u64 = 4096;
    let flags = ["--datanodes", "2", "-Ddfs.replication=2", "-Ddfs.datanode.scan.period.hours=1s"];
    let mut cluster = Cluster::start(&flags);
    put_files(&cluster, 0..2);
    cluster.stop();
    let damage = |node: &str, file: usize, change: &dyn Fn(File) -> std::io::Result<()>| {
        let volume = cluster.dir().join(node);
        change(File::options().write(true).open(&replicas(&volume)[file]).unwrap()).unwrap();
    };
    damage("datanode-0", 1, &|file| file.write_all_at(b"rot", HEADER_PAGE + 9000));
    damage("datanode-1", 1, &|file| file.set_len(HEADER_PAGE + 5120));
    damage("datanode-0", 0, &|file| file.write_all_at(b"rot", HEADER_PAGE + 1000));
    damage("datanode-1", 0, &|file| file.write_all_at(b"rot", HEADER_PAGE + 3000));
    cluster.restart(&flags);
    wait_until("both files are corrupt", || {
        cluster.line("fsck /").stdout.matches(": CORRUPT 1 blocks").count() == 2
    });

    assert_has(
        &cluster.line("fsck /0 -delete").stdout,
        &["/0: left as it is", "save it with -move"],
    );
    cluster.line("fsck / -move -delete");
    let saved = |run: &str| cluster.dfs(&["-cat", &format!("/lost+found/{run}")]);
    assert!(saved("0/0") == contents(0));
    assert!(saved("1/0") == contents(1)[..8704] && saved("1/1") == contents(1)[9216..]);
    cluster.line("fsck /").success();
}

#[test]
fn fsck_finds_a_lost_block_that_only_a_snapshot_holds() {
    let cluster = Cluster::start(&["--datanodes", "1", "-Ddfs.datanode.scan.period.hours=1s"]);
    cluster.dfs(&["-mkdir", "/s", "/other"]);
    cluster.put("/s/a", contents(0));
    for line in
        ["dfsadmin -allowSnapshot /s", "dfs -createSnapshot /s x", "dfs -rm -skipTrash /s/a"]
    {
        cluster.line(line).success();
    }
    fs::remove_file(&replicas(&cluster.dir().join("datanode-0"))[0]).unwrap();
    wait_until("the loss is known", || cluster.line("fsck /").stdout.contains("in snapshots"));
    assert_has(&cluster.line("fsck / -list-corruptfileblocks").stdout, &["/s/.snapshot/x/a"]);
    assert_eq!(cluster.line("fsck /s -includeSnapshots").code, Some(1));
    cluster.line("fsck /other -includeSnapshots").success();
}

#[test]
fn full_datanodes_start_serve_and_delete_and_take_writes_once_there_is_room() {
    let mut cluster = Cluster::start(&[]);
    put_files(&cluster, 0..2);
    cluster.restart(&["-D", "dfs.datanode.du.reserved=1e"]);
    let complaint =
        Outcome::of(&mut cluster.command(&["dfs", "-put", "-", "/new"]), b"new").failure(1);
    assert_has(&complaint, &["full"]);
    cluster.dfs(&["-rm", "-skipTrash", "/0"]);
    wait_until("the block is deleted", || replicas(&cluster.dir().join("datanode-0")).len() == 1);
    assert_files(&cluster, 1..2);

    cluster.restart(&[]);
    put_files(&cluster, 2..3);
    assert_files(&cluster, 1..3);
}

#[test]
fn damaged_identity_and_authority_files_lose_no_replica() {
    let mut cluster = Cluster::start(&["--datanodes", "1"]);
    put_files(&cluster, 0..2);
    cluster.stop();
    let volume = cluster.dir().join("datanode-0");
    let pool = fs::read_dir(volume.join("pools")).unwrap().next().unwrap().unwrap().path();
    for file in [volume.join("identity"), pool.join("authority")] {
        fs::write(file.with_extension("spare"), "").unwrap();
        fs::write(file, "damaged").unwrap();
    }
    cluster.restart(&["--datanodes", "1"]);
    assert_files(&cluster, 0..2);
}
