//! Shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::engine::Sink;
use crate::io::Input;
use crate::progress::Progress;

pub type Record = (Vec<u8>, Vec<u8>);

impl Sink for Vec<Record> {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> anyhow::Result<()> {
        self.push((key.to_vec(), value.to_vec()));
        Ok(())
    }
}

/// Property tests draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn lines<'a>(text: &'a [u8], progress: &'a Progress) -> Input<'a> {
    Input::from_text(text, progress)
}
