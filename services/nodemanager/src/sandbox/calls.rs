//! The keeper's end of the seccomp filter: it answers the calls that the filter hands over.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::{c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::io::Errno;

use super::{Access, Rules, lock_file, modes};

/// A system call whose caller waits for the answer.
pub struct Call {
    pub number: c_long,
    pub arguments: [u64; 6],
    /// The caller's folder in `/proc`.
    pub process: PathBuf,
}

impl Call {
    /// The caller may change it at any moment, so it says only what is asked for.
    pub fn path_at(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let memory = File::open(self.process.join("mem"))?;
        // The read is short if the text lies near the end of what is mapped.
        let length = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        let text = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(text.to_bytes()).into())
    }
}

/// Answers until no process has the filter.
pub fn supervise(listener: &OwnedFd, rules: &Rules) {
    let writable = rules.rules.iter().filter(|rule| rule.access() == Access::Write);
    let folders = writable.map(|rule| rule.path().to_owned()).filter(|path| path.is_dir());
    let folders: Vec<_> = folders.collect();
    while let Some(seccomp_notif { id, pid, data, .. }) = receive(listener) {
        let process = format!("/proc/{pid}").into();
        let call = Call { number: data.nr.into(), arguments: data.args, process };
        let mut reply = seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        if let Some(address) = lock_file::path_address(&call) {
            let stand_in = lock_file::stand_in(&call, address, rules.lock_folder());
            if stand_in.is_some_and(|file| return_file(listener, id, &file)) {
                continue;
            }
            // The kernel makes the call after all, and Landlock judges it.
            reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        } else if let Err(error) = modes::change(&call, &folders) {
            reply.error = -error.raw_os_error().unwrap_or(libc::EPERM);
        }
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if the caller has gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

fn receive(listener: &OwnedFd) -> Option<seccomp_notif> {
    loop {
        // SAFETY: it is all integers, and the kernel demands zeros.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }
            >= 0
        {
            return Some(call);
        }
        // The second means that the caller has been killed meanwhile.
        let error = Errno::from_io_error(&io::Error::last_os_error());
        if !matches!(error, Some(Errno::INTR | Errno::NOENT)) {
            return None;
        }
    }
}

/// Ends the call `id` with a copy of `file` as its result, and tells whether that worked.
fn return_file(listener: &OwnedFd, id: u64, file: &OwnedFd) -> bool {
    let (flags, srcfd) = (libc::SECCOMP_ADDFD_FLAG_SEND as u32, file.as_raw_fd().cast_unsigned());
    let request = seccomp_notif_addfd { id, flags, srcfd, newfd: 0, newfd_flags: 0 };
    // SAFETY: the request reads one `seccomp_notif_addfd`.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) >= 0 }
}
