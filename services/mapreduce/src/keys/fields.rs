//! Parts of a text key, chosen with the options of Unix `sort`: `-k F[.C][nr][,F[.C][nr]]`, `-n`
//! and `-r`.

use std::ops::Range;

use howdah_config::{Configuration, Error, Result};
use serde::{Deserialize, Serialize};

use super::hash::{string_hash, with_bytes};
use super::number::Number;
use super::sortable::{invert, terminate};

const SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
const ORDER_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
const PARTITION_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
const PARTITION_FIELD_COUNT: &str = "num.key.fields.for.partition";

/// Each part adds to every sort key.
const MAX_PARTS: usize = 64;

/// The first byte of a part's sort key.
#[repr(u8)]
enum Tag {
    Missing,
    EndsBeforeItStarts,
    Negative,
    Present,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyFields {
    separator: Vec<u8>,
    parts: Vec<Part>,
}

/// One `-k`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Part {
    first: Position,
    /// Field 0 is the end of the key, and byte 0 the end of the field.
    last: Position,
    style: Style,
}

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    field: u32,
    byte: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Style {
    is_numeric: bool,
    is_reversed: bool,
}

impl KeyFields {
    /// `None` if there are no options, and keys sort as bytes.
    pub(super) fn for_order(conf: &Configuration) -> Result<Option<Self>> {
        let parts = read_options(conf, ORDER_OPTIONS)?;
        (!parts.is_empty()).then(|| Self::new(conf, parts)).transpose()
    }

    pub(super) fn for_partitions(conf: &Configuration) -> Result<Self> {
        let parts = match conf.parse::<u32>(PARTITION_FIELD_COUNT)? {
            None => read_options(conf, PARTITION_OPTIONS)?,
            Some(0) => Vec::new(),
            Some(field) => vec![Part { last: Position { field, byte: 0 }, ..Part::WHOLE_KEY }],
        };
        Self::new(conf, parts)
    }

    fn new(conf: &Configuration, parts: Vec<Part>) -> Result<Self> {
        let separator = crate::settings::separator(conf, SEPARATOR);
        if separator.is_empty() {
            return Err(Error::invalid(SEPARATOR, separator, "it must not be empty"));
        }
        Ok(Self { separator: separator.into_bytes(), parts })
    }

    /// Hadoop hashes the key as a Java string, in which invalid UTF-8 has been replaced.
    pub fn hash(&self, key: &[u8]) -> i32 {
        let text = String::from_utf8_lossy(key);
        if self.parts.is_empty() {
            return string_hash(&text);
        }
        let key = text.as_bytes();
        let found = self.parts.iter().filter_map(|part| key.get(self.locate(part, key)?));
        found.fold(0, with_bytes)
    }

    pub(super) fn write_sort_key(&self, key: &[u8], sort_key: &mut Vec<u8>) {
        let mut lacks_a_part = false;
        for part in &self.parts {
            let start = sort_key.len();
            match self.locate(part, key) {
                Some(range) => write_part(key, range, part.style, sort_key),
                None => {
                    sort_key.push(Tag::Missing as u8);
                    lacks_a_part = true;
                }
            }
            if part.style.is_reversed {
                invert(&mut sort_key[start..]);
            }
        }
        // Hadoop never groups such a key with a different one.
        if lacks_a_part {
            sort_key.extend_from_slice(key);
        }
    }

    /// The range starts inside the key, but may end before it starts.
    fn locate(&self, part: &Part, key: &[u8]) -> Option<Range<usize>> {
        let start = self.field(key, part.first.field)?.start + part.first.byte as usize - 1;
        let end = match part.last {
            Position { field: 0, .. } => None,
            Position { field, byte: 0 } => self.field(key, field).map(|field| field.end),
            Position { field, byte } => self.field(key, field).map(|at| at.start + byte as usize),
        };
        (start < key.len()).then(|| start..end.unwrap_or(usize::MAX).min(key.len()))
    }

    /// Where Hadoop takes a field to be. It measures each field from one byte into the separator
    /// before it, so after a longer separator the range lies further on than the field does.
    fn field(&self, key: &[u8], number: u32) -> Option<Range<usize>> {
        let find_separator = |rest: &[u8]| match self.separator[..] {
            [byte] => memchr::memchr(byte, rest),
            _ => memchr::memmem::find(rest, &self.separator),
        };
        let (mut rest, mut start) = (key, 0);
        for _ in 1..number {
            let length = find_separator(rest)?;
            rest = &rest[length + 1..];
            start += length + self.separator.len();
        }
        Some(start..start + find_separator(rest).unwrap_or(rest.len()))
    }
}

fn write_part(key: &[u8], range: Range<usize>, style: Style, sort_key: &mut Vec<u8>) {
    let bytes = key.get(range.clone());
    if style.is_numeric {
        let number = Number::read(bytes.unwrap_or_default(), key[range.start]);
        sort_key.push(if number.is_negative { Tag::Negative } else { Tag::Present } as u8);
        number.write(sort_key);
    } else if let Some(bytes) = bytes {
        sort_key.push(Tag::Present as u8);
        let start = sort_key.len();
        sort_key.extend_from_slice(bytes);
        terminate(sort_key, start);
    } else {
        // Hadoop compares these by their lengths, which are negative.
        sort_key.push(Tag::EndsBeforeItStarts as u8);
        sort_key.extend((!((range.start - range.end) as u64)).to_be_bytes());
    }
}

fn read_options(conf: &Configuration, setting: &str) -> Result<Vec<Part>> {
    let Some(options) = conf.get(setting).filter(|options| !options.is_empty()) else {
        return Ok(Vec::new());
    };
    let refuse = |reason: String| Error::invalid(setting, &options, reason);
    let (mut parts, mut shared) = (Vec::new(), Style::default());
    let mut words = options.split_ascii_whitespace();
    while let Some(word) = words.next() {
        if let Some(attached) = word.strip_prefix("-k") {
            let Some(text) =
                Some(attached).filter(|text| !text.is_empty()).or_else(|| words.next())
            else {
                break;
            };
            let malformed = || refuse(format!("{text} is not of the form F[.C][nr][,F[.C][nr]]"));
            parts.push(Part::parse(text).ok_or_else(malformed)?);
        } else if matches!(word, "-n" | "-r" | "-nr") {
            shared.add(word);
        } else {
            tracing::warn!("{setting}: {word} has no effect, here or in Hadoop");
        }
    }
    if parts.len() > MAX_PARTS {
        return Err(refuse(format!("it may have -k at most {MAX_PARTS} times")));
    }
    if parts.is_empty() {
        parts.push(Part::WHOLE_KEY);
    }
    for part in parts.iter_mut().filter(|part| part.style == Style::default()) {
        part.style = shared;
    }
    Ok(parts)
}

impl Part {
    const WHOLE_KEY: Self = Self {
        first: Position { field: 1, byte: 1 },
        last: Position { field: 0, byte: 0 },
        style: Style { is_numeric: false, is_reversed: false },
    };

    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(',').unwrap_or((text, "0"));
        let mut style = Style::default();
        style.add(text);
        let part =
            Self { first: Position::parse(first, 1)?, last: Position::parse(last, 0)?, style };
        (part.first.byte > 0).then_some(part)
    }
}

impl Position {
    fn parse(text: &str, default_byte: u32) -> Option<Self> {
        let numbers = text.trim_end_matches(['n', 'r']);
        Some(match numbers.split_once('.') {
            Some((field, byte)) => Self { field: field.parse().ok()?, byte: byte.parse().ok()? },
            None => Self { field: numbers.parse().ok()?, byte: default_byte },
        })
    }
}

impl Style {
    fn add(&mut self, letters: &str) {
        self.is_numeric |= letters.contains('n');
        self.is_reversed |= letters.contains('r');
    }
}
