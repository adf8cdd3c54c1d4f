//! Opening one piece of one file in its format.

use std::io::{self, Read, Seek, SeekFrom};
use std::num::NonZeroU32;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use howdah_formats::{
    AvroReader, Bzip2Split, Codec, Extent, FixedRecords, JsonStyle, Records, SequenceReader,
    SplitLines, XmlRecords, is_sequence_file,
};

use super::{InputFormat, Lines, TEXTS, Types, WritableType};
use crate::job::Piece;

/// A whole file, of which a piece is wanted.
pub trait Stored: Read + Seek {}

impl<T: Read + Seek> Stored for T {}

type Content<'a> = Box<dyn Read + 'a>;

/// Text is apart from the rest so that reading a line costs no indirect call.
pub enum Reader<'a> {
    Lines(LineRecords<'a>),
    Other(Box<dyn Records + 'a>),
}

impl<'a> Reader<'a> {
    pub fn numbers(numbers: Range<u64>) -> Self {
        Self::Other(Box::new(Numbers { rest: numbers, key: [0; 8] }))
    }

    fn lines(
        (content, extent): (Content<'a>, Extent),
        rules: &Lines,
        separator: Option<u8>,
    ) -> io::Result<Self> {
        let lines = SplitLines::open(content, extent, rules.delimiter())?;
        let skip_from_bytes = rules.skip_from_bytes;
        Ok(Self::Lines(LineRecords { lines, separator, skip_from_bytes, key: [0; 8] }))
    }

    pub fn open(
        format: &InputFormat,
        piece: &Piece,
        mut file: Box<dyn Stored + 'a>,
    ) -> Result<(Self, Types)> {
        let (range, types) = (piece.range.clone(), format.types().unwrap_or(TEXTS));
        let length = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        if length == 0 {
            // An empty file has no header, whatever its format.
            return Ok((Self::numbers(0..0), types));
        }
        let text = |file, lines, separator| {
            anyhow::Ok((Self::lines(content(file, piece, length)?, lines, separator)?, types))
        };
        let other: Box<dyn Records> = match format {
            InputFormat::Combined(single) => return Self::open(single, piece, file),
            InputFormat::Auto(lines) => {
                let mut start = Vec::new();
                file.by_ref().take(4).read_to_end(&mut start)?;
                let text = InputFormat::Text(lines.clone());
                let found = if is_sequence_file(&start) { InputFormat::SequenceFile } else { text };
                return Self::open(&found, piece, file);
            }
            InputFormat::Text(lines) => return text(file, lines, None),
            InputFormat::KeyValue { lines, separator } => {
                return text(file, lines, Some(*separator));
            }
            InputFormat::NLine { lines, .. } => {
                file.seek(SeekFrom::Start(range.start))?;
                let own: Content<'_> = Box::new(file.take(range.end - range.start));
                return Ok((
                    Self::lines((own, Extent::from_line(range.start)), lines, None)?,
                    types,
                ));
            }
            InputFormat::SequenceFile => {
                let file = SequenceReader::open_split(file, range)?;
                let types = (
                    WritableType::for_class(&file.key_class),
                    WritableType::for_class(&file.value_class),
                );
                return Ok((Self::Other(Box::new(Bare { file, types, prefixes: (0, 0) })), types));
            }
            InputFormat::SequenceFileAsText => {
                let file = SequenceReader::open_split(file, range)?;
                let key = (WritableType::for_known_class(&file.key_class)?, Vec::new());
                let value = (WritableType::for_known_class(&file.value_class)?, Vec::new());
                Box::new(Printed { file, sides: [key, value] })
            }
            InputFormat::SequenceFileAsBinary => Box::new(SequenceReader::open_split(file, range)?),
            InputFormat::Avro => Box::new(AvroReader::open_split(file, range, JsonStyle::Plain)?),
            InputFormat::AvroAsText => {
                Box::new(Swapped(AvroReader::open_split(file, range, JsonStyle::PlainOrBytes)?))
            }
            InputFormat::FixedLength { key_bytes, record_bytes } => {
                Box::new(fixed(file, piece, *key_bytes, *record_bytes)?)
            }
            InputFormat::FixedLengthValues { record_bytes } => {
                let records = fixed(file, piece, 0, *record_bytes)?;
                let next_offset = range.start.next_multiple_of((*record_bytes).into());
                Box::new(Positioned { records, next_offset, key: [0; 8] })
            }
            InputFormat::Xml { begin, end } => {
                let (content, range) = unsplit_content(file, piece)?;
                Box::new(XmlRecords::new(content, range, begin, end)?)
            }
            InputFormat::Numbers => bail!("generated input has no files"),
        };
        Ok((Self::Other(other), types))
    }

    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        match self {
            Self::Lines(lines) => lines.advance(),
            Self::Other(records) => records.advance(),
        }
    }

    /// Moves over one record or many lines, and returns how many.
    #[inline]
    pub fn advance_many(&mut self) -> io::Result<u64> {
        match self {
            Self::Lines(LineRecords { lines, separator: None, skip_from_bytes: None, .. }) => {
                lines.advance_many()
            }
            _ => self.advance().map(u64::from),
        }
    }

    #[inline]
    pub fn current(&mut self) -> (&[u8], &[u8]) {
        match self {
            Self::Lines(lines) => lines.current(),
            Self::Other(records) => records.current(),
        }
    }
}

/// The text from a piece's start to the end of its file of `length` bytes.
fn content<'a>(
    mut file: Box<dyn Stored + 'a>,
    piece: &Piece,
    length: u64,
) -> Result<(Content<'a>, Extent)> {
    // Read from start to end, bzip2 is checked as a whole too.
    if Codec::for_path(&piece.path)? == Codec::Bzip2 && piece.range != (0..length) {
        file.seek(SeekFrom::Start(piece.range.start))?;
        let (content, extent) = Bzip2Split::open(file, piece.range.clone())?;
        return Ok((Box::new(content), extent));
    }
    unsplit_content(file, piece).map(|(content, range)| (content, Extent::of(range)))
}

/// For a piece that is a whole file if it is compressed. The range is one of the content.
fn unsplit_content<'a>(
    mut file: Box<dyn Stored + 'a>,
    piece: &Piece,
) -> Result<(Content<'a>, Range<u64>)> {
    file.seek(SeekFrom::Start(piece.range.start))?;
    Ok(match Codec::for_path(&piece.path)? {
        Codec::Plain => (Box::new(file), piece.range.clone()),
        codec => (codec.decode(file)?, 0..u64::MAX),
    })
}

fn fixed<'a>(
    file: Box<dyn Stored + 'a>,
    piece: &Piece,
    key_bytes: u32,
    record_bytes: u32,
) -> Result<FixedRecords<Content<'a>>> {
    let record_bytes = NonZeroU32::new(record_bytes).context("a record must have a length")?;
    let (content, range) = unsplit_content(file, piece)?;
    Ok(FixedRecords::new(content, range, key_bytes, record_bytes)?)
}

pub struct LineRecords<'a> {
    lines: SplitLines<Content<'a>>,
    /// Without one, the key is the line's offset.
    separator: Option<u8>,
    skip_from_bytes: Option<u64>,
    key: [u8; 8],
}

impl LineRecords<'_> {
    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        while self.lines.advance()? {
            let span = self.lines.span();
            if self.skip_from_bytes.is_none_or(|limit| span.end - span.start < limit) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    fn current(&mut self) -> (&[u8], &[u8]) {
        let line = self.lines.line();
        match self.separator.map(|separator| memchr::memchr(separator, line)) {
            Some(Some(at)) => (&line[..at], &line[at + 1..]),
            Some(None) => (line, &[]),
            None => {
                self.key = self.lines.span().start.to_be_bytes();
                (&self.key, line)
            }
        }
    }
}

struct Numbers {
    rest: Range<u64>,
    key: [u8; 8],
}

impl Records for Numbers {
    fn advance(&mut self) -> io::Result<bool> {
        Ok(self.rest.next().map(|number| self.key = number.to_be_bytes()).is_some())
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (&self.key, &[])
    }
}

/// Makes serialized records bare.
struct Bare<R> {
    file: R,
    types: Types,
    /// How long the lengths in front of the current key and value are.
    prefixes: (usize, usize),
}

impl<R: Records> Records for Bare<R> {
    fn advance(&mut self) -> io::Result<bool> {
        if !self.file.advance()? {
            return Ok(false);
        }
        let (key, value) = self.file.current();
        let bare = (self.types.0.bare(key)?, self.types.1.bare(value)?);
        self.prefixes = (key.len() - bare.0.len(), value.len() - bare.1.len());
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        let (key, value) = self.file.current();
        (&key[self.prefixes.0..], &value[self.prefixes.1..])
    }
}

/// Makes text of serialized records.
struct Printed<R> {
    file: R,
    sides: [(WritableType, Vec<u8>); 2],
}

impl<R: Records> Records for Printed<R> {
    fn advance(&mut self) -> io::Result<bool> {
        if !self.file.advance()? {
            return Ok(false);
        }
        let serialized = <[_; 2]>::from(self.file.current());
        for ((kind, text), serialized) in self.sides.iter_mut().zip(serialized) {
            text.clear();
            kind.print(kind.bare(serialized)?, text)?;
        }
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (&self.sides[0].1, &self.sides[1].1)
    }
}

/// Makes each value the key.
struct Swapped<R>(R);

impl<R: Records> Records for Swapped<R> {
    fn advance(&mut self) -> io::Result<bool> {
        self.0.advance()
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (self.0.current().1, &[])
    }
}

/// Gives values that lie end to end their offsets as keys.
struct Positioned<R> {
    records: R,
    next_offset: u64,
    key: [u8; 8],
}

impl<R: Records> Records for Positioned<R> {
    fn advance(&mut self) -> io::Result<bool> {
        if !self.records.advance()? {
            return Ok(false);
        }
        self.key = self.next_offset.to_be_bytes();
        self.next_offset += self.records.current().1.len() as u64;
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (&self.key, self.records.current().1)
    }
}
