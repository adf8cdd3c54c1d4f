//! Hadoop Streaming's typed bytes: a type code, and then a value whose length the code tells.

use std::io::{self, BufRead, Write};

use crate::binary::{self, checked_length, copy_bytes, malformed, read_array, read_u32};
use crate::{WritableType, read_vlong};

const BYTES: u8 = 0;
const INT: u8 = 3;
const LONG: u8 = 4;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// A Java class name and a serialized value. It is the first of the applications' own codes.
const WRITABLE: u8 = 50;
const LAST_APPLICATION_CODE: u8 = 200;
const END_OF_LIST: u8 = 255;

/// Their codes, and how many bytes they take.
const NUMBERS: [(u8, WritableType, u32); 6] = [
    (1, WritableType::Byte, 1),
    (2, WritableType::Boolean, 1),
    (INT, WritableType::Int, 4),
    (LONG, WritableType::Long, 8),
    (5, WritableType::Float, 4),
    (6, WritableType::Double, 8),
];

const MAX_DEPTH: u32 = 500;

/// Appends one whole value, still encoded.
pub fn read(input: &mut impl BufRead, output: &mut Vec<u8>) -> io::Result<()> {
    copy_value(input, output, 0)
}

fn copy_value(input: &mut impl BufRead, output: &mut Vec<u8>, depth: u32) -> io::Result<()> {
    check_depth(depth)?;
    copy_bytes(input, 1, output)?;
    match output[output.len() - 1] {
        BYTES | STRING | WRITABLE..=LAST_APPLICATION_CODE => {
            let length = copy_count(input, output)?;
            copy_bytes(input, length, output)
        }
        code @ (VECTOR | MAP) => {
            let values = u64::from(copy_count(input, output)?) * if code == MAP { 2 } else { 1 };
            (0..values).try_for_each(|_| copy_value(input, output, depth + 1))
        }
        LIST => {
            while input.fill_buf()?.first() != Some(&END_OF_LIST) {
                copy_value(input, output, depth + 1)?;
            }
            copy_bytes(input, 1, output)
        }
        code => copy_bytes(input, number(code)?.1, output),
    }
}

fn copy_count(input: &mut impl BufRead, output: &mut Vec<u8>) -> io::Result<u32> {
    let count = read_u32(input)?;
    output.extend(count.to_be_bytes());
    Ok(count)
}

/// Appends a bare value of the type `kind`, encoded as Hadoop does it.
pub fn write(kind: WritableType, mut bare: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
    let mut counted = |code: u8, bytes: &[u8]| {
        output.push(code);
        WritableType::Bytes.serialize(bytes, output)
    };
    match kind {
        WritableType::Bytes => return counted(BYTES, bare),
        WritableType::Text => return counted(STRING, String::from_utf8_lossy(bare).as_bytes()),
        WritableType::TypedBytes => output.extend_from_slice(bare),
        WritableType::VInt => {
            output.push(INT);
            output.extend((read_vlong(&mut bare)? as i32).to_be_bytes());
        }
        WritableType::VLong => {
            output.push(LONG);
            output.extend(read_vlong(&mut bare)?.to_be_bytes());
        }
        _ => match (NUMBERS.iter().find(|number| number.1 == kind), kind.class()) {
            (Some(number), _) => {
                output.push(number.0);
                kind.serialize(bare, output)?;
            }
            (None, Some(class)) => {
                let length = checked_length(class.len())?.to_be_bytes();
                return counted(WRITABLE, &[&length, class.as_bytes(), bare].concat());
            }
            (None, None) => {
                return Err(binary::unsupported("a Java class other than Hadoop's own"));
            }
        },
    }
    Ok(())
}

/// Writes an encoded value as Java prints it. A map keeps the order in which it is stored.
pub(crate) fn print(mut encoded: &[u8], output: &mut dyn Write) -> io::Result<()> {
    print_value(&mut encoded, output, 0)
}

fn print_value(input: &mut &[u8], mut output: &mut dyn Write, depth: u32) -> io::Result<()> {
    check_depth(depth)?;
    let [code] = read_array(input)?;
    match code {
        BYTES | STRING | WRITABLE..=LAST_APPLICATION_CODE => {
            let length = read_u32(input)?;
            let bytes = binary::split_off(input, length.into())?;
            if code == STRING {
                output.write_all(bytes)
            } else {
                bytes.iter().try_for_each(|byte| write!(output, "{byte:02x}"))
            }
        }
        VECTOR | LIST | MAP => {
            let count = if code == LIST { u32::MAX } else { read_u32(input)? };
            output.write_all(if code == MAP { b"{" } else { b"[" })?;
            for index in 0..count {
                if code == LIST && input.first() == Some(&END_OF_LIST) {
                    *input = &input[1..];
                    break;
                }
                output.write_all(if index == 0 { &[] } else { b", " })?;
                print_value(input, output, depth + 1)?;
                if code == MAP {
                    output.write_all(b"=")?;
                    print_value(input, output, depth + 1)?;
                }
            }
            output.write_all(if code == MAP { b"}" } else { b"]" })
        }
        _ => {
            let (kind, length) = number(code)?;
            kind.print(binary::split_off(input, length.into())?, &mut output)
        }
    }
}

fn number(code: u8) -> io::Result<(WritableType, u32)> {
    let known = NUMBERS.iter().find(|number| number.0 == code);
    known
        .map(|number| (number.1, number.2))
        .ok_or_else(|| malformed(format!("{code} is not a type code of typed bytes")))
}

fn check_depth(depth: u32) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(malformed(format!("typed bytes are nested over {MAX_DEPTH} deep")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::damaged;

    const NESTED: &[u8] =
        b"\x08\0\0\0\x03\x09\x01\xfe\x02\x01\xff\x0a\0\0\0\x01\x07\0\0\0\x01k\x03\0\0\0\x07\
          \0\0\0\0\x02\x0a\xff";

    fn text(encoded: &[u8]) -> io::Result<String> {
        let (mut copy, mut text) = (Vec::new(), Vec::new());
        read(&mut &[encoded, b"\xfe"].concat()[..], &mut copy)?;
        print(&copy, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    #[test]
    fn nested_values_are_read_whole_and_print_as_in_java() {
        assert_eq!(text(NESTED).unwrap(), "[[-2, true], {k=7}, 0aff]");
    }

    #[test]
    fn writables_get_their_codes() {
        for (kind, bare, expected) in [
            (WritableType::Text, &b"hi"[..], &b"\x07\0\0\0\x02hi"[..]),
            (WritableType::Bytes, b"\xff", b"\0\0\0\0\x01\xff"),
            (WritableType::VInt, b"\xff", b"\x03\xff\xff\xff\xff"),
            (WritableType::Long, b"12345678", b"\x0412345678"),
        ] {
            let mut encoded = Vec::new();
            write(kind, bare, &mut encoded).unwrap();
            assert_eq!(encoded, expected, "{kind:?}");
        }
    }

    #[test]
    fn bad_values_are_errors() {
        assert!(text(&[LIST; 9999]).unwrap_err().to_string().contains("nested over 500 deep"));
        assert!(text(b"+").unwrap_err().to_string().contains("43 is not a type code"));
        for length in 0..NESTED.len() {
            assert!(read(&mut &NESTED[..length], &mut Vec::new()).is_err(), "cut at {length}");
        }
        assert!(damaged(NESTED).filter(|copy| text(copy).is_err()).count() > NESTED.len());
    }
}
