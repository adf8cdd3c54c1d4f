//! The ports that take a block token, a master's or a node's token, or a job's secret.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use howdah_block_token::{BlockKeys, Permit};
use howdah_hdfs_wire::CLIENT_DATANODE_PROTOCOL;
use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage;
use howdah_hdfs_wire::proto::*;
use howdah_host::{Clock, SealedFormat, SystemClock};
use howdah_security::{Role, Token, TokenFile, TokenKey};
use howdah_transfer::{ChunkChecksum, Dialer, Op};
use howdah_yarn_client::wire::hadoop::{self, CONTAINER_PROTOCOL, MASTER_PROTOCOL};
use howdah_yarn_client::wire::{HadoopLaunch, Launch, Resources, Submission, shuffle};
use prost::Message;

use super::endpoints::{Answer, Call, Endpoint, Findings, Verdict};
use super::requests::{Facts, Raw};
use super::scene::{Scene, altered, from_proto, id_of};
use crate::harness::wait_until;
use crate::security::ports::Serves;

/// Until then a DataNode goes by its last verdict, or by the youth of the token.
const REVOCATION: Duration = Duration::from_secs(10);

fn endpoints_of(scene: &Scene, wanted: &str, facts: Facts) -> Vec<Endpoint> {
    let mut endpoints = scene.endpoints(&scene.subject("/", facts));
    endpoints.retain(|one| matches!(one.call, Call::Rpc { protocol, .. } if protocol == wanted));
    endpoints
}

fn transfer_request(op: Op, block: &ExtendedBlockProto, token: Option<TokenProto>) -> Raw {
    let base_header = BaseHeaderProto { block: block.clone(), token, trace_info: None };
    let header = ClientOperationHeaderProto { base_header, client_name: "client".into() };
    Raw(match op {
        Op::WRITE_BLOCK => OpWriteBlockProto {
            header,
            stage: BlockConstructionStage::PipelineSetupCreate.into(),
            requested_checksum: ChunkChecksum::DEFAULT.to_proto(),
            ..Default::default()
        }
        .encode_to_vec(),
        Op::READ_BLOCK => OpReadBlockProto { header, len: 1, ..Default::default() }.encode_to_vec(),
        Op::TRANSFER_BLOCK => OpTransferBlockProto { header, ..Default::default() }.encode_to_vec(),
        _ => OpCopyBlockProto { header: header.base_header }.encode_to_vec(),
    })
}

/// The answer to each operation of the data port, and to each of the DataNode's methods.
async fn use_block(
    scene: &Scene,
    block: &ExtendedBlockProto,
    token: Option<TokenProto>,
) -> Vec<(String, Answer)> {
    let address = scene.port(Role::DataNode, |serves| matches!(serves, Serves::Transfer)).address;
    let mut answers = Vec::new();
    for &op in howdah_datanode::TRANSFER_OPS {
        let request = transfer_request(op, block, token.clone());
        let answer = match Dialer::new(Duration::from_mins(2)).request(address, op, &request).await
        {
            Ok(_) => Answer::new(Verdict::Served, ""),
            Err(howdah_transfer::Error::Refused {
                status: Status::ErrorAccessToken,
                message,
                ..
            }) => Answer::new(Verdict::Unauthenticated, message),
            Err(other) => Answer::new(Verdict::Failed, other.to_string()),
        };
        answers.push((format!("{op:?}"), answer));
    }
    let mut caller = scene.caller(token.map(from_proto));
    let facts = Facts::default().message("ExtendedBlockProto", block);
    for endpoint in endpoints_of(scene, CLIENT_DATANODE_PROTOCOL, facts) {
        answers.push((endpoint.name.clone(), caller.call(&endpoint).await));
    }
    answers
}

/// A block with a token to read it, and another with one to write it and one to copy it.
async fn block_tokens(scene: &Scene, user_token: Token, path: &str) -> [LocatedBlockProto; 3] {
    let mut user = scene.caller(user_token);
    let input = Facts::default().text(&["src"], "/tmp/in").number("offset", 0);
    let found: GetBlockLocationsResponseProto =
        scene.ask(&mut user, "getBlockLocations", &input).await;
    let file = scene.open_file(&mut user, path).await;
    let facts = file.facts.message("existings", &file.block.locs[0]);
    let copy: GetAdditionalDatanodeResponseProto =
        scene.ask(&mut user, "getAdditionalDatanode", &facts).await;
    [found.locations.unwrap().blocks.remove(0), file.block, copy.block]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_datanode_serves_only_a_good_token_for_that_block() {
    let scene = Scene::new();
    let user_token = scene.token("alice").await;
    let blocks = block_tokens(&scene, user_token.clone(), "/tmp/alice").await;
    let mut bob = scene.caller(scene.token("bob").await);
    let bobs = scene.open_file(&mut bob, "/tmp/bob").await.block.block_token;
    let key = fs::read(scene.cluster.dir().join("keys/namenode/token.key")).unwrap();
    let keys = BlockKeys::derive(&TokenKey::from_bytes(&key).unwrap(), SystemClock.wall_millis());

    let (mut findings, mut opened) = (Findings::default(), Vec::new());
    for LocatedBlockProto { b: block, block_token: good, .. } in &blocks {
        let permit = Permit::decode(&good.identifier).unwrap();
        assert_eq!(keys.sign(permit.clone()), *good, "the test signs as the NameNode does");
        let longer = Permit { expires_ms: permit.expires_ms + 1, ..permit.clone() }.unsigned();
        let password = altered(&from_proto(good.clone())).password;
        for (who, token) in [
            ("no token", None),
            ("an expired token", Some(keys.sign(Permit { expires_ms: 1, ..permit }))),
            ("an altered password", Some(TokenProto { password, ..good.clone() })),
            (
                "an altered identifier",
                Some(TokenProto { identifier: longer.identifier, ..good.clone() }),
            ),
            ("bob's token for his own block", Some(bobs.clone())),
        ] {
            for (what, answer) in use_block(&scene, block, token).await {
                findings.expect(answer.is_refusal(), who, what, &answer);
            }
        }
        let answers = use_block(&scene, block, Some(good.clone())).await;
        opened.push(Vec::from_iter(
            answers.into_iter().filter(|one| !one.1.is_refusal()).map(|one| one.0),
        ));
    }
    let expected: [&[&str]; 3] =
        [&["Op(81)", "Op(85)", "getReplicaVisibleLength"], &["Op(80)"], &["Op(86)", "Op(200)"]];
    assert_eq!(opened, expected, "what a token to read, to write and to copy opens");

    scene.accounts.revoke(id_of(&user_token)).await.unwrap();
    tokio::time::sleep(REVOCATION).await;
    for block in blocks {
        for (what, answer) in use_block(&scene, &block.b, Some(block.block_token)).await {
            findings.expect(answer.is_refusal(), "a revoked token", what, &answer);
        }
    }
    findings.assert_none();
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_running_job_reaches_its_map_output_and_its_master() {
    let scene = Scene::new();
    let port = scene.port(Role::NodeManager, |serves| matches!(serves, Serves::Shuffle));
    let (caller, mut findings) = (scene.caller(None), Findings::default());
    let [(_, shuffle::PATH)] = howdah_nodemanager::SHUFFLE_ROUTES else { panic!("a new route") };
    let (running, finished) = (&scene.running, &scene.finished);
    for (who, job, signer, signed_port, expected) in [
        ("its own key", running, Some(running), port.address.port(), Verdict::Served),
        ("no signature", running, None, 0, Verdict::Unauthenticated),
        ("a signature for another request", running, Some(running), 1, Verdict::Unauthenticated),
        (
            "another job's key",
            running,
            Some(finished),
            port.address.port(),
            Verdict::Unauthenticated,
        ),
        (
            "a finished job's key",
            finished,
            Some(finished),
            port.address.port(),
            Verdict::Unauthenticated,
        ),
    ] {
        let map = format!("{}_m_000000_0", job.id.job_id().replace("job", "attempt"));
        let wanted =
            shuffle::Request { application: job.id, reducer: 0, maps: vec![map.parse().unwrap()] };
        let target = wanted.path_and_query();
        let signature = signer.map(|job| job.shuffle_key.sign_request(signed_port, &target));
        let headers = shuffle::IDENTITY_HEADERS
            .into_iter()
            .chain(signature.as_deref().map(|hash| (shuffle::URL_HASH, hash)));
        let request = headers
            .fold(http::Request::get(target), |request, (name, value)| request.header(name, value));
        let answer = caller.http(&port, request, "").await;
        findings.expect(answer.verdict == expected, who, "the shuffle", &answer);
    }
    findings.assert_none();

    // Each container's number, and a secret of zero. A master answers a good greeting with its job.
    let master = scene.port(Role::NodeManager, |serves| matches!(serves, Serves::Workers));
    for container in 0..5 {
        let hello = SealedFormat { magic: *b"HOWDAHMR", version: 1 }.seal(&[container, 0]);
        let mut stream = TcpStream::connect(master.address).unwrap();
        stream.write_all(&[&(hello.len() as u32).to_be_bytes()[..], &hello].concat()).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

/// Starts an application of bob's whose master only sleeps, and gives the master's token.
async fn sleeping_master(
    scene: &Scene,
    client: &howdah_yarn_client::Client,
) -> (Submission, Token) {
    let command = vec!["howdah dfs -put $HADOOP_TOKEN_FILE_LOCATION /tmp/master; sleep 600".into()];
    let submission = Submission {
        id: client.new_application().await.unwrap(),
        master: Launch { command, hadoop: Some(HadoopLaunch::default()), ..Launch::default() },
        master_resources: Resources::new(128, 0),
        queue: "default".into(),
        max_attempts: 1,
        ..Submission::default()
    };
    client.submit(submission.clone()).await.unwrap();
    wait_until("the master runs", || scene.cluster.line("dfs -get /tmp/master").code == Some(0));
    let mut file = TokenFile::load(&scene.cluster.scratch().join("master")).unwrap();
    (submission, file.tokens.remove(hadoop::tokens::Kind::Master.name()).unwrap())
}

/// Registers, and asks for a container until the token for its node comes.
async fn node_token(scene: &Scene, master_token: Token) -> Token {
    let mut caller = scene.caller(master_token);
    let master = caller.connection(scene.rpc_address(Role::ResourceManager), MASTER_PROTOCOL);
    master.call::<_, Raw>("registerApplicationMaster", &()).await.unwrap();
    let ask = Facts::default()
        .text(&["resource_name"], hadoop::ANY_PLACE)
        .message("capability", &hadoop::ResourceProto::from(Resources::new(64, 0)))
        .number("num_containers", 1)
        .nested("ResourceRequestProto");
    for response_id in 0.. {
        let request = ask.clone().number("response_id", response_id);
        let request = request.fill(&super::requests::hadoop_request("allocate").unwrap());
        let mut reply: hadoop::AllocateResponseProto =
            master.call("allocate", &request).await.unwrap();
        if let Some(granted) = reply.nm_tokens.pop() {
            return granted.token.unwrap();
        }
    }
    unreachable!("the loop has no end")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_masters_tokens_are_good_only_for_its_own_application() {
    let scene = Scene::new();
    let client = howdah_yarn_client::Client::new(&scene.cluster.conf_of("bob")).unwrap();
    let (submission, master) = sleeping_master(&scene, &client).await;
    let node = node_token(&scene, master.clone()).await;

    let mut findings = Findings::default();
    let all = scene.endpoints(&scene.subject("/", Facts::default()));
    for (kind, token, own) in
        [("master", &master, MASTER_PROTOCOL), ("node", &node, CONTAINER_PROTOCOL)]
    {
        let (mut good, mut bad) = (scene.caller(token.clone()), scene.caller(altered(token)));
        for endpoint in all.iter().filter(|one| matches!(one.call, Call::Rpc { .. })) {
            let answer = bad.call(endpoint).await;
            findings.expect(
                answer.is_refusal(),
                &format!("an altered {kind} token"),
                endpoint,
                &answer,
            );
            // The application must live on, to be killed below.
            if endpoint.name == "finishApplicationMaster" && own == MASTER_PROTOCOL {
                continue;
            }
            let is_own = matches!(endpoint.call, Call::Rpc { protocol, .. } if protocol == own);
            let answer = good.call(endpoint).await;
            findings.expect(
                answer.is_refusal() != is_own,
                &format!("a {kind} token"),
                endpoint,
                &answer,
            );
        }
    }

    let mut bob = scene.caller(node);
    let alices = scene.running.id.attempt(1).master_container();
    let request = hadoop::StopContainersRequestProto { container_id: vec![alices.into()] };
    let node = bob.connection(scene.rpc_address(Role::NodeManager), CONTAINER_PROTOCOL);
    // The two methods have messages of one layout.
    for method in ["getContainerStatuses", "stopContainers"] {
        let reply: hadoop::StopContainersResponseProto = node.call(method, &request).await.unwrap();
        assert_eq!(
            (reply.succeeded_requests.len(), reply.failed_requests.len()),
            (0, 1),
            "{method}"
        );
    }

    client.kill(submission.id).await.unwrap();
    let mut ended = scene.caller(master);
    for endpoint in endpoints_of(&scene, MASTER_PROTOCOL, Facts::default()) {
        let answer = ended.call(&endpoint).await;
        // A master may say twice that it has finished.
        let is_right =
            answer.verdict != Verdict::Served || endpoint.name == "finishApplicationMaster";
        findings.expect(is_right, "an ended master", &endpoint, &answer);
    }
    findings.assert_none();
}
