//! Several disks under one root, which a test can unplug, swap and hold up.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use howdah_host::{Disk, DiskFile, FolderLock, MemoryDisk, Space};
use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;

/// Each folder of the root is a disk of its own, which is blank when it is first used.
#[derive(Clone, Default)]
pub struct Mounts(Arc<Shared>);

#[derive(Default)]
struct Shared {
    disks: Mutex<BTreeMap<PathBuf, MemoryDisk>>,
    /// Calls on these paths, and on any below them, fail.
    faults: Mutex<BTreeMap<PathBuf, Errno>>,
    renames_wait: Mutex<bool>,
    released: Condvar,
}

impl Mounts {
    pub fn disk(&self, mount: &str) -> MemoryDisk {
        self.0.disks.lock().entry(mount.into()).or_default().clone()
    }

    pub fn mount(&self, mount: &str, disk: MemoryDisk) {
        self.0.disks.lock().insert(mount.into(), disk);
    }

    pub fn fail(&self, path: &str, errno: Errno) {
        self.0.faults.lock().insert(path.into(), errno);
    }

    pub fn mend(&self) {
        self.0.faults.lock().clear();
    }

    /// While held, finishing a replica blocks.
    pub fn hold_renames(&self, held: bool) {
        *self.0.renames_wait.lock() = held;
        self.0.released.notify_all();
    }

    /// The names of the replica files on a disk.
    pub fn replicas(&self, mount: &str) -> Vec<String> {
        let names = self.disk(mount).files().into_iter();
        let names = names.filter_map(|(path, _)| Some(path.file_name()?.to_str()?.to_owned()));
        names.filter(|name| name.starts_with(|first: char| first.is_ascii_digit())).collect()
    }

    fn holding(&self, path: &Path) -> io::Result<MemoryDisk> {
        if let Some((_, &errno)) =
            self.0.faults.lock().iter().find(|(bad, _)| path.starts_with(bad))
        {
            return Err(errno.into());
        }
        Ok(self.0.disks.lock().entry(mount_of(path)).or_default().clone())
    }
}

fn mount_of(path: &Path) -> PathBuf {
    path.components().take(2).collect()
}

impl Disk for Mounts {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.holding(path)?.create(path)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.holding(path)?.open(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.released.wait_while(&mut self.0.renames_wait.lock(), |held| *held);
        self.holding(to)?.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.holding(path)?.remove(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.holding(folder)?.list(folder)
    }

    fn create_dir_all(&self, folder: &Path) -> io::Result<()> {
        self.holding(folder)?.create_dir_all(folder)
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        self.holding(folder)?.sync_dir(folder)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let file_system = howdah_host::crc32c(mount_of(path).as_os_str().as_encoded_bytes()).into();
        Ok(Space { file_system, ..self.holding(path)?.space(path)? })
    }

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        self.holding(folder)?.lock(folder)
    }
}
