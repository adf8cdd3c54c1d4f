//! TCP, or a simulation's stand-in for it. Every connection sends small writes at once.

use std::fmt::Display;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::sync::OnceCell;
use tokio_util::either::Either::{self, Left as Real, Right as Virtual};

use crate::simulator::{self, VirtualListener, VirtualStream};

/// Lets a burst of clients, or those who come while a daemon loads, wait rather than fail.
const BACKLOG: i32 = 4096;
/// Accepting fails when descriptors run out, and would spin without a pause.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

/// `address` is `host:port`, and is resolved anew on each call.
pub async fn connect(address: impl Display) -> io::Result<Stream> {
    let address = address.to_string();
    if let Some(simulator) = simulator::installed() {
        return Ok(Stream(Virtual(simulator.connect(address).await?)));
    }
    let mut failure = io::Error::new(io::ErrorKind::InvalidInput, "the name has no address");
    for address in lookup_host(address).await? {
        let attempt = async {
            TcpSocket::from_std_stream(new_socket(address)?.into()).connect(address).await
        };
        match attempt.await {
            Ok(stream) => return Ok(stream.into()),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

pub struct Listener(Either<RealListener, Box<dyn VirtualListener>>);

struct RealListener {
    socket: std::net::TcpListener,
    /// The same socket, in the runtime that first accepts from it.
    registered: OnceCell<TcpListener>,
}

impl Listener {
    /// An error names the address.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let real = |socket| Real(RealListener { socket, registered: OnceCell::new() });
        let bound = match simulator::installed() {
            Some(simulator) => simulator.listen(address).map(Virtual),
            None => bind_tcp(address).map(real),
        };
        bound.map(Self).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
        })
    }

    pub async fn accept(&self) -> io::Result<(Stream, SocketAddr)> {
        match &self.0 {
            Real(RealListener { socket, registered }) => {
                let register = || async { TcpListener::from_std(socket.try_clone()?) };
                let (stream, peer) = registered.get_or_try_init(register).await?.accept().await?;
                Ok((stream.into(), peer))
            }
            Virtual(listener) => {
                let stream = poll_fn(|context| listener.poll_accept(context)).await;
                let peer = stream.0.peer_addr();
                Ok((Stream(Virtual(stream)), peer))
            }
        }
    }

    /// The next connection, after any failures to accept one.
    pub async fn next(&self) -> (Stream, SocketAddr) {
        loop {
            match self.accept().await {
                // A dual-stack listener sees IPv4 peers as mapped IPv6 addresses.
                Ok((stream, peer)) => {
                    return (stream, SocketAddr::new(peer.ip().to_canonical(), peer.port()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Real(listener) => listener.socket.local_addr(),
            Virtual(listener) => Ok(listener.local_addr()),
        }
    }

    /// The operating system's non-blocking socket, unless this is a simulation.
    pub fn into_tcp(self) -> Result<std::net::TcpListener, Self> {
        match self.0 {
            Real(listener) => Ok(listener.socket),
            simulated => Err(Self(simulated)),
        }
    }
}

fn bind_tcp(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = new_socket(address)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// A socket to dial or listen on `address` with. Accepted connections inherit its options.
fn new_socket(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    // Loopback has no link to congest, and where BBR is the default, its pacing timers double the
    // CPU time of a transfer. Once a handshake has turned pacing on, nothing turns it off.
    if address.ip().to_canonical().is_loopback() {
        // Every kernel has Reno. If it is forbidden, the connection is only slower.
        _ = socket.set_tcp_congestion(b"reno");
    }
    Ok(socket)
}

pub struct Stream(Either<TcpStream, VirtualStream>);

/// [`Either::Left`] is the operating system's.
pub type ReadHalf = Either<OwnedReadHalf, VirtualStream>;
pub type WriteHalf = Either<OwnedWriteHalf, VirtualStream>;

/// A connection that belongs to no runtime, so that any can take it up.
pub struct Detached(Either<std::net::TcpStream, VirtualStream>);

impl From<TcpStream> for Stream {
    fn from(stream: TcpStream) -> Self {
        Self(Real(stream))
    }
}

impl Stream {
    pub fn as_tcp(&self) -> Option<&TcpStream> {
        match &self.0 {
            Real(stream) => Some(stream),
            Virtual(_) => None,
        }
    }

    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        match self.0 {
            Real(stream) => {
                let (reader, writer) = stream.into_split();
                (Real(reader), Real(writer))
            }
            Virtual(stream) => (Virtual(stream.clone()), Virtual(stream)),
        }
    }
}

pub fn peer_addr(half: &ReadHalf) -> io::Result<SocketAddr> {
    match half {
        Real(half) => half.peer_addr(),
        Virtual(stream) => Ok(stream.0.peer_addr()),
    }
}

impl Detached {
    /// Joins the two halves of one connection.
    pub fn from_halves(reader: ReadHalf, writer: WriteHalf) -> Option<Self> {
        match (reader, writer) {
            (Real(reader), Real(writer)) => {
                Some(Self(Real(reader.reunite(writer).ok()?.into_std().ok()?)))
            }
            (Virtual(stream), Virtual(_)) => Some(Self(Virtual(stream))),
            _ => None,
        }
    }

    pub fn attach(self) -> io::Result<Stream> {
        match self.0 {
            Real(stream) => TcpStream::from_std(stream).map(Stream::from),
            Virtual(stream) => Ok(Stream(Virtual(stream))),
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, into)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_loopback_leaves_the_default_congestion_control() {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let dialled = connect(listener.local_addr().unwrap()).await.unwrap();
        for stream in [dialled, listener.accept().await.unwrap().0] {
            let socket = socket2::SockRef::from(stream.as_tcp().unwrap());
            assert!(socket.tcp_congestion().unwrap().starts_with(b"reno"));
            assert!(socket.tcp_nodelay().unwrap());
        }
        let [plain, any] =
            [Socket::new(Domain::IPV4, Type::STREAM, None), new_socket(([0, 0, 0, 0], 0).into())]
                .map(|socket| socket.unwrap().tcp_congestion().unwrap());
        assert_eq!(any, plain);
    }
}
