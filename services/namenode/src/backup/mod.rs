//! Backups of the namespace: every record of the store at one moment, and no block data.
//!
//! `format` is the file, and `save` streams one from the active. This module reads one back.

mod format;
mod save;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use howdah_config::Configuration;
use howdah_host::{Disk, RealDisk};

use self::format::Decoder;
pub use self::format::Summary;
pub use self::save::service;
use crate::consensus;
use crate::namespace::is_token_record;
use crate::settings::Settings;

/// Reads only the beginning of a backup.
pub fn describe_backup(backup: impl Read) -> io::Result<Summary> {
    Ok(Decoder::open(backup)?.0)
}

/// Reads a whole backup, and fails unless all of it is there and undamaged.
pub fn verify_backup(backup: impl Read) -> io::Result<Summary> {
    let (summary, mut records) = Decoder::open(backup)?;
    records.try_for_each(|record| record.map(drop))?;
    Ok(summary)
}

/// Fills the empty folder of voter 0, which must not be running. An error leaves it empty.
pub fn restore(conf: &Configuration, backup: impl Read) -> Result<Summary> {
    let settings = Settings::offline(conf)?;
    let (summary, records) = Decoder::open(backup)?;
    RealDisk.create_dir_all(&settings.folder)?;
    let _lock = RealDisk.lock(&settings.folder)?;
    consensus::seed(Arc::new(RealDisk), &settings, without_tokens(records))?;
    Ok(summary)
}

/// Fills a locked folder from the backup that the settings name, if they name one.
pub fn restore_if_empty(disk: Arc<dyn Disk>, settings: &Settings) -> Result<()> {
    let Some(path) = &settings.restore_from else { return Ok(()) };
    let restore = || {
        let (summary, records) = Decoder::open(BufReader::new(File::open(path)?))?;
        consensus::seed(disk, settings, without_tokens(records))?;
        tracing::warn!(backup = %path.display(), "restored {summary}");
        anyhow::Ok(())
    };
    restore().with_context(|| format!("cannot restore from {}", path.display()))
}

/// Any of them may have been revoked since the backup, so none comes back.
fn without_tokens(
    records: impl Iterator<Item = io::Result<(Bytes, Bytes)>>,
) -> impl Iterator<Item = io::Result<(Bytes, Bytes)>> {
    records.filter(|record| !record.as_ref().is_ok_and(|(key, _)| is_token_record(key)))
}

/// Whether the folder that `conf` names has a namespace in it. Its voter must not be running.
pub fn holds_namespace(conf: &Configuration) -> Result<bool> {
    let (folder, disk) = (Settings::offline(conf)?.folder, Arc::new(RealDisk) as Arc<dyn Disk>);
    Ok(folder.try_exists()? && !consensus::is_vacant(&disk, &folder)?)
}
