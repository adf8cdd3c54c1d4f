//! The chain of DataNodes that stores one block, and the requests that set it up.

use std::ops::RangeInclusive;
use std::time::Duration;

use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::*;
use howdah_transfer::{Connection, Error as TransferError, Op, client_header, transfer_address};

use crate::file_system::Shared;
use crate::{Error, ErrorKind, Result};

/// A node says nothing until it has copied a replica, so the wait for that grows with the length.
const SLOWEST_COPY_BYTES_PER_SECOND: u64 = 2 << 20;

pub struct Pipeline {
    pub block: ExtendedBlockProto,
    pub token: TokenProto,
    /// Nearest first. A pipeline that has lost all its nodes is not used again.
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub info: DatanodeInfoProto,
    storage_id: String,
    storage_type: i32,
}

/// A failure, blamed on one place in the pipeline.
pub struct Fault {
    pub node: usize,
    pub cause: TransferError,
}

/// A failure of the connection itself is put down to the node at its other end.
impl From<TransferError> for Fault {
    fn from(cause: TransferError) -> Self {
        Self { node: 0, cause }
    }
}

pub struct Setup {
    pub stage: Stage,
    pub stamp: u64,
    /// What each replica must hold: all that was acknowledged, and no more than was sent.
    pub stored: RangeInclusive<u64>,
    /// How long the block may get, for which the nodes set space aside.
    pub expected_len: u64,
}

impl Pipeline {
    pub fn new(located: LocatedBlockProto) -> Result<Self> {
        if located.locs.is_empty() {
            let message = format!("no live DataNode has block blk_{}", located.b.block_id);
            return Err(Error::new(ErrorKind::BlockUnavailable, message));
        }
        let (mut ids, mut types) =
            (located.storage_i_ds.into_iter(), located.storage_types.into_iter());
        let nodes = located.locs.into_iter().map(|info| Node {
            info,
            storage_id: ids.next().unwrap_or_default(),
            storage_type: types.next().unwrap_or(StorageTypeProto::Disk.into()),
        });
        Ok(Self { block: located.b, token: located.block_token, nodes: nodes.collect() })
    }

    pub fn storage_ids(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.storage_id.clone()).collect()
    }

    pub fn contains(&self, other: &Node) -> bool {
        self.nodes.iter().any(|node| node.info.id.datanode_uuid == other.info.id.datanode_uuid)
    }

    /// A place beyond the end, which only a confused node would name, means the last.
    pub fn remove(&mut self, place: usize) -> DatanodeInfoProto {
        self.nodes.remove(place.min(self.nodes.len() - 1)).info
    }

    pub async fn connect(
        &self,
        shared: &Shared,
        setup: Setup,
    ) -> std::result::Result<Connection, Fault> {
        let (first, rest) = (&self.nodes[0], &self.nodes[1..]);
        let block =
            ExtendedBlockProto { num_bytes: Some(setup.expected_len), ..self.block.clone() };
        let request = OpWriteBlockProto {
            header: client_header(block, self.token.clone(), &shared.client_name),
            stage: setup.stage.into(),
            pipeline_size: self.nodes.len() as u32,
            min_bytes_rcvd: *setup.stored.start(),
            max_bytes_rcvd: *setup.stored.end(),
            latest_generation_stamp: setup.stamp,
            requested_checksum: shared.settings.checksum.to_proto(),
            storage_type: Some(first.storage_type),
            storage_id: Some(first.storage_id.clone()),
            targets: rest.iter().map(|node| node.info.clone()).collect(),
            target_storage_types: rest.iter().map(|node| node.storage_type).collect(),
            target_storage_ids: rest.iter().map(|node| node.storage_id.clone()).collect(),
            ..Default::default()
        };
        let holds_last_replica = rest.is_empty() && setup.stage != Stage::PipelineSetupCreate;
        let dialer = if holds_last_replica { &shared.patient_dialer } else { &shared.dialer };
        let connecting = dialer.write_block(&first.info.id, &request);
        connecting.await.map_err(|error| Fault { node: error.bad_node, cause: error.cause })
    }

    /// Has the first node copy what it holds of the block to `newcomer`.
    pub async fn copy_to(&self, shared: &Shared, newcomer: &Node) -> howdah_transfer::Result<()> {
        let request = OpTransferBlockProto {
            header: client_header(self.block.clone(), self.token.clone(), &shared.client_name),
            targets: vec![newcomer.info.clone()],
            target_storage_types: vec![newcomer.storage_type],
            target_storage_ids: vec![newcomer.storage_id.clone()],
        };
        let source = transfer_address(&self.nodes[0].info.id)?;
        let copying = Duration::from_secs(self.block.num_bytes() / SLOWEST_COPY_BYTES_PER_SECOND);
        // The source must be the first to give up on a silent newcomer.
        let dialer = shared.new_dialer(shared.settings.socket_timeout * 2 + copying);
        dialer.request(source, Op::TRANSFER_BLOCK, &request).await.map(drop)
    }

    /// Keeps the connection for the next block, once this one's last packet is acknowledged.
    pub fn release(&self, shared: &Shared, connection: Connection) {
        if let Ok(address) = transfer_address(&self.nodes[0].info.id) {
            shared.dialer.recycle(address, connection);
        }
    }
}
