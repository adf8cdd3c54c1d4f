//! The namespace's record of its own past, by which it notices that it has been set back in time.
//!
//! Each spell of an active NameNode is a *tenure*, with a random token and a range of stamps of its
//! own. DataNodes remember the newest [`Mark`] that they were shown. A namespace that was put back
//! from an old copy goes on with other tokens and stamps than it had the first time, so it never
//! takes the lost history for its own, however far it gets. Accepting such a loss begins a new
//! *incarnation*, whose ids lie above all earlier ones.

use std::io;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::keys::{self, Key, Space};
use super::records::Superblock;
use super::tree::Tree;
use crate::ids::{Block, Stamp};

/// An incarnation's block ids and stamps start at the time in milliseconds, shifted by this. So they
/// are fresh even when one backup is restored twice, unless a million were made each millisecond.
const BLOCK_BITS: u32 = 20;
/// The same for inode ids, which stay below the 2^53 that JSON's readers can hold.
const INODE_BITS: u32 = 10;
/// A random leap of up to 2^8 such milliseconds keeps ids apart where the clock cannot.
const LEAP_BITS: u32 = 8;
/// Neither a wrong clock nor a stamp that a client made up can push the ids beyond this.
const MAX_START: u64 = 1 << 62;

pub const ROLLED_BACK: &str = "The DataNodes have seen a later namespace than this one, so the \
    NameNodes' folders were probably put back from an old copy. Nothing is changed, copied or \
    deleted meanwhile. Either stop the NameNodes and put the newest folders back, or run \
    \"howdah dfsadmin -safemode forceExit\" to give up the later changes.";

/// A moment in a history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The first stamp of the incarnation, or 0 for the first of all.
    pub incarnation: u64,
    /// The first stamp of the tenure.
    pub tenure: u64,
    pub token: u64,
    /// How many batches have changed the namespace.
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Present {
    pub mark: Mark,
    /// Raft's term when the tenure began.
    pub term: u64,
    /// Set while the namespace is rolled back: the highest stamp known of the lost history.
    pub lost_through: Option<u64>,
}

/// How a tenure ended.
#[derive(Serialize, Deserialize)]
struct Tenure {
    last: Mark,
    next_stamp: Stamp,
}

/// Something that a history has left on a DataNode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trace {
    Mark(Mark),
    Stamp(Stamp),
}

impl Trace {
    fn stamp(self) -> u64 {
        match self {
            Self::Mark(mark) => mark.tenure,
            Self::Stamp(stamp) => stamp.0,
        }
    }
}

impl Superblock {
    pub fn is_rolled_back(&self) -> bool {
        self.present.lost_through.is_some()
    }

    fn tenure(&self) -> Tenure {
        Tenure { last: self.present.mark, next_stamp: self.next_stamp }
    }
}

impl Tree<'_> {
    /// The latest tenure that began at or before `stamp`.
    fn tenure_at(self, stamp: u64) -> io::Result<Option<Tenure>> {
        let current = self.superblock()?.tenure();
        if stamp >= current.last.tenure {
            return Ok(Some(current));
        }
        let live = Tree::of(self.view);
        let mut ended = live.scan(Key::new(Space::Tenure), &(!stamp).to_be_bytes())?;
        Ok(ended.next().transpose()?.map(|(_, tenure)| tenure))
    }

    /// Whether it was this history that left the trace.
    pub fn knows(self, trace: Trace) -> io::Result<bool> {
        Ok(match (trace, self.tenure_at(trace.stamp())?) {
            (Trace::Mark(mark), Some(Tenure { last, .. })) => {
                mark.token == last.token && mark.revision <= last.revision
            }
            (Trace::Mark(_), None) => false,
            (Trace::Stamp(stamp), Some(tenure)) => stamp < tenure.next_stamp,
            // No history has a stamp this low. A DataNode gives it to a replica without a header.
            (Trace::Stamp(_), None) => true,
        })
    }

    /// Whether the trace shows a loss of history that is neither accepted nor recorded. On a voter
    /// that lags it does so wrongly, which is why only a committed [`Edit::note_loss`] counts.
    pub fn reveals_loss(self, trace: Trace) -> io::Result<bool> {
        let present = self.superblock()?.present;
        let is_accepted = match trace {
            Trace::Mark(mark) => mark.incarnation < present.mark.incarnation,
            Trace::Stamp(stamp) => !(present.mark.incarnation..MAX_START).contains(&stamp.0),
        };
        let is_recorded = present.lost_through >= Some(trace.stamp());
        Ok(!is_accepted && !is_recorded && !self.knows(trace)?)
    }

    /// The latest mark of the same tenure that a DataNode may hold and still follow this history.
    pub fn vouch(self, mark: Mark) -> io::Result<Option<Mark>> {
        if mark.incarnation < self.superblock()?.present.mark.incarnation {
            return Ok(Some(Mark { revision: u64::MAX, ..mark }));
        }
        Ok(self.tenure_at(mark.tenure)?.map(|tenure| tenure.last))
    }

    /// Whether a replica begins with the bytes of `version`, which may be from before an append.
    pub fn is_held_in(self, version: Block, replica: Block) -> io::Result<bool> {
        if replica.stamp < version.stamp || replica.length < version.length {
            return Ok(false);
        }
        // A lost history may have cut the block short and then appended other bytes.
        Ok(replica.stamp == version.stamp
            || !replica.stamp.is_cut()
            || self.knows(Trace::Stamp(replica.stamp))?)
    }
}

/// A place to go on from, a random way beyond `from`.
fn leap(from: u64, bits: u32, token: u64) -> u64 {
    from + (1 << bits) + token % (1 << (bits + LEAP_BITS))
}

impl Edit {
    /// The first thing that an active NameNode does. `token` is random.
    pub fn begin_tenure(&mut self, term: u64, token: u64) {
        let ended = self.superblock.tenure();
        // The very first tenure has no past to stay clear of.
        if ended.last.tenure != 0 {
            self.put(keys::tenure(ended.last.tenure), &ended);
            self.leap_blocks(0, token);
        }
        self.open_tenure(term, token);
    }

    /// Accepts that any later history is lost. `token` is random.
    pub fn begin_incarnation(&mut self, token: u64) {
        let ended = self.superblock.tenure();
        self.put(keys::tenure(ended.last.tenure), &ended);
        let now_ms = self.now_ms.min(MAX_START >> BLOCK_BITS);
        let lost_through = self.superblock.present.lost_through.take().unwrap_or(0);
        self.leap_blocks(lost_through.max(now_ms << BLOCK_BITS), token);
        let inode = &mut self.superblock.next_inode.0;
        *inode = leap((now_ms << INODE_BITS).max(*inode), INODE_BITS, token);
        self.open_tenure(self.superblock.present.term, token);
        self.superblock.present.mark.incarnation = self.superblock.next_stamp.0;
    }

    /// Refuses all changes from now on, if the trace shows that history was lost.
    pub fn note_loss(&mut self, trace: Trace) -> io::Result<bool> {
        let is_loss = self.tree().reveals_loss(trace)?;
        if is_loss {
            let lost_through = &mut self.superblock.present.lost_through;
            *lost_through = (*lost_through).max(Some(trace.stamp()));
        }
        Ok(is_loss)
    }

    fn leap_blocks(&mut self, floor: u64, token: u64) {
        let Superblock { next_block, next_stamp, .. } = &mut self.superblock;
        let floor = floor.min(MAX_START + MAX_START / 2);
        next_block.0 = leap(next_block.0.max(floor), BLOCK_BITS, token);
        *next_stamp = Stamp::uncut(leap(next_stamp.0.max(floor), BLOCK_BITS, token));
    }

    fn open_tenure(&mut self, term: u64, token: u64) {
        let Superblock { present, next_stamp, .. } = &mut self.superblock;
        (present.term, present.mark.tenure, present.mark.token) = (term, next_stamp.0, token);
    }
}
