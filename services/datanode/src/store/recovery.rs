//! Taking a replica from its writer: for an append, a rebuilt pipeline or a lease recovery.

use std::ops::RangeInclusive;
use std::sync::Arc;

use howdah_control::datanode::Fenced;
use tokio_util::sync::CancellationToken;

use super::index::Entry;
use super::names::FileKind;
use super::pool::{Locked, require_stamp};
use super::replica_file::{Access, ReplicaFile};
use super::{BlockId, Error, Pool, ReplicaWriter, Result, Stamp};

/// What a replica must be for someone to take it over, and the stamp that it then gets.
#[derive(Clone, Debug)]
pub struct Takeover {
    pub block: BlockId,
    pub oldest_stamp: Stamp,
    pub new_stamp: Stamp,
    pub lengths: RangeInclusive<u64>,
    pub only_finalized: bool,
}

impl Takeover {
    fn check(&self, entry: &Entry) -> Result<()> {
        let block = self.block;
        require_stamp(block, entry, self.oldest_stamp)?;
        if entry.stamp > self.new_stamp {
            return Err(Error::WrongStamp { block, found: entry.stamp, wanted: self.new_stamp });
        }
        if entry.is_corrupt() {
            return Err(Error::Corrupt("it has failed before".into()));
        }
        if self.only_finalized && !entry.is_finalized() {
            return Err(Error::NotFinalized(block));
        }
        if !self.lengths.contains(&entry.length) {
            let wanted = entry.length.min(*self.lengths.end()).max(*self.lengths.start());
            return Err(Error::WrongLength { block, found: entry.length, wanted });
        }
        Ok(())
    }
}

impl Pool {
    /// Restamps a replica for a new writer. Bytes beyond those acknowledged are kept: they were
    /// verified when they came, and the writer will send the same ones again.
    pub fn reopen(self: &Arc<Self>, takeover: &Takeover) -> Result<ReplicaWriter> {
        let locked = self.lock(takeover.block);
        // A writer that could add nothing would only leave the other nodes' replicas outdated.
        if let Some(entry) = locked.entry() {
            self.volume(entry.volume).claim(0)?;
        }
        let (entry, mut file) = self.seize(&locked, takeover)?;
        locked.watch(|| file.restate(takeover.new_stamp, entry.length, false))?;

        let lease = CancellationToken::new();
        let mut reopened =
            Entry::unfinished(entry.volume, takeover.new_stamp, file.end, lease.clone());
        if let Some(unfinished) = reopened.as_unfinished_mut() {
            unfinished.visible_length = entry.visible_length().max(*takeover.lengths.start());
        }
        locked.publish(reopened)?;
        Ok(ReplicaWriter::resume(self.clone(), entry.volume, file, lease))
    }

    /// Restamps a replica, cuts it to the least of the allowed lengths, and finalizes it.
    pub fn finalize(&self, takeover: &Takeover) -> Result<()> {
        let (block, length) = (takeover.block, *takeover.lengths.start());
        let locked = self.lock(block);
        // A repeat must change nothing, because some clients append without raising the stamp.
        let restamps = takeover.oldest_stamp < takeover.new_stamp;
        if let Some(entry) = locked.entry().filter(|entry| entry.stamp == takeover.new_stamp)
            && restamps
        {
            takeover.check(&entry)?;
            self.index.lock().announce(block);
            return entry.is_finalized().then_some(()).ok_or(Error::NotFinalized(block));
        }
        let (entry, mut file) = self.seize(&locked, takeover)?;
        locked.watch(|| file.restate(takeover.new_stamp, length, true))?;
        locked.settle(entry.volume, &file)?;
        self.index.lock().lift_fence(block);
        Ok(())
    }

    /// Stops the replica's writer, and admits no other with a stamp below `recovery_stamp`.
    pub fn fence(&self, block: BlockId, recovery_stamp: Stamp) -> Fenced {
        let _locked = self.lock(block);
        let mut index = self.index.lock();
        index.raise_fence(block, recovery_stamp);
        let entry = index.get(block);
        if let Some(entry) = entry.filter(|entry| entry.stamp < recovery_stamp) {
            entry.stop_writer();
        }
        Fenced {
            recovery_stamp: recovery_stamp.0,
            reloaded: entry.and_then(Entry::as_unfinished).is_some_and(|state| state.reloaded),
            replica: Some(index.describe(block)),
        }
    }

    /// Leaves the replica without a writer and durably named `.open`, so that it may change.
    /// Returns its entry from before.
    fn seize(&self, locked: &Locked<'_>, takeover: &Takeover) -> Result<(Entry, ReplicaFile)> {
        let block = takeover.block;
        locked.check_fence(takeover.new_stamp)?;
        let entry = locked.entry().ok_or(Error::NotFound(block))?;
        takeover.check(&entry)?;
        entry.stop_writer();
        let file = locked.open(&entry, Access::Cached)?;
        let shards = self.shards(entry.volume);

        // An unfinished replica has the name already, but perhaps not durably.
        let name = match entry.file_kind() {
            FileKind::Open => shards.existing_name(block),
            kind => {
                let name = shards.rename(block, kind, FileKind::Open)?;
                let unfinished = Entry::unfinished(
                    entry.volume,
                    entry.stamp,
                    file.end,
                    CancellationToken::new(),
                );
                self.index.lock().insert(block, unfinished)?;
                name
            }
        };
        locked.watch(|| shards.sync(name))?;
        Ok((entry, file))
    }
}
