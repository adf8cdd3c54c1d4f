//! What a voter tells the others about itself.

pub use howdah_control::raft::Situation;
use howdah_control::raft::{self as wire, Identity, LogPosition};

use super::Consensus;
use super::types::{LogId, Seat, Vote, VoterId, lineage};
use crate::store::Room;

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub voter_id: VoterId,
    pub seat: Seat,
    /// Empty while it knows of no group. A vote alone commits it to none.
    pub lineage: Vec<u64>,
    pub term: u64,
    pub last_entry: Option<LogId>,
    pub situation: Situation,
    pub can_campaign: bool,
    pub room: Room,
}

impl Report {
    pub fn is_blank(&self) -> bool {
        self.lineage.is_empty()
    }

    /// Whether it holds a history other than that of `own`. A founding entry alone is none: it is
    /// what a first start leaves when another founding has overtaken it.
    pub fn is_foreign_to(&self, own: &Self) -> bool {
        self.lineage != own.lineage && self.last_entry.is_some_and(|entry| entry.index > 0)
    }

    /// Whether its group was recovered from that of `own`.
    pub fn supersedes(&self, own: &Self) -> bool {
        let is_later = self.lineage.len() > own.lineage.len();
        !own.is_blank() && is_later && self.lineage.starts_with(&own.lineage)
    }
}

impl Consensus {
    pub(super) fn report(&self) -> Report {
        let (members, term, is_leader) = self.with_metrics(|metrics| {
            (metrics.membership_config.clone(), metrics.current_term, metrics.state.is_leader())
        });
        let is_voter = members.voter_ids().any(|id| id == self.identity.voter_id);
        Report {
            voter_id: self.identity.voter_id,
            seat: self.identity.seat,
            lineage: lineage(&members).map(|lineage| lineage.ids.clone()).unwrap_or_default(),
            term,
            last_entry: self.log.last(),
            situation: *self.situation.borrow(),
            can_campaign: is_voter && !is_leader && !self.is_leaving.initialized(),
            room: self.machine.0.room(),
        }
    }
}

impl From<Report> for Identity {
    fn from(report: Report) -> Self {
        let position = |id: LogId| LogPosition {
            term: id.leader_id.term,
            leader: id.leader_id.node_id,
            index: id.index,
        };
        let room = match report.room {
            Room::Plenty => wire::Room::Plenty,
            Room::Low => wire::Room::Low,
            Room::Exhausted => wire::Room::Exhausted,
        };
        Self {
            voter_id: report.voter_id,
            seat: report.seat.0 as u32,
            lineage: report.lineage,
            term: report.term,
            last_entry: report.last_entry.map(position),
            situation: report.situation.into(),
            can_campaign: report.can_campaign,
            room: room.into(),
        }
    }
}

impl From<Identity> for Report {
    fn from(identity: Identity) -> Self {
        let log_id =
            |at: LogPosition| LogId::new(*Vote::new(at.term, at.leader).leader_id(), at.index);
        Self {
            voter_id: identity.voter_id,
            seat: Seat(identity.seat as usize),
            term: identity.term,
            last_entry: identity.last_entry.map(log_id),
            situation: identity.situation(),
            can_campaign: identity.can_campaign,
            room: match identity.room() {
                wire::Room::Plenty => Room::Plenty,
                wire::Room::Low => Room::Low,
                wire::Room::Exhausted => Room::Exhausted,
            },
            lineage: identity.lineage,
        }
    }
}
