//! Hadoop's framing for codecs that compress a chunk at a time.
//!
//! ```text
//! stream = block*
//! block  = length:u32 chunk*         chunks until they have yielded `length` bytes
//! chunk  = stored_length:u32 bytes   numbers are big-endian
//! ```

use std::io::{self, BufRead, Cursor, Read, Write};

use crate::binary::{self, malformed};

/// Hadoop's chunks are 256 KiB unless configured otherwise.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// Even if it does not shrink, a chunk of this size fits the buffer of Hadoop's readers.
const WRITTEN_CHUNK_BYTES: usize = 192 << 10;

/// No LZ4 input expands by more than this.
const MAX_LZ4_RATIO: usize = 255;

/// Decompresses a chunk into at most the given number of bytes.
type Expand = fn(&[u8], usize) -> io::Result<Vec<u8>>;

pub struct Framed<R> {
    stored: R,
    expand: Expand,
    chunk: Cursor<Vec<u8>>,
    /// How much the rest of the current block will yield.
    block_left: usize,
}

impl<R: BufRead> Framed<R> {
    pub fn snappy(stored: R) -> Self {
        Self { stored, expand: expand_snappy, chunk: Cursor::default(), block_left: 0 }
    }

    pub fn lz4(stored: R) -> Self {
        Self { expand: expand_lz4, ..Self::snappy(stored) }
    }

    fn next_chunk(&mut self) -> io::Result<bool> {
        while self.block_left == 0 {
            if self.stored.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.block_left = binary::read_u32(&mut self.stored)? as usize;
        }
        let length = binary::read_u32(&mut self.stored)?;
        if length as usize > MAX_CHUNK_BYTES {
            return Err(malformed("it is damaged, or not in Hadoop's framing for this codec"));
        }
        let stored = binary::read_bytes(&mut self.stored, length.into())?;
        let limit = MAX_CHUNK_BYTES.min(binary::max_block_bytes() as usize);
        let chunk = (self.expand)(&stored, self.block_left.min(limit))?;
        self.block_left -= chunk.len();
        self.chunk = Cursor::new(chunk);
        Ok(true)
    }
}

impl<R: BufRead> Read for Framed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() && self.next_chunk()? {}
        self.chunk.read(buffer)
    }
}

pub fn expand_snappy(stored: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
    if snap::raw::decompress_len(stored)? > max_bytes {
        return Err(malformed("a snappy chunk claims more bytes than it may hold"));
    }
    Ok(snap::raw::Decoder::new().decompress_vec(stored)?)
}

fn expand_lz4(stored: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut chunk = vec![0; max_bytes.min(stored.len() * MAX_LZ4_RATIO)];
    let length = lz4_flex::block::decompress_into(stored, &mut chunk).map_err(malformed)?;
    chunk.truncate(length);
    Ok(chunk)
}

/// Writes blocks of one chunk each.
pub struct FrameWriter<W> {
    stored: W,
    compress: fn(&[u8]) -> io::Result<Vec<u8>>,
    chunk: Vec<u8>,
}

impl<W: Write> FrameWriter<W> {
    pub fn snappy(stored: W) -> Self {
        let compress = |chunk: &[u8]| Ok(snap::raw::Encoder::new().compress_vec(chunk)?);
        Self { stored, compress, chunk: Vec::new() }
    }

    pub fn lz4(stored: W) -> Self {
        Self { compress: |chunk| Ok(lz4_flex::block::compress(chunk)), ..Self::snappy(stored) }
    }

    /// An empty stream is one empty block, as in Hadoop.
    pub fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        Ok(self.stored)
    }

    fn write_block(&mut self) -> io::Result<()> {
        self.stored.write_all(&(self.chunk.len() as u32).to_be_bytes())?;
        if !self.chunk.is_empty() {
            let compressed = (self.compress)(&self.chunk)?;
            self.stored.write_all(&(compressed.len() as u32).to_be_bytes())?;
            self.stored.write_all(&compressed)?;
            self.chunk.clear();
        }
        Ok(())
    }
}

impl<W: Write> Write for FrameWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == WRITTEN_CHUNK_BYTES && !bytes.is_empty() {
            self.write_block()?;
        }
        self.chunk.write(&bytes[..bytes.len().min(WRITTEN_CHUNK_BYTES - self.chunk.len())])
    }

    /// Only [`Self::finish`] promises anything.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
