//! A network in memory, on which one end of a real conversation turns into the fuzzer.
//!
//! A handshake has fresh nonces, so no fixed input could pass one. Here both ends are our own code,
//! and the input takes the place of all that one of them says after its first few writes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use howdah_host::net::Listener;
use howdah_host::simulator::{
    self, Pending, Simulator, VirtualListener, VirtualSocket, VirtualStream,
};
use tokio::io::ReadBuf;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

/// Plays both ends, given the server's listener and whether to encrypt.
pub type Conversation = fn(Listener, bool) -> Pending<()>;

/// The first byte of an input, from its lowest bit.
#[derive(Clone, Copy)]
struct Plan {
    encrypts: bool,
    taps_server: bool,
    honest_writes: usize,
}

impl From<u8> for Plan {
    fn from(byte: u8) -> Self {
        let honest_writes = usize::from(byte >> 2);
        Self { encrypts: byte & 1 != 0, taps_server: byte & 2 != 0, honest_writes }
    }
}

struct Tap {
    plan: Plan,
    input: Bytes,
    /// What the tapped end has written.
    heard: Vec<Bytes>,
    /// The server's end of the one connection.
    arrival: Option<UnboundedSender<VirtualStream>>,
}

static TAP: Mutex<Option<Tap>> = Mutex::new(None);

fn with_tap<T>(act: impl FnOnce(&mut Tap) -> T) -> T {
    act(TAP.lock().unwrap().as_mut().expect("a conversation is under way"))
}

pub fn feed(conversation: Conversation, input: &[u8]) {
    let [plan, input @ ..] = input else { return };
    simulator::install(&Network);
    let (plan, input) = (Plan::from(*plan), Bytes::copy_from_slice(input));
    *TAP.lock().unwrap() = Some(Tap { plan, input, heard: Vec::new(), arrival: None });
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let talk = conversation(Listener::bind(ADDRESS).unwrap(), plan.encrypts);
        // The clock jumps whenever nothing can run, so this costs no time.
        _ = tokio::time::timeout(Duration::from_secs(1), talk).await;
    });
}

/// What each end honestly says, from each of its writes on.
pub fn seeds(conversation: Conversation) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for choices in 0..4 {
        feed(conversation, &[u8::MAX << 2 | choices]);
        let heard = with_tap(|tap| tap.heard.clone());
        assert!(heard.len() > 1, "the honest conversation ends early");
        for honest in 0..heard.len() {
            seeds.push([vec![(honest as u8) << 2 | choices], heard[honest..].concat()].concat());
        }
    }
    seeds
}

struct Network;

impl Simulator for Network {
    fn connect(&self, _address: String) -> Pending<io::Result<VirtualStream>> {
        let ((to_server, from_client), (to_client, from_server)) =
            (unbounded_channel(), unbounded_channel());
        let connected = with_tap(|tap| {
            let server = Socket::stream(from_client, to_client, tap.plan.taps_server);
            tap.arrival.take()?.send(server).ok()?;
            Some(Socket::stream(from_server, to_server, !tap.plan.taps_server))
        });
        Box::pin(async { connected.ok_or(io::ErrorKind::ConnectionRefused.into()) })
    }

    fn listen(&self, _address: SocketAddr) -> io::Result<Box<dyn VirtualListener>> {
        let (arrival, arrivals) = unbounded_channel();
        with_tap(|tap| tap.arrival = Some(arrival));
        Ok(Box::new(Arrivals(Mutex::new(arrivals))))
    }

    fn thread_delay(&self) -> Pending<()> {
        Box::pin(async {})
    }
}

struct Arrivals(Mutex<UnboundedReceiver<VirtualStream>>);

impl VirtualListener for Arrivals {
    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<VirtualStream> {
        ready!(self.0.lock().unwrap().poll_recv(context)).map_or(Poll::Pending, Poll::Ready)
    }

    fn local_addr(&self) -> SocketAddr {
        ADDRESS
    }
}

struct Socket {
    /// With what is left of the last piece.
    incoming: Mutex<(UnboundedReceiver<Bytes>, Bytes)>,
    outgoing: Mutex<Option<UnboundedSender<Bytes>>>,
    is_tapped: bool,
}

impl Socket {
    fn stream(
        incoming: UnboundedReceiver<Bytes>,
        outgoing: UnboundedSender<Bytes>,
        is_tapped: bool,
    ) -> VirtualStream {
        let (incoming, outgoing) = ((incoming, Bytes::new()).into(), Some(outgoing).into());
        VirtualStream(Arc::new(Self { incoming, outgoing, is_tapped }))
    }

    fn send(&self, bytes: Bytes) {
        self.outgoing.lock().unwrap().iter().for_each(|peer| _ = peer.send(bytes.clone()));
    }
}

impl VirtualSocket for Socket {
    fn poll_read(&self, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (pieces, piece) = &mut *self.incoming.lock().unwrap();
        while piece.is_empty() {
            let Some(next) = ready!(pieces.poll_recv(context)) else { break };
            *piece = next;
        }
        into.put_slice(&piece.split_to(piece.len().min(into.remaining())));
        Poll::Ready(Ok(()))
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let bytes = Bytes::copy_from_slice(bytes);
        let replacement = with_tap(|tap| {
            tap.heard.extend(self.is_tapped.then(|| bytes.clone()));
            (self.is_tapped && tap.heard.len() > tap.plan.honest_writes).then(|| tap.input.clone())
        });
        match replacement {
            None => self.send(bytes),
            Some(input) => {
                self.send(input);
                self.shutdown();
            }
        }
        Ok(())
    }

    fn shutdown(&self) {
        self.outgoing.lock().unwrap().take();
    }

    fn peer_addr(&self) -> SocketAddr {
        ADDRESS
    }
}
