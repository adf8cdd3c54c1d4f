//! One file's bytes, as readers see them and as the device has them.

use std::ops::Range;

const SECTOR_BYTES: usize = 512;

#[derive(Default)]
pub struct Content {
    current: Vec<u8>,
    synced: Vec<u8>,
    /// Where the two may differ, so that a sync costs what was written and not the file's length.
    changed: Vec<Range<usize>>,
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        &self.current
    }

    pub fn len(&self) -> u64 {
        self.current.len() as u64
    }

    pub fn set_len(&mut self, length: usize) {
        self.changed.push(length..self.current.len());
        self.current.resize(length, 0);
    }

    pub fn write(&mut self, bytes: &[u8], offset: usize) {
        let range = offset..offset + bytes.len();
        self.current.resize(range.end.max(self.current.len()), 0);
        self.current[range.clone()].copy_from_slice(bytes);
        self.changed.push(range);
    }

    pub fn sync(&mut self) {
        let length = self.current.len();
        self.synced.resize(length, 0);
        for range in self.changed.drain(..).map(|range| range.start..range.end.min(length)) {
            if !range.is_empty() {
                self.synced[range.clone()].copy_from_slice(&self.current[range]);
            }
        }
    }

    /// `survives` decides whether the length, and each unsynced sector, had reached the device.
    pub fn lose_power(&mut self, survives: &mut impl FnMut() -> bool) {
        if self.changed.is_empty() {
            return;
        }
        if self.current.len() != self.synced.len() && survives() {
            self.synced.resize(self.current.len(), 0);
        }
        let written = self.current.chunks(SECTOR_BYTES);
        for (old, new) in self.synced.chunks_mut(SECTOR_BYTES).zip(written) {
            let shared = old.len().min(new.len());
            if old[..shared] != new[..shared] && survives() {
                old[..shared].copy_from_slice(&new[..shared]);
            }
        }
        self.current.clone_from(&self.synced);
        self.changed.clear();
    }

    pub fn flip_bit(&mut self, bit: u64) {
        let place = (bit / 8) as usize;
        for byte in [self.current.get_mut(place), self.synced.get_mut(place)].into_iter().flatten()
        {
            *byte ^= 1 << (bit % 8);
        }
    }

    /// What the device has.
    pub fn durable(&self) -> Self {
        Self { current: self.synced.clone(), synced: self.synced.clone(), changed: Vec::new() }
    }
}
