//! Failover, damage and full disks, as a client of real voters sees them.

use std::fs;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use howdah_config::Configuration;
use howdah_control::admin::Role;
use howdah_hdfs_client::{CreateOptions, FileSystem};
use howdah_host::MemoryDisk;
use rustix::process::Signal;

use crate::harness::{Cluster, assert_has, wait_until};
use crate::namenode::{Lab, path};

impl Lab {
    /// Until there is an active, and every voter has a vote.
    fn wait_until_whole(&self) {
        wait_until("every voter is a member", || {
            let statuses: Option<Vec<_>> = (0..3).map(|voter| self.status(voter)).collect();
            statuses.is_some_and(|all| {
                all.iter().any(|status| status.role() == Role::Active)
                    && all.iter().all(|status| status.role() != Role::Starting)
                    && all.iter().flat_map(|it| &it.warnings).all(|it| !it.starts_with("Voter"))
            })
        });
    }

    fn log(&self, voter: usize) -> String {
        let path = self.cluster.dir().join(format!("logs/namenode-{voter}.log"));
        fs::read_to_string(path).expect("a log")
    }
}

#[test]
fn renames_take_effect_once_and_never_fail_while_the_active_is_stopped_and_killed() {
    let lab = Lab::start(&["--ha", "--datanodes", "1"]);
    let fs = lab.file_system();
    lab.cluster.dfs(&["-mkdir", "/0"]);
    let (renamed, is_over) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
    let (count, should_stop) = (renamed.clone(), is_over.clone());
    let client = lab.runtime.spawn(async move {
        while !should_stop.load(Ordering::SeqCst) {
            let from = count.load(Ordering::SeqCst);
            let [from, to] = [from, from + 1].map(|number| path(&format!("/{number}")));
            fs.rename2(&from, &to, false).await.expect("a rename");
            assert!(fs.exists(&to).await.expect("a look-up"));
            count.fetch_add(1, Ordering::SeqCst);
        }
    });
    for signal in [Signal::TERM, Signal::KILL, Signal::KILL, Signal::TERM] {
        lab.wait_until_whole();
        let old = lab.active();
        lab.signal(old, signal);
        lab.wait_for(1 - old, "the standby takes over", |status| status.role() == Role::Active);
        if signal == Signal::TERM {
            wait_until("it was a handover", || {
                lab.log(old).contains("handed over before stopping")
            });
        }
        let before = renamed.load(Ordering::SeqCst);
        let has_gone_on = || renamed.load(Ordering::SeqCst) > before + 5 || client.is_finished();
        wait_until("the client goes on", has_gone_on);
    }
    is_over.store(true, Ordering::SeqCst);
    lab.runtime.block_on(client).unwrap();
    let last = format!("/{}\n", renamed.load(Ordering::SeqCst));
    assert_eq!(lab.cluster.dfs(&["-ls", "-C", "-d", "/[0-9]*"]), last);
}

#[test]
fn an_active_whose_store_rots_stops_and_is_rebuilt() {
    let lab = Lab::start(&["--ha", "--datanodes", "1", "-Dhowdah.namenode.verify-interval=1s"]);
    lab.cluster.put("/file", "kept");
    lab.wait_until_whole();
    let active = lab.active();
    let folder = lab.cluster.dir().join(format!("namenode-{active}"));
    lab.cluster.line("dfsadmin -safemode enter").success();
    lab.cluster.line("dfsadmin -saveNamespace").success();
    lab.signal(active, Signal::STOP);
    let store = fs::File::options().write(true).open(folder.join("namespace.redb")).unwrap();
    for page in (8192..store.metadata().unwrap().len()).step_by(4096) {
        store.write_all_at(b"rot", page + 2).unwrap();
    }
    lab.signal(active, Signal::CONT);
    wait_until("the damaged files are set aside", || {
        folder.join("damaged/namespace.redb").exists()
    });
    lab.wait_until_whole();
    assert_has(&lab.log(active), &["fails its checksum", "rebuilding this voter"]);
    lab.signal(1 - active, Signal::KILL);
    assert_eq!(lab.cluster.dfs(&["-cat", "/file"]), "kept");
}

#[test]
fn a_kill_during_the_first_start_leaves_one_cluster() {
    for landmark in ["namenode-0/reserve", "namenode-2/identity", "namenode-0/identity"] {
        let mut cluster = Cluster::stopped();
        let flags = ["--ha", "--datanodes", "1"];
        let mut up =
            cluster.up_command(&flags).stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_until("the start is under way", || cluster.dir().join(landmark).exists());
        up.kill().and_then(|()| up.wait()).unwrap();
        cluster.restart(&flags);
        let lab = Lab { cluster, runtime: tokio::runtime::Runtime::new().unwrap() };
        lab.cluster.put("/file", "kept");
        let cluster_id = lab.status(lab.active()).unwrap().cluster_id;
        (0..3).for_each(|voter| {
            lab.wait_for(voter, "the ids agree", |it| it.cluster_id == cluster_id)
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_metadata_disk_refuses_growth_allows_deletes_and_heals() {
    let host = format!("127.{}.{}.1", rand::random_range(1..255), rand::random_range(1..255));
    let conf = Configuration::from_iter([
        ("fs.defaultFS", format!("hdfs://{host}:19850")),
        ("dfs.namenode.name.dir", "/voter".into()),
        ("howdah.bind.host", host.clone()),
        ("howdah.namenode.rpc.port", "19850".into()),
        ("howdah.namenode.voters", format!("{host}:19851")),
        ("howdah.namenode.index", "0".into()),
        ("howdah.namenode.reserve", "1m".into()),
        ("howdah.security.authentication", "simple".into()),
    ]);
    let (disk, fs) = (MemoryDisk::new(), FileSystem::new(&conf).unwrap());
    let mkdir_until = async |is_wanted: fn(&Result<(), String>) -> bool| {
        loop {
            let made = fs.mkdirs(&path(&format!("/{}", rand::random::<u64>()))).await;
            let made = made.map_err(|error| error.to_string());
            if is_wanted(&made) {
                return made;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let story = async {
        mkdir_until(Result::is_ok).await.unwrap();
        fs.mkdirs(&path("/old/tree")).await.unwrap();
        let open = fs.create(&path("/open"), &CreateOptions::default()).await.unwrap();
        disk.set_capacity(disk.files().iter().map(|(_, length)| length).sum());
        assert_has(&mkdir_until(Result::is_err).await.unwrap_err(), &["metadata disk is full"]);
        assert!(fs.mkdirs(&path("/refused")).await.is_err());
        open.close().await.unwrap();
        assert!(fs.delete(&path("/old"), true).await.unwrap());
        for gone in ["/old", "/refused"] {
            assert!(!fs.exists(&path(gone)).await.unwrap());
        }
        disk.set_capacity(1 << 30);
        mkdir_until(Result::is_ok).await.unwrap();
    };
    tokio::select! {
        stopped = howdah_namenode::serve(conf, Arc::new(disk.clone())) => panic!("{stopped:?}"),
        ended = tokio::time::timeout(std::time::Duration::from_secs(120), story) => ended.unwrap(),
    }
}
