//! A voter's files: making them, opening them as a matching set, and setting damaged ones aside.
//!
//! They are made in the order log, store, identity. So with an identity the others must be there,
//! and a first start that was cut short is simply begun again.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use howdah_host::Disk;
use openraft::LogIdOptionExt;

use super::identity::{self, Identity, Phase};
use super::log::{self, Contents, Record};
use super::log_writer::{Summary, Writer};
use super::segments::{Segments, names_in};
use super::types::{Applied, Seat, Store};
use crate::codec::{damaged, is_damage};
use crate::settings::Settings;
use crate::store::{self, Check, Claim, Reserve};

const LOG_FOLDER: &str = "log";
const DAMAGED_FOLDER: &str = "damaged";
/// An empty file: the store failed, so the next start verifies all of it.
const SUSPECT: &str = "suspect";
/// An empty file: some of the files have moved to [`DAMAGED_FOLDER`], and the rest must follow.
const SETTING_ASIDE: &str = "setting-aside";
const SEGMENT_BYTES: std::ops::RangeInclusive<u64> = (16 << 10)..=(8 << 20);

/// Every method waits for the disk.
pub struct Folder {
    disk: Arc<dyn Disk>,
    pub path: PathBuf,
    pub reserve: Arc<Reserve>,
    pub seat: Seat,
    pub seats: usize,
    cache_bytes: usize,
    segment_bytes: u64,
}

pub struct Opened {
    pub identity: Identity,
    pub store: Store,
    pub log: Contents,
    pub writer: Writer,
}

/// Whether the folder is sure to hold no part of any group's history. It changes nothing.
pub fn is_vacant(disk: &Arc<dyn Disk>, folder: &Path) -> io::Result<bool> {
    if is_restoring(&**disk, folder) {
        return Ok(true);
    }
    let (log, _, scan) = log::read(&**disk, &folder.join(LOG_FOLDER))?;
    let has_store = names_in(&**disk, folder)?.iter().any(|name| name == store::FILE_NAME);
    let is_whole = scan.damage.is_none() && scan.frames > 0;
    Ok(log.last().is_none() && (is_whole || !has_store))
}

fn is_restoring(disk: &dyn Disk, folder: &Path) -> bool {
    matches!(Identity::load(disk, folder), Ok(Some(Identity { phase: Phase::Restoring, .. })))
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, settings: &Settings) -> io::Result<Self> {
        let segment_bytes = (settings.retained_log_bytes as u64).saturating_mul(8);
        Ok(Self {
            reserve: Reserve::open(disk.clone(), &settings.folder, settings.reserve_bytes)?,
            disk,
            path: settings.folder.clone(),
            seat: settings.seat,
            seats: settings.voters.len(),
            cache_bytes: settings.cache_bytes,
            segment_bytes: segment_bytes.clamp(*SEGMENT_BYTES.start(), *SEGMENT_BYTES.end()),
        })
    }

    /// Makes the files of a new voter if there is nothing to lose. An error may be [`is_damage`].
    pub fn open(&self) -> io::Result<Opened> {
        if self.has(SETTING_ASIDE)? {
            self.set_aside()?;
        }
        match self.open_existing() {
            Err(error) if is_damage(&error) && self.holds_nothing()? => {
                self.clear()?;
                let writer = self.create_log(&[])?;
                let store = self.create_store()?;
                let identity = self.store_new_identity(Phase::Voting)?;
                Ok(Opened { identity, store, log: Contents::default(), writer })
            }
            opened => opened,
        }
    }

    fn open_existing(&self) -> io::Result<Opened> {
        let identity = self.identity()?;
        if let Some(obstacle) = identity.phase.obstacle() {
            return Err(io::Error::other(obstacle));
        }
        let (log, summary, scan) = log::read(&*self.disk, &self.log_path())?;
        let is_suspect = self.has(SUSPECT)?;
        let store = self.open_store(if is_suspect { Check::Everything } else { Check::OnUse })?;
        if scan.damage.is_none() {
            check_match(&log, &store.current().mark)?;
        }
        let segments = Segments::resume(self.disk.clone(), &self.log_path(), scan)?;
        if is_suspect {
            self.disk.remove(&self.path.join(SUSPECT))?;
        }
        Ok(Opened { identity, store, log, writer: self.writer(segments, summary) })
    }

    pub fn identity(&self) -> io::Result<Identity> {
        let stored = Identity::load(&*self.disk, &self.path)?;
        let stored =
            stored.ok_or_else(|| damaged(format!("{} is missing", identity::FILE_NAME)))?;
        if (stored.seat, stored.seats) != (self.seat, self.seats) {
            return Err(io::Error::other(format!(
                "it belongs to voter {} of {}, but the settings say voter {} of {}",
                stored.seat.0, stored.seats, self.seat.0, self.seats,
            )));
        }
        Ok(stored)
    }

    /// Open files still take writes after they have been removed, and a restart finds none of them.
    pub fn check_in_place(&self, own: Identity) -> io::Result<()> {
        let has_log = !names_in(&*self.disk, &self.log_path())?.is_empty();
        if !has_log || !self.has(store::FILE_NAME)? || self.identity()?.voter_id != own.voter_id {
            return Err(damaged("its files have been removed or replaced"));
        }
        Ok(())
    }

    pub fn holds_nothing(&self) -> io::Result<bool> {
        let has_records = || {
            self.open_store(Check::OnUse).is_ok_and(|store| store.current().mark.log_id.is_some())
        };
        let is_restoring = is_restoring(&*self.disk, &self.path);
        Ok(is_restoring || (is_vacant(&self.disk, &self.path)? && !has_records()))
    }

    /// Removes the files of a folder that [`Self::holds_nothing`], and keeps it so at each step.
    pub fn clear(&self) -> io::Result<()> {
        self.remove_files(&self.path, |name| name == store::FILE_NAME)?;
        self.remove_files(&self.log_path(), |_| true)?;
        self.remove_files(&self.path, |name| [identity::FILE_NAME, SUSPECT].contains(&name))
    }

    pub fn store_new_identity(&self, phase: Phase) -> io::Result<Identity> {
        let Self { seat, seats, .. } = *self;
        let identity = Identity { voter_id: rand::random(), seat, seats, phase };
        self.store_identity(identity).map(|()| identity)
    }

    pub fn store_identity(&self, identity: Identity) -> io::Result<()> {
        self.reserve.supply(Claim::Log, || identity.store(&*self.disk, &self.path))
    }

    pub fn read_log(&self) -> io::Result<(Contents, Option<io::Error>)> {
        log::read(&*self.disk, &self.log_path()).map(|(log, _, scan)| (log, scan.damage))
    }

    /// Even without records it has a frame, which tells it from a log that has lost its bytes.
    pub fn create_log(&self, records: &[Record]) -> io::Result<Writer> {
        let create = || Segments::create(self.disk.clone(), &self.log_path());
        let mut writer = self.writer(self.reserve.supply(Claim::Log, create)?, Summary::default());
        writer.write(records).map(|()| writer)
    }

    pub fn create_store(&self) -> io::Result<Store> {
        Store::create(self.store_options())
    }

    pub fn open_store(&self, check: Check) -> io::Result<Store> {
        if !self.has(store::FILE_NAME)? {
            return Err(damaged(format!("{} is missing", store::FILE_NAME)));
        }
        Store::open(self.store_options(), check)
    }

    pub fn mark_suspect(&self) -> io::Result<()> {
        self.mark(SUSPECT)
    }

    /// Moves the voter's files to a folder of their own, in the place of any that are there.
    pub fn set_aside(&self) -> io::Result<()> {
        if !self.has(SETTING_ASIDE)? {
            self.drop_damaged_copy()?;
            self.mark(SETTING_ASIDE)?;
        }
        self.set_log_aside()?;
        let is_ours = |name: &str| [store::FILE_NAME, identity::FILE_NAME].contains(&name);
        self.move_files(&self.path, &self.damaged_path(), is_ours)?;
        self.remove_files(&self.path, |name| [SUSPECT, SETTING_ASIDE].contains(&name))
    }

    /// For files that turn out to be the only ones left.
    pub fn stop_setting_aside(&self) -> io::Result<()> {
        self.remove_files(&self.path, |name| name == SETTING_ASIDE)
    }

    pub fn set_log_aside(&self) -> io::Result<()> {
        self.move_files(&self.log_path(), &self.damaged_path().join(LOG_FOLDER), |_| true)
    }

    pub fn has_damaged_copy(&self) -> io::Result<bool> {
        Ok(names_in(&*self.disk, &self.damaged_path())?.iter().any(|name| name != LOG_FOLDER))
    }

    pub fn drop_damaged_copy(&self) -> io::Result<()> {
        self.remove_files(&self.damaged_path().join(LOG_FOLDER), |_| true)?;
        self.remove_files(&self.damaged_path(), |name| name != LOG_FOLDER)
    }

    pub fn damaged_path(&self) -> PathBuf {
        self.path.join(DAMAGED_FOLDER)
    }

    fn log_path(&self) -> PathBuf {
        self.path.join(LOG_FOLDER)
    }

    fn writer(&self, segments: Segments, summary: Summary) -> Writer {
        Writer::new(segments, summary, self.reserve.clone(), self.segment_bytes)
    }

    fn store_options(&self) -> store::Options<'_> {
        let Self { disk, path, reserve, cache_bytes, .. } = self;
        store::Options { disk, folder: path, reserve, cache_bytes: *cache_bytes }
    }

    fn has(&self, name: &str) -> io::Result<bool> {
        Ok(self.disk.list(&self.path)?.iter().any(|other| other == name))
    }

    fn mark(&self, name: &str) -> io::Result<()> {
        self.reserve.supply(Claim::Log, || self.disk.create(&self.path.join(name)))?;
        self.disk.sync_dir(&self.path)
    }

    fn remove_files(&self, folder: &Path, is_chosen: impl Fn(&str) -> bool) -> io::Result<()> {
        self.for_files(folder, is_chosen, |name| self.disk.remove(&folder.join(name)))
    }

    fn move_files(
        &self,
        from: &Path,
        to: &Path,
        is_chosen: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        self.reserve.supply(Claim::Log, || self.disk.create_dir_all(to))?;
        self.for_files(from, is_chosen, |name| {
            self.disk.rename(&from.join(name), &to.join(name))?;
            self.disk.sync_dir(to)
        })
    }

    fn for_files(
        &self,
        folder: &Path,
        is_chosen: impl Fn(&str) -> bool,
        change: impl Fn(&str) -> io::Result<()>,
    ) -> io::Result<()> {
        let names = match self.disk.list(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            names => names?,
        };
        names.iter().filter(|name| is_chosen(name)).try_for_each(|name| change(name))?;
        self.disk.sync_dir(folder)
    }
}

/// A log and a store that are each whole can still be copies from different times.
fn check_match(log: &Contents, applied: &Applied) -> io::Result<()> {
    if applied.log_id < log.purged {
        return Err(damaged(format!("{} is older than the start of the log", store::FILE_NAME)));
    }
    let voted_term = log.vote.map_or(0, |vote| vote.leader_id.term);
    let has_forgotten = applied.log_id.is_some_and(|id| id.leader_id.term > voted_term);
    let differs =
        log.last() < applied.log_id && log.last().next_index() >= applied.log_id.next_index();
    if has_forgotten || differs {
        return Err(damaged(format!("the log is older than {}", store::FILE_NAME)));
    }
    Ok(())
}
