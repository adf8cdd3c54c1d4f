//! Publishing the output folder, and picking up after a master that was lost on the way.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hdfs_client::{ErrorKind, Path};

use super::uploads::published_name;
use super::{SUCCESS, Staging, if_found, parents, within_existing_folder};
use crate::ids::AttemptId;
use crate::status::{Account, AttemptRecord, OutputFile};

const DRAFT_PREFIX: &str = "output-";
const FENCED_PREFIX: &str = "fenced-";
const PARALLEL_RENAMES: usize = 64;

/// One master's output folder, before it is published.
pub struct Draft {
    folder: Path,
    inode: u64,
}

impl Staging {
    pub async fn begin_draft(&self, master_number: u32, mark_success: bool) -> Result<Draft> {
        let folder = self.folder.join(&format!("{DRAFT_PREFIX}{master_number}"));
        self.fs.mkdir(&folder, 0o777, false).await?;
        if mark_success {
            self.fs.write(&folder.join(SUCCESS), Vec::new(), &within_existing_folder()).await?;
        }
        Ok(Draft { inode: self.fs.status(&folder).await?.id, folder })
    }

    /// Publishes `files`. After an error, [`Self::withdraw`] tells whether it did.
    pub async fn commit(
        &self,
        draft: &Draft,
        files: &[(AttemptId, OutputFile)],
        account: &Account,
    ) -> Result<()> {
        let record_path = self.commit_record(draft.inode);
        tokio::try_join!(self.gather(draft, files), self.write(&record_path, account))?;
        self.check_url_is_free().await?;
        match self.fs.rename2(&draft.folder, &self.output, false).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let output = &self.output;
                bail!("Output directory {output} already exists: it was made while the job ran")
            }
            renamed => Ok(renamed?),
        }
    }

    /// Makes sure that `draft` is not published from now on. Returns whether it already has been.
    ///
    /// A master that has been replaced gets an error: the job's end is no longer its to decide, and
    /// it must leave its successor's draft alone.
    pub async fn withdraw(&self, draft: &Draft) -> Result<bool> {
        if self.fence(&draft.folder).await? {
            return Ok(false);
        }
        let output = self.fs.try_status(&self.output).await?;
        let is_published = output.is_some_and(|output| output.id == draft.inode);
        ensure!(is_published, "this master may no longer commit: {} is gone", draft.folder);
        Ok(true)
    }

    /// Makes sure that no master so far can still commit, by moving their drafts aside. Returns the
    /// final account if one of them already has.
    pub async fn settle(&self) -> Result<Option<Account>> {
        for draft in self.entries(DRAFT_PREFIX).await? {
            self.fence(&draft).await?;
        }
        let Some(output) = self.fs.try_status(&self.output).await? else { return Ok(None) };
        self.read(&self.commit_record(output.id)).await
    }

    /// Returns to their attempts the files that earlier masters had gathered.
    pub async fn undo_drafts(&self, attempts: &[AttemptRecord]) -> Result<()> {
        let mut gathered = HashMap::new();
        for draft in self.entries(FENCED_PREFIX).await? {
            let files = self.files_under(&draft, usize::MAX).await?;
            gathered.extend(files.into_iter().map(|(_, file)| (file.id, file.path)));
        }
        let mut moves = Vec::new();
        for attempt in attempts {
            for file in attempt.files.iter().flatten() {
                if let Some(from) = gathered.remove(&file.inode) {
                    moves.push((from, self.attempt_folder(attempt.id).join(&file.name)));
                }
            }
        }
        self.rename_all(moves).await
    }

    /// Returns false if the draft was not there.
    async fn fence(&self, draft: &Path) -> Result<bool> {
        let fenced = self.folder.join(&format!("{FENCED_PREFIX}{}", draft.name()));
        Ok(if_found(self.fs.rename2(draft, &fenced, false).await)?.is_some())
    }

    async fn gather(&self, draft: &Draft, files: &[(AttemptId, OutputFile)]) -> Result<()> {
        let mut writers = HashMap::new();
        for (attempt, OutputFile { name, .. }) in files {
            let name = published_name(name);
            if let Some(other) = writers.insert(name, attempt) {
                let (first, second) = (other.task.name(self.id), attempt.task.name(self.id));
                bail!("{first} and {second} both wrote the file {name}");
            }
        }
        let folders: BTreeSet<_> = files.iter().flat_map(|(_, file)| parents(&file.name)).collect();
        for folder in folders {
            self.fs.mkdir(&draft.folder.join(folder), 0o777, false).await?;
        }
        let paths = |(attempt, OutputFile { name, .. }): &(AttemptId, OutputFile)| {
            (self.attempt_folder(*attempt).join(name), draft.folder.join(name))
        };
        self.rename_all(files.iter().map(paths).collect()).await
    }

    async fn rename_all(&self, moves: Vec<(Path, Path)>) -> Result<()> {
        let renames = stream::iter(moves)
            .map(|(from, to)| async move { self.fs.rename2(&from, &to, false).await });
        Ok(renames.buffer_unordered(PARALLEL_RENAMES).try_collect::<()>().await?)
    }

    fn commit_record(&self, inode: u64) -> Path {
        self.folder.join(&format!("commit-{inode}"))
    }
}
