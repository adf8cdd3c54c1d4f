use howdah_control::datanode::ReplicaState::{Absent, Corrupt, Finalized, Unfinished};

use super::super::index::MAX_QUEUED_CHANGES;
use super::super::names::FileName;
use super::*;

fn fresh() -> (MemoryDisk, Arc<Pool>) {
    let disk = MemoryDisk::new();
    let pool = start(&disk);
    (disk, pool)
}

fn deletion(pool: &Arc<Pool>, stamp: u64) -> Deletion {
    pool.accept_deletion(0, [(BLOCK, Stamp(stamp))].into())
}

fn flip_byte(disk: &MemoryDisk, position: u64) {
    let (file, mut byte) = (disk.open(&only_file(disk)).unwrap(), [0]);
    file.read_at(&mut byte, position).unwrap();
    file.write_at(&[!byte[0]], position).unwrap();
}

#[test]
fn the_file_format_is_fixed() {
    let (disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(300), ChunkChecksum::DEFAULT).unwrap();
    let checksum = ChunkChecksum::DEFAULT.with_crc(None);
    writer.append(&[Piece { offset: 0, data: b"123456789", checksum, checksums: &[] }]).unwrap();
    writer.finish(9).unwrap();

    let mut expected = b"HWDHBLCK\x01\0\0\0".to_vec();
    expected.extend([7, 0xAC, 2, 1, 0x80, 4, 1, 0, 0, 9, 0x83, 0xA5, 0x9A, 0x98, 0x0E]);
    expected.resize(508, 0);
    expected.extend(howdah_host::crc32c(&expected).to_le_bytes());
    expected.extend([0xE3, 0x06, 0x92, 0x83]);
    expected.resize(4096, 0);
    expected.extend(b"123456789");
    assert_eq!(disk.read(&Path::new(SHARD).join("7_300_9")).unwrap(), expected);
}

#[test]
fn only_exact_names_are_replicas() {
    for name in ["7.open", "7_1_20", "7_1_20.bad", "7_3.copy", "7.headless"] {
        assert_eq!(FileName::parse(name).unwrap().to_string(), name);
    }
    for name in ["", "7", "07.open", "7_1_20_3", "7_1_20.", "7_x.open", "7_1_18446744073709551615"]
    {
        assert_eq!(FileName::parse(name), None, "{name}");
    }
}

#[test]
fn a_gap_or_a_wrong_end_is_refused() {
    let (_disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    assert!(matches!(write(&mut writer, 16, 20), Err(Error::WrongLength { .. })));
    assert!(matches!(writer.finish(11), Err(Error::WrongLength { .. })));
    assert_eq!(describe(&pool), (Unfinished, 1, 10));
}

#[test]
fn a_reader_keeps_its_view_while_the_last_chunk_grows() {
    let (_disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    let reader = pool.read(BLOCK, Stamp(1)).unwrap();
    writer.reveal(10);
    write(&mut writer, 8, 30).unwrap();
    assert_eq!(read_whole(&reader).unwrap(), content(10));
    assert_eq!(pool.visible_length(BLOCK, Stamp(1)).unwrap(), 10);
    assert!(matches!(pool.read(BLOCK, Stamp(2)), Err(Error::WrongStamp { .. })));
}

#[test]
fn create_replaces_only_an_older_empty_replica() {
    let (_disk, pool) = fresh();
    let mut first = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    assert!(matches!(pool.create(BLOCK, Stamp(1), small_chunks()), Err(Error::Exists(_))));
    write_finalized(&pool, 2, 5);
    assert!(matches!(write(&mut first, 0, 1), Err(Error::Fenced(_))));
    assert!(matches!(pool.create(BLOCK, Stamp(3), small_chunks()), Err(Error::Exists(_))));
}

#[test]
fn a_fence_stops_the_writer_and_older_successors() {
    let (disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    let fenced = pool.fence(BLOCK, Stamp(5));
    assert_eq!((fenced.replica.unwrap().length, fenced.reloaded), (10, false));
    assert!(matches!(write(&mut writer, 8, 20), Err(Error::Fenced(_))));
    assert!(matches!(writer.finish(10), Err(Error::Fenced(_))));
    assert!(matches!(pool.reopen(&takeover(1, 4, 0..=10)), Err(Error::Fenced(_))));
    assert!(matches!(pool.finalize(&takeover(1, 4, 10..=10)), Err(Error::Fenced(_))));

    assert_eq!(pool.fence(BlockId(8), Stamp(5)).replica.unwrap().state(), Absent);
    assert!(matches!(pool.create(BlockId(8), Stamp(1), small_chunks()), Err(Error::Fenced(_))));
    assert!(start(&disk).fence(BLOCK, Stamp(5)).reloaded);
}

#[test]
fn a_takeover_that_does_not_fit_changes_nothing() {
    let (_disk, pool) = fresh();
    write_finalized(&pool, 5, 20);
    for wrong in [takeover(6, 7, 20..=20), takeover(3, 4, 20..=20), takeover(5, 6, 21..=30)] {
        assert!(pool.reopen(&wrong).is_err() && pool.finalize(&wrong).is_err());
    }
    assert!(pool.reopen(&takeover(5, 6, 10..=19)).is_err());
    assert_eq!(describe(&pool), (Finalized, 5, 20));
}

#[test]
fn a_repeated_finalize_spares_an_append_under_the_same_stamp() {
    let (_disk, pool) = fresh();
    write_finalized(&pool, 1, 20);
    let truncation = takeover(1, 2, 10..=u64::MAX);
    pool.finalize(&truncation).unwrap();
    let mut writer = pool.reopen(&takeover(2, 2, 10..=10)).unwrap();
    assert!(matches!(pool.finalize(&truncation), Err(Error::NotFinalized(_))));
    write(&mut writer, 10, 14).unwrap();
    writer.finish(14).unwrap();
    pool.finalize(&truncation).unwrap();
    assert_eq!(describe(&pool), (Finalized, 2, 14));
}

#[test]
fn a_copy_never_displaces_a_better_replica() {
    let (disk, pool) = fresh();
    write_finalized(&pool, 5, 20);
    for (stamp, length, finalized) in [(4, 30, true), (5, 19, true), (5, 20, false)] {
        assert!(matches!(copy_in(&pool, stamp, length, finalized), Err(Error::Exists(_))));
    }
    flip_byte(&disk, 4100);
    copy_in(&pool, 5, 20, true).unwrap();
    assert_eq!(files(&disk), ["7_5_20"]);
    assert_eq!(read_whole(&pool.read(BLOCK, Stamp(5)).unwrap()).unwrap(), content(20));
}

#[test]
fn delete_spares_a_newer_replica_and_frees_the_space() {
    let (disk, pool) = fresh();
    write_finalized(&pool, 5, 20);
    let (_, mut changes) = pool.subscribe();
    assert!(deletion(&pool, 4).step().is_none());
    assert_eq!(changes.try_recv().unwrap().state(), Finalized);
    assert_eq!(pool.index.lock().used_bytes(), 8192);
    deletion(&pool, 5).step().unwrap().unwrap();
    assert_eq!(changes.try_recv().unwrap().state(), Absent);
    assert_eq!((files(&disk).len(), pool.index.lock().used_bytes()), (0, 0));
}

#[test]
fn a_late_deletion_spares_a_copy_that_came_after_its_order() {
    let (_disk, pool) = fresh();
    write_finalized(&pool, 5, 20);
    let mut late = deletion(&pool, 5);
    copy_in(&pool, 5, 20, true).unwrap();
    late.step().unwrap().unwrap();
    assert_eq!(describe(&pool), (Finalized, 5, 20));
}

#[test]
fn a_failed_sync_fails_the_replica_for_good() {
    let (disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 10).unwrap();
    disk.fail_next_sync();
    assert!(matches!(writer.finish(10), Err(Error::SyncFailed(_))));
    assert!(writer.finish(10).is_err() && pool.finalize(&takeover(1, 2, 10..=10)).is_err());
    disk.power_cut();
    assert_eq!(describe(&start(&disk)), (Corrupt, 1, 10));
}

#[test]
fn a_full_disk_fails_the_write_and_keeps_what_came_before() {
    let (disk, pool) = fresh();
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
    write(&mut writer, 0, 13).unwrap();
    disk.set_capacity(12_000);
    assert!(matches!(write(&mut writer, 8, 9000), Err(Error::Io(_))));
    pool.finalize(&takeover(1, 2, 13..=13)).unwrap();
    assert_eq!(read_whole(&pool.read(BLOCK, Stamp(2)).unwrap()).unwrap(), content(13));
}

#[test]
fn damage_anywhere_marks_the_replica_and_keeps_its_file() {
    // The header, a checksum, and data.
    for position in [13, 513, 4097] {
        let (disk, pool) = fresh();
        write_finalized(&pool, 1, 20);
        flip_byte(&disk, position);
        let read = pool.read(BLOCK, Stamp(1)).and_then(|reader| read_whole(&reader));
        assert!(matches!(read, Err(Error::Corrupt(_))));
        assert_eq!((describe(&pool), files(&disk)), ((Corrupt, 1, 20), vec!["7_1_20.bad".into()]));
    }
}

#[test]
fn a_bad_sector_marks_the_replica() {
    let (disk, pool) = fresh();
    write_finalized(&pool, 1, 20);
    let reader = pool.read(BLOCK, Stamp(1)).unwrap();
    disk.fail_next_read();
    assert!(matches!(read_whole(&reader), Err(Error::Corrupt(_))));
    assert_eq!(describe(&pool), (Corrupt, 1, 20));
}

#[test]
fn a_damaged_last_chunk_is_not_appended_to_or_cut() {
    let (disk, pool) = fresh();
    write_finalized(&pool, 1, 20);
    flip_byte(&disk, 4096 + 17);
    assert!(matches!(pool.finalize(&takeover(1, 2, 19..=20)), Err(Error::Corrupt(_))));
    assert!(matches!(pool.reopen(&takeover(1, 2, 20..=20)), Err(Error::Corrupt(_))));
}

#[test]
fn rot_in_synced_bytes_is_not_taken_for_a_short_replica() {
    for rotten in [1, 39] {
        let (disk, pool) = fresh();
        let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
        for end in [20, 40] {
            write(&mut writer, 0, end).unwrap();
            writer.sync().unwrap();
        }
        flip_byte(&disk, 4096 + rotten);
        assert_eq!(describe(&start(&disk)), (Corrupt, 1, 40));
    }
}

#[test]
fn an_open_file_without_a_header_is_removed_only_if_it_has_nothing_else() {
    for (length, left) in [(0, vec![]), (20, vec!["7.headless"])] {
        let (disk, pool) = fresh();
        let mut writer = pool.create(BLOCK, Stamp(1), small_chunks()).unwrap();
        write(&mut writer, 0, length).and_then(|()| writer.sync()).unwrap();
        disk.open(&only_file(&disk)).unwrap().write_at(&[0; 512], 0).unwrap();
        for _ in 0..2 {
            assert_eq!(describe(&start(&disk)).0, Absent);
            assert_eq!(files(&disk), left);
        }
    }
}

#[test]
fn a_subscriber_that_falls_behind_is_cut_off() {
    let (_disk, pool) = fresh();
    let (_, changes) = pool.subscribe();
    for _ in 0..MAX_QUEUED_CHANGES {
        pool.index.lock().announce(BLOCK);
    }
    assert!(!changes.is_closed());
    pool.index.lock().announce(BLOCK);
    assert!(changes.is_closed());
}

#[test]
fn the_authority_fence_outlives_a_power_cut() {
    let (disk, pool) = fresh();
    assert!(pool.authority.admit(&leader(3, 100)));
    disk.power_cut();
    let pool = start(&disk);
    assert!(!pool.authority.admit(&leader(2, 100)) && !pool.authority.admit(&leader(3, 99)));
    assert!(pool.authority.admit(&successor(&pool, 4, 100)));
}

#[test]
fn a_store_keeps_to_its_folders_and_its_capacity() {
    let disk: Arc<dyn Disk> = Arc::new(MemoryDisk::new());
    let limited = StoreSettings { capacity_bytes: Some(8192), ..settings(&["/data"]) };
    let store = Store::open(&disk, limited).unwrap();
    assert!(store.join("cluster", "../pool").is_err());
    store.check_capacity().unwrap();
    write_finalized(&store.join("cluster", "pool").unwrap(), 1, 20);
    assert!(matches!(store.check_capacity(), Err(Error::Full(8192))));
    assert_eq!(store.usage().remaining_bytes, 0);
}

#[test]
fn a_replica_that_waits_to_be_deleted_is_absent_to_every_leader() {
    let (_disk, pool) = fresh();
    pool.create(BLOCK, Stamp(1), ChunkChecksum::DEFAULT).unwrap().finish(0).unwrap();
    let (_, mut changes) = pool.subscribe();
    assert!(pool.authority.admit(&leader(1, 1)));
    let waiting = pool.accept_deletion(1, [(BLOCK, Stamp(1))].into());
    assert_eq!(changes.try_recv().unwrap().state(), Absent);
    assert!(pool.subscribe().0.is_empty());
    drop(waiting);
    assert_eq!(changes.try_recv().unwrap().state(), Finalized);

    assert!(pool.authority.admit(&successor(&pool, 2, 2)));
    assert_eq!(pool.settled_term(), 2);
    assert!(pool.accept_deletion(1, [(BLOCK, Stamp(1))].into()).step().is_none());
    assert_eq!(pool.subscribe().0.len(), 1);
}
