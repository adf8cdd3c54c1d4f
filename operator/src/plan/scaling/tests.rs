use serde_json::{Value, json};

use super::*;
use crate::fixtures::{self, Health, OLD, healthy, with_workers};
use crate::plan::{decide, status};
use crate::resources::kind;

const LAST: &str = "lake-worker-a-1";

fn four() -> Snapshot {
    with_workers(&[("lake", "a", 2), ("lake", "b", 1), ("lake", "c", 1)])
}

fn sized(snapshot: &Snapshot, settings: Value, pools: &[(&str, u32)]) -> Vec<PoolSize> {
    let pool =
        |(name, replicas): &(&str, u32)| fixtures::named_pool(name, json!({"replicas": replicas}));
    let pools = Vec::from_iter(pools.iter().map(pool));
    sizes(&fixtures::cluster(json!({"settings": settings})), &pools, snapshot)
}

/// How many workers run, the actions, and the message of `Scaled`.
fn scale(snapshot: &Snapshot, replicas: u32) -> (u32, String, String) {
    let sizes = sized(snapshot, json!({}), &[("lake", replicas)]);
    let mut actions = decide(snapshot, &sizes).actions;
    actions.retain(|action| !matches!(action, Action::NoteOrphans(..)));
    let actions = Vec::from_iter(actions.iter().map(ToString::to_string));
    let status = status::pool(&fixtures::pool(json!({})), &sizes[0], snapshot);
    let message = status.conditions.get(kind::SCALED).unwrap().message.clone();
    (racks::total(&sizes[0].running), actions.join("; "), message)
}

#[track_caller]
fn check(snapshot: &Snapshot, replicas: u32, expected: (u32, &str, &str)) {
    let (running, actions, message) = scale(snapshot, replicas);
    assert_eq!((running, actions.as_str()), (expected.0, expected.1), "{message}");
    assert!(message.contains(expected.2), "{message}");
}

fn release(snapshot: &mut Snapshot, pod: &str) {
    snapshot.datanode(pod).set_duty(Duty::Decommission);
    snapshot.datanode(pod).may_stop = true;
}

/// The last worker has been drained and has stopped, and its claim is still there.
fn stopped() -> Snapshot {
    let mut snapshot = four();
    release(&mut snapshot, LAST);
    snapshot.datanode(LAST).live = false;
    snapshot.sets[2].spec.replicas = 1;
    snapshot.pods.retain(|pod| pod.name() != LAST);
    snapshot
}

#[test]
fn a_worker_is_decommissioned_then_stopped_then_erased_then_forgotten() {
    let mut snapshot = four();
    check(&snapshot, 3, (4, "decommission lake-worker-a-1", "about to begin"));

    let datanode = snapshot.datanode(LAST);
    datanode.set_duty(Duty::Decommission);
    (datanode.blocks_to_move, datanode.waiting_for) = (7, "/log is open".into());
    check(
        &snapshot,
        3,
        (4, "", "lake-worker-a-1 waits because it has 7 blocks to move (/log is open)"),
    );

    release(&mut snapshot, LAST);
    check(&snapshot, 3, (3, "", "lake-worker-a-1 has been drained"));
    snapshot.sets[2].spec.replicas = 1;
    check(&snapshot, 3, (3, "", "its pod has yet to stop"));

    let mut snapshot = stopped();
    check(&snapshot, 3, (3, "delete claim data-lake-worker-a-1: no block depends on it", ""));
    snapshot.delete_claim(LAST);
    check(&snapshot, 3, (3, "", ""));
    snapshot.claims.retain(|claim| !claim.is_terminating());
    check(
        &snapshot,
        3,
        (3, "forget the former volume of lake-worker-a-1", "the size that it asks for"),
    );
}

#[test]
fn a_stopped_workers_claim_is_kept_in_any_doubt_and_it_starts_again_if_it_is_needed() {
    type Fault = fn(&mut Snapshot);
    let faults: [(Fault, u32, &str); 8] = [
        (|s| s.reply(0).missing_blocks = 1, 4, "1 blocks are missing"),
        (
            |s| (s.datanode(LAST).may_stop, s.reply(0).blocks_at_risk) = (false, 1),
            4,
            "blocks to move",
        ),
        (|s| s.datanode(LAST).may_stop = false, 3, "blocks to move"),
        (|s| s.reply(0).datanodes.retain(|node| node.live), 4, "never seen its volume"),
        (|s| s.reply(0).replicable_blocks = 1, 3, "1 blocks are under-replicated"),
        (|s| s.reply(0).awaiting_reports = true, 3, "waiting for DataNodes' reports"),
        (|s| s.reply(0).rolled_back = true, 3, "the namespace is older"),
        (|s| s.voters[0] = None, 3, "no NameNode is active"),
    ];
    for (fault, running, message) in faults {
        let mut snapshot = stopped();
        fault(&mut snapshot);
        check(&snapshot, 3, (running, "", message));
    }
}

#[test]
fn a_drained_worker_stops_once_its_jobs_have_ended_or_have_had_their_time() {
    let mut snapshot = four();
    snapshot.fleet().nodes = [(LAST, 2), ("lake-worker-b-0", 0)]
        .map(|(pod, containers)| fixtures::nodemanager(pod, containers))
        .into();
    release(&mut snapshot, LAST);
    let actions = "close lake-worker-a-1 to new containers; annotate pod lake-worker-a-1";
    check(&snapshot, 3, (4, actions, "it runs 2 containers"));
    snapshot.nodemanager(LAST).draining = true;
    snapshot.note_drain(LAST, Some(snapshot.now));
    snapshot.now += Duration::from_secs(299);
    check(&snapshot, 3, (4, "", "it runs 2 containers, for at most 300 s in all"));
    assert!(
        scale(&snapshot, 4).1.starts_with("open lake-worker-a-1 to new containers; annotate pod")
    );

    type Change = fn(&mut Snapshot);
    let changes: [(Change, u32); 5] = [
        (|s| s.now += Duration::from_secs(1), 3),
        (|s| s.nodemanager(LAST).may_stop = true, 3),
        (|s| s.fleet().nodes.clear(), 3),
        (|s| (s.fleet().nodes, s.fleet().recovering) = (Vec::new(), true), 4),
        (|s| s.fleet = None, 4),
    ];
    for (change, running) in changes {
        let mut snapshot = snapshot.clone();
        change(&mut snapshot);
        check(&snapshot, 3, (running, "", ""));
    }

    snapshot.nodemanager("lake-worker-b-0").trouble = "its disk is full".into();
    check(&snapshot, 3, (4, "open lake-worker-a-1 to new containers", "it runs 2 containers"));
}

#[test]
fn scaling_up_again_calls_a_drain_off_and_keeps_the_volume() {
    let mut snapshot = four();
    release(&mut snapshot, LAST);
    check(&snapshot, 4, (4, "return lake-worker-a-1 to service", "the size that it asks for"));
    check(&stopped(), 4, (4, "", ""));
}

#[test]
fn a_drained_volumes_word_does_not_count_for_the_next_one_of_its_pod() {
    let mut snapshot = four();
    release(&mut snapshot, LAST);
    snapshot.datanode(LAST).live = false;
    let successor = DataNodeStatus { uuid: "new".into(), ..fixtures::datanode(LAST) };
    snapshot.reply(0).datanodes.push(successor);
    let actions = "decommission lake-worker-a-1; forget the former volume of lake-worker-a-1";
    check(&snapshot, 3, (4, actions, ""));
}

#[test]
fn a_pool_that_is_applied_again_mounts_every_volume_before_it_shrinks() {
    let snapshot =
        Snapshot { sets: Vec::new(), pods: Vec::new(), voters: Default::default(), ..four() };
    check(&snapshot, 3, (4, "", "no NameNode is active"));
}

#[test]
fn a_pool_shrinks_only_as_far_as_replication_allows() {
    check(&healthy(), 2, (3, "", "keeps 3 workers, not 2: files have 3 replicas"));
    check(&four(), 0, (4, "decommission lake-worker-a-1", "workers to drain: 1"));
    let sizes = sized(&healthy(), json!({"dfs.replication": "2"}), &[("lake", 2)]);
    assert_eq!((sizes[0].drains.len(), &sizes[0].held), (1, &None));
}

#[test]
fn pools_together_keep_a_worker_on_each_rack_that_replicas_need() {
    let racks = |cold: &[&'static str]| {
        let lake = ["a", "b", "c"].map(|rack| ("lake", rack, 1));
        with_workers(&Vec::from_iter(
            lake.into_iter().chain(cold.iter().map(|rack| ("cold", *rack, 3))),
        ))
    };
    let held = &sized(&racks(&["c"]), json!({}), &[("lake", 0), ("cold", 3)])[0];
    assert_eq!(Vec::from_iter(held.drains.iter().map(|drain| &drain.pod)), ["lake-worker-c-0"]);
    assert!(held.held.as_ref().unwrap().contains("spread over 3 racks"));

    let both = sized(&racks(&["a", "b", "c"]), json!({}), &[("lake", 0), ("cold", 0)]);
    assert_eq!(Vec::from_iter(both.iter().map(|size| racks::total(&size.target))), [0, 3]);
}

#[test]
fn a_drain_does_not_begin_if_the_data_would_not_fit() {
    let mut snapshot = four();
    snapshot.reply(0).datanodes.iter_mut().for_each(|node| node.used_bytes = 6_800 << 20);
    check(&snapshot, 3, (4, "", "would fill more than 85% of the 30.0Gi"));

    let datanode = snapshot.datanode(LAST);
    datanode.set_duty(Duty::Decommission);
    (datanode.replicas, datanode.blocks_to_move) = (100, 100);
    check(&snapshot, 3, (4, "", "100 blocks to move"));
    snapshot.datanode("lake-worker-b-0").used_bytes = 9_800 << 20;
    check(&snapshot, 3, (4, "return lake-worker-a-1 to service", "more than 95%"));
}

#[test]
fn a_drain_does_not_begin_while_too_few_others_would_take_writes() {
    let mut snapshot = four();
    snapshot.set_pod("lake-worker-b-0", OLD, Health::NoImage);
    snapshot.datanode("lake-worker-b-0").live = false;
    check(
        &snapshot,
        3,
        (4, "", "it needs 3 other live DataNodes: datanode in pod lake-worker-b-0"),
    );
}

#[test]
fn a_worker_is_retired_in_place_once_another_has_joined_its_rack() {
    const FIRST: &str = "lake-worker-a-0";
    type Request = fn(&mut Snapshot);
    let requests: [Request; 2] =
        [|s| s.annotate(FIRST, annotation::RETIRE, "true"), |s| s.delete_claim(FIRST)];
    let zone = |rack| json!({"metadata": {"labels": {"topology.kubernetes.io/zone": rack}}});
    for request in requests {
        let mut snapshot =
            Snapshot { nodes: fixtures::parse(json!(["a", "b", "c"].map(zone))), ..healthy() };
        request(&mut snapshot);
        check(&snapshot, 3, (4, "", "it needs 3 other live DataNodes"));
        assert_eq!(sized(&snapshot, json!({}), &[("lake", 3)])[0].running[&Rack("a".into())], 2);

        let mut snapshot = four();
        request(&mut snapshot);
        check(&snapshot, 3, (4, "decommission lake-worker-a-0", ""));
        release(&mut snapshot, FIRST);
        if !snapshot.claim(FIRST).is_terminating() {
            check(
                &snapshot,
                3,
                (4, "delete claim data-lake-worker-a-0: no block depends on it", ""),
            );
            snapshot.delete_claim(FIRST);
        }
        check(&snapshot, 3, (4, "delete pod lake-worker-a-0: no block depends on it", ""));
    }
}
