//! The plan against a make-believe cluster.

mod cluster;

use proptest::prelude::*;
use proptest::sample::Index;

use self::cluster::{Cluster, TASK_STEPS, host};
use super::placement::WORKER_LEASE;
use super::*;
use crate::counters::Counter::*;
use crate::status::Status;
use crate::testing::seeded;

const NO_SPECULATION: [(&str, &str); 2] =
    [("mapreduce.map.speculative", "false"), ("mapreduce.reduce.speculative", "false")];
const LATE_REDUCERS: (&str, &str) = ("mapreduce.job.reduce.slowstart.completedmaps", "1");

#[test]
fn a_healthy_job_runs_each_task_once_near_its_data() {
    let counters = Cluster::new(24, 3, 3, 2, &[]).run_to_exact_success();
    let launched = [LaunchedMaps, DataLocalMaps, LaunchedReduces].map(|each| counters.get(each));
    assert_eq!(launched, [24, 24, 3]);
}

#[test]
fn a_job_with_no_input_or_no_tasks_succeeds() {
    Cluster::new(0, 2, 1, 1, &[]).run_to_exact_success();
    Cluster::new(0, 0, 1, 1, &[]).run_to_exact_success();
}

#[test]
fn a_worker_is_reused_until_its_lease_runs_out() {
    let mut cluster = Cluster::new(9, 0, 1, 1, &[]);
    cluster.run_to_end();
    let tasks_per_lease = WORKER_LEASE.as_millis() as u32 / (TASK_STEPS * 100) + 1;
    assert_eq!(cluster.containers_granted, u64::from(9 / tasks_per_lease));
}

#[test]
fn an_idle_worker_is_given_back_rather_than_sent_far_from_the_data() {
    let mut cluster = Cluster::new(2, 0, 2, 1, &[]);
    cluster.machines[1].slots = 0;
    cluster.run_until(|cluster| cluster.done(Kind::Map) == 1);
    assert!(cluster.containers.is_empty());
    assert_eq!(cluster.asks[0].hosts, [host(1)]);
    assert_eq!(cluster.run_to_exact_success().get(OtherLocalMaps), 1);
}

#[test]
fn maps_wait_for_a_busy_host_with_their_data_only_in_a_short_line() {
    let moved = |maps| {
        let mut cluster = Cluster::new(maps, 0, 1, 1, &[]);
        cluster.step();
        cluster.add_node();
        cluster.step();
        cluster.launched(Kind::Map) - 1
    };
    assert_eq!((moved(3), moved(4)), (0, 1));
}

#[test]
fn a_worker_does_not_wait_long_for_reducers_that_cannot_start() {
    let mut cluster = Cluster::new(2, 1, 2, 1, &[LATE_REDUCERS, NO_SPECULATION[0]]);
    cluster.machines[1].slowness = 10;
    cluster.run_until(|cluster| cluster.done(Kind::Map) == 1);
    assert_eq!(cluster.containers.len(), 2);
    cluster.run_until(|cluster| cluster.containers.len() == 1);
    assert_eq!((cluster.running(Kind::Map), cluster.launched(Kind::Reduce)), (1, 0));
}

#[test]
fn reducers_start_before_the_last_map_ends_and_do_not_time_out_waiting() {
    let keys = [NO_SPECULATION[0], ("mapreduce.task.timeout", "1000")];
    let mut cluster = Cluster::new(2, 1, 2, 1, &keys);
    cluster.machines[1].slowness = 10;
    cluster.run_until(|cluster| cluster.running(Kind::Reduce) == 1);
    assert_eq!(cluster.running(Kind::Map), 1);
    assert_eq!(cluster.run_to_exact_success().get(LaunchedReduces), 1);
}

#[test]
fn reducers_that_hold_all_the_room_give_way_to_a_lost_map() {
    let mut cluster = Cluster::new(2, 9, 2, 1, &[LATE_REDUCERS]);
    cluster.run_until(|cluster| cluster.running(Kind::Reduce) == 2);
    cluster.stored.pop_first();
    let counters = cluster.run_to_exact_success();
    let counts = [LaunchedMaps, FailedMaps, KilledReduces, FailedReduces];
    assert_eq!(counts.map(|each| counters.get(each)), [3, 1, 1, 0]);
}

#[test]
fn lost_output_is_made_again_only_if_a_reducer_needs_it() {
    let maps_launched = |reducers| {
        let mut cluster = Cluster::new(2, reducers, 2, 1, &[LATE_REDUCERS]);
        cluster.run_until(|cluster| cluster.running(Kind::Reduce) > 0);
        cluster.step();
        let spare = 1 - cluster.containers[&cluster.busy()[0]].node;
        cluster.restart_node(spare);
        cluster.run_to_exact_success().get(LaunchedMaps)
    };
    assert_eq!((maps_launched(1), maps_launched(3)), (2, 3));
}

#[test]
fn output_that_can_never_be_fetched_fails_the_job() {
    let mut cluster = Cluster::new(1, 1, 1, 2, &[]);
    while cluster.plan.outcome().is_none() {
        cluster.stored.clear();
        cluster.grant_all();
        // The reducer must not see the map's output in the step that makes it.
        if cluster.running(Kind::Map) == 1 {
            let map = cluster.busy().into_iter().find(|id| {
                cluster.containers[id].work.as_ref().unwrap().attempt.task.kind == Kind::Map
            });
            let map = map.unwrap();
            cluster.containers.get_mut(&map).unwrap().work = None;
            let update = Update::Succeeded { counters: Counters::default(), files: Vec::new() };
            cluster.send(Event::Update(map, update));
        }
        cluster.step();
    }
    assert_eq!(cluster.run_to_end(), Outcome::Failed(TaskId { kind: Kind::Map, index: 0 }));
    assert_eq!(cluster.launched(Kind::Map), 4);
}

#[test]
fn one_node_that_cannot_serve_its_output_does_not_fail_the_job() {
    for (maps, reducers, nodes, slots) in [(3, 1, 3, 2), (12, 2, 3, 2), (4, 6, 2, 1)] {
        let mut cluster = Cluster::new(maps, reducers, nodes, slots, &[]);
        cluster.machines[0].loses_output = true;
        assert!(cluster.run_to_exact_success().get(FailedMaps) > 0);
    }
}

#[test]
fn speculation_keeps_a_slow_node_from_slowing_the_job() {
    let seconds = |slowness, keys: &[(&str, &str)]| {
        let mut cluster = Cluster::new(24, 4, 6, 1, keys);
        cluster.machines[0].slowness = slowness;
        assert_eq!(cluster.run_to_end(), Outcome::Succeeded);
        cluster.now.as_secs_f64()
    };
    let normal = seconds(1, &[]);
    assert!(seconds(10, &[]) < 1.5 * normal);
    assert!(seconds(10, &NO_SPECULATION) > 2.0 * normal);
}

#[test]
fn a_slow_reducer_gets_one_backup_on_another_host() {
    let mut cluster = Cluster::new(2, 2, 2, 1, &[LATE_REDUCERS]);
    cluster.run_until(|cluster| cluster.running(Kind::Reduce) == 2);
    cluster.machines[0].slowness = 100;
    cluster.run_to_end();
    let (backup, node) = cluster.started[4];
    assert_eq!((cluster.started.len(), backup.number, node), (5, 1, 1));
    assert_eq!(cluster.run_to_exact_success().get(KilledReduces), 1);
}

#[test]
fn with_one_host_there_are_no_backups() {
    let mut cluster = Cluster::new(3, 0, 1, 2, &[]);
    cluster.run_until(|cluster| cluster.done(Kind::Map) == 2);
    cluster.machines[0].slowness = 10;
    assert_eq!(cluster.run_to_exact_success().get(LaunchedMaps), 3);
}

#[test]
fn a_host_that_keeps_failing_is_avoided() {
    let mut cluster = Cluster::new(30, 2, 3, 1, &[]);
    cluster.machines[1].fails_tasks = true;
    let counters = cluster.run_to_exact_success();
    assert_eq!((counters.get(FailedMaps), counters.get(FailedReduces)), (3, 0));
}

#[test]
fn a_task_that_fails_everywhere_tries_other_hosts_and_then_fails_the_job() {
    let mut cluster = Cluster::new(1, 1, 3, 1, &[]);
    cluster.machines.iter_mut().for_each(|machine| machine.fails_tasks = true);
    assert_eq!(cluster.run_to_end(), Outcome::Failed(TaskId { kind: Kind::Map, index: 0 }));
    let nodes: Vec<_> = cluster.started.iter().map(|&(_, node)| node).collect();
    assert_eq!(nodes, [0, 1, 2, 0]);
    assert_eq!(cluster.plan.status().failures.len(), 4);
}

#[test]
fn a_silent_attempt_times_out() {
    let mut cluster = Cluster::new(1, 0, 1, 1, &[]);
    cluster.step();
    cluster.now += Duration::from_secs(601);
    cluster.send(Event::Tick);
    assert_eq!(cluster.plan.status().failures[0].diagnostics, "Timed out after 600 secs");
    assert_eq!(cluster.run_to_exact_success().get(FailedMaps), 1);
}

#[test]
fn pre_emption_costs_a_task_nothing() {
    let mut cluster = Cluster::new(1, 0, 1, 1, &[]);
    for _ in 0..10 {
        cluster.step();
        cluster.end_container(cluster.busy()[0], true);
    }
    let counters = cluster.run_to_exact_success();
    assert_eq!((counters.get(KilledMaps), counters.get(FailedMaps)), (10, 0));
}

#[test]
fn a_worker_that_is_wanted_back_or_draining_goes_when_its_attempt_ends() {
    for is_drain in [false, true] {
        let mut cluster = Cluster::new(2, 0, 1, 1, &[]);
        cluster.step();
        cluster.send(match is_drain {
            true => Event::NodeDraining { host: host(0), port: 1 },
            false => Event::WantedBack(WorkerId(1)),
        });
        cluster.run_until(|cluster| cluster.containers.is_empty());
        assert_eq!((cluster.done(Kind::Map), cluster.launched(Kind::Map)), (1, 1));
    }
}

#[test]
fn a_reducer_that_waits_for_maps_is_given_back_at_once() {
    let mut cluster = Cluster::new(2, 1, 2, 1, &NO_SPECULATION);
    cluster.machines[1].slowness = 10;
    cluster.run_until(|cluster| cluster.running(Kind::Reduce) == 1);
    cluster.send(Event::WantedBack(WorkerId(1)));
    assert_eq!(cluster.running(Kind::Reduce), 0);
    assert_eq!(cluster.run_to_exact_success().get(FailedReduces), 0);
}

#[test]
fn a_limit_on_running_tasks_holds() {
    let mut cluster = Cluster::new(9, 0, 3, 3, &[("mapreduce.job.running.map.limit", "2")]);
    cluster.run_until(|cluster| {
        assert!(cluster.running(Kind::Map) + cluster.asks.len() <= 2);
        cluster.done(Kind::Map) == 9
    });
}

#[test]
fn a_status_counts_running_attempts_once() {
    let mut cluster = Cluster::new(2, 0, 2, 1, &[]);
    cluster.machines[1].slowness = 10;
    cluster.run_until(|cluster| cluster.launched(Kind::Map) == 3);
    cluster.step();
    let Status { tasks, counters, .. } = cluster.plan.status();
    assert_eq!((tasks.map.done, tasks.map.running, counters.get(MapInputRecords)), (1, 2, 2));
    assert!((51..70).contains(&tasks.map.percent()), "{tasks:?}");
}

#[test]
fn a_new_master_redoes_only_what_was_running_or_is_lost() {
    let launched = |restarts_node| {
        let mut cluster = Cluster::new(4, 3, 2, 1, &[]);
        cluster.run_until(|cluster| cluster.launched(Kind::Reduce) == 3);
        cluster.write_journal();
        if restarts_node {
            cluster.restart_node_unseen(0);
        }
        cluster.replace_master();
        let counters = cluster.run_to_exact_success();
        [LaunchedMaps, LaunchedReduces, KilledReduces].map(|each| counters.get(each))
    };
    assert_eq!((launched(false), launched(true)), ([4, 4, 1], [6, 4, 1]));
}

#[test]
fn failures_under_an_earlier_master_still_count() {
    let mut cluster = Cluster::new(1, 0, 1, 1, &[]);
    cluster.machines[0].fails_tasks = true;
    cluster.run_until(|cluster| cluster.launched(Kind::Map) == 3);
    cluster.write_journal();
    cluster.replace_master();
    cluster.run_to_end();
    assert_eq!(cluster.launched(Kind::Map), 4);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_job_ends_exactly_whatever_befalls_it(
        maps in 0..12_usize,
        reducers in 0..8_u32,
        nodes in 1..5_usize,
        slots in 1..3_usize,
        faults in prop::collection::vec((0..30_u32, 0..8_u8, any::<Index>()), 0..25),
    ) {
        let patient = [("mapreduce.map.maxattempts", "100"), ("mapreduce.reduce.maxattempts", "100")];
        let mut cluster = Cluster::new(maps, reducers, nodes, slots, &patient);
        let mut wipes_left = 3;
        for (steps, fault, index) in faults {
            (0..steps).for_each(|_| cluster.step());
            let (busy, node) = (cluster.busy(), index.index(nodes));
            match fault {
                _ if cluster.plan.outcome().is_some() => break,
                0 => cluster.restart_node(node),
                1 => cluster.machines[node].slowness = 1 + steps,
                2 => cluster.write_journal(),
                3 => cluster.replace_master(),
                4 if wipes_left > 0 => {
                    wipes_left -= 1;
                    cluster.stored.clear();
                }
                _ if busy.is_empty() => {}
                5 => cluster.send(Event::WantedBack(*index.get(&busy))),
                _ => cluster.end_container(*index.get(&busy), fault == 6),
            }
        }
        cluster.run_to_exact_success();
    }
}
