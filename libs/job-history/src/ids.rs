//! Tasks and their attempts, and Hadoop's names for them.

use std::fmt;

use howdah_yarn_wire::ApplicationId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Map,
    Reduce,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Map, Self::Reduce];

    pub fn letter(self) -> char {
        match self {
            Self::Map => 'm',
            Self::Reduce => 'r',
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Map => "map",
            Self::Reduce => "reduce",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub kind: Kind,
    pub index: u32,
}

impl TaskId {
    /// Such as `task_1700000000000_0001_m_000003`.
    pub fn name(self, job: ApplicationId) -> String {
        format!("task_{}", self.digits(job))
    }

    fn digits(self, job: ApplicationId) -> String {
        let ApplicationId { cluster_timestamp, sequence } = job;
        format!("{cluster_timestamp}_{sequence:04}_{}_{:06}", self.kind.letter(), self.index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub task: TaskId,
    pub number: u32,
}

impl AttemptId {
    /// Each master numbers attempts from its own multiple of this, so that no name is used twice.
    pub const NUMBERS_PER_MASTER: u32 = 1000;

    /// Such as `attempt_1700000000000_0001_m_000003_0`.
    pub fn name(self, job: ApplicationId) -> String {
        format!("attempt_{}_{}", self.task.digits(job), self.number)
    }
}
