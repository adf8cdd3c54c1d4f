//! The operations of a mount. This file has those on names and attributes.

mod files;
mod shared;
mod xattrs;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fuser::{AccessFlags, Errno, FileAttr, FileHandle, INodeNo, Mode, RenameFlags, SetAttr};
use howdah_hdfs_client::{ErrorKind, FileStatus, FileSystem, Rights};
use parking_lot::Mutex;

use self::files::{OpenFile, SharedTail};
use self::shared::Shared;
use crate::attributes::{Owners, millis};
use crate::errno::{self, Result};
use crate::folder::Folder;
use crate::nodes::{Nodes, changeable};
use crate::read_only::despite_mode;
use crate::tail::Revision;

/// HDFS has no set-user-id and set-group-id bits.
const MODE_BITS: u16 = 0o1777;
const ANY_EXECUTE: u16 = 0o111;

pub struct Volume {
    pub fs: FileSystem,
    pub nodes: Nodes,
    pub folders: Handles<tokio::sync::Mutex<Folder>>,
    owners: Owners,
    files: Handles<OpenFile>,
    /// Of the files that are open for writing.
    tails: Shared<SharedTail>,
    /// Of all open files, since a reader may outlast many writers.
    revisions: Shared<Revision>,
}

impl Volume {
    pub fn new(fs: FileSystem, root: &FileStatus) -> Self {
        let (nodes, owners) = (Nodes::new(root), Owners::new(fs.user()));
        Self {
            fs,
            nodes,
            owners,
            folders: Handles::new(),
            files: Handles::new(),
            tails: Shared::new(),
            revisions: Shared::new(),
        }
    }

    pub async fn look_up(&self, parent: INodeNo, name: &OsStr) -> Result<FileAttr> {
        let status = self.fs.status(&self.nodes.child(parent, name)?).await;
        Ok(self.introduce(&status.map_err(errno::of_name)?).await)
    }

    /// For an entry that the kernel is about to be told of.
    pub async fn introduce(&self, status: &FileStatus) -> FileAttr {
        self.describe(self.nodes.introduce(status), status).await
    }

    pub async fn attributes(&self, node: INodeNo) -> Result<FileAttr> {
        let status = self.fs.status(&self.nodes.path(node)?).await.map_err(errno::of_node)?;
        Ok(self.describe(node, &status).await)
    }

    pub async fn change(&self, node: INodeNo, changes: SetAttr) -> Result<FileAttr> {
        let path = changeable(self.nodes.path(node)?)?;
        if let Some(len) = changes.size {
            self.resize(node, len).await?;
        }
        if changes.uid.is_some() || changes.gid.is_some() {
            // Several names may show as one id, so one that stays must not be sent back.
            let old = self.attributes(node).await?;
            let uid = changes.uid.filter(|uid| *uid != old.uid);
            let gid = changes.gid.filter(|gid| *gid != old.gid);
            let owner = uid.map(|uid| self.owners.user_name(uid)).transpose()?;
            let group = gid.map(|gid| self.owners.group_name(gid)).transpose()?;
            if owner.is_some() || group.is_some() {
                let changed = self.fs.set_owner(&path, owner.as_deref(), group.as_deref()).await;
                changed.map_err(errno::of_owner)?;
            }
        }
        if let Some(mode) = changes.mode {
            self.fs.set_permission(&path, permission(mode)).await.map_err(errno::of_owner)?;
        }
        // With a size come the times of the truncation, which HDFS has set itself.
        if changes.size.is_none() && (changes.mtime.is_some() || changes.atime.is_some()) {
            // Closing stamps a file, and `cp -p` sets the time first.
            if let Some(tail) = self.tails.get(node) {
                tail.lock().await.close().await?;
            }
            let (modified, accessed) = (changes.mtime.map(millis), changes.atime.map(millis));
            let set_times = || self.fs.set_times(&path, modified, accessed);
            despite_mode(&self.fs, &path, set_times).await.map_err(errno::of_node)?;
        }
        self.attributes(node).await
    }

    pub async fn check_access(&self, node: INodeNo, wanted: AccessFlags) -> Result<()> {
        let mut path = self.nodes.path(node)?;
        if wanted.contains(AccessFlags::W_OK) {
            path = changeable(path)?;
        }
        // HDFS would let a superuser execute anything.
        if wanted.contains(AccessFlags::X_OK) {
            let status = self.fs.status(&path).await.map_err(errno::of_node)?;
            if !status.is_dir() && status.mode & ANY_EXECUTE == 0 {
                return Err(Errno::EACCES);
            }
        }
        // Both sides number read, write and execute alike.
        self.fs.check_access(&path, Rights(wanted.bits() as u8)).await.map_err(errno::of_node)
    }

    pub async fn make_folder(&self, parent: INodeNo, name: &OsStr, mode: Mode) -> Result<FileAttr> {
        let path = changeable(self.nodes.child(parent, name)?)?;
        self.fs.mkdir(&path, permission(mode), false).await.map_err(errno::of_name)?;
        self.look_up(parent, name).await
    }

    pub async fn open_folder(&self, node: INodeNo) -> Result<FileHandle> {
        let folder = Folder::open(&self.fs, self.nodes.path(node)?).await;
        Ok(self.folders.add(folder.map_err(errno::of_node)?.into()))
    }

    /// A file or an empty folder.
    pub async fn remove(&self, parent: INodeNo, name: &OsStr) -> Result<()> {
        let path = changeable(self.nodes.child(parent, name)?)?;
        let existed = self.fs.delete(&path, false).await.map_err(errno::of_name)?;
        existed.then_some(()).ok_or(Errno::ENOENT)
    }

    pub async fn rename(
        &self,
        from: (INodeNo, &OsStr),
        to: (INodeNo, &OsStr),
        flags: RenameFlags,
    ) -> Result<()> {
        if !RenameFlags::RENAME_NOREPLACE.contains(flags) {
            return Err(Errno::EINVAL);
        }
        let [from, to] =
            [from, to].map(|(parent, name)| changeable(self.nodes.child(parent, name)?));
        let (from, to) = (from?, to?);
        let Err(error) = self.fs.rename2(&from, &to, flags.is_empty()).await else { return Ok(()) };
        // Hadoop has no exception class for this one.
        let is_occupied = |summary: howdah_hdfs_client::ContentSummary| {
            summary.directories > 0 && summary.directories + summary.files > 1
        };
        if error.kind() == ErrorKind::Other
            && self.fs.content_summary(&to).await.is_ok_and(is_occupied)
        {
            return Err(Errno::ENOTEMPTY);
        }
        Err(errno::of_name(error))
    }

    async fn describe(&self, node: INodeNo, status: &FileStatus) -> FileAttr {
        let open_len = match self.tails.get(node) {
            Some(tail) => tail.lock().await.open_len(),
            None => None,
        };
        self.owners.attributes(node, status, open_len.unwrap_or(status.len))
    }
}

fn permission(mode: Mode) -> u16 {
    mode.bits() & MODE_BITS
}

/// What the kernel has open.
pub struct Handles<T> {
    count: AtomicU64,
    open: Mutex<HashMap<FileHandle, Arc<T>>>,
}

impl<T> Handles<T> {
    fn new() -> Self {
        Self { count: AtomicU64::new(0), open: Mutex::default() }
    }

    fn add(&self, value: T) -> FileHandle {
        let handle = FileHandle(self.count.fetch_add(1, Ordering::Relaxed));
        self.open.lock().insert(handle, value.into());
        handle
    }

    pub fn get(&self, handle: FileHandle) -> Result<Arc<T>> {
        self.open.lock().get(&handle).cloned().ok_or(Errno::EBADF)
    }

    pub fn remove(&self, handle: FileHandle) {
        self.open.lock().remove(&handle);
    }
}
