//! Applications and their attempts under one ResourceManager.

use howdah_yarn_wire::MAX_STATUS_BYTES;

use super::*;

/// Each queue is guaranteed half of the cluster.
const TWO_QUEUES: (&str, &str) = ("yarn.scheduler.capacity.root.queues", "default,etl");

#[test]
fn a_success_is_stored_before_anyone_hears_and_then_everything_is_cleaned_up() {
    let mut world = World::new();
    let attempt = world.run();
    let task = world.start_task(attempt, "a").unwrap();
    world.succeed(attempt);
    assert_eq!((world.report(attempt).state(), world.told.len()), (State::Running, 0));
    assert!(world.machine("a").stopping.keys().eq([&task]));

    world.settle();
    assert!(matches!(world.told[..], [to_master::Message::Finished(_)]));
    assert!(world.has_folders());
    world.exit(attempt.master_container(), 0);
    assert!(!world.has_folders());
    world.restart();
    let report = world.report(attempt);
    assert_eq!(
        (report.state(), &report.status[..], report.progress),
        (State::Succeeded, &b"counters"[..], 1.0)
    );
    assert!(world.saving.is_empty() && !world.cluster.fleet().recovering);
}

#[test]
fn only_a_masters_own_failures_use_up_its_attempts() {
    let mut world = World::new();
    let id = world.run().application;
    let master = |number| id.attempt(number).master_container();
    for (number, status) in [(1, 3), (2, exit_status::PREEMPTED), (3, exit_status::DISKS_FAILED)] {
        world.exit(master(number), status);
        world.settle();
    }
    let [host, _] = world.hosts_of(id.attempt(4));
    world.reboot(host);
    world.join(host);
    world.settle();
    assert_eq!(world.reports[&id].state(), State::Accepted);
    assert!(world.register(id.attempt(4)).is_err());
    world.register(id.attempt(5)).unwrap();
    assert!(
        matches!(world.told.last(), Some(to_master::Message::Registered(it)) if it.last_attempt)
    );
    world.exit(master(5), 3);
    world.settle();
    assert_eq!(world.reports[&id].state(), State::Failed);
    assert_eq!(
        world.reports[&id].diagnostics,
        "The master failed in 2 of 2 allowed attempts. \
         Attempt 5 ended because the master exited with status 3 before it finished. boom"
    );
    let history = world.cluster.attempts(id);
    assert!(history.iter().map(|it| it.failed).eq([true, false, false, false, true]));
    assert!(history[1].diagnostics.contains("pre-empted"));
}

#[test]
fn the_next_master_avoids_the_node_where_one_failed_and_finds_the_files_still_there() {
    let mut world = World::new();
    let attempt = world.run();
    let [failed_on, other] = world.hosts_of(attempt);
    // This leaves the node of the failure the roomier one.
    let neighbour = world.run();
    for _ in 0..3 {
        world.start_task(neighbour, other).unwrap();
    }
    world.exit(attempt.master_container(), 1);
    world.settle();
    assert_eq!(world.hosts_of(attempt.application.attempt(2))[0], other);
    assert!(world.machine(failed_on).folders.contains(&attempt.application));
}

#[test]
fn a_master_that_lingers_is_stopped_at_each_stage() {
    let mut world = World::new();
    let left = world.run();
    world.cluster.master_left(left, world.now);
    for attempt in ["Attempt 1", "Attempt 2"] {
        world.wait(LIMITS.registration_time);
        world.settle();
        let expected = format!("{attempt} ended because the master did not register in time");
        assert!(world.report(left).diagnostics.contains(&expected));
    }

    let finished = world.run();
    world.succeed(finished);
    world.settle();
    world.wait(EXIT_TIME);
    world.settle();
    assert_eq!(world.report(finished).state(), State::Succeeded);
    assert!(world.running().is_empty());
}

#[test]
fn a_master_that_breaks_the_rules_loses_only_its_own_attempt() {
    let mut world = World::new();
    let (good, bad, wordy) = (world.run(), world.run(), world.run());
    let task = world.start_task(good, "").unwrap();
    world.say(bad, Message::Stop(task));
    let status = vec![0; MAX_STATUS_BYTES + 1].into();
    world.say(wordy, Message::Progress(Progress { fraction: 0.5, status }));
    world.settle();
    assert!(world.report(bad).diagnostics.contains("not one of its tasks"));
    assert!(world.report(wordy).diagnostics.contains("the limit is"));
    assert!(world.running().contains_key(&task));
}

#[test]
fn a_master_that_comes_back_learns_what_it_missed_and_loses_what_it_never_saw() {
    let mut world = World::new();
    let attempt = world.run();
    let [ended, kept] = [(); 2].map(|()| world.start_task(attempt, "").unwrap());
    let unseen = world.grant(attempt, "").unwrap().container;
    world.held.remove(&unseen);
    world.cluster.master_left(attempt, world.now);
    world.exit(ended, 7);
    assert!(world.told.is_empty());

    world.register(attempt).unwrap();
    assert_eq!(world.completions(), [(ended, 7), (unseen, exit_status::ABORTED)]);
    assert!(world.cluster.containers.keys().eq([&attempt.master_container(), &kept]));
}

#[test]
fn a_grant_that_is_never_started_is_taken_back() {
    let mut world = World::new();
    let attempt = world.run_with(as_hadoop);
    let [used, idle] = [(); 2].map(|()| world.grant(attempt, "").unwrap());
    world.start_at_node(&used);
    world.wait(LIMITS.start_time);
    assert_eq!(world.completions(), [(idle.container, exit_status::ABORTED)]);

    world.start_at_node(&idle);
    world.settle();
    assert!(world.running().into_keys().eq([attempt.master_container(), used.container]));
}

#[test]
fn a_container_that_another_queue_needs_is_wanted_back_and_then_killed() {
    let mut world =
        World::with(&[TWO_QUEUES, ("yarn.resourcemanager.scheduler.monitor.enable", "true")]);
    let greedy = world.run();
    while world.start_task(greedy, "").is_some() {}
    let id = world.cluster.new_application();
    world.submit(Submission { queue: "etl".into(), ..submission(id) }, "bob").unwrap();
    world.settle();
    while !world.running().contains_key(&id.attempt(1).master_container()) {
        assert!(world.now.monotonic < Duration::from_secs(600), "nothing was pre-empted");
        world.wait(Duration::from_secs(1));
        world.settle();
    }
    let [Event::WantedBack(wanted), Event::Completed(killed)] = &world.events()[..] else {
        panic!("not one warning and one kill")
    };
    assert_eq!((killed.container, killed.exit_status), (*wanted, exit_status::PREEMPTED));
}

#[test]
fn usage_adds_up_over_time_and_stays_in_the_final_report() {
    let mut world = World::new();
    let attempt = world.run();
    let task = world.start_task(attempt, "").unwrap();
    world.wait(Duration::from_secs(3));
    world.exit(task, 0);
    world.wait(Duration::from_secs(4));
    let usage = world.cluster.usage(attempt.application, world.now).unwrap();
    assert_eq!((usage.containers, usage.resources, usage.memory_mb_seconds), (1, SMALL, 2560));
    world.succeed(attempt);
    world.settle();
    let usage = world.report(attempt).usage;
    assert_eq!((usage.containers, usage.memory_mb_seconds), (0, 2560));
}

#[test]
fn a_new_priority_and_a_new_queue_outlive_a_restart() {
    let mut world = World::with(&[TWO_QUEUES]);
    let attempt = world.run();
    let id = attempt.application;
    world.cluster.set_priority(id, 9).unwrap();
    world.cluster.move_to_queue(id, "etl").unwrap();
    assert!(matches!(world.cluster.move_to_queue(id, "none"), Err(Refused::Unschedulable(_))));
    world.settle();
    world.restart();
    world.join_all();
    let report = world.report(attempt);
    assert_eq!((report.attempt, report.priority, &*report.queue), (attempt, 9, "root.etl"));
    let queues = world.cluster.fleet().queues;
    assert!(queues.iter().any(|queue| queue.path == "root.etl" && queue.used == SMALL));

    world.evict(id);
    world.settle();
    assert_eq!(world.report(attempt).state(), State::Failed);
    assert_eq!(world.cluster.set_priority(id, 1), Err(Refused::Invalid(format!("{id} has ended"))));
}

#[test]
fn a_repeated_submission_runs_once_and_ids_cannot_be_borrowed() {
    let mut world = World::new();
    let id = world.run().application;
    assert_eq!(world.submit(submission(id), "ann"), Ok(()));
    let unissued = ApplicationId { sequence: id.sequence + 1, ..id };
    for (id, user) in [(id, "bob"), (unissued, "ann")] {
        let refusal = world.submit(submission(id), user).unwrap_err().to_string();
        assert!(refusal.contains("was not issued"), "{refusal}");
    }
    world.cluster.terminate(id, State::Killed, String::new(), world.now);
    world.settle();
    assert_eq!(world.submit(submission(id), "ann"), Ok(()));
    world.settle();
    assert_eq!((world.ever_started.len(), world.reports[&id].state()), (1, State::Killed));
}

#[test]
fn an_application_that_cannot_be_stored_never_runs_and_can_be_submitted_again() {
    let mut world = World::new();
    let id = world.cluster.new_application();
    world.submit(submission(id), "ann").unwrap();
    world.step();
    world.saving.clear();
    world.cluster.rejected(id);
    world.settle();
    assert!(world.ever_started.is_empty() && world.reports.is_empty());
    world.submit(submission(id), "ann").unwrap();
    world.settle();
    assert_eq!(world.ever_started.len(), 1);
}

#[test]
fn the_history_and_the_backlog_are_bounded() {
    let mut world = World::new();
    let ids = Vec::from_iter((0..LIMITS.max_unfinished).map(|_| world.run().application));
    let extra = submission(world.cluster.new_application());
    assert!(world.submit(extra, "ann").unwrap_err().to_string().contains("limit of 4 unfinished"));
    for &id in &ids {
        world.cluster.terminate(id, State::Killed, String::new(), world.now);
        world.settle();
    }
    assert!(world.disk.keys().eq(&ids[1..]) && world.reports.keys().eq(&ids[1..]));
}
