//! `chmod` on a container's behalf. Landlock does not cover it, and a container has the owner's rights
//! to every file of the NodeManager's account.
//!
//! The caller may change its memory and its links at any moment. So the keeper opens the file itself,
//! judges what it has opened, and changes that.

use std::path::PathBuf;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::calls::Call;
use super::filter::SYS_FCHMODAT2;
use crate::walk::path_of;

/// All but set-user-id and set-group-id, which would lend the NodeManager's account to others.
const ALLOWED_BITS: u32 = 0o1777;

/// Only what is in `folders` may change.
pub fn change(call: &Call, folders: &[PathBuf]) -> io::Result<()> {
    Change::read(call)?.make(folders)
}

struct Change {
    /// The caller's file, as the keeper can name it.
    path: PathBuf,
    follows_link: bool,
    mode: u32,
}

impl Change {
    fn read(call: &Call) -> io::Result<Self> {
        let Call { number, arguments: [first, second, third, fourth, ..], ref process } = *call;
        let (base, name, mode, flags) = match number {
            libc::SYS_fchmod => (first as i32, PathBuf::new(), second, libc::AT_EMPTY_PATH),
            libc::SYS_fchmodat => (first as i32, call.path_at(second)?, third, 0),
            SYS_FCHMODAT2 => (first as i32, call.path_at(second)?, third, fourth as i32),
            _ => (libc::AT_FDCWD, call.path_at(first)?, second, 0),
        };
        let base = match base {
            libc::AT_FDCWD => process.join("cwd"),
            fd => process.join(format!("fd/{fd}")),
        };
        let (path, follows_link) = if !name.as_os_str().is_empty() {
            // The C library names an open file in this way.
            let own = name.strip_prefix("/proc/self").map(|rest| process.join(rest));
            (own.unwrap_or_else(|_| base.join(name)), flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        } else if flags & libc::AT_EMPTY_PATH != 0 {
            (base, true)
        } else {
            return Err(Errno::NOENT.into());
        };
        Ok(Self { path, follows_link, mode: mode as u32 })
    }

    fn make(&self, folders: &[PathBuf]) -> io::Result<()> {
        let links = if self.follows_link { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file =
            rustix::fs::open(&self.path, OFlags::PATH | OFlags::CLOEXEC | links, Mode::empty())?;
        let place = fs::read_link(path_of(&file))?;
        if !folders.iter().any(|folder| place.starts_with(folder)) {
            return Err(Errno::PERM.into());
        }
        Ok(rustix::fs::chmod(path_of(&file), Mode::from_raw_mode(self.mode & ALLOWED_BITS))?)
    }
}
