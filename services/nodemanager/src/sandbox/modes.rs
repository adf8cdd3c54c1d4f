//! `chmod` on a container's behalf. Landlock does not cover it, and a container has the owner's rights
//! to every file of the NodeManager's account.
//!
//! The caller may change its memory and its links at any moment. So the keeper opens the file itself,
//! judges what it has opened, and changes that.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::filter::SYS_FCHMODAT2;
use crate::walk::path_of;

/// All but set-user-id and set-group-id, which would lend the NodeManager's account to others.
const ALLOWED_BITS: u32 = 0o1777;

/// Answers until no process has the filter. Only what is in `folders` may change.
pub fn supervise(listener: &OwnedFd, folders: &[PathBuf]) {
    loop {
        // SAFETY: it is all integers, and the kernel demands zeros.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }
            < 0
        {
            match Errno::from_io_error(&io::Error::last_os_error()) {
                // The second means that the caller has been killed meanwhile.
                Some(Errno::INTR | Errno::NOENT) => continue,
                _ => return,
            }
        }
        let outcome = Change::read(&call).and_then(|change| change.make(folders));
        let errno = outcome.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EPERM));
        let reply = seccomp_notif_resp { id: call.id, val: 0, error: -errno, flags: 0 };
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if the caller has gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

struct Change {
    /// The caller's file, as the keeper can name it.
    path: PathBuf,
    follows_link: bool,
    mode: u32,
}

impl Change {
    fn read(call: &seccomp_notif) -> io::Result<Self> {
        let process = PathBuf::from(format!("/proc/{}", call.pid));
        let [first, second, third, fourth, ..] = call.data.args;
        let (base, name, mode, flags) = match call.data.nr.into() {
            libc::SYS_fchmod => (first as i32, PathBuf::new(), second, libc::AT_EMPTY_PATH),
            libc::SYS_fchmodat => (first as i32, read_path(&process, second)?, third, 0),
            SYS_FCHMODAT2 => (first as i32, read_path(&process, second)?, third, fourth as i32),
            _ => (libc::AT_FDCWD, read_path(&process, first)?, second, 0),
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

fn read_path(process: &Path, address: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    // The read is short if the text lies near the end of what is mapped.
    let length =
        File::open(process.join("mem"))?.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
    let text = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::NAMETOOLONG)?;
    Ok(OsStr::from_bytes(text.to_bytes()).into())
}
