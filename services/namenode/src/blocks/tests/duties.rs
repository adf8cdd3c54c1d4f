use super::*;
use crate::blocks::release::{Hold, hold};

#[track_caller]
fn assert_waits(lab: &Lab, node: u16, words: &str) {
    let reason = lab.waiting_for(node).expect("the node must wait");
    assert!(reason.contains(words), "{reason}");
}

#[test]
fn whatever_happens_the_nodes_that_may_stop_are_needed_for_nothing() {
    let (mut random, mut releases) = (StdRng::seed_from_u64(5), 0);
    for _ in 0..60 {
        let racks = random_racks(&mut random, 3..8);
        let (mut lab, nodes) = (Lab::new(&racks), racks.len() as u16);
        let replications: Vec<usize> = (0..12).map(|_| random.random_range(1..4)).collect();
        for (number, replication) in (0..).zip(&replications) {
            let holders = random_nodes(&mut random, racks.len(), *replication);
            lab.store(block(number), *replication as u16, &holders);
        }
        for _ in 0..60 {
            let node = random.random_range(0..nodes);
            match random.random_range(0..12) {
                0 => lab.assign(node, Duty::Decommission),
                1 => lab.assign(node, MAINTENANCE),
                2 | 3 => lab.assign(node, Duty::InService),
                4 => lab.disconnect(node),
                5 | 6 => lab.connect(node),
                _ => lab.step(&mut Work::default()),
            }
            lab.heartbeats();
            for node in lab.fleet.nodes().filter(|node| !node.is_in_service()) {
                if lab.waiting_for(node.slot.0).is_some() {
                    continue;
                }
                releases += 1;
                for number in &node.blocks {
                    let others = || lab.fleet.holders(block(number));
                    assert!(others().any(Node::is_serving));
                    let staying = others().filter(|other| other.is_staying()).count();
                    assert!(!node.is_leaving() || staying >= replications[number as usize]);
                }
            }
        }
    }
    assert!(releases > 300, "only {releases} releases were checked");
}

#[test]
fn a_decommission_moves_every_block_and_a_recommission_trims_them_again() {
    let mut lab = Lab::new("abca");
    lab.store(block(1), 3, &[0, 1, 2]);
    lab.store(block(2), 1, &[0]);
    lab.store(block(3), 10, &[0, 1, 2, 3]);
    lab.run();
    lab.assign(0, Duty::Decommission);
    assert_waits(&lab, 0, "3 blocks must first be checked");
    assert_eq!((lab.run().copies, lab.waiting_for(0)), (2, None));
    assert_eq!(lab.holders(block(1)), [0, 1, 2, 3].into());
    lab.assign(0, Duty::InService);
    assert_eq!(lab.run().deletions, 2);
}

#[test]
fn a_decommission_does_not_leave_a_block_to_replicas_that_have_rotted() {
    let mut lab = Lab::new("abc");
    lab.store(BLOCK, 2, &[0, 1, 2]);
    lab.rotten = [(1, BLOCK.id), (2, BLOCK.id)].into();
    lab.assign(0, Duty::Decommission);
    lab.run_checking(|lab| {
        assert!(lab.waiting_for(0).is_some() || lab.sound_holders(BLOCK) == [0, 1, 2]);
    });
    assert_eq!(lab.waiting_for(0), None);
}

#[test]
fn a_decommission_that_cannot_end_says_why() {
    let drain = |prepare: &dyn Fn(&mut Lab), words: &str| {
        let mut lab = Lab::new("abc");
        prepare(&mut lab);
        lab.assign(0, Duty::Decommission);
        lab.run();
        assert_waits(&lab, 0, words);
    };
    drain(&|lab| lab.store(BLOCK, 3, &[0, 1, 2]), "more than 2 other DataNodes in service");
    let fill = |lab: &mut Lab| {
        lab.capacities = vec![CAPACITY, 1, 1];
        lab.store(BLOCK, 1, &[0]);
    };
    drain(&fill, "no other DataNode has room for 1 block");
    let spoil = |lab: &mut Lab| {
        lab.store(BLOCK, 1, &[0]);
        lab.rotten.insert((0, BLOCK.id));
    };
    drain(&spoil, "what is left of 1 block");
    let orphan = Block { stamp: LOST_STAMP, ..BLOCK };
    drain(&|lab| lab.give(&[0], orphan, Condition::Finalized), "1 orphaned replica");
}

#[test]
fn maintenance_copies_only_what_would_be_out_of_reach() {
    let mut lab = Lab::new("abcd");
    lab.store(block(1), 3, &[0, 1, 2]);
    lab.store(block(2), 2, &[0, 1]);
    lab.store(block(3), 1, &[0]);
    lab.store(block(4), 2, &[0, 3]);
    [0, 1].into_iter().for_each(|node| lab.assign(node, MAINTENANCE));
    assert_eq!(lab.run(), Work { copies: 2, ..Work::default() });
    assert_eq!([lab.waiting_for(0), lab.waiting_for(1)], [None, None]);
    [0, 1].into_iter().for_each(|node| lab.disconnect(node));
    assert!(!lab.fleet.bury_overdue(DEAD_AFTER * 10, DEAD_AFTER));
    assert_eq!(lab.run(), Work::default());
    lab.assign(0, Duty::InService);
    assert!(lab.fleet.bury_overdue(DEAD_AFTER * 10, DEAD_AFTER), "its time is up");
}

#[test]
fn a_new_leader_lets_no_node_stop_on_what_the_last_one_knew() {
    let mut lab = Lab::new("ab");
    lab.store(BLOCK, 2, &[0, 1]);
    lab.assign(0, MAINTENANCE);
    lab.run();
    assert_eq!(lab.waiting_for(0), None);
    lab.fleet.end_leading();
    assert_waits(&lab, 0, "only the active");
    lab.fleet.begin_leading(2);
    lab.run();
    assert_waits(&lab, 0, "yet to report");
    lab.fleet.survey(Default::default());
    lab.run();
    assert_waits(&lab, 0, "1 block must first be checked");
    lab.term = 2;
    lab.run();
    assert_eq!(lab.waiting_for(0), None);
    lab.fleet.doubt_writers();
    assert_waits(&lab, 0, "open files");
}

#[test]
fn a_stream_of_changes_does_not_keep_a_node_from_stopping() {
    let mut lab = Lab::new("ab");
    (0..10).for_each(|number| lab.store(block(number), 2, &[0, 1]));
    lab.assign(0, MAINTENANCE);
    lab.run();
    for number in 0..10 {
        lab.expect(BlockId(number), Expectation::Freed);
        assert_eq!((lab.run_for(1).deletions, lab.waiting_for(0)), (2, None));
    }
}

#[test]
fn a_dead_node_may_be_given_up_only_when_no_block_can_need_it() {
    for (replication, holders, may_stop) in [(2, &[0, 1][..], true), (1, &[0], false)] {
        let mut lab = Lab::new("abc");
        lab.store(BLOCK, replication, holders);
        lab.run();
        lab.assign(0, Duty::Decommission);
        lab.disconnect(0);
        lab.fleet.bury_overdue(DEAD_AFTER, DEAD_AFTER);
        assert_waits(&lab, 0, "it is dead");
        lab.run();
        assert_eq!(lab.waiting_for(0).is_none(), may_stop);
    }
}

#[test]
fn an_open_file_holds_a_node_for_a_while_and_is_closed_only_as_a_last_resort() {
    for (duty, replication, others, early, late) in [
        (Duty::Decommission, 3, 2, Hold::None, Hold::None),
        (Duty::Decommission, 2, 1, Hold::Wait, Hold::None),
        (Duty::Decommission, 1, 0, Hold::Wait, Hold::Close),
        (MAINTENANCE, 2, 1, Hold::None, Hold::None),
        (MAINTENANCE, 3, 0, Hold::Wait, Hold::Close),
    ] {
        assert_eq!([false, true].map(|late| hold(duty, replication, others, late)), [early, late]);
    }
}
