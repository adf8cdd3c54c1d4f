//! The secret from which tokens get their passwords.

use bytes::Bytes;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Error, Identifier, Result, Token};

const KEY_BYTES: usize = 32;
/// No identifier starts with this byte, so no password is ever a derived key.
const DERIVATION: u8 = 0xff;

/// It has no `Debug`, to keep it out of logs.
#[derive(Clone)]
pub struct TokenKey {
    bytes: [u8; KEY_BYTES],
    mac: hmac::Key,
}

impl TokenKey {
    pub fn generate() -> Result<Self> {
        let mut bytes = [0; KEY_BYTES];
        SystemRandom::new().fill(&mut bytes).map_err(Error::about("no random bytes"))?;
        Self::from_bytes(&bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let bytes: [u8; KEY_BYTES] = bytes
            .try_into()
            .map_err(|_| Error::new(format!("a token key has {KEY_BYTES} bytes")))?;
        Ok(Self { bytes, mac: hmac::Key::new(hmac::HMAC_SHA256, &bytes) })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// An HDFS token that names no service.
    pub fn sign(&self, identifier: &Identifier) -> Token {
        let identifier = identifier.encode();
        let password = self.password(&identifier);
        Token { identifier, password, kind: Token::HDFS_KIND.into(), service: String::new() }
    }

    pub fn password(&self, identifier: &[u8]) -> Bytes {
        Bytes::copy_from_slice(hmac::sign(&self.mac, identifier).as_ref())
    }

    /// Takes the same time wherever `password` is wrong.
    pub fn verifies(&self, identifier: &[u8], password: &[u8]) -> bool {
        hmac::verify(&self.mac, identifier, password).is_ok()
    }

    /// A key for one purpose and period, whose holder learns nothing of this one.
    pub fn derive(&self, purpose: &str, number: u64) -> Self {
        let label = [&[DERIVATION], purpose.as_bytes(), &number.to_be_bytes()].concat();
        Self::from_bytes(&self.password(&label)).expect("SHA-256 gives 32 bytes")
    }
}
