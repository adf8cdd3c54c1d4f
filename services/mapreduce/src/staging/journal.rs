//! What a master tells its successors: the record of each attempt, again whenever it changes.
//!
//! A journal is a series of sealed frames, each a batch of records. Losing its end costs only work
//! that must be done again, so a reader keeps what comes before the first torn or damaged frame.

use std::collections::BTreeMap;

use anyhow::Result;
use howdah_hdfs_client::Writer;

use super::{Staging, within_existing_folder};
use crate::status::AttemptRecord;
use crate::{encoding, protocol};

const PREFIX: &str = "journal-";

/// A file that cannot be written is left for a new one, this many times.
const MAX_FILES: u32 = 100;

pub struct Journal {
    staging: Staging,
    master_number: u32,
    files_begun: u32,
    writer: Option<Writer>,
    unwritten: Vec<u8>,
}

impl Journal {
    /// Nothing is created until there is something to write.
    pub fn new(staging: Staging, master_number: u32) -> Self {
        Self { staging, master_number, files_begun: 0, writer: None, unwritten: Vec::new() }
    }

    /// The job goes on after an error, and the next call writes these records too.
    pub async fn append(&mut self, records: &[AttemptRecord]) {
        if self.writer.is_none() && self.files_begun == MAX_FILES {
            return;
        }
        if !records.is_empty() {
            self.unwritten.extend(protocol::frame(&records));
        }
        if !self.unwritten.is_empty()
            && let Err(error) = self.flush().await
        {
            tracing::warn!("cannot write the journal: {error:#}");
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                self.files_begun += 1;
                let name = format!("{PREFIX}{:010}-{:03}", self.master_number, self.files_begun);
                let path = self.staging.folder.join(&name);
                self.staging.fs.create(&path, &within_existing_folder()).await?
            }
        };
        writer.write(&self.unwritten).await?;
        writer.hflush().await?;
        self.unwritten.clear();
        self.writer = Some(writer);
        Ok(())
    }
}

impl Staging {
    /// The latest record of each attempt of every master so far, in the order of their ids.
    pub async fn read_journals(&self) -> Result<Vec<AttemptRecord>> {
        let mut latest = BTreeMap::new();
        for path in self.entries(PREFIX).await? {
            match self.fs.read(&path).await {
                Ok(bytes) => latest.extend(records(&bytes).map(|record| (record.id, record))),
                Err(error) => tracing::warn!(%path, %error, "cannot read a journal"),
            }
        }
        Ok(latest.into_values().collect())
    }
}

pub fn records(mut journal: &[u8]) -> impl Iterator<Item = AttemptRecord> {
    let batches = std::iter::from_fn(move || {
        let (length, rest) = journal.split_first_chunk()?;
        let (frame, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        journal = rest;
        encoding::decode::<Vec<AttemptRecord>>(frame).ok()
    });
    batches.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::attempt_record;

    #[test]
    fn a_torn_or_damaged_journal_gives_the_batches_before_the_fault() {
        let batches = [0, 1, 2].map(|number| [attempt_record(number)]);
        let journal = batches.each_ref().map(|batch| protocol::frame(&&batch[..])).concat();
        assert!(records(&journal).eq(batches.concat()));
        for place in 0..journal.len() {
            let whole = batches[..place / (journal.len() / 3)].concat();
            assert!(records(&journal[..place]).eq(whole.clone()), "cut at {place}");
            let mut damaged = journal.clone();
            damaged[place] ^= 0x10;
            assert!(records(&damaged).eq(whole), "damaged at {place}");
        }
    }
}
