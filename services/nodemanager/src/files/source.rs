//! Where a file comes from: HDFS as the application's user, or the node's own disk as anyone.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use howdah_hdfs_client::FileSystem;

use crate::blocking;
use crate::sandbox::Policy;
use crate::walk::{OTHERS_READ, open_regular, path_of};

const OTHERS_SEARCH: u32 = 0o001;
/// What these show depends on who looks.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];
pub const BUFFER_BYTES: usize = 128 << 10;

pub enum Source {
    Hdfs(FileSystem, howdah_hdfs_client::Path),
    Local(PathBuf, Arc<Policy>),
}

pub struct Opened {
    pub name: String,
    pub modified_ms: u64,
    pub is_public: bool,
    /// Only for a file in HDFS. A folder's own status says too little about what is in it.
    pub identity: Option<Identity>,
    pub content: Content,
}

/// Changes whenever a file's bytes do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub id: u64,
    pub modified_ms: u64,
    pub length: u64,
}

pub enum Content {
    /// Reading it blocks.
    File(Box<dyn BufRead + Send>),
    Folder(Vec<Source>),
}

impl Source {
    pub async fn open(&self) -> Result<Opened> {
        match self {
            Self::Hdfs(hdfs, path) => open_in_hdfs(hdfs, path).await,
            Self::Local(path, policy) => {
                let (path, policy) = (path.clone(), policy.clone());
                blocking(move || open_local(&path, &policy)).await
            }
        }
    }
}

async fn open_in_hdfs(hdfs: &FileSystem, path: &howdah_hdfs_client::Path) -> Result<Opened> {
    let reader = hdfs.open(path).await;
    // Read after the open, so that a file replaced in between is noticed.
    let status = hdfs.status(path).await?;
    let (identity, content) = if status.is_dir() {
        let children = hdfs.list(path).await?.into_iter();
        (
            None,
            Content::Folder(children.map(|child| Source::Hdfs(hdfs.clone(), child.path)).collect()),
        )
    } else {
        let reader = reader?;
        let identity =
            Identity { id: status.id, modified_ms: status.modified_ms, length: reader.len() };
        (Some(identity), Content::File(Box::new(reader.blocking())))
    };
    Ok(Opened {
        name: status.path.name().into(),
        modified_ms: status.modified_ms,
        is_public: u32::from(status.mode) & OTHERS_READ != 0,
        identity,
        content,
    })
}

/// The NodeManager's rights are not the job's, so it hands over only what any account could read.
fn open_local(given: &Path, policy: &Arc<Policy>) -> Result<Opened> {
    let name = given.file_name().and_then(|name| name.to_str()).context("it has no usable name")?;
    let path = given.canonicalize().with_context(|| format!("cannot open {}", given.display()))?;
    ensure!(
        !policy.hides(&path) && !KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder)),
        "{} belongs to the NodeManager or to the kernel, or is hidden from jobs",
        path.display()
    );
    for folder in path.ancestors().skip(1) {
        let is_open = fs::metadata(folder)?.mode() & OTHERS_SEARCH != 0;
        ensure!(is_open, "not everyone on the node may enter {}", folder.display());
    }
    let status = fs::metadata(&path)?;
    ensure!(
        status.mode() & OTHERS_READ != 0,
        "not everyone on the node may read {}",
        path.display()
    );
    let content = if status.is_dir() {
        let child = |entry: fs::DirEntry| Source::Local(entry.path(), policy.clone());
        Content::Folder(
            fs::read_dir(&path)?.map(|entry| entry.map(child)).collect::<Result<_, _>>()?,
        )
    } else {
        ensure!(status.is_file(), "{} is neither a file nor a folder", path.display());
        let file = open_regular(&path)?;
        // A folder on the way may have been swapped for a link since it was checked.
        let opened = fs::read_link(path_of(&file))?;
        ensure!(
            opened == path && file.metadata()?.ino() == status.ino(),
            "it was moved while it was opened"
        );
        Content::File(Box::new(BufReader::with_capacity(BUFFER_BYTES, file)))
    };
    let modified_ms = crate::milliseconds(status.modified()?);
    Ok(Opened { name: name.into(), modified_ms, is_public: true, identity: None, content })
}
