use std::io::{ErrorKind, IoSlice};
use std::path::Path;
use std::time::Duration;

use super::*;

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHTEST", version: 1 };

fn keeps_the_contract(disk: &dyn Disk, root: &Path) {
    let folder = root.join("a/b");
    let (first, second) = (folder.join("first"), folder.join("second"));
    assert_eq!(disk.create(&first).err().unwrap().kind(), ErrorKind::NotFound);
    disk.create_dir_all(&folder).unwrap();

    let file = disk.create(&first).unwrap();
    file.write_vectored_at(&mut [b"", &b"ab"[..], b"cd"].map(IoSlice::new), 2).unwrap();
    file.start_write_back(0, 6);
    file.drop_cached(6);
    assert_eq!(disk.read(&first).unwrap(), b"\0\0abcd");
    assert_eq!(file.read_at(&mut [0; 2], 5).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    file.set_len(3).unwrap();
    file.sync_data().unwrap();

    disk.rename(&first, &second).unwrap();
    disk.sync_dir(&folder).unwrap();
    assert_eq!(disk.list(&folder).unwrap(), ["second"]);
    assert_eq!(disk.list(&root.join("a")).unwrap(), ["b"]);
    disk.remove(&second).unwrap();
    assert_eq!(file.len().unwrap(), 3);
    assert!(disk.open(&second).err().unwrap().to_string().contains("second"));

    let lock = disk.lock(&folder).unwrap();
    assert_eq!(disk.lock(&folder).err().unwrap().kind(), ErrorKind::WouldBlock);
    drop(lock);
    assert!(disk.lock(&folder).is_ok());
    let space = disk.space(&folder).unwrap();
    assert!(0 < space.free_bytes && space.free_bytes <= space.total_bytes);
}

#[test]
fn both_disks_keep_the_contract() {
    keeps_the_contract(&RealDisk, tempfile::tempdir().unwrap().path());
    keeps_the_contract(&MemoryDisk::new(), Path::new("/"));
}

#[test]
fn a_power_cut_keeps_only_what_was_synced() {
    let disk = MemoryDisk::new();
    let kept = disk.create(Path::new("/kept")).unwrap();
    kept.write_at(b"old", 0).unwrap();
    kept.sync_data().unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    kept.write_at(b"newer", 0).unwrap();
    disk.create(Path::new("/unnamed")).unwrap().sync_data().unwrap();
    disk.rename(Path::new("/kept"), Path::new("/moved")).unwrap();

    disk.power_cut();
    assert_eq!(disk.list(Path::new("/")).unwrap(), ["kept"]);
    assert_eq!(disk.read(Path::new("/kept")).unwrap(), b"old");
    assert!(kept.write_at(b"x", 0).is_err());
}

#[test]
fn a_failed_sync_loses_the_writes_and_a_full_disk_refuses_them() {
    let disk = MemoryDisk::new();
    let file = disk.create(Path::new("/file")).unwrap();
    file.write_at(b"lost", 0).unwrap();
    disk.fail_next_sync();
    assert!(file.sync_data().is_err());
    file.sync_data().unwrap();
    assert_eq!(file.len().unwrap(), 0);

    disk.set_capacity(3);
    assert_eq!(file.write_at(b"four", 0).unwrap_err().kind(), ErrorKind::StorageFull);
}

#[test]
fn a_sealed_file_is_old_or_new_after_a_cut_at_any_step() {
    let path = Path::new("/state");
    for steps in 0..=5 {
        for mut pattern in 0..32u32 {
            let disk = MemoryDisk::new();
            assert_eq!(FORMAT.load(&disk, path).unwrap(), None);
            FORMAT.store(&disk, path, b"old").unwrap();
            disk.stop_after(steps);
            let stored = FORMAT.store(&disk, path, b"new").is_ok();
            assert_eq!(stored, steps == 5);
            disk.torn_power_cut(|| {
                pattern = pattern.rotate_right(1);
                pattern >> 31 == 1
            });
            let found = FORMAT.load(&disk, path).unwrap().unwrap();
            assert!(found == b"new" || (!stored && found == b"old"));
        }
    }
}

#[test]
fn damage_and_other_versions_are_refused() {
    let sealed = FORMAT.seal(b"payload");
    for index in 0..sealed.len() {
        let mut flipped = sealed.clone();
        flipped[index] ^= 1;
        assert_eq!(FORMAT.unseal(&flipped).unwrap_err().kind(), ErrorKind::InvalidData);
        assert_eq!(FORMAT.unseal(&sealed[..index]).unwrap_err().kind(), ErrorKind::InvalidData);
    }
    let newer = SealedFormat { version: 2, ..FORMAT };
    assert_eq!(newer.unseal(&sealed).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn crc32c_has_the_standard_check_value() {
    assert_eq!(crc32c(b"123456789"), 0xE306_9283);
}

#[test]
fn a_manual_clock_moves_both_times_together() {
    let clock = ManualClock::new(1_000);
    clock.advance(Duration::from_secs(2));
    assert_eq!((clock.wall_millis(), clock.monotonic()), (3_000, Duration::from_secs(2)));
}

#[test]
fn a_restart_keeps_unsynced_writes_unsynced() {
    let (disk, path) = (MemoryDisk::new(), Path::new("/file"));
    let file = disk.create(path).unwrap();
    file.write_at(b"abcd", 0).unwrap();
    file.sync_data().unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    file.set_len(1).unwrap();
    file.write_at(b"z", 2).unwrap();

    disk.restart();
    disk.flip_bit(path, 0);
    assert_eq!(disk.read(path).unwrap(), b"`\0z");
    assert_eq!(disk.duplicate().read(path).unwrap(), b"`bcd");
    disk.open(path).unwrap().sync_data().unwrap();
    disk.power_cut();
    assert_eq!(disk.read(path).unwrap(), b"`\0z");
}
