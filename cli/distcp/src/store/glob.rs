//! The paths that a source operand names.

use anyhow::Result;
use futures::TryStreamExt;
use howdah_hdfs_client::NameGlob;

use super::{Entry, Links, Location};

impl Location {
    /// Everything that this path matches as a pattern.
    pub async fn glob(&self) -> Result<Vec<(Self, Entry)>> {
        if let Some((fs, pattern)) = self.hdfs() {
            let matches = fs.glob(&pattern).await?.into_iter();
            return Ok(matches
                .map(|status| (self.store.at(status.path.as_str()), status.into()))
                .collect());
        }
        let mut candidates = Vec::new();
        for names in NameGlob::for_paths(&self.path)? {
            let mut paths = vec![self.store.at("/")];
            for name in names {
                paths = match name.literal() {
                    Some(name) => {
                        self.store.check_name(&name)?;
                        paths.iter().map(|folder| folder.child(&name)).collect()
                    }
                    None => children_matching(paths, &name).await?,
                };
            }
            candidates.extend(paths);
        }
        candidates.sort_by(|a, b| a.path.cmp(&b.path));
        candidates.dedup_by(|a, b| a.path == b.path);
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
