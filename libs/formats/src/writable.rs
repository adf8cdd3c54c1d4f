//! Hadoop's common `Writable` types, and the text that Java makes of them.
//!
//! A value is *serialized* as Java writes it. Its *bare* form is the same, but without the length in
//! front of text and bytes.

use std::fmt::{Debug, LowerExp};
use std::io::{self, Read, Write};

pub use howdah_vlong::write as write_vlong;
use serde::{Deserialize, Serialize};

use crate::binary::{self, malformed, read_array, unsupported};
use crate::typed_bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WritableType {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
    Text,
    Bytes,
    /// Bytes that hold one value in the encoding of [`typed_bytes`].
    TypedBytes,
    /// A class of the user's, whose values can only be passed on.
    Other,
}

const CLASSES: [(WritableType, &str); 13] = [
    (WritableType::Null, "org.apache.hadoop.io.NullWritable"),
    (WritableType::Boolean, "org.apache.hadoop.io.BooleanWritable"),
    (WritableType::Byte, "org.apache.hadoop.io.ByteWritable"),
    (WritableType::Short, "org.apache.hadoop.io.ShortWritable"),
    (WritableType::Int, "org.apache.hadoop.io.IntWritable"),
    (WritableType::Long, "org.apache.hadoop.io.LongWritable"),
    (WritableType::VInt, "org.apache.hadoop.io.VIntWritable"),
    (WritableType::VLong, "org.apache.hadoop.io.VLongWritable"),
    (WritableType::Float, "org.apache.hadoop.io.FloatWritable"),
    (WritableType::Double, "org.apache.hadoop.io.DoubleWritable"),
    (WritableType::Text, "org.apache.hadoop.io.Text"),
    (WritableType::Bytes, "org.apache.hadoop.io.BytesWritable"),
    (WritableType::TypedBytes, "org.apache.hadoop.typedbytes.TypedBytesWritable"),
];

impl WritableType {
    pub fn for_class(class: &str) -> Self {
        CLASSES.iter().find(|known| known.1 == class).map_or(Self::Other, |known| known.0)
    }

    /// Like [`Self::for_class`], for values that must be understood.
    pub fn for_known_class(class: &str) -> io::Result<Self> {
        match Self::for_class(class) {
            Self::Other => Err(unsupported(format_args!("the Java class {class}"))),
            known => Ok(known),
        }
    }

    pub fn class(self) -> Option<&'static str> {
        CLASSES.iter().find(|known| known.0 == self).map(|known| known.1)
    }

    #[inline]
    pub fn bare(self, mut serialized: &[u8]) -> io::Result<&[u8]> {
        let length = match self {
            Self::Text => read_vlong(&mut serialized)?,
            Self::Bytes | Self::TypedBytes => binary::read_u32(&mut serialized)?.into(),
            _ => return self.check(serialized).map(|()| serialized),
        };
        if length == serialized.len() as i64 { Ok(serialized) } else { Err(self.misfit()) }
    }

    /// Appends the serialized form of a value.
    #[inline]
    pub fn serialize(self, bare: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Text => write_vlong(bare.len() as i64, output),
            Self::Bytes | Self::TypedBytes => {
                output.extend(binary::checked_length(bare.len())?.to_be_bytes());
            }
            _ => self.check(bare)?,
        }
        output.extend_from_slice(bare);
        Ok(())
    }

    /// Writes a value as its `toString` would. Text is not checked for UTF-8.
    #[inline]
    pub fn print(self, mut bare: &[u8], output: &mut impl Write) -> io::Result<()> {
        self.check(bare)?;
        let input = &mut bare;
        match self {
            Self::Text => output.write_all(input),
            Self::Null => write!(output, "(null)"),
            Self::Boolean => write!(output, "{}", read_array(input)? != [0]),
            Self::Byte => write!(output, "{}", i8::from_be_bytes(read_array(input)?)),
            Self::Short => write!(output, "{}", i16::from_be_bytes(read_array(input)?)),
            Self::Int => write!(output, "{}", i32::from_be_bytes(read_array(input)?)),
            Self::Long => write!(output, "{}", i64::from_be_bytes(read_array(input)?)),
            Self::VInt | Self::VLong => write!(output, "{}", read_vlong(input)?),
            Self::Float => write!(output, "{}", java_float(f32::from_be_bytes(read_array(input)?))),
            Self::Double => {
                write!(output, "{}", java_float(f64::from_be_bytes(read_array(input)?)))
            }
            Self::Bytes => input.iter().enumerate().try_for_each(|(index, byte)| {
                write!(output, "{}{byte:02x}", if index == 0 { "" } else { " " })
            }),
            Self::TypedBytes => typed_bytes::print(input, output),
            Self::Other => Err(unsupported("making text of a Java class other than Hadoop's own")),
        }
    }

    #[inline]
    fn check(self, mut bare: &[u8]) -> io::Result<()> {
        let length = match self {
            Self::Text | Self::Bytes | Self::TypedBytes | Self::Other => return Ok(()),
            Self::VInt | Self::VLong => read_vlong(&mut bare).map(|_| 0)?,
            Self::Null => 0,
            Self::Boolean | Self::Byte => 1,
            Self::Short => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
        };
        if bare.len() == length { Ok(()) } else { Err(self.misfit()) }
    }

    #[cold]
    fn misfit(self) -> io::Error {
        malformed(format!("a key or value has the wrong length for its type, {self:?}"))
    }
}

/// Hadoop's variable-length number.
pub fn read_vlong(input: &mut impl Read) -> io::Result<i64> {
    howdah_vlong::read(input).map_err(binary::naming_the_end)
}

pub fn write_sized(bytes: &[u8], output: &mut Vec<u8>) {
    write_vlong(bytes.len() as i64, output);
    output.extend_from_slice(bytes);
}

/// A `Text`, or any bytes after their length.
pub fn read_sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = read_vlong(input)?;
    binary::read_bytes(input, length)
}

/// A float or a double as Java prints it.
pub fn java_float<T: Into<f64> + Copy + Debug + LowerExp>(number: T) -> String {
    let wide: f64 = number.into();
    if wide.is_nan() {
        return "NaN".to_owned();
    }
    if wide.is_infinite() {
        return if wide > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:e}");
    scientific.replace('e', if scientific.contains('.') { "E" } else { ".0E" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_as_in_java() {
        for (class, bytes, expected) in [
            ("NullWritable", &b""[..], "(null)"),
            ("BooleanWritable", b"\x01", "true"),
            ("ByteWritable", b"\xfe", "-2"),
            ("ShortWritable", b"\x01\x00", "256"),
            ("LongWritable", &[0xff; 8], "-1"),
            ("VIntWritable", b"\x90", "-112"),
            ("VIntWritable", b"\x8e\x01\x2c", "300"),
            ("VLongWritable", b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff", "-9223372036854775808"),
            ("FloatWritable", &0.1f32.to_be_bytes(), "0.1"),
            ("DoubleWritable", &1e7f64.to_be_bytes(), "1.0E7"),
            ("DoubleWritable", &(-1.5e-4f64).to_be_bytes(), "-1.5E-4"),
            ("DoubleWritable", &100f64.to_be_bytes(), "100.0"),
            ("BytesWritable", b"\0\0\0\x02\x0a\xff", "0a ff"),
        ] {
            let kind = WritableType::for_class(&format!("org.apache.hadoop.io.{class}"));
            let (bare, mut text, mut again) = (kind.bare(bytes).unwrap(), Vec::new(), Vec::new());
            kind.print(bare, &mut text).unwrap();
            assert_eq!(text, expected.as_bytes(), "{class}");
            kind.serialize(bare, &mut again).unwrap();
            assert_eq!(again, bytes, "{class}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_length_is_not_written() {
        for (kind, bare) in [(WritableType::Long, &b"1234"[..]), (WritableType::VInt, b"\x8e\x01")]
        {
            assert!(kind.serialize(bare, &mut Vec::new()).is_err(), "{kind:?}");
        }
    }

    #[test]
    fn variable_length_numbers_read_back() {
        let edges = (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit, -(1 << bit), !(1 << bit)]);
        for number in edges.chain([-113, -112, i64::MIN, i64::MAX]) {
            let mut bytes = Vec::new();
            write_vlong(number, &mut bytes);
            assert_eq!(read_vlong(&mut &bytes[..]).unwrap(), number);
        }
    }
}
