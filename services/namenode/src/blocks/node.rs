//! One DataNode, as a NameNode sees it.

use std::fmt;
use std::time::Duration;

use howdah_control::datanode::{Heartbeat, Mark, ToDataNode};
use roaring::RoaringTreemap;
use tokio::sync::mpsc;

use super::replicas::Slot;
use crate::ids::{NodeId, Stamp};
use crate::namespace::{Duty, Location, Member};

pub enum Presence {
    /// On the roster, and not heard from since this NameNode started.
    Awaited {
        since: Duration,
    },
    Connected(Session),
    /// Its replicas still count, since most nodes come back.
    Away {
        since: Duration,
    },
    Dead,
}

pub type Outbox = mpsc::Sender<Result<ToDataNode, tonic::Status>>;

pub struct Session {
    /// Tells this session's messages from those of one that it replaced.
    pub number: u64,
    pub outbox: Outbox,
    /// Until the full report is complete: the replicas from before that it has not listed yet.
    pub unconfirmed: Option<RoaringTreemap>,
    /// The node has reported every deletion that it took from any term but this one.
    pub settled_term: u64,
    /// The highest of any replica that it has reported.
    pub newest_stamp: Option<Stamp>,
    pub heard_at: Duration,
    /// It has missed a few heartbeats.
    pub is_stale: bool,
}

impl Session {
    pub fn new(number: u64, outbox: Outbox, now: Duration) -> Self {
        Self {
            number,
            outbox,
            unconfirmed: None,
            settled_term: 0,
            newest_stamp: None,
            heard_at: now,
            is_stale: false,
        }
    }
}

/// What the leader has asked of a node and found out about it. A new leader starts afresh.
#[derive(Default)]
pub struct Ledger {
    /// How far this history contains the tenure that the node follows.
    pub vetted: Option<Mark>,
    /// The copies that it is sending, and the replicas that it is verifying.
    pub reading: u32,
    pub receiving: u32,
    pub incoming_bytes: u64,
    /// Replicas that were read in full and found sound, for a decision that is still open.
    pub proven: RoaringTreemap,
    /// Replicas that a reader has called corrupt, and that the node has yet to verify.
    pub suspects: RoaringTreemap,
    /// Replicas that a lost history made or changed.
    pub orphans: RoaringTreemap,
    /// The blocks that it may not stop for.
    pub needed: RoaringTreemap,
    pub writers: Writers,
    /// Whether it could stop at the last tick. Good enough to show, but not to act on.
    pub seems_free: bool,
}

/// The open files that a node which is to stop must wait for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Writers {
    /// Open files have not been looked at since the last change that could matter.
    #[default]
    Unknown,
    None,
    Some {
        count: usize,
        first_path: String,
    },
}

pub struct Node {
    pub id: NodeId,
    pub slot: Slot,
    pub location: Location,
    /// False while the location is only the roster's, which may be out of date.
    pub has_connected: bool,
    /// What the roster says of it, if it is on it.
    pub member: Option<Member>,
    pub usage: Heartbeat,
    /// The bytes that it has gained since it measured `usage`.
    pub drift_bytes: i64,
    pub presence: Presence,
    pub heard_at_ms: u64,
    pub blocks: RoaringTreemap,
    pub corrupt_replicas: u64,
    pub ledger: Ledger,
}

impl Node {
    pub fn new(id: NodeId, slot: Slot, now: Duration) -> Self {
        Self {
            id,
            slot,
            location: Location::default(),
            has_connected: false,
            member: None,
            usage: Heartbeat::default(),
            drift_bytes: 0,
            presence: Presence::Awaited { since: now },
            heard_at_ms: 0,
            blocks: RoaringTreemap::new(),
            corrupt_replicas: 0,
            ledger: Ledger::default(),
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.presence {
            Presence::Connected(session) => Some(session),
            _ => None,
        }
    }

    pub fn session_mut(&mut self) -> Option<&mut Session> {
        match &mut self.presence {
            Presence::Connected(session) => Some(session),
            _ => None,
        }
    }

    pub fn duty(&self) -> Duty {
        self.member.as_ref().map_or(Duty::InService, |member| member.duty)
    }

    pub fn is_in_service(&self) -> bool {
        self.duty() == Duty::InService
    }

    pub fn is_in_maintenance(&self) -> bool {
        matches!(self.duty(), Duty::Maintenance { .. })
    }

    pub fn is_leaving(&self) -> bool {
        self.duty() == Duty::Decommission
    }

    /// It is connected and has reported all its replicas.
    pub fn is_live(&self) -> bool {
        self.session().is_some_and(|session| session.unconfirmed.is_none())
    }

    pub fn is_stale(&self) -> bool {
        self.session().is_some_and(|session| session.is_stale)
    }

    /// It is live, and was heard from just now.
    pub fn is_reachable(&self) -> bool {
        self.is_live() && !self.is_stale()
    }

    /// It is reachable, and nobody means to stop it.
    pub fn is_serving(&self) -> bool {
        self.is_reachable() && self.is_in_service()
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.presence, Presence::Dead)
    }

    /// It is serving, or is expected to again.
    pub fn is_staying(&self) -> bool {
        !self.is_dead() && !self.is_leaving()
    }

    pub fn is_forgotten(&self) -> bool {
        self.is_dead() && self.member.is_none()
    }

    /// No other leader can still delete what it has reported, so the leader of `term` can rely on
    /// its replicas when deleting another.
    pub fn is_settled(&self, term: u64) -> bool {
        self.is_live() && self.session().is_some_and(|session| session.settled_term == term)
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.usage.remaining_bytes.saturating_sub(self.ledger.incoming_bytes) >= bytes
    }

    /// What it will hold once the copies on their way to it have arrived.
    pub fn expected_bytes(&self) -> u64 {
        let held = self.usage.used_bytes.saturating_add_signed(self.drift_bytes);
        held.saturating_add(self.ledger.incoming_bytes)
    }

    /// Where clients send and fetch data.
    pub fn address(&self) -> String {
        let Location { ip, transfer_port, .. } = &self.location;
        match ip.contains(':') {
            true => format!("[{ip}]:{transfer_port}"),
            false => format!("{ip}:{transfer_port}"),
        }
    }

    /// Whether an administrator could mean this node by `name`.
    pub fn answers_to(&self, name: &str) -> bool {
        let Location { ip, host_name, transfer_port, .. } = &self.location;
        let with_port = format!("{host_name}:{transfer_port}");
        [&*self.id.0, ip, host_name, &with_port, &self.address()].contains(&name)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.location.host_name, self.location.transfer_port)
    }
}
