//! How records are written to a command, and read from it.

use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;

use anyhow::{Context, Result};
use howdah_config::Configuration;
use howdah_formats::{LineReader, read_counted, typed_bytes};
use serde::{Deserialize, Serialize};

use super::fields::KeyFields;
use crate::engine::Sink;
use crate::io::{TEXTS, Types, WritableType};
use crate::progress::Progress;
use crate::settings;

const READ_BYTES: usize = 64 << 10;
const UNREADABLE: &str = "cannot read its output";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Protocol {
    Text,
    KeyOnlyText,
    RawBytes,
    TypedBytes,
}

impl FromStr for Protocol {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name.to_lowercase().as_str() {
            "text" => Self::Text,
            "keyonlytext" => Self::KeyOnlyText,
            "rawbytes" => Self::RawBytes,
            "typedbytes" => Self::TypedBytes,
            _ => return Err("use text, keyonlytext, rawbytes or typedbytes"),
        })
    }
}

/// For a command's stdin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Encoder {
    protocol: Protocol,
    separator: String,
}

impl Encoder {
    /// `side` is "map" or "reduce".
    pub fn from_conf(conf: &Configuration, side: &str) -> howdah_config::Result<Self> {
        Ok(Self {
            protocol: conf.parse_or(&format!("stream.{side}.input"), Protocol::Text)?,
            separator: settings::separator(conf, &format!("stream.{side}.input.field.separator")),
        })
    }

    pub fn is_text(&self) -> bool {
        self.protocol == Protocol::Text
    }

    #[inline]
    pub fn write(
        &self,
        types: Types,
        key: &[u8],
        value: &[u8],
        to: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut sides = [(types.0, key), (types.1, value)].into_iter();
        match self.protocol {
            Protocol::Text => {
                write_text(types.0, key, to)?;
                to.extend_from_slice(self.separator.as_bytes());
                write_line(types.1, value, to)
            }
            Protocol::KeyOnlyText => write_line(types.0, key, to),
            Protocol::RawBytes => sides.try_for_each(|(kind, bare)| write_raw(kind, bare, to)),
            Protocol::TypedBytes => {
                sides.try_for_each(|(kind, bare)| typed_bytes::write(kind, bare, to))
            }
        }
    }
}

#[inline]
pub fn write_line(kind: WritableType, bare: &[u8], to: &mut Vec<u8>) -> io::Result<()> {
    write_text(kind, bare, to)?;
    to.push(b'\n');
    Ok(())
}

/// Unlike in a part file, bytes go as they are and not in hex.
#[inline]
fn write_text(kind: WritableType, bare: &[u8], to: &mut Vec<u8>) -> io::Result<()> {
    match kind {
        WritableType::Text | WritableType::Bytes | WritableType::TypedBytes => {
            to.extend_from_slice(bare);
            Ok(())
        }
        _ => kind.print(bare, to),
    }
}

/// Anything but bytes goes serialized, so text has a second length after the first.
fn write_raw(kind: WritableType, bare: &[u8], to: &mut Vec<u8>) -> io::Result<()> {
    if kind != WritableType::Text {
        return WritableType::Bytes.serialize(bare, to);
    }
    let mut serialized = Vec::new();
    kind.serialize(bare, &mut serialized)?;
    WritableType::Bytes.serialize(&serialized, to)
}

/// For a command's stdout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Decoder {
    Text(KeyFields),
    KeyOnlyText,
    RawBytes,
    TypedBytes,
}

impl Decoder {
    /// `side` is "map" or "reduce".
    pub fn from_conf(conf: &Configuration, side: &str) -> howdah_config::Result<Self> {
        Ok(match conf.parse_or(&format!("stream.{side}.output"), Protocol::Text)? {
            Protocol::Text => Self::Text(KeyFields::read(conf, side)?),
            Protocol::KeyOnlyText => Self::KeyOnlyText,
            Protocol::RawBytes => Self::RawBytes,
            Protocol::TypedBytes => Self::TypedBytes,
        })
    }

    pub fn types(&self) -> Types {
        match self {
            Self::Text(_) => TEXTS,
            Self::KeyOnlyText => (WritableType::Text, WritableType::Null),
            Self::RawBytes => (WritableType::Bytes, WritableType::Bytes),
            Self::TypedBytes => (WritableType::TypedBytes, WritableType::TypedBytes),
        }
    }

    /// Gives every record to `sink`, and returns how many there were.
    pub fn read(&self, stdout: impl Read, sink: &mut dyn Sink, progress: &Progress) -> Result<u64> {
        let mut count = 0;
        let mut emit = |(key, value): (&[u8], &[u8])| {
            count += 1;
            progress.note_activity();
            sink.emit(key, value)
        };
        match self {
            Self::Text(fields) => read_lines(stdout, |line| emit(fields.split(line))),
            Self::KeyOnlyText => read_lines(stdout, |line| emit((line, &[]))),
            Self::RawBytes => read_pairs(stdout, read_counted, emit),
            Self::TypedBytes => read_pairs(stdout, typed_bytes::read, emit),
        }?;
        Ok(count)
    }
}

fn read_lines(stdout: impl Read, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut lines = LineReader::new(stdout);
    while let Some(line) = lines.next_line().context(UNREADABLE)? {
        take(line)?;
    }
    Ok(())
}

fn read_pairs<R: Read>(
    stdout: R,
    read: fn(&mut BufReader<R>, &mut Vec<u8>) -> io::Result<()>,
    mut take: impl FnMut((&[u8], &[u8])) -> Result<()>,
) -> Result<()> {
    let (mut stdout, mut pair) = (BufReader::with_capacity(READ_BYTES, stdout), Vec::new());
    while !stdout.fill_buf().context(UNREADABLE)?.is_empty() {
        pair.clear();
        read(&mut stdout, &mut pair).context(UNREADABLE)?;
        let key_length = pair.len();
        read(&mut stdout, &mut pair).context(UNREADABLE)?;
        take(pair.split_at(key_length))?;
    }
    Ok(())
}
