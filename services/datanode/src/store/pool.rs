//! The replicas of one namespace.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use howdah_control::datanode::Replica;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use super::authority::AuthorityFence;
use super::index::{Entry, Index, Named, State};
use super::layout::Mark;
use super::mirror::Mirror;
use super::names::FileKind;
use super::replica_file::{Access, ReplicaFile, read_error};
use super::shards::Shards;
use super::volume::POOLS_FOLDER;
use super::{BlockId, Error, Result, Stamp, Volume, VolumeId, load};
use crate::metrics::METRICS;

const BLOCK_LOCKS: u64 = 1024;

pub struct Pool {
    pub id: String,
    pub authority: AuthorityFence,
    pub(super) volumes: Vec<Arc<Volume>>,
    /// One for each volume.
    shards: Vec<Shards>,
    /// Never held during I/O.
    pub(super) index: Mutex<Index>,
    /// Files found at the start that the index has no place for, until they are resolved.
    pub(super) duplicates: Mutex<Vec<(BlockId, Entry)>>,
    /// Whoever opens, changes or renames a block's file holds the block's lock, so the file and
    /// the index agree whenever it is free.
    block_locks: Vec<Mutex<()>>,
    copies_begun: AtomicU64,
}

/// Proof that a block's lock is held.
pub(super) struct Locked<'a> {
    pool: &'a Pool,
    block: BlockId,
    _guard: MutexGuard<'a, ()>,
}

impl Pool {
    /// A volume that cannot be loaded is marked as failed.
    pub(super) fn open(volumes: &[Arc<Volume>], id: &str) -> Result<Self> {
        let path = Path::new(POOLS_FOLDER).join(id);
        let shards: Vec<_> =
            volumes.iter().map(|volume| Shards::new(volume.clone(), &path)).collect();
        let (index, duplicates) = load::load(&shards)?;
        Ok(Self {
            id: id.to_owned(),
            authority: AuthorityFence::load(Mirror::new(volumes, path.join("authority")))?,
            volumes: volumes.to_vec(),
            shards,
            index: Mutex::new(index),
            duplicates: Mutex::new(duplicates),
            block_locks: (0..BLOCK_LOCKS).map(|_| Mutex::new(())).collect(),
            copies_begun: AtomicU64::new(0),
        })
    }

    /// Every replica, and then every change. The channel closes if its reader falls behind.
    pub fn subscribe(&self) -> (Vec<Replica>, mpsc::Receiver<Replica>) {
        self.index.lock().subscribe()
    }

    /// How much of a replica readers may count on. Does not block.
    pub fn visible_length(&self, block: BlockId, stamp: Stamp) -> Result<u64> {
        let index = self.index.lock();
        let entry = index.get(block).ok_or(Error::NotFound(block))?;
        require_stamp(block, entry, stamp)?;
        Ok(entry.visible_length())
    }

    pub(super) fn lock(&self, block: BlockId) -> Locked<'_> {
        let _guard = self.block_locks[(block.0 % BLOCK_LOCKS) as usize].lock();
        Locked { pool: self, block, _guard }
    }

    pub fn volume(&self, id: VolumeId) -> &Volume {
        &self.volumes[id.index()]
    }

    pub(super) fn shards(&self, volume: VolumeId) -> &Shards {
        &self.shards[volume.index()]
    }

    /// Removes a file that the index does not name.
    pub(super) fn discard(&self, volume: VolumeId, block: BlockId, kind: FileKind) {
        if let Err(error) = self.shards(volume).remove(block, kind) {
            tracing::warn!(%block, %error, "a useless file stays until the next start");
        }
    }

    pub(super) fn next_copy_kind(&self) -> FileKind {
        FileKind::Copy(self.copies_begun.fetch_add(1, Ordering::Relaxed))
    }
}

/// A replica may be newer than the one that a reader asks for, but not older.
pub(super) fn require_stamp(block: BlockId, entry: &Entry, wanted: Stamp) -> Result<()> {
    match entry.stamp >= wanted {
        true => Ok(()),
        false => Err(Error::WrongStamp { block, found: entry.stamp, wanted }),
    }
}

impl Locked<'_> {
    pub fn entry(&self) -> Option<Entry> {
        self.pool.index.lock().get(self.block).cloned()
    }

    pub fn check_fence(&self, stamp: Stamp) -> Result<()> {
        self.pool.index.lock().check_fence(self.block, stamp)
    }

    /// Records and announces the replica's new state.
    pub fn publish(&self, entry: Entry) -> Result<()> {
        let mut index = self.pool.index.lock();
        index.insert(self.block, entry)?;
        index.announce(self.block);
        Ok(())
    }

    pub fn remove(&self, entry: &Entry) -> Result<()> {
        entry.stop_writer();
        self.pool.shards(entry.volume).remove(self.block, entry.file_kind())?;
        self.pool.index.lock().remove(self.block);
        Ok(())
    }

    /// Opens the file of `entry`, having checked that it is what the index says.
    pub fn open(&self, entry: &Entry, access: Access) -> Result<ReplicaFile> {
        let file = match self.pool.shards(entry.volume).open(self.block, entry.file_kind()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                tracing::error!(block = %self.block, %error, "a replica has vanished");
                entry.stop_writer();
                let mut index = self.pool.index.lock();
                index.remove(self.block);
                index.announce(self.block);
                return Err(Error::NotFound(self.block));
            }
            file => file,
        };
        self.watch(|| {
            let mut file = ReplicaFile::open(file.map_err(read_error)?, self.block, access)?;
            let header = file.header;
            let agrees = header.stamp == entry.stamp && header.syncing.length == entry.length;
            if entry.is_finalized() && !(agrees && header.finalized) {
                return Err(Error::Corrupt("its header contradicts its name".into()));
            }
            if !entry.is_corrupt() && file.data_length()? < entry.length {
                return Err(Error::Corrupt("its file is cut short".into()));
            }
            if let Some(unfinished) = entry.as_unfinished() {
                file.end = Mark { length: entry.length, tail_crc: unfinished.tail_crc };
            }
            Ok(file)
        })
    }

    /// Does `work` on the replica, and marks the replica corrupt if the outcome shows it to be.
    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().inspect_err(|error| self.blame(error))
    }

    /// Has the volume probed, and the replica marked corrupt, as far as `cause` calls for that.
    /// The file is kept, since it may be all that is left of the block.
    pub fn blame(&self, cause: &Error) {
        let Some(entry) = self.entry() else { return };
        self.pool.volume(entry.volume).note(cause);
        if entry.is_corrupt() || !cause.condemns_replica() {
            return;
        }
        tracing::error!(block = %self.block, %cause, "a replica has failed");
        METRICS.failed_replicas.inc();
        entry.stop_writer();
        let mut corrupt = Entry::corrupt(entry.volume, entry.stamp, entry.length);
        let shards = self.pool.shards(entry.volume);
        let renamed = shards.rename(self.block, entry.file_kind(), corrupt.file_kind());
        if renamed.is_err() {
            let named = if entry.is_finalized() { Named::StillFinalized } else { Named::StillOpen };
            corrupt.state = State::Corrupt(named);
        }
        let marked = renamed.map_err(Error::Io).and_then(|name| shards.sync(name));
        if let Err(error) = marked.and(self.publish(corrupt)) {
            tracing::error!(block = %self.block, %error, "cannot mark a replica as corrupt on disk");
        }
    }

    /// Gives a replica that is finalized and synced under its `.open` name its lasting one.
    pub fn settle(&self, volume: VolumeId, file: &ReplicaFile) -> Result<()> {
        let entry = Entry::finalized(volume, file.header.stamp, file.end.length);
        self.pool.shards(volume).rename(self.block, FileKind::Open, entry.file_kind())?;
        self.publish(entry)?;
        METRICS.finalized_replicas.inc();
        Ok(())
    }
}
