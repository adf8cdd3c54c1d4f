//! One of a folder's two listings, put in an order that does not depend on its store.
//!
//! Stores agree only on the order of files whose names are ASCII. HDFS compares signed bytes, so it
//! lists `é` before `a`, and an object store sorts a folder as if its name ended in a slash.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use futures::stream::{Fuse, LocalBoxStream, StreamExt};

use crate::store::Entry;

pub struct Side<'a> {
    entries: Fuse<LocalBoxStream<'a, Result<Entry>>>,
    /// Complete once the files have ended.
    pub folders: BTreeMap<String, Entry>,
    waiting: BTreeMap<String, Entry>,
    /// The latest ASCII name. In either order of bytes, all names below it have come by then.
    settled: String,
}

impl<'a> Side<'a> {
    pub fn new(entries: LocalBoxStream<'a, Result<Entry>>) -> Self {
        let (folders, waiting) = Default::default();
        Self { entries: entries.fuse(), folders, waiting, settled: String::new() }
    }

    /// In the order of their names' unsigned bytes.
    pub async fn next_file(&mut self) -> Result<Option<Entry>> {
        while self.waiting.keys().next().is_none_or(|first| *first > self.settled)
            && let Some(entry) = self.entries.try_next().await?
        {
            let name = entry.name.clone();
            if entry.is_folder() {
                self.folders.insert(name, entry);
                continue;
            }
            // The merge would take files that exist for missing ones.
            ensure!(
                self.settled <= name,
                "a store that lists out of order is unsupported, at {name}"
            );
            if name.is_ascii() {
                self.settled.clone_from(&name);
            }
            self.waiting.insert(name, entry);
        }
        Ok(self.waiting.pop_first().map(|(_, entry)| entry))
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    async fn files(listing: &[&str]) -> Result<Vec<String>> {
        let entry = |name: &&str| Ok(Entry { name: (*name).into(), ..Entry::default() });
        let mut side = Side::new(stream::iter(listing.iter().map(entry)).boxed_local());
        let mut names = Vec::new();
        while let Some(file) = side.next_file().await? {
            names.push(file.name);
        }
        Ok(names)
    }

    #[tokio::test]
    async fn signed_and_unsigned_listings_come_out_alike() {
        let unsigned = ["a", "ab", "aé", "b", "éa", "éé", "数"];
        let signed = ["éé", "éa", "数", "a", "aé", "ab", "b"];
        assert_eq!(files(&unsigned).await.unwrap(), unsigned);
        assert_eq!(files(&signed).await.unwrap(), unsigned);
        assert!(files(&["b", "a"]).await.is_err());
        assert!(files(&["b", "aé"]).await.is_err());
    }
}
