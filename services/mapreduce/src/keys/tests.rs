//! Sort keys against plain comparators, and hashes against Java's.

use std::cmp::Ordering;

use howdah_formats::{Codec, Packing, SequenceWriter, SyncMarker, write_vlong};
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const FIELD_COMPARATOR: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
const FIELD_PARTITIONER: &str = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const ORDER_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
const SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

fn keys(settings: &[(&str, &str)]) -> howdah_config::Result<Keys> {
    Keys::from_conf(&settings.iter().copied().collect(), None, WritableType::Text)
}

/// Fields are separated by commas.
fn field_order(options: &str) -> Order {
    let settings = [(ORDER_CLASS, FIELD_COMPARATOR), (ORDER_OPTIONS, options), (SEPARATOR, ",")];
    keys(&settings).unwrap().order
}

fn compare(order: &Order, left: impl AsRef<[u8]>, right: impl AsRef<[u8]>) -> Ordering {
    order.sort_key(left.as_ref()).unwrap().cmp(&order.sort_key(right.as_ref()).unwrap())
}

/// One `-k`, for the plain comparator. Its fields and bytes count from 0.
#[derive(Clone, Debug)]
struct Choice {
    field: usize,
    is_numeric: bool,
    is_reversed: bool,
    /// Text only.
    bytes: Option<(usize, usize)>,
}

impl Choice {
    fn option(&self) -> String {
        let (field, bytes) = (self.field + 1, self.bytes.filter(|_| !self.is_numeric));
        let (first, last) = bytes.map_or((1, 0), |(skip, take)| (skip + 1, skip + take));
        let letters = [(self.is_numeric, "n"), (self.is_reversed, "r")];
        let letters: String = letters.iter().filter(|(on, _)| *on).map(|(_, name)| *name).collect();
        format!("-k{field}.{first},{field}.{last}{letters} ")
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        let order = if self.is_numeric {
            let number =
                |key: &str| key.split(',').nth(self.field).unwrap().parse::<f64>().unwrap();
            number(left).partial_cmp(&number(right)).unwrap()
        } else {
            self.text(left).cmp(self.text(right))
        };
        if self.is_reversed { order.reverse() } else { order }
    }

    /// Offsets run on past the end of their field.
    fn text<'a>(&self, key: &'a str) -> &'a str {
        let from_field = key.splitn(self.field + 1, ',').last().unwrap();
        match self.bytes {
            Some((skip, take)) => &from_field[skip..skip + take],
            None => from_field.split(',').next().unwrap(),
        }
    }
}

fn choices() -> impl Strategy<Value = Vec<Choice>> {
    let choice = (0..4usize, any::<[bool; 2]>(), prop::option::of((0..3usize, 1..3usize)));
    let choice = choice.prop_map(|(field, [is_numeric, is_reversed], bytes)| Choice {
        field,
        is_numeric: is_numeric && field % 2 == 1,
        is_reversed,
        bytes,
    });
    prop::collection::vec(choice, 1..4)
}

/// Text, a number, text, a number, and padding.
fn field_keys() -> impl Strategy<Value = String> {
    let pick = |options: &[&'static str]| prop::sample::select(options.to_vec());
    let pair = || {
        let text = pick(&["", "a", "a\0", "a\0b", "ab", "b"]);
        let (whole, fraction) =
            (pick(&["0", "9", "10", "19"]), pick(&["", ".0", ".05", ".5", ".50"]));
        (text, pick(&["", "-"]), whole, fraction)
            .prop_map(|(text, sign, whole, fraction)| format!("{text},{sign}{whole}{fraction},"))
    };
    (pair(), pair()).prop_map(|(first, second)| first + &second + "zzzz")
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(vec![0, 1, 0xfe, 0xff]), 0..5)
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn fields_sort_as_a_plain_comparator_says(
        choices in choices(),
        left in field_keys(),
        right in field_keys(),
    ) {
        let order = field_order(&choices.iter().map(Choice::option).collect::<String>());
        let each = choices.iter().map(|choice| choice.compare(&left, &right));
        prop_assert_eq!(compare(&order, &left, &right), each.fold(Ordering::Equal, Ordering::then));
    }

    #[test]
    fn writables_sort_by_value(left: i64, right: i64, shift in 0..64u32) {
        let (left, right) = (left >> shift, right >> shift);
        let order = |kind, write: fn(i64) -> Vec<u8>| {
            compare(&Order::natural(kind), write(left), write(right))
        };
        let vlong = |number| {
            let mut bytes = Vec::new();
            write_vlong(number, &mut bytes);
            bytes
        };
        prop_assert_eq!(order(WritableType::VLong, vlong), left.cmp(&right));
        prop_assert_eq!(order(WritableType::Long, |n| n.to_be_bytes().into()), left.cmp(&right));
        let ints = order(WritableType::Int, |n| (n as i32).to_be_bytes().into());
        prop_assert_eq!(ints, (left as i32).cmp(&(right as i32)));
        let floats = order(WritableType::Float, |n| (n as f32 / 8.0).to_be_bytes().into());
        prop_assert_eq!(floats, (left as f32).total_cmp(&(right as f32)));
    }

    #[test]
    fn a_descending_order_is_the_reverse(left in bytes(), right in bytes()) {
        let order = Order::Descending(Box::new(Order::Bytes));
        prop_assert_eq!(compare(&order, &left, &right), right.cmp(&left));
    }

    #[test]
    fn any_key_has_a_sort_key_and_a_hash(
        key in prop::collection::vec(prop::sample::select(b"-.01,,:\xff".to_vec()), 0..9),
        [first, skip, last, end] in prop::array::uniform4(0..4u32),
        separator in prop::sample::select(vec![",", ",,", ",:"]),
    ) {
        let options = format!("-k{first}.{0},{last}.{end} -k{first}.{0}n,{last}.{end}", skip + 1);
        let conf = [(ORDER_OPTIONS, &options[..]), (SEPARATOR, separator)].into_iter().collect();
        let fields = KeyFields::for_order(&conf).unwrap().unwrap();
        prop_assert_eq!(fields.hash(&key), fields.hash(String::from_utf8_lossy(&key).as_bytes()));
        prop_assert!(Order::Fields(fields).sort_key(&key).unwrap().len() >= 2);
    }
}

#[test]
fn odd_keys_sort_as_in_hadoop() {
    let nines = "9".repeat(300);
    for (options, ascending) in [
        ("-n", &["", "-7", "-0.5", " 9", "0", "apple", "pear", "01", "1", "1x", "2", &nines][..]),
        ("-k2,2", &["z", "z,,", "a,a"]),
        ("-k2,2r", &["a,b", "a,a", "a"]),
        ("-r -k2,2n -k1,1", &["b,1", "a,1", "a,2"]),
        ("-k 2", &["z,a,b", "a,a,c"]),
        ("-k1.3,1", &["a,xx", "bb,x", "aac"]),
        ("-rn", &["10", "9"]),
    ] {
        let order = field_order(options);
        let is_sorted = ascending.is_sorted_by(|left, right| compare(&order, left, right).is_lt());
        assert!(is_sorted, "{options}");
    }
    for (left, right) in [("-0", "0"), ("1.0", "1"), ("1.50", "01.5"), ("apple", "axe")] {
        assert!(compare(&field_order("-n"), left, right).is_eq(), "{left} {right}");
    }
    assert!(compare(&field_order("-k2,2"), "a", "b").is_ne(), "neither has the field");
}

#[test]
fn floats_sort_as_in_java() {
    let ascending = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 1e-300, f64::INFINITY, -f64::NAN];
    assert!(ascending.map(sortable::from_float).is_sorted_by(|left, right| left < right));
}

#[test]
fn hashes_are_those_of_hadoop() {
    let text = |key: &str| writable_hash(WritableType::Text, key.as_bytes()).unwrap();
    assert_eq!(["", "a", "hello", "é"].map(text), [1, 128, 127_791_473, -1017]);
    assert_eq!(bucket(text("é"), 1000), 631, "a negative hash loses its sign bit");
    for (kind, bytes, hash) in [
        (WritableType::Boolean, &[1][..], 0),
        (WritableType::Int, &(-5i32).to_be_bytes(), -5),
        (WritableType::Long, &(7i64 << 32 | 9).to_be_bytes(), 9),
        (WritableType::Float, &1f32.to_be_bytes(), 1_065_353_216),
        (WritableType::Double, &0.1f64.to_be_bytes(), -1_717_986_918),
    ] {
        assert_eq!(writable_hash(kind, bytes).unwrap(), hash, "{kind:?}");
    }
    assert!(writable_hash(WritableType::Int, b"abc").is_err());
}

#[test]
fn fields_hash_as_in_hadoop() {
    let hash = |setting: (&str, &str), key: &str| {
        let settings = [(PARTITIONER_CLASSES[0], FIELD_PARTITIONER), setting];
        let Partitioner::Fields(fields) = keys(&settings).unwrap().partitioner else { panic!() };
        fields.hash(key.as_bytes())
    };
    let options = |options| ("mapreduce.partition.keypartitioner.options", options);
    assert_eq!(hash(options("-k2,2"), "x\thello\ty"), 99_162_322);
    assert_eq!(hash(options("-k1.2,1.3 -k9,9 -k2"), "xhex\tllo"), 99_162_322);
    assert_eq!(hash(("num.key.fields.for.partition", "1"), "hello\ty"), 99_162_322);
    assert_eq!(hash(options(""), "é"), 233, "with no options it is the hash of a Java string");
}

#[test]
fn a_refusal_names_the_setting_and_the_cause() {
    for (key, value, cause) in [
        (ORDER_OPTIONS, "-k1x", "not of the form"),
        (ORDER_OPTIONS, "-k1.0", "not of the form"),
        (SEPARATOR, "", "must not be empty"),
        (GROUPING_CLASS, "com.example.Mine", "unsupported"),
        (PARTITIONER_CLASSES[1], "com.example.Mine", "unsupported"),
    ] {
        let settings = [(ORDER_CLASS, FIELD_COMPARATOR), (ORDER_OPTIONS, "-n"), (key, value)];
        let message = keys(&settings).unwrap_err().to_string();
        assert!(message.contains(key) && message.contains(cause), "{message}");
    }
}

#[test]
fn a_partition_file_must_fit_the_job() {
    let read = |points: &[i32], kind, reducers| {
        let classes = [WritableType::Int, WritableType::Null].map(|kind| kind.class().unwrap());
        let packing = Packing::Records(Codec::Plain);
        let mut file = SequenceWriter::new(Vec::new(), classes, packing, SyncMarker([7; 16]));
        points.iter().for_each(|point| file.append(&point.to_be_bytes(), b"").unwrap());
        let order = Order::natural(kind);
        points::points_in(&file.finish().unwrap(), kind, &order, reducers)
    };
    assert_eq!(read(&[-1, 5], WritableType::Int, 3).unwrap().len(), 2);
    for (refused, cause) in [
        (read(&[-1, 5], WritableType::Int, 2), "exactly 1 keys"),
        (read(&[-1, 5], WritableType::Int, 4), "exactly 3 keys"),
        (read(&[5, -1], WritableType::Int, 3), "not in the job's order"),
        (read(&[-1, 5], WritableType::Text, 3), "IntWritable"),
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_sample_stays_small_and_even() {
    use crate::engine::Sink;
    let (mut sample, mut key) = (Sampled::default(), vec![0; 1 << 20]);
    for number in 0..200 {
        key[0] = number;
        sample.emit(&key, b"").unwrap();
    }
    let keys = sample.into_keys();
    assert!(keys.len() <= 64);
    let quartiles: Vec<_> = split_points(keys, 4).iter().map(|point| (point[0] + 5) / 10).collect();
    assert_eq!(quartiles, [5, 10, 15]);
}
