//! How a user's commands find that user's running clusters.
//!
//! Each cluster keeps a record in `$TMPDIR/howdah-<uid>/`, a folder that must be the user's own and
//! closed to others. A record counts only while it is locked, and the lock ends with its process.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use howdah_host::SealedFormat;
use rustix::process::geteuid;
use tempfile::TempPath;

use crate::{DEFAULT_DIR, folder};

const RECORD_FORMAT: SealedFormat = SealedFormat { magic: *b"HOWDAHRC", version: 1 };
const RECORD_EXTENSION: &str = "cluster";

/// Announces a cluster until it is dropped.
pub struct Record {
    _path: TempPath,
    _locked: File,
}

pub fn folder() -> PathBuf {
    Registry::of_user().0
}

pub fn announce(root: &str) -> Result<Record> {
    Registry::of_user().announce(root)
}

/// The configuration folder of the running cluster that the user must mean: the only one, or else
/// the one in the nearest `.howdah` above the working directory. The error says what to do.
pub fn find_running() -> Result<PathBuf> {
    let roots = Registry::of_user().running()?;
    choose(&roots, &std::env::current_dir().unwrap_or_default()).map(folder::conf_dir_in)
}

fn choose<'a>(roots: &'a [PathBuf], working_dir: &Path) -> Result<&'a Path> {
    let nearest = || {
        working_dir
            .ancestors()
            .find_map(|dir| roots.iter().find(|root| **root == dir.join(DEFAULT_DIR)))
    };
    match roots {
        [] => bail!(
            "no cluster is configured or running: start `howdah up`, set HADOOP_CONF_DIR, or give -fs hdfs://HOST:PORT"
        ),
        [only] => Ok(only),
        _ => nearest().map(PathBuf::as_path).with_context(|| {
            let choices: Vec<_> =
                roots.iter().map(|root| folder::conf_dir_in(root).display().to_string()).collect();
            format!(
                "several clusters are running: set HADOOP_CONF_DIR to one of {}",
                choices.join(", ")
            )
        }),
    }
}

struct Registry(PathBuf);

impl Registry {
    fn of_user() -> Self {
        Self(std::env::temp_dir().join(format!("howdah-{}", geteuid().as_raw())))
    }

    fn announce(&self, root: &str) -> Result<Record> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .with_context(|| format!("cannot create {}", self.0.display()))?;
        // Checks the folder, and clears away the records of clusters that were killed.
        self.running()?;
        // It gets its extension only when it is locked and whole.
        let mut draft = tempfile::Builder::new().prefix("up-").tempfile_in(&self.0)?;
        draft.as_file().lock()?;
        draft.write_all(&RECORD_FORMAT.seal(root.as_bytes()))?;
        let path = draft.path().with_extension(RECORD_EXTENSION);
        let locked = draft.persist(&path)?;
        Ok(Record { _path: TempPath::try_from_path(path)?, _locked: locked })
    }

    fn running(&self) -> Result<Vec<PathBuf>> {
        let metadata = match self.0.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("cannot read {}", self.0.display()))?,
        };
        let is_private = metadata.is_dir()
            && metadata.uid() == geteuid().as_raw()
            && metadata.mode() & 0o077 == 0;
        ensure!(
            is_private,
            "{} is not a private folder of this user, so it is not trusted; set HADOOP_CONF_DIR",
            self.0.display()
        );
        let paths = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        let records = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == RECORD_EXTENSION));
        let mut roots: Vec<_> = records.filter_map(|path| read_if_live(&path)).collect();
        roots.sort();
        Ok(roots)
    }
}

fn read_if_live(path: &Path) -> Option<PathBuf> {
    let mut file = File::open(path).ok()?;
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => {}
        Err(TryLockError::Error(_)) => return None,
        Ok(()) => {
            _ = fs::remove_file(path);
            return None;
        }
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    Some(str::from_utf8(RECORD_FORMAT.unseal(&bytes).ok()?).ok()?.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_record_counts_only_while_its_owner_holds_it() {
        let dir = tempfile::tempdir().unwrap();
        let registry = Registry(dir.path().join("records"));
        assert!(registry.running().unwrap().is_empty());
        let record = registry.announce("/a").unwrap();
        fs::write(registry.0.join("killed.cluster"), RECORD_FORMAT.seal(b"/b")).unwrap();
        assert_eq!(registry.running().unwrap(), [Path::new("/a")]);
        drop(record);
        assert_eq!(fs::read_dir(&registry.0).unwrap().count(), 0);
    }

    /// One build's commands may look for a cluster that another build runs.
    #[test]
    fn the_samples_of_a_record_name_their_cluster() {
        const ROOT: &str = "/home/zoë/a project/.howdah";
        let dir = tempfile::tempdir().unwrap();
        let registry = Registry(dir.path().join("records"));
        let record = registry.announce(ROOT).unwrap();
        let written = fs::read(&record._path).unwrap();
        howdah_samples::check(env!("CARGO_MANIFEST_DIR"), "running.cluster", &written, |sample| {
            fs::write(&record._path, sample).unwrap();
            assert_eq!(registry.running().unwrap(), [Path::new(ROOT)]);
        });
    }

    #[test]
    fn a_folder_that_others_could_fill_is_not_trusted() {
        let dir = tempfile::tempdir().unwrap();
        let (registry, link) =
            (Registry(dir.path().join("records")), Registry(dir.path().join("link")));
        let _record = registry.announce("/a").unwrap();
        std::os::unix::fs::symlink(&registry.0, &link.0).unwrap();
        assert!(link.running().is_err());
        fs::set_permissions(&registry.0, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(registry.running().is_err());
        assert!(registry.announce("/b").is_err());
    }

    #[test]
    fn among_several_clusters_only_the_working_directory_decides() {
        let roots = ["/p/.howdah", "/p/q/.howdah"].map(PathBuf::from);
        assert_eq!(choose(&roots, Path::new("/p/q/r")).unwrap(), roots[1]);
        assert_eq!(choose(&roots[..1], Path::new("/x")).unwrap(), roots[0]);
        let message = choose(&roots, Path::new("/x")).unwrap_err().to_string();
        assert!(message.ends_with("one of /p/.howdah/conf, /p/q/.howdah/conf"), "{message}");
    }
}
