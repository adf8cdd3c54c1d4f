//! Finds the paths that a glob names, one component at a time.

mod pattern;

use futures::{StreamExt, TryStreamExt, stream};

use self::pattern::{NamePattern, Problem, expand_braces};
use crate::{Error, ErrorKind, FileStatus, FileSystem, Path, Result};

const PARALLEL_CALLS: usize = 16;

/// A glob for single names, such as `find -name` takes.
pub struct NameGlob(Vec<NamePattern>);

impl NameGlob {
    pub fn new(pattern: &str) -> Result<Self> {
        let alternatives = expand_braces(pattern)
            .and_then(|all| all.iter().map(|one| NamePattern::parse(one)).collect());
        alternatives
            .map(Self)
            .map_err(|problem| Error::invalid(format!("Illegal file pattern {pattern}: {problem}")))
    }

    /// For each path that a glob's braces stand for, a glob for each of its names.
    pub fn for_paths(pattern: &str) -> Result<Vec<Vec<Self>>> {
        let names = |path: &String| {
            let names = path.split('/').filter(|name| !name.is_empty());
            names.map(|name| NamePattern::parse(name).map(|name| Self(vec![name]))).collect()
        };
        expand_braces(pattern)
            .and_then(|paths| paths.iter().map(names).collect())
            .map_err(|problem| Error::invalid(format!("Illegal file pattern {pattern}: {problem}")))
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<String> {
        match &self.0[..] {
            [only] => only.literal(),
            _ => None,
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|alternative| alternative.matches(name))
    }
}

impl FileSystem {
    /// Everything that `pattern` matches, in path order; nothing if it matches nothing.
    pub async fn glob(&self, pattern: &Path) -> Result<Vec<FileStatus>> {
        self.check_is_ours(pattern)?;
        let illegal =
            |problem| Error::invalid(format!("Illegal file pattern {pattern}: {problem}"));
        let mut matches = Vec::new();
        for alternative in expand_braces(pattern.as_str()).map_err(illegal)? {
            let components = alternative.split('/').filter(|component| !component.is_empty());
            let names: std::result::Result<Vec<_>, Problem> =
                components.map(NamePattern::parse).collect();
            let start = if alternative.starts_with('/') { self.root() } else { self.home() };
            matches.extend(self.descend(start.clone(), &names.map_err(illegal)?).await?);
        }
        matches.sort_by(|a, b| a.path.cmp(&b.path));
        matches.dedup_by(|a, b| a.path == b.path);
        Ok(matches)
    }

    async fn descend(&self, start: Path, names: &[NamePattern]) -> Result<Vec<FileStatus>> {
        let mut paths = vec![start];
        for (depth, name) in names.iter().enumerate() {
            // A plain name needs no listing, and so no right to read its directory.
            if let Some(literal) = name.literal() {
                paths = paths.iter().map(|path| path.join(&literal)).collect();
                continue;
            }
            let found = gather(paths, |directory| self.children_matching(directory, name)).await?;
            if depth + 1 == names.len() {
                return Ok(found);
            }
            paths =
                found.into_iter().filter(FileStatus::is_dir).map(|status| status.path).collect();
        }
        gather(paths, |path| async move { Ok(vec![self.status(&path).await?]) }).await
    }

    async fn children_matching(
        &self,
        directory: Path,
        name: &NamePattern,
    ) -> Result<Vec<FileStatus>> {
        let mut listing = self.listing(&directory)?;
        let mut matches = Vec::new();
        while let Some(page) = listing.next_page().await? {
            // A file lists as itself.
            let children = page.into_iter().filter(|status| status.path != directory);
            matches.extend(children.filter(|status| name.matches(status.path.name())));
        }
        Ok(matches)
    }
}

/// Looks at all `paths`, several at a time, passing over those that do not exist.
async fn gather<F>(paths: Vec<Path>, look: impl Fn(Path) -> F) -> Result<Vec<FileStatus>>
where
    F: Future<Output = Result<Vec<FileStatus>>>,
{
    let looks = stream::iter(paths).map(look).buffer_unordered(PARALLEL_CALLS);
    looks.map(nothing_if_absent).try_concat().await
}

fn nothing_if_absent(outcome: Result<Vec<FileStatus>>) -> Result<Vec<FileStatus>> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ParentNotDirectory => Ok(Vec::new()),
        // HDFS reports a file in the middle of a path as a denial of access.
        ErrorKind::PermissionDenied if error.to_string().contains("is not a directory") => {
            Ok(Vec::new())
        }
        _ => Err(error),
    })
}
