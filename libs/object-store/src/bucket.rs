use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use howdah_config::Configuration;
use http::Method;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutPayload};

use crate::error::if_found;
use crate::request::{Requester, retry_config};
use crate::settings::Settings;
use crate::transport::Transport;
use crate::url::checked_key;
use crate::{Entry, Error, ErrorKind, ObjectUrl, Result, adopt_environment};

const PARALLEL_DELETES: usize = 16;

/// The buckets that one configuration reaches. Each is opened once, and keeps its connections.
#[derive(Clone)]
pub struct Stores {
    conf: Arc<Configuration>,
    opened: Arc<Mutex<HashMap<String, Bucket>>>,
}

impl Stores {
    /// The `AWS_*` variables fill in what `conf` lacks.
    pub fn new(conf: &Configuration) -> Self {
        let mut conf = conf.clone();
        adopt_environment(&mut conf);
        Self::for_job(conf)
    }

    /// A job has brought its submitter's variables along, and this process's are someone else's.
    pub fn for_job(conf: Configuration) -> Self {
        Self { conf: Arc::new(conf), opened: Arc::default() }
    }

    pub fn bucket(&self, url: &ObjectUrl) -> Result<Bucket> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bucket) = opened.get(url.bucket()) {
            return Ok(bucket.clone());
        }
        let bucket = Bucket::new(Settings::read(&self.conf, url.bucket())?, url.with_key(""))?;
        opened.insert(url.bucket().to_owned(), bucket.clone());
        Ok(bucket)
    }
}

/// Keys have no slash at either end, and the empty one is the bucket itself.
#[derive(Clone)]
pub struct Bucket {
    root: ObjectUrl,
    pub(crate) store: AmazonS3,
    pub(crate) requester: Arc<Requester>,
}

impl Bucket {
    /// Makes no request.
    pub fn open(conf: &Configuration, url: &ObjectUrl) -> Result<Self> {
        Stores::new(conf).bucket(url)
    }

    fn new(settings: Settings, root: ObjectUrl) -> Result<Self> {
        let transport = Transport::new(settings.timeout)?;
        let builder = AmazonS3Builder::new()
            .with_bucket_name(root.bucket())
            .with_region(&settings.region)
            // This way it takes the address as it is, wherever the bucket's name is in it.
            .with_virtual_hosted_style_request(true)
            .with_endpoint(&settings.address)
            .with_retry(retry_config(&settings))
            .with_http_connector(transport.clone());
        let store = settings.identity.apply(builder).build()?;
        let credentials = Arc::clone(store.credentials());
        Ok(Self {
            root,
            store,
            requester: Arc::new(Requester { settings, transport, credentials }),
        })
    }

    pub fn url(&self, key: &str) -> ObjectUrl {
        self.root.with_key(key)
    }

    /// The object with this key, or else the folder.
    pub async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        match self.stat_object(key).await {
            Ok(None) => Ok(self.is_folder(key).await?.then(|| Entry::folder(key))),
            // The refusal of a listing gives a reason, which that of a HEAD cannot.
            Err(error) if error.kind() == ErrorKind::Denied => {
                self.is_folder(key).await?.then(|| Some(Entry::folder(key))).ok_or(error)
            }
            found => found,
        }
    }

    pub async fn stat_object(&self, key: &str) -> Result<Option<Entry>> {
        if key.is_empty() {
            return Ok(None);
        }
        let options = GetOptions { head: true, ..GetOptions::default() };
        let found = self.store.get_opts(&self.path(key)?, options).await;
        let Some(found) = if_found(found.map_err(self.blame(key)))? else { return Ok(None) };
        // Some stores answer for a folder too.
        let kind = found.attributes.get(&object_store::Attribute::ContentType);
        if found.meta.size == 0 && kind.is_some_and(|kind| kind.contains("directory")) {
            return Ok(None);
        }
        Ok(Some(Entry {
            key: key.to_owned(),
            is_folder: false,
            len: found.meta.size,
            modified_ms: found.meta.last_modified.timestamp_millis().try_into().unwrap_or(0),
            etag: found.meta.e_tag,
        }))
    }

    /// Resumes if the connection breaks. Fails if the object is not the one with `etag`, or changes.
    pub async fn read(
        &self,
        key: &str,
        range: Range<u64>,
        etag: Option<&str>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        if range.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let (range, if_match) = (Some(range.into()), etag.map(str::to_owned));
        let options = GetOptions { range, if_match, ..GetOptions::default() };
        let reply =
            self.store.get_opts(&self.path(key)?, options).await.map_err(self.blame(key))?;
        Ok(reply.into_stream().map_err(self.blame(key)).boxed())
    }

    pub async fn put(&self, key: &str, content: Bytes) -> Result<()> {
        self.put_payload(key, content.into()).await
    }

    pub(crate) async fn put_payload(&self, key: &str, content: PutPayload) -> Result<()> {
        self.store.put(&self.path(key)?, content).await.map(drop).map_err(self.blame(key))
    }

    /// It need not exist.
    pub async fn delete(&self, key: &str) -> Result<()> {
        if_found(self.call(Method::DELETE, key, "").await).map(drop)
    }

    pub async fn create_folder(&self, key: &str) -> Result<()> {
        if key.is_empty() { Ok(()) } else { self.call(Method::PUT, key, "/").await }
    }

    /// Deletes everything below `key`, and its marker.
    pub async fn delete_folder(&self, key: &str) -> Result<()> {
        let mut markers = Vec::from_iter((!key.is_empty()).then(|| key.to_owned()));
        let files = self.walk(key).try_filter(|entry| {
            markers.extend(entry.is_folder.then(|| entry.key.clone()));
            std::future::ready(!entry.is_folder)
        });
        let delete = |file: Entry| async move { self.delete(&file.key).await };
        files.try_for_each_concurrent(PARALLEL_DELETES, delete).await?;
        // Innermost first, for stores that have real folders.
        markers.sort();
        while let Some(marker) = markers.pop() {
            if_found(self.call(Method::DELETE, &marker, "/").await)?;
        }
        Ok(())
    }

    async fn call(&self, method: Method, key: &str, suffix: &str) -> Result<()> {
        let name = format!("{}{suffix}", self.path(key)?);
        let reply = self.requester.send(method, &name, &[]).await;
        reply.map(drop).map_err(|error| error.at(self.url(key)))
    }

    /// Of an object. With an empty key, a PUT or DELETE would act on the bucket.
    pub(crate) fn path(&self, key: &str) -> Result<Path> {
        if key.is_empty() {
            return Err(Error::invalid(format!("{} is a bucket, not an object", self.root)));
        }
        checked_key(key)
    }

    pub(crate) fn blame(&self, key: &str) -> impl Fn(object_store::Error) -> Error + use<> {
        let url = self.url(key);
        move |error| Error::from(error).at(&url)
    }
}
