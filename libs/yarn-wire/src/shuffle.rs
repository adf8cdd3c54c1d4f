//! Map output on a node's disk and on the wire, in the formats of Hadoop's `ShuffleHandler`.
//!
//! A map writes one data file with a [`Segment`] for each reducer, and an index of those segments.
//! A reducer sends a signed [`Request`], and receives for each map a [`SegmentHeader`] followed by
//! the segment's bytes, which nothing here looks into.

mod http;
mod index;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use self::http::{
    IDENTITY_HEADERS, MAX_MAPS_PER_REQUEST, PATH, REPLY_HASH, Request, SegmentHeader, ShuffleKey,
    URL_HASH,
};
pub use self::index::{Segment, decode_index, encode_index};
use crate::Invalid;

/// The id of the task attempt that wrote an output, such as `attempt_1700000000000_0001_m_000003_0`.
/// It is safe in a path and in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MapId(String);

impl MapId {
    const MAX_BYTES: usize = 100;

    /// The folder that holds this output, given one of the application's folders on the node.
    pub fn folder(&self, local_dir: &Path) -> PathBuf {
        local_dir.join("output").join(&self.0)
    }

    pub fn data_file(&self, local_dir: &Path) -> PathBuf {
        self.folder(local_dir).join("file.out")
    }

    pub fn index_file(&self, local_dir: &Path) -> PathBuf {
        self.folder(local_dir).join("file.out.index")
    }
}

impl FromStr for MapId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if plain && text.starts_with("attempt_") && text.len() <= Self::MAX_BYTES {
            Ok(Self(text.into()))
        } else {
            Err(Invalid::new(format!("{text:?} is not a task attempt id")))
        }
    }
}

impl fmt::Display for MapId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
