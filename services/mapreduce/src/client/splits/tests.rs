use howdah_hdfs_client::{FileKind, Replica};
use proptest::prelude::*;

use super::*;
use crate::io::Lines;
use crate::testing::seeded;

/// Blocks are 100 bytes, and the one at offset `n` is on the host named `n`.
fn file(path: &str, len: u64) -> FileStatus {
    let block = |offset: u64| BlockLocation {
        id: offset,
        offset,
        len: (len - offset).min(100),
        corrupt: false,
        replicas: vec![Replica {
            host: offset.to_string(),
            rack: String::new(),
            address: String::new(),
        }],
    };
    FileStatus {
        path: path.parse().unwrap(),
        kind: FileKind::File,
        len,
        replication: 1,
        block_size: 100,
        modified_ms: 0,
        accessed_ms: 0,
        owner: String::new(),
        group: String::new(),
        mode: 0o644,
        has_acl: false,
        id: 1,
        blocks: (0..len).step_by(100).map(block).collect(),
    }
}

fn cut_as(
    format: &InputFormat,
    api: Api,
    settings: &[(&str, &str)],
    files: &[FileStatus],
) -> Result<Vec<String>> {
    let mut splits = Rules::read(&settings.iter().copied().collect(), api)?.cut(format, files)?;
    splits.sort_by_key(|split| Reverse(split.weight));
    let describe = |split: &Cut| {
        let pieces = split.pieces.iter().map(|piece| format!("{} {:?} ", piece.path, piece.range));
        format!("{}@{}", pieces.collect::<String>(), split.hosts.join(","))
    };
    Ok(splits.iter().map(describe).collect())
}

fn cut(api: Api, settings: &[(&str, &str)], files: &[FileStatus]) -> Result<Vec<String>> {
    cut_as(&InputFormat::Text(Lines::default()), api, settings, files)
}

/// A small file on hosts that are named after their racks: `a1` is in the rack `a`.
fn file_on(path: &str, len: u64, hosts: &[&str]) -> FileStatus {
    let mut file = file(path, len);
    let replica = |host: &&str| Replica {
        host: host.to_string(),
        rack: host[..1].to_owned(),
        address: String::new(),
    };
    file.blocks.iter_mut().for_each(|block| block.replicas = hosts.iter().map(replica).collect());
    file
}

#[test]
fn splits_follow_blocks_and_the_last_may_be_a_tenth_larger() {
    let splits =
        cut(Api::MapReduce, &[], &[file("/a", 210), file("/b", 111), file("/c", 0)]).unwrap();
    assert_eq!(
        splits,
        ["/a 100..210 @100", "/a 0..100 @0", "/b 0..100 @0", "/b 100..111 @100", "/c 0..0 @"]
    );
}

#[test]
fn streaming_aims_at_a_number_of_maps() {
    assert_eq!(
        cut(Api::MapRed, &[], &[file("/a", 160)]).unwrap(),
        ["/a 0..80 @0", "/a 80..160 @100"]
    );
    assert_eq!(cut(Api::MapRed, &[(MAPS, "1")], &[file("/a", 90)]).unwrap(), ["/a 0..90 @0"]);
}

#[test]
fn the_minimum_beats_the_maximum_and_the_block_size() {
    let sizes = [(MIN_SIZE, "200"), (MAX_SIZE, "10")];
    assert_eq!(
        cut(Api::MapReduce, &sizes, &[file("/a", 300)]).unwrap(),
        ["/a 0..200 @0", "/a 200..300 @200"]
    );
}

#[test]
fn a_compressed_file_is_one_split_and_unknown_compression_is_refused() {
    assert_eq!(cut(Api::MapRed, &[], &[file("/a.gz", 500)]).unwrap(), ["/a.gz 0..500 @0"]);
    assert!(
        cut(Api::MapRed, &[], &[file("/a.xz", 5)]).unwrap_err().to_string().contains("unsupported")
    );
}

#[test]
fn bzip2_and_container_files_are_split() {
    assert_eq!(cut(Api::MapReduce, &[], &[file("/a.bz2", 300)]).unwrap().len(), 3);
    let avro = cut_as(&InputFormat::Avro, Api::MapReduce, &[], &[file("/a.gz", 300)]);
    assert_eq!(avro.unwrap().len(), 3);
}

#[test]
fn small_files_are_combined_by_node_then_by_rack_then_anyhow() {
    let files = [
        file_on("/1", 50, &["a1"]),
        file_on("/2", 50, &["a2"]),
        file_on("/3", 60, &["b1", "a1"]),
        file_on("/4", 55, &["a3"]),
        file_on("/5", 10, &["b1"]),
        file_on("/6", 10, &["c1"]),
        file_on("/7", 0, &[]),
    ];
    let splits = cut(Api::MapRed, &[(COMBINE, "true")], &files).unwrap();
    assert_eq!(
        splits,
        ["/1 0..50 /3 0..60 @a1", "/2 0..50 /4 0..55 @a2,a3", "/5 0..10 /6 0..10 /7 0..0 @b1,c1"]
    );
    let per_node = [(COMBINE, "true"), (combine::MIN_PER_NODE, "55")];
    assert!(cut(Api::MapRed, &per_node, &files).unwrap().contains(&"/4 0..55 @a3".to_owned()));
}

#[test]
fn every_few_lines_make_a_split() {
    let ranges = |text: &[u8], count| lines::ranges(text, &Lines::default(), count).unwrap();
    assert_eq!(ranges(b"\n\na\r\nb", 1), [0..1, 1..2, 2..5, 5..6]);
    assert_eq!(ranges(b"a\nb\nc\n", 2), [0..4, 4..6]);
    assert_eq!(ranges(b"", 2), []);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn combined_splits_cover_each_byte_once(
        shapes in prop::collection::vec((0..350u64, prop::collection::vec("[ab][12]", 0..3)), 0..12),
        max_bytes in 1..400u64,
    ) {
        let on = |(number, (len, hosts)): (usize, &(u64, Vec<String>))| {
            file_on(&format!("/{number}"), *len, &hosts.iter().map(|host| &host[..]).collect::<Vec<_>>())
        };
        let files: Vec<_> = shapes.iter().enumerate().map(on).collect();
        let conf = [(MAX_SIZE, &max_bytes.to_string()[..])].into_iter().collect();
        let format = InputFormat::Text(Lines::default()).combined();
        let splits = Rules::read(&conf, Api::MapRed).unwrap().cut(&format, &files).unwrap();
        for file in &files {
            let pieces = splits.iter().flat_map(|split| &split.pieces);
            let own = pieces.filter(|piece| piece.path == file.path.as_str());
            let mut offsets: Vec<_> = own.flat_map(|piece| piece.range.clone()).collect();
            offsets.sort_unstable();
            prop_assert!(offsets.into_iter().eq(0..file.len));
        }
    }
}
