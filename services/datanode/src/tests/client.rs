//! The steps of a client, on one block.

use std::ops::Range;
use std::time::Duration;

pub use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
pub use howdah_hdfs_wire::proto::*;
pub use howdah_transfer::*;

use super::content;
use super::harness::{POOL, TestNode};

pub const BLOCK_ID: u64 = 1 << 30;

pub fn dialer() -> Dialer {
    Dialer::new(Duration::from_secs(60))
}

pub fn block(stamp: u64, length: u64) -> ExtendedBlockProto {
    let (pool_id, num_bytes) = (POOL.into(), Some(length));
    ExtendedBlockProto { pool_id, block_id: BLOCK_ID, generation_stamp: stamp, num_bytes }
}

pub fn header(stamp: u64, length: u64) -> ClientOperationHeaderProto {
    client_header(block(stamp, length), TokenProto::default(), "test")
}

pub fn targets(nodes: &[TestNode]) -> Vec<DatanodeInfoProto> {
    nodes.iter().map(|node| DatanodeInfoProto { id: node.id(), ..Default::default() }).collect()
}

/// A request that moves the block from stamp 1 to stamp 2.
pub fn takeover(stage: Stage, acknowledged: u64, sent: u64) -> OpWriteBlockProto {
    OpWriteBlockProto {
        stage: stage.into(),
        min_bytes_rcvd: acknowledged,
        max_bytes_rcvd: sent,
        latest_generation_stamp: 2,
        ..creation()
    }
}

pub fn creation() -> OpWriteBlockProto {
    OpWriteBlockProto {
        header: header(1, 128 << 20),
        stage: Stage::PipelineSetupCreate.into(),
        requested_checksum: ChunkChecksum::DEFAULT.to_proto(),
        ..Default::default()
    }
}

pub struct Stream {
    pub connection: Connection,
    checksum: ChunkChecksum,
    nodes: usize,
    seqno: i64,
}

impl Stream {
    pub async fn try_open(
        nodes: &[TestNode],
        request: OpWriteBlockProto,
    ) -> std::result::Result<Self, PipelineError> {
        Self::through(&targets(nodes), request).await
    }

    pub async fn through(
        nodes: &[DatanodeInfoProto],
        request: OpWriteBlockProto,
    ) -> std::result::Result<Self, PipelineError> {
        let request = OpWriteBlockProto { targets: nodes[1..].to_vec(), ..request };
        let connection = dialer().write_block(&nodes[0].id, &request).await?;
        let checksum = ChunkChecksum::from_proto(&request.requested_checksum).unwrap();
        Ok(Self { connection, checksum, nodes: nodes.len(), seqno: 0 })
    }

    pub async fn open(nodes: &[TestNode], request: OpWriteBlockProto) -> Self {
        Self::try_open(nodes, request).await.unwrap()
    }

    /// Sends a range of the test content, and returns the packet's number.
    pub async fn send(&mut self, range: Range<usize>, sync: bool, last: bool) -> i64 {
        self.seqno += 1;
        let header = PacketHeader { offset: range.start as u64, seqno: self.seqno, last, sync };
        let data = &content(range.end)[range.start..];
        self.connection.writer.packet(header, self.checksum, data).await.unwrap();
        self.seqno
    }

    /// The next ack that is not a heartbeat.
    pub async fn ack(&mut self) -> Ack {
        loop {
            let ack = self.connection.reader.ack().await.unwrap();
            if ack.seqno != PacketHeader::HEARTBEAT.seqno {
                return ack;
            }
        }
    }

    pub async fn expect_ack(&mut self, seqno: i64) {
        let ack = match seqno == PacketHeader::HEARTBEAT.seqno {
            true => self.connection.reader.ack().await.unwrap(),
            false => self.ack().await,
        };
        assert_eq!(ack, Ack { seqno, replies: vec![Status::Success; self.nodes] });
    }

    pub async fn flush(&mut self, range: Range<usize>) {
        let seqno = self.send(range, false, false).await;
        self.expect_ack(seqno).await;
    }

    pub async fn close(mut self, length: usize) {
        let seqno = self.send(length..length, false, true).await;
        self.expect_ack(seqno).await;
    }
}

/// Writes a whole block with stamp 1, and takes each node's report of it.
pub async fn write_block(nodes: &mut [TestNode], length: usize) {
    let mut stream = Stream::open(nodes, creation()).await;
    stream.flush(0..length).await;
    stream.close(length).await;
    for node in nodes {
        assert_eq!(node.finalized().await, (1, length as u64));
    }
}

pub fn read_request(stamp: u64, range: Range<usize>) -> OpReadBlockProto {
    let (offset, len) = (range.start as u64, range.len() as u64);
    OpReadBlockProto { header: header(stamp, 0), offset, len, ..Default::default() }
}

pub async fn read(dialer: &Dialer, node: &TestNode, request: &OpReadBlockProto) -> Result<Vec<u8>> {
    let mut reader = dialer.read_block(node.address(), request).await?;
    let mut bytes = Vec::new();
    while let Some(piece) = reader.next().await? {
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

pub async fn assert_holds(node: &TestNode, stamp: u64, length: usize) {
    let bytes = read(&dialer(), node, &read_request(stamp, 0..length)).await.unwrap();
    assert!(bytes == content(length));
}

pub async fn assert_finalized(nodes: &mut [TestNode], stamp: u64, length: usize) {
    for node in nodes {
        assert_eq!(node.finalized().await, (stamp, length as u64));
        assert_holds(node, stamp, length).await;
    }
}

pub async fn visible_length(node: &TestNode) -> std::result::Result<u64, howdah_rpc::CallError> {
    let address = format!("{}:{}", node.hello.ip, node.hello.ipc_port);
    let client =
        howdah_rpc::Client::new(&address, howdah_hdfs_wire::CLIENT_DATANODE_PROTOCOL, "test");
    let request = GetReplicaVisibleLengthRequestProto { block: block(1, 0) };
    let reply: GetReplicaVisibleLengthResponseProto =
        client.call("getReplicaVisibleLength", &request).await?;
    Ok(reply.length)
}
