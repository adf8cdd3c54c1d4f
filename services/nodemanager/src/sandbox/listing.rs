//! The entries of the folders that lead to hidden paths. Each costs every container a rule, and one
//! of those folders is often a `/tmp` with thousands.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_security::TokenFile;
use parking_lot::Mutex;

use crate::walk::{OTHERS_READ, open_regular};

pub const MAX_ENTRIES: usize = 512;
/// A folder can change twice within one tick of the clock that stamps it.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// Several times what `howdah token issue` writes.
const MAX_TOKEN_FILE_BYTES: u64 = 32 << 10;

#[derive(Default)]
pub struct Listings(Mutex<HashMap<PathBuf, Listing>>);

#[derive(Default)]
struct Listing {
    /// The folder's time, if any later change is sure to move it.
    modified: Option<SystemTime>,
    names: Arc<[OsString]>,
    /// When each entry of a crowded folder had last changed as it was first seen, by inode and name.
    ages: HashMap<(u64, OsString), (i64, i64)>,
}

impl Listings {
    /// The names in `folder` but for links and private token files, and at most the newest [`MAX_ENTRIES`].
    pub fn of(&self, folder: &Path) -> Arc<[OsString]> {
        let mut listings = self.0.lock();
        let listing = listings.entry(folder.into()).or_default();
        let modified = folder.metadata().and_then(|found| found.modified()).ok();
        if modified.is_none() || modified != listing.modified {
            let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age > CLOCK_TICK);
            listing.modified = modified.filter(is_settled);
            let names = listing.read(folder).into_iter();
            listing.names = names.filter(|name| !is_private_token(&folder.join(name))).collect();
        }
        listing.names.clone()
    }
}

impl Listing {
    fn read(&mut self, folder: &Path) -> Vec<OsString> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries: Vec<_> = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .collect();
        let known = std::mem::take(&mut self.ages);
        if entries.len() <= MAX_ENTRIES {
            return entries.iter().map(fs::DirEntry::file_name).collect();
        }
        if known.is_empty() {
            let folder = folder.display();
            tracing::warn!("containers can read only the newest {MAX_ENTRIES} entries of {folder}");
        }
        let age = |entry: &fs::DirEntry| {
            let key = (entry.ino(), entry.file_name());
            let look = || entry.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()));
            let changed = known.get(&key).copied().or_else(look).unwrap_or_default();
            (key, changed)
        };
        self.ages = entries.iter().map(age).collect();
        let mut by_age: Vec<_> = self.ages.iter().collect();
        by_age.select_nth_unstable_by_key(MAX_ENTRIES, |&(_, changed)| std::cmp::Reverse(changed));
        by_age[..MAX_ENTRIES].iter().map(|((_, name), _)| name.clone()).collect()
    }
}

/// The owner of `howdah up` saves other users' tokens beside the cluster's folder. Their mode keeps
/// out other accounts, but not a container.
fn is_private_token(path: &Path) -> bool {
    let could_be = |found: fs::Metadata| {
        found.is_file() && found.mode() & OTHERS_READ == 0 && found.len() <= MAX_TOKEN_FILE_BYTES
    };
    let mut bytes = Vec::new();
    let read = |file: fs::File| file.take(MAX_TOKEN_FILE_BYTES).read_to_end(&mut bytes);
    path.symlink_metadata().is_ok_and(could_be)
        && open_regular(path).and_then(read).is_ok()
        && TokenFile::decode(&bytes).is_ok_and(|file| !file.tokens.is_empty())
}
