//! An attempt's files.

use anyhow::Result;
use howdah_hdfs_client::BlockingWriter;

use super::Attempt;
use crate::counters::Counter;
use crate::ids::Kind;
use crate::io::{OutputFolder, Part, StoredFile};

/// The attempt's main output.
pub fn create_part<'a>(attempt: &'a Attempt<'_>) -> Result<Part<'a>> {
    let (job, task) = (&attempt.worker.job, attempt.id.task);
    let counter = match task.kind {
        Kind::Map => Counter::MapOutputRecords,
        Kind::Reduce => Counter::ReduceOutputRecords,
    };
    let name = job.program.api().part_file(task);
    Part::create(attempt, &job.output_format, name, counter, attempt.progress)
}

impl OutputFolder for Attempt<'_> {
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>> {
        self.create_file(name)
    }
}

impl StoredFile for BlockingWriter {
    fn close(self: Box<Self>) -> Result<u64> {
        let length = self.position();
        BlockingWriter::close(*self)?;
        Ok(length)
    }
}
