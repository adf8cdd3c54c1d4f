//! Looks after this voter's disk, and says what is amiss with any voter.

use std::io;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use tokio::time::sleep;

use super::Consensus;
use super::elections::awaits_empty_peers;
use super::folder::Folder;
use super::report::Report;
use crate::codec::is_damage;
use crate::store::{Cursor, Room};

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const SPACE_INTERVAL: Duration = Duration::from_millis(500);
/// A voter that is sent the namespace needs the changes made meanwhile, or it must start again.
const RETENTION_DURING_SNAPSHOT: usize = 8;
/// Each step reads a mebibyte.
const VERIFY_PAUSE: Duration = Duration::from_millis(250);

impl Consensus {
    /// What the group has room for. A change needs the disks of the leader and of one other voter.
    pub fn room(&self) -> Room {
        let best_peer = self.peers.borrow().iter().flatten().map(|peer| peer.room).max();
        self.machine.0.room().min(best_peer.unwrap_or(Room::Plenty))
    }

    /// What this voter's own disk has room for.
    pub fn own_room(&self) -> Room {
        self.machine.0.room()
    }

    /// This voter, and those that answered its last survey.
    pub fn answering_voters(&self) -> usize {
        1 + self.peers.borrow().iter().flatten().count()
    }

    /// Why no change can be kept, if a lone voter has lost its folder while it runs.
    pub fn folder_loss(&self) -> Option<&String> {
        self.folder_loss.get()
    }

    /// Every way in which the namespace is less safe than it could be, as sentences.
    pub fn warnings(&self) -> Vec<String> {
        let (own, members, seats) = (self.report(), self.members(), self.identity.seats);
        let mut warnings = Vec::from_iter(full_disk_warning(&own));
        warnings.extend(self.folder_loss().cloned());
        if seats == 1 {
            warnings.push(
                "There is one NameNode, so there is no failover and its disk holds the only copy \
                 of the namespace."
                    .into(),
            );
        }
        let Some(peers) = self.peers.borrow().clone() else { return warnings };
        if awaits_empty_peers(&members, &own, &peers, seats) {
            warnings
                .push("The restored namespace waits for the other voters to start empty.".into());
        }
        let purged = self.with_metrics(|metrics| metrics.purged);
        for seat in self.network.other_seats(own.seat) {
            let peer = peers.iter().find(|peer| peer.seat == seat);
            warnings.extend(peer.and_then(full_disk_warning));
            let trouble = match peer {
                None => "does not answer, so the loss of another voter would stop the nameservice",
                Some(peer) if !own.is_blank() && peer.is_foreign_to(&own) => {
                    "holds another nameservice's history, and cannot join until its folder is empty"
                }
                Some(peer) if peer.room != Room::Plenty && peer.last_entry < purged => {
                    "is too far behind for the log, and has no room for a second copy of the \
                     namespace. Give it space, or empty its folder"
                }
                Some(peer) if !members.voter_ids().any(|id| id == peer.voter_id) => {
                    "has yet to join, and does not vote"
                }
                Some(_) => continue,
            };
            warnings.push(format!("Voter {} {trouble}.", seat.0));
        }
        warnings
    }

    pub(super) async fn flush_and_compact(&self) -> anyhow::Result<()> {
        loop {
            sleep(FLUSH_INTERVAL).await;
            self.machine.try_flush().await?;
            if let Some(index) = self.log.purge_point(self.log_bytes_to_keep()) {
                // Raft purges no further than its last snapshot, which is a flush of the store.
                self.raft.trigger().purge_log(index).await?;
                self.raft.trigger().snapshot().await?;
            }
        }
    }

    fn log_bytes_to_keep(&self) -> usize {
        let reserve = &self.folder.reserve;
        if reserve.is_tight() {
            self.retained_log_bytes.min(reserve.whole_bytes() as usize / 32)
        } else if self.network.is_sending_snapshot() {
            self.retained_log_bytes.saturating_mul(RETENTION_DURING_SNAPSHOT)
        } else {
            self.retained_log_bytes
        }
    }

    pub(super) async fn watch_folder(&self) -> anyhow::Result<()> {
        let mut before = Room::Plenty;
        loop {
            sleep(SPACE_INTERVAL).await;
            let own = self.identity;
            match self.on_folder(move |folder| folder.check_in_place(own)).await {
                // This process now has the only copy of the namespace, so it must not exit.
                Err(error) if is_damage(&error) && own.seats == 1 => {
                    let warning = format!(
                        "The NameNode's folder is damaged ({error}), so it refuses changes. Run \
                         \"howdah backup\" before it stops, and restore that."
                    );
                    tracing::error!("{warning}");
                    self.folder_loss.set(warning).ok();
                    return Ok(());
                }
                checked => checked.with_context(|| self.folder.path.display().to_string())?,
            }
            self.on_folder(|folder| folder.reserve.replenish()).await?;
            let room = self.machine.0.room();
            match (std::mem::replace(&mut before, room), room) {
                (before, now) if before == now => {}
                (_, Room::Plenty) => tracing::info!("the metadata disk has room again"),
                _ => tracing::warn!(?room, "the metadata disk is full"),
            }
            // With a leader, a majority holds sound copies.
            if room != Room::Plenty && self.has_leader() && self.identity.seats > 1 {
                self.on_folder(give_up_damaged_copy).await?;
            }
        }
    }

    /// Finds rot in records that nobody reads, while the other voters' copies are still sound.
    pub(super) async fn verify_store(&self) -> anyhow::Result<()> {
        let mut cursor = Cursor::Records(Bytes::new());
        loop {
            let next = self.machine.blocking(|store| store.verify(cursor)).await?;
            sleep(if next.is_some() { VERIFY_PAUSE } else { self.verify_interval }).await;
            cursor = next.unwrap_or(Cursor::Pages(0));
        }
    }
}

fn give_up_damaged_copy(folder: &Folder) -> io::Result<()> {
    if folder.has_damaged_copy()? {
        tracing::warn!(path = %folder.damaged_path().display(), "removing damaged files for room");
        folder.drop_damaged_copy()?;
    }
    Ok(())
}

fn full_disk_warning(voter: &Report) -> Option<String> {
    let seat = voter.seat.0;
    (voter.room != Room::Plenty).then(|| format!("The metadata disk of voter {seat} is full."))
}
