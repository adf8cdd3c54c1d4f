use super::*;
use crate::blocks::fleet::STALE_AFTER;

#[test]
fn a_pipeline_starts_at_the_writer_and_spans_as_many_racks_as_it_can() {
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..300 {
        let racks = random_racks(&mut random, 1..9);
        let (lab, size) = (Lab::new(&racks), random.random_range(1..6));
        let writer = Slot(random.random_range(0..racks.len() as u16));
        let (mut pipeline, candidates): (_, Vec<&Node>) = (Vec::new(), lab.fleet.nodes().collect());
        placement::extend(
            &mut pipeline,
            size,
            &candidates,
            |node| node.slot == writer,
            &mut random,
        );
        assert_eq!(pipeline[0].slot, writer);
        let distinct: BTreeSet<Slot> = pipeline.iter().map(|node| node.slot).collect();
        assert_eq!(distinct.len(), size.min(racks.len()));
        assert_eq!(
            placement::rack_count(&pipeline),
            size.min(racks.chars().collect::<BTreeSet<_>>().len())
        );
    }
}

#[test]
fn repair_converges_from_any_start_and_never_gives_up_a_replica_that_it_needs() {
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..500 {
        let (mut lab, replication) = (Lab::new("aabbcc"), random.random_range(1..5));
        let sound = random.random_range(0..6);
        lab.store(BLOCK, replication, &[sound]);
        for node in (0..6).filter(|node| *node != sound) {
            match random.random_range(0..6) {
                0 => lab.give(&[node], STALE, Condition::Finalized),
                1 => lab.give(&[node], BLOCK, Condition::Corrupt),
                kind @ (2 | 3) => {
                    lab.give(&[node], BLOCK, Condition::Finalized);
                    lab.rotten.extend((kind == 3).then_some((node, BLOCK.id)));
                }
                _ => {}
            }
        }
        let replication = usize::from(replication);
        let mut before = lab.sound_holders(BLOCK).len();
        lab.run_checking(|lab| {
            let now = lab.sound_holders(BLOCK).len();
            assert!(now >= before.min(replication).min(2));
            before = now;
        });
        assert_eq!(lab.fleet.replicas(BLOCK.id).len(), replication);
        assert_eq!(lab.racks(BLOCK), replication.min(3));
        assert_eq!(lab.fleet.health(), HealthCounts::default());
        assert!(lab.fleet.nodes().all(|node| node.ledger.proven.is_empty()));
    }
}

#[test]
fn a_node_that_is_away_is_waited_for_and_a_dead_one_is_replaced() {
    let mut lab = Lab::new("abcc");
    lab.store(BLOCK, 3, &[0, 1, 2]);
    lab.disconnect(2);
    assert!(!lab.fleet.bury_overdue(DEAD_AFTER / 2, DEAD_AFTER));
    assert_eq!(lab.run(), Work::default());
    assert!(lab.fleet.bury_overdue(DEAD_AFTER, DEAD_AFTER));
    assert_eq!(lab.run(), Work { copies: 1, ..Work::default() });
    assert_eq!(lab.holders(BLOCK), [0, 1, 3].into());
    assert_eq!([(); 2].map(|()| lab.fleet.purge_dead(1)), [true, false]);
    assert_eq!(lab.fleet.replicas.get(BLOCK.id).len(), 3);
}

#[test]
fn a_block_down_to_one_reachable_replica_is_copied_at_once() {
    let silence = |lab: &mut Lab| {
        [0, 2].into_iter().for_each(|node| _ = lab.fleet.hear(Slot(node), STALE_AFTER));
        assert!(lab.fleet.mark_stale(STALE_AFTER));
    };
    let losses: [&dyn Fn(&mut Lab); 2] = [&|lab| lab.disconnect(1), &silence];
    for lose in losses {
        let mut lab = Lab::new("abc");
        lab.store(BLOCK, 2, &[0, 1]);
        lab.run();
        lose(&mut lab);
        assert_eq!(lab.run_for(1).copies, 1);
        assert_eq!(lab.fleet.health().at_risk, 1);
        assert_eq!(lab.run(), Work::default());
        assert_eq!((lab.holders(BLOCK).len(), lab.fleet.health().at_risk), (3, 0));
        lab.connect(1);
        lab.run();
        assert_eq!(lab.holders(BLOCK).len(), 2);
    }
}

#[test]
fn many_blocks_are_repaired_side_by_side_within_the_limits() {
    let mut lab = Lab::new("aabb");
    (0..80).for_each(|number| lab.store(block(number), 2, &[number as u16 % 2]));
    assert_eq!(lab.run_for(1).copies, 2 * MAX_JOBS_PER_NODE as usize);
    assert_eq!(lab.run().copies, 80 - 2 * MAX_JOBS_PER_NODE as usize);
    assert!((0..80).all(|number| lab.racks(block(number)) == 2));
}

#[test]
fn a_copy_that_keeps_failing_is_tried_with_other_nodes() {
    for seed in 0..50 {
        let mut lab = Lab::new("abca");
        (lab.random, lab.broken) = (StdRng::seed_from_u64(seed), [0, 2].into());
        lab.store(BLOCK, 3, &[0, 1]);
        lab.run_for(60);
        assert_eq!(lab.holders(BLOCK), [0, 1, 3].into());
        lab.broken.clear();
        lab.run();
        assert_eq!((lab.holders(BLOCK).len(), lab.racks(BLOCK)), (3, 3));
    }
}

#[test]
fn repair_resumes_when_a_node_has_room_again() {
    let mut lab = Lab::new("ab");
    lab.capacities[1] = BLOCK.length - 1;
    lab.store(BLOCK, 2, &[0]);
    assert_eq!((lab.run().copies, lab.fleet.health().lacking_room), (0, 1));
    lab.capacities[1] = BLOCK.length;
    assert_eq!(lab.run_for(1).copies, 1);
}

#[test]
fn a_block_is_misplaced_while_its_third_rack_is_full_or_away_and_moves_there_afterwards() {
    let mut lab = Lab::new("aabc");
    lab.capacities[3] = 0;
    lab.store(BLOCK, 3, &[0, 1, 2]);
    assert_eq!((lab.run(), lab.fleet.health().misplaced), (Work::default(), 1));
    lab.disconnect(3);
    lab.capacities[3] = CAPACITY;
    assert_eq!((lab.run(), lab.fleet.health().misplaced), (Work::default(), 1));
    lab.connect(3);
    lab.run();
    assert_eq!((lab.holders(BLOCK).len(), lab.racks(BLOCK)), (3, 3));
}

#[test]
fn a_surplus_goes_from_the_fuller_node() {
    let mut lab = Lab::new("aa");
    (0..50).for_each(|number| lab.store(block(number), 1, &[0]));
    lab.assign(0, Duty::Decommission);
    lab.run();
    lab.capacities[0] *= 10;
    lab.assign(0, Duty::InService);
    lab.run();
    assert!(lab.used_bytes(0) > 4 * lab.used_bytes(1));
}

#[test]
fn nothing_is_deleted_without_a_good_copy_or_of_a_block_we_never_made() {
    let mut lab = Lab::new("abc");
    lab.store(BLOCK, 3, &[]);
    lab.give(&[0], BLOCK, Condition::Corrupt);
    lab.give(&[1], STALE, Condition::Finalized);
    assert_eq!((lab.run(), lab.fleet.health().missing), (Work::default(), 1));
    for (expectation, deletions) in
        [(Expectation::Unknown, 0), (Expectation::Changing, 0), (Expectation::Freed, 2)]
    {
        lab.expect(BLOCK.id, expectation);
        assert_eq!(lab.run(), Work { deletions, ..Work::default() });
    }
}

#[test]
fn a_readers_report_counts_only_if_the_node_confirms_it() {
    let mut lab = Lab::new("ab");
    lab.store(BLOCK, 2, &[0, 1]);
    lab.run();
    ["0", "1"].into_iter().for_each(|node| lab.fleet.suspect(&NodeId::from(node), BLOCK.id));
    assert_eq!(lab.run(), Work { verifications: 2, ..Work::default() });
    assert!(lab.fleet.nodes().all(|node| node.ledger.suspects.is_empty()));
    lab.rotten.insert((1, BLOCK.id));
    lab.fleet.suspect(&NodeId::from("1"), BLOCK.id);
    assert_eq!(lab.run(), Work { verifications: 1, copies: 1, deletions: 0 });
    assert_eq!(lab.sound_holders(BLOCK), [0, 1]);
}

#[test]
fn a_new_leader_trims_nothing_until_earlier_deletions_have_been_reported() {
    let mut lab = Lab::new("ab");
    lab.store(BLOCK, 1, &[0, 1]);
    lab.fleet.begin_leading(2);
    lab.fleet.survey(Default::default());
    assert_eq!(lab.run().deletions, 0);
    lab.term = 2;
    assert_eq!(lab.run().deletions, 1);
}

#[test]
fn orphans_are_counted_and_kept_until_they_are_discarded_and_never_the_last() {
    let mut lab = Lab::new("abc");
    let orphan = |number| Block { stamp: LOST_STAMP, length: 150, ..block(number) };
    lab.expect(BlockId(1), Expectation::Freed);
    lab.store(block(3), 2, &[1, 2]);
    lab.store(block(4), 1, &[]);
    (1..=4).for_each(|number| lab.give(&[0], orphan(number), Condition::Finalized));
    assert_eq!((lab.run(), lab.fleet.orphaned_replicas()), (Work::default(), 4));
    assert_eq!(Vec::from_iter(lab.fleet.reclaimable_blocks()), [4]);
    assert_eq!(lab.fleet.discard_orphans(), Some(4));
    assert_eq!(lab.run().deletions, 3);
    assert_eq!(Vec::from_iter(&lab.fleet.node(Slot(0)).blocks), [4]);
}

#[test]
fn a_full_report_replaces_what_a_node_said_before() {
    let mut lab = Lab::new("a");
    lab.give(&[0], BLOCK, Condition::Finalized);
    let session = Session::new(1, mpsc::channel(1).0, Duration::ZERO);
    lab.fleet.connect(Slot(0), Location::default(), session);
    lab.give(&[0], block(2), Condition::Finalized);
    assert_eq!(lab.holders(BLOCK).len(), 1, "readers keep their location meanwhile");
    lab.fleet.finish_report(Slot(0));
    assert_eq!((lab.holders(BLOCK).len(), lab.holders(block(2)).len()), (0, 1));
}

#[test]
fn a_block_is_safe_on_two_racks_or_as_near_as_the_cluster_allows() {
    for (racks, holders, replication, expected) in [
        ("aab", &[][..], 1, false),
        ("aab", &[0], 1, true),
        ("aab", &[0], 3, false),
        ("aab", &[0, 1], 3, false),
        ("aab", &[0, 2], 3, true),
        ("aaa", &[0], 3, false),
        ("aaa", &[0, 1], 3, true),
        ("a", &[0], 3, true),
    ] {
        let mut lab = Lab::new(racks);
        lab.give(holders, BLOCK, Condition::Finalized);
        assert_eq!(lab.fleet.is_safe(BLOCK, replication), expected, "{holders:?} of {racks}");
    }
}

#[test]
fn with_three_racks_one_replica_is_not_safe_until_the_others_are_given_up() {
    let mut lab = Lab::new("abc");
    lab.store(BLOCK, 3, &[0]);
    [1, 2].into_iter().for_each(|node| lab.disconnect(node));
    assert!(!lab.fleet.is_safe(BLOCK, 3));
    lab.fleet.bury_overdue(DEAD_AFTER, DEAD_AFTER);
    lab.run();
    assert_eq!((lab.fleet.is_safe(BLOCK, 3), lab.fleet.health().at_risk), (true, 1));
}

#[test]
fn a_block_that_is_to_change_is_first_spread_over_racks_that_answer() {
    let mut lab = Lab::new("abc");
    lab.store(BLOCK, 2, &[0, 1]);
    lab.assign(1, MAINTENANCE);
    lab.disconnect(1);
    assert_eq!((lab.run().copies, lab.fleet.is_safe_to_change(BLOCK, 2)), (0, false));
    lab.fleet.demand(BLOCK.id);
    assert_eq!((lab.run().copies, lab.fleet.is_safe_to_change(BLOCK, 2)), (1, true));
}

#[test]
fn a_block_stops_being_replicable_when_every_node_that_is_left_has_it() {
    let mut lab = Lab::new("abcd");
    let counts = |lab: &Lab| (lab.fleet.health().under_replicated, lab.fleet.health().replicable);
    lab.disconnect(3);
    lab.store(BLOCK, 10, &[0, 1]);
    assert_eq!((lab.run().copies, counts(&lab)), (1, (1, 1)));
    assert!(lab.fleet.bury_overdue(DEAD_AFTER, DEAD_AFTER));
    assert_eq!((lab.run().copies, counts(&lab)), (0, (1, 0)));
}
