//! The connections of a gRPC port: their handshake, and how many there may be.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{BoxFuture, select};
use futures::{FutureExt, Stream, StreamExt};
use howdah_host::net::{self, Listener};
use howdah_host::{Lobby, Ticket};
use howdah_security::{Role, Security};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::quota::{Held, Quota};

/// Connections that have shown neither a certificate nor a good token yet.
const MAX_STRANGERS: usize = 1024;
const STRANGER_PATIENCE: Duration = Duration::from_secs(30);
/// Connections with no certificate. Users can thus never keep a daemon out.
const MAX_USER_CONNECTIONS: usize = 16_384;
/// A user's connection ends after one to two such periods in which no call was let in or open.
pub(crate) const IDLE_PERIOD: Duration = Duration::from_mins(5);

/// The connections for a server's `serve_with_incoming`.
pub fn incoming(
    listener: Listener,
    security: &Security,
) -> impl Stream<Item = Result<Connection, Infallible>> + Send + use<> {
    let door = Door {
        security: security.clone(),
        lobby: Lobby::new(MAX_STRANGERS, STRANGER_PATIENCE),
        user_room: Arc::new(Semaphore::new(MAX_USER_CONNECTIONS)),
        seats: Quota::new(MAX_USER_CONNECTIONS / 2),
    };
    let accepted = futures::stream::unfold(listener, |listener| async {
        Some((listener.next().await, listener))
    });
    accepted
        .map(move |(stream, address)| door.clone().greet(stream, address))
        // The lobby is the limit.
        .buffer_unordered(usize::MAX)
        .filter_map(|greeted| std::future::ready(greeted.map(Ok)))
}

#[derive(Clone)]
struct Door {
    security: Security,
    lobby: Lobby,
    user_room: Arc<Semaphore>,
    seats: Quota,
}

impl Door {
    async fn greet(self, stream: net::Stream, address: SocketAddr) -> Option<Connection> {
        let (ticket, evicted) = self.lobby.enter(address.ip());
        let mut evicted = evicted.boxed();
        let (stream, role) = match self.security.server_tls() {
            None => (Either::Left(stream), None),
            Some(tls) => {
                let shaken = tokio::select! {
                    shaken = TlsAcceptor::from(tls).accept(stream) => shaken,
                    () = &mut evicted => return None,
                };
                let failed = |error: &_| tracing::debug!(%address, %error, "no TLS handshake");
                let stream = shaken.inspect_err(failed).ok()?;
                let role = stream.get_ref().1.peer_certificates().and_then(Role::of);
                (Either::Right(stream), role)
            }
        };
        let _room = match role {
            Some(_) => None,
            None => Some(self.user_room.try_acquire_owned().ok()?),
        };
        if role.is_some() {
            ticket.admit();
        }
        let visit = Arc::new(Visit::new(ticket, self.seats));
        if role.is_none() && self.security.is_enforced() {
            evicted = select(evicted, visit.clone().idleness().boxed()).map(drop).boxed();
        }
        let peer = Peer { address, role, visit };
        Some(Connection { stream, peer, evicted: Some(evicted), _room })
    }
}

pub struct Connection {
    stream: Either<net::Stream, TlsStream<net::Stream>>,
    peer: Peer,
    /// `None` once that has happened.
    evicted: Option<BoxFuture<'static, ()>>,
    _room: Option<OwnedSemaphorePermit>,
}

/// What the handshake showed. Each request carries a copy.
#[derive(Clone)]
pub struct Peer {
    pub(crate) address: SocketAddr,
    pub(crate) role: Option<Role>,
    pub(crate) visit: Arc<Visit>,
}

/// What the guard has made of one connection's calls.
pub(crate) struct Visit {
    pub ticket: Ticket,
    seats: Quota,
    /// Of the first user who was let in.
    seat: OnceLock<Held>,
    /// Each open call has a clone.
    calls: OpenCall,
    has_called: AtomicBool,
}

/// Keeps its connection from counting as idle.
pub(crate) type OpenCall = Arc<()>;

impl Visit {
    pub fn new(ticket: Ticket, seats: Quota) -> Self {
        let (seat, calls, has_called) = Default::default();
        Self { ticket, seats, seat, calls, has_called }
    }

    /// `None` if the user has all the connections that one may, and this is not among them.
    pub fn begin_call(&self, user: &Arc<str>) -> Option<OpenCall> {
        if self.seat.get().is_none() {
            _ = self.seat.set(self.seats.take_one(user)?);
        }
        self.ticket.admit();
        self.has_called.store(true, Relaxed);
        Some(self.calls.clone())
    }

    pub async fn idleness(self: Arc<Self>) {
        loop {
            tokio::time::sleep(IDLE_PERIOD).await;
            if !self.has_called.swap(false, Relaxed) && Arc::strong_count(&self.calls) == 1 {
                return;
            }
        }
    }
}

impl Connection {
    fn stream(
        &mut self,
        context: &mut Context,
    ) -> io::Result<Pin<&mut (impl AsyncRead + AsyncWrite + use<>)>> {
        self.evicted.take_if(|evicted| evicted.poll_unpin(context).is_ready());
        match self.evicted {
            Some(_) => Ok(Pin::new(&mut self.stream)),
            None => Err(io::Error::new(io::ErrorKind::TimedOut, "no call was let in")),
        }
    }
}

impl tonic::transport::server::Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, into)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_shutdown(context)
    }
}
