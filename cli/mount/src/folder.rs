//! An open folder, listed in constant memory however large it is.

use std::collections::VecDeque;

use howdah_hdfs_client::{FileStatus, FileSystem, Listing, Path, Result};

pub struct Folder {
    fs: FileSystem,
    path: Path,
    listing: Listing,
    /// The entries from `first` on. The kernel asks again for those that did not fit its caller.
    window: VecDeque<FileStatus>,
    first: u64,
}

impl Folder {
    /// Fetches the first page, so that a folder that may not be listed does not open.
    pub async fn open(fs: &FileSystem, path: Path) -> Result<Self> {
        let mut listing = fs.listing(&path)?;
        let window = listing.next_page().await?.unwrap_or_default().into();
        Ok(Self { fs: fs.clone(), path, listing, window, first: 0 })
    }

    /// Some of the entries from place `from` on, and none only at the end.
    pub async fn entries(&mut self, from: u64) -> Result<&VecDeque<FileStatus>> {
        if from < self.first {
            *self = Self::open(&self.fs, self.path.clone()).await?;
        }
        loop {
            let passed = (from - self.first).min(self.window.len() as u64);
            self.window.drain(..passed as usize);
            self.first += passed;
            if !self.window.is_empty() {
                return Ok(&self.window);
            }
            match self.listing.next_page().await? {
                Some(page) => self.window = page.into(),
                None => return Ok(&self.window),
            }
        }
    }
}
