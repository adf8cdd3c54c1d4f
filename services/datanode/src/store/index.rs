//! What a pool holds, in memory, and who is told when that changes. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use howdah_control::datanode::{Replica, ReplicaState};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::layout::{Mark, footprint};
use super::names::FileKind;
use super::{BlockId, Error, Result, Stamp, VolumeId};

/// A subscriber that falls this far behind is dropped, and has to start again.
pub const MAX_QUEUED_CHANGES: usize = 1 << 17;
/// A fence lasts for one recovery. Only those of recoveries that never ended pile up.
const MAX_FENCES: usize = 1 << 16;
/// How many entries one search looks at, so that it holds up no writer.
const MAX_SEARCH: usize = 4096;

#[derive(Clone, Debug)]
pub struct Entry {
    pub volume: VolumeId,
    pub stamp: Stamp,
    pub length: u64,
    pub state: State,
}

#[derive(Clone, Debug)]
pub enum State {
    Finalized,
    Unfinished(Box<Unfinished>),
    Corrupt(Named),
}

/// What the file of a corrupt replica is called. A full or failing disk may refuse to rename it.
#[derive(Clone, Copy, Debug)]
pub enum Named {
    Corrupt,
    StillOpen,
    StillFinalized,
}

pub enum Search {
    Found { block: BlockId, footprint: u64 },
    ResumeAt(BlockId),
    Exhausted,
}

#[derive(Clone, Debug)]
pub struct Unfinished {
    pub tail_crc: u32,
    /// How much the rest of the pipeline has acknowledged.
    pub visible_length: u64,
    /// Found on disk at start-up.
    pub reloaded: bool,
    /// Cancelled to take the replica from its writer.
    pub lease: CancellationToken,
}

impl Entry {
    pub fn finalized(volume: VolumeId, stamp: Stamp, length: u64) -> Self {
        Self { volume, stamp, length, state: State::Finalized }
    }

    pub fn corrupt(volume: VolumeId, stamp: Stamp, length: u64) -> Self {
        Self { volume, stamp, length, state: State::Corrupt(Named::Corrupt) }
    }

    pub fn unfinished(volume: VolumeId, stamp: Stamp, end: Mark, lease: CancellationToken) -> Self {
        let unfinished = Unfinished {
            tail_crc: end.tail_crc,
            visible_length: end.length,
            reloaded: false,
            lease,
        };
        Self { volume, stamp, length: end.length, state: State::Unfinished(Box::new(unfinished)) }
    }

    pub fn as_unfinished(&self) -> Option<&Unfinished> {
        match &self.state {
            State::Unfinished(unfinished) => Some(unfinished),
            State::Finalized | State::Corrupt(_) => None,
        }
    }

    pub fn as_unfinished_mut(&mut self) -> Option<&mut Unfinished> {
        match &mut self.state {
            State::Unfinished(unfinished) => Some(unfinished),
            State::Finalized | State::Corrupt(_) => None,
        }
    }

    pub fn is_finalized(&self) -> bool {
        matches!(self.state, State::Finalized)
    }

    pub fn is_corrupt(&self) -> bool {
        matches!(self.state, State::Corrupt(_))
    }

    pub fn visible_length(&self) -> u64 {
        self.as_unfinished().map_or(self.length, |unfinished| unfinished.visible_length)
    }

    pub fn stop_writer(&self) {
        if let Some(unfinished) = self.as_unfinished() {
            unfinished.lease.cancel();
        }
    }

    /// Of two replicas of one block, the one that ranks higher is the one to keep.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.stamp, !self.is_corrupt(), self.length, self.is_finalized())
    }

    pub fn is_same_version(&self, other: &Self) -> bool {
        self.volume == other.volume && self.rank() == other.rank()
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.volume == other.volume && self.file_kind() == other.file_kind()
    }

    pub fn file_kind(&self) -> FileKind {
        let Self { stamp, length, .. } = *self;
        match self.state {
            State::Finalized | State::Corrupt(Named::StillFinalized) => {
                FileKind::Finalized { stamp, length }
            }
            State::Unfinished(_) | State::Corrupt(Named::StillOpen) => FileKind::Open,
            State::Corrupt(Named::Corrupt) => FileKind::Corrupt { stamp, length },
        }
    }

    fn describe(&self, block: BlockId) -> Replica {
        let state = match self.state {
            State::Finalized => ReplicaState::Finalized,
            State::Unfinished(_) => ReplicaState::Unfinished,
            State::Corrupt(_) => ReplicaState::Corrupt,
        };
        Replica { block_id: block.0, stamp: self.stamp.0, length: self.length, state: state.into() }
    }
}

#[derive(Default)]
pub struct Index {
    entries: BTreeMap<BlockId, Entry>,
    /// The lowest stamp that a writer of each block under recovery may have.
    fences: BTreeMap<BlockId, Stamp>,
    /// Blocks that an accepted order has yet to delete.
    pub doomed: BTreeSet<BlockId>,
    used_bytes: BTreeMap<VolumeId, u64>,
    lost_volumes: BTreeSet<VolumeId>,
    subscribers: Vec<mpsc::Sender<Replica>>,
}

impl Index {
    pub fn get(&self, block: BlockId) -> Option<&Entry> {
        self.entries.get(&block)
    }

    pub fn replica_count(&self) -> usize {
        self.entries.len()
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes.values().sum()
    }

    pub fn used_bytes_on(&self, volume: VolumeId) -> u64 {
        self.used_bytes.get(&volume).copied().unwrap_or(0)
    }

    pub fn last_block(&self) -> Option<BlockId> {
        self.entries.last_key_value().map(|(&block, _)| block)
    }

    pub fn first_on(&self, volume: VolumeId, blocks: RangeInclusive<BlockId>) -> Search {
        for (seen, (&block, entry)) in self.entries.range(blocks).enumerate() {
            if entry.volume == volume {
                return Search::Found { block, footprint: footprint(entry.length) };
            }
            if seen == MAX_SEARCH {
                return Search::ResumeAt(block);
            }
        }
        Search::Exhausted
    }

    /// Records a replica without telling anyone. One whose volume has been lost is refused.
    pub fn insert(&mut self, block: BlockId, entry: Entry) -> Result<()> {
        if self.lost_volumes.contains(&entry.volume) {
            return Err(Error::VolumeFailed(block));
        }
        *self.used_bytes.entry(entry.volume).or_default() += footprint(entry.length);
        let replaced = self.entries.insert(block, entry);
        self.release(replaced);
        Ok(())
    }

    /// Forgets a replica without telling anyone.
    pub fn remove(&mut self, block: BlockId) {
        let removed = self.entries.remove(&block);
        self.release(removed);
    }

    fn release(&mut self, entry: Option<Entry>) {
        if let Some(entry) = entry {
            *self.used_bytes.entry(entry.volume).or_default() -= footprint(entry.length);
        }
    }

    /// Stops the writers of the replicas on `volume`, and announces them all as absent.
    pub fn lose_volume(&mut self, volume: VolumeId) {
        if !self.lost_volumes.insert(volume) {
            return;
        }
        self.used_bytes.remove(&volume);
        let lost: Vec<_> = self.entries.extract_if(.., |_, entry| entry.volume == volume).collect();
        for (block, entry) in lost {
            entry.stop_writer();
            self.announce(block);
        }
    }

    /// Records that an unfinished replica has grown.
    pub fn grow(&mut self, block: BlockId, end: Mark) {
        let Some(entry) = self.entries.get_mut(&block) else { return };
        *self.used_bytes.entry(entry.volume).or_default() +=
            footprint(end.length) - footprint(entry.length);
        entry.length = end.length;
        if let Some(unfinished) = entry.as_unfinished_mut() {
            unfinished.tail_crc = end.tail_crc;
        }
    }

    /// Lets readers see an unfinished replica up to `length`, if `lease` still holds it.
    pub fn reveal(&mut self, block: BlockId, lease: &CancellationToken, length: u64) {
        let unfinished = self.entries.get_mut(&block).and_then(Entry::as_unfinished_mut);
        if let Some(unfinished) = unfinished.filter(|unfinished| unfinished.lease == *lease) {
            unfinished.visible_length = unfinished.visible_length.max(length);
        }
    }

    pub fn describe(&self, block: BlockId) -> Replica {
        let absent = Replica { block_id: block.0, ..Replica::default() };
        self.get(block).map_or(absent, |entry| entry.describe(block))
    }

    /// Tells subscribers how `block` stands.
    pub fn announce(&mut self, block: BlockId) {
        let replica = match self.doomed.contains(&block) {
            true => Replica { block_id: block.0, ..Replica::default() },
            false => self.describe(block),
        };
        self.subscribers.retain(|subscriber| subscriber.try_send(replica).is_ok());
    }

    /// Every replica in order of id, and from that instant on every announcement.
    pub fn subscribe(&mut self) -> (Vec<Replica>, mpsc::Receiver<Replica>) {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_CHANGES);
        self.subscribers.retain(|subscriber| !subscriber.is_closed());
        self.subscribers.push(sender);
        let kept = self.entries.iter().filter(|(block, _)| !self.doomed.contains(block));
        (kept.map(|(&block, entry)| entry.describe(block)).collect(), receiver)
    }

    pub fn raise_fence(&mut self, block: BlockId, stamp: Stamp) {
        if self.fences.len() == MAX_FENCES {
            self.fences.pop_first();
        }
        let fence = self.fences.entry(block).or_insert(stamp);
        *fence = stamp.max(*fence);
    }

    /// Call once the replica's own stamp has reached the fence, and does its job.
    pub fn lift_fence(&mut self, block: BlockId) {
        self.fences.remove(&block);
    }

    pub fn check_fence(&self, block: BlockId, stamp: Stamp) -> Result<()> {
        match self.fences.get(&block) {
            Some(&fence) if stamp < fence => Err(Error::Fenced(block)),
            _ => Ok(()),
        }
    }
}
