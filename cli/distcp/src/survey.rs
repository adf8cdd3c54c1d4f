//! Walks the sources and the target side by side, and writes down what differs.
//!
//! A folder's two listings are merged as they arrive, so a `Side` holds little of each in memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use anyhow::{Context, Error, Result, anyhow, bail};
use futures::stream::{self, FuturesUnordered, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use crate::failure::BadSource;
use crate::filters::Filters;
use crate::layout::{Children, Found, Spot};
use crate::report;
use crate::rules::{Rules, Verdict};
use crate::side::Side;
use crate::spool::{PATH_COST, Spool};
use crate::store::{Entry, Kind, Links, Location, Store};
use crate::tally::{Count, Tally};
use crate::workspace;

/// Where Howdah keeps the state of its scheduler and its jobs.
const SYSTEM_FOLDER: &str = "/system";

/// A file to copy, to compare or to give attributes.
#[derive(Serialize, Deserialize)]
pub struct FileWork {
    pub source: Found,
    pub target: String,
    pub existing: Option<Entry>,
    pub inheritance: Inheritance,
}

/// The group and default ACL that a folder hands to a new file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Inheritance {
    /// Of the target itself, where the workspace is, and of the folders that this run makes in it.
    AsInWorkspace,
    Unknown,
}

/// A folder that gets its attributes after its contents.
#[derive(Serialize, Deserialize)]
pub struct FolderWork {
    pub source: Found,
    pub target: String,
}

/// What only the target has.
#[derive(Serialize, Deserialize)]
pub struct Extra {
    pub target: String,
    pub kind: Kind,
    /// Where its source would be.
    pub absent: Option<Spot>,
}

pub struct Findings {
    pub files: Spool<FileWork>,
    /// Ranked by depth.
    pub folders: Spool<FolderWork>,
    pub extras: Spool<Extra>,
    /// Whether every folder of the sources was listed to its end.
    pub is_complete: bool,
}

pub struct Survey<'a> {
    scope: Scope<'a>,
    findings: RefCell<Findings>,
    seen: Cell<u64>,
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub stores: &'a [Store],
    pub rules: Rules,
    pub filters: &'a Filters,
    pub deletes: bool,
    pub workspace_name: &'a str,
    pub tally: &'a Tally,
}

/// A folder of the target, and what it is to hold.
struct Visit {
    children: Children,
    target: Location,
    /// With this mode, if it does not exist yet.
    to_create: Option<u16>,
    inheritance: Inheritance,
    depth: u32,
}

impl<'a> Survey<'a> {
    pub fn new(scope: Scope<'a>) -> Result<Self> {
        let (files, folders, extras) = (Spool::new()?, Spool::new()?, Spool::new()?);
        let findings = RefCell::new(Findings { files, folders, extras, is_complete: true });
        Ok(Self { scope, findings, seen: Cell::new(0) })
    }

    pub fn paths_seen(&self) -> u64 {
        self.seen.get()
    }

    pub fn into_findings(self) -> Findings {
        self.findings.into_inner()
    }

    /// The folder `target` exists.
    pub async fn walk(&self, children: Children, target: Location, listers: usize) -> Result<()> {
        let inheritance = Inheritance::AsInWorkspace;
        // A stack goes deep first, which keeps few folders waiting.
        let mut waiting = vec![Visit { children, target, to_create: None, inheritance, depth: 0 }];
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < listers
                && let Some(visit) = waiting.pop()
            {
                running.push(self.visit(visit));
            }
            match running.next().await {
                None => return Ok(()),
                Some(Ok(subfolders)) => waiting.extend(subfolders),
                Some(Err(error)) => {
                    self.findings.borrow_mut().is_complete = false;
                    self.pass_over(error, 0)?;
                }
            }
        }
    }

    pub fn note_file(
        &self,
        source: Found,
        target: Location,
        existing: Option<Entry>,
        inheritance: Inheritance,
    ) -> Result<()> {
        if !self.admits(&source, &target)? {
            return Ok(());
        }
        let Scope { rules, tally, .. } = self.scope;
        let len = source.entry.len;
        let cost = match rules.judge(&source.entry, existing.as_ref()) {
            Verdict::Skip if !rules.preserve.is_any() => {
                tally.skipped(len);
                return Ok(());
            }
            Verdict::Skip => PATH_COST,
            Verdict::Copy | Verdict::Compare => PATH_COST.saturating_add(len),
        };
        let work = FileWork { source, target: target.path, existing, inheritance };
        self.findings.borrow_mut().files.push(0, work, cost)
    }

    pub fn note_folder(&self, source: Found, target: &Location, depth: u32) -> Result<()> {
        self.scope.tally.add(Count::Folders, 1);
        if !self.scope.rules.preserve.is_any() {
            return Ok(());
        }
        let work = FolderWork { source, target: target.path.clone() };
        self.findings.borrow_mut().folders.push(depth, work, PATH_COST)
    }

    async fn visit(&self, visit: Visit) -> Result<Vec<Visit>> {
        let Visit { children, target, to_create, inheritance, .. } = &visit;
        let mut theirs = Side::new(match to_create {
            None => self.list_target(target),
            Some(mode) => {
                target
                    .create_folder(*mode)
                    .await
                    .with_context(|| format!("cannot create {target}"))?;
                stream::empty().boxed_local()
            }
        });
        let mut ours = Side::new(self.list(children));
        let mut existing = theirs.next_file().await?;
        while let Some(entry) = ours.next_file().await? {
            while let Some(extra) = existing.take_if(|existing| existing.name < entry.name) {
                self.note_extra(&visit, extra)?;
                existing = theirs.next_file().await?;
            }
            let twin = existing.take_if(|existing| existing.name == entry.name);
            if twin.is_some() {
                existing = theirs.next_file().await?;
            }
            let target = target.child(&entry.name);
            self.note_file(found_among(children, entry)?, target, twin, *inheritance)?;
        }
        while let Some(extra) = existing {
            self.note_extra(&visit, extra)?;
            existing = theirs.next_file().await?;
        }
        self.match_folders(&visit, ours.folders, theirs.folders).await
    }

    /// Removes the drafts that a killed run left where they were born.
    fn list_target<'b>(&'b self, folder: &'b Location) -> LocalBoxStream<'b, Result<Entry>> {
        let unless_draft = move |entry: Entry| async move {
            if entry.is_folder() || !entry.name.starts_with(self.scope.workspace_name) {
                return Ok(Some(entry));
            }
            folder.child(&entry.name).remove(&entry.kind).await.map(|()| None)
        };
        let entries = folder.list(Links::Stop).try_filter_map(unless_draft);
        entries.map_err(move |error| error.context(format!("cannot list {folder}"))).boxed_local()
    }

    fn list<'b>(&self, children: &'b Children) -> LocalBoxStream<'b, Result<Entry>> {
        match children {
            Children::Gathered(all) => {
                stream::iter(all).map(|found| Ok(found.entry.clone())).boxed_local()
            }
            Children::Of(spot) => {
                let folder = spot.locate(self.scope.stores);
                let entries = folder.list(Links::Follow);
                entries
                    .map_err(move |error| error.context(BadSource(format!("cannot list {folder}"))))
                    .boxed_local()
            }
        }
    }

    async fn match_folders(
        &self,
        visit: &Visit,
        ours: BTreeMap<String, Entry>,
        mut theirs: BTreeMap<String, Entry>,
    ) -> Result<Vec<Visit>> {
        let (mut subfolders, depth) = (Vec::new(), visit.depth + 1);
        let preserve = self.scope.rules.preserve;
        theirs.remove(self.scope.workspace_name);
        for (name, entry) in ours {
            let (source, target) =
                (found_among(&visit.children, entry)?, visit.target.child(&name));
            let exists = theirs.remove(&name).is_some();
            if name.starts_with(workspace::PREFIX) || !self.admits(&source, &target)? {
                continue;
            }
            if !exists && visit.to_create.is_none() && target.stat().await?.is_some() {
                bail!("Can't replace {target}. Target is file, Source is dir");
            }
            let (to_create, inheritance) = match exists {
                true => (None, Inheritance::Unknown),
                false => (Some(preserve.first_mode_of_folder(&source.entry)), visit.inheritance),
            };
            let children = Children::Of(source.spot.clone());
            self.note_folder(source, &target, depth)?;
            subfolders.push(Visit { children, target, to_create, inheritance, depth });
        }
        for (name, extra) in theirs {
            let Scope { stores, filters, .. } = self.scope;
            match spot_among(&visit.children, &name) {
                Some(spot) if filters.exclude(&spot.locate(stores)) => {}
                Some(spot)
                    if spot.look(stores).await?.is_some_and(|entry| entry.kind == Kind::File) =>
                {
                    bail!(
                        "Can't replace {}. Target is dir, Source is file",
                        visit.target.child(&name)
                    );
                }
                _ => self.note_extra(visit, extra)?,
            }
        }
        Ok(subfolders)
    }

    fn note_extra(&self, visit: &Visit, extra: Entry) -> Result<()> {
        let Scope { deletes, filters, stores, .. } = self.scope;
        if !deletes {
            return Ok(());
        }
        let (target, absent) =
            (visit.target.child(&extra.name), spot_among(&visit.children, &extra.name));
        if filters.exclude(&target)
            || is_system_folder(&target)
            || absent.iter().any(|spot| filters.exclude(&spot.locate(stores)))
        {
            return Ok(());
        }
        let extra = Extra { target: target.path, kind: extra.kind, absent };
        self.findings.borrow_mut().extras.push(0, extra, PATH_COST)
    }

    /// Whether `source` is wanted, and can be copied.
    fn admits(&self, source: &Found, target: &Location) -> Result<bool> {
        let location = source.spot.locate(self.scope.stores);
        if self.scope.filters.exclude(&location) {
            return Ok(false);
        }
        if is_system_folder(target) {
            report::warn(format!("Leaving out {location}, since {target} is the cluster's own"));
            return Ok(false);
        }
        self.seen.update(|seen| seen + 1);
        let checked = match &source.entry.kind {
            Kind::Other(reason) => Err(anyhow!("{reason}")),
            // One file may be given another name.
            _ if !target.path.ends_with(&source.entry.name) => Ok(()),
            _ => target.store.check_name(&source.entry.name),
        };
        let Err(error) = checked else { return Ok(true) };
        self.pass_over(
            error.context(BadSource(format!("cannot copy {location}"))),
            source.entry.len,
        )?;
        Ok(false)
    }

    fn pass_over(&self, error: Error, bytes: u64) -> Result<()> {
        if !(self.scope.rules.ignores_failures && error.is::<BadSource>()) {
            return Err(error);
        }
        report::warn(format!("FAIL: {error:#}"));
        self.scope.tally.failed(bytes);
        Ok(())
    }
}

fn is_system_folder(target: &Location) -> bool {
    matches!(target.store, Store::Hdfs(_)) && target.path == SYSTEM_FOLDER
}

fn spot_among(children: &Children, name: &str) -> Option<Spot> {
    match children {
        Children::Of(folder) => Some(folder.child(name)),
        Children::Gathered(all) => {
            let index = all.binary_search_by(|found| found.entry.name.as_str().cmp(name)).ok()?;
            Some(all[index].spot.clone())
        }
    }
}

fn found_among(children: &Children, entry: Entry) -> Result<Found> {
    Ok(Found {
        spot: spot_among(children, &entry.name).context("a source is out of order")?,
        entry,
    })
}
