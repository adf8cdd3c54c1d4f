//! One task reads a connection, runs its calls and writes its replies.
//!
//! Calls are polled here instead of being spawned. One that is ready at once costs a read and a write,
//! with no hand-over between threads, and replies that are ready together leave in one write.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use howdah_host::net::{ReadHalf, Stream, WriteHalf};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::session::{Fatal, ReplyTo, Session, Step};
use super::{Call, Limits, Service, Tokens};
use crate::{RemoteError, frame};

/// How long a closing connection may take to accept its last replies.
const FAREWELL: Duration = Duration::from_secs(5);

pub async fn run<S: Service>(socket: Stream, peer: SocketAddr, service: Arc<S>, limits: Limits) {
    if let Err(error) = frame::keep_alive(&socket) {
        return tracing::debug!(%peer, %error, "RPC connection lost");
    }
    let (mut reader, mut writer) = socket.into_split();
    let mut connection = Connection {
        session: Session::new(peer, limits.frame_bytes),
        tokens: service.tokens(),
        limits,
        input: BytesMut::new(),
        output: BytesMut::new(),
        running: FuturesUnordered::new(),
        running_bytes: 0,
    };
    let ending =
        connection.exchange(&mut reader, &mut writer, |call| answer(&*service, call)).await;
    // A change that has begun must not be left half made because its client has gone.
    while let Some(answer) = connection.running.next().await {
        connection.finish(answer);
    }
    match ending {
        Ok(()) => {}
        Err(Ending::Io(error)) => return tracing::debug!(%peer, %error, "RPC connection lost"),
        Err(Ending::Fatal(fatal)) => {
            tracing::warn!(%peer, reason = fatal.error.message, "closing an RPC connection");
            fatal.put(&mut connection.output);
        }
    }
    // Nobody is left to tell if this fails.
    let _ = timeout(FAREWELL, writer.write_all(&connection.output)).await;
}

struct Answer {
    to: ReplyTo,
    request_bytes: usize,
    outcome: Result<Bytes, RemoteError>,
}

async fn answer(service: &impl Service, call: Call) -> Answer {
    let (to, request_bytes) = (ReplyTo::new(&call.caller), call.argument.len());
    Answer { to, request_bytes, outcome: service.call(call).await }
}

enum Ending {
    Io(io::Error),
    Fatal(Fatal),
}

struct Connection<'a, F> {
    session: Session,
    tokens: Option<&'a dyn Tokens>,
    limits: Limits,
    input: BytesMut,
    output: BytesMut,
    running: FuturesUnordered<F>,
    running_bytes: usize,
}

impl<F: Future<Output = Answer>> Connection<'_, F> {
    /// Returns when the client closes the connection or breaks a rule.
    async fn exchange(
        &mut self,
        reader: &mut ReadHalf,
        writer: &mut WriteHalf,
        start: impl Fn(Call) -> F,
    ) -> Result<(), Ending> {
        // The timer is set once a period, not once a call.
        let mut period = pin!(sleep(self.limits.handshake));
        let mut progressed = false;
        loop {
            progressed |= self.start_calls(&start).map_err(Ending::Fatal)?;
            let has_room = self.has_room();
            frame::reserve_for_read(&mut self.input);
            tokio::select! {
                biased;
                written = writer.write_buf(&mut self.output), if !self.output.is_empty() => {
                    written.map_err(Ending::Io)?;
                    progressed = true;
                }
                Some(answer) = self.running.next() => self.finish(answer),
                read = reader.read_buf(&mut self.input), if has_room => {
                    if read.map_err(Ending::Io)? == 0 {
                        return Ok(());
                    }
                }
                () = &mut period => {
                    let busy = std::mem::take(&mut progressed) || !self.running.is_empty();
                    if !(busy && self.session.is_established()) {
                        return Err(Ending::Io(io::ErrorKind::TimedOut.into()));
                    }
                    period.as_mut().reset(Instant::now() + self.limits.idle);
                }
            }
        }
    }

    /// Starts the buffered calls that the limits allow, and says whether any frame was consumed.
    fn start_calls(&mut self, start: impl Fn(Call) -> F) -> Result<bool, Fatal> {
        let mut consumed = false;
        loop {
            while let Some(Some(answer)) = self.running.next().now_or_never() {
                self.finish(answer);
            }
            if !self.has_room() {
                return Ok(consumed);
            }
            match self.session.step(&mut self.input, &mut self.output, self.tokens)? {
                Step::NeedsInput => return Ok(consumed),
                Step::Handled => {}
                Step::Call(call) => {
                    self.running_bytes += call.argument.len();
                    self.running.push(start(call));
                }
            }
            consumed = true;
        }
    }

    fn has_room(&self) -> bool {
        self.running.len() < self.limits.calls_per_connection
            && self.running_bytes.max(self.output.len()) < self.limits.frame_bytes
    }

    fn finish(&mut self, answer: Answer) {
        self.running_bytes -= answer.request_bytes;
        answer.to.put(answer.outcome, &mut self.output);
    }
}
