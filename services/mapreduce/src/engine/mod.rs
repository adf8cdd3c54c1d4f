//! Sorting, spilling and merging of records, in bounded memory. Keys and values are plain bytes.
//! Keys order as unsigned bytes, or else travel in an `envelope` under a sort key that does.
//! Records with equal keys keep the order in which they came.
//!
//! A map's records go into a [`Collector`], which sorts them by partition and key and writes one
//! [`Run`] for each reducer. A reducer gives its runs to [`Merger::open`] and reads the result
//! through [`Groups`].

mod buffer;
mod collector;
mod envelope;
mod groups;
mod merge;
mod radix;
mod record;
mod routing;
mod run;
#[cfg(test)]
mod tests;

use anyhow::Result;

pub use collector::{Collector, Combiner, SortLimits};
pub use groups::Groups;
pub use merge::{Merge, Merger};
#[cfg(fuzzing)]
pub use run::RunWriter;
pub use run::{Run, ScratchFile};

/// Takes records.
pub trait Sink: Send {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()>;

    /// For a program that chooses partitions itself. Only a [`Collector`] has any.
    fn emit_to(&mut self, _partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        self.emit(key, value)
    }
}

/// A cursor over records in key order. It starts before the first one.
pub trait Records {
    /// Moves to the next record, or returns false if there is none.
    fn advance(&mut self) -> Result<bool>;

    /// The key and value that the last successful `advance` moved to.
    fn current(&self) -> (&[u8], &[u8]);
}

/// Turns groups of records into other records: a reducer or a combiner.
pub trait Reducer: Sync {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()>;
}
