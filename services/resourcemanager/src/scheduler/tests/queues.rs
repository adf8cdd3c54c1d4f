use Preemption::{Kill, Warn};

use super::*;

const HALVES: &str = "root.queues=a,b";

/// What an attempt in each of the queues gets of `room` tasks, when each wants them all.
fn shares<const N: usize>(settings: &str, room: u32, owners: [(&str, &str); N]) -> [usize; N] {
    let mut bench = Bench::new(settings, &["a1"], Resources::new(1 << 20, room));
    let attempts = owners.map(|(queue, user)| bench.start(queue, user));
    attempts.iter().for_each(|&attempt| bench.ask_for(attempt, room as usize, TASK));
    counts(&bench.pass(), attempts)
}

#[test]
fn each_policy_shares_spare_room_in_its_own_way() {
    let tree = "root.queues=a,b,idle root.a.capacity=10 root.b.capacity=30";
    let share = |class| shares(&format!("class={class} {tree}"), 40, [("a", "ann"), ("b", "bob")]);
    assert_eq!(POLICIES.map(share), [[28, 12], [10, 30], [20, 20]]);
    let one_queue = |class| shares(&format!("class={class}"), 8, [("default", "ann"); 2]);
    assert_eq!(POLICIES.map(one_queue), [[8, 0], [8, 0], [4, 4]]);
}

#[test]
fn weights_share_the_cluster() {
    for class in ["capacity", "fair"] {
        let settings = format!("class={class} root.queues=a,b,idle root.a.weight=3");
        assert_eq!(shares(&settings, 40, [("a", "ann"), ("b", "bob")]), [30, 10], "{class}");
    }
}

#[test]
fn spare_room_stays_in_its_parent_and_under_its_maximum() {
    let tree = "root.queues=p,q root.p.queues=a,idle";
    assert_eq!(shares(tree, 40, [("a", "ann"), ("q", "bob")]), [20, 20]);
    assert_eq!(shares(&format!("{tree} root.p.maximum-capacity=75"), 40, [("a", "ann")]), [30]);
    let tiny = "root.default.maximum-capacity=1";
    assert_eq!(shares(tiny, 4, [("default", "ann")]), [1], "no limit stops a first task");
}

#[test]
fn users_share_a_queue_down_to_its_floor_and_up_to_its_factor() {
    let users = ["ann", "bob", "cat"].map(|user| ("default", user));
    let among = |floor: u32| {
        let mut bench = Bench::new(
            &format!("root.minimum-user-limit-percent={floor}"),
            &["a1"],
            Resources::new(12 * 1024 + 768, 100),
        );
        let attempts = users.map(|(queue, user)| bench.start(queue, user));
        attempts.iter().for_each(|&attempt| bench.ask_for(attempt, 20, TASK));
        counts(&bench.pass(), attempts)
    };
    assert_eq!([10, 50, 100].map(among), [[4, 4, 4], [7, 5, 0], [12, 0, 0]]);
    let factor = format!("{HALVES} root.a.user-limit-factor=0.5");
    assert_eq!(shares(&factor, 40, [("a", "ann"), ("a", "ann"), ("a", "bob")]), [10, 0, 10]);
}

#[test]
fn a_new_priority_or_queue_counts_at_once() {
    let mut bench = Bench::new(HALVES, &["a1"], slots(4));
    let (old, new) = (bench.start("a", "ann"), bench.start("a", "ann"));
    bench.ask_for(old, 2, TASK);
    bench.ask_for(new, 3, TASK);
    bench.scheduler.set_priority(new.application, 1);
    assert_eq!(counts(&bench.pass(), [old, new]), [1, 3]);
    assert_eq!(bench.scheduler.move_to_queue(new.application, "b").unwrap(), "root.b");
    let containers = bench.scheduler.queues().into_iter().map(|queue| queue.containers);
    assert_eq!(containers.collect::<Vec<_>>(), [6, 2, 4]);
    assert!(bench.scheduler.move_to_queue(new.application, "c").is_err());
}

#[test]
fn masters_start_in_turn_and_hold_at_most_half() {
    let mut bench = Bench::new("", &["a1"], Resources::new(1024, 1));
    let [first, large, small] =
        [256, 512, 128].map(|mb| bench.submit("", "ann", Resources::new(mb, 0)));
    assert_eq!(counts(&bench.pass(), [first, large, small]), [1, 0, 0]);
    assert!(bench.scheduler.why_waiting(large).contains("masters hold all that they may"));
    bench.scheduler.release(first.master_container());
    assert_eq!(counts(&bench.pass(), [large, small]), [1, 0]);
}

/// Queue `a` fills a node of four, and then `b` starts.
fn borrowed(settings: &str) -> (Bench, Vec<Grant>, AttemptId) {
    let mut bench = Bench::new(settings, &["a1"], slots(4));
    let borrower = bench.start("a", "ann");
    bench.ask_for(borrower, 10, TASK);
    let grants = bench.pass();
    let owner = bench.start("b", "bob");
    (bench, grants, owner)
}

#[test]
fn the_newest_borrowers_are_warned_then_killed_and_no_more_than_is_owed() {
    let (mut bench, grants, owner) = borrowed(HALVES);
    bench.ask_for(owner, 10, TASK);
    let [third, fourth] = [grants[2].container, grants[3].container];
    assert_eq!(bench.preempted_after(SECOND), [Warn(fourth), Warn(third)]);
    assert_eq!(bench.preempted_after(GRACE - SECOND), []);
    assert_eq!(bench.preempted_after(SECOND), [Kill(third), Kill(fourth)]);
    assert_eq!(bench.preempted_after(10 * SECOND), [], "the dying are not replaced as victims");
    [third, fourth].into_iter().for_each(|victim| bench.scheduler.release(victim));
    assert_eq!(counts(&bench.pass(), [owner]), [2]);
    assert_eq!(bench.preempted_after(3600 * SECOND), []);
}

#[test]
fn a_victim_is_spared_if_room_turns_up_or_the_ask_goes() {
    let (mut bench, grants, owner) = borrowed(HALVES);
    bench.ask_for(owner, 2, TASK);
    assert_eq!(bench.preempted_after(SECOND).len(), 2);
    bench.scheduler.add_node(node("a2", TASK));
    assert_eq!(counts(&bench.pass(), [owner]), [1]);
    bench.scheduler.cancel_all(owner);
    assert_eq!(bench.preempted_after(2 * GRACE), []);
    assert_eq!(grants.len(), 4);
}

#[test]
fn nothing_is_killed_unless_that_lets_the_ask_start() {
    let off = "yarn.resourcemanager.scheduler.monitor.enable=false";
    for (settings, wanted) in [
        (HALVES.to_owned(), Resources::new(1024, 3)),
        (format!("{HALVES} root.a.disable_preemption=true"), TASK),
        (format!("{HALVES} {off}"), TASK),
    ] {
        let (mut bench, _, owner) = borrowed(&settings);
        bench.ask_for(owner, 1, wanted);
        assert_eq!(bench.preempted_after(SECOND), [], "{settings}");
    }
}

#[test]
fn a_master_is_taken_only_from_a_queue_that_has_no_tasks() {
    let mut bench =
        Bench::new("root.queues=a,b root.a.capacity=0", &["a1"], Resources::new(2048, 4));
    let borrower = bench.start("a", "ann");
    bench.ask_for(borrower, 1, TASK);
    let task = bench.pass()[0].container;
    let owner = bench.start("b", "bob");
    bench.ask_for(owner, 1, TASK);
    assert_eq!(bench.preempted_after(SECOND), [Warn(task)]);
    bench.scheduler.release(task);
    assert_eq!(bench.pass().len(), 1);
    bench.ask_for(owner, 1, Resources::new(768, 1));
    assert_eq!(bench.preempted_after(SECOND), [Warn(borrower.master_container())]);
}

#[test]
fn a_sibling_gives_back_room_under_their_parents_maximum() {
    let tree = "root.queues=p,z root.p.capacity=55 root.p.maximum-capacity=55 root.p.queues=a,b";
    let (mut bench, grants, owner) = borrowed(tree);
    bench.ask_for(owner, 5, TASK);
    assert_eq!(bench.preempted_after(SECOND), [Warn(grants[1].container)]);
    bench.scheduler.release(grants[1].container);
    assert_eq!(counts(&bench.pass(), [owner]), [1]);
}

#[test]
fn only_the_fair_policy_preempts_within_a_queue() {
    let warned = |class| {
        let mut bench = Bench::new(&format!("class={class}"), &["a1"], slots(6));
        let [first, second, third] = [(); 3].map(|()| bench.start("default", "ann"));
        bench.ask_for(first, 6, TASK);
        assert_eq!(bench.pass().len(), 6);
        [second, third].into_iter().for_each(|attempt| bench.ask_for(attempt, 6, TASK));
        for warning in bench.preempted_after(SECOND) {
            let (Warn(victim) | Kill(victim)) = warning;
            bench.scheduler.release(victim);
        }
        counts(&bench.pass(), [second, third])
    };
    assert_eq!(POLICIES.map(warned), [[0, 0], [0, 0], [2, 2]]);
}

#[test]
fn a_large_ask_does_not_keep_room_idle_behind_a_service() {
    let mut bench = Bench::new("", &["a1"], slots(4));
    let [large, service, small] = [(); 3].map(|()| bench.start("default", "ann"));
    bench.ask_for(large, 1, TASK);
    let own = bench.pass()[0].container;
    bench.ask_for(large, 1, Resources::new(1024, 4));
    bench.ask_for(service, 1, TASK);
    assert_eq!(counts(&bench.pass(), [service]), [1]);
    bench.ask_for(small, 1, TASK);
    assert_eq!(
        counts(&bench.wait(SECOND), [small]),
        [1],
        "an older container is in the way anyhow"
    );

    bench.scheduler.release(own);
    assert_eq!(bench.wait(SECOND), []);
    bench.ask_for(small, 1, TASK);
    assert_eq!(bench.wait(SECOND), [], "the node is reserved");
    assert_eq!(counts(&bench.wait(90 * SECOND), [small]), [1], "the reservation has lapsed");
    bench.ask_for(small, 1, TASK);
    assert_eq!(counts(&bench.wait(SECOND), [small]), [1], "and is not made again");
}

#[test]
fn masters_that_wait_for_each_others_room_take_turns() {
    let mut bench = Bench::new("", &["a1"], Resources::new(1024, 4));
    let (first, second) = (bench.start("", "ann"), bench.start("", "bob"));
    [first, second]
        .into_iter()
        .for_each(|attempt| bench.ask_for(attempt, 1, Resources::new(768, 1)));
    assert_eq!(bench.preempted_after(SECOND), [Warn(second.master_container())]);
    assert_eq!(bench.preempted_after(GRACE), [Kill(second.master_container())]);
    bench.scheduler.remove_attempt(second);
    bench.scheduler.release(second.master_container());
    let again = bench.submit("", "bob", MASTER);
    let task = bench.pass()[0].container;
    bench.scheduler.release(task);
    assert_eq!([bench.pass(), bench.wait(SECOND)].concat(), [], "the first may want another task");
    assert!(bench.scheduler.why_waiting(again).contains("no node for the tasks"));
    bench.scheduler.remove_attempt(first);
    assert_eq!(counts(&bench.pass(), [again]), [1]);
}
