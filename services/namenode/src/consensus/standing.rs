//! Whether this voter may act for the nameservice, and whether it has a leader.

use std::time::Duration;

use howdah_control::raft::Moment;
use openraft::async_runtime::WatchReceiver;
use openraft::type_config::TypeConfigExt;
use openraft::type_config::alias::InstantOf;
use openraft::{Instant as _, ServerState};
use tokio::sync::watch;
use tokio::time::sleep;

use super::Consensus;
use super::report::Situation;
use super::types::{Metrics, Seat, Types, Vote};

/// A leader that no quorum has answered for this long sends its clients elsewhere.
/// Safety does not rest on it: every answer has its own proof of leadership.
pub const MAX_QUORUM_SILENCE: Duration = Duration::from_millis(1500);
/// A follower that its leader has not called for this long looks for another. It can be long
/// enough for a busy machine, since a leader whose process dies is missed at once.
const MAX_LEADER_SILENCE: Duration = Duration::from_millis(1200);
/// How long an election is left to finish before another is begun.
const ELECTION_PATIENCE: Duration = Duration::from_secs(1);
/// Calls from a leader that died can still be on their way for this long.
const LAST_WORDS: Duration = Duration::from_millis(100);
const SILENCE_CHECK: Duration = Duration::from_millis(100);
const ATTEND_RETRY: Duration = Duration::from_millis(200);

pub type Instant = InstantOf<Types>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No leader is known, or this voter is still being admitted.
    Waiting,
    Following(Seat),
    /// This voter leads, and has applied everything that earlier leaders committed.
    Leading {
        term: u64,
    },
}

/// The connection to the leader with this vote broke at this time.
type Departure = (Vote, Instant);

/// `voted_at` is when the vote last changed, if it has since the start.
fn assess(
    metrics: &Metrics,
    voted_at: Option<Instant>,
    departure: Option<Departure>,
) -> (Standing, Situation) {
    let is_within = |at: Option<Instant>, limit| at.is_some_and(|at| at.elapsed() < limit);
    let members = &metrics.membership_config;
    if metrics.state == ServerState::Leader {
        let term = metrics.current_term;
        let caught_up = metrics.last_applied.is_some_and(|id| id.leader_id.term == term);
        let is_heard = members.voter_ids().count() == 1
            || is_within(metrics.last_quorum_acked.map(|at| *at), MAX_QUORUM_SILENCE);
        return if caught_up && is_heard {
            (Standing::Leading { term }, Situation::Leading)
        } else if is_heard || is_within(voted_at, MAX_QUORUM_SILENCE) {
            (Standing::Waiting, Situation::Electing)
        } else {
            (Standing::Waiting, Situation::CutOff)
        };
    }
    let left_at = departure.filter(|(vote, _)| *vote == metrics.vote).map(|(_, at)| at);
    let contact = metrics.last_leader_contact.map(|at| *at);
    let contact = contact.filter(|at| left_at.is_none_or(|left_at| *at > left_at + LAST_WORDS));
    match metrics.current_leader.filter(|_| is_within(contact, MAX_LEADER_SILENCE)) {
        Some(leader) => {
            let is_voter = members.get_joint_config().iter().all(|ids| ids.contains(&metrics.id));
            let leader = members.get_node(&leader).filter(|_| is_voter);
            let standing = leader.map_or(Standing::Waiting, |it| Standing::Following(it.seat));
            (standing, Situation::Following)
        }
        None if !metrics.vote.is_committed() && is_within(voted_at, ELECTION_PATIENCE) => {
            (Standing::Waiting, Situation::Electing)
        }
        None => (Standing::Waiting, Situation::Leaderless),
    }
}

/// True if that changed it.
fn publish<T: Copy + PartialEq>(sender: &watch::Sender<T>, now: T) -> bool {
    sender.send_if_modified(|old| std::mem::replace(old, now) != now)
}

impl Consensus {
    /// Publishes the standing until Raft stops, which it does on any disk error.
    pub(super) async fn track_standing(&self) -> anyhow::Result<()> {
        let (departed, departures) = watch::channel(None);
        tokio::select! {
            stopped = self.assess_continually(departures) => stopped,
            () = self.attend_leaders(departed) => Ok(()),
        }
    }

    async fn assess_continually(
        &self,
        mut departures: watch::Receiver<Option<Departure>>,
    ) -> anyhow::Result<()> {
        let (mut metrics, mut roles) = (self.raft.metrics(), self.raft.server_metrics());
        let (mut vote, mut voted_at) = (self.with_metrics(|metrics| metrics.vote), None);
        loop {
            let (standing, situation) = {
                let metrics = metrics.borrow_watched();
                metrics.running_state.clone()?;
                // Term 0 is the founding, which no election has followed yet.
                if std::mem::replace(&mut vote, metrics.vote) != vote && metrics.current_term > 0 {
                    voted_at = Some(Types::now());
                }
                assess(&metrics, voted_at, *departures.borrow_and_update())
            };
            publish(&self.situation, situation);
            if publish(&self.standing, standing) {
                tracing::info!(?standing, "standing changed");
            }
            // The full metrics change with every write, so they are watched only while nothing is.
            let changed = tokio::select! {
                changed = metrics.changed(), if standing == Standing::Waiting => changed,
                changed = roles.changed() => changed,
                _ = departures.changed() => Ok(()),
                () = sleep(SILENCE_CHECK) => Ok(()),
            };
            if changed.is_err() {
                self.with_metrics(|metrics| metrics.running_state.clone())?;
                anyhow::bail!("Raft has stopped");
            }
        }
    }

    /// Keeps a call open to the leader, so that the death of its process is news at once.
    async fn attend_leaders(&self, departed: watch::Sender<Option<Departure>>) {
        let mut standing = self.standing.subscribe();
        loop {
            let now = *standing.borrow_and_update();
            let attend = async {
                let Standing::Following(leader) = now else { return std::future::pending().await };
                // A leader that we cannot call at all may be well, since it can call us.
                if self.network.identify(leader).await.is_some() {
                    self.network.identify_at(leader, Moment::Never).await;
                    let vote = self.with_metrics(|metrics| metrics.vote);
                    departed.send_replace(Some((vote, Types::now())));
                }
                sleep(ATTEND_RETRY).await;
            };
            tokio::select! {
                biased;
                _ = standing.changed() => {}
                () = attend => {}
            }
        }
    }
}
