use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use howdah_host::{Disk, MemoryDisk};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{FOLDER, Group, STORE, folder, wait_until};
use crate::codec::{encode, is_damage};
use crate::consensus::{is_untouched, is_vacant, recover, seed};
use crate::store::Room;
use crate::store::tests::fill;

#[test]
fn a_commit_survives_a_power_cut_and_one_decided_on_old_records_is_void() {
    let mut group = Group::running(1);
    let basis = group.voter(0).local().view.clone();
    group.put("second");
    let late = [(Bytes::from_static(b"late"), Some(encode(&"late")))];
    assert!(group.on(0, async |voter| voter.commit(&basis, &late).await).unwrap().is_err());
    assert!(group.on(0, async |voter| voter.confirm(&basis).await).unwrap().is_err());
    group.cut_power(0);
    group.start(0);
    assert!(group.has("second") && !group.has("late"));
}

#[test]
fn a_failed_sync_acknowledges_nothing_and_stops_the_voter() {
    let group = Group::running(1);
    // With nothing left to flush, the next sync is the log's.
    group.on(0, async |voter| voter.flush().await).unwrap();
    group.disks[0].fail_next_sync();
    let (voter, change) = (group.voter(0), [(Bytes::from_static(b"key"), None)]);
    let committed = group.process(0).runtime.block_on(voter.commit(&voter.local().view, &change));
    assert!(committed.unwrap().is_err());
    assert!(group.failure(0).contains("the sync failed"));
}

/// Runs `procedure` with a torn power cut at each of its steps, and then `check`.
fn at_every_step(
    disk: &MemoryDisk,
    procedure: impl Fn(&MemoryDisk) -> bool,
    check: impl Fn(&MemoryDisk),
) {
    for steps in 0.. {
        let (disk, mut random) = (disk.duplicate(), StdRng::seed_from_u64(steps));
        disk.stop_after(steps);
        let has_finished = procedure(&disk);
        disk.torn_power_cut(|| random.random());
        check(&disk);
        if has_finished {
            return;
        }
    }
}

fn try_folder(disk: &MemoryDisk) -> io::Result<super::Folder> {
    super::Folder::new(Arc::new(disk.clone()), &Group::stopped(1).settings(0))
}

#[test]
fn a_power_cut_at_any_step_of_the_first_start_leaves_a_folder_that_opens() {
    let group = Group::stopped(1);
    group.disk(0);
    let open = |disk: &MemoryDisk| try_folder(disk).and_then(|folder| folder.open()).map(drop);
    at_every_step(&group.disks[0], |disk| open(disk).is_ok(), |disk| open(disk).unwrap());
}

#[test]
fn a_power_cut_while_files_are_set_aside_loses_none_of_them() {
    let mut group = Group::running(1);
    group.cut_power(0);
    let set_aside = |disk: &MemoryDisk| try_folder(disk).and_then(|it| it.set_aside()).is_ok();
    at_every_step(&group.disks[0], set_aside, |disk| {
        let is_kept_in_place = folder(disk, "4k").open().unwrap().log.last().is_some();
        let files = disk.files().into_iter();
        let kept = files.filter(|(path, _)| path.starts_with("/voter/damaged")).count();
        assert_eq!(kept, if is_kept_in_place { 0 } else { 3 });
    });
}

#[test]
fn a_lone_voter_with_a_damaged_log_names_the_step_that_recovers_it() {
    let mut group = Group::running(1);
    group.on(0, async |voter| voter.flush().await).unwrap();
    group.put("second");
    group.cut_power(0);
    group.rot(0, &group.newest_segment(0), "first");
    group.start(0);
    let refusal = group.failure(0);
    assert!(refusal.contains("is damaged at byte") && refusal.contains("howdah namenode recover"));
    group.cut_power(0);
    let recovered = recover(group.disk(0), &group.settings(0)).unwrap().to_string();
    assert!(recovered.contains("may be lost") && !group.files(0, "damaged").is_empty());
    group.start(0);
    assert!(group.has("first") && group.has("second"));
}

#[test]
fn rot_in_a_lone_store_is_found_unasked_and_stops_every_later_start() {
    let mut group = Group::running(1);
    group.on(0, async |voter| voter.flush().await).unwrap();
    group.rot(0, Path::new(STORE), "first");
    assert!(group.failure(0).contains("fails its checksum"));
    group.cut_power(0);
    group.start(0);
    assert!(group.failure(0).contains("howdah restore"));
}

#[test]
fn a_missing_or_emptied_file_is_damage_and_never_a_fresh_start() {
    let mut group = Group::running(1);
    group.on(0, async |voter| voter.flush().await).unwrap();
    group.cut_power(0);
    for path in ["/voter/identity".into(), STORE.into(), group.newest_segment(0)] {
        for is_removed in [false, true] {
            let disk = group.disks[0].duplicate();
            match is_removed {
                true => disk.remove(&path).unwrap(),
                false => drop(disk.create(&path).unwrap()),
            }
            let opened = folder(&disk, "4k").open().map(drop);
            assert!(opened.as_ref().is_err_and(is_damage), "{}: {opened:?}", path.display());
        }
    }
}

#[test]
fn a_voter_on_a_disk_without_a_free_byte_restarts_commits_and_heals() {
    let mut group = Group::running(1);
    let room = |group: &Group| group.voter(0).room();
    fill(&group.disks[0]);
    wait_until("the disk counts as full", || room(&group) == Room::Low);
    group.cut_power(0);
    group.start(0);
    group.put("from the reserve");
    assert!(group.voter(0).warnings().contains(&"The metadata disk of voter 0 is full.".into()));

    // A change that even the reserve cannot hold waits, and reads go on.
    let voter = group.voter(0).clone();
    let huge = [(Bytes::from_static(b"huge"), Some(encode(&"x".repeat(1 << 20))))];
    let commit = async move { voter.commit(&voter.local().view, &huge).await };
    let commit = group.process(0).runtime.spawn(commit);
    wait_until("the reserve is used up", || room(&group) == Room::Exhausted);
    assert!(group.has("from the reserve") && !commit.is_finished());
    group.disks[0].set_capacity(1 << 30);
    assert!(group.process(0).runtime.block_on(commit).unwrap().unwrap().is_ok());
    wait_until("the disk has room again", || room(&group) == Room::Plenty);
    group.cut_power(0);
    group.start(0);
    assert!(group.has("huge"));
}

#[test]
fn a_lone_voter_whose_files_are_removed_keeps_its_copy_readable_and_says_so() {
    let group = Group::running(1);
    group.remove_files(0);
    wait_until("the loss is noticed", || group.voter(0).folder_loss().is_some());
    assert!(group.voter(0).warnings().iter().any(|warning| warning.contains("howdah backup")));
    assert!(group.has("first"));
}

pub fn backup() -> impl Iterator<Item = io::Result<(Bytes, Bytes)>> {
    [(&[0][..], encode(&7_u64)), (b"restored", encode(&"value"))]
        .map(|(key, value)| Ok((Bytes::from_static(key), value)))
        .into_iter()
}

#[test]
fn a_restore_is_all_or_nothing() {
    let mut group = Group::stopped(1);
    let broken = backup().chain([Err(io::Error::other("cut short"))]);
    assert!(seed(group.disk(0), &group.settings(0), broken).is_err());
    assert!(is_vacant(&group.disk(0), Path::new(FOLDER)).unwrap());
    assert_eq!(group.disks[0].files(), []);

    let restore = |disk: &MemoryDisk| seed(Arc::new(disk.clone()), &group.settings(0), backup());
    at_every_step(
        &group.disks[0],
        |disk| restore(disk).is_ok(),
        |disk| {
            // Refused if the first had finished.
            drop(restore(disk));
            let state = folder(disk, "4k").open().unwrap().store.current();
            assert!(state.view.get::<String>(b"restored").unwrap().is_some());
        },
    );

    restore(&group.disks[0]).unwrap();
    assert!(restore(&group.disks[0]).unwrap_err().to_string().contains("already holds"));
    group.start(0);
    assert!(group.has("restored") && is_untouched(&group.voter(0).local().view).unwrap());
    group.put("next");
    assert!(!is_untouched(&group.voter(0).local().view).unwrap());
}

#[test]
fn a_recovery_that_is_cut_short_can_be_run_again() {
    let mut group = Group::running(1);
    group.cut_power(0);
    let run = |disk: &MemoryDisk| recover(Arc::new(disk.clone()), &group.settings(0));
    at_every_step(
        &group.disks[0],
        |disk| run(disk).is_ok(),
        |disk| {
            run(disk).unwrap();
            let state = folder(disk, "4k").open().unwrap().store.current();
            assert!(state.view.get::<String>(b"first").unwrap().is_some());
        },
    );
}
