//! Snapshots. Taking one writes a few records whatever the size of the tree; the cost comes later,
//! when a record is first changed and `history` keeps its old value.

mod diff;
mod history;

use std::io;

use howdah_hdfs_wire::exceptions::{HADOOP_ILLEGAL_ARGUMENT, INVALID_PATH};
use serde::{Deserialize, Serialize};

pub use self::diff::{Difference, Side};
pub(super) use self::history::Hold;
pub use self::history::Orphan;
use super::access::User;
use super::chain::Chain;
use super::edit::Edit;
use super::keys::{self, Space};
use super::path::{SNAPSHOT_LIST, check_new_name};
use super::records::{Body, Inode};
use super::tree::Tree;
use crate::error::{Error, Result, error, refuse};
use crate::ids::InodeId;

pub const MAX_SNAPSHOTS_OF_A_DIRECTORY: u32 = 65536;

/// Drawn from the inode counter, so an inode is older than a snapshot exactly if its id is lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub u64);

impl SnapshotId {
    /// The live tree, which is later than any snapshot.
    const NOW: Self = Self(u64::MAX);

    fn can_hold(self, inode: InodeId) -> bool {
        inode.0 < self.0
    }
}

/// One snapshot of one snapshottable directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Moment {
    pub directory: InodeId,
    pub snapshot: SnapshotId,
}

/// Says that a directory's snapshots up to this one may show a tree. A tree takes its pins along
/// when it is renamed or deleted, since those snapshots still show it in its old place.
pub type Pin = Moment;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: SnapshotId,
    /// The small number by which Hadoop's tools show it.
    pub number: u32,
    pub name: String,
    /// The directory as it was, except that a snapshot is not itself snapshottable.
    pub root: Inode,
}

impl<'a> Tree<'a> {
    pub(super) fn snapshot(self, directory: InodeId, name: &str) -> io::Result<Option<Snapshot>> {
        let id: Option<SnapshotId> = self.get(&keys::snapshot_name(directory, name))?;
        id.map_or(Ok(None), |snapshot| self.get(&keys::snapshot(Moment { directory, snapshot })))
    }

    /// In the order of their names.
    pub fn snapshots(
        self,
        directory: InodeId,
        after: &str,
    ) -> io::Result<impl Iterator<Item = io::Result<Snapshot>> + use<'a>> {
        let ids = self.scan(keys::snapshot_name(directory, ""), &keys::after(after))?;
        let load = move |snapshot| self.get(&keys::snapshot(Moment { directory, snapshot }));
        Ok(ids.filter_map(move |id| id.and_then(|(_, id)| load(id)).transpose()))
    }

    /// The latest snapshot that the pin still stands for.
    fn latest_within(self, pin: Pin) -> io::Result<Option<Moment>> {
        let from = (!pin.snapshot.0).to_be_bytes();
        let mut ids = self.scan::<SnapshotId>(keys::snapshots_of(pin.directory), &from)?;
        Ok(ids.next().transpose()?.map(|(_, snapshot)| Moment { snapshot, ..pin }))
    }

    pub fn snapshottable_directories(self) -> io::Result<Vec<Chain>> {
        self.indexed(Space::Snapshottable, InodeId::NONE)?.collect()
    }

    /// The directory at `path`, which must be snapshottable.
    pub fn snapshottable(self, user: &User, path: &str) -> Result<Chain> {
        let chain = self.resolve(user, path)?.require_directory()?;
        if chain.inode().snapshot_count().is_none() {
            refuse!(SNAPSHOT, "Directory is not a snapshottable directory: {path}");
        }
        Ok(chain)
    }

    /// Refuses to delete or move a tree that has snapshots in it.
    pub(super) fn check_has_no_snapshots(self, top: &Chain) -> Result<()> {
        if top.inode().totals().snapshots == 0 {
            return Ok(());
        }
        let has_snapshots = |chain: &Chain| {
            chain.passes_through(top.id()) && chain.inode().snapshot_count() > Some(0)
        };
        let path = self
            .snapshottable_directories()?
            .into_iter()
            .find(has_snapshots)
            .unwrap_or(top.clone());
        refuse!(
            SNAPSHOT,
            "The directory {path} cannot be deleted since {path} is snapshottable and already has snapshots"
        );
    }
}

impl Chain {
    /// The nearest snapshottable directory at or above this inode, with its depth.
    pub(super) fn snapshottable_ancestor(&self) -> Option<(usize, InodeId)> {
        let mut entries = self.entries().enumerate();
        entries.find_map(|(depth, entry)| {
            entry.inode.snapshot_count().map(|_| (depth, entry.inode.id))
        })
    }
}

impl Edit {
    /// The pins on the inode that `chain` ends in: its own, its ancestors', and that of a
    /// snapshottable directory above it.
    pub(super) fn pins_of(&self, chain: &Chain) -> Vec<Pin> {
        let newest = SnapshotId(self.superblock.next_inode.0 - 1);
        let pins = chain.entries().flat_map(|entry| {
            let has_snapshots = entry.inode.snapshot_count() > Some(0);
            let own = has_snapshots.then_some(Pin { directory: entry.inode.id, snapshot: newest });
            entry.inode.pins.iter().copied().chain(own)
        });
        pins.collect()
    }

    /// For each directory, the latest snapshot that may show the inode.
    pub(super) fn moments_showing(&self, pins: &[Pin], inode: InodeId) -> io::Result<Vec<Moment>> {
        let mut moments: Vec<Moment> = Vec::new();
        for pin in pins.iter().filter(|pin| pin.snapshot.can_hold(inode)) {
            let latest = self.tree().latest_within(*pin)?;
            let Some(latest) = latest.filter(|latest| latest.snapshot.can_hold(inode)) else {
                continue;
            };
            match moments.iter_mut().find(|moment| moment.directory == latest.directory) {
                Some(moment) => moment.snapshot = moment.snapshot.max(latest.snapshot),
                None => moments.push(latest),
            }
        }
        Ok(moments)
    }

    pub(super) fn is_in_a_snapshot(&self, chain: &Chain) -> io::Result<bool> {
        Ok(!self.moments_showing(&self.pins_of(chain), chain.id())?.is_empty())
    }

    pub fn allow_snapshots(&mut self, user: &User, path: &str) -> Result<()> {
        user.check_super()?;
        let mut chain = self.tree().resolve_new(user, path)?.require_directory()?;
        if chain.inode().snapshot_count().is_some() {
            return Ok(());
        }
        if chain.snapshottable_ancestor().is_some() || chain.inode().totals().snapshottable > 0 {
            refuse!(
                SNAPSHOT,
                "Nested snapshottable directories not allowed: path={path}, \
                 an ancestor or a subdirectory is already a snapshottable directory."
            );
        }
        self.count_snapshots(&mut chain, Some(0), false);
        Ok(())
    }

    pub fn disallow_snapshots(&mut self, user: &User, path: &str) -> Result<()> {
        user.check_super()?;
        let mut chain = self.tree().resolve_new(user, path)?.require_directory()?;
        if chain.inode().snapshot_count() > Some(0) {
            refuse!(
                SNAPSHOT,
                "The directory {path} has snapshot(s). Please redo the operation after removing all the snapshots."
            );
        }
        self.count_snapshots(&mut chain, None, false);
        Ok(())
    }

    /// Returns the snapshot's path.
    pub fn create_snapshot(&mut self, user: &User, path: &str, name: &str) -> Result<String> {
        let (mut chain, count) = self.owned_snapshottable(user, path, Some(name))?;
        if count >= MAX_SNAPSHOTS_OF_A_DIRECTORY {
            refuse!(
                SNAPSHOT,
                "Failed to add snapshot: there are already {count} snapshot(s) and the snapshot quota is {count}"
            );
        }
        if self.tree().snapshot(chain.id(), name)?.is_some() {
            refuse!(
                SNAPSHOT,
                "Failed to add snapshot: there is already a snapshot with the same name \"{name}\"."
            );
        }
        self.count_snapshots(&mut chain, Some(count + 1), true);
        let (id, number) =
            (SnapshotId(self.superblock.next_inode.0), self.superblock.snapshots_taken);
        self.superblock.next_inode.0 += 1;
        self.superblock.snapshots_taken = number.wrapping_add(1);
        let mut root = chain.inode().clone();
        if let Body::Directory(directory) = &mut root.body {
            directory.snapshots = None;
        }
        self.store_snapshot(&Snapshot { id, number, name: name.to_owned(), root });
        Ok(format!("{}/{SNAPSHOT_LIST}/{name}", path.trim_end_matches('/')))
    }

    pub fn rename_snapshot(&mut self, user: &User, path: &str, old: &str, new: &str) -> Result<()> {
        // Hadoop has one class for a bad name in a new snapshot, and another here.
        let refusal = |error: Error| match error.is(INVALID_PATH) {
            true => error.with_class(HADOOP_ILLEGAL_ARGUMENT),
            false => error,
        };
        let directory = self.owned_snapshottable(user, path, Some(new)).map_err(refusal)?.0.id();
        let snapshot = self.tree().snapshot(directory, old)?;
        let snapshot = snapshot.ok_or_else(|| {
            error!(SNAPSHOT, "The snapshot {old} does not exist for directory {path}")
        })?;
        if old != new && self.tree().snapshot(directory, new)?.is_some() {
            refuse!(SNAPSHOT, "The snapshot {new} already exists for directory {path}");
        }
        self.remove(keys::snapshot_name(directory, old));
        self.store_snapshot(&Snapshot { name: new.to_owned(), ..snapshot });
        Ok(())
    }

    /// The snapshot vanishes at once, and its history is freed in small steps afterwards.
    pub fn delete_snapshot(&mut self, user: &User, path: &str, name: &str) -> Result<()> {
        let (mut chain, count) = self.owned_snapshottable(user, path, None)?;
        let Some(snapshot) = self.tree().snapshot(chain.id(), name)? else {
            refuse!(
                SNAPSHOT,
                "Cannot delete snapshot {name} from path {path}: the snapshot does not exist."
            );
        };
        let moment = Moment { directory: chain.id(), snapshot: snapshot.id };
        self.remove(keys::snapshot_name(chain.id(), name));
        self.remove(keys::snapshot(moment));
        self.doom_history(moment);
        self.count_snapshots(&mut chain, Some(count - 1), true);
        Ok(())
    }

    fn owned_snapshottable(
        &self,
        user: &User,
        path: &str,
        new_name: Option<&str>,
    ) -> Result<(Chain, u32)> {
        let Some(chain) = self.tree().resolve(user, path)?.found() else {
            refuse!(FILE_NOT_FOUND, "Directory does not exist: {path}");
        };
        user.check_owner(&chain)?;
        if let Some(name) = new_name {
            if matches!(name, "" | "." | ".." | SNAPSHOT_LIST) || name.contains([':', '/']) {
                refuse!(INVALID_PATH, "Invalid path name Invalid snapshot name: {name}");
            }
            check_new_name(InodeId::NONE, || path.to_owned(), name)?;
        }
        let chain = self.tree().snapshottable(user, path)?;
        let count = chain.inode().snapshot_count().unwrap_or(0);
        Ok((chain, count))
    }

    fn count_snapshots(&mut self, chain: &mut Chain, count: Option<u32>, is_modification: bool) {
        let now_ms = self.now_ms;
        self.update(chain, |inode| {
            if let Body::Directory(directory) = &mut inode.body {
                directory.snapshots = count;
            }
            if is_modification {
                inode.modified_ms = now_ms;
            }
        });
    }

    fn store_snapshot(&mut self, snapshot: &Snapshot) {
        let directory = snapshot.root.id;
        self.put(keys::snapshot_name(directory, &snapshot.name), &snapshot.id);
        self.put(keys::snapshot(Moment { directory, snapshot: snapshot.id }), snapshot);
    }
}
