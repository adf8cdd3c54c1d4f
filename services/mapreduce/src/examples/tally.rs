//! What jobs share whose maps make up their own work and report a few named figures.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};

use super::arguments::usage;
use crate::api::{Cluster, Job, Output, Plan, Reducer, Source, Task, Values};
use crate::client::log;
use crate::settings::MAX_TASKS;

/// A job in which each map's one record has the map's number as its key.
pub fn job(plan: Plan, maps: u32, output: &str) -> Result<Job> {
    if !(1..=MAX_TASKS).contains(&maps) {
        return Err(usage(format!("there must be 1 to {MAX_TASKS} maps")));
    }
    let job =
        Job::new(plan, output).input(Source::numbers((0..maps.into()).map(|map| map..map + 1)));
    // A second attempt beside the first would work on the same files, and skew any timing.
    Ok(job
        .reducers(1)
        .property("mapreduce.map.speculative", false)
        .property("mapreduce.output.fileoutputformat.compress", false)
        .property("mapreduce.output.textoutputformat.separator", "\t"))
}

/// Rounded up, so that nothing takes no time.
pub fn millis(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1000.0).ceil()
}

/// Adds up each figure, or takes the least or greatest if its name starts with `min:` or `max:`.
pub struct Accumulate;

impl Reducer for Accumulate {
    type Key = String;
    type Value = f64;
    type OutKey = String;
    type OutValue = String;

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn reduce(
        &mut self,
        name: String,
        values: Values<'_, String, f64>,
        output: &mut Output<'_, String, String>,
    ) -> Result<()> {
        let figure = match name.split_once(':') {
            Some(("min", _)) => values.fold(f64::INFINITY, f64::min),
            Some(("max", _)) => values.fold(f64::NEG_INFINITY, f64::max),
            _ => values.sum(),
        };
        output.emit(name, figure.to_string())
    }
}

/// The figures in a job's output.
pub struct Tally(BTreeMap<String, String>);

impl Tally {
    pub fn read(cluster: &Cluster, folder: &str) -> Result<Self> {
        let hdfs = cluster.hdfs();
        let text = hdfs.runtime.block_on(async {
            let mut text = Vec::new();
            for file in hdfs.fs.list(&howdah_hdfs_client::Path::new(folder)?).await? {
                if file.path.name().starts_with("part-") {
                    text.extend_from_slice(&hdfs.fs.read(&file.path).await?);
                }
            }
            anyhow::Ok(String::from_utf8(text)?)
        })?;
        let figures = text.lines().filter_map(|line| line.split_once('\t'));
        Ok(Self(figures.map(|(name, figure)| (name.to_owned(), figure.to_owned())).collect()))
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<T> {
        let figure = self.0.get(name).and_then(|figure| figure.parse().ok());
        figure.with_context(|| format!("the job's output has no figure {name}"))
    }
}

/// Logs the lines, and appends them to a local file.
pub fn report(source: &str, lines: &[String], path: &str) -> Result<()> {
    lines.iter().for_each(|line| log(source, line));
    let file = File::options().create(true).append(true).open(path);
    let written = file.and_then(|mut file| writeln!(file, "{}", lines.join("\n")));
    written.with_context(|| format!("cannot write {path}"))
}
