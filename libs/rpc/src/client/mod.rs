//! The client: any number of concurrent calls over one connection, which is made when needed.

mod connection;
mod handshake;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use howdah_host::net;
use howdah_security::Credential;
use prost::Message;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use self::connection::Connection;
use self::handshake::{Failure, Secret};
use crate::proto::RequestHeaderProto;
use crate::{MalformedMessage, RemoteError, frame};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Other calls queue behind a handshake, so a patient caller must not prolong it.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server answered with a failure, or the two ends cannot authenticate.
    #[error(transparent)]
    Remote(RemoteError),
    /// Nothing was sent.
    #[error("cannot connect to {address}: {cause}")]
    Unreachable { address: String, cause: io::Error },
    /// The call may or may not have taken effect.
    #[error("no answer from {address}: {cause}")]
    Unanswered { address: String, cause: io::Error },
    #[error("malformed answer from {address}: {cause}")]
    Malformed { address: String, cause: MalformedMessage },
}

/// Calls one protocol on one server. Clones share the connection.
#[derive(Clone)]
pub struct Client {
    identity: Arc<Identity>,
    credential: Credential,
    /// Shown in place of the credential's.
    token: Option<Secret>,
    server: Arc<Server>,
    timeout: Duration,
}

struct Identity {
    protocol: String,
    client_id: Bytes,
    next_call_id: AtomicI32,
}

struct Server {
    address: String,
    link: Mutex<Link>,
}

enum Link {
    Unused,
    Open(Open),
    Failed { at: Instant, cause: Failure },
}

#[derive(Clone)]
struct Open {
    connection: Connection,
    /// The token that the client had when it connected.
    token: Option<Secret>,
}

/// A call that keeps its id however often it is sent, so that a server can recognise a repeat.
#[derive(Clone, Debug)]
pub struct Request {
    call_id: i32,
    attempts: i32,
    method: Bytes,
    argument: Bytes,
}

impl Client {
    /// `address` is `host:port`, and is resolved anew for each connection. Only a server under
    /// `simple` believes `user`; any other needs [`Self::with_credential`].
    pub fn new(
        address: impl Into<String>,
        protocol: impl Into<String>,
        user: impl Into<String>,
    ) -> Self {
        let identity = Identity {
            protocol: protocol.into(),
            client_id: Bytes::copy_from_slice(uuid::Uuid::new_v4().as_bytes()),
            next_call_id: AtomicI32::new(0),
        };
        Self {
            identity: identity.into(),
            credential: Credential::named(user.into()),
            token: None,
            server: Server::new(address),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// Sets how long a call waits for its answer; two minutes otherwise.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Calls as the user of `credential`, which it proves on each connection.
    pub fn with_credential(self, credential: Credential) -> Self {
        Self { credential, token: None, server: Server::new(self.address()), ..self }
    }

    /// Proves a token of any kind on each connection, and so calls as its owner. A credential given
    /// earlier still decides whether privacy is needed.
    pub fn with_token(self, identifier: Bytes, password: Bytes) -> Self {
        let token = Some(Secret { identifier, password });
        Self { token, server: Server::new(self.address()), ..self }
    }

    /// The same caller at another server. A [`Request`] of either may be sent to both.
    pub fn at(&self, address: impl Into<String>) -> Self {
        Self { server: Server::new(address), ..self.clone() }
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    /// Makes one attempt at a call.
    pub async fn call<A: Message, R: Message + Default>(
        &self,
        method: &str,
        argument: &A,
    ) -> Result<R, CallError> {
        self.send(&mut self.request(method, argument)).await
    }

    pub fn request(&self, method: &str, argument: &impl Message) -> Request {
        let method = RequestHeaderProto {
            method_name: method.to_owned(),
            declaring_class_protocol_name: self.identity.protocol.clone(),
            client_protocol_version: 1,
        };
        Request {
            call_id: self.identity.next_call_id.fetch_add(1, Ordering::Relaxed) & i32::MAX,
            attempts: 0,
            method: crate::encode(&method),
            argument: crate::encode(argument),
        }
    }

    /// Makes one more attempt at `request`.
    pub async fn send<R: Message + Default>(&self, request: &mut Request) -> Result<R, CallError> {
        let address = || self.server.address.clone();
        let result = loop {
            let Open { connection, token } = self.open().await.map_err(|cause| match cause {
                Failure::Refused(refusal) => CallError::Remote(refusal),
                Failure::Io(cause) => CallError::Unreachable { address: address(), cause },
            })?;
            let attempt = request.clone();
            request.attempts = request.attempts.saturating_add(1);
            let answer =
                timeout(self.timeout, connection.call(attempt)).await.unwrap_or_else(|_| {
                    // The peer may be gone without a trace, and a retry must not meet this attempt's answer.
                    connection.close();
                    Err(timed_out(self.timeout))
                });
            match answer.map_err(|cause| CallError::Unanswered { address: address(), cause })? {
                // The connection has outlived its token, whose file holds a new one by now.
                Err(error)
                    if error.class == RemoteError::INVALID_TOKEN && token != self.token() =>
                {
                    connection.retire();
                }
                answer => break answer.map_err(CallError::Remote)?,
            }
        };
        crate::decode(&result).map_err(|cause| CallError::Malformed { address: address(), cause })
    }

    fn token(&self) -> Option<Secret> {
        self.token.clone().or_else(|| self.credential.token().map(Secret::from))
    }

    async fn open(&self) -> Result<Open, Failure> {
        let arrived = Instant::now();
        let mut link = self.server.link.lock().await;
        match &*link {
            Link::Open(open) if open.connection.is_open() => return Ok(open.clone()),
            // Callers that queued behind a failed attempt share it instead of each waiting in turn.
            Link::Failed { at, cause } if *at > arrived => return Err(cause.clone()),
            _ => {}
        }
        // Boxed, so that the handshake does not enlarge the future of every call.
        let opened = Box::pin(self.connect()).await;
        *link = match &opened {
            Ok(open) => Link::Open(open.clone()),
            Err(cause) => Link::Failed { at: Instant::now(), cause: cause.clone() },
        };
        opened
    }

    async fn connect(&self) -> Result<Open, Failure> {
        let connecting = timeout(CONNECT_TIMEOUT, net::connect(&self.server.address));
        let mut socket = connecting.await.map_err(|_| timed_out(CONNECT_TIMEOUT))??;
        frame::keep_alive(&socket)?;
        let (token, limit) = (self.token(), self.timeout.min(HANDSHAKE_TIMEOUT));
        let greeting = handshake::greet(&mut socket, &self.credential, token.as_ref());
        let (wire, user) = timeout(limit, greeting).await.map_err(|_| timed_out(limit))??;
        Ok(Open { connection: Connection::start(socket, wire, &self.identity, user), token })
    }
}

impl Server {
    fn new(address: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { address: address.into(), link: Mutex::new(Link::Unused) })
    }
}

fn timed_out(limit: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {limit:?}"))
}

fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}
