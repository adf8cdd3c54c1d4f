//! A record delimiter of the user's choice, and where it makes one split hand over to the next.
//!
//! A delimiter such as `\n\n` can overlap itself, so a reader that starts in the middle of a file
//! cannot tell which pair in `\n\n\n` a reader from the start would take. Splits therefore hand over
//! only at an occurrence that no earlier one overlaps, which every reader takes.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem::Finder;

use crate::Extent;
use crate::window::Window;

#[derive(Clone)]
pub struct Delimiter {
    pattern: Box<Finder<'static>>,
    /// How much a split must see before an occurrence to know that nothing overlaps it.
    margin: u64,
}

impl Delimiter {
    /// `None` if `bytes` is empty.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let overlaps_itself = (1..bytes.len()).any(|shift| bytes.starts_with(&bytes[shift..]));
        (!bytes.is_empty()).then(|| Self {
            pattern: Box::new(Finder::new(bytes).into_owned()),
            margin: if overlaps_itself { bytes.len() as u64 - 1 } else { 0 },
        })
    }

    fn bytes(&self) -> &[u8] {
        self.pattern.needle()
    }

    /// A hand-over at or beyond this position is a later split's.
    fn limit(&self, extent: &Extent) -> u64 {
        extent.length().saturating_add(self.margin)
    }

    /// Moves past the occurrence at which the split before hands over. Returns false if this split
    /// has none.
    pub(crate) fn skip_first(
        &self,
        window: &mut Window<impl Read>,
        extent: &Extent,
    ) -> io::Result<bool> {
        let mut clear_from = self.margin;
        while window.skip_to(&self.pattern, || self.limit(extent))? {
            if window.position() >= clear_from {
                window.pass(self.bytes().len());
                return Ok(true);
            }
            clear_from = window.position() + self.bytes().len() as u64;
            window.pass(1);
        }
        Ok(false)
    }

    pub(crate) fn pass_record(
        &self,
        window: &mut Window<impl Read>,
    ) -> io::Result<Option<Range<usize>>> {
        let Some(length) = window.find(&self.pattern, 0)? else {
            return Ok(Some(window.pass(window.unread().len())).filter(|rest| !rest.is_empty()));
        };
        let record = window.pass(length);
        window.pass(self.bytes().len());
        Ok(Some(record))
    }

    /// Whether the next split starts after `record`, whose delimiter ends at `position`.
    pub(crate) fn ends_split(
        &self,
        record: &[u8],
        starts_file: bool,
        position: u64,
        extent: &Extent,
    ) -> bool {
        let bytes = self.bytes();
        // Only an occurrence that starts within the delimiter before can reach across the record.
        let is_overlapped = !starts_file && record.len() < bytes.len() && {
            let around = [bytes, record, bytes].concat();
            self.pattern.find(&around[record.len() + 1..around.len() - 1]).is_some()
        };
        position.saturating_sub(bytes.len() as u64) >= self.limit(extent) && !is_overlapped
    }
}
