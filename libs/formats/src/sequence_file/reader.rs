use std::io::{self, Read, Seek};
use std::ops::Range;

use memchr::memmem::Finder;

use super::{MARKER_FOLLOWS, Packing, VERSION, is_sequence_file};
use crate::binary::{self, malformed, read_array, read_u32, unsupported};
use crate::window::Window;
use crate::writable::{read_sized, read_vlong};
use crate::{Codec, Records, SyncMarker};

pub struct SequenceReader<R> {
    input: Window<R>,
    pub key_class: String,
    pub value_class: String,
    packing: Packing,
    marker: SyncMarker,
    /// The first sync at or beyond this position starts a later split.
    end: u64,
    is_done: bool,
    /// The current record, in `input` or in `keys` and `values`, as far as it was compressed.
    key: Range<usize>,
    value: Range<usize>,
    keys: Column,
    values: Column,
    left_in_block: i64,
}

/// The keys or the values of a block.
#[derive(Default)]
struct Column {
    lengths: io::Cursor<Vec<u8>>,
    bytes: Vec<u8>,
    used: usize,
}

impl Column {
    fn next(&mut self) -> io::Result<Range<usize>> {
        let (start, length) = (self.used, read_vlong(&mut self.lengths)?);
        self.used += binary::split_off(&mut &self.bytes[start..], length)?.len();
        Ok(start..self.used)
    }

    fn is_used_up(&self) -> bool {
        self.lengths.position() == self.lengths.get_ref().len() as u64
    }
}

impl<R: Read> SequenceReader<R> {
    /// Reads a whole file.
    pub fn open(source: R) -> io::Result<Self> {
        let mut input = Window::new(source);
        let start @ [.., version] = read_array::<4>(&mut input)?;
        if !is_sequence_file(&start) {
            return Err(malformed("it is not a SequenceFile"));
        }
        if version != VERSION {
            return Err(unsupported(format_args!("SequenceFile version {version}")));
        }
        let read_name =
            |input: &mut Window<R>| String::from_utf8(read_sized(input)?).map_err(malformed);
        let (key_class, value_class) = (read_name(&mut input)?, read_name(&mut input)?);
        let [is_compressed, has_blocks] = read_array(&mut input)?.map(|flag| flag != 0);
        let codec =
            if is_compressed { Codec::for_class(&read_name(&mut input)?)? } else { Codec::Plain };
        for _metadata_name_or_value in 0..2 * u64::from(read_u32(&mut input)?) {
            read_sized(&mut input)?;
        }
        Ok(Self {
            marker: SyncMarker(read_array(&mut input)?),
            input,
            key_class,
            value_class,
            packing: if has_blocks { Packing::Blocks(codec) } else { Packing::Records(codec) },
            end: u64::MAX,
            is_done: false,
            key: 0..0,
            value: 0..0,
            keys: Column::default(),
            values: Column::default(),
            left_in_block: 0,
        })
    }

    /// Reads from the first sync that starts within `range` to the first beyond it. What comes before
    /// any sync belongs to the split that starts the file.
    pub fn open_split(source: R, range: Range<u64>) -> io::Result<Self>
    where
        R: Seek,
    {
        let mut reader = Self { end: range.end, ..Self::open(source)? };
        if range.start > 0 {
            reader.input.jump_to(range.start.max(reader.input.position()))?;
            let sync = [&MARKER_FOLLOWS.to_be_bytes()[..], &reader.marker.0].concat();
            reader.is_done = !reader.input.skip_to(&Finder::new(&sync), || range.end)?;
        }
        Ok(reader)
    }

    fn read_record(&mut self, length: u32, codec: Codec) -> io::Result<()> {
        let key_length = read_u32(&mut self.input)?;
        if key_length > length {
            return Err(malformed("a key is longer than its record"));
        }
        let record = self.input.pass_exact(length as usize)?;
        self.key = record.start..record.start + key_length as usize;
        self.value = self.key.end..record.end;
        if codec != Codec::Plain {
            self.values.bytes = codec.expand(self.input.get(&self.value))?;
        }
        Ok(())
    }

    fn read_block(&mut self, codec: Codec) -> io::Result<()> {
        self.left_in_block = read_vlong(&mut self.input)?;
        for column in [&mut self.keys, &mut self.values] {
            let mut part = || codec.expand(&read_sized(&mut self.input)?);
            *column = Column { lengths: io::Cursor::new(part()?), bytes: part()?, used: 0 };
        }
        Ok(())
    }
}

impl<R: Read> Records for SequenceReader<R> {
    fn advance(&mut self) -> io::Result<bool> {
        while self.left_in_block <= 0 {
            if !self.keys.is_used_up() {
                return Err(malformed("a block holds more records than it says"));
            }
            if self.is_done || !self.input.has(1)? {
                return Ok(false);
            }
            let position = self.input.position();
            match (read_u32(&mut self.input)?, self.packing) {
                (MARKER_FOLLOWS, packing) => {
                    // Checked even if it is the next split's, which could not find a damaged one.
                    self.marker.expect(&mut self.input)?;
                    self.is_done = position >= self.end;
                    if let (Packing::Blocks(codec), false) = (packing, self.is_done) {
                        self.read_block(codec)?;
                    }
                }
                (length, Packing::Records(codec)) => {
                    return self.read_record(length, codec).map(|()| true);
                }
                (_, Packing::Blocks(_)) => return Err(malformed("a block has no sync marker")),
            }
        }
        self.left_in_block -= 1;
        (self.key, self.value) = (self.keys.next()?, self.values.next()?);
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        match self.packing {
            Packing::Records(Codec::Plain) => {
                (self.input.get(&self.key), self.input.get(&self.value))
            }
            Packing::Records(_) => (self.input.get(&self.key), &self.values.bytes),
            Packing::Blocks(_) => {
                (&self.keys.bytes[self.key.clone()], &self.values.bytes[self.value.clone()])
            }
        }
    }
}
