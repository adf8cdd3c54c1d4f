//! Containers' logs on this node's disk. `http` serves them from there, and `archive` moves them to
//! HDFS when their application ends.
//!
//! The disk is the only queue: a container's folder exists until HDFS has what was in it.

mod archive;
mod http;

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use howdah_host::SealedFormat;
use howdah_security::write_private;
use howdah_yarn_client::logs::bundle::{self, Entry};
use howdah_yarn_wire::{ApplicationId, ContainerId, Mandate, NodeId, check_user};
use prost::Message;
use tokio::time::sleep;

pub use self::archive::{Archive, gather};
pub use self::http::{ROUTES, router};
use crate::application::Application;
use crate::folders::{Folders, named_entries};
use crate::walk::{open_regular, remove_tree};
use crate::{Worker, blocking, milliseconds};

const OWNER_FILE: &str = "owner";
const OWNER_FORMAT: SealedFormat = SealedFormat { magic: *b"HOWDAHLO", version: 1 };
const MAX_OWNER_BYTES: u64 = 1 << 20;
const MAX_FILES_PER_CONTAINER: usize = 1000;
/// What is left of each log when space runs out.
const SHRUNK_BYTES: u64 = 64 << 10;

pub struct LogFile {
    pub name: String,
    pub path: PathBuf,
    pub length: u64,
    pub modified: SystemTime,
}

impl LogFile {
    /// At most the last `limit` bytes, up to where the log ended when it was listed.
    fn open_end(&self, limit: u64) -> io::Result<io::Take<File>> {
        let mut log = open_regular(&self.path)?;
        let end = self.length.min(log.metadata()?.len());
        log.seek(SeekFrom::Start(end.saturating_sub(limit)))?;
        Ok(log.take(end.min(limit)))
    }

    pub fn last_bytes(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_end(limit)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A container's logs by name: the regular files at the top of its folder, as in Hadoop.
pub fn files_in(folder: &Path) -> Vec<LogFile> {
    let describe = |(name, path): (String, PathBuf)| {
        let found = path.symlink_metadata().ok().filter(|found| found.is_file())?;
        Some(LogFile { name, path, length: found.len(), modified: found.modified().ok()? })
    };
    let mut files: Vec<_> = named_entries(folder).filter_map(describe).collect();
    // However many others there are, `stderr` and `stdout` are kept.
    files.sort_by_key(|file| !file.name.starts_with("std"));
    files.truncate(MAX_FILES_PER_CONTAINER);
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files
}

/// The containers that have a folder in an application's, in the order of their ids.
fn containers_in(folder: &Path) -> Vec<(ContainerId, PathBuf)> {
    let real = named_entries::<ContainerId>(folder).filter(|(_, path)| !path.is_symlink());
    let mut containers: Vec<_> = real.collect();
    containers.sort_by_key(|(id, _)| (id.attempt.number, id.sequence));
    containers
}

#[derive(PartialEq, Message)]
#[prost(skip_debug)]
pub struct Owner {
    #[prost(string, tag = 1)]
    pub user: String,
    #[prost(message, required, tag = 2)]
    pub mandate: Mandate,
}

/// Lets a later NodeManager tell whose logs these are, and gather them. Their folder must exist.
pub fn record_owner(folders: &Folders, application: &Application) -> io::Result<()> {
    let mut recorded = application.owner_recorded.lock();
    if !*recorded {
        let owner = Owner { user: application.user.clone(), mandate: application.mandate.clone() };
        write_owner(&folders.application_logs(application.id), &owner)?;
        *recorded = true;
    }
    Ok(())
}

pub fn write_owner(folder: &Path, owner: &Owner) -> io::Result<()> {
    write_private(&folder.join(OWNER_FILE), &OWNER_FORMAT.seal(&owner.encode_to_vec()))
}

pub fn owner(folder: &Path) -> Option<Owner> {
    let mut sealed = Vec::new();
    open_regular(&folder.join(OWNER_FILE))
        .ok()?
        .take(MAX_OWNER_BYTES)
        .read_to_end(&mut sealed)
        .ok()?;
    let owner = Owner::decode(OWNER_FORMAT.unseal(&sealed).ok()?).ok()?;
    check_user(&owner.user).is_ok().then_some(owner)
}

/// The applications, with their owners, whose logs have not been gathered.
pub fn left_behind(folders: &Folders) -> Vec<(ApplicationId, Owner)> {
    let pending = folders.logged_applications().filter(|(_, logs)| !containers_in(logs).is_empty());
    pending.filter_map(|(id, logs)| Some((id, owner(&logs)?))).collect()
}

/// Frees the space of an ended application's logs: all but the end of each or, failing that, all.
pub fn shrink(folder: &Path) {
    let files = containers_in(folder).into_iter().flat_map(|(_, logs)| files_in(&logs));
    let keep_end = |file: &LogFile| -> io::Result<()> {
        let end = file.last_bytes(SHRUNK_BYTES)?;
        fs::remove_file(&file.path)?;
        File::create_new(&file.path)?.write_all(&end)
    };
    if files.filter(|file| file.length > SHRUNK_BYTES && keep_end(file).is_ok()).count() == 0 {
        remove_tree(folder);
    }
}

/// The last `limit` bytes of a log.
struct Excerpt {
    container: ContainerId,
    file: LogFile,
    limit: u64,
}

impl Excerpt {
    fn skipped(&self) -> u64 {
        self.file.length.saturating_sub(self.limit)
    }

    fn open(&self) -> io::Result<io::Take<File>> {
        self.file.open_end(self.limit)
    }
}

fn chunks(log: io::Take<File>) -> impl Stream<Item = io::Result<Vec<u8>>> + use<> {
    stream::try_unfold(log, |mut log| async move {
        if log.limit() == 0 {
            return Ok(None);
        }
        blocking(move || {
            let mut chunk = Vec::new();
            log.by_ref().take(bundle::MAX_CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, log)))
        })
        .await
    })
}

/// The excerpts in the format of [`bundle`]. A log that has gone since it was listed is left out.
fn bundled(node: NodeId, excerpts: Vec<Excerpt>) -> impl Stream<Item = io::Result<Bytes>> + use<> {
    let opened = stream::iter(excerpts).then(|excerpt| blocking(move || (excerpt.open(), excerpt)));
    let frames = opened.flat_map(move |(log, excerpt)| match log {
        Ok(log) => {
            let entry = Entry {
                container: excerpt.container,
                node: node.to_string(),
                skipped: excerpt.skipped(),
                length: log.limit(),
                modified_ms: milliseconds(excerpt.file.modified),
                name: excerpt.file.name,
            };
            stream::iter([Ok(bundle::entry(&entry))])
                .chain(chunks(log).map_ok(|chunk| bundle::data(&chunk)))
                .boxed()
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => stream::empty().boxed(),
        Err(error) => stream::iter([Err(error)]).boxed(),
    });
    stream::iter([Ok(bundle::start())]).chain(frames).chain(stream::iter([Ok(bundle::end())]))
}

pub async fn keep_expiring(worker: &Arc<Worker>) -> Infallible {
    let retention = worker.settings.logs.local_retention;
    loop {
        sleep(retention.clamp(Duration::from_secs(1), Duration::from_secs(60))).await;
        let worker = worker.clone();
        blocking(move || {
            worker.folders.expire_logs(retention, |id| worker.applications.get(id).is_some())
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    const CONTAINER: &str = "container_17_0001_01_000001";

    #[test]
    fn only_regular_files_are_logs() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("syslog"), "abc").unwrap();
        fs::create_dir(root.path().join("folder")).unwrap();
        symlink(root.path().join("syslog"), root.path().join("link")).unwrap();
        symlink(root.path().join("folder"), root.path().join(CONTAINER)).unwrap();
        let names: Vec<_> = files_in(root.path()).into_iter().map(|file| file.name).collect();
        assert_eq!(names, ["syslog"]);
        assert!(containers_in(root.path()).is_empty());
    }

    #[test]
    fn shrinking_keeps_the_end_first_and_nothing_later() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("application");
        let log = folder.join(CONTAINER).join("stderr");
        fs::create_dir_all(log.parent().unwrap()).unwrap();
        fs::write(&log, "x".repeat(1 << 20) + "the end").unwrap();
        shrink(&folder);
        let left = fs::read(&log).unwrap();
        assert!(left.len() as u64 == SHRUNK_BYTES && left.ends_with(b"the end"));
        shrink(&folder);
        assert!(!folder.exists());
    }
}
