//! `howdah backup`, `howdah restore` and `howdah namenode recover`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

/// A namespace that an earlier build saved. It must open for as long as its version is supported.
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cli/tests/samples/namespace-1.backup");

fn lose(cluster: &Cluster, voters: &[usize]) {
    for voter in voters {
        fs::remove_dir_all(cluster.dir().join(format!("namenode-{voter}"))).expect("a folder");
    }
}

/// The number after `label` in the report of `dfsadmin`.
fn reported(cluster: &Cluster, label: &str) -> u64 {
    let report = cluster.line("dfsadmin -report").success();
    let value = report.lines().find_map(|line| line.trim().strip_prefix(label));
    value.and_then(|value| value.trim().parse().ok()).expect("a line with a number")
}

fn survives_the_loss_of_every_namenode(flags: &[&str], voters: &[usize]) {
    let mut cluster =
        Cluster::start(&[flags, &["--datanodes", "1", "-Ddfs.replication=1"]].concat());
    cluster.put("/kept", "kept");
    cluster.put("/moved", "moved");
    cluster.put("/deleted", "deleted");
    assert_has(&cluster.line("backup saved").success(), &["with 3 files", "3 blocks"]);
    cluster.dfs(&["-mv", "/moved", "/elsewhere"]);
    cluster.dfs(&["-rm", "-skipTrash", "/deleted"]);
    cluster.put("/later-0", "later");
    cluster.put("/later-1", "later");
    wait_until("the deleted block is gone", || reported(&cluster, "Num of Blocks:") == 4);

    assert_has(&cluster.line("restore saved --dir cluster").failure(1), &["stop it first"]);
    cluster.stop();
    lose(&cluster, &voters[..voters.len() - 1]);
    assert_has(&cluster.line("restore saved --dir cluster").failure(1), &["overwrites nothing"]);
    lose(&cluster, &voters[voters.len() - 1..]);
    assert_has(&cluster.line("restore saved --dir cluster").success(), &["with 3 files"]);

    cluster.restart(&["-Ddfs.replication=1"]);
    assert_eq!(cluster.dfs(&["-cat", "/kept", "/moved"]), "keptmoved");
    cluster.line("dfs -ls /later-0").failure(1);
    // As long as the orphans, so that one could pass for them.
    (0..4).for_each(|number| cluster.put(&format!("/new-{number}"), "fresh"));
    assert_eq!(cluster.dfs(&["-cat", "/new-*"]), "fresh".repeat(4));
    wait_until("the orphans are counted", || reported(&cluster, "Orphaned replicas:") == 2);
    assert_eq!(reported(&cluster, "Num of Blocks:"), 8);
    assert_has(&cluster.line("fsck /").stdout, &["/deleted: MISSING 1 blocks", "-discardOrphans"]);

    cluster.line("dfsadmin -discardOrphans").success();
    wait_until("the orphans are gone", || reported(&cluster, "Num of Blocks:") == 6);
    cluster.crash();
    cluster.restart(&[]);
    assert_eq!(cluster.dfs(&["-cat", "/kept", "/new-3"]), "keptfresh");
}

#[test]
fn a_lone_namenode_is_restored() {
    survives_the_loss_of_every_namenode(&[], &[0]);
}

#[test]
fn three_voters_are_restored() {
    survives_the_loss_of_every_namenode(&["--ha"], &[0, 1, 2]);
}

#[test]
fn a_bad_backup_changes_nothing_and_a_good_one_is_not_overwritten() {
    let mut cluster = Cluster::start(&["--datanodes", "1"]);
    let file = |name: &str| cluster.scratch().join(name);
    cluster.put("/kept", "kept");
    let good = cluster.command(&["backup", "-"]).output().unwrap().stdout;
    let verify = |bytes| Outcome::of(&mut cluster.command(&["backup", "--verify", "-"]), bytes);
    assert_has(&verify(&good).success(), &["is whole", "with 1 files"]);
    let mut flipped = good.clone();
    flipped[good.len() - 20] ^= 1;
    let bad =
        [(&good[..good.len() - 1], "cut short"), (&flipped, "damaged"), (b"", "not a Howdah")];
    for (bytes, complaint) in bad {
        assert_has(&verify(bytes).failure(1), &[complaint]);
    }

    fs::write(file("own"), &good).unwrap();
    fs::write(file("notes"), "text").unwrap();
    fs::copy(SAMPLE, file("other")).unwrap();
    cluster.line("backup own").success();
    assert_has(&cluster.line("backup notes").failure(1), &["--force"]);
    assert_has(&cluster.line("backup other").failure(1), &["another cluster's backup"]);
    assert_has(&cluster.line_as("guest", "backup theirs").failure(1), &["needs an administrator"]);
    assert_eq!(fs::read(file("other")).unwrap(), fs::read(SAMPLE).unwrap());
    cluster.line("backup notes --force").success();
    let mut names =
        fs::read_dir(cluster.scratch()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.find(|name| name.to_string_lossy().starts_with(".howdah-backup")), None);

    cluster.stop();
    lose(&cluster, &[0]);
    let restore =
        |bytes| Outcome::of(&mut cluster.command(&["restore", "-", "--dir=cluster"]), bytes);
    for (bytes, complaint) in bad {
        assert_has(&restore(bytes).failure(1), &["nothing was restored", complaint]);
    }
    restore(&good).success();
    cluster.restart(&[]);
    assert_eq!(cluster.dfs(&["-cat", "/kept"]), "kept");
}

#[test]
fn a_rolled_back_namespace_does_not_replace_its_newer_backup() {
    let mut cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.stop();
    Outcome::of(cluster.program("cp").args(["-a", "cluster/namenode-0", "old"]), b"").success();
    cluster.restart(&[]);
    cluster.put("/later", "later");
    cluster.line("backup saved").success();
    cluster.stop();
    lose(&cluster, &[0]);
    fs::rename(cluster.scratch().join("old"), cluster.dir().join("namenode-0")).unwrap();
    cluster.restart(&[]);
    wait_until("it is noticed", || cluster.line("fsck /").stdout.contains("is rolled back"));
    assert_has(&cluster.line("backup saved").failure(1), &["rolled back"]);
    assert_has(&cluster.line("backup --verify saved").success(), &["with 1 files"]);
}

#[test]
fn restore_from_is_used_only_when_no_voter_has_a_namespace() {
    const FLAGS: [&str; 4] = ["--ha", "--datanodes", "1", "-Dhowdah.namenode.restore-from=saved"];
    let mut cluster = Cluster::start(&FLAGS[..3]);
    cluster.put("/before", "before");
    // Over 1 MiB of records, so that the backup has several frames.
    let (paths, value) = ((0..70).map(|number| format!("/wide/{number}")), "v".repeat(16_000));
    Outcome::of(cluster.command(&["dfs", "-mkdir", "-p"]).args(paths), b"").success();
    cluster.dfs(&["-setfattr", "-n", "user.long", "-v", &value, "/wide/*"]);
    cluster.line("backup saved").success();
    cluster.stop();
    lose(&cluster, &[0, 1, 2]);
    cluster.restart(&FLAGS);
    cluster.put("/after", "after");
    cluster.stop();
    lose(&cluster, &[0]);
    cluster.restart(&FLAGS);
    cluster.line("haadmin -transitionToActive nn0").success();
    assert_eq!(cluster.dfs(&["-cat", "/before", "/after"]), "beforeafter");
    assert_eq!(cluster.dfs(&["-getfattr", "-d", "/wide/*"]).matches(&value).count(), 70);
}

#[test]
fn the_sample_backup_is_restored() {
    let setting = format!("-Dhowdah.namenode.restore-from={SAMPLE}");
    let cluster = Cluster::start(&["--datanodes", "1", &setting]);
    assert_eq!(cluster.dfs(&["-stat", "%u %a %b %r", "/d/file"]), "ann 640 2500000 2\n");
    assert_eq!(cluster.dfs(&["-cat", "/d/empty"]), "");
    assert_eq!(cluster.dfs(&["-stat", "%b", "/d/.snapshot/s/gone"]), "5\n");
    assert_has(&cluster.dfs(&["-getfacl", "/d"]), &["user:bob:r-x"]);
    assert_has(&cluster.dfs(&["-getfattr", "-d", "/d/file"]), &["user.colour=\"grey\""]);
    assert!(cluster.dfs(&["-count", "-q", "/d"]).trim().starts_with("100 "));
    assert_has(&cluster.line("fsck /d/file").stdout, &["MISSING 3 blocks of total size 2500000 B"]);
}

#[test]
fn recover_finds_the_survivor_and_needs_force() {
    let mut cluster = Cluster::start(&["--ha", "--datanodes", "1"]);
    cluster.put("/kept", "kept");
    cluster.stop();
    let recover =
        |cluster: &Cluster, more| cluster.line(&format!("namenode recover --dir cluster{more}"));
    lose(&cluster, &[0]);
    assert_has(&recover(&cluster, " --force").failure(1), &["need no recovery"]);
    lose(&cluster, &[2]);
    let mut up = cluster.up_command(&["--", "true"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(up.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("only namenode-1 has the namespace")));
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    up.wait().unwrap();
    assert_has(&recover(&cluster, "").failure(1), &["namenode-1", "may be lost", "--force"]);
    recover(&cluster, " --force").success();
    cluster.restart(&[]);
    cluster.put("/new", "new");
    assert_eq!(cluster.dfs(&["-cat", "/kept", "/new"]), "keptnew");
    cluster.stop();
    lose(&cluster, &[0, 1, 2]);
    assert_has(&recover(&cluster, " --force").failure(1), &["howdah restore"]);
}
