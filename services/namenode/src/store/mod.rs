//! An ordered store of records that readers never wait for.
//!
//! Changes land in memory, where the Raft log already makes them durable. [`Store::flush`] moves
//! them to disk in the background, together with a mark that says how much of the log they cover.
//! A restart opens the file and replays the log from that mark.
//!
//! | Module | Job |
//! |---|---|
//! | `view` | the changes in memory, laid over the records on disk |
//! | `tables`, `pages` | redb, on a file with a checksum for each page |
//! | `backlog`, `reserve` | a full disk |

mod backlog;
mod pages;
mod reserve;
mod tables;
#[cfg(test)]
pub mod tests;
mod view;

use std::io;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use howdah_host::Disk;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::SetOnce;

use self::pages::{PAGE_BYTES, PageNumber};
pub use self::reserve::{Claim, Reserve, Room, final_error, is_full};
pub use self::tables::Change;
use self::tables::{Table, Tables};
pub use self::view::{View, overlay};
use crate::codec::{decode, encode};

pub const FILE_NAME: &str = "namespace.redb";
const NEWEST_LAYER_RECORDS: usize = 64;
/// How much of the store is copied or verified at a time.
const PART_BYTES: usize = 1 << 20;
const SMALLEST_FLUSH_RECORDS: u64 = 256;

/// Keys and their values, in order.
pub type Part = Vec<(Bytes, Bytes)>;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub disk: &'a Arc<dyn Disk>,
    pub folder: &'a Path,
    pub reserve: &'a Arc<Reserve>,
    pub cache_bytes: usize,
}

/// What is verified when a store is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    OnUse,
    Everything,
}

/// Keeps the first error after which the store must be opened anew.
#[derive(Default)]
struct Alarm(SetOnce<String>);

impl Alarm {
    fn watch<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| drop(self.0.set(error.to_string())))
    }
}

/// The records together with the mark that describes them.
#[derive(Clone)]
pub struct Marked<M> {
    pub view: View,
    pub mark: M,
}

/// Names one transfer of records. A later one ends it.
#[derive(Clone, Copy, PartialEq)]
pub struct Staging(u64);

/// How far a verification has come.
#[derive(Clone)]
pub enum Cursor {
    /// Reading every record makes every page in use a known one.
    Records(Bytes),
    /// Reading the known pages again gets past the cache.
    Pages(PageNumber),
}

struct OnDisk<M> {
    durable: Marked<M>,
    /// Newer, and waiting for space.
    written: Option<Marked<M>>,
    staging: Staging,
    staged: Option<View>,
}

pub struct Store<M> {
    tables: Arc<Tables>,
    reserve: Arc<Reserve>,
    current: ArcSwap<Marked<M>>,
    /// Serialises the short read-and-replace steps on `current`.
    publishing: Mutex<()>,
    /// Locked for as long as the disk is being written.
    on_disk: Mutex<OnDisk<M>>,
}

impl<M: Clone + Default + PartialEq + Serialize + DeserializeOwned> Store<M> {
    /// An empty store, in the place of any that is there.
    pub fn create(options: Options) -> io::Result<Self> {
        Tables::create(&options)?;
        Self::open(options, Check::OnUse)
    }

    pub fn open(options: Options, check: Check) -> io::Result<Self> {
        let tables = Tables::open(&options, check)?;
        let mark = tables.mark()?.map(|mark| decode(&mark)).transpose()?.unwrap_or_default();
        let state = Marked { view: View::of(tables.read(Table::Live)?), mark };
        if check == Check::Everything {
            state.view.all()?.try_for_each(|record| record.map(drop))?;
        }
        let on_disk =
            OnDisk { durable: state.clone(), written: None, staging: Staging(0), staged: None };
        Ok(Self {
            tables,
            reserve: options.reserve.clone(),
            current: ArcSwap::from_pointee(state),
            publishing: Mutex::new(()),
            on_disk: Mutex::new(on_disk),
        })
    }

    pub fn current(&self) -> Arc<Marked<M>> {
        self.current.load_full()
    }

    /// What a restart would find. Waits for a flush that is under way.
    pub fn durable(&self) -> Marked<M> {
        self.on_disk.lock().durable.clone()
    }

    /// About how many changed records wait for the next flush.
    pub fn unflushed(&self) -> usize {
        self.current.load().view.recent.len()
    }

    /// Whether a later flush might not fit on the disk. At worst each record takes a new page.
    pub fn should_flush_early(&self) -> bool {
        let affordable = self.reserve.spendable_bytes() / PAGE_BYTES;
        self.unflushed() as u64 > affordable.max(SMALLEST_FLUSH_RECORDS)
    }

    pub fn room(&self) -> Room {
        match self.tables.pages.file.is_behind() {
            true => Room::Exhausted,
            false => self.reserve.room(self.tables.reusable_bytes()),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.tables.alarm.0.initialized()
    }

    /// Waits until the file turns out to be damaged, or cannot be read or written.
    pub async fn failure(&self) -> &str {
        self.tables.alarm.0.wait().await
    }

    /// Changes the records and the mark. Readers see all of it or none.
    pub fn update<T>(&self, change: impl FnOnce(&mut Marked<M>) -> T) -> T {
        let _publishing = self.publishing.lock();
        let mut next = Marked::clone(&self.current.load());
        let result = change(&mut next);
        next.view.consolidate(NEWEST_LAYER_RECORDS);
        self.current.store(Arc::new(next));
        result
    }

    /// Makes every change so far durable. If the error [`is_full`] it can be tried again, and after
    /// any other the store must be opened anew.
    pub fn flush(&self) -> io::Result<()> {
        let on_disk = &mut *self.on_disk.lock();
        self.catch_up(on_disk)?;
        let current = self.current.load_full();
        if current.mark == on_disk.durable.mark && current.view.recent.is_empty() {
            return Ok(());
        }
        drop(current);
        let (changes, mark) = self.update(|state| {
            state.view.consolidate(0);
            state.view.flushing = std::mem::take(&mut state.view.recent);
            (state.view.flushing.clone(), state.mark.clone())
        });
        let changes = changes.iter().map(|(key, value)| (key.clone(), value.clone()));
        self.tables.write(Table::Live, changes, Some(&encode(&mark)))?;
        let view = self.tables.alarm.watch(self.tables.read(Table::Live)).map(View::of)?;
        self.update(|state| {
            state.view.flushing.clear();
            state.view.on_disk = view.on_disk.clone();
        });
        on_disk.written = Some(Marked { view, mark });
        self.catch_up(on_disk)
    }

    fn catch_up(&self, on_disk: &mut OnDisk<M>) -> io::Result<()> {
        if let Some(failure) = self.tables.alarm.0.get() {
            return Err(io::Error::other(failure.clone()));
        }
        match self.tables.pages.file.catch_up() {
            Err(error) if is_full(&error) => return Err(error),
            result => self.tables.alarm.watch(result)?,
        }
        if let Some(written) = on_disk.written.take() {
            on_disk.durable = written;
        }
        Ok(())
    }

    /// Drops any staged records, and begins to collect others beside our own.
    pub fn begin_staging(&self) -> io::Result<Staging> {
        let on_disk = &mut *self.on_disk.lock();
        self.catch_up(on_disk)?;
        self.restart_staging(on_disk)
    }

    /// Frees what was staged, unless it has replaced our records or another transfer has begun.
    pub fn end_staging(&self, staging: Staging) -> io::Result<()> {
        let on_disk = &mut *self.on_disk.lock();
        if on_disk.staging == staging { self.restart_staging(on_disk).map(drop) } else { Ok(()) }
    }

    fn restart_staging(&self, on_disk: &mut OnDisk<M>) -> io::Result<Staging> {
        on_disk.staging.0 += 1;
        on_disk.staged = None;
        self.tables.clear_incoming()?;
        Ok(on_disk.staging)
    }

    /// Adds records, and returns all so far as a view for [`Self::replace`]. It leaves the reserve alone.
    pub fn stage(&self, staging: Staging, part: Part) -> io::Result<View> {
        let on_disk = &mut *self.on_disk.lock();
        if on_disk.staging != staging {
            return Err(io::Error::other("another copy of the namespace has begun to arrive"));
        }
        self.stage_part(on_disk, part)
    }

    fn stage_part(&self, on_disk: &mut OnDisk<M>, part: Part) -> io::Result<View> {
        if self.room() != Room::Plenty {
            let message = "the metadata disk has no room for a copy of the namespace";
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        let changes = part.into_iter().map(|(key, value)| (key, Some(value)));
        self.tables.write(Table::Incoming, changes, None)?;
        Ok(on_disk.staged.insert(View::of(self.tables.read(Table::Incoming)?)).clone())
    }

    /// Replaces everything. The next flush that succeeds makes it durable.
    pub fn replace(&self, Marked { view, mark }: Marked<M>) -> io::Result<()> {
        let on_disk = &mut *self.on_disk.lock();
        let is_staged = |staged: &View| Arc::ptr_eq(&staged.on_disk, &view.on_disk);
        if !on_disk.staged.as_ref().is_some_and(is_staged) {
            self.restart_staging(on_disk)?;
            let mut next = Some(Bytes::new());
            while let Some(from) = next {
                let part;
                (part, next) = view.part(&from)?;
                self.stage_part(on_disk, part)?;
            }
        }
        on_disk.staging.0 += 1;
        on_disk.staged = None;
        self.tables.adopt_incoming(&encode(&mark))?;
        let written = Marked { view: View::of(self.tables.read(Table::Live)?), mark };
        self.update(|state| *state = written.clone());
        on_disk.written = Some(written);
        Ok(())
    }

    /// Checks a little of the file against its checksums, and returns where to go on.
    pub fn verify(&self, cursor: Cursor) -> io::Result<Option<Cursor>> {
        Ok(match cursor {
            Cursor::Records(from) => {
                let (_, next) = self.durable().view.part(&from)?;
                Some(next.map_or(Cursor::Pages(0), Cursor::Records))
            }
            Cursor::Pages(from) => {
                self.tables.pages.verify(from, PART_BYTES / PAGE_BYTES as usize)?.map(Cursor::Pages)
            }
        })
    }
}
