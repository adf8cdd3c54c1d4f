//! Who gets in, and what a bystander sees. Kerberos needs a KDC, and is in `e2e/security`.

use howdah_config::{Configuration, keys};
use howdah_sasl::{Level, Login, Response};
use howdah_security::{Credential, Token, TokenFile, TokenId};
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::*;
use crate::sasl;
use crate::wire::{End, Wire};

const SECRET: &str = "what the bystander must not see";

async fn enforcing(settings: &[(&str, &str)]) -> TestServer {
    let security = Security::for_client(&Configuration::from_iter(settings.iter().copied()));
    TestServer::start_at("127.0.0.1:0", Limits::default(), security.unwrap()).await
}

fn token_of(owner: &str) -> Token {
    let (renewer, real_user) = Default::default();
    let owner = owner.into();
    let identifier =
        Identifier { owner, renewer, real_user, issued_ms: 0, max_ms: 1, id: TokenId(1) };
    let (kind, service) = (Token::HDFS_KIND.into(), "nn:8020".into());
    Token { identifier: identifier.encode(), password: "password".into(), kind, service }
}

fn grace() -> Credential {
    Credential::of(token_of("grace")).unwrap()
}

async fn refusal_of(client: Client) -> String {
    match client.call::<_, ()>("echo", &()).await {
        Err(CallError::Remote(error)) if error.class == RemoteError::UNAUTHORIZED => error.message,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// Passes one connection on to `server`, and keeps all that it sees. `meddle` may change what the
/// client sends.
async fn relay(server: &TestServer, meddle: fn(&mut [u8])) -> (String, Arc<Mutex<Vec<u8>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, seen) = (listener.local_addr().unwrap().to_string(), Arc::default());
    let (mut far, kept) = (server.send(b"").await, Arc::<Mutex<Vec<u8>>>::clone(&seen));
    tokio::spawn(async move {
        let mut near = listener.accept().await.unwrap().0;
        loop {
            let (mut up, mut down) = (Vec::with_capacity(4096), Vec::with_capacity(4096));
            tokio::select! {
                _ = near.read_buf(&mut up) => meddle(&mut up),
                _ = far.read_buf(&mut down) => {}
            }
            kept.lock().extend(up.iter().chain(&down));
            let passed = far.write_all(&up).await.and(near.write_all(&down).await);
            if passed.is_err() || up.len() + down.len() == 0 {
                return;
            }
        }
    });
    (address, seen)
}

fn find_secret(bytes: &[u8]) -> Option<usize> {
    bytes.windows(SECRET.len()).position(|window| window == SECRET.as_bytes())
}

#[tokio::test]
async fn a_name_alone_is_refused_with_advice() {
    let server = enforcing(&[]).await;
    let message = refusal_of(server.client()).await;
    assert!(message.starts_with("SIMPLE authentication is not enabled.  Available:[TOKEN]"));
    assert!(message.contains("howdah token issue"));

    let mut bytes = sasl_greeting("SIMPLE");
    put_context(&mut bytes, "ada");
    put_call(&mut bytes, 7, "echo");
    let [(_, offer), (header, _), (last, _)] = &mut server.replies_to(&bytes).await[..] else {
        panic!("expected three replies");
    };
    assert_eq!(offer.message::<RpcSaslProto>().unwrap().auths.len(), 1);
    assert_eq!((header.call_id, header.error_detail()), (7, Code::FatalUnauthorized));
    assert_eq!((header.status(), last.status()), (RpcStatusProto::Error, RpcStatusProto::Fatal));
    assert_eq!(server.probe.count.load(Relaxed), 0);
}

#[tokio::test]
async fn only_privacy_hides_calls_and_replies() {
    let cases = [
        (("hadoop.rpc.protection", "authentication"), false),
        (("hadoop.rpc.protection", "integrity"), false),
        (("hadoop.rpc.protection", "mistyped"), true),
        ((keys::ENCRYPTION, "true"), true),
    ];
    for (setting, is_hidden) in cases {
        let server = enforcing(&[setting]).await;
        let (address, seen) = relay(&server, |_| {}).await;
        let client = server.client().with_credential(grace()).at(address);
        assert_eq!(client.call::<_, String>("user", &()).await.unwrap(), "grace");
        // The second takes several wrapped frames each way.
        for text in [SECRET.to_owned(), SECRET.repeat(5000)] {
            assert!(client.call::<_, String>("echo", &text).await.unwrap() == text);
        }
        assert_eq!(find_secret(&seen.lock()).is_none(), is_hidden, "{setting:?}");
    }
}

#[tokio::test]
async fn an_altered_call_is_not_run() {
    let server = enforcing(&[("hadoop.rpc.protection", "integrity")]).await;
    let meddle = |bytes: &mut [u8]| find_secret(bytes).into_iter().for_each(|at| bytes[at] ^= 1);
    let client = server.client().with_credential(grace()).at(relay(&server, meddle).await.0);
    let outcome = client.call("echo", &SECRET.to_owned()).await;
    assert_eq!(remote_class(outcome), RemoteError::UNAUTHORIZED);
    assert_eq!(server.probe.count.load(Relaxed), 0);
}

#[tokio::test]
async fn a_bare_frame_is_refused_once_protection_is_agreed() {
    let server = enforcing(&[(keys::ENCRYPTION, "true")]).await;
    let mut socket = howdah_host::net::connect(&server.address).await.unwrap();
    let mut wire = Wire::new(End::Client);
    wire.output = frame::preamble(frame::AUTH_SASL);
    let mut ask = async |message: RpcSaslProto| {
        wire.put_sasl(&message);
        let mut reply = wire.receive(&mut socket).await.unwrap();
        reply.part().and_then(|_| reply.message::<RpcSaslProto>()).unwrap()
    };
    let auths = ask(sasl::message(SaslState::Negotiate, "")).await.auths;
    let login = Login::token(b"known", b"password");
    let response = Response::to(auths[0].challenge(), "/", &login, Level::Privacy).unwrap();
    let choice = RpcSaslProto { auths, ..sasl::message(SaslState::Initiate, response.encode()) };
    let layer = response.confirm(b"password", ask(choice).await.token()).unwrap();
    wire.protect(layer.map(sasl::Layer::Digest));

    put_context(&mut wire.output, "ada");
    put_call(&mut wire.output, 0, "echo");
    let header: RpcResponseHeaderProto =
        wire.receive(&mut socket).await.unwrap().message().unwrap();
    assert!(header.error_msg().contains("without the protection"));
}

#[tokio::test]
async fn a_client_that_needs_privacy_takes_nothing_less() {
    let server = enforcing(&[]).await;
    let private =
        |credential: Credential| server.client().with_credential(credential.with_privacy(true));
    assert!(refusal_of(private(grace())).await.contains("does not offer privacy"));
    let nameless = private(Credential::named("ada"));
    assert!(refusal_of(nameless.clone()).await.contains("without a credential"));
    let with_token = nameless.with_token("known".into(), "password".into());
    assert!(refusal_of(with_token).await.contains("does not offer privacy"));
}

#[tokio::test]
async fn a_client_gives_a_mere_name_only_where_nothing_else_is_offered() {
    struct Open;
    impl Service for Open {
        async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
            Ok(encode(&call.caller.user.to_string()))
        }
    }
    let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = Client::new(listener.local_addr().unwrap().to_string(), PROTOCOL, "ada");
    tokio::spawn(serve(listener, Arc::new(Open), Limits::default(), Security::simple()));
    let named = client.clone().with_credential(grace()).call::<_, String>("user", &()).await;
    assert_eq!(named.unwrap(), "grace");
    let private = client.with_credential(grace().with_privacy(true));
    assert!(refusal_of(private).await.contains("does not offer privacy"));
}

#[tokio::test]
async fn a_connection_that_outlives_its_token_is_replaced_with_the_next_one() {
    let (server, dir) = (enforcing(&[]).await, tempfile::tempdir().unwrap());
    let path = dir.path().join("token");
    let save = |owner| {
        let tokens = [("nn".to_owned(), token_of(owner))].into();
        TokenFile { tokens, ..TokenFile::default() }.save(&path).unwrap();
    };
    save("expired");
    let conf = Configuration::from_iter([(keys::DEFAULT_TOKEN_FILE, path.to_str().unwrap())]);
    let credential = Credential::for_cluster(&conf, "nn:8020").unwrap();
    let client = server.client().with_credential(credential.clone());
    assert_eq!(remote_class(client.call("user", &()).await), RemoteError::INVALID_TOKEN);
    save("grace");
    while credential.token().unwrap().identifier != token_of("grace").identifier {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(client.call::<_, String>("user", &()).await.unwrap(), "grace");
}
