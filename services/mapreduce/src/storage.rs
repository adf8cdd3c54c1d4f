//! Where a job's input and output are: in the cluster's HDFS, or at an `s3a://` URL. Everything else
//! sees an object as a file whose blocks are on no host.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_config::Configuration;
use howdah_hdfs_client::{BlockingReader, FileKind, FileStatus, FileSystem, NameGlob, Path};
use howdah_object_store::{Bucket, Entry, ObjectReader, ObjectUrl, Stores, is_url};

const OBJECT_BLOCK_SIZE: &str = "fs.s3a.block.size";
const PARALLEL_CALLS: usize = 16;

/// HDFS and the object stores, with one job's credentials.
#[derive(Clone)]
pub struct Storage {
    fs: FileSystem,
    stores: Stores,
    object_block_size: u64,
}

/// A file that is being read, on a thread that may block.
pub(crate) enum InputFile {
    Hdfs(Box<BlockingReader>),
    Object(Box<ObjectReader>),
}

/// How a job's records name a qualified path: in HDFS, without the cluster's name.
pub(crate) fn location(path: &Path) -> String {
    Some(path.to_string()).filter(|text| is_url(text)).unwrap_or_else(|| path.as_str().to_owned())
}

impl Storage {
    /// For a client, whose `AWS_*` variables count.
    pub(crate) fn new(conf: &Configuration) -> Result<Self> {
        Self::with_stores(conf, Stores::new(conf))
    }

    pub(crate) fn for_job(conf: &Configuration) -> Result<Self> {
        Self::with_stores(conf, Stores::for_job(conf.clone()))
    }

    fn with_stores(conf: &Configuration, stores: Stores) -> Result<Self> {
        let object_block_size = conf.bytes_or(OBJECT_BLOCK_SIZE, 32 << 20)?.max(1);
        Ok(Self { fs: FileSystem::new(conf)?, stores, object_block_size })
    }

    pub(crate) fn fs(&self) -> &FileSystem {
        &self.fs
    }

    /// The buckets, with the job's settings and credentials.
    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// `None` for a path in HDFS.
    fn object(&self, location: &str) -> Result<Option<(Bucket, String)>> {
        if !is_url(location) {
            return Ok(None);
        }
        let url = ObjectUrl::parse(location)?;
        Ok(Some((self.stores.bucket(&url)?, url.key().to_owned())))
    }

    pub(crate) fn qualify(&self, location: &str) -> Result<Path> {
        Ok(match is_url(location) {
            true => Path::new(&ObjectUrl::parse(location)?.to_string())?,
            false => self.fs.qualify(&Path::new(location)?)?,
        })
    }

    pub(crate) async fn exists(&self, location: &str) -> Result<bool> {
        Ok(match self.object(location)? {
            Some((bucket, key)) => bucket.stat(&key).await?.is_some(),
            None => self.fs.exists(&Path::new(location)?).await?,
        })
    }

    /// Deletes a file or a whole folder. Returns whether there was one.
    pub(crate) async fn delete(&self, location: &str) -> Result<bool> {
        let Some((bucket, key)) = self.object(location)? else {
            return Ok(self.fs.delete(&Path::new(location)?, true).await?);
        };
        anyhow::ensure!(!key.is_empty(), "{location} is a whole bucket, which is never deleted");
        match bucket.stat(&key).await? {
            Some(entry) if entry.is_folder => bucket.delete_folder(&key).await?,
            Some(_) => bucket.delete(&key).await?,
            None => return Ok(false),
        }
        Ok(true)
    }

    pub(crate) async fn open(&self, location: &str) -> Result<InputFile> {
        Ok(match self.object(location)? {
            Some((bucket, key)) => InputFile::Object(bucket.open_object(&key).await?.into()),
            None => InputFile::Hdfs(self.fs.open(&Path::new(location)?).await?.blocking().into()),
        })
    }

    /// What is in a folder, in the order of their names and with their blocks. A file lists as itself.
    pub(crate) async fn children(&self, parent: &FileStatus) -> Result<Vec<FileStatus>> {
        let Some((bucket, key)) = self.object(&location(&parent.path))? else {
            return Ok(self.fs.listing(&parent.path)?.with_blocks().collect().await?);
        };
        if !parent.is_dir() {
            return Ok(vec![parent.clone()]);
        }
        self.statuses(&bucket, bucket.list(&key).try_collect().await?)
    }

    /// Everything that `pattern` matches, in path order.
    pub(crate) async fn glob(&self, pattern: &str) -> Result<Vec<FileStatus>> {
        let Some((bucket, key)) = self.object(pattern)? else {
            return Ok(self.fs.glob(&Path::new(pattern)?).await?);
        };
        let mut matches = Vec::new();
        for names in NameGlob::for_paths(&key)? {
            matches.extend(matching_entries(&bucket, &names).await?);
        }
        self.statuses(&bucket, matches)
    }

    fn statuses(&self, bucket: &Bucket, mut entries: Vec<Entry>) -> Result<Vec<FileStatus>> {
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        entries.dedup_by(|a, b| a.key == b.key && a.is_folder == b.is_folder);
        let root = Path::new(&bucket.url("").to_string())?;
        let status = |entry: Entry| FileStatus {
            path: root.join(&entry.key),
            kind: if entry.is_folder { FileKind::Directory } else { FileKind::File },
            len: entry.len,
            replication: 1,
            block_size: self.object_block_size,
            modified_ms: entry.modified_ms,
            accessed_ms: 0,
            owner: String::new(),
            group: String::new(),
            mode: 0,
            has_acl: false,
            id: 0,
            blocks: Vec::new(),
        };
        Ok(entries.into_iter().map(status).collect())
    }
}

/// The entries whose keys have one part for each of `names`.
async fn matching_entries(bucket: &Bucket, names: &[NameGlob]) -> Result<Vec<Entry>> {
    let mut keys = vec![String::new()];
    for (depth, name) in names.iter().enumerate() {
        if let Some(literal) = name.literal() {
            keys = keys.iter().map(|key| bucket.url(key).join(&literal).key().to_owned()).collect();
            continue;
        }
        let listings = keys.iter().map(|key| bucket.list(key)).collect::<Vec<_>>();
        let entries = stream::iter(listings).flatten_unordered(PARALLEL_CALLS);
        let is_match =
            |entry: &Entry| name.matches(entry.key.rsplit('/').next().unwrap_or_default());
        let found: Vec<_> =
            entries.try_filter(|entry| std::future::ready(is_match(entry))).try_collect().await?;
        if depth + 1 == names.len() {
            return Ok(found);
        }
        keys = found.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.key).collect();
    }
    let looks = stream::iter(keys).map(|key| async move { bucket.stat(&key).await });
    let found: Vec<_> = looks.buffer_unordered(PARALLEL_CALLS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

impl InputFile {
    /// Says where reading is likely to stop, so that little more is fetched.
    pub fn expect_end(&mut self, end: u64) {
        match self {
            Self::Hdfs(file) => file.get_mut().expect_end(end),
            Self::Object(object) => object.expect_end(end),
        }
    }

    pub fn position(&mut self) -> u64 {
        match self {
            Self::Hdfs(file) => file.get_mut().position(),
            Self::Object(object) => object.position(),
        }
    }
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Hdfs(file) => file.read(buffer),
            Self::Object(object) => object.read(buffer),
        }
    }
}

impl Seek for InputFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        match self {
            Self::Hdfs(file) => file.seek(target),
            Self::Object(object) => object.seek(target),
        }
    }
}
