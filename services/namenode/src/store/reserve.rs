//! Disk space held back for the day that the disk is full, whoever filled it.
//!
//! A ballast file takes up the space. A write that finds the disk full shrinks the ballast a little
//! and tries again, so another process that is still filling the disk gets next to none of it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use howdah_host::{Disk, DiskFile};
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

const FILE_NAME: &str = "reserve";
/// The ballast is given up in this many steps.
const STEPS: u64 = 64;

/// What a disk still has space for, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    /// Only for elections, so that reads go on.
    Exhausted,
    /// For changes that free space or finish a file.
    Low,
    Plenty,
}

/// Who asks for space.
#[derive(Clone, Copy)]
pub enum Claim {
    /// May use it all, since no voter can lead without writing to its log.
    Log,
    /// Leaves the last eighth to the log.
    Store,
}

pub struct Reserve {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    whole_bytes: u64,
    ballast: Mutex<Box<dyn DiskFile>>,
    /// The ballast and the free space, when they were last measured.
    available_bytes: AtomicU64,
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// For an error that must never be retried, such as a failed sync, even if its cause is a full disk.
pub fn final_error(error: io::Error) -> io::Error {
    if is_full(&error) { io::Error::other(error.to_string()) } else { error }
}

impl Reserve {
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, whole_bytes: u64) -> io::Result<Arc<Self>> {
        let path = folder.join(FILE_NAME);
        let ballast = match disk.open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => disk.create(&path)?,
            opened => opened?,
        };
        if ballast.len()? > whole_bytes {
            ballast.set_len(whole_bytes)?;
        }
        let reserve = Self {
            disk,
            folder: folder.to_owned(),
            whole_bytes,
            ballast: Mutex::new(ballast),
            available_bytes: AtomicU64::new(0),
        };
        reserve.replenish()?;
        Ok(Arc::new(reserve))
    }

    /// Takes back as much of the reserve as the disk allows, and measures what is available.
    pub fn replenish(&self) -> io::Result<()> {
        let free_bytes = self.disk.space(&self.folder)?.free_bytes;
        let ballast = self.ballast.lock();
        let before = ballast.len()?;
        let wanted = self.whole_bytes.min(before.saturating_add(free_bytes));
        if wanted > before {
            match allocate(&**ballast, before, wanted).and_then(|()| ballast.sync_data()) {
                Err(error) if !is_full(&error) => return Err(error),
                // The ballast holds nothing, so even a failed sync loses nothing.
                _ => {}
            }
        }
        // Under a quota the volume shows free space that we cannot have.
        let held = ballast.len()?;
        let available = if held < wanted { held } else { before.saturating_add(free_bytes) };
        self.available_bytes.store(available, Ordering::Relaxed);
        Ok(())
    }

    /// Gives the space up, for a folder that is left empty.
    pub fn remove(&self) -> io::Result<()> {
        self.disk.remove(&self.folder.join(FILE_NAME))
    }

    /// Runs `write`, which must be safe to repeat, and gives it space if the disk has none.
    pub fn supply<T>(
        &self,
        claim: Claim,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match write() {
                Err(error) if is_full(&error) && self.release_step(claim)? => {}
                result => return result,
            }
        }
    }

    fn release_step(&self, claim: Claim) -> io::Result<bool> {
        let floor = match claim {
            Claim::Log => 0,
            Claim::Store => self.whole_bytes / 8,
        };
        let ballast = self.ballast.lock();
        let held = ballast.len()?;
        let kept = held.saturating_sub(self.whole_bytes.div_ceil(STEPS)).max(floor).min(held);
        self.available_bytes.store(kept, Ordering::Relaxed);
        if kept < held {
            ballast.set_len(kept)?;
        }
        Ok(kept < held)
    }

    /// `reusable_bytes` is space inside the store's file that deleted records have left.
    pub fn room(&self, reusable_bytes: u64) -> Room {
        let available = self.available_bytes.load(Ordering::Relaxed);
        if available < self.whole_bytes / 4 {
            Room::Exhausted
        } else if available < self.whole_bytes / 2
            || available.saturating_add(reusable_bytes) < self.comfortable_bytes()
        {
            Room::Low
        } else {
            Room::Plenty
        }
    }

    /// Whether files should be kept small, at some cost in speed.
    pub fn is_tight(&self) -> bool {
        self.available_bytes.load(Ordering::Relaxed) < self.comfortable_bytes()
    }

    /// What can be written while half of the reserve stays untouched.
    pub fn spendable_bytes(&self) -> u64 {
        self.available_bytes.load(Ordering::Relaxed).saturating_sub(self.whole_bytes / 2)
    }

    pub fn whole_bytes(&self) -> u64 {
        self.whole_bytes
    }

    fn comfortable_bytes(&self) -> u64 {
        self.whole_bytes.saturating_add(self.whole_bytes / 2)
    }
}

/// Lengthens a file with blocks that are really its own, which `set_len` would leave as a hole.
fn allocate(file: &dyn DiskFile, from: u64, to: u64) -> io::Result<()> {
    match file.raw_fd().map(|fd| fallocate(fd, FallocateFlags::empty(), from, to - from)) {
        None | Some(Err(Errno::OPNOTSUPP)) => {}
        Some(result) => return Ok(result?),
    }
    let zeros = vec![0; (to - from).min(1 << 20) as usize];
    (from..to).step_by(zeros.len()).try_for_each(|offset| {
        file.write_at(&zeros[..zeros.len().min((to - offset) as usize)], offset)
    })
}
