//! Hadoop's variable-length integers, which are not protobuf's.
//!
//! A number from -112 to 127 is its own byte. Otherwise the first byte gives the sign and the count of
//! the big-endian bytes that follow.

use std::io::{self, Read};

/// Any bytes are a number, so this fails only as `input` does.
#[inline]
pub fn read(input: &mut impl Read) -> io::Result<i64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[7..])?;
    let first = bytes[7].cast_signed();
    let (length, is_negative) = match first {
        -112.. => return Ok(first.into()),
        -120..=-113 => (-112 - first, false),
        ..=-121 => (-120 - first, true),
    };
    input.read_exact(&mut bytes[8 - length as usize..])?;
    let magnitude = i64::from_be_bytes(bytes);
    Ok(if is_negative { !magnitude } else { magnitude })
}

#[inline]
pub fn write(number: i64, output: &mut Vec<u8>) {
    if (-112..=127).contains(&number) {
        return output.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    output.push((base - bytes.len() as i8).cast_unsigned());
    output.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_have_hadoops_bytes() {
        let cases: [(i64, &[u8]); 6] = [
            (127, b"\x7f"),
            (-112, b"\x90"),
            (128, b"\x8f\x80"),
            (-113, b"\x87\x70"),
            (256, b"\x8e\x01\x00"),
            (i64::MIN, b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff"),
        ];
        for (number, bytes) in cases {
            let mut written = Vec::new();
            super::write(number, &mut written);
            assert_eq!(written, bytes);
            assert_eq!(super::read(&mut &*bytes).unwrap(), number);
            assert!(super::read(&mut &bytes[..bytes.len() - 1]).is_err());
        }
    }
}
