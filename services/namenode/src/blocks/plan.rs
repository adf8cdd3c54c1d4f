//! What to do about one block.

use rand::Rng;
use rand::seq::IndexedRandom;
use smallvec::SmallVec;

use super::node::Node;
use super::placement::{
    adds_rack, awaits_second_rack, choose, is_at_risk, least_by, most_dispensable, rack_count,
};
use super::replicas::{Condition, Replica, Slot};
use crate::ids::Block;

/// A node reads no more replicas for us at once than this, and takes no more copies. That leaves
/// its disk and link to clients.
pub const MAX_JOBS_PER_NODE: u32 = 8;
/// Files such as a job's jars ask for more replicas than a small cluster has nodes. With this many
/// they hold up no decommission.
const ENOUGH_REPLICAS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Whole,
    /// The cluster has a rack for it that it is not on.
    Misplaced,
    UnderReplicated {
        /// False if every node that is staying has it already.
        replicable: bool,
    },
    Missing {
        unreplicated: bool,
    },
}

/// Why a block's plan cannot be carried out yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The nodes that it needs are busy with other blocks.
    Busy { last_copy: bool },
    /// No node that could take a copy has room for it.
    NoRoom,
    /// Every serving node has it already, or is on a rack that has.
    NoNode,
}

/// Work on one block. There is one job at a time, since each copy makes another source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Copy { source: Slot, target: Slot },
    Verify(Slot),
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub health: Health,
    /// The loss of one more node or rack would leave no replica within reach.
    pub is_at_risk: bool,
    pub task: Option<Task>,
    pub delete: Vec<Replica>,
    pub wait: Option<Wait>,
    /// It waits for something that passes within seconds and that no report announces.
    pub looks_again: bool,
    /// The nodes that are to stop, and may not for this block's sake.
    pub needed: SmallVec<[Slot; 2]>,
    /// A decision still rests on which replicas are proven sound.
    pub keeps_proofs: bool,
}

/// What the leader knows of a block beyond its replicas.
#[derive(Clone, Copy, Default)]
pub struct Circumstances<'a> {
    /// It is being copied or verified, other than for the balancer.
    pub has_job: bool,
    /// A writer is waiting for it to be safe.
    pub is_demanded: bool,
    /// The node that the balancer is moving it from.
    pub moving_from: Option<Slot>,
    /// Each node that a job on it has failed with lately, once for each failure.
    pub failed: &'a [Slot],
    /// The nodes whose replicas are a lost history's, and not to be touched.
    pub orphans: &'a [Slot],
}

pub struct Situation<'a> {
    /// Indexed by slot.
    pub nodes: &'a [Node],
    pub block: Block,
    pub replication: usize,
    pub replicas: &'a [Replica],
    /// The Raft term of the leader that plans.
    pub term: u64,
    pub circumstances: Circumstances<'a>,
}

fn those<'a>(nodes: &[&'a Node], wanted: impl Fn(&Node) -> bool) -> Vec<&'a Node> {
    nodes.iter().copied().filter(|node| wanted(node)).collect()
}

impl<'a> Situation<'a> {
    fn node(&self, replica: &Replica) -> &'a Node {
        &self.nodes[usize::from(replica.node.0)]
    }

    /// The nodes with a good replica, including those that are away.
    fn holders(&self) -> Vec<&'a Node> {
        self.replicas.iter().filter(|r| r.is_good(self.block)).map(|r| self.node(r)).collect()
    }

    /// The nodes that could take a copy if they had room. A copy never overwrites a newer stamp.
    fn vacant(&self) -> impl Iterator<Item = &'a Node> {
        let is_blocked = |node: &Node| {
            let blocks = |r: &Replica| r.is_good(self.block) || r.block.stamp > self.block.stamp;
            self.circumstances.orphans.contains(&node.slot)
                || self.replicas.iter().any(|replica| replica.node == node.slot && blocks(replica))
        };
        self.nodes.iter().filter(move |node| node.is_serving() && !is_blocked(node))
    }

    fn targets(&self) -> impl Iterator<Item = &'a Node> {
        self.vacant().filter(|node| node.has_room_for(self.block.length))
    }

    fn failures(&self, node: &Node) -> usize {
        self.circumstances.failed.iter().filter(|slot| **slot == node.slot).count()
    }

    fn is_proven(&self, node: &Node) -> bool {
        node.ledger.proven.contains(self.block.id.0)
    }

    fn is_suspect(&self, node: &Node) -> bool {
        node.ledger.suspects.contains(self.block.id.0)
    }

    /// Whether the block is synced on two racks, or as near to that as replication and cluster allow.
    pub fn is_safe(&self) -> bool {
        self.is_safe_on(&self.holders())
    }

    /// The same for the replicas that an append or a truncation would keep up to date.
    pub fn is_safe_to_change(&self) -> bool {
        self.is_safe_on(&those(&self.holders(), Node::is_reachable))
    }

    fn is_safe_on(&self, holders: &[&Node]) -> bool {
        let needed = self.replication.min(2);
        // Room that is promised to copies may be promised to this very block.
        let improves = |target: &Node| {
            target.usage.remaining_bytes >= self.block.length
                && (holders.len() < needed || adds_rack(target, holders))
        };
        rack_count(holders) >= needed
            || !(holders.is_empty()
                || self.vacant().any(improves)
                || awaits_second_rack(self.nodes.iter()))
    }

    pub fn plan(&self, random: &mut impl Rng) -> Plan {
        let holders = self.holders();
        if holders.is_empty() {
            // Whatever is left, stale or corrupt, may be all that there is to salvage.
            let remains = self.replicas.iter().map(|replica| self.node(replica));
            return Plan {
                health: Health::Missing { unreplicated: self.replication == 1 },
                needed: remains.filter(|node| node.is_leaving()).map(|node| node.slot).collect(),
                ..Plan::default()
            };
        }
        let (staying, reachable) =
            (those(&holders, Node::is_staying), those(&holders, Node::is_reachable));
        let mut plan = Plan {
            health: self.health(&staying),
            is_at_risk: self.replication > 1 && is_at_risk(&reachable, self.nodes.iter()),
            ..Plan::default()
        };
        let serving = those(&holders, Node::is_serving);
        if let Some(suspect) = reachable.iter().find(|node| self.is_suspect(node)) {
            self.plan_verification(&mut plan, &[suspect]);
        }
        if self.is_exposed(&holders, &reachable, &serving) {
            self.plan_copy(&mut plan, &reachable, &serving, random);
        } else if plan.health != Health::Whole {
            self.plan_copy(&mut plan, &reachable, &staying, random);
        }
        self.plan_releases(&mut plan, &holders, &serving);
        self.plan_deletions(&mut plan, serving);
        plan
    }

    fn health(&self, staying: &[&Node]) -> Health {
        if staying.len() < self.replication {
            let nodes = self.nodes.iter().filter(|node| node.is_staying()).count();
            Health::UnderReplicated { replicable: staying.len() < nodes }
        } else if rack_count(staying) < self.replication
            && self.nodes.iter().any(|node| node.is_staying() && adds_rack(node, staying))
        {
            Health::Misplaced
        } else {
            Health::Whole
        }
    }

    /// Whether it cannot wait for the holders that are away or about to be.
    fn is_exposed(&self, holders: &[&Node], reachable: &[&Node], serving: &[&Node]) -> bool {
        let is_lost = |node: &&Node| !node.is_reachable() && node.is_in_service();
        serving.is_empty()
            || (self.replication > 1 && reachable.len() == 1 && holders.iter().any(is_lost))
            || (self.circumstances.is_demanded
                && !self.is_safe_on(reachable)
                && self.targets().any(|target| reachable.len() < 2 || adds_rack(target, reachable)))
    }

    /// Adds a replica where it best complements those on `beside`.
    fn plan_copy(
        &self,
        plan: &mut Plan,
        sources: &[&Node],
        beside: &[&Node],
        random: &mut impl Rng,
    ) {
        plan.keeps_proofs = !sources.is_empty();
        if self.circumstances.has_job || plan.task.is_some() || sources.is_empty() {
            return;
        }
        let has_enough = beside.len() >= self.replication;
        let helps = |target: &&Node| !has_enough || adds_rack(target, beside);
        let targets = least_by(self.targets().filter(helps), |node| self.failures(node));
        let is_idle = |node: &Node| node.ledger.receiving < MAX_JOBS_PER_NODE;
        let Some(target) = choose(&targets, beside, is_idle, random) else {
            let lacks_room = self.vacant().any(|node| helps(&node));
            plan.wait = Some(if lacks_room { Wait::NoRoom } else { Wait::NoNode });
            plan.keeps_proofs = false;
            return;
        };
        // A copy proves its source sound, which is worth more for a replica that stays.
        let best = least_by(sources.iter().copied(), |node| {
            let is_busy = node.ledger.reading >= MAX_JOBS_PER_NODE;
            (self.failures(node), is_busy, !node.is_in_service(), node.ledger.reading)
        });
        match best.choose(random) {
            Some(source) if is_idle(target) && source.ledger.reading < MAX_JOBS_PER_NODE => {
                plan.task = Some(Task::Copy { source: source.slot, target: target.slot });
            }
            _ => plan.wait = Some(Wait::Busy { last_copy: sources.len() == 1 }),
        }
    }

    fn plan_verification(&self, plan: &mut Plan, candidates: &[&Node]) {
        if self.circumstances.has_job || plan.task.is_some() {
            return;
        }
        match candidates.iter().min_by_key(|node| (self.failures(node), node.ledger.reading)) {
            Some(node) if node.ledger.reading < MAX_JOBS_PER_NODE => {
                plan.task = Some(Task::Verify(node.slot));
            }
            Some(_) if plan.wait.is_some() => plan.looks_again = true,
            Some(_) => plan.wait = Some(Wait::Busy { last_copy: false }),
            None => {}
        }
    }

    /// Whether other replicas can be given up for those on `keepers`. If not, it works towards that.
    ///
    /// A replica can rot unnoticed, so two of the keepers must have been read in full just now.
    fn can_rely_on(&self, plan: &mut Plan, keepers: &[&Node]) -> bool {
        plan.keeps_proofs = true;
        let unproven = those(keepers, |node| !self.is_proven(node));
        if keepers.len() - unproven.len() < keepers.len().min(2) {
            self.plan_verification(plan, &unproven);
            return false;
        }
        self.are_settled(plan, keepers)
    }

    fn are_settled(&self, plan: &mut Plan, keepers: &[&Node]) -> bool {
        let are_settled = keepers.iter().all(|node| node.is_settled(self.term));
        plan.looks_again |= !are_settled;
        are_settled && !keepers.is_empty()
    }

    /// Finds which of the holders that are to stop cannot be spared yet.
    fn plan_releases(&self, plan: &mut Plan, holders: &[&Node], serving: &[&Node]) {
        let resting = those(holders, Node::is_in_maintenance);
        let trusted = those(serving, |node| !self.is_suspect(node));
        if !resting.is_empty() && !self.are_settled(plan, &trusted) {
            plan.needed.extend(resting.iter().map(|node| node.slot));
        }
        let leaving = those(holders, Node::is_leaving);
        if leaving.is_empty() {
            return;
        }
        plan.keeps_proofs = true;
        let nodes = self.nodes.iter().filter(|node| node.is_staying()).count();
        let required = self.replication.min(nodes.max(ENOUGH_REPLICAS));
        // It waits for a second rack, but not for a third that is full or away.
        let is_stalled = matches!(plan.wait, Some(Wait::NoRoom | Wait::NoNode));
        let is_spread = plan.health != Health::Misplaced || (is_stalled && rack_count(serving) > 1);
        let is_replaced = serving.len() + resting.len() >= required
            && is_spread
            && self.can_rely_on(plan, serving);
        if !is_replaced {
            plan.needed.extend(leaving.iter().map(|node| node.slot));
        }
    }

    fn plan_deletions(&self, plan: &mut Plan, mut keepers: Vec<&Node>) {
        // A stale replica is worthless beside two good ones. A corrupt one may still have the
        // only sound copy of some chunk, so it stays until the block is fully replicated.
        let is_spare = |replica: &&Replica| match replica.condition {
            _ if self.circumstances.orphans.contains(&replica.node) => false,
            _ if !self.node(replica).is_live() => false,
            Condition::Corrupt => keepers.len() >= self.replication,
            _ => !replica.is_good(self.block) && keepers.len() >= self.replication.min(2),
        };
        let mut spare: Vec<Replica> = self.replicas.iter().filter(is_spare).copied().collect();
        let unwanted = |node: &Node| {
            let is_moving = self.circumstances.moving_from == Some(node.slot);
            (self.is_suspect(node), is_moving, self.failures(node))
        };
        while keepers.len() > self.replication
            && let Some(index) = most_dispensable(&keepers, unwanted)
        {
            let node = keepers.swap_remove(index).slot;
            spare.push(Replica { node, block: self.block, condition: Condition::Finalized });
        }
        // The end of a job brings the block up again, and until then any replica may be part of it.
        if !spare.is_empty()
            && self.can_rely_on(plan, &keepers)
            && !self.circumstances.has_job
            && plan.task.is_none()
        {
            plan.delete = spare;
        }
    }
}
