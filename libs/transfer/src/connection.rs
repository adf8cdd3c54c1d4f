//! Frames over a TCP connection.

use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use howdah_hdfs_wire::proto::{BlockOpResponseProto, PipelineAckProto, Status};
use howdah_host::net::{self, Detached, ReadHalf, Stream, WriteHalf};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Ack, ChunkChecksum, Error, Op, Packet, PacketHeader, Result, encode_delimited};

/// Room for a write request that names several hundred DataNodes.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_VARINT_BYTES: usize = 10;
const MIN_BUFFER_BYTES: usize = 8 << 10;
/// A buffer holds several frames, so that a busy receiver takes them in one system call...
const FRAMES_PER_BUFFER: usize = 8;
/// ...but it stays small enough for the processor's cache, unless one frame needs more.
const MAX_READ_AHEAD_BYTES: usize = 512 << 10;

pub struct Connection {
    pub reader: FrameReader,
    pub writer: FrameWriter,
}

impl Connection {
    /// `timeout` limits each stall in either direction.
    pub fn new(stream: impl Into<Stream>, timeout: Duration) -> Self {
        let (read_half, write_half) = stream.into().into_split();
        Self {
            reader: FrameReader { socket: read_half, buffer: BytesMut::new(), timeout },
            writer: FrameWriter { socket: write_half, scratch: Vec::new(), timeout },
        }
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
    pub(crate) fn into_idle(self) -> Option<Detached> {
        if !self.reader.buffer.is_empty() {
            return None;
        }
        Detached::from_halves(self.reader.socket, self.writer.socket)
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
    buffer: BytesMut,
    /// The longest wait for more bytes.
    pub timeout: Duration,
}

impl FrameReader {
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
        loop {
            if let Some(message) = self.buffered_message()? {
                return Ok(message);
            }
            self.fill(self.buffer.len() + 1).await?;
        }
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
        Ok(self.buffered_message::<PipelineAckProto>()?.map(Ack::from))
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

    fn buffered_message<M: Message + Default>(&mut self) -> Result<Option<M>> {
        let mut rest = &self.buffer[..];
        if rest.len() < MAX_VARINT_BYTES && rest.iter().all(|byte| byte & 0x80 != 0) {
            return Ok(None);
        }
        let length = prost::decode_length_delimiter(&mut rest)?;
        if length > MAX_MESSAGE_BYTES {
            let why =
                format!("a message of {length} bytes is over the limit of {MAX_MESSAGE_BYTES}");
            return Err(Error::Protocol(why));
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let message = M::decode(body)?;
        self.buffer.advance(self.buffer.len() - rest.len() + length);
        Ok(Some(message))
    }

    /// Reads once, with room for a frame of `frame_bytes`, which is more than is buffered.
    async fn fill(&mut self, frame_bytes: usize) -> Result<()> {
        if self.buffer.capacity() < frame_bytes.max(self.buffer.len() + MIN_BUFFER_BYTES / 2) {
            let read_ahead = (frame_bytes * FRAMES_PER_BUFFER).min(MAX_READ_AHEAD_BYTES);
            let capacity = read_ahead.max(frame_bytes + MIN_BUFFER_BYTES);
            self.buffer.reserve(capacity - self.buffer.len());
        }
        match within(self.timeout, self.socket.read_buf(&mut self.buffer)).await? {
            0 => Err(Error::Closed),
            _ => Ok(()),
        }
    }
}

/// The sending half. It buffers nothing. After a cancelled or failed send it is unusable.
pub struct FrameWriter {
    socket: WriteHalf,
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
        send_all(&mut self.socket, self.timeout, &mut [IoSlice::new(&self.scratch)]).await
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
        send_all(&mut self.socket, self.timeout, &mut parts).await
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.send_vectored(&mut [IoSlice::new(bytes)]).await
    }

    pub async fn send_vectored(&mut self, parts: &mut [IoSlice<'_>]) -> Result<()> {
        send_all(&mut self.socket, self.timeout, parts).await
    }

    /// Whether [`Self::send_with`] is possible.
    pub fn is_tcp(&self) -> bool {
        matches!(self.socket, WriteHalf::Left(_))
    }

    /// Runs a non-blocking system call on the socket, such as `sendfile`, until it does not
    /// fail with `WouldBlock`.
    pub async fn send_with<T>(
        &mut self,
        mut call: impl FnMut(&TcpStream) -> io::Result<T>,
    ) -> Result<T> {
        let WriteHalf::Left(socket) = &self.socket else {
            return Err(io::Error::from(io::ErrorKind::Unsupported).into());
        };
        let stream: &TcpStream = socket.as_ref();
        within(self.timeout, stream.async_io(tokio::io::Interest::WRITABLE, || call(stream))).await
    }

    /// Tells the peer that nothing more will come.
    pub async fn finish(&mut self) -> Result<()> {
        Ok(self.socket.shutdown().await?)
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
