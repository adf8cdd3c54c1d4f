//! What a NodeManager does around a container: its files, its limits, its logs and the node's health.
//! Each script runs as the only container of an application.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use howdah_hdfs_client::{FileSystem, Path};
use howdah_yarn_client::wire::{
    ApplicationId, HadoopLaunch, Launch, LocalFile, NodeStatus, Report, Resources, State,
    Submission, Unpack,
};
use howdah_yarn_client::{Client, Fleet};
use rustix::process::{Signal, kill_process};
use tokio::runtime::Runtime;

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

const QUICK_CHECKS: &str = "yarn.nodemanager.disk-health-checker.interval-ms=50";

/// A cluster of one worker.
struct Node {
    cluster: Cluster,
    runtime: Runtime,
}

impl Node {
    fn start(settings: &[&str]) -> Self {
        Self::start_in(Cluster::stopped(), settings)
    }

    fn start_in(mut cluster: Cluster, settings: &[&str]) -> Self {
        let definitions = settings.iter().flat_map(|setting| ["-D", setting]);
        cluster.restart(&["--datanodes", "1"].into_iter().chain(definitions).collect::<Vec<_>>());
        Self { cluster, runtime: Runtime::new().expect("threads") }
    }

    fn submit(&self, user: &str, master: Launch) -> ApplicationId {
        self.runtime.block_on(async {
            let client = Client::new(&self.cluster.conf_of(user)).expect("a client");
            let id = client.new_application().await.expect("an id");
            let submission = Submission {
                id,
                queue: "default".into(),
                max_attempts: 1,
                master_resources: Resources::new(64, 0),
                master,
                ..Submission::default()
            };
            client.submit(submission).await.expect("the application is accepted");
            id
        })
    }

    fn end_of(&self, id: ApplicationId) -> Report {
        let end = async { Client::new(&self.cluster.conf())?.watch(id).end().await };
        self.runtime.block_on(end).expect("a final report")
    }

    /// The application's diagnostics, which end with what the launch wrote to standard error.
    fn run(&self, user: &str, launch: Launch) -> String {
        self.end_of(self.submit(user, launch)).diagnostics
    }

    /// Returns once `script` has run, and leaves its container sleeping.
    fn keep_running(&self, user: &str, script: &str) -> ApplicationId {
        let id = self.submit(user, shell(&format!("{script}; touch ready; exec sleep 600")));
        let container = id.attempt(1).master_container();
        let work = format!("nodemanager-0/local/usercache/{user}/appcache/{id}/{container}");
        let mark = self.cluster.dir().join(work).join("ready");
        wait_until("the script has run", || mark.exists());
        id
    }

    fn status(&self) -> NodeStatus {
        let survey = async { Fleet::new(&self.cluster.conf())?.survey().await };
        self.runtime.block_on(survey).expect("a survey").nodes.remove(0)
    }

    fn get(&self, target: &str) -> String {
        let node = self.status().node;
        let mut stream =
            TcpStream::connect(format!("{}:{}", node.ip, node.http_port)).expect("a server");
        write!(stream, "GET {target} HTTP/1.0\r\n\r\n").expect("a request");
        let mut reply = String::new();
        stream.read_to_string(&mut reply).expect("a reply");
        reply
    }

    fn logs(&self, user: &str, id: ApplicationId) -> Outcome {
        self.cluster.line_as(user, &format!("yarn logs -applicationId {id}"))
    }

    /// The bundles that HDFS has of an application of ann's.
    fn gathered(&self, id: ApplicationId) -> Vec<howdah_hdfs_client::FileStatus> {
        let list = async {
            let folder = Path::new(&format!("/tmp/logs/ann/{id}"))?;
            FileSystem::new(&self.cluster.conf())?.list(&folder).await
        };
        let files = self.runtime.block_on(list).unwrap_or_default();
        files.into_iter().filter(|file| !file.path.name().starts_with('.')).collect()
    }

    fn local_logs(&self, id: ApplicationId) -> std::path::PathBuf {
        let container = id.attempt(1).master_container();
        self.cluster.dir().join(format!("nodemanager-0/logs/{id}/{container}"))
    }
}

fn shell(script: &str) -> Launch {
    Launch { command: ["sh", "-c", script].map(String::from).into(), ..Launch::default() }
}

fn file(name: &str, path: &str) -> LocalFile {
    LocalFile { name: name.into(), path: path.into(), ..LocalFile::default() }
}

#[test]
fn a_hadoop_launch_gets_folders_archives_tokens_and_a_configuration() {
    let node = Node::start(&[]);
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    let mut header = tar::Header::new_gnu();
    header.set_size(7);
    archive.append_data(&mut header, "lib/word", &b"packed\n"[..]).unwrap();
    node.cluster.put("/tmp/a.tgz", archive.into_inner().unwrap().finish().unwrap());
    node.cluster.dfs(&["-mkdir", "-p", "/tmp/folder/inner"]);
    node.cluster.put("/tmp/folder/inner/word", "nested\n");
    let command = "{ cat $WORDS; head -c 4 $HADOOP_TOKEN_FILE_LOCATION; ls {{HADOOP_CONF_DIR}}; pwd; } \
                   1><LOG_DIR>/Master.stderr; exit 9";
    let launch = Launch {
        command: vec![command.into()],
        environment: [("WORDS".into(), "{{PWD}}/env/lib/word a/b/inner/word".into())].into(),
        files: vec![
            LocalFile { unpack: Unpack::All.into(), ..file("env", "hdfs://howdah:8020/tmp/a.tgz") },
            file("a/b", "/tmp/folder"),
        ],
        hadoop: Some(HadoopLaunch::default()),
    };
    let expected = [
        "Exit code 9",
        "packed\nnested\nHDTS",
        "container-log4j.properties\ncore-site.xml",
        "/usercache/ann/appcache/application_",
    ];
    assert_has(&node.run("ann", launch), &expected);
}

#[test]
fn a_public_file_is_fetched_once_for_all_who_may_still_read_it() {
    let node = Node::start(&[]);
    node.cluster.dfs(&["-mkdir", "/shelf"]);
    node.cluster.put("/shelf/book", "first");
    let launch = Launch {
        files: vec![LocalFile { public: true, ..file("book", "/shelf/book") }],
        ..shell("cat book >&2; readlink book >&2; exit 1")
    };
    let seen_by = |user| node.run(user, launch.clone()).rsplit_once('\n').unwrap().1.to_owned();
    let copy = seen_by("ann");
    assert!(copy.starts_with("first") && copy.contains("/local/filecache/"), "{copy}");
    assert_eq!(seen_by("bob"), copy);
    assert_has(&node.get("/metrics"), &["howdah_nodemanager_cache_hits_total 1\n"]);

    node.cluster.dfs(&["-rm", "/shelf/book"]);
    node.cluster.put("/shelf/book", "second");
    assert!(seen_by("bob").starts_with("second"));
    node.cluster.dfs(&["-chmod", "700", "/shelf"]);
    assert_has(&node.run("bob", launch), &["Permission denied"]);
}

#[test]
fn a_container_cannot_alter_a_public_file_nor_read_one_that_it_did_not_list() {
    let node = Node::start(&[]);
    node.cluster.put("/tmp/book", "first");
    let script = "chmod u+w book; echo more >> book; rm $(readlink book); cat book >&2; readlink book >&2; exit 1";
    let book = LocalFile { public: true, ..file("book", "/tmp/book") };
    let words = node.run("ann", Launch { files: vec![book], ..shell(script) });
    let (_, copy) = words.rsplit_once("\nfirst").expect("the file is unchanged");
    assert_eq!(fs::read(copy).unwrap(), b"first");
    assert_has(&node.run("bob", shell(&format!("cat {copy}"))), &["Permission denied"]);
}

#[test]
fn a_hidden_file_cannot_be_fetched_by_the_node_either() {
    let node = Node::start(&[]);
    let path = format!("file:{}", node.cluster.dir().join("keys/token").display());
    let launch = Launch { files: vec![file("token", &path)], ..shell("true") };
    assert_has(&node.run("ann", launch), &["is hidden from jobs"]);
}

#[test]
fn forks_that_share_memory_are_not_charged_for_it_twice() {
    let node = Node::start(&[]);
    // Ten shells show 20 MB each, and hold it once. They live until they are old enough to count.
    let script = "big=$(head -c 20000000 /dev/zero | tr '\\0' x)
                  for n in 1 2 3 4 5 6 7 8 9; do (sleep 4; true) & done; wait; exit 5";
    let launch =
        Launch { command: ["bash", "-c", script].map(String::from).into(), ..Launch::default() };
    assert_has(&node.run("ann", launch), &["Exit code 5"]);
}

#[test]
fn a_process_that_left_its_session_does_not_outlive_a_killed_keeper() {
    let node = Node::start(&["howdah.nodemanager.sandbox=off"]);
    let script = "setsid sh -c 'echo $$ >&2; touch left; exec sleep 600' &
                  until [ -e left ]; do sleep 0.01; done; kill -KILL $PPID; wait";
    let diagnostics = node.run("ann", shell(script));
    let pid: u32 = diagnostics.lines().last().unwrap().parse().unwrap();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
    assert!(!stat.is_ok_and(|stat| !stat.contains(") Z ")));
}

#[test]
fn a_node_past_its_scratch_limit_kills_the_largest_application_and_heals() {
    let node = Node::start(&["howdah.nodemanager.scratch.limit=8m", QUICK_CHECKS]);
    let small = node.keep_running("ann", "head -c 1000000 /dev/urandom > data");
    let large = node.submit("bob", shell("head -c 20000000 /dev/urandom > data; exec sleep 600"));
    let report = node.end_of(large);
    assert_eq!(report.state(), State::Failed);
    assert_has(&report.diagnostics, &["the most of any application", "scratch limit of 8 MB"]);
    assert_has(&node.run("bob", shell("exit 4")), &["Exit code 4"]);
    assert!(node.status().applications.contains(&small));
}

#[test]
fn a_failing_script_or_folder_closes_the_node_until_it_is_mended() {
    let cluster = Cluster::stopped();
    let (script, complaint) =
        (cluster.scratch().join("check"), cluster.scratch().join("complaint"));
    fs::write(&script, "#!/bin/sh\nexec cat \"$0\" \"$(dirname \"$0\")/complaint\"\n").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(&complaint, "ERROR too hot\n").unwrap();
    let path = format!("yarn.nodemanager.health-checker.script.path={}", script.display());
    let often = "yarn.nodemanager.health-checker.interval-ms=50";
    let node = Node::start_in(cluster, &[&path, often, QUICK_CHECKS]);
    assert_eq!(node.status().trouble, "the health script says ERROR too hot");
    let waiting = node.submit("ann", shell("howdah --version && exit 4"));

    let local = node.cluster.dir().join("nodemanager-0/local");
    // The node makes a missing folder again, so this may take more than one try.
    wait_until("a file is in the folder's place", || {
        fs::remove_dir_all(&local).is_ok() && fs::write(&local, "").is_ok()
    });
    wait_until("the folder is noticed", || node.status().trouble.contains("cannot write in"));
    fs::write(&complaint, "").unwrap();
    wait_until("the script is content", || !node.status().trouble.contains("script"));
    assert_eq!(node.status().containers, 0);
    fs::remove_file(&local).unwrap();
    assert_has(&node.end_of(waiting).diagnostics, &["Exit code 4"]);
}

#[test]
fn logs_are_private_whether_live_or_gathered_and_long_ones_keep_their_end() {
    let node = Node::start(&["howdah.nodemanager.log.max-size=100k"]);
    let id = node.keep_running("ann", "seq 100000; echo '<b>' > $LOG_DIRS/own.log");
    let page = format!("/logs/{id}/{}/own.log", id.attempt(1).master_container());
    let get_as = |user| {
        let token = node.cluster.credential_of(user).token().expect("a token");
        node.get(&format!("{page}?delegation={}", token.to_url()))
    };
    assert_has(&get_as("ann"), &["200 OK", "text/plain", "\r\n\r\n<b>\n"]);
    assert_has(&get_as("bob"), &["403"]);
    assert_has(&node.get(&format!("{page}?user.name=ann")), &["401"]);
    assert_has(&node.logs("ann", id).success(), &["LOCAL", "LogContents:\n1\n2\n", "\n100000\n"]);
    assert_has(&node.logs("bob", id).stderr, &["bob may not see"]);

    node.cluster.line_as("ann", &format!("yarn application -kill {id}")).success();
    wait_until("the logs have left the node", || !node.local_logs(id).exists());
    let [bundle] = &node.gathered(id)[..] else { panic!("not one file") };
    assert_eq!((&*bundle.owner, bundle.mode, bundle.len >> 10), ("ann", 0o600, 100));
    let logs = node.logs("ann", id).success();
    assert_has(&logs, &["AGGREGATED", "LogBytesLeftOutAtStart:", "\n100000\n", "LogType:own.log"]);
    assert_has(
        &node.cluster.line_as("bob", &format!("dfs -cat {}", bundle.path)).stderr,
        &["Permission denied"],
    );
    assert_has(&node.cluster.dfs(&["-ls", "-d", "/tmp/logs"]), &["drwxr-xr-x"]);
}

#[test]
fn logs_reach_hdfs_after_a_stop_a_crash_and_an_outage() {
    let mut node = Node::start(&[]);
    let has_words = |node: &Node, id| {
        wait_until("the logs are in HDFS", || !node.gathered(id).is_empty());
        assert_has(
            &node.cluster.dfs(&["-cat", &node.gathered(id)[0].path.to_string()]),
            &["last words"],
        );
    };
    let crashed = node.keep_running("ann", "echo last words");
    node.cluster.kill("nodemanager-0");
    has_words(&node, crashed);

    let delayed = node.keep_running("ann", "echo last words");
    node.cluster.dfs(&["-chmod", "500", "/tmp/logs/ann"]);
    node.cluster.line(&format!("yarn application -kill {delayed}")).success();
    wait_until("a try has failed", || {
        node.get("/metrics").contains("gatherings_total{outcome=\"failed\"}")
    });
    node.cluster.dfs(&["-chmod", "700", "/tmp/logs/ann"]);
    has_words(&node, delayed);

    let drained = node.keep_running("ann", "echo last words");
    node.cluster.stop();
    // As when a pod goes, and its scratch space with it.
    fs::remove_dir_all(node.cluster.dir().join("nodemanager-0")).unwrap();
    node.cluster.restart(&[]);
    has_words(&node, drained);
}

#[test]
fn gathered_logs_expire_and_nothing_beside_them_does() {
    let node = Node::start(&["yarn.log-aggregation.retain-seconds=1"]);
    let id = node.end_of(node.submit("ann", shell("echo words"))).attempt.application;
    wait_until("the logs have left the node", || !node.local_logs(id).exists());
    node.cluster.dfs(&["-mkdir", "/tmp/logs/ann/notes"]);
    node.cluster.dfs(&["-touch", "-m", "-t", "20000101:000000", "/tmp/logs/ann/notes"]);
    wait_until("the logs have expired", || {
        !node.cluster.dfs(&["-ls", "/tmp/logs/ann"]).contains("application_")
    });
    assert_has(&node.cluster.dfs(&["-ls", "/tmp/logs/ann"]), &["notes"]);
    assert_has(&node.logs("ann", id).stderr, &["no such logs"]);
}

#[test]
fn a_node_that_has_no_resourcemanager_for_long_stops_everything() {
    let node = Node::start(&[
        "yarn.nm.liveness-monitor.expiry-interval-ms=4s",
        "howdah.nodemanager.resourcemanager.max-wait=1s",
    ]);
    let id = node.keep_running("ann", "echo $$ > $LOG_DIRS/pid");
    let pid = fs::read_to_string(node.local_logs(id).join("pid")).unwrap();
    kill_process(node.cluster.pid("resourcemanager-0"), Signal::STOP).unwrap();
    wait_until("the logs are in HDFS", || !node.gathered(id).is_empty());
    assert!(!fs::exists(format!("/proc/{}", pid.trim())).unwrap());
}

#[test]
fn a_jar_is_handed_to_java_with_hadoop_and_the_cluster_on_its_class_path() {
    let cluster = Cluster::stopped();
    let root = cluster.scratch();
    let java = "#!/bin/sh\nprintf '%s|' \"$CLASSPATH\" \"$@\"\n\
                for arg; do case $arg in -Dlog4j*) cat \"${arg#*file:}\";; esac; done; exit 3\n";
    for (name, text) in [
        ("jre/bin/java", java),
        ("hadoop/share/hadoop/common/a.jar", ""),
        ("cluster/conf/x", ""),
        ("job.jar", ""),
    ] {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
        fs::set_permissions(root.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = cluster.command(&["jar", "job.jar", "a b", "-D", "c=$d"]);
    command.env("JAVA_HOME", "jre").env("HADOOP_HOME", "hadoop");
    let Outcome { code, stdout, stderr } = Outcome::of(&mut command, b"");
    assert_eq!(code, Some(3), "{stderr}");
    let class_path = ["/cluster/conf:", "/hadoop/share/hadoop/common/*"];
    assert_has(&stdout, &class_path);
    assert_has(
        &stdout,
        &["|org.apache.hadoop.util.RunJar|job.jar|a b|-D|c=$d|", "log4j.rootLogger"],
    );
    assert_has(&cluster.line("jar missing.jar").failure(1), &["missing.jar does not exist"]);
}
