//! The types that openraft is instantiated with.

use std::fmt;

use bytes::Bytes;
use openraft::raft::{AppendError, AppendResult, ConflictHint};
use openraft::type_config::alias::{
    EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf, VoteOf,
};
use serde::{Deserialize, Serialize};

use super::machine::StateMachine;
use crate::store::{Marked, View};

openraft::declare_raft_types!(
    pub Types:
        D = Decision,
        R = Outcome,
        NodeId = VoterId,
        Node = Member,
);

pub type Raft = openraft::Raft<Types, StateMachine>;
pub type Entry = EntryOf<Types>;
pub type LogId = LogIdOf<Types>;
pub type Vote = VoteOf<Types>;
pub type Members = StoredMembershipOf<Types>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Snapshot = SnapshotOf<Types, View>;
pub type SnapshotMeta = SnapshotMetaOf<Types>;

pub type Store = crate::store::Store<Applied>;
pub type State = Marked<Applied>;

/// Random, and kept on the voter's volume. A voter that lost its volume has forgotten its votes,
/// so it must come back as someone else.
pub type VoterId = u64;

/// A place in the configured list of voters. Addresses stay out of the log, since they change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat(pub usize);

impl Seat {
    pub fn is_witness(self) -> bool {
        self.0 == 2
    }
}

/// Which history a group holds. Every member carries it, so it travels with the log and snapshots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// A random id for the group, after those of the groups that it was recovered from.
    pub ids: Vec<u64>,
    /// It began from a backup, so it cannot know which group it replaces.
    pub is_restored: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub seat: Seat,
    pub lineage: Lineage,
}

pub fn lineage(members: &Members) -> Option<&Lineage> {
    members.nodes().next().map(|(_, member)| &member.lineage)
}

/// The records that a batch of calls changed. The leader has already run the calls, so applying
/// it takes no knowledge of the namespace, and voters of different versions agree on the result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    /// The [`revision`] that the leader saw. On any other the decision is void.
    pub revision: u64,
    /// An encoded list of [`crate::store::Change`].
    pub changes: Bytes,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes of changes to revision {}", self.changes.len(), self.revision)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Applied,
    /// Another decision came between the leader's look at the records and this one.
    Void,
}

/// [`AppendResult`] in a form that can be sent.
#[derive(Serialize, Deserialize)]
pub enum AppendReply {
    Matched(Option<LogId>),
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
}

impl From<AppendResult<Types>> for AppendReply {
    fn from(result: AppendResult<Types>) -> Self {
        match result {
            Ok(matched) => Self::Matched(matched),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict(log_id, hint.map(|hint| hint.log_ids))
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }
}

impl From<AppendReply> for AppendResult<Types> {
    fn from(reply: AppendReply) -> Self {
        match reply {
            AppendReply::Matched(matched) => Ok(matched),
            AppendReply::Conflict(log_id, hint) => {
                Err(AppendError::Conflict { log_id, hint: hint.map(ConflictHint::new) })
            }
            AppendReply::HigherVote(vote) => Err(AppendError::HigherVote(vote)),
        }
    }
}

/// How much of the log the records reflect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub log_id: Option<LogId>,
    pub membership: std::sync::Arc<Members>,
}

impl Applied {
    pub fn index(&self) -> u64 {
        self.log_id.map_or(0, |id| id.index)
    }
}

/// The one record that is not the namespace's. As a record, it travels with a snapshot.
pub const REVISION_KEY: &[u8] = &[0];

/// The log index of the last decision that took effect, or 0 if none has in this group.
pub fn revision(view: &View) -> std::io::Result<u64> {
    Ok(view.get(REVISION_KEY)?.unwrap_or(0))
}
