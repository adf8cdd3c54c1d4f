//! The DataNodes and their replicas. All of it is soft state, rebuilt from reports after a restart.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use howdah_control::datanode::Heartbeat;
use roaring::RoaringTreemap;

use super::agenda::{Sweep, take};
use super::node::{Node, Presence, Session, Writers};
use super::repair::Repairs;
use super::replicas::{Condition, Replica, ReplicaMap, Replicas, Slot};
use crate::ids::{Block, BlockId, NodeId};
use crate::namespace::{Location, Member};

/// A node heartbeats every second. After this much silence it is avoided and not relied on.
pub const STALE_AFTER: Duration = Duration::from_secs(3);

/// One session of one node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    pub slot: Slot,
    pub session: u64,
}

#[derive(Default)]
pub struct Fleet {
    pub(super) nodes: Vec<Node>,
    slots: HashMap<NodeId, Slot>,
    slots_by_ip: HashMap<String, Slot>,
    /// The nodes that have neither reported nor been given up since this process started.
    awaited: HashSet<Slot>,
    pub(super) replicas: ReplicaMap,
    /// Counts [`Self::doubt_writers`], which outdates a look at the open files that is under way.
    pub(super) doubts: u64,
    /// Present while this NameNode leads.
    pub(super) repairs: Option<Repairs>,
}

impl Fleet {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| !node.is_forgotten())
    }

    pub fn node(&self, slot: Slot) -> &Node {
        &self.nodes[usize::from(slot.0)]
    }

    pub(super) fn node_mut(&mut self, slot: Slot) -> &mut Node {
        &mut self.nodes[usize::from(slot.0)]
    }

    pub fn find(&self, id: &NodeId) -> Option<&Node> {
        self.slots.get(id).map(|slot| self.node(*slot))
    }

    /// A dead node's replicas stop counting at once, and leave the map a few at a time.
    pub fn replicas(&self, block: BlockId) -> Replicas {
        let mut replicas = self.replicas.get(block);
        replicas.retain(|replica| !self.node(replica.node).is_dead());
        replicas
    }

    /// The nodes with a good replica, including those that are away.
    pub fn holders(&self, block: Block) -> impl Iterator<Item = &Node> {
        let good = self.replicas(block.id).into_iter().filter(move |r| r.is_good(block));
        good.map(|replica| self.node(replica.node))
    }

    /// The rack of the DataNode at this address, if there is one.
    pub fn rack_of(&self, ip: &str) -> Option<&str> {
        let location = &self.node(*self.slots_by_ip.get(ip)?).location;
        (location.ip == ip).then_some(&location.rack)
    }

    pub fn blocks_with_corrupt_replicas(&self) -> u64 {
        self.replicas.with_corrupt_replicas() as u64
    }

    /// Whether a known node has yet to make its first report to this process.
    pub fn awaits_reports(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// The node's slot. `None` if this process has seen more nodes than it can number.
    pub(super) fn enrol(&mut self, id: &NodeId, now: Duration) -> Option<Slot> {
        if let Some(slot) = self.slots.get(id) {
            return Some(*slot);
        }
        let slot = u16::try_from(self.nodes.len()).ok().map(Slot).filter(|s| *s != Slot::VACANT)?;
        self.slots.insert(id.clone(), slot);
        self.awaited.insert(slot);
        self.nodes.push(Node::new(id.clone(), slot, now));
        Some(slot)
    }

    /// Takes in the roster as the namespace has it. False if that changed nothing.
    pub(super) fn adopt(&mut self, roster: Vec<Member>, now: Duration) -> bool {
        let mut members = HashMap::default();
        for member in roster {
            if let Some(slot) = self.enrol(&member.id, now) {
                members.insert(slot, member);
            }
        }
        let mut changed = false;
        for slot in (0..self.nodes.len() as u16).map(Slot) {
            let member = members.remove(&slot);
            if self.node(slot).member != member {
                self.set_member(slot, member);
                changed = true;
            }
        }
        changed
    }

    pub(super) fn set_member(&mut self, slot: Slot, member: Option<Member>) {
        let node = self.node_mut(slot);
        let is_gone = match &member {
            Some(member) => member.is_dead && !node.has_connected,
            None => node.session().is_none(),
        };
        if let Some(member) = member.as_ref().filter(|_| !node.has_connected) {
            node.location.clone_from(&member.location);
        }
        let old_duty = std::mem::discriminant(&node.duty());
        node.member = member;
        let has_new_duty = old_duty != std::mem::discriminant(&node.duty());
        if is_gone && !node.is_dead() {
            self.bury(slot);
        } else if has_new_duty {
            self.reconsider(slot);
        }
    }

    /// Starts a session, in place of any that the node had.
    pub(super) fn connect(
        &mut self,
        slot: Slot,
        location: Location,
        mut session: Session,
    ) -> Ticket {
        let ticket = Ticket { slot, session: session.number };
        self.slots_by_ip.insert(location.ip.clone(), slot);
        let node = self.node_mut(slot);
        let was_reachable = node.is_reachable();
        session.unconfirmed = Some(node.blocks.clone());
        (node.location, node.presence) = (location, Presence::Connected(session));
        node.has_connected = true;
        if was_reachable {
            self.reconsider(slot);
        }
        ticket
    }

    pub(super) fn is_current(&self, ticket: Ticket) -> bool {
        self.node(ticket.slot).session().is_some_and(|session| session.number == ticket.session)
    }

    pub(super) fn disconnect(&mut self, ticket: Ticket, now: Duration) {
        if self.is_current(ticket) {
            self.node_mut(ticket.slot).presence = Presence::Away { since: now };
            self.reconsider(ticket.slot);
        }
    }

    /// Notes that the node has said something. True if it was stale until now.
    pub(super) fn hear(&mut self, slot: Slot, now: Duration) -> bool {
        let Some(session) = self.node_mut(slot).session_mut() else { return false };
        session.heard_at = now;
        let was_stale = std::mem::take(&mut session.is_stale);
        if was_stale {
            self.reconsider(slot);
        }
        was_stale
    }

    pub(super) fn heartbeat(&mut self, slot: Slot, usage: Heartbeat, now_ms: u64) {
        let node = self.node_mut(slot);
        let has_more_room = usage.remaining_bytes > node.usage.remaining_bytes;
        (node.usage, node.drift_bytes, node.heard_at_ms) = (usage, 0, now_ms);
        if has_more_room {
            self.schedule(|agenda| agenda.note_more_room());
        }
    }

    pub(super) fn settle(&mut self, slot: Slot, term: u64) {
        if let Some(session) = self.node_mut(slot).session_mut().filter(|_| term != 0) {
            session.settled_term = term;
        }
    }

    /// Takes in what a node says of one block. `None` means that it does not have it.
    pub(super) fn report(&mut self, slot: Slot, block: Block, condition: Option<Condition>) {
        let replica = condition.map(|condition| Replica { node: slot, block, condition });
        self.set_replica(slot, block.id, replica);
        let Some(session) = self.node_mut(slot).session_mut() else { return };
        session.newest_stamp = session.newest_stamp.max(condition.map(|_| block.stamp));
        match &mut session.unconfirmed {
            Some(unconfirmed) => drop(unconfirmed.remove(block.id.0)),
            None => self.replica_changed(slot, block, condition),
        }
    }

    /// Forgets up to `count` replicas that a full report has left out. False if there were none.
    pub(super) fn drop_unlisted(&mut self, slot: Slot, count: usize) -> bool {
        let mut dropped = RoaringTreemap::new();
        let session = self.node_mut(slot).session_mut();
        if let Some(unlisted) = session.and_then(|session| session.unconfirmed.as_mut()) {
            take(unlisted, count, &mut dropped);
        }
        dropped.iter().for_each(|block| self.set_replica(slot, BlockId(block), None));
        self.schedule(|agenda| agenda.add_all(&dropped));
        !dropped.is_empty()
    }

    /// Ends a full report: the node has nothing but what it listed.
    pub(super) fn finish_report(&mut self, slot: Slot) {
        self.drop_unlisted(slot, usize::MAX);
        let session = self.node_mut(slot).session_mut();
        if session.and_then(|session| session.unconfirmed.take()).is_none() {
            return;
        }
        self.awaited.remove(&slot);
        self.node_mut(slot).drift_bytes = 0;
        self.reconsider(slot);
    }

    /// No node may stop until the open files have been looked at again.
    pub(super) fn doubt_writers(&mut self) {
        self.doubts += 1;
        self.nodes.iter_mut().for_each(|node| node.ledger.writers = Writers::Unknown);
    }

    /// Has every block looked at that a change in the node's presence or duty can bear on.
    fn reconsider(&mut self, slot: Slot) {
        self.doubt_writers();
        self.abandon_jobs(|job| job.involves(slot));
        let Some(repairs) = &mut self.repairs else { return };
        let node = &self.nodes[usize::from(slot.0)];
        let shares_rack = |other: &Node| {
            other.slot != slot && other.is_serving() && other.location.rack == node.location.rack
        };
        repairs.agenda.add_all(&node.blocks);
        // A rack more or less changes what is expected of every block.
        let is_whole_rack = !self.nodes.iter().any(shares_rack);
        let sweep = if is_whole_rack { Sweep::Everything } else { Sweep::Unhealthy };
        repairs.agenda.request(sweep);
        repairs.balancer.start_over();
    }

    /// Marks the nodes that have fallen silent. False if there were none.
    pub(super) fn mark_stale(&mut self, now: Duration) -> bool {
        let mut silent = Vec::new();
        for node in &mut self.nodes {
            let is_silent = |session: &&mut Session| {
                !session.is_stale && now.saturating_sub(session.heard_at) >= STALE_AFTER
            };
            if let Some(session) = node.session_mut().filter(is_silent) {
                session.is_stale = true;
                tracing::warn!(%node, "a DataNode has fallen silent");
                silent.push(node.slot);
            }
        }
        silent.iter().for_each(|slot| self.reconsider(*slot));
        !silent.is_empty()
    }

    /// Gives up the nodes that have been gone for `dead_after`. False if there were none.
    pub(super) fn bury_overdue(&mut self, now: Duration, dead_after: Duration) -> bool {
        let is_overdue = |node: &&Node| match node.presence {
            Presence::Away { .. }
                if node.is_in_maintenance() && !self.awaited.contains(&node.slot) =>
            {
                false
            }
            Presence::Awaited { since } | Presence::Away { since } => {
                now.saturating_sub(since) >= dead_after
            }
            Presence::Connected(_) | Presence::Dead => false,
        };
        let overdue: Vec<Slot> =
            self.nodes.iter().filter(is_overdue).map(|node| node.slot).collect();
        for slot in &overdue {
            tracing::warn!(node = %self.node(*slot), "a DataNode is dead");
            self.bury(*slot);
        }
        !overdue.is_empty()
    }

    fn bury(&mut self, slot: Slot) {
        let node = self.node_mut(slot);
        (node.presence, node.usage) = (Presence::Dead, Heartbeat::default());
        self.awaited.remove(&slot);
        self.reconsider(slot);
        if let Some(repairs) = &mut self.repairs {
            repairs.departed |= &self.nodes[usize::from(slot.0)].blocks;
        }
    }

    /// Takes up to `count` replicas of a dead node out of the map. False if there were none.
    pub(super) fn purge_dead(&mut self, count: usize) -> bool {
        let Some(node) = self.nodes.iter().find(|n| n.is_dead() && !n.blocks.is_empty()) else {
            return false;
        };
        let (slot, blocks) = (node.slot, node.blocks.iter().take(count).collect::<Vec<_>>());
        blocks.into_iter().for_each(|block| self.set_replica(slot, BlockId(block), None));
        true
    }

    pub(super) fn set_replica(&mut self, slot: Slot, block: BlockId, new: Option<Replica>) {
        let old = self.replicas.set(block, slot, new);
        if old == new {
            return;
        }
        let length = |replica: Option<Replica>| replica.map_or(0, |r| r.block.length.cast_signed());
        let corrupt = |replica: Option<Replica>| {
            u64::from(replica.is_some_and(|replica| replica.condition == Condition::Corrupt))
        };
        let node = self.node_mut(slot);
        node.drift_bytes = node.drift_bytes.wrapping_add(length(new)).wrapping_sub(length(old));
        node.corrupt_replicas = node.corrupt_replicas + corrupt(new) - corrupt(old);
        if old.is_none() {
            node.blocks.insert(block.0);
            return;
        }
        node.ledger.proven.remove(block.0);
        node.ledger.suspects.remove(block.0);
        if new.is_none() {
            node.blocks.remove(block.0);
            node.ledger.orphans.remove(block.0);
            node.ledger.needed.remove(block.0);
        }
    }
}
