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

mod commit;
mod journal;

use anyhow::{Context, Result, ensure};
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileStatus, FileSystem, Path, Writer};
use howdah_yarn_client::wire::ApplicationId;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::journal::Journal;
#[cfg(any(test, fuzzing))]
pub use self::journal::records as journal_records;
use crate::encoding;
use crate::ids::AttemptId;
use crate::job::JobFile;
use crate::status::OutputFile;

/// Counting folders too.
const MAX_ATTEMPT_FILES: usize = 100_000;

#[derive(Clone)]
pub struct Staging {
    fs: FileSystem,
    id: ApplicationId,
    folder: Path,
    output: Path,
}

impl Staging {
    /// `output` is absolute.
    pub fn new(fs: FileSystem, id: ApplicationId, output: &str) -> Result<Self> {
        let output = Path::new(output)?;
        let parent = output.parent().context("the root cannot be an output folder")?;
        Ok(Self { fs, id, folder: parent.join(&format!("_temporary.{}", id.job_id())), output })
    }

    pub fn file_system(&self) -> &FileSystem {
        &self.fs
    }

    /// Only the submitter may enter it: the job's properties may hold secrets.
    pub async fn create(&self) -> Result<()> {
        self.fs.mkdirs(&self.folder.join("..")).await?;
        Ok(self.fs.mkdir(&self.folder, 0o700, false).await?)
    }

    pub async fn remove(&self) -> Result<()> {
        self.fs.delete(&self.folder, true).await?;
        Ok(())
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

    pub async fn create_attempt_file(&self, attempt: AttemptId, name: &str) -> Result<Writer> {
        ensure!(
            name.split('/').all(|part| !matches!(part, "" | "." | "..")),
            "{name:?} is not a plain relative path inside the output folder"
        );
        let folder = self.attempt_folder(attempt);
        self.fs.mkdir(&folder, 0o777, false).await?;
        for parent in parents(name) {
            self.fs.mkdir(&folder.join(parent), 0o777, false).await?;
        }
        Ok(self.fs.create(&folder.join(name), &within_existing_folder()).await?)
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
