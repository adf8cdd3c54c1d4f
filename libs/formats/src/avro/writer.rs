use std::io::{self, Write};

use super::schema::Kind;
use super::{AvroCodec, AvroSchema, CODEC_KEY, MAGIC, SCHEMA_KEY, encode, write_long, write_sized};
use crate::SyncMarker;
use crate::binary::{checked_length, malformed};

/// The size at which Avro's own writer ends a block.
const BLOCK_BYTES: usize = 64_000;

/// It buffers by itself. What it has written is complete only after [`Self::finish`].
pub struct AvroWriter<W> {
    output: W,
    schema: AvroSchema,
    codec: AvroCodec,
    marker: SyncMarker,
    block: Vec<u8>,
    block_values: usize,
    pub(super) block_bytes: usize,
}

impl<W: Write> AvroWriter<W> {
    pub fn new(
        mut output: W,
        schema: AvroSchema,
        codec: AvroCodec,
        marker: SyncMarker,
    ) -> io::Result<Self> {
        let metadata = [[SCHEMA_KEY, &schema.text], [CODEC_KEY, codec.name().as_bytes()]];
        let mut header = MAGIC.to_vec();
        write_long(metadata.len() as i64, &mut header);
        metadata.as_flattened().iter().for_each(|text| write_sized(text, &mut header));
        write_long(0, &mut header);
        header.extend(marker.0);
        output.write_all(&header)?;
        let (block, block_values, block_bytes) = (Vec::new(), 0, BLOCK_BYTES);
        Ok(Self { output, schema, codec, marker, block, block_values, block_bytes })
    }

    /// Takes either [`JsonStyle`](super::JsonStyle). A value that does not fit the schema is an
    /// error, and leaves no trace in the file.
    pub fn append_json(&mut self, json: &[u8]) -> io::Result<()> {
        let start = self.block.len();
        if let Err(reason) = encode::from_json(&self.schema, json, &mut self.block) {
            self.block.truncate(start);
            return Err(malformed(format!("a record does not fit the Avro schema: {reason}")));
        }
        self.end_value()
    }

    /// For the schema `"bytes"`.
    pub fn append_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !matches!(self.schema.get(self.schema.root).kind, Kind::Bytes) {
            return Err(malformed("the Avro schema is not \"bytes\""));
        }
        write_sized(bytes, &mut self.block);
        self.end_value()
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.block_values > 0 {
            self.end_block()?;
        }
        Ok(self.output)
    }

    fn end_value(&mut self) -> io::Result<()> {
        self.block_values += 1;
        if self.block.len().max(self.block_values) >= self.block_bytes {
            self.end_block()?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        let stored = self.codec.compress(&self.block)?;
        checked_length(stored.len().max(self.block.len()))?;
        let mut counts = Vec::new();
        write_long(std::mem::take(&mut self.block_values) as i64, &mut counts);
        write_long(stored.len() as i64, &mut counts);
        self.block.clear();
        [&counts, &stored, &self.marker.0[..]]
            .iter()
            .try_for_each(|part| self.output.write_all(part))
    }
}
