//! YARN with real daemons and real container processes. The test itself plays the application
//! master, on behalf of a master container that only sleeps.

mod resourcemanager;

use std::fs;
use std::path::{Path, PathBuf};

use howdah_yarn_client::wire::{
    Ask, AttemptId, Completion, Grant, Launch, LocalFile, Locality, Node, Registered, Resources,
    State, Submission, exit_status, hadoop,
};
use howdah_yarn_client::{Client, Event, Master, Watch};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, wait_until};

const SMALL: Resources = Resources::new(64, 0);
/// These containers leave marks in the test's folder, and one of them kills its keeper.
pub const NO_SANDBOX: &str = "-Dhowdah.nodemanager.sandbox=off";
const ONE_NODE: [&str; 3] = ["--datanodes", "1", NO_SANDBOX];
const TWO_NODES: [&str; 3] = ["--datanodes", "2", NO_SANDBOX];

fn shell(script: &str) -> Launch {
    Launch { command: ["sh", "-c", script].map(String::from).into(), ..Launch::default() }
}

/// Only sleeps, once it has passed its secret out to [`play_master`].
pub fn stand_in_master(cluster: &Cluster, first: &str) -> Launch {
    let mut launch = shell(&format!(
        r#"{first}
           printf %s "$HOWDAH_MASTER_SECRET" > "$OUT/$CONTAINER_ID"; exec sleep 600"#
    ));
    launch.environment.insert("OUT".into(), cluster.scratch().display().to_string());
    launch
}

pub fn secret_of(cluster: &Cluster, attempt: AttemptId) -> String {
    let path = cluster.scratch().join(attempt.master_container().to_string());
    let read = || fs::read_to_string(&path).unwrap_or_default();
    wait_until("the master's container runs", || !read().is_empty());
    read()
}

pub async fn play_master(cluster: &Cluster, attempt: AttemptId) -> (Master, Registered) {
    let registered =
        Master::register_with(&cluster.conf_of("ann"), attempt, secret_of(cluster, attempt)).await;
    registered.expect("the master registers")
}

pub fn client_of(cluster: &Cluster, user: &str) -> Client {
    Client::as_caller(&cluster.conf(), cluster.credential_of(user)).expect("a client")
}

pub async fn submission(client: &Client, master: Launch) -> Submission {
    let id = client.new_application().await.expect("an id");
    Submission {
        id,
        queue: "default".into(),
        master_resources: SMALL,
        master,
        ..Submission::default()
    }
}

/// A shell that ignores SIGTERM, its child, and a grandchild that leaves both its parent and its
/// process group. Each writes its id to a file.
struct Family(PathBuf);

impl Family {
    fn new(cluster: &Cluster, name: &str) -> Self {
        Self(cluster.scratch().join(name))
    }

    fn launch(&self, then: &str) -> Launch {
        let mut launch = shell(&format!(
            r#"trap '' TERM; echo $$ >> "$IDS"; sleep 600 & echo $! >> "$IDS"
               (setsid sleep 600 & echo $! >> "$IDS"); {then}"#
        ));
        launch.environment.insert("IDS".into(), self.0.display().to_string());
        launch
    }

    fn ids(&self) -> Vec<String> {
        let read = || fs::read_to_string(&self.0).unwrap_or_default();
        wait_until("the processes have started", || read().lines().count() == 3);
        read().lines().map(String::from).collect()
    }

    fn living(&self) -> usize {
        self.ids().iter().filter(|id| is_alive(id)).count()
    }
}

fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

struct Application {
    client: Client,
    watch: Watch,
    attempt: AttemptId,
    master: Master,
    nodes: Vec<Node>,
}

impl Application {
    async fn start(cluster: &Cluster) -> Self {
        let client = client_of(cluster, "ann");
        let submission = submission(&client, stand_in_master(cluster, "")).await;
        let attempt = submission.id.attempt(1);
        client.submit(submission).await.expect("the application is accepted");
        Self::register(cluster, client.watch(attempt.application), client, attempt).await
    }

    async fn next_attempt(self, cluster: &Cluster) -> Self {
        let attempt = self.attempt.application.attempt(self.attempt.number + 1);
        Self::register(cluster, self.watch, self.client, attempt).await
    }

    async fn register(cluster: &Cluster, watch: Watch, client: Client, attempt: AttemptId) -> Self {
        let (master, registered) = play_master(cluster, attempt).await;
        Self { client, watch, attempt, master, nodes: registered.nodes }
    }

    async fn event(&mut self) -> Event {
        self.master.next_event().await.expect("the session lasts")
    }

    async fn launch_on(&mut self, hosts: Vec<String>, launch: Launch) -> Grant {
        self.master.ask(Ask { resources: SMALL, hosts, ..Ask::default() }).await;
        let Event::Granted(grant) = self.event().await else { panic!("the ask was not granted") };
        self.master.start(grant.container, launch).await;
        grant
    }

    async fn completion(&mut self) -> Completion {
        let Event::Completed(completion) = self.event().await else {
            panic!("no container completed")
        };
        completion
    }

    async fn run(&mut self, launch: Launch) -> Completion {
        self.launch_on(Vec::new(), launch).await;
        self.completion().await
    }
}

/// Which NodeManager of `howdah up` this is: they have ascending addresses.
fn daemon_of(nodes: &[Node], node: &Node) -> String {
    format!("nodemanager-{}", nodes.iter().filter(|other| other.ip < node.ip).count())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_container_gets_its_files_and_words_unchanged_and_the_watcher_gets_the_result() {
    let cluster = Cluster::start(&ONE_NODE);
    let script = "#!/bin/sh\nprintf '%s|' \"$1\" \"$WORDS\" \"$USER\" \"$CONTAINER_ID\" \"$(howdah dfs -cat /tmp/data)\" \
                  \"$(cat in/put)\" > \"$2\"; echo \"$LOCAL_DIRS\" > \"$2.dirs\"\n";
    cluster.put("/tmp/script", script);
    cluster.put("/tmp/data", "data");
    let mut application = Application::start(&cluster).await;
    let (words, out) = ("$HOME `id` 'a' \"b\"; c", cluster.scratch().join("out"));
    let file = |name: &str, path: &str| LocalFile {
        name: name.into(),
        path: path.into(),
        ..LocalFile::default()
    };
    let launch = Launch {
        command: vec!["./run".into(), words.into(), out.display().to_string()],
        environment: [("WORDS".into(), words.into())].into(),
        files: vec![file("run", "/tmp/script"), file("in/put", "/tmp/data")],
        hadoop: None,
    };
    let Completion { container, exit_status, diagnostics } = application.run(launch).await;
    assert_eq!(exit_status, 0, "{diagnostics}");
    assert_eq!(
        fs::read_to_string(&out).unwrap(),
        format!("{words}|{words}|ann|{container}|data|data|")
    );
    let folder = fs::read_to_string(out.with_extension("dirs")).unwrap();
    let folder = Path::new(folder.trim());
    assert!(folder.exists());

    let Application { master, mut watch, client, attempt, .. } = application;
    master.report(0.5, "half".into()).await;
    while watch.next().await.unwrap().status != "half" {}
    master.finish(State::Succeeded, "done".into(), "counters".into()).await.unwrap();
    let report = watch.end().await.unwrap();
    assert_eq!(
        (report.state(), &*report.diagnostics, &report.status[..]),
        (State::Succeeded, "done", &b"counters"[..])
    );
    let seen_by_hadoop = client.hadoop_report(attempt.application).await.unwrap();
    assert_eq!(
        seen_by_hadoop.final_application_status(),
        hadoop::FinalApplicationStatusProto::AppSucceeded
    );
    wait_until("the application's folder is gone", || !folder.exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_for_a_container_to_fail_is_explained() {
    let cluster = Cluster::start(&ONE_NODE);
    cluster.put("/tmp/private", "secret");
    cluster.dfs(&["-chmod", "600", "/tmp/private"]);
    cluster.put("/tmp/public", "news");
    let with_file = |name: &str, path: &str, modified_ms| Launch {
        files: vec![LocalFile {
            name: name.into(),
            path: path.into(),
            modified_ms,
            ..LocalFile::default()
        }],
        ..shell("true")
    };
    // `tail` holds on to a line until it ends, and this one does not.
    let hog = shell("(head -c 100000000 /dev/zero; sleep 600) | tail -n 1");
    let cases = [
        (shell("echo first >&2; echo last >&2; exit 7"), 7, "Last lines of stderr:\nfirst\nlast"),
        (shell("kill -KILL $$"), 137, "signal 9"),
        (
            Launch { command: vec!["no-such-program".into()], ..Launch::default() },
            127,
            "cannot run \"no-such-program\"",
        ),
        (
            with_file("a", "/tmp/missing", None),
            exit_status::NOT_STARTED,
            "cannot fetch /tmp/missing",
        ),
        (with_file("a", "/tmp/private", None), exit_status::NOT_STARTED, "Permission denied"),
        (with_file("a", "/tmp/public", Some(1)), exit_status::NOT_STARTED, "it has changed"),
        (
            with_file("../a", "/tmp/public", None),
            exit_status::NOT_STARTED,
            "inside the work folder",
        ),
        (hog, exit_status::OVER_MEMORY, "over its limit of 64 MB"),
    ];
    let mut application = Application::start(&cluster).await;
    for (launch, status, explanation) in cases {
        let completion = application.run(launch).await;
        assert!(
            completion.exit_status == status && completion.diagnostics.contains(explanation),
            "{completion:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_applications_are_refused_or_fail_with_the_cause() {
    let cluster = Cluster::start(&ONE_NODE);
    let client = Client::new(&cluster.conf()).unwrap();
    let failing = submission(&client, shell("echo \"trouble in $CONTAINER_ID\" >&2; exit 3")).await;
    let refusal = async |submission| client.submit(submission).await.unwrap_err().to_string();
    assert!(
        refusal(Submission { queue: "etl".into(), ..failing.clone() })
            .await
            .contains("no queue named \"etl\"")
    );
    let huge = Submission { master_resources: Resources::new(1 << 40, 1), ..failing.clone() };
    assert!(refusal(huge).await.contains("no node can ever hold"));
    assert!(
        client.watch(failing.id).next().await.unwrap_err().to_string().contains("does not know")
    );

    client.submit(failing.clone()).await.unwrap();
    let report = client.watch(failing.id).end().await.unwrap();
    assert_eq!(report.state(), State::Failed);
    let last_words = format!("trouble in {}", failing.id.attempt(2).master_container());
    assert!(report.diagnostics.ends_with(&last_words), "{}", report.diagnostics);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_process_outlives_its_container() {
    let cluster = Cluster::start(&ONE_NODE);
    let mut application = Application::start(&cluster).await;
    let [exited, stopped, killed] =
        ["exited", "stopped", "killed"].map(|name| Family::new(&cluster, name));

    assert_eq!(application.run(exited.launch("exit 0")).await.exit_status, 0);
    assert_eq!(exited.living(), 0);

    let orphan = cluster.scratch().join("orphan");
    let mut kills_its_keeper = shell(r#"sleep 600 & echo $! > "$0"; kill -KILL $PPID; wait"#);
    kills_its_keeper.command.push(orphan.display().to_string());
    assert_eq!(application.run(kills_its_keeper).await.exit_status, 137);
    wait_until("the orphan is gone", || !is_alive(fs::read_to_string(&orphan).unwrap().trim()));

    let grant = application.launch_on(Vec::new(), stopped.launch("wait")).await;
    assert_eq!(stopped.living(), 3);
    application.master.stop(grant.container).await;
    assert_eq!(application.completion().await.exit_status, exit_status::STOPPED_BY_MASTER);
    assert_eq!(stopped.living(), 0);

    application.launch_on(Vec::new(), killed.launch("wait")).await;
    assert_eq!(killed.living(), 3);
    let id = application.attempt.application;
    let stranger = client_of(&cluster, "bob");
    assert!(stranger.kill(id).await.unwrap_err().to_string().contains("bob may not kill"));
    application.client.kill(id).await.unwrap();
    let report = application.watch.end().await.unwrap();
    assert_eq!((report.state(), &*report.diagnostics), (State::Killed, "Killed by ann"));
    assert!(application.master.next_event().await.is_err());
    wait_until("the killed application's processes are gone", || killed.living() == 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_nodemanager_leaves_no_process_and_the_master_is_told() {
    let cluster = Cluster::start(&TWO_NODES);
    let mut application = Application::start(&cluster).await;
    let master_node = application.watch.next().await.unwrap().master_node.unwrap();
    let nodes = application.nodes.clone();
    let (with_master, others): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| node.id == master_node);
    let family = Family::new(&cluster, "family");
    let grant = application.launch_on(vec![others[0].id.host.clone()], family.launch("wait")).await;
    assert_eq!((&grant.node, grant.locality(), family.living()), (others[0], Locality::Host, 3));

    cluster.kill(&daemon_of(&nodes, others[0]));
    assert_eq!(application.event().await, Event::NodeLost(grant.node.id.clone()));
    assert_eq!(application.completion().await.exit_status, exit_status::ABORTED);
    wait_until("the node's processes are gone", || family.living() == 0);
    let Event::NodeAdded(back) = application.event().await else { panic!("no node came back") };
    assert!(back.id == grant.node.id && back.incarnation != grant.node.incarnation);

    cluster.kill(&daemon_of(&nodes, with_master[0]));
    application.next_attempt(&cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_nodemanager_is_written_off_and_rejoins_empty() {
    let cluster = Cluster::start(&[
        "--datanodes",
        "1",
        NO_SANDBOX,
        "-D",
        "yarn.nm.liveness-monitor.expiry-interval-ms=4000",
    ]);
    let mut application = Application::start(&cluster).await;
    let family = Family::new(&cluster, "family");
    application.launch_on(Vec::new(), family.launch("wait")).await;
    assert_eq!(family.living(), 3);

    let signal = |pid: Pid, signal| kill_process(pid, signal).unwrap();
    signal(cluster.pid("nodemanager-0"), Signal::STOP);
    let news = application.master.next_event().await;
    signal(cluster.pid("nodemanager-0"), Signal::CONT);
    assert!(matches!(news, Ok(Event::NodeLost(_))), "{news:?}");
    application.next_attempt(&cluster).await;
    assert_eq!(family.living(), 0);
}
