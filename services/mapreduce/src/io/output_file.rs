//! One file of a task's output.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use howdah_formats::{AvroSchema, AvroWriter, Encoder, SequenceWriter, SyncMarker};

use super::output_format::Layout;
use super::{TEXTS, Types, WritableType};
use crate::counters::Counter;
use crate::progress::Progress;

const BUFFER_BYTES: usize = 64 << 10;

/// Where an attempt's files go.
pub trait OutputFolder: Sync {
    /// `name` may have folders in it.
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>>;
}

pub trait StoredFile: Write + Send {
    /// Returns the file's length, once it is durable.
    fn close(self: Box<Self>) -> Result<u64>;
}

type Stored = Box<dyn StoredFile>;

pub(super) struct OutputFile {
    name: String,
    writer: Writer,
}

enum Writer {
    Text { output: BufWriter<Encoder<Stored>>, separator: String, types: Types },
    SequenceFile { output: SequenceWriter<Stored>, types: Types, serialized: Vec<u8> },
    Avro(AvroWriter<Stored>),
    AvroText(AvroWriter<Stored>),
    Raw(BufWriter<Stored>),
    Null,
}

impl OutputFile {
    /// The file's name is `base` and the layout's suffix.
    pub fn create(folder: &dyn OutputFolder, base: &str, layout: &Layout) -> Result<Self> {
        let name = layout.file_name(base);
        let stored = || folder.create(&name).with_context(|| cannot_write(&name));
        let marker = SyncMarker(uuid::Uuid::new_v4().into_bytes());
        let avro = |schema: &str, codec| {
            anyhow::Ok(AvroWriter::new(
                stored()?,
                AvroSchema::parse(schema.as_bytes())?,
                codec,
                marker,
            )?)
        };
        let writer = match layout {
            Layout::Text { separator, types, codec } => Writer::Text {
                output: BufWriter::with_capacity(BUFFER_BYTES, Encoder::new(*codec, stored()?)?),
                separator: separator.clone(),
                types: *types,
            },
            Layout::SequenceFile { types, classes: [key, value], packing } => {
                Writer::SequenceFile {
                    output: SequenceWriter::new(stored()?, [key, value], *packing, marker),
                    types: *types,
                    serialized: Vec::new(),
                }
            }
            Layout::Avro { schema, codec } => Writer::Avro(avro(schema, *codec)?),
            Layout::AvroText { codec } => Writer::AvroText(avro("\"bytes\"", *codec)?),
            Layout::Raw => Writer::Raw(BufWriter::with_capacity(BUFFER_BYTES, stored()?)),
            Layout::Null => Writer::Null,
        };
        Ok(Self { name, writer })
    }

    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.writer.write(key, value).with_context(|| cannot_write(&self.name))
    }

    pub fn close(self, progress: &Progress) -> Result<()> {
        let close = |stored: Option<Stored>| stored.map_or(Ok(0), StoredFile::close);
        let length = self.writer.finish().map_err(Into::into).and_then(close);
        let length = length.with_context(|| cannot_write(&self.name))?;
        progress.counters.lock().add(Counter::BytesWritten, length);
        progress.note_activity();
        Ok(())
    }
}

impl Writer {
    #[inline]
    fn write(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        match self {
            Self::Text { output, separator, types: TEXTS } => {
                let parts = [key, separator.as_bytes(), value, b"\n"];
                parts.into_iter().try_for_each(|part| output.write_all(part))
            }
            Self::Text { output, separator, types } => print(*types, key, separator, value, output),
            Self::SequenceFile { output, types, serialized } => {
                serialized.clear();
                types.0.serialize(key, serialized)?;
                let key_length = serialized.len();
                types.1.serialize(value, serialized)?;
                output.append(&serialized[..key_length], &serialized[key_length..])
            }
            Self::Avro(output) => output.append_json(if value.is_empty() { key } else { value }),
            Self::AvroText(output) => output.append_bytes(&[key, b"\t", value].concat()),
            Self::Raw(output) => output.write_all(key).and_then(|()| output.write_all(value)),
            Self::Null => Ok(()),
        }
    }

    fn finish(self) -> io::Result<Option<Stored>> {
        Ok(Some(match self {
            Self::Text { output, .. } => output.into_inner()?.finish()?,
            Self::SequenceFile { output, .. } => output.finish()?,
            Self::Avro(output) | Self::AvroText(output) => output.finish()?,
            Self::Raw(output) => output.into_inner()?,
            Self::Null => return Ok(None),
        }))
    }
}

fn print(
    types: Types,
    key: &[u8],
    separator: &str,
    value: &[u8],
    output: &mut impl Write,
) -> io::Result<()> {
    match types {
        (WritableType::Null, WritableType::Null) => return Ok(()),
        (WritableType::Null, kind) => kind.print(value, output)?,
        (kind, WritableType::Null) => kind.print(key, output)?,
        (key_type, value_type) => {
            key_type.print(key, output)?;
            output.write_all(separator.as_bytes())?;
            value_type.print(value, output)?;
        }
    }
    output.write_all(b"\n")
}

fn cannot_write(name: &str) -> String {
    format!("cannot write {name}")
}
