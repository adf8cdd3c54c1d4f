use std::io::{self, Cursor};

use proptest::prelude::*;

use super::*;
use crate::testing::{MARKER, Record, collect, collect_splits, damaged, seeded};

/// With syncs and blocks every few records.
fn write(records: &[Record], packing: Packing) -> Vec<u8> {
    let mut writer = SequenceWriter::new(Vec::new(), ["K", "V"], packing, MARKER);
    (writer.sync_interval_bytes, writer.block_bytes) = (40, 20);
    for (key, value) in records {
        writer.append(key, value).unwrap();
    }
    writer.finish().unwrap()
}

fn read(file: &[u8], split_size: usize) -> io::Result<Vec<Record>> {
    collect_splits(file, split_size, |range| SequenceReader::open_split(Cursor::new(file), range))
}

fn numbers() -> Vec<Record> {
    (0..9).map(|number| (vec![number; 3], vec![number; number.into()])).collect()
}

#[test]
fn every_codec_reads_back_in_records_and_in_blocks() {
    use Codec::*;
    for codec in [Plain, Gzip, Deflate, Bzip2, Snappy, Lz4, Zstd] {
        for packing in [Packing::Records(codec), Packing::Blocks(codec)] {
            for records in [numbers(), Vec::new()] {
                let file = write(&records, packing);
                let reader = SequenceReader::open(&file[..]).unwrap();
                assert_eq!([&reader.key_class, &reader.value_class], ["K", "V"]);
                assert_eq!(collect(reader).unwrap(), records, "{packing:?}");
            }
        }
    }
}

#[test]
fn a_damaged_sync_is_an_error_for_splits_too() {
    let mut file = write(&numbers(), Packing::Records(Codec::Plain));
    let last_marker = memchr::memmem::rfind(&file, &MARKER.0).unwrap();
    file[last_marker] ^= 1;
    for size in [1, 50, file.len()] {
        assert_eq!(read(&file, size).unwrap_err().to_string(), "a sync marker is damaged");
    }
}

#[test]
fn no_damage_causes_a_panic() {
    for packing in [Packing::Records(Codec::Plain), Packing::Blocks(Codec::Lz4)] {
        let file = write(&numbers()[..6], packing);
        assert!(damaged(&file).filter(|copy| read(copy, 90).is_err()).count() > file.len() * 4);
    }
    assert_eq!(read(b"SEQUEL", 9).unwrap_err().to_string(), "it is not a SequenceFile");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn splits_of_any_size_yield_each_record_once(
        records in prop::collection::vec(
            (prop::collection::vec(250..=255u8, 0..9), prop::collection::vec(any::<u8>(), 0..30)),
            0..15,
        ),
        packing in prop::sample::select(vec![
            Packing::Records(Codec::Plain),
            Packing::Records(Codec::Snappy),
            Packing::Blocks(Codec::Lz4),
        ]),
        split_size in 1..150usize,
    ) {
        prop_assert_eq!(read(&write(&records, packing), split_size).unwrap(), records);
    }
}
