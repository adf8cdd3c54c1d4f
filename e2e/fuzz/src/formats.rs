//! The files that jobs and `dfs -text` read: lines, codecs, SequenceFile, Avro and single values.

use std::io::{self, Cursor, Read, Write};
use std::num::NonZeroU32;
use std::ops::Range;

use howdah_formats::{
    AvroCodec, AvroReader, AvroSchema, AvroWriter, Bzip2Split, Codec, Delimiter, Encoder, Extent,
    FixedRecords, JsonStyle, LineReader, Packing, Records, SequenceReader, SequenceWriter,
    SplitLines, SyncMarker, WritableType, XmlRecords, copy_as_text, typed_bytes,
};

use crate::{Parser, pair, texts};

pub const PARSERS: &[Parser] = &[
    Parser { name: "codec", seeds: compressed_files, feed: |input| _ = decompress(input) },
    Parser {
        name: "bzip2-split",
        seeds: || as_splits(vec![compress(Codec::Bzip2).repeat(2)]),
        feed: |input| _ = read_bzip2_split(input),
    },
    Parser {
        name: "lines",
        seeds: || as_splits(vec![LINES.to_vec()]),
        feed: |input| _ = read_lines(input),
    },
    Parser {
        name: "records",
        seeds: || as_splits(texts(&["x<a>1</a> <a><![CDATA[</a>]]></a><a>"])),
        feed: |input| _ = read_other_records(input),
    },
    Parser {
        name: "sequence-file",
        seeds: || as_splits(sequence_files()),
        feed: |input| _ = read_sequence_file(input),
    },
    Parser { name: "avro", seeds: || as_splits(avro_files()), feed: |input| _ = read_avro(input) },
    Parser {
        name: "avro-json",
        seeds: || {
            texts(&[&format!("{SCHEMA}\0{VALUE}"), "[\"null\",\"bytes\"]\0{\"bytes\":\"a\"}"])
        },
        feed: |input| _ = write_avro(input),
    },
    Parser {
        name: "as-text",
        seeds: || [sequence_files(), avro_files()].concat(),
        feed: |input| _ = copy_as_text("file", input, &mut &mut [0; 1 << 16][..]),
    },
    Parser { name: "values", seeds: || vec![TYPED_BYTES.to_vec()], feed: read_values },
];

/// Compression lets a small input stand for any amount of output, which readers only stream.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const MAX_RECORDS: usize = 1000;

const CODECS: [Codec; 7] = {
    use Codec::*;
    [Plain, Gzip, Deflate, Bzip2, Snappy, Lz4, Zstd]
};
const WRITABLES: [WritableType; 13] = {
    use WritableType::*;
    [Null, Boolean, Byte, Short, Int, Long, VInt, VLong, Float, Double, Text, Bytes, TypedBytes]
};
const MARKER: SyncMarker = SyncMarker(*b"0123456789abcdef");
const LINES: &[u8] = b"\xef\xbb\xbfone\ntwo\r\nthree\raabaab\n\nlast";
/// A list of an int, a string, and a map from a boolean to a vector of one byte.
const TYPED_BYTES: &[u8] =
    b"\x09\x03\0\0\0\x07\x07\0\0\0\x02hi\x0a\0\0\0\x01\x02\x01\x08\0\0\0\x01\x01\x05\xff";
const SCHEMA: &str = r#"{"type":"record","name":"a.R","fields":[
{"name":"u","type":["null","R","double"]},{"name":"l","type":{"type":"array","items":"long"}},
{"name":"m","type":{"type":"map","values":"string"}},{"name":"b","type":"boolean","default":true},
{"name":"e","type":{"type":"enum","name":"E","symbols":["x","y"]}},{"name":"g","type":"float"},
{"name":"f","type":{"type":"fixed","name":"F","size":2}}]}"#;
const VALUE: &str = r#"{"u":{"double":1.5},"l":[1,-2],"m":{"k":"v"},"e":"y","g":"NaN","f":"ab"}"#;

/// The first two bytes say where the split starts and ends, in 255ths of the file that follows.
fn split(input: &[u8]) -> io::Result<(Range<u64>, &[u8])> {
    let (edges, file) = input.split_first_chunk::<2>().ok_or(io::ErrorKind::UnexpectedEof)?;
    let [one, other] = edges.map(|edge| u64::from(edge) * file.len() as u64 / 255);
    Ok((one.min(other)..one.max(other), file))
}

fn as_splits(files: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    files
        .iter()
        .flat_map(|file| [[0, 255], [60, 200]].map(|edges| [&edges, &file[..]].concat()))
        .collect()
}

fn drain(mut records: impl Records) -> io::Result<()> {
    for _ in 0..MAX_RECORDS {
        if !records.advance()? {
            break;
        }
        std::hint::black_box(records.current());
    }
    Ok(())
}

fn drain_lines(mut lines: SplitLines<impl Read>) -> io::Result<()> {
    while lines.next_line()?.is_some() && lines.advance_many()? > 0 {
        std::hint::black_box((lines.line(), lines.span()));
    }
    Ok(())
}

fn decompress(input: &[u8]) -> io::Result<()> {
    let [codec, stored @ ..] = input else { return Ok(()) };
    let content = CODECS[usize::from(*codec) % CODECS.len()].decode(stored)?;
    io::copy(&mut content.take(MAX_OUTPUT_BYTES), &mut io::sink()).map(drop)
}

fn read_bzip2_split(input: &[u8]) -> io::Result<()> {
    let (range, file) = split(input)?;
    let (content, extent) = Bzip2Split::open(&file[range.start as usize..], range)?;
    drain_lines(SplitLines::open(content.take(MAX_OUTPUT_BYTES), extent, None)?)
}

fn read_lines(input: &[u8]) -> io::Result<()> {
    let (range, file) = split(input)?;
    let mut lines = LineReader::new(file);
    while lines.next_line()?.is_some() {}
    for delimiter in [None, Delimiter::new(b"aab"), Delimiter::new(b"aa")] {
        let rest = &file[range.start as usize..];
        drain_lines(SplitLines::open(rest, Extent::of(range.clone()), delimiter)?)?;
    }
    Ok(())
}

fn read_other_records(input: &[u8]) -> io::Result<()> {
    let (range, file) = split(input)?;
    let rest = &file[range.start as usize..];
    let record_bytes = NonZeroU32::MIN.saturating_add(6);
    let fixed = FixedRecords::new(rest, range.clone(), 2, record_bytes).and_then(drain);
    XmlRecords::new(rest, range, "<a>", "</a>").and_then(drain).and(fixed)
}

fn read_sequence_file(input: &[u8]) -> io::Result<()> {
    let (range, file) = split(input)?;
    drain(SequenceReader::open_split(Cursor::new(file), range)?)
}

fn read_avro(input: &[u8]) -> io::Result<()> {
    let (range, file) = split(input)?;
    let styles = [JsonStyle::Tagged, JsonStyle::Plain, JsonStyle::PlainOrBytes];
    drain(AvroReader::open_split(Cursor::new(file), range, styles[usize::from(input[1]) % 3])?)
}

/// A schema, a zero byte, and a value as JSON.
fn write_avro(input: &[u8]) -> io::Result<()> {
    let (schema, json) = pair(input);
    let schema = AvroSchema::parse(schema.as_bytes())?;
    let mut writer = AvroWriter::new(Vec::new(), schema, AvroCodec::Null, MARKER)?;
    writer.append_json(json)?;
    drain(AvroReader::open(&writer.finish()?[..], JsonStyle::Tagged)?)
}

fn read_values(input: &[u8]) {
    _ = typed_bytes::read(&mut &*input, &mut Vec::new());
    for kind in WRITABLES {
        let bare = kind.bare(input).unwrap_or(input);
        _ = kind.print(bare, &mut Vec::new());
        _ = typed_bytes::write(kind, bare, &mut Vec::new());
    }
}

fn compress(codec: Codec) -> Vec<u8> {
    let mut encoder = Encoder::new(codec, Vec::new()).unwrap();
    encoder.write_all(&LINES.repeat(3)).unwrap();
    encoder.finish().unwrap()
}

fn compressed_files() -> Vec<Vec<u8>> {
    (0..).zip(CODECS).map(|(choice, codec)| [vec![choice], compress(codec)].concat()).collect()
}

fn sequence_files() -> Vec<Vec<u8>> {
    let classes = [WritableType::Text, WritableType::VLong].map(|kind| kind.class().unwrap());
    let file = |packing| {
        let mut writer = SequenceWriter::new(Vec::new(), classes, packing, MARKER);
        writer.append(b"\x03one", b"\x01").unwrap();
        writer.append(b"\x00", b"\x8e\x01\x00").unwrap();
        writer.finish().unwrap()
    };
    CODECS
        .into_iter()
        .flat_map(|codec| [Packing::Records(codec), Packing::Blocks(codec)])
        .map(file)
        .collect()
}

fn avro_files() -> Vec<Vec<u8>> {
    use AvroCodec::*;
    let file = |codec| {
        let schema = AvroSchema::parse(SCHEMA.as_bytes()).unwrap();
        let mut writer = AvroWriter::new(Vec::new(), schema, codec, MARKER).unwrap();
        writer.append_json(VALUE.as_bytes()).unwrap();
        writer.finish().unwrap()
    };
    [Null, Deflate, Bzip2, Snappy, Zstandard].map(file).into()
}
