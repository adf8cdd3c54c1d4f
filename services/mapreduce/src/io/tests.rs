//! Writing and reading back, with files in memory.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};
use std::sync::Arc;

use anyhow::Result;
use howdah_config::Configuration;
use parking_lot::Mutex;

use super::*;
use crate::counters::Counter;
use crate::engine::Sink;
use crate::ids::{Kind, TaskId};
use crate::job::{Piece, Source};
use crate::progress::Progress;

type Files = BTreeMap<String, Vec<u8>>;

/// A file appears in it only when it is closed.
#[derive(Clone, Default)]
struct Folder(Arc<Mutex<Files>>);

struct File(Folder, String, Vec<u8>);

impl OutputFolder for Folder {
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>> {
        Ok(Box::new(File(self.clone(), name.to_owned(), Vec::new())))
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.2.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StoredFile for File {
    fn close(self: Box<Self>) -> Result<u64> {
        let length = self.2.len() as u64;
        assert!(self.0.0.lock().insert(self.1, self.2).is_none(), "a name was used twice");
        Ok(length)
    }
}

fn conf(pairs: &[(&str, &str)]) -> Configuration {
    pairs.iter().copied().collect()
}

fn compressed(codec: &str, packing: &str) -> Configuration {
    let class = format!("org.apache.hadoop.io.compress.{codec}Codec");
    conf(&[
        ("mapreduce.output.fileoutputformat.compress", "true"),
        ("mapreduce.output.fileoutputformat.compress.codec", &class),
        ("mapreduce.output.fileoutputformat.compress.type", packing),
    ])
}

fn write(format: &OutputFormat, records: &[(impl AsRef<[u8]>, &str)]) -> Result<Files> {
    let (folder, progress) = (Folder::default(), Progress::default());
    let counter = Counter::ReduceOutputRecords;
    let mut part = Part::create(&folder, format, "part".into(), counter, &progress)?;
    records.iter().try_for_each(|(key, value)| part.emit(key.as_ref(), value.as_bytes()))?;
    part.close()?;
    let (files, counters) = (folder.0.lock().clone(), progress.counters.lock());
    assert_eq!(counters.get(counter), records.len() as u64);
    assert_eq!(counters.get(Counter::BytesWritten), files.values().flatten().count() as u64);
    Ok(files)
}

/// Each record as `KEY=VALUE`, from one split that holds all the files in pieces of 7 bytes.
fn read(format: &InputFormat, files: &Files) -> Result<Vec<String>> {
    let mut pieces = Vec::new();
    for (path, file) in files {
        let length = file.len() as u64;
        let size = if format.can_split(path)? { 7 } else { length.max(1) };
        let ranges = (0..length.max(1)).step_by(size as usize).map(|at| at..length.min(at + size));
        pieces.extend(ranges.map(|range| Piece { path: path.clone(), range }));
    }
    let open = |piece: &Piece| Ok(Box::new(Cursor::new(&files[&piece.path])) as Box<dyn Stored>);
    let (progress, mut records) = (Progress::default(), Vec::new());
    let mut input = Input::new(format, 0, Source::Files(pieces), open, &progress)?;
    while let Some(Record { key, value, types, .. }) = input.next()? {
        let mut text = Vec::new();
        types.0.print(key, &mut text)?;
        text.push(b'=');
        types.1.print(value, &mut text)?;
        records.push(String::from_utf8(text)?);
    }
    input.count();
    assert_eq!(progress.counters.lock().get(Counter::MapInputRecords), records.len() as u64);
    Ok(records)
}

fn files(pairs: &[(&str, &str)]) -> Files {
    pairs.iter().map(|&(name, content)| (name.into(), content.into())).collect()
}

#[test]
fn text_and_sequence_files_read_back_in_every_codec() {
    let records = [("one", "1"), ("", ""), ("three", "a\tb")];
    let expected = ["one=1", "=", "three=a\tb"];
    let (text, lines) = (WritableType::Text, InputFormat::key_value(&conf(&[])).unwrap());
    for (codec, name) in [
        ("Default", "part.deflate"),
        ("Gzip", "part.gz"),
        ("BZip2", "part.bz2"),
        ("Snappy", "part.snappy"),
        ("Lz4", "part.lz4"),
        ("ZStandard", "part.zst"),
    ] {
        let written =
            write(&OutputFormat::text(&compressed(codec, "")).unwrap(), &records).unwrap();
        assert_eq!(written.keys().collect::<Vec<_>>(), [name]);
        assert_eq!(read(&lines, &written).unwrap(), expected, "{codec}");
        for packing in ["NONE", "RECORD", "BLOCK"] {
            let format = OutputFormat::sequence_file(&compressed(codec, packing), text, text);
            let written = write(&format.unwrap(), &records).unwrap();
            assert_eq!(read(&InputFormat::SequenceFile, &written).unwrap(), expected, "{codec}");
        }
    }
}

#[test]
fn a_sequence_file_is_read_typed_as_text_or_as_binary() {
    let format = OutputFormat::sequence_file(&conf(&[]), WritableType::Short, WritableType::Text);
    let mut written = write(&format.unwrap(), &[([1, 0], "a")]).unwrap();
    assert_eq!(read(&InputFormat::SequenceFileAsText, &written).unwrap(), ["256=a"]);
    assert_eq!(read(&InputFormat::SequenceFileAsBinary, &written).unwrap(), ["01 00=01 61"]);
    written.extend(files(&[("empty", ""), ("text", "SEQ\nb")]));
    let either = InputFormat::Auto(Lines::default()).combined();
    assert_eq!(read(&either, &written).unwrap(), ["256=a", "0=SEQ", "4=b"]);
    let error = read(&InputFormat::SequenceFile, &written).unwrap_err();
    assert_eq!(format!("{error:#}"), "cannot read text: it is not a SequenceFile");
}

#[test]
fn avro_goes_in_and_out_as_json() {
    let format = OutputFormat::avro_with_schema(&conf(&[]), r#"{"type": "array", "items": "int"}"#);
    let written = write(&format.unwrap(), &[("[1,2]", ""), ("sort key", "[]")]).unwrap();
    assert!(written.contains_key("part.avro"));
    assert_eq!(read(&InputFormat::Avro, &written).unwrap(), ["(null)=[1, 2]", "(null)=[]"]);
    let written = write(&OutputFormat::avro_text(&conf(&[])).unwrap(), &[("k", "v")]).unwrap();
    assert_eq!(read(&InputFormat::AvroAsText, &written).unwrap(), ["k\tv="]);
}

#[test]
fn raw_output_is_fixed_length_input() {
    let written = write(&OutputFormat::raw(), &[("a", "bcd"), ("e", "fgh"), ("i", "jkl")]).unwrap();
    let keyed = InputFormat::FixedLength { key_bytes: 1, record_bytes: 4 };
    assert_eq!(read(&keyed, &written).unwrap(), ["a=bcd", "e=fgh", "i=jkl"]);
    let whole = InputFormat::FixedLengthValues { record_bytes: 4 };
    assert_eq!(read(&whole, &written).unwrap()[2], "8=69 6a 6b 6c");
}

#[test]
fn lines_follow_their_settings() {
    let settings = conf(&[
        ("textinputformat.record.delimiter", ";;"),
        ("mapreduce.input.linerecordreader.line.maxlength", "9"),
    ]);
    let text = files(&[("a", "a\nb;;too long;;c")]);
    assert_eq!(read(&InputFormat::text(&settings).unwrap(), &text).unwrap(), ["0=a\nb", "15=c"]);
}

#[test]
fn only_a_lazy_or_null_output_makes_no_empty_file() {
    let (text, none) = (OutputFormat::text(&conf(&[])).unwrap(), [("", ""); 0]);
    assert_eq!(write(&text, &none).unwrap(), files(&[("part", "")]));
    assert_eq!(write(&text.clone().lazy(), &none).unwrap(), files(&[]));
    assert_eq!(write(&text.lazy(), &[("k", "v")]).unwrap(), files(&[("part", "k\tv\n")]));
    assert_eq!(write(&OutputFormat::null(), &[("k", "v")]).unwrap(), files(&[]));
}

#[test]
fn keys_name_folders_and_may_come_back_after_their_file_is_closed() {
    let format = OutputFormat::text_by_key(&conf(&[]), WritableType::Text, WritableType::Text);
    let format = format.unwrap();
    let written = write(&format, &[("a/b", "1"), ("c", "2"), ("a/b", "3")]).unwrap();
    assert_eq!(written, files(&[("a/b/part", "1\n3\n"), ("c/part", "2\n")]));

    let keys = (0..=outputs::MAX_OPEN_FILES).chain([0]);
    let written = write(&format, &keys.map(|key| (key.to_string(), "v")).collect::<Vec<_>>());
    let written = written.unwrap();
    assert_eq!([&written["0/part"], &written["0/part-1"]], [b"v\n"; 2]);

    for key in ["", "/a", "a/../..", "hdfs:"] {
        let message = write(&format, &[(key, "v")]).unwrap_err().to_string();
        assert!(message.contains("cannot name an output"), "{message}");
    }
}

#[test]
fn named_outputs_are_one_file_each() {
    let (folder, progress) = (Folder::default(), Progress::default());
    let outputs = Outputs::new(&folder, TaskId { kind: Kind::Reduce, index: 3 }, &progress);
    let text = OutputFormat::text(&conf(&[])).unwrap();
    for name in ["a/b", "c", "a/b"] {
        outputs.named(name, &text).unwrap().emit(b"k", b"v").unwrap();
    }
    assert!(outputs.named("c", &OutputFormat::raw()).is_err());
    outputs.close().unwrap();
    assert_eq!(
        *folder.0.lock(),
        files(&[("a/b-r-00003", "k\tv\nk\tv\n"), ("c-r-00003", "k\tv\n")])
    );
    assert!(outputs.named("c", &text).unwrap().emit(b"k", b"v").is_err());
}
