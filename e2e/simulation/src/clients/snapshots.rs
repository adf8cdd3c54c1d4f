//! A snapshot keeps the bytes that closed files had, whatever becomes of the files.

use howdah_hdfs_client::{FileSystem, Result};

use super::files::{File, ROOT};
use super::path;
use crate::report::tally;

pub const CHECKS: &str = "snapshots read back";

pub struct Snapshot {
    name: String,
    files: Vec<File>,
}

impl Snapshot {
    pub async fn take(fs: &FileSystem, files: &[File]) -> Result<Self> {
        let (root, name) = (path(ROOT), format!("{:x}", rand::random::<u64>()));
        fs.mkdirs(&root).await?;
        fs.allow_snapshots(&root).await?;
        let folder = path(&fs.create_snapshot(&root, Some(&name)).await?);
        Ok(Self { name, files: files.iter().filter_map(|file| file.copy_in(&folder)).collect() })
    }

    /// False if some of it cannot be read just now.
    pub async fn check(&self, fs: &FileSystem) -> bool {
        for file in &self.files {
            if !file.check(fs).await {
                return false;
            }
        }
        tally(CHECKS);
        true
    }

    pub async fn delete(self, fs: &FileSystem) -> Result<()> {
        fs.delete_snapshot(&path(ROOT), &self.name).await
    }
}

/// Also those that the model has lost track of.
pub async fn delete_all(fs: &FileSystem) -> Result<()> {
    let root = path(ROOT);
    fs.allow_snapshots(&root).await?;
    for snapshot in fs.list(&root.join(".snapshot")).await? {
        fs.delete_snapshot(&root, snapshot.path.name()).await?;
    }
    Ok(())
}
