//! What the NameNode says about files, in plain types.

use howdah_hdfs_wire::proto::hdfs_file_status_proto::{FileType, Flags};
use howdah_hdfs_wire::proto::{
    ContentSummaryProto, DatanodeIdProto, FsPermissionProto, HdfsFileStatusProto, LocatedBlockProto,
};

use crate::Path;

/// The permission bits and the sticky bit. Older servers put flags above them.
const MODE_BITS: u32 = 0o1777;
const OLD_ACL_BIT: u32 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileStatus {
    /// Absolute, with scheme and authority.
    pub path: Path,
    pub kind: FileKind,
    /// Lags behind while the file is being written.
    pub len: u64,
    pub replication: u16,
    pub block_size: u64,
    pub modified_ms: u64,
    pub accessed_ms: u64,
    pub owner: String,
    pub group: String,
    pub mode: u16,
    pub has_acl: bool,
    /// The inode number, which a rename keeps.
    pub id: u64,
    /// Empty unless the listing was made [`with_blocks`](crate::Listing::with_blocks).
    pub blocks: Vec<BlockLocation>,
}

impl FileStatus {
    pub(crate) fn new(path: Path, status: HdfsFileStatusProto) -> Self {
        Self {
            path,
            kind: match status.file_type() {
                FileType::IsFile => FileKind::File,
                FileType::IsDir => FileKind::Directory,
                FileType::IsSymlink => FileKind::Symlink,
            },
            len: status.length,
            replication: status.block_replication().try_into().unwrap_or(u16::MAX),
            block_size: status.blocksize(),
            modified_ms: status.modification_time,
            accessed_ms: status.access_time,
            mode: mode_of(status.permission),
            has_acl: status.flags() & Flags::HasAcl as u32 != 0
                || status.permission.perm & OLD_ACL_BIT != 0,
            id: status.file_id(),
            blocks: status.locations.iter().flat_map(|all| &all.blocks).map(Into::into).collect(),
            owner: status.owner,
            group: status.group,
        }
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Directory
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLocation {
    pub id: u64,
    pub offset: u64,
    pub len: u64,
    /// Whether every replica is known to be damaged.
    pub corrupt: bool,
    pub replicas: Vec<Replica>,
}

/// The DataNode that holds one copy of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    /// The locality name, which the NodeManager beside it shares.
    pub host: String,
    pub rack: String,
    /// `ip:port` of its data transfer port.
    pub address: String,
}

pub(crate) fn mode_of(permission: FsPermissionProto) -> u16 {
    (permission.perm & MODE_BITS) as u16
}

pub(crate) fn address_of(node: &DatanodeIdProto) -> String {
    format!("{}:{}", node.ip_addr, node.xfer_port)
}

impl From<&LocatedBlockProto> for BlockLocation {
    fn from(block: &LocatedBlockProto) -> Self {
        let replicas = block.locs.iter().map(|node| Replica {
            host: node.id.host_name.clone(),
            rack: node.location().to_owned(),
            address: address_of(&node.id),
        });
        Self {
            id: block.b.block_id,
            offset: block.offset,
            len: block.b.num_bytes(),
            corrupt: block.corrupt,
            replicas: replicas.collect(),
        }
    }
}

/// Totals for a file or a whole tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentSummary {
    pub len: u64,
    pub files: u64,
    pub directories: u64,
    /// Bytes, counting every replica.
    pub space_consumed: u64,
    pub name_quota: Option<u64>,
    pub space_quota: Option<u64>,
}

impl From<ContentSummaryProto> for ContentSummary {
    fn from(summary: ContentSummaryProto) -> Self {
        let quota = |value: u64| (value.cast_signed() >= 0).then_some(value);
        Self {
            len: summary.length,
            files: summary.file_count,
            directories: summary.directory_count,
            space_consumed: summary.space_consumed,
            name_quota: quota(summary.quota),
            space_quota: quota(summary.space_quota),
        }
    }
}
