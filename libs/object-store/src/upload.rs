//! Writing an object, which appears whole or not at all. Each request's signature covers the SHA-256
//! of its content, so the store refuses bytes that were damaged on the way.

use std::collections::VecDeque;

use http::Method;
use object_store::PutPayloadMut;
use object_store::multipart::{MultipartStore, PartId};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::error::if_found;
use crate::listing::{malformed, text_of};
use crate::{Bucket, Error, ErrorKind, Result};

const MAX_PARTS: usize = 10_000;
const FIRST_PART_BYTES: usize = 8 << 20;
const PARTS_PER_DOUBLING: usize = 1000;
/// Of parts that are on their way while the next one fills. A larger part is waited for.
const MAX_SENDING_BYTES: usize = 3 * FIRST_PART_BYTES;
const BUFFER_BLOCK_BYTES: usize = 64 << 10;

/// Names a multipart upload that has begun. The store keeps its parts until it is completed or aborted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UploadId {
    key: String,
    id: String,
}

/// An object that the store has in full, but does not show until [`Bucket::complete`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingUpload {
    id: UploadId,
    parts: Vec<String>,
    len: u64,
}

/// It is aborted by an error. Dropping it aborts it too, if the runtime lives long enough.
pub struct Upload {
    bucket: Bucket,
    key: String,
    id: Option<UploadId>,
    known_len: Option<u64>,
    len: u64,
    filling: PutPayloadMut,
    sending: VecDeque<AbortOnDropHandle<Result<PartId>>>,
    sent: Vec<String>,
    has_failed: bool,
}

impl Bucket {
    pub fn upload(&self, key: &str) -> Result<Upload> {
        self.path(key)?;
        Ok(Upload {
            bucket: self.clone(),
            key: key.to_owned(),
            id: None,
            known_len: None,
            len: 0,
            filling: empty_buffer(),
            sending: VecDeque::new(),
            sent: Vec::new(),
            has_failed: false,
        })
    }

    /// Makes the object appear. It may be repeated.
    pub async fn complete(&self, upload: &PendingUpload) -> Result<()> {
        let UploadId { key, id } = &upload.id;
        let parts = upload.parts.iter().map(|part| PartId { content_id: part.clone() }).collect();
        let completed = self.store.complete_multipart(&self.path(key)?, id, parts).await;
        match completed.map_err(self.blame(key)) {
            // The store forgets an upload once it is complete.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let object = self.stat_object(key).await?;
                object.filter(|object| object.len == upload.len).map(drop).ok_or(error)
            }
            completed => completed.map(drop),
        }
    }

    /// Frees the parts. It does nothing to an upload that is complete or already aborted.
    pub async fn abort(&self, UploadId { key, id }: &UploadId) -> Result<()> {
        let aborted = self.store.abort_multipart(&self.path(key)?, id).await;
        if_found(aborted.map_err(self.blame(key))).map(drop)
    }

    /// Aborts every upload to `key` or below it, whoever began it.
    pub async fn abort_uploads(&self, key: &str) -> Result<()> {
        let mut after: Option<UploadId> = None;
        loop {
            let mut query = vec![("uploads", ""), ("prefix", key)];
            if let Some(UploadId { key, id }) = &after {
                query.extend([("key-marker", key.as_str()), ("upload-id-marker", id)]);
            }
            let reply = self.requester.send(Method::GET, "", &query).await;
            let page = reply.and_then(|reply| parse_uploads(&reply).ok_or_else(malformed));
            let (mut uploads, has_more) = page.map_err(|error| error.at(self.url(key)))?;
            for upload in &uploads {
                let rest = upload.key.strip_prefix(key);
                if rest
                    .is_some_and(|rest| key.is_empty() || rest.is_empty() || rest.starts_with('/'))
                {
                    self.abort(upload).await?;
                }
            }
            match uploads.pop() {
                Some(last) if has_more && after.as_ref() != Some(&last) => after = Some(last),
                _ => return Ok(()),
            }
        }
    }
}

/// Also returns whether there are more.
pub(crate) fn parse_uploads(reply: &[u8]) -> Option<(Vec<UploadId>, bool)> {
    let document = roxmltree::Document::parse(std::str::from_utf8(reply).ok()?).ok()?;
    let root = document.root_element();
    let uploads = root.children().filter(|node| node.has_tag_name("Upload")).map(|node| {
        Some(UploadId { key: text_of(node, "Key")?.into(), id: text_of(node, "UploadId")?.into() })
    });
    Some((uploads.collect::<Option<_>>()?, text_of(root, "IsTruncated") == Some("true")))
}

impl PendingUpload {
    pub fn id(&self) -> &UploadId {
        &self.id
    }
}

impl Upload {
    /// Keeps the parts, and so the memory, as small as an object of this length allows.
    pub fn with_length(mut self, len: u64) -> Self {
        self.known_len = Some(len);
        self
    }

    /// How many bytes have been written.
    pub fn position(&self) -> u64 {
        self.len
    }

    /// Makes this a multipart upload, however small it stays.
    pub async fn begin(&mut self) -> Result<UploadId> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let (bucket, key) = (&self.bucket, self.key.clone());
        let id = bucket.store.create_multipart(&bucket.path(&key)?).await;
        let id = id.map_err(bucket.blame(&key))?;
        Ok(self.id.insert(UploadId { key, id }).clone())
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.check()?;
        while !bytes.is_empty() {
            let room = self.part_bytes() - self.filling.content_length();
            if room == 0 {
                let sent = self.send_part().await;
                self.abort_on_error(sent).await?;
                continue;
            }
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.filling.extend_from_slice(now);
            self.len += now.len() as u64;
            bytes = later;
        }
        Ok(())
    }

    /// Makes the object appear.
    pub async fn finish(mut self) -> Result<()> {
        self.check()?;
        if self.id.is_none() {
            let content = std::mem::take(&mut self.filling).freeze();
            return self.bucket.put_payload(&self.key, content).await;
        }
        let completed = match self.send_rest().await {
            Ok(pending) => self.bucket.complete(&pending).await,
            Err(error) => Err(error),
        };
        self.abort_on_error(completed).await?;
        self.id = None;
        Ok(())
    }

    /// Sends all of the object, and leaves it to the caller to complete or abort.
    pub async fn suspend(mut self) -> Result<PendingUpload> {
        self.check()?;
        let pending = self.send_rest().await;
        let pending = self.abort_on_error(pending).await?;
        self.id = None;
        Ok(pending)
    }

    pub async fn abort(mut self) {
        self.give_up().await;
    }

    fn check(&self) -> Result<()> {
        match self.has_failed {
            true => Err(self.error("the upload has already failed")),
            false => Ok(()),
        }
    }

    fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Other, problem).at(self.bucket.url(&self.key))
    }

    fn parts_begun(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn part_bytes(&self) -> usize {
        part_bytes(self.parts_begun(), self.known_len)
    }

    async fn send_part(&mut self) -> Result<()> {
        let (index, part_bytes) = (self.parts_begun(), self.part_bytes());
        if index == MAX_PARTS {
            return Err(self.error(format!("an object may have at most {MAX_PARTS} parts")));
        }
        let (UploadId { key, id }, bucket) = (self.begin().await?, self.bucket.clone());
        let content = std::mem::replace(&mut self.filling, empty_buffer()).freeze();
        self.sending.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
            let part = bucket.store.put_part(&bucket.path(&key)?, &id, index, content).await;
            part.map_err(bucket.blame(&key))
        })));
        self.wait_until_sending(MAX_SENDING_BYTES / part_bytes).await
    }

    async fn wait_until_sending(&mut self, parts: usize) -> Result<()> {
        while self.sending.len() > parts
            && let Some(oldest) = self.sending.front_mut()
        {
            let part = oldest.await;
            self.sending.pop_front();
            self.sent.push(part.map_err(|error| self.error(error))??.content_id);
        }
        Ok(())
    }

    async fn send_rest(&mut self) -> Result<PendingUpload> {
        if !self.filling.is_empty() || self.parts_begun() == 0 {
            self.send_part().await?;
        }
        self.wait_until_sending(0).await?;
        let id = self.begin().await?;
        Ok(PendingUpload { id, parts: std::mem::take(&mut self.sent), len: self.len })
    }

    async fn abort_on_error<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            self.give_up().await;
        }
        outcome
    }

    async fn give_up(&mut self) {
        self.has_failed = true;
        self.sending.clear();
        if let Some(id) = self.id.take() {
            abort_or_warn(self.bucket.clone(), id).await;
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), Handle::try_current()) {
            runtime.spawn(abort_or_warn(self.bucket.clone(), id));
        }
    }
}

async fn abort_or_warn(bucket: Bucket, id: UploadId) {
    if let Err(error) = bucket.abort(&id).await {
        tracing::warn!(%error, "cannot abort an upload, so its parts still take up room");
    }
}

fn empty_buffer() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BUFFER_BLOCK_BYTES)
}

/// With no length known the parts grow, since there may be only so many.
fn part_bytes(index: usize, known_len: Option<u64>) -> usize {
    match known_len {
        Some(len) => FIRST_PART_BYTES.max(len.div_ceil(MAX_PARTS as u64) as usize),
        None => FIRST_PART_BYTES << (index / PARTS_PER_DOUBLING),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_tebibytes_fit_in_parts_that_s3_accepts() {
        for known_len in [None, Some(5 << 40)] {
            let sizes = (0..MAX_PARTS).map(|index| part_bytes(index, known_len));
            assert!(sizes.clone().all(|size| (5 << 20..=5 << 30).contains(&size)));
            assert!(sizes.sum::<usize>() >= 5 << 40);
        }
    }
}
