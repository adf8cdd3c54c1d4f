//! The engine against a model: a stable sort of each partition.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use proptest::prelude::*;

use super::run::{RunReader, RunWriter};
use super::*;
use crate::counters::{Counter, Counters};
use crate::io::WritableType;
use crate::keys::{Keys, Order, Partitioner, bucket, split_points, writable_hash};
use crate::progress::Progress;
use crate::testing::{Record, seeded};

fn add_wrapping(total: &mut [u8], value: &[u8]) {
    total[0] = total[0].wrapping_add(value[0]);
}

struct SumBytes;

impl Reducer for SumBytes {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        while input.next_key()? {
            let mut total = [0];
            while let Some((_, value)) = input.next_record()? {
                add_wrapping(&mut total, value);
            }
            output.emit(input.key(), &total)?;
        }
        Ok(())
    }
}

/// Runs one map's records through a collector and returns its run for each partition.
fn collect(
    records: &[Record],
    partitions: u32,
    keys: &Keys,
    limits: SortLimits,
    combiner: Option<Combiner<'_>>,
) -> Result<(Vec<Run>, Counters)> {
    let (folder, progress) = (tempfile::tempdir()?, Progress::default());
    let mut collector =
        Collector::new(partitions, keys, limits, combiner, folder.path(), &progress);
    for (key, value) in records {
        collector.emit(key, value)?;
    }
    let mut file = Vec::new();
    let (lengths, counters) = collector.finish(&mut file)?;
    assert_eq!(folder.path().read_dir()?.count(), 0, "spills were left behind");
    let mut file = Bytes::from(file);
    let runs = lengths.iter().map(|&length| Run::Memory(file.split_to(length as usize))).collect();
    assert!(file.is_empty());
    Ok((runs, counters))
}

fn merge(
    runs: Vec<Run>,
    keys: &Keys,
    fan_in: usize,
    reducer: Option<&dyn Reducer>,
) -> Result<Vec<Record>> {
    let (folder, progress) = (tempfile::tempdir()?, Progress::default());
    let mut merge = Merger::new(fan_in, folder.path(), &progress).open(runs)?;
    let mut records = Vec::new();
    let mut groups = Groups::new(&mut merge, keys, &progress)?;
    match reducer {
        Some(reducer) => reducer.reduce(&mut groups, &mut records)?,
        None => groups.for_each(|key, value| records.emit(key, value))?,
    }
    Ok(records)
}

/// A whole job without a cluster: what each reducer writes.
fn shuffle(
    maps: &[Vec<Record>],
    partitions: u32,
    keys: &Keys,
    limits: SortLimits,
    combiner: Option<Combiner<'_>>,
    reducer: Option<&dyn Reducer>,
) -> Vec<Vec<Record>> {
    let outputs: Vec<_> = maps
        .iter()
        .map(|map| collect(map, partitions, keys, limits, combiner).unwrap().0)
        .collect();
    let runs_of = |partition: usize| outputs.iter().map(|runs| runs[partition].clone()).collect();
    (0..partitions as usize)
        .map(|p| merge(runs_of(p), keys, limits.fan_in, reducer).unwrap())
        .collect()
}

fn partitioned(records: Vec<Record>, partitions: u32) -> Vec<Vec<Record>> {
    let mut parts = vec![Vec::new(); partitions as usize];
    for record in records {
        parts[bucket(writable_hash(WritableType::Text, &record.0).unwrap(), partitions) as usize]
            .push(record);
    }
    parts
}

/// Few distinct bytes and shared stems, so that prefixes tie at every depth and zeroes look like
/// padding.
fn keys() -> impl Strategy<Value = Vec<u8>> {
    let stem = prop::sample::select(vec![0, 0, 3, 6, 7, 14, 130]);
    let tail = prop::collection::vec(prop::sample::select(vec![0, b'a', 0xff]), 0..4);
    (stem, tail).prop_map(|(stem, tail)| [vec![b'a'; stem], tail].concat())
}

fn maps() -> impl Strategy<Value = Vec<Vec<Record>>> {
    let record = (keys(), any::<u8>().prop_map(|byte| vec![byte]));
    prop::collection::vec(prop::collection::vec(record, 0..700), 0..5)
}

fn limits() -> impl Strategy<Value = SortLimits> {
    (prop::sample::select(vec![100, 3000, 1 << 20]), 2..6usize)
        .prop_map(|(buffer_bytes, fan_in)| SortLimits { buffer_bytes, fan_in })
}

/// The default, or an order that needs envelopes.
fn ordered(is_descending: bool) -> Keys {
    let order = if is_descending { Order::Descending(Box::default()) } else { Order::Bytes };
    Keys { order, ..Keys::default() }
}

const ROOMY: SortLimits = SortLimits { buffer_bytes: 1 << 20, fan_in: 4 };

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn reducers_get_a_stable_sort(
        maps in maps(),
        partitions in 1..4u32,
        limits in limits(),
        down: bool,
    ) {
        let mut sorted = maps.concat();
        sorted.sort_by(|left, right| if down { right.0.cmp(&left.0) } else { left.0.cmp(&right.0) });
        let actual = shuffle(&maps, partitions, &ordered(down), limits, None, None);
        prop_assert_eq!(actual, partitioned(sorted, partitions));
    }

    #[test]
    fn combining_changes_no_sum(
        maps in maps(),
        partitions in 1..4u32,
        limits in limits(),
        down: bool,
    ) {
        let mut sums = BTreeMap::new();
        for (key, value) in maps.concat() {
            add_wrapping(sums.entry(key).or_insert(vec![0]), &value);
        }
        let sums = if down { sums.into_iter().rev().collect() } else { sums.into_iter().collect() };
        let (expected, keys) = (partitioned(sums, partitions), ordered(down));
        for combiner in [Combiner::Fold(add_wrapping), Combiner::Sorted(&SumBytes)] {
            let actual = shuffle(&maps, partitions, &keys, limits, Some(combiner), Some(&SumBytes));
            prop_assert_eq!(&actual, &expected);
        }
    }

    #[test]
    fn a_key_goes_after_every_split_point_that_is_not_greater(
        maps in maps(),
        sample in prop::collection::vec(keys(), 1..20),
    ) {
        let points = split_points(sample, 5);
        let keys = Keys { partitioner: Partitioner::Ranges(points.clone()), ..Keys::default() };
        let parts = shuffle(&maps, 5, &keys, ROOMY, None, None);
        prop_assert_eq!(parts.concat().len(), maps.concat().len());
        for (partition, records) in parts.iter().enumerate() {
            for (key, _) in records {
                prop_assert_eq!(points.iter().filter(|point| *point <= key).count(), partition);
            }
        }
    }
}

#[test]
fn a_second_order_can_decide_the_groups() {
    let conf = [
        ("mapreduce.job.output.group.comparator.class", "KeyFieldBasedComparator"),
        ("mapreduce.partition.keycomparator.options", "-k1,1"),
    ];
    let keys = Keys::from_conf(&conf.into_iter().collect(), None, WritableType::Text).unwrap();
    let record = |key: &str, value| (key.as_bytes().to_vec(), vec![value]);
    let map = vec![record("b\t1", 1), record("a\t2", 2), record("a\t1", 4)];
    let parts = shuffle(&[map], 1, &keys, ROOMY, None, Some(&SumBytes));
    assert_eq!(parts, [[record("a\t1", 6), record("b\t1", 1)]]);
}

#[test]
fn records_larger_than_the_buffer_and_a_block_pass_through() {
    let large = |byte| (vec![byte; 200_000], vec![byte; 70_000]);
    let small = (b"c".to_vec(), Vec::new());
    let limits = SortLimits { buffer_bytes: 1000, fan_in: 2 };
    let parts = shuffle(
        &[vec![large(b'b'), small.clone(), large(b'a')]],
        1,
        &Keys::default(),
        limits,
        None,
        None,
    );
    assert!(parts == [[large(b'a'), large(b'b'), small]]);
}

#[test]
fn spilled_records_count_every_write_to_disk() {
    let records = vec![(b"key".to_vec(), vec![1]); 4];
    let spilled = |buffer_bytes, fan_in, combiner| {
        let limits = SortLimits { buffer_bytes, fan_in };
        collect(&records, 1, &Keys::default(), limits, combiner)
            .unwrap()
            .1
            .get(Counter::SpilledRecords)
    };
    assert_eq!(spilled(1000, 4, None), 4);
    assert_eq!(spilled(1, 4, None), 4 + 4, "four spills and their merge");
    assert_eq!(spilled(1, 3, None), 4 + 2 + 4, "an extra pass over just two of the spills");
    assert_eq!(spilled(1, 4, Some(Combiner::Fold(add_wrapping))), 1);
}

#[test]
fn a_combiner_that_reorders_keys_is_refused() {
    struct Reverse;
    impl Reducer for Reverse {
        fn reduce(&self, _: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
            output.emit(b"b", b"")?;
            output.emit(b"a", b"")
        }
    }
    let records = [(b"a".to_vec(), Vec::new())];
    let error = collect(&records, 1, &Keys::default(), ROOMY, Some(Combiner::Sorted(&Reverse)))
        .err()
        .unwrap();
    assert!(error.to_string().contains("combiner must write keys in the order"), "{error}");
}

fn small_run() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = RunWriter::new(&mut bytes).unwrap();
    writer.emit(b"k", b"vv").unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn a_run_has_these_bytes() {
    let bytes = small_run();
    assert_eq!(bytes[..9], *b"HMRR\x01\x05\0\0\0");
    assert_eq!(bytes[9..13], crc_fast::crc32_iscsi(b"\x01\x02kvv").to_le_bytes());
    assert_eq!(bytes[13..], *b"\x01\x02kvv\0\0\0\0\0\0\0\0");
}

#[test]
fn every_flipped_bit_and_every_cut_in_a_run_is_noticed() {
    let is_refused = |bytes: Vec<u8>| {
        let run = Run::Memory(bytes.into());
        run.verify().is_err() && merge(vec![run], &Keys::default(), 2, None).is_err()
    };
    let intact = small_run();
    assert!(!is_refused(intact.clone()));
    for bit in 0..intact.len() * 8 {
        let mut damaged = intact.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(is_refused(damaged), "bit {bit}");
    }
    for length in 0..intact.len() {
        assert!(is_refused(intact[..length].to_vec()), "length {length}");
    }
}

/// A map's output outlives its worker, and is read on other nodes.
#[test]
fn the_samples_of_a_run_open_with_all_their_records() {
    let expected: [(&[u8], &[u8]); 3] = [(b"", b""), (b"key", b"value"), (&[0xfe; 130], &[7; 200])];
    let mut written = Vec::new();
    let mut writer = RunWriter::new(&mut written).unwrap();
    expected.iter().for_each(|(key, value)| writer.emit(key, value).unwrap());
    writer.finish().unwrap();
    howdah_samples::check(env!("CARGO_MANIFEST_DIR"), "run", &written, |sample| {
        let mut reader = RunReader::open(Run::Memory(Bytes::copy_from_slice(sample))).unwrap();
        for record in expected {
            assert!(reader.advance().unwrap());
            assert_eq!(reader.current(), record);
        }
        assert!(!reader.advance().unwrap());
    });
}
