//! The output side of a map: buffer, sort, combine, spill, and merge the spills.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::buffer::{Fold, SortBuffer};
use super::envelope::{Envelope, Wrapping};
use super::merge::{self, Merger};
use super::record::MAX_RECORD_BYTES;
use super::routing::Router;
use super::run::{Run, RunWriter, ScratchFile};
use super::{Groups, Records, Reducer, Sink};
use crate::counters::{Counter, Counters};
use crate::keys::{Keys, Order};
use crate::progress::Progress;

/// With fewer spills than this, running a combiner again while merging saves too little.
const MIN_SPILLS_TO_COMBINE: usize = 3;

/// What bounds the memory of sorting and merging.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SortLimits {
    /// The size of a map's sort buffer, and of the map output that a reducer keeps in memory.
    pub buffer_bytes: usize,
    /// How many runs are merged at once.
    pub fan_in: usize,
}

/// How to shrink map output before it is written.
#[derive(Clone, Copy)]
pub enum Combiner<'a> {
    /// Values of one fixed length, folded in a hash table as they arrive.
    Fold(Fold),
    /// A reducer, run over each sorted partition of each spill.
    Sorted(&'a dyn Reducer),
}

pub struct Collector<'a> {
    router: Router<'a>,
    envelope: Envelope<'a>,
    store: Store<'a>,
}

/// The records so far, in the buffer and in spills.
struct Store<'a> {
    buffer: SortBuffer,
    limits: SortLimits,
    folder: &'a Path,
    combiner: Option<Combiner<'a>>,
    /// Whether the buffer applies the combiner as records arrive.
    is_folding: bool,
    spill_file: Option<ScratchFile>,
    /// For each partition, its run in each spill so far.
    spills: Vec<Vec<Run>>,
    output: Output<'a>,
    records: u64,
    bytes: u64,
}

impl<'a> Collector<'a> {
    /// `partitions` is at least 1. Spills go into `folder`.
    pub fn new(
        partitions: u32,
        keys: &'a Keys,
        limits: SortLimits,
        combiner: Option<Combiner<'a>>,
        folder: &'a Path,
        progress: &'a Progress,
    ) -> Self {
        let fold = match (combiner, &keys.order) {
            (Some(Combiner::Fold(fold)), Order::Bytes) => Some(fold),
            _ => None,
        };
        let store = Store {
            buffer: SortBuffer::new(limits.buffer_bytes, partitions, fold),
            limits,
            folder,
            combiner,
            is_folding: fold.is_some(),
            spill_file: None,
            spills: vec![Vec::new(); partitions as usize],
            output: Output { order: &keys.order, progress, counters: Counters::default() },
            records: 0,
            bytes: 0,
        };
        let router = Router::new(&keys.partitioner, partitions);
        Self { router, envelope: Envelope::new(&keys.order), store }
    }

    /// Writes one run for each partition to `file`. Returns their lengths and what was counted.
    pub fn finish(self, file: impl Write + Send) -> Result<(Vec<u64>, Counters)> {
        self.store.finish(file)
    }

    /// Kept out of line, so that plain keys pay nothing for it.
    #[inline(never)]
    fn emit_wrapped(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let held = self.envelope.wrap(key, value)?;
        self.store.add(held, key.len() + value.len(), || self.router.partition(key, held.0))
    }
}

impl Sink for Collector<'_> {
    #[inline]
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.envelope.is_needed() {
            return self.emit_wrapped(key, value);
        }
        self.store.add((key, value), key.len() + value.len(), || self.router.partition(key, key))
    }

    fn emit_to(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        let held = self.envelope.wrap(key, value)?;
        self.store.add(held, key.len() + value.len(), || self.router.check(partition))
    }
}

impl<'a> Store<'a> {
    /// `emitted_bytes` is the record's size without its envelope.
    #[inline(always)]
    fn add(
        &mut self,
        (key, value): (&[u8], &[u8]),
        emitted_bytes: usize,
        partition: impl Fn() -> Result<u32>,
    ) -> Result<()> {
        ensure!(
            key.len() + value.len() <= MAX_RECORD_BYTES,
            "a record is over the limit of {MAX_RECORD_BYTES} bytes"
        );
        self.records += 1;
        self.bytes += emitted_bytes as u64;
        while !self.buffer.add(key, value, &partition)? {
            self.spill()?;
        }
        Ok(())
    }

    fn finish(mut self, file: impl Write + Send) -> Result<(Vec<u64>, Counters)> {
        let mut file = BufWriter::new(file);
        let lengths = if self.spill_file.is_none() {
            let combiner = self.begin_spill();
            let partitions = self.buffer.sort();
            partitions.map(|run| self.output.write(run, combiner, &mut file)).collect()
        } else {
            self.spill()?;
            self.merge_spills(&mut file)
        };
        let lengths: Vec<u64> = lengths?;
        file.flush()?;

        let mut counters = self.output.counters;
        counters.add(Counter::MapOutputRecords, self.records);
        counters.add(Counter::MapOutputBytes, self.bytes);
        counters.add(Counter::MapOutputMaterializedBytes, lengths.iter().sum());
        if self.is_folding {
            counters.add(Counter::CombineInputRecords, self.records);
        }
        Ok((lengths, counters))
    }

    /// Counts the buffer as spilled. Returns the combiner that is left to run over its records: a
    /// fold has already been applied to them.
    fn begin_spill(&mut self) -> Option<Combiner<'a>> {
        self.output.counters.add(Counter::MapSpills, 1);
        if self.is_folding {
            let folded = self.buffer.record_count() as u64;
            self.output.counters.add(Counter::CombineOutputRecords, folded);
            return None;
        }
        self.combiner
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let combiner = self.begin_spill();
        let file = match &mut self.spill_file {
            Some(file) => file,
            none => none.insert(ScratchFile::create(self.folder)?),
        };
        for (records, runs) in self.buffer.sort().zip(&mut self.spills) {
            self.output.write(records, combiner, &mut *file)?;
            runs.push(file.take_run());
        }
        self.buffer.clear();
        Ok(())
    }

    fn merge_spills(&mut self, file: &mut (impl Write + Send)) -> Result<Vec<u64>> {
        let mut merger = Merger::new(self.limits.fan_in, self.folder, self.output.progress);
        let mut lengths = Vec::new();
        for runs in std::mem::take(&mut self.spills) {
            let combiner = self.combiner.filter(|_| runs.len() >= MIN_SPILLS_TO_COMBINE);
            lengths.push(self.output.write(merger.open(runs)?, combiner, &mut *file)?);
        }
        self.output.counters.add(Counter::SpilledRecords, merger.spilled_records);
        Ok(lengths)
    }
}

/// Writes runs and counts what goes into them.
struct Output<'a> {
    order: &'a Order,
    progress: &'a Progress,
    counters: Counters,
}

impl Output<'_> {
    /// Returns the run's length in bytes.
    fn write(
        &mut self,
        mut records: impl Records,
        combiner: Option<Combiner<'_>>,
        file: impl Write + Send,
    ) -> Result<u64> {
        let mut writer = RunWriter::new(file)?;
        match combiner {
            None => merge::copy(&mut records, &mut writer, self.progress)?,
            Some(combiner) => {
                let mut groups = Groups::by_order(&mut records, self.order, self.progress)?;
                let sink = InKeyOrder { run: &mut writer, last_key: Vec::new() };
                let mut run = Wrapping { envelope: Envelope::new(self.order), sink };
                combine(combiner, &mut groups, &mut run)?;
                self.counters.add(Counter::CombineInputRecords, groups.record_count());
            }
        }
        let size = writer.finish()?;
        if combiner.is_some() {
            self.counters.add(Counter::CombineOutputRecords, size.records);
        }
        self.counters.add(Counter::SpilledRecords, size.records);
        Ok(size.bytes)
    }
}

fn combine(combiner: Combiner<'_>, groups: &mut Groups<'_>, run: &mut impl Sink) -> Result<()> {
    match combiner {
        Combiner::Sorted(_) if groups.is_empty() => Ok(()),
        Combiner::Sorted(reducer) => reducer.reduce(groups, run),
        Combiner::Fold(fold) => {
            let mut total = Vec::new();
            while groups.next_key()? {
                total.clear();
                total.extend_from_slice(groups.next_record()?.unwrap_or_default().1);
                while let Some((_, value)) = groups.next_record()? {
                    fold(&mut total, value);
                }
                run.emit(groups.key(), &total)?;
            }
            Ok(())
        }
    }
}

/// A combiner that reorders keys would break the merge, and reducers would see one key as several.
struct InKeyOrder<'a, S> {
    run: &'a mut S,
    last_key: Vec<u8>,
}

impl<S: Sink> Sink for InKeyOrder<'_, S> {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        ensure!(*key >= *self.last_key, "the combiner must write keys in the order it reads them");
        self.last_key.clear();
        self.last_key.extend_from_slice(key);
        self.run.emit(key, value)
    }
}
