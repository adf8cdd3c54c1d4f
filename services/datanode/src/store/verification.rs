//! Checking a whole replica against its checksums, and acting on the result.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::index::{Entry, Search};
use super::replica_file::Access;
use super::{BlockId, Error, Pool, ReplicaReader, Result, Stamp, VolumeId};
use crate::metrics::METRICS;

/// A check under way. It reads the device, since a sound copy in memory would hide a bad one there.
pub struct Verification {
    pool: Arc<Pool>,
    replica: ReplicaReader,
    unread: Range<u64>,
    checksums: Vec<u8>,
    data: Vec<u8>,
}

impl Pool {
    /// A replica whose file is gone, cut short or mislabelled is announced as such here already.
    pub fn begin_verification(self: &Arc<Self>, block: BlockId) -> Result<Verification> {
        let replica = self.open_reader(block, Stamp(0), Access::Uncached)?;
        let (unread, checksums, data) = (0..replica.length(), Vec::new(), Vec::new());
        Ok(Verification { pool: self.clone(), replica, unread, checksums, data })
    }

    /// Verifies a replica in one go.
    pub(super) fn verify(self: &Arc<Self>, block: BlockId) -> Result<()> {
        let mut verification = self.begin_verification(block)?;
        while verification.step()?.is_some() {}
        Ok(())
    }

    /// Announces as absent the replicas whose files have gone from `volume`. It reads only folders,
    /// so it finds those long before the scrubber would.
    pub fn take_stock(&self, volume: VolumeId) -> io::Result<()> {
        let present = self.shards(volume).blocks()?;
        let mut next = Some(BlockId(0));
        while let Some(first) = next {
            let search = self.index.lock().first_on(volume, first..=BlockId(u64::MAX));
            next = match search {
                Search::Found { block, .. } => {
                    if present.binary_search(&block).is_err() {
                        // It may have been made or renamed during the listing. Opening it settles that.
                        let locked = self.lock(block);
                        _ = locked.entry().map(|entry| locked.open(&entry, Access::Cached));
                    }
                    block.0.checked_add(1).map(BlockId)
                }
                Search::ResumeAt(block) => Some(block),
                Search::Exhausted => None,
            };
        }
        Ok(())
    }

    /// Deals with one file that a start found beside a better one of the same block, and says
    /// whether there was any. A file is removed only once its rival has been verified.
    pub fn resolve_duplicate(self: &Arc<Self>) -> bool {
        let Some((block, duplicate)) = self.duplicates.lock().pop() else { return false };
        let rival = self.lock(block).entry();
        let is_sound = self.verify(block).is_ok();

        let locked = self.lock(block);
        let current = locked.entry();
        let is_unchanged =
            |current: &Entry| rival.is_some_and(|rival| rival.is_same_version(current));
        match current {
            _ if !self.volume(duplicate.volume).works() => {}
            Some(current) if current.is_same_file(&duplicate) => {}
            Some(current) if current.rank() >= duplicate.rank() => {
                if is_sound && is_unchanged(&current) {
                    self.discard(duplicate.volume, block, duplicate.file_kind());
                }
            }
            outranked => {
                outranked.iter().for_each(Entry::stop_writer);
                if locked.publish(duplicate).is_ok() {
                    self.duplicates.lock().extend(outranked.map(|entry| (block, entry)));
                }
            }
        }
        true
    }
}

impl Verification {
    /// The stamp and the length of what is being read, if that is finalized and the pool still has
    /// it and means to keep it. Does not block.
    pub fn version(&self) -> Option<(Stamp, u64)> {
        let (replica, index) = (&self.replica, self.pool.index.lock());
        let version = (replica.stamp(), replica.length());
        let held = index.get(replica.block()).filter(|entry| entry.is_finalized())?;
        let is_kept =
            (held.stamp, held.length) == version && !index.doomed.contains(&replica.block());
        is_kept.then_some(version)
    }

    /// Verifies the next few chunks and returns their size, or `None` once the replica has passed.
    /// Damage marks it corrupt.
    pub fn step(&mut self) -> Result<Option<u64>> {
        let Some(span) = self.replica.spans(self.unread.clone()).next() else {
            return self.conclude().map(|()| None);
        };
        self.replica.read_verified(span.clone(), &mut self.checksums, &mut self.data)?;
        self.unread.start = span.end;
        METRICS.verified_bytes.inc_by(span.end - span.start);
        Ok(Some(span.end - span.start))
    }

    /// A replica that was marked corrupt and passes was the victim of a passing fault. That may
    /// have been a failed sync, after which a file can read well and not be on disk. So it counts
    /// as sound only once it has been written anew.
    fn conclude(&self) -> Result<()> {
        let replica = &self.replica;
        if !replica.is_corrupt() {
            return Ok(());
        }
        if !replica.has_finalized_header() {
            return Err(Error::Corrupt("it failed while it was being written".into()));
        }
        self.pool.rewrite(replica, replica.block(), replica.stamp(), replica.length())?;
        tracing::info!(block = %replica.block(), "a replica that had failed is sound again");
        Ok(())
    }
}
