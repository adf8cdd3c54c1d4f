//! Cutting a job's inputs into splits, by the rules of Hadoop's `FileInputFormat`.

mod combine;
mod lines;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, ensure};
use howdah_config::Configuration;
use howdah_hdfs_client::{BlockLocation, FileStatus, Replica};

use super::{Refusal, log};
use crate::io::{self, InputFormat, InputSource, InputSpec, Subfolders};
use crate::job::{Piece, Source, Split};
use crate::programs::Api;
use crate::settings::{self, MAPS, MAX_TASKS};
use crate::storage::{Storage, location};

const MIN_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
const MAX_SIZE: &str = "mapreduce.input.fileinputformat.split.maxsize";
const COMBINE: &str = "howdah.mapreduce.input.combine";

/// A file's last split may be this much of the usual size, which saves a tiny one.
const SLOP: f64 = 1.1;

const MAX_HOSTS: usize = 16;

/// The splits of files come largest first, so that the slowest maps start first. Those of numbers
/// keep their order.
pub async fn plan(
    storage: &Storage,
    conf: &Configuration,
    api: Api,
    inputs: &[InputSpec],
) -> Result<Vec<Split>, Refusal> {
    let (rules, subfolders) = (Rules::read(conf, api)?, Subfolders::from_conf(conf)?);
    let mut splits = Vec::new();
    for (input, InputSpec { format, source }) in (0..).zip(inputs) {
        match source {
            InputSource::Numbers(ranges) => splits.extend(ranges.iter().map(|numbers| {
                (0, Split { input, source: Source::Numbers(numbers.clone()), hosts: Vec::new() })
            })),
            InputSource::Paths(patterns) => {
                let files = io::list(storage, patterns, subfolders).await?;
                let found = format!("Total input files to process : {}", files.len());
                log("INFO input.FileInputFormat", found);
                let cuts = cut_files(storage, &rules, format, &files).await?;
                splits.extend(cuts.into_iter().map(|Cut { pieces, hosts, weight }| {
                    (weight, Split { input, source: Source::Files(pieces), hosts })
                }));
            }
        }
        check_count(splits.len())?;
    }
    splits.sort_by_key(|(weight, _)| Reverse(*weight));
    Ok(splits.into_iter().map(|(_, split)| split).collect())
}

async fn cut_files(
    storage: &Storage,
    rules: &Rules,
    format: &InputFormat,
    files: &[FileStatus],
) -> Result<Vec<Cut>> {
    let InputFormat::NLine { lines, lines_per_map } = format.single() else {
        return rules.cut(format, files);
    };
    let mut cuts = Vec::new();
    for file in files {
        format.can_split(file.path.as_str())?;
        cuts.extend(lines::cut(storage, file, lines.clone(), *lines_per_map).await?);
        check_count(cuts.len())?;
    }
    Ok(cuts)
}

/// A split of files.
struct Cut {
    pieces: Vec<Piece>,
    hosts: Vec<String>,
    /// Its length as Hadoop counts it, which decides the number of its map.
    weight: u64,
}

/// A piece, and the replicas of the block that holds most of it.
struct Placed<'a> {
    piece: Piece,
    replicas: &'a [Replica],
}

impl<'a> Placed<'a> {
    fn new(file: &'a FileStatus, range: Range<u64>) -> Self {
        let end = |block: &BlockLocation| block.offset + block.len;
        let first = file.blocks.partition_point(|block| end(block) <= range.start);
        let overlapping = file.blocks[first..].iter().take_while(|block| block.offset < range.end);
        let best = overlapping
            .min_by_key(|block| Reverse(end(block).min(range.end) - block.offset.max(range.start)));
        let replicas = best.map_or(&[][..], |block| &block.replicas);
        Self { piece: Piece { path: location(&file.path), range }, replicas }
    }

    fn length(&self) -> u64 {
        self.piece.range.end - self.piece.range.start
    }

    fn alone(self) -> Cut {
        let hosts = self.replicas.iter().take(MAX_HOSTS).map(|replica| replica.host.clone());
        Cut { hosts: hosts.collect(), weight: self.length(), pieces: vec![self.piece] }
    }
}

struct Rules {
    min_bytes: u64,
    max_bytes: Option<u64>,
    /// The older API aims at this many splits, and ignores `max_bytes`.
    maps: Option<u64>,
    always_combine: bool,
    leftovers: combine::Leftovers,
}

impl Rules {
    fn read(conf: &Configuration, api: Api) -> howdah_config::Result<Self> {
        let maps = settings::number(conf, MAPS, 0..=MAX_TASKS)?.unwrap_or(2).max(1);
        Ok(Self {
            min_bytes: conf.bytes_or(MIN_SIZE, 1)?,
            max_bytes: conf.bytes(MAX_SIZE)?.filter(|&bytes| bytes > 0),
            maps: (api == Api::MapRed).then_some(maps.into()),
            always_combine: conf.bool_or(COMBINE, false)?,
            leftovers: combine::Leftovers::read(conf)?,
        })
    }

    fn cut(&self, format: &InputFormat, files: &[FileStatus]) -> Result<Vec<Cut>> {
        if self.always_combine || matches!(format, InputFormat::Combined(_)) {
            let block_size = files.iter().map(|file| file.block_size).max();
            let goal = self.max_bytes.or(block_size).unwrap_or(u64::MAX);
            return Ok(combine::combine(pieces(format, files, 1, goal)?, goal, self.leftovers));
        }
        let total = files.iter().map(|file| file.len).sum::<u64>();
        let max_bytes = self.maps.map(|maps| total / maps).or(self.max_bytes).unwrap_or(u64::MAX);
        let pieces = pieces(format, files, self.min_bytes, max_bytes)?;
        Ok(pieces.into_iter().map(Placed::alone).collect())
    }
}

/// A piece is one block, if the limits allow that. The lower one wins.
fn pieces<'a>(
    format: &InputFormat,
    files: &'a [FileStatus],
    min_bytes: u64,
    max_bytes: u64,
) -> Result<Vec<Placed<'a>>> {
    let mut pieces = Vec::new();
    for file in files {
        let size = if format.can_split(file.path.as_str())? {
            file.block_size.min(max_bytes).max(min_bytes).max(format.min_split_bytes())
        } else {
            u64::MAX
        };
        let mut start = 0;
        while (file.len - start) as f64 / size as f64 > SLOP {
            pieces.push(Placed::new(file, start..start + size));
            start += size;
            check_count(pieces.len())?;
        }
        pieces.push(Placed::new(file, start..file.len));
    }
    Ok(pieces)
}

fn check_count(splits: usize) -> Result<()> {
    ensure!(
        splits <= MAX_TASKS as usize,
        "the input makes more than the limit of {MAX_TASKS} splits; make them larger"
    );
    Ok(())
}
