//! The names of replica files.

use std::fmt;

use super::{BlockId, Stamp};

/// No disk holds such a block, and the limit keeps sums of lengths from overflowing.
const MAX_LENGTH: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileName {
    pub block: BlockId,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Open,
    Finalized {
        stamp: Stamp,
        length: u64,
    },
    Corrupt {
        stamp: Stamp,
        length: u64,
    },
    /// The number keeps two copies of one block apart.
    Copy(u64),
    /// Was open, and has data but no header. It is no replica, and is left for people to judge.
    Headless,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let (numbers, extension) = name.split_once('.').unwrap_or((name, ""));
        let mut numbers = numbers.split('_').map(str::parse::<u64>);
        let mut number = || numbers.next()?.ok();
        let block = BlockId(number()?);
        let kind = match (extension, number(), number()) {
            ("open", None, None) => FileKind::Open,
            ("headless", None, None) => FileKind::Headless,
            ("copy", Some(serial), None) => FileKind::Copy(serial),
            ("", Some(stamp), Some(length @ ..MAX_LENGTH)) => {
                FileKind::Finalized { stamp: Stamp(stamp), length }
            }
            ("bad", Some(stamp), Some(length @ ..MAX_LENGTH)) => {
                FileKind::Corrupt { stamp: Stamp(stamp), length }
            }
            _ => return None,
        };
        Some(Self { block, kind }).filter(|parsed| parsed.to_string() == name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.block.0;
        match self.kind {
            FileKind::Open => write!(formatter, "{id}.open"),
            FileKind::Finalized { stamp, length } => write!(formatter, "{id}_{stamp}_{length}"),
            FileKind::Corrupt { stamp, length } => write!(formatter, "{id}_{stamp}_{length}.bad"),
            FileKind::Headless => write!(formatter, "{id}.headless"),
            FileKind::Copy(serial) => write!(formatter, "{id}_{serial}.copy"),
        }
    }
}
