//! Record formats and codecs, over plain `Read` and `Write`.
//!
//! Each reader takes one byte range of a file, a split, and the splits of a file together yield each
//! record once wherever their edges fall.
//!
//! - [`LineReader`] cuts a stream into lines, and [`SplitLines`] yields the lines of a split.
//! - [`SequenceReader`], [`AvroReader`], [`FixedRecords`] and [`XmlRecords`] yield other [`Records`].
//! - [`SequenceWriter`] and [`AvroWriter`] write the two container formats.
//! - [`Codec`] compresses and decompresses, and [`Bzip2Split`] starts in the middle of a file.
//! - [`WritableType`] and [`typed_bytes`] are Hadoop's encodings of single values.
//! - [`copy_as_text`] shows compressed files, SequenceFiles and Avro as text.

mod avro;
mod binary;
mod codec;
mod delimiter;
mod fixed;
mod lines;
mod sequence_file;
mod split;
#[cfg(test)]
mod testing;
mod text;
pub mod typed_bytes;
mod window;
mod writable;
mod xml;

pub use avro::{AvroCodec, AvroReader, AvroSchema, AvroWriter, JsonStyle};
pub use binary::{SyncMarker, read_counted, with_max_block_bytes};
pub use codec::{Bzip2Split, Codec, Encoder, UnsupportedCodec};
pub use delimiter::Delimiter;
pub use fixed::FixedRecords;
pub use lines::{LineReader, MAX_LINE_BYTES};
pub use sequence_file::{Packing, SequenceReader, SequenceWriter, is_sequence_file};
pub use split::{Extent, SplitLines};
pub use text::{Layout, copy_as_text};
pub use writable::{WritableType, java_float, read_vlong, write_vlong};
pub use xml::XmlRecords;

/// A cursor over keys and values. It starts before the first record.
pub trait Records {
    /// Moves to the next record, or returns false if there is none.
    fn advance(&mut self) -> std::io::Result<bool>;

    /// The key and value that the last successful `advance` moved to.
    fn current(&self) -> (&[u8], &[u8]);
}
