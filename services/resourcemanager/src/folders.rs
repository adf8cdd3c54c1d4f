//! The folders in HDFS that hold a folder for each user: staging, job history, logs and homes.
//!
//! If users made their own, one could make another's first, and then read or replace what is put in
//! it. So where users are authenticated, the ResourceManager makes them before a job begins.

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{ErrorKind, FileSystem, Path};
use howdah_yarn_client::control::Backoff;
use howdah_yarn_client::logs;

/// Like `/tmp`.
const SHARED: u16 = 0o1777;
const CLOSED: u16 = 0o755;
const PRIVATE: u16 = 0o700;
/// Those whom a user names on a folder inside can reach that folder.
const PASSABLE: u16 = 0o711;
const WRITABLE_BY_OTHERS: u16 = 0o022;
/// Enough to set a stranger's folder aside and make the right one, three times.
const MAX_STEPS: usize = 7;

pub struct Folders {
    roots: Vec<Root>,
    hdfs: FileSystem,
    is_enforced: bool,
}

struct Root {
    hdfs: FileSystem,
    path: Path,
    mode: u16,
    user_mode: u16,
}

impl Folders {
    pub fn new(conf: &Configuration, is_enforced: bool) -> Result<Self> {
        let root = |path: Path, mode, user_mode| {
            anyhow::Ok(Root { hdfs: FileSystem::for_path(conf, &path)?, path, mode, user_mode })
        };
        let mode = if is_enforced { CLOSED } else { SHARED };
        let mut roots = vec![
            root(Path::new(&howdah_job_history::folder(conf))?, mode, PRIVATE)?,
            root(logs::root(conf)?, mode, PASSABLE)?,
        ];
        if let Some(staging) = conf.trimmed(keys::JOB_STAGING_DIR) {
            // Java's client makes its folder here before its first call to the ResourceManager.
            roots.push(root(Path::new(&staging)?, SHARED, PRIVATE)?);
        }
        Ok(Self { roots, hdfs: FileSystem::new(conf)?, is_enforced })
    }

    /// Makes the roots, and waits for as long as that takes.
    pub async fn prepare(&self) {
        let (mut backoff, mut has_complained) = (Backoff::default(), false);
        while let Err(error) = try_join_all(self.roots.iter().map(Root::prepare)).await {
            if !std::mem::replace(&mut has_complained, true) {
                tracing::warn!("cannot make the folders that jobs share yet: {error:#}");
            }
            backoff.pause().await;
        }
    }

    /// Sees to it that each of the user's folders exists, and is that user's.
    pub async fn provide(&self, user: &str) -> Result<()> {
        if self.is_enforced {
            let folders = try_join_all(self.roots.iter().map(|root| root.provide(user)));
            let provided = tokio::try_join!(folders, self.provide_home(user));
            provided.with_context(|| format!("cannot make the folders for the jobs of {user}"))?;
        }
        Ok(())
    }

    /// Spark and mrjob stage their files there. One that exists is not ours to change.
    async fn provide_home(&self, user: &str) -> Result<()> {
        let homes = Path::new("/user")?;
        if !self.hdfs.exists(&homes.join(user)).await? {
            self.hdfs.mkdirs(&homes).await?;
            make_for(&self.hdfs, &homes, user, PRIVATE).await?;
        }
        Ok(())
    }
}

impl Root {
    async fn prepare(&self) -> Result<()> {
        let Self { hdfs, path, mode, .. } = self;
        match hdfs.try_status(path).await? {
            None => hdfs.mkdirs(path).await?,
            // It was made under `simple`, or by a user who came first.
            Some(found)
                if *mode == CLOSED && (found.mode != CLOSED || found.owner != hdfs.user()) =>
            {
                hdfs.set_owner(path, Some(hdfs.user()), None).await?;
                if found.has_acl {
                    hdfs.remove_acl(path).await?;
                }
            }
            Some(_) => return Ok(()),
        }
        Ok(hdfs.set_permission(path, *mode).await?)
    }

    /// It looks again after each step, since a stranger may have come in between.
    async fn provide(&self, user: &str) -> Result<()> {
        let (hdfs, folder) = (&self.hdfs, self.path.join(user));
        for _ in 0..MAX_STEPS {
            let Some(found) = hdfs.try_status(&folder).await? else {
                self.prepare().await?;
                make_for(hdfs, &self.path, user, self.user_mode).await?;
                continue;
            };
            if !found.is_dir() || found.owner != user {
                let aside = unguessable(&self.path, "displaced");
                tracing::warn!(%folder, owner = found.owner, %aside, "moving a stranger's folder");
                hdfs.rename(&folder, &aside).await?;
            } else if found.mode & WRITABLE_BY_OTHERS != 0 {
                hdfs.set_permission(&folder, self.user_mode).await?;
            } else {
                return Ok(());
            }
        }
        bail!("somebody keeps changing {folder}")
    }
}

/// Makes `parent/user`, unless somebody else is first. It is built aside, so that what is handed over
/// is never a folder that the user has moved there.
async fn make_for(hdfs: &FileSystem, parent: &Path, user: &str, mode: u16) -> Result<()> {
    let aside = unguessable(parent, "new");
    hdfs.mkdir(&aside, mode, false).await?;
    hdfs.set_owner(&aside, Some(user), None).await?;
    let Err(error) = hdfs.rename2(&aside, &parent.join(user), false).await else { return Ok(()) };
    hdfs.delete(&aside, false).await?;
    if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error.into()) }
}

fn unguessable(parent: &Path, what: &str) -> Path {
    parent.join(&format!(".{what}-{:016x}", rand::random::<u64>()))
}
