//! The records on disk: a redb table whose values each end in a checksum.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use howdah_host::{SealedFormat, crc32c};
use redb::{
    Database, ReadOnlyTable, ReadableDatabase, ReadableTable, ReadableTableMetadata,
    TableDefinition, WriteTransaction,
};

use super::backlog::PatientFile;
use super::pages::{Backend, Pages};
use super::{Alarm, Check, FILE_NAME, Options};
use crate::codec::damaged;

const MARK_FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHNSPC", version: 1 };
/// Holds the one mark, which says how much of the log the records reflect.
const MARK: TableDefinition<(), &[u8]> = TableDefinition::new("mark");
/// Holds [`Tables::records_when_full`].
const FILL: TableDefinition<(), u64> = TableDefinition::new("fill");

type Raw = &'static [u8];

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Live,
    /// Another voter's records while they arrive.
    Incoming,
}

impl Table {
    fn definition(self) -> TableDefinition<'static, Raw, Raw> {
        TableDefinition::new(match self {
            Table::Live => "records",
            Table::Incoming => "incoming",
        })
    }
}

/// A record's new value, or `None` for its removal.
pub type Change = (Bytes, Option<Bytes>);

pub struct Tables {
    database: Database,
    pub pages: Arc<Pages>,
    pub alarm: Arc<Alarm>,
    /// How many records there were when the file last had to grow.
    records_when_full: AtomicU64,
    reusable_bytes: AtomicU64,
}

impl Tables {
    /// Built aside, so that a crash leaves a whole store or none.
    pub fn create(options: &Options) -> io::Result<()> {
        let path = options.folder.join(FILE_NAME);
        let aside = path.with_added_extension("new");
        let file = PatientFile::new(options.disk.create(&aside)?, options.reserve.clone());
        let alarm = Arc::new(Alarm::default());
        let pages = Arc::new(Pages::create(file, alarm.clone()));
        Self::on(pages.clone(), alarm, options, Check::OnUse)?.write(Table::Live, [], None)?;
        pages.file.catch_up()?;
        options.disk.rename(&aside, &path)?;
        options.disk.sync_dir(options.folder)
    }

    pub fn open(options: &Options, check: Check) -> io::Result<Arc<Self>> {
        let file = options.disk.open(&options.folder.join(FILE_NAME))?;
        let alarm = Arc::new(Alarm::default());
        let pages = Pages::open(PatientFile::new(file, options.reserve.clone()), alarm.clone());
        let tables = Self::on(Arc::new(pages.map_err(failed)?), alarm, options, check)?;
        let transaction = tables.database.begin_read().map_err(failed)?;
        let fill = transaction.open_table(FILL).map_err(failed)?;
        let records_when_full = fill.get(()).map_err(failed)?.map_or(0, |count| count.value());
        tables.records_when_full.store(records_when_full, Ordering::Relaxed);
        let live = transaction.open_table(Table::Live.definition()).map_err(failed)?;
        tables.note_size(live.len().map_err(failed)?, u64::MAX)?;
        // What is left of a transfer that a crash cut short.
        let incoming = transaction.open_table(Table::Incoming.definition());
        if incoming.is_ok_and(|incoming| incoming.len().is_ok_and(|records| records > 0)) {
            tables.clear_incoming()?;
        }
        Ok(Arc::new(tables))
    }

    fn on(
        pages: Arc<Pages>,
        alarm: Arc<Alarm>,
        options: &Options,
        check: Check,
    ) -> io::Result<Self> {
        let database = Database::builder()
            .set_cache_size(options.cache_bytes)
            .set_check_integrity_on_open(check == Check::Everything)
            .create_with_backend(Backend(pages.clone()))
            .map_err(failed)?;
        let (records_when_full, reusable_bytes) = Default::default();
        Ok(Self { database, pages, alarm, records_when_full, reusable_bytes })
    }

    /// Makes the changes and the mark, all or none.
    pub fn write(
        &self,
        table: Table,
        changes: impl IntoIterator<Item = Change>,
        mark: Option<&[u8]>,
    ) -> io::Result<()> {
        self.transact(mark, |transaction| {
            let mut records = transaction.open_table(table.definition())?;
            let mut stored = Vec::new();
            for (key, value) in changes {
                let Some(value) = value else {
                    records.remove(&*key)?;
                    continue;
                };
                stored.clear();
                stored.extend_from_slice(&value);
                stored.extend(checksum(&key, &value));
                records.insert(&*key, &*stored)?;
            }
            Ok(())
        })
    }

    pub fn clear_incoming(&self) -> io::Result<()> {
        self.transact(None, |transaction| {
            transaction.delete_table(Table::Incoming.definition())?;
            transaction.open_table(Table::Incoming.definition())?;
            Ok(())
        })
    }

    /// Puts the incoming records in the place of the live ones.
    pub fn adopt_incoming(&self, mark: &[u8]) -> io::Result<()> {
        self.transact(Some(mark), |transaction| {
            transaction.delete_table(Table::Live.definition())?;
            Ok(transaction.rename_table(Table::Incoming.definition(), Table::Live.definition())?)
        })
    }

    fn transact(
        &self,
        mark: Option<&[u8]>,
        change: impl FnOnce(&WriteTransaction) -> Result<(), redb::Error>,
    ) -> io::Result<()> {
        let bytes_before = self.alarm.watch(self.pages.file.bytes_on_disk())?;
        let commit = || -> Result<u64, redb::Error> {
            let mut transaction = self.database.begin_write()?;
            // Commits in two phases and saves the allocator's state, so that opening after a
            // crash reads no records.
            transaction.set_quick_repair(true);
            change(&transaction)?;
            let mut marks = transaction.open_table(MARK)?;
            if let Some(mark) = mark {
                marks.insert((), &*MARK_FORMAT.seal(mark))?;
            }
            drop(marks);
            let records_when_full = self.records_when_full.load(Ordering::Relaxed);
            transaction.open_table(FILL)?.insert((), records_when_full)?;
            let records = transaction.open_table(Table::Live.definition())?.len()?;
            transaction.commit()?;
            Ok(records)
        };
        // After any error the caller's changes are gone from memory, so no later flush may succeed.
        let records = commit().map_err(failed);
        self.alarm.watch(records.and_then(|records| self.note_size(records, bytes_before)))
    }

    /// redb cannot cheaply say how many of its pages are free, so the share of records that has
    /// gone since the file was last full stands for it, halved for the pages that are only emptier.
    fn note_size(&self, records: u64, bytes_before: u64) -> io::Result<()> {
        let bytes = self.pages.file.bytes_on_disk()?;
        if self.pages.file.has_met_full_disk() || bytes > bytes_before {
            self.records_when_full.store(records, Ordering::Relaxed);
        }
        let when_full = self.records_when_full.load(Ordering::Relaxed);
        let reusable = bytes / when_full.max(1) * when_full.saturating_sub(records) / 2;
        self.reusable_bytes.store(reusable, Ordering::Relaxed);
        Ok(())
    }

    /// About how much new records can take before the file grows.
    pub fn reusable_bytes(&self) -> u64 {
        self.reusable_bytes.load(Ordering::Relaxed)
    }

    pub fn mark(&self) -> io::Result<Option<Vec<u8>>> {
        let marks = self.database.begin_read().map_err(failed)?.open_table(MARK).map_err(failed)?;
        let sealed = marks.get(()).map_err(failed)?;
        sealed.map(|sealed| MARK_FORMAT.unseal(sealed.value()).map(<[u8]>::to_vec)).transpose()
    }

    pub fn read(self: &Arc<Self>, table: Table) -> io::Result<Records> {
        let transaction = self.database.begin_read().map_err(failed)?;
        let table = transaction.open_table(table.definition()).map_err(failed)?;
        Ok(Records { table, tables: self.clone() })
    }
}

/// A table as it stood at one moment.
pub struct Records {
    table: ReadOnlyTable<Raw, Raw>,
    /// Dropping the last handle would close the file under the table.
    tables: Arc<Tables>,
}

impl Records {
    pub fn get<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&[u8]) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let stored = self.table.get(key).map_err(failed)?;
        stored.map(|stored| read(self.verified(key, stored.value())?)).transpose()
    }

    pub fn range<'a>(
        &'a self,
        from: &[u8],
        below: &[u8],
    ) -> io::Result<impl Iterator<Item = io::Result<(Bytes, Bytes)>> + use<'a>> {
        Ok(self.table.range(from..below).map_err(failed)?.map(|record| {
            let (key, stored) = record.map_err(failed)?;
            let (key, stored) = (key.value(), stored.value());
            let mut both = Bytes::from([key, self.verified(key, stored)?].concat());
            Ok((both.split_to(key.len()), both))
        }))
    }

    fn verified<'a>(&self, key: &[u8], stored: &'a [u8]) -> io::Result<&'a [u8]> {
        match stored.split_last_chunk() {
            Some((value, sum)) if *sum == checksum(key, value) => Ok(value),
            _ => self.tables.alarm.watch(Err(damaged(format!(
                "{FILE_NAME}: record {} fails its checksum",
                key.escape_ascii()
            )))),
        }
    }
}

/// Guards a record in the cache, where the checksum of its page no longer does.
fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    (crc32c(key).rotate_left(16) ^ crc32c(value)).to_le_bytes()
}

fn failed(error: impl Into<redb::Error>) -> io::Error {
    match error.into() {
        redb::Error::Io(error) => io::Error::new(error.kind(), format!("{FILE_NAME}: {error}")),
        redb::Error::Corrupted(why) => damaged(format!("{FILE_NAME}: {why}")),
        other => io::Error::other(format!("{FILE_NAME}: {other}")),
    }
}
