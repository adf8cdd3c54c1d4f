//! Records of one length, with nothing between them.

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::ops::Range;

use crate::Records;
use crate::binary::malformed;
use crate::window::Window;

/// Yields the records that start within a split.
pub struct FixedRecords<R> {
    window: Window<R>,
    key_bytes: usize,
    record_bytes: usize,
    length: u64,
    record: Range<usize>,
}

impl<R: Read> FixedRecords<R> {
    /// `source` yields the file from `range.start`. The first `key_bytes` of a record are its key.
    pub fn new(
        source: R,
        range: Range<u64>,
        key_bytes: u32,
        record_bytes: NonZeroU32,
    ) -> io::Result<Self> {
        let mut window = Window::new(source);
        let foreign = range.start.next_multiple_of(record_bytes.get().into()) - range.start;
        // If the file ends here, the split before reports it.
        io::copy(&mut window.by_ref().take(foreign), &mut io::sink())?;
        Ok(Self {
            window,
            key_bytes: key_bytes.min(record_bytes.get()) as usize,
            record_bytes: record_bytes.get() as usize,
            length: range.end.saturating_sub(range.start),
            record: 0..0,
        })
    }
}

impl<R: Read> Records for FixedRecords<R> {
    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        if self.window.position() >= self.length || !self.window.has(1)? {
            return Ok(false);
        }
        let length = self.record_bytes;
        self.record = self.window.pass_exact(length).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                malformed(format!("the file ends within a record of {length} bytes"))
            }
            _ => error,
        })?;
        Ok(true)
    }

    #[inline]
    fn current(&self) -> (&[u8], &[u8]) {
        self.window.get(&self.record).split_at(self.key_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Record, collect_splits};

    fn read(file: &[u8], split_size: usize) -> io::Result<Vec<Record>> {
        collect_splits(file, split_size, |range| {
            FixedRecords::new(&file[range.start as usize..], range, 1, NonZeroU32::new(3).unwrap())
        })
    }

    #[test]
    fn splits_of_any_size_yield_each_record_once_and_refuse_a_partial_one() {
        let expected = [("a", "bc"), ("d", "ef"), ("g", "hi")].map(|(k, v)| (k.into(), v.into()));
        for size in 1..=9 {
            assert_eq!(read(b"abcdefghi", size).unwrap(), expected);
            let error = read(b"abcdefgh", size).unwrap_err();
            assert_eq!(error.to_string(), "the file ends within a record of 3 bytes");
        }
    }
}
