//! Each property is tried on seeded clusters under each policy. It is then tried without the mechanism
//! that provides it, where it must be seen to fail.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::world::{Job, Verdict, World};
use super::*;

const SEEDS: u64 = 40;
const HOUR: Duration = Duration::from_secs(3600);
const ENDLESS: usize = usize::MAX / 2;
const NO_PREEMPTION: &str = "yarn.resourcemanager.scheduler.monitor.enable=false";
const NO_REVIEW: &str = "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval=1d";

/// `property` gets settings, a source of chance, and whether to sabotage the run.
#[track_caller]
pub fn check(failure: &str, property: impl Fn(&str, &mut StdRng, bool) -> Verdict) {
    for class in POLICIES {
        let settings = format!("class={class}");
        let run = |seed, sabotage| property(&settings, &mut StdRng::seed_from_u64(seed), sabotage);
        for seed in 0..SEEDS {
            assert_eq!(run(seed, false), Ok(()), "{class}, seed {seed}");
        }
        let found = (0..SEEDS).find_map(|seed| run(seed, true).err());
        assert!(
            found.as_ref().is_some_and(|found| found.starts_with(failure)),
            "{class}: {found:?}"
        );
    }
}

fn seconds(rng: &mut StdRng, most: u64) -> Duration {
    Duration::from_millis(rng.random_range(500..=most * 1000))
}

fn tasks(count: u32) -> Resources {
    Resources::new(u64::from(count) * TASK.memory_mb, count)
}

fn all_finish(mut world: World) -> Verdict {
    world.run_until(HOUR, |world| world.runs.iter().all(|run| run.finished))?;
    match world.runs.iter().position(|run| !run.finished) {
        Some(job) => Err(format!("deadlock: job {job} never ended")),
        None => Ok(()),
    }
}

#[test]
fn guarantees_are_met_whoever_came_first_and_then_nothing_more_is_killed() {
    check("guarantee", |class, rng, sabotage| {
        let [top, inner] = [(); 2].map(|()| rng.random_range(2..=8) * 10);
        let settings = format!(
            "{class} root.queues=p,c root.p.capacity={top} root.p.queues=a,b \
             root.p.a.capacity={inner} root.c.weight={} {}",
            rng.random_range(1..4),
            if sabotage { NO_PREEMPTION } else { "" },
        );
        let (top, inner) = (f64::from(top) / 100.0, f64::from(inner) / 100.0);
        let guarantees = [("a", top * inner), ("b", top * (1.0 - inner)), ("c", 1.0 - top)];
        // Cores are what runs out, so a master always has room.
        let node = |_| Resources::new(1 << 16, rng.random_range(4..=12));
        let nodes: Vec<_> = (0..4).map(node).collect();
        let job = |(queue, _)| Job {
            arrives: seconds(rng, 20),
            ..Job::new(queue, ENDLESS, TASK, 2 * HOUR)
        };
        let mut world = World::new(&settings, &nodes, guarantees.map(job).into());

        world.run_until(20 * SECOND + 2 * (GRACE + 2 * SECOND), |_| false)?;
        let cores: u32 = nodes.iter().map(|node| node.vcores).sum();
        for (index, (queue, guarantee)) in guarantees.into_iter().enumerate() {
            let (held, owed) = (world.held_by(index).vcores, (guarantee * f64::from(cores)) as u32);
            if held < owed {
                return Err(format!("guarantee: {queue} has {held} of its {owed} cores"));
            }
        }
        let kills = world.kills;
        world.run_until(world.now + 4 * GRACE, |_| false)?;
        if world.kills == kills { Ok(()) } else { Err("churn".into()) }
    });
}

#[test]
fn a_large_ask_is_not_starved_by_endless_small_ones() {
    check("starvation", |class, rng, sabotage| {
        let width = rng.random_range(4..=6);
        let nodes = vec![slots(width); rng.random_range(2..=3)];
        // The large job is the oldest, and waits for a node, for its queue's limit or for its user's.
        let (tree, other_queue) = [
            ("root.queues=a", "a"),
            ("root.queues=a,b", "b"),
            ("root.queues=a,b root.a.maximum-capacity=70", "a"),
            ("root.queues=a,b root.a.user-limit-factor=1.4", "a"),
        ][rng.random_range(0..4)];
        let settings =
            format!("{class} {tree} {NO_PREEMPTION} {}", if sabotage { NO_REVIEW } else { "" });
        let large = Job::new("a", 2, tasks(rng.random_range(3..=width)), SECOND);
        let mut jobs = vec![Job { arrives: 30 * SECOND, ..large }];
        // Some tasks are longer than a first claim lasts.
        let longest = [8, 100][rng.random_range(0..2)];
        for _ in 0..3 {
            let small = Job::new(other_queue, ENDLESS, TASK, seconds(rng, longest) + 2 * SECOND);
            jobs.push(Job { arrives: seconds(rng, 5), master: Resources::new(64, 0), ..small });
        }
        let mut world = World::new(&settings, &nodes, jobs);
        world.run_until(30 * SECOND + 12 * SECOND * (longest as u32 + 2), |world| {
            world.runs[0].finished
        })?;
        if world.runs[0].finished { Ok(()) } else { Err("starvation of the large job".into()) }
    });
}

#[test]
fn masters_never_hold_all_the_room_for_ever() {
    check("deadlock", |class, rng, sabotage| {
        let settings = format!(
            "{class} root.queues=a,b root.a.maximum-capacity={} {}",
            [30, 100][rng.random_range(0..2)],
            if sabotage { NO_REVIEW } else { "" },
        );
        let capacity = Resources::new(4096, 4);
        let nodes = vec![capacity; rng.random_range(1..=3)];
        let job = |_| {
            let master = Resources::new(rng.random_range(1..=4) * 256, rng.random_range(0..=1));
            // Up to all that is left of a node beside its own master.
            let task = capacity - master - Resources::new(rng.random_range(0..6) * 256, 0);
            let queue = ["a", "b"][rng.random_range(0..2)];
            let job = Job::new(queue, rng.random_range(1..=3), task, seconds(rng, 30));
            Job { master, arrives: SECOND * rng.random_range(0..3), ..job }
        };
        all_finish(World::new(&settings, &nodes, (0..6).map(job).collect()))
    });
}

#[test]
fn reducers_that_give_way_to_their_maps_never_hold_all_the_room_for_ever() {
    check("deadlock", |class, rng, sabotage| {
        let limit = ["", "root.a.maximum-capacity=60", "root.user-limit-factor=0.6"];
        let settings = format!("{class} root.queues=a,b {}", limit[rng.random_range(0..3)]);
        let nodes = vec![slots(rng.random_range(2..=4)); rng.random_range(1..=3)];
        let job = |_| {
            let (queue, map) = (["a", "b"][rng.random_range(0..2)], tasks(rng.random_range(1..=2)));
            Job {
                arrives: seconds(rng, 10),
                reducers: rng.random_range(1..=15),
                reducer: tasks(rng.random_range(1..=2)),
                losses: rng.random_range(0..=2),
                gives_way: !sabotage,
                ..Job::new(queue, rng.random_range(1..=6), map, seconds(rng, 20))
            }
        };
        all_finish(World::new(&settings, &nodes, (0..4).map(job).collect()))
    });
}
