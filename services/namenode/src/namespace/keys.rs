//! Where each record lives in the store. Numbers are big-endian, so that keys sort as they do.
//!
//! | Key | Value |
//! |---|---|
//! | `1` | [`Cluster`](super::Cluster) |
//! | `2` | [`Superblock`](super::records::Superblock) |
//! | `3` parent, name | [`Inode`](super::Inode). A listing is one scan, and a look-up one read per level |
//! | `4` inode | its parent and name |
//! | `5` inode, end offset | a [`Block`](crate::ids::Block) of the file, other than its last |
//! | `6` block | its file and start offset |
//! | `7` inode | nothing: the file is open |
//! | `8` inode | how far the entries of a deleted directory have been freed |
//! | `9` epoch, user, client, call | the reply to a call that must not run twice |
//! | `10` DataNode | [`Member`](super::Member) |
//! | `11` inode | its extended attributes |
//! | `12` inode | nothing: the directory is snapshottable |
//! | `13` directory, inverted snapshot id | the snapshot, so that a scan finds the latest first |
//! | `14` directory, name | the id of the snapshot |
//! | `15` directory, key | the snapshots under which that record has images |
//! | `16` snapshot, key | an image: the record before its first change after the snapshot |
//! | `17` block | how many images name it |
//! | `18` snapshot | how far the images of a deleted snapshot have been freed |
//! | `19` block | a block that only snapshots hold, and that is yet to be finalized |
//! | `20` inverted first stamp | how a tenure of an active NameNode ended |
//! | `21` token | [`TokenRecord`](super::TokenRecord) |
//! | `22` parent, token | the id of a token that was derived from the parent |
//! | `23` user | how many tokens count towards the user's cap |
//! | `24` | every [`DeclaredUser`](super::DeclaredUser) |
//! | `25` | [`AccountChanges`](super::AccountChanges) |

use smallvec::SmallVec;

use super::snapshots::Moment;
use crate::ids::{BlockId, InodeId, NodeId};

const SIGN: u8 = 0x80;

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Cluster = 1,
    Superblock = 2,
    Entry = 3,
    Link = 4,
    EarlierBlock = 5,
    BlockOwner = 6,
    OpenFile = 7,
    Doomed = 8,
    Reply = 9,
    Roster = 10,
    Xattrs = 11,
    Snapshottable = 12,
    Snapshot = 13,
    SnapshotName = 14,
    Versions = 15,
    Image = 16,
    Hold = 17,
    DoomedHistory = 18,
    UnfinishedOrphan = 19,
    Tenure = 20,
    Token = 21,
    DerivedToken = 22,
    TokensHeld = 23,
    Users = 24,
    AccountChanges = 25,
}

impl Space {
    /// The key's space, if it is one that snapshots show. Each of these is keyed by an inode first.
    pub fn versioned(key: &[u8]) -> Option<Self> {
        let versioned = [Self::Entry, Self::Link, Self::EarlierBlock, Self::Xattrs];
        versioned.into_iter().find(|space| key.first() == Some(&(*space as u8)))
    }
}

#[derive(Clone)]
pub struct Key(SmallVec<[u8; 64]>);

impl Key {
    pub fn new(space: Space) -> Self {
        Self(SmallVec::from_slice(&[space as u8]))
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Hadoop orders names by their signed bytes, and flipping each top bit gives keys that order.
    fn name(mut self, name: &str) -> Self {
        self.0.extend(name.bytes().map(|byte| byte ^ SIGN));
        self
    }

    /// The first key after all that start with this one.
    pub fn prefix_end(mut self) -> Self {
        while let Some(last) = self.0.pop() {
            if last < u8::MAX {
                self.0.push(last + 1);
                break;
            }
        }
        self
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// The number at the start of what follows a key's prefix.
pub fn leading_number(suffix: &[u8]) -> std::io::Result<u64> {
    let number = suffix.first_chunk().ok_or_else(|| crate::codec::damaged("a key is cut short"));
    number.map(|bytes| u64::from_be_bytes(*bytes))
}

pub fn entries_of(parent: InodeId) -> Key {
    Key::new(Space::Entry).number(parent.0)
}

pub fn entry(parent: InodeId, name: &str) -> Key {
    entries_of(parent).name(name)
}

pub fn link(inode: InodeId) -> Key {
    Key::new(Space::Link).number(inode.0)
}

pub fn earlier_blocks_of(file: InodeId) -> Key {
    Key::new(Space::EarlierBlock).number(file.0)
}

pub fn earlier_block(file: InodeId, end_offset: u64) -> Key {
    earlier_blocks_of(file).number(end_offset)
}

pub fn block_owner(block: BlockId) -> Key {
    Key::new(Space::BlockOwner).number(block.0)
}

pub fn doomed(directory: InodeId) -> Key {
    Key::new(Space::Doomed).number(directory.0)
}

pub fn replies_of(epoch: u64) -> Key {
    Key::new(Space::Reply).number(epoch)
}

pub fn roster(node: &NodeId) -> Key {
    Key::new(Space::Roster).bytes(node.0.as_bytes())
}

pub fn tenure(first_stamp: u64) -> Key {
    Key::new(Space::Tenure).number(!first_stamp)
}

pub fn token(id: u32) -> Key {
    Key::new(Space::Token).number(id.into())
}

pub fn derived_from(parent: u32) -> Key {
    Key::new(Space::DerivedToken).number(parent.into())
}

pub fn tokens_held(user: &str) -> Key {
    Key::new(Space::TokensHeld).bytes(user.as_bytes())
}

pub fn xattrs(inode: InodeId) -> Key {
    Key::new(Space::Xattrs).number(inode.0)
}

pub fn snapshots_of(directory: InodeId) -> Key {
    Key::new(Space::Snapshot).number(directory.0)
}

pub fn snapshot(moment: Moment) -> Key {
    snapshots_of(moment.directory).number(!moment.snapshot.0)
}

pub fn snapshot_name(directory: InodeId, name: &str) -> Key {
    Key::new(Space::SnapshotName).number(directory.0).name(name)
}

pub fn versions(directory: InodeId, key: &[u8]) -> Key {
    Key::new(Space::Versions).number(directory.0).bytes(key)
}

pub fn image(moment: Moment, key: &[u8]) -> Key {
    Key::new(Space::Image).number(moment.snapshot.0).bytes(key)
}

pub fn hold(block: BlockId) -> Key {
    Key::new(Space::Hold).number(block.0)
}

pub fn unfinished_orphan(block: BlockId) -> Key {
    Key::new(Space::UnfinishedOrphan).number(block.0)
}

pub fn doomed_history(moment: Moment) -> Key {
    Key::new(Space::DoomedHistory).number(moment.snapshot.0)
}

/// The inode that a record belongs to, if snapshots show such records.
pub fn versioned_inode(key: &[u8]) -> Option<InodeId> {
    Space::versioned(key).and_then(|_| leading_number(&key[1..]).ok()).map(InodeId)
}

/// Where a scan by name starts in order to skip `name`.
pub fn after(name: &str) -> Key {
    Key(SmallVec::new()).name(name).bytes(&[0])
}

/// The name that follows a key's prefix.
pub fn name_in(suffix: &[u8]) -> std::io::Result<String> {
    String::from_utf8(suffix.iter().map(|byte| byte ^ SIGN).collect())
        .map_err(|_| crate::codec::damaged("a stored name is not UTF-8"))
}
