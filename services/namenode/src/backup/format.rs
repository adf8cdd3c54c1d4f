//! The backup file.
//!
//! It begins with the 16 bytes that [`FORMAT`] seals around nothing: magic, version and checksum.
//! Frames follow, each a little-endian length (u32), a checksum (u32) and an encoded [`Frame`]: one
//! summary, the store's records in key order, and an end. Each checksum takes in the one before, so
//! a frame that is missing, repeated or from another backup is noticed.

use std::fmt;
use std::io::{self, ErrorKind, Read};

use bytes::Bytes;
use howdah_host::{SealedFormat, crc32c};
use serde::{Deserialize, Serialize};

use crate::codec::{damaged, decode, encode};

/// The records are stored as they are, so a change to any of them needs a new version here too.
const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHBKUP", version: 1 };
/// A frame takes records until it has this much.
const BATCH_BYTES: usize = 1 << 20;
/// Far above a batch and the largest record together.
const MAX_FRAME_BYTES: usize = 64 << 20;

pub type Record = (Bytes, Bytes);

/// What a backup holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub cluster_id: String,
    pub taken_at_ms: u64,
    pub files: u64,
    pub directories: u64,
    pub blocks: u64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster_id, taken_at_ms, files, directories, blocks } = self;
        let time = jiff::Timestamp::from_millisecond(taken_at_ms.cast_signed()).unwrap_or_default();
        write!(f, "cluster {cluster_id} as of {time:.0}, ")?;
        write!(f, "with {files} files, {directories} directories and {blocks} blocks")
    }
}

#[derive(Serialize, Deserialize)]
enum Frame {
    Summary(Summary),
    /// An encoded list of records of `plain_bytes`, compressed with Zstandard.
    Records {
        plain_bytes: usize,
        compressed: Bytes,
    },
    End,
}

fn chained(previous: u32, frame: &[u8]) -> u32 {
    crc32c(&[previous.to_le_bytes(), crc32c(frame).to_le_bytes()].concat())
}

/// Gives the pieces of a file in order.
pub struct Encoder {
    checksum: u32,
}

impl Encoder {
    pub fn begin(summary: Summary) -> (Self, Vec<u8>) {
        let mut encoder = Self { checksum: 0 };
        let bytes = [FORMAT.seal(&[]), encoder.frame(&Frame::Summary(summary))].concat();
        (encoder, bytes)
    }

    pub fn records(&mut self, batch: &[Record]) -> io::Result<Vec<u8>> {
        let plain = encode(&batch);
        let compressed = zstd::bulk::compress(&plain, zstd::DEFAULT_COMPRESSION_LEVEL)?.into();
        Ok(self.frame(&Frame::Records { plain_bytes: plain.len(), compressed }))
    }

    pub fn end(mut self) -> Vec<u8> {
        self.frame(&Frame::End)
    }

    fn frame(&mut self, frame: &Frame) -> Vec<u8> {
        let frame = encode(frame);
        self.checksum = chained(self.checksum, &frame);
        [&(frame.len() as u32).to_le_bytes()[..], &self.checksum.to_le_bytes(), &frame].concat()
    }
}

/// As many of the first `records` as belong in one frame.
pub fn take_batch(records: impl Iterator<Item = io::Result<Record>>) -> io::Result<Vec<Record>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for record in records {
        let (key, value) = record?;
        bytes += key.len() + value.len();
        batch.push((key, value));
        if bytes >= BATCH_BYTES {
            break;
        }
    }
    Ok(batch)
}

/// Yields a file's records. They are known to be all of them only once it ends without an error.
pub struct Decoder<R> {
    input: R,
    /// Of the next frame.
    offset: u64,
    checksum: u32,
    batch: std::vec::IntoIter<Record>,
    has_ended: bool,
}

impl<R: Read> Decoder<R> {
    pub fn open(mut input: R) -> io::Result<(Summary, Self)> {
        let mut seal = Vec::new();
        input.by_ref().take(SealedFormat::OVERHEAD_BYTES as u64).read_to_end(&mut seal)?;
        if !seal.starts_with(&FORMAT.magic) {
            return Err(damaged("it is not a Howdah backup"));
        }
        FORMAT.unseal(&seal)?;
        let (offset, batch) = (seal.len() as u64, Vec::new().into_iter());
        let mut decoder = Self { input, offset, checksum: 0, batch, has_ended: false };
        match decoder.frame()? {
            Frame::Summary(summary) => Ok((summary, decoder)),
            _ => Err(damaged("it does not begin with a summary")),
        }
    }

    fn frame(&mut self) -> io::Result<Frame> {
        let offset = self.offset;
        let damage = || damaged(format!("it is damaged in the frame at byte {offset}"));
        let (mut length, mut checksum) = ([0; 4], [0; 4]);
        self.fill(&mut length)?;
        self.fill(&mut checksum)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(damage());
        }
        let mut frame = vec![0; length];
        self.fill(&mut frame)?;
        self.checksum = chained(self.checksum, &frame);
        if self.checksum != u32::from_le_bytes(checksum) {
            return Err(damage());
        }
        decode(&frame)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.offset += buffer.len() as u64;
        self.input.read_exact(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => damaged("it is cut short"),
            _ => error,
        })
    }

    fn next_batch(&mut self) -> io::Result<Option<Vec<Record>>> {
        match self.frame()? {
            Frame::Records { plain_bytes: plain_bytes @ ..=MAX_FRAME_BYTES, compressed } => {
                decode(&zstd::bulk::decompress(&compressed, plain_bytes)?).map(Some)
            }
            Frame::Records { .. } => Err(damaged("it has a frame that is too large")),
            Frame::Summary(_) => Err(damaged("it has a second summary")),
            Frame::End => match io::copy(&mut self.input.by_ref().take(1), &mut io::sink())? {
                0 => Ok(None),
                _ => Err(damaged("it goes on after its end")),
            },
        }
    }
}

impl<R: Read> Iterator for Decoder<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.batch.len() == 0 && !self.has_ended {
            match self.next_batch() {
                Ok(Some(batch)) => self.batch = batch.into_iter(),
                Ok(None) => self.has_ended = true,
                Err(error) => {
                    self.has_ended = true;
                    return Some(Err(error));
                }
            }
        }
        self.batch.next().map(Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(number: u32, value_bytes: usize) -> Record {
        (Bytes::copy_from_slice(&number.to_be_bytes()), vec![number as u8; value_bytes].into())
    }

    fn pieces(taken_at_ms: u64, batches: &[Vec<Record>]) -> Vec<Vec<u8>> {
        let summary =
            Summary { cluster_id: "CID".into(), taken_at_ms, files: 1, directories: 2, blocks: 3 };
        let (mut encoder, beginning) = Encoder::begin(summary);
        let mut pieces = vec![beginning];
        pieces.extend(batches.iter().map(|batch| encoder.records(batch).unwrap()));
        pieces.push(encoder.end());
        pieces
    }

    fn small(taken_at_ms: u64) -> Vec<Vec<u8>> {
        pieces(taken_at_ms, &[vec![record(1, 9), record(2, 0)], vec![record(3, 9)]])
    }

    fn read(file: &[u8]) -> io::Result<Vec<Record>> {
        Decoder::open(file)?.1.collect()
    }

    #[test]
    fn records_come_back_from_bounded_and_compressed_frames() {
        let records: Vec<_> = (0..2500).map(|number| record(number, 1020)).collect();
        let mut rest = records.iter().cloned().map(Ok);
        let batches = [(); 3].map(|()| take_batch(&mut rest).unwrap());
        assert_eq!(batches.each_ref().map(Vec::len), [1024, 1024, 452]);
        let file = pieces(0, &batches).concat();
        assert!(file.len() < BATCH_BYTES / 10, "{}", file.len());
        assert_eq!(read(&file).unwrap(), records);
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_noticed() {
        let file = small(0).concat();
        assert_eq!(read(&file).unwrap().len(), 3);
        for at in 0..file.len() {
            assert!(read(&file[..at]).is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = file.clone();
                flipped[at] ^= 1 << bit;
                assert!(read(&flipped).is_err(), "bit {bit} of byte {at}");
            }
        }
    }

    #[test]
    fn whole_frames_cannot_be_dropped_swapped_added_or_borrowed() {
        let all = [small(0), small(1)].concat();
        for order in [&[0, 2, 3][..], &[0, 1, 3], &[0, 2, 1, 3], &[0, 1, 2, 3, 3], &[0, 5, 6, 7]] {
            let file: Vec<u8> = order.iter().flat_map(|piece| all[*piece].clone()).collect();
            assert!(read(&file).is_err(), "{order:?}");
        }
    }

    #[test]
    fn other_files_and_versions_are_named() {
        assert_eq!(read(b"text").unwrap_err().to_string(), "it is not a Howdah backup");
        let later = SealedFormat { version: FORMAT.version + 1, ..FORMAT }.seal(&[]);
        assert_eq!(read(&later).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
