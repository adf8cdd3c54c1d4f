//! The seam at which a simulation takes over a process's network and threads.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

static SIMULATOR: OnceLock<&'static dyn Simulator> = OnceLock::new();

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Each call is made for whichever simulated machine is running.
pub trait Simulator: Sync {
    /// `address` is `host:port`.
    fn connect(&self, address: String) -> Pending<io::Result<VirtualStream>>;

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn VirtualListener>>;

    /// Stands for the time that another thread would take over some work.
    fn thread_delay(&self) -> Pending<()>;
}

pub trait VirtualListener: Send + Sync {
    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<VirtualStream>;

    fn local_addr(&self) -> SocketAddr;
}

/// One end of a simulated connection, which closes when it is dropped. Writes never wait.
pub trait VirtualSocket: Send + Sync {
    fn poll_read(&self, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;

    fn write(&self, bytes: &[u8]) -> io::Result<()>;

    fn shutdown(&self);

    fn peer_addr(&self) -> SocketAddr;
}

/// Clones share the socket.
#[derive(Clone)]
pub struct VirtualStream(pub Arc<dyn VirtualSocket>);

/// Hands this process to `simulator` for good. Only the first call counts.
pub fn install(simulator: &'static dyn Simulator) {
    SIMULATOR.get_or_init(|| simulator);
}

/// Whether everything must run on the calling thread.
pub fn is_simulated() -> bool {
    installed().is_some()
}

pub(crate) fn installed() -> Option<&'static dyn Simulator> {
    SIMULATOR.get().copied()
}

impl AsyncRead for VirtualStream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.poll_read(context, into)
    }
}

impl AsyncWrite for VirtualStream {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.write(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.shutdown();
        Poll::Ready(Ok(()))
    }
}
