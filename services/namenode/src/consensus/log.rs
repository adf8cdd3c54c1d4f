//! The Raft log: held in memory, and written to [`segments`].

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use howdah_host::Disk;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::log_writer::{Sink, Summary, stopped};
use super::segments::{self, Scan};
use super::types::{Entry, LogId, Types, Vote};
use crate::codec::{damaged, decode};

/// One replication message takes entries until it is this large.
const REPLICATION_BATCH_BYTES: usize = 2 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub enum Record {
    Entry(Entry),
    Vote(Vote),
    TruncateFrom(u64),
    Purge(LogId),
}

impl Record {
    /// Whoever uses an index counts on from it, which must not overflow.
    fn check_index(&self) -> io::Result<()> {
        match self {
            Self::Entry(Entry { log_id, .. }) | Self::Purge(log_id)
                if log_id.index > u64::MAX / 2 =>
            {
                Err(damaged(format!("the Raft log names the impossible entry {}", log_id.index)))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct Contents {
    pub entries: BTreeMap<u64, Entry>,
    entry_bytes: usize,
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
}

/// Reads all that can be read of a log. The scan says whether that is all of it.
pub fn read(disk: &dyn Disk, folder: &Path) -> io::Result<(Contents, Summary, Scan)> {
    let (mut contents, mut summary) = (Contents::default(), Summary::default());
    let mut scan = segments::scan(disk, folder, |segment, frame| {
        for record in decode::<Vec<Record>>(frame)? {
            record.check_index()?;
            summary.note(segment, &record);
            contents.apply(record);
        }
        Ok(())
    })?;
    scan.damage = scan.damage.or(contents.check_has_no_gap().err());
    Ok((contents, summary, scan))
}

impl Contents {
    pub fn last(&self) -> Option<LogId> {
        self.entries.values().next_back().map(|entry| entry.log_id).or(self.purged)
    }

    fn apply(&mut self, record: Record) {
        let dropped = match record {
            Record::Vote(vote) => return self.vote = Some(vote),
            Record::Entry(entry) => {
                self.entry_bytes += size_of(&entry);
                let replaced = self.entries.insert(entry.log_id.index, entry);
                return self.entry_bytes -= replaced.as_ref().map_or(0, size_of);
            }
            Record::TruncateFrom(index) => self.entries.split_off(&index),
            Record::Purge(log_id) => {
                self.purged = self.purged.max(Some(log_id));
                let kept = self.entries.split_off(&(log_id.index + 1));
                std::mem::replace(&mut self.entries, kept)
            }
        };
        self.entry_bytes -= dropped.values().map(size_of).sum::<usize>();
    }

    fn check_has_no_gap(&self) -> io::Result<()> {
        let expected = self.purged.next_index()..;
        match expected.zip(self.entries.keys()).find(|(expected, index)| expected != *index) {
            Some((missing, _)) => Err(damaged(format!("the Raft log lacks entry {missing}"))),
            None => Ok(()),
        }
    }
}

/// Roughly the memory that an entry takes.
fn size_of(entry: &Entry) -> usize {
    let changes = match &entry.payload {
        EntryPayload::Normal(decision) => decision.changes.len(),
        _ => 0,
    };
    2 * std::mem::size_of::<Entry>() + changes
}

#[derive(Clone)]
pub struct Log {
    contents: Arc<RwLock<Contents>>,
    sink: Sink,
}

impl Log {
    pub fn new(contents: Contents, sink: Sink) -> Self {
        Self { contents: Arc::new(RwLock::new(contents)), sink }
    }

    pub fn last(&self) -> Option<LogId> {
        self.contents.read().last()
    }

    /// Once the log holds twice `keep_bytes`, the index to purge through so that it holds that much.
    pub fn purge_point(&self, keep_bytes: usize) -> Option<u64> {
        let contents = self.contents.read();
        if contents.entry_bytes < 2 * keep_bytes {
            return None;
        }
        let mut kept = 0;
        let last_dropped = contents.entries.values().rev().find(|entry| {
            kept += size_of(entry);
            kept > keep_bytes
        });
        last_dropped.map(|entry| entry.log_id.index)
    }

    /// Readers see the records at once, and `done` runs when they are durable.
    async fn submit(
        &self,
        records: Vec<Record>,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        records.iter().for_each(|record| self.contents.write().apply(record.clone()));
        self.sink.send(records, done).await
    }

    async fn write_durably(&self, record: Record) -> io::Result<()> {
        let (done, result) = oneshot::channel();
        self.submit(vec![record], |result| drop(done.send(result))).await?;
        result.await.map_err(|_| stopped())?
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let contents = self.contents.read();
        // Open-ended, because a map panics on a range that ends before it starts.
        let entries = contents.entries.range((range.start_bound(), std::ops::Bound::Unbounded));
        let entries = entries.take_while(|(index, _)| range.contains(index));
        Ok(entries.map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mut entries = self.try_get_log_entries(start..end).await?;
        let mut bytes = 0;
        entries.retain(|entry| {
            let has_room = bytes < REPLICATION_BATCH_BYTES;
            bytes += size_of(entry);
            has_room
        });
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.contents.read().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.read();
        Ok(LogState { last_purged_log_id: contents.purged, last_log_id: contents.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write_durably(Record::Vote(*vote)).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let records = entries.into_iter().map(Record::Entry).collect();
        self.submit(records, |result| flushed.io_completed(result)).await
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        self.write_durably(Record::TruncateFrom(last_kept.next_index())).await
    }

    async fn purge(&mut self, log_id: LogId) -> io::Result<()> {
        self.write_durably(Record::Purge(log_id)).await
    }
}
