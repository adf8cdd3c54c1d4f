//! A reduce attempt: fetch this reducer's run from every map, merge them, and reduce into a part file.

use anyhow::Result;

use super::Attempt;
use super::fetch::{self, MasterLink};
use super::output::create_part;
use crate::counters::Counter;
use crate::engine::{Groups, Merge, Merger, Records, Reducer};
use crate::progress::Progress;

/// Progress is in thirds, as in Hadoop: fetching, merging, reducing.
const REDUCING_STARTS_AT: f32 = 2.0 / 3.0;

const RECORDS_PER_PROGRESS: u64 = 1024;

pub fn run(
    attempt: &Attempt<'_>,
    reducer: &dyn Reducer,
    maps: u32,
    master: MasterLink,
) -> Result<()> {
    let Attempt { worker, progress, folder, .. } = *attempt;
    let runs = worker.runtime.block_on(fetch::all(attempt, maps, master))?;
    attempt.count(Counter::MergedMapOutputs, runs.len() as u64);

    let mut merger = Merger::new(worker.job.settings.sort.fan_in, folder, progress);
    let merge = merger.open(runs)?;
    attempt.count(Counter::SpilledRecords, merger.spilled_records);

    let mut records = Metered { total_bytes: merge.unread_bytes(), merge, count: 0, progress };
    let mut groups = Groups::new(&mut records, &worker.job.keys, progress)?;
    let mut part = create_part(attempt)?;
    reducer.reduce(&mut groups, &mut part)?;
    attempt.count(Counter::ReduceInputGroups, groups.key_count());
    attempt.count(Counter::ReduceInputRecords, groups.record_count());
    part.close()
}

/// Turns the bytes merged into progress.
struct Metered<'a> {
    merge: Merge,
    total_bytes: u64,
    count: u64,
    progress: &'a Progress,
}

impl Records for Metered<'_> {
    fn advance(&mut self) -> Result<bool> {
        if self.count.is_multiple_of(RECORDS_PER_PROGRESS) {
            let read = self.total_bytes - self.merge.unread_bytes();
            self.progress.set(REDUCING_STARTS_AT..1.0, read, self.total_bytes);
        }
        self.count += 1;
        self.merge.advance()
    }

    fn current(&self) -> (&[u8], &[u8]) {
        self.merge.current()
    }
}
