//! The client and hand-made frames against a real server on loopback.

mod limits;
mod security;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use howdah_host::net::Listener;
use howdah_security::{Identifier, Refusal, Security};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::frame::{self, Frame};
use crate::proto::rpc_response_header_proto::{RpcErrorCodeProto as Code, RpcStatusProto};
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::proto::*;
use crate::{
    BoxFuture, Call, CallError, Client, Limits, RemoteError, Service, TokenOwner, Tokens, encode,
    serve,
};

const PROTOCOL: &str = "test.Protocol";

struct Probe {
    /// Gains a permit when a `wait` call starts, and when one ends.
    started: Semaphore,
    ended: Semaphore,
    /// A `wait` call needs a permit to end.
    gate: Semaphore,
    /// The calls so far.
    count: AtomicU64,
}

impl Tokens for Probe {
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        let owner = match identifier {
            b"known" => Ok("owner".into()),
            other => Identifier::decode(other).map(|identifier| identifier.owner),
        };
        Box::pin(async {
            let user = owner.map_err(|_| Refusal::Invalid("no such token".into()))?.into();
            Ok(TokenOwner { user, password: "password".into() })
        })
    }
}

impl Service for Probe {
    fn tokens(&self) -> Option<&dyn Tokens> {
        Some(self)
    }

    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        let caller = &call.caller;
        let count = self.count.fetch_add(1, Relaxed);
        match (&*call.protocol, &*call.method) {
            _ if &*caller.user == "expired" => {
                Err(Refusal::Invalid("it has expired".into()).into())
            }
            (PROTOCOL, "count") => Ok(encode(&count)),
            (PROTOCOL, "large") => Ok(vec![0; 1 << 20].into()),
            (PROTOCOL, "echo") => Ok(call.argument),
            (PROTOCOL, "strict") => Ok(encode(&call.decode::<RequestHeaderProto>()?)),
            (PROTOCOL, "user") => Ok(encode(&caller.user.to_string())),
            (PROTOCOL, "token") => Ok(encode(&caller.token.clone().unwrap_or_default())),
            (PROTOCOL, "id") => Ok(encode(&format!(
                "{:x} {} {}",
                caller.client_id, caller.call_id, caller.retry_count
            ))),
            (PROTOCOL, "wait") => {
                self.started.add_permits(1);
                self.gate.acquire().await.unwrap().forget();
                self.ended.add_permits(1);
                Ok(Bytes::new())
            }
            (PROTOCOL, _) => Err(call.no_such_method()),
            _ => Err(call.no_such_protocol()),
        }
    }
}

struct TestServer {
    address: String,
    probe: Arc<Probe>,
    task: JoinHandle<()>,
}

impl TestServer {
    async fn start(limits: Limits) -> Self {
        Self::start_at("127.0.0.1:0", limits, Security::simple()).await
    }

    async fn start_at(address: &str, limits: Limits, security: Security) -> Self {
        let listener = Listener::bind(address.parse().unwrap()).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let [started, ended, gate] = [0; 3].map(Semaphore::new);
        let probe = Arc::new(Probe { started, ended, gate, count: AtomicU64::new(0) });
        Self {
            address,
            task: tokio::spawn(serve(listener, probe.clone(), limits, security)),
            probe,
        }
    }

    fn client(&self) -> Client {
        self.client_of("ada")
    }

    fn client_of(&self, user: &str) -> Client {
        Client::new(&self.address, PROTOCOL, user)
    }

    /// A connection on which `bytes` have been sent.
    async fn send(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).await.unwrap();
        socket.write_all(bytes).await.unwrap();
        socket
    }

    /// Returns once the call is running on the server.
    async fn start_waiting(&self, client: &Client) -> JoinHandle<Result<(), CallError>> {
        let client = client.clone();
        let waiting = tokio::spawn(async move { client.call("wait", &()).await });
        self.probe.started.acquire().await.unwrap().forget();
        waiting
    }

    /// Sends `bytes` and nothing more, and returns every frame that comes back.
    async fn replies_to(&self, bytes: &[u8]) -> Vec<(RpcResponseHeaderProto, Frame)> {
        let mut socket = self.send(bytes).await;
        socket.shutdown().await.unwrap();
        replies_until_closed(socket).await
    }
}

async fn replies_until_closed(mut socket: TcpStream) -> Vec<(RpcResponseHeaderProto, Frame)> {
    let mut input = BytesMut::new();
    while socket.read_buf(&mut input).await.unwrap() > 0 {}
    std::iter::from_fn(|| Frame::take(&mut input, usize::MAX).unwrap())
        .map(|mut frame| (frame.message().unwrap(), frame))
        .collect()
}

/// All that precedes the first call under `simple`.
fn greeting(user: &str) -> BytesMut {
    let mut bytes = frame::preamble(frame::AUTH_NONE);
    put_context(&mut bytes, user);
    bytes
}

fn put(bytes: &mut BytesMut, call_id: i32, parts: &[&[u8]]) {
    let rpc_kind = Some(RpcKindProto::RpcProtocolBuffer.into());
    frame::put(bytes, &RpcRequestHeaderProto { call_id, rpc_kind, ..Default::default() }, parts);
}

fn put_context(bytes: &mut BytesMut, user: &str) {
    let user_info =
        Some(UserInformationProto { effective_user: Some(user.into()), real_user: None });
    let context = IpcConnectionContextProto { user_info, protocol: None };
    put(bytes, frame::CONTEXT_CALL_ID, &[&context.encode_to_vec()]);
}

fn put_call(bytes: &mut BytesMut, call_id: i32, method: &str) {
    let method = RequestHeaderProto {
        method_name: method.into(),
        declaring_class_protocol_name: PROTOCOL.into(),
        client_protocol_version: 1,
    };
    put(bytes, call_id, &[&method.encode_to_vec(), b""]);
}

fn sasl_greeting(method: &str) -> BytesMut {
    let mut bytes = BytesMut::from(&b"hrpc\x09\x00\xdf"[..]);
    let mut sasl = RpcSaslProto { state: SaslState::Negotiate.into(), ..Default::default() };
    put(&mut bytes, frame::SASL_CALL_ID, &[&sasl.encode_to_vec()]);
    sasl.set_state(SaslState::Initiate);
    sasl.auths.push(SaslAuth { method: method.into(), ..Default::default() });
    put(&mut bytes, frame::SASL_CALL_ID, &[&sasl.encode_to_vec()]);
    bytes
}

fn remote_class(outcome: Result<(), CallError>) -> String {
    match outcome {
        Err(CallError::Remote(error)) => error.class.into_owned(),
        other => panic!("expected a remote error, got {other:?}"),
    }
}

#[tokio::test]
async fn concurrent_calls_get_their_own_answers() {
    let server = TestServer::start(Limits { calls_per_user: 4, ..Limits::default() }).await;
    let client = &server.client();
    let calls = (0..3000).map(|n| async move {
        let text = n.to_string().repeat(if n % 500 == 0 { 300_000 } else { 1 });
        assert!(client.call::<_, String>("echo", &text).await.unwrap() == text);
    });
    futures::future::join_all(calls).await;
}

#[tokio::test]
async fn a_slow_call_does_not_hold_up_later_ones() {
    let server = TestServer::start(Limits::default()).await;
    let client = server.client();
    let waiting = server.start_waiting(&client).await;
    assert_eq!(client.call::<_, String>("user", &()).await.unwrap(), "ada");
    server.probe.gate.add_permits(1);
    waiting.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_call_runs_to_its_end_after_its_client_times_out() {
    let server = TestServer::start(Limits::default()).await;
    let impatient = server.client().with_timeout(Duration::from_millis(200));
    let outcome = server.start_waiting(&impatient).await.await.unwrap();
    assert!(matches!(outcome, Err(CallError::Unanswered { .. })));
    server.client().call::<_, ()>("echo", &()).await.unwrap();
    server.probe.gate.add_permits(1);
    server.probe.ended.acquire().await.unwrap().forget();
}

#[tokio::test]
async fn failed_calls_name_their_class_and_leave_the_connection_usable() {
    let server = TestServer::start(Limits::default()).await;
    let client = server.client();
    assert_eq!(remote_class(client.call("nope", &()).await), RemoteError::NO_SUCH_METHOD);
    assert_eq!(remote_class(client.call("strict", &()).await), RemoteError::BAD_REQUEST);
    let stranger = Client::new(&server.address, "other.Protocol", "ada");
    assert_eq!(remote_class(stranger.call("echo", &()).await), RemoteError::NO_SUCH_PROTOCOL);
    let nameless = Client::new(&server.address, PROTOCOL, "");
    assert_eq!(remote_class(nameless.call("echo", &()).await), RemoteError::UNAUTHORIZED);
}

#[tokio::test]
async fn a_request_keeps_its_ids_on_another_server() {
    let first = TestServer::start(Limits::default()).await;
    let second = TestServer::start(Limits::default()).await;
    let client = first.client();
    client.call::<_, ()>("echo", &()).await.unwrap();
    let mut request = client.request("id", &());
    let original: String = client.send(&mut request).await.unwrap();
    let repeat: String = client.at(&second.address).send(&mut request).await.unwrap();
    assert_eq!(&original[32..], " 1 0");
    assert_eq!(repeat, format!("{} 1 1", &original[..32]));
}

#[tokio::test]
async fn the_client_reconnects_after_a_restart() {
    let server = TestServer::start(Limits::default()).await;
    let client = server.client();
    let waiting = server.start_waiting(&client).await;
    server.task.abort();
    assert!(matches!(waiting.await.unwrap(), Err(CallError::Unanswered { .. })));
    let refused = client.call::<_, ()>("echo", &()).await;
    assert!(matches!(refused, Err(CallError::Unreachable { .. })));
    let _restarted =
        TestServer::start_at(&server.address, Limits::default(), Security::simple()).await;
    client.call::<_, ()>("echo", &()).await.unwrap();
}

#[tokio::test]
async fn sasl_offers_simple_and_pings_get_no_reply() {
    let server = TestServer::start(Limits::default()).await;
    let mut bytes = sasl_greeting("SIMPLE");
    put_context(&mut bytes, "grace");
    put(&mut bytes, frame::PING_CALL_ID, &[]);
    put_call(&mut bytes, 7, "user");
    let [(offer_header, offer), (header, result)] = &mut server.replies_to(&bytes).await[..] else {
        panic!("expected two replies");
    };
    assert_eq!(offer_header.call_id, 0xFFFF_FFDF);
    let auths = offer.message::<RpcSaslProto>().unwrap().auths;
    assert_eq!(Vec::from_iter(auths.iter().map(|auth| &auth.method)), ["TOKEN", "SIMPLE"]);
    assert_eq!((header.call_id, result.message::<String>().unwrap()), (7, "grace".into()));
}

#[tokio::test]
async fn a_proved_token_makes_its_owner_the_caller() {
    let server = TestServer::start(Limits::default()).await;
    let client = server.client().with_token("known".into(), "password".into());
    assert_eq!(client.call::<_, String>("user", &()).await.unwrap(), "owner");
    assert_eq!(client.call::<_, Bytes>("token", &()).await.unwrap(), "known");
    assert_eq!(server.client().call::<_, Bytes>("token", &()).await.unwrap(), "");
}

#[tokio::test]
async fn unknown_tokens_and_wrong_passwords_are_refused() {
    let server = TestServer::start(Limits::default()).await;
    for (identifier, password, class) in [
        ("unknown", "password", RemoteError::INVALID_TOKEN),
        ("known", "guess", RemoteError::UNAUTHORIZED),
    ] {
        let client = server.client().with_token(identifier.into(), password.into());
        assert_eq!(remote_class(client.call("echo", &()).await), class);
    }
}

#[tokio::test]
async fn breaches_of_the_protocol_are_fatal() {
    let server = TestServer::start(Limits { frame_bytes: 1000, ..Limits::default() }).await;
    let mut without_context = BytesMut::from(&b"hrpc\x09\x00\x00"[..]);
    put_call(&mut without_context, 0, "echo");
    let greeting = greeting("ada");
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), Code::FatalVersionMismatch),
        (b"hrpc\x08\x00\x00".to_vec(), Code::FatalVersionMismatch),
        (without_context.to_vec(), Code::FatalInvalidRpcHeader),
        (sasl_greeting("TOKEN").to_vec(), Code::FatalUnauthorized),
        ([&greeting[..], &1001_u32.to_be_bytes()].concat(), Code::FatalInvalidRpcHeader),
        ([&greeting[..], b"\0\0\0\x01\x7f"].concat(), Code::FatalDeserializingRequest),
    ];
    for (bytes, code) in cases {
        let (header, _) = server.replies_to(&bytes).await.pop().unwrap();
        assert_eq!((header.status(), header.error_detail()), (RpcStatusProto::Fatal, code));
    }
}
