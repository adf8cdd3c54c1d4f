//! What a leader keeps in mind, and how it turns its findings into orders.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_control::datanode::{self as wire, Authority, ToDataNode, order::Action, to_data_node};
use rand::Rng;
use roaring::RoaringTreemap;
use smallvec::SmallVec;

use super::agenda::{Agenda, HealthCounts, set_membership};
use super::balance::Balancer;
use super::fleet::Fleet;
use super::jobs::{Jobs, Purpose};
use super::node::Ledger;
use super::plan::{Circumstances, Health, Plan, Situation, Wait};
use super::replicas::{Condition, Replica, Replicas, Slot};
use crate::ids::{Block, BlockId, NodeId};
use crate::namespace::{Expectation, Trace};

#[derive(Default)]
pub(super) struct Repairs {
    pub term: u64,
    /// Every node has reported or been given up, and every block has been put on the agenda.
    pub is_surveyed: bool,
    /// A DataNode has shown this, which is not of our history. No order is given while it stands.
    pub suspicion: Option<Trace>,
    pub agenda: Agenda,
    pub jobs: Jobs,
    pub balancer: Balancer,
    /// The blocks that writers are waiting for.
    pub demanded: RoaringTreemap,
    /// The blocks whose orphans an administrator has given up.
    pub discarding: RoaringTreemap,
    /// The missing blocks whose bytes are all there in longer replicas.
    pub reclaimable: RoaringTreemap,
    /// The blocks that dead nodes held or may have held, until each has been looked at.
    pub departed: RoaringTreemap,
    pub open_blocks_at_risk: u64,
    pub open_blocks_missing: RoaringTreemap,
    pub stranded_files: u64,
}

/// A block's replicas, and what the namespace expected of them a moment later.
///
/// In that order, a replica is never newer than the expectation that it is judged by.
pub struct Finding {
    pub block: BlockId,
    pub replicas: Replicas,
    pub expectation: Expectation,
    /// The nodes whose replicas have a stamp that this history never gave out.
    pub orphans: SmallVec<[Slot; 4]>,
}

pub fn version(block: Block) -> wire::BlockVersion {
    wire::BlockVersion { block_id: block.id.0, stamp: block.stamp.0, length: block.length }
}

impl Fleet {
    pub(super) fn begin_leading(&mut self, term: u64) {
        self.end_leading();
        self.repairs = Some(Repairs { term, ..Repairs::default() });
    }

    pub fn end_leading(&mut self) {
        self.repairs = None;
        self.nodes.iter_mut().for_each(|node| node.ledger = Ledger::default());
    }

    /// Puts the `recorded` blocks and all that any node holds on the agenda.
    pub(super) fn survey(&mut self, mut recorded: RoaringTreemap) {
        let Some(repairs) = &mut self.repairs else { return };
        self.nodes.iter().for_each(|node| recorded |= &node.blocks);
        repairs.agenda.add_all(&recorded);
        (repairs.departed, repairs.is_surveyed) = (recorded, true);
    }

    pub fn is_surveyed(&self) -> bool {
        self.repairs.as_ref().is_some_and(|repairs| repairs.is_surveyed)
    }

    pub fn health(&self) -> HealthCounts {
        let Some(repairs) = &self.repairs else { return HealthCounts::default() };
        let counts = repairs.agenda.counts();
        let at_risk = counts.at_risk + repairs.open_blocks_at_risk;
        let missing = repairs.agenda.missing.union_len(&repairs.open_blocks_missing);
        HealthCounts { missing, at_risk, stranded_files: repairs.stranded_files, ..counts }
    }

    pub fn missing_blocks(&self) -> RoaringTreemap {
        let missing = |repairs: &Repairs| &repairs.agenda.missing | &repairs.open_blocks_missing;
        self.repairs.as_ref().map(missing).unwrap_or_default()
    }

    pub fn reclaimable_blocks(&self) -> RoaringTreemap {
        self.repairs.as_ref().map(|repairs| repairs.reclaimable.clone()).unwrap_or_default()
    }

    pub fn orphaned_replicas(&self) -> u64 {
        self.nodes.iter().map(|node| node.ledger.orphans.len()).sum()
    }

    pub(super) fn discard_orphans(&mut self) -> Option<u64> {
        let repairs = self.repairs.as_mut().filter(|r| r.is_surveyed && r.departed.is_empty())?;
        self.nodes.iter().for_each(|node| repairs.discarding |= &node.ledger.orphans);
        repairs.agenda.add_all(&repairs.discarding);
        Some(self.orphaned_replicas())
    }

    /// Does nothing unless this NameNode leads.
    pub(super) fn schedule(&mut self, change: impl FnOnce(&mut Agenda)) {
        if let Some(repairs) = &mut self.repairs {
            change(&mut repairs.agenda);
        }
    }

    /// Has the block made safe without waiting for any node to come back.
    pub(super) fn demand(&mut self, block: BlockId) {
        if let Some(repairs) = &mut self.repairs {
            repairs.demanded.insert(block.0);
            repairs.agenda.add_urgent(block);
        }
    }

    /// A reader says that a replica failed its checksums. The fault may as well be in the reader or
    /// the network, so the replica is only avoided until its node has verified it.
    pub(super) fn suspect(&mut self, node: &NodeId, block: BlockId) {
        let Some(node) = self.find(node).filter(|node| node.blocks.contains(block.0)) else {
            return;
        };
        tracing::warn!(block = block.0, %node, "a reader calls a replica corrupt");
        let ledger = &mut self.node_mut(node.slot).ledger;
        ledger.suspects.insert(block.0);
        ledger.proven.remove(block.0);
        self.schedule(|agenda| agenda.add_urgent(block));
    }

    pub fn is_safe(&self, block: Block, replication: u16) -> bool {
        self.situation(block, replication, &self.replicas(block.id), &[]).is_safe()
    }

    pub fn is_safe_to_change(&self, block: Block, replication: u16) -> bool {
        self.situation(block, replication, &self.replicas(block.id), &[]).is_safe_to_change()
    }

    fn situation<'a>(
        &'a self,
        block: Block,
        replication: u16,
        replicas: &'a [Replica],
        orphans: &'a [Slot],
    ) -> Situation<'a> {
        let circumstances = self.repairs.as_ref().map(|repairs| Circumstances {
            has_job: repairs.jobs.is_repairing(block.id),
            is_demanded: repairs.demanded.contains(block.id.0),
            moving_from: repairs.balancer.moving_from(block.id),
            failed: repairs.jobs.failed(block.id),
            orphans,
        });
        Situation {
            nodes: &self.nodes,
            block,
            replication: replication.into(),
            replicas,
            term: self.repairs.as_ref().map_or(u64::MAX, |repairs| repairs.term),
            circumstances: circumstances.unwrap_or_default(),
        }
    }

    /// `authority` as it is put to one node.
    pub(super) fn authority_over(&self, slot: Slot, authority: &Authority) -> Authority {
        Authority { vetted: self.node(slot).ledger.vetted, ..authority.clone() }
    }

    /// False if the node is not connected or is far behind with its orders.
    pub(super) fn order(&self, slot: Slot, authority: &Authority, action: Action) -> bool {
        let authority = Some(self.authority_over(slot, authority));
        let order = wire::Order { authority, action: Some(action) };
        let message = ToDataNode { message: Some(to_data_node::Message::Order(order)) };
        self.node(slot)
            .session()
            .is_some_and(|session| session.outbox.try_send(Ok(message)).is_ok())
    }

    pub(super) fn has_due_work(&self) -> bool {
        self.repairs.as_ref().is_some_and(|repairs| repairs.agenda.has_due())
    }

    /// Before the survey blocks only seem to be short of replicas, so none but the urgent come up.
    pub(super) fn next_batch(&mut self, count: usize) -> Vec<(BlockId, Replicas)> {
        let Some(repairs) = &mut self.repairs else { return Vec::new() };
        repairs.agenda.sweep(self.nodes.iter().map(|node| &node.blocks));
        let blocks = repairs.agenda.next_batch(count, !repairs.is_surveyed).into_iter();
        blocks.map(|block| (block, self.replicas(block))).collect()
    }

    /// Without `authority`, it only takes note.
    pub(super) fn act_on(
        &mut self,
        findings: Vec<Finding>,
        authority: Option<&Authority>,
        now: Duration,
        random: &mut impl Rng,
    ) {
        let mut deletions: BTreeMap<Slot, Vec<Replica>> = BTreeMap::new();
        for finding in findings {
            if finding.replicas != self.replicas(finding.block) {
                self.schedule(|agenda| agenda.add_urgent(finding.block));
                continue;
            }
            let plan = self.plan(&finding, random);
            self.take_note(&finding, &plan);
            let Some(authority) = authority else { continue };
            if let (Some(task), Expectation::Settled { block, .. }) =
                (plan.task, finding.expectation)
            {
                self.start_job(block, task, Purpose::Repair, authority, now);
            }
            // A node that has not reported yet may have proof that this namespace is rolled back.
            if self.is_surveyed() {
                for replica in plan.delete {
                    deletions.entry(replica.node).or_default().push(replica);
                }
            }
        }
        if let Some(authority) = authority {
            deletions.iter().for_each(|(slot, replicas)| self.delete(*slot, replicas, authority));
        }
    }

    fn plan(&self, finding: &Finding, random: &mut impl Rng) -> Plan {
        let Finding { block: id, replicas, expectation, orphans } = finding;
        let discards = self.repairs.as_ref().is_some_and(|r| r.discarding.contains(id.0));
        let kept = if discards { &[] } else { &orphans[..] };
        let deleting = |is_doomed: &dyn Fn(&Slot) -> bool| Plan {
            delete: replicas.iter().filter(|replica| is_doomed(&replica.node)).copied().collect(),
            ..Plan::default()
        };
        let mut plan = match *expectation {
            Expectation::Settled { block, replication } => {
                self.situation(block, replication, replicas, kept).plan(random)
            }
            Expectation::Freed => deleting(&|node| !kept.contains(node)),
            Expectation::Unknown if discards => deleting(&|node| orphans.contains(node)),
            Expectation::Changing | Expectation::Unknown => Plan::default(),
        };
        plan.needed.extend(orphans.iter().copied().filter(|slot| self.node(*slot).is_leaving()));
        plan
    }

    fn take_note(&mut self, finding: &Finding, plan: &Plan) {
        let Some(repairs) = &mut self.repairs else { return };
        let id = finding.block;
        let is_settled = matches!(finding.expectation, Expectation::Settled { .. });
        let is_under_way = plan.task.is_some() || repairs.jobs.has(id);
        let is_pending =
            is_under_way || plan.looks_again || matches!(plan.wait, Some(Wait::Busy { .. }));
        for replica in &finding.replicas {
            let ledger = &mut self.nodes[usize::from(replica.node.0)].ledger;
            set_membership(&mut ledger.orphans, id, finding.orphans.contains(&replica.node));
            set_membership(&mut ledger.needed, id, plan.needed.contains(&replica.node));
            if !plan.keeps_proofs || !plan.delete.is_empty() {
                ledger.proven.remove(id.0);
            }
            if !is_settled {
                ledger.suspects.remove(id.0);
            }
        }
        let is_extended = |replica: &Replica| match finding.expectation {
            Expectation::Settled { block, .. } => replica.extends(block),
            _ => false,
        };
        let is_missing = matches!(plan.health, Health::Missing { .. });
        let is_reclaimable = is_missing && finding.replicas.iter().any(is_extended);
        set_membership(&mut repairs.reclaimable, id, is_reclaimable);
        repairs.agenda.record(id, plan);
        repairs.departed.remove(id.0);
        if !is_pending {
            repairs.demanded.remove(id.0);
            repairs.discarding.remove(id.0);
            repairs.jobs.forgive(id);
            repairs.balancer.finish_move(id, &plan.delete);
        }
    }

    fn delete(&mut self, slot: Slot, replicas: &[Replica], authority: &Authority) {
        if !self.node(slot).is_live() {
            // The end of its next full report brings these blocks up again.
            return;
        }
        let blocks = replicas.iter().map(|replica| version(replica.block)).collect();
        let is_ordered = self.order(slot, authority, Action::Delete(wire::Delete { blocks }));
        for id in replicas.iter().map(|replica| replica.block.id) {
            match is_ordered {
                // Forgotten now, so that it is never counted on when another is deleted.
                true => self.set_replica(slot, id, None),
                false => self.schedule(|agenda| agenda.retry_soon(id)),
            }
        }
    }

    pub(super) fn replica_changed(
        &mut self,
        slot: Slot,
        block: Block,
        condition: Option<Condition>,
    ) {
        let is_urgent = match condition {
            Some(Condition::Finalized) => self.copy_arrived(slot, block),
            Some(Condition::Corrupt) => true,
            Some(Condition::Unfinished) | None => false,
        };
        match is_urgent {
            true => self.schedule(|agenda| agenda.add_urgent(block.id)),
            false => self.note_change(block.id),
        }
    }

    /// Has the block looked at soon. A node may not stop until then, so for such a node it is at once.
    pub(super) fn note_change(&mut self, block: BlockId) {
        match self.replicas(block).iter().all(|r| self.node(r.node).is_in_service()) {
            true => self.schedule(|agenda| agenda.add_soon(block)),
            false => self.schedule(|agenda| agenda.add_urgent(block)),
        }
    }
}
