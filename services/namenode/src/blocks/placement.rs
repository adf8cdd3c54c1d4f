//! Where replicas go, and which to give up.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::node::Node;

/// The promise holds from this many racks on: one may be lost, and new blocks still span two.
pub const RACKS_FOR_THE_PROMISE: usize = 3;

/// How many of `holders` share the node's rack, and then how many share its machine.
pub fn crowding(node: &Node, holders: &[&Node]) -> (usize, usize) {
    let count = |same: &dyn Fn(&Node) -> bool| holders.iter().filter(|other| same(other)).count();
    (
        count(&|other| other.location.rack == node.location.rack),
        count(&|other| other.location.machine == node.location.machine),
    )
}

pub fn rack_count(nodes: &[&Node]) -> usize {
    let is_first_of_rack =
        |(index, node): &(usize, &&Node)| crowding(node, &nodes[..*index]).0 == 0;
    nodes.iter().enumerate().filter(is_first_of_rack).count()
}

/// Whether the nodes are on at least this many racks. It looks at no more of them than it must.
pub fn spans<'a>(nodes: impl Iterator<Item = &'a Node>, racks: usize) -> bool {
    let mut firsts = Vec::new();
    for node in nodes {
        if adds_rack(node, &firsts) {
            firsts.push(node);
        }
        if firsts.len() >= racks {
            break;
        }
    }
    firsts.len() >= racks
}

/// Whether `node` would put the block on one more rack.
pub fn adds_rack(node: &Node, holders: &[&Node]) -> bool {
    crowding(node, holders).0 == 0
}

/// Whether the cluster has the racks for the promise, but for the moment only one of them serves.
/// A writer then waits for the others to return or be given up, since most return within seconds.
pub fn awaits_second_rack<'a>(nodes: impl Iterator<Item = &'a Node> + Clone) -> bool {
    let expected = nodes.clone().filter(|node| node.is_in_service() && !node.is_dead());
    !spans(nodes.filter(|node| node.is_serving()), 2) && spans(expected, RACKS_FOR_THE_PROMISE)
}

/// Whether losing one node, or one rack of several, would take all of `holders`.
pub fn is_at_risk<'a>(holders: &[&Node], cluster: impl Iterator<Item = &'a Node>) -> bool {
    holders.len() < 2 || (rack_count(holders) < 2 && spans(cluster.filter(|n| n.is_staying()), 2))
}

/// The node for one more replica: on the least used rack, then on the least used machine, then one
/// that is `preferred`, and among equals at random, weighted by free space and against load.
pub fn choose<'a>(
    candidates: &[&'a Node],
    holders: &[&Node],
    preferred: impl Fn(&Node) -> bool,
    random: &mut impl Rng,
) -> Option<&'a Node> {
    let fresh = candidates.iter().filter(|node| holders.iter().all(|held| held.slot != node.slot));
    let best = least_by(fresh.copied(), |node| (crowding(node, holders), !preferred(node)));
    let weight = |node: &&Node| {
        (node.usage.remaining_bytes as f64 + 1.0) / (f64::from(node.usage.active_transfers) + 4.0)
    };
    best.choose_weighted(random, weight).ok().copied()
}

/// All the nodes that share the lowest rank.
pub fn least_by<'a, R: Ord + Copy>(
    nodes: impl IntoIterator<Item = &'a Node>,
    rank: impl Fn(&Node) -> R,
) -> Vec<&'a Node> {
    let ranked: Vec<_> = nodes.into_iter().map(|node| (rank(node), node)).collect();
    let least = ranked.iter().map(|(rank, _)| *rank).min();
    ranked.into_iter().filter(|(rank, _)| Some(*rank) == least).map(|(_, node)| node).collect()
}

/// Adds up to `count` nodes to `pipeline`.
pub fn extend<'a>(
    pipeline: &mut Vec<&'a Node>,
    count: usize,
    candidates: &[&'a Node],
    preferred: impl Fn(&Node) -> bool,
    random: &mut impl Rng,
) {
    for _ in 0..count {
        let Some(node) = choose(candidates, pipeline, &preferred, random) else { return };
        pipeline.push(node);
    }
}

/// The index of the holder to do without: from the most crowded rack and machine, then the most
/// `unwanted`, then the fullest.
pub fn most_dispensable<R: Ord>(holders: &[&Node], unwanted: impl Fn(&Node) -> R) -> Option<usize> {
    let rank = |node: &Node| {
        let share = node.expected_bytes().saturating_mul(1000) / node.usage.capacity_bytes.max(1);
        (crowding(node, holders), unwanted(node), share)
    };
    (0..holders.len()).max_by_key(|index| rank(holders[*index]))
}
