//! Whether a request stays within what its token says. No I/O.

use howdah_block_token::{Mode, Permit};
use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::{DatanodeInfoProto, OpWriteBlockProto};

use super::{Denial, Request};

#[derive(Clone, Copy)]
pub enum Act<'a> {
    /// The data, its checksum or its length.
    Read,
    Write(&'a OpWriteBlockProto),
    CopyTo(&'a [DatanodeInfoProto]),
}

impl Act<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "readBlock",
            Self::Write(_) => "writeBlock",
            Self::CopyTo(_) => "transferBlock",
        }
    }
}

/// What a token cannot settle, however young it is.
#[derive(Debug, Default, PartialEq)]
pub struct Doubts {
    /// The request could change a block whose writer has just closed it.
    pub needs_lease: bool,
    /// A recovery's token is issued before the NameNode learns which node has joined the pipeline.
    pub nodes: Vec<String>,
}

pub fn check(permit: &Permit, request: &Request<'_>, own_address: &str) -> Result<Doubts, Denial> {
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(Denial::Exceeds(what)) };
    let block = request.block;
    require(permit.pool_id == block.pool_id && permit.block_id == block.block_id, "that block")?;
    let (targets, needs_lease) = match (request.act, permit.mode()) {
        (Act::Read, Mode::Read) => return Ok(Doubts::default()),
        (Act::CopyTo(targets), Mode::Copy) => (targets, false),
        (Act::Write(write), mode @ (Mode::Write | Mode::Replace)) => {
            let stamp = block.generation_stamp.max(write.latest_generation_stamp);
            require(stamp == permit.stamp, "that generation stamp")?;
            let is_copy = matches!(write.stage(), Stage::TransferRbw | Stage::TransferFinalized);
            require(is_copy == (mode == Mode::Replace), "that stage of a write")?;
            let needs_lease = if write.stage() == Stage::PipelineSetupCreate {
                require(permit.is_new, "a new replica of a block that holds data")?;
                !permit.nodes.iter().any(|node| node == own_address)
            } else {
                !is_copy
            };
            (&write.targets[..], needs_lease)
        }
        _ => return Err(Denial::Exceeds("that operation")),
    };

    let mut nodes: Vec<_> =
        targets.iter().map(|node| Permit::node(&node.id.ip_addr, node.id.xfer_port)).collect();
    nodes.sort_unstable();
    require(nodes.windows(2).all(|pair| pair[0] != pair[1]), "a node twice in a pipeline")?;
    nodes.retain(|node| !permit.nodes.contains(node));
    match nodes.first() {
        Some(stranger) if permit.mode() != Mode::Write => Err(Denial::Stranger(stranger.clone())),
        _ => Ok(Doubts { needs_lease, nodes }),
    }
}
