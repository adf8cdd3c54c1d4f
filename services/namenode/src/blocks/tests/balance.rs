use super::*;

fn ten_points() -> Threshold {
    Threshold::of_points(10.0).unwrap()
}

#[test]
fn balancing_keeps_every_copy_and_rack_and_comes_to_rest() {
    let (mut random, mut evened) = (StdRng::seed_from_u64(9), 0);
    for _ in 0..40 {
        let racks = random_racks(&mut random, 4..8);
        let mut lab = Lab::new(&racks);
        lab.capacities.fill_with(|| random.random_range(CAPACITY / 2..CAPACITY * 2));
        let blocks: Vec<Block> = (0..50)
            .map(|number| Block { length: random.random_range(1..150), ..block(number) })
            .collect();
        for block in &blocks {
            let replication = random.random_range(1..4);
            lab.store(*block, replication as u16, &random_nodes(&mut random, 3, replication));
        }
        lab.run();
        let spread = |lab: &Lab| -> Vec<(usize, usize)> {
            blocks.iter().map(|block| (lab.holders(*block).len(), lab.racks(*block))).collect()
        };
        let before = spread(&lab);
        lab.settings.balances_by_itself = true;
        let work = lab.run_checking(|lab| {
            assert!(
                spread(lab).iter().zip(&before).all(|(now, was)| now.0 >= was.0 && now.1 >= was.1)
            );
        });
        assert_eq!((spread(&lab), work.copies), (before, work.deletions));
        let progress = lab.fleet.balance_progress(ten_points());
        assert!(progress.bytes_left == 0 || progress.is_stuck, "{racks}: {progress:?}");
        evened += usize::from(work.copies > 0 && progress.bytes_left == 0);
        assert_eq!(lab.run_for(310), Work::default(), "a later look moves nothing back");
    }
    assert!(evened >= 15, "only {evened} clusters were evened out");
}

/// Node 0 is 80% full, and node 1 is empty.
fn lopsided() -> Lab {
    let mut lab = Lab::new("aa");
    (0..80).for_each(|number| lab.store(block(number), 1, &[0]));
    assert_eq!(lab.run(), Work::default());
    lab
}

#[test]
fn it_moves_no_more_than_the_threshold_asks_and_a_pass_can_ask_for_more() {
    let mut lab = lopsided();
    assert_eq!(lab.fleet.balance_progress(ten_points()).bytes_left.div_euclid(10), 300);
    lab.settings.balances_by_itself = true;
    assert_eq!(lab.run_for(1).copies, 4);
    lab.run();
    assert!((3000..=3100).contains(&lab.used_bytes(1)), "{}", lab.used_bytes(1));
    lab.settings.balances_by_itself = false;
    let tight = Threshold::of_points(0.5).unwrap();
    lab.fleet.request_pass(tight, Duration::ZERO);
    lab.run();
    let progress = lab.fleet.balance_progress(tight);
    assert_eq!((lab.used_bytes(1), progress.bytes_left, progress.bytes_moved), (4000, 0, 4000));
}

#[test]
fn it_yields_to_repair() {
    let mut lab = lopsided();
    lab.settings.balances_by_itself = true;
    (0..20).for_each(|number| lab.store(block(number), 2, &[]));
    lab.fleet.survey(Default::default());
    lab.run_checking(|lab| {
        let is_repaired = (0..20).all(|number| lab.holders(block(number)).len() == 2);
        assert!(is_repaired || (20..80).all(|number| lab.holders(block(number)) == [0].into()));
    });
    assert!(lab.fleet.balance_progress(ten_points()).bytes_moved > 0);
}

#[test]
fn a_slow_move_does_not_hold_up_the_repair_of_its_block() {
    let mut lab = lopsided();
    lab.fleet.request_pass(ten_points(), Duration::ZERO);
    lab.fleet.balance(&lab.settings, &Authority::default(), Duration::ZERO);
    while lab.inboxes[0].try_recv().is_ok() {}
    assert_eq!(lab.fleet.balance_progress(ten_points()).bytes_moving, 400);
    lab.store(block(0), 2, &[]);
    lab.run();
    assert_eq!(lab.holders(block(0)), [0, 1].into());
}

#[test]
fn it_is_stuck_where_each_move_would_cost_a_rack() {
    let mut lab = Lab::new("abb");
    lab.settings.balances_by_itself = true;
    (0..80).for_each(|number| lab.store(block(number), 2, &[0, 1 + number as u16 % 2]));
    assert_eq!(lab.run(), Work::default());
    assert!(lab.fleet.balance_progress(ten_points()).is_stuck);
}

#[test]
fn a_threshold_is_a_share_above_nothing() {
    let valid = [0.0, -1.0, f64::NAN, 100.1, 0.1, 100.0].map(|p| Threshold::of_points(p).is_ok());
    assert_eq!(valid, [false, false, false, false, true, true]);
}
