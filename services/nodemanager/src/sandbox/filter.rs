//! The seccomp filter: the calls by which a process reaches others of its account, or their files,
//! and of which Landlock knows nothing.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use anyhow::{Context, Result};
use libc::{c_long, seccomp_data, sock_filter};

/// The kernel's `AUDIT_ARCH_*`. All of these are little-endian, so an argument's low half comes first.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else {
    None
};
/// From here on are the same calls again, for x86's x32 programs.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;

// Newer than the C library's list, and the same on every architecture.
pub const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;

const IOPRIO_WHO_PROCESS: u32 = 1;

/// A shell's `>` opens with these flags, and unlike most programs without `O_CLOEXEC`.
const REDIRECTION: u32 = (libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC) as u32;
const REDIRECTION_MASK: u32 = REDIRECTION | libc::O_CLOEXEC as u32;

#[derive(Clone, Copy)]
enum Verdict {
    Fail(i32),
    /// Succeeds without doing anything.
    Skip,
    AskKeeper,
    /// Asks if the argument of this index has the flags of a shell's `>`, and else allows.
    AskKeeperOfRedirection(usize),
    /// Allowed only if the first arguments are these, which name the calling thread.
    OnlyWith(&'static [u32]),
}

const VERDICTS: &[(Verdict, &[c_long])] = &[
    (
        Verdict::OnlyWith(&[0]),
        &[
            libc::SYS_prlimit64,
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setattr,
            libc::SYS_sched_setparam,
            libc::SYS_sched_setscheduler,
        ],
    ),
    (Verdict::OnlyWith(&[0, 0]), &[libc::SYS_setpriority]),
    (Verdict::OnlyWith(&[IOPRIO_WHO_PROCESS, 0]), &[libc::SYS_ioprio_set]),
    (
        Verdict::AskKeeper,
        &[
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod,
            libc::SYS_fchmod,
            libc::SYS_fchmodat,
            SYS_FCHMODAT2,
        ],
    ),
    (Verdict::AskKeeperOfRedirection(2), &[libc::SYS_openat]),
    #[cfg(target_arch = "x86_64")]
    (Verdict::AskKeeperOfRedirection(1), &[libc::SYS_open]),
    // `tar` and `cp -p` insist on these when they run as root.
    (
        Verdict::Skip,
        &[
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown,
            libc::SYS_fchown,
            libc::SYS_fchownat,
        ],
    ),
    // An ACL is an attribute, and sets the mode. Programs expect file systems that have none.
    (
        Verdict::Fail(libc::EOPNOTSUPP),
        &[
            libc::SYS_setxattr,
            libc::SYS_lsetxattr,
            libc::SYS_fsetxattr,
            SYS_SETXATTRAT,
            libc::SYS_removexattr,
            libc::SYS_lremovexattr,
            libc::SYS_fremovexattr,
            SYS_REMOVEXATTRAT,
            SYS_FILE_SETATTR,
        ],
    ),
    // Keyrings and System V objects belong to the whole account, and io_uring passes no filter.
    (
        Verdict::Fail(libc::ENOSYS),
        &[
            libc::SYS_add_key,
            libc::SYS_keyctl,
            libc::SYS_request_key,
            libc::SYS_shmget,
            libc::SYS_shmat,
            libc::SYS_shmctl,
            libc::SYS_semget,
            libc::SYS_semop,
            libc::SYS_semtimedop,
            libc::SYS_semctl,
            libc::SYS_msgget,
            libc::SYS_msgsnd,
            libc::SYS_msgrcv,
            libc::SYS_msgctl,
            libc::SYS_mq_open,
            libc::SYS_mq_unlink,
            libc::SYS_io_uring_setup,
        ],
    ),
];

/// Filters this thread, which must have `no_new_privs`. Gives the listener for [`Verdict::AskKeeper`].
pub fn install() -> Result<OwnedFd> {
    let mut program = program(ARCHITECTURE.context("there is no filter for this processor")?);
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let install = |more_flags: libc::c_ulong| {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | more_flags;
        // SAFETY: `program` points to its instructions, and both outlive the call.
        let fd = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
    };
    // Without the flag, which is from Linux 5.19, a signal more often interrupts a `chmod`.
    install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| install(0))
        .context("cannot install a seccomp filter")
}

fn program(architecture: u32) -> Vec<sock_filter> {
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(libc::BPF_JEQ, architecture, 1, 0),
        fail(libc::ENOSYS),
        load(offset_of!(seccomp_data, nr)),
        jump(libc::BPF_JGE, FIRST_FOREIGN_CALL, 0, 1),
        fail(libc::ENOSYS),
    ];
    for &(verdict, calls) in VERDICTS {
        let ending = ending(verdict);
        for (index, &call) in calls.iter().enumerate() {
            let later_calls = calls.len() - index - 1;
            let otherwise = if later_calls == 0 { ending.len() } else { 0 };
            program.push(jump(libc::BPF_JEQ, call as u32, later_calls, otherwise));
        }
        program.extend(ending);
    }
    program.push(answer(libc::SECCOMP_RET_ALLOW));
    program
}

/// Every way through these instructions ends in an answer.
fn ending(verdict: Verdict) -> Vec<sock_filter> {
    match verdict {
        Verdict::Fail(errno) => vec![fail(errno)],
        Verdict::Skip => vec![fail(0)],
        Verdict::AskKeeper => vec![answer(libc::SECCOMP_RET_USER_NOTIF)],
        Verdict::AskKeeperOfRedirection(index) => vec![
            load_argument(index),
            keep_bits(REDIRECTION_MASK),
            jump(libc::BPF_JEQ, REDIRECTION, 0, 1),
            answer(libc::SECCOMP_RET_USER_NOTIF),
            answer(libc::SECCOMP_RET_ALLOW),
        ],
        Verdict::OnlyWith(arguments) => {
            let check = |(index, &value): (usize, &u32)| {
                [load_argument(index), jump(libc::BPF_JEQ, value, 1, 0), fail(libc::EPERM)]
            };
            let checks = arguments.iter().enumerate().flat_map(check);
            checks.chain([answer(libc::SECCOMP_RET_ALLOW)]).collect()
        }
    }
}

fn load(offset: usize) -> sock_filter {
    let code = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    sock_filter { code, jt: 0, jf: 0, k: offset as u32 }
}

fn load_argument(index: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + index * size_of::<u64>())
}

fn keep_bits(k: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_ALU | libc::BPF_AND | libc::BPF_K) as u16, jt: 0, jf: 0, k }
}

/// Skips `if_so` instructions if the loaded value passes `test` against `k`, and else `otherwise`.
fn jump(test: u32, k: u32, if_so: usize, otherwise: usize) -> sock_filter {
    let code = (libc::BPF_JMP | test | libc::BPF_K) as u16;
    sock_filter { code, jt: if_so as u8, jf: otherwise as u8, k }
}

fn answer(k: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k }
}

fn fail(errno: i32) -> sock_filter {
    answer(libc::SECCOMP_RET_ERRNO | errno.cast_unsigned())
}
