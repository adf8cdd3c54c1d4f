//! The server: accepts connections and gives each its own task.
//!
//! A connection passes the `handshake` under the port's `policy`, takes a seat in its user's
//! `shares`, and then has its calls run by `connection`. `session` reads and writes those calls.

mod connection;
mod handshake;
mod policy;
mod session;
mod shares;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use howdah_host::Lobby;
use howdah_host::net::Listener;
use howdah_security::{Event, Known, Principal, Security, Verifier, audit};
use prost::Message;
use tokio::task::JoinSet;

use self::policy::Policy;
use self::shares::Shares;
use crate::RemoteError;

/// Room for a master that asks for containers on each node of the largest cluster.
const MAX_ARGUMENT_PARTS: usize = 200_000;

/// The protocols behind one port.
pub trait Service: Send + Sync + 'static {
    /// Answers one call with its encoded result.
    ///
    /// The future runs on the connection's task, side by side with that connection's other calls, so
    /// it must not block for long. It runs to its end even if the client goes away.
    fn call(&self, call: Call) -> impl Future<Output = Result<Bytes, RemoteError>> + Send;

    /// Under `simple` and `kerberos` a client may also connect without a token, so a call that needs
    /// one checks [`Caller::token`].
    fn tokens(&self) -> Option<&dyn Tokens> {
        None
    }
}

/// The tokens that a port accepts.
pub trait Tokens: Send + Sync {
    /// Fails, as [`RemoteError::INVALID_TOKEN`], for one that is unknown, expired or cancelled.
    /// Nothing has been proved yet, so `identifier` may be anything.
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>>;
}

pub struct TokenOwner {
    pub user: Arc<str>,
    pub password: Bytes,
}

impl From<Known> for TokenOwner {
    fn from(Known { principal, password }: Known) -> Self {
        Self { user: principal.user, password }
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub protocol: String,
    pub method: String,
    /// Shares the connection's read buffer, as do `bytes` fields decoded from it: copy what is kept.
    pub argument: Bytes,
    pub caller: Caller,
}

#[derive(Clone, Debug)]
pub struct Caller {
    /// Never empty.
    pub user: Arc<str>,
    /// Who is really there, if it only claims to act for `user`. See [`Caller::principal`].
    pub real_user: Option<Arc<str>>,
    /// The identifier of the token that the connection proved. `user` is then its owner.
    pub token: Option<Bytes>,
    pub peer: SocketAddr,
    /// With `call_id`, names the call across retries and servers. Either 16 bytes, or empty for a
    /// client whose retries cannot be recognised.
    pub client_id: Bytes,
    pub call_id: i32,
    /// Zero on the first attempt; negative if the client does not count.
    pub retry_count: i32,
}

impl Call {
    /// The argument, with all its required fields.
    pub fn decode<M: Message + Default>(&self) -> Result<M, RemoteError> {
        let checked = crate::check_parts(&self.argument, MAX_ARGUMENT_PARTS);
        checked.and_then(|()| crate::decode(&self.argument)).map_err(|error| {
            let message = format!("Malformed argument to {}: {error}", self.method);
            RemoteError::new(RemoteError::BAD_REQUEST, message)
        })
    }

    pub fn no_such_method(&self) -> RemoteError {
        let message = format!("Method {} of {} is unsupported", self.method, self.protocol);
        RemoteError::new(RemoteError::NO_SUCH_METHOD, message)
    }

    pub fn no_such_protocol(&self) -> RemoteError {
        let message = format!("Protocol {} is unsupported on this port", self.protocol);
        RemoteError::new(RemoteError::NO_SUCH_PROTOCOL, message)
    }
}

impl Caller {
    /// Who the caller is now. Ask on every call, since a connection outlives a revoked token, and
    /// since nothing else checks that `real_user` may act for `user`.
    pub async fn principal(&self, verifier: &dyn Verifier) -> Result<Principal, RemoteError> {
        let (user, real_user) = (&*self.user, self.real_user.as_deref());
        let verdict = match &self.token {
            Some(identifier) => verifier.look_up(identifier).await.map(|known| known.principal),
            None => verifier.resolve(user, real_user).await,
        };
        verdict
            .map_err(RemoteError::from)
            .inspect_err(|error| audit_denial("rpc.call", user, real_user, self.peer, error))
    }
}

fn audit_denial(
    action: &str,
    user: &str,
    real_user: Option<&str>,
    peer: SocketAddr,
    error: &RemoteError,
) {
    if error.is_denial() {
        audit(Event { user, real_user, peer, action, target: &error.message, allowed: false });
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Further connections are closed at once. One user may have half of them.
    pub connections: usize,
    /// Connections that have not yet said who they are. An old one makes room for a new one.
    pub strangers: usize,
    /// A longer request ends its connection. A connection is also not read while its running calls,
    /// or its unsent replies, hold this many bytes.
    pub frame_bytes: usize,
    /// The requests and unsent replies of all connections. At this many bytes, large requests are
    /// left unread, and only users who hold next to nothing have calls started.
    pub memory_bytes: usize,
    /// The same for one user. It is raised to fit one frame.
    pub memory_bytes_per_user: usize,
    /// A user's further calls wait while this many are running, on whatever connections.
    pub calls_per_user: usize,
    /// The same while other users are calling too. It does not count calls that have run for long,
    /// which are waiting rather than working.
    pub fair_calls_per_user: usize,
    /// The time that a new connection has to say who it is.
    pub handshake: Duration,
    /// A connection ends after one to two such periods in which a request that it has begun does not
    /// arrive, or in which it takes no byte of its replies.
    pub stall: Duration,
    /// A connection with no running call ends after about this long without a frame.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 16_384,
            strangers: 1024,
            frame_bytes: 16 << 20,
            memory_bytes: 256 << 20,
            memory_bytes_per_user: 64 << 20,
            calls_per_user: 1024,
            fair_calls_per_user: 32,
            handshake: Duration::from_secs(30),
            stall: Duration::from_secs(20),
            idle: Duration::from_secs(30 * 60),
        }
    }
}

/// What the connections to one port have in common.
struct Port<S> {
    service: Arc<S>,
    limits: Limits,
    policy: Policy,
    shares: Arc<Shares>,
}

/// Serves until this future is dropped, which also closes every connection.
pub async fn serve<S: Service>(
    listener: Listener,
    service: Arc<S>,
    limits: Limits,
    security: Security,
) {
    let (policy, shares) = (Policy::new(&security), Shares::new(limits));
    let port = Arc::new(Port { service, limits, policy, shares });
    let lobby = Lobby::new(limits.strangers, limits.handshake);
    let mut connections = JoinSet::new();
    loop {
        let (socket, peer) = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.next() => accepted,
        };
        if connections.len() >= limits.connections {
            tracing::warn!(%peer, limit = limits.connections, "too many RPC connections");
            continue;
        }
        let (ticket, evicted) = lobby.enter(peer.ip());
        connections.spawn(connection::run(socket, peer, port.clone(), ticket, evicted));
    }
}
