//! Hadoop's token file, which carries a job's tokens and secrets to each of its containers.
//!
//! It is `HDTS`, a byte for the format, and then either two counted lists in Hadoop's `Writable`
//! encoding or one protobuf message. Both are read, and the first, which all releases know, is written.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::{CredentialsProto, TokenProto};
use crate::Invalid;
use crate::shuffle::vlong;

const MAGIC: &[u8] = b"HDTS";
const WRITABLE: u8 = 0;
const PROTOBUF: u8 = 1;

/// Tokens and secrets, by alias. It has no `Debug`, to keep them out of logs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub tokens: BTreeMap<String, TokenProto>,
    pub secrets: BTreeMap<String, Bytes>,
}

impl Credentials {
    /// No bytes at all stand for no credentials.
    pub fn decode(file: &[u8]) -> Result<Self, Invalid> {
        let credentials = match file.strip_prefix(MAGIC) {
            Some([WRITABLE, body @ ..]) => Reader(body).credentials(),
            Some([PROTOBUF, body @ ..]) => {
                CredentialsProto::decode_length_delimited(body).ok().map(Self::from)
            }
            _ => file.is_empty().then(Self::default),
        };
        credentials.ok_or_else(|| Invalid::new("the launch's tokens are not a Hadoop token file"))
    }

    pub fn encode(&self) -> Bytes {
        let mut file = [MAGIC, &[WRITABLE]].concat();
        vlong::write(&mut file, self.tokens.len() as u64);
        for (alias, token) in &self.tokens {
            write_field(&mut file, alias.as_bytes());
            file.extend(encode_token(token));
        }
        vlong::write(&mut file, self.secrets.len() as u64);
        for (alias, secret) in &self.secrets {
            write_field(&mut file, alias.as_bytes());
            write_field(&mut file, secret);
        }
        file.into()
    }
}

impl From<CredentialsProto> for Credentials {
    fn from(message: CredentialsProto) -> Self {
        let tokens = message.tokens.into_iter();
        let secrets = message.secrets.into_iter();
        Self {
            tokens: tokens.map(|entry| (entry.alias, entry.token.unwrap_or_default())).collect(),
            secrets: secrets.map(|entry| (entry.alias, entry.secret.unwrap_or_default())).collect(),
        }
    }
}

pub(super) fn encode_token(token: &TokenProto) -> Bytes {
    let TokenProto { identifier, password, kind, service } = token;
    let mut output = Vec::new();
    for field in [&identifier[..], password, kind.as_bytes(), service.as_bytes()] {
        write_field(&mut output, field);
    }
    output.into()
}

pub(super) fn decode_token(input: &[u8]) -> Result<TokenProto, Invalid> {
    Reader(input).token().ok_or_else(|| Invalid::new("a service's data is not a Hadoop token"))
}

fn write_field(output: &mut Vec<u8>, field: &[u8]) {
    vlong::write(output, field.len() as u64);
    output.extend(field);
}

/// What is left of `Writable` input. Each method gives `None` if that is malformed or ends early.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn count(&mut self) -> Option<usize> {
        vlong::take(&mut self.0).ok()??.try_into().ok()
    }

    fn bytes(&mut self) -> Option<Bytes> {
        let length = self.count()?;
        self.0.split_off(..length).map(Bytes::copy_from_slice)
    }

    fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.into()).ok()
    }

    fn token(&mut self) -> Option<TokenProto> {
        Some(TokenProto {
            identifier: self.bytes()?,
            password: self.bytes()?,
            kind: self.text()?,
            service: self.text()?,
        })
    }

    fn credentials(&mut self) -> Option<Credentials> {
        let mut credentials = Credentials::default();
        for _ in 0..self.count()? {
            credentials.tokens.insert(self.text()?, self.token()?);
        }
        for _ in 0..self.count()? {
            credentials.secrets.insert(self.text()?, self.bytes()?);
        }
        Some(credentials)
    }
}

#[cfg(test)]
mod tests {
    use super::super::CredentialsKvProto;
    use super::*;

    const FILE: &[u8] = b"HDTS\0\x01\x03job\x02id\x02pw\x04kind\0\x01\x03key\x03abc";

    fn token() -> TokenProto {
        let (identifier, password) = ("id".into(), "pw".into());
        TokenProto { identifier, password, kind: "kind".into(), service: String::new() }
    }

    #[test]
    fn a_file_has_hadoops_layout() {
        let credentials = Credentials::decode(FILE).unwrap();
        assert_eq!(credentials.tokens, [("job".into(), token())].into());
        assert_eq!(credentials.secrets, [("key".into(), "abc".into())].into());
        assert_eq!(credentials.encode(), FILE);
    }

    #[test]
    fn the_protobuf_format_is_read_too() {
        let entry = |alias: &str, token, secret| {
            vec![CredentialsKvProto { alias: alias.into(), token, secret }]
        };
        let message = CredentialsProto {
            tokens: entry("job", Some(token()), None),
            secrets: entry("key", None, Some("abc".into())),
        };
        let file = [b"HDTS\x01", &message.encode_length_delimited_to_vec()[..]].concat();
        assert_eq!(Credentials::decode(&file).unwrap().encode(), FILE);
    }

    #[test]
    fn a_damaged_file_is_refused() {
        for length in 1..FILE.len() {
            assert!(Credentials::decode(&FILE[..length]).is_err(), "{length}");
        }
        for file in [&b"HDTS\x02\0\0"[..], b"HDTS\0\xff", b"HDTS\0\x88\x7f\0\0\0\0\0\0\0"] {
            assert!(Credentials::decode(file).is_err());
        }
    }
}
