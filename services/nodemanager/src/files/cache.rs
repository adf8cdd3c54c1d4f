//! Public files, kept for later applications.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::source::Identity;
use super::{Copy, Version};
use crate::walk::remove_tree;

/// A place in the cache, empty until someone fills it. It is not dropped while a lease on it exists.
pub type Lease = Arc<OnceCell<Copy>>;

#[derive(Default)]
pub struct Cache(Mutex<HashMap<(Version, Identity), Entry>>);

struct Entry {
    place: Lease,
    used: Instant,
}

impl Entry {
    fn bytes(&self) -> u64 {
        self.place.get().map_or(0, |copy| copy.bytes)
    }
}

impl Cache {
    pub(super) fn lease(&self, version: Version, identity: Identity) -> Lease {
        let (mut entries, used) = (self.0.lock(), Instant::now());
        let new = || Entry { place: Lease::default(), used };
        let entry = entries.entry((version, identity)).or_insert_with(new);
        // A job, or a new disk, may have taken the copy away.
        if entry.place.get().is_some_and(|copy| !copy.path.exists()) {
            *entry = new();
        }
        entry.used = used;
        entry.place.clone()
    }

    pub fn bytes(&self) -> u64 {
        self.0.lock().values().map(Entry::bytes).sum()
    }

    /// Removes idle copies, least recently used first, down to `target_bytes`. Gives what is left.
    pub fn trim(&self, target_bytes: u64) -> u64 {
        let mut entries = self.0.lock();
        let is_idle = |entry: &Entry| Arc::strong_count(&entry.place) == 1;
        entries.retain(|_, entry| entry.place.initialized() || !is_idle(entry));
        let mut bytes = entries.values().map(Entry::bytes).sum();
        if bytes <= target_bytes {
            return bytes;
        }
        let idle = entries.iter().filter(|(_, entry)| is_idle(entry));
        let mut idle: Vec<_> = idle.map(|(key, entry)| (entry.used, key.clone())).collect();
        idle.sort_unstable_by_key(|&(used, _)| std::cmp::Reverse(used));
        let mut dropped = Vec::new();
        while bytes > target_bytes
            && let Some(entry) = idle.pop().and_then(|(_, key)| entries.remove(&key))
        {
            bytes -= entry.bytes();
            dropped.extend(entry.place.get().map(|copy| copy.folder.clone()));
        }
        drop(entries);
        dropped.iter().for_each(|folder| remove_tree(folder));
        bytes
    }
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::LocalFile;

    use super::*;

    #[test]
    fn the_oldest_idle_copies_go_first_and_those_in_use_stay() {
        let (root, cache) = (tempfile::tempdir().unwrap(), Cache::default());
        let lease = |id| {
            cache.lease((&LocalFile::default()).into(), Identity { id, ..Identity::default() })
        };
        let folder = |id: u64| root.path().join(id.to_string());
        for id in 0..4 {
            std::fs::create_dir(folder(id)).unwrap();
            lease(id).set(Copy { folder: folder(id), path: folder(id), bytes: 10 }).unwrap();
        }
        let in_use = lease(0);
        assert!(lease(1).initialized());
        let present = || [0, 1, 2, 3].map(|id| folder(id).exists());
        assert_eq!((cache.trim(30), present()), (30, [true, true, false, true]));
        assert_eq!((cache.trim(0), present()), (10, [true, false, false, false]));
        drop(in_use);
        std::fs::remove_dir(folder(0)).unwrap();
        assert!(!lease(0).initialized());
    }
}
