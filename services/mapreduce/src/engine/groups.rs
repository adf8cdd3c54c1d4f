//! Sorted records seen as keys with their values. Values are streamed, so one key may have more of
//! them than fit in memory.

use anyhow::Result;

use super::{Records, envelope};
use crate::keys::{Keys, Order};
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    /// On the first record of a key that `next_key` has yet to announce.
    NewKey,
    /// On the first record of the current key, whose value has yet to be handed out.
    FirstValue,
    /// On a record that has been handed out.
    Consumed,
    End,
}

/// What the records of one group have in common.
#[derive(Clone, Copy)]
enum Likeness<'a> {
    /// The key, which is its own sort key.
    Key,
    SortKey,
    /// The sort key that they would have in this other order.
    Under(&'a Order),
    /// As much of the sort key as this function measures on the first of them.
    Front(fn(&[u8]) -> usize),
}

pub struct Groups<'a> {
    records: &'a mut dyn Records,
    order: &'a Order,
    likeness: Likeness<'a>,
    progress: &'a Progress,
    cursor: Cursor,
    /// The key of the group's first record.
    key: Vec<u8>,
    common: Vec<u8>,
    scratch: Vec<u8>,
    key_count: u64,
    record_count: u64,
}

impl<'a> Groups<'a> {
    pub fn new(
        records: &'a mut dyn Records,
        keys: &'a Keys,
        progress: &'a Progress,
    ) -> Result<Self> {
        let groups = Self::by_order(records, &keys.order, progress)?;
        Ok(Self {
            likeness: keys.grouping.as_ref().map_or(groups.likeness, Likeness::Under),
            ..groups
        })
    }

    /// Groups only the keys that sort as equal, which is how a combiner sees them.
    pub(super) fn by_order(
        records: &'a mut dyn Records,
        order: &'a Order,
        progress: &'a Progress,
    ) -> Result<Self> {
        Ok(Self {
            cursor: if records.advance()? { Cursor::NewKey } else { Cursor::End },
            records,
            order,
            likeness: if *order == Order::Bytes { Likeness::Key } else { Likeness::SortKey },
            progress,
            key: Vec::new(),
            common: Vec::new(),
            scratch: Vec::new(),
            key_count: 0,
            record_count: 0,
        })
    }

    /// From the next key on, a group is the keys that begin with the same `length(key)` bytes.
    pub fn group_by_front(&mut self, length: fn(&[u8]) -> usize) {
        self.likeness = Likeness::Front(length);
    }

    /// Whether there never was a record.
    pub fn is_empty(&self) -> bool {
        self.cursor == Cursor::End && self.key_count == 0
    }

    /// Moves to the next key, past any unread values of this one. Returns false at the end.
    pub fn next_key(&mut self) -> Result<bool> {
        while self.step()?.is_some() {}
        if self.cursor == Cursor::End {
            return Ok(false);
        }
        let held @ (sort_key, _) = self.records.current();
        envelope::unwrap(self.order, held)?.0.clone_into(&mut self.key);
        self.common.clear();
        match self.likeness {
            Likeness::Key => {}
            Likeness::SortKey => self.common.extend_from_slice(sort_key),
            Likeness::Under(order) => order.write_sort_key(&self.key, &mut self.common)?,
            Likeness::Front(length) => self.common.extend(sort_key.iter().take(length(sort_key))),
        }
        self.key_count += 1;
        self.cursor = Cursor::FirstValue;
        Ok(true)
    }

    /// The key of the group's first record.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// The group's next record, with its own key.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Ok(self.step()?.map(|step| (step.key, step.value)))
    }

    /// The group's first key and its next value, which is what Hadoop's older API shows a reducer.
    #[inline]
    pub fn next_value(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Ok(self.step()?.map(|step| (step.first_key, step.value)))
    }

    /// Calls `take` with every record that is left, of every group.
    #[inline]
    pub fn for_each(&mut self, mut take: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        while self.next_key()? {
            while let Some((key, value)) = self.next_record()? {
                take(key, value)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self) -> Result<Option<Step<'_>>> {
        match self.cursor {
            Cursor::NewKey | Cursor::End => return Ok(None),
            Cursor::FirstValue => {}
            Cursor::Consumed => {
                if !self.records.advance()? {
                    self.cursor = Cursor::End;
                    return Ok(None);
                }
            }
        }
        let held @ (sort_key, _) = self.records.current();
        let (key, value) = envelope::unwrap(self.order, held)?;
        let belongs = match self.likeness {
            _ if self.cursor == Cursor::FirstValue => true,
            Likeness::Key => key == self.key,
            Likeness::SortKey => sort_key == self.common,
            Likeness::Front(_) => sort_key.starts_with(&self.common),
            Likeness::Under(order) => {
                self.scratch.clear();
                order.write_sort_key(key, &mut self.scratch)?;
                self.scratch == self.common
            }
        };
        if !belongs {
            self.cursor = Cursor::NewKey;
            return Ok(None);
        }
        self.cursor = Cursor::Consumed;
        self.record_count += 1;
        self.progress.note_activity();
        Ok(Some(Step { first_key: &self.key, key, value }))
    }

    pub fn key_count(&self) -> u64 {
        self.key_count
    }

    pub fn record_count(&self) -> u64 {
        self.record_count
    }
}

struct Step<'a> {
    first_key: &'a [u8],
    key: &'a [u8],
    value: &'a [u8],
}
