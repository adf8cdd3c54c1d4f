//! The state in HDFS: one file for each thing, written aside and renamed into place.
//!
//! Every path leads through the seat's folder, and nothing here creates that folder. So once a
//! successor has renamed it, every write fails.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use futures::StreamExt;
use howdah_hdfs_client::{CreateOptions, FileSystem, Path, Result, XAttrMode};
use howdah_yarn_client::control::Backoff;
use howdah_yarn_wire::ApplicationId;

use crate::cluster::Stored;
use crate::record::{Opaque, Record, Roster, Sealed};

const ASIDE_SUFFIX: &str = ".new";
const EXTRA_PREFIX: &str = "extra-";
const ROSTER: &str = "nodes";
/// An attribute of the folder, so that a ResourceManager can start before any DataNode has.
const TOKEN_KEY: &str = "user.token-key";
const TOKEN_KEY_BYTES: usize = 32;
const PARALLEL_READS: usize = 16;
/// After a restart of the whole cluster, how long the DataNodes get to bring a record back.
const READ_PATIENCE: Duration = Duration::from_secs(120);
/// The roster only shortens the recovery, so it is not worth a long wait.
const ROSTER_PATIENCE: Duration = Duration::from_secs(3);

pub struct Store {
    hdfs: FileSystem,
    folder: Path,
}

impl Store {
    pub fn new(hdfs: FileSystem, folder: Path) -> Self {
        Self { hdfs, folder }
    }

    /// Returns the cluster's state and the extra records. It waits for as long as HDFS is away. A
    /// lost or damaged file costs only what it holds.
    pub async fn load(&self, epoch: u32) -> (Stored, BTreeMap<String, Bytes>) {
        let mut backoff = Backoff::default();
        let (files, token_key) = loop {
            match tokio::try_join!(self.hdfs.list(&self.folder), self.token_key()) {
                Ok(found) => break found,
                Err(error) => tracing::warn!(folder = %self.folder, "waiting for HDFS: {error}"),
            }
            backoff.pause().await;
        };
        let (mut applications, mut extras, mut has_roster) = (Vec::new(), Vec::new(), false);
        for name in files.iter().map(|file| file.path.name()) {
            if name.ends_with(ASIDE_SUFFIX) {
                // A save that was cut short, so nobody has heard of what it holds.
                self.discard(name).await;
            } else if name.starts_with(EXTRA_PREFIX) {
                extras.push(name.to_owned());
            } else if name.parse::<ApplicationId>().is_ok() {
                applications.push(name.to_owned());
            }
            has_roster |= name == ROSTER;
        }
        let deadline = Instant::now() + READ_PATIENCE;
        let records = self.read_all::<Record>(applications, deadline).await.into_iter();
        // A copy under another name must not pass for the application's own record.
        let records = records.filter(|(name, record)| *name == record.id().to_string());
        let records: Vec<_> = records.map(|(_, record)| record).collect();
        let extras = self.read_all::<Opaque>(extras, deadline).await.into_iter();
        let extras = extras.map(|(name, extra)| (name[EXTRA_PREFIX.len()..].into(), extra.bytes));
        let mut roster = None;
        if has_roster && records.iter().any(|record| !record.report.state().is_final()) {
            let read = tokio::time::timeout(ROSTER_PATIENCE, self.read(ROSTER, deadline)).await;
            roster = read.ok().and_then(anyhow::Result::ok);
        }
        (Stored { epoch, token_key, records, roster }, extras.collect())
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        self.write(&record.id().to_string(), record.seal()).await
    }

    pub async fn remove(&self, id: ApplicationId) {
        self.discard(&id.to_string()).await;
    }

    pub async fn save_roster(&self, roster: &Roster) -> Result<()> {
        self.write(ROSTER, roster.seal()).await
    }

    pub async fn save_extra(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.write(&format!("{EXTRA_PREFIX}{name}"), Opaque { bytes }.seal()).await
    }

    pub async fn remove_extra(&self, name: &str) -> Result<()> {
        let path = self.folder.join(&format!("{EXTRA_PREFIX}{name}"));
        if !self.hdfs.delete(&path, false).await? {
            // Finding nothing to delete is a success only while the folder is there.
            self.hdfs.status(&self.folder).await?;
        }
        Ok(())
    }

    /// Whether HDFS says that a successor has taken the folder.
    pub async fn is_fenced(&self) -> bool {
        matches!(self.hdfs.exists(&self.folder).await, Ok(false))
    }

    /// Durable on return.
    async fn write(&self, name: &str, sealed: Vec<u8>) -> Result<()> {
        let aside = self.folder.join(&format!("{name}{ASIDE_SUFFIX}"));
        let options = CreateOptions {
            overwrite: true,
            create_parents: false,
            mode: 0o600,
            ..CreateOptions::default()
        };
        self.hdfs.write(&aside, sealed, &options).await?;
        self.hdfs.rename2(&aside, &self.folder.join(name), true).await
    }

    /// Made by the first ResourceManager, and kept by all that follow.
    async fn token_key(&self) -> Result<Bytes> {
        let attributes = self.hdfs.xattrs(&self.folder, &[]).await?;
        if let Some(attribute) = attributes.into_iter().find(|found| found.name == TOKEN_KEY) {
            match Opaque::unseal(&attribute.value.unwrap_or_default()) {
                Ok(key) => return Ok(key.bytes),
                Err(error) => tracing::error!("replacing a token key that cannot be read: {error}"),
            }
        }
        let key = Opaque { bytes: rand::random::<[u8; TOKEN_KEY_BYTES]>().to_vec().into() };
        let sealed = Some(key.seal().into());
        self.hdfs.set_xattr(&self.folder, TOKEN_KEY, sealed, XAttrMode::CreateOrReplace).await?;
        Ok(key.bytes)
    }

    async fn read_all<T: Sealed>(&self, names: Vec<String>, deadline: Instant) -> Vec<(String, T)> {
        let reads = futures::stream::iter(names).map(|name| async move {
            let skip = |error| tracing::error!(name, "skipping a record: {error:#}");
            let contents = self.read(&name, deadline).await.map_err(skip).ok()?;
            Some((name, contents))
        });
        reads.buffer_unordered(PARALLEL_READS).filter_map(std::future::ready).collect().await
    }

    async fn read<T: Sealed>(&self, name: &str, deadline: Instant) -> anyhow::Result<T> {
        let (path, mut backoff) = (self.folder.join(name), Backoff::default());
        let bytes = loop {
            match self.hdfs.read(&path).await {
                Err(_) if Instant::now() < deadline => backoff.pause().await,
                result => break result?,
            }
        };
        T::unseal(&bytes).context("it cannot be read")
    }

    /// A file that stays is met again at the next start.
    async fn discard(&self, name: &str) {
        if let Err(error) = self.hdfs.delete(&self.folder.join(name), false).await {
            tracing::warn!(name, "cannot remove a record: {error}");
        }
    }
}
