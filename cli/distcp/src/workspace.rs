//! The hidden folder in the target where files are drafted.
//!
//! ```text
//! .distcp.tmp.FINGERPRINT[.new]/   the same for each run of a command, so that the next one finds it
//!     RUN/                         this run's drafts, which only its user can see
//! ```
//!
//! `.new` says that the command made the target. Without that, a second run of `distcp /a /b`
//! would see that `/b` exists, and begin again in `/b/a`.

use anyhow::{Context, Result};
use futures::TryStreamExt;

use crate::report;
use crate::store::{Kind, Links, Location, OPEN_FOLDER, PRIVATE_FOLDER, Store};

pub const PREFIX: &str = ".distcp.tmp.";

pub struct Workspace {
    pub name: String,
    folder: Location,
    pub drafts: Location,
    /// The mode with which the command makes the target, if it does.
    new_target_mode: Option<u16>,
}

impl Workspace {
    pub fn new(root: &Location, fingerprint: &str, new_target_mode: Option<u16>) -> Self {
        let name = format!("{PREFIX}{fingerprint}{}", new_target_mode.map_or("", |_| ".new"));
        let folder = root.child(&name);
        Self { name, drafts: folder.child(&unique_name()), folder, new_target_mode }
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.folder.stat().await?.is_some())
    }

    /// Clears away what earlier runs left of their copies to `target`.
    pub async fn open(&self, target: &Location) -> Result<()> {
        let opening = async {
            if self.exists().await? {
                report::info("Resuming after an earlier run that did not finish");
                let leftovers: Vec<_> = self.folder.list(Links::Stop).try_collect().await?;
                for entry in leftovers {
                    self.folder.child(&entry.name).remove(&entry.kind).await?;
                }
                abort_uploads(target).await;
            }
            self.create().await?;
            self.drafts.create_folder(PRIVATE_FOLDER).await
        };
        opening.await.with_context(|| format!("cannot write in {}", self.folder.parent()))
    }

    /// One call makes both a new target and this record of it.
    async fn create(&self) -> Result<()> {
        let mode = self.new_target_mode.unwrap_or(OPEN_FOLDER);
        if mode != OPEN_FOLDER {
            self.folder.parent().parent().create_folder(OPEN_FOLDER).await?;
        }
        self.folder.create_folder(mode).await
    }

    /// One cluster or bucket may have several names, but no other has this run's folder.
    pub async fn is_seen_from(&self, store: &Store) -> bool {
        store.at(&self.drafts.path).stat().await.is_ok_and(|entry| entry.is_some())
    }

    pub async fn remove(&self) -> Result<()> {
        self.folder
            .remove(&Kind::Folder)
            .await
            .with_context(|| format!("cannot delete {}", self.folder))
    }

    /// After a failure. It keeps what the next run needs, or has made since.
    pub async fn abandon(&self) -> Result<()> {
        self.drafts.remove(&Kind::Folder).await?;
        if self.new_target_mode.is_some() {
            // The last step of a run comes after this folder is removed, and can fail too.
            return self.create().await;
        }
        if !matches!(self.folder.store, Store::Objects(_))
            && self.exists().await?
            && self.folder.list(Links::Stop).try_next().await?.is_none()
        {
            self.remove().await?;
        }
        Ok(())
    }
}

/// A user may be allowed to write objects and not to list uploads.
pub async fn abort_uploads(target: &Location) {
    if let Err(error) = target.abort_uploads().await {
        report::warn(format!("cannot drop the unfinished uploads in {target}: {error:#}"));
    }
}

/// A name beside `target` for a draft that must inherit from that folder. It moves to `drafts` at
/// once, and the next run knows one that did not by the workspace's name.
pub fn birthplace(target: &Location, drafts: &Location) -> Location {
    target.parent().child(&format!("{}.{}", drafts.parent().name(), unique_name()))
}

pub fn unique_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
