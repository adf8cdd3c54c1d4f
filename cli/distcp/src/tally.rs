//! DistCp's counters, under Hadoop's names.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

pub const GROUP: &str = "DistCp Counters";

#[derive(Clone, Copy)]
pub enum Count {
    BytesCopied,
    BytesExpected,
    BytesFailed,
    BytesSkipped,
    Folders,
    FilesCopied,
    FilesFailed,
    FilesSkipped,
}

impl Count {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

const NAMES: [&str; 8] = [
    "Bytes Copied",
    "Bytes Expected",
    "Bytes Failed",
    "Bytes Skipped",
    "DIR_COPY",
    "Files Copied",
    "Files Failed",
    "Files Skipped",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally([Cell<u64>; NAMES.len()]);

impl Tally {
    pub fn add(&self, count: Count, amount: u64) {
        self.0[count as usize].update(|total| total.saturating_add(amount));
    }

    pub fn get(&self, count: Count) -> u64 {
        self.0[count as usize].get()
    }

    pub fn copied(&self, bytes: u64) {
        self.add(Count::FilesCopied, 1);
        self.add(Count::BytesCopied, bytes);
        self.add(Count::BytesExpected, bytes);
    }

    pub fn skipped(&self, bytes: u64) {
        self.add(Count::FilesSkipped, 1);
        self.add(Count::BytesSkipped, bytes);
    }

    pub fn failed(&self, bytes: u64) {
        self.add(Count::FilesFailed, 1);
        self.add(Count::BytesFailed, bytes);
    }

    /// As in Hadoop, what never happened is left out.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().zip(self.0.iter().map(Cell::get)).filter(|(_, total)| *total > 0)
    }
}

/// As a job prints its counters.
impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Counters: {}\n\t{GROUP}", self.named().count())?;
        self.named().try_for_each(|(name, total)| write!(f, "\n\t\t{name}={total}"))
    }
}
