use super::*;

const COMPRESSED: [Codec; 6] =
    [Codec::Gzip, Codec::Deflate, Codec::Bzip2, Codec::Snappy, Codec::Lz4, Codec::Zstd];

fn expand(codec: Codec, stored: &[u8]) -> io::Result<String> {
    io::read_to_string(codec.decode(stored)?)
}

#[test]
fn the_last_suffix_chooses_the_codec() {
    assert_eq!(Codec::for_path("/logs/a.txt.gz"), Ok(Codec::Gzip));
    assert_eq!(Codec::for_path("/logs.gz/a"), Ok(Codec::Plain));
    assert_eq!(Codec::for_path("/logs/a.bz2.txt"), Ok(Codec::Plain));
    let refusal = Codec::for_path("/logs/a.xz").unwrap_err().to_string();
    assert!(refusal.starts_with("/logs/a.xz: unsupported compression"), "{refusal}");
}

#[test]
fn joined_files_are_all_read_and_an_empty_one_is_empty() {
    for codec in COMPRESSED {
        let joined = [&b"one and two\n"[..], b"", b"three\n"]
            .map(|text| codec.compress(text).unwrap())
            .concat();
        assert_eq!(expand(codec, &joined).unwrap(), "one and two\nthree\n", "{codec:?}");
        assert_eq!(expand(codec, b"").unwrap(), "", "{codec:?}");
    }
}

#[test]
fn a_cut_or_mislabelled_file_is_an_error() {
    for codec in COMPRESSED {
        let stored = codec.compress(b"one and two\n").unwrap();
        for length in 1..stored.len() {
            assert!(expand(codec, &stored[..length]).is_err(), "{codec:?} cut at {length}");
        }
        assert!(expand(codec, b"this is plain text\n").is_err(), "{codec:?}");
    }
}

#[test]
fn content_of_many_chunks_reads_back() {
    let text: String = (0..70_000).map(|number| format!("{number}\n")).collect();
    for codec in COMPRESSED {
        assert_eq!(Codec::for_path(&format!("a.{}", codec.suffix().unwrap())), Ok(codec));
        assert_eq!(Codec::for_class(&codec.class().unwrap()), Ok(codec));
        assert!(expand(codec, &codec.compress(text.as_bytes()).unwrap()).unwrap() == text);
    }
}

/// Hadoop writes this for one large write.
#[test]
fn a_framed_block_may_have_many_chunks() {
    for codec in [Codec::Snappy, Codec::Lz4] {
        let chunks = [b"one ", b"two\n"].map(|text| codec.compress(text).unwrap().split_off(4));
        let stored = [&[0, 0, 0, 8], &chunks.concat()[..]].concat();
        assert_eq!(expand(codec, &stored).unwrap(), "one two\n");
    }
}
