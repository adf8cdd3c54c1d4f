//! The entries by which `e2e/fuzz` reaches the reader of the Raft log.

use std::io;
use std::path::Path;

use howdah_host::{Disk, MemoryDisk};

use super::frames::{self, Place};
use super::log;

pub fn read_segment(bytes: &[u8]) -> io::Result<()> {
    let (disk, folder) = (MemoryDisk::new(), Path::new("/log"));
    disk.create_dir_all(folder)?;
    disk.create(&folder.join("00000000000000000000.log"))?.write_at(bytes, 0)?;
    log::read(&disk, folder).map(drop)
}

/// A segment of one frame, whose checksums hold.
pub fn segment_of(payload: &[u8]) -> io::Result<Vec<u8>> {
    frames::build(Place { segment: 0, offset: 0 }, payload)
}
