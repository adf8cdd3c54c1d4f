//! Forms the group on first start, and keeps it whole.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::ChangeMembers;
use tokio::time::{Instant, sleep, timeout};

use super::elections::awaits_empty_peers;
use super::identity::{Identity, Phase};
use super::network::{IDENTIFY_TIMEOUT, Network};
use super::report::Report;
use super::types::{Lineage, LogId, Member, Members, Seat, VoterId, lineage};
use super::{Consensus, matched};
use crate::settings::Settings;

const FOUNDING_RETRY: Duration = Duration::from_millis(20);
pub const SURVEY_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_COMPLAINT: Duration = Duration::from_secs(5);
pub const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);

/// Waits until all the other voters have said that they know of no group, or one has named one.
pub async fn peers_know_no_group(settings: &Settings) -> anyhow::Result<bool> {
    let network = Network::new(settings)?;
    Ok(blank_peers(&network, settings.seat).await.is_some())
}

async fn blank_peers(network: &Network, own: Seat) -> Option<Vec<Report>> {
    let mut pause = FOUNDING_RETRY;
    loop {
        let peers = network.survey(own, IDENTIFY_TIMEOUT).await;
        if !peers.iter().all(Report::is_blank) {
            return None;
        }
        if peers.len() == network.other_seats(own).count() {
            return Some(peers);
        }
        sleep(pause).await;
        pause = SURVEY_INTERVAL.min(pause + pause / 8);
    }
}

/// The next step that gives `peer` its seat, in the place of any former self. `matched` is how much
/// of the log it has. Each step can be repeated, so a new leader finishes what an earlier one began.
pub fn next_step(
    members: &Members,
    peer: &Report,
    matched: Option<LogId>,
) -> Option<ChangeMembers<VoterId, Member>> {
    if members.get_node(&peer.voter_id).is_none() {
        let member = Member { seat: peer.seat, lineage: lineage(members)?.clone() };
        return Some(ChangeMembers::AddNodes([(peer.voter_id, member)].into()));
    }
    let is_former = |id: &VoterId| {
        *id != peer.voter_id && members.get_node(id).is_some_and(|it| it.seat == peer.seat)
    };
    let configs = members.get_joint_config();
    let latest = configs.last()?;
    let others = latest.iter().copied().filter(|id| !is_former(id));
    let voters: BTreeSet<VoterId> = others.chain([peer.voter_id]).collect();
    if configs.len() > 1 || *latest != voters {
        // A voter that lags would hold up every commit as soon as one other is away.
        let is_ready = latest.contains(&peer.voter_id) || matched >= *members.log_id();
        return is_ready.then_some(ChangeMembers::ReplaceAllVoters(voters));
    }
    let former: BTreeSet<VoterId> = members.nodes().map(|(id, _)| *id).filter(is_former).collect();
    (!former.is_empty()).then_some(ChangeMembers::RemoveNodes(former))
}

impl Consensus {
    /// Only the first seat founds a group, and only once every seat has said that it knows of none.
    /// So voters that lost their volumes cannot start a second history beside a survivor.
    pub(super) async fn found_group(&self) -> anyhow::Result<()> {
        while self.seat() == Seat(0) && !self.raft.is_initialized().await? {
            let Some(peers) = blank_peers(&self.network, self.seat()).await else {
                sleep(SURVEY_INTERVAL).await;
                continue;
            };
            let lineage = Lineage { ids: vec![rand::random()], is_restored: false };
            let member =
                |it: &Report| (it.voter_id, Member { seat: it.seat, lineage: lineage.clone() });
            let own = self.report();
            let founders: BTreeMap<_, _> = peers.iter().chain([&own]).map(member).collect();
            tracing::info!(voters = founders.len(), "founding a new nameservice");
            self.raft.initialize(founders).await?;
        }
        Ok(())
    }

    /// Fails for good if the group has been recovered without this voter.
    pub(super) async fn survey(&self, patience: Duration) -> anyhow::Result<Vec<Report>> {
        let peers = self.network.survey(self.seat(), patience).await;
        let own = self.report();
        if let Some(obstacle) = Phase::Superseded.obstacle()
            && peers.iter().any(|peer| peer.supersedes(&own))
        {
            let identity = Identity { phase: Phase::Superseded, ..self.identity };
            self.on_folder(move |folder| folder.store_identity(identity)).await?;
            anyhow::bail!("{}: {obstacle}", self.folder.path.display());
        }
        Ok(peers)
    }

    pub(super) async fn watch_peers(&self) -> anyhow::Result<()> {
        let mut complain_at = Instant::now() + FIRST_COMPLAINT;
        loop {
            let peers = self.survey(IDENTIFY_TIMEOUT).await?;
            if self.has_leader() {
                complain_at = Instant::now() + FIRST_COMPLAINT;
            } else if Instant::now() >= complain_at {
                complain_at += REMINDER_INTERVAL;
                tracing::warn!("no leader: {}", self.why_leaderless(&peers));
            }
            self.peers.send_replace(Some(peers));
            sleep(SURVEY_INTERVAL).await;
        }
    }

    fn why_leaderless(&self, peers: &[Report]) -> String {
        let (own, seats) = (self.report(), self.identity.seats);
        if awaits_empty_peers(&self.members(), &own, peers, seats) {
            return "a restored namespace starts once the other voters run with empty folders"
                .into();
        }
        let answering = peers.len() + 1;
        let holders: Vec<_> = peers.iter().chain([&own]).filter(|it| !it.is_blank()).collect();
        match holders[..] {
            [] => format!("a new nameservice needs all {seats} voters, and {answering} answer"),
            [holder] if answering > 1 => format!(
                "of the voters that answer, only voter {} holds the namespace, and it is no \
                 majority. Bring another voter back with its folder. If both are lost, stop it and \
                 run `howdah namenode recover` on its folder",
                holder.seat.0
            ),
            _ => format!("{answering} of {seats} voters answer, this one included"),
        }
    }

    pub(super) async fn keep_seats_filled(&self) -> anyhow::Result<()> {
        let mut surveys = self.peers.subscribe();
        loop {
            surveys.changed().await?;
            let (own, peers) = (self.report(), surveys.borrow_and_update().clone());
            for peer in peers.iter().flatten().filter(|peer| !peer.is_foreign_to(&own)) {
                if self.is_leading()
                    && let Ok(Err(error)) = timeout(CHANGE_TIMEOUT, self.admit(peer)).await
                {
                    tracing::warn!(seat = peer.seat.0, %error, "could not admit a voter yet");
                }
            }
        }
    }

    async fn admit(&self, peer: &Report) -> anyhow::Result<()> {
        let matched = self.with_metrics(|metrics| matched(metrics, peer.voter_id));
        if let Some(step) = next_step(&self.members(), peer, matched) {
            tracing::info!(seat = peer.seat.0, ?step, "admitting a voter with a new volume");
            self.raft.change_membership(step, false).await?;
        }
        Ok(())
    }
}
