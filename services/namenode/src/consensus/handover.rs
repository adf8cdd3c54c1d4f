//! Passes the leadership on, and tells a standby when its clients should go elsewhere.

use std::fmt;
use std::time::Duration;

use futures::future::select_ok;
use howdah_control::raft::Moment;
use openraft::type_config::TypeConfigExt;
use tokio::time::{sleep, timeout};

use super::report::Situation;
use super::types::{Metrics, Seat, Types, VoterId};
use super::{Consensus, NotLeading, Standing};

/// How long a successor has to catch up while changes go on.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long changes are held up for the successor to take the last of them.
const LAST_ENTRIES_TIMEOUT: Duration = Duration::from_secs(1);
const TAKE_OVER_TIMEOUT: Duration = Duration::from_secs(5);
const ASK_AGAIN: Duration = Duration::from_millis(50);
const YIELD_RETRY: Duration = Duration::from_millis(100);
/// Java clients sleep between NameNodes, so a call waits this long for an election to end.
const ELECTION_HOLD: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq)]
pub enum HandOverError {
    NotActive,
    NoSuchNameNode(Seat),
    Alone,
    Absent(Seat),
    Behind(Seat),
    Unfinished(Seat),
}

impl fmt::Display for HandOverError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seat, trouble) = match self {
            Self::NotActive => return formatter.write_str("this voter is not the active NameNode"),
            Self::Alone => return formatter.write_str("there is no other NameNode to take over"),
            Self::NoSuchNameNode(seat) => (seat, "is not a NameNode"),
            Self::Absent(seat) => (seat, "cannot take over: it is down, or is still joining"),
            Self::Behind(seat) => (seat, "cannot take over: it has not caught up with the log"),
            Self::Unfinished(seat) => (seat, "was asked to take over, and has not become active"),
        };
        write!(formatter, "voter {} {trouble}", seat.0)
    }
}

impl std::error::Error for HandOverError {}

impl Consensus {
    pub fn is_active(&self) -> bool {
        *self.is_active.borrow()
    }

    /// For the NameNode to say that it serves clients.
    pub fn set_active(&self, is_active: bool) {
        self.is_active.send_replace(is_active);
    }

    /// Succeeds if this NameNode is the active one, or becomes it in an election under way. A client
    /// is sent on only once the other NameNode has said that it is active, so also a client that
    /// has noticed its death before we have is held.
    pub async fn await_active(&self) -> Result<(), NotLeading> {
        if self.is_active() {
            return Ok(());
        }
        let (mut is_active, mut situation) =
            (self.is_active.subscribe(), self.situation.subscribe());
        tokio::select! {
            _ = is_active.wait_for(|is_active| *is_active) => Ok(()),
            _ = situation.wait_for(|now| *now == Situation::CutOff) => Err(NotLeading),
            () = self.referrals.share(self.await_other_active()) => Err(NotLeading),
            () = sleep(ELECTION_HOLD) => Err(NotLeading),
        }
    }

    async fn await_other_active(&self) {
        let Some(other) = self.other_namenodes().next() else {
            return std::future::pending().await;
        };
        let asked_at = Types::now();
        while self.network.identify_at(other, Moment::Active).await.is_none() {
            sleep(ASK_AGAIN).await;
            // It may be able to call us although we cannot call it.
            let contact = self.with_metrics(|metrics| metrics.last_leader_contact);
            if self.standing() == Standing::Following(other)
                && contact.is_some_and(|at| *at > asked_at + ASK_AGAIN)
            {
                return;
            }
        }
    }

    /// Waits until this NameNode is active and is not handing over.
    pub(super) async fn await_settled(&self) {
        let mut is_active = self.is_active.subscribe();
        loop {
            drop(self.handing_over.lock().await);
            if *is_active.borrow_and_update() && self.is_leading() {
                return;
            }
            drop(is_active.changed().await);
        }
    }

    /// Makes `to`, or else any other NameNode, the active one, and returns once it is.
    /// Changes that are under way are finished first, and later calls are held and then sent on.
    pub async fn hand_over(&self, to: Option<Seat>) -> Result<Seat, HandOverError> {
        if let Some(seat) = to.filter(|seat| seat.is_witness() || seat.0 >= self.identity.seats) {
            return Err(HandOverError::NoSuchNameNode(seat));
        }
        let _one_at_a_time = self.handing_over.lock().await;
        if !self.is_leading() {
            return Err(HandOverError::NotActive);
        }
        if to == Some(self.seat()) {
            return Ok(self.seat());
        }
        let seats = self.other_namenodes().filter(|seat| to.is_none_or(|to| to == *seat));
        let candidates: Vec<_> = seats.map(|seat| Box::pin(self.await_candidate(seat))).collect();
        if candidates.is_empty() {
            return Err(HandOverError::Alone);
        }
        let (seat, voter_id) = select_ok(candidates).await?.0;

        let paused = self.committing.lock().await;
        self.await_caught_up(seat, voter_id, LAST_ENTRIES_TIMEOUT).await?;
        let transfer = self.raft.trigger().transfer_leader(voter_id).await;
        transfer.map_err(|_| HandOverError::NotActive)?;
        drop(paused);
        match timeout(TAKE_OVER_TIMEOUT, self.network.identify_at(seat, Moment::Active)).await {
            Ok(Some(_)) => Ok(seat),
            _ => Err(HandOverError::Unfinished(seat)),
        }
    }

    async fn await_candidate(&self, seat: Seat) -> Result<(Seat, VoterId), HandOverError> {
        let is_voter = |id| self.members().get_joint_config().iter().all(|ids| ids.contains(&id));
        let peer = self.network.identify(seat).await;
        let peer = peer.filter(|peer| peer.can_campaign && is_voter(peer.voter_id));
        let voter_id = peer.ok_or(HandOverError::Absent(seat))?.voter_id;
        self.await_caught_up(seat, voter_id, CATCH_UP_TIMEOUT).await.map(|()| (seat, voter_id))
    }

    async fn await_caught_up(
        &self,
        seat: Seat,
        voter_id: VoterId,
        limit: Duration,
    ) -> Result<(), HandOverError> {
        let last = self.log.last();
        let is_caught_up = move |metrics: &Metrics| super::matched(metrics, voter_id) >= last;
        let wait = self.raft.wait(Some(limit));
        tokio::select! {
            waited = self.while_leading(wait.metrics(is_caught_up, "catching up")) => match waited {
                Ok(caught_up) => caught_up.map(drop).map_err(|_| HandOverError::Behind(seat)),
                Err(NotLeading) => Err(HandOverError::NotActive),
            },
            _ = self.network.identify_at(seat, Moment::Never) => Err(HandOverError::Absent(seat)),
        }
    }

    /// Hands over from the witness, and from a NameNode that has less room than the other.
    pub(super) async fn yield_to_the_fitter(&self) -> anyhow::Result<()> {
        let (mut standing, mut peers) = (self.standing.subscribe(), self.peers.subscribe());
        loop {
            standing.wait_for(|now| matches!(now, Standing::Leading { .. })).await.map(drop)?;
            let has_roomier_peer = {
                let room = self.machine.0.room();
                let peers = peers.borrow_and_update();
                peers.iter().flatten().any(|peer| !peer.seat.is_witness() && peer.room > room)
            };
            if !self.seat().is_witness() && !has_roomier_peer {
                peers.changed().await?;
                continue;
            }
            match self.hand_over(None).await {
                Ok(seat) => tracing::info!(to = seat.0, "handed over to a fitter voter"),
                Err(error) => tracing::debug!(%error, "cannot hand over yet"),
            }
            sleep(YIELD_RETRY).await;
        }
    }

    fn other_namenodes(&self) -> impl Iterator<Item = Seat> + use<> {
        self.network.other_seats(self.seat()).filter(|seat| !seat.is_witness())
    }
}
