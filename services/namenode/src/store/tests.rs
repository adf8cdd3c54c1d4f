use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use howdah_host::{Disk, MemoryDisk};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Check, Cursor, FILE_NAME, Marked, Options, Reserve, Room, Store, View, is_full};
use crate::codec::{decode, encode, is_damage};

const FOLDER: &str = "/store";
const FILE: &str = "/store/namespace.redb";
const RESERVE_BYTES: u64 = 256 << 10;

type Model = BTreeMap<u8, u64>;

pub fn open_checking<M>(disk: &MemoryDisk, check: Check) -> io::Result<Store<M>>
where
    M: Clone + Default + PartialEq + Serialize + DeserializeOwned,
{
    let (disk, folder): (Arc<dyn Disk>, _) = (Arc::new(disk.clone()), Path::new(FOLDER));
    disk.create_dir_all(folder)?;
    let reserve = Reserve::open(disk.clone(), folder, RESERVE_BYTES)?;
    let options = Options { disk: &disk, folder, reserve: &reserve, cache_bytes: 4 << 20 };
    match disk.list(folder)?.iter().any(|name| name == FILE_NAME) {
        true => Store::open(options, check),
        false => Store::create(options),
    }
}

pub fn open(disk: &MemoryDisk) -> io::Result<Store<u64>> {
    open_checking(disk, Check::OnUse)
}

/// Leaves no byte free, as another process would.
pub fn fill(disk: &MemoryDisk) {
    disk.set_capacity(disk.files().iter().map(|(_, length)| length).sum());
}

fn set(store: &Store<u64>, key: u8, value: Option<u64>) {
    store.update(|state| {
        state.view.change((Bytes::from(vec![key]), value.as_ref().map(encode)));
        state.mark += 1;
    });
}

fn contents(view: &View) -> Model {
    let records = view.all().unwrap().map(Result::unwrap);
    records.map(|(key, value)| (key[0], decode(&value).unwrap())).collect()
}

#[test]
fn agrees_with_a_map_and_keeps_what_was_flushed() {
    for seed in 0..10 {
        let (mut random, disk) = (StdRng::seed_from_u64(seed), MemoryDisk::new());
        let mut store = open(&disk).unwrap();
        let (mut model, mut flushed) = (Model::new(), Model::new());
        for step in 0..300 {
            let (earlier_view, earlier_model) = (store.current(), model.clone());
            let key = random.random_range(0..24);
            match random.random_range(0..40) {
                0 => {
                    disk.torn_power_cut(|| random.random());
                    store = open(&disk).unwrap();
                    model = flushed.clone();
                    assert_eq!(contents(&store.current().view), model, "seed {seed}");
                    continue;
                }
                1..4 => {
                    store.flush().unwrap();
                    flushed = model.clone();
                }
                4..16 => {
                    set(&store, key, None);
                    model.remove(&key);
                }
                _ => {
                    set(&store, key, Some(step));
                    model.insert(key, step);
                }
            }
            let view = &store.current().view;
            assert_eq!(contents(view), model, "seed {seed}");
            assert_eq!(view.get(&[key]).unwrap(), model.get(&key).copied());
            assert_eq!(
                view.range(&[key], &[key + 5]).unwrap().count(),
                model.range(key..key + 5).count()
            );
            assert_eq!(contents(&earlier_view.view), earlier_model, "an old view changed");
        }
    }
}

#[test]
fn a_power_cut_during_the_first_start_or_a_flush_leaves_a_store_that_opens() {
    for steps in 0.. {
        let disk = MemoryDisk::new();
        disk.stop_after(steps);
        let flushed = open(&disk).and_then(|store| {
            set(&store, 1, Some(7));
            store.flush()
        });
        let mut random = StdRng::seed_from_u64(steps);
        disk.torn_power_cut(|| random.random());
        let state = open(&disk).unwrap_or_else(|error| panic!("step {steps}: {error}")).current();
        let expected = if state.mark == 1 { Model::from([(1, 7)]) } else { Model::new() };
        assert_eq!(contents(&state.view), expected);
        if flushed.is_ok() {
            return assert_eq!(state.mark, 1);
        }
    }
}

/// Sets or removes records of a kibibyte each.
fn set_many(store: &Store<u64>, numbers: std::ops::Range<u32>, is_present: bool) {
    store.update(|state| {
        for number in numbers {
            let value = is_present.then(|| encode(&format!("{number:>1024}")));
            state.view.change((Bytes::copy_from_slice(&number.to_be_bytes()), value));
        }
        state.mark += 1;
    });
}

fn count_found(store: &Store<u64>, numbers: std::ops::Range<u32>) -> io::Result<usize> {
    let view = &store.current().view;
    numbers.into_iter().try_fold(0, |found, number| {
        let value = view.get::<String>(&number.to_be_bytes())?;
        Ok(found + usize::from(value == Some(format!("{number:>1024}"))))
    })
}

#[test]
fn a_flipped_bit_anywhere_is_damage_or_harmless_and_never_a_wrong_answer() {
    let sound = MemoryDisk::new();
    let store = open(&sound).unwrap();
    set_many(&store, 0..40, true);
    store.flush().unwrap();
    sound.power_cut();
    let length = sound.read(Path::new(FILE)).unwrap().len() as u64;
    let mut detected = 0;
    // Bytes 0 and 4 of a page are its kind and the offset of its first key.
    for byte in (0..length).step_by(4096).flat_map(|page| [page, page + 4, page + 20]) {
        let disk = sound.duplicate();
        disk.flip_bit(Path::new(FILE), byte * 8 + 1);
        match open(&disk).and_then(|store| count_found(&store, 0..40)) {
            Ok(found) => assert_eq!(found, 40, "byte {byte}"),
            Err(error) => {
                assert!(is_damage(&error), "byte {byte}: {error}");
                disk.restart();
                let checked = open_checking::<u64>(&disk, Check::Everything).map(drop);
                assert!(checked.as_ref().is_err_and(is_damage), "byte {byte}: {checked:?}");
                detected += 1;
            }
        }
    }
    assert!(detected >= 3 * 10, "only {detected} flips were found");
}

fn verify(store: &Store<u64>) -> io::Result<()> {
    let mut next = Some(Cursor::Records(Bytes::new()));
    while let Some(cursor) = next {
        next = store.verify(cursor)?;
    }
    Ok(())
}

#[test]
fn verification_finds_rot_behind_the_cache() {
    let disk = MemoryDisk::new();
    let store = open(&disk).unwrap();
    set_many(&store, 0..1500, true);
    store.flush().unwrap();
    disk.fail_next_read();
    verify(&store).unwrap();
    let offset = memchr::memmem::find(&disk.read(Path::new(FILE)).unwrap(), b"    1499").unwrap();
    disk.flip_bit(Path::new(FILE), offset as u64 * 8);
    assert_eq!(count_found(&store, 1499..1500).unwrap(), 1, "the page is not cached");
    assert!(verify(&store).as_ref().is_err_and(is_damage) && store.has_failed());
}

#[test]
fn a_flush_that_outgrows_the_reserve_waits_for_space_while_reads_go_on() {
    let disk = MemoryDisk::new();
    let store = open(&disk).unwrap();
    fill(&disk);
    set_many(&store, 0..10, true);
    store.flush().unwrap();
    assert_eq!(store.room(), Room::Low);
    set_many(&store, 10..1000, true);
    assert!(store.flush().as_ref().is_err_and(is_full));
    set_many(&store, 1000..1010, true);
    assert!(store.flush().as_ref().is_err_and(is_full));
    assert_eq!((store.room(), store.durable().mark), (Room::Exhausted, 1));
    assert_eq!(count_found(&store, 0..1010).unwrap(), 1010);
    verify(&store).unwrap();

    let crashed = disk.duplicate();
    crashed.power_cut();
    assert_eq!(count_found(&open(&crashed).unwrap(), 0..1010).unwrap(), 10);

    disk.set_capacity(1 << 30);
    store.flush().unwrap();
    store.reserve.replenish().unwrap();
    assert_eq!(store.room(), Room::Plenty);
    disk.power_cut();
    let store = open_checking(&disk, Check::Everything).unwrap();
    assert_eq!(count_found(&store, 0..1010).unwrap(), 1010);
}

#[test]
fn deleting_records_makes_room_on_a_disk_that_the_store_has_filled() {
    let disk = MemoryDisk::new();
    let store = open(&disk).unwrap();
    let change = |batch: u32, is_present| {
        set_many(&store, batch * 10..batch * 10 + 10, is_present);
        store.flush().unwrap();
        store.reserve.replenish().unwrap();
        store.room()
    };
    (0..100).for_each(|batch| assert_eq!(change(batch, true), Room::Plenty));
    fill(&disk);
    assert_eq!(change(0, false), Room::Low);
    let rooms: Vec<_> = (1..50).map(|batch| change(batch, false)).collect();
    assert!(!rooms.contains(&Room::Exhausted) && rooms.last() == Some(&Room::Plenty), "{rooms:?}");
    drop(store);
    assert_eq!(open(&disk).unwrap().room(), Room::Plenty);
}

#[test]
fn staged_records_replace_all_others() {
    let disk = MemoryDisk::new();
    let store = open(&disk).unwrap();
    set(&store, 1, Some(1));
    store.flush().unwrap();
    set(&store, 2, Some(2));
    let part = |key: u8| vec![(Bytes::from(vec![key]), encode(&u64::from(key)))];
    let abandoned = store.begin_staging().unwrap();
    store.stage(abandoned, part(4)).unwrap();
    let staging = store.begin_staging().unwrap();
    assert!(store.stage(abandoned, part(5)).is_err());
    let view = store.stage(staging, part(3)).unwrap();
    assert_eq!(contents(&store.current().view), Model::from([(1, 1), (2, 2)]));
    store.replace(Marked { view, mark: 9 }).unwrap();
    store.end_staging(staging).and_then(|()| store.flush()).unwrap();
    assert_eq!(contents(&store.current().view), Model::from([(3, 3)]));
    disk.power_cut();
    let state = open(&disk).unwrap().current();
    assert_eq!((contents(&state.view), state.mark), (Model::from([(3, 3)]), 9));
}

#[test]
fn a_transfer_that_a_crash_cut_short_is_dropped_at_the_next_start() {
    let disk = MemoryDisk::new();
    let store = open(&disk).unwrap();
    let part = vec![(Bytes::from_static(&[1]), encode(&1_u64))];
    store.stage(store.begin_staging().unwrap(), part).unwrap();
    disk.power_cut();
    let incoming = open(&disk).unwrap().tables.read(super::Table::Incoming).unwrap();
    assert_eq!(contents(&View::of(incoming)), Model::new());
}
