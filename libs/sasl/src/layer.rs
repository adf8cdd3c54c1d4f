//! Signing and encrypting the messages that follow a proof (RFC 2831, sections 2.3 and 2.4).
//!
//! A wrapped message is the message, padding if it is encrypted, a signature, and a trailer that
//! numbers it. All but the trailer is encrypted, in one CBC chain for each direction.

use cbc::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};

use crate::{Error, Level, Result};

/// The strongest that the RFC has, and the only one that both Java and hdfs-native take.
pub const CIPHER: &str = "3des";
/// The longest message whose wrapped form fits the 64 KiB that a peer takes by default.
pub const MAX_WRAPPED_BYTES: usize = 60 << 10;

const BLOCK_BYTES: usize = 8;
const SIGNATURE_BYTES: usize = 10;
const TRAILER_BYTES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Client,
    Server,
}

pub struct Layer {
    pub outgoing: Wrapper,
    pub incoming: Unwrapper,
}

impl Layer {
    pub(crate) fn new(level: Level, end: End, session_key: &[u8; 16]) -> Option<Self> {
        let (outgoing, incoming) = match end {
            End::Client => ("client-to-server", "server-to-client"),
            End::Server => ("server-to-client", "client-to-server"),
        };
        (level != Level::Authentication).then(|| Self {
            outgoing: Wrapper(Direction::new(level, session_key, outgoing)),
            incoming: Unwrapper(Direction::new(level, session_key, incoming)),
        })
    }
}

pub struct Wrapper(Direction<cbc::Encryptor<TdesEde2>>);

impl Wrapper {
    /// Appends the wrapped form of `message`.
    pub fn wrap(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (mut signer, trailer) = self.0.next_message()?;
        signer.update(message);
        let start = out.len();
        out.extend_from_slice(message);
        if self.0.cipher.is_some() {
            let padding = BLOCK_BYTES - (message.len() + SIGNATURE_BYTES) % BLOCK_BYTES;
            out.resize(out.len() + padding, padding as u8);
        }
        out.extend_from_slice(&signer.finalize().into_bytes()[..SIGNATURE_BYTES]);
        if let Some(cipher) = &mut self.0.cipher {
            cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut out[start..]).0);
        }
        out.extend_from_slice(&trailer);
        Ok(())
    }
}

pub struct Unwrapper(Direction<cbc::Decryptor<TdesEde2>>);

impl Unwrapper {
    /// After a failure the connection must end.
    pub fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>> {
        let (mut signer, trailer) = self.0.next_message()?;
        let mut message = wrapped.strip_suffix(&trailer).ok_or(Error::Tampered)?.to_vec();
        if let Some(cipher) = &mut self.0.cipher {
            let (blocks, []) = Array::slice_as_chunks_mut(&mut message) else {
                return Err(Error::Tampered);
            };
            cipher.decrypt_blocks(blocks);
        }
        let (padded, signature) =
            message.split_last_chunk::<SIGNATURE_BYTES>().ok_or(Error::Tampered)?;
        let unpadded = if self.0.cipher.is_some() { strip_padding(padded) } else { Some(padded) };
        // Bad padding is signed all the same, so that neither the time nor the error tells it apart.
        signer.update(unpadded.unwrap_or(padded));
        match (signer.verify_truncated_left(signature), unpadded.map(<[u8]>::len)) {
            (Ok(()), Some(len)) => {
                message.truncate(len);
                Ok(message)
            }
            _ => Err(Error::Tampered),
        }
    }
}

fn strip_padding(padded: &[u8]) -> Option<&[u8]> {
    let count = *padded.last().filter(|&&count| (1..=BLOCK_BYTES).contains(&count.into()))?;
    let (message, padding) = padded.split_at(padded.len().checked_sub(count.into())?);
    padding.iter().all(|&byte| byte == count).then_some(message)
}

/// The state of the messages that go one way.
struct Direction<C> {
    signer: Hmac<Md5>,
    cipher: Option<Box<C>>,
    sequence: u32,
}

impl<C: KeyIvInit> Direction<C> {
    fn new(level: Level, session_key: &[u8; 16], way: &str) -> Self {
        const FITS: &str = "the key has the length that its algorithm takes";
        let derive =
            |label: String| Md5::new_with_prefix(session_key).chain_update(label).finalize();
        let signing = derive(format!("Digest session key to {way} signing key magic constant"));
        let sealing = derive(format!("Digest H(A1) to {way} sealing key magic constant"));
        let cipher = (level == Level::Privacy).then(|| {
            let key = [des_key(&sealing[..7]), des_key(&sealing[7..14])].concat();
            Box::new(C::new_from_slices(&key, &sealing[8..]).expect(FITS))
        });
        Self { signer: Hmac::new_from_slice(&signing).expect(FITS), cipher, sequence: 0 }
    }
}

impl<C> Direction<C> {
    /// A signer that has been fed the message's number, and the message's trailer.
    fn next_message(&mut self) -> Result<(Hmac<Md5>, [u8; TRAILER_BYTES])> {
        let number = self.sequence.to_be_bytes();
        self.sequence = self.sequence.checked_add(1).ok_or(Error::Exhausted)?;
        let [a, b, c, d] = number;
        Ok((self.signer.clone().chain_update(number), [0, 1, a, b, c, d]))
    }
}

/// Spreads 56 bits over eight bytes. DES ignores the lowest bit of each.
fn des_key(seven: &[u8]) -> [u8; 8] {
    let bits = seven.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    std::array::from_fn(|place| ((bits >> (49 - 7 * place)) as u8) << 1)
}
