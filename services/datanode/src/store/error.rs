use std::io;
use std::path::PathBuf;

use super::{BlockId, Stamp};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this DataNode does not serve the block pool {0:?}")]
    UnknownPool(String),
    #[error("this DataNode has no replica of {0}")]
    NotFound(BlockId),
    #[error("this DataNode already has a replica of {0}")]
    Exists(BlockId),
    #[error("the replica of {block} has generation stamp {found}, which does not match {wanted}")]
    WrongStamp { block: BlockId, found: Stamp, wanted: Stamp },
    #[error("the replica of {block} has {found} bytes, which does not match {wanted}")]
    WrongLength { block: BlockId, found: u64, wanted: u64 },
    #[error("the replica of {0} is still being written")]
    NotFinalized(BlockId),
    #[error("{0} has been taken from this writer by a recovery or a deletion")]
    Fenced(BlockId),
    #[error("the replica is corrupt: {0}")]
    Corrupt(String),
    #[error("this DataNode has reached its capacity of {0} bytes")]
    Full(u64),
    #[error("no space left on this DataNode's volume {}", .0.display())]
    DiskFull(PathBuf),
    #[error("the volume that was to hold {0} has failed")]
    VolumeFailed(BlockId),
    #[error("the disk failed to sync: {0}")]
    SyncFailed(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the replica that gave this error can no longer be trusted.
    pub(super) fn condemns_replica(&self) -> bool {
        matches!(self, Self::Corrupt(_) | Self::SyncFailed(_))
    }

    /// Whether a failing disk could be the cause.
    pub(super) fn implicates_disk(&self) -> bool {
        self.condemns_replica() || matches!(self, Self::Io(_))
    }
}
