//! Writes one new file, durably.

use anyhow::Result;
use bytes::Bytes;
use howdah_hdfs_client::CreateOptions;
use howdah_object_store::Upload;
use howdah_transfer::ChunkChecksum;
use tokio::io::AsyncWriteExt;

use super::{Entry, Location, Store, local};

/// Bytes that are gathered can go with the close, which saves a small file a round trip.
const MAX_GATHERED_BYTES: u64 = 1 << 20;

/// What is `None` is the target's default.
pub struct Shape {
    pub len: u64,
    pub mode: Option<u16>,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
    pub checksum: Option<ChunkChecksum>,
}

pub enum Writer {
    Hdfs {
        file: howdah_hdfs_client::Writer,
        is_small: bool,
    },
    Local(tokio::fs::File),
    /// The store checks a hash of each request, and shows the object only once it is whole.
    Object(Box<Upload>),
}

impl Location {
    /// Also says which attributes the file was born with.
    pub async fn create(&self, shape: Shape) -> Result<(Writer, Entry)> {
        let Shape { len, mode, replication, block_size, checksum } = shape;
        // Its writer must still read it back and set its attributes.
        let first_mode = mode.map_or(0o666, |mode| mode & 0o666 | 0o600);
        match &self.store {
            Store::Hdfs(fs) => {
                let options = CreateOptions {
                    // A map that has outlived its job must not bring the workspace back.
                    create_parents: false,
                    overwrite: false,
                    mode: first_mode,
                    umask: mode.map(|_| 0),
                    replication,
                    block_size,
                };
                let fs = checksum.map_or_else(|| fs.clone(), |kind| fs.with_chunk_checksum(kind));
                let (file, status) = fs.create_with_status(&self.on(&fs), &options).await?;
                Ok((Writer::Hdfs { file, is_small: len <= MAX_GATHERED_BYTES }, status.into()))
            }
            Store::Local => {
                let mut options = tokio::fs::OpenOptions::new();
                let file = options
                    .write(true)
                    .create_new(true)
                    .mode(first_mode.into())
                    .open(&self.path)
                    .await?;
                let entry = local::entry(self.path.as_ref(), file.metadata().await);
                Ok((Writer::Local(file), entry))
            }
            Store::Objects(bucket) => Ok((
                Writer::Object(Box::new(bucket.upload(self.key())?.with_length(len))),
                Entry::default(),
            )),
        }
    }
}

impl Writer {
    pub async fn write(&mut self, chunk: Bytes) -> Result<()> {
        match self {
            Self::Hdfs { file, is_small: true } => Ok(file.write(&chunk).await?),
            Self::Hdfs { file, is_small: false } => Ok(file.write_bytes(chunk).await?),
            Self::Local(file) => Ok(file.write_all(&chunk).await?),
            Self::Object(upload) => Ok(upload.write(&chunk).await?),
        }
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::Hdfs { file, .. } => Ok(file.close().await?),
            Self::Local(mut file) => {
                file.flush().await?;
                Ok(file.sync_data().await?)
            }
            Self::Object(upload) => Ok(upload.finish().await?),
        }
    }
}
