//! The blocks that a leader has yet to look at, and what it found so far.
//!
//! Every list is a set of block ids in a compressed bitmap, so none outgrows the block map.

use roaring::{MultiOps, RoaringTreemap};

use super::plan::{Health, Plan, Wait};
use crate::ids::BlockId;

/// Blocks that lack room are tried again when a node gains some, at about this many for each tick.
const ROOM_RETRIES_PER_TICK: u64 = 16_384;

/// Blocks that are put on the agenda in bulk, once for all the nodes that changed at the same time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sweep {
    /// A node that has come or gone may be what they were waiting for.
    Unhealthy,
    Everything,
}

#[derive(Default)]
pub struct Agenda {
    sweep: Option<Sweep>,
    /// Ahead of everything else: a writer is waiting, or one copy is left.
    urgent: RoaringTreemap,
    due: RoaringTreemap,
    /// These two hold a block for one to two ticks, while a pipeline's reports trickle in.
    fresh: RoaringTreemap,
    aging: RoaringTreemap,
    /// Something has happened to these since they were last looked at.
    unjudged: RoaringTreemap,
    last_copies_awaiting_turn: RoaringTreemap,
    others_awaiting_turn: RoaringTreemap,
    has_more_room: bool,
    ticks_since_room_retry: u64,
    pub lacking_room: RoaringTreemap,
    pub lacking_node: RoaringTreemap,
    pub missing: RoaringTreemap,
    missing_unreplicated: RoaringTreemap,
    under_replicated: RoaringTreemap,
    replicable: RoaringTreemap,
    misplaced: RoaringTreemap,
    at_risk: RoaringTreemap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HealthCounts {
    pub missing: u64,
    /// Those of the missing whose files asked for one replica.
    pub missing_unreplicated: u64,
    pub under_replicated: u64,
    /// Those of the under-replicated that have fewer replicas than there are nodes.
    pub replicable: u64,
    pub misplaced: u64,
    pub at_risk: u64,
    /// Those that want a copy for which no node has room.
    pub lacking_room: u64,
    /// Open files whose last block cannot be recovered without a node that is dead.
    pub stranded_files: u64,
}

/// Moves up to `count` ids.
pub fn take(from: &mut RoaringTreemap, count: usize, into: &mut impl Extend<u64>) -> usize {
    let taken: Vec<u64> = from.iter().take(count).collect();
    if let Some(last) = taken.last() {
        from.remove_range(..=*last);
    }
    into.extend(taken.iter().copied());
    taken.len()
}

pub fn set_membership(set: &mut RoaringTreemap, block: BlockId, belongs: bool) {
    if belongs {
        set.insert(block.0);
    } else {
        set.remove(block.0);
    }
}

/// Each `add` says that something has happened to a block. After a `retry`, the last finding stands.
impl Agenda {
    pub fn add_urgent(&mut self, block: BlockId) {
        self.urgent.insert(block.0);
        self.unjudged.insert(block.0);
    }

    pub fn add_soon(&mut self, block: BlockId) {
        self.retry_soon(block);
        self.unjudged.insert(block.0);
    }

    pub fn add_all(&mut self, blocks: &RoaringTreemap) {
        self.due |= blocks;
        self.unjudged |= blocks;
    }

    pub fn retry_soon(&mut self, block: BlockId) {
        self.fresh.insert(block.0);
    }

    pub fn request(&mut self, sweep: Sweep) {
        self.sweep = self.sweep.max(Some(sweep));
    }

    /// Carries out any sweep that was requested. `held` are the blocks of each node.
    pub fn sweep<'a>(&mut self, held: impl Iterator<Item = &'a RoaringTreemap>) {
        let Some(sweep) = self.sweep.take() else { return };
        if sweep == Sweep::Everything {
            self.add_all(&held.union());
        }
        let waiting = [&self.lacking_room, &self.lacking_node];
        let unhealthy = [&self.missing, &self.under_replicated, &self.misplaced, &self.at_risk];
        waiting.into_iter().chain(unhealthy).for_each(|blocks| self.due |= blocks);
    }

    /// Gives up to `count` blocks that found their nodes busy another chance, the last copies first.
    pub fn retry_waiting(&mut self, count: usize) {
        let taken = take(&mut self.last_copies_awaiting_turn, count, &mut self.urgent);
        take(&mut self.others_awaiting_turn, count - taken, &mut self.due);
    }

    pub fn note_more_room(&mut self) {
        self.has_more_room = true;
    }

    pub fn tick(&mut self) {
        self.due |= std::mem::replace(&mut self.aging, std::mem::take(&mut self.fresh));
        self.ticks_since_room_retry += 1;
        if self.has_more_room
            && self.ticks_since_room_retry * ROOM_RETRIES_PER_TICK > self.lacking_room.len()
        {
            self.due |= &self.lacking_room;
            (self.has_more_room, self.ticks_since_room_retry) = (false, 0);
        }
    }

    pub fn has_due(&self) -> bool {
        !(self.urgent.is_empty() && self.due.is_empty() && self.sweep.is_none())
    }

    pub fn has_waiting(&self) -> bool {
        !(self.last_copies_awaiting_turn.is_empty() && self.others_awaiting_turn.is_empty())
    }

    pub fn is_unjudged(&self, block: BlockId) -> bool {
        self.unjudged.contains(block.0)
    }

    pub fn unjudged_among(&self, blocks: &RoaringTreemap) -> RoaringTreemap {
        match self.sweep {
            Some(Sweep::Everything) => blocks.clone(),
            _ => &self.unjudged & blocks,
        }
    }

    /// Whether the block was found in order, and nothing has happened to it since.
    pub fn is_at_rest(&self, block: BlockId) -> bool {
        let troubled = [&self.missing, &self.under_replicated, &self.misplaced, &self.unjudged];
        !troubled.iter().any(|blocks| blocks.contains(block.0))
    }

    pub fn next_batch(&mut self, count: usize, only_urgent: bool) -> Vec<BlockId> {
        let mut batch = Vec::new();
        let taken = take(&mut self.urgent, count, &mut batch);
        if !only_urgent {
            take(&mut self.due, count - taken, &mut batch);
        }
        batch.into_iter().map(BlockId).collect()
    }

    pub fn record(&mut self, block: BlockId, plan: &Plan) {
        let Plan { health, wait, is_at_risk, looks_again, .. } = *plan;
        for (set, belongs) in [
            (&mut self.unjudged, false),
            (&mut self.missing, matches!(health, Health::Missing { .. })),
            (&mut self.missing_unreplicated, health == Health::Missing { unreplicated: true }),
            (&mut self.under_replicated, matches!(health, Health::UnderReplicated { .. })),
            (&mut self.replicable, health == Health::UnderReplicated { replicable: true }),
            (&mut self.misplaced, health == Health::Misplaced),
            (&mut self.at_risk, is_at_risk),
            (&mut self.last_copies_awaiting_turn, wait == Some(Wait::Busy { last_copy: true })),
            (&mut self.others_awaiting_turn, wait == Some(Wait::Busy { last_copy: false })),
            (&mut self.lacking_room, wait == Some(Wait::NoRoom)),
            (&mut self.lacking_node, wait == Some(Wait::NoNode)),
        ] {
            set_membership(set, block, belongs);
        }
        if looks_again {
            self.retry_soon(block);
        }
    }

    pub fn counts(&self) -> HealthCounts {
        HealthCounts {
            missing: self.missing.len(),
            missing_unreplicated: self.missing_unreplicated.len(),
            under_replicated: self.under_replicated.len(),
            replicable: self.replicable.len(),
            misplaced: self.misplaced.len(),
            at_risk: self.at_risk.len(),
            lacking_room: self.lacking_room.len(),
            ..HealthCounts::default()
        }
    }
}
