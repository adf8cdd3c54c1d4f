//! Bad days that random faults would rarely arrange.

use super::world::Disk;
use super::*;

const LAST: &str = "lake-worker-a-1";

impl Run {
    /// A settled cluster of this size.
    fn of_size(seed: u64, replicas: usize) -> Self {
        let mut run = Self::new(seed, true);
        for size in [3, replicas] {
            run.replicas = size;
            run.settle();
        }
        (0..12).for_each(|_| run.write());
        run
    }

    fn disk(&mut self, pod: &str) -> &mut Disk {
        let disk = self.world.disk_of(pod).unwrap();
        &mut self.world.disks[disk]
    }

    /// Long enough for anything that can happen.
    fn go_on(&mut self) {
        for _ in 0..60 {
            self.pass(0.1);
            self.world.advance(0.6, &mut self.random);
        }
    }

    fn is_gone(&self, pod: &str) -> bool {
        self.world.disk_of(pod).is_none() && !self.world.pods.contains_key(pod)
    }
}

#[test]
fn a_worker_that_is_retired_from_a_cordoned_rack_gives_way_to_another_rack() {
    for seed in 0..6 {
        let mut run = Run::of_size(seed, 3);
        run.world.cordoned = Some("a");
        run.disk("lake-worker-a-0").is_retiring = true;
        run.settle();
        assert_eq!(Vec::from_iter(run.world.sets.values().copied()), [0, 2, 1], "seed {seed}");
        assert!(run.is_whole() && run.is_gone("lake-worker-a-0"), "seed {seed}");
    }
}

#[test]
fn a_drained_worker_does_not_wait_for_its_node_to_be_powered_on() {
    for (seed, is_retired) in [(1, false), (2, true)] {
        let mut run = Run::of_size(seed, 4);
        run.disk(LAST).is_off = true;
        run.disk(LAST).is_retiring = is_retired;
        run.replicas = if is_retired { 4 } else { 3 };
        run.settle();
        assert!(run.is_whole() && run.taken.contains_key("PodDeleted Overdue"));
        assert!(run.world.disks.iter().all(|disk| !(disk.is_off && disk.has_claim)));
    }
}

#[test]
fn a_volume_can_be_given_up_after_its_worker_has_left_its_statefulset() {
    let mut run = Run::of_size(3, 4);
    run.disk(LAST).is_off = true;
    run.disk(LAST).marks.insert(annotation::LOST);
    run.world.sets.insert("a".into(), 1);
    run.world.stop(LAST);
    run.replicas = 3;
    // With a block still to be copied, nothing but the user's word lets it go.
    let only = run.world.blocks.len();
    run.world.blocks.push(1);
    run.disk(LAST).blocks.insert(only);
    run.disk(LAST).duty = Duty::Decommission;
    let snapshot = run.world.observe();
    let actions = decide(&snapshot, &[]).actions;
    assert_eq!(actions[0].to_string(), format!("delete claim data-{LAST}: its volume is lost"));
    run.go_on();
    assert!(run.is_gone(LAST));
}

#[test]
fn raising_the_size_of_claims_stops_no_worker_that_is_being_drained() {
    for is_retired in [false, true] {
        let mut run = Run::of_size(4, 4);
        run.disk(LAST).is_retiring = is_retired;
        run.replicas = 3;
        run.pass(0.0);
        assert_eq!(run.disk(LAST).duty, Duty::Decommission);
        run.remade = Some("a");
        run.pass(0.0);
        assert_eq!((run.world.sets["a"], run.disk(LAST).duty), (2, Duty::Decommission));
        run.settle();
    }
}

#[test]
fn a_dead_worker_that_may_hold_orphans_is_kept_until_it_is_back_or_given_up() {
    for is_given_up in [false, true] {
        let mut run = Run::of_size(5, 4);
        run.disk(LAST).has_orphans = true;
        run.go_on();
        run.disk(LAST).is_off = true;
        run.replicas = 3;
        run.go_on();
        assert_eq!(run.world.sets["a"], 2);
        if is_given_up {
            run.disk(LAST).marks.insert(annotation::LOST);
        } else {
            run.disk(LAST).is_off = false;
            run.go_on();
            assert_eq!(run.world.sets["a"], 2);
            run.disk(LAST).has_orphans = false;
        }
        run.settle();
        assert!(run.is_gone(LAST));
        assert!(run.world.disks.iter().all(|disk| !disk.has_claim || disk.marks.is_empty()));
    }
}

#[test]
fn orphans_on_other_workers_hold_up_no_drain() {
    let mut run = Run::of_size(6, 4);
    run.disk("lake-worker-b-0").has_orphans = true;
    run.go_on();
    run.replicas = 3;
    run.settle();
    assert!(run.is_gone(LAST));
}
