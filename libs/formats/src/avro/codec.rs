//! How Avro compresses a block. Its deflate and snappy are framed differently from Hadoop's.

use std::io;
use std::str::FromStr;

use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use serde::{Deserialize, Serialize};

use crate::Codec;
use crate::binary::{self, malformed, max_block_bytes, unsupported};
use crate::codec::expand_snappy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AvroCodec {
    Null,
    Deflate,
    Bzip2,
    Snappy,
    Zstandard,
}

impl FromStr for AvroCodec {
    type Err = io::Error;

    fn from_str(name: &str) -> io::Result<Self> {
        let all = [Self::Null, Self::Deflate, Self::Bzip2, Self::Snappy, Self::Zstandard];
        let known = all.into_iter().find(|codec| codec.name() == name);
        known.ok_or_else(|| unsupported(format_args!("the Avro codec {}", name.escape_debug())))
    }
}

impl AvroCodec {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Deflate => "deflate",
            Self::Bzip2 => "bzip2",
            Self::Snappy => "snappy",
            Self::Zstandard => "zstandard",
        }
    }

    pub(super) fn compress(self, block: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Null => Ok(block.to_vec()),
            Self::Deflate => {
                binary::read_all(DeflateEncoder::new(block, flate2::Compression::default()))
            }
            Self::Bzip2 => Codec::Bzip2.compress(block),
            Self::Zstandard => Codec::Zstd.compress(block),
            Self::Snappy => {
                let mut stored = snap::raw::Encoder::new().compress_vec(block)?;
                stored.extend(checksum(block));
                Ok(stored)
            }
        }
    }

    pub(super) fn expand(self, stored: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Self::Null => Ok(stored),
            Self::Deflate => binary::read_all(DeflateDecoder::new(&stored[..])),
            Self::Bzip2 => Codec::Bzip2.expand(&stored),
            Self::Zstandard => Codec::Zstd.expand(&stored),
            Self::Snappy => {
                let damaged = || malformed("an Avro block fails its checksum");
                let (compressed, expected) = stored.split_last_chunk().ok_or_else(damaged)?;
                let block = expand_snappy(compressed, max_block_bytes() as usize)?;
                if checksum(&block) == *expected { Ok(block) } else { Err(damaged()) }
            }
        }
    }
}

fn checksum(block: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iso_hdlc(block).to_be_bytes()
}
