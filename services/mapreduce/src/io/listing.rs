//! From input paths to the files that they name.

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_config::Configuration;
use howdah_hdfs_client::FileStatus;

use crate::settings::MAX_TASKS;
use crate::storage::Storage;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

const PARALLEL_CALLS: usize = 16;

/// What to do with a folder within an input folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Subfolders {
    Refuse,
    Ignore,
    Read,
}

impl Subfolders {
    pub fn from_conf(conf: &Configuration) -> howdah_config::Result<Self> {
        Ok(match (conf.bool_or(RECURSIVE, false)?, conf.bool_or(IGNORE, false)?) {
            (true, _) => Self::Read,
            (false, true) => Self::Ignore,
            (false, false) => Self::Refuse,
        })
    }
}

/// The files, with their blocks, in the order given. As in Hadoop, a file named twice is read twice.
pub async fn list(
    storage: &Storage,
    patterns: &[String],
    subfolders: Subfolders,
) -> Result<Vec<FileStatus>> {
    let mut files = Vec::new();
    for pattern in patterns {
        let matches = storage.glob(pattern).await?;
        let pattern = storage.qualify(pattern)?;
        ensure!(!matches.is_empty(), "Input path does not exist: {pattern}");
        ensure!(
            matches.iter().any(is_visible),
            "Input Pattern {pattern} matches 0 files: names that start with _ or . are skipped"
        );
        let visible = stream::iter(matches.into_iter().filter(is_visible));
        let mut found =
            visible.map(|status| files_under(storage, status, subfolders)).buffered(PARALLEL_CALLS);
        while let Some(more) = found.try_next().await? {
            files.extend(more);
            check_count(&files)?;
        }
    }
    Ok(files)
}

/// Depth first, as in Hadoop. A file lists as itself.
async fn files_under(
    storage: &Storage,
    root: FileStatus,
    subfolders: Subfolders,
) -> Result<Vec<FileStatus>> {
    let children = async |folder: &FileStatus| {
        let entries = storage.children(folder).await?;
        anyhow::Ok(entries.into_iter().filter(is_visible).rev())
    };
    let mut unvisited: Vec<_> = children(&root).await?.collect();
    let mut files = Vec::new();
    while let Some(entry) = unvisited.pop() {
        match subfolders {
            _ if !entry.is_dir() => files.push(entry),
            Subfolders::Read => unvisited.extend(children(&entry).await?),
            Subfolders::Ignore => {}
            Subfolders::Refuse => {
                bail!("Not a file: {} (to read subfolders, set {RECURSIVE}=true)", entry.path)
            }
        }
        check_count(&files)?;
    }
    Ok(files)
}

fn is_visible(status: &FileStatus) -> bool {
    !status.path.name().starts_with(['_', '.'])
}

fn check_count(files: &[FileStatus]) -> Result<()> {
    ensure!(
        files.len() <= MAX_TASKS as usize,
        "the input has more than the limit of {MAX_TASKS} files"
    );
    Ok(())
}
