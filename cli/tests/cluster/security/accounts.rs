//! Tokens and users at the NameNode, `howdah token`, and the audit log.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use howdah_admin_client::accounts::{Error, IssueRequest, User};
use howdah_admin_client::{Accounts, Nameservice};
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_wire::exceptions::{ACCESS_CONTROL, INVALID_TOKEN};
use howdah_hdfs_wire::proto::*;
use howdah_security::{Credential, Identifier, Refusal, Token, TokenId, Verifier};
use serde_json::Value;

use crate::harness::{Cluster, assert_has, wait_until};

const SMALL: &[&str] = &["--datanodes", "1", "-Ddfs.replication=1"];

fn id_in(token: &Token) -> TokenId {
    Identifier::decode(&token.identifier).expect("an identifier").id
}

fn id_of(cluster: &Cluster, user: &str) -> TokenId {
    id_in(&cluster.credential_of(user).token().expect("a token"))
}

fn accounts(conf: &howdah_config::Configuration) -> Accounts {
    Accounts::new(Nameservice::new(conf).expect("the voters are named"))
}

fn client(cluster: &Cluster, token: &Token) -> FileSystem {
    let credential = Credential::of(token.clone()).expect("a delegation token");
    FileSystem::new(&cluster.conf()).expect("a client").as_caller(credential)
}

/// The exception that a call gets, if any.
async fn refusal(fs: &FileSystem, method: &str, request: impl prost::Message) -> Option<String> {
    fs.call::<()>(method, request).await.err().map(|error| format!("{error:?}"))
}

async fn stat(fs: &FileSystem, path: &str) -> Option<String> {
    refusal(fs, "getFileInfo", GetFileInfoRequestProto { src: path.into() }).await
}

#[track_caller]
fn assert_refused(refusal: Option<String>, class: &str) {
    assert_has(&refusal.expect("the call is refused"), &[class]);
}

#[test]
fn the_token_command_gives_each_user_their_own_and_a_revocation_cascades() {
    let cluster = Cluster::start(SMALL);
    let bob = id_of(&cluster, "bob");
    let mode = fs::metadata(cluster.scratch().join("bob.token")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    cluster.line_as("bob", "dfs -mkdir /user/bob").success();
    cluster.line_as("bob", "dfs -mkdir /user/alice").failure(1);

    let lent = cluster.line_as("bob", "token issue --lifetime 3650d --note lent --print").success();
    let lent = id_in(&Token::from_url(&lent).unwrap());
    let listed = cluster.line_as("bob", "token list").success();
    let rows: Vec<Vec<_>> = listed.lines().map(|row| row.split_whitespace().collect()).collect();
    let [_, own, derived] = &rows[..] else { panic!("{listed}") };
    assert_eq!((derived[4], derived[6], derived[7]), (&*bob.to_string(), own[6], "lent"));
    assert_has(
        &cluster.line_as("bob", &format!("token renew {bob} --lifetime 9d")).success(),
        &[own[6]],
    );
    assert!(!cluster.line(&format!("token renew {bob} --lifetime 9d")).success().contains(own[6]));

    for line in [
        "issue --user bob --print",
        "list --user bob",
        &format!("renew {bob}"),
        &format!("revoke {lent}"),
    ] {
        let refusal = cluster.line_as("alice", &format!("token {line}")).failure(1);
        assert!(refusal.contains("bob") || refusal.contains("another user's"), "{refusal}");
    }
    assert!(!cluster.line_as("alice", "token list").success().contains("bob"));
    assert_has(&cluster.line("token list").success(), &["alice", "bob"]);

    assert_has(&cluster.line(&format!("token revoke {bob}")).success(), &["with 1 derived"]);
    assert_has(&cluster.line_as("bob", "dfs -ls /").failure(1), &["revoked"]);
    assert_has(&cluster.line_as("bob", "token list").failure(1), &["revoked"]);
    assert_has(&cluster.line(&format!("token revoke {lent}")).failure(1), &["no token"]);
}

#[test]
fn admin_commands_need_an_administrator_even_with_permissions_off() {
    let cluster = Cluster::start(&[SMALL, &["--ha", "-Ddfs.permissions.enabled=false"]].concat());
    cluster.line_as("bob", "dfs -mkdir /anywhere").success();
    for line in [
        "dfsadmin -safemode enter",
        "dfsadmin -saveNamespace",
        "dfsadmin -setBalancerBandwidth 1",
        "dfsadmin -listOpenFiles",
        "dfsadmin -decommission localhost",
        "dfsadmin -discardOrphans",
        "haadmin -transitionToStandby nn0",
        "haadmin -transitionToStandby nn1",
        "balancer",
        "backup saved",
    ] {
        let outcome = cluster.line_as("bob", line);
        assert_ne!(outcome.code, Some(0), "{line}");
        assert_has(&(outcome.stdout + &outcome.stderr), &["denied"]);
    }
    assert_eq!(cluster.line("haadmin -getServiceState witness").success(), "witness\n");
}

#[tokio::test]
async fn declarations_and_revocations_reach_a_connection_that_is_open() {
    let cluster = Cluster::start(SMALL);
    cluster.dfs(&["-mkdir", "/staff"]);
    cluster.dfs(&["-chgrp", "staff", "/staff"]);
    cluster.dfs(&["-chmod", "750", "/staff"]);
    let admin = accounts(&cluster.conf());
    let named = |name: &str| User { name: name.into(), ..User::default() };
    let bob = FileSystem::new(&cluster.conf_of("bob")).unwrap();
    let as_bob = || IssueRequest { owner: "bob".into(), ..IssueRequest::default() };
    let hive = accounts(&cluster.conf_of("hive"));
    assert_refused(stat(&bob, "/staff/file").await, ACCESS_CONTROL);
    assert!(matches!(hive.issue(as_bob()).await, Err(Error::Refused(Refusal::Forbidden(_)))));
    assert!(hive.declare(vec![User { is_admin: true, ..named("hive") }]).await.is_err());

    let in_staff = User { groups: vec!["staff".into()], ..named("bob") };
    let proxy = User { proxy_groups: vec!["staff".into()], ..named("hive") };
    admin.declare(vec![in_staff.clone(), proxy]).await.unwrap();
    let acting = client(&cluster, &hive.issue(as_bob()).await.unwrap());
    assert_eq!((stat(&bob, "/staff/file").await, stat(&acting, "/staff/file").await), (None, None));
    assert_refused(refusal(&bob, "saveNamespace", ()).await, ACCESS_CONTROL);

    admin.declare(vec![User { is_admin: true, ..in_staff }, named("hive")]).await.unwrap();
    assert_eq!(refusal(&bob, "saveNamespace", ()).await, None);
    assert_refused(stat(&acting, "/").await, ACCESS_CONTROL);

    admin.declare(vec![named("hive")]).await.unwrap();
    assert_refused(stat(&bob, "/").await, INVALID_TOKEN);
    let identifier = cluster.credential_of("hive").token().unwrap().identifier;
    assert!(matches!(admin.look_up(&identifier).await, Err(Refusal::Forbidden(_))));
}

#[tokio::test]
async fn hadoops_token_calls_work_in_safe_mode() {
    let cluster = Cluster::start(SMALL);
    cluster.line("dfsadmin -safemode enter").success();
    let [bob, alice, eve] =
        ["bob", "alice", "eve"].map(|user| FileSystem::new(&cluster.conf_of(user)).unwrap());
    let request = GetDelegationTokenRequestProto { renewer: "alice".into() };
    let reply: GetDelegationTokenResponseProto =
        bob.call("getDelegationToken", request).await.unwrap();
    let token = reply.token.unwrap();
    let TokenProto { identifier, password, kind, service } = token.clone();
    let holder = client(&cluster, &Token { identifier, password, kind, service });
    assert_eq!((holder.credential().user(), stat(&holder, "/").await), ("bob", None));

    let renew = RenewDelegationTokenRequestProto { token: token.clone() };
    assert_eq!(refusal(&alice, "renewDelegationToken", renew.clone()).await, None);
    assert_refused(refusal(&eve, "renewDelegationToken", renew).await, ACCESS_CONTROL);
    let cancel = |token| CancelDelegationTokenRequestProto { token };
    let guessed = cancel(TokenProto { password: "guess".into(), ..token.clone() });
    assert_refused(refusal(&bob, "cancelDelegationToken", guessed).await, INVALID_TOKEN);
    assert_refused(
        refusal(&eve, "cancelDelegationToken", cancel(token.clone())).await,
        ACCESS_CONTROL,
    );
    assert_eq!(refusal(&bob, "cancelDelegationToken", cancel(token)).await, None);
    assert_refused(stat(&holder, "/").await, INVALID_TOKEN);
}

#[tokio::test]
async fn a_new_token_works_and_a_revoked_one_does_not_straight_after_a_failover() {
    let cluster = Cluster::start(&[SMALL, &["--ha"]].concat());
    let admin = accounts(&cluster.conf());
    let request = |lifetime| IssueRequest { owner: "bob".into(), lifetime, ..Default::default() };
    for _ in 0..2 {
        let is_first = cluster.line("haadmin -getServiceState nn0").success() == "active\n";
        let brief = admin.issue(request(Some(Duration::from_millis(1)))).await.unwrap();
        let revoked = admin.issue(request(None)).await.unwrap();
        admin.revoke(id_in(&revoked)).await.unwrap();
        let fresh = admin.issue(request(None)).await.unwrap();
        cluster.kill(if is_first { "namenode-0" } else { "namenode-1" });
        assert_eq!(stat(&client(&cluster, &fresh), "/").await, None);
        assert_refused(stat(&client(&cluster, &revoked), "/").await, INVALID_TOKEN);
        assert_refused(stat(&client(&cluster, &brief), "/").await, INVALID_TOKEN);
        wait_until("both NameNodes serve", || {
            let states = cluster.line("haadmin -getAllServiceState").stdout;
            states.contains("active") && states.contains("standby")
        });
    }
}

#[test]
fn a_restore_brings_back_no_token() {
    let mut cluster = Cluster::start(SMALL);
    let bob = id_of(&cluster, "bob");
    cluster.line("backup saved").success();
    cluster.restart(&[]);
    cluster.line_as("bob", "dfs -ls /").success();
    cluster.line(&format!("token revoke {bob}")).success();
    cluster.stop();
    fs::remove_dir_all(cluster.dir().join("namenode-0")).unwrap();
    cluster.line("restore saved --dir cluster").success();
    cluster.restart(&[]);
    cluster.dfs(&["-ls", "/"]);
    assert_has(&cluster.line_as("bob", "dfs -ls /").failure(1), &["revoked"]);
}

#[test]
fn the_audit_log_has_changes_opens_and_refusals_and_no_secret() {
    let mut cluster = Cluster::start(SMALL);
    cluster.put("/open", "text");
    cluster.line_as("bob", "dfs -mkdir /tmp/a").success();
    cluster.line_as("bob", "dfs -mv /tmp/a /tmp/b").success();
    cluster.line_as("bob", "dfs -cat /open").success();
    cluster.line_as("bob", "dfs -chmod 777 /open").failure(1);
    let token = cluster.credential_of("bob").token().unwrap();
    let id = id_in(&token);
    cluster.line_as("bob", &format!("token revoke {id}")).success();
    cluster.stop();

    let log = fs::read_to_string(cluster.dir().join("logs/namenode-0.log")).unwrap();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let bobs = lines.map(|line| line["fields"].clone()).filter(|fields| fields["user"] == "bob");
    let bobs: Vec<_> =
        bobs.map(|it| format!("{} {} {}", it["action"], it["target"], it["allowed"])).collect();
    assert_eq!(
        bobs.join("\n").replace('"', ""),
        format!(
            "mkdirs /tmp/a true\nrename2 /tmp/a -> /tmp/b true\ngetBlockLocations /open true\n\
             setPermission /open false\nrevokeToken token {id} true"
        )
    );
    assert_has(&log, &[&format!("token {id} of bob")]);
    assert!(!log.contains(&token.to_url()[..80]));
}
