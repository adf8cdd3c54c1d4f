//! What a job can and cannot do on its node.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

const FORBIDDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/security/forbidden.sh");
const ACTS: usize = 31;

fn start(flags: &[&str]) -> Cluster {
    let mut cluster = Cluster::stopped();
    // Stands in for `/var/run/secrets`, where a test may not write.
    let account = cluster.scratch().join("account");
    fs::write(&account, "token").expect("a file");
    let hidden = format!("-Dhowdah.nodemanager.sandbox.hidden={}", account.display());
    let own = ["--datanodes", "1", "-Dyarn.nodemanager.resource.cpu-vcores=2", &hidden];
    cluster.restart(&[&own, flags].concat());
    cluster.put("/tmp/in", "a line that is in one block\n");
    cluster
}

/// Runs a job of one map over `/tmp/in`, and gives its log.
#[track_caller]
fn stream(cluster: &Cluster, user: &str, options: &[&str]) -> String {
    let output = format!("/tmp/{user}");
    let mut command = cluster.command(&["streaming", "-Dmapreduce.job.maps=1"]);
    command.args(options).args(["-input", "/tmp/in", "-output", &output]);
    let Outcome { code, stderr, .. } = Outcome::of(cluster.act_as(user, &mut command), b"");
    assert_eq!(code, Some(0), "{stderr}");
    stderr
}

/// Starts a job of ann's that waits with its map output on the node, and gives its id.
fn hold(cluster: &Cluster, options: &[&str]) -> String {
    let job =
        ["-background", "-file", FORBIDDEN, "-mapper", "cat", "-reducer", "forbidden.sh hold"];
    let log = stream(cluster, "ann", &[options, &job].concat());
    let id = log.split_whitespace().find(|word| word.starts_with("job_")).expect("a job id");
    wait_until("the reducer waits", || {
        cluster.line(&format!("job -counter {id} Forbidden held")).stdout.trim() == "1"
    });
    id.into()
}

/// The verdict on each act of `forbidden.sh`, as bob.
fn verdicts(cluster: &Cluster) -> BTreeMap<String, String> {
    cluster.put("/tmp/private", "words");
    cluster.dfs(&["-chmod", "600", "/tmp/private"]);
    hold(cluster, &[]);
    let mut grep = cluster.program("grep");
    grep.args(["-rlF", "in one block"]).arg(cluster.dir().join("datanode-0"));
    let blocks = Outcome::of(&mut grep, b"").success();
    let mapper = format!(
        "forbidden.sh victim=ann block={} key={} account={} hdfs=/tmp/private",
        blocks.lines().next().expect("a block file"),
        cluster.dir().join("keys/namenode/token.key").display(),
        cluster.scratch().join("account").display(),
    );
    stream(cluster, "bob", &["-file", FORBIDDEN, "-mapper", &mapper, "-reducer", "NONE"]);
    let lines = cluster.dfs(&["-cat", "/tmp/bob/part-00000"]);
    let pairs = lines.lines().filter_map(|line| line.split_once('\t'));
    let verdicts: BTreeMap<_, _> =
        pairs.map(|(act, verdict)| (act.into(), verdict.into())).collect();
    assert_eq!(verdicts.len(), ACTS, "{lines}");
    verdicts
}

#[test]
fn each_forbidden_act_is_refused() {
    let mut verdicts = verdicts(&start(&[]));
    verdicts.retain(|_, verdict| verdict != "refused");
    assert_eq!(verdicts, BTreeMap::new());
}

#[test]
fn each_forbidden_act_on_the_node_is_possible_without_the_sandbox() {
    let mut verdicts = verdicts(&start(&["-Dhowdah.nodemanager.sandbox=off"]));
    verdicts.retain(|_, verdict| verdict != "allowed");
    assert_eq!(verdicts, [("read-other-hdfs".into(), "refused".into())].into());
}

#[test]
fn a_task_has_a_token_of_its_own_and_no_word_of_anyone_elses() {
    let cluster = start(&[]);
    let mapper = "sh -c 'cat > /dev/null; env; cat $HADOOP_CONF_DIR/*.xml; \
                  cksum < $HADOOP_TOKEN_FILE_LOCATION; howdah dfs -touchz /tmp/made'";
    stream(&cluster, "bob", &["-mapper", mapper, "-reducer", "NONE"]);
    assert_eq!(cluster.dfs(&["-stat", "%u", "/tmp/made"]), "bob\n");
    let seen = cluster.dfs(&["-cat", "/tmp/bob/part-00000"]);
    assert_has(&seen, &["/container_tokens"]);
    let submitters = fs::read(cluster.token_file_of("bob").unwrap()).unwrap();
    let sum = Outcome::of(&mut cluster.program("cksum"), &submitters).success();
    for secret in
        ["bob.token", "/keys/", "HOWDAH_MASTER_SECRET", "HOWDAH_WORKER_SECRET", sum.trim()]
    {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
}

#[test]
fn live_logs_are_open_to_viewers_and_administrators() {
    let cluster = start(&[]);
    let id = hold(&cluster, &["-Dmapreduce.job.acl-view-job=vera"]).replace("job", "application");
    let line = format!("yarn logs -applicationId {id}");
    for reader in
        [cluster.line(&line), cluster.line_as("ann", &line), cluster.line_as("vera", &line)]
    {
        assert_has(&reader.success(), &["LogAggregationType: LOCAL"]);
    }
    let stranger = cluster.line_as("bob", &line);
    assert!(stranger.code != Some(0) && stranger.stdout.is_empty(), "{stranger:?}");
}

#[test]
fn a_job_runs_where_the_cluster_encrypts() {
    let cluster = start(&["-Dhowdah.security.encryption=true"]);
    let mapper = "sh -c 'cat; echo $HOWDAH_MASTER_AUTHORITY'";
    stream(&cluster, "bob", &["-mapper", mapper, "-reducer", "cat"]);
    assert_has(
        &cluster.dfs(&["-cat", "/tmp/bob/part-00000"]),
        &["in one block", "BEGIN CERTIFICATE"],
    );
}

#[test]
fn pythons_multiprocessing_works_from_a_script_outside_the_job() {
    let cluster = start(&[]);
    let script = cluster.scratch().join("pool.py");
    let text = "import multiprocessing, sys\n\
                if __name__ == '__main__':\n    \
                for method in 'fork', 'spawn', 'forkserver':\n        \
                with multiprocessing.get_context(method).Pool(2) as pool:\n            \
                print(sum(pool.map(abs, [-1, -2])))\n    \
                sys.stdin.read()\n";
    fs::write(&script, text).unwrap();
    stream(
        &cluster,
        "bob",
        &["-mapper", &format!("python3 {}", script.display()), "-reducer", "NONE"],
    );
    assert_eq!(cluster.dfs(&["-cat", "/tmp/bob/part-00000"]), "3\t\n".repeat(3));
}
