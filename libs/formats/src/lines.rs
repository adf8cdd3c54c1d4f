//! Lines as Hadoop cuts them: ended by LF, CR or CRLF, or by the end of the stream.

use std::io::{self, Read};
use std::ops::Range;

use crate::window::Window;

/// A line must fit in memory, so a longer one is an error.
pub const MAX_LINE_BYTES: usize = 256 << 20;

/// Yields the lines of a stream as bytes, without their endings and without copying them.
pub struct LineReader<R> {
    pub(crate) window: Window<R>,
    max_line_bytes: usize,
}

impl<R: Read> LineReader<R> {
    pub fn new(source: R) -> Self {
        Self::with_limit(source, MAX_LINE_BYTES)
    }

    fn with_limit(source: R, max_line_bytes: usize) -> Self {
        Self { window: Window::new(source), max_line_bytes }
    }

    /// The offset in the stream at which the next line starts.
    pub fn position(&self) -> u64 {
        self.window.position()
    }

    /// The next line, or `None` at the end of the stream.
    #[inline]
    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        Ok(self.pass_line()?.map(|line| self.window.get(&line)))
    }

    /// Where the next line lies in the window.
    #[inline]
    pub(crate) fn pass_line(&mut self) -> io::Result<Option<Range<usize>>> {
        let mut searched = 0;
        let length = loop {
            let unread = self.window.unread();
            if let Some(offset) = memchr::memchr2(b'\n', b'\r', &unread[searched..]) {
                break searched + offset;
            }
            searched = unread.len();
            if searched > self.max_line_bytes || !self.window.fill()? {
                break searched;
            }
        };
        if length > self.max_line_bytes {
            return Err(self.too_long());
        }
        let ending = self.ending_length(length)?;
        let line = self.window.pass(length);
        self.window.pass(ending);
        Ok((length + ending > 0).then_some(line))
    }

    /// Moves past the next line ending without keeping the line, however long it is. It gives up
    /// once the position is beyond `limit()`, so that each split of a huge line reads only its share.
    pub(crate) fn skip_line(&mut self, limit: impl Fn() -> u64) -> io::Result<()> {
        loop {
            if let Some(offset) = memchr::memchr2(b'\n', b'\r', self.window.unread()) {
                let ending = self.ending_length(offset)?;
                self.window.pass(offset + ending);
                return Ok(());
            }
            self.window.pass(self.window.unread().len());
            if self.position() > limit() || !self.window.fill()? {
                return Ok(());
            }
        }
    }

    /// The length of the line ending that lies `offset` bytes into the unread part.
    #[inline]
    fn ending_length(&mut self, offset: usize) -> io::Result<usize> {
        match self.window.unread().get(offset) {
            None => Ok(0),
            Some(b'\n') => Ok(1),
            Some(_) => {
                let has_next = self.window.has(offset + 2)?;
                Ok(if has_next && self.window.unread()[offset + 1] == b'\n' { 2 } else { 1 })
            }
        }
    }

    #[cold]
    fn too_long(&self) -> io::Error {
        let message = format!("a line is longer than the limit of {} bytes", self.max_line_bytes);
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &[u8], limit: usize) -> io::Result<Vec<Vec<u8>>> {
        let mut reader = LineReader::with_limit(text, limit);
        let mut lines = Vec::new();
        while let Some(line) = reader.next_line()? {
            lines.push(line.to_vec());
        }
        Ok(lines)
    }

    #[test]
    fn every_ending_ends_a_line_and_bytes_stay_as_they_are() {
        let expected: [&[u8]; 6] = [b"a", b"b", b"c", b"", b"", b"\xff\x00"];
        assert_eq!(lines(b"a\nb\rc\r\n\n\r\xff\x00", 9).unwrap(), expected);
        assert!(lines(b"", 9).unwrap().is_empty());
    }

    #[test]
    fn a_line_may_be_longer_than_many_reads() {
        let long = vec![b'x'; (640 << 10) - 1];
        let text = [&long, &b"\r\ny"[..]].concat();
        assert_eq!(lines(&text, MAX_LINE_BYTES).unwrap(), [long, b"y".to_vec()]);
    }

    #[test]
    fn a_line_over_the_limit_is_refused() {
        assert_eq!(lines(b"1234\n", 4).unwrap(), [b"1234"]);
        let error = lines(b"12345\n", 4).unwrap_err();
        assert_eq!(error.to_string(), "a line is longer than the limit of 4 bytes");
        assert!(LineReader::with_limit(io::repeat(b'x'), 4).next_line().is_err());
    }
}
