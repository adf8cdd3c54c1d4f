//! A new ResourceManager, and what the old one left running.

use super::*;

#[test]
fn containers_are_adopted_and_the_wait_ends_with_the_last_node() {
    let mut world = World::new();
    let attempt = world.run();
    let [ended, kept] = HOSTS.map(|host| world.start_task(attempt, host).unwrap());
    world.restart();
    world.exit(ended, 7);
    world.register(attempt).unwrap();
    world.join("a");
    assert!(world.told.is_empty() && world.cluster.fleet().recovering);

    world.join("b");
    assert!(matches!(&world.told[0], to_master::Message::Registered(it) if it.nodes.len() == 2));
    assert_eq!(world.completions(), [(ended, 7)]);
    assert_eq!(world.cluster.totals().allocated, SMALL + SMALL);
    assert_eq!(world.start_task(attempt, "").unwrap().epoch(), 1);
    world.exit(kept, 0);
    assert_eq!(world.completions(), [(kept, 0)]);
    assert_eq!(
        (world.report(attempt).attempt, world.report(attempt).state()),
        (attempt, State::Running)
    );
}

#[test]
fn a_start_that_was_lost_with_the_old_resourcemanager_completes() {
    let mut world = World::new();
    let attempt = world.run();
    let container = world.grant(attempt, "").unwrap().container;
    world.restart();
    world.join_all();
    world.register(attempt).unwrap();
    world.say(attempt, Message::Start(Start { container, launch: launch() }));
    assert_eq!(world.completions(), [(container, exit_status::ABORTED)]);
    assert_eq!(world.running().len(), 1);
}

#[test]
fn nothing_is_granted_or_written_off_until_the_time_is_up_and_a_late_node_loses_its_work() {
    let mut world = World::new();
    let attempt = world.run();
    let [home, late] = world.hosts_of(attempt);
    let task = world.start_task(attempt, late).unwrap();
    world.restart();
    world.join(home);
    world.register(attempt).unwrap();
    let newcomer = world.cluster.new_application();
    world.submit(submission(newcomer), "ann").unwrap();
    world.wait(LIMITS.recovery_time - Duration::from_millis(1));
    world.settle();
    assert!(world.told.is_empty() && world.running().len() == 2);

    world.wait(Duration::from_millis(1));
    assert_eq!(world.completions(), [(task, exit_status::ABORTED)]);
    world.join(late);
    world.settle();
    let masters = [attempt, newcomer.attempt(1)].map(AttemptId::master_container);
    assert!(world.running().into_keys().eq(masters));
}

#[test]
fn without_a_roster_the_whole_time_is_waited() {
    let mut world = World::new();
    world.run();
    world.roster = None;
    world.restart();
    world.join_all();
    assert!(world.cluster.fleet().recovering);
    world.wait(LIMITS.recovery_time);
    assert!(!world.cluster.fleet().recovering);
}

#[test]
fn a_master_that_did_not_outlive_the_outage_is_replaced_at_no_cost() {
    let deaths: [fn(&mut World, AttemptId); 2] = [
        |world, attempt| world.exit(attempt.master_container(), 1),
        |world, attempt| world.reboot(world.hosts_of(attempt)[0]),
    ];
    for die in deaths {
        let mut world = World::new();
        let attempt = world.run_with(|submission| submission.max_attempts = 1);
        world.start_task(attempt, world.hosts_of(attempt)[1]).unwrap();
        world.restart();
        die(&mut world, attempt);
        world.join_all();
        world.settle();
        assert!(
            world.running().into_keys().eq([attempt.application.attempt(2).master_container()])
        );
    }
}

#[test]
fn a_finish_that_was_not_stored_is_repeated_and_one_that_was_is_confirmed() {
    for was_stored in [false, true] {
        let mut world = World::new();
        let attempt = world.run();
        world.succeed(attempt);
        if was_stored {
            world.settle();
        }
        world.restart();
        world.join_all();
        world.register(attempt).unwrap();
        world.succeed(attempt);
        world.settle();
        use to_master::Message::{Finished, Registered};
        assert!(matches!(world.told[..], [Registered(_), Finished(_)]));
        assert_eq!(world.report(attempt).state(), State::Succeeded);
        assert_eq!(world.running().len(), 1, "the master has time to exit");

        world.wait(EXIT_TIME);
        world.settle();
        assert!(world.running().is_empty() && !world.has_folders());
    }
}

#[test]
fn a_hadoop_master_keeps_its_containers_hears_what_it_missed_and_may_use_an_old_grant() {
    let mut world = World::new();
    let attempt = world.run_with(as_hadoop);
    let [home, rebooted] = world.hosts_of(attempt);
    let [kept, ended, unstarted, unwanted] = [(); 4].map(|()| world.grant(attempt, home).unwrap());
    world.start_at_node(&kept);
    world.start_at_node(&ended);
    world.held.clear();
    world.restart();
    world.exit(ended.container, 0);
    world.reboot(rebooted);
    world.join_all();
    world.register(attempt).unwrap();
    let [Event::NodeLost(lost), Event::NodeAdded(_), Event::Completed(completion)] =
        &world.events()[..]
    else {
        panic!()
    };
    assert_eq!((&*lost.host, completion.container), (rebooted, ended.container));

    world.say(attempt, Message::Stop(unwanted.container));
    assert_eq!(world.completions(), [(unwanted.container, exit_status::ABORTED)]);
    world.start_at_node(&unwanted);
    world.start_at_node(&unstarted);
    world.settle();
    let expected = [attempt.master_container(), kept.container, unstarted.container];
    assert!(world.running().into_keys().eq(expected));
    assert!(world.cluster.containers.keys().eq(&expected));
}
