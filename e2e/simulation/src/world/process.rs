//! The process's clock and entropy.
//!
//! These two functions take the place of the C library's when the program is linked. So the standard
//! library, tokio, Raft and every other crate get simulated time and seeded randomness unchanged.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};

/// Clocks start far from zero, as real ones do.
const CLOCK_ORIGIN: Duration = Duration::from_secs(1_800_000_000);
/// Ends a seed in which something spins without letting time pass.
const MAX_CPU_SECONDS: u64 = 120;

static IS_SIMULATED: AtomicBool = AtomicBool::new(false);
static NOW_NANOS: AtomicU64 = AtomicU64::new(0);
static ENTROPY: AtomicU64 = AtomicU64::new(0);

pub fn take_over(seed: u64) {
    let limit = Some(MAX_CPU_SECONDS);
    // It fails only where a tighter limit is in force.
    setrlimit(Resource::Cpu, Rlimit { current: limit, maximum: limit }).ok();
    ENTROPY.store(scramble(seed), Relaxed);
    IS_SIMULATED.store(true, Relaxed);
}

pub fn now() -> Duration {
    Duration::from_nanos(NOW_NANOS.load(Relaxed))
}

pub fn advance_to(time: Duration) {
    NOW_NANOS.fetch_max(time.as_nanos() as u64, Relaxed);
}

/// SplitMix64's output function. The `rand` crate cannot serve, since it is seeded from here.
fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ (word >> 31)
}

/// # Safety
///
/// As for the C function: `out` points to a writable `timespec`.
// SAFETY: the name is that of the C function, whose signature and contract this keeps.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, out: *mut libc::timespec) -> c_int {
    if !IS_SIMULATED.load(Relaxed) {
        // SAFETY: the system call has the contract that the caller keeps.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, out) as c_int };
    }
    let time = CLOCK_ORIGIN + now();
    let time = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: the caller says that `out` is writable.
    unsafe { out.write(time) };
    0
}

/// # Safety
///
/// As for the C function: `out` points to `length` writable bytes.
// SAFETY: the name is that of the C function, whose signature and contract this keeps.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(out: *mut c_void, length: usize, flags: c_uint) -> isize {
    if !IS_SIMULATED.load(Relaxed) {
        // SAFETY: the system call has the contract that the caller keeps.
        return unsafe { libc::syscall(libc::SYS_getrandom, out, length, flags) as isize };
    }
    for offset in 0..length {
        let byte = scramble(ENTROPY.fetch_add(0x9E37_79B9_7F4A_7C15, Relaxed)) as u8;
        // SAFETY: `offset` is within the bytes that the caller says are writable.
        unsafe { out.cast::<u8>().add(offset).write(byte) };
    }
    length as isize
}
