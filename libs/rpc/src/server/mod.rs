//! The server: accepts connections and gives each its own task.

mod connection;
mod sasl;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_host::net::Listener;
use prost::Message;
use tokio::task::JoinSet;

pub use self::sasl::{TokenOwner, Tokens};
use crate::RemoteError;

/// Accepting fails when descriptors run out, and would spin without a pause.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

/// The protocols behind one port.
pub trait Service: Send + Sync + 'static {
    /// Answers one call with its encoded result.
    ///
    /// The future runs on the connection's task, side by side with that connection's other calls, so
    /// it must not block for long. It runs to its end even if the client goes away.
    fn call(&self, call: Call) -> impl Future<Output = Result<Bytes, RemoteError>> + Send;

    /// A client may still connect without a token, so a call that needs one checks [`Caller::token`].
    fn tokens(&self) -> Option<&dyn Tokens> {
        None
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
        crate::decode(&self.argument).map_err(|error| {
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

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Further connections are closed at once.
    pub connections: usize,
    /// A longer request ends its connection. A connection is also not read while its running calls,
    /// or its unsent replies, hold this many bytes.
    pub frame_bytes: usize,
    /// A connection is not read while this many of its calls are running.
    pub calls_per_connection: usize,
    /// The time that a new connection has to say who it is.
    pub handshake: Duration,
    /// A connection with no running call ends after one to two such periods without progress.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 16_384,
            frame_bytes: 16 << 20,
            calls_per_connection: 1024,
            handshake: Duration::from_secs(30),
            idle: Duration::from_secs(30 * 60),
        }
    }
}

/// Serves until this future is dropped, which also closes every connection.
pub async fn serve<S: Service>(listener: Listener, service: Arc<S>, limits: Limits) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((_, peer)) if connections.len() >= limits.connections => {
                tracing::warn!(%peer, limit = limits.connections, "too many RPC connections");
            }
            Ok((socket, peer)) => {
                // A dual-stack listener sees IPv4 peers as mapped IPv6 addresses.
                let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                connections.spawn(connection::run(socket, peer, service.clone(), limits));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept an RPC connection");
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}
