//! MapReduce jobs in Rust. `docs/rust-jobs.md` is the guide, and `examples/rust-job` a whole crate.
//!
//! - A [`Mapper`] and a [`Reducer`] hold a job's code. Their keys and values are [`Data`].
//! - A [`Plan`] names them, and says how keys are partitioned and grouped between them.
//! - A [`Job`] adds inputs, an output folder and properties to a plan, and a [`Cluster`] runs it.
//! - A [`Trial`] runs a plan on a few records with no cluster, for unit tests.
//!
//! [`main`] makes one executable both the client and the worker: it sends itself along with each
//! job, and finds the job's plan again by its name.

mod cluster;
mod data;
mod entry;
mod job;
mod output;
mod plan;
mod record;
pub(crate) mod stages;
mod task;
#[cfg(test)]
mod tests;
mod trial;
mod tuples;

pub use anyhow::Result;
pub use howdah_hdfs_client as hdfs;

pub(crate) use self::cluster::reducers;
pub use self::cluster::{Cluster, Counters};
pub use self::data::{Data, Descending, Encode, Key, Serde};
pub use self::entry::main;
pub use self::job::{Format, Job, Source};
pub use self::output::Output;
pub use self::plan::{Mapped, Plan, Sum};
pub use self::record::{Record, Values};
pub(crate) use self::stages::Stages;
pub use self::task::Task;
pub use self::trial::{Outcome, Trial};
pub use self::tuples::Tuple;
pub use crate::programs::Hdfs;
pub use crate::storage::Storage;

/// Turns input records into keys and values. Each map attempt has one of its own.
///
/// An error or a panic in any method fails the attempt, and the client prints its message.
pub trait Mapper: Sized + 'static {
    type Key: Key;
    type Value: Data;

    /// Runs before the first record.
    fn setup(task: &Task<'_>) -> Result<Self>;

    fn map(
        &mut self,
        record: Record<'_>,
        output: &mut Output<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Runs after the last record.
    fn cleanup(self, _output: &mut Output<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// Turns each key and its values into output records. Keys come in ascending order.
///
/// As a combiner it runs any number of times, on parts of one map's output, and must write its keys
/// in the order in which it reads them.
pub trait Reducer: Sized + 'static {
    type Key: Key;
    type Value: Data;
    type OutKey: Data;
    type OutValue: Data;

    /// Runs before the first key.
    fn setup(task: &Task<'_>) -> Result<Self>;

    /// Values that are left unread are skipped.
    fn reduce(
        &mut self,
        key: Self::Key,
        values: Values<'_, Self::Key, Self::Value>,
        output: &mut Output<'_, Self::OutKey, Self::OutValue>,
    ) -> Result<()>;

    /// Runs after the last key.
    fn cleanup(self, _output: &mut Output<'_, Self::OutKey, Self::OutValue>) -> Result<()> {
        Ok(())
    }
}
