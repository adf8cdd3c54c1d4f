//! What a mapper or reducer can ask of the attempt that runs it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use howdah_config::Configuration;

use super::job::Format;
use super::output::{Shape, Side};
use crate::io::Outputs;
use crate::programs::Hdfs;
use crate::progress::Progress;

/// Makes the files of [`Output::emit_named`](super::Output::emit_named).
pub(super) trait Sides: Sync {
    fn open(
        &self,
        name: &str,
        format: Format,
        shape: Shape,
        conf: &Configuration,
    ) -> Result<Side<'_>>;
}

impl Sides for Outputs<'_> {
    fn open(
        &self,
        name: &str,
        format: Format,
        shape: Shape,
        conf: &Configuration,
    ) -> Result<Side<'_>> {
        let sink = self.named(name, &format.for_files(conf, shape)?)?;
        Ok(Side { sink: Box::new(sink), form: format.form(), format, shape })
    }
}

/// One attempt at a map or reduce task.
pub struct Task<'a> {
    pub(super) conf: Configuration,
    pub(super) progress: &'a Progress,
    /// The distributed cache, by name.
    pub(super) files: Vec<(String, PathBuf)>,
    pub(super) hdfs: Option<Hdfs<'a>>,
    pub(super) sides: Option<&'a dyn Sides>,
}

impl<'a> Task<'a> {
    /// A property of the job, or of the attempt, such as `mapreduce.task.partition`.
    pub fn property(&self, key: &str) -> Option<String> {
        self.conf.get(key)
    }

    /// Every property.
    pub fn configuration(&self) -> &Configuration {
        &self.conf
    }

    /// A property that must be set and must parse.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        Ok(self.conf.parse_required(key)?)
    }

    /// Where a file or unpacked archive that was sent with the job is.
    pub fn file(&self, name: &str) -> Result<&Path> {
        let found = self.files.iter().find(|(known, _)| known == name);
        Ok(&found.with_context(|| format!("no file named {name} is at hand"))?.1)
    }

    /// Adds to one of the job's own counters. Only attempts that succeed count in the end.
    pub fn count(&self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.keep_alive();
        self.progress.counters.lock().add_user(group, name, amount)
    }

    /// Says what the attempt is doing. It is shown if the attempt fails.
    pub fn set_status(&self, status: &str) {
        self.keep_alive();
        self.progress.set_status(status);
    }

    /// For a map whose input says nothing of how far it is, as with [`super::Source::numbers`].
    pub fn set_progress(&self, done: u64, total: u64) {
        self.progress.set(0.0..1.0, done, total);
    }

    /// Holds off `mapreduce.task.timeout` during long work on one record.
    pub fn keep_alive(&self) {
        self.progress.note_activity();
    }

    /// The cluster's file system. What an attempt writes there stays even if the attempt fails.
    pub fn hdfs(&self) -> Result<Hdfs<'a>> {
        self.hdfs.context("there is no HDFS without a cluster")
    }

    pub(super) fn open_side(&self, name: &str, format: Format, shape: Shape) -> Result<Side<'a>> {
        self.sides.context("there is no output folder")?.open(name, format, shape, &self.conf)
    }
}
