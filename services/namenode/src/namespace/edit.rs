//! The few primitive changes that every operation is made of. They keep links, totals,
//! indexes and snapshots in step with the entries, so that operations need not.

use std::io;

use bytes::Bytes;
use serde::Serialize;

use super::access::Mode;
use super::acl::Acl;
use super::chain::{Chain, Entry};
use super::keys::{self, Key, Space};
use super::path::check_new_name;
use super::quota::Charges;
use super::records::{Body, File, Inode, Superblock, Totals};
use super::snapshots::{Orphan, Pin};
use super::tree::Tree;
use crate::codec::encode;
use crate::error::{Result, error};
use crate::ids::{Block, BlockId, InodeId, Stamp};
use crate::store::{Change, View};

/// A batch of operations in the making. Each sees the ones before it.
pub struct Edit {
    view: View,
    changes: Vec<Change>,
    savepoint: Option<Savepoint>,
    pub(super) superblock: Superblock,
    pub(super) charges: Charges,
    /// Blocks whose replicas may need copying or deleting once the batch is committed.
    pub(super) affected: Vec<BlockId>,
    pub now_ms: u64,
    /// The pins on the inode whose records are being changed.
    pub(super) pins: Vec<Pin>,
    /// The records that the current operation changed under some pin.
    pinned: Vec<(Bytes, Vec<Pin>)>,
    /// The blocks that the current operation freed, in case a snapshot holds them.
    pub(super) freed: Vec<Orphan>,
}

/// What a failure of the current operation goes back to.
struct Savepoint {
    view: View,
    superblock: Superblock,
    changes: usize,
    affected: usize,
}

/// What a batch comes to.
pub struct Decided {
    pub changes: Vec<Change>,
    pub affected: Vec<BlockId>,
}

impl Edit {
    pub fn new(view: View, now_ms: u64) -> io::Result<Self> {
        let superblock = Tree::of(&view).superblock()?;
        Ok(Self {
            view,
            changes: Vec::new(),
            savepoint: None,
            superblock,
            charges: Charges::default(),
            affected: Vec::new(),
            now_ms,
            pins: Vec::new(),
            pinned: Vec::new(),
            freed: Vec::new(),
        })
    }

    pub fn tree(&self) -> Tree<'_> {
        Tree::for_writing(&self.view)
    }

    pub fn change_count(&self) -> usize {
        self.changes.len()
    }

    /// Runs one operation. If it fails it leaves no trace, but for what it chose to [`Self::keep`].
    pub fn attempt<T>(&mut self, operation: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.mark();
        self.charges = Charges::default();
        let result = operation(self).and_then(|result| self.settle().map(|()| result));
        self.pins.clear();
        self.pinned.clear();
        self.freed.clear();
        if let Some(before) = self.savepoint.take() {
            (self.view, self.superblock) = (before.view, before.superblock);
            self.changes.truncate(before.changes);
            self.affected.truncate(before.affected);
        }
        result
    }

    /// What the operation has done so far stands, even if the rest of it fails.
    pub(super) fn keep(&mut self) -> Result<()> {
        self.settle().map(|()| self.mark())
    }

    fn mark(&mut self) {
        let (changes, affected) = (self.changes.len(), self.affected.len());
        self.savepoint = Some(Savepoint {
            view: self.view.clone(),
            superblock: self.superblock,
            changes,
            affected,
        });
    }

    /// Completes the changes since the savepoint, and drops it if that works.
    fn settle(&mut self) -> Result<()> {
        let before = self.savepoint.take().expect("operations run inside an attempt");
        if let Err(error) = self.serve_snapshots(&before.view) {
            self.savepoint = Some(before);
            return Err(error.into());
        }
        if self.superblock != before.superblock {
            self.put(Key::new(Space::Superblock), &{ self.superblock });
        }
        Ok(())
    }

    /// Saves for snapshots what the operation has changed, so that no operation need think of them.
    fn serve_snapshots(&mut self, before: &View) -> io::Result<()> {
        self.pins.clear();
        for (key, pins) in std::mem::take(&mut self.pinned) {
            self.keep_image(before, &key, &pins)?;
        }
        std::mem::take(&mut self.freed).into_iter().try_for_each(|orphan| self.adopt(orphan))
    }

    pub fn finish(mut self) -> Decided {
        if !self.changes.is_empty() {
            self.superblock.present.mark.revision += 1;
            self.put(Key::new(Space::Superblock), &{ self.superblock });
        }
        // Keeps only the last change to each key. Ancestors change once for each operation.
        self.changes.reverse();
        self.changes.sort_by(|a, b| a.0.cmp(&b.0));
        self.changes.dedup_by(|a, b| a.0 == b.0);
        Decided { changes: self.changes, affected: self.affected }
    }

    pub(super) fn put(&mut self, key: Key, value: &impl Serialize) {
        self.change((key.into(), Some(encode(value))));
    }

    pub(super) fn remove(&mut self, key: impl Into<Bytes>) {
        self.change((key.into(), None));
    }

    fn change(&mut self, change: Change) {
        if !self.pins.is_empty() {
            self.pinned.push((change.0.clone(), self.pins.clone()));
        }
        self.view.change(change.clone());
        self.changes.push(change);
    }

    pub(super) fn new_inode(&mut self, owner: &str, group: &str, mode: Mode, body: Body) -> Inode {
        let id = self.superblock.next_inode;
        self.superblock.next_inode.0 += 1;
        let accessed_ms = if matches!(body, Body::File(_)) { self.now_ms } else { 0 };
        let (owner, group) = (owner.to_owned(), group.to_owned());
        Inode {
            id,
            owner,
            group,
            mode,
            modified_ms: self.now_ms,
            accessed_ms,
            acl: Acl::default(),
            has_xattrs: false,
            pins: Vec::new(),
            body,
        }
    }

    pub(super) fn new_block_id(&mut self) -> BlockId {
        let id = self.superblock.next_block;
        self.superblock.next_block.0 += 1;
        id
    }

    pub(super) fn new_stamp(&mut self) -> Stamp {
        let stamp = self.superblock.next_stamp;
        self.superblock.next_stamp.0 += 2;
        stamp
    }

    /// A new stamp for a block that keeps its bytes.
    pub(super) fn stamp_after(&mut self, block: Option<Block>) -> Stamp {
        let stamp = self.new_stamp();
        if block.is_some_and(|block| block.stamp.is_cut()) { stamp.cut() } else { stamp }
    }

    /// Says that the records of the inode that `chain` ends in are about to change.
    pub(super) fn enter(&mut self, chain: &Chain) {
        self.pins = self.pins_of(chain);
    }

    /// Puts `inode`, with all below it, in the directory that `chain` ends in, and steps down to it.
    pub(super) fn attach(&mut self, chain: &mut Chain, name: &str, inode: Inode) -> Result<()> {
        let (parent, directory) = (chain.id(), chain.inode());
        check_new_name(parent, || chain.to_string(), name)?;
        if inode.has_children() || !directory.has_children() || directory.mode.is_sticky() {
            revise(chain);
        }
        self.count_child(chain, 1, Totals::default(), inode.totals());
        self.put(keys::link(inode.id), &(parent, name));
        self.reindex(inode.id, None, index_of(&inode));
        chain.push(Entry { parent, name: name.to_owned(), inode });
        self.store(&chain.entry);
        Ok(())
    }

    /// Takes the inode, with all below it, out of its directory, and steps up to that directory.
    /// The inode comes back with every pin that was on it.
    pub(super) fn detach(&mut self, chain: &mut Chain) -> Result<Inode> {
        self.enter(chain);
        let pins = self.moments_showing(&self.pins, chain.id())?;
        let entry = chain.pop().ok_or_else(|| error!(IO, "The root cannot be moved or removed"))?;
        self.unstore(&entry);
        self.count_child(chain, -1, entry.inode.totals(), Totals::default());
        Ok(Inode { pins, ..entry.inode })
    }

    /// Changes the inode that `chain` ends in.
    pub(super) fn update(&mut self, chain: &mut Chain, change: impl FnOnce(&mut Inode)) {
        self.enter(chain);
        let inode = &mut chain.entry.inode;
        let (old_totals, old_index) = (inode.totals(), index_of(inode));
        change(inode);
        self.reindex(inode.id, old_index, index_of(inode));
        let new_totals = inode.totals();
        self.store(&chain.entry);
        if new_totals == old_totals {
            return;
        }
        self.charges.note(chain, old_totals, new_totals);
        for ancestor in &mut chain.ancestors {
            if let Body::Directory(directory) = &mut ancestor.inode.body {
                directory.below = directory.below.replacing(old_totals, new_totals);
            }
            self.store(ancestor);
        }
    }

    /// As [`Self::update`], for a change of owner, group, mode or ACL.
    pub(super) fn update_rights(&mut self, chain: &mut Chain, change: impl FnOnce(&mut Inode)) {
        revise(chain);
        self.update(chain, change);
        chain.ancestors.iter().for_each(|ancestor| self.store(ancestor));
    }

    fn reindex(&mut self, inode: InodeId, old: Option<Space>, new: Option<Space>) {
        if old != new {
            old.into_iter().for_each(|index| self.remove(Key::new(index).number(inode.0)));
            new.into_iter().for_each(|index| self.put(Key::new(index).number(inode.0), &()));
        }
    }

    /// Makes `file` the body of the inode that `chain` ends in.
    pub(super) fn save_file(&mut self, chain: &mut Chain, file: File) {
        self.update(chain, |inode| inode.body = Body::File(file));
    }

    /// As [`Self::save_file`], for a change that counts as a modification.
    pub(super) fn save_modified_file(&mut self, chain: &mut Chain, file: File) {
        let now_ms = self.now_ms;
        self.update(chain, |inode| (inode.body, inode.modified_ms) = (Body::File(file), now_ms));
    }

    fn count_child(&mut self, directory: &mut Chain, step: i64, old: Totals, new: Totals) {
        let now_ms = self.now_ms;
        self.update(directory, |inode| {
            inode.modified_ms = now_ms;
            if let Body::Directory(directory) = &mut inode.body {
                directory.children = directory.children.saturating_add_signed(step);
                directory.below = directory.below.replacing(old, new);
            }
        });
    }

    pub(super) fn store(&mut self, entry: &Entry) {
        self.put(keys::entry(entry.parent, &entry.name), &entry.inode);
    }

    pub(super) fn unstore(&mut self, entry: &Entry) {
        self.remove(keys::entry(entry.parent, &entry.name));
        self.remove(keys::link(entry.inode.id));
        self.reindex(entry.inode.id, index_of(&entry.inode), None);
    }

    /// The chain to an inode that this operation has seen, as it stands after its changes so far.
    pub(super) fn refresh(&self, id: InodeId) -> Result<Chain> {
        let chain = self.tree().chain_by_id(id)?;
        chain.ok_or_else(|| error!(FILE_NOT_FOUND, "File does not exist: inode {}", id.0))
    }
}

/// The index that lists the inode.
fn index_of(inode: &Inode) -> Option<Space> {
    match &inode.body {
        Body::File(file) => file.is_open().then_some(Space::OpenFile),
        Body::Directory(directory) => directory.snapshots.map(|_| Space::Snapshottable),
    }
}

/// Raises the revision of each directory in the chain, for the caller to store.
fn revise(chain: &mut Chain) {
    for entry in chain.ancestors.iter_mut().chain([&mut chain.entry]) {
        if let Body::Directory(directory) = &mut entry.inode.body {
            directory.revision += 1;
        }
    }
}

impl From<Key> for Bytes {
    fn from(key: Key) -> Self {
        Bytes::copy_from_slice(&key)
    }
}
