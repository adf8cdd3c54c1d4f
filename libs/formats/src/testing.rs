//! Shared by the unit tests.

use std::io;
use std::ops::Range;

use proptest::test_runner::{Config, RngSeed};

use crate::{Records, SyncMarker};

pub type Record = (Vec<u8>, Vec<u8>);

pub const MARKER: SyncMarker = SyncMarker(*b"0123456789abcdef");

/// Property tests draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn splits(file: &[u8], size: usize) -> impl Iterator<Item = Range<u64>> {
    let length = file.len();
    (0..length).step_by(size).map(move |start| start as u64..length.min(start + size) as u64)
}

pub fn collect(mut records: impl Records) -> io::Result<Vec<Record>> {
    let mut all = Vec::new();
    while records.advance()? {
        let (key, value) = records.current();
        all.push((key.to_vec(), value.to_vec()));
    }
    Ok(all)
}

/// What all the splits of `file` yield together.
pub fn collect_splits<R: Records>(
    file: &[u8],
    size: usize,
    open: impl Fn(Range<u64>) -> io::Result<R>,
) -> io::Result<Vec<Record>> {
    let parts = splits(file, size).map(|range| collect(open(range)?));
    Ok(parts.collect::<io::Result<Vec<_>>>()?.concat())
}

/// Copies of `file`, each with one bit flipped.
pub fn damaged(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..file.len() * 8).map(|bit| {
        let mut copy = file.to_vec();
        copy[bit / 8] ^= 1 << (bit % 8);
        copy
    })
}
