//! Evens out how full the nodes are.
//!
//! A move is a copy, after which the block has a replica to spare and the plan deletes it, so a
//! block never has fewer copies or racks than before. Each move leaves its source at least as full
//! as its target. The spread therefore only shrinks, and no block ever moves back.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_control::datanode::Authority;
use roaring::RoaringTreemap;

use super::fleet::Fleet;
use super::jobs::Purpose;
use super::node::Node;
use super::placement::{crowding, least_by, most_dispensable};
use super::plan::Task;
use super::replicas::{Replica, Slot};
use super::settings::Settings;
use crate::ids::{Block, BlockId};

/// No move starts from or to a node with this many jobs, which leaves half of its share to repairs.
const MAX_MOVES_PER_NODE: u32 = 4;
/// Bounds how long one step holds the fleet.
const BLOCKS_PER_STEP: usize = 2048;
/// A node none of whose blocks could move is looked at again after this many ticks.
const TICKS_PER_FRESH_LOOK: u64 = 300;
/// How long one request for a pass holds.
const PASS: Duration = Duration::from_secs(10);

/// How far a node's used share may be from the cluster's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold(f64);

impl Threshold {
    pub fn of_points(points: f64) -> Result<Self, &'static str> {
        let is_valid = points > 0.0 && points <= 100.0;
        is_valid.then_some(Self(points / 100.0)).ok_or("it must be above 0 and at most 100")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BalanceProgress {
    pub bytes_left: u64,
    pub bytes_moving: u64,
    pub bytes_moved: u64,
    /// Every node that should give has been looked at, and none of its blocks can move.
    pub is_stuck: bool,
}

#[derive(Clone, Copy)]
struct Move {
    from: Slot,
    bytes: u64,
}

/// How far the look through one node's blocks has come.
#[derive(Clone, Copy, Default)]
struct Scan {
    next_block: u64,
    /// How many blocks in a row could not move.
    refusals: u64,
}

#[derive(Default)]
pub(super) struct Balancer {
    moves: BTreeMap<BlockId, Move>,
    scans: BTreeMap<Slot, Scan>,
    /// What an administrator asked for, and until when.
    pass: Option<(Threshold, Duration)>,
    is_resting: bool,
    ticks: u64,
    bytes_moved: u64,
}

impl Balancer {
    pub fn moving_from(&self, block: BlockId) -> Option<Slot> {
        self.moves.get(&block).map(|moving| moving.from)
    }

    /// Ends the block's move, if it has one, now that the plan has had its say.
    pub fn finish_move(&mut self, block: BlockId, deleted: &[Replica]) {
        if let Some(Move { from, bytes }) = self.moves.remove(&block)
            && deleted.iter().any(|replica| replica.node == from)
        {
            self.bytes_moved = self.bytes_moved.saturating_add(bytes);
        }
    }

    /// Resting keeps moves that fail at once from being tried as fast as they fail.
    pub fn abandon_move(&mut self, block: BlockId) {
        self.is_resting |= self.moves.remove(&block).is_some();
    }

    /// Blocks that could not move may be able to now.
    pub fn start_over(&mut self) {
        self.scans.values_mut().for_each(|scan| scan.refusals = 0);
    }

    pub fn tick(&mut self) {
        (self.ticks, self.is_resting) = (self.ticks + 1, false);
        if self.ticks.is_multiple_of(TICKS_PER_FRESH_LOOK) {
            self.start_over();
        }
    }

    fn pass(&self, now: Duration) -> Option<Threshold> {
        self.pass.filter(|(_, until)| now < *until).map(|(threshold, _)| threshold)
    }

    fn is_exhausted(&self, node: &Node) -> bool {
        self.scans.get(&node.slot).map_or(0, |scan| scan.refusals) >= node.blocks.len()
    }
}

/// A serving node as it will be once the moves under way have ended.
#[derive(Clone, Copy)]
struct Load<'a> {
    node: &'a Node,
    bytes: f64,
    capacity: f64,
}

impl Load<'_> {
    fn share_with(self, more_bytes: f64) -> f64 {
        (self.bytes + more_bytes) / self.capacity
    }

    fn share(self) -> f64 {
        self.share_with(0.0)
    }
}

/// The serving nodes, the emptiest first.
struct Loads<'a> {
    loads: Vec<Load<'a>>,
    mean: f64,
    threshold: f64,
}

impl<'a> Loads<'a> {
    fn new(nodes: &'a [Node], outgoing: &BTreeMap<Slot, u64>, threshold: Threshold) -> Self {
        let load = |node: &'a Node| {
            let outgoing = outgoing.get(&node.slot).copied().unwrap_or(0);
            let bytes = node.expected_bytes().saturating_sub(outgoing) as f64;
            Load { node, bytes, capacity: node.usage.capacity_bytes as f64 }
        };
        let serving = nodes.iter().filter(|n| n.is_serving() && n.usage.capacity_bytes > 0);
        let mut loads: Vec<Load> = serving.map(load).collect();
        loads.sort_by(|a, b| a.share().total_cmp(&b.share()));
        let total = |part: fn(&Load) -> f64| loads.iter().map(part).sum::<f64>();
        let mean = total(|load| load.bytes) / total(|load| load.capacity).max(1.0);
        Self { loads, mean, threshold: threshold.0 }
    }

    fn bytes_beyond_threshold(&self) -> u64 {
        let beyond = |sign: f64| {
            let excess =
                |load: &Load| (sign * (load.share() - self.mean) - self.threshold).max(0.0);
            self.loads.iter().map(|load| excess(load) * load.capacity).sum::<f64>()
        };
        beyond(1.0).max(beyond(-1.0)).ceil() as u64
    }

    /// The nodes that should take blocks from `source`, the emptiest first.
    fn takers(&self, source: Load) -> impl Iterator<Item = Load<'a>> {
        let is_too_full = source.share() > self.mean + self.threshold;
        let (share, too_empty) = (source.share(), self.mean - self.threshold);
        self.loads.iter().copied().take_while(move |target| {
            (is_too_full || target.share() < too_empty) && share - target.share() > self.threshold
        })
    }

    /// The nodes that should give blocks, the fullest first.
    fn givers(&self) -> impl Iterator<Item = Load<'a>> {
        self.loads.iter().rev().copied().filter(|source| self.takers(*source).next().is_some())
    }
}

/// Whether the block can go from `source` to `target` and be spread as well as before.
fn can_move(block: Block, holders: &[&Node], source: Load, target: Load) -> bool {
    let bytes = block.length as f64;
    let others: Vec<&Node> =
        holders.iter().copied().filter(|node| node.slot != source.node.slot).collect();
    let with_target = [holders, &[target.node]].concat();
    let dropped = most_dispensable(&with_target, |node| node.slot == source.node.slot);
    !target.node.blocks.contains(block.id.0)
        && target.node.has_room_for(block.length)
        && source.share_with(-bytes) >= target.share_with(bytes)
        && crowding(target.node, &others) <= crowding(source.node, &others)
        && dropped.is_some_and(|index| with_target[index].slot == source.node.slot)
}

/// The ids from `from` on, and then those before it.
fn starting_at(blocks: &RoaringTreemap, from: u64) -> impl Iterator<Item = u64> {
    let mut later = blocks.iter();
    later.advance_to(from);
    later.chain(blocks.iter().take_while(move |id| *id < from))
}

enum Outlook {
    Start(Block, Task),
    /// It can move once its nodes are less busy, or once it has been looked at.
    Later,
    Never,
}

impl Fleet {
    pub(super) fn request_pass(&mut self, threshold: Threshold, now: Duration) {
        let Some(repairs) = &mut self.repairs else { return };
        if repairs.balancer.pass(now) != Some(threshold) {
            repairs.balancer.start_over();
        }
        repairs.balancer.pass = Some((threshold, now + PASS));
    }

    fn loads(&self, balancer: &Balancer, threshold: Threshold) -> Loads<'_> {
        let mut outgoing = BTreeMap::<Slot, u64>::new();
        for Move { from, bytes } in balancer.moves.values() {
            let total = outgoing.entry(*from).or_default();
            *total = total.saturating_add(*bytes);
        }
        Loads::new(&self.nodes, &outgoing, threshold)
    }

    pub fn balance_progress(&self, threshold: Threshold) -> BalanceProgress {
        let Some(repairs) = &self.repairs else { return BalanceProgress::default() };
        let balancer = &repairs.balancer;
        let loads = self.loads(balancer, threshold);
        let bytes_moving = balancer.moves.values().map(|m| m.bytes).fold(0, u64::saturating_add);
        let unplanned = loads.bytes_beyond_threshold();
        BalanceProgress {
            bytes_left: unplanned.saturating_add(bytes_moving),
            bytes_moving,
            bytes_moved: balancer.bytes_moved,
            is_stuck: unplanned > 0
                && balancer.moves.is_empty()
                && loads.givers().all(|source| balancer.is_exhausted(source.node)),
        }
    }

    /// Starts as many moves as the nodes have time for, unless there are repairs to do.
    pub(super) fn balance(&mut self, settings: &Settings, authority: &Authority, now: Duration) {
        let Some(repairs) = &self.repairs else { return };
        let standing = settings.balances_by_itself.then_some(settings.balance_threshold);
        let thresholds = repairs.balancer.pass(now).into_iter().chain(standing);
        let Some(threshold) = thresholds.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        if !repairs.is_surveyed
            || repairs.balancer.is_resting
            || repairs.agenda.has_waiting()
            || repairs.jobs.is_copying_for_repair()
        {
            return;
        }
        let mut budget = BLOCKS_PER_STEP;
        while let Some((from, block, task)) = self.next_move(threshold, &mut budget)
            && self.start_job(block, task, Purpose::Balance, authority, now)
            && let Some(repairs) = &mut self.repairs
        {
            repairs.balancer.moves.insert(block.id, Move { from, bytes: block.length });
        }
    }

    fn next_move(
        &mut self,
        threshold: Threshold,
        budget: &mut usize,
    ) -> Option<(Slot, Block, Task)> {
        let balancer = &self.repairs.as_ref()?.balancer;
        let loads = self.loads(balancer, threshold);
        let (mut scans, mut found) = (Vec::new(), None);
        for source in loads.givers().filter(|source| !balancer.is_exhausted(source.node)) {
            let from = source.node.slot;
            let mut scan = balancer.scans.get(&from).copied().unwrap_or_default();
            for id in starting_at(&source.node.blocks, scan.next_block).take(*budget) {
                *budget -= 1;
                scan.next_block = id.wrapping_add(1);
                match self.outlook(BlockId(id), source, &loads) {
                    Outlook::Never => scan.refusals += 1,
                    Outlook::Later => {
                        scan.refusals = 0;
                        break;
                    }
                    Outlook::Start(block, task) => {
                        (scan.refusals, found) = (0, Some((from, block, task)));
                        break;
                    }
                }
            }
            scans.push((from, scan));
            if found.is_some() {
                break;
            }
        }
        self.repairs.as_mut()?.balancer.scans.extend(scans);
        found
    }

    fn outlook(&self, id: BlockId, source: Load, loads: &Loads) -> Outlook {
        let (Some(repairs), replicas) = (&self.repairs, self.replicas(id)) else {
            return Outlook::Never;
        };
        let Some(block) = replicas.first().map(|replica| replica.block) else {
            return Outlook::Never;
        };
        let holders: Vec<&Node> = replicas.iter().map(|replica| self.node(replica.node)).collect();
        let is_ordinary = replicas.iter().all(|replica| replica.is_good(block))
            && holders.iter().all(|node| node.is_serving() && !node.ledger.orphans.contains(id.0))
            && !repairs.jobs.has(id)
            && !repairs.balancer.moves.contains_key(&id);
        let fits = |target: &Load| is_ordinary && can_move(block, &holders, source, *target);
        let mut targets = loads.takers(source).filter(fits).peekable();
        if targets.peek().is_none() {
            return Outlook::Never;
        }
        if repairs.agenda.is_unjudged(id) {
            return Outlook::Later;
        }
        if !repairs.agenda.is_at_rest(id) {
            return Outlook::Never;
        }
        // A copy proves its source sound, which is worth more for a replica that stays.
        let idle = holders.iter().copied().filter(|node| node.ledger.reading < MAX_MOVES_PER_NODE);
        let readers = least_by(idle, |node| (node.slot == source.node.slot, node.ledger.reading));
        let target = targets.find(|target| target.node.ledger.receiving < MAX_MOVES_PER_NODE);
        match readers.first().zip(target) {
            Some((reader, target)) => {
                Outlook::Start(block, Task::Copy { source: reader.slot, target: target.node.slot })
            }
            None => Outlook::Later,
        }
    }
}
