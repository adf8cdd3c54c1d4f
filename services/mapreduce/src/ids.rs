//! Tasks, their attempts and their two kinds.

use std::ops::{Index, IndexMut};

pub use howdah_job_history::{AttemptId, Kind, TaskId};
use serde::{Deserialize, Serialize};

/// One value for a job's maps and one for its reducers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByKind<T> {
    pub map: T,
    pub reduce: T,
}

impl<T> ByKind<T> {
    pub fn from_fn(mut value: impl FnMut(Kind) -> T) -> Self {
        Self { map: value(Kind::Map), reduce: value(Kind::Reduce) }
    }
}

impl<T> Index<Kind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Map => &self.map,
            Kind::Reduce => &self.reduce,
        }
    }
}

impl<T> IndexMut<Kind> for ByKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Map => &mut self.map,
            Kind::Reduce => &mut self.reduce,
        }
    }
}
