//! Splits of a few lines each, for which the client reads the files.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result};
use howdah_formats::{Extent, SplitLines};
use howdah_hdfs_client::FileStatus;

use super::{Cut, Placed, check_count};
use crate::io::Lines;
use crate::storage::{Storage, location};

/// Each line stands for work that has nothing to do with where the line is, so no host is preferred.
pub(super) async fn cut(
    storage: &Storage,
    file: &FileStatus,
    rules: Lines,
    lines_per_map: u64,
) -> Result<Vec<Cut>> {
    let text = storage.open(&location(&file.path)).await?;
    let found = tokio::task::spawn_blocking(move || ranges(text, &rules, lines_per_map)).await?;
    let cut = |range: Range<u64>| {
        // Hadoop ends each of these splits a byte early, and starts all but the first so too.
        let weight = range.end - range.start.max(1);
        Cut { hosts: Vec::new(), weight, ..Placed::new(file, range).alone() }
    };
    Ok(found.with_context(|| format!("cannot read {}", file.path))?.into_iter().map(cut).collect())
}

pub(super) fn ranges(
    text: impl Read,
    rules: &Lines,
    lines_per_map: u64,
) -> Result<Vec<Range<u64>>> {
    let mut lines = SplitLines::open(text, Extent::whole(), rules.delimiter())?;
    let (mut ranges, mut count) = (Vec::<Range<u64>>::new(), 0);
    while lines.advance()? {
        match ranges.last_mut() {
            Some(range) if count % lines_per_map > 0 => range.end = lines.span().end,
            _ => ranges.push(lines.span()),
        }
        count += 1;
        check_count(ranges.len())?;
    }
    Ok(ranges)
}
