//! Replaces the pods whose volumes will never come back.
//!
//! A volume is lost when the one Node that had it was deleted, or when a user says so. It is never lost
//! by waiting: a node that is off for a week still has the data.

use howdah_control::admin::DataNodeStatus;
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};

use super::health::{self, Check};
use super::scaling::is_released;
use super::{Action, Cause, Snapshot, Worker};
use crate::names::{self, Component, VOTERS, annotation};
use crate::observed::{Claim, Node, Pod};

const HOST_LABEL: &str = "kubernetes.io/hostname";
/// The scheduler's note on a claim of the node that its volume was made for.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// What to do about lost volumes, and why each of the rest has to wait.
pub fn replacements<'a>(
    snapshot: &'a Snapshot,
    workers: &[Worker<'a>],
) -> (Vec<Action<'a>>, Vec<String>) {
    let (mut actions, mut held) = (Vec::new(), Vec::new());
    let slots = snapshot.slots();
    let voters = slots.iter().filter(|slot| slot.set.is(Component::NameNode));
    let voters = voters.map(|slot| (&slot.name, slot.pod, slot.claim));
    for (name, pod, claim) in voters.chain(workers.iter().map(|it| (&it.name, it.pod, it.claim))) {
        let Some(claim) = claim else {
            // The StatefulSet makes a new claim along with the next pod.
            let stranded = pod.filter(|pod| pod.is_unschedulable() && !pod.is_terminating());
            actions.extend(stranded.map(|pod| Action::DeletePod(pod, Cause::Unclaimed)));
            continue;
        };
        if !is_lost(snapshot, claim) {
            continue;
        }
        match can_do_without(snapshot, workers, name, claim) {
            Err(cause) => {
                held.push(format!("the volume of {name} is lost, but is kept because {cause}"))
            }
            Ok(()) if !claim.is_terminating() => {
                actions.push(Action::DeleteClaim(claim, Cause::Lost))
            }
            Ok(()) => {
                let holder = pod.filter(|pod| !pod.is_unschedulable());
                actions.extend(holder.map(|pod| Action::DeletePod(pod, Cause::Lost)));
            }
        }
    }
    (actions, held)
}

/// The pods that would stay terminating for as long as their node is off, and that hold something up.
///
/// Kubernetes waits because a successor could meet such a pod on its volume. These have no volume, or
/// a drained one. A ResourceManager that did still run would be fenced by its successor.
pub fn abandoned_pods<'a>(snapshot: &'a Snapshot, workers: &[Worker<'a>]) -> Vec<Action<'a>> {
    let is_drained = |worker: &&Worker| {
        let is_given_up = !worker.has_slot || worker.claim.is_some_and(Claim::is_terminating);
        is_given_up && worker.live().is_none() && is_released(snapshot, worker).is_ok()
    };
    let drained = workers.iter().filter(is_drained).filter_map(|worker| worker.pod);
    let has_no_volume =
        |pod: &&Pod| pod.is(Component::Compute) || pod.is(Component::ResourceManager);
    let pods = snapshot.pods.iter().filter(has_no_volume).chain(drained);
    let overdue = pods.filter(|pod| pod.is_overdue(snapshot.now));
    overdue.map(|pod| Action::DeletePod(pod, Cause::Overdue)).collect()
}

pub fn is_lost(snapshot: &Snapshot, claim: &Claim) -> bool {
    claim.is_marked(annotation::LOST) || went_with_its_node(snapshot, claim)
}

/// A volume that is tied to a zone is not lost with the zone's last node, so only a tie to one node counts.
fn went_with_its_node(snapshot: &Snapshot, claim: &Claim) -> bool {
    let volume =
        snapshot.volumes.iter().find(|v| Some(v.name()) == claim.spec.volume_name.as_deref());
    let affinity = volume.and_then(|volume| volume.spec.node_affinity.as_ref()?.required.as_ref());
    let terms = affinity.map_or(&[][..], |affinity| &affinity.node_selector_terms);

    let names_a_deleted_node = |rule: &NodeSelectorRequirement| {
        let Some([value]) = rule.values.as_deref() else { return false };
        // Storage drivers have labels of their own for a node's name.
        let is_a_name = rule.key == HOST_LABEL || claim.annotation(SELECTED_NODE) == Some(value);
        let exists = |node: &Node| node.name() == value || node.label(&rule.key) == Some(value);
        rule.operator == "In" && is_a_name && !snapshot.nodes.iter().any(exists)
    };
    let is_unreachable =
        |term: &NodeSelectorTerm| term.match_expressions.iter().flatten().any(names_a_deleted_node);
    !snapshot.nodes.is_empty() && !terms.is_empty() && terms.iter().all(is_unreachable)
}

/// A deleted Node can register again, so a volume that may be the last copy of anything is kept.
fn can_do_without(snapshot: &Snapshot, workers: &[Worker], pod: &str, claim: &Claim) -> Check {
    if let Some(lost) = (0..VOTERS).find(|voter| pod == names::voter(&snapshot.name, *voter)) {
        // Of a namespace that is rolled back, this may be the only volume with the newest copy.
        health::informed(snapshot)?;
        for voter in (0..VOTERS).filter(|voter| *voter != lost) {
            health::keeping_up(snapshot, voter)?;
        }
        return match health::keeping_up(snapshot, lost) {
            Ok(_) => Err("its NameNode is running".into()),
            Err(_) => Ok(()),
        };
    }
    health::active(snapshot)?;
    let worker = workers.iter().find(|worker| worker.name == pod);
    let worker = worker.ok_or("it is in no pool")?;
    if worker.live().is_some() {
        return Err("its DataNode is live".into());
    }
    if claim.is_marked(annotation::LOST) {
        return Ok(());
    }
    if worker.datanodes.iter().any(|datanode| !datanode.dead) {
        return Err("the NameNode still counts its replicas".into());
    }
    // Its replicas still count, and it may be the one that never returns.
    let is_away = |datanode: &DataNodeStatus| !datanode.dead && (!datanode.live || datanode.stale);
    if let Some((pod, _)) = snapshot.datanodes().find(|(_, datanode)| is_away(datanode)) {
        return Err(format!("{pod} is away too"));
    }
    // A count of missing blocks is no proof, since it is zero until the NameNode has looked.
    let spare = health::nothing_missing(snapshot).and_then(|()| is_released(snapshot, worker));
    spare.map_err(|cause| {
        format!(
            "{cause}; to give it up, annotate claim {} with {}=true",
            claim.name(),
            annotation::LOST
        )
    })
}

#[cfg(test)]
mod tests {
    use howdah_control::admin::Duty;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Health, OLD, healthy, parse};

    const WORKER: &str = "lake-worker-a-0";
    const VOTER: &str = "lake-namenode-1";

    /// The pod is down, and its volume is tied to the nodes whose label `key` is one of `values`.
    fn tied(pod: &str, key: &str, values: Value) -> Snapshot {
        let mut snapshot = healthy();
        snapshot.set_pod(pod, OLD, Health::Unready);
        match pod {
            WORKER => {
                let datanode = &mut snapshot.reply(0).datanodes[0];
                (datanode.live, datanode.dead, datanode.may_stop) = (false, true, true);
                datanode.set_duty(Duty::Decommission);
            }
            _ => snapshot.voters[1] = None,
        }
        snapshot.annotate(pod, SELECTED_NODE, "gone");
        let rule = json!({"key": key, "operator": "In", "values": values});
        snapshot.volumes = vec![parse(json!({
            "metadata": {"name": pod},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}},
        }))];
        snapshot.nodes =
            vec![parse(json!({"metadata": {"name": "n", "labels": {HOST_LABEL: "here"}}}))];
        snapshot
    }

    fn gone(pod: &str) -> Snapshot {
        tied(pod, HOST_LABEL, json!(["gone"]))
    }

    fn outcome(snapshot: &Snapshot) -> String {
        let (actions, held) = replacements(snapshot, &snapshot.workers());
        Vec::from_iter(actions.iter().map(ToString::to_string).chain(held)).join("; ")
    }

    #[test]
    fn only_a_volume_of_one_deleted_node_is_lost() {
        let cases = [
            (HOST_LABEL, json!(["gone"]), true),
            ("topology.topolvm.io/node", json!(["gone"]), true),
            (HOST_LABEL, json!(["here"]), false),
            (HOST_LABEL, json!(["gone", "here"]), false),
            ("topology.kubernetes.io/zone", json!(["a-zone-with-no-nodes"]), false),
        ];
        for (key, values, is_lost) in cases {
            assert_eq!(
                !outcome(&tied(WORKER, key, values.clone())).is_empty(),
                is_lost,
                "{key} {values}"
            );
        }
        let mut unlisted = gone(WORKER);
        unlisted.nodes.clear();
        assert_eq!(outcome(&unlisted), "");
    }

    #[test]
    fn the_claim_goes_first_and_then_the_pod() {
        for pod in [WORKER, VOTER] {
            let mut snapshot = gone(pod);
            assert_eq!(outcome(&snapshot), format!("delete claim data-{pod}: its volume is lost"));
            snapshot.delete_claim(pod);
            assert_eq!(outcome(&snapshot), format!("delete pod {pod}: its volume is lost"));
        }
    }

    #[test]
    fn what_may_be_the_last_copy_of_a_block_goes_only_on_the_users_word() {
        let mut snapshot = gone(WORKER);
        snapshot.reply(0).missing_blocks = 2;
        assert!(outcome(&snapshot).contains("is kept because 2 blocks are missing; to give it up"));
        snapshot.reply(0).missing_blocks = 0;
        snapshot.reply(0).datanodes[0].dead = false;
        assert!(outcome(&snapshot).ends_with("the NameNode still counts its replicas"));
        snapshot.reply(0).missing_blocks = 2;
        snapshot.annotate(WORKER, annotation::LOST, "true");
        assert!(outcome(&snapshot).starts_with("delete claim"));
    }

    #[test]
    fn a_volume_is_kept_while_the_namenode_cannot_vouch_for_its_contents() {
        type Doubt = fn(&mut Snapshot);
        let cases: [(&str, Doubt, &str); 5] = [
            (WORKER, |it| it.reply(0).datanodes[0].may_stop = false, "blocks to move"),
            (WORKER, |it| drop(it.reply(0).datanodes.remove(0)), "has never seen its volume"),
            (WORKER, |it| it.reply(0).datanodes[1].live = false, "is away too"),
            (WORKER, |it| it.reply(0).datanodes[1].stale = true, "is away too"),
            (VOTER, |it| it.reply(0).rolled_back = true, "the namespace is older"),
        ];
        for (pod, doubt, cause) in cases {
            let mut snapshot = gone(pod);
            doubt(&mut snapshot);
            let outcome = outcome(&snapshot);
            assert!(outcome.contains("is kept because") && outcome.contains(cause), "{outcome}");
        }
    }

    #[test]
    fn a_pod_with_nothing_to_lose_does_not_wait_for_a_node_that_is_off() {
        let mut snapshot = healthy();
        snapshot.add_compute("burst", &[0]);
        for pod in ["burst-compute-0", "lake-resourcemanager-1", WORKER, VOTER] {
            snapshot.set_pod(pod, OLD, Health::Terminating);
        }
        snapshot.datanode(WORKER).live = false;
        assert!(abandoned_pods(&snapshot, &snapshot.workers()).is_empty());
        snapshot.now = "2030-01-01T00:00:01Z".parse().unwrap();
        let forced = abandoned_pods(&snapshot, &snapshot.workers());
        let forced = Vec::from_iter(forced.iter().map(ToString::to_string));
        assert!(
            forced.len() == 2 && forced[0].contains("compute") && forced[1].contains("manager")
        );
    }

    #[test]
    fn not_even_the_users_word_erases_a_running_daemon_or_one_of_the_last_two_voters() {
        for (pod, cause) in [(WORKER, "its DataNode is live"), (VOTER, "its NameNode is running")] {
            let mut snapshot = healthy();
            snapshot.annotate(pod, annotation::LOST, "true");
            assert!(outcome(&snapshot).ends_with(cause));
        }
        let mut snapshot = gone(VOTER);
        snapshot.annotate(VOTER, annotation::LOST, "true");
        snapshot.voters[2] = None;
        assert!(outcome(&snapshot).ends_with("is kept because lake-namenode-2 does not answer"));
    }
}
