mod lifecycle;
mod nodes;
mod recovery;
mod tokens;
mod world;

use bytes::Bytes;
use howdah_yarn_wire::{
    Ask, Completion, Finish, Grant, HadoopLaunch, Launch, Mandate, Node, Progress, Register,
    Resources, Start, Submission, from_master::Message,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::world::World;
use super::tokens::LOG_TIME;
use super::*;

const LIMITS: Limits = Limits {
    max_attempts: 2,
    max_unfinished: 4,
    max_history: 3,
    registration_time: Duration::from_secs(60),
    start_time: Duration::from_secs(90),
    recovery_time: Duration::from_secs(20),
};
const EXIT_TIME: Duration = Duration::from_secs(10);
const HOSTS: [&str; 2] = ["a", "b"];
const NODE: Resources = Resources::new(2048, 2);
const SMALL: Resources = Resources::new(256, 0);

fn launch() -> Launch {
    Launch { command: vec!["work".into()], ..Launch::default() }
}

fn submission(id: ApplicationId) -> Submission {
    let queue = "default".into();
    Submission { id, queue, master_resources: SMALL, master: launch(), ..Submission::default() }
}

fn as_hadoop(submission: &mut Submission) {
    submission.master.hadoop = Some(HadoopLaunch::default());
}

/// Once all have come back, each master holds exactly the containers that the cluster counts for
/// it, and nothing else runs.
fn assert_all_agree(world: &mut World) {
    world.join_all();
    world.wait(LIMITS.recovery_time);
    world.settle();
    for master in world.running().into_keys().filter(|container| container.is_master()) {
        world.register(master.attempt).unwrap();
    }
    world.settle();
    let cluster = &world.cluster;
    for attempt in &cluster.attached {
        let is_task =
            |container: &&ContainerId| container.attempt == *attempt && !container.is_master();
        let (held, counted) = (world.held.iter(), cluster.containers.keys());
        assert!(held.filter(is_task).eq(counted.filter(is_task)), "{attempt} disagrees");
    }
    let has_finished =
        |id: &ContainerId| world.report(id.attempt).ended_by_master && id.is_master();
    let is_remembered = |id: &ContainerId| world.reports.contains_key(&id.application());
    let lingers = |id: &ContainerId| is_remembered(id) && has_finished(id);
    let started = cluster.containers.iter().filter(|(_, container)| container.started);
    let started = started.map(|(&id, _)| id).filter(|id| !lingers(id));
    assert!(started.eq(world.running().into_keys().filter(|id| !lingers(id))));
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_order_of_events_breaks_a_promise_or_leaks(events in prop::collection::vec((0..32_u8, 0..1000_usize), 1..200)) {
        let mut world = World::new();
        for (kind, choice) in events {
            let running = world.running();
            let container = running.keys().nth(choice % running.len().max(1)).copied();
            let known = world.cluster.applications.keys().nth(choice % LIMITS.max_unfinished).copied();
            let host = HOSTS[choice % 2];
            match (kind, container, known) {
                (0..2, ..) => {
                    let id = world.cluster.new_application();
                    let _ = world.submit(submission(id), "ann");
                }
                (2, _, Some(id)) if choice % 3 == 0 => world.evict(id),
                (2, _, Some(id)) => drop(world.cluster.set_priority(id, choice as i32)),
                (3, ..) => world.restart(),
                (4, ..) if choice % 3 == 0 => world.cut_off(host),
                (4, ..) if choice % 3 == 1 => world.reboot(host),
                (5, ..) => world.wait(Duration::from_millis(40 * choice as u64)),
                (6..10, Some(container), _) => drop(world.register(container.attempt)),
                (10..14, Some(container), _) => drop(world.start_task(container.attempt, "")),
                (14, Some(container), _) => drop(world.grant(container.attempt, "")),
                (15, Some(container), _) => world.exit(container, 1),
                (16, Some(container), _) if choice % 3 == 0 => world.succeed(container.attempt),
                (17, Some(container), _) => world.say(container.attempt, Message::Stop(container)),
                (18, Some(container), _) => world.cluster.master_left(container.attempt, world.now),
                (19, ..) => world.cluster.set_draining(vec![host.into()], choice % 5 == 0).unwrap(),
                (20..26, ..) => world.join(host),
                _ => world.finish_a_save(),
            }
            world.step();
        }
        assert_all_agree(&mut world);
        for id in world.cluster.applications.keys().copied().collect::<Vec<_>>() {
            world.cluster.terminate(id, State::Killed, String::new(), world.now);
        }
        world.settle();
        world.wait(EXIT_TIME);
        world.settle();
        world.wait(LOG_TIME);
        prop_assert!(world.reports.keys().all(|id| world.revoked.contains(&id.sequence)));
        prop_assert!(world.cluster.spent_tokens.is_empty());
        prop_assert!(world.reports.values().all(|report| report.state().is_final()));
        prop_assert!(world.running().is_empty() && !world.has_folders());
        let cluster = &world.cluster;
        prop_assert!(cluster.applications.is_empty() && cluster.containers.is_empty());
        prop_assert!(cluster.attached.is_empty() && cluster.timers.next().is_none());
        prop_assert_eq!(cluster.totals().allocated, Resources::default());
        prop_assert!(cluster.fleet().queues.iter().all(|queue| queue.used == Resources::default()));
    }
}
