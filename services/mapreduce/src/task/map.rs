//! A map attempt: from a split to sorted runs on the node's disk, or straight to a part file.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use anyhow::{Context, Result};
use howdah_yarn_client::wire::shuffle::{Segment, encode_index};

use super::Attempt;
use super::output::create_part;
use crate::counters::Counter;
use crate::engine::{Collector, Sink};
use crate::io::{Input, Stored};
use crate::job::{Piece, Source, Split};
use crate::programs::Functions;
use crate::progress::Progress;
use crate::storage::InputFile;

/// The share of a map's progress that reading stands for. Sorting is the rest.
const READING_SHARE: f32 = 2.0 / 3.0;

const FOREIGN_READ_BYTES: u64 = 4 << 10;

pub fn run(attempt: &Attempt<'_>, functions: &dyn Functions, split: &Split) -> Result<()> {
    let Attempt { worker, folder, progress, .. } = *attempt;
    let (settings, keys) = (&worker.job.settings, &worker.job.keys);
    if settings.reducers == 0 {
        let mut part = create_part(attempt)?;
        map_split(attempt, functions, split, &mut part)?;
        return part.close();
    }
    let combiner = functions.combiner();
    let mut collector =
        Collector::new(settings.reducers, keys, settings.sort, combiner, folder, progress);
    map_split(attempt, functions, split, &mut collector)?;
    publish(attempt, collector)
}

fn map_split(
    attempt: &Attempt<'_>,
    functions: &dyn Functions,
    split: &Split,
    output: &mut dyn Sink,
) -> Result<()> {
    let Attempt { worker, progress, .. } = *attempt;
    let meter = &Meter { bytes_read: Cell::new(0), total_bytes: split.source.size(), progress };
    let open = move |piece: &Piece| {
        let file = worker.runtime.block_on(worker.storage.open(&piece.path))?;
        Ok(Box::new(Metered { file, piece: piece.range.clone(), meter }) as Box<dyn Stored>)
    };
    let format = worker.job.inputs.get(split.input as usize).context("the split has no format")?;
    let mut input = Input::new(format, split.input, split.source.clone(), open, progress)?;
    let mapped = functions.map(&mut input, output);
    input.count();
    mapped.with_context(|| match &split.source {
        Source::Files(pieces) if pieces.len() == 1 => {
            let Range { start, end } = pieces[0].range;
            format!("while mapping {}:{start}+{}", input.path(), end - start)
        }
        Source::Files(_) => format!("while mapping combined files, as far as {}", input.path()),
        Source::Numbers(numbers) => format!("while mapping the numbers {numbers:?}"),
    })
}

/// Leaves the output where the node's shuffle server looks for it. It is not synced: a node that
/// crashes loses its map output anyway.
fn publish(attempt: &Attempt<'_>, collector: Collector<'_>) -> Result<()> {
    let (map, disks) = (attempt.worker.map_id(attempt.id)?, &attempt.worker.container.local_dirs);
    let disk = &disks[attempt.id.task.index as usize % disks.len()];
    let context = || format!("cannot write map output in {}", disk.display());
    let file =
        fs::create_dir_all(map.folder(disk)).and_then(|()| File::create(map.data_file(disk)));
    let (lengths, counters) = collector.finish(file.with_context(context)?)?;

    let mut end = 0;
    let segments = lengths.into_iter().map(|length| {
        end += length;
        Segment { offset: end - length, raw_length: length, stored_length: length }
    });
    fs::write(map.index_file(disk), encode_index(&segments.collect::<Vec<_>>()))
        .with_context(context)?;
    attempt.progress.counters.lock().merge(&counters)
}

/// Turns the bytes read from a split into progress.
struct Meter<'a> {
    bytes_read: Cell<u64>,
    total_bytes: u64,
    progress: &'a Progress,
}

/// A file of which little more than one piece is fetched.
struct Metered<'a> {
    file: InputFile,
    piece: Range<u64>,
    meter: &'a Meter<'a>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Before the piece only a header is needed, and after it only the rest of one record.
        let position = self.file.position();
        self.file.expect_end(if position < self.piece.start { 0 } else { self.piece.end });
        let limit = if self.piece.contains(&position) {
            self.piece.end - position
        } else {
            FOREIGN_READ_BYTES
        };
        let wanted = limit.min(buffer.len() as u64) as usize;
        let count = self.file.read(&mut buffer[..wanted])?;

        let Meter { bytes_read, total_bytes, progress } = self.meter;
        bytes_read.update(|total| total + count as u64);
        progress.set(0.0..READING_SHARE, bytes_read.get(), *total_bytes);
        progress.counters.lock().add(Counter::BytesRead, count as u64);
        Ok(count)
    }
}

impl Seek for Metered<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.file.seek(target)
    }
}
