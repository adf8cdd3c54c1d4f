//! Whether a node that is to stop may do so, and if not, why.

use std::time::Duration;

use super::fleet::Fleet;
use super::node::{Node, Writers};
use super::placement::is_at_risk;
use super::repair::Repairs;
use super::replicas::Condition;
use crate::ids::{BlockId, NodeId};
use crate::namespace::Duty;

/// How far a node is with its duty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub blocks_left: u64,
    /// `None` once it may stop.
    pub waiting_for: Option<String>,
}

impl Release {
    pub fn is_granted(&self) -> bool {
        self.waiting_for.is_none()
    }
}

/// What an open block means for a node of its pipeline that is to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The writer can go on without the node.
    None,
    /// The node waits for the writer to finish the block.
    Wait,
    /// The node has waited long enough, and has the only copy. The file must be closed first.
    Close,
}

/// `others` are the serving nodes of the pipeline. Only a block that is finished can be copied.
pub fn hold(duty: Duty, replication: u16, others: usize, is_overdue: bool) -> Hold {
    let wanted = if duty == Duty::Decommission { usize::from(replication).min(2) } else { 1 };
    match (others, is_overdue) {
        _ if others >= wanted => Hold::None,
        (_, false) => Hold::Wait,
        (0, true) => Hold::Close,
        (_, true) => Hold::None,
    }
}

/// `count` and the noun, as in "1 block" and "2 blocks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Fleet {
    /// `None` for a node that is in service.
    pub fn release(&self, node: &Node, writer_patience: Duration) -> Option<Release> {
        if node.is_in_service() {
            return None;
        }
        let unknown = |reason: &str| {
            Some(Release { blocks_left: node.blocks.len(), waiting_for: Some(reason.to_owned()) })
        };
        let Some(repairs) = &self.repairs else {
            return unknown("only the active NameNode can tell");
        };
        if !repairs.is_surveyed || (node.session().is_some() && !node.is_live()) {
            return unknown("DataNodes have yet to report their blocks to the active NameNode");
        }
        let unjudged = repairs.agenda.unjudged_among(&node.blocks);
        let blocks_left = node.ledger.needed.union_len(&unjudged);
        let waiting_for = match node.is_dead() {
            true => obstacle_for_the_dead(repairs, node),
            false => self.obstacle(repairs, node, blocks_left),
        };
        let waiting_for = waiting_for.or_else(|| match &node.ledger.writers {
            Writers::None => None,
            Writers::Unknown => Some("open files are being checked".to_owned()),
            Writers::Some { count, first_path } => Some(format!(
                "it holds the last block of {}, such as {first_path}; their writers have up to {} s \
                 to finish those blocks",
                counted(*count as u64, "open file"),
                writer_patience.as_secs()
            )),
        });
        Some(Release { blocks_left, waiting_for })
    }

    /// The reason that needs a person, if any does.
    fn obstacle(&self, repairs: &Repairs, node: &Node, blocks_left: u64) -> Option<String> {
        let (agenda, needed) = (&repairs.agenda, &node.ledger.needed);
        let among = |blocks| Some(needed.intersection_len(blocks)).filter(|count| *count > 0);
        if let Some(count) = among(&agenda.missing) {
            return Some(format!(
                "it holds what is left of {} with no good replica; \"howdah fsck /\" names the files \
                 to restore or delete",
                counted(count, "block")
            ));
        }
        if let Some(count) = among(&node.ledger.orphans) {
            return Some(format!(
                "it holds {} of a lost history; \"howdah dfsadmin -discardOrphans\" gives them up",
                counted(count, "orphaned replica")
            ));
        }
        if let Some(count) = among(&agenda.lacking_node) {
            let others = self.nodes().filter(|node| node.is_serving()).count() as u64;
            return Some(format!(
                "the replication of {} is more than {} in service can hold; add a DataNode or lower \
                 the replication",
                counted(count, "block"),
                counted(others, "other DataNode")
            ));
        }
        if let Some(count) = among(&agenda.lacking_room) {
            return Some(format!(
                "no other DataNode has room for {}; add a DataNode or delete files",
                counted(count, "block")
            ));
        }
        let blocks = counted(blocks_left, "block");
        (blocks_left > 0).then(|| match node.is_reachable() {
            true => format!("{blocks} must first be checked, or copied to other DataNodes"),
            false => format!("it cannot be reached, and {blocks} may depend on it"),
        })
    }

    /// Notes for each node whether it could stop, for replies that only show it.
    pub(super) fn note_releases(&mut self) {
        for index in 0..self.nodes.len() {
            let release = self.release(&self.nodes[index], Duration::ZERO);
            self.nodes[index].ledger.seems_free = release.is_some_and(|r| r.is_granted());
        }
    }

    /// Whether any of the nodes is being decommissioned and may not stop yet.
    pub fn has_leaving(&self, nodes: &[NodeId]) -> bool {
        let mut nodes = nodes.iter().filter_map(|id| self.find(id));
        nodes.any(|node| node.is_leaving() && !node.ledger.seems_free)
    }

    /// The nodes that have not reported their replica of the block as corrupt.
    pub(super) fn without_corrupt<'a>(&self, nodes: &[&'a Node], block: BlockId) -> Vec<&'a Node> {
        let replicas = self.replicas(block);
        let is_corrupt = |node: &Node| {
            replicas.iter().any(|r| r.node == node.slot && r.condition == Condition::Corrupt)
        };
        nodes.iter().copied().filter(|node| !is_corrupt(node)).collect()
    }

    /// Whether a block that is being written to these nodes is at risk.
    pub(super) fn is_weak(&self, pipeline: &[&Node], replication: u16) -> bool {
        let reachable: Vec<&Node> = pipeline.iter().copied().filter(|n| n.is_reachable()).collect();
        replication > 1 && is_at_risk(&reachable, self.nodes())
    }
}

/// Which blocks a dead node holds is forgotten, so it may be needed as long as any block is wanting.
fn obstacle_for_the_dead(repairs: &Repairs, node: &Node) -> Option<String> {
    let counts = repairs.agenda.counts();
    let wanting = counts.missing + if node.is_leaving() { counts.replicable } else { 0 };
    if wanting > 0 {
        return Some(format!(
            "it is dead, and {} that it may hold cannot do without it yet",
            counted(wanting, "block")
        ));
    }
    let is_unjudged = !repairs.departed.is_empty();
    is_unjudged.then(|| "it is dead, and the blocks that it held are being checked".to_owned())
}
