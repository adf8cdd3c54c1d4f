//! Sending a replica to other DataNodes: for a client's op 86, or on a NameNode's order.

use std::io::IoSlice;
use std::sync::Arc;

use howdah_block_token::{Mode, Permit};
use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::{
    BlockOpResponseProto, CachingStrategyProto, DatanodeInfoProto, ExtendedBlockProto,
    OpTransferBlockProto, OpWriteBlockProto,
};
use howdah_host::Throttle;
use howdah_transfer::{Error, FrameReader, FrameWriter, PacketHeader, client_header};

use super::patience::Position;
use super::vigil::{Downstream, Vigil};
use super::{Failure, success};
use crate::node::Node;
use crate::store::{self, ReplicaReader};
use crate::waiting::on_disk;

pub async fn answer(
    node: &Node,
    request: &OpTransferBlockProto,
) -> Result<BlockOpResponseProto, Failure> {
    let block = &request.header.base_header.block;
    let replica = node.read(block)?;
    let (found, wanted) = (replica.length(), block.num_bytes());
    if found < wanted {
        return Err(store::Error::WrongLength { block: replica.block(), found, wanted }.into());
    }
    // A writer is waiting for this copy, so it is not throttled.
    send_replica(node, replica, &request.targets, None).await?;
    Ok(success())
}

/// Returns once every target has the replica on disk, verified, with its stamp and its state.
pub async fn send_replica(
    node: &Node,
    replica: ReplicaReader,
    targets: &[DatanodeInfoProto],
    throttle: Option<&Throttle>,
) -> Result<(), Failure> {
    let Some((first, rest)) = targets.split_first() else {
        return Err(Error::Protocol("a transfer needs a target".into()).into());
    };
    let block = ExtendedBlockProto {
        pool_id: replica.pool_id().to_owned(),
        block_id: replica.block().0,
        generation_stamp: replica.stamp().0,
        num_bytes: Some(replica.length()),
    };
    let token = node.access.keys.sign(|now_ms| Permit {
        stamp: block.generation_stamp,
        nodes: targets.iter().map(|to| Permit::node(&to.id.ip_addr, to.id.xfer_port)).collect(),
        ..Permit::new(Mode::Replace, &block.pool_id, block.block_id, now_ms)
    });
    let stage = if replica.is_finalized() { Stage::TransferFinalized } else { Stage::TransferRbw };
    let request = OpWriteBlockProto {
        header: client_header(block, token, ""),
        targets: rest.to_vec(),
        stage: stage.into(),
        pipeline_size: targets.len() as u32,
        requested_checksum: replica.checksum().to_proto(),
        caching_strategy: Some(CachingStrategyProto { drop_behind: Some(true), readahead: None }),
        ..Default::default()
    };
    let patience = Position::of(&request).of_sender(&node.settings);
    let Downstream { mut connection, vigil } =
        Downstream::connect(node, &first.id, &request, patience, patience).await?;
    let packets = replica.spans(0..replica.length()).count() + 1;
    let streaming = async {
        tokio::try_join!(
            biased;
            take_acks(&mut connection.reader, &vigil, packets),
            send_packets(Arc::new(replica), &mut connection.writer, &vigil, throttle),
        )
    };
    vigil.guard(streaming).await.map_err(Failure::Stream)?.map(drop)
}

async fn send_packets(
    replica: Arc<ReplicaReader>,
    target: &mut FrameWriter,
    vigil: &Vigil<'_>,
    throttle: Option<&Throttle>,
) -> Result<(), Failure> {
    let (mut prefix, mut checksums, mut data) = (Vec::new(), Vec::new(), Vec::new());
    let mut header = PacketHeader::default();
    for span in replica.spans(0..replica.length()) {
        if let Some(throttle) = throttle {
            throttle.admit(span.end - span.start).await;
        }
        let (source, end) = (replica.clone(), span.end);
        let read = move || {
            source.read_verified(span, &mut checksums, &mut data).map(|()| (checksums, data))
        };
        (checksums, data) = on_disk(read).await?;

        prefix.clear();
        header.encode(checksums.len(), data.len(), &mut prefix);
        let mut parts = [&prefix, &checksums, &data].map(|part| IoSlice::new(part));
        vigil.expect_replies(1);
        target.send_vectored(&mut parts).await.map_err(Failure::Stream)?;
        header = PacketHeader { offset: end, seqno: header.seqno + 1, ..header };
    }
    vigil.expect_replies(1);
    let last = PacketHeader { last: true, ..header };
    target.packet(last, replica.checksum(), &[]).await.map_err(Failure::Stream)
}

async fn take_acks(
    target: &mut FrameReader,
    vigil: &Vigil<'_>,
    packets: usize,
) -> Result<(), Failure> {
    for _ in 0..packets {
        if let Some((place, status)) = target.ack().await.map_err(Failure::Stream)?.first_failure()
        {
            let message = format!("at target {place} of a copy");
            return Err(Failure::Stream(Error::Refused { status, message, first_bad_link: None }));
        }
        vigil.note_reply();
    }
    Ok(())
}
