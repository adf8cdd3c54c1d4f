//! Removes gathered logs when they expire. The ResourceManager does this, since a node has no rights
//! of its own in HDFS.

use std::convert::Infallible;
use std::time::Duration;

use howdah_config::Configuration;
use howdah_hdfs_client::{ErrorKind, FileStatus, FileSystem, Path};
use howdah_host::{Clock, SystemClock};
use howdah_security::Credential;
use howdah_yarn_wire::ApplicationId;

const RETENTION: &str = "yarn.log-aggregation.retain-seconds";
const DEFAULT_RETENTION: Duration = Duration::from_hours(7 * 24);
const SECOND: Duration = Duration::from_secs(1);

pub struct Caretaker {
    hdfs: FileSystem,
    root: Path,
    /// `None` keeps them for ever.
    retention: Option<Duration>,
}

impl Caretaker {
    pub fn new(conf: &Configuration) -> std::io::Result<Self> {
        let retention = || match conf.trimmed(RETENTION).as_deref() {
            Some("-1") => Ok(None),
            _ => match conf.duration_or(RETENTION, DEFAULT_RETENTION, SECOND)? {
                Duration::ZERO => {
                    Err(howdah_config::Error::invalid(RETENTION, 0, "it must be positive"))
                }
                period => Ok(Some(period)),
            },
        };
        let root = super::root(conf).map_err(std::io::Error::other)?;
        let retention = retention().map_err(std::io::Error::other)?;
        Ok(Self { hdfs: FileSystem::for_path(conf, &root)?, root, retention })
    }

    pub async fn keep_tidying(&self) -> Infallible {
        let Some(retention) = self.retention else { return std::future::pending().await };
        let interval = (retention / 10).clamp(SECOND, Duration::from_hours(1));
        tokio::time::sleep(interval.min(Duration::from_mins(1))).await;
        loop {
            let users = match self.hdfs.list(&self.root).await {
                Ok(users) => users,
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                Err(error) => {
                    tracing::warn!("cannot look for expired logs: {error}");
                    Vec::new()
                }
            };
            for user in users.iter().filter(|entry| entry.is_dir()) {
                // One user's snapshot or permissions must not keep everyone's logs.
                if let Err(error) = self.sweep(user, retention).await {
                    tracing::warn!(folder = %user.path, "cannot remove expired logs: {error}");
                }
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn sweep(
        &self,
        user: &FileStatus,
        retention: Duration,
    ) -> howdah_hdfs_client::Result<()> {
        // A system token may delete anything. Under `simple` this process may be nobody special.
        let hdfs = match self.hdfs.credential().token() {
            Some(_) => self.hdfs.clone(),
            None => self.hdfs.as_caller(Credential::named(&*user.owner)),
        };
        let now_ms = SystemClock.wall_millis();
        let has_expired = |entry: &&FileStatus| {
            Duration::from_millis(now_ms.saturating_sub(entry.modified_ms)) >= retention
                && entry.is_dir()
                && entry.path.name().parse::<ApplicationId>().is_ok()
        };
        let mut listing = hdfs.listing(&user.path)?;
        while let Some(page) = listing.next_page().await? {
            for entry in page.iter().filter(has_expired) {
                hdfs.delete(&entry.path, true).await?;
            }
        }
        Ok(())
    }
}
