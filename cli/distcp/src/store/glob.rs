//! The paths that a source operand names.

use anyhow::Result;
use futures::TryStreamExt;
use howdah_hdfs_client::NameGlob;

use super::{Entry, Links, Location};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

impl Location {
    /// Everything that this path matches as a pattern.
    pub async fn glob(&self) -> Result<Vec<(Self, Entry)>> {
        if let Some((fs, pattern)) = self.hdfs() {
            let matches = fs.glob(&pattern).await?.into_iter();
            return Ok(matches
                .map(|status| (self.store.at(status.path.as_str()), status.into()))
                .collect());
        }
        let mut candidates = vec![self.store.at("/")];
        for part in self.path.split('/').filter(|part| !part.is_empty()) {
            candidates = match part.contains(SPECIAL) {
                true => children_matching(candidates, &NameGlob::new(part)?).await?,
                false => candidates.iter().map(|folder| folder.child(part)).collect(),
            };
        }
        let mut matches = Vec::new();
        for candidate in candidates {
            matches.extend(candidate.stat().await?.map(|entry| (candidate, entry)));
        }
        Ok(matches)
    }
}

async fn children_matching(folders: Vec<Location>, glob: &NameGlob) -> Result<Vec<Location>> {
    let mut matches = Vec::new();
    for folder in folders {
        if folder.stat().await?.is_some_and(|entry| entry.is_folder()) {
            let mut entries = folder.list(Links::Follow);
            while let Some(entry) = entries.try_next().await? {
                matches.extend(glob.matches(&entry.name).then(|| folder.child(&entry.name)));
            }
        }
    }
    Ok(matches)
}
