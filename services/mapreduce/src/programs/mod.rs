//! What a job computes. The rest of the crate knows programs only through [`Functions`].

pub mod streaming;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use howdah_hdfs_client::FileSystem;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::api::Stages;
use crate::engine::{Combiner, Reducer, Sink};
use crate::examples::Example;
use crate::ids::TaskId;
use crate::io::{Input, Outputs};
use crate::job::ShippedFile;
use crate::progress::Progress;
use crate::storage::Storage;

/// A program's map, combine and reduce functions, ready for one attempt.
pub trait Functions: Reducer {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()>;

    fn combiner(&self) -> Option<Combiner<'_>> {
        None
    }
}

/// What an attempt offers to its program.
pub struct Surroundings<'a> {
    pub progress: &'a Progress,
    /// Whether a map's records go straight into a part file.
    pub is_map_only: bool,
    /// Empty, and deleted when the attempt ends.
    pub folder: &'a Path,
    /// These are in the current folder.
    pub files: &'a [ShippedFile],
    /// The job's properties and the attempt's.
    pub properties: BTreeMap<String, String>,
    /// Absent in unit tests.
    pub hdfs: Option<Hdfs<'a>>,
    /// For files beside the part file. Absent in unit tests.
    pub outputs: Option<&'a Outputs<'a>>,
}

/// The file system, and the runtime on which a task's thread waits for its calls.
#[derive(Clone, Copy)]
pub struct Hdfs<'a> {
    pub fs: &'a FileSystem,
    /// Also reaches `s3a://` paths.
    pub storage: &'a Storage,
    pub runtime: &'a Handle,
}

impl<'a> Hdfs<'a> {
    pub(crate) fn new(storage: &'a Storage, runtime: &'a Handle) -> Self {
        Self { fs: storage.fs(), storage, runtime }
    }
}

impl<'a> Surroundings<'a> {
    /// With no cluster, files or properties.
    #[cfg(test)]
    pub fn bare(progress: &'a Progress, folder: &'a Path) -> Self {
        Self {
            progress,
            is_map_only: false,
            folder,
            files: &[],
            properties: BTreeMap::new(),
            hdfs: None,
            outputs: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    /// An example that works on the engine's bytes.
    Example(Example),
    Streaming(Box<streaming::Commands>),
    /// A job written against [`crate::api`].
    Rust(Box<Stages>),
}

impl Program {
    pub fn load<'a>(&'a self, surroundings: Surroundings<'a>) -> Result<Box<dyn Functions + 'a>> {
        match self {
            Self::Example(example) => example.load(surroundings),
            Self::Streaming(commands) => Ok(Box::new(commands.load(surroundings)?)),
            Self::Rust(stages) => stages.load(surroundings),
        }
    }

    /// The shipped file that workers run in place of `howdah`.
    pub fn executable(&self) -> Option<&str> {
        match self {
            Self::Rust(stages) => stages.executable(),
            Self::Example(_) | Self::Streaming(_) => None,
        }
    }

    /// Hadoop's two Java APIs cut splits and name part files differently. Streaming is written
    /// against the older one, and the examples against the newer.
    pub fn api(&self) -> Api {
        match self {
            Self::Example(_) | Self::Rust(_) => Api::MapReduce,
            Self::Streaming(_) => Api::MapRed,
        }
    }
}

/// Named after their Java packages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    MapRed,
    MapReduce,
}

impl Api {
    pub fn part_file(self, task: TaskId) -> String {
        match self {
            Self::MapRed => format!("part-{:05}", task.index),
            Self::MapReduce => format!("part-{}-{:05}", task.kind.letter(), task.index),
        }
    }
}
