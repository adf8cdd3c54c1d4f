use std::io::Cursor;

use proptest::prelude::*;

use super::*;
use crate::testing::{MARKER, collect_splits, damaged, seeded};

const SCHEMA: &str = r#"{"type": "record", "name": "Row", "fields": [
    {"name": "id", "type": "int"},
    {"name": "score", "type": "double", "default": 0.5},
    {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "string"}}, "default": {}},
    {"name": "raw", "type": ["null", "bytes", {"type": "fixed", "name": "Two", "size": 2}], "default": null},
    {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["X", "Y"]}, "default": "X"},
    {"name": "next", "type": ["null", "Row"], "default": null}]}"#;

const ROW: &str = r#"{"id": -7, "score": 2.2250738585072014E-308, "tags": {"a": [], "b": ["é\n\u2028", ""]}, "raw": [-1, 2], "kind": "Y", "next": {"id": 1, "score": "NaN", "tags": {}, "raw": "\u0000ÿ", "kind": "X", "next": null}}"#;

/// With a block every few values.
fn write(schema: &str, codec: AvroCodec, lines: &[impl AsRef<str>]) -> io::Result<Vec<u8>> {
    let schema = AvroSchema::parse(schema.as_bytes())?;
    let mut writer = AvroWriter::new(Vec::new(), schema, codec, MARKER)?;
    writer.block_bytes = 20;
    lines.iter().try_for_each(|line| writer.append_json(line.as_ref().as_bytes()))?;
    writer.finish()
}

fn read(file: &[u8], split_size: usize, style: JsonStyle) -> io::Result<Vec<String>> {
    let open = |range| AvroReader::open_split(Cursor::new(file), range, style);
    let records = collect_splits(file, split_size, open)?.into_iter();
    Ok(records.map(|(_, json)| String::from_utf8_lossy(&json).into_owned()).collect())
}

#[test]
fn json_reads_back_in_every_codec() {
    for name in ["null", "deflate", "bzip2", "snappy", "zstandard"] {
        let file = write(SCHEMA, name.parse().unwrap(), &[ROW, ROW]).unwrap();
        assert_eq!(read(&file, file.len(), JsonStyle::Plain).unwrap(), [ROW, ROW], "{name}");
    }
}

#[test]
fn tagged_unions_and_defaults_are_taken() {
    let file = write(SCHEMA, AvroCodec::Null, &[ROW]).unwrap();
    let tagged = read(&file, file.len(), JsonStyle::Tagged).unwrap();
    assert!(tagged[0].contains(r#""next":{"Row":"#));
    assert_eq!(write(SCHEMA, AvroCodec::Null, &tagged).unwrap(), file);

    let file = write(SCHEMA, AvroCodec::Null, &[r#"{"id": 1}"#]).unwrap();
    let expected = r#"{"id": 1, "score": 0.5, "tags": {}, "raw": null, "kind": "X", "next": null}"#;
    assert_eq!(read(&file, file.len(), JsonStyle::Plain).unwrap(), [expected]);
}

#[test]
fn json_that_does_not_fit_is_refused_with_the_cause() {
    let deep = format!("{}null{}", r#"{"id": 1, "next": "#.repeat(200), "}".repeat(200));
    for (json, cause) in [
        ("{", "it is not JSON"),
        ("{}", "the field id is missing"),
        (r#"{"id": 3000000000}"#, "id: 3000000000 is not of the type int"),
        (r#"{"id": 1, "extra": 2}"#, "the schema has no field extra"),
        (
            r#"{"id": 1, "next": {"id": 2, "kind": "Z"}}"#,
            r#"next: kind: "Z" is not of the type Kind"#,
        ),
        (&deep, "nested too deeply"),
    ] {
        let message = write(SCHEMA, AvroCodec::Null, &[json]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn nested_unions_are_not_tried_for_ever() {
    let schema = r#"{"type": "record", "name": "A", "fields": [{"name": "n", "type": ["A",
        {"type": "record", "name": "B", "fields": [{"name": "n", "type": ["A", "B"]}]}]}]}"#;
    let json = format!("{}0{}", r#"{"n":"#.repeat(50), "}".repeat(50));
    assert!(write(schema, AvroCodec::Null, &[json]).is_err());
}

#[test]
fn no_damage_causes_a_panic() {
    let file = write(r#"["long", "string"]"#, AvroCodec::Snappy, &["1", r#""two""#]).unwrap();
    let refusals = damaged(&file).filter(|copy| read(copy, 60, JsonStyle::Plain).is_err());
    assert!(refusals.count() > file.len() * 6);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn splits_of_any_size_yield_each_value_once(
        numbers in prop::collection::vec(any::<i64>(), 0..20),
        split_size in 1..100usize,
    ) {
        let lines: Vec<_> = numbers.iter().map(i64::to_string).collect();
        let file = write(r#""long""#, AvroCodec::Null, &lines).unwrap();
        prop_assert_eq!(read(&file, split_size, JsonStyle::Plain).unwrap(), lines);
    }
}
