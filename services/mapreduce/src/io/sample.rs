//! A few records from across an input, for choosing split points or learning its types.

use anyhow::Result;
use futures::future::try_join_all;
use howdah_hdfs_client::FileStatus;
use tokio::runtime::Handle;

use super::{Input, InputFormat, InputSource, InputSpec, Stored, Subfolders, Types, list};
use crate::job::{Piece, Source};
use crate::progress::Progress;
use crate::storage::{Storage, location};

const MAX_PLACES: usize = 10;

pub struct Sample {
    pub path: String,
    pub types: Types,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// About `count` records: the first ones at each of a few evenly spaced places.
pub async fn sample(storage: &Storage, spec: &InputSpec, count: usize) -> Result<Vec<Sample>> {
    let places = count.clamp(1, MAX_PLACES);
    let format = match spec.format.single() {
        InputFormat::NLine { lines, .. } => InputFormat::Text(lines.clone()),
        format => format.clone(),
    };
    let sources: Vec<_> = match &spec.source {
        InputSource::Paths(patterns) => {
            divide(&format, &list(storage, patterns, Subfolders::Read).await?, places)?
        }
        InputSource::Numbers(ranges) => {
            let step = ranges.len().div_ceil(places).max(1);
            ranges.iter().step_by(step).cloned().map(Source::Numbers).collect()
        }
    };
    let each = count.div_ceil(sources.len().max(1));
    let readers = sources.into_iter().map(|source| {
        let (storage, format) = (storage.clone(), format.clone());
        tokio::task::spawn_blocking(move || read(&storage, &format, source, each))
    });
    let parts = try_join_all(readers).await?.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(parts.into_iter().flatten().collect())
}

/// Cuts the files, laid end to end, into at most `places` even parts.
fn divide(format: &InputFormat, files: &[FileStatus], places: usize) -> Result<Vec<Source>> {
    let part_bytes = files.iter().map(|file| file.len).sum::<u64>().div_ceil(places as u64);
    let (mut parts, mut before) = (vec![Vec::new(); places], 0);
    for file in files {
        let (path, mut start) = (location(&file.path), 0);
        let can_split = format.can_split(&path)?;
        while start < file.len {
            let part = (before + start) / part_bytes;
            let end =
                if can_split { file.len.min((part + 1) * part_bytes - before) } else { file.len };
            parts[part as usize].push(Piece { path: path.clone(), range: start..end });
            start = end;
        }
        before += file.len;
    }
    Ok(parts.into_iter().filter(|pieces| !pieces.is_empty()).map(Source::Files).collect())
}

fn read(
    storage: &Storage,
    format: &InputFormat,
    source: Source,
    count: usize,
) -> Result<Vec<Sample>> {
    let open = |piece: &Piece| {
        let mut file = Handle::current().block_on(storage.open(&piece.path))?;
        // Little is wanted, so requests start small.
        file.expect_end(piece.range.start);
        Ok(Box::new(file) as Box<dyn Stored>)
    };
    let (progress, mut samples) = (Progress::default(), Vec::new());
    let mut input = Input::new(format, 0, source, open, &progress)?;
    while samples.len() < count
        && let Some(record) = input.next()?
    {
        let (key, value) = (record.key.to_vec(), record.value.to_vec());
        samples.push(Sample { path: record.path.to_owned(), types: record.types, key, value });
    }
    Ok(samples)
}
