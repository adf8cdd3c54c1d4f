//! Makes the log's records durable, and removes the segments that are no longer needed.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::log::Record;
use super::segments::Segments;
use super::types::{LogId, Vote};
use crate::codec::encode;
use crate::metrics::METRICS;
use crate::store::{Claim, Reserve, final_error, is_full};

const MAX_QUEUED_WRITES: usize = 256;
const FULL_DISK_RETRY: Duration = Duration::from_millis(200);

/// What the writer must know of the records on disk in order to remove old segments.
#[derive(Default)]
pub struct Summary {
    vote: Option<Vote>,
    purged: Option<LogId>,
    highest_index_by_segment: BTreeMap<u64, u64>,
}

impl Summary {
    pub fn note(&mut self, segment: u64, record: &Record) {
        match record {
            Record::Entry(entry) => {
                let highest = self.highest_index_by_segment.entry(segment).or_default();
                *highest = entry.log_id.index.max(*highest);
            }
            Record::Vote(vote) => self.vote = Some(*vote),
            Record::Purge(log_id) => self.purged = self.purged.max(Some(*log_id)),
            Record::TruncateFrom(_) => {}
        }
    }
}

pub struct Writer {
    segments: Segments,
    summary: Summary,
    reserve: Arc<Reserve>,
    segment_bytes: u64,
    /// After a failed sync, nothing more may be acknowledged.
    has_failed: bool,
}

impl Writer {
    pub fn new(
        segments: Segments,
        summary: Summary,
        reserve: Arc<Reserve>,
        segment_bytes: u64,
    ) -> Self {
        Self { segments, summary, reserve, segment_bytes, has_failed: false }
    }

    /// If the error [`is_full`], the same records may be tried again.
    pub fn write(&mut self, records: &[Record]) -> io::Result<()> {
        if self.has_failed {
            return Err(stopped());
        }
        let _timer = METRICS.log_write_seconds.start_timer();
        let written = self.reserve.clone().supply(Claim::Log, || self.write_frame(records));
        written.inspect_err(|error| self.has_failed = !is_full(error))
    }

    fn write_frame(&mut self, records: &[Record]) -> io::Result<()> {
        // Only whole segments can be removed, so they are small while space is short.
        let segment_bytes = match self.reserve.is_tight() {
            true => self.segment_bytes.min(self.reserve.whole_bytes() / 16),
            false => self.segment_bytes,
        };
        if self.segments.newest_bytes() >= segment_bytes {
            self.segments.roll()?;
        }
        // Each segment repeats these, so that the ones before it can go.
        let Summary { vote, purged, .. } = self.summary;
        let repeated = [vote.map(Record::Vote), purged.map(Record::Purge)];
        let repeated = repeated.iter().flatten().filter(|_| self.segments.newest_bytes() == 0);
        let payload = encode(&repeated.chain(records).collect::<Vec<_>>());
        self.segments.append(&payload, segment_bytes / 16)?;
        records.iter().for_each(|record| self.summary.note(self.segments.newest(), record));
        self.remove_purged_segments().map_err(final_error)
    }

    fn remove_purged_segments(&mut self) -> io::Result<()> {
        let Some(purged) = self.summary.purged else { return Ok(()) };
        let highest_indexes = &mut self.summary.highest_index_by_segment;
        while self.segments.oldest() < self.segments.newest() {
            let oldest = self.segments.oldest();
            if highest_indexes.get(&oldest).is_some_and(|highest| *highest > purged.index) {
                break;
            }
            highest_indexes.remove(&oldest);
            self.segments.remove_oldest()?;
        }
        Ok(())
    }
}

pub fn stopped() -> io::Error {
    io::Error::other("the Raft log stopped after a disk error")
}

/// Which thread waits for the disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Syncing {
    /// For a voter that must go on replicating and sending heartbeats meanwhile.
    Aside,
    /// For a lone voter, which has nothing else to do and saves two thread wake-ups on each commit.
    InPlace,
}

pub struct Write {
    records: Vec<Record>,
    done: Box<dyn FnOnce(io::Result<()>) + Send>,
}

type SharedWriter = Arc<Mutex<Writer>>;

#[derive(Clone)]
pub enum Sink {
    Queue(mpsc::Sender<Write>),
    InPlace(SharedWriter),
}

impl Sink {
    pub fn start(writer: Writer, syncing: Syncing) -> io::Result<Self> {
        let writer = Arc::new(Mutex::new(writer));
        if syncing == Syncing::InPlace {
            return Ok(Self::InPlace(writer));
        }
        let (writes, queue) = mpsc::channel(MAX_QUEUED_WRITES);
        if howdah_host::is_simulated() {
            tokio::spawn(drain(writer, queue));
        } else {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let thread = std::thread::Builder::new().name("raft-log".into());
            thread.spawn(move || runtime.block_on(drain(writer, queue)))?;
        }
        Ok(Self::Queue(writes))
    }

    /// `done` runs when the records are durable.
    pub async fn send(
        &self,
        records: Vec<Record>,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        match self {
            Self::InPlace(writer) => done(write_patiently(writer, &records, || true).await),
            Self::Queue(writes) => {
                let write = Write { records, done: Box::new(done) };
                writes.send(write).await.map_err(|_| stopped())?;
            }
        }
        Ok(())
    }
}

/// Syncs once for all the writes that are waiting.
async fn drain(writer: SharedWriter, mut queue: mpsc::Receiver<Write>) {
    let mut writes = Vec::new();
    while queue.recv_many(&mut writes, MAX_QUEUED_WRITES).await > 0 {
        let records: Vec<_> = writes.iter_mut().flat_map(|write| write.records.drain(..)).collect();
        let result = write_patiently(&writer, &records, || !queue.is_closed()).await;
        for write in writes.drain(..) {
            (write.done)(match &result {
                Ok(()) => Ok(()),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            });
        }
    }
}

/// Waits for space if even the reserve is used up, since Raft stops at any error.
async fn write_patiently(
    writer: &SharedWriter,
    records: &[Record],
    is_wanted: impl Fn() -> bool,
) -> io::Result<()> {
    loop {
        let result = if howdah_host::is_simulated() {
            // This is what makes a sync take simulated time.
            let (writer, records) = (writer.clone(), records.to_vec());
            howdah_host::spawn_blocking(move || writer.lock().write(&records)).await?
        } else {
            writer.lock().write(records)
        };
        if !result.as_ref().is_err_and(is_full) {
            return result;
        }
        tokio::time::sleep(FULL_DISK_RETRY).await;
        if !is_wanted() {
            writer.lock().has_failed = true;
        }
    }
}
