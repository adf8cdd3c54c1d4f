//! Writing files.
//!
//! A [`Writer`] gathers bytes and queues them for its `streamer` task, which cuts them into blocks.
//! Each `block` goes down a `pipeline` of DataNodes, and its `window` keeps what is unacknowledged,
//! to send again if the pipeline has to be rebuilt. `file` is the NameNode's side of all this.

mod block;
mod file;
mod lease;
mod link;
mod pipeline;
mod streamer;
mod window;

use bytes::Bytes;
use howdah_hdfs_wire::proto::*;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use self::file::OpenFile;
pub(crate) use self::lease::Leases;
use self::streamer::Command;
use self::window::PACKET_BYTES;
use crate::namespace::permission;
use crate::{Error, ErrorKind, FileStatus, FileSystem, Path, Result};

const QUEUED_COMMANDS: usize = 4;

#[derive(Clone, Debug)]
pub struct CreateOptions {
    /// Whether to replace a file that exists. Off by default.
    pub overwrite: bool,
    /// Whether to make missing parent directories. On by default.
    pub create_parents: bool,
    /// Before the umask.
    pub mode: u16,
    /// Else `fs.permissions.umask-mode`. A default ACL on the directory overrides it.
    pub umask: Option<u16>,
    /// Else `dfs.replication`, else the cluster's default.
    pub replication: Option<u16>,
    /// Else `dfs.blocksize`, else the cluster's default.
    pub block_size: Option<u64>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        Self {
            overwrite: false,
            create_parents: true,
            mode: 0o666,
            umask: None,
            replication: None,
            block_size: None,
        }
    }
}

impl FileSystem {
    pub async fn create(&self, path: &Path, options: &CreateOptions) -> Result<Writer> {
        Ok(self.create_with_status(path, options).await?.0)
    }

    pub async fn create_with_status(
        &self,
        path: &Path,
        options: &CreateOptions,
    ) -> Result<(Writer, FileStatus)> {
        let (src, settings) = (self.src(path)?, &self.0.settings);
        let replication = match options.replication.or(settings.replication) {
            Some(replication) => replication.into(),
            None => self.server_defaults().await?.replication,
        };
        let block_size = match options.block_size.or(settings.block_size) {
            Some(0) => return Err(Error::invalid("the block size must not be zero")),
            Some(block_size) => block_size,
            None => self.server_defaults().await?.block_size,
        };
        let overwrite = if options.overwrite { CreateFlagProto::Overwrite as u32 } else { 0 };
        let request = CreateRequestProto {
            src: src.clone(),
            masked: permission(options.mode & !options.umask.unwrap_or(settings.umask)),
            unmasked: Some(permission(options.mode)),
            client_name: self.0.client_name.clone(),
            create_flag: CreateFlagProto::Create as u32
                | CreateFlagProto::ShouldReplicate as u32
                | overwrite,
            create_parent: options.create_parents,
            replication,
            block_size,
            ..Default::default()
        };
        let reply: CreateResponseProto = self.call("create", request).await?;
        let status = FileStatus::new(self.qualify(path)?, reply.fs.clone().unwrap_or_default());
        Ok((Writer::start(self, src, reply.fs, None)?, status))
    }

    pub async fn append(&self, path: &Path) -> Result<Writer> {
        let src = self.src(path)?;
        let request = AppendRequestProto {
            src: src.clone(),
            client_name: self.0.client_name.clone(),
            flag: Some(CreateFlagProto::Append as u32),
        };
        let reply: AppendResponseProto = self.call("append", request).await?;
        Writer::start(self, src, reply.stat, reply.block)
    }

    /// Creates, fills and closes a file.
    pub async fn write(
        &self,
        path: &Path,
        contents: impl Into<Bytes>,
        options: &CreateOptions,
    ) -> Result<()> {
        self.create(path, options).await?.close_with(contents.into()).await
    }
}

/// The one writer of a file. After a failure every call fails in the same way.
///
/// Only [`close`](Self::close) makes all the data safe. A writer that is dropped leaves the file open,
/// with at least what was flushed, until the NameNode recovers its lease.
pub struct Writer {
    commands: mpsc::Sender<Command>,
    streamer: JoinHandle<Result<()>>,
    failure: Option<Error>,
    /// At most one packet.
    pending: Vec<u8>,
    position: u64,
    pub(crate) runtime: Handle,
}

impl Writer {
    fn start(
        fs: &FileSystem,
        src: String,
        status: Option<HdfsFileStatusProto>,
        partial_block: Option<LocatedBlockProto>,
    ) -> Result<Self> {
        let Some(status) = status.filter(|status| status.blocksize() > 0) else {
            return Err(Error::new(
                ErrorKind::Other,
                format!("the NameNode gave no block size for {src}"),
            ));
        };
        if status.ec_policy.is_some() || status.file_encryption_info.is_some() {
            return Err(Error::encoded_file(&src));
        }
        let (commands, queue) = mpsc::channel(QUEUED_COMMANDS);
        let file = OpenFile::new(fs.clone(), src, &status);
        let streamer = tokio::spawn(streamer::run(file, partial_block, queue));
        Ok(Self {
            commands,
            streamer,
            failure: None,
            pending: Vec::new(),
            position: status.length,
            runtime: Handle::current(),
        })
    }

    /// The length of the file, counting all that has been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        loop {
            data = &data[self.gather(data)?..];
            if self.pending.len() < PACKET_BYTES {
                return Ok(());
            }
            let packet = std::mem::replace(&mut self.pending, Vec::with_capacity(PACKET_BYTES));
            self.send(Command::Write(packet.into())).await?;
        }
    }

    /// Like [`write`](Self::write), but a large buffer is sent without being copied.
    pub async fn write_bytes(&mut self, data: Bytes) -> Result<()> {
        if data.len() < PACKET_BYTES / 2 {
            return self.write(&data).await;
        }
        if !self.pending.is_empty() {
            let earlier = self.take_pending();
            self.send(Command::Write(earlier)).await?;
        }
        self.position += data.len() as u64;
        self.send(Command::Write(data)).await
    }

    /// Returns when every DataNode of the pipeline has all the data, and new readers see it.
    pub async fn hflush(&mut self) -> Result<()> {
        self.flush(false).await
    }

    /// Like [`hflush`](Self::hflush), and the data is on their disks too.
    pub async fn hsync(&mut self) -> Result<()> {
        self.flush(true).await
    }

    /// Returns when all the data is on disk and the NameNode has closed the file.
    pub async fn close(mut self) -> Result<()> {
        let rest = self.take_pending();
        self.close_with(rest).await
    }

    /// Copies as much of `data` as the packet in the making has room for, and says how much.
    pub(crate) fn gather(&mut self, data: &[u8]) -> Result<usize> {
        self.check()?;
        let taken = data.len().min(PACKET_BYTES - self.pending.len());
        self.pending.extend_from_slice(&data[..taken]);
        self.position += taken as u64;
        Ok(taken)
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn take_pending(&mut self) -> Bytes {
        std::mem::take(&mut self.pending).into()
    }

    async fn flush(&mut self, sync: bool) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        let data = self.take_pending();
        self.send(Command::Flush { data, sync, done }).await?;
        match flushed.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.streamer_failure().await),
        }
    }

    async fn close_with(mut self, rest: Bytes) -> Result<()> {
        self.send(Command::Close(rest)).await?;
        self.streamer.await.unwrap_or_else(|_| Err(interrupted()))
    }

    async fn send(&mut self, command: Command) -> Result<()> {
        self.check()?;
        // If the caller gives up during the wait, the command is lost. Writing on would leave a hole.
        self.failure = Some(interrupted());
        let sent = self.commands.send(command).await;
        self.failure = None;
        match sent {
            Ok(()) => Ok(()),
            Err(_) => Err(self.streamer_failure().await),
        }
    }

    async fn streamer_failure(&mut self) -> Error {
        self.failure = Some(interrupted());
        let outcome = (&mut self.streamer).await;
        let failure = outcome.ok().and_then(Result::err).unwrap_or_else(interrupted);
        self.failure.insert(failure).clone()
    }
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Other, "an earlier write to this file was cancelled")
}
