//! `howdah dfsadmin`, `haadmin`, `balancer` and `fsck`, and the NameNode's `/fsck`.

use std::io::{Read, Write};
use std::net::TcpStream;

use howdah_hdfs_client::{CreateOptions, FileSystem, Path};
use rustix::process::{Signal, kill_process};

use crate::harness::{Cluster, HOWDAH, Outcome, assert_has, wait_until};
use crate::hdfs_client::corrupt;

const MARKER: &[u8] = b"bytes that will rot";

fn http_fsck(cluster: &Cluster, query: &str) -> String {
    http_fsck_from(cluster, "Java", query)
}

fn http_fsck_from(cluster: &Cluster, agent: &str, query: &str) -> String {
    let address =
        cluster.conf().require("dfs.namenode.http-address.howdah.nn0").expect("an HTTP address");
    let mut stream = TcpStream::connect(address).expect("a connection");
    let token = cluster.credential_of("guest").token().expect("a token").to_url();
    write!(stream, "GET /fsck?{query}&delegation={token} HTTP/1.0\r\nUser-Agent: {agent}\r\n\r\n")
        .expect("a request is sent");
    let mut reply = String::new();
    stream.read_to_string(&mut reply).expect("a reply");
    reply
}

/// Damages the only replica that holds [`MARKER`], and has a reader find that out.
fn rot(cluster: &Cluster, path: &str) {
    assert!(corrupt(cluster.dir(), MARKER));
    let impatient = "-Dhowdah.client.replica.timeout=1ms";
    cluster.run(&["dfs", impatient, "-cat", path]).failure(1);
    wait_until("the DataNode confirms it", || cluster.run(&["fsck", path]).code == Some(1));
}

#[test]
fn dfsadmin_reports_and_changes_the_cluster() {
    let cluster = Cluster::start(&["--datanodes", "2", "--racks", "2"]);
    let admin = |line: &str| cluster.line(&format!("dfsadmin {line}"));
    assert_has(
        &admin("-report").success(),
        &["\tMissing blocks: 0\n", "Live datanodes (2):\n", "Rack: /rack-1\n"],
    );
    assert!(admin("-report -dead").success().ends_with("Dead datanodes (0):\n\n"));
    assert_eq!(admin("-printTopology").success().matches("Rack: /rack-").count(), 2);

    assert_eq!(admin("-safemode enter").success(), "Safe mode is ON\n");
    assert_has(
        &cluster.line("dfs -mkdir /q").failure(1),
        &["Cannot create directory /q. Name node is in safe mode."],
    );
    assert_has(
        &cluster.line_as("guest", "dfsadmin -safemode leave").failure(255),
        &["Access denied"],
    );
    assert_eq!(admin("-safemode leave").success(), "Safe mode is OFF\n");
    assert_eq!(admin("-safemode wait").success(), "Safe mode is OFF\n");

    cluster.dfs(&["-mkdir", "/q1", "/q2"]);
    assert_eq!(
        admin("-setQuota 1 /none /q*").failure(255),
        "setQuota: Directory does not exist: /none\n"
    );
    assert_has(&cluster.line("dfs -mkdir /q2/a").failure(1), &["NameSpace quota"]);
    admin("-clrQuota /q2").success();
    admin("-setSpaceQuota 1k /q2").success();
    std::fs::write(cluster.scratch().join("file"), "text").unwrap();
    assert_has(&cluster.line("dfs -put file /q2").failure(1), &["DiskSpace quota"]);
    admin("-clrSpaceQuota /q2").success();
    cluster.line("dfs -put file /q2").success();
    assert_has(&admin("-setQuota 0 /q1").failure(255), &["Invalid values for quota", "Usage:"]);

    assert_eq!(admin("-allowSnapshot /q2").success(), "Allowing snapshot on /q2 succeeded\n");
    cluster.dfs(&["-ls", "/q2/.snapshot"]);
    assert_eq!(admin("-disallowSnapshot /q2").success(), "Disallowing snapshot on /q2 succeeded\n");
    cluster.line("dfs -ls /q2/.snapshot").failure(1);
    assert_eq!(admin("-saveNamespace").success(), "Save namespace successful\n");
    assert_eq!(admin("-setBalancerBandwidth 1k").success(), "Balancer bandwidth is set to 1024\n");
    assert_has(&admin("-setBalancerBandwidth fast").failure(255), &["not a number", "Usage:"]);
    assert_has(&admin("-rollEdits").failure(255), &["unsupported"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn fsck_tells_sound_open_and_damaged_files_apart() {
    let cluster = Cluster::start(&["--datanodes", "2", "--racks", "2", "-Ddfs.ls.limit=2"]);
    let fs = FileSystem::new(&cluster.conf()).unwrap();
    let replicas = |count| CreateOptions { replication: Some(count), ..CreateOptions::default() };
    for (path, count) in [("/d/a/good", 2), ("/d/short", 3)] {
        fs.write(&Path::new(path).unwrap(), &b"text"[..], &replicas(count)).await.unwrap();
    }
    fs.write(&Path::new("/d/bad").unwrap(), MARKER, &replicas(1)).await.unwrap();
    let mut writer = fs.create(&Path::new("/d/open").unwrap(), &replicas(2)).await.unwrap();
    writer.write(b"text").await.unwrap();
    writer.hflush().await.unwrap();
    assert!(cluster.line("dfsadmin -listOpenFiles -path /d").success().ends_with(" /d/open\n"));

    let report = cluster.line("fsck /d -files -blocks -racks").success();
    assert_has(
        &report,
        &[
            "/d/a <dir>\n/d/a/good 4 bytes, replicated: replication=2, 1 block(s):  OK\n0. ",
            "len=4 Live_repl=2  [/rack-",
            "Target Replicas is 3 but found 2 live replica(s)",
            " Total files:\t3 (Files currently being written: 1)\n",
        ],
    );
    assert!(report.ends_with("The filesystem under path '/d' is HEALTHY\n"), "{report}");
    assert_has(
        &cluster.line("fsck /d/open -openforwrite").success(),
        &["1 block(s), OPENFORWRITE"],
    );

    rot(&cluster, "/d/bad");
    let corrupt = cluster.line_as("guest", "fsck /d");
    assert_eq!(corrupt.code, Some(1), "{corrupt:?}");
    let signs = ["/d/bad: CORRUPT 1 blocks of total size 19 B.", "'/d' is CORRUPT\n"];
    assert_has(&corrupt.stdout, &signs);
    assert_has(&http_fsck(&cluster, "ugi=guest&path=%2Fd"), &signs);
    assert_has(&cluster.line("fsck /d -list-corruptfileblocks").stdout, &["\t1\t/d/bad\n"]);

    cluster.dfs(&["-chmod", "700", "/d/a"]);
    assert_has(&http_fsck(&cluster, "ugi=guest&path=/d"), &["Permission denied", "'/d' FAILED\n"]);
    assert_has(&http_fsck(&cluster, "ugi=guest&replicate=1"), &["-replicate is unsupported"]);
    assert_has(&cluster.line("fsck / -replicate").failure(255), &["unsupported"]);
    assert_eq!(cluster.line("fsck /none").code, Some(255));
}

#[tokio::test(flavor = "multi_thread")]
async fn fsck_saves_what_is_left_of_a_damaged_file_and_deletes_only_that() {
    const BLOCK: usize = 1 << 20;
    let cluster = Cluster::start(&["--datanodes", "1", "-Ddfs.replication=1"]);
    let (fs, path) = (FileSystem::new(&cluster.conf()).unwrap(), |text| Path::new(text).unwrap());
    let mut data: Vec<u8> = (0..3 * BLOCK + 5).map(|index| (index % 251) as u8).collect();
    data[BLOCK..][..MARKER.len()].copy_from_slice(MARKER);
    let options = CreateOptions { block_size: Some(BLOCK as u64), ..CreateOptions::default() };
    fs.write(&path("/d/bad"), data.clone(), &options).await.unwrap();
    cluster.put("/d/good", "good");
    rot(&cluster, "/d/bad");

    assert_has(&http_fsck(&cluster, "ugi=guest&delete=1"), &["Permission denied", "FAILED\n"]);
    let from_browser = http_fsck_from(&cluster, "Mozilla/5.0", "ugi=guest&delete=1");
    assert_has(&from_browser, &["not for browsers"]);
    let outcome = cluster.line("fsck /d -move -delete");
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
    assert_eq!(cluster.dfs(&["-ls", "-C", "/d"]), "/d/good\n");
    assert!(fs.read(&path("/lost+found/d/bad/0")).await.unwrap() == data[..BLOCK]);
    assert!(fs.read(&path("/lost+found/d/bad/1")).await.unwrap() == data[BLOCK + 512..]);
    cluster.line("fsck /").success();
}

#[test]
fn haadmin_shows_roles_and_hands_over() {
    let cluster = Cluster::start(&["--ha", "--datanodes", "1"]);
    let link = cluster.scratch().join("hdfs");
    std::os::unix::fs::symlink(HOWDAH, &link).unwrap();
    let haadmin =
        |line: &str| Outcome::of(cluster.program(&link).arg("haadmin").args(line.split(' ')), b"");
    let roles = || -> Vec<String> {
        let all = haadmin("-ns howdah -getAllServiceState").success();
        all.lines().filter_map(|line| line.split_whitespace().nth(1)).map(String::from).collect()
    };
    let expect = |expected: [&str; 2]| {
        let active = expected.iter().position(|role| *role == "active").unwrap();
        assert_eq!(roles()[active], "active");
        wait_until("the other one follows", || roles() == expected);
    };
    haadmin("-transitionToActive nn0").success();
    expect(["active", "standby"]);
    assert_eq!(haadmin("-failover nn0 nn1").success(), "Failover from nn0 to nn1 successful\n");
    expect(["standby", "active"]);
    haadmin("-transitionToStandby --forcemanual nn1").success();
    expect(["active", "standby"]);
    haadmin("-transitionToStandby nn1").success();
    assert_eq!(haadmin("-getServiceState nn0").success(), "active\n");
    assert_eq!(haadmin("-getServiceState witness").success(), "witness\n");
    assert_eq!(haadmin("-checkHealth nn1").success(), "");

    assert_has(&cluster.line_as("guest", "haadmin -failover nn0 nn1").failure(255), &["denied"]);
    assert_has(&haadmin("-getServiceState nn2").failure(255), &["only nn0 and nn1"]);
    assert_has(&haadmin("-failover nn0").failure(255), &["Usage:"]);
    assert_has(&haadmin("-transitionToObserver nn1").failure(255), &["unsupported"]);

    let standby = cluster.pid("namenode-1");
    kill_process(standby, Signal::STOP).unwrap();
    assert_has(&haadmin("-checkHealth nn1").failure(255), &["Health check failed"]);
    haadmin("-transitionToStandby nn0").failure(255);
    assert_has(&cluster.line("dfsadmin -report").success(), &["WARNING: Voter 1"]);
    kill_process(standby, Signal::CONT).unwrap();
    wait_until("both are in their places", || roles() == ["active", "standby"]);
}

#[test]
fn datanodes_are_retired_and_balanced_from_the_command_line() {
    let settings = ["-Ddfs.replication=2", "-Ddfs.blocksize=1m", "-Dhowdah.datanode.capacity=64m"];
    let cluster = Cluster::start(&settings);
    let admin = |line: &str| cluster.line(&format!("dfsadmin {line}"));
    let text = "0123456789abcdef".repeat(12 << 16);
    cluster.put("/file", &text);
    assert_has(&admin("-decommission nobody").failure(255), &["nobody"]);
    assert_has(&admin("-forget nobody 127.0.0.10").failure(255), &["nobody", "connected"]);
    assert_has(
        &cluster.line_as("guest", "dfsadmin -decommission 127.0.0.10").failure(255),
        &["denied"],
    );

    assert!(admin("-decommission -wait 127.0.0.10").success().ends_with("It may be stopped\n"));
    assert_has(&admin("-report").success(), &["Decommission Status : Decommissioned\n"]);
    assert_has(&cluster.line("fsck /").success(), &[" Under-replicated blocks:\t0 "]);
    assert_has(&admin("-decommission 127.0.0.11").success(), &["Decommission in progress"]);
    wait_until("the report says why it cannot finish", || {
        let report = admin("-report -decommissioning").success();
        report.contains("(127.0.0.11)") && report.contains("\nWaiting: ")
    });
    assert_has(&admin("-recommission 127.0.0.11").success(), &["(127.0.0.11): Normal\n"]);

    // Written while the first node takes no blocks, so that it has less than its share.
    cluster.put("/more", &text);
    cluster.dfs(&["-rm", "-skipTrash", "/file"]);
    admin("-recommission 127.0.0.10").success();
    assert_has(&cluster.line("balancer -threshold 5").success(), &["The cluster is balanced."]);
    assert!(!admin("-report").success().contains("Num of Blocks: 0\n"));
    assert_has(&cluster.line("balancer -threshold 0").failure(255), &["[1.0, 100.0]"]);

    assert_has(&admin("-enterMaintenance -for 2h -wait 127.0.0.12").success(), &["stopped until"]);
    assert_has(&admin("-report -inmaintenance").success(), &["(1):", "Maintenance ends: "]);
    assert_has(&cluster.line("fsck /").success(), &[" InMaintenanceReplicas:\t"]);
    assert!(cluster.dfs(&["-cat", "/more"]) == text);
}
