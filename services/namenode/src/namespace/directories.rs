//! Making directories, the first ones included.

use super::access::{HOMES, Mode, User};
use super::acl::NewMode;
use super::chain::{Chain, Entry, Resolved};
use super::edit::Edit;
use super::keys::{Key, Space};
use super::records::{Body, Cluster, Directory};
use crate::error::{Result, refuse};
use crate::ids::InodeId;

impl Edit {
    /// Makes the namespace unless it exists, so that no first start needs a format step.
    pub fn found(&mut self, cluster: Cluster, owner: &str, group: &str) -> Result<Cluster> {
        if let Some(existing) = self.tree().cluster()? {
            return Ok(existing);
        }
        self.put(Key::new(Space::Cluster), &cluster);
        let directory = || Body::Directory(Directory::default());
        let inode = self.new_inode(owner, group, Mode::new(0o755), directory());
        self.store(&Entry { parent: InodeId::NONE, name: String::new(), inode });
        for name in ["tmp", HOMES] {
            let shared = self.new_inode(owner, group, Mode::new(0o1777), directory());
            self.attach(&mut self.tree().root()?, name, shared)?;
        }
        Ok(cluster)
    }

    pub fn mkdirs(&mut self, user: &User, path: &str, mode: NewMode, parents: bool) -> Result<()> {
        let target = self.tree().resolve_new(user, path)?;
        if target.exists() {
            if !target.chain.is_directory() {
                refuse!(FILE_ALREADY_EXISTS, "Path is not a directory: {path}");
            }
            return Ok(());
        }
        user.check_can_create(&target)?;
        if !parents {
            target.check_parent_exists()?;
        }
        let parents_mode = NewMode { masked: mode.masked.for_implied_parent(), ..mode };
        self.make(user, target, parents_mode, mode, Body::Directory(Directory::default()))?;
        self.charges.check()
    }

    /// Makes the missing inode and its missing parents. As in Hadoop, a parent stays once it is made.
    pub(super) fn make(
        &mut self,
        user: &User,
        target: Resolved,
        parents_mode: NewMode,
        mode: NewMode,
        body: Body,
    ) -> Result<Chain> {
        let Some((name, parents)) = target.missing.split_last() else {
            refuse!(FILE_ALREADY_EXISTS, "{} already exists", target.path);
        };

        let mut chain = target.chain;
        for parent in parents {
            self.make_child(
                user,
                &mut chain,
                parent,
                parents_mode,
                Body::Directory(Directory::default()),
            )?;
            self.charges.check()?;
            self.keep()?;
        }
        self.make_child(user, &mut chain, name, mode, body).map(|()| chain)
    }

    fn make_child(
        &mut self,
        user: &User,
        chain: &mut Chain,
        name: &str,
        mode: NewMode,
        body: Body,
    ) -> Result<()> {
        let directory = chain.inode();
        let mut inode = self.new_inode(&user.name, &directory.group, mode.masked, body);
        if directory.acl.has_default() {
            inode.mode = mode.unmasked;
            directory.acl.bequeath(&mut inode);
        }
        self.attach(chain, name, inode)
    }
}
