//! Verifying replicas, and the scrubber's way through them.

use howdah_control::datanode::ReplicaState::{Absent, Corrupt, Finalized, Unfinished};
use howdah_host::RealDisk;

use super::*;

const VOLUME: VolumeId = VolumeId(0);
/// Of a replica of 20 bytes.
const FOOTPRINT: u64 = 8192;

#[test]
fn changes_behind_the_nodes_back_are_found_on_a_real_disk() {
    type Change = fn(&Path);
    let changes: [(Change, _); 5] = [
        (|_| {}, Finalized),
        (|file| RealDisk.open(file).unwrap().write_at(&[0], 30_000).unwrap(), Corrupt),
        (|file| RealDisk.open(file).unwrap().set_len(30_000).unwrap(), Corrupt),
        (|file| RealDisk.open(file).unwrap().set_len(0).unwrap(), Corrupt),
        (|file| RealDisk.remove(file).unwrap(), Absent),
    ];
    for (change, state) in changes {
        let folder = tempfile::tempdir().unwrap();
        let disk: Arc<dyn Disk> = Arc::new(RealDisk);
        let store = Store::open(&disk, settings(&[folder.path().to_str().unwrap()])).unwrap();
        let pool = store.join("cluster", "pool").unwrap();
        write_finalized(&pool, 1, 50_003);
        let (_, mut announced) = pool.subscribe();
        change(&folder.path().join("pools/pool/00/7_1_50003"));
        assert_eq!(pool.verify(BLOCK).is_ok(), state == Finalized);
        assert_eq!(announced.try_recv().map_or(Finalized, |replica| replica.state()), state);
    }
}

#[test]
fn stocktaking_announces_exactly_the_files_that_are_gone() {
    let disk = MemoryDisk::new();
    let pool = start(&disk);
    for block in [0, 7, 5000, u64::MAX] {
        write_as(&pool, BlockId(block), 1, 20).unwrap();
    }
    let (_, mut announced) = pool.subscribe();
    disk.remove(&Path::new(SHARD).join("7_1_20")).unwrap();
    pool.take_stock(VOLUME).unwrap();
    assert_eq!(announced.try_recv().unwrap(), Replica { block_id: 7, ..Replica::default() });
    assert!(announced.is_empty());
}

#[test]
fn a_replica_that_is_to_be_deleted_is_not_vouched_for() {
    let pool = start(&MemoryDisk::new());
    write_finalized(&pool, 1, 20);
    let verification = pool.begin_verification(BLOCK).unwrap();
    assert_eq!(verification.version(), Some((Stamp(1), 20)));
    let _waiting = pool.accept_deletion(0, [(BLOCK, Stamp(1))].into());
    assert_eq!(verification.version(), None);
}

#[test]
fn a_replica_that_is_being_written_passes_and_keeps_its_writer() {
    let pool = start(&MemoryDisk::new());
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    let mut verification = pool.begin_verification(BLOCK).unwrap();
    write(&mut writer, 8, 30).unwrap();
    while verification.step().unwrap().is_some() {}
    assert_eq!((verification.version(), describe(&pool)), (None, (Unfinished, 1, 30)));
    writer.finish(30).unwrap();
}

#[test]
fn the_victim_of_a_passing_fault_is_written_anew_and_sound_again() {
    for steps in 0.. {
        let disk = MemoryDisk::new();
        let pool = start(&disk);
        write_finalized(&pool, 1, 20);
        disk.fail_next_read();
        assert!(pool.verify(BLOCK).is_err());
        assert_eq!(describe(&pool), (Corrupt, 1, 20));

        disk.stop_after(steps);
        let is_sound = pool.verify(BLOCK).is_ok();
        assert_eq!(describe(&pool).0, if is_sound { Finalized } else { Corrupt });
        disk.power_cut();
        let pool = start(&disk);
        assert_eq!(read_whole(&pool.read(BLOCK, Stamp(1)).unwrap()).unwrap(), content(20));
        if is_sound {
            return assert_eq!(
                (describe(&pool).0, files(&disk)),
                (Finalized, vec!["7_1_20".into()])
            );
        }
    }
}

#[test]
fn a_replica_that_failed_unfinished_stays_corrupt() {
    let disk = MemoryDisk::new();
    let pool = start(&disk);
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    writer.sync().unwrap();
    disk.fail_next_sync();
    assert!(writer.finish(10).is_err() && pool.verify(BLOCK).is_err());
    assert_eq!(describe(&pool), (Corrupt, 1, 10));
}

#[test]
fn a_corrupt_replica_stays_until_its_replacement_is_durable() {
    for steps in 0.. {
        let disk = MemoryDisk::new();
        let pool = start(&disk);
        write_finalized(&pool, 1, 20);
        disk.flip_bit(&only_file(&disk), 8 * 4100);
        assert!(pool.verify(BLOCK).is_err());
        disk.stop_after(steps);
        let is_replaced = copy_in(&pool, 1, 20, true).is_ok();
        disk.power_cut();
        let state = describe(&start(&disk));
        assert_eq!(state, (if is_replaced { Finalized } else { Corrupt }, 1, 20), "step {steps}");
        if is_replaced {
            break;
        }
    }
}

fn visit(place: &mut Place, pool: &Pool, replicas: u64) -> Vec<u64> {
    place.credit_bytes += replicas * FOOTPRINT;
    let next = || place.next_due(pool, VOLUME).inspect(|_| place.advance());
    std::iter::from_fn(next).map(|block| block.0).collect()
}

#[test]
fn a_pass_goes_as_far_as_its_credit_and_resumes_after_a_restart() {
    let disk = MemoryDisk::new();
    let (pool, mut place) = (start(&disk), Place::default());
    assert_eq!(visit(&mut Place::default(), &pool, 5), [0; 0]);
    for block in [0, 2, 5000, u64::MAX] {
        write_as(&pool, BlockId(block), 1, 20).unwrap();
    }
    assert_eq!(visit(&mut place, &pool, 0), [0; 0]);
    assert_eq!(visit(&mut place, &pool, 2), [0, 2]);
    pool.store_place(VOLUME, place).unwrap();

    disk.power_cut();
    let pool = start(&disk);
    assert_eq!(visit(&mut pool.load_place(VOLUME).unwrap(), &pool, 3), [5000, u64::MAX, 0]);
}

#[test]
fn new_blocks_cannot_keep_a_pass_from_ending() {
    let (pool, mut place) = (start(&MemoryDisk::new()), Place::default());
    let mut visited = Vec::new();
    for round in 0..5 {
        for block in [2 * round, 2 * round + 1] {
            write_as(&pool, BlockId(block), 1, 20).unwrap();
        }
        visited.extend(visit(&mut place, &pool, 1));
    }
    assert_eq!(visited, [0, 1, 0, 1, 2]);
}
