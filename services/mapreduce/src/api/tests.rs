//! The API as a user meets it, with no cluster.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::data::Form;
use super::*;
use crate::counters::Counter;
use crate::io::WritableType;
use crate::testing::seeded;

/// Passes its records on.
struct Pass<K, V>(PhantomData<(K, V)>);

impl<K: Key, V: Data> Mapper for Pass<K, V> {
    type Key = K;
    type Value = V;

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self(PhantomData))
    }

    fn map(&mut self, record: Record<'_>, output: &mut Output<'_, K, V>) -> Result<()> {
        output.emit(record.key::<K>()?, record.value::<V>()?)
    }
}

fn copy<K: Key, V: Data>() -> Mapped<K, V> {
    Plan::map::<Pass<K, V>>("copy")
}

/// Lists each group's second parts, and leaves all but three of them unread.
struct FirstThree;

impl Reducer for FirstThree {
    type Key = (String, i32);
    type Value = ();
    type OutKey = String;
    type OutValue = Serde<Vec<i32>>;

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn reduce(
        &mut self,
        (name, _): Self::Key,
        values: Values<'_, Self::Key, ()>,
        output: &mut Output<'_, String, Self::OutValue>,
    ) -> Result<()> {
        let numbers: Vec<_> = values.with_keys().take(3).map(|((_, number), ())| number).collect();
        output.emit(name, Serde(numbers))
    }
}

fn encoded<T: Data>(value: &T, form: Form) -> Vec<u8> {
    let mut bytes = Vec::new();
    <T as Encode<T>>::encode(value, form, &mut bytes).unwrap();
    bytes
}

fn assert_round_trips<T: Data + PartialEq + Debug>(value: &T) {
    assert_eq!(T::decode(&encoded(value, Form::Shuffle)).unwrap(), *value);
    assert_eq!(T::read(T::WRITABLE, &encoded(value, Form::Writable)).unwrap(), *value);
}

fn names() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(vec!['\0', 'a', 'é']), 0..3)
        .prop_map(String::from_iter)
}

fn byte_strings() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(vec![0, 1, 0xff]), 0..3)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn keys_sort_as_rust_compares_them(
        pair in prop::array::uniform2((byte_strings(), -1..2i64, names(), any::<u16>())),
    ) {
        let [left, right] = pair.clone().map(|(bytes, number, name, last)| {
            ((bytes, number), Descending(name), number as f32 / 3.0, Descending(last))
        });
        assert_round_trips(&left);
        let [(a, b, c, d), (w, x, y, z)] = pair;
        let order = encoded(&left, Form::Shuffle).cmp(&encoded(&right, Form::Shuffle));
        prop_assert_eq!(order, (a, b, &y, z).cmp(&(w, x, &c, d)));
    }
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn secondary_sort_keeps_each_group_whole(
        keys in prop::collection::vec((names(), any::<i32>()), 0..100),
        is_total: bool,
    ) {
        let mut expected = BTreeMap::<_, Vec<_>>::new();
        keys.iter().for_each(|(name, number)| expected.entry(name.clone()).or_default().push(*number));
        let expected = expected.into_iter().map(|(name, mut numbers)| {
            numbers.sort();
            numbers.truncate(3);
            (name, Serde(numbers))
        });
        let mapped = copy::<(String, i32), ()>();
        let plan = if is_total { mapped.total_order() } else { mapped }.group_by_first();
        let trial = Trial::new(plan.reduce::<FirstThree>()).reducers(3);
        let outcome = trial.records::<(String, i32), ()>(keys.iter().map(|key| (key, ()))).run();
        let mut records = outcome.unwrap().records::<String, Serde<Vec<i32>>>().unwrap();
        if !is_total {
            records.sort_by(|left, right| left.0.cmp(&right.0));
        }
        prop_assert_eq!(records, expected.collect::<Vec<_>>());
    }
}

#[test]
fn values_print_and_parse_as_text() {
    let value = (-3i8, "a b".to_owned(), (true, 1e7f64));
    assert_eq!(encoded(&value, Form::Text), b"-3\ta b\ttrue\t1.0E7");
    assert_eq!(
        <(i8, String, (bool, f64))>::read(WritableType::Text, b"-3\ta b\ttrue\t1.0E7").unwrap(),
        value
    );
}

#[test]
fn serde_attributes_survive_the_shuffle() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Event {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        #[serde(flatten)]
        rest: BTreeMap<String, serde_json::Value>,
    }
    let event = Serde::<Event>::read(WritableType::Text, br#"{"a":[1,"x"]}"#).unwrap();
    assert_round_trips(&event);
    assert_eq!(encoded(&event, Form::Text), br#"{"a":[1,"x"]}"#);
}

#[test]
fn a_value_of_the_wrong_type_is_named() {
    for (error, message) in [
        (i32::read(WritableType::Text, b"ten").unwrap_err(), "\"ten\" cannot be read as i32"),
        (u8::read(WritableType::Int, &[0, 0, 1, 0]).unwrap_err(), "256 does not fit in u8"),
        (String::read(WritableType::Text, b"\xff").unwrap_err(), "\"\u{fffd}\" is not UTF-8"),
        (bool::read(WritableType::Long, &[0; 8]).unwrap_err(), "type Long cannot be read as bool"),
    ] {
        assert!(error.to_string().ends_with(message), "{error}");
    }
}

fn parts_of(plan: Plan, reducers: u32) -> Result<Vec<Vec<i64>>> {
    let trial = Trial::new(plan).records::<i64, ()>([5, -1, 3, 4, 0].map(|key| (key, ())));
    let parts = trial.reducers(reducers).run()?.parts::<i64, ()>()?;
    Ok(parts.iter().map(|part| part.iter().map(|(key, ())| *key).collect()).collect())
}

#[test]
fn each_way_of_partitioning_decides_the_part_files() {
    let mapped = copy::<i64, ()>;
    assert_eq!(parts_of(mapped().sort_only(), 2).unwrap(), [&[0, 4][..], &[-1, 3, 5]]);
    assert_eq!(
        parts_of(mapped().total_order().sort_only(), 2).unwrap(),
        [&[-1, 0][..], &[3, 4, 5]]
    );
    let by_size = || mapped().partition_by(|&key, _| if key > 3 { 0 } else { 2 }).sort_only();
    assert_eq!(parts_of(by_size(), 3).unwrap(), [&[4, 5][..], &[], &[-1, 0, 3]]);
    let error = parts_of(by_size(), 2).unwrap_err();
    assert_eq!(error.to_string(), "a key was given partition 2, of only 2");
    for (plan, reducers) in [(mapped().map_only(), 2), (mapped().sort_only(), 0)] {
        assert_eq!(parts_of(plan, reducers).unwrap(), [[5, -1, 3, 4, 0]]);
    }
}

#[test]
fn both_kinds_of_combiner_shrink_the_shuffle_and_keep_the_sums() {
    let mapped = copy::<String, i64>;
    for mapped in [mapped().combine::<Sum<String>>(), mapped().combine_by_sum()] {
        let outcome = Trial::new(mapped.reduce::<Sum<String>>())
            .records::<String, i64>([("a", -7), ("b", 1), ("a", 2), ("a", 1)])
            .records::<String, i64>([("b", 5)])
            .run()
            .unwrap();
        assert_eq!(outcome.records::<String, i64>().unwrap(), [("a".into(), -4), ("b".into(), 6)]);
        assert_eq!(outcome.counters.0.get(Counter::CombineOutputRecords), 3);
        assert!(outcome.records::<String, i32>().unwrap_err().to_string().contains("i64"));
    }
}

#[test]
fn a_value_that_cannot_be_read_back_fails_the_task() {
    #[derive(Serialize, Deserialize)]
    struct Lossy(#[serde(serialize_with = "as_text")] u8);
    fn as_text<S: serde::Serializer>(_: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("text")
    }
    let plan = copy::<(), Serde<Lossy>>().sort_only();
    let error = Trial::new(plan).records::<(), String>([((), "1")]).run().err().unwrap();
    assert!(error.to_string().contains("Lossy"), "{error}");
}

#[test]
fn a_mapper_must_be_part_of_the_plan() {
    let trial = Trial::new(copy::<i64, ()>().map_only()).mapper::<Pass<bool, ()>>().lines([""]);
    let error = trial.run().err().unwrap();
    assert!(error.to_string().ends_with("is not a mapper of the plan \"copy\""), "{error}");
}

#[test]
fn plans_with_one_name_are_told_apart() {
    let plan = copy::<i64, ()>().sort_only();
    assert!(plan.is_like(&copy::<i64, ()>().sort_only()));
    assert!(!plan.is_like(&copy::<i32, ()>().sort_only()));
    assert!(!plan.is_like(&copy::<i64, ()>().map_only()));
}

#[test]
fn avro_takes_a_key_or_a_value_but_not_both() {
    let check = |shape| Format::Avro(r#""string""#).for_files(&Default::default(), shape);
    assert!(check(output::Shape::of::<(), Serde<String>>()).is_ok());
    let error = check(output::Shape::of::<i32, Serde<String>>()).unwrap_err();
    assert!(error.to_string().ends_with("the key or the value must be ()"), "{error}");
}

#[test]
fn a_panic_becomes_an_error_with_its_message() {
    let error = stages::guard("mapper", || panic!("row {} is bad", 7)).unwrap_err();
    assert_eq!(error.to_string(), "the mapper panicked: row 7 is bad");
}
