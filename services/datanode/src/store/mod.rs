//! Replicas on disk. Every call blocks unless it says otherwise.
//!
//! Each [`Volume`] holds:
//!
//! ```text
//! identity, identity.spare               the node's uuid and its cluster
//! pools/POOL/authority, authority.spare  the newest NameNode leader followed
//! pools/POOL/scrubbed                    how far the scrubber has come
//! pools/POOL/SHARD/ID.open               a replica that may be incomplete
//! pools/POOL/SHARD/ID_STAMP_LENGTH       a finalized replica
//! pools/POOL/SHARD/ID_STAMP_LENGTH.bad   a replica known to be damaged
//! pools/POOL/SHARD/ID_N.copy             a copy that is still arriving
//! pools/POOL/SHARD/ID.headless           what is left of an open replica without a header
//! ```
//!
//! A replica is one file holding its header, checksums and data ([`layout`]). It changes only
//! while it is named `.open`, and it takes its finalized name only after it has been synced. So
//! a start trusts finalized names without opening them, and verifies the few `.open` files byte
//! by byte. That last rename needs no sync of its own: if a power cut undoes it, the header
//! still says that the replica is finalized.
//!
//! The [`Store`] has a [`Pool`] for each namespace, spread over all volumes. A pool hands out a
//! [`ReplicaWriter`], a [`ReplicaReader`] or a [`Verification`], and tells subscribers of each
//! change to its [`index`]. No call waits for anything but the disk and locks held only within calls.

mod authority;
mod deletion;
mod error;
mod fork;
mod identity;
mod index;
mod layout;
mod load;
mod mirror;
mod names;
mod pool;
mod reader;
mod recovery;
mod replica_file;
mod scrub;
mod shards;
mod storage;
#[cfg(test)]
mod tests;
mod uncached;
mod verification;
mod volume;
mod writer;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use deletion::Deletion;
pub use error::{Error, Result};
pub use pool::Pool;
pub use reader::ReplicaReader;
pub use recovery::Takeover;
pub use scrub::Place;
pub use storage::{Store, StoreSettings};
pub use verification::Verification;
pub use volume::{Volume, VolumeId};
pub use writer::{Piece, ReplicaWriter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockId(pub u64);

/// A block's generation stamp, which the NameNode raises whenever some replicas may fall behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub u64);

impl fmt::Display for BlockId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "blk_{}", self.0 as i64)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
