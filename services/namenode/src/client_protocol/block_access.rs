//! The tokens and keys that let a caller at blocks.

use howdah_block_token::{Mode, Permit};
use howdah_hdfs_wire::proto::*;

use super::Context;
use super::convert::node_id;
use crate::codec::encode;
use crate::error::{Result, refuse};
use crate::grants::{Grant, Target};
use crate::ids::BlockId;
use crate::namespace::{Chain, Tree};

impl Context<'_> {
    /// For any block of the pool.
    fn permit(&self, mode: Mode, pool_id: &str, target: Target) -> Permit {
        Permit {
            user: self.user.name.to_string(),
            grant: encode(&Grant::new(&self.principal, target)),
            ..Permit::new(mode, pool_id, 0, self.namenode.clock.wall_millis())
        }
    }

    /// The caller must have been found to have the right to read the file.
    pub(super) fn let_read(&self, chain: &Chain, located: &mut LocatedBlocksProto) {
        let LocatedBlocksProto { blocks, last_block, .. } = located;
        let Some(any) = blocks.first().or(last_block.as_ref()) else { return };
        let permit = self.permit(Mode::Read, &any.b.pool_id, Target::reading(chain));
        let notary = &self.namenode.blocks.notary;
        let sign = |block_id| notary.sign(Permit { block_id, ..permit.clone() });
        blocks.iter_mut().for_each(|block| block.block_token = sign(block.b.block_id));
        if let Some(last) = last_block {
            let listed = blocks.last().filter(|listed| listed.b.block_id == last.b.block_id);
            last.block_token =
                listed.map_or_else(|| sign(last.b.block_id), |listed| listed.block_token.clone());
        }
    }

    /// The caller must be the block's writer, and `located` must give the length that the namespace
    /// knows. The token reaches only the nodes in `located`, and gives them only its stamp.
    pub(super) fn let_write(&self, mode: Mode, located: LocatedBlockProto) -> LocatedBlockProto {
        let LocatedBlockProto { b: block, locs, .. } = &located;
        let address = |node: &DatanodeInfoProto| Permit::node(&node.id.ip_addr, node.id.xfer_port);
        let permit = Permit {
            block_id: block.block_id,
            stamp: block.generation_stamp,
            is_new: block.num_bytes() == 0,
            nodes: locs.iter().map(address).collect(),
            ..self.permit(mode, &block.pool_id, Target::Write(BlockId(block.block_id)))
        };
        LocatedBlockProto { block_token: self.namenode.blocks.notary.sign(permit), ..located }
    }

    /// Without encryption there is no key, as in Hadoop.
    pub(super) async fn get_data_encryption_key(
        &self,
        _: GetDataEncryptionKeyRequestProto,
    ) -> Result<GetDataEncryptionKeyResponseProto> {
        let blocks = &self.namenode.blocks;
        let pool_id = &blocks.cluster().await.block_pool_id;
        let key = blocks.notary.new_encryption_key(pool_id, self.namenode.clock.wall_millis());
        Ok(GetDataEncryptionKeyResponseProto { data_encryption_key: key })
    }

    /// Each report has a DataNode read a whole replica, so it counts only from one who may use the block.
    pub(super) async fn report_bad_blocks(
        &self,
        request: ReportBadBlocksRequestProto,
    ) -> Result<ReportBadBlocksResponseProto> {
        for located in &request.blocks {
            let block = BlockId(located.b.block_id);
            let is_trusted = !self.user.is_proven || self.user.is_super;
            if !is_trusted && !self.read(|tree| self.may_use(tree, block)).await? {
                let (user, block) = (&self.user.name, block.0);
                refuse!(ACCESS_CONTROL, "Permission denied: user={user} may not read blk_{block}");
            }
            for node in &located.locs {
                self.namenode.blocks.suspect(&node_id(&node.id), block);
            }
        }
        Ok(ReportBadBlocksResponseProto {})
    }

    fn may_use(&self, tree: Tree, block: BlockId) -> Result<bool> {
        let file = tree.file_of_block(block)?;
        Ok(file.is_some_and(|chain| {
            self.user.may_read(&chain) || self.user.check_writer(&chain).is_ok()
        }))
    }
}
