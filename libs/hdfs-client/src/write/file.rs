//! A file under construction, as its writer speaks of it to the NameNode.

use std::time::Duration;

use howdah_hdfs_wire::proto::*;
use tokio::time::Instant;

use super::lease::{self, Lease};
use super::pipeline::{Fault, Pipeline};
use crate::backoff::Backoff;
use crate::status::address_of;
use crate::{Error, ErrorKind, FileSystem, Result};

/// A node that failed gets no new block of this file for so long. It may well be back by then.
const EXCLUDE_FOR: Duration = Duration::from_secs(60);

pub struct OpenFile {
    pub fs: FileSystem,
    pub src: String,
    pub block_size: u64,
    pub replication: usize,
    /// The last finished block, with its final length and stamp.
    pub previous: Option<ExtendedBlockProto>,
    id: Option<u64>,
    excluded: Vec<(DatanodeInfoProto, Instant)>,
    _lease: Lease,
}

impl OpenFile {
    pub fn new(fs: FileSystem, src: String, status: &HdfsFileStatusProto) -> Self {
        Self {
            _lease: lease::hold(&fs),
            fs,
            src,
            block_size: status.blocksize(),
            replication: status.block_replication() as usize,
            previous: None,
            id: status.file_id,
            excluded: Vec::new(),
        }
    }

    pub fn client_name(&self) -> String {
        self.fs.0.client_name.clone()
    }

    /// Takes the node at fault out of `pipeline` and avoids it. Returns what to say if that was fatal.
    pub fn expel(&mut self, pipeline: &mut Pipeline, fault: Fault) -> Error {
        let node = pipeline.remove(fault.node);
        let (datanode, cause) = (address_of(&node.id), fault.cause);
        tracing::warn!(path = self.src, datanode, %cause, "a DataNode failed during a write");
        self.fs.0.suspects.add(&node.id);
        self.excluded.retain(|(_, since)| since.elapsed() < EXCLUDE_FOR);
        self.excluded.push((node, Instant::now()));
        let message =
            format!("no DataNode could store {}; the last was {datanode}: {cause}", self.src);
        Error::new(ErrorKind::BlockUnavailable, message)
    }

    /// Returns whether any node was excluded.
    pub fn readmit_excluded(&mut self) -> bool {
        !std::mem::take(&mut self.excluded).is_empty()
    }

    fn excluded(&self) -> Vec<DatanodeInfoProto> {
        let current = self.excluded.iter().filter(|(_, since)| since.elapsed() < EXCLUDE_FOR);
        current.map(|(node, _)| node.clone()).collect()
    }

    pub async fn add_block(&self) -> Result<Pipeline> {
        let request = AddBlockRequestProto {
            src: self.src.clone(),
            client_name: self.client_name(),
            previous: self.previous.clone(),
            exclude_nodes: self.excluded(),
            file_id: self.id,
            favored_nodes: self.fs.0.settings.local_host.iter().cloned().collect(),
            flags: Vec::new(),
        };
        Pipeline::new(self.fs.call::<AddBlockResponseProto>("addBlock", request).await?.block)
    }

    pub async fn abandon(&self, pipeline: Pipeline) -> Result<()> {
        let (src, holder) = (self.src.clone(), self.client_name());
        let request = AbandonBlockRequestProto { b: pipeline.block, src, holder, file_id: self.id };
        self.fs.call("abandonBlock", request).await
    }

    /// The same pipeline with one more node, if the cluster has one to spare.
    pub async fn add_datanode(&self, pipeline: &Pipeline) -> Result<Pipeline> {
        let request = GetAdditionalDatanodeRequestProto {
            src: self.src.clone(),
            blk: pipeline.block.clone(),
            existings: pipeline.nodes.iter().map(|node| node.info.clone()).collect(),
            excludes: self.excluded(),
            num_additional_nodes: 1,
            client_name: self.client_name(),
            existing_storage_uuids: pipeline.storage_ids(),
            file_id: self.id,
        };
        let reply: GetAdditionalDatanodeResponseProto =
            self.fs.call("getAdditionalDatanode", request).await?;
        Pipeline::new(reply.block)
    }

    /// Gets a generation stamp that will fence off the replicas left behind, and a token for it.
    pub async fn next_stamp(&self, pipeline: &mut Pipeline) -> Result<u64> {
        let request = UpdateBlockForPipelineRequestProto {
            block: pipeline.block.clone(),
            client_name: self.client_name(),
        };
        let reply: UpdateBlockForPipelineResponseProto =
            self.fs.call("updateBlockForPipeline", request).await?;
        pipeline.token = reply.block.block_token;
        Ok(reply.block.b.generation_stamp)
    }

    /// Makes `stamp`, which the pipeline's nodes now have, the block's own.
    pub async fn adopt_stamp(&self, pipeline: &mut Pipeline, stamp: u64) -> Result<()> {
        let old_block = pipeline.block.clone();
        pipeline.block.generation_stamp = stamp;
        let request = UpdatePipelineRequestProto {
            client_name: self.client_name(),
            old_block,
            new_block: pipeline.block.clone(),
            new_nodes: pipeline.nodes.iter().map(|node| node.info.id.clone()).collect(),
            storage_i_ds: pipeline.storage_ids(),
        };
        self.fs.call("updatePipeline", request).await
    }

    /// Has the NameNode make the file's list of blocks durable.
    pub async fn persist_blocks(&self) -> Result<()> {
        let (src, client) = (self.src.clone(), self.client_name());
        self.fs
            .call(
                "fsync",
                FsyncRequestProto { src, client, last_block_length: None, file_id: self.id },
            )
            .await
    }

    pub async fn complete(&self) -> Result<()> {
        let request = CompleteRequestProto {
            src: self.src.clone(),
            client_name: self.client_name(),
            last: self.previous.clone(),
            file_id: self.id,
        };
        let mut backoff = Backoff::start();
        while !self.fs.call::<CompleteResponseProto>("complete", request.clone()).await?.result {
            if !backoff.pause(self.fs.0.settings.retry_timeout).await {
                let message =
                    format!("cannot close {}: its last block has too few replicas", self.src);
                return Err(Error::new(ErrorKind::BlockUnavailable, message));
            }
        }
        Ok(())
    }
}
