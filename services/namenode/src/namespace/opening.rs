//! Opening a file for writing: create and append.

use super::access::{Access, User};
use super::acl::NewMode;
use super::attributes::checked_replication;
use super::chain::Chain;
use super::edit::Edit;
use super::quota::Charges;
use super::records::{Body, File, FileState, Lease};
use crate::error::{Result, refuse};
use crate::ids::{Block, NodeId};

/// Also bounds the lengths that writers report, which keeps every offset far from overflow.
pub const MAX_BLOCK_BYTES: u64 = 1 << 40;
const MAX_CLIENT_NAME_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct NewFile {
    pub mode: NewMode,
    pub replication: u32,
    pub block_size: u64,
    /// What the settings allow.
    pub least_block_size: u64,
    /// The path need not exist.
    pub create: bool,
    pub overwrite: bool,
    pub parents: bool,
}

impl NewFile {
    fn check_block_size(&self) -> Result<()> {
        let (size, least) = (self.block_size, self.least_block_size);
        if size < least {
            refuse!(
                IO,
                "Specified block size is less than configured minimum value \
                 (dfs.namenode.fs-limits.min-block-size): {size} < {least}"
            );
        }
        if !(1..=MAX_BLOCK_BYTES).contains(&size) {
            refuse!(IO, "Block size {size} is not between 1 and {MAX_BLOCK_BYTES}");
        }
        Ok(())
    }
}

/// Refuses `action` on a file that someone is writing.
pub(super) fn check_closed(chain: &Chain, action: &str, by: &Lease) -> Result<()> {
    let failed = || format!("Failed to {action} {chain} for {} on {}", by.holder, by.machine);
    match &chain.file()?.state {
        FileState::Closed => Ok(()),
        FileState::Leased { lease, .. } if lease.holder == by.holder => refuse!(
            ALREADY_BEING_CREATED,
            "{} because {} is already the current lease holder.",
            failed(),
            by.holder
        ),
        FileState::Leased { lease: Lease { holder, machine, .. }, .. } => refuse!(
            ALREADY_BEING_CREATED,
            "{} because this file lease is currently owned by {holder} on {machine}",
            failed()
        ),
        FileState::Recovering(_) => refuse!(
            RECOVERY_IN_PROGRESS,
            "{} because lease recovery is in progress. Try again later.",
            failed()
        ),
    }
}

impl Lease {
    pub fn new(user: &User, holder: &str, machine: String, since_ms: u64) -> Result<Self> {
        if holder.len() > MAX_CLIENT_NAME_BYTES {
            refuse!(IO, "A client name is limited to {MAX_CLIENT_NAME_BYTES} bytes");
        }
        Ok(Self { holder: holder.to_owned(), machine, user: user.name.clone(), since_ms })
    }
}

impl Edit {
    pub fn create(
        &mut self,
        user: &User,
        path: &str,
        new: &NewFile,
        lease: Lease,
    ) -> Result<Chain> {
        let mut target = self.tree().resolve_new(user, path)?;
        user.check_can_create(&target)?;
        if !target.exists() {
            if !new.parents {
                target.check_parent_exists()?;
            }
            if !new.create {
                refuse!(FILE_NOT_FOUND, "Can't overwrite non-existent {path}");
            }
        } else if target.chain.is_directory() {
            refuse!(FILE_ALREADY_EXISTS, "{path} already exists as a directory");
        } else if new.overwrite {
            user.check(Access::WRITE, &target.chain)?;
        }
        new.check_block_size()?;
        let replication = checked_replication(path, new.replication)?;
        let name;
        if target.exists() {
            if !new.overwrite {
                check_closed(&target.chain, "CREATE_FILE", &lease)?;
                refuse!(FILE_ALREADY_EXISTS, "{path} for client {} already exists", lease.machine);
            }
            name = target.chain.entry.name.clone();
            self.unlink(&mut target.chain)?;
            target.missing.push(&name);
        }
        let file = File {
            replication,
            block_size: new.block_size,
            earlier_blocks: 0,
            last_offset: 0,
            last: None,
            state: FileState::Leased { lease, pipeline: None },
        };
        let parents_mode = target.chain.inode().mode.for_implied_parent().into();
        let chain = self.make(user, target, parents_mode, new.mode, Body::File(file))?;
        self.charges.check().map(|()| chain)
    }

    /// Reopens the last block too, on the nodes that `holders` gives, unless it is full or the
    /// writer wants a new one.
    pub fn append(
        &mut self,
        user: &User,
        path: &str,
        lease: Lease,
        new_block: bool,
        holders: impl FnOnce(Block) -> Result<Vec<NodeId>>,
    ) -> Result<Chain> {
        let Some(mut chain) = self.tree().resolve(user, path)?.found() else {
            let client = lease.machine;
            refuse!(
                FILE_NOT_FOUND,
                "Failed to append to non-existent file {path} for client {client}"
            );
        };
        if chain.is_directory() {
            refuse!(
                FILE_ALREADY_EXISTS,
                "Cannot append to directory {path}; already exists as a directory."
            );
        }
        user.check(Access::WRITE, &chain)?;
        check_closed(&chain, "APPEND_FILE", &lease)?;
        let file = chain.file()?.clone();
        if let Some(last) = file.last {
            // Hadoop wants room to fill the last block, even from a writer who will start a new one.
            let room = file.block_size.saturating_sub(last.length) * u64::from(file.replication);
            Charges::check_room(&chain, room)?;
        }
        let reopened = file.last.filter(|last| !new_block && last.length < file.block_size);
        let state = FileState::Leased { lease, pipeline: reopened.map(holders).transpose()? };
        self.save_file(&mut chain, File { state, ..file });
        Ok(chain)
    }
}
