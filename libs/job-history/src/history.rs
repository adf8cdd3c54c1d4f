//! The folder of job records. The ResourceManager makes it, and only a user may enter that user's.
//!
//! ```text
//! USER/job_ID.record     a native job
//! USER/job_ID-*.jhist    a Java job, beside which its master also leaves a summary and its settings
//! ```
//!
//! Users write the records themselves. So one counts only if it belongs to the user whose folder it
//! is in, and it is then that user's job, whatever it says.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileStatus, FileSystem, Path};
use howdah_host::SealedFormat;
use howdah_yarn_wire::ApplicationId;

use crate::{Job, jhist};

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDJOBHS", version: 1 };
/// About 200,000 Java tasks.
const MAX_FILE_BYTES: u64 = 1 << 30;
const PRIVATE: u16 = 0o700;

pub fn folder(conf: &Configuration) -> String {
    conf.trimmed(keys::JOB_HISTORY_DIR).unwrap_or_else(|| keys::DEFAULT_JOB_HISTORY_DIR.into())
}

#[derive(Clone)]
pub struct History {
    fs: FileSystem,
    folder: String,
}

impl History {
    pub fn new(fs: FileSystem, conf: &Configuration) -> Self {
        Self { fs, folder: folder(conf) }
    }

    pub async fn save(&self, id: ApplicationId, job: &Job) -> Result<()> {
        let folder = Path::new(&self.folder)?.join(&job.user);
        if !self.fs.exists(&folder).await? {
            self.fs.mkdir(&folder, PRIVATE, true).await?;
            self.give(&folder, &job.user).await?;
        }
        // A reader must not find half of it.
        let (draft, path) = (folder.join(&format!("{}.draft", id.job_id())), record(&folder, id));
        let options = CreateOptions { overwrite: true, mode: 0o600, ..Default::default() };
        self.fs.write(&draft, encode(job), &options).await?;
        self.give(&draft, &job.user).await?;
        Ok(self.fs.rename2(&draft, &path, true).await?)
    }

    /// An administrator who kills a job writes its record.
    async fn give(&self, path: &Path, owner: &str) -> Result<()> {
        if self.fs.user() != owner {
            self.fs.set_owner(path, Some(owner), None).await?;
        }
        Ok(())
    }

    /// Looks in the folder of `user`. Otherwise it looks in the caller's own, and then in each that
    /// may be entered.
    pub async fn load(&self, id: ApplicationId, user: Option<&str>) -> Result<Option<Job>> {
        let first = Path::new(&self.folder)?.join(user.unwrap_or(self.fs.user()));
        let mut found = Vec::from_iter(self.find(&first, id).await?);
        if user.is_none() && found.is_empty() {
            for folder in self.user_folders().await? {
                match self.find(&folder, id).await {
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                    file => found.extend(file?),
                }
            }
        }
        match &found[..] {
            [] => Ok(None),
            [file] => self.read(file).await.map(Some),
            [one, other, ..] => {
                bail!("both {} and {} have a record of {}", one.owner, other.owner, id.job_id())
            }
        }
    }

    async fn read(&self, FileStatus { path, len, owner, .. }: &FileStatus) -> Result<Job> {
        let reading = async {
            ensure!(
                *len <= MAX_FILE_BYTES,
                "its {len} bytes are over the limit of {MAX_FILE_BYTES}"
            );
            let bytes = self.fs.read(path).await?;
            let parse = if path.name().ends_with(".jhist") { jhist::parse } else { decode };
            tokio::task::spawn_blocking(move || parse(&bytes)).await?
        };
        let job = reading.await.with_context(|| format!("cannot read the job history in {path}"));
        Ok(Job { user: owner.clone(), ..job? })
    }

    /// Deletes what is older than `max_age`. Only the superuser can.
    pub async fn expire(&self, max_age: Duration) -> Result<()> {
        let horizon = SystemTime::now().duration_since(UNIX_EPOCH)?.saturating_sub(max_age);
        for folder in self.user_folders().await? {
            for file in self.fs.list(&folder).await? {
                let is_record = !file.is_dir() && file.path.name().starts_with("job_");
                if is_record && Duration::from_millis(file.modified_ms) < horizon {
                    self.fs.delete(&file.path, false).await?;
                }
            }
        }
        Ok(())
    }

    async fn find(
        &self,
        folder: &Path,
        id: ApplicationId,
    ) -> howdah_hdfs_client::Result<Option<FileStatus>> {
        let is_genuine = |file: &FileStatus| file.owner == folder.name();
        if let Some(file) = self.fs.try_status(&record(folder, id)).await?.filter(is_genuine) {
            return Ok(Some(file));
        }
        // A log's name cannot be guessed, and listing is worth it only where the job is.
        let job = id.job_id();
        if !self.fs.exists(&folder.join(&format!("{job}.summary"))).await? {
            return Ok(None);
        }
        let prefix = format!("{job}-");
        let is_log = |name: &str| name.starts_with(&prefix) && name.ends_with(".jhist");
        let mut files = self.fs.list(folder).await?.into_iter();
        Ok(files.find(|file| is_log(file.path.name()) && is_genuine(file)))
    }

    async fn user_folders(&self) -> Result<Vec<Path>> {
        match self.fs.list(&Path::new(&self.folder)?).await {
            Ok(entries) => Ok(entries.into_iter().filter(|e| e.is_dir()).map(|e| e.path).collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(vec![]),
            Err(error) => Err(error.into()),
        }
    }
}

fn record(folder: &Path, id: ApplicationId) -> Path {
    folder.join(&format!("{}.record", id.job_id()))
}

fn encode(job: &Job) -> Vec<u8> {
    FORMAT.seal(&postcard::to_stdvec(job).expect("a job is plain data"))
}

fn decode(bytes: &[u8]) -> Result<Job> {
    Ok(postcard::from_bytes(FORMAT.unseal(bytes)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jhist::tests::LOG;

    #[test]
    fn stored_records_open() {
        let job = jhist::parse(LOG.as_bytes()).unwrap();
        howdah_samples::check(env!("CARGO_MANIFEST_DIR"), "record", &encode(&job), |bytes| {
            assert_eq!(decode(bytes).unwrap(), job);
        });
    }
}
