//! The end of a file, which is the only place where HDFS writes. All of a mount's writers share it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fuser::Errno;
use howdah_hdfs_client::{FileSystem, Path, Writer};

use crate::errno::{self, Result};
use crate::read_only::despite_mode;

/// A hole is stored as zeros, so a stray seek must not fill the cluster.
const MAX_HOLE_BYTES: u64 = 1 << 30;
static ZEROS: [u8; 64 << 10] = [0; _];
const TRUNCATION_POLL: Duration = Duration::from_millis(20);
const TRUNCATION_PATIENCE: Duration = Duration::from_secs(60);

pub struct Tail {
    fs: FileSystem,
    path: Path,
    /// Each `close` closes it, since the kernel does not say which is the last. A write opens it again.
    writer: Option<Writer>,
    /// Bytes that a program was told are written are lost, so nothing may follow them.
    loss: Option<Errno>,
    revision: Arc<Revision>,
}

/// Counts a mount's changes to a file, so that a reader knows when to look again.
#[derive(Default)]
pub struct Revision(AtomicU64);

impl Revision {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    fn advance(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

impl Tail {
    pub fn new(
        fs: FileSystem,
        path: Path,
        writer: Option<Writer>,
        revision: Arc<Revision>,
    ) -> Self {
        Self { fs, path, writer, loss: None, revision }
    }

    /// The NameNode's length lags behind this one.
    pub fn open_len(&self) -> Option<u64> {
        self.writer.as_ref().map(Writer::position)
    }

    /// `None` is the end, wherever that is.
    pub async fn write(&mut self, offset: Option<u64>, data: &[u8]) -> Result<()> {
        let end = self.writer().await?.position();
        let mut hole = offset.unwrap_or(end).checked_sub(end).ok_or(Errno::EOPNOTSUPP)?;
        if hole > MAX_HOLE_BYTES {
            return Err(Errno::EFBIG);
        }
        self.revision.advance();
        while hole > 0 {
            let zeros = &ZEROS[..hole.min(ZEROS.len() as u64) as usize];
            self.attempt(async |writer| writer.write(zeros).await).await?;
            hole -= zeros.len() as u64;
        }
        self.attempt(async |writer| writer.write(data).await).await
    }

    /// Lets readers see all that was written.
    pub async fn publish(&mut self) -> Result<()> {
        self.attempt(Writer::hflush).await
    }

    pub async fn sync(&mut self) -> Result<()> {
        self.attempt(Writer::hsync).await
    }

    /// Returns once all that was written is safe.
    pub async fn close(&mut self) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            let closed = writer.close().await;
            self.note(closed);
        }
        self.loss.map_or(Ok(()), Err)
    }

    pub async fn resize(&mut self, len: u64) -> Result<()> {
        let old_len = match self.open_len() {
            Some(len) => len,
            None => self.fs.status(&self.path).await.map_err(errno::of_node)?.len,
        };
        if len > old_len {
            return self.write(Some(len), &[]).await;
        }
        if self.open_len() == Some(len) {
            return Ok(());
        }
        self.close().await?;
        self.revision.advance();
        let truncate = || self.fs.truncate(&self.path, len);
        if despite_mode(&self.fs, &self.path, truncate).await.map_err(errno::of_node)? {
            return Ok(());
        }
        let cut = async {
            while !self.fs.is_file_closed(&self.path).await.map_err(errno::of_node)? {
                tokio::time::sleep(TRUNCATION_POLL).await;
            }
            Ok(())
        };
        tokio::time::timeout(TRUNCATION_PATIENCE, cut).await.unwrap_or(Err(Errno::EIO))
    }

    async fn writer(&mut self) -> Result<&mut Writer> {
        self.loss.map_or(Ok(()), Err)?;
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                let append = || self.fs.append(&self.path);
                despite_mode(&self.fs, &self.path, append).await.map_err(errno::of_node)?
            }
        };
        Ok(self.writer.insert(writer))
    }

    /// There is nothing to do without a writer.
    async fn attempt(
        &mut self,
        step: impl AsyncFnOnce(&mut Writer) -> howdah_hdfs_client::Result<()>,
    ) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            let outcome = step(writer).await;
            self.note(outcome);
        }
        self.loss.map_or(Ok(()), Err)
    }

    fn note(&mut self, outcome: howdah_hdfs_client::Result<()>) {
        let Err(error) = outcome else { return };
        // The file would stay busy for as long as the mount renews its lease, unless another has it now.
        if error.kind() != howdah_hdfs_client::ErrorKind::LeaseLost {
            let (fs, path) = (self.fs.clone(), self.path.clone());
            tokio::spawn(async move { fs.recover_lease(&path).await });
        }
        (self.writer, self.loss) = (None, Some(errno::of_node(error)));
    }
}
