//! Reading the parts that binary formats share, without trusting any length that they state.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

thread_local! {
    static MAX_BLOCK_BYTES: Cell<u64> = const { Cell::new(256 << 20) };
}

/// The most that one record or one block may take, stored or decompressed.
pub fn max_block_bytes() -> u64 {
    MAX_BLOCK_BYTES.get()
}

/// Runs `read` with a lower limit on records and blocks, for a daemon that looks into a user's file.
pub fn with_max_block_bytes<T>(limit: u64, read: impl FnOnce() -> T) -> T {
    let usual = MAX_BLOCK_BYTES.replace(limit.min(max_block_bytes()));
    let outcome = read();
    MAX_BLOCK_BYTES.set(usual);
    outcome
}

pub fn malformed(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

pub fn unsupported(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("{what} is unsupported"))
}

pub fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the file or one of its records is cut short")
}

pub fn too_large() -> io::Error {
    malformed(format!("a record or block is over the limit of {} bytes", max_block_bytes()))
}

/// The standard library's words for an early end speak of a buffer.
pub fn naming_the_end(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { cut_short() } else { error }
}

pub fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map_err(naming_the_end)?;
    Ok(bytes)
}

/// Big-endian.
pub fn read_u32(input: &mut impl Read) -> io::Result<u32> {
    read_array(input).map(u32::from_be_bytes)
}

/// Memory grows with what is really there, not with `length`.
pub fn read_bytes(input: &mut impl Read, length: i64) -> io::Result<Vec<u8>> {
    let length = u64::try_from(length).map_err(|_| malformed("a length is negative"))?;
    let bytes = read_all(input.take(length))?;
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(cut_short()) }
}

pub fn read_all(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(max_block_bytes() + 1).read_to_end(&mut bytes)? as u64 > max_block_bytes() {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Takes `length` bytes off the front of `bytes`.
pub fn split_off<'a>(bytes: &mut &'a [u8], length: i64) -> io::Result<&'a [u8]> {
    usize::try_from(length).ok().and_then(|length| bytes.split_off(..length)).ok_or_else(cut_short)
}

/// Appends `length` bytes to `output`, which may not grow beyond the limit.
pub fn copy_bytes(input: &mut impl BufRead, length: u32, output: &mut Vec<u8>) -> io::Result<()> {
    let end = output.len() + length as usize;
    if end as u64 > max_block_bytes() {
        return Err(too_large());
    }
    while output.len() < end {
        let available = input.fill_buf()?;
        let count = available.len().min(end - output.len());
        if count == 0 {
            return Err(cut_short());
        }
        output.extend_from_slice(&available[..count]);
        input.consume(count);
    }
    Ok(())
}

/// Appends the bytes that follow a big-endian 32-bit count of them.
pub fn read_counted(input: &mut impl BufRead, output: &mut Vec<u8>) -> io::Result<()> {
    let length = read_u32(input)?;
    copy_bytes(input, length, output)
}

/// A length as it is written. Nothing is written that could not be read back.
pub fn checked_length(length: usize) -> io::Result<u32> {
    if length as u64 > max_block_bytes() { Err(too_large()) } else { Ok(length as u32) }
}

/// Both container formats repeat these bytes from their header between blocks, which is how a split
/// finds its first record. They must be random, so that no data holds them.
#[derive(Clone, Copy)]
pub struct SyncMarker(pub [u8; 16]);

impl SyncMarker {
    pub(crate) fn expect(&self, input: &mut impl Read) -> io::Result<()> {
        if read_array(input)? == self.0 {
            Ok(())
        } else {
            Err(malformed("a sync marker is damaged"))
        }
    }
}
