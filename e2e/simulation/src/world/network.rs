//! TCP between machines, with the faults of a real one.
//!
//! Bytes arrive in order after a random delay. A cut link holds them until it heals, as retransmission
//! does. A killed process closes its sockets; a machine that lost power says nothing until it is back,
//! and then resets the connections that it no longer knows. A paused process's machine still takes bytes.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rand::RngExt;
use tokio::io::ReadBuf;
use tokio::sync::oneshot;

use super::MachineId;
use super::process::{advance_to, now};

const RETRANSMISSION: Duration = Duration::from_millis(200);
const FIRST_IP: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
const EPHEMERAL_PORT: u16 = 50_000;
/// How often a delivery resets its connection while the link is flaky.
const FLAKY_RESET_CHANCE: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct SocketId(usize);

#[derive(Default)]
pub struct Network {
    pub interfaces: Vec<Interface>,
    /// By sender and receiver.
    pub links: BTreeMap<(MachineId, MachineId), Link>,
    sockets: Vec<Socket>,
    events: BTreeMap<(Duration, u64), Event>,
    events_made: u64,
    ips_given: u32,
    /// Of every delivery and its time.
    traffic: DefaultHasher,
}

pub struct Interface {
    pub name: String,
    pub ip: IpAddr,
    pub is_powered: bool,
    pub unresolvable_until: Duration,
    listeners: BTreeMap<u16, Backlog>,
}

#[derive(Clone, Copy, Default)]
pub struct Link {
    pub cut_until: Duration,
    pub flaky_until: Duration,
    pub slow_until: Duration,
}

#[derive(Default)]
struct Backlog {
    sockets: VecDeque<SocketId>,
    acceptor: Option<Waker>,
}

struct Socket {
    machine: MachineId,
    peer: SocketId,
    peer_address: SocketAddr,
    state: State,
    /// Bytes on their way to the peer. A delivery is scheduled while `is_sending`.
    sent: Vec<u8>,
    is_sending: bool,
    has_sent_all: bool,
    received: VecDeque<u8>,
    has_received_all: bool,
    reader: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// What it sent is still delivered.
    Closed,
    /// Reset, or lost with its machine's power or address.
    Gone,
}

enum Event {
    Deliver(SocketId),
    Wake(MachineId, oneshot::Sender<()>),
}

impl Network {
    pub fn attach(&mut self, name: &str) -> MachineId {
        let (name, ip, listeners) = (name.to_owned(), self.new_ip(), BTreeMap::new());
        let unresolvable_until = Duration::ZERO;
        self.interfaces.push(Interface {
            name,
            ip,
            is_powered: true,
            unresolvable_until,
            listeners,
        });
        MachineId(self.interfaces.len() - 1)
    }

    pub fn new_ip(&mut self) -> IpAddr {
        self.ips_given += 1;
        Ipv4Addr::from_bits(FIRST_IP.to_bits() + self.ips_given).into()
    }

    pub fn fingerprint(&self) -> u64 {
        self.traffic.finish()
    }

    /// Lets the next event before `deadline` happen, and says which machine may now have work.
    pub fn happen(&mut self, deadline: Duration) -> Option<MachineId> {
        let next = self.events.first_entry().filter(|next| next.key().0 < deadline)?;
        advance_to(next.key().0);
        Some(match next.remove() {
            Event::Deliver(socket) => self.deliver(socket),
            Event::Wake(machine, sleeper) => {
                // The sleeper may have died.
                sleeper.send(()).ok();
                machine
            }
        })
    }

    /// Unlike a runtime's timers, this one does not wait for the next tick.
    pub fn alarm(&mut self, machine: MachineId, delay: Duration) -> oneshot::Receiver<()> {
        let (sleeper, alarm) = oneshot::channel();
        self.schedule(delay, Event::Wake(machine, sleeper));
        alarm
    }

    fn schedule(&mut self, delay: Duration, event: Event) {
        self.events_made += 1;
        self.events.insert((now() + delay, self.events_made), event);
    }

    fn link(&self, from: MachineId, to: MachineId) -> Link {
        self.links.get(&(from, to)).copied().unwrap_or_default()
    }

    fn reaches(&self, from: MachineId, to: MachineId) -> bool {
        self.interfaces[to.0].is_powered && self.link(from, to).cut_until <= now()
    }

    pub fn resolve(&self, address: &str) -> io::Result<SocketAddr> {
        address.parse().or_else(|_| {
            let unknown = || io::Error::other(format!("{address}: name not known"));
            let (name, port) = address.rsplit_once(':').ok_or_else(unknown)?;
            let mut known = self.interfaces.iter().filter(|it| it.unresolvable_until <= now());
            let ip = known.find(|it| it.name == name).ok_or_else(unknown)?.ip;
            Ok(SocketAddr::new(ip, port.parse().map_err(io::Error::other)?))
        })
    }

    /// `None` if the attempt gets no answer.
    pub fn connect(&mut self, from: MachineId, to: SocketAddr) -> Option<io::Result<SocketId>> {
        let server = MachineId(self.interfaces.iter().position(|it| it.ip == to.ip())?);
        if !self.reaches(from, server) || !self.reaches(server, from) {
            return None;
        }
        let (near, far) = (SocketId(self.sockets.len()), SocketId(self.sockets.len() + 1));
        let Some(backlog) = self.interfaces[server.0].listeners.get_mut(&to.port()) else {
            return Some(Err(ErrorKind::ConnectionRefused.into()));
        };
        backlog.sockets.push_back(far);
        wake(&mut backlog.acceptor);
        let own_address = SocketAddr::new(self.interfaces[from.0].ip, EPHEMERAL_PORT);
        self.sockets.extend([Socket::new(from, far, to), Socket::new(server, near, own_address)]);
        Some(Ok(near))
    }

    pub fn listen(&mut self, machine: MachineId, port: u16) {
        self.interfaces[machine.0].listeners.insert(port, Backlog::default());
    }

    pub fn unlisten(&mut self, machine: MachineId, port: u16) {
        let backlog = self.interfaces[machine.0].listeners.remove(&port).unwrap_or_default();
        backlog.sockets.into_iter().for_each(|socket| self.close(socket));
    }

    pub fn poll_accept(&mut self, machine: MachineId, port: u16, cx: &Context) -> Poll<SocketId> {
        let backlog = self.interfaces[machine.0].listeners.entry(port).or_default();
        backlog.acceptor = Some(cx.waker().clone());
        backlog.sockets.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    pub fn peer_address(&self, id: SocketId) -> SocketAddr {
        self.sockets[id.0].peer_address
    }

    pub fn poll_read(
        &mut self,
        id: SocketId,
        cx: &Context,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let socket = &mut self.sockets[id.0];
        if socket.received.is_empty() && !socket.has_received_all {
            socket.reader = Some(cx.waker().clone());
            return socket.check().map_or_else(|reset| Poll::Ready(Err(reset)), |()| Poll::Pending);
        }
        let (bytes, _) = socket.received.as_slices();
        let taken = bytes.len().min(into.remaining());
        into.put_slice(&bytes[..taken]);
        socket.received.drain(..taken);
        Poll::Ready(Ok(()))
    }

    pub fn write(&mut self, id: SocketId, bytes: &[u8]) -> io::Result<()> {
        self.sockets[id.0].check()?;
        self.sockets[id.0].sent.extend_from_slice(bytes);
        self.start_sending(id);
        Ok(())
    }

    pub fn shutdown(&mut self, id: SocketId) {
        self.sockets[id.0].has_sent_all = true;
        self.start_sending(id);
    }

    pub fn close(&mut self, id: SocketId) {
        if self.sockets[id.0].state == State::Open {
            self.sockets[id.0].state = State::Closed;
            self.shutdown(id);
        }
    }

    /// Ends the sockets of a process. With `silently`, nothing more leaves them, not even a goodbye.
    pub fn release(&mut self, machine: MachineId, silently: bool) {
        self.interfaces[machine.0].listeners.clear();
        for id in 0..self.sockets.len() {
            match self.sockets[id].machine == machine {
                true if silently => self.sockets[id].state = State::Gone,
                true => self.close(SocketId(id)),
                false => {}
            }
        }
    }

    fn start_sending(&mut self, id: SocketId) {
        if std::mem::replace(&mut self.sockets[id.0].is_sending, true) {
            return;
        }
        let Socket { machine, peer, .. } = self.sockets[id.0];
        let is_slow = self.link(machine, self.sockets[peer.0].machine).slow_until > now();
        let micros = rand::rng().random_range(50..if is_slow { 300_000 } else { 2_000 });
        self.schedule(Duration::from_micros(micros), Event::Deliver(id));
    }

    /// Returns the machine whose socket changed.
    fn deliver(&mut self, id: SocketId) -> MachineId {
        let Socket { machine: from, peer, peer_address, state, .. } = self.sockets[id.0];
        let to = self.sockets[peer.0].machine;
        if state == State::Gone {
            return from;
        }
        let has_moved = self.interfaces[to.0].ip != peer_address.ip();
        let would_reset = self.sockets[peer.0].state != State::Open;
        if has_moved || !self.reaches(from, to) || (would_reset && !self.reaches(to, from)) {
            // Nobody waits for a closed socket whose peer is no more.
            if state == State::Open || !would_reset {
                self.schedule(RETRANSMISSION, Event::Deliver(id));
            }
            return from;
        }
        let is_flaky = self.link(from, to).flaky_until > now();
        if is_flaky && rand::rng().random_bool(FLAKY_RESET_CHANCE) {
            self.sockets[peer.0].reset();
            self.sockets[id.0].reset();
            return to;
        }
        let sender = &mut self.sockets[id.0];
        sender.is_sending = false;
        let (bytes, is_last) = (std::mem::take(&mut sender.sent), sender.has_sent_all);
        (now().as_millis(), id.0, bytes.len()).hash(&mut self.traffic);
        match self.sockets[peer.0].state {
            State::Open => self.sockets[peer.0].receive(&bytes, is_last),
            // The reset comes behind whatever the closed socket still has to deliver.
            State::Closed if self.sockets[peer.0].is_sending => {}
            State::Closed | State::Gone => {
                self.sockets[id.0].reset();
                return from;
            }
        }
        to
    }
}

impl Socket {
    fn new(machine: MachineId, peer: SocketId, peer_address: SocketAddr) -> Self {
        Self {
            machine,
            peer,
            peer_address,
            state: State::Open,
            sent: Vec::new(),
            is_sending: false,
            has_sent_all: false,
            received: VecDeque::new(),
            has_received_all: false,
            reader: None,
        }
    }

    fn check(&self) -> io::Result<()> {
        if self.state == State::Open { Ok(()) } else { Err(ErrorKind::ConnectionReset.into()) }
    }

    fn receive(&mut self, bytes: &[u8], is_last: bool) {
        self.received.extend(bytes);
        self.has_received_all = is_last;
        wake(&mut self.reader);
    }

    fn reset(&mut self) {
        self.state = State::Gone;
        wake(&mut self.reader);
    }
}

fn wake(waiter: &mut Option<Waker>) {
    if let Some(waker) = waiter.take() {
        waker.wake();
    }
}
