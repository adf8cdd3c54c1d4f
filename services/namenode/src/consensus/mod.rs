//! One Raft group, which stands in for the edit log, checkpoints, JournalNodes, ZooKeeper and fencing.
//!
//! It replicates records and knows nothing of what they mean. [`Consensus::read`] gives the records
//! with proof of leadership, and [`Consensus::commit`] changes them.
//!
//! | Module | Job |
//! |---|---|
//! | `standing`, `elections`, `handover` | who leads |
//! | `membership`, `refound` | who votes: the first start, new volumes, restore and recovery |
//! | `start`, `folder`, `identity`, `upkeep` | this voter's files, their damage and their room |
//! | `log`, `log_writer`, `segments`, `frames`, `machine` | Raft's storage |
//! | `network`, `server`, `report`, `rounds` | calls between voters |

mod elections;
mod folder;
mod frames;
#[cfg(fuzzing)]
pub mod fuzzing;
mod handover;
mod identity;
mod log;
mod log_writer;
mod machine;
mod membership;
mod network;
mod refound;
mod report;
mod rounds;
mod segments;
mod server;
mod standing;
mod start;
#[cfg(test)]
pub mod tests;
mod types;
mod upkeep;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use howdah_host::{Disk, spawn_blocking};
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, ReadPolicy, SnapshotPolicy};
use tokio::sync::{Mutex, SetOnce, watch};
use tokio::time::{sleep, timeout};

pub use self::folder::is_vacant;
use self::folder::{Folder, Opened};
use self::identity::Identity;
use self::log::Log;
use self::log_writer::{Sink, Syncing};
use self::machine::StateMachine;
pub use self::membership::peers_know_no_group;
use self::network::Network;
pub use self::refound::{Recovered, recover, seed};
use self::report::{Report, Situation};
use self::rounds::Rounds;
pub use self::standing::Standing;
use self::types::{Decision, LogId, Members, Metrics, Outcome, Raft, Store, VoterId};
pub use self::types::{Seat, State};
use crate::codec::encode;
use crate::settings::Settings;
use crate::store::{Change, View};

/// How soon a leader asks Raft again after a refusal that need not last.
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// How long each step of an orderly stop may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// This voter does not lead, or cannot prove that it does. A change may still take effect.
#[derive(Clone, Copy, Debug)]
pub struct NotLeading;

pub struct Consensus {
    identity: Identity,
    folder: Arc<Folder>,
    raft: Raft,
    log: Log,
    machine: StateMachine,
    network: Network,
    standing: watch::Sender<Standing>,
    situation: watch::Sender<Situation>,
    /// The other voters that answered the last survey, once there has been one.
    peers: watch::Sender<Option<Vec<Report>>>,
    is_active: watch::Sender<bool>,
    is_leaving: SetOnce<()>,
    folder_loss: SetOnce<String>,
    proofs: Rounds,
    referrals: Rounds,
    /// Held for each commit, so that a handover can come between two.
    committing: Mutex<()>,
    handing_over: Mutex<()>,
    retained_log_bytes: usize,
    verify_interval: Duration,
}

/// Whether no change has been made to these records since their group began: they are none, or
/// have just been restored or recovered.
pub fn is_untouched(view: &View) -> io::Result<bool> {
    Ok(types::revision(view)? == 0)
}

impl Consensus {
    /// Raft's tasks run on the caller's runtime, and a lone voter blocks it while it syncs.
    pub async fn open(disk: Arc<dyn Disk>, settings: &Settings) -> anyhow::Result<Self> {
        let folder = Arc::new(Folder::new(disk, settings)?);
        let network = Network::new(settings)?;
        let Opened { identity, store, log, writer } =
            start::open_or_rebuild(&folder, &network).await?;
        let is_alone = identity.seats == 1;
        let syncing = if is_alone { Syncing::InPlace } else { Syncing::Aside };
        let log = Log::new(log, Sink::start(writer, syncing)?);
        let machine = StateMachine(Arc::new(store));
        let config = Arc::new(raft_config(is_alone).validate()?);
        let raft =
            Raft::new(identity.voter_id, config, network.clone(), log.clone(), machine.clone());
        let raft = raft.await?;
        if log.last().is_some() {
            // Until Raft has published its state, this voter would tell the others that it is blank.
            let has_group = |it: &Metrics| types::lineage(&it.membership_config).is_some();
            raft.wait(None).metrics(has_group, "starting").await?;
        }
        Ok(Self {
            identity,
            folder,
            raft,
            log,
            machine,
            network,
            standing: watch::Sender::new(Standing::Waiting),
            situation: watch::Sender::new(Situation::Leaderless),
            peers: watch::Sender::new(None),
            is_active: watch::Sender::new(false),
            is_leaving: SetOnce::new(),
            folder_loss: SetOnce::new(),
            proofs: Rounds::default(),
            referrals: Rounds::default(),
            committing: Mutex::default(),
            handing_over: Mutex::default(),
            retained_log_bytes: settings.retained_log_bytes,
            verify_interval: settings.verify_interval,
        })
    }

    /// Returns only on an error, after which the process must exit and replay its log.
    pub async fn run(&self) -> anyhow::Result<()> {
        let with_peers = async {
            if self.identity.seats == 1 {
                return Ok(());
            }
            let (elections, yielding) = (self.hold_elections(), self.yield_to_the_fitter());
            tokio::try_join!(elections, yielding, self.watch_peers(), self.keep_seats_filled())
                .map(drop)
        };
        let store_failure = async { bail!("{}", self.machine.0.failure().await) };
        let stopped: anyhow::Result<((), (), (), (), (), (), ())> = tokio::try_join!(
            store_failure,
            self.track_standing(),
            self.found_group(),
            with_peers,
            self.flush_and_compact(),
            self.watch_folder(),
            self.verify_store(),
        );
        self.standing.send_replace(Standing::Waiting);
        stopped.map(drop)
    }

    /// To be called after any failure. If it was the store's, the next start verifies all of it.
    pub async fn note_failure(&self) {
        if self.machine.0.has_failed()
            && let Err(error) = self.on_folder(Folder::mark_suspect).await
        {
            tracing::warn!(%error, "could not ask the next start to verify the store");
        }
    }

    /// Whether this voter is about to stop over its store, while others can take its clients.
    pub fn is_failing_over(&self) -> bool {
        self.identity.seats > 1 && self.machine.0.has_failed()
    }

    /// Hands over if this voter leads, and stands in no further election.
    pub async fn resign(&self) {
        self.is_leaving.set(()).ok();
        if self.identity.seats > 1 && self.is_leading() {
            match timeout(CLOSE_TIMEOUT, self.hand_over(None)).await {
                Ok(Ok(seat)) => tracing::info!(to = seat.0, "handed over before stopping"),
                Ok(Err(error)) => tracing::info!(%error, "stopping without a handover"),
                Err(_) => tracing::warn!("stopping without waiting for the handover to end"),
            }
        }
    }

    /// Stops voting, and leaves the next start no log to replay.
    pub async fn close(&self) -> anyhow::Result<()> {
        // Raft does not stop while its log waits for space.
        if let Ok(stopped) = timeout(CLOSE_TIMEOUT, self.raft.shutdown()).await {
            stopped?;
        }
        Ok(self.machine.try_flush().await.map(drop)?)
    }

    /// Writes the applied records to the store now, rather than within a second.
    pub async fn flush(&self) -> io::Result<()> {
        self.machine.blocking(Store::flush).await
    }

    pub fn seat(&self) -> Seat {
        self.identity.seat
    }

    pub fn standing(&self) -> Standing {
        *self.standing.borrow()
    }

    pub fn watch_standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
    }

    /// The records as this voter has them, which may be behind the group.
    pub fn local(&self) -> Arc<State> {
        self.machine.0.current()
    }

    /// The records, with every change that was acknowledged before this call.
    pub async fn read(&self) -> Result<Arc<State>, NotLeading> {
        if self.identity.seats > 1 {
            self.while_leading(self.proofs.share(self.prove_leadership())).await?;
        } else if !self.is_leading() {
            return Err(NotLeading);
        }
        Ok(self.local())
    }

    /// Durably makes changes that were decided on `basis`, unless the records have moved on.
    pub async fn commit(
        &self,
        basis: &View,
        changes: &[Change],
    ) -> io::Result<Result<(), NotLeading>> {
        let decision = Decision { revision: types::revision(basis)?, changes: encode(&changes) };
        Ok(match self.while_leading(self.propose(decision)).await {
            Ok(Some(Outcome::Applied)) => Ok(()),
            _ => Err(NotLeading),
        })
    }

    /// Proves that `basis` still shows the group's latest records.
    pub async fn confirm(&self, basis: &View) -> io::Result<Result<(), NotLeading>> {
        let Ok(latest) = self.read().await else { return Ok(Err(NotLeading)) };
        let is_latest = types::revision(&latest.view)? == types::revision(basis)?;
        Ok(if is_latest { Ok(()) } else { Err(NotLeading) })
    }

    /// Raft refuses a change during a handover, and while its followers are slow to answer. Such a
    /// change waits until the standing shows how that ended. Its revision keeps it from applying twice.
    async fn propose(&self, decision: Decision) -> Option<Outcome> {
        loop {
            let committing = self.committing.lock().await;
            match self.raft.client_write(decision.clone()).await {
                Ok(response) => return Some(response.data),
                Err(error) if error.forward_to_leader().is_some() => drop(committing),
                Err(_) => return None,
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Hears from a quorum.
    async fn prove_leadership(&self) {
        while self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.is_err() {
            sleep(RETRY_PAUSE).await;
        }
    }

    fn has_leader(&self) -> bool {
        matches!(*self.situation.borrow(), Situation::Following | Situation::Leading)
    }

    fn is_leading(&self) -> bool {
        matches!(self.standing(), Standing::Leading { .. })
    }

    async fn while_leading<T>(&self, work: impl Future<Output = T>) -> Result<T, NotLeading> {
        let mut standing = self.standing.subscribe();
        let deposed = standing.wait_for(|standing| !matches!(standing, Standing::Leading { .. }));
        tokio::select! {
            biased;
            _ = deposed => Err(NotLeading),
            result = work => Ok(result),
        }
    }

    fn with_metrics<T>(&self, read: impl FnOnce(&Metrics) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    fn members(&self) -> Arc<Members> {
        self.with_metrics(|metrics| metrics.membership_config.clone())
    }

    async fn on_folder(
        &self,
        work: impl FnOnce(&Folder) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let folder = self.folder.clone();
        spawn_blocking(move || work(&folder)).await?
    }
}

/// How much of the log a leader knows another voter to have.
fn matched(metrics: &Metrics, voter_id: VoterId) -> Option<LogId> {
    *metrics.replication.as_ref()?.get(&voter_id)?
}

fn raft_config(is_alone: bool) -> Config {
    // The longest timeout is also the lease, within which a leader must have heard from a quorum.
    let lease_ms = standing::MAX_QUORUM_SILENCE.as_millis() as u64;
    Config {
        heartbeat_interval: 100,
        // Raft's own elections are only the fallback, which `hold_elections` turns on.
        enable_elect: is_alone,
        enable_leader_restore: Some(is_alone),
        election_timeout_min: lease_ms * 2 / 3,
        election_timeout_max: lease_ms,
        enable_pre_vote: Some(true),
        // A follower whose folder was put back to an older copy is sent the rest again.
        allow_log_reversion: Some(true),
        backoff: Some("20ms 40ms 80ms ...100ms".into()),
        install_snapshot_timeout: 24 * 60 * 60 * 1000,
        // The log is compacted by size, in `flush_and_compact`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX / 2,
        broadcast_submitted_on_append: Some(true),
        ..Config::default()
    }
}
