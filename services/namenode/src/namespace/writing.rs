//! What the holder of a lease does to its file. Clients repeat these calls, so each is idempotent.

use std::io;

use super::access::User;
use super::attributes::MAX_REPLICATION;
use super::chain::Chain;
use super::edit::Edit;
use super::opening::MAX_BLOCK_BYTES;
use super::records::{File, FileState};
use super::tree::Tree;
use crate::error::{Result, error, refuse};
use crate::ids::{Block, BlockId, InodeId, NodeId, Stamp};

/// How a writer names its file.
#[derive(Clone, Debug)]
pub struct Handle {
    pub user: User,
    pub holder: String,
    pub path: String,
    /// Follows the file through renames. The oldest clients have none.
    pub id: Option<InodeId>,
}

impl Handle {
    /// Anyone can give a holder's name, so the user's counts too, where it was proved.
    fn check(&self, chain: &Chain) -> Result<()> {
        if self.user.is_proven {
            self.user.check_writer(chain)?;
        }
        check_holder(chain, &self.holder)
    }
}

impl Tree<'_> {
    fn handled(self, handle: &Handle) -> Result<Chain> {
        let Handle { user, holder, path, id } = handle;
        let chain = match id {
            Some(id) => self.chain_by_id(*id)?,
            None => self.resolve(user, path)?.found(),
        };
        let id = id.map_or(0, |id| id.0);
        chain.ok_or_else(|| {
            error!(FILE_NOT_FOUND, "File does not exist: {path} (inode {id}) Holder {holder}")
        })
    }

    /// The file, provided that the caller still holds its lease.
    pub fn leased(self, handle: &Handle) -> Result<Chain> {
        let chain = self.handled(handle)?;
        handle.check(&chain).map(|()| chain)
    }

    /// The file whose last block this is, if it may still change.
    pub fn file_writing(self, block: BlockId) -> io::Result<Option<Chain>> {
        let is_writing = |file: &File| file.pipeline().is_some() && is_last(file, block);
        Ok(self.file_of_block(block)?.filter(|chain| chain.inode().file().is_some_and(is_writing)))
    }

    /// The file whose last block the caller is writing. The block names it, and not the handle.
    pub fn being_written(self, handle: &Handle, block: BlockId) -> Result<Chain> {
        let chain = self.file_writing(block)?;
        let chain =
            chain.ok_or_else(|| error!(IO, "Block blk_{} is not being written", block.0))?;
        handle.check(&chain).map(|()| chain)
    }
}

fn check_holder(chain: &Chain, holder: &str) -> Result<()> {
    let Some(file) = chain.inode().file() else {
        refuse!(LEASE_EXPIRED, "INode is not a regular file: {chain}");
    };
    match &file.state {
        FileState::Leased { lease, .. } if lease.holder == holder => Ok(()),
        FileState::Closed => refuse!(LEASE_EXPIRED, "File is not open for writing: {chain}"),
        _ => refuse!(LEASE_EXPIRED, "Client (={holder}) is not the lease owner of {chain}"),
    }
}

fn is_last(file: &File, block: BlockId) -> bool {
    file.last.is_some_and(|last| last.id == block)
}

fn set_pipeline(file: &mut File, nodes: Option<Vec<NodeId>>) {
    if let FileState::Leased { pipeline, .. } = &mut file.state {
        *pipeline = nodes;
    }
}

fn checked_length(length: u64) -> Result<u64> {
    if length > MAX_BLOCK_BYTES {
        refuse!(IO, "A block of {length} bytes is over the limit of {MAX_BLOCK_BYTES}");
    }
    Ok(length)
}

/// Takes the writer's word that it has finished the last block.
fn settle(chain: &Chain, finished: Option<Block>) -> Result<File> {
    let mut file = chain.file()?.clone();
    if let Some(finished) = finished {
        let is_writing = file.pipeline().is_some();
        let Some(last) =
            file.last.as_mut().filter(|l| (l.id, l.stamp) == (finished.id, finished.stamp))
        else {
            refuse!(IO, "{finished} is not the last block of {chain}");
        };
        if finished.length < last.length || (!is_writing && finished.length != last.length) {
            let (claimed, known) = (finished.length, last.length);
            refuse!(IO, "{finished} of {chain} has {known} bytes, not {claimed}");
        }
        last.length = checked_length(finished.length)?;
    } else if file.pipeline().is_some() && file.length() == file.last_offset {
        refuse!(IO, "The length of the last block of {chain} is not known");
    }
    set_pipeline(&mut file, None);
    Ok(file)
}

/// The outcome of a call that needs the last block to be safely stored first.
#[derive(Debug, PartialEq)]
pub enum Progress<T> {
    Done(T),
    /// The block's length is settled, so it can be copied. Call again once it is safe.
    Unsafe {
        block: Block,
        replication: u16,
    },
}

impl Edit {
    /// Ends the last block and starts another. `place` chooses its nodes.
    pub fn add_block(
        &mut self,
        handle: &Handle,
        previous: Option<Block>,
        is_safe: impl FnOnce(Block, u16) -> bool,
        place: impl FnOnce(&File) -> Result<Vec<NodeId>>,
    ) -> Result<Progress<Chain>> {
        let mut chain = self.tree().leased(handle)?;
        let current = chain.file()?;
        if let (Some(last), Some(_)) = (current.last, current.pipeline())
            && previous.is_none_or(|previous| previous.id != last.id)
        {
            let before =
                self.tree().extents(chain.id(), current, current.last_offset.saturating_sub(1))?;
            let before = { before }.next().transpose()?.map(|extent| extent.block.id);
            if last.length == 0 && previous.is_none_or(|previous| Some(previous.id) == before) {
                // The reply to this very call was lost.
                return Ok(Progress::Done(chain));
            }
            refuse!(IO, "Cannot allocate block in {chain}: its last block {last} is not finished");
        }
        let mut file = settle(&chain, previous)?;
        if let Some(waiting) = self.unless_safe(&mut chain, &file, previous, is_safe) {
            return Ok(waiting);
        }
        let pipeline = place(&file)?;
        let block = Block { id: self.new_block_id(), stamp: self.new_stamp(), length: 0 };
        self.push_block(&chain, &mut file, block)?;
        set_pipeline(&mut file, Some(pipeline));
        self.save_file(&mut chain, file);
        self.charges.check().map(|()| Progress::Done(chain))
    }

    /// Closes the file.
    pub fn complete(
        &mut self,
        handle: &Handle,
        last: Option<Block>,
        is_safe: impl FnOnce(Block, u16) -> bool,
    ) -> Result<Progress<()>> {
        let mut chain = self.tree().handled(handle)?;
        if chain.inode().file().is_some_and(|file| !file.is_open() && file.last == last) {
            return Ok(Progress::Done(()));
        }
        handle.check(&chain)?;
        let mut file = settle(&chain, last)?;
        if file.last.is_some_and(|last| last.length == 0) {
            let length = file.length();
            self.drop_blocks_from(&chain, &mut file, length)?;
        } else if let Some(waiting) = self.unless_safe(&mut chain, &file, last, is_safe) {
            return Ok(waiting);
        }
        self.save_modified_file(&mut chain, File { state: FileState::Closed, ..file });
        Ok(Progress::Done(()))
    }

    fn unless_safe<T>(
        &mut self,
        chain: &mut Chain,
        settled: &File,
        finished: Option<Block>,
        is_safe: impl FnOnce(Block, u16) -> bool,
    ) -> Option<Progress<T>> {
        let block = finished.filter(|block| block.length > 0)?;
        self.affected.push(block.id);
        if is_safe(block, settled.replication) {
            return None;
        }
        self.save_file(chain, settled.clone());
        Some(Progress::Unsafe { block, replication: settled.replication })
    }

    /// Gives up a new block whose pipeline could not be set up.
    pub fn abandon_block(&mut self, handle: &Handle, block: BlockId) -> Result<()> {
        let mut chain = self.tree().leased(handle)?;
        let mut file = chain.file()?.clone();
        if !is_last(&file, block) {
            return Ok(());
        }
        if file.length() > file.last_offset {
            refuse!(IO, "Cannot abandon the last block of {chain}: it holds data");
        }
        let length = file.length();
        self.drop_blocks_from(&chain, &mut file, length)?;
        set_pipeline(&mut file, None);
        self.save_file(&mut chain, file);
        Ok(())
    }

    /// Records that the block being written has at least this length.
    pub fn note_length(&mut self, handle: &Handle, length: Option<u64>) -> Result<()> {
        let mut chain = self.tree().leased(handle)?;
        let mut file = chain.file()?.clone();
        if let (Some(length), Some(_)) = (length, file.pipeline())
            && let Some(last) = file.last.as_mut().filter(|last| last.length < length)
        {
            last.length = checked_length(length)?;
            self.save_file(&mut chain, file);
        }
        Ok(())
    }

    /// A stamp for a new pipeline. The block takes it only in [`Self::update_pipeline`], since
    /// the writer may die before any replica has it.
    pub fn next_pipeline_stamp(&mut self, handle: &Handle, block: BlockId) -> Result<Stamp> {
        let last = self.tree().being_written(handle, block)?.file()?.last;
        Ok(self.stamp_after(last))
    }

    pub fn update_pipeline(
        &mut self,
        handle: &Handle,
        new: Block,
        nodes: Vec<NodeId>,
    ) -> Result<()> {
        let mut chain = self.tree().being_written(handle, new.id)?;
        let mut file = chain.file()?.clone();
        let is_later = |old: Block| old.stamp < new.stamp && old.length <= new.length;
        if !file.last.is_some_and(is_later) || new.stamp >= self.superblock.next_stamp {
            refuse!(
                IO,
                "Cannot update the last block of {chain} to {new}: it is not a later state"
            );
        }
        if !(1..=MAX_REPLICATION as usize).contains(&nodes.len()) {
            refuse!(IO, "A pipeline cannot have {} nodes", nodes.len());
        }
        file.last = Some(Block { length: checked_length(new.length)?, ..new });
        set_pipeline(&mut file, Some(nodes));
        self.save_file(&mut chain, file);
        Ok(())
    }
}
