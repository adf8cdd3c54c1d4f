//! A job's folder in HDFS, and how its output is committed.
//!
//! ```text
//! PARENT/_temporary.JOB/   beside the output folder, and hidden from other jobs by its name
//!     job                  the job and its splits
//!     file-NAME            what -files and -archives sent
//!     attempt_.../         what one attempt wrote
//!     journal-M-N          what master M knew of its attempts
//!     output-M/            master M gathers `_SUCCESS` and the winning attempts' files here
//!     fenced-output-M/     the same, once M may no longer commit
//!     commit-INODE         the final account, written before the folder with that inode is published
//! ```
//!
//! The output folder appears whole, by one rename that fails if its name is taken. So a reader never
//! sees part of a result, a failed job leaves nothing, and two jobs cannot mix their files.
//!
//! If the output is in an object store, PARENT is `/tmp`, and [`uploads`] adds to the folder.

mod commit;
mod journal;
mod uploads;

use anyhow::{Context, Result, ensure};
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileStatus, FileSystem, Path, Writer};
use howdah_object_store::{ObjectUrl, Stores, is_url};
use howdah_yarn_client::wire::ApplicationId;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::journal::Journal;
#[cfg(any(test, fuzzing))]
pub use self::journal::records as journal_records;
use crate::encoding;
use crate::ids::AttemptId;
use crate::io::StoredFile;
use crate::job::JobFile;
use crate::status::OutputFile;
use crate::storage::Storage;

/// Counting folders too.
const MAX_ATTEMPT_FILES: usize = 100_000;

const SUCCESS: &str = "_SUCCESS";

#[derive(Clone)]
pub struct Staging {
    fs: FileSystem,
    id: ApplicationId,
    folder: Path,
    /// What a commit renames the draft to.
    output: Path,
    /// Where the output goes from there, if that is an object store.
    url: Option<ObjectUrl>,
    stores: Option<Stores>,
}

impl Staging {
    /// `output` is absolute. This cannot reach an object store, so a daemon or an administrator who
    /// winds a job up never calls an address that the job chose.
    pub fn new(fs: FileSystem, id: ApplicationId, output: &str) -> Result<Self> {
        let name = format!("_temporary.{}", id.job_id());
        let url = is_url(output).then(|| ObjectUrl::parse(output)).transpose()?;
        let (folder, output) = if url.is_some() {
            let folder = Path::new("/tmp")?.join(&name);
            (folder.clone(), folder.join("committed"))
        } else {
            let output = Path::new(output)?;
            (output.parent().context("the root cannot be an output folder")?.join(&name), output)
        };
        Ok(Self { fs, id, folder, output, url, stores: None })
    }

    /// For the job's own client, master and workers.
    pub fn with_storage(storage: &Storage, id: ApplicationId, output: &str) -> Result<Self> {
        let stores = Some(storage.stores().clone());
        Ok(Self { stores, ..Self::new(storage.fs().clone(), id, output)? })
    }

    pub fn file_system(&self) -> &FileSystem {
        &self.fs
    }

    /// Only the submitter may enter it: the job's properties may hold secrets.
    pub async fn create(&self) -> Result<()> {
        self.fs.mkdirs(&self.folder.join("..")).await?;
        // Anyone can guess the name, and `mkdir` would accept a folder that another user has made.
        let own = Path::new(&format!("{}.{}", self.folder, uuid::Uuid::new_v4().simple()))?;
        self.fs.mkdir(&own, 0o700, false).await?;
        if let Err(error) = self.fs.rename2(&own, &self.folder, false).await {
            self.fs.delete(&own, false).await?;
            return Err(error.into());
        }
        Ok(())
    }

    pub async fn remove(&self) -> Result<()> {
        if self.url.is_some() && self.stores.is_none() {
            // The job's client needs it, to abort the uploads.
            return Ok(());
        }
        let aborted = self.abort_uploads().await;
        self.fs.delete(&self.folder, true).await?;
        aborted.context("cannot abort the job's unfinished uploads")
    }

    pub async fn write_job(&self, job: &JobFile) -> Result<()> {
        self.write(&self.folder.join("job"), job).await
    }

    pub async fn read_job(&self) -> Result<JobFile> {
        let path = self.folder.join("job");
        self.read(&path).await?.with_context(|| format!("{path} is gone"))
    }

    pub async fn create_shipped_file(&self, unique_name: &str) -> Result<(Path, Writer)> {
        let path = self.folder.join(&format!("file-{unique_name}"));
        let writer = self.fs.create(&path, &within_existing_folder()).await?;
        Ok((path, writer))
    }

    /// Whatever is in it when the attempt ends goes to the output folder, if the attempt wins.
    pub fn attempt_folder(&self, attempt: AttemptId) -> Path {
        self.folder.join(&attempt.name(self.id))
    }

    pub async fn create_attempt_file(
        &self,
        attempt: AttemptId,
        name: &str,
    ) -> Result<Box<dyn StoredFile>> {
        ensure!(
            name.split('/').all(|part| !matches!(part, "" | "." | "..")),
            "{name:?} is not a plain relative path inside the output folder"
        );
        let folder = self.attempt_folder(attempt);
        self.fs.mkdir(&folder, 0o777, false).await?;
        for parent in parents(name) {
            self.fs.mkdir(&folder.join(parent), 0o777, false).await?;
        }
        let path = folder.join(name);
        match &self.url {
            Some(url) => self.begin_upload(&url.join(name), &path).await,
            None => {
                Ok(Box::new(self.fs.create(&path, &within_existing_folder()).await?.blocking()))
            }
        }
    }

    /// The attempt's files, and the sum of their lengths.
    pub async fn attempt_files(&self, attempt: AttemptId) -> Result<(Vec<OutputFile>, u64)> {
        let found = self.files_under(&self.attempt_folder(attempt), MAX_ATTEMPT_FILES).await?;
        let bytes = found.iter().map(|(_, file)| file.len).sum();
        let files = found.into_iter().map(|(name, file)| OutputFile { name, inode: file.id });
        Ok((files.collect(), bytes))
    }

    /// Each with its path from `root`.
    async fn files_under(&self, root: &Path, limit: usize) -> Result<Vec<(String, FileStatus)>> {
        let (mut files, mut unvisited, mut seen) = (Vec::new(), vec![String::new()], 0);
        while let Some(prefix) = unvisited.pop() {
            let mut listing = self.fs.listing(&root.join(&prefix))?;
            while let Some(page) = if_found(listing.next_page().await)?.flatten() {
                seen += page.len();
                ensure!(seen <= limit, "a task wrote more than the limit of {limit} files");
                for entry in page {
                    let name = format!("{prefix}{}", entry.path.name());
                    if entry.is_dir() {
                        unvisited.push(name + "/");
                    } else {
                        files.push((name, entry));
                    }
                }
            }
        }
        Ok(files)
    }

    async fn write(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        Ok(self.fs.write(path, encoding::encode(value), &within_existing_folder()).await?)
    }

    async fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>> {
        let Some(bytes) = if_found(self.fs.read(path).await)? else { return Ok(None) };
        encoding::decode(&bytes).with_context(|| format!("cannot read {path}")).map(Some)
    }

    /// In the order of their names.
    async fn entries(&self, prefix: &str) -> Result<Vec<Path>> {
        let entries = if_found(self.fs.list(&self.folder).await)?.unwrap_or_default();
        let paths = entries.into_iter().map(|entry| entry.path);
        Ok(paths.filter(|path| path.name().starts_with(prefix)).collect())
    }
}

/// A process that has outlived its job must not bring a deleted folder back.
fn within_existing_folder() -> CreateOptions {
    CreateOptions { create_parents: false, ..CreateOptions::default() }
}

/// The folders on the way to a relative path, outermost first.
fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end])
}

fn if_found<T>(result: howdah_hdfs_client::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
