//! Output to an object store, which has no rename.
//!
//! An attempt sends each file straight to its final key, as a multipart upload that it does not complete.
//! In its folder it leaves a *receipt* with what it takes to do so. Receipts are committed as any
//! other files are, but to `committed/`. From there anyone who has the job's credentials can publish
//! them, and go on where another stopped: complete each upload, and write `_SUCCESS` last.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hdfs_client::Path;
use howdah_object_store::{Bucket, ObjectUrl, ObjectWriter, PendingUpload, UploadId};
use tokio::runtime::Handle;

use super::{SUCCESS, Staging, if_found};
use crate::io::StoredFile;

/// Tells a receipt from a file that a task has put in its folder by itself.
const RECEIPT_SUFFIX: &str = ".howdah-receipt";
const BEGUN_PREFIX: &str = "upload-";
const PARALLEL_CALLS: usize = 32;

struct ObjectFile {
    writer: ObjectWriter,
    staging: Staging,
    receipt: Path,
    runtime: Handle,
}

impl Staging {
    /// `url` is where the file will appear, and `path` is where it would be in HDFS.
    pub(super) async fn begin_upload(
        &self,
        url: &ObjectUrl,
        path: &Path,
    ) -> Result<Box<dyn StoredFile>> {
        let receipt = Path::new(&format!("{path}{RECEIPT_SUFFIX}"))?;
        let mut upload = self.bucket(url)?.upload(url.key())?;
        // Noted before any bytes are sent, so that they are freed however the attempt ends.
        let note = self.folder.join(&format!("{BEGUN_PREFIX}{}", uuid::Uuid::new_v4().simple()));
        self.write(&note, &upload.begin().await?).await?;
        let (staging, runtime) = (self.clone(), Handle::current());
        Ok(Box::new(ObjectFile { writer: upload.blocking(), staging, receipt, runtime }))
    }

    /// A store cannot refuse a taken name as a rename does, so this is the nearest thing.
    pub(super) async fn check_url_is_free(&self) -> Result<()> {
        let Some(url) = &self.url else { return Ok(()) };
        let is_free = self.bucket(url)?.stat(url.key()).await?.is_none();
        ensure!(is_free, "Output directory {url} already exists: it was made while the job ran");
        Ok(())
    }

    /// Makes a committed job's files appear in the store. Output in HDFS has appeared already.
    pub async fn publish(&self) -> Result<()> {
        let Some(url) = &self.url else { return Ok(()) };
        let files = self.files_under(&self.output, usize::MAX).await?;
        let (last, first): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|(name, _)| name == SUCCESS);
        for batch in [first, last] {
            let each = stream::iter(batch)
                .map(|(name, file)| async move { self.publish_file(url, &name, &file.path).await });
            let all = each.buffer_unordered(PARALLEL_CALLS).try_collect::<()>().await;
            all.with_context(|| format!("{url} is incomplete"))?;
        }
        Ok(())
    }

    /// A file that is gone has been published.
    async fn publish_file(&self, output: &ObjectUrl, name: &str, path: &Path) -> Result<()> {
        let bucket = self.bucket(output)?;
        if name.ends_with(RECEIPT_SUFFIX) {
            if let Some(upload) = self.read::<PendingUpload>(path).await? {
                bucket.complete(&upload).await?;
            }
        } else if let Some(mut file) = if_found(self.fs.open(path).await)? {
            // `_SUCCESS`, or what a task has put in its work folder by itself.
            let mut upload = bucket.upload(output.join(name).key())?.with_length(file.len());
            while let Some(chunk) = file.next_chunk().await? {
                upload.write(&chunk).await?;
            }
            upload.finish().await?;
        }
        self.fs.delete(path, false).await?;
        Ok(())
    }

    /// Frees what attempts sent and nobody completed.
    pub(super) async fn abort_uploads(&self) -> Result<()> {
        let Some(url) = &self.url else { return Ok(()) };
        let aborts = stream::iter(self.entries(BEGUN_PREFIX).await?).map(|note| async move {
            let bucket = self.bucket(url)?;
            // A note is unreadable if its attempt died in writing it, before it sent anything.
            if let Ok(Some(upload)) = self.read::<UploadId>(&note).await {
                bucket.abort(&upload).await?;
            }
            anyhow::Ok(())
        });
        aborts.buffer_unordered(PARALLEL_CALLS).try_collect().await
    }

    fn bucket(&self, url: &ObjectUrl) -> Result<Bucket> {
        let stores = self.stores.as_ref();
        Ok(stores
            .with_context(|| format!("only the job's own client can reach {url}"))?
            .bucket(url)?)
    }
}

/// The name that a file in an attempt's folder will have in the output.
pub(super) fn published_name(name: &str) -> &str {
    name.strip_suffix(RECEIPT_SUFFIX).unwrap_or(name)
}

impl Write for ObjectFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl StoredFile for ObjectFile {
    fn close(self: Box<Self>) -> Result<u64> {
        let Self { writer, staging, receipt, runtime } = *self;
        let upload = writer.into_upload();
        let length = upload.position();
        runtime.block_on(async { staging.write(&receipt, &upload.suspend().await?).await })?;
        Ok(length)
    }
}
