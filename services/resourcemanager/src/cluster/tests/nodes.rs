//! Nodes that are lost, unwell or being emptied.

use howdah_yarn_wire::{Health, from_node};

use super::*;

#[test]
fn a_node_that_was_written_off_gets_no_work_until_its_containers_are_gone() {
    let mut world = World::new();
    let attempt = world.run();
    let [_, other] = world.hosts_of(attempt);
    let task = world.start_task(attempt, other).unwrap();
    world.cut_off(other);
    let [Event::NodeLost(_), Event::Completed(completion)] = &world.events()[..] else { panic!() };
    assert_eq!((completion.container, completion.exit_status), (task, exit_status::ABORTED));

    world.join(other);
    assert!(world.machine(other).stopping.contains_key(&task));
    assert_eq!(world.grant(attempt, other), None);
    world.settle();
    assert!(matches!(world.events()[..], [Event::Granted(_)]));
}

#[test]
fn an_unhealthy_node_keeps_its_containers_and_gets_no_more_until_it_is_well() {
    let mut world = World::new();
    let attempt = world.run();
    let task = world.start_task(attempt, "a").unwrap();
    let health = |trouble: &str| from_node::Message::Health(Health { trouble: trouble.into() });
    world.node_says("a", health("its disks are full"));
    assert_eq!(world.grant(attempt, "a"), None);
    assert_eq!(world.cluster.fleet().nodes[0].trouble, "its disks are full");
    world.node_says("a", health(""));
    assert!(matches!(world.events()[..], [Event::Granted(_)]));
    assert!(world.running().contains_key(&task));
}

#[test]
fn a_draining_node_may_stop_only_when_no_application_needs_it() {
    let mut world = World::new();
    let attempt = world.run();
    let [_, other] = world.hosts_of(attempt);
    let may_stop = |world: &World| {
        let stoppable = world.cluster.fleet().nodes.into_iter().filter(|node| node.may_stop);
        Vec::from_iter(stoppable.map(|status| status.node.id.host))
    };
    let task = world.start_task(attempt, other).unwrap();
    world.cluster.set_draining(vec![other.into()], true).unwrap();
    world.step();
    assert!(matches!(&world.events()[..], [Event::NodeDraining(node)] if node.host == other));
    assert_eq!(world.grant(attempt, other), None);

    world.exit(task, 0);
    assert!(may_stop(&world).is_empty(), "it still has the application's files");
    world.succeed(attempt);
    world.settle();
    world.exit(attempt.master_container(), 0);
    assert_eq!(may_stop(&world), [other]);

    world.reboot(other);
    world.join(other);
    assert_eq!(may_stop(&world), [other]);
    world.cluster.set_draining(vec![other.into()], false).unwrap();
    assert!(may_stop(&world).is_empty());
    let next = world.run();
    assert!(world.grant(next, other).is_some());
}

#[test]
fn with_no_node_a_master_waits_in_the_backlog_and_says_why() {
    let mut world = World::new();
    HOSTS.iter().for_each(|host| world.cut_off(host));
    let id = world.cluster.new_application();
    world.submit(submission(id), "ann").unwrap();
    world.settle();
    assert_eq!(world.cluster.fleet().backlog.total, SMALL);
    assert!(!world.reports[&id].diagnostics.is_empty());
    world.join("a");
    assert_eq!((world.running().len(), &*world.reports[&id].diagnostics), (1, ""));
}
