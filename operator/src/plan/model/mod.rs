//! Runs the planners against a model of Kubernetes and HDFS, with seeded requests and faults.
//!
//! The operator dies at random between its actions, and everything else moves at a random pace. Each
//! destructive action is checked against the model's truth, not against what the planners were told.
//! `mishaps` plays particular bad days in the same world, and `jobs` has a world of its own, for YARN.

mod jobs;
mod mishaps;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use howdah_control::admin::Duty;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use self::world::{BAD, Phase, RACKS, World, rack_of};
use super::{Action, Cause, decide, scaling};
use crate::fixtures::{self, NEW, OLD};
use crate::names::{self, annotation, label};

const SEEDS: u64 = 24;
const ROUNDS: usize = 120;
const REPLICATION: usize = 3;

struct Run {
    seed: u64,
    world: World,
    random: StdRng,
    replicas: usize,
    /// Whether anything but the operator stops pods.
    has_faults: bool,
    /// The rack whose StatefulSet the next pass finds deleted, as it is to give it larger claims.
    remade: Option<&'static str>,
    /// How often each kind of action was taken.
    taken: BTreeMap<String, usize>,
}

impl Run {
    fn new(seed: u64, has_faults: bool) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let replicas = random.random_range(3..8);
        let mut run = Self {
            seed,
            world: World::new(),
            random,
            replicas,
            has_faults,
            remade: None,
            taken: BTreeMap::new(),
        };
        run.settle();
        (0..12).for_each(|_| run.write());
        run
    }

    /// A file with one replica cannot outlive a lost node, so there are none where nodes are lost.
    fn write(&mut self) {
        let replication = self.random.random_range(1 + usize::from(self.has_faults)..=REPLICATION);
        self.world.write(replication, &mut self.random);
    }

    /// One pass, which ends early with this chance before each write. Says whether it had nothing to do.
    fn pass(&mut self, mortality: f64) -> bool {
        let mut snapshot = self.world.observe();
        let pools = [fixtures::pool(json!({"replicas": self.replicas}))];
        let remade = self.remade.take();
        snapshot.sets.retain(|set| remade.is_none() || set.label(label::RACK) != remade);
        if !scaling::needs_nodes(&pools, &snapshot) {
            snapshot.nodes.clear();
        }
        let sizes = scaling::sizes(&fixtures::cluster(json!({})), &pools, &snapshot);
        let before = self.world.sets.clone();
        for (rack, replicas) in &sizes[0].running {
            if self.random.random_bool(mortality) {
                return false;
            }
            self.world.sets.insert(rack.0.clone(), *replicas);
        }
        self.world.observe_sets(&mut snapshot);
        let plan = decide(&snapshot, &sizes);
        for action in &plan.actions {
            if self.random.random_bool(mortality) {
                return false;
            }
            self.take(action);
        }
        let is_up = self.world.slots().iter().all(|pod| self.world.is_up(pod));
        let is_quiet =
            plan.actions.is_empty() && sizes[0].drains.is_empty() && before == self.world.sets;
        is_up
            && is_quiet
            && plan.rollout.condition().is_met()
            && plan.spare.worker
            && plan.spare.voter
    }

    fn take(&mut self, action: &Action) {
        let (world, seed) = (&mut self.world, self.seed);
        let mut kind = action.reason().unwrap_or_default().to_owned();
        match action {
            Action::SetDuty(duty, nodes) => {
                nodes
                    .iter()
                    .for_each(|node| world.disks[node.uuid.parse::<usize>().unwrap()].duty = *duty);
            }
            Action::Forget(nodes) => {
                for node in nodes {
                    let disk = &mut world.disks[node.uuid.parse::<usize>().unwrap()];
                    assert!(!disk.has_claim, "seed {seed}: {action}");
                    disk.is_known = false;
                }
            }
            Action::HandOver(to) => {
                assert!(world.is_up(&names::voter("lake", *to)), "seed {seed}: {action}");
                world.active = *to;
            }
            Action::DeletePod(pod, cause) => {
                let is_active = pod.name() == names::voter("lake", world.active);
                assert!(!(is_active && world.is_up(pod.name())), "seed {seed}: {action}");
                match cause {
                    Cause::Lost | Cause::Overdue => drop(world.pods.remove(pod.name())),
                    _ => world.stop(pod.name()),
                }
                kind = format!("{kind} {cause:?}");
            }
            Action::DeleteClaim(claim, cause) => {
                let disk = world.disk_of(names::pod_of_claim(claim.name()).unwrap()).unwrap();
                let in_service = world.in_service();
                let is_copied =
                    |block: &usize| world.copies(*block, &in_service) >= world.blocks[*block];
                let is_spare =
                    !in_service.contains(&disk) && world.disks[disk].blocks.iter().all(is_copied);
                let is_given_up = world.disks[disk].marks.contains(annotation::LOST);
                assert!(
                    is_spare || is_given_up || world.disks[disk].is_lost,
                    "seed {seed}: {action}"
                );
                assert!(is_given_up || !world.disks[disk].has_orphans, "seed {seed}: {action}");
                world.disks[disk].is_terminating = true;
                kind = format!("{kind} {cause:?}");
            }
            Action::NoteOrphans(claim, may_hold) => {
                let disk = world.disk_of(names::pod_of_claim(claim.name()).unwrap()).unwrap();
                let marks = &mut world.disks[disk].marks;
                marks.retain(|mark| *mark != annotation::MAY_HOLD_ORPHANS);
                marks.extend(may_hold.then_some(annotation::MAY_HOLD_ORPHANS));
            }
            Action::SetDraining(..) | Action::NoteDrain(..) => panic!("seed {seed}: {action}"),
        }
        *self.taken.entry(kind).or_default() += 1;
    }

    fn disturb(&mut self) {
        let slots = self.world.slots();
        let pod = &slots[self.random.random_range(0..slots.len())];
        let disk = self.world.disk_of(pod);
        let worker = disk.filter(|_| rack_of(pod).is_some());
        match (self.random.random_range(0..60), disk, worker) {
            (0 | 1, ..) => self.replicas = self.random.random_range(1..9),
            (2, ..) => self.world.revision = [OLD, NEW, NEW, BAD][self.random.random_range(0..4)],
            (3, _, Some(disk)) => self.world.disks[disk].is_retiring = true,
            (4..8, ..) => self.write(),
            (12..16, ..) => self.remade = Some(RACKS[self.random.random_range(0..RACKS.len())]),
            (8 | 9, ..) if self.has_faults => {
                let running =
                    self.world.pods.get_mut(pod).filter(|pod| pod.phase == Phase::Running);
                running.into_iter().for_each(|pod| pod.phase = Phase::Starting);
            }
            // Nothing survives a second loss before the first is made good.
            (10 | 11, Some(disk), _) if self.has_faults && self.is_whole() => {
                self.world.disks[disk].is_lost = true;
            }
            _ => {}
        }
    }

    fn is_whole(&self) -> bool {
        let (world, in_service) = (&self.world, self.world.in_service());
        world.slots().iter().all(|pod| world.is_up(pod))
            && (0..world.blocks.len())
                .all(|block| world.copies(block, &in_service) >= world.blocks[block])
    }

    fn check(&self) {
        let (world, seed) = (&self.world, self.seed);
        let is_kept =
            |disk: &usize| !world.disks[*disk].is_terminating && !world.disks[*disk].is_lost;
        let kept = Vec::from_iter((0..world.disks.len()).filter(is_kept));
        let live = world.live();
        for block in 0..world.blocks.len() {
            assert!(world.copies(block, &kept) > 0, "seed {seed}: block {block} is lost");
            assert!(
                self.has_faults || world.copies(block, &live) > 0,
                "seed {seed}: block {block} is missing"
            );
        }
        if self.has_faults {
            return;
        }
        let voters_down =
            (0..names::VOTERS).filter(|voter| !world.is_up(&names::voter("lake", *voter)));
        assert!(voters_down.count() <= 1, "seed {seed}: no quorum");
        let is_needed = |disk: &&world::Disk| {
            disk.has_claim && disk.is_known && disk.duty != Duty::Decommission
        };
        let away = world.disks.iter().filter(is_needed).filter(|disk| !world.is_up(&disk.pod));
        let racks = BTreeSet::from_iter(away.map(|disk| rack_of(&disk.pod)));
        assert!(racks.len() <= 1, "seed {seed}: {racks:?} are down at once");
    }

    fn settle(&mut self) {
        let is_settled = (0..400).any(|_| {
            self.world.advance(1.0, &mut self.random);
            self.pass(0.0)
        });
        assert!(is_settled, "seed {}: stuck in {:#?}", self.seed, self.world);
    }

    fn play(&mut self) {
        for _ in 0..ROUNDS {
            self.disturb();
            self.pass(0.1);
            self.world.advance(0.6, &mut self.random);
            self.check();
        }
        self.world.revision = NEW;
        self.settle();
        self.check();

        let (world, seed) = (&self.world, self.seed);
        let workers = self.replicas.max(REPLICATION);
        assert_eq!(world.in_service().len(), workers, "seed {seed}");
        assert_eq!(world.disks.iter().filter(|disk| disk.is_known).count(), workers, "seed {seed}");
        let claims = Vec::from_iter(world.disks.iter().filter(|disk| disk.has_claim));
        assert_eq!(claims.len(), workers + names::VOTERS, "seed {seed}");
        assert!(claims.iter().all(|disk| !disk.is_retiring && !disk.is_lost), "seed {seed}");
        assert!(world.pods.values().all(|pod| pod.revision == NEW), "seed {seed}");
        assert_eq!(world.sets.values().filter(|count| **count > 0).count(), 3, "seed {seed}");
    }
}

/// The kinds of action that were taken. `MODEL_SEEDS` asks for a longer search.
fn explore(has_faults: bool) -> BTreeSet<String> {
    let seeds = std::env::var("MODEL_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let play = |seed| {
        let mut run = Run::new(seed, has_faults);
        run.play();
        run.taken.into_keys()
    };
    (0..seeds).flat_map(play).collect()
}

#[test]
fn whatever_is_asked_every_block_stays_readable_and_the_cluster_settles() {
    let taken = explore(false);
    for kind in
        ["HandedOver", "Maintenance", "PodDeleted Drained", "ClaimDeleted Drained", "Forgotten"]
    {
        assert!(taken.contains(kind), "no seed led to {kind}");
    }
}

#[test]
fn with_crashes_and_lost_nodes_no_block_is_lost_and_the_cluster_settles() {
    assert!(explore(true).contains("ClaimDeleted Lost"));
}

#[test]
fn a_bad_image_never_gets_past_the_first_pod() {
    let mut run = Run::new(1, false);
    run.world.revision = BAD;
    for _ in 0..50 {
        run.pass(0.1);
        run.world.advance(0.6, &mut run.random);
    }
    let bad = run.world.pods.iter().filter(|(_, pod)| pod.revision == BAD).map(|(name, _)| name);
    assert_eq!(Vec::from_iter(bad), ["lake-namenode-2"]);
    run.world.revision = OLD;
    run.settle();
    assert_eq!(run.taken["PodDeleted Outdated"], 2);
}

#[test]
fn each_size_that_a_pool_reaches_is_even_across_racks() {
    let mut run = Run::new(2, false);
    for replicas in [9, 4, 8, 3, 7, 5] {
        run.replicas = replicas;
        run.settle();
        let counts = || run.world.sets.values();
        assert!(counts().max().unwrap() - counts().min().unwrap() <= 1, "{:?}", run.world.sets);
        assert_eq!(counts().sum::<u32>() as usize, replicas);
    }
}
