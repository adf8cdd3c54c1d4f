//! Frames: a big-endian `u32` length, then parts that each have a varint length in front.

use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use howdah_host::net::Stream;
use prost::Message;
use socket2::{SockRef, TcpKeepalive};

use crate::message::MalformedMessage;

pub const MAGIC: &[u8; 4] = b"hrpc";
pub const VERSION: u8 = 9;
/// The magic, the version, a service class and one of the two values below.
pub const PREAMBLE_LEN: usize = 7;
pub const AUTH_NONE: u8 = 0x00;
pub const AUTH_SASL: u8 = 0xDF;

pub const INVALID_CALL_ID: i32 = -2;
pub const CONTEXT_CALL_ID: i32 = -3;
pub const PING_CALL_ID: i32 = -4;
pub const SASL_CALL_ID: i32 = -33;

/// Nothing that precedes the first call is large, so a stranger cannot make us buffer much.
pub const MAX_HANDSHAKE_BYTES: usize = 64 << 10;

const LENGTH_LEN: usize = size_of::<u32>();
/// A buffer that has held more than this is given back, so that idle connections stay small.
pub const MAX_KEPT_BYTES: usize = 64 << 10;
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("an RPC frame of {len} bytes is over the limit of {limit}")]
pub struct FrameTooLong {
    len: usize,
    limit: usize,
}

pub fn preamble(auth: u8) -> BytesMut {
    MAGIC.iter().chain(&[VERSION, 0, auth]).collect()
}

/// Notices a peer whose machine has vanished.
pub fn keep_alive(socket: &Stream) -> io::Result<()> {
    let Some(socket) = socket.as_tcp() else { return Ok(()) };
    let probes = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE).with_retries(3);
    SockRef::from(socket).set_tcp_keepalive(&probes)
}

/// The size that the first frame in `input` claims, with its length. Zero until it has said.
pub fn claimed_bytes(input: &[u8]) -> usize {
    input.first_chunk().map_or(0, |length| LENGTH_LEN + u32::from_be_bytes(*length) as usize)
}

/// The parts of one received frame that are still unread.
pub struct Frame(Bytes);

impl Frame {
    /// Removes the first frame from `input` if all of it has arrived.
    pub fn take(input: &mut BytesMut, limit: usize) -> Result<Option<Self>, FrameTooLong> {
        let Some(length) = input.first_chunk() else { return Ok(None) };
        let len = u32::from_be_bytes(*length) as usize;
        if len > limit {
            return Err(FrameTooLong { len, limit });
        }
        if input.len() - LENGTH_LEN < len {
            return Ok(None);
        }
        input.advance(LENGTH_LEN);
        let frame = input.split_to(len).freeze();
        if len > MAX_KEPT_BYTES {
            *input = BytesMut::from(&input[..]);
        }
        Ok(Some(Self(frame)))
    }

    pub fn part(&mut self) -> Result<Bytes, MalformedMessage> {
        let len = prost::decode_length_delimiter(&mut self.0)?;
        if len > self.0.len() {
            return Err(MalformedMessage::Truncated);
        }
        Ok(self.0.split_to(len))
    }

    pub fn message<M: Message + Default>(&mut self) -> Result<M, MalformedMessage> {
        Ok(M::decode(self.part()?)?)
    }
}

/// Appends a frame made of `header` and the already encoded `parts`.
pub fn put(output: &mut BytesMut, header: &impl Message, parts: &[&[u8]]) {
    const GROWS: &str = "a BytesMut grows as needed";
    let start = output.len();
    output.put_u32(0);
    header.encode_length_delimited(output).expect(GROWS);
    for part in parts {
        prost::encode_length_delimiter(part.len(), output).expect(GROWS);
        output.extend_from_slice(part);
    }
    // A frame too long to describe gets a length that every reader refuses.
    let len = u32::try_from(output.len() - start - LENGTH_LEN).unwrap_or(u32::MAX);
    output[start..start + LENGTH_LEN].copy_from_slice(&len.to_be_bytes());
}
