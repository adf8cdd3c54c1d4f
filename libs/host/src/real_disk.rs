//! The operating system's file system.

use std::fs::{self, File, TryLockError};
use std::io::{self, IoSlice};
use std::num::NonZeroU64;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::disk::{Disk, DiskFile, FolderLock, Space, naming, parent_of};

/// Stored files hold users' data, whatever its permissions in HDFS.
const OWNER_ONLY: u32 = 0o600;

#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true).mode(OWNER_ONLY);
        Ok(Box::new(RealFile(options.open(path).map_err(naming(path))?)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let file = File::options().read(true).write(true).open(path).map_err(naming(path))?;
        Ok(Box::new(RealFile(file)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map_err(naming(from))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).map_err(naming(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder).map_err(naming(folder))? {
            names.push(entry.map_err(naming(folder))?.file_name().to_string_lossy().into_owned());
        }
        names.sort_unstable();
        Ok(names)
    }

    fn create_dir_all(&self, folder: &Path) -> io::Result<()> {
        if folder.is_dir() {
            return Ok(());
        }
        let parent = parent_of(folder);
        if parent != folder {
            self.create_dir_all(parent)?;
        }
        fs::create_dir_all(folder).map_err(naming(folder))?;
        self.sync_dir(parent)
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        File::open(folder).and_then(|handle| handle.sync_all()).map_err(naming(folder))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let volume = rustix::fs::statvfs(path).map_err(io::Error::from).map_err(naming(path))?;
        Ok(Space {
            total_bytes: volume.f_blocks.saturating_mul(volume.f_frsize),
            free_bytes: volume.f_bavail.saturating_mul(volume.f_frsize),
            file_system: fs::metadata(path).map_err(naming(path))?.dev(),
        })
    }

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        let handle = File::open(folder).map_err(naming(folder))?;
        match handle.try_lock() {
            Ok(()) => Ok(FolderLock::new(handle)),
            Err(TryLockError::WouldBlock) => Err(FolderLock::taken(folder)),
            Err(TryLockError::Error(error)) => Err(naming(folder)(error)),
        }
    }
}

struct RealFile(File);

impl DiskFile for RealFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn write_vectored_at(&self, mut parts: &mut [IoSlice<'_>], mut offset: u64) -> io::Result<()> {
        // Drops leading empty parts, for which a write of nothing is no failure.
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            let written =
                rustix::io::retry_on_intr(|| rustix::io::pwritev(&self.0, parts, offset))?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            offset += written as u64;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.0.set_len(length)
    }

    fn sync_data(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn start_write_back(&self, offset: u64, length: u64) {
        let (Ok(offset), Ok(length)) = (offset.try_into(), length.try_into()) else { return };
        // The result can be ignored: without a wait flag the call consumes no write error, so
        // the next sync still reports it.
        // SAFETY: the call takes no pointer, and `self` keeps the descriptor open.
        unsafe {
            libc::sync_file_range(self.0.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE);
        }
    }

    fn drop_cached(&self, length: u64) {
        if let Some(length) = NonZeroU64::new(length) {
            // It is only advice, so a refusal changes nothing.
            rustix::fs::fadvise(&self.0, 0, Some(length), rustix::fs::Advice::DontNeed).ok();
        }
    }

    fn raw_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.as_fd())
    }
}
