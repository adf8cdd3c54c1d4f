//! The server, the gate and the client together, over real sockets and with a fast tick.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::{Body, Bytes};
use axum::routing::{get, put};
use axum::{Extension, Router};
use futures::{StreamExt, stream};
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_security::*;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::connection::Site;
use crate::{Client, Connection, Gate, server};

/// Timeouts play no part.
const NEVER: Duration = Duration::from_hours(1);
const FAST: Duration = Duration::from_millis(20);

/// Knows ada's token, who may act as bob.
struct Book {
    token: Token,
    objection: Mutex<Option<Refusal>>,
}

impl Verifier for Book {
    fn look_up<'a>(&'a self, _: &'a [u8]) -> Answer<'a, Known> {
        unreachable!("HTTP carries whole tokens")
    }

    fn verify<'a>(&'a self, token: &'a Token) -> Answer<'a, Principal> {
        match self.objection.lock().clone() {
            None if *token == self.token => self.resolve("ada", None),
            objection => Box::pin(ready(Err(objection.unwrap_or(Refusal::Invalid("no".into()))))),
        }
    }

    fn resolve<'a>(&'a self, user: &'a str, real_user: Option<&'a str>) -> Answer<'a, Principal> {
        let principal = Principal {
            user: user.into(),
            real_user: real_user.map(Into::into),
            groups: [].into(),
            is_admin: false,
            token: None,
        };
        let is_allowed = real_user.is_none_or(|real| (real, user) == ("ada", "bob"));
        Box::pin(ready(is_allowed.then_some(principal).ok_or(Refusal::Forbidden("no".into()))))
    }
}

fn keys() -> Security {
    let (now, lifetime) = (SystemTime::now(), Duration::from_hours(1));
    let order = Order { role: Role::DataNode, hosts: &[], system_user: "root", now, lifetime };
    let files = Keyring::generate(now).unwrap().issue(&order).unwrap();
    Security::with_keys(Keys::from_files(&files).unwrap()).unwrap()
}

struct Daemon {
    address: SocketAddr,
    book: Arc<Book>,
    /// With ada's token.
    security: Security,
}

impl Daemon {
    fn start(security: Security, tick: Duration) -> Self {
        Self::with(security, tick, false, 64)
    }

    fn with(security: Security, tick: Duration, is_outside: bool, capacity: usize) -> Self {
        let identifier = Identifier { owner: "ada".into(), ..Identifier::default() }.encode();
        let token = Token { identifier, password: "secret".into(), ..Token::default() };
        let book = Arc::new(Book { token: token.clone(), objection: Mutex::default() });
        let gate = Gate::new(&Configuration::new(), security.clone(), book.clone()).unwrap();
        let who = async |Extension::<Principal>(caller), Extension::<Connection>(connection)| {
            format!("{} {:?}", caller.user, connection.door())
        };
        let endless = async || {
            let start = stream::iter([Ok::<_, Infallible>("start")]);
            Body::from_stream(start.chain(stream::once(pending())))
        };
        let upload = async |Extension::<Connection>(connection), body: Body| {
            connection.allow_slow_body();
            body.collect().await.is_ok().to_string()
        };
        let private = Router::new()
            .route("/who", get(who).put(async |_: Bytes| ()))
            .route("/endless", get(endless))
            .route("/upload", put(upload));
        let routes = gate.protect(private).route("/metrics", get(async || "open"));
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let site = Site { routes, security: security.clone(), is_outside, tick };
        tokio::spawn(server::accept(listener, site, capacity));
        Self { address, book, security: security.with_credential(Credential::of(token).unwrap()) }
    }

    /// Sends `start` and the headers of a request in the clear, where `TOKEN` stands for ada's.
    async fn begin(&self, start: &str, headers: &str) -> TcpStream {
        let head = format!("{start} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n");
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        _ = socket.write_all(head.replace("TOKEN", &self.book.token.to_url()).as_bytes()).await;
        socket
    }

    async fn plain(&self, start: &str, headers: &str) -> String {
        until_closed(self.begin(start, headers).await).await
    }

    async fn get(&self, target: &str) -> (u16, Bytes) {
        let client = Client::new(&self.security, Role::DataNode);
        let reply = client.get(self.address, target).await.unwrap();
        (reply.status().as_u16(), reply.into_body().collect().await.unwrap().to_bytes())
    }
}

async fn until_closed(mut socket: TcpStream) -> String {
    let mut reply = Vec::new();
    let closed = tokio::time::timeout(Duration::from_secs(60), socket.read_to_end(&mut reply));
    _ = closed.await.expect("the server keeps the connection open");
    String::from_utf8_lossy(&reply).into()
}

#[track_caller]
fn assert_reply(reply: &str, status: u16, words: &str) {
    assert!(reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.contains(words), "{reply}");
}

#[tokio::test]
async fn only_a_good_token_passes_the_gate() {
    let daemon = Daemon::start(keys(), NEVER);
    for (start, status, words) in [
        ("GET /who?user.name=root", 401, "www-authenticate: Bearer"),
        ("OPTIONS /who", 401, "AccessControlException"),
        ("GET /who?delegation=TOKEN&user.name=root", 200, "ada Plain"),
        ("GET /who?delegation=TOKEN&doAs=bob", 200, "bob Plain"),
        ("GET /who?delegation=TOKEN&doas=root", 403, "AccessControlException"),
        ("GET /who?delegation=AAAAAA", 403, "InvalidToken"),
        ("GET /who?delegation=*TOKEN", 403, "InvalidToken"),
        ("GET /metrics", 200, "open"),
    ] {
        let reply = daemon.plain(start, "").await;
        assert_reply(&reply, status, words);
        assert!(!reply.contains(&daemon.book.token.to_url()));
    }
    let forged = daemon.plain("PUT /who?delegation=TOKEN", "origin: http://evil\r\n").await;
    assert_reply(&forged, 403, "another site");
    *daemon.book.objection.lock() = Some(Refusal::Unavailable("no NameNode".into()));
    assert_reply(&daemon.plain("GET /who?delegation=TOKEN", "").await, 503, "StandbyException");
}

#[tokio::test]
async fn simple_believes_a_name() {
    let mut daemon = Daemon::start(Security::simple(), NEVER);
    assert_reply(&daemon.plain("GET /who", "").await, 200, "dr.who");
    daemon.security = Security::simple().with_credential(Credential::named("a&b"));
    assert_eq!(daemon.get("/who?x=y").await, (200, "a&b Plain".into()));
}

#[tokio::test]
async fn a_cluster_that_encrypts_serves_only_probes_in_the_clear() {
    let daemon = Daemon::start(keys().with_encryption(true), NEVER);
    assert_eq!(daemon.get("/who").await, (200, "ada Tls".into()));
    assert_reply(&daemon.plain("GET /who?delegation=TOKEN", "").await, 403, "https://");
    assert_reply(&daemon.plain("GET /metrics", "").await, 200, "open");
    for stranger in
        [Client::new(&daemon.security, Role::NameNode), Client::new(&keys(), Role::DataNode)]
    {
        assert!(stranger.get(daemon.address, "/metrics").await.is_err());
    }
}

#[tokio::test]
async fn the_outside_port_takes_only_tls_and_hides_the_metrics() {
    let daemon = Daemon::with(keys(), NEVER, true, 64);
    assert_eq!(daemon.get("/who").await, (200, "ada Outside".into()));
    assert_eq!(daemon.get("/metrics").await.0, 404);
    assert!(!daemon.plain("GET /who?delegation=TOKEN", "").await.contains("HTTP"));
}

#[tokio::test]
async fn revoking_a_token_ends_its_silent_streams() {
    let daemon = Daemon::start(keys(), FAST);
    let mut download = daemon.begin("GET /endless?delegation=TOKEN", "").await;
    let asks_first = "content-length: 9\r\nexpect: 100-continue\r\n";
    let mut upload = daemon.begin("PUT /upload?delegation=TOKEN", asks_first).await;
    for (socket, expected) in [(&mut download, b"HTTP/1.1 200"), (&mut upload, b"HTTP/1.1 100")] {
        let mut status = [0; 12];
        socket.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, expected);
    }
    *daemon.book.objection.lock() = Some(Refusal::Invalid("revoked".into()));
    assert!(!until_closed(download).await.ends_with("0\r\n\r\n"));
    assert!(!until_closed(upload).await.contains("200 OK"));
}

#[tokio::test]
async fn an_upload_outlasts_stalled_requests_and_an_absent_namenode() {
    let daemon = Daemon::start(keys(), FAST);
    let asks_first = "content-length: 1\r\nexpect: 100-continue\r\n";
    let mut upload = daemon.begin("PUT /upload?delegation=TOKEN", asks_first).await;
    let mut small = daemon.begin("PUT /who?delegation=TOKEN", asks_first).await;
    for socket in [&mut upload, &mut small] {
        socket.read_u8().await.unwrap();
    }
    *daemon.book.objection.lock() = Some(Refusal::Unavailable("no NameNode".into()));
    let silent = TcpStream::connect(daemon.address).await.unwrap();
    let half_a_head = daemon.begin("GET /metrics", "unfinished: header").await;
    for stalled in [small, silent, half_a_head] {
        assert!(!until_closed(stalled).await.contains("200 OK"));
    }
    upload.write_all(b"x").await.unwrap();
    assert!(until_closed(upload).await.ends_with("true"));
}

#[tokio::test]
async fn a_large_head_or_body_is_refused() {
    let daemon = Daemon::start(keys(), NEVER);
    let header = |bytes| format!("x: {}\r\n", "x".repeat(bytes));
    assert_reply(&daemon.plain("GET /metrics", &header(60 << 10)).await, 200, "open");
    assert_reply(&daemon.plain("GET /metrics", &header(64 << 10)).await, 431, "");
    for (bytes, status) in [(256 << 10, 200), ((256 << 10) + 1, 413)] {
        let length = format!("content-length: {bytes}\r\n");
        let mut socket = daemon.begin("PUT /who?delegation=TOKEN", &length).await;
        socket.write_all(&vec![0; bytes]).await.unwrap();
        assert_reply(&until_closed(socket).await, status, "");
    }
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_sends_its_whole_body_first() {
    const BYTES: usize = 16 << 20;
    let daemon = Daemon::start(keys(), NEVER);
    let mut socket = daemon.begin("PUT /upload", &format!("content-length: {BYTES}\r\n")).await;
    socket.write_all(&vec![0; BYTES]).await.unwrap();
    assert_reply(&until_closed(socket).await, 401, "Authentication required");
}

#[tokio::test]
async fn a_full_port_drops_its_oldest_stranger_for_a_newcomer() {
    let daemon = Daemon::with(keys(), NEVER, false, 8);
    let mut strangers = Vec::new();
    for _ in 0..8 {
        strangers.push(TcpStream::connect(daemon.address).await.unwrap());
    }
    assert_eq!(daemon.get("/who").await.0, 200);
    assert_eq!(until_closed(strangers.remove(0)).await, "");
}
