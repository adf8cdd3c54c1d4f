//! Hadoop's protocols, at both ends: RPC, SASL, data transfer and the shuffle.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_hdfs_wire::proto::*;
use howdah_host::net::Listener;
use howdah_host::simulator::Pending;
use howdah_rpc::{BoxFuture, Call, Client, Limits, RemoteError, TokenOwner, Tokens};
use howdah_sasl::{Challenge, Level, Login, Response};
use howdah_security::{Credential, Security};
use howdah_transfer::{Ack, ChunkChecksum, Connection, Dialer, KeySource, Op, PacketHeader};
use howdah_yarn_wire::hadoop::ApplicationSubmissionContextProto;
use howdah_yarn_wire::shuffle::{self, Segment, SegmentHeader};
use howdah_yarn_wire::{HadoopLaunch, Launch, LocalFile, Submission};
use prost::Message;

use crate::wiretap::{self, ADDRESS};
use crate::{Parser, text, texts};

pub const PARSERS: &[Parser] = &[
    Parser { name: "rpc", seeds: || wiretap::seeds(rpc), feed: |input| wiretap::feed(rpc, input) },
    Parser {
        name: "write-block",
        seeds: || wiretap::seeds(write_block),
        feed: |input| wiretap::feed(write_block, input),
    },
    Parser {
        name: "read-block",
        seeds: || wiretap::seeds(read_block),
        feed: |input| wiretap::feed(read_block, input),
    },
    Parser { name: "digest", seeds: || texts(&[CHALLENGE, RESPONSE]), feed: read_digest },
    Parser { name: "shuffle", seeds: shuffle_messages, feed: read_shuffle },
    Parser { name: "submission", seeds: || vec![submission()], feed: read_submission },
];

const SECRET: Bytes = Bytes::from_static(b"secret");
const TIMEOUT: Duration = Duration::from_secs(60);
const DATA: [u8; 40] = [7; 40];
const CHALLENGE: &str =
    r#"realm="r",nonce="n",qop="auth,auth-conf",cipher="3des,rc4",charset=utf-8"#;
const RESPONSE: &str = r#"username="aWQ=",realm="r",nonce="@",nc=00000001,cnonce="c\"",digest-uri="/r",response=0,qop=auth"#;

struct Echo;

impl howdah_rpc::Service for Echo {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        match &*call.method {
            "create" => Ok(howdah_rpc::encode(&call.decode::<CreateRequestProto>()?)),
            _ => Err(call.no_such_method()),
        }
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        Some(self)
    }
}

impl Tokens for Echo {
    fn look_up<'a>(&'a self, _: &'a [u8]) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        Box::pin(async { Ok(TokenOwner { user: "ann".into(), password: SECRET }) })
    }
}

fn rpc(listener: Listener, encrypts: bool) -> Pending<()> {
    let security = Security::simple().with_encryption(encrypts);
    let client = Client::new(ADDRESS.to_string(), "protocol", "ann")
        .with_credential(Credential::named("ann").with_privacy(encrypts))
        .with_token("id".into(), SECRET);
    let calls = async move {
        for method in ["create", "other"] {
            _ = client.call::<_, CreateRequestProto>(method, &CreateRequestProto::default()).await;
        }
    };
    Box::pin(async {
        tokio::join!(
            howdah_rpc::serve(listener, Arc::new(Echo), Limits::default(), security),
            calls
        );
    })
}

struct Key;

impl KeySource for Key {
    fn key(&self) -> BoxFuture<'_, io::Result<DataEncryptionKeyProto>> {
        let (block_pool_id, nonce) = ("pool".into(), "nonce".into());
        let key = DataEncryptionKeyProto { block_pool_id, nonce, ..Default::default() };
        Box::pin(async move { Ok(DataEncryptionKeyProto { encryption_key: SECRET, ..key }) })
    }
}

fn dialer(encrypts: bool) -> Dialer {
    if encrypts { Dialer::new(TIMEOUT).with_keys(Arc::new(Key)) } else { Dialer::new(TIMEOUT) }
}

async fn accept<R: Message + Default>(
    listener: Listener,
    encrypts: bool,
) -> howdah_transfer::Result<(Connection, R)> {
    let mut connection = Connection::new(listener.next().await.0, TIMEOUT);
    connection.accept(encrypts, |_| Some(SECRET)).await?;
    connection.reader.op().await?;
    let request = connection.reader.message().await?;
    let checksum = ChunkChecksum::DEFAULT.to_proto();
    let read_op_checksum_info = Some(ReadOpChecksumInfoProto { checksum, chunk_offset: 0 });
    let response = BlockOpResponseProto { read_op_checksum_info, ..Default::default() };
    connection.writer.message(&response).await?;
    Ok((connection, request))
}

async fn send_packets(connection: &mut Connection) -> howdah_transfer::Result<()> {
    let first = PacketHeader::default();
    let last = PacketHeader { offset: DATA.len() as u64, seqno: 1, last: true, sync: true };
    connection.writer.packet(first, ChunkChecksum::DEFAULT, &DATA).await?;
    connection.writer.packet(last, ChunkChecksum::DEFAULT, &[]).await
}

fn write_block(listener: Listener, encrypts: bool) -> Pending<()> {
    let server = async move {
        let (mut client, request) = accept::<OpWriteBlockProto>(listener, encrypts).await?;
        let checksum = ChunkChecksum::from_proto(&request.requested_checksum)?;
        while let Ok(packet) = client.reader.packet().await {
            _ = (packet.verify(checksum), packet.end());
            let mut ack = Vec::new();
            Ack { seqno: 0, replies: vec![Status::Success] }.encode(&mut ack);
            client.writer.send(&ack).await?;
        }
        howdah_transfer::Result::Ok(())
    };
    let client = async move {
        let requested_checksum = ChunkChecksum::DEFAULT.to_proto();
        let request = OpWriteBlockProto { requested_checksum, ..Default::default() };
        let (mut server, _) = dialer(encrypts).request(ADDRESS, Op::WRITE_BLOCK, &request).await?;
        send_packets(&mut server).await?;
        while server.reader.ack().await?.first_failure().is_none() {}
        howdah_transfer::Result::Ok(())
    };
    Box::pin(async { _ = tokio::join!(server, client) })
}

fn read_block(listener: Listener, encrypts: bool) -> Pending<()> {
    let server = async move {
        send_packets(&mut accept::<OpReadBlockProto>(listener, encrypts).await?.0).await
    };
    let client = async move {
        let request = OpReadBlockProto { offset: 3, len: 30, ..Default::default() };
        let mut block = dialer(encrypts).read_block(ADDRESS, &request).await?;
        while block.next().await?.is_some() {}
        howdah_transfer::Result::Ok(())
    };
    Box::pin(async { _ = tokio::join!(server, client) })
}

/// `@` stands for the nonce that the server has just made.
fn read_digest(input: &[u8]) {
    if let Ok(response) = Response::to(input, "/r", &Login::token(b"id", &SECRET), Level::Privacy) {
        _ = (response.encode(), response.confirm(&SECRET, input));
    }
    let challenge = Challenge::fresh("r", &Level::ALL);
    let offer = challenge.encode();
    let nonce = offer.split('"').nth(3).unwrap();
    if let Ok(response) = challenge.read_response(text(input).replace('@', nonce).as_bytes()) {
        _ = (response.identifier(), response.verify(&SECRET));
    }
}

fn shuffle_messages() -> Vec<Vec<u8>> {
    const MAP: &str = "attempt_1_0001_m_000003_0";
    let header =
        SegmentHeader { map: MAP.parse().unwrap(), stored_length: 300, raw_length: 5, reducer: 1 };
    let query = format!("job=job_1_0001&reduce=1&map={MAP},{MAP}");
    vec![header.encode(), query.into(), shuffle::encode_index(&[Segment::default(); 2])]
}

fn read_shuffle(input: &[u8]) {
    _ = (SegmentHeader::decode(input), shuffle::Request::from_query(&text(input)));
    let checksum = u64::from(crc_fast::crc32_iso_hdlc(input)).to_be_bytes();
    _ = (shuffle::decode_index(input), shuffle::decode_index(&[input, &checksum].concat()));
}

fn submission() -> Vec<u8> {
    let file =
        LocalFile { path: "hdfs://lake:1/a.jar".into(), name: "a".into(), ..Default::default() };
    let master = Launch {
        command: vec!["true".into()],
        environment: [("A".into(), "b".into())].into(),
        files: vec![file],
        hadoop: Some(HadoopLaunch::default()),
        ..Default::default()
    };
    ApplicationSubmissionContextProto::from(Submission { master, ..Default::default() })
        .encode_to_vec()
}

fn read_submission(input: &[u8]) {
    let context = howdah_rpc::decode::<ApplicationSubmissionContextProto>(&input.to_vec().into());
    _ = context.map(Submission::try_from);
}
