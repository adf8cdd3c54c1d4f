//! Records that run from one mark to another, such as from `<page>` through `</page>`.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem::Finder;

use crate::Records;
use crate::binary::malformed;
use crate::window::Window;

/// Yields, as keys, the records whose first mark starts within a split. The marks are plain text,
/// and records must not nest.
pub struct XmlRecords<R> {
    window: Window<R>,
    begin: Finder<'static>,
    end: Finder<'static>,
    length: u64,
    record: Range<usize>,
}

impl<R: Read> XmlRecords<R> {
    /// `source` yields the file from `range.start`.
    pub fn new(source: R, range: Range<u64>, begin: &str, end: &str) -> io::Result<Self> {
        if begin.is_empty() || end.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a record's mark is empty"));
        }
        Ok(Self {
            window: Window::new(source),
            begin: Finder::new(begin).into_owned(),
            end: Finder::new(end).into_owned(),
            length: range.end.saturating_sub(range.start),
            record: 0..0,
        })
    }
}

impl<R: Read> Records for XmlRecords<R> {
    fn advance(&mut self) -> io::Result<bool> {
        if !self.window.skip_to(&self.begin, || self.length)? {
            return Ok(false);
        }
        let Some(end) = self.window.find(&self.end, self.begin.needle().len())? else {
            let mark = String::from_utf8_lossy(self.end.needle());
            return Err(malformed(format!("the last record has no {mark}")));
        };
        self.record = self.window.pass(end + self.end.needle().len());
        Ok(true)
    }

    fn current(&self) -> (&[u8], &[u8]) {
        (self.window.get(&self.record), &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Record, collect_splits};

    fn read(file: &[u8], split_size: usize) -> io::Result<Vec<Record>> {
        collect_splits(file, split_size, |range| {
            XmlRecords::new(&file[range.start as usize..], range, "<p", "</p>")
        })
    }

    #[test]
    fn splits_of_any_size_yield_each_record_once_and_refuse_an_open_one() {
        let file = b"<all><<p>a\n<</p><p id=1></p> </all>";
        let expected = ["<p>a\n<</p>", "<p id=1></p>"].map(|key| (key.into(), Vec::new()));
        for size in 1..=file.len() {
            assert_eq!(read(file, size).unwrap(), expected);
            let error = read(b"<p></p><p>a", size).unwrap_err();
            assert_eq!(error.to_string(), "the last record has no </p>");
        }
    }
}
