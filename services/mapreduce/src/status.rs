//! What a master knows of its job: the totals that it reports, and a record of each attempt.

use std::collections::VecDeque;

use howdah_job_history::State;
use serde::{Deserialize, Serialize};

use crate::counters::Counters;
use crate::ids::{AttemptId, ByKind};

/// What the master tells the job's watchers, by way of the ResourceManager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The absolute path of the output folder.
    pub output: String,
    pub tasks: ByKind<TaskTotals>,
    /// The latest failed attempts, oldest first.
    pub failures: VecDeque<Failure>,
    /// While the job runs, these include what its running attempts have counted so far.
    pub counters: Counters,
}

/// How far a job's maps are, or its reducers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskTotals {
    pub total: u32,
    pub done: u32,
    /// Attempts, so a task with a backup counts twice.
    pub running: u32,
    /// From 0 to 1.
    pub progress: f32,
}

impl TaskTotals {
    /// Rounded down, and 100 only once every task is done.
    pub fn percent(&self) -> u8 {
        let most = if self.done == self.total { 100 } else { 99 };
        ((self.progress * 100.0) as u8).min(most)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub attempt: AttemptId,
    pub diagnostics: String,
}

/// All that there is to tell of a job that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub status: Status,
    /// In the order of their ids, so the attempts of one task are together.
    pub attempts: Vec<AttemptRecord>,
}

/// Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub id: AttemptId,
    pub node: NodeName,
    /// Only for a map.
    pub locality: Option<Locality>,
    pub started_ms: u64,
    /// Equal to `started_ms` if nobody saw it end.
    pub ended_ms: u64,
    /// A map that succeeded becomes failed if its output cannot be fetched, and killed if its node
    /// is lost.
    pub state: State,
    pub diagnostics: String,
    pub counters: Counters,
    /// What it wrote for the output folder. `None` unless it ran to its end.
    pub files: Option<Vec<OutputFile>>,
}

/// One life of one NodeManager. Map output does not outlast it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeName {
    pub host: String,
    pub port: u32,
    pub incarnation: u64,
}

/// How near a map ran to its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Locality {
    Host,
    Rack,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFile {
    /// Relative to the output folder.
    pub name: String,
    /// Identifies the file wherever an interrupted commit has left it.
    pub inode: u64,
}
