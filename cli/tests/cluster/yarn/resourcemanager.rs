//! Restarts and takeovers of the ResourceManager, and what administrators ask of it.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use howdah_config::keys;
use howdah_yarn_client::Fleet;
use howdah_yarn_client::wire::{FleetStatus, NodeStatus};

use super::*;

const FIRST: &str = "resourcemanager-0";

/// A second ResourceManager beside that of `howdah up`.
struct Second {
    process: Child,
    control_address: String,
}

impl Second {
    /// Adds it to the site files, and restarts the one NodeManager so that it reads them.
    fn start(cluster: &Cluster) -> Self {
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let [clients, control, http, history] =
            listeners.map(|listener| listener.local_addr().expect("an address"));
        let mut conf = cluster.conf();
        for (key, second) in [
            (keys::RESOURCEMANAGER_ADDRESS, clients),
            (keys::RESOURCEMANAGER_CONTROL_ADDRESS, control),
        ] {
            conf.set(key, format!("{},{second}", conf.require(key).expect("the first address")));
        }
        for (name, contents) in conf.to_site_files() {
            fs::write(cluster.dir().join("conf").join(name), contents).expect("a site file");
        }
        cluster.kill("nodemanager-0");
        let log = cluster.dir().join("logs/second.log");
        let process = cluster
            .command(&["resourcemanager", "-Dhowdah.resourcemanager.index=1"])
            .arg(format!("-D{}={}", keys::HTTP_PORT, http.port()))
            .arg(format!("-D{}={}", keys::JOB_HISTORY_PORT, history.port()))
            .arg(format!(
                "-D{}={}",
                keys::KEYS_DIR,
                cluster.dir().join("keys/resourcemanager").display()
            ))
            .stderr(File::create(&log).expect("a log file"))
            .spawn()
            .expect("howdah runs");
        let second = Self { process, control_address: control.to_string() };
        wait_until("the second stands by", || times_logged(cluster, "second", "standing by") > 0);
        wait_until("the node is back", || times_logged(cluster, FIRST, "a node joined") > 1);
        second
    }

    fn is_active(&self) -> bool {
        TcpStream::connect(&self.control_address).is_ok()
    }
}

impl Drop for Second {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn times_logged(cluster: &Cluster, daemon: &str, text: &str) -> usize {
    let log = fs::read_to_string(cluster.dir().join(format!("logs/{daemon}.log")));
    log.unwrap_or_default().matches(text).count()
}

fn signal(pid: Pid, signal: Signal) {
    kill_process(pid, signal).expect("the process runs");
}

async fn survey_until(fleet: &Fleet, condition: impl Fn(&FleetStatus) -> bool) {
    let survey = async || condition(&fleet.survey().await.expect("a survey"));
    let handle = tokio::runtime::Handle::current();
    tokio::task::block_in_place(|| wait_until("the fleet is so", || handle.block_on(survey())));
}

#[tokio::test(flavor = "multi_thread")]
async fn containers_and_sessions_outlive_a_killed_resourcemanager() {
    let cluster = Cluster::start(&ONE_NODE);
    let finished = Application::start(&cluster).await;
    finished.master.finish(State::Succeeded, String::new(), "kept".into()).await.unwrap();
    let mut running = Application::start(&cluster).await;
    let [stays, ends] = ["stays", "ends"].map(|name| Family::new(&cluster, name));
    let staying = running.launch_on(Vec::new(), stays.launch("wait")).await.container;
    let ending = running.launch_on(Vec::new(), ends.launch("wait")).await.container;
    assert_eq!((stays.living(), ends.living()), (3, 3));
    let seat = cluster.dfs(&["-ls", "-C", "/system/yarn/current"]);
    cluster.put(&format!("{}/application_1_0001", seat.trim()), "a damaged record");

    signal(cluster.pid(FIRST), Signal::STOP);
    signal(Pid::from_raw(ends.ids()[0].parse().unwrap()).unwrap(), Signal::KILL);
    running.master.report(0.5, "half".into()).await;
    running.master.ask(Ask { id: 7, resources: SMALL, ..Ask::default() }).await;
    cluster.kill(FIRST);

    let mut events = [running.event().await, running.event().await];
    events.sort_by_key(|event| matches!(event, Event::Granted(_)));
    let [Event::Completed(completion), Event::Granted(grant)] = events else {
        panic!("{events:?}")
    };
    assert_eq!((completion.container, completion.exit_status), (ending, 137));
    assert_eq!((grant.ask, grant.container.epoch()), (7, 1));
    while running.watch.next().await.unwrap().status != "half" {}
    assert_eq!(stays.living(), 3);
    running.master.stop(staying).await;
    assert_eq!(running.completion().await.exit_status, exit_status::STOPPED_BY_MASTER);

    cluster.kill(FIRST);
    running.master.finish(State::Succeeded, String::new(), "first".into()).await.unwrap();
    let report = running.watch.end().await.unwrap();
    assert_eq!((report.attempt, &report.status[..]), (running.attempt, &b"first"[..]));
    let report = finished.client.watch(finished.attempt.application).next().await.unwrap();
    assert_eq!((report.attempt, &report.status[..]), (finished.attempt, &b"kept"[..]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_takes_over_from_a_frozen_active_and_hands_back_when_it_is_stopped() {
    // A busy machine must not pass for a frozen ResourceManager.
    let cluster = Cluster::start(&[
        "--datanodes",
        "1",
        NO_SANDBOX,
        "-Dhowdah.resourcemanager.takeover-time=6s",
    ]);
    let second = Second::start(&cluster);
    let mut application = Application::start(&cluster).await;
    let family = Family::new(&cluster, "family");
    application.launch_on(Vec::new(), family.launch("wait")).await;
    assert_eq!((family.living(), second.is_active()), (3, false));
    // From here on the watch has a stream from the first, which will only fall silent.
    assert_eq!(application.watch.next().await.unwrap().state(), State::Running);

    signal(cluster.pid(FIRST), Signal::STOP);
    let completion = application.run(shell("exit 5")).await;
    assert_eq!((completion.container.epoch(), completion.exit_status), (1, 5));
    let id = application.attempt.application;
    application.client.set_priority(id, 3).await.unwrap();
    while application.watch.next().await.unwrap().priority != 3 {}
    assert_eq!((family.living(), second.is_active()), (3, true));

    signal(cluster.pid(FIRST), Signal::CONT);
    wait_until("the first stands by", || times_logged(&cluster, FIRST, "standing by") > 0);
    signal(Pid::from_child(&second.process), Signal::TERM);
    wait_until("the second has stopped serving", || !second.is_active());
    let completion = application.run(shell("exit 6")).await;
    assert_eq!((completion.container.epoch(), completion.exit_status, family.living()), (2, 6, 3));
    application.master.finish(State::Succeeded, String::new(), "".into()).await.unwrap();
    let report = application.watch.end().await.unwrap();
    assert_eq!((report.attempt, report.priority), (application.attempt, 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deposed_resourcemanager_stores_nothing_and_its_client_goes_on_to_the_successor() {
    // So slow that it is the fence, and not a look at the seat, that stops the submission.
    let cluster =
        Cluster::start(&["--datanodes", "1", "-D", "howdah.resourcemanager.takeover-time=1h"]);
    let client = Client::new(&cluster.conf()).unwrap();
    let submission = submission(&client, shell("sleep 600")).await;
    let (id, seat) = (submission.id, cluster.dfs(&["-ls", "-C", "/system/yarn/current"]));
    cluster.dfs(&["-mv", seat.trim(), "/system/yarn/current/epoch-4"]);

    let submitting = client.submit(submission);
    tokio::pin!(submitting);
    let early = tokio::time::timeout(std::time::Duration::from_secs(2), &mut submitting).await;
    assert!(early.is_err(), "it answered {early:?}");
    assert_eq!(cluster.dfs(&["-ls", "-C", "-R", "/system/yarn/current"]).lines().count(), 1);
    cluster.kill(FIRST);
    submitting.await.unwrap();
    cluster.dfs(&["-ls", &format!("/system/yarn/current/epoch-5@*/{id}")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_draining_node_gets_no_work_and_may_stop_once_its_application_has_ended() {
    let cluster = Cluster::start(&TWO_NODES);
    let fleet = Fleet::new(&cluster.conf()).unwrap();
    let mut application = Application::start(&cluster).await;
    let id = application.attempt.application;
    let home = fleet.containers(id).await.unwrap().remove(0).node.id;
    let other = application.nodes.iter().find(|node| node.id != home).unwrap().id.clone();
    let hosts = vec![other.host.clone()];
    assert_eq!(application.launch_on(hosts.clone(), shell("true")).await.node.id, other);
    application.completion().await;

    let status = fleet.set_draining(hosts.clone(), true).await.unwrap();
    let status = status.nodes.iter().find(|status| status.draining).unwrap();
    assert_eq!(
        (status.containers, status.may_stop, &status.applications[..]),
        (0, false, &[id][..])
    );
    assert_eq!(application.event().await, Event::NodeDraining(other.clone()));
    assert_eq!(application.launch_on(hosts, shell("sleep 600")).await.node.id, home);
    assert_eq!(fleet.applications().await.unwrap()[0].usage.containers, 2);

    application.client.kill(id).await.unwrap();
    let may_stop = |status: &NodeStatus| status.may_stop && status.node.id == other;
    survey_until(&fleet, |status| status.nodes.iter().any(may_stop)).await;
    assert_eq!(fleet.attempts(id).await.unwrap()[0].diagnostics, "Killed by ann");
}
