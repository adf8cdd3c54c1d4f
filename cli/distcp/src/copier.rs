//! Moves files, many at a time. A file gets its name only when it is whole, verified and has its
//! attributes, so whatever a killed run has left under a real name is finished.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use howdah_host::Throttle;
use tokio::sync::Semaphore;

use crate::failure::{BadSource, Lasting, is_worth_retrying};
use crate::rules::{Existing, Rules, Verdict};
use crate::spool::PATH_COST;
use crate::store::{Entry, Kind, Location, Reader, Shape, Store, Writer};
use crate::sum::Sum;
use crate::survey::{FileWork, Inheritance};
use crate::tally::Tally;
use crate::workspace::{birthplace, unique_name};

/// A small file's time is all round trips and syncs, which the daemons share among those in flight.
const FILES_IN_FLIGHT: usize = 48;
/// Each of these may hold tens of megabytes.
const LARGE_FILES_IN_FLIGHT: usize = 4;
const LARGE_BYTES: u64 = 2 << 20;
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

pub struct Copier<'a> {
    rules: Rules,
    stores: &'a [Store],
    drafts: &'a Location,
    tally: &'a Tally,
    throttle: Option<Throttle>,
    large_files: Semaphore,
    /// An earlier attempt may have done some of the same work.
    pub is_resumed: bool,
    /// In the units of a batch's cost.
    pub done: Cell<u64>,
}

/// A file, and what is known of it.
type Known<'a> = (&'a Location, &'a Entry);

impl<'a> Copier<'a> {
    pub fn new(rules: Rules, stores: &'a [Store], drafts: &'a Location, tally: &'a Tally) -> Self {
        Self {
            rules,
            stores,
            drafts,
            tally,
            throttle: rules.bytes_per_second.map(Throttle::new),
            large_files: Semaphore::new(LARGE_FILES_IN_FLIGHT),
            is_resumed: false,
            done: Cell::new(0),
        }
    }

    /// `passed_over` hears of the failures that `-i` ignores.
    pub async fn run(
        &self,
        files: impl Stream<Item = Result<FileWork>>,
        passed_over: impl Fn(Error),
    ) -> Result<()> {
        let settle = async |work: FileWork| {
            match self.settle(&work).await {
                Err(error) if self.rules.ignores_failures && error.is::<BadSource>() => {
                    self.tally.failed(work.source.entry.len);
                    passed_over(error);
                }
                outcome => outcome?,
            }
            self.advance(PATH_COST);
            Ok(())
        };
        files.try_for_each_concurrent(FILES_IN_FLIGHT, settle).await
    }

    fn advance(&self, cost: u64) {
        self.done.update(|done| done.saturating_add(cost));
    }

    async fn settle(&self, work: &FileWork) -> Result<()> {
        let (source, target) =
            (work.source.spot.locate(self.stores), self.drafts.store.at(&work.target));
        let _turn = match work.source.entry.len > LARGE_BYTES {
            true => Some(self.large_files.acquire().await?),
            false => None,
        };
        let mut outcome =
            self.attempt((&source, &work.source.entry), &target, work, self.is_resumed).await;
        for pause in RETRY_PAUSES {
            if !outcome.as_ref().is_err_and(is_worth_retrying) {
                break;
            }
            tokio::time::sleep(pause).await;
            outcome = match restat(&source).await {
                Ok(entry) => self.attempt((&source, &entry), &target, work, true).await,
                Err(error) => Err(error),
            };
        }
        outcome.with_context(|| format!("File copy failed: {source} --> {target}"))
    }

    async fn attempt(
        &self,
        source: Known<'_>,
        target: &Location,
        work: &FileWork,
        is_repeat: bool,
    ) -> Result<()> {
        let (mut rules, mut existing) = (self.rules, work.existing.clone());
        if is_repeat && rules.judge(source.1, existing.as_ref()) != Verdict::Skip {
            (rules, existing) = (rules.for_second_look(), target.stat().await?);
        }
        if let Some(found) = &existing {
            let verdict = rules.judge(source.1, Some(found));
            let is_current = match verdict {
                Verdict::Copy => false,
                Verdict::Compare => self.are_alike(source, (target, found)).await?,
                Verdict::Skip => true,
            };
            if is_current {
                if verdict == Verdict::Compare {
                    self.advance(source.1.len);
                }
                return self.keep(rules, source, (target, found)).await;
            }
        }
        self.copy(source, target, work.inheritance).await?;
        self.tally.copied(source.1.len);
        Ok(())
    }

    async fn keep(&self, rules: Rules, source: Known<'_>, target: Known<'_>) -> Result<()> {
        let mut preserve = rules.preserve;
        // A file that was never compared must not pass for a copy of its source.
        preserve.times &= rules.existing != Existing::Keep;
        if target.1.kind == Kind::File {
            target.0.change(preserve.changes(source, target, false).await?).await?;
        }
        self.tally.skipped(source.1.len);
        Ok(())
    }

    async fn are_alike(&self, source: Known<'_>, target: Known<'_>) -> Result<bool> {
        let (ours, theirs) = futures::join!(self.sum(source), self.sum(target));
        // A copy that cannot be read is as good as none.
        let (ours, Ok(theirs)) = (ours.map_err(unreadable)?, theirs) else { return Ok(false) };
        let agree = match ours.agrees_with(theirs) {
            None => ours.agrees_with(self.read_sum(target.0.open(target.1).await?).await?),
            known => known,
        };
        Ok(agree == Some(true))
    }

    async fn copy(
        &self,
        source: Known<'_>,
        target: &Location,
        inheritance: Inheritance,
    ) -> Result<()> {
        if let Store::Objects(_) = target.store {
            return self.pour(source, async |shape| target.create(shape).await).await.map(drop);
        }
        let draft = self.drafts.child(&unique_name());
        let create = async |shape| {
            if inheritance == Inheritance::AsInWorkspace
                || self.rules.preserve.replaces_inheritance()
            {
                return draft.create(shape).await;
            }
            let birthplace = birthplace(target, self.drafts);
            let created = birthplace.create(shape).await?;
            let moved = birthplace.rename(&draft).await;
            if moved.is_err() {
                _ = birthplace.remove(&Kind::File).await;
            }
            moved.map(|()| created)
        };
        let published = async {
            let (sum, created) = self.pour(source, create).await?;
            if !self.rules.skips_checksums {
                self.verify(&draft, source.1.len, sum).await?;
            }
            let mut changes = self.rules.preserve.changes(source, (&draft, &created), true).await?;
            changes.times = self.rules.preserve.times.then_some(source.1.inode.times);
            draft.change(changes).await?;
            draft.rename(target).await
        }
        .await;
        if published.is_err() {
            // Should this fail too, the draft goes with the workspace.
            _ = draft.remove(&Kind::File).await;
        }
        published
    }

    /// Returns the sum of what was written, and the attributes that the new file was born with.
    async fn pour(
        &self,
        (source, entry): Known<'_>,
        create: impl AsyncFnOnce(Shape) -> Result<(Writer, Entry)>,
    ) -> Result<(Sum, Entry)> {
        let mut reader = source.open(entry).await.map_err(unreadable)?;
        let mut next = self.read(&mut reader).await.map_err(unreadable)?;
        let preserve = self.rules.preserve;
        let shape = Shape {
            len: entry.len,
            mode: entry.inode.mode.filter(|_| preserve.mode),
            replication: entry.replication.filter(|_| preserve.replication),
            block_size: entry.block_size.filter(|_| preserve.block_size),
            checksum: reader.chunk_checksum().filter(|_| preserve.checksum_type),
        };
        let (mut writer, created) = create(shape).await?;
        while let Some(chunk) = next {
            writer.write(chunk).await?;
            next = self.read(&mut reader).await.map_err(unreadable)?;
        }
        if !reader.is_vouched_for() && !self.rules.skips_checksums {
            let again = self.sum((source, entry)).await.map_err(unreadable)?;
            ensure!(
                again.agrees_with(reader.sum()) == Some(true),
                "two reads of it gave different bytes"
            );
        }
        writer.close().await?;
        Ok((reader.sum(), created))
    }

    async fn verify(&self, draft: &Location, len: u64, sum: Sum) -> Result<()> {
        let mut expected = Entry { len, ..Entry::default() };
        if let Store::Local = draft.store {
            expected.inode = draft.stat().await?.context("the draft is gone")?.inode;
        }
        let stored = self.sum((draft, &expected)).await.context("cannot verify the copy")?;
        ensure!(
            stored.agrees_with(sum) == Some(true),
            "Checksum mismatch between the source and its copy"
        );
        Ok(())
    }

    async fn sum(&self, (file, entry): Known<'_>) -> Result<Sum> {
        let reader = file.open(entry).await?;
        match reader.stored_sum().await {
            Some(sum) => Ok(sum),
            None => self.read_sum(reader).await,
        }
    }

    async fn read_sum(&self, mut reader: Reader) -> Result<Sum> {
        while self.next_chunk(&mut reader).await?.is_some() {
            // Enough to show that the task lives.
            self.advance(1);
        }
        Ok(reader.sum())
    }

    async fn read(&self, reader: &mut Reader) -> Result<Option<Bytes>> {
        let chunk = self.next_chunk(reader).await?;
        self.advance(chunk.as_ref().map_or(0, |chunk| chunk.len() as u64));
        Ok(chunk)
    }

    async fn next_chunk(&self, reader: &mut Reader) -> Result<Option<Bytes>> {
        let chunk = reader.next().await?;
        if let (Some(chunk), Some(throttle)) = (&chunk, &self.throttle) {
            throttle.admit(chunk.len() as u64).await;
        }
        Ok(chunk)
    }
}

async fn restat(source: &Location) -> Result<Entry> {
    let looked = async {
        match source.stat().await? {
            Some(entry) if entry.kind == Kind::File => Ok(entry),
            _ => bail!(Lasting("the file is gone".into())),
        }
    };
    looked.await.map_err(unreadable)
}

fn unreadable(error: Error) -> Error {
    error.context(BadSource("cannot read the source".into()))
}
