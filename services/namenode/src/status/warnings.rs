//! Each way in which the blocks or the DataNodes are weaker than they should be, as a sentence.

use std::collections::BTreeSet;

use howdah_control::admin::{DataNodeStatus, Duty, StatusReply};

use crate::blocks::placement::RACKS_FOR_THE_PROMISE;
use crate::blocks::{HealthCounts, counted};
use crate::namespace::ROLLED_BACK;

const NEARLY_FULL_PERCENT: u64 = 90;
const NAMES_IN_A_SENTENCE: usize = 3;

/// The gravest first.
pub fn of_blocks(status: &StatusReply, health: HealthCounts) -> Vec<String> {
    let mut warnings = Vec::new();
    if status.rolled_back {
        warnings.push(format!("The namespace is rolled back. {ROLLED_BACK}"));
    } else if status.safe_mode {
        warnings.push("Safe mode was turned on by hand, so nothing can be changed.".to_owned());
    }
    if status.awaiting_reports {
        warnings.push("Some DataNodes have yet to report, so blocks are not all counted.".into());
    }
    let counts = [
        (status.missing_blocks, "block", "Missing, with no good replica"),
        (
            health.stranded_files,
            "open file",
            "Not recoverable until a dead DataNode returns or is forgotten",
        ),
        (status.blocks_at_risk, "block", "At risk, within reach on only one node or rack"),
        (status.under_replicated_blocks, "block", "Short of replicas"),
        (health.lacking_room, "block", "Not being copied, since no DataNode has room"),
        (status.misplaced_blocks, "block", "On fewer racks than possible"),
        (
            status.orphaned_replicas,
            "replica",
            "Left by a lost history, and kept until \"howdah dfsadmin -discardOrphans\"",
        ),
    ];
    let present = counts.into_iter().filter(|(count, ..)| *count > 0);
    warnings
        .extend(present.map(|(count, noun, what)| format!("{what}: {}.", counted(count, noun))));
    warnings
}

/// `stranger` is a host whose DataNode was refused because it belongs to another cluster.
pub fn of_nodes(nodes: &[DataNodeStatus], stranger: Option<&str>) -> Vec<String> {
    type Trouble = (&'static str, fn(&DataNodeStatus) -> bool);
    let troubles: [Trouble; 5] = [
        ("Dead, and listed until \"howdah dfsadmin -forget NODE\"", |n| n.dead && !n.may_stop),
        ("Not answering", |node| (node.stale || !node.live) && !node.dead && !node.may_stop),
        ("With a failed volume", |node| node.failed_volumes > 0),
        ("With corrupt replicas", |node| node.corrupt_replicas > 0),
        ("Nearly full", |node| {
            node.live
                && node.remaining_bytes < node.capacity_bytes / 100 * (100 - NEARLY_FULL_PERCENT)
        }),
    ];
    let mut warnings: Vec<String> = troubles
        .into_iter()
        .filter_map(|(what, has_it)| Some(format!("{what}: {}.", named(nodes, has_it)?)))
        .collect();
    warnings.extend(stranger.map(|host| {
        format!(
            "The DataNode on {host} is refused, since its blocks belong to another cluster. If the \
             NameNodes' folders were lost, put them back or restore a backup; no block was deleted."
        )
    }));
    let staying = nodes.iter().filter(|node| !node.dead && node.duty() != Duty::Decommission);
    let racks = staying.map(|node| &node.rack).collect::<BTreeSet<_>>().len();
    if racks < RACKS_FOR_THE_PROMISE {
        warnings.push(format!(
            "The DataNodes are on {}. It takes {RACKS_FOR_THE_PROMISE} for every write to outlive \
             the loss of any one rack.",
            counted(racks as u64, "rack")
        ));
    }
    warnings
}

/// Such as "4 DataNodes (a:1, b:1, c:1, ...)". `None` if no node is `wanted`.
fn named(nodes: &[DataNodeStatus], wanted: fn(&DataNodeStatus) -> bool) -> Option<String> {
    let nodes: Vec<&DataNodeStatus> = nodes.iter().filter(|node| wanted(node)).collect();
    let name = |node: &&DataNodeStatus| {
        format!("{}:{}", node.host_name, node.address.rsplit(':').next().unwrap_or_default())
    };
    let mut names: Vec<String> = nodes.iter().take(NAMES_IN_A_SENTENCE).map(name).collect();
    names.extend((nodes.len() > names.len()).then(|| "...".to_owned()));
    let count = counted(nodes.len() as u64, "DataNode");
    (!nodes.is_empty()).then(|| format!("{count} ({})", names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn healthy() -> Vec<DataNodeStatus> {
        let node = |rack: &str| DataNodeStatus {
            host_name: format!("host-{rack}"),
            address: "10.0.0.1:9866".into(),
            rack: rack.into(),
            live: true,
            capacity_bytes: 1000,
            remaining_bytes: 100,
            ..DataNodeStatus::default()
        };
        ["a", "b", "c"].map(node).into()
    }

    #[test]
    fn a_healthy_cluster_has_no_warning_and_each_trouble_has_one() {
        assert_eq!(of_nodes(&healthy(), None), [""; 0]);
        assert_eq!(of_blocks(&StatusReply::default(), HealthCounts::default()), [""; 0]);
        type Harm = fn(&mut DataNodeStatus);
        let cases: [(Harm, &str); 5] = [
            (|node| node.stale = true, "Not answering: 1 DataNode (host-a:9866)."),
            (|node| node.remaining_bytes = 99, "Nearly full: 1 DataNode (host-a:9866)."),
            (|node| node.failed_volumes = 1, "With a failed volume: 1 DataNode"),
            (|node| node.rack = "b".into(), "The DataNodes are on 2 racks."),
            (|node| node.set_duty(Duty::Decommission), "The DataNodes are on 2 racks."),
        ];
        for (harm, expected) in cases {
            let mut nodes = healthy();
            harm(&mut nodes[0]);
            let warnings = of_nodes(&nodes, None);
            assert!(matches!(&warnings[..], [only] if only.starts_with(expected)), "{warnings:?}");
        }
    }
}
