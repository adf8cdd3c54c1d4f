//! Changing closed files without writing: truncate and concat.

use super::access::{Access, User};
use super::edit::Edit;
use super::keys;
use super::opening::check_closed;
use super::records::{File, FileState, Goal, Lease, Recovery};
use crate::error::{Result, refuse};
use crate::ids::{Block, InodeId, NodeId};

impl Edit {
    /// Returns the file if its last block has yet to be cut, on the nodes that `holders` gives.
    pub fn truncate(
        &mut self,
        user: &User,
        path: &str,
        length: u64,
        by: &Lease,
        holders: impl FnOnce(Block) -> Result<Vec<NodeId>>,
    ) -> Result<Option<InodeId>> {
        let mut chain = self.tree().open(user, path, Access::WRITE)?;
        let mut file = chain.file()?.clone();
        let old_length = file.length();
        if file.is_truncating() && old_length == length {
            return Ok(Some(chain.id()));
        }
        check_closed(&chain, "TRUNCATE_FILE", by)?;
        if length > old_length {
            refuse!(
                HADOOP_ILLEGAL_ARGUMENT,
                "Cannot truncate to a larger file size. \
                 Current size: {old_length}, truncate size: {length}."
            );
        }
        if length == old_length {
            return Ok(None);
        }
        self.drop_blocks_from(&chain, &mut file, length)?;
        if let Some(last) = file.last.filter(|_| file.length() > length) {
            let pipeline = holders(last)?;
            file.last = Some(Block { length: length - file.last_offset, ..last });
            file.state = FileState::Recovering(match self.is_in_a_snapshot(&chain)? {
                true => self.begin_fork(chain.id(), file.last_offset, last, pipeline),
                false => Recovery { pipeline, stamp: self.new_stamp().cut(), goal: Goal::Cut },
            });
        }
        let pending = file.is_open().then_some(chain.id());
        self.save_modified_file(&mut chain, file);
        self.charges.check().map(|()| pending)
    }

    /// Moves the blocks of `sources` to the end of `target`, and deletes the sources.
    pub fn concat(&mut self, user: &User, target: &str, sources: &[String]) -> Result<()> {
        if sources.is_empty() {
            refuse!(ILLEGAL_ARGUMENT, "No sources given");
        }
        let chain = self.tree().open(user, target, Access::WRITE)?;
        let mut file = chain.file()?.clone();
        if file.is_open() {
            refuse!(HADOOP_ILLEGAL_ARGUMENT, "concat: target file {target} is under construction");
        }
        let mut ids = Vec::new();
        for path in sources {
            let source = self.tree().resolve(user, path)?;
            if source.exists() {
                user.check(Access::READ, &source.chain)?;
            }
            user.check_can_remove(&source)?;
            let source = source.require()?;
            let joined = source.file()?;
            if source.entry.parent != chain.entry.parent {
                refuse!(
                    HADOOP_ILLEGAL_ARGUMENT,
                    "Source file {path} is not in the same directory with the target {target}"
                );
            }
            if self.is_in_a_snapshot(&source)? {
                refuse!(SNAPSHOT, "Concat: the source file {path} is in snapshot");
            }
            if source.id() == chain.id() {
                refuse!(
                    HADOOP_ILLEGAL_ARGUMENT,
                    "concat: the src file {path} is the same with the target file {target}"
                );
            }
            check_joinable(path, joined, &file)?;
            ids.push(source.id());
        }
        if ids.iter().collect::<std::collections::HashSet<_>>().len() < ids.len() {
            refuse!(
                HADOOP_ILLEGAL_ARGUMENT,
                "concat: at least two of the source files are the same"
            );
        }
        for id in ids {
            let mut source = self.refresh(id)?;
            for extent in self.take_extents(id, source.file()?, 0)? {
                self.push_block(&chain, &mut file, extent.block)?;
                self.affected.push(extent.block.id);
            }
            // Its blocks now belong to the target, so all that is left to free is this.
            if self.detach(&mut source)?.has_xattrs {
                self.remove(keys::xattrs(id));
            }
        }
        self.save_modified_file(&mut self.refresh(chain.id())?, file);
        self.charges.check()
    }
}

fn check_joinable(path: &str, source: &File, target: &File) -> Result<()> {
    if source.is_open() || source.last.is_none() {
        refuse!(
            HADOOP_ILLEGAL_ARGUMENT,
            "concat: source file {path} is invalid or empty or underConstruction"
        );
    }
    if source.block_size > target.block_size {
        refuse!(
            HADOOP_ILLEGAL_ARGUMENT,
            "concat: source file {path} has preferred block size {} which is greater than \
             the target file's preferred block size {}",
            source.block_size,
            target.block_size
        );
    }
    Ok(())
}
