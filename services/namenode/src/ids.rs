//! The identifiers that the namespace and the block map share.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InodeId(pub u64);

impl InodeId {
    /// Hadoop's number for the root, which some clients assume.
    pub const ROOT: Self = Self(16385);
    /// The parent of the root.
    pub const NONE: Self = Self(0);
}

/// Never reused. Only the lower half is handed out: Hadoop keeps the rest for erasure-coded groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlockId(pub u64);

/// A generation stamp. It rises whenever a block gets a new pipeline, which outdates the replicas
/// that were left out.
///
/// It is odd until the block is first cut short, and even from then on. So a later replica with an
/// odd stamp has only been appended to, which can be told even when the history that did it is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp(pub u64);

impl Stamp {
    /// The least stamp from `number` on for a block that was never cut short.
    pub fn uncut(number: u64) -> Self {
        Self(number | 1)
    }

    /// Its twin for a block that has been cut short. The two are handed out together.
    pub fn cut(self) -> Self {
        Self(self.0 + self.0 % 2)
    }

    pub fn is_cut(self) -> bool {
        self.0.is_multiple_of(2)
    }
}

/// One version of a block. A replica is good only if all three fields match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub id: BlockId,
    pub stamp: Stamp,
    pub length: u64,
}

impl fmt::Display for Block {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "blk_{}_{}", self.id.0, self.stamp.0)
    }
}

/// The UUID on a DataNode's volume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub Arc<str>);

impl From<&str> for NodeId {
    fn from(uuid: &str) -> Self {
        Self(uuid.into())
    }
}
