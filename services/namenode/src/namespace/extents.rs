//! Changing a file's list of blocks. The caller saves the [`File`] afterwards.

use std::io;

use super::chain::Chain;
use super::edit::Edit;
use super::keys;
use super::records::{File, Goal, Recovery};
use super::snapshots::Orphan;
use super::tree::Extent;
use crate::error::{Result, refuse};
use crate::ids::{Block, InodeId};

const MAX_BLOCKS_IN_A_FILE: u64 = 1 << 20;

impl Edit {
    /// Makes `block` the last. The one before it must have its final length.
    pub(super) fn push_block(
        &mut self,
        chain: &Chain,
        file: &mut File,
        block: Block,
    ) -> Result<()> {
        self.enter(chain);
        let id = chain.id();
        match file.last.replace(block) {
            Some(empty) if empty.length == 0 => self.free_block(empty, None),
            Some(previous) => {
                file.last_offset += previous.length;
                file.earlier_blocks += 1;
                self.put(keys::earlier_block(id, file.last_offset), &previous);
            }
            None => {}
        }
        if file.earlier_blocks >= MAX_BLOCKS_IN_A_FILE {
            refuse!(IO, "File has reached the limit of {MAX_BLOCKS_IN_A_FILE} blocks");
        }
        self.put(keys::block_owner(block.id), &(id, file.last_offset));
        Ok(())
    }

    /// Frees the blocks that start at or after `length`.
    pub(super) fn drop_blocks_from(
        &mut self,
        chain: &Chain,
        file: &mut File,
        length: u64,
    ) -> Result<()> {
        self.enter(chain);
        // Starting one byte early takes in the block that becomes the last.
        let taken = self.take_extents(chain.id(), file, length.saturating_sub(1))?;
        file.earlier_blocks = (file.earlier_blocks + 1).saturating_sub(taken.len().max(1) as u64);
        (file.last, file.last_offset) = (None, 0);
        for Extent { offset, block } in taken {
            if offset < length {
                (file.last, file.last_offset) = (Some(block), offset);
            } else {
                self.free_block(block, Some(file.replication));
            }
        }
        Ok(())
    }

    /// Removes the records of the blocks from the one that holds `offset`, and returns them all.
    pub(super) fn take_extents(
        &mut self,
        id: InodeId,
        file: &File,
        offset: u64,
    ) -> Result<Vec<Extent>> {
        let extents: Vec<Extent> =
            self.tree().extents(id, file, offset)?.collect::<io::Result<_>>()?;
        for extent in extents.iter().filter(|extent| extent.offset < file.last_offset) {
            self.remove(keys::earlier_block(id, extent.offset + extent.block.length));
        }
        Ok(extents)
    }

    /// Frees every block of a file that is gone.
    pub(super) fn free_blocks(&mut self, id: InodeId, file: &File) -> Result<()> {
        let unfinished = file.last.filter(|_| file.pipeline().is_some());
        for Extent { block, .. } in self.take_extents(id, file, 0)? {
            self.free_block(block, Some(file.replication).filter(|_| Some(block) != unfinished));
        }
        if let Some(Goal::Fork { source, new_id }) = file.goal() {
            self.free_block(source, Some(file.replication));
            self.free_block(Block { id: new_id, ..source }, None);
        } else if let Some((block, pipeline)) = unfinished.zip(file.pipeline()) {
            let stamp = self.new_stamp().cut();
            let recovery = Recovery { pipeline: pipeline.to_vec(), stamp, goal: Goal::Cut };
            self.freed.push(Orphan {
                block,
                replication: file.replication,
                recovery: Some(recovery),
            });
        }
        Ok(())
    }

    /// `replication` is for a snapshot that holds the block, and is `None` if it was never finished.
    pub(super) fn free_block(&mut self, block: Block, replication: Option<u16>) {
        self.remove(keys::block_owner(block.id));
        self.affected.push(block.id);
        self.freed.extend(replication.map(|replication| Orphan {
            block,
            replication,
            recovery: None,
        }));
    }
}
