//! The file operations that stored state is built from.

use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// A file system. Every call blocks.
///
/// Nothing survives a power cut unless it was synced: a file's bytes and length by
/// [`DiskFile::sync_data`], and the creation, renaming or removal of a name by
/// [`Disk::sync_dir`] on the folder that holds it.
pub trait Disk: Send + Sync + 'static {
    /// Opens an empty file for reading and writing, emptying any that has that name.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Renames a file, replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file. Handles to it keep working.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// The names of the files and folders in `folder`, sorted.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Creates `folder` and any missing parent, durably.
    fn create_dir_all(&self, folder: &Path) -> io::Result<()>;

    fn sync_dir(&self, folder: &Path) -> io::Result<()>;

    /// The size of the volume that holds `path`.
    fn space(&self, path: &Path) -> io::Result<Space>;

    /// Claims `folder` until the lock is dropped or the process ends. Fails with
    /// [`io::ErrorKind::WouldBlock`] while someone else has it.
    fn lock(&self, folder: &Path) -> io::Result<FolderLock>;

    /// The whole of a small file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.open(path)?;
        let mut bytes = vec![0; file.len()? as usize];
        file.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

/// An open file. It has no cursor, so threads can share it.
#[expect(clippy::len_without_is_empty, reason = "mirrors std::fs::Metadata::len")]
pub trait DiskFile: Send + Sync + 'static {
    /// Fills all of `buffer`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes`. A gap before `offset` reads as zeros.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Writes all of `parts`, one after the other.
    fn write_vectored_at(&self, parts: &mut [IoSlice<'_>], offset: u64) -> io::Result<()>;

    fn len(&self) -> io::Result<u64>;

    fn set_len(&self, length: u64) -> io::Result<()>;

    /// Makes the bytes and the length durable. After a failure the unsynced bytes may be gone
    /// even though a second sync succeeds, so never retry it.
    fn sync_data(&self) -> io::Result<()>;

    /// Starts writing a range to the device, so that a later sync has less to wait for.
    fn start_write_back(&self, offset: u64, length: u64);

    /// Frees the memory that caches the first `length` bytes, where they have been written back.
    fn drop_cached(&self, length: u64);

    /// The descriptor, where the file is the operating system's.
    fn raw_fd(&self) -> Option<BorrowedFd<'_>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total_bytes: u64,
    /// What an unprivileged process can still write.
    pub free_bytes: u64,
    /// Equal for two paths that share their space.
    pub file_system: u64,
}

/// Holds a folder for as long as it lives.
#[must_use = "the folder is released when the lock is dropped"]
pub struct FolderLock {
    _holder: Box<dyn Send + Sync>,
}

impl FolderLock {
    pub(crate) fn new(holder: impl Send + Sync + 'static) -> Self {
        Self { _holder: Box::new(holder) }
    }

    pub(crate) fn taken(folder: &Path) -> io::Error {
        let message = format!("{} is in use by another process", folder.display());
        io::Error::new(io::ErrorKind::WouldBlock, message)
    }
}

/// The folder that holds `path`, which is the working folder for a bare name.
pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Adds the path to an error, since the operating system's messages leave it out.
pub(crate) fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), PathError { path: path.to_owned(), cause })
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
struct PathError {
    path: PathBuf,
    cause: io::Error,
}

/// The operating system's number for an error of a [`Disk`] or a [`DiskFile`].
pub fn errno(error: &io::Error) -> Option<Errno> {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<PathError>()) {
        Some(named) => errno(&named.cause),
        None => Errno::from_io_error(error),
    }
}
