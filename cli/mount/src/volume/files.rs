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
use crate::tail::Tail;

pub type SharedTail = Mutex<Tail>;

pub struct OpenFile {
    node: INodeNo,
    /// With the tail's revision when it was opened.
    cursor: Mutex<Option<(Cursor, Option<u64>)>>,
    tail: Option<Arc<SharedTail>>,
    /// Many programs check only `close`.
    refused_write: OnceLock<Errno>,
}

impl Volume {
    pub async fn open(&self, node: INodeNo, flags: OpenFlags) -> Result<FileHandle> {
        if flags.acc_mode() == OpenAccMode::O_RDONLY {
            let cursor = Cursor::open(&self.fs, &self.nodes.path(node)?).await;
            return Ok(self.add_file(node, Some(cursor.map_err(errno::of_node)?), None));
        }
        // The file is taken only at the first write, since some programs open all files this way.
        self.check_access(node, AccessFlags::W_OK).await?;
        Ok(self.add_file(node, None, Some(self.tail(node, None)?)))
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
        Ok((attributes, self.add_file(attributes.ino, None, Some(tail))))
    }

    pub async fn read(&self, handle: FileHandle, offset: u64, size: u32) -> Result<Vec<Bytes>> {
        let file = self.files.get(handle)?;
        let mut held = file.cursor.lock().await;
        let tail = self.tail_if_open(file.node);
        let mut tail = match &tail {
            Some(tail) => Some(tail.lock().await),
            None => None,
        };
        let revision = tail.as_ref().map(|tail| tail.revision);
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
        match self.tail_if_open(node) {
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
        // Pages of a mapping may have been written since the last `close`.
        let flushed = self.flush(handle).await;
        self.files.remove(handle);
        self.drop_tail_if_unused(node);
        flushed
    }

    pub(super) async fn resize(&self, node: INodeNo, len: u64) -> Result<()> {
        let was_open = self.tail_if_open(node).is_some();
        let resized = async {
            let tail = self.tail(node, None)?;
            let mut tail = tail.lock().await;
            let resized = tail.resize(len).await;
            if was_open { resized } else { resized.and(tail.close().await) }
        };
        let resized = resized.await;
        self.drop_tail_if_unused(node);
        resized
    }

    pub(super) fn tail_if_open(&self, node: INodeNo) -> Option<Arc<SharedTail>> {
        self.tails.lock().get(&node)?.upgrade()
    }

    /// `writer` is that of a file that was just created.
    fn tail(&self, node: INodeNo, writer: Option<Writer>) -> Result<Arc<SharedTail>> {
        let path = self.nodes.path(node)?;
        let mut tails = self.tails.lock();
        let known = tails.get(&node).and_then(|tail| tail.upgrade()).filter(|_| writer.is_none());
        let tail =
            known.unwrap_or_else(|| Arc::new(Tail::new(self.fs.clone(), path, writer).into()));
        tails.insert(node, Arc::downgrade(&tail));
        Ok(tail)
    }

    fn drop_tail_if_unused(&self, node: INodeNo) {
        let mut tails = self.tails.lock();
        if tails.get(&node).is_some_and(|tail| tail.strong_count() == 0) {
            tails.remove(&node);
        }
    }

    fn add_file(
        &self,
        node: INodeNo,
        cursor: Option<Cursor>,
        tail: Option<Arc<SharedTail>>,
    ) -> FileHandle {
        let cursor = Mutex::new(cursor.map(|cursor| (cursor, None)));
        self.files.add(OpenFile { node, cursor, tail, refused_write: OnceLock::new() })
    }
}
