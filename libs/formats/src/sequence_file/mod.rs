//! Hadoop's SequenceFile, version 6. Keys and values go in and out serialized.
//!
//! ```text
//! file   = header (record | sync)*  |  header (sync block)*
//! header = "SEQ" 6 key_class value_class is_compressed has_blocks codec? metadata marker
//! sync   = 0xFFFFFFFF marker
//! record = length:u32 key_length:u32 key value          only the value is ever compressed
//! block  = count key_lengths keys value_lengths values  each compressed by itself
//! ```

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use serde::{Deserialize, Serialize};

pub use self::reader::SequenceReader;
pub use self::writer::SequenceWriter;
use crate::Codec;

const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;

/// In place of a record's length, it announces a sync marker.
const MARKER_FOLLOWS: u32 = u32::MAX;

/// What is compressed. With [`Codec::Plain`] nothing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    Records(Codec),
    Blocks(Codec),
}

/// Whether a file that begins with these four bytes is one. The version is a control character,
/// which tells it from text that starts "SEQ".
pub fn is_sequence_file(start: &[u8]) -> bool {
    matches!(start.strip_prefix(MAGIC), Some([0..b'\t', ..]))
}
