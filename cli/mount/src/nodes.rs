//! Inode numbers, and the paths that they stand for.
//!
//! A file's number is its id in HDFS, and its path is made from that id. So renames, by any client,
//! need no bookkeeping. Snapshots repeat the ids of live files, and their entries are numbered here.

use std::collections::HashMap;
use std::ffi::OsStr;

use fuser::{Errno, INodeNo};
use howdah_hdfs_client::{FileStatus, Path};
use parking_lot::Mutex;

use crate::errno::Result;

const SNAPSHOTS: &str = ".snapshot";
pub const MAX_NAME_BYTES: usize = 255;
/// Above every id in HDFS, where they are signed.
const FIRST_FROZEN: u64 = 1 << 63;

pub struct Nodes {
    base: Path,
    root: Path,
    frozen: Mutex<Frozen>,
}

/// The entries of snapshots that the kernel knows.
#[derive(Default)]
struct Frozen {
    count: u64,
    numbers: HashMap<String, INodeNo>,
    /// With how often the kernel has been told of each.
    paths: HashMap<INodeNo, (Path, u64)>,
}

impl Nodes {
    pub fn new(root: &FileStatus) -> Self {
        let base = root.path.join("/.reserved/.inodes");
        let root = if is_frozen(&root.path) { root.path.clone() } else { by_id(&base, root.id) };
        Self { base, root, frozen: Mutex::default() }
    }

    pub fn path(&self, node: INodeNo) -> Result<Path> {
        match node {
            INodeNo::ROOT => Ok(self.root.clone()),
            INodeNo(id @ ..FIRST_FROZEN) => Ok(by_id(&self.base, id)),
            _ => self
                .frozen
                .lock()
                .paths
                .get(&node)
                .map(|known| known.0.clone())
                .ok_or(Errno::ESTALE),
        }
    }

    pub fn child(&self, parent: INodeNo, name: &OsStr) -> Result<Path> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Errno::ENAMETOOLONG);
        }
        Ok(self.path(parent)?.join(name.to_str().ok_or(Errno::EILSEQ)?))
    }

    /// The number under which the kernel is about to be told of this entry.
    pub fn introduce(&self, status: &FileStatus) -> INodeNo {
        if !is_frozen(&status.path) {
            return INodeNo(status.id);
        }
        let Frozen { count, numbers, paths } = &mut *self.frozen.lock();
        let node = *numbers.entry(status.path.as_str().to_owned()).or_insert_with(|| {
            *count += 1;
            INodeNo(FIRST_FROZEN + *count)
        });
        paths.entry(node).or_insert_with(|| (status.path.clone(), 0)).1 += 1;
        node
    }

    pub fn forget(&self, node: INodeNo, introductions: u64) {
        let Frozen { numbers, paths, .. } = &mut *self.frozen.lock();
        let Some((path, left)) = paths.get_mut(&node) else { return };
        *left = left.saturating_sub(introductions);
        if *left == 0 {
            numbers.remove(path.as_str());
            paths.remove(&node);
        }
    }
}

pub fn is_frozen(path: &Path) -> bool {
    path.as_str().split('/').any(|name| name == SNAPSHOTS)
}

/// `path`, if what it names can change.
pub fn changeable(path: Path) -> Result<Path> {
    if is_frozen(&path) { Err(Errno::EROFS) } else { Ok(path) }
}

fn by_id(base: &Path, id: u64) -> Path {
    base.join(&id.to_string())
}
