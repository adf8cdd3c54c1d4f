//! The rights of those who already have a file open, and so name it by its id.

use std::io;

use super::access::{Access, User};
use super::chain::{Chain, Entry, Place};
use super::keys;
use super::path::SNAPSHOT_LIST;
use super::snapshots::{Moment, Snapshot};
use super::tree::Tree;
use crate::error::{Result, refuse};
use crate::ids::InodeId;

impl Tree<'_> {
    /// Where the file is now, or where the snapshot shows it. `None` if either was deleted.
    pub fn follow(self, id: InodeId, snapshot: Option<Moment>) -> io::Result<Option<Chain>> {
        let Some(moment) = snapshot else { return self.chain_by_id(id) };
        let Some(Snapshot { name, root, .. }) = self.get(&keys::snapshot(moment))? else {
            return Ok(None);
        };
        let below = self.during(moment).chain_below(moment.directory, id)?;
        let (Some(mut chain), Some(below)) = (self.chain_by_id(moment.directory)?, below) else {
            return Ok(None);
        };
        let parent = moment.directory;
        chain.push(Entry { parent, name: SNAPSHOT_LIST.into(), inode: chain.inode().clone() });
        chain.push(Entry { parent, name, inode: root });
        below.entries().skip(1).for_each(|entry| chain.push(entry.clone()));
        chain.place = Place::Snapshot(moment);
        Ok(Some(chain))
    }
}

impl Chain {
    pub fn snapshot(&self) -> Option<Moment> {
        match self.place {
            Place::Snapshot(moment) => Some(moment),
            Place::Live | Place::SnapshotList => None,
        }
    }
}

impl User {
    pub fn can_reach(&self, chain: &Chain) -> bool {
        chain.ancestors.iter().all(|ancestor| self.may(Access::EXECUTE, &ancestor.inode))
    }

    /// Whether opening the file by its present path would succeed.
    pub fn may_read(&self, chain: &Chain) -> bool {
        self.can_reach(chain) && self.may(Access::READ, chain.inode())
    }

    /// The right to go on writing. An owner needs no write bit, since programs create read-only files.
    /// Ids can be guessed, so a refusal names no path.
    pub fn check_writer(&self, chain: &Chain) -> Result<()> {
        let (user, inode) = (&self.name, chain.inode());
        let id = inode.id.0;
        if inode.file().and_then(|file| file.lease()).is_none_or(|lease| lease.user != *user) {
            refuse!(LEASE_EXPIRED, "The user {user} is not the lease owner of inode {id}");
        }
        if !(self.can_reach(chain) && (self.owns(inode) || self.may(Access::WRITE, inode))) {
            refuse!(
                ACCESS_CONTROL,
                "Permission denied: user={user} may no longer write inode {id}"
            );
        }
        Ok(())
    }
}
