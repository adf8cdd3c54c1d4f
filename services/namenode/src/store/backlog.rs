//! A file whose writes wait in memory while the disk is full.
//!
//! redb serves no further read once a write has failed, so it must never see a full disk. Its
//! writes and syncs are replayed in order, which keeps the file as safe from a crash as before.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use howdah_host::DiskFile;
use parking_lot::Mutex;
use rustix::fs::{Advice, fadvise};

use super::reserve::{Claim, Reserve, final_error, is_full};
use crate::codec::read_twice;

enum Step {
    Write(u64, Bytes),
    ShrinkTo(u64),
    Sync,
}

/// A read must cover exactly the bytes of one earlier write.
pub struct PatientFile {
    file: Box<dyn DiskFile>,
    reserve: Arc<Reserve>,
    /// Locked while the file is written.
    backlog: Mutex<VecDeque<Step>>,
    /// The backlog's latest write to each offset. Readers lock only this.
    waiting: Mutex<BTreeMap<u64, Bytes>>,
    has_met_full_disk: AtomicBool,
}

impl PatientFile {
    pub fn new(file: Box<dyn DiskFile>, reserve: Arc<Reserve>) -> Self {
        let (backlog, waiting, has_met_full_disk) = Default::default();
        Self { file, reserve, backlog, waiting, has_met_full_disk }
    }

    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if let Some(bytes) = self.waiting.lock().get(&offset) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        read_twice(|| self.file.read_at(buffer, offset))
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut backlog = self.backlog.lock();
        if backlog.is_empty() {
            match self.write_now(bytes, offset) {
                Err(error) if is_full(&error) => {}
                result => return result,
            }
        }
        let bytes = Bytes::copy_from_slice(bytes);
        self.waiting.lock().insert(offset, bytes.clone());
        backlog.push_back(Step::Write(offset, bytes));
        Ok(())
    }

    pub fn shrink_to(&self, length: u64) -> io::Result<()> {
        self.take_in_turn(Step::ShrinkTo(length))
    }

    /// What was written is durable only once [`Self::catch_up`] has succeeded too.
    pub fn sync(&self) -> io::Result<()> {
        self.take_in_turn(Step::Sync)
    }

    /// Works off the backlog, and fails as a full disk does if some of it is left.
    pub fn catch_up(&self) -> io::Result<()> {
        let mut backlog = self.backlog.lock();
        while let Some(step) = backlog.front() {
            self.take(step)?;
            backlog.pop_front();
        }
        self.waiting.lock().clear();
        Ok(())
    }

    pub fn is_behind(&self) -> bool {
        !self.waiting.lock().is_empty()
    }

    /// Whether a write has needed the reserve since this was last asked. Filling a hole in the file
    /// takes space without changing its length.
    pub fn has_met_full_disk(&self) -> bool {
        self.has_met_full_disk.swap(false, Ordering::Relaxed)
    }

    pub fn bytes_on_disk(&self) -> io::Result<u64> {
        self.file.len()
    }

    /// Makes the next reads of these bytes reach the device.
    pub fn drop_cached(&self, bytes: Range<u64>) {
        let length = NonZeroU64::new(bytes.end.saturating_sub(bytes.start));
        if let Some(fd) = self.file.raw_fd().filter(|_| length.is_some()) {
            // It is only advice, so a refusal changes nothing.
            fadvise(fd, bytes.start, length, Advice::DontNeed).ok();
        }
    }

    fn take_in_turn(&self, step: Step) -> io::Result<()> {
        let mut backlog = self.backlog.lock();
        if backlog.is_empty() {
            // redb's readers write too, when they evict a page, and must not wait for a sync.
            drop(backlog);
            return self.take(&step);
        }
        backlog.push_back(step);
        Ok(())
    }

    fn take(&self, step: &Step) -> io::Result<()> {
        match step {
            Step::Write(offset, bytes) => self.write_now(bytes, *offset),
            Step::ShrinkTo(length) if *length >= self.file.len()? => Ok(()),
            Step::ShrinkTo(length) => self.file.set_len(*length),
            Step::Sync => self.file.sync_data().map_err(final_error),
        }
    }

    fn write_now(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.reserve.supply(Claim::Store, || {
            let written = self.file.write_at(bytes, offset);
            self.has_met_full_disk
                .fetch_or(written.as_ref().is_err_and(is_full), Ordering::Relaxed);
            written
        })
    }
}
