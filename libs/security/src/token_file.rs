//! Hadoop's token file, which gives a client or a container its tokens and secrets.
//!
//! It is `HDTS`, a byte for the format, and then either two counted lists in Hadoop's `Writable`
//! encoding or one protobuf message. Both are read, and the first, which all releases know, is written.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use prost::Message;

use crate::writable::{Reader, write_field};
use crate::{Error, Result, Token};

const MAGIC: &[u8] = b"HDTS";
const WRITABLE: u8 = 0;
const PROTOBUF: u8 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// Tokens and secrets, by alias. It has no `Debug`, to keep them out of logs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct TokenFile {
    pub tokens: BTreeMap<String, Token>,
    pub secrets: BTreeMap<String, Bytes>,
}

#[derive(Message)]
struct Lists {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    secrets: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    alias: String,
    #[prost(message, required, tag = "2")]
    token: Token,
    #[prost(bytes = "bytes", tag = "3")]
    secret: Bytes,
}

impl TokenFile {
    /// No bytes at all stand for no credentials.
    pub fn decode(file: &[u8]) -> Result<Self> {
        let decoded = match file.strip_prefix(MAGIC) {
            Some([WRITABLE, body @ ..]) => Self::read(&mut Reader(body)),
            Some([PROTOBUF, body @ ..]) => Lists::decode_length_delimited(body).ok().map(Self::of),
            _ => file.is_empty().then(Self::default),
        };
        decoded.ok_or_else(|| Error::new("not a Hadoop token file"))
    }

    pub fn encode(&self) -> Bytes {
        let mut file = [MAGIC, &[WRITABLE]].concat();
        howdah_vlong::write(self.tokens.len() as i64, &mut file);
        for (alias, token) in &self.tokens {
            write_field(alias, &mut file);
            file.extend(token.to_writable());
        }
        howdah_vlong::write(self.secrets.len() as i64, &mut file);
        for (alias, secret) in &self.secrets {
            write_field(alias, &mut file);
            write_field(secret, &mut file);
        }
        file.into()
    }

    pub fn load(path: &Path) -> Result<Self> {
        let subject = format!("cannot use the token file {}", path.display());
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(Error::about(&subject))?;
        Self::decode(&bytes).map_err(Error::about(&subject))
    }

    /// Only its owner can read the file.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        crate::write_private(path, &self.encode())
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let mut file = Self::default();
        for _ in 0..input.number::<usize>()? {
            file.tokens.insert(input.text()?, Token::read(input)?);
        }
        for _ in 0..input.number::<usize>()? {
            file.secrets.insert(input.text()?, input.bytes()?);
        }
        Some(file)
    }

    fn of(Lists { tokens, secrets }: Lists) -> Self {
        Self {
            tokens: tokens.into_iter().map(|entry| (entry.alias, entry.token)).collect(),
            secrets: secrets.into_iter().map(|entry| (entry.alias, entry.secret)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &[u8] = b"HDTS\0\x01\x03job\x02id\x02pw\x04kind\0\x01\x03key\x03abc";

    #[test]
    fn a_file_has_hadoops_layout() {
        let file = TokenFile::decode(FILE).unwrap();
        let (identifier, password) = ("id".into(), "pw".into());
        let token = Token { identifier, password, kind: "kind".into(), service: String::new() };
        assert_eq!(file.tokens, [("job".into(), token)].into());
        assert_eq!(file.secrets, [("key".into(), "abc".into())].into());
        assert_eq!(file.encode(), FILE);
    }

    #[test]
    fn the_protobuf_format_is_read_too() {
        let file = b"HDTS\x01\x25\x0a\x17\x0a\x03job\x12\x10\x0a\x02id\x12\x02pw\x1a\x04kind\x22\0\
            \x12\x0a\x0a\x03key\x1a\x03abc";
        assert_eq!(TokenFile::decode(file).unwrap().encode(), FILE);
    }

    #[test]
    fn a_damaged_file_is_refused() {
        for length in 1..FILE.len() {
            assert!(TokenFile::decode(&FILE[..length]).is_err(), "{length}");
        }
        for file in [&b"HDTS\x02\0\0"[..], b"HDTS\0\xff", b"HDTS\0\x88\x7f\0\0\0\0\0\0\0"] {
            assert!(TokenFile::decode(file).is_err());
        }
    }
}
