//! Many logs in one stream of bytes, as nodes send them and as HDFS keeps them.
//!
//! A magic and a version come first, and then frames: a kind, a length, a payload and a CRC-32C of
//! the three. Each [`Entry`] is followed by its log's data, and a last frame proves that none is missing.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use howdah_host::crc32c;
use howdah_yarn_wire::ContainerId;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The most that one frame holds.
pub const MAX_CHUNK_BYTES: usize = 256 << 10;
const MAGIC: &[u8; 8] = b"HOWDAHLG";
const VERSION: u32 = 1;
const ENTRY: u8 = 1;
const DATA: u8 = 2;
const END: u8 = 3;
const HEAD_BYTES: usize = 5;

/// One log of one container.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(message, required, tag = 1)]
    pub container: ContainerId,
    /// `host:port`.
    #[prost(string, tag = 2)]
    pub node: String,
    #[prost(string, tag = 3)]
    pub name: String,
    /// How many bytes of its beginning were left out.
    #[prost(uint64, tag = 4)]
    pub skipped: u64,
    /// How many follow, unless the log was cut while it was read.
    #[prost(uint64, tag = 5)]
    pub length: u64,
    #[prost(uint64, tag = 6)]
    pub modified_ms: u64,
}

pub fn start() -> Bytes {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat().into()
}

pub fn entry(entry: &Entry) -> Bytes {
    frame(ENTRY, &entry.encode_to_vec())
}

/// `chunk` holds at most [`MAX_CHUNK_BYTES`].
pub fn data(chunk: &[u8]) -> Bytes {
    frame(DATA, chunk)
}

pub fn end() -> Bytes {
    frame(END, &[])
}

fn frame(kind: u8, payload: &[u8]) -> Bytes {
    let mut frame = Vec::with_capacity(HEAD_BYTES + payload.len() + 4);
    frame.push(kind);
    frame.extend((payload.len() as u32).to_le_bytes());
    frame.extend(payload);
    frame.extend(crc32c(&frame).to_le_bytes());
    frame.into()
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Entry(Entry),
    Data(Bytes),
}

pub struct Reader<R>(R);

impl<R: AsyncRead + Unpin> Reader<R> {
    pub async fn open(mut bytes: R) -> io::Result<Self> {
        let mut magic = [0; MAGIC.len()];
        bytes.read_exact(&mut magic).await?;
        if magic != *MAGIC {
            return Err(damaged("it is not a file of Howdah's logs"));
        }
        match bytes.read_u32_le().await? {
            VERSION => Ok(Self(bytes)),
            other => Err(damaged(format!("its format, version {other}, is unsupported"))),
        }
    }

    /// `None` at the proper end. Any other end is an error.
    pub async fn next(&mut self) -> io::Result<Option<Frame>> {
        let mut head = [0; HEAD_BYTES];
        self.0.read_exact(&mut head).await?;
        let [kind, length @ ..] = head;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_CHUNK_BYTES {
            return Err(damaged("a frame is too long"));
        }
        let mut frame = head.to_vec();
        frame.resize(HEAD_BYTES + length, 0);
        self.0.read_exact(&mut frame[HEAD_BYTES..]).await?;
        if self.0.read_u32_le().await? != crc32c(&frame) {
            return Err(damaged("a frame fails its checksum"));
        }
        let payload = Bytes::from(frame).slice(HEAD_BYTES..);
        match kind {
            ENTRY => Ok(Some(Frame::Entry(Entry::decode(payload).map_err(damaged)?))),
            DATA => Ok(Some(Frame::Data(payload))),
            END => Ok(None),
            _ => Err(damaged("a frame is of no known kind")),
        }
    }
}

fn damaged(reason: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn count_frames(bytes: &[u8]) -> io::Result<usize> {
        let (mut reader, mut count) = (Reader::open(bytes).await?, 0);
        while reader.next().await?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    #[tokio::test]
    async fn any_damage_and_any_cut_is_noticed() {
        let bundle = [start(), entry(&Entry::default()), data(b"words"), end()].concat();
        assert_eq!(count_frames(&bundle).await.unwrap(), 2);
        for at in 0..bundle.len() {
            let mut flipped = bundle.clone();
            flipped[at] ^= 1;
            assert!(count_frames(&flipped).await.is_err(), "byte {at}");
            assert!(count_frames(&bundle[..at]).await.is_err(), "length {at}");
        }
    }
}
