//! The standard I/O traits, for threads that are not the runtime's own.

use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use tokio::runtime::Handle;

use crate::{Bucket, Entry, Error, ErrorKind, Result, Upload};

/// What is asked for when no end is expected. It doubles as long as the reading goes straight on.
const FIRST_REQUEST_BYTES: u64 = 64 << 10;

/// Reads the object as it was when opened, or fails.
pub struct ObjectReader {
    bucket: Bucket,
    object: Entry,
    runtime: Handle,
    position: u64,
    expected_end: u64,
    request_bytes: u64,
    /// The bytes from `position` on, and then the rest of the reply that they came in.
    buffered: Bytes,
    reply: Option<BoxStream<'static, Result<Bytes>>>,
}

pub struct ObjectWriter {
    upload: Upload,
    runtime: Handle,
}

impl Bucket {
    /// The runtime must keep running on other threads.
    pub async fn open_object(&self, key: &str) -> Result<ObjectReader> {
        let absent = || Error::new(ErrorKind::NotFound, "no such object").at(self.url(key));
        let object = self.stat_object(key).await?.ok_or_else(absent)?;
        Ok(ObjectReader {
            bucket: self.clone(),
            runtime: Handle::current(),
            position: 0,
            expected_end: object.len,
            request_bytes: FIRST_REQUEST_BYTES,
            buffered: Bytes::new(),
            reply: None,
            object,
        })
    }
}

impl Upload {
    /// Call it on the runtime, which must keep running on other threads.
    pub fn blocking(self) -> ObjectWriter {
        ObjectWriter { upload: self, runtime: Handle::current() }
    }
}

impl ObjectReader {
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Says where reading is likely to stop, so that little more is fetched.
    pub fn expect_end(&mut self, end: u64) {
        self.expected_end = end;
    }

    async fn fill(&mut self) -> Result<()> {
        let mut is_new = false;
        while self.buffered.is_empty() {
            if let Some(reply) = &mut self.reply
                && let Some(bytes) = reply.try_next().await?
            {
                self.buffered = bytes;
            } else if is_new {
                let place = self.bucket.url(&self.object.key);
                return Err(Error::new(ErrorKind::Other, "the store sent too little").at(place));
            } else {
                let end = self.next_request_end();
                let Entry { key, etag, .. } = &self.object;
                self.reply =
                    Some(self.bucket.read(key, self.position..end, etag.as_deref()).await?);
                is_new = true;
            }
        }
        Ok(())
    }

    fn next_request_end(&mut self) -> u64 {
        let mut end = self.expected_end;
        if end <= self.position {
            end = self.position.saturating_add(self.request_bytes);
            self.request_bytes = self.request_bytes.saturating_mul(2);
        }
        end.min(self.object.len)
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.buffered.is_empty() && self.position < self.object.len {
            self.runtime.clone().block_on(self.fill())?;
        }
        let count = buffer.len().min(self.buffered.len());
        self.buffered.copy_to_slice(&mut buffer[..count]);
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for ObjectReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.object.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        if position != self.position {
            (self.buffered, self.reply) = (Bytes::new(), None);
            (self.position, self.request_bytes) = (position, FIRST_REQUEST_BYTES);
        }
        Ok(position)
    }
}

impl ObjectWriter {
    /// To be finished, suspended or aborted.
    pub fn into_upload(self) -> Upload {
        self.upload
    }
}

impl Write for ObjectWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.runtime.block_on(self.upload.write(bytes))?;
        Ok(bytes.len())
    }

    /// Nothing can be seen before the end.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
