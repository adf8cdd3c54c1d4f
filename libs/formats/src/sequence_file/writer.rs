use std::io::{self, Write};

use super::{MAGIC, MARKER_FOLLOWS, Packing, VERSION};
use crate::binary::checked_length;
use crate::writable::{write_sized, write_vlong};
use crate::{Codec, SyncMarker};

/// Hadoop's sizes: the bytes between syncs, and the content of a block.
const SYNC_INTERVAL_BYTES: usize = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;

/// It buffers by itself. What it has written is complete only after [`Self::finish`].
pub struct SequenceWriter<W> {
    output: W,
    packing: Packing,
    marker: SyncMarker,
    /// What has been encoded since the last sync.
    encoded: Vec<u8>,
    /// Key lengths, keys, value lengths and values.
    block: [Vec<u8>; 4],
    block_records: i64,
    pub(super) sync_interval_bytes: usize,
    pub(super) block_bytes: usize,
}

impl<W: Write> SequenceWriter<W> {
    pub fn new(
        output: W,
        [key_class, value_class]: [&str; 2],
        packing: Packing,
        marker: SyncMarker,
    ) -> Self {
        let (Packing::Records(codec) | Packing::Blocks(codec)) = packing;
        let packing = if codec == Codec::Plain { Packing::Records(codec) } else { packing };
        let mut header = [MAGIC, &[VERSION]].concat();
        write_sized(key_class.as_bytes(), &mut header);
        write_sized(value_class.as_bytes(), &mut header);
        header.extend([codec != Codec::Plain, matches!(packing, Packing::Blocks(_))].map(u8::from));
        if let Some(class) = codec.class() {
            write_sized(class.as_bytes(), &mut header);
        }
        let metadata_entries = 0u32;
        header.extend(metadata_entries.to_be_bytes());
        header.extend(marker.0);
        Self {
            output,
            packing,
            marker,
            encoded: header,
            block: Default::default(),
            block_records: 0,
            sync_interval_bytes: SYNC_INTERVAL_BYTES,
            block_bytes: BLOCK_BYTES,
        }
    }

    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        // With room for the rest of a block, and for a codec that makes it longer.
        checked_length((key.len() + value.len()) / 4 * 5 + BLOCK_BYTES)?;
        match self.packing {
            Packing::Records(Codec::Plain) => self.append_record(key, value),
            Packing::Records(codec) => self.append_record(key, &codec.compress(value)?),
            Packing::Blocks(codec) => {
                let [key_lengths, keys, value_lengths, values] = &mut self.block;
                write_vlong(key.len() as i64, key_lengths);
                keys.extend_from_slice(key);
                write_vlong(value.len() as i64, value_lengths);
                values.extend_from_slice(value);
                self.block_records += 1;
                if (keys.len() + values.len()).max(key_lengths.len()) >= self.block_bytes {
                    self.end_block(codec)?;
                }
                Ok(())
            }
        }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if let (Packing::Blocks(codec), 1..) = (self.packing, self.block_records) {
            self.end_block(codec)?;
        }
        self.output.write_all(&self.encoded)?;
        Ok(self.output)
    }

    fn append_record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.encoded.len() >= self.sync_interval_bytes {
            self.sync()?;
        }
        self.encoded.extend(checked_length(key.len() + value.len())?.to_be_bytes());
        self.encoded.extend(checked_length(key.len())?.to_be_bytes());
        self.encoded.extend_from_slice(key);
        self.encoded.extend_from_slice(value);
        Ok(())
    }

    fn end_block(&mut self, codec: Codec) -> io::Result<()> {
        self.sync()?;
        write_vlong(std::mem::take(&mut self.block_records), &mut self.encoded);
        for column in &mut self.block {
            write_sized(&codec.compress(column)?, &mut self.encoded);
            column.clear();
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.encoded.extend(MARKER_FOLLOWS.to_be_bytes());
        self.encoded.extend(self.marker.0);
        self.output.write_all(&self.encoded)?;
        self.encoded.clear();
        Ok(())
    }
}
