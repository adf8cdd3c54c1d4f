//! WebHDFS and `/fsck` under tokens. `e2e/security` tries TLS and Kerberos with outside clients.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use howdah_security::{Identifier, Token};
use http::header;
use serde_json::json;

use crate::harness::{Cluster, assert_has, wait_until};
use crate::webhdfs::{Endpoint, GATEWAY, NAMENODES, location, refusal, send};

const HOME: &str = "GET /?op=GETHOMEDIRECTORY";

fn endpoint_of(cluster: &Cluster, key: &str, user: &str) -> Endpoint {
    Endpoint::acting_as(cluster, key, &cluster.credential_of(user))
}

fn token_of(cluster: &Cluster, user: &str) -> Token {
    cluster.credential_of(user).token().expect("a token")
}

fn revoke(cluster: &Cluster, token: &Token) {
    let id = Identifier::decode(&token.identifier).expect("an identifier").id;
    cluster.line(&format!("token revoke {id}")).success();
}

fn wait_until_invalid(web: &Endpoint) {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::block_in_place(|| {
        let answer = || runtime.block_on(web.once(HOME, &[], b""));
        wait_until("the token is refused", || answer().status() != 200);
        assert_eq!(refusal(&answer()), "403 InvalidToken");
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_is_its_tokens_owner_on_both_sides_of_a_redirect() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let bearer = format!("Bearer {}", token_of(&cluster, "ada").to_url());
    let owner = Endpoint::at(&cluster, GATEWAY);
    for (key, path) in [(NAMENODES[0], "/tmp/a"), (GATEWAY, "/tmp/b")] {
        let pretender =
            Endpoint { identity: "user.name=bob".into(), ..Endpoint::at(&cluster, key) };
        let create = format!("PUT {path}?op=CREATE&permission=600");
        assert_eq!(refusal(&pretender.once(&create, &[], b"").await), "401 AccessControlException");

        let redirect = pretender.once(&create, &[(header::AUTHORIZATION, &bearer)], b"").await;
        assert_eq!(send("PUT", location(&redirect), &[], b"mine").await.status(), 201);
        let status = owner.ok(&format!("GET {path}?op=GETFILESTATUS")).await;
        assert_eq!(status["FileStatus"]["owner"], "ada");
        let read = format!("GET {path}?op=OPEN");
        let stolen = endpoint_of(&cluster, key, "bob").follow(&read, b"").await;
        assert_eq!(refusal(&stolen), "403 AccessControlException");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxy_user_acts_for_those_it_may_and_only_while_its_token_lives() {
    let cluster = Cluster::start(&["--datanodes", "1", "-D", "hadoop.proxyuser.hive.users=bob"]);
    let mut derived = Vec::new();
    for (key, path) in [(NAMENODES[0], "/tmp/a"), (GATEWAY, "/tmp/b")] {
        let hive = endpoint_of(&cluster, key, "hive");
        let create = format!("PUT {path}?op=CREATE&doas=bob");
        assert_eq!(hive.follow(&create, b"data").await.status(), 201);
        let status = hive.ok(&format!("GET {path}?op=GETFILESTATUS")).await;
        assert_eq!(status["FileStatus"]["owner"], "bob");
        let as_ada = hive.once(&format!("{HOME}&doas=ada"), &[], b"").await;
        assert_eq!(refusal(&as_ada), "403 AccessControlException");

        let issued = hive.ok("GET /?op=GETDELEGATIONTOKEN&doas=bob").await;
        let identity = format!("delegation={}", issued["Token"]["urlString"].as_str().unwrap());
        let bob = Endpoint { identity, ..hive };
        assert_eq!(bob.ok(HOME).await, json!({"Path": "/user/bob"}));
        derived.push(bob);
    }
    revoke(&cluster, &token_of(&cluster, "hive"));
    derived.iter().for_each(wait_until_invalid);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_issued_renewed_and_cancelled() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|user| endpoint_of(&cluster, GATEWAY, user));
    let issued = ada.ok("GET /?op=GETDELEGATIONTOKEN&renewer=bob&service=lake").await;
    let text = issued["Token"]["urlString"].as_str().unwrap();
    let token = Token::from_url(text).unwrap();
    assert_eq!([token.kind, token.service], ["WEBHDFS delegation", "lake"]);
    let holder = Endpoint { identity: format!("delegation={text}"), ..ada };
    assert_eq!(holder.ok(HOME).await, json!({"Path": "/user/ada"}));

    let [renew, cancel] =
        ["RENEW", "CANCEL"].map(|verb| format!("PUT /?op={verb}DELEGATIONTOKEN&token={text}"));
    for request in [&renew, &cancel] {
        assert_eq!(refusal(&eve.once(request, &[], b"").await), "403 AccessControlException");
    }
    let issued_ms = Identifier::decode(&token.identifier).unwrap().issued_ms;
    assert!(bob.ok(&renew).await["long"].as_u64().unwrap() > issued_ms);
    bob.ok(&cancel).await;
    wait_until_invalid(&holder);
}

#[test]
fn revoking_a_token_cuts_off_its_silent_upload() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let Endpoint { address, identity } = endpoint_of(&cluster, GATEWAY, "ada");
    let mut socket = TcpStream::connect(address).unwrap();
    let start = format!("PUT /webhdfs/v1/tmp/f?op=CREATE&{identity} HTTP/1.1");
    write!(socket, "{start}\r\nHost: x\r\nContent-Length: 99\r\n\r\nhello").unwrap();
    wait_until("the upload starts", || cluster.line("dfs -test -e /tmp/f").code == Some(0));
    revoke(&cluster, &token_of(&cluster, "ada"));
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn fsck_believes_no_name_and_shows_the_cluster_only_to_administrators() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let owner = Endpoint::at(&cluster, NAMENODES[0]);
    let fsck = async |identity: &str| {
        let url = format!("http://{}/fsck?path=/tmp&ugi=bob&{identity}", owner.address);
        String::from_utf8(send("GET", &url, &[], b"").await.into_body().into()).unwrap()
    };
    assert_has(&fsck("").await, &["Authentication required"]);
    let report = fsck(&endpoint_of(&cluster, NAMENODES[0], "ada").identity).await;
    assert_has(&report, &["started by ada (auth:TOKEN)", "only an administrator", "is HEALTHY"]);
    let report = fsck(&owner.identity).await;
    assert!(report.contains("is HEALTHY") && !report.contains("could not be read"), "{report}");
}
