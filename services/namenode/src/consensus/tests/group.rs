use std::path::Path;

use openraft::storage::RaftLogStorage;

use super::lone::backup;
use super::{Group, STORE, wait_until};
use crate::consensus::handover::HandOverError;
use crate::consensus::report::Situation;
use crate::consensus::types::Vote;
use crate::consensus::{Seat, is_untouched, recover, seed};
use crate::store::Room;
use crate::store::tests::fill;

impl Group {
    /// The active, and the other NameNode.
    fn pair(&self) -> (usize, usize) {
        let active = self.active();
        (active, 1 - active)
    }

    /// Enough that a voter that lacks them needs a snapshot.
    fn put_and_compact(&self, prefix: &str) {
        let before = self.voter(self.active()).log.last();
        (0..60).for_each(|number| self.put(&format!("{prefix}-{number}")));
        wait_until("the log is compacted", || {
            self.voter(self.active()).with_metrics(|metrics| metrics.purged) > before
        });
    }

    fn wait_for_warning(&self, seat: usize, part: &str) {
        let warnings = || self.voter(seat).warnings();
        wait_until(part, || warnings().iter().any(|warning| warning.contains(part)));
    }
}

#[test]
fn a_handover_ends_with_the_other_active_or_says_why_not() {
    let mut group = Group::running(3);
    let (old, new) = group.pair();
    let hand_over = |group: &Group, from, to| group.on(from, async |it| it.hand_over(to).await);
    assert_eq!(hand_over(&group, new, None), Err(HandOverError::NotActive));
    assert_eq!(hand_over(&group, old, Some(Seat(2))), Err(HandOverError::NoSuchNameNode(Seat(2))));
    assert_eq!(hand_over(&group, old, None), Ok(Seat(new)));
    assert!(group.voter(new).is_active() && group.try_put(old, "refused").is_err());
    assert!(group.on(old, async |voter| voter.await_active().await).is_err());
    group.cut_power(old);
    assert_eq!(hand_over(&group, new, None), Err(HandOverError::Absent(Seat(old))));
    assert!(group.try_put(new, "still active").is_ok());
    group.wait_for_warning(new, &format!("Voter {old} does not answer"));
}

#[test]
fn a_standby_holds_a_call_from_the_moment_that_the_active_dies() {
    let mut group = Group::running(3);
    let (old, new) = group.pair();
    group.cut_power(old);
    assert!(group.on(new, async |voter| voter.await_active().await).is_ok());
}

#[test]
fn an_active_without_a_quorum_answers_nothing_and_sends_its_clients_on() {
    let mut group = Group::running(3);
    let (active, standby) = group.pair();
    group.cut_power(standby);
    group.cut_power(2);
    assert!(group.on(active, async |voter| voter.read().await).is_err());
    assert!(group.try_put(active, "unacknowledged").is_err());
    assert_eq!(group.voter(active).report().situation, Situation::CutOff);
    group.start(standby);
    assert!(group.has("first"));
}

#[test]
fn the_log_is_compacted_while_the_standby_is_down_and_the_witness_brings_it_up_to_date() {
    let mut group = Group::running(3);
    let (active, standby) = group.pair();
    group.cut_power(standby);
    group.put_and_compact("missed");
    wait_until("old segments are removed", || group.files(active, "log").len() <= 2);
    group.cut_power(active);
    group.start(standby);
    assert!(group.has("missed-59"));
    assert_eq!(group.active(), standby);
}

#[test]
fn a_damaged_log_store_or_identity_is_rebuilt_and_one_copy_is_kept() {
    let mut group = Group::running(3);
    group.put_and_compact("early");
    for damaged in ["log", "identity", "store"] {
        group.put(damaged);
        group.wait_until_whole();
        let seat = 0;
        let former = group.voter(seat).identity.voter_id;
        if damaged == "store" {
            group.on(seat, async |voter| voter.flush().await).unwrap();
            group.rot(seat, Path::new(STORE), damaged);
            assert!(group.failure(seat).contains("fails its checksum"));
        }
        group.cut_power(seat);
        match damaged {
            "log" => {
                let mut segments = group.files(seat, "log").into_iter().map(|(path, _)| path);
                group.disks[seat].flip_bit(&segments.next().unwrap(), 300);
            }
            "identity" => group.disks[seat].flip_bit(Path::new("/voter/identity"), 100),
            _ => {}
        }
        group.start(seat);
        group.put("meanwhile");
        group.wait_until_whole();
        assert_ne!(group.voter(seat).identity.voter_id, former);
        assert_eq!(group.files(seat, "damaged/namespace.redb").len(), 1);
    }
    fill(&group.disks[0]);
    wait_until("the copy makes room", || group.files(0, "damaged").is_empty());
}

#[test]
fn a_voter_that_is_put_back_to_an_older_copy_catches_up_and_undoes_nothing() {
    let mut group = Group::running(3);
    let (active, standby) = group.pair();
    let older = group.disks.iter().map(|disk| disk.duplicate()).collect::<Vec<_>>();
    older.iter().for_each(|disk| disk.power_cut());
    group.put("second");
    group.wait_until_whole();
    group.lose_volume(standby);
    group.disks[standby] = older[standby].duplicate();
    group.start(standby);
    group.wait_until_whole();

    // Now the witness alone remembers the last change, and the two others would be a majority.
    group.cut_power(standby);
    group.put("third");
    group.lose_volume(active);
    group.disks[active] = older[active].duplicate();
    group.start(active);
    group.start(standby);
    assert!(group.has("third"));
    group.wait_until_whole();
}

#[test]
fn a_full_active_hands_over_and_the_group_is_full_only_when_a_majority_is() {
    let group = Group::running(3);
    let (old, new) = group.pair();
    fill(&group.disks[old]);
    wait_until("the other takes over", || group.active() == new);
    group.wait_for_warning(new, &format!("voter {old} is full"));
    // More than the full voter's reserve holds.
    (0..40).for_each(|number| group.put(&format!("{number:>10000}")));
    assert_eq!(group.voter(new).room(), Room::Plenty);
    wait_until("the log is compacted past the full voter", || {
        group.voter(new).with_metrics(|metrics| metrics.purged) > group.voter(old).log.last()
    });
    group.wait_for_warning(new, "is too far behind");
    fill(&group.disks[2]);
    wait_until("the group is full", || group.voter(new).room() == Room::Low);
    fill(&group.disks[new]);
    group.put("from the reserves");
    group.disks.iter().for_each(|disk| disk.set_capacity(1 << 30));
    group.wait_until_whole();
    wait_until("all is well", || group.voter(group.active()).warnings().is_empty());
}

#[test]
fn an_active_whose_files_are_removed_stops() {
    let group = Group::running(3);
    let active = group.active();
    group.remove_files(active);
    assert!(group.failure(active).starts_with("/voter: "));
}

#[test]
fn voters_return_on_new_addresses() {
    let mut group = Group::running(3);
    (0..3).for_each(|seat| group.cut_power(seat));
    group.addresses = Group::stopped(3).addresses;
    (1..3).for_each(|seat| group.start(seat));
    assert!(group.has("first"));
}

#[test]
fn a_founding_that_got_only_votes_before_its_volume_was_lost_is_begun_again() {
    let mut group = Group::stopped(3);
    for seat in [1, 2] {
        group.start(seat);
        group.on(seat, async |voter| voter.log.clone().save_vote(&Vote::new(3, 7)).await).unwrap();
        group.cut_power(seat);
    }
    (0..3).for_each(|seat| group.start(seat));
    group.put("first");
    group.wait_until_whole();
}

#[test]
fn a_first_start_that_is_cut_short_ends_in_one_group() {
    for (seat, steps) in [(0, 44), (0, 48), (0, 52), (1, 44), (1, 48), (2, 46)] {
        let mut group = Group::stopped(3);
        group.disks[seat].stop_after(steps);
        (0..3).for_each(|seat| group.start(seat));
        group.failure(seat);
        match steps % 8 {
            0 => group.cut_power(seat),
            _ => drop(group.lose_volume(seat)),
        }
        group.start(seat);
        group.put("first");
        group.wait_until_whole();
    }
}

#[test]
fn the_witness_alone_can_be_recovered_and_the_old_volumes_then_start_nothing() {
    let mut group = Group::running(3);
    group.cut_power(group.pair().1);
    group.put("last");
    let old_volumes = [0, 1].map(|seat| group.lose_volume(seat));
    group.cut_power(2);
    assert!(recover(group.disk(0), &group.settings(0)).is_err());
    recover(group.disk(2), &group.settings(2)).unwrap();
    group.start(2);
    wait_until("the survivor leads", || group.voter(2).is_leading());

    for (seat, volume) in old_volumes.into_iter().enumerate() {
        group.disks[seat] = volume;
        group.start(seat);
    }
    for seat in [0, 1] {
        assert!(group.failure(seat).contains("recovered from another voter"));
    }
    group.cut_power(2);
    group.cut_power(0);
    group.start(0);
    assert!(group.failure(0).contains("recovered from another voter"));

    (0..2).for_each(|seat| drop(group.lose_volume(seat)));
    (0..3).for_each(|seat| group.start(seat));
    group.wait_until_whole();
    assert!(group.has("last") && is_untouched(&group.voter(0).local().view).unwrap());
}

#[test]
fn a_restored_voter_waits_until_the_others_are_empty() {
    let mut group = Group::running(3);
    group.lose_volume(0);
    seed(group.disk(0), &group.settings(0), backup()).unwrap();
    group.start(0);
    group.wait_for_warning(0, "waits for the other voters");
    group.wait_for_warning(1, "Voter 0 holds another nameservice's history");
    assert!(group.has("first") && !group.voter(0).is_leading());
    (1..3).for_each(|seat| drop(group.lose_volume(seat)));
    (1..3).for_each(|seat| group.start(seat));
    group.wait_until_whole();
    assert!(group.has("restored") && !group.has("first"));
}
