//! Which node says that it has which version of which block.
//!
//! This is exactly what the DataNodes reported. It is compared with the namespace only when it is
//! used, so a report costs no look-up, and a standby whose log lags needs no special care.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::ids::{Block, BlockId, Stamp};

/// Growing one table of every block would stall all calls while it was rehashed.
const SHARDS: usize = 1024;

/// A DataNode's number in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u16);

impl Slot {
    /// Marks an unused place in [`Agreed::nodes`].
    pub const VACANT: Self = Self(u16::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Finalized,
    Unfinished,
    Corrupt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replica {
    pub node: Slot,
    pub block: Block,
    pub condition: Condition,
}

impl Replica {
    /// Whether it is `version` with nothing but appends since.
    pub fn extends(&self, version: Block) -> bool {
        let Block { stamp, length, .. } = self.block;
        let is_uncut = stamp == version.stamp || (stamp > version.stamp && !stamp.is_cut());
        self.condition != Condition::Corrupt && is_uncut && length >= version.length
    }

    pub fn is_good(&self, expected: Block) -> bool {
        self.condition == Condition::Finalized && self.block == expected
    }
}

pub type Replicas = SmallVec<[Replica; 4]>;

/// The usual case in 24 bytes: a few finalized replicas of one version.
struct Agreed {
    stamp: Stamp,
    length: u64,
    nodes: [Slot; 4],
}

impl Agreed {
    fn pack(replicas: &[Replica]) -> Option<Self> {
        let block = replicas.first()?.block;
        let mut nodes = [Slot::VACANT; 4];
        for (index, replica) in replicas.iter().enumerate() {
            *nodes.get_mut(index).filter(|_| replica.is_good(block))? = replica.node;
        }
        Some(Self { stamp: block.stamp, length: block.length, nodes })
    }

    fn unpack(&self, id: BlockId) -> Replicas {
        let block = Block { id, stamp: self.stamp, length: self.length };
        let nodes = self.nodes.into_iter().filter(|node| *node != Slot::VACANT);
        nodes.map(|node| Replica { node, block, condition: Condition::Finalized }).collect()
    }
}

pub struct ReplicaMap {
    agreed: Vec<HashMap<BlockId, Agreed>>,
    others: HashMap<BlockId, Replicas>,
}

impl Default for ReplicaMap {
    fn default() -> Self {
        Self {
            agreed: (0..SHARDS).map(|_| HashMap::default()).collect(),
            others: HashMap::default(),
        }
    }
}

impl ReplicaMap {
    pub fn get(&self, id: BlockId) -> Replicas {
        match self.agreed[id.0 as usize % SHARDS].get(&id) {
            Some(agreed) => agreed.unpack(id),
            None => self.others.get(&id).cloned().unwrap_or_default(),
        }
    }

    pub fn with_corrupt_replicas(&self) -> usize {
        let is_corrupt = |replica: &Replica| replica.condition == Condition::Corrupt;
        self.others.values().filter(|replicas| replicas.iter().any(is_corrupt)).count()
    }

    /// Replaces whatever `node` was known to have of the block, and returns that.
    pub fn set(&mut self, id: BlockId, node: Slot, replica: Option<Replica>) -> Option<Replica> {
        let shard = &mut self.agreed[id.0 as usize % SHARDS];
        let mut replicas = match shard.remove(&id) {
            Some(agreed) => agreed.unpack(id),
            None => self.others.remove(&id).unwrap_or_default(),
        };
        let old = replicas.iter().position(|r| r.node == node).map(|at| replicas.remove(at));
        replicas.extend(replica);
        if let Some(agreed) = Agreed::pack(&replicas) {
            shard.insert(id, agreed);
        } else if !replicas.is_empty() {
            self.others.insert(id, replicas);
        }
        old
    }
}
