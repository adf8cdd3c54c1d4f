//! mrjob's tasks take turns at their setup by locking a file in `/tmp`, and fail if they cannot make it.
//!
//! No setting moves that file, and a Landlock rule for `/tmp` would open all that is below it. So the
//! keeper answers that one `open` with a folder that the application's containers share, which can be
//! locked just as well and grants nothing more.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::calls::Call;

/// The job's name follows.
const PREFIX: &[u8] = b"/tmp/wrapper.lock.";

/// Where the path is, if the call opens one.
pub fn path_address(call: &Call) -> Option<u64> {
    match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => Some(call.arguments[0]),
        libc::SYS_openat => Some(call.arguments[1]),
        _ => None,
    }
}

/// What to give a call that opens the path at `address`, if that is mrjob's lock.
pub fn stand_in(call: &Call, address: u64, folder: &Path) -> Option<OwnedFd> {
    call.path_at(address).ok().filter(|path| path.as_os_str().as_bytes().starts_with(PREFIX))?;
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::open(folder, flags, Mode::empty()).ok()
}
