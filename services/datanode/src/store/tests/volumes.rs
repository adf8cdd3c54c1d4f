//! Several volumes, and what happens when one fails, fills up or does not belong.

use howdah_control::datanode::ReplicaState::{Absent, Corrupt, Finalized};
use rustix::io::Errno;

use super::*;
use crate::tests::Mounts;

const BOTH: &[&str] = &["/a", "/b"];

fn open(mounts: &Mounts, folders: &[&str]) -> anyhow::Result<Store> {
    open_with(mounts, settings(folders))
}

fn open_with(mounts: &Mounts, settings: StoreSettings) -> anyhow::Result<Store> {
    Store::open(&(Arc::new(mounts.clone()) as Arc<dyn Disk>), settings)
}

fn joined(mounts: &Mounts, folders: &[&str]) -> (Store, Arc<Pool>) {
    let store = open(mounts, folders).unwrap();
    let pool = store.join("cluster", "pool").unwrap();
    (store, pool)
}

fn refusal(opened: anyhow::Result<Store>) -> String {
    format!("{:#}", opened.err().unwrap())
}

/// Writes the blocks from 0 to 19.
fn fill(pool: &Arc<Pool>) {
    (0..20).for_each(|block| write_as(pool, BlockId(block), 1, 20).unwrap());
}

fn held(pool: &Arc<Pool>) -> usize {
    let replicas = pool.subscribe().0;
    for replica in &replicas {
        let reader = pool.read(BlockId(replica.block_id), Stamp(replica.stamp)).unwrap();
        assert_eq!(read_whole(&reader).unwrap(), content(replica.length as usize));
    }
    replicas.len()
}

/// What the node's watch over its volumes does after an error.
fn check(store: &Store) -> anyhow::Result<()> {
    for volume in store.volumes() {
        if let Err(cause) = volume.check_presence().and_then(|()| volume.probe()) {
            volume.fail(&cause);
        }
    }
    store.drop_failed()
}

#[test]
fn replicas_are_spread_by_free_space_and_found_again() {
    let mounts = Mounts::default();
    mounts.disk("/a").set_capacity(1 << 30);
    mounts.disk("/b").set_capacity(3 << 30);
    fill(&joined(&mounts, BOTH).1);
    assert!(mounts.replicas("/a").len().abs_diff(20 / 4) <= 1);
    assert_eq!(held(&joined(&mounts, &["/b", "/a"]).1), 20);
}

#[test]
fn two_folders_on_one_file_system_count_once() {
    let mounts = Mounts::default();
    BOTH.iter().for_each(|mount| mounts.disk(mount).set_capacity(1_000_000));
    let reserving =
        StoreSettings { reserved_bytes: Some(1000), ..settings(&["/a/1", "/a/2", "/b"]) };
    let usage = open_with(&mounts, reserving).unwrap().usage();
    assert_eq!(usage.capacity_bytes, 2 * 999_000);
    assert!(usage.remaining_bytes <= usage.capacity_bytes);
    assert_eq!(open(&mounts, &["/b"]).unwrap().usage().capacity_bytes, 990_000);
}

#[test]
fn a_volume_that_dies_or_vanishes_is_taken_out() {
    let faults: [fn(&Mounts); 3] = [
        |mounts| mounts.fail("/a", Errno::IO),
        |mounts| mounts.disk("/a").stop_after(0),
        |mounts| mounts.mount("/a", MemoryDisk::new()),
    ];
    for fault in faults {
        let mounts = Mounts::default();
        let (store, pool) = joined(&mounts, BOTH);
        fill(&pool);
        let (lost, (_, mut changes)) = (mounts.replicas("/a").len(), pool.subscribe());
        fault(&mounts);
        // Writes go elsewhere even before the volume is known to have failed.
        (20..30).for_each(|block| write_as(&pool, BlockId(block), 1, 20).unwrap());
        check(&store).unwrap();

        let changes = std::iter::from_fn(|| changes.try_recv().ok());
        assert_eq!(changes.filter(|change| change.state() == Absent).count(), lost);
        assert_eq!((held(&pool), mounts.replicas("/b").len()), (30 - lost, 30 - lost));
        let usage = store.usage();
        assert_eq!((usage.failed_volumes, usage.used_bytes), (1, 8192 * (30 - lost as u64)));

        mounts.fail("/b", Errno::ROFS);
        assert!(check(&store).unwrap_err().to_string().contains("no volume"));
    }
}

#[test]
fn a_writer_on_a_failed_volume_is_stopped() {
    let mounts = Mounts::default();
    let (store, pool) = joined(&mounts, BOTH);
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    let mut copy = pool.create_copy(BLOCK, Stamp(2), small_chunks(), true).unwrap();
    let volume = pool.index.lock().get(BLOCK).unwrap().volume;
    pool.volume(volume).fail(&Errno::IO.into());
    store.drop_failed().unwrap();
    assert!(matches!(writer.finish(0), Err(Error::Fenced(_))));
    assert!(matches!(copy.finish(0), Err(Error::VolumeFailed(_))));
    assert_eq!(describe(&pool).0, Absent);
}

#[test]
fn one_error_a_full_disk_or_a_lack_of_descriptors_fails_no_volume() {
    let faults: [fn(&Mounts); 4] = [
        |mounts| mounts.disk("/a").fail_next_sync(),
        |mounts| mounts.fail("/a/identity", Errno::IO),
        |mounts| mounts.disk("/a").set_capacity(0),
        |mounts| mounts.fail("/a", Errno::MFILE),
    ];
    for fault in faults {
        let mounts = Mounts::default();
        let (store, _) = joined(&mounts, BOTH);
        fault(&mounts);
        check(&store).unwrap();
        assert_eq!(store.usage().failed_volumes, 0);
    }
}

#[test]
fn a_start_goes_on_without_a_dead_volume_and_adopts_its_replacement() {
    let mounts = Mounts::default();
    fill(&joined(&mounts, BOTH).1);
    let identity = open(&mounts, BOTH).unwrap().identity();
    mounts.fail("/a", Errno::ACCESS);
    let strict = StoreSettings { tolerated_failures: Some(0), ..settings(BOTH) };
    let complaint = refusal(open_with(&mounts, strict));
    assert!(complaint.contains("1 of 2 volumes failed") && complaint.contains("cannot use /a"));
    {
        let (store, pool) = joined(&mounts, BOTH);
        assert_eq!((store.usage().failed_volumes, held(&pool)), (1, mounts.replicas("/b").len()));
    }

    mounts.mend();
    mounts.mount("/a", MemoryDisk::new());
    assert_eq!(open(&mounts, BOTH).unwrap().usage().failed_volumes, 0);
    assert_eq!(open(&mounts, &["/a"]).unwrap().identity(), identity);
}

#[test]
fn a_node_takes_no_second_identity_while_a_failed_volume_may_hold_its_first() {
    let mounts = Mounts::default();
    let uuid = joined(&mounts, BOTH).0.identity().uuid;
    mounts.mount("/b", MemoryDisk::new());
    mounts.fail("/a", Errno::IO);
    assert!(refusal(open(&mounts, BOTH)).contains("one that has failed may (cannot use /a"));
    mounts.mend();
    assert_eq!(open(&mounts, BOTH).unwrap().identity().uuid, uuid);
}

#[test]
fn an_unreadable_folder_costs_only_its_own_replicas() {
    let mounts = Mounts::default();
    let (store, pool) = joined(&mounts, &["/a"]);
    fill(&pool);
    write_as(&pool, BlockId(1024), 1, 20).unwrap();
    drop((store, pool));
    mounts.fail("/a/pools/pool/01", Errno::IO);
    assert_eq!(held(&joined(&mounts, &["/a"]).1), 20);
}

#[test]
fn a_volume_of_another_node_or_cluster_is_refused_and_left_alone() {
    for (cluster, pool, complaint) in [
        ("cluster", "pool", "/b belongs to the DataNode"),
        ("another", "pool", "/b belongs to the cluster another"),
        ("another", "other-pool", "/a and /b belong to different clusters"),
    ] {
        let mounts = Mounts::default();
        joined(&mounts, &["/a"]);
        open(&mounts, &["/b"]).unwrap().join(cluster, pool).unwrap();
        let identity = open(&mounts, &["/b"]).unwrap().identity();
        assert!(refusal(open(&mounts, BOTH)).contains(complaint));
        assert_eq!(open(&mounts, &["/b"]).unwrap().identity(), identity);
    }
}

#[test]
fn a_folder_in_use_is_not_taken_for_a_failed_one() {
    let mounts = Mounts::default();
    let _other = open(&mounts, &["/b"]).unwrap();
    assert!(refusal(open(&mounts, BOTH)).contains("in use"));
}

#[test]
fn the_identity_is_mended_from_any_intact_copy() {
    let files = ["/a/identity", "/a/identity.spare", "/b/identity", "/b/identity.spare"];
    for intact in files {
        let mounts = Mounts::default();
        let identity = joined(&mounts, BOTH).0.identity();
        for file in files.into_iter().filter(|&file| file != intact) {
            mounts.disk(&file[..2]).flip_bit(Path::new(file), 200);
        }
        assert_eq!(open(&mounts, BOTH).unwrap().identity(), identity);
        let original = mounts.read(Path::new(intact)).unwrap();
        assert!(files.iter().all(|file| mounts.read(Path::new(file)).unwrap() == original));
    }
}

#[test]
fn without_any_identity_the_replicas_go_back_to_their_own_cluster_only() {
    let mounts = Mounts::default();
    fill(&joined(&mounts, &["/a"]).1);
    mounts.remove(Path::new("/a/identity")).unwrap();
    mounts.disk("/a").flip_bit(Path::new("/a/identity.spare"), 200);
    let store = open(&mounts, &["/a"]).unwrap();
    let refused = store.join("another", "other-pool").err().unwrap();
    assert!(refused.to_string().contains("holds the block pool pool"));
    assert_eq!(held(&store.join("cluster", "pool").unwrap()), 20);
}

#[test]
fn the_authority_outlives_any_one_volume_and_a_full_disk() {
    for lost in BOTH {
        let mounts = Mounts::default();
        let (store, pool) = joined(&mounts, BOTH);
        assert!(pool.authority.admit(&leader(3, 100)));
        BOTH.iter().for_each(|mount| mounts.disk(mount).set_capacity(0));
        assert!(pool.authority.admit(&successor(&pool, 4, 1 << 40)));
        let followed = pool.authority.mark();
        drop((store, pool));
        BOTH.iter().for_each(|mount| mounts.disk(mount).power_cut());

        // The replacement is given the authority with the leader's next word.
        for replaced in [lost, BOTH.iter().find(|other| *other != lost).unwrap()] {
            mounts.mount(replaced, MemoryDisk::new());
            let (_store, pool) = joined(&mounts, BOTH);
            assert_eq!(pool.authority.mark(), followed);
            assert!(!pool.authority.admit(&leader(3, 101)));
            assert!(pool.authority.admit(&leader(4, 1 << 40)));
        }
    }
}

#[test]
fn a_crash_leaves_the_old_authority_or_the_new() {
    for (steps, damaged) in
        (0..8).flat_map(|steps| [(steps, "authority"), (steps, "authority.spare")])
    {
        let disk = MemoryDisk::new();
        let pool = start(&disk);
        assert!(pool.authority.admit(&leader(3, 100)));
        disk.flip_bit(&Path::new("/data/pools/pool").join(damaged), 200);
        disk.stop_after(steps);
        pool.authority.admit(&successor(&pool, 4, 200));
        let mut survives = false;
        disk.torn_power_cut(|| {
            survives = !survives;
            survives
        });
        let revision = start(&disk).authority.mark().unwrap().revision;
        assert!([100, 200].contains(&revision), "step {steps}");
    }
}

/// Two volumes of one node, with a replica each of the given stamps.
fn with_duplicates(stamps: [u64; 2]) -> Mounts {
    let mounts = Mounts::default();
    joined(&mounts, BOTH);
    for (mount, stamp) in BOTH.iter().zip(stamps) {
        write_finalized(&joined(&mounts, &[mount]).1, stamp, 20);
    }
    mounts
}

#[test]
fn of_two_replicas_the_other_goes_only_once_the_better_is_verified() {
    const NONE: &[&str] = &[];
    let cases: [(_, _, _, [&[&str]; 2]); 5] = [
        ([1, 2], None, (Finalized, 2, 20), [NONE, &["7_2_20"]]),
        ([2, 2], None, (Finalized, 2, 20), [&["7_2_20"], NONE]),
        ([2, 2], Some("/a"), (Finalized, 2, 20), [NONE, &["7_2_20"]]),
        ([2, 2], Some("/b"), (Finalized, 2, 20), [&["7_2_20"], NONE]),
        ([1, 2], Some("/b"), (Corrupt, 2, 20), [&["7_1_20"], &["7_2_20.bad"]]),
    ];
    for (stamps, rotten, state, files) in cases {
        let mounts = with_duplicates(stamps);
        if let Some(mount) = rotten {
            mounts.disk(mount).flip_bit(&Path::new(mount).join("pools/pool/00/7_2_20"), 8 * 4100);
        }
        let (_store, pool) = joined(&mounts, BOTH);
        assert_eq!(mounts.replicas("/a").len() + mounts.replicas("/b").len(), 2);
        while pool.resolve_duplicate() {}
        assert_eq!(describe(&pool), state);
        assert_eq!([mounts.replicas("/a"), mounts.replicas("/b")], files);
    }
}

#[test]
fn two_damaged_replicas_of_a_block_are_both_kept() {
    let mounts = with_duplicates([2, 2]);
    for mount in BOTH {
        mounts.disk(mount).flip_bit(&Path::new(mount).join("pools/pool/00/7_2_20"), 8 * 4100);
    }
    let (_store, pool) = joined(&mounts, BOTH);
    while pool.resolve_duplicate() {}
    assert!(BOTH.iter().all(|mount| mounts.replicas(mount) == ["7_2_20.bad"]));
}

#[test]
fn a_full_volume_refuses_writes_allows_all_else_and_heals() {
    let mounts = Mounts::default();
    mounts.disk("/a").set_capacity(200_000);
    let reserving = || StoreSettings { reserved_bytes: Some(20_000), ..settings(&["/a"]) };
    let store = open_with(&mounts, reserving()).unwrap();
    let pool = store.join("cluster", "pool").unwrap();
    assert!(pool.authority.admit(&leader(1, 1)));
    write_as(&pool, BlockId(1), 1, 50_000).unwrap();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    let mut length = 0;
    let error = loop {
        // The node measures every second, which is what counts the checksums.
        store.volumes()[0].check_presence().unwrap();
        match write(&mut writer, length, length + 4000) {
            Ok(()) => length += 4000,
            Err(error) => break error,
        }
    };
    assert_eq!(error.to_string(), "no space left on this DataNode's volume /a");
    assert!(matches!(write_as(&pool, BlockId(2), 1, 1), Err(Error::DiskFull(_))));
    let whole = length as u64..=length as u64;
    assert!(matches!(pool.reopen(&takeover(1, 2, whole.clone())), Err(Error::DiskFull(_))));
    assert_eq!(store.usage().remaining_bytes, 0);
    drop((writer, pool, store));

    // Something else takes the reserve too.
    mounts.disk("/a").set_capacity(0);
    let store = open_with(&mounts, reserving()).unwrap();
    let pool = store.join("cluster", "pool").unwrap();
    assert_eq!(held(&pool), 2);
    assert!(pool.authority.admit(&successor(&pool, 2, 2)));
    pool.fence(BLOCK, Stamp(3));
    pool.finalize(&takeover(1, 3, whole)).unwrap();
    pool.accept_deletion(2, [(BlockId(1), Stamp(1))].into()).step().unwrap().unwrap();
    assert_eq!((describe(&pool), held(&pool)), ((Finalized, 3, length as u64), 1));

    mounts.disk("/a").set_capacity(200_000);
    write_as(&pool, BlockId(2), 1, 10_000).unwrap();
}

#[test]
fn a_full_volume_is_passed_over() {
    let mounts = Mounts::default();
    let (_store, pool) = joined(&mounts, BOTH);
    mounts.disk("/a").set_capacity(0);
    fill(&pool);
    assert_eq!((mounts.replicas("/a").len(), held(&pool)), (0, 20));
}

#[test]
fn a_corrupt_replica_that_cannot_be_renamed_can_still_be_read_and_deleted() {
    let mounts = Mounts::default();
    let (_store, pool) = joined(&mounts, &["/a"]);
    write_finalized(&pool, 1, 20);
    mounts.disk("/a").flip_bit(Path::new("/a/pools/pool/00/7_1_20"), 8 * 4100);
    mounts.fail("/a/pools/pool/00/7_1_20.bad", Errno::NOSPC);
    assert!(pool.verify(BLOCK).is_err());
    assert!(pool.read(BLOCK, Stamp(1)).unwrap().is_corrupt());
    pool.accept_deletion(0, [(BLOCK, Stamp(1))].into()).step().unwrap().unwrap();
    assert_eq!(mounts.replicas("/a"), [""; 0]);
}
