//! `howdah step`, which the pod of a `HadoopJob` runs, and what `howdah job` says of ended jobs.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::Command;

use howdah_operator::step::PASSWORD_VARIABLE;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

fn step(cluster: &Cluster, mut orders: Value) -> Command {
    orders["tag"] = json!("the-step");
    if orders["report_address"].is_null() {
        orders["report_address"] = json!("127.0.0.1:0");
    }
    orders["last_report_file"] = json!("report.json");
    fs::write(cluster.scratch().join("orders.json"), orders.to_string()).expect("a file");
    cluster.command(&["step", "orders.json"])
}

fn job_ids(cluster: &Cluster, line: &str) -> Vec<String> {
    let list = cluster.line(line).success();
    list.split_whitespace().filter(|word| word.starts_with("job_")).map(String::from).collect()
}

/// Its only node is drained, so that jobs wait for a master.
fn closed_cluster() -> Cluster {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.line("yarn node -drain 127.0.0.10").success();
    cluster.put("/in", "a line\n");
    cluster
}

#[test]
fn a_stopped_step_leaves_neither_a_job_nor_its_files() {
    let cluster = closed_cluster();
    let command = ["howdah", "example", "wordcount", "/in", "/out"];
    let mut pod = step(&cluster, json!({"command": command})).process_group(0).spawn().unwrap();
    wait_until("the job is submitted", || job_ids(&cluster, "job -list").len() == 1);
    assert_has(&cluster.dfs(&["-ls", "/"]), &["_temporary"]);
    kill_process_group(Pid::from_child(&pod), Signal::TERM).unwrap();
    assert!(!pod.wait().unwrap().success());
    assert_eq!(job_ids(&cluster, "job -list"), [""; 0]);
    assert!(!cluster.dfs(&["-ls", "/"]).contains("_temporary"));
}

#[test]
fn a_step_reports_only_to_those_who_know_its_password() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let orders = json!({"wait_for": ["/never"], "command": ["true"], "report_address": address});
    let mut pod = step(&cluster, orders).env(PASSWORD_VARIABLE, "sesame").spawn().unwrap();
    let ask = |greeting: &str| {
        let (mut socket, mut report) = (TcpStream::connect(address)?, String::new());
        socket.write_all(greeting.as_bytes())?;
        socket.read_to_string(&mut report).map(|_| report)
    };
    wait_until("the step reports", || ask("sesame\n").is_ok_and(|it| it.contains("/never")));
    let refused = ["", "sesamo\n", "sesame!\n"].map(|wrong| ask(wrong).unwrap_or_default());
    pod.kill().and_then(|()| pod.wait()).unwrap();
    assert_eq!(refused, [""; 3]);
}

#[test]
fn a_failed_step_kills_all_that_it_submitted() {
    let cluster = closed_cluster();
    let submit = "howdah streaming -background -input /in -mapper cat -output";
    let script = format!("{submit} /a; {submit} /b; echo no luck >&2; exit 3");
    Outcome::of(&mut step(&cluster, json!({"command": ["sh", "-ec", script]})), b"").failure(3);
    let report = fs::read_to_string(cluster.scratch().join("report.json")).unwrap();
    assert_has(&report, &["no luck", "_0001", "_0002"]);
    assert_eq!(job_ids(&cluster, "job -list"), [""; 0]);
    let killed = &job_ids(&cluster, "job -list all")[0];
    let refusal = cluster.run(&["job", "-history", killed]).failure(255);
    assert_has(&refusal, &["KILLED", "left no history"]);
}

#[test]
fn a_wait_for_input_outlasts_an_absent_namenode() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let nobody = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut conf = cluster.conf();
    conf.set("dfs.namenode.rpc-address.howdah.nn0", nobody);
    conf.set("howdah.client.retry.timeout", "10ms");
    for (name, xml) in conf.to_site_files() {
        fs::write(cluster.scratch().join(name), xml).unwrap();
    }
    let orders = json!({"wait_for": ["/in"], "wait_seconds": 1, "command": ["true"]});
    let mut waiting = step(&cluster, orders);
    let log = Outcome::of(waiting.env("HADOOP_CONF_DIR", cluster.scratch()), b"").failure(1);
    assert_has(&log, &["cannot look for /in", "/in did not appear within 1 seconds"]);
}

#[test]
fn anyone_sees_how_a_job_ended_but_only_its_owner_its_counters_and_history() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/in", "a line\n");
    cluster.line("example wordcount /in /out").success();
    let job = &job_ids(&cluster, "job -list all")[0];
    let status = cluster.line_as("stranger", &format!("job -status {job}")).success();
    assert!(status.contains("Job state: SUCCEEDED") && !status.contains("Map input"), "{status}");
    assert_has(&cluster.line(&format!("job -status {job}")).success(), &["Map input records=1"]);
    let refusal = cluster.line_as("stranger", &format!("job -history {job}")).failure(255);
    assert_has(&refusal, &["Permission denied"]);
}

#[test]
fn logs_outlast_the_resourcemanagers_memory() {
    let setting = "yarn.resourcemanager.max-completed-applications=1";
    let cluster = Cluster::start(&["--datanodes", "1", "-D", setting]);
    cluster.put("/in", "a line\n");
    cluster.line("example wordcount /in /first").success();
    let job = job_ids(&cluster, "job -list all").remove(0);
    cluster.line("example wordcount /in /second").success();
    wait_until("the first is forgotten", || !job_ids(&cluster, "job -list all").contains(&job));
    let master = job.replace("job", "container") + "_01_000001";
    wait_until("its logs are gathered", || {
        cluster.run(&["job", "-logs", &job]).stdout.contains(&master)
    });
    assert_has(&cluster.run(&["yarn", "logs", "-containerId", &master]).success(), &[&master]);
}

#[test]
fn a_refusal_is_told_once() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let refusal = cluster.line("example pi -D mapreduce.job.queuename=nowhere 1 1").failure(255);
    assert_eq!(refusal.matches("no queue named").count(), 1, "{refusal}");
}
