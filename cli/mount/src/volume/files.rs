//! The operations on open files.

use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use fuser::{AccessFlags, Errno, FileAttr, FileHandle, INodeNo, Mode, OpenAccMode, OpenFlags};
use howdah_hdfs_client::{CreateOptions, ErrorKind, Writer};
use tokio::sync::Mutex;

use super::{Volume, permission};
use crate::cursor::Cursor;
use crate::errno::{self, Result};
use crate::nodes::changeable;
use crate::tail::{Revision, Tail};

pub type SharedTail = Mutex<Tail>;

pub struct OpenFile {
    node: INodeNo,
    /// With the revision at which it was opened.
    cursor: Mutex<Option<(Cursor, u64)>>,
    revision: Arc<Revision>,
    tail: Option<Arc<SharedTail>>,
    /// Many programs check only `close`.
    refused_write: OnceLock<Errno>,
}

impl Volume {
    pub async fn open(&self, node: INodeNo, flags: OpenFlags) -> Result<FileHandle> {
        if flags.acc_mode() == OpenAccMode::O_RDONLY {
            let handle = self.add_file(node, None);
            // It fails now if it may not be read.
            let opened = self.read(handle, 0, 0).await;
            return opened.map(|_| handle).inspect_err(|_| self.remove_file(node, handle));
        }
        // The file is taken only at the first write, since some programs open all files this way.
        self.check_access(node, AccessFlags::W_OK).await?;
        Ok(self.add_file(node, Some(self.tail(node, None)?)))
    }

    pub async fn create(
        &self,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        flags: OpenFlags,
    ) -> Result<(FileAttr, FileHandle)> {
        let path = changeable(self.nodes.child(parent, name)?)?;
        let options =
            CreateOptions { create_parents: false, mode: permission(mode), ..Default::default() };
        let (writer, status) = match self.fs.create_with_status(&path, &options).await {
            // Another client was first. This makes the kernel look again, and open that file.
            Err(error)
                if flags.0 & libc::O_EXCL == 0 && error.kind() == ErrorKind::AlreadyExists =>
            {
                return Err(Errno::ESTALE);
            }
            created => created.map_err(errno::of_name)?,
        };
        let attributes = self.introduce(&status).await;
        let tail = self.tail(attributes.ino, Some(writer))?;
        Ok((attributes, self.add_file(attributes.ino, Some(tail))))
    }

    pub async fn read(&self, handle: FileHandle, offset: u64, size: u32) -> Result<Vec<Bytes>> {
        let file = self.files.get(handle)?;
        let mut held = file.cursor.lock().await;
        // First, so that a change which is under way now counts as unseen.
        let revision = file.revision.get();
        let tail = self.tails.get(file.node);
        let mut tail = match &tail {
            Some(tail) => Some(tail.lock().await),
            None => None,
        };
        // At its end a file may have grown, as `tail -f` expects.
        let kept = held.take().filter(|(cursor, seen)| *seen == revision && offset < cursor.len());
        let cursor = match kept {
            Some((cursor, _)) => cursor,
            None => {
                if let Some(tail) = &mut tail {
                    tail.publish().await?;
                }
                Cursor::open(&self.fs, &self.nodes.path(file.node)?)
                    .await
                    .map_err(errno::of_node)?
            }
        };
        drop(tail);
        held.insert((cursor, revision)).0.read(offset, size as usize).await.map_err(errno::of_node)
    }

    pub async fn write(
        &self,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        flags: OpenFlags,
    ) -> Result<()> {
        let file = self.files.get(handle)?;
        // The kernel's idea of the end is out of date if another client has appended.
        let offset = (flags.0 & libc::O_APPEND == 0).then_some(offset);
        let written =
            file.tail.as_ref().ok_or(Errno::EBADF)?.lock().await.write(offset, data).await;
        written.inspect_err(|refusal| _ = file.refused_write.set(*refusal))
    }

    pub async fn sync(&self, node: INodeNo) -> Result<()> {
        match self.tails.get(node) {
            Some(tail) => tail.lock().await.sync().await,
            None => Ok(()),
        }
    }

    /// For each `close`, of which a descriptor that was duplicated has several.
    pub async fn flush(&self, handle: FileHandle) -> Result<()> {
        let file = self.files.get(handle)?;
        if let Some(tail) = &file.tail {
            tail.lock().await.close().await?;
        }
        file.refused_write.get().copied().map_or(Ok(()), Err)
    }

    pub async fn release(&self, node: INodeNo, handle: FileHandle) -> Result<()> {
        // Another thread's write may have ended after the last `close`.
        let flushed = self.flush(handle).await;
        self.remove_file(node, handle);
        flushed
    }

    pub(super) async fn resize(&self, node: INodeNo, len: u64) -> Result<()> {
        let was_open = self.tails.get(node).is_some();
        if !was_open {
            self.check_access(node, AccessFlags::W_OK).await?;
        }
        let resized = async {
            let tail = self.tail(node, None)?;
            let mut tail = tail.lock().await;
            let resized = tail.resize(len).await;
            if was_open { resized } else { resized.and(tail.close().await) }
        };
        let resized = resized.await;
        self.forget_if_unused(node);
        resized
    }

    /// `writer` is that of a file that was just created.
    fn tail(&self, node: INodeNo, writer: Option<Writer>) -> Result<Arc<SharedTail>> {
        let (path, revision) = (self.nodes.path(node)?, self.revision(node));
        Ok(self.tails.update(node, |known| match known {
            Some(tail) if writer.is_none() => tail,
            _ => Arc::new(Tail::new(self.fs.clone(), path, writer, revision).into()),
        }))
    }

    fn revision(&self, node: INodeNo) -> Arc<Revision> {
        self.revisions.update(node, Option::unwrap_or_default)
    }

    fn add_file(&self, node: INodeNo, tail: Option<Arc<SharedTail>>) -> FileHandle {
        let (cursor, revision) = (Mutex::default(), self.revision(node));
        self.files.add(OpenFile { node, cursor, revision, tail, refused_write: OnceLock::new() })
    }

    fn remove_file(&self, node: INodeNo, handle: FileHandle) {
        self.files.remove(handle);
        self.forget_if_unused(node);
    }

    fn forget_if_unused(&self, node: INodeNo) {
        self.tails.forget_if_unused(node);
        self.revisions.forget_if_unused(node);
    }
}
