//! The split points of a total order: from a sample, or from Hadoop's partition file.

use anyhow::{Context, Result, ensure};
use howdah_config::Configuration;
use howdah_formats::{Records, SequenceReader};
use howdah_hdfs_client::{FileSystem, Path};

use super::{Keys, Order, Partitioner};
use crate::engine::Sink;
use crate::io::WritableType;
use crate::settings;

const FILE: &str = "mapreduce.totalorderpartitioner.path";
const SAMPLE_SIZE: &str = "howdah.mapreduce.total-order.sample";

/// Under this name, and only this, Hadoop looks for the file in the distributed cache.
const CACHED_FILE: &str = "_partition.lst";

/// The points travel with the job to every worker.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub const MAX_SAMPLE_SIZE: usize = 10_000_000;

/// A client keeps no more than this of the keys that mappers make of a sample.
const MAX_SAMPLED_BYTES: usize = 64 << 20;

pub(super) fn file(conf: &Configuration) -> String {
    conf.trimmed(FILE).unwrap_or_else(|| CACHED_FILE.to_owned())
}

/// How many input records to sample.
pub fn sample_size(conf: &Configuration) -> howdah_config::Result<usize> {
    Ok(settings::number(conf, SAMPLE_SIZE, 1..=MAX_SAMPLE_SIZE)?.unwrap_or(100_000))
}

/// The sort keys that cut `sample` into equal parts.
pub fn split_points(mut sample: Vec<Vec<u8>>, partitions: u32) -> Vec<Vec<u8>> {
    sample.sort_unstable();
    let partitions = partitions as usize;
    let point = |index| sample.get(index * sample.len() / partitions).cloned();
    (1..partitions).filter_map(point).collect()
}

/// The name and the location in an item of `-files`, which is `PATH` or `PATH#NAME`.
pub fn name_and_location(item: &str) -> (&str, &str) {
    let (location, name) = item.rsplit_once('#').unwrap_or((item, item.trim_end_matches('/')));
    (name.rsplit('/').next().unwrap_or(name), location.strip_prefix("file://").unwrap_or(location))
}

impl Keys {
    /// Makes the order total, with partitions that share the keys of `sample` evenly.
    pub fn with_ranges_from<'a>(
        self,
        sample: impl IntoIterator<Item = &'a [u8]>,
        partitions: u32,
    ) -> Result<Self> {
        let sample =
            sample.into_iter().map(|key| self.order.sort_key(key)).collect::<Result<_>>()?;
        Ok(Self { partitioner: Partitioner::Ranges(split_points(sample, partitions)), ..self })
    }

    /// Reads the partition file, if the job has one. `files` are the items of `-files`.
    pub async fn settle(&mut self, fs: &FileSystem, files: &[String], reducers: u32) -> Result<()> {
        let Partitioner::RangesInFile { path, key } = &self.partitioner else { return Ok(()) };
        let mut points = Vec::new();
        if reducers > 1 {
            let file = read(fs, files, path).await;
            let read = file.and_then(|file| points_in(&file, *key, &self.order, reducers));
            points = read.with_context(|| format!("the partition file {path}"))?;
        }
        self.partitioner = Partitioner::Ranges(points);
        Ok(())
    }
}

async fn read(fs: &FileSystem, files: &[String], path: &str) -> Result<Vec<u8>> {
    let check = |length: u64| {
        ensure!(length <= MAX_FILE_BYTES, "it is over the limit of {MAX_FILE_BYTES} bytes");
        Ok(())
    };
    let mut location = path;
    if path == CACHED_FILE {
        let sent = files.iter().map(|item| name_and_location(item)).find(|(name, _)| *name == path);
        (_, location) = sent.with_context(|| format!("send it with -files, or set {FILE}"))?;
        if !location.contains("://") {
            check(tokio::fs::metadata(location).await?.len())?;
            return Ok(tokio::fs::read(location).await?);
        }
    }
    let file = fs.open(&Path::new(location)?).await?;
    check(file.len())?;
    Ok(file.read_at(0, usize::MAX).await?.into())
}

pub(super) fn points_in(
    file: &[u8],
    kind: WritableType,
    order: &Order,
    reducers: u32,
) -> Result<Vec<Vec<u8>>> {
    let mut reader = SequenceReader::open(file)?;
    let class = &reader.key_class;
    ensure!(WritableType::for_class(class) == kind, "its keys are {class}, and the job's {kind:?}");
    let (mut points, expected) = (Vec::new(), reducers as usize - 1);
    while points.len() <= expected && reader.advance()? {
        points.push(order.sort_key(kind.bare(reader.current().0)?)?);
    }
    ensure!(
        points.len() == expected,
        "it must have exactly {expected} keys for {reducers} reducers"
    );
    ensure!(points.is_sorted_by(|low, high| low < high), "its keys are not in the job's order");
    Ok(points)
}

/// An even share of the keys that it is given, in bounded memory.
#[derive(Default)]
pub struct Sampled {
    keys: Vec<Vec<u8>>,
    bytes: usize,
    seen: u64,
    /// Each time the sample is full, every second key goes, and half as many are taken from then on.
    halvings: u32,
}

impl Sampled {
    pub fn into_keys(self) -> Vec<Vec<u8>> {
        self.keys
    }
}

impl Sink for Sampled {
    fn emit(&mut self, key: &[u8], _: &[u8]) -> Result<()> {
        let cost = |key: &[u8]| key.len() + size_of::<Vec<u8>>();
        if self.seen.trailing_zeros() >= self.halvings {
            self.keys.push(key.to_vec());
            self.bytes += cost(key);
        }
        self.seen += 1;
        if self.bytes > MAX_SAMPLED_BYTES {
            self.keys = std::mem::take(&mut self.keys).into_iter().skip(1).step_by(2).collect();
            self.bytes = self.keys.iter().map(|key| cost(key)).sum();
            self.halvings += 1;
        }
        Ok(())
    }
}
