//! The lines of one byte range of a text file.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Delimiter, LineReader};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The part of a stream that is a split's own. The stream starts with it, and goes on to the end of
/// the file.
#[derive(Clone)]
pub struct Extent {
    /// Where it lies in the file.
    offset: u64,
    starts_with_a_line: bool,
    /// Shared, since a decompressor learns it only when it gets there.
    length: Arc<AtomicU64>,
}

impl Extent {
    /// A range that was cut with no regard to lines.
    pub fn of(range: Range<u64>) -> Self {
        let length = Arc::new(range.end.saturating_sub(range.start).into());
        Self { offset: range.start, starts_with_a_line: range.start == 0, length }
    }

    /// All of a stream that begins with the line at `offset` in its file.
    pub fn from_line(offset: u64) -> Self {
        Self { starts_with_a_line: true, ..Self::of(offset..u64::MAX) }
    }

    /// All of a stream whose length is not known, such as a decompressed file.
    pub fn whole() -> Self {
        Self::from_line(0)
    }

    #[inline]
    pub(crate) fn length(&self) -> u64 {
        self.length.load(Relaxed)
    }

    pub(crate) fn set_length(&self, length: u64) {
        self.length.store(length, Relaxed);
    }
}

/// Reads a split by Hadoop's rule. A split that does not start the file discards everything through
/// its first line ending. In return each split reads to the end of every line that starts at or
/// before its own end.
pub struct SplitLines<R> {
    lines: LineReader<R>,
    delimiter: Option<Delimiter>,
    extent: Extent,
    line: Range<usize>,
    span: Range<u64>,
    is_done: bool,
}

impl<R: Read> SplitLines<R> {
    /// `source` yields the file from `range.start` to the file's end.
    pub fn new(source: R, range: Range<u64>) -> io::Result<Self> {
        Self::open(source, Extent::of(range), None)
    }

    /// Every line of a stream.
    pub fn whole(source: R) -> io::Result<Self> {
        Self::open(source, Extent::whole(), None)
    }

    /// With a `delimiter`, only that ends a line.
    pub fn open(source: R, extent: Extent, delimiter: Option<Delimiter>) -> io::Result<Self> {
        let mut lines = LineReader::new(source);
        let is_done = match &delimiter {
            _ if extent.starts_with_a_line => false,
            Some(delimiter) => !delimiter.skip_first(&mut lines.window, &extent)?,
            None => {
                lines.skip_line(|| extent.length())?;
                lines.position() > extent.length()
            }
        };
        let first = extent.offset + lines.position();
        // A byte-order mark is part of the first line, which so starts at 0 wherever its text does.
        if extent.offset == 0
            && lines.window.has(BYTE_ORDER_MARK.len())?
            && lines.window.unread().starts_with(BYTE_ORDER_MARK)
        {
            lines.window.pass(BYTE_ORDER_MARK.len());
        }
        Ok(Self { lines, delimiter, extent, line: 0..0, span: first..first, is_done })
    }

    /// Moves to the next line, or returns false at the end of the split.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.is_done {
            return Ok(false);
        }
        let line = match &self.delimiter {
            None => self.lines.pass_line()?,
            Some(delimiter) => delimiter.pass_record(&mut self.lines.window)?,
        };
        let Some(line) = line else { return Ok(false) };
        let position = self.lines.position();
        self.line = line;
        self.span = self.span.end..self.extent.offset + position;
        self.is_done = position > self.extent.length()
            && self.delimiter.as_ref().is_none_or(|delimiter| {
                delimiter.ends_split(self.line(), self.span.start == 0, position, &self.extent)
            });
        Ok(true)
    }

    /// Makes as many lines current as are at hand, and returns how many. Only LF parts them, so a
    /// line that ends otherwise comes alone.
    #[inline]
    pub fn advance_many(&mut self) -> io::Result<u64> {
        let (window, is_plain) = (&mut self.lines.window, self.delimiter.is_none());
        let own_bytes = self.extent.length().saturating_sub(window.position());
        let length = if is_plain { own_bytes.min(window.unread().len() as u64) } else { 0 };
        let own = &window.unread()[..length as usize];
        let own = &own[..memchr::memchr(b'\r', own).unwrap_or(own.len())];
        let Some(last) = memchr::memrchr(b'\n', own) else { return self.advance().map(u64::from) };
        let count = memchr::memchr_iter(b'\n', own).count();
        self.line = window.pass(last);
        window.pass(1);
        self.span = self.span.end..self.extent.offset + window.position();
        Ok(count as u64)
    }

    /// The current line, without its ending.
    #[inline]
    pub fn line(&self) -> &[u8] {
        self.lines.window.get(&self.line)
    }

    /// Where the current line and its ending lie in the file.
    #[inline]
    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    #[inline]
    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        Ok(self.advance()?.then(|| self.line()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, splits};

    /// Hands out at most `step` bytes a read, so that endings fall across reads.
    struct Trickle<'a> {
        rest: &'a [u8],
        step: usize,
    }

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = self.step.min(buffer.len());
            self.rest.read(&mut buffer[..count])
        }
    }

    fn read_split(text: &[u8], range: Range<usize>, step: usize) -> Vec<Vec<u8>> {
        let source = Trickle { rest: &text[range.start..], step };
        let mut split = SplitLines::new(source, range.start as u64..range.end as u64).unwrap();
        if step.is_multiple_of(2) {
            return std::iter::from_fn(|| split.next_line().unwrap().map(<[u8]>::to_vec)).collect();
        }
        let mut lines = Vec::new();
        while let count @ 1.. = split.advance_many().unwrap() {
            let batch: Vec<_> = split.line().split(|&byte| byte == b'\n').collect();
            assert_eq!(batch.len() as u64, count);
            lines.extend(batch.into_iter().map(<[u8]>::to_vec));
        }
        lines
    }

    fn model(text: &[u8]) -> Vec<Vec<u8>> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let latin1: String = text.iter().copied().map(char::from).collect();
        let unix = latin1.replace("\r\n", "\n").replace('\r', "\n");
        unix.lines().map(|line| line.chars().map(|c| c as u8).collect()).collect()
    }

    #[test]
    fn a_line_that_starts_on_the_edge_belongs_to_the_earlier_split() {
        assert_eq!(read_split(b"ab\ncd\nef", 0..3, 64), [b"ab", b"cd"]);
        assert_eq!(read_split(b"ab\ncd\nef", 3..8, 64), [b"ef"]);
    }

    #[test]
    fn a_split_inside_one_line_stops_reading_at_its_end() {
        let mut split = SplitLines::new(io::repeat(b'x'), 10..1000).unwrap();
        assert_eq!(split.next_line().unwrap(), None);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn splits_of_any_size_yield_each_line_once(
            pieces in prop::collection::vec(
                prop::sample::select(vec![&b"\n"[..], b"\r", b"a", b"bc", b"\xff", BYTE_ORDER_MARK]),
                0..30,
            ),
            split_size in 1..12usize,
            step in 1..9usize,
        ) {
            let text = pieces.concat();
            let lines: Vec<_> = (0..text.len())
                .step_by(split_size)
                .flat_map(|start| read_split(&text, start..text.len().min(start + split_size), step))
                .collect();
            prop_assert_eq!(lines, model(&text));
        }

        #[test]
        fn splits_agree_on_records_even_if_the_delimiter_overlaps_itself(
            text in "[ab]{0,40}",
            delimiter in "[ab]{1,4}",
            split_size in 1..12usize,
            step in 1..9usize,
        ) {
            let mut records = Vec::new();
            for range in splits(text.as_bytes(), split_size) {
                let source = Trickle { rest: &text.as_bytes()[range.start as usize..], step };
                let delimiter = Delimiter::new(delimiter.as_bytes());
                let mut split = SplitLines::open(source, Extent::of(range), delimiter).unwrap();
                while split.advance().unwrap() {
                    let offset = split.span().start as usize;
                    prop_assert!(text.as_bytes()[offset..].starts_with(split.line()));
                    records.push(String::from_utf8(split.line().to_vec()).unwrap());
                }
            }
            prop_assert_eq!(records, text.split_terminator(&delimiter).collect::<Vec<_>>());
        }
    }
}
