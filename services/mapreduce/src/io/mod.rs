//! How a job's records come from files and go to files. `howdah_formats` knows the bytes.
//!
//! The client lists an [`InputSpec`]'s files and cuts them into splits. A map reads one split as an
//! [`Input`]. A task writes its [`Part`], and any other files through [`Outputs`].
//!
//! In between, a key or value is *bare*: text and bytes are just themselves, and every other
//! [`WritableType`] is as Java serializes it.

mod input;
mod input_format;
mod listing;
mod output_file;
mod output_format;
mod outputs;
mod readers;
mod sample;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use howdah_formats::WritableType;

pub use self::input::{Input, Record};
pub use self::input_format::{InputFormat, Lines};
pub use self::listing::{Subfolders, list};
pub use self::output_file::{OutputFolder, StoredFile};
pub use self::output_format::OutputFormat;
pub use self::outputs::{Outputs, Part};
pub use self::readers::Stored;
pub use self::sample::{Sample, sample};

/// Of a key and a value.
pub type Types = (WritableType, WritableType);

pub const TEXTS: Types = (WritableType::Text, WritableType::Text);

/// One of a job's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct InputSpec {
    pub format: InputFormat,
    pub source: InputSource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InputSource {
    /// Files, folders or globs.
    Paths(Vec<String>),
    /// One map for each range.
    Numbers(Vec<Range<u64>>),
}

impl InputSpec {
    pub fn paths(format: InputFormat, patterns: Vec<String>) -> Self {
        Self { format, source: InputSource::Paths(patterns) }
    }

    pub fn numbers(ranges: Vec<Range<u64>>) -> Self {
        Self { format: InputFormat::Numbers, source: InputSource::Numbers(ranges) }
    }

    pub fn patterns(&self) -> &[String] {
        match &self.source {
            InputSource::Paths(patterns) => patterns,
            InputSource::Numbers(_) => &[],
        }
    }
}
