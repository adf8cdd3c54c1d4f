use howdah_yarn_wire::{Backlog, Locality};

use super::*;
use crate::scheduler::Unschedulable;

const DELAY: Duration = Duration::from_millis(200);
const GROWING: &str =
    "yarn.scheduler.maximum-allocation-mb=8192 yarn.scheduler.maximum-allocation-vcores=8";

fn ask(id: u64, hosts: &[&str]) -> Ask {
    Ask { id, resources: TASK, hosts: names(hosts), ..Ask::default() }
}

/// Nodes with room for one task each, and an attempt whose master runs.
fn running_on(hosts: &[&str]) -> (Bench, AttemptId) {
    let mut bench = Bench::new("", hosts, slots(1));
    let attempt = bench.start("default", "ann");
    (bench, attempt)
}

fn placements(grants: &[Grant]) -> Vec<(u64, &str, Locality)> {
    grants.iter().map(|grant| (grant.ask, grant.node.id.host.as_str(), grant.locality())).collect()
}

#[test]
fn an_ask_takes_its_host_then_after_a_delay_its_rack_then_after_another_anything() {
    let (mut bench, attempt) = running_on(&["a1", "a2", "b1"]);
    (1..=3).for_each(|id| bench.ask(attempt, ask(id, &["a1"])));
    assert_eq!(placements(&bench.pass()), [(1, "a1", Locality::Host)]);
    assert_eq!(bench.scheduler.next_wakeup(bench.now), Some(DELAY));
    assert_eq!(placements(&bench.wait(DELAY)), [(2, "a2", Locality::Rack)]);
    assert_eq!(bench.scheduler.next_wakeup(bench.now), Some(2 * DELAY));
    assert_eq!(placements(&bench.wait(DELAY)), [(3, "b1", Locality::Any)]);
    assert_eq!(bench.scheduler.next_wakeup(bench.now), None);
}

#[test]
fn on_a_full_cluster_the_delay_starts_with_the_first_offer() {
    let (mut bench, attempt) = running_on(&["a1", "b1"]);
    bench.ask(attempt, ask(1, &["a1"]));
    let mut running = bench.pass();
    bench.ask(attempt, ask(2, &["b1"]));
    running.extend(bench.pass());
    bench.ask(attempt, ask(3, &["a1"]));
    assert_eq!(bench.wait(60 * SECOND), []);
    bench.scheduler.release(running[1].container);
    assert_eq!(bench.pass(), []);
    bench.scheduler.release(running[0].container);
    assert_eq!(placements(&bench.wait(DELAY / 2)), [(3, "a1", Locality::Host)]);
}

#[test]
fn nothing_waits_for_a_host_that_could_never_serve_it() {
    let (mut bench, attempt) = running_on(&["a1", "b1", "b2", "c-closed"]);
    bench.scheduler.add_node(node("a-tiny", Resources::new(100, 1)));
    bench.scheduler.set_open(&node("c-closed", TASK).id, false);
    for (id, host) in [(1, "a-tiny"), (2, "has-no-nodemanager"), (3, "c-closed")] {
        bench.ask(attempt, ask(id, &[host]));
    }
    let expected = [(1, "a1", Locality::Rack), (2, "b2", Locality::Any), (3, "b1", Locality::Any)];
    assert_eq!(placements(&bench.pass()), expected);
}

#[test]
fn a_freed_node_prefers_its_own_work_to_older_work() {
    let (mut bench, attempt) = running_on(&["a1", "a2"]);
    for (id, hosts) in [(1, &["a1"][..]), (2, &["a2"]), (3, &[]), (4, &["a2"])] {
        bench.ask(attempt, ask(id, hosts));
    }
    let on_a2 = bench.pass().iter().find(|grant| grant.ask == 2).unwrap().container;
    bench.scheduler.release(on_a2);
    assert_eq!(placements(&bench.pass()), [(4, "a2", Locality::Host)]);
}

#[test]
fn a_later_priority_does_not_take_the_room_that_an_earlier_one_waits_for() {
    let (mut bench, attempt) = running_on(&["a1", "a2"]);
    bench.ask(attempt, Ask { priority: 9, ..ask(1, &[]) });
    bench.ask(attempt, ask(2, &["a1"]));
    bench.ask(attempt, ask(3, &["a1"]));
    assert_eq!(placements(&bench.pass()), [(2, "a1", Locality::Host)]);
    bench.scheduler.cancel(attempt, 3);
    assert_eq!(placements(&bench.pass()), [(1, "a2", Locality::Any)]);
}

#[test]
fn a_strict_ask_waits_for_its_host_even_if_that_has_yet_to_join() {
    let (mut bench, attempt) = running_on(&["a1"]);
    bench.ask(attempt, Ask { strict: true, ..ask(1, &["a2"]) });
    assert_eq!([bench.pass(), bench.wait(3600 * SECOND)].concat(), []);
    assert_eq!(bench.scheduler.backlog(), Backlog::default());
    bench.scheduler.add_node(node("a2", slots(1)));
    assert_eq!(placements(&bench.pass()), [(1, "a2", Locality::Host)]);
    let nowhere = Ask { strict: true, avoid_hosts: names(&["a1"]), ..ask(2, &["a1"]) };
    assert_eq!(bench.scheduler.ask(attempt, nowhere, bench.now), Err(Unschedulable::Nowhere));
}

#[test]
fn avoided_and_closed_nodes_get_nothing() {
    let (mut bench, attempt) = running_on(&["a1", "a2"]);
    let a2 = node("a2", TASK).id;
    bench.scheduler.set_open(&a2, false);
    bench.ask(attempt, Ask { avoid_hosts: names(&["a1"]), ..ask(1, &["a1"]) });
    assert_eq!([bench.pass(), bench.wait(SECOND), bench.wait(SECOND)].concat(), []);
    assert_eq!(bench.scheduler.backlog().containers, 1);
    bench.scheduler.set_open(&a2, true);
    assert_eq!(placements(&bench.pass()), [(1, "a2", Locality::Rack)]);
}

#[test]
fn a_master_avoids_a_host_only_while_there_is_another() {
    let mut bench = Bench::new("", &["a1", "a2"], slots(1));
    for (avoided, expected) in [(&["a2"][..], "a1"), (&["a1"], "a2"), (&["a1", "a2"], "a2")] {
        let attempt = bench.submit("default", "ann", MASTER);
        bench.scheduler.avoid_for_master(attempt, &names(avoided));
        assert_eq!(bench.pass()[0].node.id.host, expected);
    }
}

#[test]
fn without_a_limit_what_no_known_node_could_hold_is_refused() {
    let (mut bench, attempt) = running_on(&["a1"]);
    let whole_node = Ask { resources: slots(1), ..ask(1, &[]) };
    assert_eq!(
        bench.scheduler.ask(attempt, whole_node.clone(), bench.now).unwrap_err().to_string(),
        "no node can ever hold a container of <memory:1792, vCores:1>; \
         the most room on a node is <memory:1536, vCores:1>"
    );
    let second = node("a2", slots(1));
    bench.scheduler.add_node(second.clone());
    bench.scheduler.remove_node(&second.id);
    let mut ask = || bench.scheduler.ask(attempt, whole_node.clone(), Duration::ZERO);
    assert_eq!(ask(), Ok(()), "the node may come back");
    assert_eq!(ask(), Err(Unschedulable::DuplicateAsk(1)));
    assert!(bench.scheduler.admit(&submission(2, "default", slots(2)), "ann").is_err());
}

#[test]
fn a_cluster_grows_from_nothing_by_its_backlog() {
    let mut bench = Bench::new(GROWING, &[], TASK);
    let attempt = bench.submit("default", "ann", MASTER);
    assert_eq!(bench.pass(), []);
    assert_eq!(
        bench.scheduler.backlog(),
        Backlog { containers: 1, total: MASTER, largest: MASTER }
    );
    assert_eq!(
        bench.scheduler.why_waiting(attempt),
        "Waiting for room for a master of <memory:256, vCores:0>; \
         0 NodeManagers offered <memory:0, vCores:0> in all"
    );
    bench.scheduler.add_node(node("a1", slots(1)));
    assert_eq!(bench.pass().len(), 1);

    let large = Resources::new(4096, 4);
    bench.ask_for(attempt, 3, TASK);
    bench.ask_for(attempt, 1, large);
    assert_eq!(bench.pass().len(), 1);
    let total = TASK + TASK + large;
    assert_eq!(bench.scheduler.backlog(), Backlog { containers: 3, total, largest: large });
    let too_large = Ask { resources: Resources::new(8193, 1), ..Ask::default() };
    let refusal = bench.scheduler.ask(attempt, too_large, bench.now).unwrap_err().to_string();
    assert!(refusal.contains("yarn.scheduler.maximum-allocation-mb"), "{refusal}");
    bench.scheduler.add_node(node("a2", slots(8)));
    assert_eq!(bench.pass().len(), 3);
    assert_eq!(bench.scheduler.backlog(), Backlog::default());
}

#[test]
fn what_waits_for_a_limit_or_for_its_host_is_no_backlog() {
    let limited = "root.queues=a,b root.a.maximum-capacity=50";
    let mut bench = Bench::new(limited, &["a1", "b1"], slots(4));
    let (a, b) = (bench.start("a", "ann"), bench.start("b", "bob"));
    bench.ask_for(a, 10, TASK);
    assert_eq!(bench.pass().len(), 4);
    assert_eq!(bench.scheduler.backlog().containers, 0);
    assert!(bench.scheduler.why_waiting(a).ends_with("the queue root.a is at its maximum"));
    assert_eq!((bench.scheduler.headroom(a).vcores, bench.scheduler.headroom(b).vcores), (0, 4));
    (1..=7).for_each(|id| bench.ask(b, ask(id, &["a1"])));
    assert_eq!(bench.pass().len(), 2);
    assert_eq!(bench.scheduler.backlog().containers, 0);
    assert_eq!([bench.wait(DELAY), bench.wait(DELAY)].concat().len(), 2);
    let backlogs = bench.scheduler.queues().into_iter().map(|queue| queue.backlog.containers);
    assert_eq!(backlogs.collect::<Vec<_>>(), [3, 0, 3]);
}

#[test]
fn adopted_containers_count_and_new_ones_carry_the_epoch() {
    let mut scheduler = Scheduler::new(Policy::default(), 7);
    let (node, submission) = (node("a1", slots(1)), submission(1, "default", MASTER));
    let attempt = submission.id.attempt(1);
    scheduler.adopt_attempt(attempt, "ann", &submission);
    assert!(!scheduler.adopt(attempt.master_container(), &node.id, MASTER));
    scheduler.add_node(node.clone());
    let old = [2, 3].map(|number| attempt.container_in(6, number));
    assert!(old.iter().all(|&container| scheduler.adopt(container, &node.id, TASK)));
    assert!(!scheduler.adopt(old[0], &node.id, TASK));
    scheduler.ask(attempt, ask(1, &[]), Duration::ZERO).unwrap();
    scheduler.release(old[0]);
    assert_eq!(scheduler.schedule(Duration::ZERO), [], "the node was overfull, and is now full");
    scheduler.release(old[1]);
    assert_eq!(scheduler.schedule(Duration::ZERO)[0].container, attempt.container_in(7, 2));
}

#[test]
fn an_attempt_may_not_wait_for_endless_kinds_of_container() {
    let (mut bench, attempt) = running_on(&["a1"]);
    let mut ask =
        |id| bench.scheduler.ask(attempt, Ask { priority: id, ..ask(id.into(), &[]) }, SECOND);
    assert!((0..1000).all(|id| ask(id).is_ok()));
    assert_eq!(ask(1000), Err(Unschedulable::TooManyKinds));
    bench.scheduler.cancel_all(attempt);
    assert_eq!(bench.pass(), []);
}
