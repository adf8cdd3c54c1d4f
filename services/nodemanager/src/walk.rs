//! Reading, measuring and removing what jobs have written. They may have put a link in the place of
//! any file or folder, may do so meanwhile, and may nest folders without end.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::path::Arg;

pub const OTHERS_READ: u32 = 0o004;

/// Opens a file that could be a link, or a pipe that would never answer. The folders above it must
/// be ones that no job can change.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_file_in(CWD, path)
}

/// The same for a `path` below `root`, with no link on the way from there.
pub fn open_beneath(root: &Path, path: &Path) -> io::Result<File> {
    let mut names = path.strip_prefix(root).map_err(io::Error::other)?.iter();
    let file = names.next_back().unwrap_or_default();
    let folder = names.try_fold(find_folder(CWD, root)?, find_folder)?;
    open_file_in(folder, file)
}

/// A name for an open file, which leads to it wherever it has been moved.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The space that a tree takes on disk, as `du` counts it.
pub fn measure(root: &Path) -> u64 {
    let (mut bytes, mut linked) = (0, HashSet::new());
    // What moves meanwhile is counted next time.
    let _ = walk(root, Mode::RUSR | Mode::XUSR, |_, _, found| {
        if is_folder(found) || found.st_nlink <= 1 || linked.insert(found.st_ino) {
            bytes += found.st_blocks.unsigned_abs() * 512;
        }
        Ok(())
    });
    bytes
}

pub fn remove_tree(folder: &Path) {
    let remove = |parent: &OwnedFd, name: &CStr, found: &Stat| {
        let flags = if is_folder(found) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match rustix::fs::unlinkat(parent, name, flags) {
            Err(rustix::io::Errno::NOENT) => Ok(()),
            outcome => Ok(outcome?),
        }
    };
    if let Err(error) = walk(folder, Mode::RWXU, remove).and_then(|()| fs::remove_dir(folder))
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!(folder = %folder.display(), %error, "cannot remove a folder");
    }
}

/// A folder that is being walked.
struct Level {
    name: CString,
    found: Stat,
    subfolders: Vec<CString>,
}

/// Visits each entry below `root` with its parent, and a folder after what is in it. Only one folder
/// is open at a time. One from which a job has taken the permissions `needed` gets them back.
fn walk(
    root: &Path,
    needed: Mode,
    mut visit: impl FnMut(&OwnedFd, &CStr, &Stat) -> io::Result<()>,
) -> io::Result<()> {
    let mut here = find_folder(CWD, root)?;
    let mut levels = vec![enter(&here, CString::default(), needed, &mut visit)?];
    while let Some(level) = levels.last_mut() {
        if let Some(name) = level.subfolders.pop() {
            // It may have gone since it was listed.
            let Ok(below) = find_folder(&here, &name) else { continue };
            match enter(&below, name, needed, &mut visit) {
                Ok(level) => levels.push(level),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(error),
            }
            here = below;
        } else if let (Some(done), Some(above)) = (levels.pop(), levels.last()) {
            here = find_folder(&here, c"..")?;
            let found = rustix::fs::fstat(&here)?;
            if (found.st_dev, found.st_ino) != (above.found.st_dev, above.found.st_ino) {
                return Err(io::Error::other("a folder in it was moved meanwhile"));
            }
            visit(&here, &done.name, &done.found)?;
        }
    }
    Ok(())
}

/// Visits all in `folder` but its subfolders.
fn enter(
    folder: &OwnedFd,
    name: CString,
    needed: Mode,
    visit: &mut impl FnMut(&OwnedFd, &CStr, &Stat) -> io::Result<()>,
) -> io::Result<Level> {
    let mut level = Level { name, found: rustix::fs::fstat(folder)?, subfolders: Vec::new() };
    let mode = Mode::from_raw_mode(level.found.st_mode);
    if !mode.contains(needed) {
        rustix::fs::chmod(path_of(folder), mode | needed)?;
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    for entry in Dir::new(rustix::fs::openat(folder, c".", flags, Mode::empty())?)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) if is_folder(&found) => level.subfolders.push(name.into()),
            Ok(found) => visit(folder, name, &found)?,
            Err(_) => {}
        }
    }
    Ok(level)
}

fn is_folder(found: &Stat) -> bool {
    FileType::from_raw_mode(found.st_mode).is_dir()
}

fn find_folder(parent: impl AsFd, name: impl Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

fn open_file_in(folder: impl AsFd, name: impl Arg) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_tree_deeper_than_any_path_is_measured_and_removed() {
        let root = tempfile::tempdir().unwrap();
        let tree = root.path().join("tree");
        fs::create_dir(&tree).unwrap();
        let deepest = (0..2100).fold(find_folder(CWD, &tree).unwrap(), |folder, _| {
            rustix::fs::mkdirat(&folder, "d", Mode::RWXU).unwrap();
            find_folder(folder, "d").unwrap()
        });
        let empty = measure(&tree);
        let noise: Vec<u8> = std::iter::repeat_with(rand::random).take(1 << 20).collect();
        fs::write(path_of(&deepest).join("data"), noise).unwrap();
        assert_eq!((measure(&tree) - empty) >> 20, 1);
        remove_tree(&tree);
        assert!(!tree.exists());
    }

    #[test]
    fn no_link_is_followed_on_the_way_to_a_file() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir(root.join("real")).unwrap();
        fs::write(root.join("real/file"), "").unwrap();
        symlink("real", root.join("folder")).unwrap();
        symlink("file", root.join("real/link")).unwrap();
        let opens = |name| open_beneath(root, &root.join(name)).is_ok();
        assert_eq!(
            ["real/file", "folder/file", "real/link", "real"].map(opens),
            [true, false, false, false]
        );
    }
}
