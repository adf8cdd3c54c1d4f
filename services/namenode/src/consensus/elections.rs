//! Who stands for election, and when.
//!
//! A voter without a leader first asks the others how they fare, and stands only if it is the best
//! of those that answer and would win. So votes are not split, nobody waits for a timer, a voter
//! that is merely slow or cut off deposes nobody, and one whose folder was put back to an older
//! copy helps no shorter log to win while a longer one can be reached. Raft's own timer stays as
//! the fallback, for networks in which the best voter cannot reach the others.

use std::cmp::Reverse;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Consensus;
use super::report::{Report, Situation};
use super::types::{Members, lineage};

/// A leader that answers within this time keeps its place.
const SURVEY_PATIENCE: Duration = Duration::from_millis(400);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// After a start, the fallback waits this long for the other voters to show their logs.
const FALLBACK_DELAY: Duration = Duration::from_secs(10);

/// The witness leads only if it alone has the whole log.
fn rank(voter: &Report) -> impl Ord {
    (voter.last_entry, !voter.seat.is_witness(), voter.room, voter.term, Reverse(voter.seat.0))
}

/// A backup that is restored beside voters of the old nameservice would split it in two.
pub fn awaits_empty_peers(members: &Members, own: &Report, peers: &[Report], seats: usize) -> bool {
    let is_alone_from_backup =
        members.voter_ids().count() == 1 && lineage(members).is_some_and(|it| it.is_restored);
    let ready = peers.iter().filter(|peer| !peer.is_foreign_to(own)).count();
    is_alone_from_backup && ready + 1 < seats
}

pub fn should_campaign(members: &Members, own: &Report, peers: &[Report]) -> bool {
    let peers = || peers.iter().filter(|peer| !peer.is_foreign_to(own));
    let is_free =
        |voter: &Report| matches!(voter.situation, Situation::Leaderless | Situation::CutOff);
    let is_rival = |peer: &Report| peer.can_campaign && rank(peer) > rank(own);
    let supporters = || peers().filter(|peer| peer.last_entry <= own.last_entry).chain([own]);
    let would_win = members.get_joint_config().iter().all(|voters| {
        2 * supporters().filter(|it| voters.contains(&it.voter_id)).count() > voters.len()
    });
    own.can_campaign && peers().chain([own]).all(is_free) && !peers().any(is_rival) && would_win
}

impl Consensus {
    pub(super) async fn hold_elections(&self) -> anyhow::Result<()> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut situation = self.situation.subscribe();
        loop {
            let now = *situation.borrow_and_update();
            if self.has_leader() {
                self.raft.runtime_config().elect(true);
            }
            if now != Situation::Leaderless {
                pause = FIRST_PAUSE;
                situation.changed().await?;
                continue;
            }
            if self.report().can_campaign {
                self.consider_campaign(started.elapsed() > FALLBACK_DELAY).await?;
            }
            if timeout(pause, situation.changed()).await.is_err() {
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    async fn consider_campaign(&self, is_overdue: bool) -> anyhow::Result<()> {
        let peers = self.survey(SURVEY_PATIENCE).await?;
        let (own, members) = (self.report(), self.members());
        if awaits_empty_peers(&members, &own, &peers, self.identity.seats) {
            return Ok(());
        }
        if is_overdue {
            self.raft.runtime_config().elect(true);
        }
        if should_campaign(&members, &own, &peers) {
            self.raft.trigger().elect(false).await?;
            // The new vote must show before the next look, or it would be cast twice.
            let mut situation = self.situation.subscribe();
            tokio::select! {
                _ = situation.wait_for(|now| *now != Situation::Leaderless) => {}
                () = sleep(SURVEY_PATIENCE) => {}
            }
        }
        Ok(())
    }
}
