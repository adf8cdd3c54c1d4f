//! Reading from the device itself, which neither fills the page cache nor takes anything from it.

use std::io;

use howdah_host::DiskFile;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, pread, retry_on_intr};

/// Direct reads need the memory, the position and the length to be multiples of the sector size.
const ALIGNMENT: usize = 4096;

/// Like [`DiskFile::read_at`], which it falls back on where the file system has no direct reads.
pub fn read_at(file: &dyn DiskFile, buffer: &mut [u8], position: u64) -> io::Result<()> {
    let Some(descriptor) = file.raw_fd() else { return file.read_at(buffer, position) };
    let skipped = (position % ALIGNMENT as u64) as usize;
    let wanted = skipped..skipped + buffer.len();
    let length = wanted.end.next_multiple_of(ALIGNMENT);
    let mut memory = vec![0; length + ALIGNMENT];
    let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    let pages = &mut memory[start..start + length];

    let usual_flags = fcntl_getfl(descriptor)?;
    let read = fcntl_setfl(descriptor, usual_flags | OFlags::DIRECT)
        .and_then(|()| retry_on_intr(|| pread(descriptor, &mut *pages, position - skipped as u64)));
    fcntl_setfl(descriptor, usual_flags)?;
    match read {
        Ok(bytes) if bytes >= wanted.end => {
            buffer.copy_from_slice(&pages[wanted]);
            Ok(())
        }
        // An ordinary read tells the end of the file from a read that just stopped early.
        Ok(_) | Err(Errno::INVAL) => file.read_at(buffer, position),
        Err(errno) => Err(errno.into()),
    }
}
