use std::time::Duration;

use serde_json::json;

use super::*;
use crate::fixtures::{self, Health, NEW, OLD, healthy, with_workers};
use crate::plan::{ManagerRole, decide};

fn change(mut snapshot: Snapshot) -> Snapshot {
    snapshot.sets.iter_mut().for_each(|set| set.status.update_revision = Some(NEW.into()));
    snapshot
}

fn changed() -> Snapshot {
    change(healthy())
}

/// Only the workers' template has changed.
fn workers_changed(workers: &[(&str, &str, u32)]) -> Snapshot {
    let mut snapshot = change(with_workers(workers));
    snapshot.sets[..2].clone_from_slice(&healthy().sets[..2]);
    snapshot
}

fn step(snapshot: &Snapshot) -> Step<'_> {
    decide(snapshot, &[]).rollout
}

#[track_caller]
fn replaced(snapshot: &Snapshot) -> String {
    match step(snapshot) {
        Step::Replace { pods, .. } => Vec::from_iter(pods.iter().map(|pod| pod.name())).join(" "),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn cause(snapshot: &Snapshot) -> String {
    match step(snapshot) {
        Step::Wait { cause, .. } | Step::Prepare { cause, .. } => cause,
        other => panic!("{other:?}"),
    }
}

/// Plays a rollout in which every action works at once, and gives the actions.
fn play(mut snapshot: Snapshot) -> Vec<String> {
    let mut log = Vec::new();
    loop {
        let seen = snapshot.clone();
        let actions = decide(&seen, &[]).actions;
        if actions.is_empty() {
            assert!(matches!(step(&seen), Step::Done));
            return log;
        }
        for action in actions {
            log.push(action.to_string().split(':').next().unwrap().replace("lake-", ""));
            match action {
                Action::DeletePod(pod, _) => snapshot.set_pod(pod.name(), NEW, Health::Ready),
                Action::HandOver(_) => snapshot.voters.swap(0, 1),
                Action::SetDuty(duty, nodes) => {
                    let all =
                        snapshot.voters.iter_mut().flatten().flat_map(|reply| &mut reply.datanodes);
                    for datanode in all.filter(|it| nodes.iter().any(|node| node.uuid == it.uuid)) {
                        datanode.set_duty(duty);
                        datanode.may_stop = duty != Duty::InService;
                    }
                }
                other => panic!("{other}"),
            }
        }
    }
}

#[test]
fn the_active_hands_over_and_workers_go_by_rack_after_one_has_gone_alone() {
    let log = play(change(with_workers(&[("lake", "a", 2), ("lake", "b", 2), ("lake", "c", 1)])));
    let expected = [
        "delete pod namenode-2",
        "delete pod namenode-1",
        "hand over to NameNode 1",
        "delete pod namenode-0",
        "delete pod resourcemanager-1",
        "delete pod resourcemanager-0",
        "put worker-a-0 in maintenance",
        "delete pod worker-a-0",
        "return worker-a-0 to service",
        "put worker-a-1 in maintenance",
        "delete pod worker-a-1",
        "return worker-a-1 to service",
        "put worker-b-0, worker-b-1 in maintenance",
        "delete pod worker-b-0",
        "delete pod worker-b-1",
        "return worker-b-0, worker-b-1 to service",
        "put worker-c-0 in maintenance",
        "delete pod worker-c-0",
        "return worker-c-0 to service",
    ];
    assert_eq!(log, expected);
}

#[test]
fn with_two_racks_workers_go_one_at_a_time_and_an_only_worker_needs_no_maintenance() {
    let log = play(workers_changed(&[("lake", "a", 3), ("lake", "b", 3)]));
    assert!(log.len() == 18 && log.iter().all(|action| !action.contains(',')), "{log:?}");
    assert_eq!(play(workers_changed(&[("lake", "a", 1)])), ["delete pod worker-a-0"]);
}

#[test]
fn nothing_else_is_replaced_until_the_last_pod_is_back() {
    let mut snapshot = changed();
    snapshot.set_pod("lake-namenode-2", OLD, Health::Terminating);
    assert_eq!(cause(&snapshot), "pod lake-namenode-2 is stopping");
    snapshot.pods.retain(|pod| pod.name() != "lake-namenode-2");
    assert_eq!(cause(&snapshot), "pod lake-namenode-2 does not exist yet");
    snapshot.set_pod("lake-namenode-2", NEW, Health::Unready);
    assert_eq!(cause(&snapshot), "namenode in pod lake-namenode-2 is not ready");
}

#[test]
fn a_worker_in_maintenance_stops_only_when_the_namenode_lets_it() {
    let mut snapshot = workers_changed(&[("lake", "a", 1), ("lake", "b", 1)]);
    let datanode = snapshot.datanode("lake-worker-a-0");
    datanode.set_duty(Duty::Maintenance);
    datanode.blocks_to_move = 2;
    assert_eq!(cause(&snapshot), "lake-worker-a-0 cannot stop yet: it has 2 blocks to move");
    snapshot.datanode("lake-worker-a-0").may_stop = true;
    assert_eq!(replaced(&snapshot), "lake-worker-a-0");

    snapshot.set_pod("lake-worker-b-0", NEW, Health::Unready);
    assert_eq!(decide(&snapshot, &[]).actions[0].to_string(), "return lake-worker-a-0 to service");
}

/// The actions, and the message of `UpToDate`, beside a compute pool of this size.
fn with_pools(snapshot: &Snapshot, compute: u32) -> (String, String) {
    let burst = fixtures::named_pool("burst", json!({"role": "Compute", "replicas": compute}));
    let mut pools = vec![fixtures::pool(json!({}))];
    pools.extend((compute > 0).then_some(burst));
    let plan = decide(snapshot, &scaling::sizes(&fixtures::cluster(json!({})), &pools, snapshot));
    let actions = Vec::from_iter(plan.actions.iter().map(ToString::to_string));
    (actions.join("; "), plan.rollout.condition().message)
}

#[test]
fn a_worker_enters_maintenance_only_once_its_jobs_have_had_their_time() {
    const FIRST: &str = "lake-worker-a-0";
    let mut snapshot = workers_changed(&[("lake", "a", 1), ("lake", "b", 1), ("lake", "c", 1)]);
    snapshot.fleet().nodes =
        vec![fixtures::nodemanager(FIRST, 1), fixtures::nodemanager("lake-worker-b-0", 0)];
    let begin = "close lake-worker-a-0 to new containers; annotate pod lake-worker-a-0";
    assert_eq!(with_pools(&snapshot, 0).0, begin);
    snapshot.reply(0).replicable_blocks = 1;
    assert_eq!(with_pools(&snapshot, 0).0, "");

    snapshot.nodemanager(FIRST).draining = true;
    snapshot.note_drain(FIRST, Some(snapshot.now));
    let (actions, message) = with_pools(&snapshot, 0);
    assert!(actions.is_empty() && message.contains("a-0 cannot stop yet: it runs 1 containers"));
    snapshot.reply(0).replicable_blocks = 0;
    snapshot.now += Duration::from_secs(300);
    assert_eq!(with_pools(&snapshot, 0).0, "put lake-worker-a-0 in maintenance");
}

#[test]
fn a_compute_pool_holds_nothing_up_and_goes_last_with_one_worker_ahead_of_the_rest() {
    let mut snapshot = healthy();
    snapshot.add_compute("burst", &[0; 8]);
    snapshot.fleet().nodes.clear();
    snapshot.set_pod("burst-compute-7", NEW, Health::Unschedulable);
    assert_eq!(replaced(&change(snapshot.clone())), "lake-namenode-2");

    snapshot.sets.last_mut().unwrap().status.update_revision = Some(NEW.into());
    assert!(cause(&snapshot).starts_with("pod burst-compute-7 cannot be scheduled"));
    snapshot.set_pod("burst-compute-7", OLD, Health::NoImage);
    assert_eq!(replaced(&snapshot), "burst-compute-7");
    snapshot.set_pod("burst-compute-7", OLD, Health::Ready);
    assert_eq!(replaced(&snapshot), "burst-compute-0");
    snapshot.set_pod("burst-compute-0", NEW, Health::NoImage);
    assert!(cause(&snapshot).contains("burst-compute-0 is waiting (ErrImagePull)"));
    snapshot.set_pod("burst-compute-0", NEW, Health::Ready);
    assert_eq!(replaced(&snapshot), "burst-compute-1 burst-compute-2");
    snapshot.fleet().nodes.push(fixtures::nodemanager("burst-compute-2", 0));
    assert!(with_pools(&snapshot, 8).0.starts_with("close burst-compute-2 to new containers"));
}

#[test]
fn the_active_resourcemanager_goes_only_after_its_standby_is_back() {
    let mut snapshot = healthy();
    snapshot.sets[1].status.update_revision = Some(NEW.into());
    snapshot.managers.reverse();
    snapshot.set_pod("lake-resourcemanager-0", OLD, Health::Unready);
    snapshot.set_pod("lake-resourcemanager-1", OLD, Health::Ready);
    assert_eq!(replaced(&snapshot), "lake-resourcemanager-0");
    snapshot.set_pod("lake-resourcemanager-0", NEW, Health::Unready);
    assert_eq!(replaced(&snapshot), "lake-resourcemanager-1");
    snapshot.managers[0] = ManagerRole::Unreachable;
    assert_eq!(cause(&snapshot), "resourcemanager in pod lake-resourcemanager-0 is not ready");
}

#[test]
fn workers_wait_for_a_drain() {
    let snapshot = workers_changed(&[("lake", "a", 2), ("lake", "b", 1), ("lake", "c", 1)]);
    let pools = [fixtures::pool(json!({"replicas": 3}))];
    let sizes = scaling::sizes(&fixtures::cluster(json!({})), &pools, &snapshot);
    let message = decide(&snapshot, &sizes).rollout.condition().message;
    assert_eq!(message, "pods to replace: 4; waiting because lake-worker-a-1 is being drained");
}

#[test]
fn a_pod_that_would_take_its_claim_along_is_not_replaced() {
    let mut snapshot = changed();
    snapshot.set_pod("lake-namenode-2", OLD, Health::NoImage);
    snapshot.delete_claim("lake-namenode-2");
    assert!(cause(&snapshot).starts_with("claim data-lake-namenode-2 is being deleted"));
}

#[test]
fn nothing_is_replaced_while_hdfs_cannot_spare_it() {
    type Fault = fn(&mut Snapshot);
    let faults: [(Fault, &str); 7] = [
        (|s| s.reply(0).missing_blocks = 1, "1 blocks are missing"),
        (|s| s.reply(0).replicable_blocks = 2, "2 blocks are under-replicated"),
        (
            |s| s.reply(0).awaiting_reports = true,
            "lake-namenode-0 has reports from 3 of 3 DataNodes",
        ),
        (
            |s| s.reply(1).datanodes[0].live = false,
            "lake-namenode-1 has reports from 2 of 3 DataNodes",
        ),
        (|s| s.reply(2).applied_index = 0, "lake-namenode-2 is catching up"),
        (|s| s.voters[1] = None, "lake-namenode-1 does not answer"),
        (|s| s.reply(1).term += 1, "no NameNode is active"),
    ];
    for (fault, expected) in faults {
        let mut snapshot = changed();
        fault(&mut snapshot);
        assert_eq!(cause(&snapshot), expected);
    }
}

#[test]
fn a_block_that_is_on_every_datanode_holds_nothing_up() {
    let mut snapshot = changed();
    snapshot.reply(0).under_replicated_blocks = 1;
    assert_eq!(replaced(&snapshot), "lake-namenode-2");
}

#[test]
fn a_bad_image_halts_at_the_first_pod_and_a_revert_heals_it() {
    let mut snapshot = changed();
    snapshot.set_pod("lake-namenode-2", NEW, Health::NoImage);
    snapshot.voters[2] = None;
    assert_eq!(
        cause(&snapshot),
        "namenode in pod lake-namenode-2 is waiting (ErrImagePull): not found"
    );
    snapshot.sets = healthy().sets;
    assert_eq!(replaced(&snapshot), "lake-namenode-2");
}

#[test]
fn a_cluster_that_never_started_takes_a_corrected_spec() {
    for health in [Health::NoImage, Health::Unready] {
        let mut snapshot = changed();
        (snapshot.voters, snapshot.managers, snapshot.fleet) = Default::default();
        for pod in healthy().pods {
            snapshot.set_pod(pod.name(), OLD, health);
        }
        assert_eq!(replaced(&snapshot), "lake-namenode-2");
    }
}

#[test]
fn a_worker_whose_datanode_serves_waits_for_block_health() {
    let mut snapshot = changed();
    snapshot.set_pod("lake-worker-b-0", OLD, Health::NodeManagerCrashing);
    snapshot.set_pod("lake-worker-c-0", OLD, Health::NodeManagerCrashing);
    assert_eq!(cause(&snapshot), "lake-worker-b-0 is entering maintenance");
    snapshot.reply(0).replicable_blocks = 1;
    assert!(cause(&snapshot).contains("1 blocks are under-replicated"));
}

#[test]
fn a_revision_that_kubernetes_has_not_worked_out_is_not_trusted() {
    let mut snapshot = changed();
    snapshot.sets[0].metadata.generation = Some(2);
    assert!(matches!(step(&snapshot), Step::Observing(set) if set == "lake-namenode"));
}

#[test]
fn pods_with_another_token_key_go_at_once_however_the_cluster_fares() {
    let mut snapshot = changed();
    snapshot.voters = Default::default();
    let annotations = Some([(annotation::SECURITY.to_owned(), "new".to_owned())].into());
    snapshot.sets[0].spec.template.metadata.annotations.clone_from(&annotations);
    snapshot.pod_mut("lake-namenode-1").metadata.annotations = annotations;
    assert_eq!(replaced(&snapshot), "lake-namenode-0 lake-namenode-2");
}
