//! What the store holds. Changing a field here changes the format on disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::access::Mode;
use super::acl::Acl;
use super::history::Present;
use super::snapshots::Pin;
use super::tree::Extent;
use crate::ids::{Block, BlockId, InodeId, NodeId, Stamp};

/// Chosen once, by the first leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    pub block_pool_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Superblock {
    pub next_inode: InodeId,
    pub next_block: BlockId,
    pub next_stamp: Stamp,
    /// Replies are kept for this epoch and the one before.
    pub reply_epoch: u64,
    /// An administrator has made the namespace read-only.
    pub safe_mode: bool,
    pub snapshots_taken: u32,
    pub present: Present,
}

impl Default for Superblock {
    /// Starts where Hadoop starts, so that ids look as its users expect.
    fn default() -> Self {
        Self {
            next_inode: InodeId::ROOT,
            next_block: BlockId((1 << 30) + 1),
            next_stamp: Stamp(1001),
            reply_epoch: 1,
            safe_mode: false,
            snapshots_taken: 0,
            present: Present::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inode {
    pub id: InodeId,
    pub owner: String,
    pub group: String,
    pub mode: Mode,
    pub modified_ms: u64,
    pub accessed_ms: u64,
    pub acl: Acl,
    pub has_xattrs: bool,
    pub pins: Vec<Pin>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Directory(Directory),
    File(File),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    pub children: u64,
    /// Of everything below. Each change updates every ancestor, and in return a summary, a quota
    /// check, a rename and a delete take the same time for a tree of any size.
    pub below: Totals,
    pub quota: Quota,
    /// How many snapshots it has, if it is snapshottable.
    pub snapshots: Option<u32>,
    /// Rises with each change at or below it that could take away someone's right to empty it.
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// Files and directories, counting the directory itself.
    pub names: Option<u64>,
    /// Compared with [`Totals::stored_bytes`].
    pub stored_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    pub directories: u64,
    pub blocks: u64,
    pub bytes: u64,
    /// Over all replicas. A block that is being written counts as full.
    pub stored_bytes: u64,
    pub snapshottable: u64,
    pub snapshots: u64,
}

impl Totals {
    pub fn names(self) -> u64 {
        self.files + self.directories
    }

    /// Wraps, so that the sums stay exact whatever lengths clients claim along the way.
    pub fn replacing(self, old: Self, new: Self) -> Self {
        let replace = |field: fn(&Self) -> u64| {
            field(&self).wrapping_sub(field(&old)).wrapping_add(field(&new))
        };
        Self {
            files: replace(|totals| totals.files),
            directories: replace(|totals| totals.directories),
            blocks: replace(|totals| totals.blocks),
            bytes: replace(|totals| totals.bytes),
            stored_bytes: replace(|totals| totals.stored_bytes),
            snapshottable: replace(|totals| totals.snapshottable),
            snapshots: replace(|totals| totals.snapshots),
        }
    }
}

/// The last block is kept here and the others under keys of their own, so that a small file is one
/// record and a large one grows at a constant cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub replication: u16,
    pub block_size: u64,
    pub earlier_blocks: u64,
    /// Where the last block starts.
    pub last_offset: u64,
    /// While it is being written, its length is only the least that it is known to have.
    pub last: Option<Block>,
    pub state: FileState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileState {
    Closed,
    Leased {
        lease: Lease,
        /// Where the last block is being written. `None` once its length is settled.
        pipeline: Option<Vec<NodeId>>,
    },
    /// The NameNode has taken the file, and is bringing the last block's replicas to agree.
    Recovering(Recovery),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The client's name for itself.
    pub holder: String,
    pub machine: String,
    pub user: Arc<str>,
    pub since_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recovery {
    pub pipeline: Vec<NodeId>,
    /// The stamp that the block will have.
    pub stamp: Stamp,
    pub goal: Goal,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// Keep what the replicas hold.
    Salvage,
    /// Cut the block to its recorded length.
    Cut,
    /// The replicas must stay whole, as for a snapshot, so copy that much into a new block.
    Fork { source: Block, new_id: BlockId },
}

impl File {
    pub fn length(&self) -> u64 {
        self.last_offset + self.last.map_or(0, |block| block.length)
    }

    pub fn last_extent(&self) -> Option<Extent> {
        self.last.map(|block| Extent { offset: self.last_offset, block })
    }

    pub fn is_open(&self) -> bool {
        self.state != FileState::Closed
    }

    pub fn lease(&self) -> Option<&Lease> {
        match &self.state {
            FileState::Leased { lease, .. } => Some(lease),
            _ => None,
        }
    }

    pub fn goal(&self) -> Option<Goal> {
        match &self.state {
            FileState::Recovering(recovery) => Some(recovery.goal),
            _ => None,
        }
    }

    /// Whether its last block is being truncated, so that its length is already final.
    pub fn is_truncating(&self) -> bool {
        self.goal().is_some_and(|goal| goal != Goal::Salvage)
    }

    /// The nodes that have the last block, if it may still change.
    pub fn pipeline(&self) -> Option<&[NodeId]> {
        match &self.state {
            FileState::Closed => None,
            FileState::Leased { pipeline, .. } => pipeline.as_deref(),
            FileState::Recovering(recovery) => Some(&recovery.pipeline),
        }
    }
}

impl Inode {
    pub fn file(&self) -> Option<&File> {
        match &self.body {
            Body::File(file) => Some(file),
            Body::Directory(_) => None,
        }
    }

    pub fn directory(&self) -> Option<&Directory> {
        match &self.body {
            Body::Directory(directory) => Some(directory),
            Body::File(_) => None,
        }
    }

    /// `None` unless it is a snapshottable directory.
    pub fn snapshot_count(&self) -> Option<u32> {
        self.directory()?.snapshots
    }

    /// Whether a diff report would call the two the same. Times do not count.
    pub fn has_attributes_of(&self, other: &Self) -> bool {
        let contents = |inode: &Self| {
            let last = |file: &File| file.last.filter(|last| last.length > 0).map(|last| last.id);
            inode.file().map(|file| (file.replication, file.length(), last(file)))
        };
        let quota = |inode: &Self| inode.directory().map(|directory| directory.quota);
        (&self.owner, &self.group, self.mode, &self.acl)
            == (&other.owner, &other.group, other.mode, &other.acl)
            && (contents(self), quota(self)) == (contents(other), quota(other))
    }

    pub fn has_children(&self) -> bool {
        self.directory().is_some_and(|directory| directory.children > 0)
    }

    /// Of this inode and everything below it.
    pub fn totals(&self) -> Totals {
        match &self.body {
            Body::Directory(Directory { below, snapshots, .. }) => Totals {
                directories: below.directories + 1,
                snapshottable: below.snapshottable + u64::from(snapshots.is_some()),
                snapshots: below.snapshots + u64::from(snapshots.unwrap_or(0)),
                ..*below
            },
            Body::File(file) => {
                let reserved = file.pipeline().map_or(0, |_| file.last_offset + file.block_size);
                Totals {
                    files: 1,

                    blocks: file.earlier_blocks + u64::from(file.last.is_some()),
                    bytes: file.length(),
                    stored_bytes: file.length().max(reserved).wrapping_mul(file.replication.into()),
                    ..Totals::default()
                }
            }
        }
    }
}
