//! Gives the daemons the simulated network through [`howdah_host::simulator`].

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use howdah_host::simulator::{Pending, Simulator, VirtualListener, VirtualSocket, VirtualStream};
use rand::RngExt;
use tokio::io::ReadBuf;

use super::MachineId;
use super::network::{Network, SocketId};

const HANDSHAKE: Duration = Duration::from_millis(1);
const HANDSHAKE_RETRY: Duration = Duration::from_secs(1);
/// One thread in this many is held up, as by a slow disk or a busy core.
const SLOW_THREAD_ODDS: u32 = 100;

thread_local! {
    pub static NETWORK: RefCell<Network> = RefCell::default();
    /// The machine whose process has the thread.
    pub static RUNNING: Cell<Option<MachineId>> = const { Cell::new(None) };
}

fn running() -> MachineId {
    RUNNING.get().expect("only a machine's process uses the network")
}

fn delay(time: Duration) -> Pending<()> {
    let alarm = NETWORK.with_borrow_mut(|network| network.alarm(running(), time));
    Box::pin(async { alarm.await.expect("every alarm rings") })
}

pub struct Seam;

impl Simulator for Seam {
    fn connect(&self, address: String) -> Pending<io::Result<VirtualStream>> {
        Box::pin(async move {
            delay(HANDSHAKE).await;
            let address = NETWORK.with_borrow(|network| network.resolve(&address))?;
            loop {
                match NETWORK.with_borrow_mut(|network| network.connect(running(), address)) {
                    Some(answer) => return answer.map(stream),
                    None => delay(HANDSHAKE_RETRY).await,
                }
            }
        })
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn VirtualListener>> {
        NETWORK.with_borrow_mut(|network| network.listen(running(), address.port()));
        Ok(Box::new(Listener { machine: running(), address }))
    }

    fn thread_delay(&self) -> Pending<()> {
        let mut random = rand::rng();
        let longest = if random.random_ratio(1, SLOW_THREAD_ODDS) { 100_000 } else { 2_000 };
        delay(Duration::from_micros(random.random_range(10..longest)))
    }
}

struct Listener {
    machine: MachineId,
    address: SocketAddr,
}

impl VirtualListener for Listener {
    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<VirtualStream> {
        let port = self.address.port();
        NETWORK.with_borrow_mut(|it| it.poll_accept(self.machine, port, context)).map(stream)
    }

    fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        NETWORK.with_borrow_mut(|network| network.unlisten(self.machine, self.address.port()));
    }
}

struct Socket(SocketId);

fn stream(id: SocketId) -> VirtualStream {
    VirtualStream(Arc::new(Socket(id)))
}

impl VirtualSocket for Socket {
    fn poll_read(&self, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        NETWORK.with_borrow_mut(|network| network.poll_read(self.0, context, into))
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        NETWORK.with_borrow_mut(|network| network.write(self.0, bytes))
    }

    fn shutdown(&self) {
        NETWORK.with_borrow_mut(|network| network.shutdown(self.0));
    }

    fn peer_addr(&self) -> SocketAddr {
        NETWORK.with_borrow(|network| network.peer_address(self.0))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        NETWORK.with_borrow_mut(|network| network.close(self.0));
    }
}
