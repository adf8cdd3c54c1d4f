//! A folder that is filled from names and bytes that nobody vouches for.
//!
//! Names cannot climb out, and links are made last, so nothing is ever written through one.

use std::fs::{self, File};
use std::io::{BufRead, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use crate::folders::{create_private, free_bytes};
use crate::metrics::METRICS;
use crate::settings::{MAX_FILE_SIZE, Space};

const MAX_ENTRIES: u64 = 1_000_000;
const MAX_DEPTH: usize = 100;
/// Links wait in memory.
const MAX_LINK_BYTES: usize = 32 << 20;
/// What even an empty file or a folder is taken to cost.
const ENTRY_BYTES: u64 = 4096;
const FREE_SPACE_CHECK_BYTES: u64 = 8 << 20;
const MIN_FREE_INODES: u64 = 4 * FREE_SPACE_CHECK_BYTES / ENTRY_BYTES;

pub struct Tree {
    root: PathBuf,
    space: Space,
    cancelled: CancellationToken,
    entries: u64,
    bytes: u64,
    /// Free space is looked at again when `bytes` gets here.
    next_check: u64,
    links: Vec<(PathBuf, PathBuf)>,
    link_bytes: usize,
}

impl Tree {
    pub fn create(root: &Path, space: Space, cancelled: CancellationToken) -> Result<Self> {
        create_private(root).with_context(|| format!("cannot create {}", root.display()))?;
        let (root, links) = (root.into(), Vec::new());
        Ok(Self {
            root,
            space,
            cancelled,
            entries: 0,
            bytes: 0,
            next_check: 0,
            links,
            link_bytes: 0,
        })
    }

    pub fn add_folder(&mut self, name: &Path) -> Result<()> {
        let path = self.resolve(name)?;
        // Or an archive could name one folder without end.
        if path.is_dir() {
            return self.count_entry();
        }
        self.make_folders(&path).with_context(|| format!("cannot create {name:?}"))
    }

    /// Gives the file's path. As in Hadoop, every file is read-only and executable.
    pub fn add_file(&mut self, name: &Path, bytes: &mut impl BufRead) -> Result<PathBuf> {
        let path = self.make_room(name)?;
        let mut file = File::options().write(true).create_new(true).mode(0o500).open(&path)?;
        loop {
            let chunk = bytes.fill_buf()?;
            let length = chunk.len();
            if length == 0 {
                return Ok(path);
            }
            self.spend(length as u64)?;
            file.write_all(chunk)?;
            bytes.consume(length);
            METRICS.localized_bytes.inc_by(length as u64);
        }
    }

    pub fn add_hard_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        let target = self.resolve(target)?;
        fs::hard_link(target, self.make_room(name)?)
            .with_context(|| format!("cannot link {name:?}"))
    }

    /// The target may lie anywhere, as a packed Python environment's does. Only the job follows it.
    pub fn add_symlink(&mut self, name: &Path, target: &Path) -> Result<()> {
        let path = self.make_room(name)?;
        self.link_bytes += path.as_os_str().len() + target.as_os_str().len();
        ensure!(self.link_bytes <= MAX_LINK_BYTES, "it holds too many links");
        self.links.push((path, target.into()));
        Ok(())
    }

    pub fn remove_file(&mut self, path: &Path) -> Result<()> {
        self.bytes -= fs::metadata(path)?.len().min(self.bytes);
        Ok(fs::remove_file(path)?)
    }

    /// Gives the size of it all.
    pub fn finish(self) -> Result<u64> {
        // The folders above each link are real by now, so a link in the place of one fails here.
        for (path, target) in &self.links {
            let name = path.strip_prefix(&self.root)?;
            symlink(target, path).with_context(|| format!("cannot make the link {name:?}"))?;
        }
        Ok(self.bytes)
    }

    fn resolve(&self, name: &Path) -> Result<PathBuf> {
        ensure!(name.components().count() <= MAX_DEPTH, "it is more than {MAX_DEPTH} folders deep");
        let mut path = self.root.clone();
        for component in name.components() {
            match component {
                Component::Normal(part) => path.push(part),
                Component::CurDir => {}
                _ => bail!("the name {name:?} leads out of its folder"),
            }
        }
        Ok(path)
    }

    /// A later entry replaces an earlier file of the same name.
    fn make_room(&mut self, name: &Path) -> Result<PathBuf> {
        let path = self.resolve(name)?;
        let parent = path.parent().filter(|_| path != self.root).context("an entry has no name")?;
        let made = self.make_folders(parent).and_then(|()| match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => self.count_entry(),
        });
        made.with_context(|| format!("cannot create {name:?}"))?;
        Ok(path)
    }

    fn make_folders(&mut self, path: &Path) -> Result<()> {
        let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
        for folder in missing.iter().rev() {
            ensure!(folder.starts_with(&self.root), "its folder has been removed");
            self.count_entry()?;
            fs::create_dir(folder)?;
        }
        Ok(())
    }

    fn count_entry(&mut self) -> Result<()> {
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "it holds more than {MAX_ENTRIES} files and folders");
        self.spend(ENTRY_BYTES)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        ensure!(!self.cancelled.is_cancelled(), "the application has ended");
        let Space { max_fetch_bytes, min_free_bytes, .. } = self.space;
        self.bytes += bytes;
        ensure!(
            self.bytes <= max_fetch_bytes,
            "it takes more than the {} MB that {MAX_FILE_SIZE} and the scratch limit allow",
            max_fetch_bytes >> 20
        );
        if self.bytes >= self.next_check {
            self.next_check = self.bytes + FREE_SPACE_CHECK_BYTES;
            ensure!(
                free_bytes(&self.root)? >= min_free_bytes,
                "the node's disk has no room for it"
            );
            let disk = rustix::fs::statvfs(&self.root)?;
            // Some file systems have no fixed number.
            let has_inodes = disk.f_files == 0 || disk.f_favail >= MIN_FREE_INODES;
            ensure!(has_inodes, "the node's disk has no room for more files");
        }
        Ok(())
    }
}
