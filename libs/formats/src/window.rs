//! A buffer that slides over a stream and grows to hold one record, so that readers hand out
//! records without copying them.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::memmem::Finder;

use crate::binary::{cut_short, max_block_bytes, too_large};

const READ_BYTES: usize = 128 << 10;

pub struct Window<R> {
    source: R,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has been read from the source and not yet taken.
    start: usize,
    end: usize,
    /// How many bytes of the stream came before `buffer[0]`.
    discarded: u64,
}

impl<R> Window<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, discarded: 0 }
    }

    /// The offset in the stream of the first unread byte.
    #[inline]
    pub fn position(&self) -> u64 {
        self.discarded + self.start as u64
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Moves past `length` unread bytes. They stay available to [`Self::get`] until the next read.
    #[inline]
    pub fn pass(&mut self, length: usize) -> Range<usize> {
        self.start += length;
        self.start - length..self.start
    }

    #[inline]
    pub fn get(&self, passed: &Range<usize>) -> &[u8] {
        &self.buffer[passed.start..passed.end]
    }
}

impl<R: Read> Window<R> {
    /// Reads more, keeping the unread part. Returns false at the end of the stream.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.discarded += self.start as u64;
            self.end -= self.start;
            self.start = 0;
        }
        if self.buffer.len() < self.end + READ_BYTES {
            self.buffer.resize(self.end + READ_BYTES, 0);
        }
        loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(count) => {
                    self.end += count;
                    return Ok(count > 0);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether the stream has `length` more bytes. If so, they are now in [`Self::unread`].
    #[inline]
    pub fn has(&mut self, length: usize) -> io::Result<bool> {
        while self.end - self.start < length {
            if !self.fill()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads and passes a record of a stated length.
    #[inline]
    pub fn pass_exact(&mut self, length: usize) -> io::Result<Range<usize>> {
        if length as u64 > max_block_bytes() {
            return Err(too_large());
        }
        if self.has(length)? { Ok(self.pass(length)) } else { Err(cut_short()) }
    }

    /// Where `pattern` first occurs in the unread part, at or after `from`. If it does not, the
    /// whole rest of the stream is unread.
    pub fn find(&mut self, pattern: &Finder<'_>, mut from: usize) -> io::Result<Option<usize>> {
        loop {
            let unread = self.unread();
            if let Some(offset) = pattern.find(&unread[from..]) {
                return Ok(Some(from + offset));
            }
            from = from.max(unread.len().saturating_sub(pattern.needle().len()));
            if from as u64 > max_block_bytes() {
                return Err(too_large());
            }
            if !self.fill()? {
                return Ok(None);
            }
        }
    }

    /// Moves to the next `pattern`, keeping nothing. Returns false if there is none that starts
    /// before `limit()`, so that each split of one huge record reads only its share.
    pub fn skip_to(&mut self, pattern: &Finder<'_>, limit: impl Fn() -> u64) -> io::Result<bool> {
        loop {
            if let Some(offset) = pattern.find(self.unread()) {
                self.pass(offset);
                return Ok(self.position() < limit());
            }
            self.pass(self.unread().len().saturating_sub(pattern.needle().len()));
            if self.position() >= limit() || !self.fill()? {
                return Ok(false);
            }
        }
    }
}

impl<R: Seek> Window<R> {
    /// For a source that was at its start when the window was made.
    pub fn jump_to(&mut self, position: u64) -> io::Result<()> {
        self.discarded = self.source.seek(SeekFrom::Start(position))?;
        (self.start, self.end) = (0, 0);
        Ok(())
    }
}

impl<R: Read> BufRead for Window<R> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.has(1)?;
        Ok(self.unread())
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.pass(length);
    }
}

impl<R: Read> Read for Window<R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.pass(count);
        Ok(count)
    }
}
