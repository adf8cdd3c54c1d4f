//! Oversized and stalled requests at every port. `bench/overload` measures what they cost.

use std::time::Duration;

use futures::future::join_all;
use howdah_config::keys;
use howdah_security::{Credential, Security};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::ports::{self, Port, Serves};
use crate::harness::{Cluster, wait_until};

const COPIES: usize = 8;
/// More than any port takes in one request, and than the sockets on the way can hold.
const OVERSIZED_MIB: usize = 64;
/// Only turns a connection that is never closed into a failure.
const PATIENCE: Duration = Duration::from_mins(5);

const RPC: &[u8] = b"hrpc\x09\x00\xdf";
const HTTP2: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// How a request starts that says it is far too long, or never says how long it is.
fn oversized(serves: Serves, token: &str) -> Vec<Vec<u8>> {
    match serves {
        Serves::Rpc(_) => vec![[RPC, b"\x7f\xff\xff\xff"].concat()],
        Serves::Grpc(_) => vec![[HTTP2, b"\xff\xff\xff\x01\0\0\0\0\x01"].concat()],
        Serves::Http | Serves::Shuffle => {
            vec![b"GET / HTTP/1.1\r\nEndless: ".into(), put(token, 1 << 31)]
        }
        Serves::Transfer => vec![b"\x00\x1c\x51\xff\xff\xff\xff\x07".into()],
        Serves::Workers => vec![b"\x7f\xff\xff\xff".into()],
    }
}

/// The start of a request of a lawful size.
fn stalled(serves: Serves, token: &str) -> Vec<Vec<u8>> {
    let mut starts = match serves {
        Serves::Rpc(_) => vec![[RPC, b"\0\0\0\x20a"].concat()],
        Serves::Grpc(_) => vec![HTTP2.into()],
        Serves::Http | Serves::Shuffle => {
            vec![b"GET / HT".into(), b"\x16\x03\x01\x01\x00a".into(), put(token, 99)]
        }
        Serves::Transfer => vec![b"\x00\x1c\x51\x20a".into(), b"\xde\xad\xbe\xef".into()],
        Serves::Workers => vec![b"\0\0\0\x20a".into()],
    };
    starts.push(Vec::new());
    starts
}

/// From a valid user, to a route that reads its body.
fn put(token: &str, length: u64) -> Vec<u8> {
    let headers = format!("Host: h\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
    format!("PUT /ws/v1/cluster/apps/application_1_0001/state HTTP/1.1\r\n{headers}\r\n\r\n").into()
}

trait Link: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Link for T {}

async fn begin(port: Port, security: &Security, start: &[u8]) -> Box<dyn Link> {
    let stream = TcpStream::connect(port.address).await.unwrap();
    let mut link: Box<dyn Link> = match port.serves {
        Serves::Grpc(_) if !start.is_empty() => {
            let connector = TlsConnector::from(security.client_tls().unwrap());
            Box::new(connector.connect(port.role.server_name(), stream).await.unwrap())
        }
        _ => Box::new(stream),
    };
    link.write_all(start).await.unwrap();
    link.flush().await.unwrap();
    link
}

/// An HTTP port answers, and then discards what still comes so that the answer is not lost.
async fn is_refused_for_size(mut link: Box<dyn Link>) -> bool {
    let junk = vec![b'x'; 1 << 20];
    for _ in 0..OVERSIZED_MIB {
        if link.write_all(&junk).await.is_err() {
            return true;
        }
    }
    let mut reply = Vec::new();
    _ = link.read_to_end(&mut reply).await;
    reply.starts_with(b"HTTP/1.1 4") && !reply.starts_with(b"HTTP/1.1 408")
}

/// Between them, these go through each port that a user or a job needs.
fn do_normal_work(cluster: &Cluster, output: &str) {
    let job = format!("streaming -input /tmp/in -output {output} -mapper cat -reducer cat");
    cluster.line_as("alice", &job).success();
    assert_eq!(cluster.dfs(&["-cat", &format!("{output}/part-00000")]), "words\t\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn oversized_and_stalled_requests_are_refused_while_others_are_served() {
    let vcores = "-Dyarn.nodemanager.resource.cpu-vcores=4";
    let cluster = Cluster::start(&["--datanodes", "1", vcores]);
    cluster.put("/tmp/in", "words\n");
    let mut sleeper = cluster.command(&["streaming", "-background", "-mapper", "sleep 600"]);
    assert!(
        sleeper
            .args(["-input", "/tmp/in", "-output", "/tmp/never"])
            .output()
            .unwrap()
            .status
            .success()
    );
    let has_master =
        || ports::find(&cluster).iter().any(|port| matches!(port.serves, Serves::Workers));
    wait_until("a master listens", has_master);

    let ports = ports::find(&cluster);
    let daemons = || {
        Vec::from_iter(ports.iter().map(|port| cluster.pid(&format!("{}-0", port.role.as_str()))))
    };
    let before = daemons();
    let mut conf = cluster.conf();
    conf.unset(keys::DEFAULT_TOKEN_FILE);
    let security = Security::for_client(&conf).unwrap();
    let token = Credential::token(&cluster.credential_of("bob")).unwrap().to_url();

    let mut waiting = Vec::new();
    for &port in &ports {
        for (kind, start) in stalled(port.serves, &token).iter().enumerate() {
            for _ in 0..COPIES {
                waiting.push((port, kind, begin(port, &security, start).await));
            }
        }
        for (kind, start) in oversized(port.serves, &token).iter().enumerate() {
            let refused = tokio::time::timeout(
                PATIENCE,
                is_refused_for_size(begin(port, &security, start).await),
            );
            assert_eq!(refused.await, Ok(true), "oversized request {kind} at {}", describe(port));
        }
    }
    do_normal_work(&cluster, "/tmp/during");

    let ends = waiting.into_iter().map(async |(port, kind, mut link)| {
        let closed =
            tokio::time::timeout(PATIENCE, link.read_to_end(&mut Vec::new())).await.is_ok();
        assert!(closed, "stalled request {kind} is still open at {}", describe(port));
    });
    join_all(ends).await;
    do_normal_work(&cluster, "/tmp/after");
    assert_eq!(daemons(), before, "no daemon has restarted");
}

#[tokio::test]
async fn a_stalled_transfer_takes_little_memory() {
    const CONNECTIONS: usize = 300;
    const MAX_KIB_EACH: usize = 700;
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let status = format!("/proc/{}/status", cluster.pid("datanode-0").as_raw_pid());
    let figure = |name: &str| -> usize {
        let status = std::fs::read_to_string(&status).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    };
    let is_transfer = |port: &Port| matches!(port.serves, Serves::Transfer);
    let port = ports::find(&cluster).into_iter().find(is_transfer).unwrap();
    let before = figure("RssAnon:");

    let most_of_a_request = [&b"\x00\x1c\x51\x80\xe0\x03"[..], &[b'x'; 59_000]].concat();
    let mut links = Vec::new();
    for _ in 0..CONNECTIONS {
        links.push(begin(port, &Security::simple(), &most_of_a_request).await);
    }
    wait_until("each connection has its thread", || figure("Threads:") > CONNECTIONS);
    let each = figure("RssAnon:").saturating_sub(before) / CONNECTIONS;
    assert!(each < MAX_KIB_EACH, "a connection takes {each} KiB");
}

fn describe(port: Port) -> String {
    format!("the {:?}'s {:.8}", port.role, format!("{:?}", port.serves))
}
