//! Tells a client which nodes to dial for each block.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use howdah_hdfs_wire::proto::{
    ExtendedBlockProto, HdfsFileStatusProto, LocatedBlockProto, LocatedBlocksProto,
    StorageTypeProto,
};
use howdah_transfer::{ALWAYS_CACHED_BYTES, cache_rank};
use rand::seq::SliceRandom;

use super::{Context, convert};
use crate::blocks::{BlockManager, Condition, Fleet, Node};
use crate::error::Result;
use crate::ids::{InodeId, NodeId};
use crate::namespace::{Extent, File, Inode, Tree};

#[derive(Clone)]
pub struct Locator {
    pub blocks: Arc<BlockManager>,
    block_pool_id: String,
    pub client_ip: String,
}

impl Context<'_> {
    pub(super) async fn locator(&self) -> Locator {
        let blocks = self.namenode.blocks.clone();
        let block_pool_id = blocks.cluster().await.block_pool_id.clone();
        Locator { blocks, block_pool_id, client_ip: self.client_ip() }
    }
}

pub fn located_status(
    tree: Tree,
    name: Bytes,
    inode: &Inode,
    locator: Option<&Locator>,
) -> Result<HdfsFileStatusProto> {
    let locations = locator.zip(inode.file());
    let locations =
        locations.map(|(locator, file)| locator.file(tree, inode.id, file, 0..u64::MAX));
    Ok(HdfsFileStatusProto {
        locations: locations.transpose()?,
        ..convert::file_status(name, inode)
    })
}

pub fn lacks_nodes(locations: &LocatedBlocksProto) -> bool {
    locations.blocks.iter().chain(&locations.last_block).any(|block| block.locs.is_empty())
}

pub fn status_lacks_nodes(status: &HdfsFileStatusProto) -> bool {
    status.locations.as_ref().is_some_and(lacks_nodes)
}

fn addressable<'a>(fleet: &'a Fleet, nodes: &[NodeId]) -> Vec<&'a Node> {
    nodes.iter().filter_map(|id| fleet.find(id)).filter(|node| node.has_connected).collect()
}

impl Locator {
    /// The file's blocks that overlap `range`.
    pub fn file(
        &self,
        tree: Tree,
        id: InodeId,
        file: &File,
        range: Range<u64>,
    ) -> Result<LocatedBlocksProto> {
        // A snapshot shows an open file at the length that was known when it was taken.
        let is_growing = file.pipeline().is_some() && !file.is_truncating() && !tree.is_snapshot();
        let exists = |extent: &Extent| is_growing || extent.block.length > 0;
        let mut extents = Vec::new();
        for extent in tree.extents(id, file, range.start)? {
            let extent = extent?;
            let is_open_ended = is_growing && extent.offset == file.last_offset;
            let reaches_start = is_open_ended || extent.offset + extent.block.length > range.start;
            if !reaches_start || (extent.offset >= range.end && !extents.is_empty()) {
                break;
            }
            extents.push(extent);
        }
        let fleet = self.blocks.fleet.read();
        let locate = |extent: Extent| {
            let pipeline = file.pipeline().filter(|_| extent.offset == file.last_offset);
            let settled = self.settled(&fleet, tree, extent);
            // A snapshot's pipeline may be long gone, so it serves only until replicas are reported.
            match pipeline.filter(|_| is_growing || settled.locs.is_empty()) {
                Some(pipeline) => {
                    let mut nodes = addressable(&fleet, pipeline);
                    nodes.sort_by_key(|node| !node.is_reachable());
                    self.at(extent, &nodes)
                }
                None => settled,
            }
        };
        Ok(LocatedBlocksProto {
            // Java asks the DataNodes for the length of a growing block, and adds it to this.
            file_length: if is_growing { file.last_offset } else { file.length() },
            blocks: extents.into_iter().filter(exists).map(locate).collect(),
            under_construction: file.is_open() && !tree.is_snapshot(),
            last_block: file.last_extent().filter(exists).map(locate),
            is_last_block_complete: !is_growing,
            ..LocatedBlocksProto::default()
        })
    }

    /// A block that is being written, with its nodes in the order of the pipeline.
    pub fn pipeline(
        &self,
        fleet: &Fleet,
        extent: Extent,
        pipeline: &[NodeId],
    ) -> LocatedBlockProto {
        self.at(extent, &addressable(fleet, pipeline))
    }

    /// The nearest node that is likely to answer first. Corrupt replicas are offered only when there is no other.
    fn settled(&self, fleet: &Fleet, tree: Tree, extent: Extent) -> LocatedBlockProto {
        let mut replicas = fleet.replicas(extent.block.id);
        replicas.retain(|replica| tree.is_held_in(extent.block, replica.block).unwrap_or(false));
        let has_good = replicas.iter().any(|replica| replica.condition != Condition::Corrupt);
        replicas.retain(|replica| !has_good || replica.condition != Condition::Corrupt);
        let mut nodes: Vec<&Node> =
            replicas.iter().map(|replica| fleet.node(replica.node)).collect();
        let client_rack = fleet.rack_of(&self.client_ip);
        // Only one node keeps a large block in its page cache.
        if extent.block.length > ALWAYS_CACHED_BYTES {
            nodes.sort_by_cached_key(|node| cache_rank(extent.block.id.0, &node.id.0));
        } else {
            nodes.shuffle(&mut rand::rng());
        }
        nodes.sort_by_key(|Node { location, .. }| {
            (location.ip != self.client_ip, Some(&*location.rack) != client_rack)
        });
        nodes.sort_by_key(|node| {
            let is_suspect = node.ledger.suspects.contains(extent.block.id.0);
            (!node.is_reachable(), is_suspect, !node.is_in_service())
        });
        LocatedBlockProto { corrupt: !has_good && !nodes.is_empty(), ..self.at(extent, &nodes) }
    }

    pub fn at(&self, Extent { offset, block }: Extent, nodes: &[&Node]) -> LocatedBlockProto {
        LocatedBlockProto {
            b: ExtendedBlockProto {
                pool_id: self.block_pool_id.clone(),
                block_id: block.id.0,
                generation_stamp: block.stamp.0,
                num_bytes: Some(block.length),
            },
            offset,
            locs: nodes.iter().map(|node| convert::node_address(node)).collect(),
            is_cached: vec![false; nodes.len()],
            storage_types: vec![StorageTypeProto::Disk.into(); nodes.len()],
            storage_i_ds: nodes.iter().map(|node| convert::storage_id(node)).collect(),
            ..LocatedBlockProto::default()
        }
    }
}
