//! The buffers of one connection.
//!
//! Once SASL has agreed on protection, the stream of frames is cut anywhere, and each piece travels
//! wrapped inside a frame of its own. Those who put and take frames see no difference.

use std::io;

use bytes::buf::Limit;
use bytes::{BufMut, BytesMut};
use howdah_host::net::Stream;
use howdah_sasl::MAX_WRAPPED_BYTES;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::MalformedMessage;
use crate::frame::{self, Frame, FrameTooLong};
use crate::proto::rpc_response_header_proto::RpcStatusProto;
use crate::proto::rpc_sasl_proto::SaslState;
use crate::proto::{RpcRequestHeaderProto, RpcResponseHeaderProto, RpcSaslProto};
use crate::sasl::{self, Layer, SaslError};

/// A read takes no more than this, or the rest of the frame that has begun.
pub const READ_BYTES: usize = 16 << 10;
/// More than wrapping adds to a frame. Java wraps a large frame whole.
pub const WRAPPING_BYTES: usize = 1 << 10;
const MIN_READ_BYTES: usize = 2 << 10;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    TooLong(#[from] FrameTooLong),
    #[error(transparent)]
    Malformed(#[from] MalformedMessage),
    #[error("a frame came without the protection that was agreed")]
    Unprotected,
    #[error(transparent)]
    Sasl(#[from] SaslError),
}

#[derive(Clone, Copy)]
pub enum End {
    Client,
    Server,
}

pub struct Wire {
    end: End,
    /// The bytes as they cross the network.
    pub input: BytesMut,
    pub output: BytesMut,
    output_was_large: bool,
    protected: Option<Box<Protected>>,
}

/// The bytes that have been unwrapped, and those that are still to be wrapped.
struct Protected {
    layer: Layer,
    input: BytesMut,
    output: BytesMut,
}

impl Wire {
    pub fn new(end: End) -> Self {
        let (input, output) = Default::default();
        Self { end, input, output, output_was_large: false, protected: None }
    }

    /// Applies to the frames that are put or taken from now on.
    pub fn protect(&mut self, layer: Option<Layer>) {
        let (input, output) = Default::default();
        self.protected = layer.map(|layer| Box::new(Protected { layer, input, output }));
    }

    /// Removes the next frame if all of it has arrived.
    pub fn take(&mut self, limit: usize) -> Result<Option<Frame>, WireError> {
        let Some(protected) = &mut self.protected else {
            return Ok(Frame::take(&mut self.input, limit)?);
        };
        loop {
            if let Some(frame) = Frame::take(&mut protected.input, limit)? {
                return Ok(Some(frame));
            }
            let Some(mut outer) = Frame::take(&mut self.input, limit + WRAPPING_BYTES)? else {
                return Ok(None);
            };
            let _header = outer.part()?;
            let piece = outer.message().ok();
            let piece = piece.filter(|piece: &RpcSaslProto| piece.state() == SaslState::Wrap);
            let piece = piece.ok_or(WireError::Unprotected)?;
            protected.input.extend_from_slice(&protected.layer.unwrap(piece.token())?);
        }
    }

    /// Whether any byte has arrived that was not taken.
    pub fn has_input(&self) -> bool {
        !self.input.is_empty() || self.protected.as_ref().is_some_and(|it| !it.input.is_empty())
    }

    /// The size that the frame now arriving claims.
    pub fn claimed_bytes(&self) -> usize {
        let inner = self.protected.as_ref().map_or(0, |it| frame::claimed_bytes(&it.input));
        inner.max(frame::claimed_bytes(&self.input))
    }

    pub fn unsent_bytes(&self) -> usize {
        self.output.len() + self.protected.as_ref().map_or(0, |it| it.output.len())
    }

    pub fn put(&mut self, header: &impl Message, parts: &[&[u8]]) {
        let output = self.protected.as_mut().map_or(&mut self.output, |it| &mut it.output);
        frame::put(output, header, parts);
    }

    /// Never wrapped, since it either precedes protection or carries it.
    pub fn put_sasl(&mut self, message: &RpcSaslProto) {
        put_sasl(self.end, message, &mut self.output);
    }

    /// Moves what was put into `output`.
    pub fn flush(&mut self) -> Result<(), WireError> {
        if let Some(protected) = &mut self.protected {
            for piece in std::mem::take(&mut protected.output).chunks(MAX_WRAPPED_BYTES) {
                let message = sasl::message(SaslState::Wrap, protected.layer.wrap(piece)?);
                put_sasl(self.end, &message, &mut self.output);
            }
        }
        self.output_was_large |= self.output.len() > frame::MAX_KEPT_BYTES;
        if self.output_was_large && self.output.is_empty() {
            (self.output, self.output_was_large) = (BytesMut::new(), false);
        }
        Ok(())
    }

    /// Room for one socket read, and the bytes to write. The room grows with the bytes that arrive,
    /// never with a length that the peer merely claims.
    pub fn buffers(&mut self) -> (Limit<&mut BytesMut>, &mut BytesMut) {
        if self.input.capacity() - self.input.len() < MIN_READ_BYTES {
            self.input.reserve(READ_BYTES);
        }
        let missing = frame::claimed_bytes(&self.input).saturating_sub(self.input.len());
        ((&mut self.input).limit(missing.max(READ_BYTES)), &mut self.output)
    }

    /// Sends all that was put, and then reads once.
    pub async fn fill(&mut self, socket: &mut Stream) -> Result<(), WireError> {
        self.flush()?;
        let (mut input, output) = self.buffers();
        socket.write_all_buf(output).await?;
        match socket.read_buf(&mut input).await? {
            0 => Err(closed().into()),
            _ => Ok(()),
        }
    }

    /// The next frame of a handshake, in which the ends take turns.
    pub async fn receive(&mut self, socket: &mut Stream) -> Result<Frame, WireError> {
        loop {
            match self.take(frame::MAX_HANDSHAKE_BYTES)? {
                Some(frame) => return Ok(frame),
                None => self.fill(socket).await?,
            }
        }
    }
}

fn put_sasl(end: End, message: &RpcSaslProto, output: &mut BytesMut) {
    let (call_id, body) = (frame::SASL_CALL_ID, message.encode_to_vec());
    let parts = [&body[..]];
    match end {
        End::Client => {
            frame::put(output, &RpcRequestHeaderProto { call_id, ..Default::default() }, &parts);
        }
        End::Server => frame::put(output, &reply_header(call_id, RpcStatusProto::Success), &parts),
    }
}

pub fn reply_header(call_id: i32, status: RpcStatusProto) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        call_id: call_id.cast_unsigned(),
        status: status.into(),
        server_ipc_version_num: Some(frame::VERSION.into()),
        ..Default::default()
    }
}

pub fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionAborted, "the connection was closed")
}
