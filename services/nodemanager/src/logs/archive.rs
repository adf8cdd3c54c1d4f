//! Gathered logs in HDFS: `ROOT/USER/APPLICATION/NODE`, where only the user can read them.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use howdah_config::Configuration;
use howdah_hdfs_client::{CreateOptions, FileSystem, Path};
use howdah_rpc::RemoteError;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::{Excerpt, bundled, containers_in, files_in};
use crate::application::Application;
use crate::metrics::METRICS;
use crate::{Worker, blocking, walk};

const PARALLEL_UPLOADS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TRIES_WHILE_SHUTTING_DOWN: u32 = 3;

pub struct Archive {
    /// With no umask, and no rights.
    hdfs: FileSystem,
    root: Path,
    slots: Semaphore,
}

/// Moves the logs of the application's ended containers to HDFS. It tries until that is done, the
/// logs have expired on this disk, the application's token has ended, or the NodeManager has to stop.
pub async fn gather(worker: &Arc<Worker>, application: &Application) {
    if !worker.settings.logs.gather {
        return;
    }
    let (mut pause, mut last_tries) = (FIRST_PAUSE, TRIES_WHILE_SHUTTING_DOWN);
    while let Err(error) = try_to_gather(worker, application).await {
        METRICS.log_gatherings.with_label_values(&["failed"]).inc();
        let cause = error.downcast_ref::<howdah_hdfs_client::Error>();
        if cause.is_some_and(|cause| cause.class() == Some(RemoteError::INVALID_TOKEN)) {
            return tracing::warn!(application = %application.id, "logs stay on this node: {error:#}");
        }
        tracing::warn!(application = %application.id, "cannot move logs to HDFS yet: {error:#}");
        if !worker.shutting_down.is_cancelled() {
            worker.shutting_down.run_until_cancelled(sleep(pause)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            continue;
        }
        last_tries -= 1;
        if last_tries == 0 {
            return;
        }
        sleep(FIRST_PAUSE).await;
    }
}

async fn try_to_gather(worker: &Arc<Worker>, application: &Application) -> Result<()> {
    let _slot = worker.archive.slots.acquire().await?;
    let (folder, lister) = (worker.folders.application_logs(application.id), worker.clone());
    let (containers, mut excerpts) = blocking(move || {
        let mut containers = containers_in(&folder);
        // The application may be back on this node already.
        containers.retain(|&(id, _)| !lister.ledger.lock().is_running(id));
        let mut excerpts = Vec::new();
        for &(container, ref logs) in &containers {
            excerpts.extend(files_in(logs).into_iter().map(|file| Excerpt {
                container,
                file,
                limit: 0,
            }));
        }
        (containers, excerpts)
    })
    .await;
    if !excerpts.is_empty() {
        let lengths = excerpts.iter().map(|excerpt| excerpt.file.length).collect();
        let limit = fair_limit(lengths, worker.settings.logs.max_gathered_bytes);
        excerpts.iter_mut().for_each(|excerpt| excerpt.limit = limit);
        worker.archive.store(worker, application, excerpts).await?;
        METRICS.log_gatherings.with_label_values(&["succeeded"]).inc();
    }
    blocking(move || containers.iter().for_each(|(_, logs)| walk::remove_tree(logs))).await;
    Ok(())
}

/// The most that each log may keep if all are to fit: short ones stay whole, and long ones share the rest.
fn fair_limit(mut lengths: Vec<u64>, mut total: u64) -> u64 {
    lengths.sort_unstable();
    for (index, &length) in lengths.iter().enumerate() {
        let share = total / (lengths.len() - index) as u64;
        if length > share {
            return share;
        }
        total -= length;
    }
    u64::MAX
}

impl Archive {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let root = howdah_yarn_client::logs::root(conf)?;
        let mut conf = conf.clone();
        conf.set("fs.permissions.umask-mode", "000");
        let hdfs = FileSystem::for_path(&conf, &root)?;
        Ok(Self { hdfs, root, slots: Semaphore::new(PARALLEL_UPLOADS) })
    }

    async fn store(
        &self,
        worker: &Worker,
        application: &Application,
        excerpts: Vec<Excerpt>,
    ) -> Result<()> {
        let hdfs = self.hdfs.as_caller(application.credential()?);
        let folder = self.private_folder(&hdfs).await?.join(&application.id.to_string());
        hdfs.mkdir(&folder, 0o700, false).await?;
        let node = &worker.settings.node.id;
        let name = format!(
            "{}_{}_{:08x}",
            node.host.replace([':', '/'], "-"),
            node.port,
            rand::random::<u32>()
        );
        // Readers pass over hidden files, so they see all of it or none.
        let (aside, target) = (folder.join(&format!(".{name}")), folder.join(&name));
        let write = async {
            let options =
                CreateOptions { mode: 0o600, create_parents: false, ..CreateOptions::default() };
            let mut writer = hdfs.create(&aside, &options).await?;
            let mut frames = pin!(bundled(node.clone(), excerpts));
            while let Some(frame) = frames.try_next().await? {
                writer.write_bytes(frame).await?;
            }
            writer.close().await?;
            anyhow::Ok(hdfs.rename2(&aside, &target, false).await?)
        };
        let outcome = write.await;
        if outcome.is_err() {
            // What this cannot remove expires with the rest.
            let _ = hdfs.delete(&aside, false).await;
        }
        outcome
    }

    /// The folder of `hdfs`'s user. The ResourceManager makes it or, under `simple`, lets anyone do so.
    async fn private_folder(&self, hdfs: &FileSystem) -> Result<Path> {
        let folder = self.root.join(hdfs.user());
        let status = match hdfs.try_status(&folder).await? {
            Some(status) => status,
            None => {
                hdfs.mkdir(&folder, 0o700, false).await?;
                hdfs.status(&folder).await?
            }
        };
        ensure!(status.owner == hdfs.user(), "{folder} belongs to {}", status.owner);
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_logs_share_what_short_ones_leave() {
        assert_eq!(fair_limit(vec![10, 0, 90], 100), u64::MAX);
        assert_eq!(fair_limit(vec![500, 10, 0, 900], 100), 45);
        assert_eq!(fair_limit(vec![500], 0), 0);
    }
}
