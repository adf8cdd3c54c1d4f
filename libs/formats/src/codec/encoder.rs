//! Compressing a stream, at the levels that Hadoop uses unless told otherwise.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::Codec;
use super::framed::FrameWriter;

const ZSTD_LEVEL: i32 = 3;

/// What it has written is complete only after [`Self::finish`].
pub struct Encoder<W: Write>(State<W>);

enum State<W: Write> {
    Plain(W),
    Gzip(GzEncoder<W>),
    Deflate(ZlibEncoder<W>),
    Bzip2(BzEncoder<W>),
    Framed(FrameWriter<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    pub fn new(codec: Codec, stored: W) -> io::Result<Self> {
        let level = flate2::Compression::default();
        Ok(Self(match codec {
            Codec::Plain => State::Plain(stored),
            Codec::Gzip => State::Gzip(GzEncoder::new(stored, level)),
            Codec::Deflate => State::Deflate(ZlibEncoder::new(stored, level)),
            Codec::Bzip2 => State::Bzip2(BzEncoder::new(stored, bzip2::Compression::best())),
            Codec::Snappy => State::Framed(FrameWriter::snappy(stored)),
            Codec::Lz4 => State::Framed(FrameWriter::lz4(stored)),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(stored, ZSTD_LEVEL)?;
                encoder.include_checksum(true)?;
                State::Zstd(encoder)
            }
        }))
    }

    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            State::Plain(stored) => Ok(stored),
            State::Gzip(encoder) => encoder.finish(),
            State::Deflate(encoder) => encoder.finish(),
            State::Bzip2(encoder) => encoder.finish(),
            State::Framed(encoder) => encoder.finish(),
            State::Zstd(encoder) => encoder.finish(),
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            State::Plain(stored) => stored.write(bytes),
            State::Gzip(encoder) => encoder.write(bytes),
            State::Deflate(encoder) => encoder.write(bytes),
            State::Bzip2(encoder) => encoder.write(bytes),
            State::Framed(encoder) => encoder.write(bytes),
            State::Zstd(encoder) => encoder.write(bytes),
        }
    }

    /// Does nothing: a flush would only make the compression worse.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
