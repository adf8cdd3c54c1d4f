//! Between our types and Hadoop's messages.

use bytes::Bytes;
use howdah_hdfs_wire::proto::datanode_info_proto::AdminState;
use howdah_hdfs_wire::proto::hdfs_file_status_proto::{FileType, Flags};
use howdah_hdfs_wire::proto::{
    DatanodeIdProto, DatanodeInfoProto, ExtendedBlockProto, FsPermissionProto, HdfsFileStatusProto,
};

use crate::blocks::Node;
use crate::ids::{Block, BlockId, NodeId, Stamp};
use crate::namespace::{Body, Duty, Inode, Mode, NewMode};

/// Where Hadoop 2 clients, which know no flags, look for an ACL.
const ACL_PERMISSION_BIT: u32 = 1 << 12;

pub fn block(proto: &ExtendedBlockProto) -> Block {
    Block {
        id: BlockId(proto.block_id),
        stamp: Stamp(proto.generation_stamp),
        length: proto.num_bytes(),
    }
}

pub fn mode(proto: &FsPermissionProto) -> Mode {
    Mode::new(proto.perm)
}

pub fn new_mode(masked: &FsPermissionProto, unmasked: Option<&FsPermissionProto>) -> NewMode {
    NewMode { masked: mode(masked), unmasked: mode(unmasked.unwrap_or(masked)) }
}

pub fn node_id(proto: &DatanodeIdProto) -> NodeId {
    NodeId::from(&*proto.datanode_uuid)
}

/// Java has no unsigned numbers, and says "none" with a negative one.
pub fn non_negative(number: u64) -> Option<u64> {
    (number.cast_signed() >= 0).then_some(number)
}

/// `name` is the entry's own in a listing, and empty when the caller named the inode itself.
pub fn file_status(name: Bytes, inode: &Inode) -> HdfsFileStatusProto {
    let flags = [
        (Flags::HasAcl, !inode.acl.is_empty()),
        (Flags::SnapshotEnabled, inode.snapshot_count().is_some()),
    ];
    let acl_bit = if inode.acl.is_empty() { 0 } else { ACL_PERMISSION_BIT };
    let common = HdfsFileStatusProto {
        path: name,
        permission: FsPermissionProto { perm: inode.mode.bits() | acl_bit },
        owner: inode.owner.clone(),
        group: inode.group.clone(),
        modification_time: inode.modified_ms,
        access_time: inode.accessed_ms,
        file_id: Some(inode.id.0),
        flags: Some(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| *flag as u32).sum()),
        ..HdfsFileStatusProto::default()
    };
    match &inode.body {
        Body::Directory(directory) => HdfsFileStatusProto {
            file_type: FileType::IsDir.into(),
            children_num: Some(directory.children.try_into().unwrap_or(i32::MAX)),
            ..common
        },
        Body::File(file) => HdfsFileStatusProto {
            file_type: FileType::IsFile.into(),
            length: file.length(),
            block_replication: Some(file.replication.into()),
            blocksize: Some(file.block_size),
            children_num: Some(0),
            ..common
        },
    }
}

/// `.snapshot` is no inode, so it is a directory with nothing else to say.
pub fn snapshot_list_status() -> HdfsFileStatusProto {
    let permission = FsPermissionProto { perm: 0o777 };
    HdfsFileStatusProto {
        file_type: FileType::IsDir.into(),
        permission,
        ..HdfsFileStatusProto::default()
    }
}

pub fn storage_id(node: &Node) -> String {
    format!("DS-{}", node.id.0)
}

pub fn admin_state(node: &Node, may_stop: bool) -> AdminState {
    match (node.duty(), may_stop) {
        (Duty::InService, _) => AdminState::Normal,
        (Duty::Maintenance { .. }, false) => AdminState::EnteringMaintenance,
        (Duty::Maintenance { .. }, true) => AdminState::InMaintenance,
        (Duty::Decommission, false) => AdminState::DecommissionInprogress,
        (Duty::Decommission, true) => AdminState::Decommissioned,
    }
}

/// Enough to reach the node and to judge its distance.
pub fn node_address(node: &Node) -> DatanodeInfoProto {
    let location = &node.location;
    DatanodeInfoProto {
        id: DatanodeIdProto {
            ip_addr: location.ip.clone(),
            host_name: location.host_name.clone(),
            datanode_uuid: node.id.0.to_string(),
            xfer_port: location.transfer_port,
            info_port: location.http_port,
            ipc_port: location.ipc_port,
            info_secure_port: Some(location.https_port).filter(|port| *port != 0),
        },
        location: Some(location.rack.clone()),
        admin_state: (!node.is_in_service())
            .then(|| admin_state(node, node.ledger.seems_free).into()),
        ..DatanodeInfoProto::default()
    }
}

pub fn node_report(node: &Node, state: AdminState) -> DatanodeInfoProto {
    let usage = node.usage;
    let accounted = usage.used_bytes.saturating_add(usage.remaining_bytes);
    DatanodeInfoProto {
        capacity: Some(usage.capacity_bytes),
        dfs_used: Some(usage.used_bytes),
        remaining: Some(usage.remaining_bytes),
        block_pool_used: Some(usage.used_bytes),
        non_dfs_used: Some(usage.capacity_bytes.saturating_sub(accounted)),
        last_update: Some(node.heard_at_ms),
        xceiver_count: Some(usage.active_transfers),
        num_blocks: Some(node.blocks.len().try_into().unwrap_or(u32::MAX)),
        admin_state: Some(state.into()),
        ..node_address(node)
    }
}
