//! A leader's decisions against DataNodes that are only a few tables.

mod balance;
mod duties;
mod repair;
mod salvage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_control::datanode::order::Action;
use howdah_control::datanode::to_data_node::Message;
use howdah_control::datanode::{Authority, BlockVersion, Heartbeat, ToDataNode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::mpsc;

use super::agenda::HealthCounts;
use super::fleet::Ticket;
use super::node::{Session, Writers};
use super::plan::MAX_JOBS_PER_NODE;
use super::repair::Finding;
use super::replicas::Slot;
use super::{Condition, Fleet, Node, Settings, Threshold, placement};
use crate::ids::{Block, BlockId, NodeId, Stamp};
use crate::namespace::{Duty, Expectation, Location, Member};

const BLOCK: Block = Block { id: BlockId(1), stamp: Stamp(11), length: 100 };
const STALE: Block = Block { stamp: Stamp(9), ..BLOCK };
/// The lab's namespace never gave out stamps from this one on.
const LOST_STAMP: Stamp = Stamp(101);
const CAPACITY: u64 = 10_000;
const DEAD_AFTER: Duration = Duration::from_secs(30);
const MAINTENANCE: Duty = Duty::Maintenance { ends_ms: 0 };

/// How many orders of each kind were given.
#[derive(Debug, Default, PartialEq)]
struct Work {
    copies: usize,
    deletions: usize,
    verifications: usize,
}

struct Lab {
    fleet: Fleet,
    inboxes: Vec<mpsc::Receiver<Result<ToDataNode, tonic::Status>>>,
    namespace: BTreeMap<BlockId, Expectation>,
    /// The replicas that would fail their checksums if anyone read them.
    rotten: BTreeSet<(u16, BlockId)>,
    /// The nodes with which every copy fails.
    broken: BTreeSet<u16>,
    capacities: Vec<u64>,
    settings: Settings,
    term: u64,
    random: StdRng,
}

fn block(number: u64) -> Block {
    Block { id: BlockId(number), ..BLOCK }
}

fn ordered(version: BlockVersion) -> Block {
    Block { id: BlockId(version.block_id), stamp: Stamp(version.stamp), length: version.length }
}

impl Lab {
    /// One node for each letter, on the rack of that name.
    fn new(racks: &str) -> Self {
        let settings = Settings::from_conf(&Default::default()).unwrap();
        let mut lab = Self {
            fleet: Fleet::default(),
            inboxes: racks.chars().map(|_| mpsc::channel(1).1).collect(),
            namespace: BTreeMap::new(),
            rotten: BTreeSet::new(),
            broken: BTreeSet::new(),
            capacities: vec![CAPACITY; racks.len()],
            settings: Settings { balances_by_itself: false, ..settings },
            term: 1,
            random: StdRng::seed_from_u64(1),
        };
        lab.fleet.begin_leading(1);
        for (index, rack) in racks.chars().enumerate() {
            let slot = lab.fleet.enrol(&NodeId::from(&*index.to_string()), Duration::ZERO).unwrap();
            lab.fleet.node_mut(slot).location =
                Location { rack: rack.into(), machine: index.to_string(), ..Location::default() };
            lab.connect(slot.0);
            lab.assign(slot.0, Duty::InService);
        }
        lab.fleet.survey(Default::default());
        lab.heartbeats();
        lab
    }

    /// Opens a session, in which the node reports what it was last known to have.
    fn connect(&mut self, node: u16) {
        let (slot, (outbox, inbox)) = (Slot(node), mpsc::channel(1024));
        self.inboxes[usize::from(node)] = inbox;
        let (location, blocks) =
            (self.fleet.node(slot).location.clone(), self.fleet.node(slot).blocks.clone());
        self.fleet.connect(slot, location, Session::new(0, outbox, Duration::ZERO));
        for replica in
            blocks.iter().flat_map(|id| self.fleet.replicas(BlockId(id))).collect::<Vec<_>>()
        {
            if replica.node == slot {
                self.fleet.report(slot, replica.block, Some(replica.condition));
            }
        }
        self.fleet.finish_report(slot);
    }

    fn disconnect(&mut self, node: u16) {
        self.fleet.disconnect(Ticket { slot: Slot(node), session: 0 }, Duration::ZERO);
    }

    fn assign(&mut self, node: u16, duty: Duty) {
        let Node { id, location, .. } = self.fleet.node(Slot(node));
        let member = Member { id: id.clone(), location: location.clone(), is_dead: false, duty };
        self.fleet.set_member(Slot(node), Some(member));
    }

    fn used_bytes(&self, node: u16) -> u64 {
        let blocks = self.fleet.node(Slot(node)).blocks.iter();
        let replicas = blocks.flat_map(|id| self.fleet.replicas(BlockId(id)));
        replicas.filter(|replica| replica.node.0 == node).map(|replica| replica.block.length).sum()
    }

    fn heartbeats(&mut self) {
        for (node, capacity_bytes) in (0..).zip(self.capacities.clone()) {
            let used_bytes = self.used_bytes(node);
            let remaining_bytes = capacity_bytes.saturating_sub(used_bytes);
            let usage =
                Heartbeat { capacity_bytes, used_bytes, remaining_bytes, ..Default::default() };
            self.fleet.heartbeat(Slot(node), usage, 0);
            self.fleet.settle(Slot(node), self.term);
            self.fleet.node_mut(Slot(node)).ledger.writers = Writers::None;
        }
    }

    fn give(&mut self, nodes: &[u16], block: Block, condition: Condition) {
        nodes.iter().for_each(|node| self.fleet.report(Slot(*node), block, Some(condition)));
    }

    /// Puts a block in the namespace, with good replicas on `nodes`.
    fn store(&mut self, block: Block, replication: u16, nodes: &[u16]) {
        self.expect(block.id, Expectation::Settled { block, replication });
        self.give(nodes, block, Condition::Finalized);
    }

    fn expect(&mut self, block: BlockId, expectation: Expectation) {
        self.namespace.insert(block, expectation);
        self.fleet.note_change(block);
    }

    fn holders(&self, block: Block) -> BTreeSet<u16> {
        self.fleet.holders(block).map(|node| node.slot.0).collect()
    }

    fn racks(&self, block: Block) -> usize {
        placement::rack_count(&self.fleet.holders(block).collect::<Vec<_>>())
    }

    /// Why the node may not stop.
    fn waiting_for(&self, node: u16) -> Option<String> {
        self.fleet.release(self.fleet.node(Slot(node)), Duration::ZERO).unwrap().waiting_for
    }

    /// One second: the leader looks at what is due, and the nodes obey.
    fn step(&mut self, work: &mut Work) {
        self.heartbeats();
        self.fleet.tick_repairs(Duration::ZERO);
        let finding = |(block, replicas): (BlockId, super::replicas::Replicas)| Finding {
            block,
            expectation: self.namespace.get(&block).copied().unwrap_or(Expectation::Unknown),
            orphans: replicas
                .iter()
                .filter(|r| r.block.stamp >= LOST_STAMP)
                .map(|r| r.node)
                .collect(),
            replicas,
        };
        let findings = self.fleet.next_batch(usize::MAX).into_iter().map(finding).collect();
        let authority = Authority::default();
        self.fleet.act_on(findings, Some(&authority), Duration::ZERO, &mut self.random);
        self.fleet.balance(&self.settings, &authority, Duration::ZERO);
        for Node { ledger, .. } in self.fleet.nodes() {
            assert!(ledger.reading.max(ledger.receiving) <= MAX_JOBS_PER_NODE);
        }
        for node in 0..self.inboxes.len() {
            while let Ok(Ok(ToDataNode { message: Some(Message::Order(order)) })) =
                self.inboxes[node].try_recv()
            {
                self.obey(node as u16, order.action.unwrap(), work);
            }
        }
    }

    fn run_for(&mut self, steps: usize) -> Work {
        let mut work = Work::default();
        (0..steps).for_each(|_| self.step(&mut work));
        work
    }

    /// Runs until the leader has given no order for a while.
    fn run(&mut self) -> Work {
        self.run_checking(|_| ())
    }

    fn run_checking(&mut self, mut check: impl FnMut(&Self)) -> Work {
        let (mut work, mut quiet_steps) = (Work::default(), 0);
        for _ in 0..1000 {
            let before = work.copies + work.deletions + work.verifications;
            self.step(&mut work);
            check(self);
            let is_quiet = before == work.copies + work.deletions + work.verifications;
            quiet_steps = if is_quiet { quiet_steps + 1 } else { 0 };
            if quiet_steps == 4 {
                return work;
            }
        }
        panic!("the leader never came to rest: {work:?}");
    }

    fn obey(&mut self, node: u16, action: Action, work: &mut Work) {
        match action {
            Action::Copy(copy) => {
                work.copies += 1;
                let (block, target) =
                    (ordered(copy.block.unwrap()), copy.target_uuid.parse().unwrap());
                if self.broken.contains(&node)
                    || self.broken.contains(&target)
                    || !self.read(node, block)
                {
                    return self.fleet.copy_failed(Slot(node), block.id);
                }
                self.rotten.remove(&(target, block.id));
                self.give(&[target], block, Condition::Finalized);
            }
            Action::Verify(verify) => {
                work.verifications += 1;
                let block = ordered(verify.block.unwrap());
                let is_sound = self.read(node, block);
                self.fleet.verified(Slot(node), block, is_sound);
            }
            Action::Delete(delete) => work.deletions += delete.blocks.len(),
            other => panic!("{other:?}"),
        }
    }

    /// False, and reported corrupt, if the replica has rotted.
    fn read(&mut self, node: u16, block: Block) -> bool {
        let is_rotten = self.rotten.contains(&(node, block.id));
        if is_rotten {
            self.give(&[node], block, Condition::Corrupt);
        }
        !is_rotten
    }

    fn sound_holders(&self, block: Block) -> Vec<u16> {
        self.holders(block).into_iter().filter(|n| !self.rotten.contains(&(*n, block.id))).collect()
    }
}

fn random_racks(random: &mut StdRng, nodes: std::ops::Range<usize>) -> String {
    (0..random.random_range(nodes)).map(|_| random.random_range('a'..='d')).collect()
}

/// Up to `count` of the first `nodes` nodes, and at least one.
fn random_nodes(random: &mut StdRng, nodes: usize, count: usize) -> Vec<u16> {
    let chosen = rand::seq::index::sample(random, nodes, count.clamp(1, nodes));
    chosen.into_iter().map(|node| node as u16).collect()
}
