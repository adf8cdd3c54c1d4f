//! Blocking calls on this machine's files.

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use howdah_attributes::Inode;

use super::{Entry, Kind, Links};

/// Runs `call` on a thread that may block.
pub async fn on_disk<T: Send + 'static>(
    path: &str,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let path = PathBuf::from(path);
    Ok(tokio::task::spawn_blocking(move || call(&path)).await??)
}

pub fn stat(path: &Path) -> io::Result<Option<Entry>> {
    match path.metadata() {
        // A broken link may have led to a folder, whose copy `-delete` must spare.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        metadata => Ok(Some(entry(path, metadata))),
    }
}

pub fn list(path: &Path, links: Links) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for child in fs::read_dir(path)? {
        let path = child?.path();
        let metadata =
            if links == Links::Follow { path.metadata() } else { path.symlink_metadata() };
        entries.push(entry(&path, metadata));
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

pub fn entry(path: &Path, metadata: io::Result<Metadata>) -> Entry {
    let name = path.file_name().unwrap_or_default();
    let kind = match &metadata {
        _ if name.to_str().is_none() => Kind::Other("its name is not UTF-8".into()),
        Ok(metadata) if metadata.is_dir() => Kind::Folder,
        Ok(metadata) if metadata.is_file() => Kind::File,
        Ok(_) => Kind::Other("it is not a regular file".into()),
        Err(error) => Kind::Other(error.to_string()),
    };
    Entry {
        name: name.to_string_lossy().into_owned(),
        kind,
        len: metadata.as_ref().map_or(0, Metadata::len),
        inode: metadata.as_ref().map(Inode::from).unwrap_or_default(),
        ..Entry::default()
    }
}

pub fn create_folder(path: &Path, mode: u16) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(mode.into()).create(path)
}

/// Follows no link.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    }
}

/// Resolves the links in as much of `path` as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|ancestor| {
        Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?))
    });
    resolved.unwrap_or_else(|| path.to_owned())
}
