//! Starts a new group from records that exist: those of a backup, or of the one voter that is left.
//!
//! The new group has one member and an empty log, so the others join it as they would after losing
//! their volumes, and are sent the namespace. The caller holds the folder's lock.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use howdah_host::Disk;
use openraft::{LogIdOptionExt, Membership};

use super::folder::Folder;
use super::identity::{Identity, Phase};
use super::log::Record;
use super::machine::apply;
use super::types::{
    Applied, Lineage, LogId, Member, Members, REVISION_KEY, Seat, Store, Vote, lineage,
};
use crate::codec::{damaged, is_damage};
use crate::settings::Settings;
use crate::store::Check;

const RECORDS_PER_FLUSH: usize = 100_000;

/// Makes the empty folder of voter 0 hold these records. After an error it is empty again.
pub fn seed(
    disk: Arc<dyn Disk>,
    settings: &Settings,
    records: impl Iterator<Item = io::Result<(Bytes, Bytes)>>,
) -> anyhow::Result<()> {
    ensure!(settings.seat == Seat(0), "only voter 0 is restored; the others join it when empty");
    let folder = Folder::new(disk, settings)?;
    ensure!(folder.holds_nothing()?, "{} already holds a namespace", folder.path.display());
    folder.clear()?;
    let identity = folder.store_new_identity(Phase::Restoring)?;
    let fill = || {
        let store = folder.create_store()?;
        for record in records {
            let (key, value) = record?;
            store.update(|state| state.view.change((key, Some(value))));
            flush_if_due(&store)?;
        }
        let lineage = Lineage { ids: vec![rand::random()], is_restored: true };
        let first = LogId::new(*Vote::new(1, identity.voter_id).leader_id(), 1);
        begin_group(&store, identity, lineage, first)?;
        finish(&folder, identity, first)
    };
    let Err(error) = fill() else { return Ok(()) };
    folder.clear()?;
    folder.reserve.remove()?;
    Err(error.into())
}

/// What [`recover`] did.
#[derive(Debug)]
pub struct Recovered {
    folder: PathBuf,
    seat: Seat,
    seats: usize,
    entries_applied: u64,
    /// What was wrong with the log, and where it is now.
    damage: Option<(io::Error, PathBuf)>,
}

impl fmt::Display for Recovered {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { folder, seat, seats, entries_applied, damage } = self;
        write!(
            formatter,
            "Voter {} now holds the nameservice alone, in {}. Log entries applied: {entries_applied}.",
            seat.0,
            folder.display()
        )?;
        if let Some((damage, kept)) = damage {
            let kept = kept.display();
            write!(formatter, "\nThe latest changes may be lost: {damage}. The log is in {kept}.")?;
        }
        if *seats > 1 {
            formatter.write_str("\nStart it, and start the other voters with empty folders.")?;
        }
        Ok(())
    }
}

/// Makes this voter the whole group, with everything applied that its log holds, committed or not.
/// It needs a sound store, and takes what it can read of the log. It can be run again after a crash.
pub fn recover(disk: Arc<dyn Disk>, settings: &Settings) -> anyhow::Result<Recovered> {
    let folder = Folder::new(disk, settings)?;
    ensure!(!folder.holds_nothing()?, "it holds no namespace; recover the voter that does");
    folder.identity().map(drop).or_else(|e| if is_damage(&e) { Ok(()) } else { Err(e) })?;
    let store = folder
        .open_store(Check::Everything)
        .context("its store cannot be used; recover another voter, or restore a backup")?;
    let (mut log, damage) = folder.read_log()?;
    let identity = folder.store_new_identity(Phase::Recovering)?;
    folder.stop_setting_aside()?;

    let applied = || store.current().mark.log_id;
    let first_unapplied = applied().next_index();
    let last = log.last();
    // An entry of an older term is one that a lost record would have cut off.
    while let Some(entry) = log.entries.remove(&applied().next_index())
        && Some(entry.log_id) > applied()
    {
        store.update(|state| apply(state, entry))?;
        flush_if_due(&store)?;
    }
    let entries_applied = applied().next_index() - first_unapplied;
    let gap = || damaged("the log does not go on where the store ends");
    let damage = damage.or_else(|| (last.next_index() > applied().next_index()).then(gap));

    let term = [last, applied()].into_iter().flatten().map(|id| id.leader_id.term);
    let term = term.chain(log.vote.map(|vote| vote.leader_id.term)).max().unwrap_or(0) + 1;
    let index = last.next_index().max(applied().next_index()).max(1);
    let first = LogId::new(*Vote::new(term, identity.voter_id).leader_id(), index);
    let mut ids = lineage(&store.current().mark.membership).cloned().unwrap_or_default().ids;
    ids.push(rand::random());
    begin_group(&store, identity, Lineage { ids, is_restored: false }, first)?;
    if damage.is_some() {
        folder.set_log_aside()?;
    }
    finish(&folder, identity, first)?;
    let damage = damage.map(|damage| (damage, folder.damaged_path()));
    let Folder { path, seat, seats, .. } = folder;
    Ok(Recovered { folder: path, seat, seats, entries_applied, damage })
}

fn flush_if_due(store: &Store) -> io::Result<()> {
    if store.unflushed() > RECORDS_PER_FLUSH { store.flush() } else { Ok(()) }
}

fn begin_group(
    store: &Store,
    Identity { voter_id, seat, .. }: Identity,
    lineage: Lineage,
    first: LogId,
) -> io::Result<()> {
    let members = BTreeMap::from([(voter_id, Member { seat, lineage })]);
    let members = Membership::new(vec![[voter_id].into()], members).map_err(io::Error::other)?;
    let membership = Arc::new(Members::new(Some(first), members));
    store.update(|state| {
        state.view.change((REVISION_KEY.into(), None));
        state.mark = Applied { log_id: Some(first), membership };
    });
    store.flush()
}

fn finish(folder: &Folder, identity: Identity, first: LogId) -> io::Result<()> {
    let vote = Vote::new(first.leader_id.term, identity.voter_id);
    folder.create_log(&[Record::Vote(vote), Record::Purge(first)])?;
    folder.store_identity(Identity { phase: Phase::Voting, ..identity })
}
