//! From Avro's binary encoding to JSON, written as Avro's Java library writes it.

use std::fmt::{Debug, LowerExp};
use std::io::{self, Write};

use super::schema::{AvroSchema, Kind, TypeId};
use super::{MAX_DEPTH, read_item_count, read_long};
use crate::binary::{self, malformed, max_block_bytes, read_array};
use crate::writable::java_float;

#[derive(Clone, Copy, PartialEq)]
pub enum JsonStyle {
    /// Avro's own JSON encoding, in which a union's value names its branch.
    Tagged,
    /// What a Java record's `toString` gives: unions are bare, and a fixed is a list of numbers.
    Plain,
    /// The same, but if the whole schema is `bytes`, they come as they are.
    PlainOrBytes,
}

pub struct Printer<'a> {
    pub schema: &'a AvroSchema,
    pub style: JsonStyle,
    pub input: &'a [u8],
    pub output: &'a mut Vec<u8>,
    /// Nulls and empty records take no bytes, so a tiny file could otherwise print without end.
    pub values_left: &'a mut u64,
}

impl<'a> Printer<'a> {
    /// Prints one value of the schema.
    pub fn print(&mut self) -> io::Result<()> {
        let root = self.schema.root;
        if self.style == JsonStyle::PlainOrBytes
            && matches!(self.schema.get(root).kind, Kind::Bytes)
        {
            let length = read_long(&mut self.input)?;
            return self.output.write_all(binary::split_off(&mut self.input, length)?);
        }
        self.value(root, 0)
    }

    fn value(&mut self, id: TypeId, depth: u32) -> io::Result<()> {
        if depth > MAX_DEPTH
            || *self.values_left == 0
            || self.output.len() as u64 > max_block_bytes()
        {
            return Err(malformed("an Avro block is nested too deeply or holds too many values"));
        }
        *self.values_left -= 1;
        let (input, depth) = (&mut self.input, depth + 1);
        match &self.schema.get(id).kind {
            Kind::Null => self.put("null"),
            Kind::Boolean => write!(self.output, "{}", read_array(input)? != [0]),
            Kind::Int | Kind::Long => write!(self.output, "{}", read_long(input)?),
            Kind::Float => {
                read_array(input).and_then(|bytes| self.float(f32::from_le_bytes(bytes)))
            }
            Kind::Double => {
                read_array(input).and_then(|bytes| self.float(f64::from_le_bytes(bytes)))
            }
            Kind::Bytes => read_long(input).and_then(|length| self.bytes(length)),
            Kind::Fixed(length) if self.style == JsonStyle::Tagged => self.bytes(*length),
            Kind::Fixed(length) => {
                let bytes = binary::split_off(input, *length)?;
                let numbers: Vec<_> = bytes.iter().map(|byte| byte.cast_signed()).collect();
                write!(self.output, "{numbers:?}")
            }
            Kind::String => self.string(),
            Kind::Enum(symbols) => {
                self.choose(symbols).and_then(|symbol| self.quote(symbol.chars()))
            }
            Kind::Array(items) => self.items(["[", "]"], |this| this.value(*items, depth)),
            Kind::Map(values) => self.items(["{", "}"], |this| {
                this.string()?;
                this.punctuate(":")?;
                this.value(*values, depth)
            }),
            Kind::Record(fields) => {
                self.object(fields.iter().map(|field| (&field.name, field.id)), depth)
            }
            Kind::Union(branches) => {
                let id = *self.choose(branches)?;
                match self.schema.get(id) {
                    branch if matches!(branch.kind, Kind::Null) => self.put("null"),
                    _ if self.style != JsonStyle::Tagged => self.value(id, depth),
                    branch => self.object([(&branch.name, id)].into_iter(), depth),
                }
            }
        }
    }

    fn object(
        &mut self,
        members: impl Iterator<Item = (&'a String, TypeId)>,
        depth: u32,
    ) -> io::Result<()> {
        self.put("{")?;
        for (index, (name, id)) in members.enumerate() {
            if index > 0 {
                self.punctuate(",")?;
            }
            self.quote(name.chars())?;
            self.punctuate(":")?;
            self.value(id, depth)?;
        }
        self.put("}")
    }

    fn items(
        &mut self,
        [open, close]: [&str; 2],
        item: impl Fn(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.put(open)?;
        let mut is_first = true;
        while let count @ 1.. = read_item_count(&mut self.input)? {
            for _ in 0..count {
                if !std::mem::take(&mut is_first) {
                    self.punctuate(",")?;
                }
                item(self)?;
            }
        }
        self.put(close)
    }

    fn choose<T>(&mut self, choices: &'a [T]) -> io::Result<&'a T> {
        let index = usize::try_from(read_long(&mut self.input)?).ok();
        index
            .and_then(|index| choices.get(index))
            .ok_or_else(|| malformed("an Avro index is out of range"))
    }

    fn float<T: Into<f64> + Copy + Debug + LowerExp>(&mut self, number: T) -> io::Result<()> {
        let text = java_float(number);
        if number.into().is_finite() { self.put(&text) } else { self.quote(text.chars()) }
    }

    /// Each byte stands for the character with its number.
    fn bytes(&mut self, length: i64) -> io::Result<()> {
        let bytes = binary::split_off(&mut self.input, length)?;
        self.quote(bytes.iter().map(|&byte| char::from(byte)))
    }

    fn string(&mut self) -> io::Result<()> {
        let length = read_long(&mut self.input)?;
        let text = String::from_utf8_lossy(binary::split_off(&mut self.input, length)?);
        self.quote(text.chars())
    }

    fn quote(&mut self, text: impl Iterator<Item = char>) -> io::Result<()> {
        self.put("\"")?;
        for character in text {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => {
                    write!(self.output, "{}", character.escape_default())?
                }
                '\x08' => self.put("\\b")?,
                '\x0c' => self.put("\\f")?,
                _ if self.shows(character) => self.put(character.encode_utf8(&mut [0; 4]))?,
                _ => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        write!(self.output, "\\u{unit:04X}")?;
                    }
                }
            }
        }
        self.put("\"")
    }

    /// Whether Java writes `character` as it is.
    fn shows(&self, character: char) -> bool {
        match self.style {
            JsonStyle::Tagged => matches!(character, ' '..='\u{ffff}'),
            _ => !character.is_control() && !matches!(character, '\u{2000}'..='\u{20ff}'),
        }
    }

    fn punctuate(&mut self, mark: &str) -> io::Result<()> {
        self.put(mark)?;
        self.put(if self.style == JsonStyle::Tagged { "" } else { " " })
    }

    fn put(&mut self, text: &str) -> io::Result<()> {
        self.output.write_all(text.as_bytes())
    }
}
