//! The kernel's requests. Each is answered on the thread that read it, which saves a wake-up.

use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::time::Duration;

use bytes::Bytes;
use fuser::{
    AccessFlags, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation,
    INodeNo, InitFlags, KernelConfig, LockOwner, Mode, OpenFlags, Owner, RenameFlags, ReplyAttr,
    ReplyCreate, ReplyData, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs,
    ReplyWrite, ReplyXattr, Request, SecurityContext, SetAttr, WriteFlags, XattrFlags,
};
use tokio::runtime::Handle;

use crate::attributes::PREFERRED_READ_BYTES;
use crate::errno::{self, Result};
use crate::nodes::MAX_NAME_BYTES;
use crate::volume::Volume;

/// How long another client's change to a name or an attribute may go unseen.
const TTL: Duration = Duration::from_secs(1);
/// HDFS never uses an id twice.
const GENERATION: Generation = Generation(0);
/// The page cache would cut a file that is being written at the length that the NameNode knows, and
/// would go on serving one that may no longer be read.
const FILE_FLAGS: FopenFlags = FopenFlags::FOPEN_DIRECT_IO;
const DOTS: [&str; 2] = [".", ".."];
const SPACE_UNIT_BYTES: u32 = 4096;
/// The kernel takes 1,024 pieces at most, some of which are the reply's header.
const MAX_PIECES: usize = 1000;

pub struct Kernel {
    pub volume: Volume,
    pub runtime: Handle,
}

impl Kernel {
    fn done(&self, work: impl Future<Output = Result<()>>, reply: ReplyEmpty) {
        match self.runtime.block_on(work) {
            Ok(()) => reply.ok(),
            Err(errno) => reply.error(errno),
        }
    }

    fn entry(&self, work: impl Future<Output = Result<FileAttr>>, reply: ReplyEntry) {
        match self.runtime.block_on(work) {
            Ok(attributes) => reply.entry(&TTL, &attributes, GENERATION),
            Err(errno) => reply.error(errno),
        }
    }

    fn attributes(&self, work: impl Future<Output = Result<FileAttr>>, reply: ReplyAttr) {
        match self.runtime.block_on(work) {
            Ok(attributes) => reply.attr(&TTL, &attributes),
            Err(errno) => reply.error(errno),
        }
    }

    fn opened(
        &self,
        work: impl Future<Output = Result<FileHandle>>,
        flags: FopenFlags,
        reply: ReplyOpen,
    ) {
        match self.runtime.block_on(work) {
            Ok(handle) => reply.opened(handle, flags),
            Err(errno) => reply.error(errno),
        }
    }

    /// No `room` at all asks how much is needed.
    fn sized(&self, work: impl Future<Output = Result<Bytes>>, room: u32, reply: ReplyXattr) {
        match self.runtime.block_on(work) {
            Ok(bytes) if room == 0 => reply.size(bytes.len() as u32),
            Ok(bytes) if bytes.len() <= room as usize => reply.data(&bytes),
            Ok(_) => reply.error(Errno::ERANGE),
            Err(errno) => reply.error(errno),
        }
    }

    /// An entry's offset is the number of entries up to it and with it.
    async fn list(
        &self,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        reply: &mut ReplyDirectoryPlus,
    ) -> Result<()> {
        for (name, after) in DOTS.into_iter().zip(1..).filter(|(_, after)| *after > offset) {
            _ = reply.add_without_attr(node, after, FileType::Directory, name);
        }
        let from = offset.saturating_sub(DOTS.len() as u64);
        let folder = self.volume.folders.get(handle)?;
        let mut folder = folder.lock().await;
        let entries = folder.entries(from).await.map_err(errno::of_node)?;
        for (status, after) in entries.iter().zip(from + DOTS.len() as u64 + 1..) {
            let attributes = self.volume.introduce(status).await;
            if reply.add(after, status.path.name(), &TTL, &attributes, GENERATION) {
                self.volume.nodes.forget(attributes.ino, 1);
                break;
            }
        }
        Ok(())
    }
}

impl Filesystem for Kernel {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let needed = InitFlags::FUSE_DO_READDIRPLUS | InitFlags::FUSE_PARALLEL_DIROPS;
        let too_old = |lacking| io::Error::other(format!("this kernel's FUSE lacks {lacking:?}"));
        config.add_capabilities(needed).map_err(too_old)?;
        // Shared mappings stay off: nobody would hear that the write of a page was refused.
        // It bounds reads too, and sizes each thread's buffer.
        _ = config.set_max_write(PREFERRED_READ_BYTES);
        Ok(())
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.entry(self.volume.look_up(parent, name), reply);
    }

    fn forget(&self, _: &Request, node: INodeNo, introductions: u64) {
        self.volume.nodes.forget(node, introductions);
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.attributes(self.volume.attributes(node), reply);
    }

    fn setattr(
        &self,
        _: &Request,
        node: INodeNo,
        changes: SetAttr,
        _: Option<FileHandle>,
        _: bool,
        reply: ReplyAttr,
    ) {
        self.attributes(self.volume.change(node, changes), reply);
    }

    fn access(&self, _: &Request, node: INodeNo, wanted: AccessFlags, reply: ReplyEmpty) {
        self.done(self.volume.check_access(node, wanted), reply);
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        _: Owner,
        _: &[SecurityContext],
        reply: ReplyEntry,
    ) {
        self.entry(self.volume.make_folder(parent, name, mode), reply);
    }

    fn mknod(
        &self,
        _: &Request,
        _: INodeNo,
        _: &OsStr,
        _: FileType,
        _: Mode,
        _: Mode,
        _: u32,
        _: Owner,
        _: &[SecurityContext],
        reply: ReplyEntry,
    ) {
        reply.error(Errno::EPERM);
    }

    fn symlink(
        &self,
        _: &Request,
        _: INodeNo,
        _: &OsStr,
        _: &std::path::Path,
        _: Owner,
        _: &[SecurityContext],
        reply: ReplyEntry,
    ) {
        reply.error(Errno::EPERM);
    }

    fn link(&self, _: &Request, _: INodeNo, _: INodeNo, _: &OsStr, reply: ReplyEntry) {
        reply.error(Errno::EPERM);
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.done(self.volume.remove(parent, name), reply);
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.done(self.volume.remove(parent, name), reply);
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        self.done(self.volume.rename((parent, name), (new_parent, new_name), flags), reply);
    }

    fn open(&self, _: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.opened(self.volume.open(node, flags), FILE_FLAGS, reply);
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        flags: OpenFlags,
        _: bool,
        _: Owner,
        _: &[SecurityContext],
        reply: ReplyCreate,
    ) {
        match self.runtime.block_on(self.volume.create(parent, name, mode, flags)) {
            Ok((attributes, handle)) => {
                reply.created(&TTL, &attributes, GENERATION, handle, FILE_FLAGS)
            }
            Err(errno) => reply.error(errno),
        }
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        match self.runtime.block_on(self.volume.read(handle, offset, size)) {
            Ok(pieces) if pieces.len() > MAX_PIECES => reply.data(&pieces.concat()),
            Ok(pieces) => {
                reply.data_vectored(&Vec::from_iter(pieces.iter().map(|piece| IoSlice::new(piece))))
            }
            Err(errno) => reply.error(errno),
        }
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        match self.runtime.block_on(self.volume.write(handle, offset, data, flags)) {
            Ok(()) => reply.written(data.len() as u32),
            Err(errno) => reply.error(errno),
        }
    }

    fn flush(&self, _: &Request, _: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.done(self.volume.flush(handle), reply);
    }

    fn fsync(&self, _: &Request, node: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.done(self.volume.sync(node), reply);
    }

    fn release(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.done(self.volume.release(node, handle), reply);
    }

    fn opendir(&self, _: &Request, node: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.opened(self.volume.open_folder(node), FopenFlags::empty(), reply);
    }

    fn readdirplus(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        match self.runtime.block_on(self.list(node, handle, offset, &mut reply)) {
            Ok(()) => reply.ok(),
            Err(errno) => reply.error(errno),
        }
    }

    /// A change to a name is on disk when its call returns.
    fn fsyncdir(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        reply.ok();
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.volume.folders.remove(handle);
        reply.ok();
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        match self.runtime.block_on(self.volume.fs.stats()) {
            Ok(stats) => {
                let unit = SPACE_UNIT_BYTES;
                let [all, free] =
                    [stats.capacity, stats.remaining].map(|bytes| bytes / u64::from(unit));
                reply.statfs(all, free, free, 0, 0, unit, MAX_NAME_BYTES as u32, unit);
            }
            Err(error) => reply.error(errno::of_name(error)),
        }
    }

    fn getxattr(&self, _: &Request, node: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        self.sized(self.volume.xattr(node, name), room, reply);
    }

    fn listxattr(&self, _: &Request, node: INodeNo, room: u32, reply: ReplyXattr) {
        self.sized(self.volume.xattr_names(node), room, reply);
    }

    fn setxattr(
        &self,
        _: &Request,
        node: INodeNo,
        name: &OsStr,
        value: &[u8],
        flags: XattrFlags,
        _: u32,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.done(self.volume.set_xattr(node, name, value, flags), reply);
    }

    fn removexattr(&self, _: &Request, node: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.done(self.volume.remove_xattr(node, name), reply);
    }
}
