//! One data folder: whether its disk works, and how much room it has.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::thread;

use howdah_host::{Disk, FolderLock};
use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::sync::Notify;

use super::{BlockId, Error, Result, identity};

pub(super) const POOLS_FOLDER: &str = "pools";
const PROBE_FILE: &str = "probe";
/// One error may be one bad sector. A disk that has failed fails every time.
const CHECK_ATTEMPTS: usize = 3;
const MAX_DEFAULT_RESERVE_BYTES: u64 = 1 << 30;
/// A volume with less room is passed over for any that has more, since a block may not fit.
const AMPLE_BYTES: u64 = 256 << 20;

/// A volume's place among those that this process opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VolumeId(pub u8);

impl VolumeId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

pub struct Volume {
    pub id: VolumeId,
    pub root: PathBuf,
    pub(super) disk: Arc<dyn Disk>,
    pub(super) file_system: Arc<FileSystem>,
    failed: AtomicBool,
    trouble: Notify,
    missing_file: Notify,
    /// Given up on failure, so that the disk can be unmounted.
    lock: Mutex<Option<FolderLock>>,
}

/// The space that the volumes on one file system share.
#[derive(Default)]
pub(super) struct FileSystem {
    pub id: u64,
    /// What replicas leave free. `None` is a hundredth, up to a limit.
    reserved_bytes: Option<u64>,
    capacity_bytes: AtomicU64,
    /// As last measured, less what has been written since.
    room_bytes: AtomicI64,
}

impl FileSystem {
    pub fn capacity_bytes(&self) -> u64 {
        self.capacity_bytes.load(Ordering::Relaxed)
    }

    pub fn room_bytes(&self) -> u64 {
        self.room_bytes.load(Ordering::Relaxed).try_into().unwrap_or(0)
    }
}

impl Volume {
    /// Locks `root`, creating it if need be, as the next volume after `earlier`.
    pub(super) fn open(
        disk: &Arc<dyn Disk>,
        root: &Path,
        reserved_bytes: Option<u64>,
        earlier: &[Arc<Self>],
    ) -> io::Result<Self> {
        let pools_folder = root.join(POOLS_FOLDER);
        disk.create_dir_all(&pools_folder)?;
        let lock = disk.lock(root)?;
        // The last process may have died between making a name and syncing it.
        disk.sync_dir(root)?;
        disk.sync_dir(&pools_folder)?;

        let id = disk.space(root)?.file_system;
        let file_system = match earlier.iter().find(|other| other.file_system.id == id) {
            Some(other) => other.file_system.clone(),
            None => Arc::new(FileSystem { id, reserved_bytes, ..FileSystem::default() }),
        };
        let volume = Self {
            id: VolumeId(earlier.len().try_into().map_err(io::Error::other)?),
            root: root.to_owned(),
            disk: disk.clone(),
            file_system,
            failed: AtomicBool::new(false),
            trouble: Notify::new(),
            missing_file: Notify::new(),
            lock: Mutex::new(Some(lock)),
        };
        volume.measure()?;
        Ok(volume)
    }

    /// Does not block.
    pub fn works(&self) -> bool {
        !self.failed.load(Ordering::SeqCst)
    }

    /// Ends the volume's service until the next start. [`super::Store::drop_failed`] must follow.
    pub fn fail(&self, cause: &io::Error) {
        if !self.failed.swap(true, Ordering::SeqCst) {
            tracing::error!(volume = ?self.root, %cause, "a volume has failed");
            self.lock.lock().take();
        }
    }

    /// Passes on the outcome of a call to this volume's disk. An error calls for a [`Self::probe`].
    pub(super) fn watch<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| {
            self.trouble.notify_one();
            if error.kind() == ErrorKind::NotFound {
                self.missing_file.notify_one();
            }
        })
    }

    /// Like [`Self::watch`], for an error that may have other causes.
    pub(super) fn note(&self, error: &Error) {
        if error.implicates_disk() {
            self.trouble.notify_one();
        }
    }

    /// Completes once there has been an error since the last time.
    pub async fn troubled(&self) {
        self.trouble.notified().await;
    }

    /// Completes once a file or folder has been missed since the last time.
    pub async fn missed_a_file(&self) {
        self.missing_file.notified().await;
    }

    /// Fails if the folder is no longer the one that was opened, and measures its room. It writes
    /// nothing and is answered from the kernel's caches, so it can run often.
    pub fn check_presence(&self) -> io::Result<()> {
        persistent_fault(|| {
            identity::check_presence(self)?;
            self.measure()
        })
    }

    /// Fails if the disk can no longer store a file, for any reason but being full.
    pub fn probe(&self) -> io::Result<()> {
        let path = self.root.join(PROBE_FILE);
        persistent_fault(|| {
            let file = self.disk.create(&path)?;
            let written = file.write_at(PROBE_FILE.as_bytes(), 0).and_then(|()| file.sync_data());
            written.and(self.disk.remove(&path))
        })
    }

    /// Counts `bytes` as written, unless nothing is left above the reserve. It asks the file
    /// system only before it refuses, so it is cheap, and space that has come back counts at once.
    pub(super) fn claim(&self, bytes: u64) -> Result<()> {
        let room = &self.file_system.room_bytes;
        if room.load(Ordering::Relaxed) <= 0 {
            self.watch(self.measure())?;
            if room.load(Ordering::Relaxed) <= 0 {
                return Err(Error::DiskFull(self.root.clone()));
            }
        }
        room.fetch_sub(bytes as i64, Ordering::Relaxed);
        Ok(())
    }

    fn measure(&self) -> io::Result<()> {
        let (space, shared) = (self.disk.space(&self.root)?, &self.file_system);
        if space.file_system != shared.id {
            return Err(io::Error::other("another file system has taken its place"));
        }
        let by_default = MAX_DEFAULT_RESERVE_BYTES.min(space.total_bytes / 100);
        let reserved = shared.reserved_bytes.unwrap_or(by_default);
        let room = space.free_bytes.saturating_sub(reserved).try_into().unwrap_or(i64::MAX);
        shared.capacity_bytes.store(space.total_bytes.saturating_sub(reserved), Ordering::Relaxed);
        shared.room_bytes.store(room, Ordering::Relaxed);
        Ok(())
    }
}

/// The working volumes, in the order in which to try them for a new replica of `block`.
pub(super) fn by_preference(volumes: &[Arc<Volume>], block: BlockId) -> Vec<&Arc<Volume>> {
    let mut working: Vec<_> = volumes.iter().filter(|volume| volume.works()).collect();
    let share_of_room = |volume: &&Arc<Volume>| {
        let sharers = working.iter().filter(|other| other.file_system.id == volume.file_system.id);
        volume.file_system.room_bytes() / sharers.count() as u64
    };
    let first = pick_by_room(&working.iter().map(share_of_room).collect::<Vec<_>>(), block);
    working.rotate_left(first);
    working
}

/// Gives each place a share of the blocks in proportion to its room.
fn pick_by_room(rooms: &[u64], block: BlockId) -> usize {
    /// Multiples of the golden ratio lie evenly around a circle.
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let least = if rooms.iter().any(|&room| room >= AMPLE_BYTES) { AMPLE_BYTES } else { 0 };
    let weights = rooms.iter().map(|&room| if room >= least { room } else { 0 });
    let total = weights.clone().fold(0, u64::saturating_add);
    let mut point =
        ((u128::from(block.0.wrapping_mul(GOLDEN_RATIO)) * u128::from(total)) >> 64) as u64;
    for (place, weight) in weights.enumerate() {
        match point.checked_sub(weight) {
            Some(rest) => point = rest,
            None => return place,
        }
    }
    0
}

/// Does `work` for each volume, in the time of the slowest disk and not of all of them.
pub(super) fn side_by_side<V: Sync, T: Send>(
    volumes: &[V],
    work: impl Fn(&V) -> T + Sync,
) -> Vec<T> {
    if volumes.len() == 1 || howdah_host::is_simulated() {
        return volumes.iter().map(work).collect();
    }
    let work = &work;
    thread::scope(|scope| {
        let start = |volume| thread::Builder::new().spawn_scoped(scope, move || work(volume));
        let threads: Vec<_> = volumes.iter().map(start).collect();
        let mut outcomes = Vec::new();
        for (volume, thread) in volumes.iter().zip(threads) {
            outcomes.push(match thread {
                Ok(thread) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }
                Err(_) => work(volume),
            });
        }
        outcomes
    })
}

/// The error of `check`, if it fails every time and the disk is to blame.
fn persistent_fault(check: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let mut outcome = Ok(());
    for _ in 0..CHECK_ATTEMPTS {
        outcome = check();
        if !outcome.as_ref().is_err_and(|error| !is_full(error) && !is_shortage(error)) {
            return Ok(());
        }
    }
    outcome
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// Whether the process ran out of descriptors or memory, which says nothing about the disk.
pub(super) fn is_shortage(error: &io::Error) -> bool {
    matches!(howdah_host::errno(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(rooms: &[u64]) -> Vec<u64> {
        let mut counts = vec![0; rooms.len()];
        for block in 0..1000 {
            counts[pick_by_room(rooms, BlockId((1 << 30) + 3 * block))] += 1;
        }
        counts.into_iter().map(|count| (count + 5) / 10).collect()
    }

    #[test]
    fn blocks_are_spread_in_proportion_to_room() {
        assert_eq!(shares(&[1 << 40, 0, 3 << 40]), [25, 0, 75]);
        assert_eq!(shares(&[AMPLE_BYTES - 1, AMPLE_BYTES]), [0, 100]);
        assert_eq!(shares(&[4000, 1000]), [80, 20]);
        assert_eq!(shares(&[0, 0]), [100, 0]);
    }
}
