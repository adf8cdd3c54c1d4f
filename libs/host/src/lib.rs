//! What a daemon needs from its machine, behind traits that a test can replace.
//!
//! - [`Disk`] and [`DiskFile`] are blocking file access. [`RealDisk`] is the operating system's;
//!   [`MemoryDisk`] can lose power, fail a sync or fill up.
//! - [`Clock`] is time. [`SystemClock`] is the machine's; [`ManualClock`] moves only when told to.
//! - [`net`] is TCP, and [`spawn_blocking`] is another thread, until a
//!   [`simulator`] takes their place.
//! - [`SealedFormat`] keeps a small piece of state in a file that is replaced atomically.
//! - [`Throttle`] limits bytes per second.

mod clock;
mod disk;
mod lobby;
mod memory_disk;
pub mod net;
mod real_disk;
mod sealed;
pub mod simulator;
#[cfg(test)]
mod tests;
mod threads;
mod throttle;

pub use clock::{Clock, ManualClock, SystemClock};
pub use disk::{Disk, DiskFile, FolderLock, Space, errno};
pub use lobby::{Lobby, Ticket};
pub use memory_disk::MemoryDisk;
pub use real_disk::RealDisk;
pub use sealed::SealedFormat;
pub use simulator::is_simulated;
pub use threads::spawn_blocking;
pub use throttle::Throttle;

/// The CRC-32C (Castagnoli) of `bytes`.
pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
