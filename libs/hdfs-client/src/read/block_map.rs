//! An open file's length, and where its blocks are.

use std::net::SocketAddr;
use std::sync::Arc;

use howdah_hdfs_wire::proto::{
    GetReplicaVisibleLengthRequestProto, GetReplicaVisibleLengthResponseProto, LocatedBlockProto,
    LocatedBlocksProto, TokenProto,
};
use howdah_hdfs_wire::{CLIENT_DATANODE_PROTOCOL, exceptions};
use howdah_rpc::{CallError, Client};
use howdah_transfer::transfer_address;
use parking_lot::Mutex;

use crate::backoff::Backoff;
use crate::{Error, ErrorKind, FileSystem, Result};

/// Locations are fetched for this much of a file at a time: eight blocks of the usual size.
const LOCATE_BYTES: u64 = 1 << 30;

pub struct BlockMap {
    pub fs: FileSystem,
    pub src: String,
    pub len: u64,
    pub is_being_written: bool,
    /// The last block at opening, as long as was visible then. It also tells this file from another
    /// that takes its name later.
    last: Option<LocatedBlockProto>,
    /// In order of offset.
    known: Mutex<Vec<Arc<LocatedBlockProto>>>,
}

impl BlockMap {
    pub async fn open(fs: FileSystem, src: String) -> Result<Self> {
        let mut backoff = Backoff::start();
        let (located, last, len) = loop {
            let mut located = fs.locate(&src, 0..LOCATE_BYTES).await?;
            if located.ec_policy.is_some() || located.file_encryption_info.is_some() {
                return Err(Error::encoded_file(&src));
            }
            let (mut last, len) = (located.last_block.take(), located.file_length);
            let Some(growing) = last.as_mut().filter(|_| !located.is_last_block_complete) else {
                break (located, last, len);
            };
            match visible_length(&fs, growing).await {
                Ok(visible) => {
                    growing.b.num_bytes = Some(visible);
                    let len = growing.offset.saturating_add(visible);
                    break (located, last, len);
                }
                Err(_) if backoff.pause(fs.0.settings.replica_timeout).await => {}
                Err(why) => {
                    let message = format!("cannot learn the length of the open file {src}: {why}");
                    return Err(Error::new(ErrorKind::BlockUnavailable, message));
                }
            }
        };
        let is_being_written = located.under_construction;
        let map = Self { fs, src, len, is_being_written, last, known: Mutex::default() };
        map.remember(located);
        Ok(map)
    }

    /// The block that holds `offset`, which is inside the file.
    pub async fn block_at(&self, offset: u64) -> Result<Arc<LocatedBlockProto>> {
        if let Some(block) = find(&self.known.lock(), offset) {
            return Ok(block);
        }
        let located =
            self.fs.locate(&self.src, offset..offset.saturating_add(LOCATE_BYTES)).await?;
        let found = match self.is_same_file(&located).await? {
            true => find(&self.remember(located), offset),
            false => None,
        };
        found.ok_or_else(|| {
            let message = format!("{} was replaced or truncated while it was being read", self.src);
            Error::new(ErrorKind::Other, message)
        })
    }

    pub fn forget_locations(&self) {
        self.known.lock().clear();
    }

    async fn is_same_file(&self, located: &LocatedBlocksProto) -> Result<bool> {
        let Some(last) = &self.last else { return Ok(false) };
        let has_last = |located: &LocatedBlocksProto| {
            let mut blocks = located.blocks.iter().chain(&located.last_block);
            blocks.any(|block| block.b.block_id == last.b.block_id)
        };
        // If the file has grown, its old last block is no longer in every answer.
        let last_start = last.offset..last.offset.saturating_add(1);
        Ok(has_last(located) || has_last(&self.fs.locate(&self.src, last_start).await?))
    }

    fn remember(&self, located: LocatedBlocksProto) -> Vec<Arc<LocatedBlockProto>> {
        let mut blocks = located.blocks;
        if let Some(last) = &self.last {
            // The NameNode may know nothing of the data in an open block, and leave it out of a range.
            let mut candidates = located.last_block.iter().chain(&blocks);
            let fresh = candidates.find(|block| block.b.block_id == last.b.block_id);
            let mut fresh = fresh.unwrap_or(last).clone();
            let is_settled = located.is_last_block_complete
                || located.last_block.is_some_and(|newest| newest.b.block_id != last.b.block_id);
            let was_truncated = is_settled && fresh.b.num_bytes() < last.b.num_bytes();
            if !was_truncated {
                fresh.b.num_bytes = last.b.num_bytes;
            }
            blocks.retain(|block| block.offset < last.offset);
            blocks.push(fresh);
        }
        let blocks: Vec<_> = blocks.into_iter().map(Arc::new).collect();
        self.known.lock().clone_from(&blocks);
        blocks
    }
}

fn find(blocks: &[Arc<LocatedBlockProto>], offset: u64) -> Option<Arc<LocatedBlockProto>> {
    let block = blocks[..blocks.partition_point(|block| block.offset <= offset)].last()?;
    (offset < block.offset.checked_add(block.b.num_bytes())?).then(|| block.clone())
}

/// How much of a block under construction has been acknowledged, or why no DataNode would say.
async fn visible_length(
    fs: &FileSystem,
    block: &LocatedBlockProto,
) -> std::result::Result<u64, String> {
    let request = GetReplicaVisibleLengthRequestProto { block: block.b.clone() };
    let mut failures = Vec::new();
    let mut nodes: Vec<_> = block.locs.iter().collect();
    nodes.sort_by_cached_key(|node| fs.0.suspects.contains(&node.id));
    for node in nodes {
        let ip = transfer_address(&node.id).map_err(|error| error.to_string())?.ip();
        let port = node.id.ipc_port.try_into().map_err(|_| "an IPC port is out of range")?;
        let mut client =
            Client::new(SocketAddr::new(ip, port).to_string(), CLIENT_DATANODE_PROTOCOL, fs.user())
                .with_timeout(fs.0.settings.socket_timeout);
        let TokenProto { identifier, password, .. } = block.block_token.clone();
        if !password.is_empty() {
            client =
                client.with_credential(fs.credential().clone()).with_token(identifier, password);
        }
        match client.call("getReplicaVisibleLength", &request).await {
            Ok(GetReplicaVisibleLengthResponseProto { length }) => return Ok(length),
            Err(CallError::Remote(error)) if error.class == exceptions::REPLICA_NOT_FOUND => {}
            Err(error) => {
                fs.0.suspects.add(&node.id);
                failures.push(error.to_string());
            }
        }
    }
    match (failures.is_empty(), block.b.num_bytes()) {
        // The block has been allocated, and its writer has not reached a DataNode yet.
        (true, 0) => Ok(0),
        (true, _) => Err("no DataNode has its last block".into()),
        (false, _) => Err(failures.join("; ")),
    }
}
