//! Whose rights an application has, and who may see and change it.

use std::fs;

use howdah_config::keys;
use howdah_security::{Identifier, Token, TokenFile, TokenId};
use howdah_yarn_client::wire::{
    Acl, ApplicationId, HadoopLaunch, Launch, Report, State, Submission,
};
use howdah_yarn_client::{Client, Error, Fleet, Master};
use serde_json::{Value, json};

use crate::harness::{Cluster, assert_has, wait_until};
use crate::yarn::{NO_SANDBOX, client_of, play_master, secret_of, stand_in_master, submission};
use crate::yarn_cli::Rest;

const FAILED: i32 = 255;

fn start(flags: &[&str]) -> Cluster {
    Cluster::start(&[&["--datanodes", "1", NO_SANDBOX], flags].concat())
}

async fn submit(cluster: &Cluster, change: impl FnOnce(&mut Submission)) -> ApplicationId {
    let ann = client_of(cluster, "ann");
    let mut submission = submission(&ann, stand_in_master(cluster, "")).await;
    change(&mut submission);
    let id = submission.id;
    ann.submit(submission).await.expect("the application is accepted");
    id
}

async fn report_for(cluster: &Cluster, user: &str, id: ApplicationId) -> Report {
    client_of(cluster, user).watch(id).next().await.expect("a report")
}

#[track_caller]
fn assert_denied<T>(result: Result<T, Error>, reason: &str) {
    match result.map(drop) {
        Err(Error::Denied(given)) => assert_has(&given, &[reason]),
        other => panic!("it was not denied: {other:?}"),
    }
}

fn id_of(token: &Token) -> TokenId {
    Identifier::decode(&token.identifier).expect("an identifier").id
}

fn assert_audited(cluster: &Cluster, parts: &[&str]) {
    let log = || fs::read_to_string(cluster.dir().join("logs/resourcemanager-0.log"));
    let is_it = |line: &str| line.contains("audit") && parts.iter().all(|part| line.contains(part));
    wait_until(&format!("{parts:?} is audited"), || log().expect("a log").lines().any(is_it));
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_without_a_token_is_answered() {
    let cluster = start(&[]);
    let mut conf = cluster.conf();
    conf.unset(keys::DEFAULT_TOKEN_FILE);
    let (client, id) = (Client::new(&conf).unwrap(), submit(&cluster, |_| ()).await);
    assert_denied(client.new_application().await, "credential");
    assert_denied(client.watch(id).next().await, "credential");
    assert_denied(Fleet::new(&conf).unwrap().survey().await, "credential");
    let rest = Rest::of(&cluster, None);
    rest.refuses("GET /apps?user.name=ann", Value::Null, 401, "give a token").await;
    assert_has(&cluster.line_as("bob", "yarn node -drain 127.0.0.10").failure(FAILED), &["admin"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_is_open_only_to_its_user_its_acls_and_administrators() {
    let cluster = start(&["-Dyarn.scheduler.capacity.root.acl_administer_queue=dee"]);
    let acls = |it: &mut Submission| {
        (it.viewers, it.modifiers) = (Acl::parse("viewer"), Acl::parse("modifier"));
    };
    let id = submit(&cluster, acls).await;
    let (master, _) = play_master(&cluster, id.attempt(1)).await;
    master.report(0.5, "private".into()).await;
    let mut watch = client_of(&cluster, "ann").watch(id);
    while watch.next().await.unwrap().status != "private" {}

    for user in ["viewer", "modifier", "dee"] {
        assert_eq!(report_for(&cluster, user, id).await.status, "private", "{user}");
    }
    let seen = report_for(&cluster, "bob", id).await;
    assert_eq!((&*seen.user, seen.state()), ("ann", State::Running));
    assert!(seen.status.is_empty() && seen.master_node.is_none(), "{seen:?}");
    let fleet = Fleet::new(&cluster.conf_of("bob")).unwrap();
    assert_eq!(fleet.applications().await.unwrap(), [seen]);
    assert_denied(fleet.containers(id).await, "bob may not see");
    assert_denied(fleet.attempts(id).await, "bob may not see");
    let rest = Rest::of(&cluster, Some("bob"));
    assert_eq!(rest.get(&format!("/apps/{id}")).await["app"]["amContainerLogs"], Value::Null);
    rest.refuses(&format!("GET /apps/{id}/appattempts"), Value::Null, 403, "bob may not").await;
    let (kill, killed) =
        (format!("PUT /apps/{id}/state?user.name=ann"), json!({"state": "KILLED"}));
    rest.refuses(&kill, killed, 403, "bob may not kill").await;

    for user in ["bob", "viewer"] {
        let client = client_of(&cluster, user);
        assert_denied(client.kill(id).await, "may not kill");
        assert_denied(client.set_priority(id, 9).await, "may not change");
        assert_denied(client.move_to_queue(id, "default").await, "may not move");
    }
    client_of(&cluster, "dee").set_priority(id, 1).await.unwrap();
    client_of(&cluster, "modifier").kill(id).await.unwrap();
    assert_eq!(report_for(&cluster, "viewer", id).await.diagnostics, "Killed by modifier");
    assert_eq!(report_for(&cluster, "bob", id).await.diagnostics, "");
    assert_audited(&cluster, &["ann", "submit", &id.to_string(), "true"]);
    assert_audited(&cluster, &["bob", "kill", &id.to_string(), "false"]);
    assert_audited(&cluster, &["modifier", "kill", &id.to_string(), "true"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_takes_only_its_submitters_and_an_id_only_its_holder() {
    let cluster = start(&[
        "-Dyarn.scheduler.capacity.root.queues=default,etl",
        "-Dyarn.scheduler.capacity.root.acl_submit_applications=",
        "-Dyarn.scheduler.capacity.root.default.acl_submit_applications=*",
        "-Dyarn.scheduler.capacity.root.etl.acl_submit_applications=bob",
    ]);
    let [ann, bob] = ["ann", "bob"].map(|user| client_of(&cluster, user));
    let anns = submission(&ann, stand_in_master(&cluster, "")).await;
    assert_has(&bob.submit(anns.clone()).await.unwrap_err().to_string(), &["another user"]);
    let in_etl = Submission { queue: "etl".into(), ..anns.clone() };
    assert_denied(ann.submit(in_etl.clone()).await, "ann may not submit to the queue root.etl");
    ann.submit(anns.clone()).await.unwrap();
    assert_denied(ann.move_to_queue(anns.id, "etl").await, "ann may not submit");
    bob.submit(Submission { id: bob.new_application().await.unwrap(), ..in_etl }).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_masters_own_secret_opens_its_session() {
    let cluster = start(&[]);
    let (first, second) = (submit(&cluster, |_| ()).await, submit(&cluster, |_| ()).await);
    secret_of(&cluster, first.attempt(1));
    let conf = cluster.conf_of("ann");
    for secret in [String::new(), secret_of(&cluster, second.attempt(1))] {
        let registered = Master::register_with(&conf, first.attempt(1), secret);
        assert_has(&registered.await.err().unwrap().to_string(), &["not the master"]);
    }
    play_master(&cluster, first.attempt(1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_has_a_token_of_its_own_for_as_long_as_it_runs() {
    let cluster = start(&[]);
    let (anns, copy) =
        (cluster.credential_of("ann").token().unwrap(), cluster.scratch().join("copy"));
    let mut passed_on = TokenFile::for_site(&anns, &cluster.conf());
    passed_on.tokens.insert("spare".into(), anns.labelled("SPARE", ""));
    let script = format!(
        "cp $HADOOP_TOKEN_FILE_LOCATION {0}.new; mv {0}.new {0}; exec sleep 600",
        copy.display()
    );
    let hadoop = Some(HadoopLaunch { credentials: passed_on.encode(), shuffle_key: None });
    let master = Launch { command: vec![script], hadoop, ..Launch::default() };
    let id = submit(&cluster, |it| it.master = master).await;
    wait_until("the master has copied its tokens", || copy.exists());
    let held = TokenFile::load(&copy).unwrap();
    assert!(held.tokens.values().all(|token| token.password != anns.password));

    let mut conf = cluster.conf();
    conf.set(keys::DEFAULT_TOKEN_FILE, copy.display());
    let as_the_job = Client::new(&conf).unwrap();
    cluster.kill("resourcemanager-0");
    as_the_job.set_priority(id, 1).await.unwrap();
    let is_listed = || cluster.line("token list").success().contains(&id.to_string());
    assert!(is_listed());
    assert_has(&cluster.line_as("ann", "dfs -ls /system/yarn").failure(1), &["Permission denied"]);

    wait_until("the node is back", || cluster.line("yarn node -list").stdout.contains("Nodes:1"));
    client_of(&cluster, "ann").kill(id).await.unwrap();
    wait_until("the token is revoked", || !is_listed());
    cluster.dfs(&["-ls", &format!("/tmp/logs/ann/{id}/*")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn revoking_the_submitters_token_ends_the_application() {
    let cluster = start(&[]);
    let id = submit(&cluster, |_| ()).await;
    secret_of(&cluster, id.attempt(1));
    let anns = id_of(&cluster.credential_of("ann").token().unwrap());
    cluster.line(&format!("token revoke {anns}")).success();
    let report = Client::new(&cluster.conf()).unwrap().watch(id).end().await.unwrap();
    assert_eq!(report.state(), State::Killed);
    assert_has(&report.diagnostics, &["its token is no longer good"]);
}

#[test]
fn nobody_can_make_or_read_another_users_folders() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let [history, staging] =
        [keys::JOB_HISTORY_DIR, keys::JOB_STAGING_DIR].map(|key| cluster.conf().get(key).unwrap());
    let bob = |line: String| cluster.line_as("bob", &line);
    wait_until("bob has come first", || bob(format!("dfs -mkdir {staging}/ann")).code == Some(0));
    bob(format!("dfs -chmod 777 {staging}/ann")).success();
    cluster.put("/tmp/in", "a line\n");
    let log = cluster.line_as("ann", "example wordcount /tmp/in /tmp/out");
    assert_eq!(log.code, Some(0), "{}", log.stderr);
    for root in [&*history, &staging, "/tmp/logs", "/user"] {
        assert_eq!(cluster.dfs(&["-stat", "%u", &format!("{root}/ann")]), "ann\n");
        assert_has(&bob(format!("dfs -ls {root}/ann")).failure(1), &["Permission denied"]);
    }
    for root in [&*history, "/tmp/logs"] {
        assert_has(&bob(format!("dfs -mkdir {root}/cy")).failure(1), &["Permission denied"]);
    }

    // A record that bob copies is taken for his own job, and one that he leaves with ann for none.
    let record = cluster.dfs(&["-ls", "-C", &format!("{history}/ann/*.record")]);
    cluster.dfs(&["-mkdir", &format!("{history}/bob")]);
    for (user, job) in [("bob", "job_1_0001"), ("ann", "job_1_0002")] {
        let copy = format!("{history}/{user}/{job}.record");
        cluster.dfs(&["-cp", record.trim(), &copy]);
        cluster.dfs(&["-chown", "bob", &copy]);
    }
    assert_has(&cluster.line("job -history job_1_0001").success(), &["User: bob"]);
    assert_has(&cluster.line("job -history job_1_0002").failure(FAILED), &["Could not find"]);
}
