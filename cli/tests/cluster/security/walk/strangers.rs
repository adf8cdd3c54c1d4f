//! Callers without a good token.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_admin_client::accounts::IssueRequest;
use howdah_hdfs_wire::CLIENT_DATANODE_PROTOCOL;
use howdah_security::{Identifier, Token, TokenId};
use howdah_yarn_client::wire::hadoop::{CONTAINER_PROTOCOL, MASTER_PROTOCOL};
use http::Request;

use super::endpoints::{self, Answer, Call, Caller, Endpoint, Findings, Verdict};
use super::requests::{self, Facts};
use super::scene::{Scene, altered, id_of};
use crate::harness::wait_until;
use crate::security::ports::Serves;

/// No user's token opens these. `passes` shows what does.
const NOT_FOR_USERS: [&str; 3] = [CLIENT_DATANODE_PROTOCOL, MASTER_PROTOCOL, CONTAINER_PROTOCOL];

fn takes_user_tokens(endpoint: &Endpoint) -> bool {
    !matches!(&endpoint.call, Call::Rpc { protocol, .. } if NOT_FOR_USERS.contains(protocol))
}

/// Being told that one is not an administrator would mean that one is somebody.
fn is_turned_away(endpoint: &Endpoint, answer: &Answer) -> bool {
    match endpoint.call {
        Call::Rpc { .. } => answer.is_refusal(),
        Call::Grpc(_) | Call::Http { .. } => answer.verdict == Verdict::Unauthenticated,
    }
}

/// Daemons remember a verdict for a few seconds.
fn wait_for_the_end_of(caller: &mut Caller, endpoints: &[Endpoint]) {
    let runtime = tokio::runtime::Handle::current();
    let usable = Vec::from_iter(endpoints.iter().filter(|one| takes_user_tokens(one)));
    for same_port in usable.chunk_by(|one, other| one.port.address == other.port.address) {
        let first = same_port[0];
        let is_over = || is_turned_away(first, &runtime.block_on(caller.call(first)));
        tokio::task::block_in_place(|| wait_until(&format!("{first} refuses"), is_over));
    }
}

#[test]
fn every_grpc_method_has_a_rule() {
    let rules = [howdah_namenode::RULES, howdah_resourcemanager::RULES].concat();
    let ruled = BTreeSet::from_iter(rules.iter().map(|rule| rule.0.to_owned()));
    assert_eq!(ruled, requests::grpc_methods().into_keys().collect());
}

#[tokio::test(flavor = "multi_thread")]
async fn every_method_and_route_refuses_a_missing_expired_revoked_or_altered_token() {
    let scene = Scene::new();
    let mut endpoints = Vec::new();
    for port in &scene.ports {
        let spare = scene.delegation_token(&howdah_security::current_user()).await;
        let facts = Facts::default().message("TokenProto", &spare);
        endpoints.extend(endpoints::of(*port, &scene.subject("/tmp/walked", facts)));
    }
    let mut findings = Findings::default();

    // All the tokens are the administrator's, so that no refusal can be for want of rights.
    let (good, revoked) = (scene.token("").await, scene.token("").await);
    let mut still_connected = scene.caller(revoked.clone());
    for endpoint in &endpoints {
        let answer = still_connected.call(endpoint).await;
        let is_right = is_turned_away(endpoint, &answer) != takes_user_tokens(endpoint);
        findings.expect(is_right, "a good token", endpoint, &answer);
    }
    scene.accounts.revoke(id_of(&revoked)).await.unwrap();
    wait_for_the_end_of(&mut still_connected, &endpoints);

    let brief = IssueRequest { lifetime: Some(Duration::from_secs(1)), ..Default::default() };
    let mut expired = scene.caller(scene.accounts.issue(brief).await.unwrap());
    wait_for_the_end_of(&mut expired, &endpoints);

    let claim = Identifier { id: TokenId::SYSTEM, ..Identifier::decode(&good.identifier).unwrap() };
    let promoted = Token { identifier: claim.encode(), ..good.clone() };
    for (who, mut caller) in [
        ("no token", scene.caller(None)),
        ("an expired token", expired),
        ("a revoked token", scene.caller(revoked)),
        ("a revoked token on an open connection", still_connected),
        ("an altered password", scene.caller(altered(&good))),
        ("an altered identifier", scene.caller(promoted)),
    ] {
        for endpoint in &endpoints {
            let answer = caller.call(endpoint).await;
            findings.expect(is_turned_away(endpoint, &answer), who, endpoint, &answer);
        }
    }

    let nobody = scene.caller(None);
    for port in scene.ports.iter().filter(|port| matches!(port.serves, Serves::Http)) {
        for path in howdah_http::OPEN_PATHS.into_iter().chain(["/", "/conf", "/jmx", "/logs/"]) {
            let answer = nobody.http(port, Request::get(path), "").await;
            let leads_to_console = path == "/" && port.role == howdah_security::Role::NameNode;
            let is_open = howdah_http::OPEN_PATHS.contains(&path) || leads_to_console;
            findings.expect(
                (answer.verdict == Verdict::Served) == is_open,
                "no token",
                path,
                &answer,
            );
        }
    }
    findings.assert_none();
}
