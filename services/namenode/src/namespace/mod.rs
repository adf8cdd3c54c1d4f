//! Files and directories, as plain functions of the store's records.
//!
//! A [`Tree`] reads. An [`Edit`] runs operations on a private copy and collects the records that
//! they change, for the journal to commit. Nothing here waits, reads a clock or knows a DataNode.

mod access;
mod accounts;
mod acl;
mod attributes;
mod chain;
mod clearance;
mod delete;
mod directories;
mod edit;
mod extents;
mod history;
mod holders;
mod keys;
mod opening;
mod path;
mod quota;
mod records;
mod recovery;
mod rename;
mod replies;
mod reshaping;
mod roster;
mod snapshots;
#[cfg(test)]
pub mod tests;
mod tree;
mod writing;
mod xattrs;

pub use self::access::{Access, Mode, User};
pub use self::accounts::{AccountChanges, DeclaredUser, Purpose, TokenRecord, is_token_record};
pub use self::acl::{AclChange, AclEntry, NewMode, Scope, Who};
pub use self::chain::{Chain, Place};
pub use self::clearance::Clearance;
pub use self::edit::{Decided, Edit};
pub use self::history::{Mark, ROLLED_BACK, Trace};
pub use self::opening::NewFile;
pub use self::path::SNAPSHOT_LIST;
#[cfg(fuzzing)]
pub use self::path::parse as parse_path;
pub use self::quota::QuotaChange;
pub use self::records::{Body, Cluster, File, FileState, Goal, Inode, Lease, Recovery};
pub use self::rename::RenameOptions;
pub use self::replies::CallId;
pub use self::roster::{Duty, Location, Member};
pub use self::snapshots::{Difference, MAX_SNAPSHOTS_OF_A_DIRECTORY, Moment, Orphan, Side};
pub use self::tree::{Expectation, Extent, Tree};
pub use self::writing::{Handle, Progress};
pub use self::xattrs::{Namespace, SetXattrFlags, Xattr};
use crate::error::{Result, refuse};

impl records::Superblock {
    pub fn refuses_changes(&self) -> bool {
        self.safe_mode || self.is_rolled_back()
    }
}

impl Edit {
    pub fn enter_safe_mode(&mut self) {
        self.superblock.safe_mode = true;
    }

    pub fn leave_safe_mode(&mut self) -> Result<()> {
        if self.superblock.is_rolled_back() {
            refuse!(IO, "Cannot leave safe mode. {ROLLED_BACK}");
        }
        self.superblock.safe_mode = false;
        Ok(())
    }

    /// Leaves safe mode even if that gives up a later history, and says whether it did.
    pub fn force_out_of_safe_mode(&mut self, token: u64) -> bool {
        let was_rolled_back = self.superblock.is_rolled_back();
        if was_rolled_back {
            self.begin_incarnation(token);
        }
        self.superblock.safe_mode = false;
        was_rolled_back
    }

    pub fn check_not_in_safe_mode(&self) -> Result<()> {
        let reason = if self.superblock.is_rolled_back() {
            ROLLED_BACK
        } else if self.superblock.safe_mode {
            "It was turned on manually. Use \"hdfs dfsadmin -safemode leave\" to turn safe mode off."
        } else {
            return Ok(());
        };
        refuse!(SAFE_MODE, "Cannot change the namespace. Name node is in safe mode. {reason}")
    }
}
