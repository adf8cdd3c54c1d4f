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
use crate::store::{Kind, Links, Location, Store};

pub const PREFIX: &str = ".distcp.tmp.";

pub struct Workspace {
    pub name: String,
    folder: Location,
    pub drafts: Location,
    made_target: bool,
}

impl Workspace {
    pub fn new(root: &Location, fingerprint: &str, made_target: bool) -> Self {
        let name = format!("{PREFIX}{fingerprint}{}", if made_target { ".new" } else { "" });
        let folder = root.child(&name);
        Self { name, drafts: folder.child(&unique_name()), folder, made_target }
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
            self.folder.create_folder(0o777).await?;
            self.drafts.create_folder(0o700).await
        };
        opening.await.with_context(|| format!("cannot write in {}", self.folder.parent()))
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
        let has_news = self.made_target || matches!(self.folder.store, Store::Objects(_));
        if !has_news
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

pub fn unique_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
