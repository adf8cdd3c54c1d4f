//! The folders that a pool spreads its files over on one volume, and the syncing of their names.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use howdah_host::DiskFile;
use parking_lot::Mutex;

use super::names::{FileKind, FileName};
use super::{BlockId, Error, Result, Volume};

pub const SHARDS: usize = 256;
/// Blocks made at about the same time share a folder, and so can share its syncs.
const NEIGHBOURS: u64 = 1024;

pub struct Shards {
    pub volume: Arc<Volume>,
    /// The pool's folder on that volume.
    pub folder: PathBuf,
    shards: Vec<Shard>,
}

struct Shard {
    folder: PathBuf,
    created: OnceLock<()>,
    /// Counts the names made here.
    changes: AtomicU64,
    /// Held during a sync.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    synced_changes: u64,
    /// A sync that succeeds after a failed one proves nothing about the names that one covered.
    failed_changes: u64,
}

/// A name that has been made, and may not be durable yet.
#[derive(Clone, Copy, Debug)]
pub struct NewName {
    block: BlockId,
    change: u64,
}

impl Shards {
    pub fn new(volume: Arc<Volume>, pool_path: &Path) -> Self {
        let folder = volume.root.join(pool_path);
        let shard = |number| Shard {
            folder: folder.join(format!("{number:02x}")),
            created: OnceLock::new(),
            changes: AtomicU64::new(0),
            progress: Mutex::default(),
        };
        Self { shards: (0..SHARDS).map(shard).collect(), volume, folder }
    }

    /// Makes the pool's folder, and the names in it, durable.
    pub fn prepare(&self) -> io::Result<()> {
        self.volume.disk.create_dir_all(&self.folder)?;
        self.volume.disk.sync_dir(&self.folder)
    }

    /// The replica files of one shard, with their names made durable: the last process may have
    /// died before it could do that.
    pub fn list(&self, number: usize) -> io::Result<Vec<FileName>> {
        let shard = &self.shards[number];
        let Some(names) = self.names(shard)? else { return Ok(Vec::new()) };
        self.volume.disk.sync_dir(&shard.folder)?;
        let mut found = Vec::with_capacity(names.len());
        for name in names {
            match FileName::parse(&name) {
                Some(file) if std::ptr::eq(self.shard(file.block), shard) => found.push(file),
                _ => tracing::warn!(folder = ?shard.folder, name, "ignoring a stray file"),
            }
        }
        Ok(found)
    }

    /// The blocks that have a replica's file here, in order.
    pub fn blocks(&self) -> io::Result<Vec<BlockId>> {
        let mut blocks = Vec::new();
        for shard in &self.shards {
            let names = self.volume.watch(self.names(shard))?.unwrap_or_default();
            let files = names.iter().filter_map(|name| FileName::parse(name));
            blocks.extend(files.map(|file| file.block));
        }
        blocks.sort_unstable();
        Ok(blocks)
    }

    fn names(&self, shard: &Shard) -> io::Result<Option<Vec<String>>> {
        match self.volume.disk.list(&shard.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            names => names.map(Some),
        }
    }

    pub fn create(
        &self,
        block: BlockId,
        kind: FileKind,
    ) -> io::Result<(Box<dyn DiskFile>, NewName)> {
        let (shard, disk, path) = (self.shard(block), &self.volume.disk, self.path(block, kind));
        let make_folder = || {
            // Nobody may use the folder between its making and its sync.
            let _one_creator = shard.progress.lock();
            // Otherwise a volume that was unmounted would be made anew on the disk beneath it.
            self.volume.check_presence()?;
            disk.create_dir_all(&shard.folder)?;
            shard.created.get_or_init(|| ());
            io::Result::Ok(())
        };
        let file = match shard.created.get().map(|()| disk.create(&path)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error),
            Some(Ok(file)) => Ok(file),
            Some(Err(_)) | None => make_folder().and_then(|()| disk.create(&path)),
        };
        Ok((self.volume.watch(file)?, self.existing_name(block)))
    }

    pub fn open(&self, block: BlockId, kind: FileKind) -> io::Result<Box<dyn DiskFile>> {
        self.volume.watch(self.volume.disk.open(&self.path(block, kind)))
    }

    pub fn rename(&self, block: BlockId, from: FileKind, to: FileKind) -> io::Result<NewName> {
        self.volume
            .watch(self.volume.disk.rename(&self.path(block, from), &self.path(block, to)))?;
        Ok(self.existing_name(block))
    }

    /// Needs no sync: a file that comes back is reported, and deleted again.
    pub fn remove(&self, block: BlockId, kind: FileKind) -> io::Result<()> {
        match self.volume.disk.remove(&self.path(block, kind)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => self.volume.watch(result),
        }
    }

    /// Makes `name` durable. One sync serves all who were waiting when it began.
    pub fn sync(&self, name: NewName) -> Result<()> {
        let shard = self.shard(name.block);
        let mut progress = shard.progress.lock();
        if name.change <= progress.failed_changes {
            return Err(Error::SyncFailed(io::Error::other("a sync of its folder failed")));
        }
        if name.change > progress.synced_changes {
            let changes = shard.changes.load(Ordering::SeqCst);
            if let Err(error) = self.volume.watch(self.volume.disk.sync_dir(&shard.folder)) {
                progress.failed_changes = shard.changes.load(Ordering::SeqCst);
                return Err(Error::SyncFailed(error));
            }
            progress.synced_changes = changes;
        }
        Ok(())
    }

    /// Stands for every name that `block` has now.
    pub fn existing_name(&self, block: BlockId) -> NewName {
        NewName { block, change: self.shard(block).changes.fetch_add(1, Ordering::SeqCst) + 1 }
    }

    fn shard(&self, block: BlockId) -> &Shard {
        &self.shards[(block.0 / NEIGHBOURS) as usize % SHARDS]
    }

    fn path(&self, block: BlockId, kind: FileKind) -> PathBuf {
        self.shard(block).folder.join(FileName { block, kind }.to_string())
    }
}
