//! `howdah distcp` as a job. `e2e/migration` has Apache's HDFS and S3.

use std::fs;
use std::process::Stdio;

use howdah_hdfs_client::{CreateOptions, FileSystem, Path};

use crate::harness::{Cluster, assert_has, wait_until};

fn start() -> Cluster {
    Cluster::start(&["--datanodes", "1"])
}

fn dfs(cluster: &Cluster, line: &str) -> String {
    cluster.line(&format!("dfs {line}")).success()
}

/// Returns what it logged.
fn distcp(cluster: &Cluster, line: &str) -> String {
    cluster.line(&format!("distcp {line}")).failure(0)
}

/// Every attribute of everything below `root`.
fn describe(cluster: &Cluster, root: &str) -> String {
    let paths = dfs(cluster, &format!("-find {root}"));
    let stat = [&["-stat", "%F %b %o %r %Y %a"][..], &Vec::from_iter(paths.lines())].concat();
    let [acls, xattrs] =
        ["-getfacl -R", "-getfattr -R -d"].map(|get| dfs(cluster, &format!("{get} {root}")));
    [cluster.dfs(&stat), acls, xattrs].concat().replace(root, "")
}

#[test]
fn a_tree_comes_from_a_cluster_without_tokens_and_update_keeps_it_exact() {
    let (old, new) = (Cluster::start(&["--datanodes", "1", "--auth", "simple"]), start());
    dfs(&old, "-mkdir -p /old/sub/empty");
    old.put("/old/sub/100% é", "same");
    old.put("/old/changed", "before");
    dfs(&old, "-touchz /old/nothing");
    fs::write(old.scratch().join("large"), vec![7; 3 << 20]).unwrap();
    dfs(
        &old,
        "-Ddfs.blocksize=1m -Ddfs.checksum.type=CRC32 -Ddfs.replication=2 -put large /old/large",
    );
    dfs(&old, "-setfacl -m user:ada:r-x,default:group:ops:rwx /old/sub");
    dfs(&old, "-setfacl -m user:ada:rw- /old/large");
    dfs(&old, "-setfattr -n user.origin -v old /old/large");
    dfs(&old, "-setfattr -n user.origin -v old /old/sub");
    dfs(&old, "-chown -R ada:ops /old/sub");
    dfs(&old, "-chmod 1750 /old");
    // The old cluster's addresses, under another name, must reach the maps.
    let address = old.conf().get("dfs.namenode.rpc-address.howdah.nn0").unwrap();
    let reach =
        format!("-Ddfs.ha.namenodes.legacy=a -Ddfs.namenode.rpc-address.legacy.a={address}");

    let log = distcp(&new, &format!("{reach} -prbugpcaxt hdfs://legacy/old /copy"));
    assert_has(&log, &["completed successfully", "Files Copied=4", "DIR_COPY=3"]);
    assert_eq!(describe(&new, "/copy"), describe(&old, "/old"));
    assert_has(&dfs(&new, "-checksum /copy/large"), &["512CRC32\t"]);

    dfs(&old, "-rm /old/changed /old/nothing");
    old.put("/old/changed", "BEFORE");
    dfs(&old, "-setfacl -k /old/sub");
    dfs(&old, "-setfattr -x user.origin /old/large");
    let log = distcp(
        &new,
        &format!("{reach} -update -updateRoot -delete -prbugpcaxt hdfs://legacy/old /copy"),
    );
    assert_has(&log, &["Files Copied=1", "Files Skipped=2", "Deleted 1 from target"]);
    assert_eq!(describe(&new, "/copy"), describe(&old, "/old"));
    assert_eq!(dfs(&new, "-cat /copy/changed"), "BEFORE");
    dfs(&new, "-test -e .Trash/Current/copy/nothing");

    // Other blocks and another kind of CRC do not make a file look changed.
    distcp(&new, &format!("{reach} hdfs://legacy/old /plain"));
    let log = distcp(&new, &format!("{reach} -update hdfs://legacy/old /plain"));
    assert_has(&log, &["Files Skipped=3"]);
    assert_eq!(dfs(&new, "-find /system/mapreduce/staging -name distcp-*"), "");
}

#[test]
fn what_cannot_be_read_fails_the_copy_and_deletes_nothing() {
    let cluster = start();
    dfs(&cluster, "-mkdir -p /from/locked /to");
    for path in ["/from/fine", "/from/secret", "/from/locked/x", "/to/extra"] {
        cluster.put(path, "text");
    }
    dfs(&cluster, "-chmod 700 /from/locked /from/secret");
    dfs(&cluster, "-chown -R ada /to");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _writer = runtime.block_on(async {
        let fs = FileSystem::new(&cluster.conf()).unwrap();
        fs.create(&Path::new("/from/open").unwrap(), &CreateOptions::default()).await.unwrap()
    });

    let log = cluster.line_as("ada", "distcp -update -delete /from /to").failure(25);
    assert_has(&log, &["cannot list hdfs://howdah/from/locked", "Permission denied"]);
    let log = cluster.line_as("ada", "distcp -i -update -delete /from /to").failure(0);
    assert_has(
        &log,
        &["Files Copied=1", "Files Failed=3", "it is open for writing", "Deleting nothing"],
    );
    assert_eq!(dfs(&cluster, "-ls -C /to"), "/to/extra\n/to/fine\n/to/locked\n");

    let log =
        cluster.line("distcp -Dmapreduce.map.maxattempts=1 -update -delete /from /to").failure(25);
    assert_has(&log, &["File copy failed: hdfs://howdah/from/open", "it is open for writing"]);
    dfs(&cluster, "-test -e /to/extra");

    // Another name for the same cluster does not hide that the copy would never end.
    let address = cluster.conf().get("dfs.namenode.rpc-address.howdah.nn0").unwrap();
    let log = cluster.line(&format!("distcp hdfs://{address}/to /to/locked")).failure(255);
    assert_has(&log, &["lies in the source"]);
}

#[test]
fn local_files_go_in_and_out_without_a_job() {
    let cluster = start();
    let folder = cluster.scratch().join("in");
    fs::create_dir_all(folder.join("empty")).unwrap();
    fs::write(folder.join("two\nlines"), "text").unwrap();
    fs::write(folder.join("12:00"), "text").unwrap();
    let scratch = format!("file://{}", cluster.scratch().display());

    let log = cluster.line(&format!("distcp {scratch}/in /in")).failure(25);
    assert_has(&log, &["12:00: HDFS allows no colon in a name"]);
    assert_has(
        &distcp(&cluster, &format!("-i {scratch}/in /in")),
        &["Copying in this process", "Files Failed=1"],
    );
    distcp(&cluster, &format!("/i? {scratch}/out"));
    assert_eq!(fs::read_to_string(cluster.scratch().join("out/two\nlines")).unwrap(), "text");
    assert_eq!(fs::read_dir(cluster.scratch().join("out")).unwrap().count(), 2);
}

#[test]
fn a_file_inherits_from_its_own_folder() {
    let cluster = start();
    dfs(&cluster, "-mkdir -p /from/secret/new /to/secret");
    cluster.put("/from/secret/copied", "text");
    cluster.put("/from/secret/new/copied", "text");
    dfs(&cluster, "-setfacl -m default:user:eve:r-x /to");
    dfs(&cluster, "-setfacl -m default:user:ada:r--,default:other::--- /to/secret");
    dfs(&cluster, "-chgrp ops /to/secret");
    distcp(&cluster, "-update /from /to");
    cluster.put("/to/secret/put", "text");
    let acl = |path: &str| dfs(&cluster, &format!("-getfacl {path}")).replace(path, "");
    assert_has(&acl("/to/secret/put"), &["group: ops", "user:ada:r--", "other::---"]);
    assert_eq!(acl("/to/secret/copied"), acl("/to/secret/put"));
    assert_eq!(acl("/to/secret/new/copied"), acl("/to/secret/put"));
    assert_eq!(dfs(&cluster, "-find /to -name .distcp*"), "");
}

#[test]
fn a_copy_onto_the_root_leaves_the_system_folder_alone() {
    let cluster = start();
    let from = cluster.scratch().join("from");
    fs::create_dir_all(from.join("data")).unwrap();
    dfs(&cluster, "-mkdir -p /extra /system/kept");
    let line = format!("-update -delete file://{} /", from.display());
    distcp(&cluster, &line);
    fs::create_dir_all(from.join("system/foreign")).unwrap();
    assert_has(&distcp(&cluster, &line), &["is the cluster's own"]);
    let found = cluster.line("dfs -ls -C -d /data /extra /system/kept /system/foreign").stdout;
    assert_eq!(found, "/data\n/system/kept\n");
}

#[test]
fn a_run_that_fails_at_the_targets_own_attributes_resumes_in_place() {
    let cluster = start();
    dfs(&cluster, "-mkdir /from /ada");
    cluster.put("/from/file", "text");
    dfs(&cluster, "-chown ada /ada /from/file");
    cluster.line_as("ada", "distcp -pu /from /ada/to").failure(25);
    cluster.line_as("ada", "distcp /from /ada/to").failure(0);
    assert_eq!(dfs(&cluster, "-ls -C /ada/to"), "/ada/to/file\n");
}

/// Starts a copy of `/from` to `/to` that is left with its one large file for seven seconds.
fn start_slow_copy(cluster: &Cluster) -> std::process::Child {
    dfs(cluster, "-mkdir /from");
    (0..5).for_each(|number| cluster.put(&format!("/from/small-{number}"), "text"));
    cluster.put("/from/large", vec![1; 3 << 20]);
    let mut command = cluster.command(&["distcp", "-bandwidth", "0.4", "/from", "/to"]);
    let client = command.stderr(Stdio::piped()).spawn().expect("howdah runs");
    let finished = || cluster.line("dfs -ls -C /to/small-*").stdout.lines().count();
    wait_until("the small files are copied", || finished() == 5);
    client
}

#[test]
fn a_second_run_takes_over_from_the_job_of_a_killed_client() {
    let cluster = start();
    let mut client = start_slow_copy(&cluster);
    client.kill().unwrap();
    client.wait().unwrap();
    let log = distcp(&cluster, "/from /to");
    assert_has(
        &log,
        &["which an earlier run of this command left", "Files Copied=1", "Files Skipped=5"],
    );
    assert_eq!(
        dfs(&cluster, "-ls -C -R /to"),
        dfs(&cluster, "-ls -C -R /from").replace("/from", "/to")
    );
}

#[test]
fn a_map_that_runs_again_skips_what_it_had_finished() {
    let cluster = start();
    let client = start_slow_copy(&cluster);
    cluster.kill("nodemanager-0");
    let output = client.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert_has(&log, &["completed successfully", "Files Copied=1", "Files Skipped=5"]);
    assert_eq!(dfs(&cluster, "-ls -C /to").lines().count(), 6);
}
