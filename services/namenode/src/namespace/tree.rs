//! Reading the namespace.

use std::io;

use bytes::Bytes;
use howdah_hdfs_wire::exceptions::{ACCESS_CONTROL, PARENT_NOT_DIRECTORY};
use serde::de::DeserializeOwned;

use super::access::{Access, User};
use super::chain::{Chain, Entry, Place, Resolved};
use super::keys::{self, Key, Space};
use super::path;
use super::records::{Cluster, File, Goal, Superblock};
use super::snapshots::{Hold, Moment, Orphan};
use crate::codec::{damaged, decode};
use crate::error::{Result, error, refuse};
use crate::ids::{Block, BlockId, InodeId};
use crate::store::{View, overlay};

/// The namespace at one moment.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub(super) view: &'a View,
    /// The snapshot whose records it shows in place of the live ones.
    moment: Option<Moment>,
    /// Its paths are about to be changed, so they may not lead into a snapshot.
    is_for_writing: bool,
}

/// A block at its place in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub offset: u64,
    pub block: Block,
}

/// What the namespace expects of a block's replicas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    Settled {
        block: Block,
        replication: u16,
    },
    /// A writer or a recovery is changing it.
    Changing,
    /// Its file is gone, or only a lost history had it. The replicas' stamps tell which.
    Freed,
    /// This history never made such a block.
    Unknown,
}

impl<'a> Tree<'a> {
    pub fn of(view: &'a View) -> Self {
        Self { view, moment: None, is_for_writing: false }
    }

    pub(super) fn for_writing(view: &'a View) -> Self {
        Self { is_for_writing: true, ..Self::of(view) }
    }

    pub(super) fn during(self, moment: Moment) -> Self {
        Self { moment: Some(moment), ..self }
    }

    /// The tree in which to read what is below `chain`.
    pub fn at(self, chain: &Chain) -> Self {
        match chain.place {
            Place::Snapshot(moment) => self.during(moment),
            Place::Live | Place::SnapshotList => self,
        }
    }

    pub fn is_snapshot(self) -> bool {
        self.moment.is_some()
    }

    pub(super) fn get<T: DeserializeOwned>(self, key: &Key) -> io::Result<Option<T>> {
        match self.moment.map(|moment| self.image(moment, key)).transpose()?.flatten() {
            Some(image) => image.as_deref().map(decode).transpose(),
            None => self.view.get(key),
        }
    }

    /// The records under `prefix` from `from` on, each with the rest of its key.
    pub(super) fn scan<T: DeserializeOwned>(
        self,
        prefix: Key,
        from: &[u8],
    ) -> io::Result<impl Iterator<Item = io::Result<(Bytes, T)>> + use<'a, T>> {
        let prefix_bytes = prefix.len();
        let (from, below) = (prefix.clone().bytes(from), prefix.prefix_end());
        let images = self.moment.map(|moment| self.images(moment, &from, &below)).transpose()?;
        let records = overlay(images.into_iter().flatten(), self.view.range(&from, &below)?);
        Ok(records.map(move |record| {
            let (key, value) = record?;
            Ok((key.slice(prefix_bytes..), decode(&value)?))
        }))
    }

    /// The numbers that key a space, from `from` on.
    pub(super) fn numbers(
        self,
        space: Space,
        from: u64,
    ) -> io::Result<impl Iterator<Item = io::Result<u64>> + use<'a>> {
        let records = self.scan::<()>(Key::new(space), &from.to_be_bytes())?;
        Ok(records.map(|record| keys::leading_number(&record?.0)))
    }

    /// `None` until the first leader has made the namespace.
    pub fn cluster(self) -> io::Result<Option<Cluster>> {
        self.get(&Key::new(Space::Cluster))
    }

    pub fn superblock(self) -> io::Result<Superblock> {
        Ok(self.get(&Key::new(Space::Superblock))?.unwrap_or_default())
    }

    pub fn root(self) -> io::Result<Chain> {
        let root = self.child(InodeId::NONE, "")?;
        root.map(Chain::root).ok_or_else(|| damaged("the namespace has no root"))
    }

    pub(super) fn child(self, parent: InodeId, name: &str) -> io::Result<Option<Entry>> {
        let inode = self.get(&keys::entry(parent, name))?;
        Ok(inode.map(|inode| Entry { parent, name: name.to_owned(), inode }))
    }

    /// In Hadoop's order of names.
    pub fn children(
        self,
        parent: InodeId,
        after: &str,
    ) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<'a>> {
        let records = self.scan(keys::entries_of(parent), &keys::after(after))?;
        Ok(records.map(move |record| {
            let (name, inode) = record?;
            Ok(Entry { parent, name: keys::name_in(&name)?, inode })
        }))
    }

    fn entry_by_id(self, id: InodeId) -> io::Result<Option<Entry>> {
        let link: Option<(InodeId, String)> = self.get(&keys::link(id))?;
        let entry = link.map_or(Ok(None), |(parent, name)| self.child(parent, &name))?;
        Ok(entry.filter(|entry| entry.inode.id == id))
    }

    /// `None` if the inode or any of its ancestors was deleted.
    pub fn chain_by_id(self, id: InodeId) -> io::Result<Option<Chain>> {
        self.chain_below(InodeId::ROOT, id)
    }

    /// The chain from `top` down to the inode, if that is where it is.
    pub(super) fn chain_below(self, top: InodeId, mut id: InodeId) -> io::Result<Option<Chain>> {
        let mut upward: Vec<Entry> = Vec::new();
        while id != top {
            // Outside what a snapshot shows, its images and the live records can form a loop.
            let is_looping = self.is_snapshot() && upward.iter().any(|entry| entry.inode.id == id);
            let Some(entry) = self.entry_by_id(id)?.filter(|_| !is_looping) else {
                return Ok(None);
            };
            id = entry.parent;
            upward.push(entry);
        }
        let chain = match top {
            InodeId::ROOT => Some(self.root()?),
            _ => self.entry_by_id(top)?.map(Chain::root),
        };
        Ok(chain.map(|mut chain| {
            upward.into_iter().rev().for_each(|entry| chain.push(entry));
            chain
        }))
    }

    /// Takes `chain` one name down, if there is such a name.
    fn descend(self, chain: &mut Chain, name: &str) -> Result<bool> {
        let directory = chain.id();
        let (inode, place) = match chain.place {
            Place::Live
                if name == path::SNAPSHOT_LIST && chain.inode().snapshot_count().is_some() =>
            {
                (chain.inode().clone(), Place::SnapshotList)
            }
            Place::SnapshotList => match self.snapshot(directory, name)? {
                Some(found) => {
                    (found.root, Place::Snapshot(Moment { directory, snapshot: found.id }))
                }
                None => return Ok(false),
            },
            place => match self.at(chain).get(&keys::entry(directory, name))? {
                Some(inode) => (inode, place),
                None => return Ok(false),
            },
        };
        chain.push(Entry { parent: directory, name: name.to_owned(), inode });
        chain.place = place;
        Ok(true)
    }

    /// Follows a path that is about to be made, checking that `user` may pass each directory.
    pub fn resolve_new<'p>(self, user: &User, path: &'p str) -> Result<Resolved<'p>> {
        let path::ParsedPath { start, mut names } = path::parse(path)?;
        let chain = self.chain_by_id(start)?;
        let mut chain = chain.ok_or_else(|| {
            error!(FILE_NOT_FOUND, "File for given inode path does not exist: {path}")
        })?;
        for (depth, ancestor) in chain.ancestors.iter().enumerate() {
            user.check_inode(Access::EXECUTE, &ancestor.inode, || chain.path_at(depth))?;
        }
        let mut followed = 0;
        for name in &names {
            if !chain.is_directory() {
                refuse!(PARENT_NOT_DIRECTORY, "{chain} (is not a directory)");
            }
            user.check(Access::EXECUTE, &chain)?;
            if !self.descend(&mut chain, name)? {
                break;
            }
            followed += 1;
        }
        if self.is_for_writing && chain.place != Place::Live {
            refuse!(SNAPSHOT_ACCESS_CONTROL, "Modification on a read-only snapshot is disallowed");
        }
        names.drain(..followed);
        Ok(Resolved { path, chain, missing: names })
    }

    /// As [`Self::resolve_new`], but Hadoop calls a file in the way a matter of permission here.
    pub fn resolve<'p>(self, user: &User, path: &'p str) -> Result<Resolved<'p>> {
        self.resolve_new(user, path).map_err(|error| match error.is(PARENT_NOT_DIRECTORY) {
            true => error.with_class(ACCESS_CONTROL),
            false => error,
        })
    }

    /// For asking whether a path exists. Nothing stops a superuser, so a refusal means "no".
    pub fn look_up(self, user: &User, path: &str) -> Result<Option<Chain>> {
        match self.resolve(user, path) {
            Err(error) if user.is_super && error.is(ACCESS_CONTROL) => Ok(None),
            resolved => Ok(resolved?.found()),
        }
    }

    /// The file at `path`, which `user` must have `access` to.
    pub fn open(self, user: &User, path: &str, access: Access) -> Result<Chain> {
        let chain = self.resolve(user, path)?.require()?;
        user.check(access, &chain)?;
        chain.file()?;
        Ok(chain)
    }

    /// As [`Self::open`], but Hadoop tells any reader that a path is not a file, whatever their rights.
    /// One whose name is proved is told so only of a path that they can reach.
    pub fn open_to_read(self, user: &User, path: &str) -> Result<Chain> {
        self.open(user, path, Access::READ).or_else(|refusal| {
            self.resolve(&user.unhindered(), path)?.require()?.file().and(Err(refusal))
        })
    }

    /// Visits `top` and each directory below it, parents first, in memory that grows with depth only.
    pub fn visit_directories(
        self,
        top: &Chain,
        mut visit: impl FnMut(&Chain) -> Result<()>,
    ) -> Result<()> {
        let below = |chain: &Chain| chain.inode().totals().directories.saturating_sub(1);
        if !top.is_directory() {
            return Ok(());
        }
        visit(top)?;
        let (tree, mut chain) = (self.at(top), top.clone());
        // Counting down the directories that remain spares the scan of those that hold only files.
        let mut levels = vec![(below(top), tree.children(top.id(), "")?)];
        while let Some((remaining, children)) = levels.last_mut() {
            let Some(child) = (*remaining > 0).then(|| children.next()).flatten() else {
                levels.pop();
                chain.pop();
                continue;
            };
            let child = child?;
            if child.inode.directory().is_some() {
                *remaining = remaining.saturating_sub(child.inode.totals().directories);
                chain.push(child);
                visit(&chain)?;
                levels.push((below(&chain), tree.children(chain.id(), "")?));
            }
        }
        Ok(())
    }

    /// The file's blocks from the one that holds `offset`. The last block is always among them.
    pub fn extents(
        self,
        id: InodeId,
        file: &File,
        offset: u64,
    ) -> io::Result<impl Iterator<Item = io::Result<Extent>> + use<'a>> {
        let earlier = (offset < file.last_offset)
            .then(|| self.scan::<Block>(keys::earlier_blocks_of(id), &(offset + 1).to_be_bytes()))
            .transpose()?;
        let earlier = earlier.into_iter().flatten().map(|record| {
            let (end, block) = record?;
            Ok(Extent { offset: keys::leading_number(&end)?.saturating_sub(block.length), block })
        });
        Ok(earlier.chain(file.last_extent().map(Ok)))
    }

    pub fn file_of_block(self, block: BlockId) -> io::Result<Option<Chain>> {
        let owner: Option<(InodeId, u64)> = self.get(&keys::block_owner(block))?;
        owner.map_or(Ok(None), |(file, _)| self.chain_by_id(file))
    }

    pub fn expectation(self, id: BlockId) -> io::Result<Expectation> {
        let Some((owner, offset)) = self.get::<(InodeId, u64)>(&keys::block_owner(id))? else {
            if let Some(Hold { orphan, .. }) = self.get(&keys::hold(id))? {
                return Ok(match orphan {
                    Some(Orphan { block, replication, recovery: None }) => {
                        Expectation::Settled { block, replication }
                    }
                    _ => Expectation::Changing,
                });
            }
            let was_made = id < self.superblock()?.next_block;
            return Ok(if was_made { Expectation::Freed } else { Expectation::Unknown });
        };
        // Anything amiss from here on is an error, since "freed" would delete the replicas.
        let lost = || damaged(format!("block {} is not in the file that owns it", id.0));
        let entry = self.entry_by_id(owner)?.ok_or_else(lost)?;
        let file = entry.inode.file().ok_or_else(lost)?;
        if matches!(file.goal(), Some(Goal::Fork { new_id, .. }) if new_id == id) {
            return Ok(Expectation::Changing);
        }
        let extent = self.extents(owner, file, offset)?.next().transpose()?;
        let block = extent.map(|extent| extent.block).filter(|b| b.id == id).ok_or_else(lost)?;
        Ok(match file.last == Some(block) && file.pipeline().is_some() {
            true => Expectation::Changing,
            false => Expectation::Settled { block, replication: file.replication },
        })
    }

    pub fn block_ids(self) -> io::Result<impl Iterator<Item = io::Result<BlockId>> + use<'a>> {
        let ids = self.numbers(Space::BlockOwner, 0)?.chain(self.numbers(Space::Hold, 0)?);
        Ok(ids.map(|id| id.map(BlockId)))
    }

    /// The open files with ids from `from` on, in that order.
    pub fn open_files(
        self,
        from: InodeId,
    ) -> io::Result<impl Iterator<Item = io::Result<Chain>> + use<'a>> {
        self.indexed(Space::OpenFile, from)
    }

    /// The inodes in an index, less those in deleted directories.
    pub(super) fn indexed(
        self,
        index: Space,
        from: InodeId,
    ) -> io::Result<impl Iterator<Item = io::Result<Chain>> + use<'a>> {
        let ids = self.numbers(index, from.0)?;
        Ok(ids.filter_map(move |id| id.and_then(|id| self.chain_by_id(InodeId(id))).transpose()))
    }
}
