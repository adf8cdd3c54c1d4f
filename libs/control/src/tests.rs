//! The guard, before a method that reads its whole request and then answers.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use howdah_host::Lobby;
use howdah_security::*;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::{Layer, ServiceExt, service_fn};

use crate::incoming::{IDLE_PERIOD, Peer, Visit};
use crate::quota::Quota;
use crate::{Access, Guard};

const METHOD: &str = "/test/Call";
const MIB: usize = 1 << 20;

/// A token's identifier is its owner's name.
#[derive(Default)]
struct Names {
    are_revoked: AtomicBool,
}

impl Verifier for Names {
    fn verify<'a>(&'a self, token: &'a Token) -> Answer<'a, Principal> {
        let user = str::from_utf8(&token.identifier).unwrap().into();
        let groups = [].into();
        let principal = Principal { user, real_user: None, groups, is_admin: false, token: None };
        let is_good = !self.are_revoked.load(Relaxed);
        std::future::ready(is_good.then_some(principal).ok_or(Refusal::Invalid("gone".into())))
            .boxed()
    }

    fn look_up<'a>(&'a self, _: &'a [u8]) -> Answer<'a, Known> {
        unreachable!()
    }

    fn resolve<'a>(&'a self, _: &'a str, _: Option<&'a str>) -> Answer<'a, Principal> {
        unreachable!()
    }
}

fn guard(names: Arc<Names>) -> Guard {
    let (now, lifetime) = (SystemTime::now(), Duration::from_hours(1));
    let order = Order { role: Role::NameNode, hosts: &[], system_user: "boss", now, lifetime };
    let keys = Keys::from_files(&Keyring::generate(now).unwrap().issue(&order).unwrap());
    Guard::new(Security::with_keys(keys.unwrap()).unwrap(), names, &[(METHOD, Access::Anyone)])
}

fn connection(seats: &Quota) -> Peer {
    let address = std::net::SocketAddr::from(([127, 0, 0, 1], 1));
    let (ticket, _) = Lobby::new(1, IDLE_PERIOD).enter(address.ip());
    Peer { address, role: None, visit: Arc::new(Visit::new(ticket, seats.clone())) }
}

fn any_connection() -> Peer {
    connection(&Quota::new(1))
}

/// Sends `bytes`, and ends the request `seconds` later.
fn call(guard: &Guard, peer: Peer, user: &str, bytes: usize, seconds: u64) -> JoinHandle<Code> {
    let first = Ok::<_, Status>(Frame::data(Bytes::from(vec![0; bytes])));
    let rest = sleep(Duration::from_secs(seconds)).map(|()| Ok(Frame::data(Bytes::new())));
    let body = Body::new(StreamBody::new(stream::iter([first]).chain(rest.into_stream())));
    let token = Token { identifier: user.to_owned().into(), ..Token::default() };
    let request = Request::post(METHOD).extension(peer);
    let request = request.header("authorization", format!("Bearer {}", token.to_url()));
    let method = service_fn(|request: Request<Body>| async {
        let outcome = request.into_body().collect().await;
        Ok::<Response<Body>, Infallible>(outcome.err().unwrap_or(Status::ok("")).into_http())
    });
    let reply = guard.layer(method).oneshot(request.body(body).unwrap());
    tokio::spawn(async { Status::from_header_map(reply.await.unwrap().headers()).unwrap().code() })
}

async fn codes<const N: usize>(calls: [JoinHandle<Code>; N]) -> Vec<Code> {
    futures::future::try_join_all(calls).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_held_back_until_after_a_revocation_is_not_carried_out() {
    let names = Arc::<Names>::default();
    let guard = guard(names.clone());
    let calls = [5, 15].map(|seconds| call(&guard, any_connection(), "ada", 1, seconds));
    sleep(Duration::from_secs(7)).await;
    names.are_revoked.store(true, Relaxed);
    assert_eq!(codes(calls).await, [Code::Ok, Code::Unauthenticated]);
}

#[tokio::test(start_paused = true)]
async fn a_users_calls_and_requests_are_limited_while_they_last_and_others_are_served() {
    let guard = guard(Arc::default()).with_calls_per_user(2);
    for _round in 0..2 {
        let three = ["ada", "ada", "ada", "bob"].map(|it| call(&guard, any_connection(), it, 1, 1));
        assert_eq!(codes(three).await, [Code::Ok, Code::Ok, Code::Unavailable, Code::Ok]);
        let large = ["ada", "ada", "bob"].map(|it| call(&guard, any_connection(), it, 40 * MIB, 1));
        assert_eq!(codes(large).await, [Code::Ok, Code::Unavailable, Code::Ok]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_users_connections_are_limited() {
    let (guard, seats) = (guard(Arc::default()), Quota::new(1));
    let first = connection(&seats);
    let calls = [
        call(&guard, first.clone(), "ada", 1, 0),
        call(&guard, first.clone(), "ada", 1, 0),
        call(&guard, connection(&seats), "ada", 1, 0),
        call(&guard, connection(&seats), "bob", 1, 0),
    ];
    assert_eq!(codes(calls).await, [Code::Ok, Code::Ok, Code::Unavailable, Code::Ok]);
    drop(first);
    assert_eq!(codes([call(&guard, connection(&seats), "ada", 1, 0)]).await, [Code::Ok]);
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_idle_only_without_a_call() {
    let (guard, peer) = (guard(Arc::default()), any_connection());
    let mut idle = peer.visit.clone().idleness().boxed();
    let long = call(&guard, peer, "ada", 1, 4 * IDLE_PERIOD.as_secs() + 1);
    assert!(timeout(4 * IDLE_PERIOD, &mut idle).await.is_err());
    assert_eq!(codes([long]).await, [Code::Ok]);
    assert!(timeout(2 * IDLE_PERIOD, idle).await.is_ok());
}
