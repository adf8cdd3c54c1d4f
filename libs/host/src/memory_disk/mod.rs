//! A disk in memory that keeps only the promises of [`Disk`], so tests can find a missing sync.

mod content;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use self::content::Content;
use crate::disk::{Disk, DiskFile, FolderLock, Space, naming, parent_of};

const DEFAULT_CAPACITY_BYTES: u64 = 1 << 40;

/// Clones share the same files. The faults it injects are power cuts (clean or torn), a device
/// that stops after a number of changes, a failed sync or read, bit rot and a full volume.
#[derive(Clone, Default)]
pub struct MemoryDisk {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    folders: BTreeSet<PathBuf>,
    names: BTreeMap<PathBuf, Inode>,
    synced_names: BTreeMap<PathBuf, Inode>,
    locked: BTreeSet<PathBuf>,
    /// Counts restarts. Handles and locks from before one are dead.
    boot: u64,
    changes_left: Option<u64>,
    fail_next_sync: bool,
    fail_next_read: bool,
    capacity_bytes: Option<u64>,
}

type Inode = Arc<Mutex<Content>>;

impl MemoryDisk {
    pub fn new() -> Self {
        Self::default()
    }

    /// Drops every unsynced write and name, kills open handles and locks, and ends other faults.
    pub fn power_cut(&self) {
        self.torn_power_cut(|| false);
    }

    /// A power cut in which `survives` decides, for each unsynced name, length and sector,
    /// whether it had reached the device anyway.
    pub fn torn_power_cut(&self, mut survives: impl FnMut() -> bool) {
        let state = &mut *self.state.lock();
        // A rename is atomic, so each file has either all its old names or all its new ones.
        let mut fates = BTreeMap::new();
        let mut moved_on =
            |inode: &Inode| *fates.entry(Arc::as_ptr(inode)).or_insert_with(&mut survives);
        let mut names = state.synced_names.clone();
        names.retain(|path, inode| {
            let replaced = state.names.contains_key(path)
                && !state.names.values().any(|other| Arc::ptr_eq(other, inode));
            replaced || !moved_on(inode)
        });
        for (path, inode) in &state.names {
            if moved_on(inode) {
                names.insert(path.clone(), inode.clone());
            }
        }
        for inode in names.values() {
            inode.lock().lose_power(&mut survives);
        }
        state.synced_names = names.clone();
        state.names = names;
        state.restart();
    }

    /// The death of the process: like a power cut, but unsynced writes stay, still unsynced.
    pub fn restart(&self) {
        self.state.lock().restart();
    }

    /// Lets `changes` more writes, syncs and changes of name succeed, and fails all after them
    /// until the next power cut. Counting up from zero stops a procedure at each of its steps.
    pub fn stop_after(&self, changes: u64) {
        self.state.lock().changes_left = Some(changes);
    }

    /// Whether every change that [`Self::stop_after`] allowed has been made.
    pub fn has_stopped(&self) -> bool {
        self.state.lock().changes_left == Some(0)
    }

    /// Fails the next sync of a file or folder. A file loses its unsynced writes, as on Linux.
    pub fn fail_next_sync(&self) {
        self.state.lock().fail_next_sync = true;
    }

    /// Fails the next read as a bad sector would.
    pub fn fail_next_read(&self) {
        self.state.lock().fail_next_read = true;
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.state.lock().capacity_bytes = Some(bytes);
    }

    /// Each file's path and length.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        let state = self.state.lock();
        state.names.iter().map(|(path, inode)| (path.clone(), inode.lock().len())).collect()
    }

    /// Changes the file on the device and in the cache. A bit that no file has is ignored.
    pub fn flip_bit(&self, path: &Path, bit: u64) {
        if let Some(inode) = self.state.lock().names.get(path) {
            inode.lock().flip_bit(bit);
        }
    }

    /// Another disk, with what a power cut would leave of this one now.
    pub fn duplicate(&self) -> Self {
        let state = self.state.lock();
        let copy = |(path, inode): (&PathBuf, &Inode)| {
            (path.clone(), Arc::new(Mutex::new(inode.lock().durable())))
        };
        let names: BTreeMap<_, _> = state.synced_names.iter().map(copy).collect();
        let (folders, synced_names) = (state.folders.clone(), names.clone());
        Self { state: Arc::new(State { folders, names, synced_names, ..State::default() }.into()) }
    }

    fn handle(&self, state: &State, inode: Inode) -> Box<dyn DiskFile> {
        Box::new(MemoryFile { disk: self.clone(), boot: state.boot, inode })
    }
}

impl State {
    fn restart(&mut self) {
        self.locked.clear();
        self.boot += 1;
        self.changes_left = None;
        self.fail_next_sync = false;
        self.fail_next_read = false;
    }

    fn begin_change(&mut self) -> io::Result<()> {
        if let Some(left) = &mut self.changes_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the disk has stopped"))?;
        }
        Ok(())
    }

    fn take_sync_fault(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.fail_next_sync) {
            true => Err(io::Error::other("the sync failed")),
            false => Ok(()),
        }
    }

    fn require_folder(&self, folder: &Path) -> io::Result<()> {
        let exists = self.folders.contains(folder) || folder == Path::new("/");
        if exists { Ok(()) } else { Err(not_found(folder)) }
    }

    fn space(&self) -> Space {
        let total_bytes = self.capacity_bytes.unwrap_or(DEFAULT_CAPACITY_BYTES);
        let used: u64 = self.names.values().map(|inode| inode.lock().len()).sum();
        Space { total_bytes, free_bytes: total_bytes.saturating_sub(used), file_system: 0 }
    }
}

fn not_found(path: &Path) -> io::Error {
    naming(path)(ErrorKind::NotFound.into())
}

impl Disk for MemoryDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.state.lock();
        state.begin_change()?;
        state.require_folder(parent_of(path))?;
        let inode = state.names.entry(path.to_owned()).or_default().clone();
        inode.lock().set_len(0);
        Ok(self.handle(&state, inode))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let state = self.state.lock();
        let inode = state.names.get(path).ok_or_else(|| not_found(path))?;
        Ok(self.handle(&state, inode.clone()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        state.begin_change()?;
        state.require_folder(parent_of(to))?;
        let inode = state.names.remove(from).ok_or_else(|| not_found(from))?;
        state.names.insert(to.to_owned(), inode);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        state.begin_change()?;
        state.names.remove(path).map(drop).ok_or_else(|| not_found(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.state.lock();
        state.require_folder(folder)?;
        let paths = state.names.keys().chain(&state.folders);
        let mut names: Vec<String> = paths
            .filter(|path| parent_of(path) == folder)
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    fn create_dir_all(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        state.begin_change()?;
        state.folders.extend(folder.ancestors().map(Path::to_owned));
        Ok(())
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.state.lock();
        state.begin_change()?;
        state.require_folder(folder)?;
        state.take_sync_fault()?;
        state.synced_names.retain(|path, _| parent_of(path) != folder);
        for (path, inode) in state.names.iter().filter(|(path, _)| parent_of(path) == folder) {
            state.synced_names.insert(path.clone(), inode.clone());
        }
        Ok(())
    }

    fn space(&self, _path: &Path) -> io::Result<Space> {
        Ok(self.state.lock().space())
    }

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        let mut state = self.state.lock();
        state.require_folder(folder)?;
        if !state.locked.insert(folder.to_owned()) {
            return Err(FolderLock::taken(folder));
        }
        let folder = folder.to_owned();
        Ok(FolderLock::new(MemoryLock { disk: self.clone(), boot: state.boot, folder }))
    }
}

struct MemoryLock {
    disk: MemoryDisk,
    boot: u64,
    folder: PathBuf,
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        let mut state = self.disk.state.lock();
        if state.boot == self.boot {
            state.locked.remove(&self.folder);
        }
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    boot: u64,
    inode: Inode,
}

impl MemoryFile {
    fn state(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.disk.state.lock();
        match state.boot == self.boot {
            true => Ok(state),
            false => Err(io::Error::other("the file was opened before a restart")),
        }
    }

    /// The file, for one counted change after which it is at most `length` or its present length.
    fn with_room(&self, state: &mut State, length: u64) -> io::Result<MutexGuard<'_, Content>> {
        state.begin_change()?;
        let free_bytes = state.capacity_bytes.map_or(u64::MAX, |_| state.space().free_bytes);
        let content = self.inode.lock();
        match length.saturating_sub(content.len()) > free_bytes {
            true => Err(ErrorKind::StorageFull.into()),
            false => Ok(content),
        }
    }
}

impl DiskFile for MemoryFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if std::mem::take(&mut self.state()?.fail_next_read) {
            return Err(rustix::io::Errno::IO.into());
        }
        let content = self.inode.lock();
        let rest = content.bytes().get(offset as usize..).unwrap_or_default();
        buffer.copy_from_slice(rest.get(..buffer.len()).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.state()?;
        if !bytes.is_empty() {
            self.with_room(&mut state, offset + bytes.len() as u64)?.write(bytes, offset as usize);
        }
        Ok(())
    }

    fn write_vectored_at(&self, parts: &mut [IoSlice<'_>], offset: u64) -> io::Result<()> {
        self.write_at(&parts.iter().map(|part| &**part).collect::<Vec<_>>().concat(), offset)
    }

    fn len(&self) -> io::Result<u64> {
        let _state = self.state()?;
        Ok(self.inode.lock().len())
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        let mut state = self.state()?;
        self.with_room(&mut state, length)?.set_len(length as usize);
        Ok(())
    }

    fn sync_data(&self) -> io::Result<()> {
        let mut state = self.state()?;
        state.begin_change()?;
        let content = &mut *self.inode.lock();
        state.take_sync_fault().inspect_err(|_| content.lose_power(&mut || false))?;
        content.sync();
        Ok(())
    }

    fn start_write_back(&self, _offset: u64, _length: u64) {}

    fn drop_cached(&self, _length: u64) {}

    fn raw_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
