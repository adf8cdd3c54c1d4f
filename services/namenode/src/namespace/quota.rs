//! Limits on the names and the space below a directory.

use howdah_hdfs_wire::size_for_people;

use super::access::User;
use super::chain::Chain;
use super::edit::Edit;
use super::records::{Body, Quota, Totals};
use crate::error::{Result, refuse};
use crate::ids::InodeId;

/// How the current operation has changed each directory that has a quota. Only the net change
/// counts, so a rename within a directory that is over its quota still works.
#[derive(Default)]
pub(super) struct Charges(Vec<Charge>);

struct Charge {
    directory: InodeId,
    path: String,
    quota: Quota,
    before: Totals,
    after: Totals,
}

impl Charges {
    /// The last inode of `chain` has gone from `old` to `new`. Its ancestors do not show that yet.
    pub fn note(&mut self, chain: &Chain, old: Totals, new: Totals) {
        for (depth, entry) in chain.entries().enumerate() {
            let quota = entry.inode.directory().map(|directory| directory.quota);
            let Some(quota) = quota.filter(|quota| *quota != Quota::default()) else { continue };
            let before = if depth == chain.depth() { old } else { entry.inode.totals() };
            let (directory, after) = (entry.inode.id, before.replacing(old, new));
            match self.0.iter_mut().find(|charge| charge.directory == directory) {
                Some(charge) => charge.after = after,
                None => self.0.push(Charge {
                    directory,
                    path: chain.path_at(depth),
                    quota,
                    before,
                    after,
                }),
            }
        }
    }

    /// Refuses if the last inode of `chain` could not grow by `stored_bytes`.
    pub fn check_room(chain: &Chain, stored_bytes: u64) -> Result<()> {
        let mut charges = Self::default();
        charges.note(chain, Totals::default(), Totals { stored_bytes, ..Totals::default() });
        charges.check()
    }

    /// Refuses growth past a quota. Closing a file never asks, since its bytes are already stored.
    pub fn check(&self) -> Result<()> {
        for Charge { path, quota, before, after, .. } in self.0.iter().rev() {
            let (names, bytes) = (after.names(), after.stored_bytes);
            if let Some(limit) = quota.names.filter(|limit| names > before.names().max(*limit)) {
                refuse!(
                    NAMESPACE_QUOTA_EXCEEDED,
                    "The NameSpace quota (directories and files) of directory {path} is exceeded: \
                     quota={limit} file count={names}"
                );
            }
            if let Some(limit) = quota.stored_bytes.filter(|l| bytes > before.stored_bytes.max(*l))
            {
                let [limit, consumed] =
                    [limit, bytes].map(|bytes| format!("{bytes} B = {}", size_for_people(bytes)));
                refuse!(
                    SPACE_QUOTA_EXCEEDED,
                    "The DiskSpace quota of {path} is exceeded: \
                     quota = {limit} but diskspace consumed = {consumed}"
                );
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QuotaChange {
    Keep,
    Clear,
    Set(u64),
}

impl QuotaChange {
    fn apply(self, limit: &mut Option<u64>) {
        match self {
            Self::Keep => {}
            Self::Clear => *limit = None,
            Self::Set(value) => *limit = Some(value),
        }
    }
}

impl Edit {
    pub fn set_quota(
        &mut self,
        user: &User,
        path: &str,
        names: QuotaChange,
        stored_bytes: QuotaChange,
    ) -> Result<()> {
        user.check_super()?;
        let mut chain = self.tree().resolve(user, path)?.require_directory()?;
        self.update(&mut chain, |inode| {
            if let Body::Directory(directory) = &mut inode.body {
                names.apply(&mut directory.quota.names);
                stored_bytes.apply(&mut directory.quota.stored_bytes);
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exceeded_space_quota_gives_its_sizes_for_people_too() {
        let charge = Charge {
            directory: InodeId::ROOT,
            path: "/".into(),
            quota: Quota { names: None, stored_bytes: Some(1024) },
            before: Totals::default(),
            after: Totals { stored_bytes: 3 << 19, ..Totals::default() },
        };
        assert_eq!(
            Charges(vec![charge]).check().unwrap_err().message,
            "The DiskSpace quota of / is exceeded: \
             quota = 1024 B = 1 KB but diskspace consumed = 1572864 B = 1.50 MB"
        );
    }
}
