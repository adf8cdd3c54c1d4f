//! Deleting replicas on a NameNode's order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{BlockId, Pool, Result, Stamp};
use crate::metrics::METRICS;

/// An order that has been accepted. It may wait long for its turn, and the NameNode may have one
/// of its blocks copied back to this node meanwhile. It spares such a copy.
pub struct Deletion {
    pool: Arc<Pool>,
    /// Each block, with the newest stamp that may be deleted.
    blocks: VecDeque<(BlockId, Stamp)>,
}

impl Pool {
    /// Does not block. The replicas count as absent from now on, so that no leader deletes another
    /// copy in the belief that these remain. An order from a term that has ended dooms nothing.
    pub fn accept_deletion(
        self: &Arc<Self>,
        term: u64,
        mut blocks: VecDeque<(BlockId, Stamp)>,
    ) -> Deletion {
        let mut index = self.index.lock();
        let is_current = term == self.authority.term();
        blocks.retain(|&(block, stamp)| {
            let is_doomed =
                is_current && index.get(block).is_some_and(|entry| entry.stamp <= stamp);
            if is_doomed {
                index.doomed.insert(block);
            }
            index.announce(block);
            is_doomed
        });
        Deletion { pool: self.clone(), blocks }
    }

    /// Answers a refused order. Its NameNode counts the replicas as gone, so it hears of them again.
    pub fn spare(&self, blocks: impl Iterator<Item = BlockId>) {
        let mut index = self.index.lock();
        blocks.for_each(|block| index.announce(block));
    }

    /// The newest term seen. Every deletion from before it has been announced by now.
    pub fn settled_term(&self) -> u64 {
        let _no_deletion_is_being_accepted = self.index.lock();
        self.authority.term()
    }
}

impl Deletion {
    /// Deals with one block and announces what is left of it. `None` after the last.
    pub fn step(&mut self) -> Option<Result<()>> {
        let (block, stamp) = self.blocks.pop_front()?;
        let locked = self.pool.lock(block);
        let doomed = self.pool.index.lock().doomed.contains(&block);
        let outcome = match locked.entry().filter(|entry| doomed && entry.stamp <= stamp) {
            Some(entry) => locked.remove(&entry).inspect(|()| METRICS.deleted_replicas.inc()),
            None => Ok(()),
        };
        let mut index = self.pool.index.lock();
        index.doomed.remove(&block);
        index.announce(block);
        Some(outcome)
    }
}

impl Drop for Deletion {
    /// The NameNode counts what it has ordered deleted as gone, so it is told what was spared.
    fn drop(&mut self) {
        let mut index = self.pool.index.lock();
        for (block, _) in self.blocks.drain(..) {
            index.doomed.remove(&block);
            index.announce(block);
        }
    }
}
