//! The scrubber's way through the replicas that one pool has on one volume.

use std::io;
use std::path::PathBuf;

use howdah_host::SealedFormat;
use serde::{Deserialize, Serialize};

use super::index::Search;
use super::{BlockId, Pool, VolumeId, mirror};

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHSCRB", version: 1 };
const FILE: &str = "scrubbed";

/// How far the scrubber has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The first and the last id that this pass has yet to visit. Newer blocks wait for the next
    /// pass, so that busy writers cannot keep this one from ending.
    pub unvisited: Option<(u64, u64)>,
    /// What it has earned by waiting and not yet spent on reading.
    pub credit_bytes: u64,
}

impl Place {
    /// The next replica to verify, if the credit covers it. Does not block.
    pub fn next_due(&mut self, pool: &Pool, volume: VolumeId) -> Option<BlockId> {
        let mut has_wrapped = false;
        loop {
            let index = pool.index.lock();
            let (first, last) = match self.unvisited {
                Some(unvisited) => unvisited,
                None if std::mem::replace(&mut has_wrapped, true) => return None,
                None => (0, index.last_block()?.0),
            };
            match index.first_on(volume, BlockId(first)..=BlockId(last.max(first))) {
                Search::Found { block, footprint } => {
                    self.unvisited = Some((block.0, last));
                    self.credit_bytes = self.credit_bytes.checked_sub(footprint)?;
                    return Some(block);
                }
                Search::ResumeAt(block) => self.unvisited = Some((block.0, last)),
                Search::Exhausted => self.unvisited = None,
            }
        }
    }

    /// Moves past the replica that was due.
    pub fn advance(&mut self) {
        self.unvisited = self
            .unvisited
            .filter(|(first, last)| first < last)
            .map(|(first, last)| (first + 1, last));
    }
}

impl Pool {
    pub fn load_place(&self, volume: VolumeId) -> io::Result<Place> {
        let found = mirror::read(&*self.volume(volume).disk, FORMAT, &self.place_path(volume))?;
        Ok(found.unwrap_or_default())
    }

    pub fn store_place(&self, volume: VolumeId, place: Place) -> io::Result<()> {
        let payload = postcard::to_stdvec(&place).map_err(io::Error::other)?;
        let (path, volume) = (self.place_path(volume), self.volume(volume));
        volume.watch(FORMAT.store(&*volume.disk, &path, &payload))
    }

    /// The space that this pool takes on `volume`. Does not block.
    pub fn used_bytes_on(&self, volume: VolumeId) -> u64 {
        self.index.lock().used_bytes_on(volume)
    }

    fn place_path(&self, volume: VolumeId) -> PathBuf {
        self.shards(volume).folder.join(FILE)
    }
}
