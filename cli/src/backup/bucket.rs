//! Backups in an object store: one object, or a folder of them named `TIME-CLUSTER.backup`.

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use howdah_admin::control;
use howdah_config::Configuration;
use howdah_namenode::{Summary, describe_backup};
use howdah_object_store::{Bucket, ObjectReader, ObjectUrl, is_url};
use tokio::runtime::Runtime;

use super::{check_is_successor, download};

/// `None` for a local file.
pub fn url(file: &Path) -> Result<Option<ObjectUrl>> {
    Ok(file.to_str().filter(|text| is_url(text)).map(ObjectUrl::parse).transpose()?)
}

/// With `keep`, `url` is a folder.
pub async fn run(
    conf: &Configuration,
    url: &ObjectUrl,
    keep: Option<NonZeroUsize>,
    force: bool,
) -> Result<()> {
    let object = if keep.is_some() { new_name(conf, url).await? } else { url.clone() };
    let saved = save(conf, &object, force).await;
    let summary = saved.with_context(|| format!("nothing was saved to {object}"))?;
    writeln!(io::stdout(), "Saved {summary} as {object}")?;
    let Some(keep) = keep else { return Ok(()) };
    prune(conf, url, &summary.cluster_id, keep.get()).await.context("cannot delete older backups")
}

/// The object keeps its old contents until the new ones are checked.
async fn save(conf: &Configuration, url: &ObjectUrl, force: bool) -> Result<Summary> {
    let (bucket, nameservice) = (Bucket::open(conf, url)?, control(conf).await?);
    let status = nameservice.status().await?;
    if let Some(old) = bucket.stat(url.key()).await? {
        ensure!(!old.is_folder, "it is a folder; name an object, or give --keep");
        if !force && old.len > 0 {
            let mut old = bucket.open_object(url.key()).await?;
            old.expect_end(0);
            let old = tokio::task::spawn_blocking(|| describe_backup(old)).await?;
            check_is_successor(old, &status.cluster_id, status.rolled_back)?;
        }
    }
    let mut upload = bucket.upload(url.key())?;
    // Begun here, so that it can be aborted while another thread writes to it.
    let id = upload.begin().await?;
    let saving = async {
        let (summary, writer) = download(&nameservice, upload.blocking()).await?;
        writer.into_upload().finish().await?;
        Ok(summary)
    };
    let saved = tokio::select! {
        saved = saving => saved,
        () = howdah_telemetry::shutdown_signal() => Err(anyhow::anyhow!("interrupted")),
    };
    if saved.is_err() {
        // The first error is the one to tell of.
        _ = bucket.abort(&id).await;
    }
    saved
}

/// A name in `folder` for a backup that is taken now.
async fn new_name(conf: &Configuration, folder: &ObjectUrl) -> Result<ObjectUrl> {
    let cluster = control(conf).await?.status().await?.cluster_id;
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    Ok(folder.join(&format!("{time}-{cluster}.backup")))
}

/// Only backups of `cluster` go, so one that came up empty erases none of the last one's.
async fn prune(conf: &Configuration, folder: &ObjectUrl, cluster: &str, keep: usize) -> Result<()> {
    let bucket = Bucket::open(conf, folder)?;
    let backups = backups_in(&bucket, folder).await?;
    for key in backups.iter().filter(|key| cluster_of(key) == Some(cluster)).rev().skip(keep) {
        bucket.delete(key).await?;
    }
    Ok(())
}

/// The object, or the newest backup in the folder.
pub fn open(conf: &Configuration, url: &ObjectUrl) -> Result<impl Read + Send + use<>> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let object = runtime.block_on(async {
        let bucket = Bucket::open(conf, url)?;
        let key = match bucket.stat(url.key()).await? {
            Some(entry) if entry.is_folder => newest(&bucket, url).await?,
            _ => url.key().to_owned(),
        };
        anyhow::Ok(bucket.open_object(&key).await?)
    })?;
    Ok(Download { object, _runtime: runtime })
}

/// Of several namespaces the newest may be that of a cluster that came up empty, so then the user must choose.
async fn newest(bucket: &Bucket, folder: &ObjectUrl) -> Result<String> {
    let mut backups = backups_in(bucket, folder).await?;
    let newest = backups.pop().with_context(|| format!("there is no backup in {folder}"))?;
    if backups.iter().any(|key| cluster_of(key) != cluster_of(&newest)) {
        bail!("{folder} has backups of several namespaces: name one of them");
    }
    Ok(newest)
}

/// Their keys, oldest first.
async fn backups_in(bucket: &Bucket, folder: &ObjectUrl) -> Result<Vec<String>> {
    let entries: Vec<_> = bucket.list(folder.key()).try_collect().await?;
    let files = entries.into_iter().filter(|entry| !entry.is_folder).map(|entry| entry.key);
    let mut keys: Vec<_> = files.filter(|key| cluster_of(key).is_some()).collect();
    keys.sort();
    Ok(keys)
}

/// `None` unless [`new_name`] made the name.
fn cluster_of(key: &str) -> Option<&str> {
    let (time, cluster) = key.rsplit('/').next()?.strip_suffix(".backup")?.split_once("Z-")?;
    jiff::civil::DateTime::strptime("%Y%m%dT%H%M%S", time).is_ok().then_some(cluster)
}

struct Download {
    object: ObjectReader,
    _runtime: Runtime,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.object.read(buffer)
    }
}
