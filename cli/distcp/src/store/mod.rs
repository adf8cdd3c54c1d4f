//! One view of HDFS, object stores and this machine's files.

mod address;
mod glob;
mod local;
mod reader;
mod writer;

use std::fmt;

use anyhow::{Result, bail};
use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};
use howdah_attributes::{Changes, Inode, Times};
use howdah_hdfs_client::{FileKind, FileStatus, FileSystem, Path};
use howdah_object_store::Bucket;
use serde::{Deserialize, Serialize};

pub use self::address::{Address, Resolver};
pub use self::reader::Reader;
pub use self::writer::{Shape, Writer};

/// A new folder's mode, less the umask.
pub const OPEN_FOLDER: u16 = 0o777;
pub const PRIVATE_FOLDER: u16 = 0o700;

#[derive(Clone)]
pub enum Store {
    Hdfs(FileSystem),
    Objects(Bucket),
    Local,
}

#[derive(Clone)]
pub struct Location {
    pub store: Store,
    /// Absolute, with no empty, `.` or `..` part.
    pub path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    pub len: u64,
    pub inode: Inode,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
    /// The version of an object.
    pub etag: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    File,
    Folder,
    /// With the reason why it cannot be copied.
    Other(String),
}

/// What a local listing makes of symbolic links.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Follow,
    /// So that nothing outside a target is written or deleted.
    Stop,
}

impl Store {
    /// As in `hdfs://lake`, `s3a://bucket` and `file:`.
    pub fn root(&self) -> String {
        match self {
            Self::Hdfs(fs) => format!("hdfs://{}", fs.root().authority().unwrap_or_default()),
            Self::Objects(bucket) => format!("s3a://{}", bucket.url("").bucket()),
            Self::Local => "file:".to_owned(),
        }
    }

    pub fn at(&self, path: impl Into<String>) -> Location {
        Location { store: self.clone(), path: path.into() }
    }

    /// Fails unless a child of a folder here can be called `name`.
    pub fn check_name(&self, name: &str) -> Result<()> {
        match self {
            _ if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) => {
                bail!("{name:?} is not the name of a file")
            }
            Self::Hdfs(_) if name.contains(':') => bail!("HDFS allows no colon in a name"),
            Self::Objects(_) if name.contains(char::is_control) => {
                bail!("a control character in an object's name is unsupported")
            }
            _ => Ok(()),
        }
    }
}

impl Location {
    pub fn child(&self, name: &str) -> Self {
        self.store.at(join(&self.path, name))
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        let end = self.path.rfind('/').unwrap_or_default();
        self.store.at(&self.path[..end.max(1)])
    }

    pub fn hdfs(&self) -> Option<(&FileSystem, Path)> {
        let Store::Hdfs(fs) = &self.store else { return None };
        Some((fs, self.on(fs)))
    }

    fn on(&self, fs: &FileSystem) -> Path {
        fs.root().join(&self.path)
    }

    fn key(&self) -> &str {
        self.path.trim_start_matches('/')
    }

    /// A symbolic link on this machine is followed.
    pub async fn stat(&self) -> Result<Option<Entry>> {
        Ok(match &self.store {
            Store::Hdfs(fs) => fs.try_status(&self.on(fs)).await?.map(Into::into),
            Store::Objects(bucket) => bucket.stat(self.key()).await?.map(Into::into),
            Store::Local => local::on_disk(&self.path, local::stat).await?,
        })
    }

    /// All but the folders come in byte order of their names, which in HDFS is signed.
    pub fn list(&self, links: Links) -> LocalBoxStream<'static, Result<Entry>> {
        let each = |entries: Vec<Entry>| stream::iter(entries).map(Ok);
        let path = self.path.clone();
        match &self.store {
            Store::Hdfs(fs) => stream::try_unfold(fs.listing(&self.on(fs)), move |listing| {
                let path = path.clone();
                async move {
                    let mut listing = listing?;
                    let Some(page) = listing.next_page().await? else { return Ok(None) };
                    // A file lists as itself, and would pass for a folder with one child.
                    if page.iter().any(|status| status.path.as_str() == path) {
                        bail!("it is no longer a directory");
                    }
                    Ok(Some((page.into_iter().map(Entry::from).collect(), Ok(listing))))
                }
            })
            .map_ok(each)
            .try_flatten()
            .boxed_local(),
            Store::Objects(bucket) => {
                bucket.list(self.key()).map_ok(Entry::from).err_into().boxed_local()
            }
            Store::Local => {
                let listing = async move {
                    local::on_disk(&path, move |path| local::list(path, links)).await
                };
                stream::once(listing).map_ok(each).try_flatten().boxed_local()
            }
        }
    }

    /// Makes a folder and any missing parents, with `mode` less the umask. It may exist already.
    pub async fn create_folder(&self, mode: u16) -> Result<()> {
        match &self.store {
            Store::Hdfs(fs) => Ok(fs.mkdir(&self.on(fs), mode, true).await?),
            Store::Objects(_) if self.key().is_empty() => Ok(()),
            Store::Objects(bucket) => Ok(bucket.create_folder(self.key()).await?),
            Store::Local => {
                local::on_disk(&self.path, move |path| local::create_folder(path, mode)).await
            }
        }
    }

    /// Deletes a file or a whole tree for good. It may be gone already.
    pub async fn remove(&self, kind: &Kind) -> Result<()> {
        match (&self.store, kind) {
            (Store::Hdfs(fs), _) => Ok(fs.delete(&self.on(fs), true).await.map(drop)?),
            (Store::Objects(bucket), Kind::Folder) => Ok(bucket.delete_folder(self.key()).await?),
            (Store::Objects(bucket), _) => Ok(bucket.delete(self.key()).await?),
            (Store::Local, _) => local::on_disk(&self.path, local::remove).await,
        }
    }

    /// Replaces any file at `target`, which is in the same store, in one step.
    pub async fn rename(&self, target: &Self) -> Result<()> {
        match &self.store {
            Store::Hdfs(fs) => Ok(fs.rename2(&self.on(fs), &target.on(fs), true).await?),
            Store::Objects(_) => bail!("objects cannot be renamed"),
            Store::Local => {
                let target = target.path.clone();
                local::on_disk(&self.path, |path| std::fs::rename(path, target)).await
            }
        }
    }

    pub async fn change(&self, changes: Changes) -> Result<()> {
        match &self.store {
            Store::Hdfs(fs) => Ok(changes.apply_in_hdfs(fs, &self.on(fs)).await?),
            Store::Local if changes != Changes::default() => {
                let apply = move |path: &_| changes.apply_locally(&std::fs::File::open(path)?);
                local::on_disk(&self.path, apply).await
            }
            Store::Local | Store::Objects(_) => Ok(()),
        }
    }

    /// Drops the parts of the large objects here that a killed process did not finish.
    pub async fn abort_uploads(&self) -> Result<()> {
        let Store::Objects(bucket) = &self.store else { return Ok(()) };
        Ok(bucket.abort_uploads(self.key()).await?)
    }

    /// Whether this path is `outer` or lies below it, if both are in one store.
    pub fn is_within(&self, outer: &Self) -> bool {
        let real = |location: &Self| match location.store {
            Store::Local => local::real_path(location.path.as_ref()),
            _ => location.path.clone().into(),
        };
        real(self).starts_with(real(outer))
    }
}

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.store.root(), self.path)
    }
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }
}

impl From<FileStatus> for Entry {
    fn from(status: FileStatus) -> Self {
        let is_file = status.kind == FileKind::File;
        Self {
            name: status.path.name().to_owned(),
            kind: match status.kind {
                FileKind::File => Kind::File,
                FileKind::Directory => Kind::Folder,
                FileKind::Symlink => Kind::Other("symbolic links in HDFS are unsupported".into()),
            },
            len: status.len,
            inode: Inode::from(&status),
            replication: is_file.then_some(status.replication),
            block_size: is_file.then_some(status.block_size),
            etag: None,
        }
    }
}

impl From<howdah_object_store::Entry> for Entry {
    fn from(object: howdah_object_store::Entry) -> Self {
        let times = Times { modified_ms: object.modified_ms, accessed_ms: object.modified_ms };
        Self {
            name: object.key.rsplit('/').next().unwrap_or_default().to_owned(),
            kind: if object.is_folder { Kind::Folder } else { Kind::File },
            len: object.len,
            inode: Inode { times, ..Inode::default() },
            etag: object.etag,
            ..Self::default()
        }
    }
}
