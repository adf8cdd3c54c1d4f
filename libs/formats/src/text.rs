//! Any file that Hadoop's `dfs -text` can show, as it shows it.

use std::io::{self, BufReader, BufWriter, Read, Write};

use crate::{
    AvroReader, Codec, JsonStyle, Records, SequenceReader, WritableType, avro, is_sequence_file,
};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BUFFER_BYTES: usize = 128 << 10;

/// How a file holds what it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    SequenceFile,
    Avro,
    Stream(Codec),
}

impl Layout {
    /// `start` is the file's first four bytes.
    pub fn of(name: &str, start: &[u8]) -> io::Result<Self> {
        Ok(match start {
            _ if is_sequence_file(start) => Self::SequenceFile,
            avro::MAGIC => Self::Avro,
            _ if start.starts_with(GZIP_MAGIC) => Self::Stream(Codec::Gzip),
            _ => Self::Stream(Codec::for_path(name)?),
        })
    }
}

/// Gzip, SequenceFiles and Avro are known by their first bytes, and other compression by the suffix
/// of `name`. Anything else is copied as it is.
pub fn copy_as_text(name: &str, mut input: impl Read, output: &mut impl Write) -> io::Result<()> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    let input = BufReader::with_capacity(BUFFER_BYTES, start.as_slice().chain(input));
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    match Layout::of(name, &start)? {
        Layout::SequenceFile => print_sequence_file(input, &mut output)?,
        Layout::Avro => print_avro(input, &mut output)?,
        Layout::Stream(codec) => _ = io::copy(&mut codec.decode_buffered(input)?, &mut output)?,
    }
    output.flush()
}

fn print_sequence_file(input: impl Read, output: &mut impl Write) -> io::Result<()> {
    let mut file = SequenceReader::open(input)?;
    let keys = WritableType::for_known_class(&file.key_class)?;
    let values = WritableType::for_known_class(&file.value_class)?;
    while file.advance()? {
        let (key, value) = file.current();
        keys.print(keys.bare(key)?, output)?;
        output.write_all(b"\t")?;
        values.print(values.bare(value)?, output)?;
        output.write_all(b"\n")?;
    }
    Ok(())
}

fn print_avro(input: impl Read, output: &mut impl Write) -> io::Result<()> {
    let mut file = AvroReader::open(input, JsonStyle::Tagged)?;
    while file.advance()? {
        output.write_all(file.current().1)?;
        output.write_all(b"\n")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKER: &[u8] = b"0123456789abcdef";

    fn text(stored: &[u8]) -> io::Result<String> {
        let mut output = Vec::new();
        copy_as_text("file", stored, &mut output)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    fn sized(bytes: &[u8]) -> Vec<u8> {
        [&[bytes.len() as u8], bytes].concat()
    }

    fn zlib(bytes: &[u8]) -> Vec<u8> {
        crate::binary::read_all(flate2::read::ZlibEncoder::new(bytes, flate2::Compression::fast()))
            .unwrap()
    }

    /// The records `7 => "seven"` and `-1 => ""`, stored in each of the three ways.
    fn sequence_files() -> [Vec<u8>; 3] {
        let (keys, values) = ([7, -1].map(i32::to_be_bytes), [sized(b"seven"), sized(b"")]);
        let file = |compression: &[&[u8]], body: Vec<u8>| {
            let classes =
                [&b"org.apache.hadoop.io.IntWritable"[..], b"org.apache.hadoop.io.Text"].map(sized);
            [
                b"SEQ\x06",
                &classes.concat()[..],
                &compression.concat(),
                b"\0\0\0\x01\x01k\x01v",
                MARKER,
                &body,
            ]
            .concat()
        };
        let sync = [&[0xff; 4], MARKER].concat();
        let records = |store: fn(&[u8]) -> Vec<u8>| {
            let record = |index: usize| {
                let value = store(&values[index]);
                [&[0, 0, 0, 4 + value.len() as u8, 0, 0, 0, 4][..], &keys[index], &value].concat()
            };
            [record(0), sync.clone(), record(1)].concat()
        };
        let columns = [&[4, 4][..], &keys.concat(), &[6, 1], &values.concat()]
            .map(|column| sized(&zlib(column)));
        let codec = sized(b"org.apache.hadoop.io.compress.DefaultCodec");
        [
            file(&[b"\0\0"], records(<[u8]>::to_vec)),
            file(&[b"\x01\0", &codec], records(zlib)),
            file(&[b"\x01\x01", &codec], [&sync[..], &[2], &columns.concat()].concat()),
        ]
    }

    fn avro_file(schema: &str, count: u8, block: &[u8]) -> Vec<u8> {
        let long = |number: usize| [(number * 2) as u8 | 0x80, ((number * 2) >> 7) as u8];
        let header = [
            b"Obj\x01\x02\x16avro.schema",
            &long(schema.len())[..],
            schema.as_bytes(),
            b"\0",
            MARKER,
        ];
        [&header.concat()[..], &[count * 2], &long(block.len()), block, MARKER].concat()
    }

    fn avro_list() -> Vec<u8> {
        let schema = r#"{"type": "record", "name": "Node", "namespace": "a", "fields": [
            {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "long"}}},
            {"name": "raw", "type": "bytes"},
            {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["X", "Y"]}},
            {"name": "next", "type": ["null", "Node"]}]}"#;
        avro_file(schema, 1, b"\x02\x04\"\n\x03\x04\x01\x06\0\0\x04\x1f\xe9\x02\x02\0\0\0\0")
    }

    #[test]
    fn other_files_are_copied() {
        for plain in ["", "a", "SEQUEL\n", "SEQ\n", "Object\n"] {
            assert_eq!(text(plain.as_bytes()).unwrap(), plain);
        }
    }

    #[test]
    fn each_kind_of_sequence_file_prints_its_records() {
        for file in sequence_files() {
            assert_eq!(text(&file).unwrap(), "7\tseven\n-1\t\n");
        }
    }

    #[test]
    fn avro_prints_as_json() {
        let expected = r#"{"tags":{"\"\n":[-1,3]},"raw":"\u001Fé","kind":"Y","next":{"a.Node":{"tags":{},"raw":"","kind":"X","next":null}}}"#;
        assert_eq!(text(&avro_list()).unwrap(), format!("{expected}\n"));
    }

    #[test]
    fn avro_that_would_print_without_end_is_refused() {
        let endless_record =
            r#"{"type": "record", "name": "R", "fields": [{"name": "r", "type": "R"}]}"#;
        let nulls = r#"{"type": "array", "items": "null"}"#;
        for file in
            [avro_file(endless_record, 1, b""), avro_file(nulls, 1, b"\xfe\xff\xff\xff\xff\x7f")]
        {
            assert!(text(&file).unwrap_err().to_string().contains("too deeply or holds too many"));
        }
    }

    #[test]
    fn a_cut_container_is_an_error_and_no_damage_causes_a_panic() {
        for file in sequence_files().into_iter().chain([avro_list()]) {
            for missing in 1..9 {
                assert!(text(&file[..file.len() - missing]).is_err(), "without {missing} bytes");
            }
            let refusals = crate::testing::damaged(&file).filter(|copy| text(copy).is_err());
            assert!(refusals.count() > file.len() * 4);
        }
    }
}
