//! A machine's disks, mounted at `/0`, `/1` and so on.

use std::io::{self, ErrorKind};
use std::path::Path;

use howdah_host::{Disk, DiskFile, FolderLock, MemoryDisk, Space};

pub struct Volumes(pub Vec<MemoryDisk>);

impl Volumes {
    fn of(&self, path: &Path) -> io::Result<&MemoryDisk> {
        self.0.get(mount_point(path)?).ok_or_else(|| ErrorKind::NotFound.into())
    }
}

fn mount_point(path: &Path) -> io::Result<usize> {
    let number = || path.iter().nth(1)?.to_str()?.parse().ok();
    number().ok_or_else(|| ErrorKind::NotFound.into())
}

impl Disk for Volumes {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.of(path)?.create(path)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.of(path)?.open(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.of(to)?.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.of(path)?.remove(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.of(folder)?.list(folder)
    }

    fn create_dir_all(&self, folder: &Path) -> io::Result<()> {
        self.of(folder)?.create_dir_all(folder)
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        self.of(folder)?.sync_dir(folder)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        Ok(Space { file_system: mount_point(path)? as u64, ..self.of(path)?.space(path)? })
    }

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        self.of(folder)?.lock(folder)
    }
}
