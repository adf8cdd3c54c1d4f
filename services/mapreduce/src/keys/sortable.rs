//! The pieces of which sort keys are made.

use anyhow::{Context, Result, bail};
use howdah_formats::read_vlong;

use crate::io::WritableType;

/// Sorts before every other pair that starts with zero, and so before every longer part.
const END: [u8; 2] = [0, 0];
const ESCAPED_ZERO: [u8; 2] = [0, 0xff];

const SIGN: u64 = 1 << 63;

/// Closes the part that began at `start`, so that whatever follows it cannot affect its order.
pub fn terminate(bytes: &mut Vec<u8>, start: usize) {
    if let Some(first_zero) = memchr::memchr(0, &bytes[start..]) {
        for byte in bytes.split_off(start + first_zero) {
            match byte {
                0 => bytes.extend(ESCAPED_ZERO),
                other => bytes.push(other),
            }
        }
    }
    bytes.extend(END);
}

/// How many bytes the terminated part at the front of `bytes` takes.
pub fn terminated_length(bytes: &[u8]) -> Option<usize> {
    let end = memchr::memchr_iter(0, bytes).find(|&zero| bytes[zero..].starts_with(&END))?;
    Some(end + END.len())
}

/// Undoes [`terminate`] for the part at the front of `bytes`, and moves past it.
pub fn take_terminated(bytes: &mut &[u8]) -> Result<Vec<u8>> {
    let length = terminated_length(bytes).context("a part of a key has no end")?;
    let mut escaped = bytes[..length - END.len()].iter();
    *bytes = &bytes[length..];
    let mut part = Vec::with_capacity(length);
    while let Some(&byte) = escaped.next() {
        part.push(byte);
        if byte == 0 {
            escaped.next();
        }
    }
    Ok(part)
}

/// Reverses the order of parts of which none is a prefix of another.
pub fn invert(part: &mut [u8]) {
    part.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Orders as Java's `Double.compare`: -0.0 is less than 0.0, and every NaN is the greatest number.
pub fn from_float(number: f64) -> u64 {
    let bits = if number.is_nan() { f64::NAN } else { number }.to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

pub fn to_float(bits: u64) -> f64 {
    f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN })
}

/// Appends the sort key of a numeric `Writable`.
pub(super) fn write_number(kind: WritableType, key: &[u8], sort_key: &mut Vec<u8>) -> Result<()> {
    let bits = match kind {
        WritableType::Float => from_float(f32::from_be_bytes(exactly(kind, key)?).into()),
        WritableType::Double => from_float(f64::from_be_bytes(exactly(kind, key)?)),
        _ => read_integer(kind, key)?.cast_unsigned() ^ SIGN,
    };
    sort_key.extend(bits.to_be_bytes());
    Ok(())
}

/// The value of any of the integer `Writable`s.
pub fn read_integer(kind: WritableType, mut bytes: &[u8]) -> Result<i64> {
    Ok(match kind {
        WritableType::Byte => i8::from_be_bytes(exactly(kind, bytes)?).into(),
        WritableType::Short => i16::from_be_bytes(exactly(kind, bytes)?).into(),
        WritableType::Int => i32::from_be_bytes(exactly(kind, bytes)?).into(),
        WritableType::Long => i64::from_be_bytes(exactly(kind, bytes)?),
        WritableType::VInt | WritableType::VLong => read_vlong(&mut bytes)?,
        _ => bail!("expected an integer, but found a value of type {kind:?}"),
    })
}

/// The bytes of a `Writable` of fixed size.
pub fn exactly<const N: usize>(kind: WritableType, bytes: &[u8]) -> Result<[u8; N]> {
    let wrong = || format!("a value of type {kind:?} has {} bytes in place of {N}", bytes.len());
    bytes.try_into().ok().with_context(wrong)
}
