//! What a handshake leaves on a connection: AES if both ends know it, or else SASL's own wrapping.

use std::sync::Arc;

use aes::Aes128;
use bytes::{Buf, BytesMut};
use ctr::cipher::{KeyIvInit, StreamCipher};
use howdah_sasl::{Layer, MAX_WRAPPED_BYTES, Unwrapper, Wrapper};
use parking_lot::Mutex;

use crate::{Error, MAX_PACKET_BYTES, Result};

const LENGTH_BYTES: usize = size_of::<u32>();
/// Clients wrap a packet whole.
const MAX_RECEIVED_BYTES: usize = MAX_PACKET_BYTES + (1 << 10);

pub struct Aes(Box<ctr::Ctr128BE<Aes128>>);

impl Aes {
    pub fn new(key: &[u8], iv: &[u8]) -> Result<Self> {
        let unsupported =
            |_| Error::Protocol("AES keys of other than 128 bits are unsupported".into());
        Ok(Self(Box::new(KeyIvInit::new_from_slices(key, iv).map_err(unsupported)?)))
    }

    pub fn apply(&mut self, bytes: &mut [u8]) {
        self.0.apply_keystream(bytes);
    }
}

pub struct Protection {
    pub outgoing: Sealer,
    pub incoming: Opener,
}

impl Protection {
    pub fn aes(outgoing: Aes, incoming: Aes) -> Self {
        Self { outgoing: Sealer::new(Seal::Aes(outgoing)), incoming: Opener::Aes(incoming) }
    }

    pub fn wrapping(Layer { outgoing, incoming }: Layer) -> Self {
        let incoming = Unwrapping { unwrapper: incoming, received: BytesMut::new() };
        Self {
            outgoing: Sealer::new(Seal::Sasl(Box::new(outgoing))),
            incoming: Opener::Sasl(Box::new(incoming)),
        }
    }
}

/// Clones share one stream, whose bytes must leave in the order in which they were sealed.
#[derive(Clone)]
pub struct Sealer(Arc<Mutex<Seal>>);

enum Seal {
    Aes(Aes),
    Sasl(Box<Wrapper>),
}

impl Sealer {
    fn new(seal: Seal) -> Self {
        Self(Arc::new(Mutex::new(seal)))
    }

    /// Turns `bytes` into what is sent for them.
    pub fn seal(&self, bytes: &mut Vec<u8>) -> Result<()> {
        match &mut *self.0.lock() {
            Seal::Aes(aes) => aes.apply(bytes),
            Seal::Sasl(wrapper) => {
                for piece in std::mem::take(bytes).chunks(MAX_WRAPPED_BYTES) {
                    let mut wrapped = Vec::new();
                    wrapper.wrap(piece, &mut wrapped)?;
                    bytes.extend((wrapped.len() as u32).to_be_bytes());
                    bytes.extend(wrapped);
                }
            }
        }
        Ok(())
    }
}

pub enum Opener {
    Aes(Aes),
    Sasl(Box<Unwrapping>),
}

pub struct Unwrapping {
    unwrapper: Unwrapper,
    /// Less than one wrapped message.
    received: BytesMut,
}

impl Opener {
    /// Replaces the bytes from `start` on, which have just been received, by what they carry so far.
    pub fn open(&mut self, buffer: &mut BytesMut, start: usize) -> Result<()> {
        match self {
            Self::Aes(aes) => aes.apply(&mut buffer[start..]),
            Self::Sasl(unwrapping) => {
                unwrapping.received.extend_from_slice(&buffer[start..]);
                buffer.truncate(start);
                while let Some(message) = unwrapping.next_message()? {
                    buffer.extend_from_slice(&message);
                }
            }
        }
        Ok(())
    }
}

impl Unwrapping {
    fn next_message(&mut self) -> Result<Option<Vec<u8>>> {
        let Some((&length, rest)) = self.received.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_RECEIVED_BYTES {
            return Err(Error::Protocol(format!(
                "a wrapped message of {length} bytes is too long"
            )));
        }
        let Some(wrapped) = rest.get(..length) else { return Ok(None) };
        let message = self.unwrapper.unwrap(wrapped)?;
        self.received.advance(LENGTH_BYTES + length);
        Ok(Some(message))
    }
}
