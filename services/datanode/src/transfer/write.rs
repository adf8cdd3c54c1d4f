//! Op 80: joining a write pipeline.

use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::{BlockOpResponseProto, OpWriteBlockProto};
use howdah_transfer::{ChunkChecksum, Connection, Op};

use super::caching::Caching;
use super::patience::Position;
use super::pipeline::Pipeline;
use super::vigil::Downstream;
use super::{Afterwards, Failure, success};
use crate::node::Node;
use crate::store::{ReplicaWriter, Stamp, Takeover};

pub async fn serve(
    node: &Node,
    request: &OpWriteBlockProto,
    client: &mut Connection,
) -> Result<Afterwards, Failure> {
    let checksum = ChunkChecksum::from_proto(&request.requested_checksum)?;
    let writer_is_local = client.peer_ip() == Some(node.settings.identity.ip);
    let caching = Caching::decide(request, &node.uuid, writer_is_local);
    let position = Position::of(request);
    let prepare_here = async {
        // Lets the request go downstream first, so that all nodes prepare at the same time.
        if !request.targets.is_empty() {
            tokio::task::yield_now().await;
        }
        prepare(node, request, checksum)
    };
    let (mut downstream, mut writer) =
        tokio::try_join!(biased; extend(node, request, position, caching), prepare_here)?;
    if let Some(writer) = &mut writer {
        writer.set_drop_behind(node.settings.drop_behind.unwrap_or(caching.drop_here));
    }
    let response = BlockOpResponseProto { first_bad_link: Some(String::new()), ..success() };
    client.writer.message(&response).await?;

    if let Some(writer) = writer {
        let (nodes, limit) = (request.targets.len() + 1, position.of_sender(&node.settings));
        let pulse = match position.from_client && position.nodes_before == 0 {
            true => node.pulses.add(&client.writer, nodes, limit),
            false => None,
        };
        let pipeline = Pipeline::new(client, pulse, downstream.as_mut(), writer, checksum);
        if let Err(failure) = pipeline.run().await {
            failure.log(Op::WRITE_BLOCK);
            return Ok(Afterwards::Close);
        }
    }
    downstream.into_iter().for_each(Downstream::recycle);
    Ok(Afterwards::Reuse)
}

/// Sets up the rest of the pipeline, if there is any.
async fn extend<'a>(
    node: &'a Node,
    request: &OpWriteBlockProto,
    position: Position,
    caching: Caching,
) -> Result<Option<Downstream<'a>>, Failure> {
    let Some((next, rest)) = request.targets.split_first() else { return Ok(None) };
    let onward = OpWriteBlockProto {
        header: request.header.clone(),
        targets: rest.to_vec(),
        source: None,
        pipeline_size: position.pipeline_size(),
        caching_strategy: Some(caching.onward()),
        target_storage_types: Vec::new(),
        target_pinnings: Vec::new(),
        storage_id: None,
        target_storage_ids: Vec::new(),
        ..*request
    };
    let (for_setup, for_acks) =
        (position.for_setup(&node.settings), position.for_acks(&node.settings));
    Ok(Some(Downstream::connect(node, &next.id, &onward, for_setup, for_acks).await?))
}

/// Readies the replica for the request's stage. `None` means that no packets will follow.
fn prepare(
    node: &Node,
    request: &OpWriteBlockProto,
    checksum: ChunkChecksum,
) -> Result<Option<ReplicaWriter>, Failure> {
    let (pool, block, stamp) = node.resolve(&request.header.base_header.block)?;
    let new_stamp = stamp.max(Stamp(request.latest_generation_stamp));
    let acknowledged = request.min_bytes_rcvd;
    let exact = Takeover {
        block,
        oldest_stamp: stamp,
        new_stamp,
        lengths: acknowledged..=acknowledged,
        only_finalized: false,
    };
    let writer = match Stage::try_from(request.stage) {
        Ok(Stage::PipelineSetupCreate) => {
            node.store.check_capacity()?;
            pool.create(block, new_stamp, checksum)?
        }
        Ok(stage @ (Stage::TransferRbw | Stage::TransferFinalized)) => {
            node.store.check_capacity()?;
            pool.create_copy(block, stamp, checksum, stage == Stage::TransferFinalized)?
        }
        Ok(Stage::PipelineSetupAppend) => {
            pool.reopen(&Takeover { only_finalized: true, ..exact })?
        }
        Ok(Stage::PipelineSetupAppendRecovery) => pool.reopen(&exact)?,
        Ok(Stage::PipelineSetupStreamingRecovery) => {
            pool.reopen(&Takeover { lengths: acknowledged..=request.max_bytes_rcvd, ..exact })?
        }
        Ok(Stage::PipelineCloseRecovery) => {
            pool.finalize(&exact)?;
            return Ok(None);
        }
        Ok(Stage::DataStreaming | Stage::PipelineClose) | Err(_) => {
            return Err(Failure::Unsupported(format!(
                "starting a write at stage {}",
                request.stage
            )));
        }
    };
    Ok(Some(writer))
}
