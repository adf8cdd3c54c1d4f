//! Java's hash codes, so that each part file has the same keys as with Hadoop.

use anyhow::Result;

use super::sortable::{exactly, read_integer};
use crate::io::WritableType;

/// The partition for a hash code.
#[inline]
pub fn bucket(hash: i32, partitions: u32) -> u32 {
    (hash & i32::MAX) as u32 % partitions
}

/// The `hashCode` of the `Writable` that has these bytes.
#[inline]
pub fn writable_hash(kind: WritableType, key: &[u8]) -> Result<i32> {
    use WritableType::{Boolean, Byte, Double, Float, Int, Long, Null, Short, VInt, VLong};
    Ok(match kind {
        Null => 0,
        Boolean => i32::from(key == [0]),
        Byte | Short | Int | Long | VInt | VLong => read_integer(kind, key)? as i32,
        // Java hashes every NaN alike.
        Float => match f32::from_be_bytes(exactly(kind, key)?) {
            number if number.is_nan() => 0x7fc0_0000,
            number => number.to_bits() as i32,
        },
        Double => match f64::from_be_bytes(exactly(kind, key)?) {
            number if number.is_nan() => 0,
            number => number.to_bits() as i32,
        },
        _ => with_bytes(1, key),
    })
}

/// Goes on from `hash`. Java's bytes are signed.
#[inline]
pub(super) fn with_bytes(hash: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(hash, |hash, &byte| mix(hash, (byte as i8).into()))
}

pub(super) fn string_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash, unit| mix(hash, unit.into()))
}

#[inline]
fn mix(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}
