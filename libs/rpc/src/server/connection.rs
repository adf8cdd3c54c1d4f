//! One task reads a connection, runs its calls and writes its replies.
//!
//! Calls are polled here instead of being spawned. One that is ready at once costs a read and a write,
//! with no hand-over between threads, and replies that are ready together leave in one write.

use std::io;
use std::mem::{replace, take};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use howdah_host::Ticket;
use howdah_host::net::{ReadHalf, Stream, WriteHalf};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::handshake::Handshake;
use super::session::{Ending, Identity, ReplyTo, Session, put_fatal};
use super::shares::{Permit, Seat};
use super::{Call, Limits, Port, Service, audit_denial};
use crate::proto::rpc_response_header_proto::RpcErrorCodeProto as Code;
use crate::wire::{End, READ_BYTES, Wire};
use crate::{RemoteError, frame};

/// How long a closing connection may take to accept its last replies.
const FAREWELL: Duration = Duration::from_secs(5);
/// How much is read and thrown away meanwhile.
const MAX_DISCARDED_BYTES: u64 = 1 << 20;

pub async fn run<S: Service>(
    socket: Stream,
    peer: SocketAddr,
    port: Arc<Port<S>>,
    ticket: Ticket,
    evicted: impl Future<Output = ()>,
) {
    let admitted = tokio::select! {
        biased;
        () = evicted => return tracing::debug!(%peer, "an RPC client did not say who it is"),
        // Boxed, so that the task does not carry the handshake's state for life.
        admitted = Box::pin(admit(socket, peer, &port)) => admitted,
    };
    let Some((socket, wire, identity, seat)) = admitted else { return };
    ticket.admit();
    let (mut reader, mut writer) = socket.into_split();
    let user = identity.user.clone();
    let mut connection = Connection {
        session: Session::new(identity, peer),
        limits: port.limits,
        wire,
        seat,
        next: None,
        running: FuturesUnordered::new(),
        request_bytes: 0,
        reserved_bytes: 0,
        watch: Watch::default(),
    };
    let start = |call, permit| answer(&*port.service, call, permit);
    let ending = connection.exchange(&mut reader, &mut writer, start).await.err();
    connection.seat.leave_queues();
    // A change that has begun must not be left half made because its client has gone.
    while let Some(answer) = connection.running.next().await {
        connection.finish(answer);
        connection.count_memory();
    }
    close(ending, &user, peer, &mut connection.wire, reader, writer).await;
}

/// Returns a connection whose user is known and has room for it. Any other is closed.
async fn admit<S: Service>(
    mut socket: Stream,
    peer: SocketAddr,
    port: &Port<S>,
) -> Option<(Stream, Wire, Identity, Seat)> {
    let mut wire = Wire::new(End::Server);
    let admitting = async {
        frame::keep_alive(&socket)?;
        let (policy, tokens) = (&port.policy, port.service.tokens());
        let identity =
            Handshake { socket: &mut socket, wire: &mut wire, policy, tokens }.run().await?;
        // Nobody has checked yet whom a proxy may act for, so it gets no share by naming others.
        let payer = identity.real_user.as_ref().unwrap_or(&identity.user);
        let seat = port.shares.seat(payer).ok_or_else(|| {
            RemoteError::new(RemoteError::RETRIABLE, format!("{payer} has too many connections"))
        })?;
        Ok::<_, Ending>((identity, seat))
    };
    match admitting.await {
        Ok((identity, seat)) => Some((socket, wire, identity, seat)),
        Err(ending) => {
            let (reader, writer) = socket.into_split();
            close(Some(ending), "", peer, &mut wire, reader, writer).await;
            None
        }
    }
}

async fn close(
    ending: Option<Ending>,
    user: &str,
    peer: SocketAddr,
    wire: &mut Wire,
    reader: ReadHalf,
    mut writer: WriteHalf,
) {
    match ending {
        None => {}
        Some(Ending::Io(error)) => return tracing::debug!(%peer, %error, "RPC connection lost"),
        Some(Ending::Fatal { call_id, code, error }) => {
            audit_denial("rpc.connect", user, None, peer, &error);
            if !error.is_denial() {
                tracing::warn!(%peer, reason = error.message, "closing an RPC connection");
            }
            put_fatal(call_id, code, error, wire);
        }
    }
    let farewell = async {
        wire.flush().map_err(io::Error::other)?;
        writer.write_all(&wire.output).await?;
        writer.shutdown().await?;
        // Closing on unread bytes resets the connection, and the client would miss the reason.
        tokio::io::copy(&mut reader.take(MAX_DISCARDED_BYTES), &mut tokio::io::sink()).await
    };
    // Nobody is left to tell if this fails.
    let _ = timeout(FAREWELL, farewell).await;
}

struct Answer {
    to: ReplyTo,
    permit: Permit,
    request_bytes: usize,
    outcome: Result<Bytes, RemoteError>,
}

async fn answer(service: &impl Service, call: Call, permit: Permit) -> Answer {
    let (to, request_bytes) = (ReplyTo::new(&call.caller), size_of_request(&call));
    let outcome = permit.pace(pin!(service.call(call))).await;
    Answer { to, permit, request_bytes, outcome }
}

fn size_of_request(call: &Call) -> usize {
    call.protocol.len() + call.method.len() + call.argument.len()
}

/// A frame that has arrived.
#[expect(clippy::large_enum_variant, reason = "nearly every one is a call")]
enum Request {
    Ping,
    Call(Call),
}

struct Connection<F> {
    session: Session,
    limits: Limits,
    wire: Wire,
    seat: Seat,
    /// Waits for its user's turn.
    next: Option<Request>,
    running: FuturesUnordered<F>,
    /// Of `next` and `running`.
    request_bytes: usize,
    /// For the frame that is arriving.
    reserved_bytes: usize,
    watch: Watch,
}

impl<F: Future<Output = Answer>> Connection<F> {
    /// Returns when the client closes the connection or breaks a rule.
    async fn exchange(
        &mut self,
        reader: &mut ReadHalf,
        writer: &mut WriteHalf,
        start: impl Fn(Call, Permit) -> F,
    ) -> Result<(), Ending> {
        // The timer is set once a period, not once a call.
        let period = self.limits.stall.min(self.limits.idle);
        let mut timer = pin!(sleep(period));
        loop {
            let needs_input = self.start_calls(&start)?;
            self.seat.end_turn();
            self.wire.flush()?;
            self.count_memory();
            let may_read = needs_input && self.reserve_frame() && !self.seat.is_paused();
            let (mut input, output) = self.wire.buffers();
            tokio::select! {
                biased;
                written = writer.write_buf(output), if !output.is_empty() => {
                    written?;
                    self.watch.wrote();
                }
                Some(answer) = self.running.next() => self.finish(answer),
                () = self.seat.resume(), if self.seat.is_paused() => {}
                read = reader.read_buf(&mut input), if may_read => {
                    if read? == 0 {
                        return Ok(());
                    }
                }
                () = &mut timer => {
                    self.review(period, needs_input)?;
                    timer.as_mut().reset(Instant::now() + period);
                }
            }
        }
    }

    /// Starts the buffered calls that the limits allow, and says whether it ran out of them.
    fn start_calls(&mut self, start: impl Fn(Call, Permit) -> F) -> Result<bool, Ending> {
        loop {
            while let Some(Some(answer)) = self.running.next().now_or_never() {
                self.finish(answer);
            }
            if self.next.is_none() {
                if self.request_bytes.max(self.wire.unsent_bytes()) >= self.limits.frame_bytes {
                    return Ok(false);
                }
                let Some(frame) = self.wire.take(self.limits.frame_bytes)? else { return Ok(true) };
                let call = self.session.read(frame)?;
                self.request_bytes += call.as_ref().map_or(0, size_of_request);
                self.reserved_bytes = 0;
                self.next = Some(call.map_or(Request::Ping, Request::Call));
                self.watch.received();
            }
            let Some(permit) = self.seat.start_call() else { return Ok(false) };
            match self.next.take() {
                Some(Request::Call(call)) => self.running.push(start(call, permit)),
                _ => self.seat.end_call(permit),
            }
        }
    }

    fn finish(&mut self, answer: Answer) {
        self.seat.end_call(answer.permit);
        self.request_bytes -= answer.request_bytes;
        answer.to.put(answer.outcome, &mut self.wire);
    }

    fn count_memory(&mut self) {
        self.seat.hold(self.reserved_bytes + self.request_bytes + self.wire.unsent_bytes());
    }

    /// Says whether there is room for the frame that is arriving. A large one gets all its room at
    /// once, since many that each had a part could never finish.
    fn reserve_frame(&mut self) -> bool {
        let claimed = self.wire.claimed_bytes();
        if claimed <= self.reserved_bytes.max(READ_BYTES) {
            return true;
        }
        let has_room = self.seat.reserve(claimed - self.reserved_bytes);
        if has_room {
            self.reserved_bytes = claimed;
        }
        has_room
    }

    /// Ends a connection that has stalled or been idle.
    fn review(&mut self, period: Duration, needs_input: bool) -> Result<(), Ending> {
        let watch = &mut self.watch;
        let is_mid_frame = needs_input && self.wire.has_input();
        if replace(&mut watch.was_mid_frame, is_mid_frame) && is_mid_frame {
            let message = format!("a request took over {period:?} to arrive, or to find room");
            return Err(Ending::breach(Code::FatalInvalidRpcHeader, message));
        }
        let is_owed = !self.wire.output.is_empty();
        let is_stuck = replace(&mut watch.was_owed, is_owed) && is_owed;
        let is_busy =
            take(&mut watch.progressed) || !self.running.is_empty() || self.next.is_some();
        watch.idle = if is_busy { Duration::ZERO } else { watch.idle + period };
        if is_stuck || watch.idle >= self.limits.idle {
            return Err(Ending::Io(io::ErrorKind::TimedOut.into()));
        }
        Ok(())
    }
}

/// What the last review saw, unless there has been progress since.
#[derive(Default)]
struct Watch {
    was_mid_frame: bool,
    was_owed: bool,
    progressed: bool,
    idle: Duration,
}

impl Watch {
    fn received(&mut self) {
        (self.was_mid_frame, self.progressed) = (false, true);
    }

    fn wrote(&mut self) {
        (self.was_owed, self.progressed) = (false, true);
    }
}
