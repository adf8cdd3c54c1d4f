//! Avro's object container file. Values go in and out as JSON.
//!
//! ```text
//! file  = "Obj" 1 metadata marker block*     the metadata holds the schema and the codec's name
//! block = count length values marker         the values are compressed together
//! ```

mod codec;
mod encode;
mod json;
mod reader;
mod schema;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, Read};

pub use self::codec::AvroCodec;
pub use self::json::JsonStyle;
pub use self::reader::AvroReader;
pub use self::schema::AvroSchema;
pub use self::writer::AvroWriter;
use crate::binary::{self, malformed, read_array};

pub const MAGIC: &[u8] = b"Obj\x01";

const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";

const MAX_DEPTH: u32 = 500;

/// How many values a block of `bytes` may hold, or how many may be tried for as much JSON.
fn max_values(bytes: usize) -> u64 {
    (1 << 20) + 64 * bytes as u64
}

fn write_long(number: i64, output: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while bits >= 0x80 {
        output.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    output.push(bits as u8);
}

fn write_sized(bytes: &[u8], output: &mut Vec<u8>) {
    write_long(bytes.len() as i64, output);
    output.extend_from_slice(bytes);
}

/// Seven bits a byte, low bits first, with the sign in the lowest.
fn read_long(input: &mut impl Read) -> io::Result<i64> {
    let mut bits = 0u64;
    for shift in (0..64).step_by(7) {
        let [byte] = read_array(input)?;
        bits |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
        }
    }
    Err(malformed("an Avro number is too long"))
}

fn read_sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = read_long(input)?;
    binary::read_bytes(input, length)
}

/// How many items of an array or a map follow; zero ends it. A negative count is followed by the
/// items' size in bytes, for readers that skip them.
fn read_item_count(input: &mut impl Read) -> io::Result<u64> {
    let count = read_long(input)?;
    if count < 0 {
        read_long(input)?;
    }
    Ok(count.unsigned_abs())
}
