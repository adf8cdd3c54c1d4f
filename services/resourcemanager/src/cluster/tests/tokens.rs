use super::*;

fn kill(world: &mut World, attempt: AttemptId) {
    world.cluster.terminate(attempt.application, State::Killed, String::new(), world.now);
    world.settle();
}

#[test]
fn a_token_survives_a_restart_and_is_revoked_once_the_nodes_have_cleaned_up() {
    let mut world = World::new();
    let attempt = world.run();
    world.restart();
    world.join_all();
    assert_eq!(world.cluster.tokens(false), [(attempt.application, "token".into())]);
    assert_eq!(world.revoked, [0; 0]);
    kill(&mut world, attempt);
    assert_eq!(world.revoked, [attempt.application.sequence]);
    assert_eq!(world.cluster.record(attempt.application).unwrap().mandate, Mandate::default());
}

#[test]
fn a_lost_node_has_a_while_to_come_back_and_gather_its_logs() {
    for (comes_back, restarts) in [(true, false), (false, false), (false, true)] {
        let mut world = World::new();
        let attempt = world.run();
        HOSTS.iter().for_each(|host| world.cut_off(host));
        kill(&mut world, attempt);
        if restarts {
            world.restart();
        }
        world.wait(LOG_TIME / 2);
        assert_eq!(world.revoked, [0; 0]);
        match comes_back {
            true => world.join_all(),
            false => world.wait(LOG_TIME / 2),
        }
        world.settle();
        assert_eq!(world.revoked, [attempt.application.sequence]);
    }
}

#[test]
fn the_token_of_a_refused_or_repeated_submission_is_revoked_at_once() {
    let mut world = World::new();
    let id = world.cluster.new_application();
    world.submit(Submission { queue: "none".into(), ..submission(id) }, "ann").unwrap_err();
    world.submit(submission(id), "ann").unwrap();
    world.submit(submission(id), "ann").unwrap();
    world.step();
    assert_eq!(world.revoked.len(), 2);
}
