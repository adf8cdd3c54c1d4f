//! `howdah up`, and the examples that run under it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, HOWDAH, Outcome, wait_until};

const ONE_WORKER: &[&str] = &["--datanodes", "1"];
const DAEMONS: [&str; 4] = ["namenode-0", "datanode-0", "resourcemanager-0", "nodemanager-0"];

fn up(cluster: &Cluster, flags: &[&str]) -> Outcome {
    Outcome::of(&mut cluster.up_command(flags), b"")
}

/// An orphan that has ended stays a zombie for as long as nobody reaps it.
fn is_running(pid: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid()));
    status.is_ok_and(|status| !status.contains("State:\tZ"))
}

#[test]
fn a_command_gets_the_cluster_and_the_output_and_gives_its_status() {
    let cluster = Cluster::stopped();
    let script = "echo kept | howdah dfs -put - /f && howdah dfs -cat /f; exit 7";
    let mut command = cluster.up_command(&["--", "sh", "-c", script]);
    let outcome =
        Outcome::of(command.env_remove("HADOOP_CONF_DIR").env("PATH", "/usr/bin:/bin"), b"");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(7), "kept\n"), "{outcome:?}");
    assert!(outcome.stderr.contains("1 NameNode, 3 DataNodes on 1 rack"), "{outcome:?}");
    assert_eq!(fs::read_dir(cluster.dir().join("run")).unwrap().count(), 0);

    let conf = cluster.conf();
    assert_eq!(up(&cluster, &["--", "howdah", "dfs", "-cat", "/f"]).success(), "kept\n");
    assert_eq!(cluster.conf(), conf, "the ports are as before");
    assert!(up(&cluster, &["--", "no-such-program"]).failure(127).contains("no-such-program"));
}

#[test]
fn a_dead_daemon_comes_back_at_the_same_address() {
    let cluster = Cluster::start(ONE_WORKER);
    cluster.put("/f", "kept");
    let before = DAEMONS.map(|daemon| cluster.pid(daemon));
    for daemon in DAEMONS {
        cluster.kill(daemon);
    }
    assert_eq!(cluster.dfs(&["-cat", "/f"]), "kept");
    for (daemon, old) in DAEMONS.into_iter().zip(before) {
        wait_until("it is restarted", || cluster.pid(daemon) != old);
        assert!(is_running(cluster.pid(daemon)));
    }
}

#[test]
fn no_daemon_outlives_a_sigkill_and_the_next_run_keeps_the_shape() {
    let mut cluster = Cluster::start(&["--ha", "--datanodes", "2", "--racks", "2"]);
    cluster.put("/f", "kept");
    let pids = DAEMONS.map(|daemon| cluster.pid(daemon));
    cluster.crash();
    wait_until("the daemons are gone", || !pids.into_iter().any(is_running));

    let outcome = up(&cluster, &["--", "howdah", "dfs", "-cat", "/f"]);
    assert!(outcome.stderr.contains("a witness, 2 DataNodes on 2 racks"), "{outcome:?}");
    assert_eq!(outcome.success(), "kept");
}

#[test]
fn sigterm_ends_the_command_and_what_it_started() {
    let cluster = Cluster::stopped();
    let script = "sleep 600 & echo $! >pid.new; mv pid.new pid; wait";
    let mut command = cluster.up_command(&["--datanodes", "1", "--", "sh", "-c", script]);
    let mut up = command.stderr(Stdio::null()).spawn().unwrap();
    let pid_file = cluster.scratch().join("pid");
    wait_until("the command runs", || pid_file.exists());
    let sleeper = fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(143));
    wait_until("the sleeper is gone", || !is_running(Pid::from_raw(sleeper).unwrap()));
}

#[test]
fn what_a_command_leaves_running_ends_with_it() {
    let script = "sleep 600 >/dev/null 2>&1 & echo $!";
    let sleeper =
        up(&Cluster::stopped(), &["--datanodes", "1", "--", "sh", "-c", script]).success();
    let sleeper = Pid::from_raw(sleeper.trim().parse().unwrap()).unwrap();
    wait_until("the sleeper is gone", || !is_running(sleeper));
}

#[test]
fn a_datanode_of_another_cluster_is_explained_while_up_still_waits() {
    let mut cluster = Cluster::start(ONE_WORKER);
    cluster.stop();
    fs::remove_dir_all(cluster.dir().join("namenode-0")).unwrap();
    let mut up = cluster.up_command(&["--", "true"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(up.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("still waiting: datanode-0")));
    let cause = lines.find(|line| line.contains("volume belongs to cluster"));
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    assert_eq!((up.wait().unwrap().code(), cause.is_some()), (Some(130), true));
}

#[test]
fn runs_that_could_do_harm_are_refused() {
    let mut cluster = Cluster::start(&["--datanodes", "2"]);
    let refusal = |cluster: &Cluster, flags: &[&str]| {
        up(cluster, &[flags, &["--", "true"]].concat()).failure(1)
    };
    let namenode = cluster.pid("namenode-0");
    assert!(refusal(&cluster, &[]).contains("already running"));
    assert_eq!(cluster.pid("namenode-0"), namenode);
    cluster.stop();
    assert!(refusal(&cluster, ONE_WORKER).contains("could lose files"));
    assert!(refusal(&cluster, &["--ha"]).contains("created without --ha"));
    assert!(refusal(&cluster, &["-D", "howdah.bind.host=127.0.0.2"]).contains("unsupported"));
    fs::remove_file(cluster.dir().join("cluster.state")).unwrap();
    assert!(refusal(&cluster, &[]).contains("not a cluster's folder"));
}

#[test]
fn a_daemon_that_cannot_start_is_reported_with_its_log() {
    let message =
        up(&Cluster::stopped(), &["-Dhowdah.datanode.capacity=lots", "--", "true"]).failure(1);
    assert!(message.contains("could not start"), "{message}");
    assert!(message.contains("invalid value \"lots\" for howdah.datanode.capacity"), "{message}");
}

#[test]
fn commands_and_links_find_a_running_cluster_but_not_a_dead_one() {
    let mut cluster = Cluster::start(ONE_WORKER);
    let link = cluster.scratch().join("hadoop");
    std::os::unix::fs::symlink(HOWDAH, &link).unwrap();
    let mut list = cluster.program(link);
    list.args(["fs", "-ls", "-C", "-d", "/tmp"]).env_remove("HADOOP_CONF_DIR").current_dir("/");
    assert_eq!(Outcome::of(&mut list, b"").success(), "/tmp\n");
    cluster.crash();
    assert!(Outcome::of(&mut list, b"").failure(1).contains("start `howdah up`"));
}

#[test]
fn the_word_count_example_runs_twice_on_one_cluster() {
    let cluster = Cluster::start(&[]);
    let example = || cluster.program(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/wordcount.sh"));
    let licence = include_str!("../../../LICENSE");
    let count = licence.split_whitespace().filter(|word| *word == "the").count();
    let top = Outcome::of(&mut example(), b"").success();
    assert_eq!(top.split_whitespace().take(2).collect::<Vec<_>>(), [&count.to_string(), "the"]);

    fs::write(cluster.scratch().join("my [1] text"), "b a\r\nb").unwrap();
    let top = Outcome::of(example().arg("my [1] text"), b"").success();
    assert_eq!(top.split_whitespace().collect::<Vec<_>>(), ["2", "b", "1", "a"]);
}
