//! The records of one split.

use std::ops::Range;

use anyhow::{Context, Result};

use super::readers::{Reader, Stored};
use super::{InputFormat, TEXTS, Types};
use crate::counters::Counter;
use crate::job::{Piece, Source};
use crate::progress::Progress;

/// Counters are behind a lock, so records are added to them in batches.
pub(super) const RECORDS_PER_COUNT: u64 = 1 << 14;

type Open<'a> = Box<dyn FnMut(&Piece) -> Result<Box<dyn Stored + 'a>> + 'a>;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub path: &'a str,
    pub types: Types,
}

pub struct Input<'a> {
    format: InputFormat,
    index: u32,
    open: Open<'a>,
    unread: std::vec::IntoIter<Piece>,
    numbers: Option<Range<u64>>,
    reader: Reader<'a>,
    path: String,
    types: Types,
    progress: &'a Progress,
    uncounted: u64,
}

impl<'a> Input<'a> {
    /// `open` gives the file of each piece in turn.
    pub fn new(
        format: &InputFormat,
        index: u32,
        source: Source,
        open: impl FnMut(&Piece) -> Result<Box<dyn Stored + 'a>> + 'a,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (pieces, numbers) = match source {
            Source::Files(pieces) => (pieces, None),
            Source::Numbers(numbers) => (Vec::new(), Some(numbers)),
        };
        let mut input = Self {
            format: format.clone(),
            index,
            open: Box::new(open),
            unread: pieces.into_iter(),
            reader: Reader::numbers(numbers.clone().unwrap_or_default()),
            numbers,
            path: String::new(),
            types: format.types().unwrap_or(TEXTS),
            progress,
            uncounted: 0,
        };
        input.open_next()?;
        Ok(input)
    }

    #[cfg(test)]
    pub fn from_text(text: &'a [u8], progress: &'a Progress) -> Self {
        let format = InputFormat::Text(super::Lines::default());
        let piece = Piece { path: "/input".to_owned(), range: 0..text.len() as u64 };
        let open = move |_: &Piece| Ok(Box::new(std::io::Cursor::new(text)) as Box<dyn Stored>);
        Self::new(&format, 0, Source::Files(vec![piece]), open, progress).unwrap()
    }

    /// The next record, and where it comes from.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        if !self.advance(|reader| reader.advance().map(u64::from))? {
            return Ok(None);
        }
        let (key, value) = self.reader.current();
        Ok(Some(Record { key, value, path: &self.path, types: self.types }))
    }

    /// The next value.
    #[inline]
    pub fn next_line(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.next()?.map(|record| record.value))
    }

    /// The next value, or many lines joined by LF.
    #[inline]
    pub fn next_lines(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.advance(Reader::advance_many)?.then(|| self.reader.current().1))
    }

    /// The file that is being read.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Which of the job's inputs this is from.
    pub fn index(&self) -> u32 {
        self.index
    }

    pub fn numbers(&self) -> Option<Range<u64>> {
        self.numbers.clone()
    }

    /// Brings the attempt's counters up to date.
    pub fn count(&mut self) {
        let records = std::mem::take(&mut self.uncounted);
        self.progress.counters.lock().add(Counter::MapInputRecords, records);
    }

    #[inline]
    fn advance(&mut self, step: impl Fn(&mut Reader<'a>) -> std::io::Result<u64>) -> Result<bool> {
        loop {
            let records = step(&mut self.reader).with_context(|| cannot_read(&self.path))?;
            self.progress.note_activity();
            self.uncounted += records;
            if self.uncounted >= RECORDS_PER_COUNT {
                self.count();
            }
            if records > 0 || !self.open_next()? {
                return Ok(records > 0);
            }
        }
    }

    fn open_next(&mut self) -> Result<bool> {
        let Some(piece) = self.unread.next() else { return Ok(false) };
        let opened = (self.open)(&piece).and_then(|file| Reader::open(&self.format, &piece, file));
        (self.reader, self.types) = opened.with_context(|| cannot_read(&piece.path))?;
        self.path = piece.path;
        Ok(true)
    }
}

fn cannot_read(path: &str) -> String {
    format!("cannot read {path}")
}
