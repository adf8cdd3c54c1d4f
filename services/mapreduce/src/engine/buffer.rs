//! The sort buffer: records packed into one arena, and a small entry for each that is sorted in
//! its place.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Records;
use super::radix::{self, Entry};
use super::record::{self, Layout, MAX_HEADER_BYTES};

/// Adds the second value into the first, in place. Both have the same length.
pub type Fold = fn(&mut [u8], &[u8]);

/// An entry and its twin in the sort's scratch space.
const ENTRY_BYTES: usize = 2 * size_of::<Entry>();

/// A slot and its control byte, in a table that may be half empty.
const SLOT_BYTES: usize = 2 * (size_of::<Slot>() + 1);

const READ_AHEAD_RECORDS: usize = 32;

/// Keeping the hash lets the table grow without visiting the arena.
#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    offset: u32,
}

impl Slot {
    /// The table takes its bucket from the low bits and its tag from the high ones.
    fn table_hash(hash: u32) -> u64 {
        u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

pub struct SortBuffer {
    arena: Vec<u8>,
    entries: Vec<Entry>,
    capacity_bytes: usize,
    partitions: u32,
    /// With a fold, the buffer holds one record for each key, found through `slots`.
    fold: Option<Fold>,
    slots: HashTable<Slot>,
    hasher: RandomState,
}

impl SortBuffer {
    /// `capacity_bytes` covers records and bookkeeping alike, and is under 2 GiB.
    pub fn new(capacity_bytes: usize, partitions: u32, fold: Option<Fold>) -> Self {
        // Reserved pages cost nothing until they are written, and growing would copy.
        Self {
            arena: Vec::with_capacity(capacity_bytes),
            entries: Vec::with_capacity(capacity_bytes / ENTRY_BYTES),
            capacity_bytes,
            partitions,
            fold,
            slots: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    /// Takes the record, or returns false if it is full. An empty buffer takes any record.
    /// `partition` is not called for a record that is folded into another.
    #[inline(always)]
    pub fn add(
        &mut self,
        key: &[u8],
        value: &[u8],
        partition: impl Fn() -> Result<u32>,
    ) -> Result<bool> {
        let Some(fold) = self.fold else {
            return Ok(self.append(key, value, partition()?, ENTRY_BYTES));
        };
        let hash = self.hasher.hash_one(key) as u32;
        let table_hash = Slot::table_hash(hash);
        let mut total = 0..0;
        let known = self.slots.find(table_hash, |slot| {
            let layout = layout_at(&self.arena, slot.offset);
            total = layout.value;
            self.arena[layout.key] == *key
        });
        if known.is_some() {
            fold(&mut self.arena[total], value);
            return Ok(true);
        }
        let slot = Slot { hash, offset: self.arena.len() as u32 };
        let added = self.append(key, value, partition()?, ENTRY_BYTES + SLOT_BYTES);
        if added {
            self.slots.insert_unique(table_hash, slot, |slot| Slot::table_hash(slot.hash));
        }
        Ok(added)
    }

    #[inline]
    fn append(
        &mut self,
        key: &[u8],
        value: &[u8],
        partition: u32,
        bookkeeping_bytes: usize,
    ) -> bool {
        let arena_bytes = self.arena.len() + MAX_HEADER_BYTES + key.len() + value.len();
        let needed = arena_bytes + (self.entries.len() + 1) * bookkeeping_bytes;
        if needed > self.capacity_bytes && !self.entries.is_empty() {
            return false;
        }
        self.entries.push(Entry {
            prefix: record::prefix(key),
            offset: self.arena.len() as u32,
            partition,
        });
        record::append(&mut self.arena, key, value);
        true
    }

    pub fn record_count(&self) -> usize {
        self.entries.len()
    }

    /// Sorts, and yields the records of each partition in turn, empty partitions too.
    pub fn sort(&mut self) -> impl Iterator<Item = Sorted<'_>> {
        let arena = &self.arena[..];
        let key_at = |offset| &arena[layout_at(arena, offset).key];
        radix::sort(&mut self.entries, self.partitions, key_at);
        let mut rest = &self.entries[..];
        (0..self.partitions).map(move |partition| {
            let entries;
            (entries, rest) = rest.split_at(rest.partition_point(|e| e.partition == partition));
            Sorted { arena, entries, layout: Layout::default() }
        })
    }

    pub fn clear(&mut self) {
        self.arena.clear();
        self.entries.clear();
        self.slots.clear();
    }
}

#[inline(always)]
fn layout_at(arena: &[u8], offset: u32) -> Layout {
    Layout::parse(arena, offset as usize).expect("an entry points at a whole record")
}

/// One partition of a sorted buffer.
pub struct Sorted<'a> {
    arena: &'a [u8],
    entries: &'a [Entry],
    layout: Layout,
}

impl Records for Sorted<'_> {
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        // Sorted order jumps about the arena. Touching a batch of records in one tight loop lets
        // their cache misses overlap.
        if self.entries.len().is_multiple_of(READ_AHEAD_RECORDS) {
            let batch = self.entries.iter().take(READ_AHEAD_RECORDS);
            std::hint::black_box(
                batch.fold(0, |all, entry| all ^ self.arena[entry.offset as usize]),
            );
        }
        let Some(entry) = self.entries.split_off_first() else { return Ok(false) };
        self.layout = layout_at(self.arena, entry.offset);
        Ok(true)
    }

    #[inline]
    fn current(&self) -> (&[u8], &[u8]) {
        self.layout.slices(self.arena)
    }
}
