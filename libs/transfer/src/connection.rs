//! Frames over a TCP connection.

use std::io::{self, IoSlice, Write};
use std::net::{IpAddr, Shutdown};
use std::os::fd::AsFd;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use howdah_hdfs_wire::proto::{BlockOpResponseProto, PipelineAckProto, Status};
use howdah_host::net::{self, Detached, ReadHalf, Stream, WriteHalf};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::budget::{Budget, Share};
use crate::protection::{Opener, Protection, Sealer};
use crate::{Ack, ChunkChecksum, Error, Op, Packet, PacketHeader, Result, encode_delimited};

/// Room for a write request that names several hundred DataNodes.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_MESSAGE_PARTS: usize = 8192;
const MAX_VARINT_BYTES: usize = 10;
const MIN_BUFFER_BYTES: usize = 8 << 10;
/// A buffer holds several frames, so that a busy receiver takes them in one system call...
const FRAMES_PER_BUFFER: usize = 8;
/// ...but it stays small enough for the processor's cache, unless one frame needs more.
const MAX_READ_AHEAD_BYTES: usize = 512 << 10;
/// Encrypting takes a copy, so a large send goes in pieces.
const MAX_SEALED_BYTES: usize = 256 << 10;

pub struct Connection {
    pub reader: FrameReader,
    pub writer: FrameWriter,
}

impl Connection {
    /// `timeout` limits each stall in either direction.
    pub fn new(stream: impl Into<Stream>, timeout: Duration) -> Self {
        let (socket, write_half) = stream.into().into_split();
        let outlet = Outlet { socket: write_half, sealer: None, sealed: Vec::new() };
        Self {
            reader: FrameReader {
                socket,
                opener: None,
                buffer: BytesMut::new(),
                share: None,
                timeout,
            },
            writer: FrameWriter { outlet, scratch: Vec::new(), timeout },
        }
    }

    /// Has the connection, once dropped, discard what the peer has not received yet.
    pub fn reset(&self) {
        if let Some(socket) = self.writer.outlet.tcp() {
            // It fails only if the peer is gone already.
            _ = socket.set_zero_linger();
        }
    }

    /// Applies to all bytes from now on.
    pub(crate) fn protect(&mut self, protection: Option<Protection>) -> Result<()> {
        let Some(Protection { outgoing, mut incoming }) = protection else { return Ok(()) };
        incoming.open(&mut self.reader.buffer, 0)?;
        (self.writer.outlet.sealer, self.reader.opener) = (Some(outgoing), Some(incoming));
        Ok(())
    }

    pub fn peer_ip(&self) -> Option<IpAddr> {
        net::peer_addr(&self.reader.socket).ok().map(|address| address.ip().to_canonical())
    }

    /// Sends a request and returns the response if it is a success.
    pub async fn request(
        &mut self,
        op: Op,
        message: &impl Message,
    ) -> Result<BlockOpResponseProto> {
        self.writer.request(op, message).await?;
        self.reader.response().await
    }

    /// The socket, detached from the runtime, if nothing is left unread.
    pub(crate) fn into_idle(self) -> Option<Idle> {
        let Self { reader, writer: FrameWriter { outlet, .. } } = self;
        if !reader.buffer.is_empty() {
            return None;
        }
        let halves = outlet.sealer.zip(reader.opener);
        let protection = halves.map(|(outgoing, incoming)| Protection { outgoing, incoming });
        Some(Idle { socket: Detached::from_halves(reader.socket, outlet.socket)?, protection })
    }
}

pub(crate) struct Idle {
    socket: Detached,
    protection: Option<Protection>,
}

impl Idle {
    pub fn resume(self, timeout: Duration) -> Result<Connection> {
        let mut connection = Connection::new(self.socket.attach()?, timeout);
        connection.protect(self.protection)?;
        Ok(connection)
    }
}

pub(crate) async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> Result<T> {
    Ok(tokio::time::timeout(timeout, work).await.map_err(|_| Error::TimedOut(timeout))??)
}

/// The receiving half. Every method is cancel safe: a frame is taken whole or not at all.
pub struct FrameReader {
    socket: ReadHalf,
    opener: Option<Opener>,
    buffer: BytesMut,
    share: Option<Share>,
    /// The longest wait for more bytes.
    pub timeout: Duration,
}

impl FrameReader {
    /// From now on, a frame for which the budget has no room is an error.
    pub fn draw_on(&mut self, budget: &Budget) {
        if !self.share.as_ref().is_some_and(|share| share.is_of(budget)) {
            self.share = Some(Share::of(budget));
        }
    }

    pub async fn op(&mut self) -> Result<Op> {
        loop {
            if let Some(&bytes) = self.buffer.first_chunk() {
                self.buffer.advance(Op::BYTES);
                return Op::decode(bytes);
            }
            self.fill(Op::BYTES).await?;
        }
    }

    pub async fn message<M: Message + Default>(&mut self) -> Result<M> {
        self.message_within(MAX_MESSAGE_BYTES).await
    }

    pub(crate) async fn message_within<M: Message + Default>(&mut self, limit: usize) -> Result<M> {
        loop {
            if let Some(message) = self.buffered_message(limit)? {
                return Ok(message);
            }
            self.fill(self.buffer.len() + 1).await?;
        }
    }

    /// Takes `prefix` if that is what comes next, and says whether it was.
    pub(crate) async fn skip_prefix(&mut self, prefix: &[u8]) -> Result<bool> {
        while !self.buffer.starts_with(prefix) {
            if !prefix.starts_with(&self.buffer) {
                return Ok(false);
            }
            self.fill(prefix.len()).await?;
        }
        self.buffer.advance(prefix.len());
        Ok(true)
    }

    /// The answer to a request, if it is a success.
    pub async fn response(&mut self) -> Result<BlockOpResponseProto> {
        let response: BlockOpResponseProto = self.message().await?;
        match Status::try_from(response.status).unwrap_or(Status::Error) {
            Status::Success => Ok(response),
            status => Err(Error::Refused {
                status,
                message: response.message.unwrap_or_default(),
                first_bad_link: response.first_bad_link.filter(|link| !link.is_empty()),
            }),
        }
    }

    pub async fn ack(&mut self) -> Result<Ack> {
        self.message::<PipelineAckProto>().await.map(Ack::from)
    }

    /// The next ack, if it has already been received.
    pub fn buffered_ack(&mut self) -> Result<Option<Ack>> {
        Ok(self.buffered_message::<PipelineAckProto>(MAX_MESSAGE_BYTES)?.map(Ack::from))
    }

    /// The next packet, not yet verified.
    pub async fn packet(&mut self) -> Result<Packet> {
        loop {
            if let Some(packet) = self.buffered_packet()? {
                return Ok(packet);
            }
            let frame_length = Packet::frame_length(&self.buffer)?;
            self.fill(frame_length.unwrap_or(self.buffer.len() + 1)).await?;
        }
    }

    /// The next packet, if it has already been received.
    pub fn buffered_packet(&mut self) -> Result<Option<Packet>> {
        match Packet::frame_length(&self.buffer)? {
            Some(length) if length <= self.buffer.len() => {
                Packet::decode(self.buffer.split_to(length).freeze()).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn buffered_message<M: Message + Default>(&mut self, limit: usize) -> Result<Option<M>> {
        let mut rest = &self.buffer[..];
        if rest.len() < MAX_VARINT_BYTES && rest.iter().all(|byte| byte & 0x80 != 0) {
            return Ok(None);
        }
        let length = prost::decode_length_delimiter(&mut rest)?;
        if length > limit {
            let why = format!("a message of {length} bytes is over the limit of {limit}");
            return Err(Error::Protocol(why));
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        howdah_rpc::check_parts(body, MAX_MESSAGE_PARTS)
            .map_err(|error| Error::Protocol(format!("a message is too large: {error}")))?;
        let message = M::decode(body)?;
        self.buffer.advance(self.buffer.len() - rest.len() + length);
        Ok(Some(message))
    }

    /// Reads once, with room for a frame of `frame_bytes`, which is more than is buffered.
    async fn fill(&mut self, frame_bytes: usize) -> Result<()> {
        if self.buffer.capacity() < frame_bytes.max(self.buffer.len() + MIN_BUFFER_BYTES / 2) {
            let read_ahead = (frame_bytes * FRAMES_PER_BUFFER).min(MAX_READ_AHEAD_BYTES);
            let least = frame_bytes + MIN_BUFFER_BYTES;
            let is_granted =
                |bytes: &usize| self.share.as_mut().is_none_or(|it| it.grow_to(*bytes));
            let Some(capacity) = [read_ahead.max(least), least].into_iter().find(is_granted) else {
                let why = format!("no memory is left for a frame of {frame_bytes} bytes");
                return Err(io::Error::new(io::ErrorKind::OutOfMemory, why).into());
            };
            self.buffer.reserve(capacity - self.buffer.len());
        }
        let start = self.buffer.len();
        if within(self.timeout, self.socket.read_buf(&mut self.buffer)).await? == 0 {
            return Err(Error::Closed);
        }
        self.opener.as_mut().map_or(Ok(()), |opener| opener.open(&mut self.buffer, start))
    }
}

/// The sending half. It buffers nothing. After a cancelled or failed send it is unusable.
pub struct FrameWriter {
    outlet: Outlet,
    scratch: Vec<u8>,
    /// The longest wait for the peer to take more bytes.
    pub timeout: Duration,
}

impl FrameWriter {
    pub async fn request(&mut self, op: Op, message: &impl Message) -> Result<()> {
        self.send(&op.request(message)).await
    }

    pub async fn message(&mut self, message: &impl Message) -> Result<()> {
        self.scratch.clear();
        encode_delimited(message, &mut self.scratch);
        self.outlet.send(self.timeout, &mut [IoSlice::new(&self.scratch)]).await
    }

    /// Checksums `data` and sends it as one packet, without copying it.
    pub async fn packet(
        &mut self,
        header: PacketHeader,
        checksum: ChunkChecksum,
        data: &[u8],
    ) -> Result<()> {
        self.scratch.clear();
        header.encode_for(checksum, data, &mut self.scratch);
        let mut parts = [IoSlice::new(&self.scratch), IoSlice::new(data)];
        self.outlet.send(self.timeout, &mut parts).await
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.send_vectored(&mut [IoSlice::new(bytes)]).await
    }

    pub async fn send_vectored(&mut self, parts: &mut [IoSlice<'_>]) -> Result<()> {
        self.outlet.send(self.timeout, parts).await
    }

    /// Whether [`Self::send_with`] is possible.
    pub fn is_plain_tcp(&self) -> bool {
        self.outlet.plain_tcp().is_some()
    }

    /// There is none without a socket of the operating system.
    pub fn interjector(&self) -> Option<Interjector> {
        let socket = self.outlet.tcp()?.as_fd().try_clone_to_owned().ok()?.into();
        Some(Interjector { socket, sealer: self.outlet.sealer.clone() })
    }

    /// Runs a non-blocking system call on the socket, such as `sendfile`, until it does not
    /// fail with `WouldBlock`.
    pub async fn send_with<T>(
        &mut self,
        mut call: impl FnMut(&TcpStream) -> io::Result<T>,
    ) -> Result<T> {
        let stream = self.outlet.plain_tcp().ok_or(io::Error::from(io::ErrorKind::Unsupported))?;
        within(self.timeout, stream.async_io(tokio::io::Interest::WRITABLE, || call(stream))).await
    }

    /// Tells the peer that nothing more will come.
    pub async fn finish(&mut self) -> Result<()> {
        Ok(self.outlet.socket.shutdown().await?)
    }
}

/// Sends on a connection from another thread, at times when its [`FrameWriter`] does not.
pub struct Interjector {
    socket: std::net::TcpStream,
    sealer: Option<Sealer>,
}

impl Interjector {
    /// Never waits, and so may send nothing. Where that would leave a gap, it ends the connection.
    /// The connection's owner meets any error itself.
    pub fn try_send(&self, mut bytes: Vec<u8>) {
        let is_intact = match &self.sealer {
            None => (&self.socket).write(&bytes).ok().is_none_or(|sent| sent == bytes.len()),
            Some(sealer) => {
                sealer.seal(&mut bytes).is_ok() && (&self.socket).write_all(&bytes).is_ok()
            }
        };
        if !is_intact {
            _ = self.socket.shutdown(Shutdown::Both);
        }
    }
}

struct Outlet {
    socket: WriteHalf,
    sealer: Option<Sealer>,
    sealed: Vec<u8>,
}

impl Outlet {
    fn tcp(&self) -> Option<&TcpStream> {
        match &self.socket {
            WriteHalf::Left(socket) => Some(socket.as_ref()),
            WriteHalf::Right(_) => None,
        }
    }

    fn plain_tcp(&self) -> Option<&TcpStream> {
        self.tcp().filter(|_| self.sealer.is_none())
    }

    async fn send(&mut self, timeout: Duration, mut parts: &mut [IoSlice<'_>]) -> Result<()> {
        let Some(sealer) = &self.sealer else {
            return send_all(&mut self.socket, timeout, parts).await;
        };
        while !parts.is_empty() {
            self.sealed.clear();
            for part in parts.iter() {
                let room = MAX_SEALED_BYTES - self.sealed.len();
                self.sealed.extend_from_slice(&part[..part.len().min(room)]);
            }
            IoSlice::advance_slices(&mut parts, self.sealed.len());
            sealer.seal(&mut self.sealed)?;
            send_all(&mut self.socket, timeout, &mut [IoSlice::new(&self.sealed)]).await?;
        }
        Ok(())
    }
}

async fn send_all(
    socket: &mut WriteHalf,
    timeout: Duration,
    mut parts: &mut [IoSlice<'_>],
) -> Result<()> {
    // Drops leading empty parts, for which a write of nothing is no failure.
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match within(timeout, socket.write_vectored(parts)).await? {
            0 => return Err(Error::Closed),
            written => IoSlice::advance_slices(&mut parts, written),
        }
    }
    Ok(())
}
