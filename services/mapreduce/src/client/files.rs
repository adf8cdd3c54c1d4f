//! The files that `-files` and `-archives` send along with a job.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hdfs_client::{FileSystem, Path};
use tokio::io::AsyncReadExt;

use super::Refusal;
use crate::job::ShippedFile;
use crate::keys::name_and_location;
use crate::staging::Staging;

/// Counting the folders too, so that a loop of links ends.
const MAX_ENTRIES: usize = 5000;
const PARALLEL_UPLOADS: usize = 8;
const CHUNK_BYTES: usize = 1 << 20;

/// What a NodeManager can unpack.
const ARCHIVE_SUFFIXES: [&str; 5] = [".zip", ".jar", ".tar", ".tar.gz", ".tgz"];

#[derive(PartialEq)]
enum Source {
    Local(PathBuf),
    Hdfs(Path),
}

#[derive(PartialEq)]
struct Item {
    source: Source,
    archive_suffix: Option<&'static str>,
}

/// Files that are known to exist, by their names in a task's working folder.
pub struct Shipment(BTreeMap<String, Item>);

impl Shipment {
    /// Each item is `PATH` or `PATH#NAME`.
    pub async fn find(
        fs: &FileSystem,
        files: &[String],
        archives: &[String],
    ) -> Result<Self, Refusal> {
        let mut shipment = Self(BTreeMap::new());
        for item in files {
            match locate(fs, item)? {
                (name, Source::Local(path)) => shipment.add_tree(name, path)?,
                (name, Source::Hdfs(path)) => shipment.add_hdfs_tree(fs, name, path).await?,
            }
        }
        for item in archives {
            let (name, source) = locate(fs, item)?;
            let (location, is_file) = match &source {
                Source::Local(path) => (path.display().to_string(), path.is_file()),
                Source::Hdfs(path) => (
                    path.to_string(),
                    fs.try_status(path).await?.is_some_and(|file| !file.is_dir()),
                ),
            };
            if !is_file {
                return Err(missing(location));
            }
            let location = location.to_lowercase();
            let archive_suffix = ARCHIVE_SUFFIXES.into_iter().find(|end| location.ends_with(end));
            if archive_suffix.is_none() {
                let known = ARCHIVE_SUFFIXES.join(", ");
                return Err(Refusal::Usage(format!(
                    "{item}: an archive must end in one of {known}"
                )));
            }
            shipment.add(name, Item { source, archive_suffix })?;
        }
        Ok(shipment)
    }

    async fn add_hdfs_tree(
        &mut self,
        fs: &FileSystem,
        name: String,
        path: Path,
    ) -> Result<(), Refusal> {
        let mut unvisited =
            vec![(name, fs.try_status(&path).await?.ok_or_else(|| missing(&path))?)];
        for _ in 0..MAX_ENTRIES {
            let Some((name, status)) = unvisited.pop() else { return Ok(()) };
            if status.is_dir() {
                let children = fs.list(&status.path).await?.into_iter();
                unvisited
                    .extend(children.map(|child| (format!("{name}/{}", child.path.name()), child)));
            } else {
                self.add(name, Item { source: Source::Hdfs(status.path), archive_suffix: None })?;
            }
        }
        Err(too_many_entries())
    }

    /// Follows links: Kubernetes mounts files as links.
    fn add_tree(&mut self, name: String, path: PathBuf) -> Result<(), Refusal> {
        let mut unvisited = vec![(name, path)];
        for _ in 0..MAX_ENTRIES {
            let Some((name, path)) = unvisited.pop() else { return Ok(()) };
            let unreadable =
                |error| Refusal::MissingFile(format!("cannot read {}: {error}", path.display()));
            if !path.metadata().map_err(unreadable)?.is_dir() {
                self.add(name, Item { source: Source::Local(path), archive_suffix: None })?;
                continue;
            }
            for entry in path.read_dir().map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let child = entry
                    .file_name()
                    .into_string()
                    .map_err(|name| anyhow!("{name:?} is not UTF-8"))?;
                unvisited.push((format!("{name}/{child}"), entry.path()));
            }
        }
        Err(too_many_entries())
    }

    fn add(&mut self, name: String, item: Item) -> Result<(), Refusal> {
        if self.0.get(&name).is_some_and(|other| *other != item) {
            return Err(Refusal::Usage(format!(
                "two files are named {name}; rename one with #NAME"
            )));
        }
        self.0.insert(name, item);
        Ok(())
    }

    /// Copies the local files into the job's folder.
    pub async fn upload(self, fs: &FileSystem, staging: &Staging) -> Result<Vec<ShippedFile>> {
        let uploads = stream::iter(self.0).enumerate().map(|(number, (name, item))| async move {
            let staged_name = format!("{number}{}", item.archive_suffix.unwrap_or_default());
            let path = match item.source {
                Source::Hdfs(path) => path,
                Source::Local(local) => upload(&local, &staged_name, staging)
                    .await
                    .with_context(|| format!("cannot send {}", local.display()))?,
            };
            let modified_ms = fs.status(&path).await?.modified_ms;
            let is_archive = item.archive_suffix.is_some();
            Ok(ShippedFile { name, path: path.as_str().to_owned(), modified_ms, is_archive })
        });
        uploads.buffered(PARALLEL_UPLOADS).try_collect().await
    }
}

/// An item's name in the working folder, and where it is now.
fn locate(fs: &FileSystem, item: &str) -> Result<(String, Source), Refusal> {
    let (name, location) = name_and_location(item);
    if matches!(name, "" | "." | "..") {
        return Err(Refusal::Usage(format!("{item:?} has no name; add #NAME")));
    }
    let source = if location.contains("://") {
        Source::Hdfs(fs.qualify(&Path::new(location)?)?)
    } else {
        Source::Local(location.into())
    };
    Ok((name.to_owned(), source))
}

fn missing(path: impl Display) -> Refusal {
    Refusal::MissingFile(format!("File {path} does not exist"))
}

fn too_many_entries() -> Refusal {
    Refusal::Usage(format!("a folder to send must have under {MAX_ENTRIES} entries"))
}

async fn upload(local: &std::path::Path, name: &str, staging: &Staging) -> Result<Path> {
    let mut file = tokio::fs::File::open(local).await?;
    let (path, mut writer) = staging.create_shipped_file(name).await?;
    let mut chunk = vec![0; CHUNK_BYTES];
    while let count @ 1.. = file.read(&mut chunk).await? {
        writer.write(&chunk[..count]).await?;
    }
    writer.close().await?;
    Ok(path)
}
