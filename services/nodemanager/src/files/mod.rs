//! The files that a launch lists, which Hadoop calls local resources.
//!
//! Each is fetched once for an application, with its own token. `source` reads it, `tree` writes
//! it within limits, `unpack` knows the kinds of archive, and `cache` shares public ones.

mod cache;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod unpack;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;
use howdah_yarn_wire::{LocalFile, Unpack};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::cache::{Cache, Lease};
use self::source::{Content, Opened, Source};
use self::tree::Tree;
use crate::application::Application;
use crate::blocking;
use crate::folders::{FILE_CACHE, Folders};
use crate::metrics::METRICS;
use crate::sandbox::Policy;
use crate::settings::{Settings, Space};
use crate::walk::remove_tree;

const PARALLEL_PER_APPLICATION: usize = 8;
const PARALLEL_PER_NODE: usize = 64;

/// All that decides what a copy holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Version {
    path: String,
    modified_ms: Option<u64>,
    unpack: Unpack,
    pattern: Option<String>,
}

impl From<&LocalFile> for Version {
    fn from(file: &LocalFile) -> Self {
        let LocalFile { path, modified_ms, pattern, .. } = file.clone();
        Self { path, modified_ms, unpack: file.unpack(), pattern }
    }
}

#[derive(Clone, Debug)]
struct Copy {
    /// Holds nothing else.
    folder: PathBuf,
    path: PathBuf,
    bytes: u64,
}

/// A copy's path and, if it is in the cache, what keeps it there.
type Held = (PathBuf, Option<Lease>);

/// One application's files.
pub struct Files {
    /// HDFS as the user.
    hdfs: OnceLock<FileSystem>,
    held: Mutex<HashMap<Version, Arc<OnceCell<Held>>>>,
    slots: Semaphore,
    fetches: TaskTracker,
    cancelled: CancellationToken,
}

impl Default for Files {
    fn default() -> Self {
        Self {
            hdfs: OnceLock::new(),
            held: Mutex::default(),
            slots: Semaphore::new(PARALLEL_PER_APPLICATION),
            fetches: TaskTracker::new(),
            cancelled: CancellationToken::new(),
        }
    }
}

impl Files {
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// The size of the cached files that these keep on the node.
    pub fn public_bytes(&self) -> u64 {
        let held = self.held.lock();
        held.values().filter_map(|cell| Some(cell.get()?.1.as_ref()?.get()?.bytes)).sum()
    }

    /// Returns when nothing more is being written, and the cache may drop what these used.
    pub async fn release(&self) {
        self.fetches.close();
        self.fetches.wait().await;
        self.held.lock().clear();
    }
}

pub struct Fetcher {
    conf: Configuration,
    hdfs: FileSystem,
    space: Space,
    policy: Arc<Policy>,
    cache: Cache,
    cache_folders: Vec<PathBuf>,
    copies_begun: AtomicUsize,
    slots: Semaphore,
}

impl Fetcher {
    pub fn new(conf: &Configuration, settings: &Settings, folders: &Folders) -> Result<Self> {
        Ok(Self {
            conf: conf.clone(),
            hdfs: FileSystem::new(conf)?,
            space: settings.space,
            policy: settings.policy.clone(),
            cache: Cache::default(),
            cache_folders: folders.caches(),
            copies_begun: AtomicUsize::new(0),
            slots: Semaphore::new(PARALLEL_PER_NODE),
        })
    }

    /// The local copy of `file`. It lasts until the application's files are released.
    pub async fn fetch(
        self: &Arc<Self>,
        application: &Arc<Application>,
        file: &LocalFile,
    ) -> Result<PathBuf> {
        let cell = application.files.held.lock().entry(file.into()).or_default().clone();
        if let Some((path, _)) = cell.get() {
            return Ok(path.clone());
        }
        let (fetcher, owner, wanted) = (self.clone(), application.clone(), file.clone());
        // In a task of its own, so that stopping one container does not waste what others wait for.
        let fetch = application.files.fetches.spawn(async move {
            let held = cell.get_or_try_init(|| fetcher.obtain(&owner, &wanted)).await;
            held.map(|(path, _)| path.clone())
        });
        fetch.await?.with_context(|| format!("cannot fetch {}", file.path))
    }

    /// Drops the public files that were used longest ago, down to the cache's size.
    pub fn trim_cache(&self) {
        self.cache.trim(self.space.cache_bytes);
    }

    /// Drops all public files that no application uses, and gives the size of the rest.
    pub fn empty_cache(&self) -> u64 {
        self.cache.trim(0)
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.bytes()
    }

    async fn obtain(self: &Arc<Self>, application: &Application, file: &LocalFile) -> Result<Held> {
        let files = &application.files;
        let _slot = files.slots.acquire().await?;
        let source = self.source(application, &file.path)?;
        // Also for a file in the cache: this is what checks the user's rights.
        let opened = open(&source, &files.cancelled).await?;
        if let Some(expected) = file.modified_ms.filter(|&time| time != opened.modified_ms) {
            let found = opened.modified_ms;
            bail!(
                "it has changed since the application was submitted (modified at {found}, not {expected})"
            );
        }
        ensure!(
            !file.public || opened.is_public,
            "it is marked public, but not everyone may read it"
        );
        let Some(identity) = opened.identity.filter(|_| file.public) else {
            let parents: Vec<_> =
                application.folders.iter().map(|folder| folder.join(FILE_CACHE)).collect();
            return Ok((self.copy(opened, file, &parents, files).await?.path, None));
        };
        let lease = self.cache.lease(file.into(), identity);
        if lease.initialized() {
            METRICS.cache_hits.inc();
        }
        let copy = lease.get_or_try_init(|| self.copy(opened, file, &self.cache_folders, files));
        let path = copy.await?.path.clone();
        let fetcher = self.clone();
        blocking(move || fetcher.trim_cache()).await;
        Ok((path, Some(lease)))
    }

    fn source(&self, application: &Application, path: &str) -> Result<Source> {
        let path = howdah_hdfs_client::Path::new(path)?;
        if path.scheme() == Some("file") {
            return Ok(Source::Local(path.as_str().into(), self.policy.clone()));
        }
        let credential = application.credential()?;
        let hdfs = match self.hdfs.qualify(&path) {
            Ok(_) => application.files.hdfs.get_or_init(|| self.hdfs.as_caller(credential)).clone(),
            Err(_) => FileSystem::for_path(&self.conf, &path)?.as_caller(credential),
        };
        Ok(Source::Hdfs(hdfs, path))
    }

    /// Makes a copy in a new folder below one of `parents`. A failure leaves nothing behind.
    async fn copy(
        &self,
        opened: Opened,
        file: &LocalFile,
        parents: &[PathBuf],
        files: &Files,
    ) -> Result<Copy> {
        let _slot = self.slots.acquire().await?;
        let number = self.copies_begun.fetch_add(1, Ordering::Relaxed);
        let folder = parents[number % parents.len()].join(number.to_string());
        let (version, space, cancelled) =
            (Version::from(file), self.space, files.cancelled.clone());
        blocking(move || {
            let write = || {
                let mut tree = Tree::create(&folder, space, cancelled.clone())?;
                let name = PathBuf::from(&opened.name);
                match opened.content {
                    Content::File(mut bytes) => {
                        unpack::write(&mut tree, &name, &mut bytes, &version)?
                    }
                    folder => write_all(&mut tree, &name, folder, &cancelled)?,
                }
                Ok(Copy { path: folder.join(name), folder: folder.clone(), bytes: tree.finish()? })
            };
            write().inspect_err(|_| remove_tree(&folder))
        })
        .await
    }
}

async fn open(source: &Source, cancelled: &CancellationToken) -> Result<Opened> {
    cancelled.run_until_cancelled(source.open()).await.context("the application has ended")?
}

/// Copies a file, or a folder with all that is in it. It blocks.
fn write_all(
    tree: &mut Tree,
    name: &Path,
    content: Content,
    cancelled: &CancellationToken,
) -> Result<()> {
    let children = match content {
        Content::File(mut bytes) => return tree.add_file(name, &mut bytes).map(drop),
        Content::Folder(children) => children,
    };
    tree.add_folder(name)?;
    for child in children {
        let opened = Handle::current().block_on(open(&child, cancelled))?;
        write_all(tree, &name.join(&opened.name), opened.content, cancelled)?;
    }
    Ok(())
}
