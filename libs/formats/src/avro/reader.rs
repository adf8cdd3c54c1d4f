use std::io::{self, Read, Seek};
use std::ops::Range;

use memchr::memmem::Finder;

use super::json::Printer;
use super::{
    AvroCodec, AvroSchema, CODEC_KEY, JsonStyle, MAGIC, SCHEMA_KEY, max_values, read_item_count,
    read_long, read_sized,
};
use crate::binary::{malformed, read_array};
use crate::window::Window;
use crate::{Records, SyncMarker};

const MARKER_BYTES: u64 = 16;

/// Yields each value as one line of JSON, with an empty key.
pub struct AvroReader<R> {
    input: Window<R>,
    schema: AvroSchema,
    codec: AvroCodec,
    style: JsonStyle,
    marker: SyncMarker,
    /// A block after a marker that starts here or later is a later split's.
    end: u64,
    block: Vec<u8>,
    block_used: usize,
    left_in_block: i64,
    values_left: u64,
    json: Vec<u8>,
}

impl<R: Read> AvroReader<R> {
    /// Reads a whole file.
    pub fn open(source: R, style: JsonStyle) -> io::Result<Self> {
        let mut input = Window::new(source);
        if read_array::<4>(&mut input)? != MAGIC {
            return Err(malformed("it is not an Avro container file"));
        }
        let (mut schema, mut codec) = (Vec::new(), AvroCodec::Null);
        while let count @ 1.. = read_item_count(&mut input)? {
            for _ in 0..count {
                let (name, value) = (read_sized(&mut input)?, read_sized(&mut input)?);
                match &name[..] {
                    SCHEMA_KEY => schema = value,
                    CODEC_KEY => codec = String::from_utf8_lossy(&value).parse()?,
                    _ => {}
                }
            }
        }
        Ok(Self {
            schema: AvroSchema::parse(&schema)?,
            marker: SyncMarker(read_array(&mut input)?),
            input,
            codec,
            style,
            end: u64::MAX,
            block: Vec::new(),
            block_used: 0,
            left_in_block: 0,
            values_left: 0,
            json: Vec::new(),
        })
    }

    /// Reads each block that follows a marker which starts within `range`.
    pub fn open_split(source: R, range: Range<u64>, style: JsonStyle) -> io::Result<Self>
    where
        R: Seek,
    {
        let mut reader = Self { end: range.end, ..Self::open(source, style)? };
        if range.start > reader.last_marker() {
            reader.input.jump_to(range.start)?;
            if reader.input.skip_to(&Finder::new(&reader.marker.0), || range.end)? {
                reader.marker.expect(&mut reader.input)?;
            } else {
                reader.end = 0;
            }
        }
        Ok(reader)
    }

    fn last_marker(&self) -> u64 {
        self.input.position().saturating_sub(MARKER_BYTES)
    }
}

impl<R: Read> Records for AvroReader<R> {
    fn advance(&mut self) -> io::Result<bool> {
        while self.left_in_block <= 0 {
            if self.block_used < self.block.len() {
                return Err(malformed("an Avro block holds more values than it says"));
            }
            if self.last_marker() >= self.end || !self.input.has(1)? {
                return Ok(false);
            }
            self.left_in_block = read_long(&mut self.input)?;
            let stored = read_sized(&mut self.input)?;
            self.marker.expect(&mut self.input)?;
            self.block = self.codec.expand(stored)?;
            (self.block_used, self.values_left) = (0, max_values(self.block.len()));
        }
        self.left_in_block -= 1;
        self.json.clear();
        let mut printer = Printer {
            schema: &self.schema,
            style: self.style,
            input: &self.block[self.block_used..],
            output: &mut self.json,
            values_left: &mut self.values_left,
        };
        printer.print()?;
        self.block_used = self.block.len() - printer.input.len();
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (&[], &self.json)
    }
}
