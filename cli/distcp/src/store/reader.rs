//! Reads one version of a file, whole, or fails.

use anyhow::{Result, bail, ensure};
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use howdah_hdfs_client::ChecksumKind;
use howdah_transfer::ChunkChecksum;
use md5::{Digest, Md5};
use tokio::io::AsyncReadExt;

use super::{Entry, Location, Store, local};
use crate::failure::Lasting;
use crate::sum::{Sum, Summer};

const LOCAL_CHUNK_BYTES: u64 = 1 << 20;
const CHANGED: &str = "it changed during the copy";

pub struct Reader {
    origin: Origin,
    unread: u64,
    summer: Summer,
}

enum Origin {
    /// It checks each chunk against the CRC that was stored with it.
    Hdfs(Box<howdah_hdfs_client::Reader>),
    Local {
        file: tokio::fs::File,
        modified_ms: u64,
    },
    /// The hash is there if the ETag looks like one.
    Object {
        chunks: BoxStream<'static, howdah_object_store::Result<Bytes>>,
        md5: Option<(Md5, Vec<u8>)>,
    },
}

impl Location {
    /// Fails, now or later, if the file is no longer as `listed`.
    pub async fn open(&self, listed: &Entry) -> Result<Reader> {
        let origin = match &self.store {
            Store::Hdfs(fs) => {
                let file = fs.open(&self.on(fs)).await?;
                if file.is_being_written() {
                    bail!(Lasting("it is open for writing".into()));
                }
                ensure!(file.len() == listed.len, CHANGED);
                Origin::Hdfs(Box::new(file))
            }
            Store::Local => Origin::Local {
                file: tokio::fs::File::open(&self.path).await?,
                modified_ms: listed.inode.times.modified_ms,
            },
            Store::Objects(bucket) => {
                let etag = listed.etag.as_deref();
                let hash = etag.and_then(|etag| hex::decode(etag.trim_matches('"')).ok());
                let chunks = bucket.read(self.key(), 0..listed.len, etag).await?;
                Origin::Object { chunks, md5: hash.map(|hash| (Md5::new(), hash)) }
            }
        };
        Ok(Reader { origin, unread: listed.len, summer: Summer::new() })
    }
}

impl Reader {
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let chunk = match &mut self.origin {
            Origin::Hdfs(file) => file.next_chunk().await?,
            Origin::Local { file, .. } if self.unread > 0 => {
                let mut buffer =
                    BytesMut::with_capacity(self.unread.min(LOCAL_CHUNK_BYTES) as usize);
                (file.read_buf(&mut buffer).await? > 0).then(|| buffer.freeze())
            }
            Origin::Local { file, modified_ms } => {
                let now = local::entry("".as_ref(), file.metadata().await);
                let is_at_end = file.read(&mut [0]).await? == 0;
                ensure!(is_at_end && now.inode.times.modified_ms == *modified_ms, CHANGED);
                None
            }
            Origin::Object { chunks, md5 } => {
                let chunk = chunks.try_next().await?;
                if let (Some(chunk), Some((hasher, _))) = (&chunk, md5) {
                    hasher.update(chunk);
                }
                chunk
            }
        };
        match &chunk {
            Some(chunk) if chunk.len() as u64 <= self.unread => {
                self.unread -= chunk.len() as u64;
                self.summer.add(chunk);
            }
            None if self.unread == 0 => {}
            _ => bail!(CHANGED),
        }
        Ok(chunk)
    }

    /// Of the bytes that were read.
    pub fn sum(&self) -> Sum {
        self.summer.sum()
    }

    /// Whether the bytes, all read, are known to be those that are stored. The ETag of an object
    /// that came in parts, or is encrypted, is no hash of it.
    pub fn is_vouched_for(&self) -> bool {
        let Origin::Object { md5, .. } = &self.origin else { return true };
        md5.as_ref().is_some_and(|(hasher, hash)| hasher.clone().finalize()[..] == hash[..])
    }

    /// What the DataNodes say without reading the file. Those before Hadoop 3.1 cannot.
    pub async fn stored_sum(&self) -> Option<Sum> {
        let Origin::Hdfs(file) = &self.origin else { return None };
        Sum::from_composite(&file.checksum(ChecksumKind::CompositeCrc).await.ok()?)
    }

    /// Known once there has been a chunk.
    pub fn chunk_checksum(&self) -> Option<ChunkChecksum> {
        let Origin::Hdfs(file) = &self.origin else { return None };
        file.chunk_checksum().filter(|checksum| checksum.crc().is_some())
    }
}
