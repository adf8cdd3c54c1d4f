//! Hadoop's tokens, and the identifier of the one kind that users hold.

use std::fmt::{self, Debug, Display};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use prost::Message;

use crate::writable::{Reader, write_field};
use crate::{Error, Result};

/// The fields are numbered as in Hadoop's `TokenProto`. `Debug` shows neither of the first two.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
#[prost(skip_debug)]
pub struct Token {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub identifier: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub password: Bytes,
    /// With `service`, only tells a client where to use the token. Neither is signed.
    #[prost(string, required, tag = "3")]
    pub kind: String,
    #[prost(string, required, tag = "4")]
    pub service: String,
}

impl Token {
    pub const HDFS_KIND: &str = "HDFS_DELEGATION_TOKEN";

    /// The same token, for a client that looks for this kind and service.
    pub fn labelled(&self, kind: &str, service: impl Into<String>) -> Self {
        Self { kind: kind.into(), service: service.into(), ..self.clone() }
    }

    pub fn to_writable(&self) -> Bytes {
        let mut output = Vec::new();
        let Self { identifier, password, kind, service } = self;
        for field in [&identifier[..], password, kind.as_bytes(), service.as_bytes()] {
            write_field(field, &mut output);
        }
        output.into()
    }

    pub fn from_writable(input: &[u8]) -> Result<Self> {
        Self::read(&mut Reader(input)).ok_or_else(not_a_token)
    }

    /// The text that WebHDFS takes as `delegation=`, and our own ports as a bearer token.
    pub fn to_url(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.to_writable())
    }

    pub fn from_url(text: &str) -> Result<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim().trim_end_matches('='));
        Self::from_writable(&bytes.map_err(|_| not_a_token())?)
    }

    pub(crate) fn read(input: &mut Reader) -> Option<Self> {
        Some(Self {
            identifier: input.bytes()?,
            password: input.bytes()?,
            kind: input.text()?,
            service: input.text()?,
        })
    }
}

fn not_a_token() -> Error {
    Error::new("that is not a Hadoop token")
}

impl Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} for {:?}", self.kind, self.service)
    }
}

/// Names a token in commands and logs. It is no secret. Java reads it as a signed number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenId(pub u32);

impl TokenId {
    /// A daemon's token, of which the NameNodes keep no record. It is a superuser's until its last day.
    pub const SYSTEM: Self = Self(0);
}

impl Display for TokenId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(&self.0, formatter)
    }
}

/// What a user's token says, in the layout of Hadoop's delegation tokens, since clients parse it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identifier {
    pub owner: String,
    /// Who else may renew it, or nobody.
    pub renewer: String,
    /// The proxy that asked for it, or nobody.
    pub real_user: String,
    pub issued_ms: u64,
    /// No renewal goes beyond this.
    pub max_ms: u64,
    pub id: TokenId,
}

impl Identifier {
    const VERSION: u8 = 0;
    /// There is one key.
    const KEY_ID: u8 = 1;

    pub fn encode(&self) -> Bytes {
        let mut output = vec![Self::VERSION];
        for name in [&self.owner, &self.renewer, &self.real_user] {
            write_field(name, &mut output);
        }
        for number in [self.issued_ms, self.max_ms, self.id.0.into(), Self::KEY_ID.into()] {
            howdah_vlong::write(number.try_into().unwrap_or(i64::MAX), &mut output);
        }
        output.into()
    }

    /// This proves nothing: anybody can write an identifier.
    pub fn decode(input: &[u8]) -> Result<Self> {
        let read = || {
            let mut input = Reader(input.strip_prefix(&[Self::VERSION])?);
            let identifier = Self {
                owner: input.text().filter(|owner| !owner.is_empty())?,
                renewer: input.text()?,
                real_user: input.text()?,
                issued_ms: input.number()?,
                max_ms: input.number()?,
                id: TokenId(input.number()?),
            };
            // Apache's tokens name other keys.
            input.number::<i32>()?;
            input.0.is_empty().then_some(identifier)
        };
        read().ok_or_else(|| Error::new("the token is no delegation token"))
    }
}
