//! Taking a file from its writer. The work on the DataNodes lies between these two steps.

use super::edit::Edit;
use super::keys;
use super::records::{File, FileState, Goal, Recovery};
use crate::error::Result;
use crate::ids::{Block, InodeId, NodeId, Stamp};

impl Edit {
    /// Ends the lease, if `holder` still has it. The file closes unless a block was being written.
    pub fn revoke_lease(&mut self, id: InodeId, holder: &str) -> Result<()> {
        let Some(mut chain) = self.tree().chain_by_id(id)? else { return Ok(()) };
        let file = chain.file()?.clone();
        if file.lease().is_none_or(|lease| lease.holder != holder) {
            return Ok(());
        }
        let state = match file.pipeline().map(<[_]>::to_vec) {
            None => FileState::Closed,
            Some(pipeline) => FileState::Recovering(Recovery {
                pipeline,
                stamp: self.stamp_after(file.last),
                goal: Goal::Salvage,
            }),
        };
        self.save_modified_file(&mut chain, File { state, ..file });
        Ok(())
    }

    /// Has the last block of a closed file made anew from the start of the replicas on `nodes`, which
    /// a lost history appended to. The file is then in recovery.
    pub fn reclaim(&mut self, block: Block, nodes: Vec<NodeId>) -> Result<()> {
        let Some(mut chain) = self.tree().file_of_block(block.id)? else { return Ok(()) };
        let file = chain.file()?.clone();
        if file.is_open() || file.last != Some(block) {
            return Ok(());
        }
        let recovery = self.begin_fork(chain.id(), file.last_offset, block, nodes);
        self.save_file(&mut chain, File { state: FileState::Recovering(recovery), ..file });
        Ok(())
    }

    /// Reserves a block that is to take the place of `source`, at `offset` in the file.
    pub(super) fn begin_fork(
        &mut self,
        file: InodeId,
        offset: u64,
        source: Block,
        pipeline: Vec<NodeId>,
    ) -> Recovery {
        let new_id = self.new_block_id();
        self.put(keys::block_owner(new_id), &(file, offset));
        Recovery { pipeline, stamp: self.new_stamp(), goal: Goal::Fork { source, new_id } }
    }

    /// Closes the file with the version of its last block that recovery `stamp` arrived at.
    pub fn finish_recovery(&mut self, id: InodeId, stamp: Stamp, block: Block) -> Result<()> {
        let Some(mut chain) = self.tree().chain_by_id(id)? else { return Ok(()) };
        let mut file = chain.file()?.clone();
        if !matches!(&file.state, FileState::Recovering(recovery) if recovery.stamp == stamp) {
            return Ok(());
        }
        if let Some(Goal::Fork { source, .. }) = file.goal() {
            self.free_block(source, Some(file.replication));
        }
        (file.last, file.state) = (Some(block), FileState::Closed);
        self.affected.push(block.id);
        if block.length == 0 {
            let length = file.length();
            self.drop_blocks_from(&chain, &mut file, length)?;
        }
        self.save_modified_file(&mut chain, file);
        Ok(())
    }
}
