//! Real processes, without a cluster.

use anyhow::bail;

use super::*;
use crate::io::InputFormat;
use crate::progress::Progress;
use crate::testing::{Record, lines};

/// Runs a mapper and returns what it reported.
fn run_mapper(
    mapper: &str,
    settings: &[(&str, &str)],
    input: &[u8],
    output: &mut dyn Sink,
) -> Result<Progress> {
    let conf = settings.iter().copied().collect();
    let step = MapStep::new(Mapper::Command(mapper.parse()?), &InputFormat::text(&conf)?, &conf)?;
    let steps = Steps { mappers: vec![step], combiner: None, reducer: None };
    let commands = Commands::new(steps, vec![("GREETING".into(), "hello world".into())], &conf)?;
    let (folder, progress) = (tempfile::tempdir()?, Progress::default());
    let properties = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let surroundings = Surroundings { properties, ..Surroundings::bare(&progress, folder.path()) };
    commands.load(surroundings)?.map(&mut lines(input, &progress), output)?;
    Ok(progress)
}

fn keys(mapper: &str, settings: &[(&str, &str)], input: &[u8]) -> Result<Vec<String>> {
    let mut records: Vec<Record> = Vec::new();
    run_mapper(mapper, settings, input, &mut records)?;
    records.into_iter().map(|(key, _)| Ok(String::from_utf8(key)?)).collect()
}

fn failure(mapper: &str, input: &[u8]) -> String {
    format!("{:#}", keys(mapper, &[], input).unwrap_err())
}

fn more_than_pipes_hold() -> Vec<u8> {
    [&[b'x'; 999][..], b"\n"].concat().repeat(3000)
}

#[test]
fn a_program_may_fill_both_outputs_before_it_reads() {
    let mapper = "sh -c 'yes reporter:status:busy | head -n 20000 >&2; seq 50000; cat'";
    assert_eq!(keys(mapper, &[], &more_than_pipes_hold()).unwrap().len(), 53_000);
}

#[test]
fn properties_and_cmdenv_reach_the_environment() {
    let settings = [("my.odd-key", "a $b"), ("mapreduce.map.input.file", "/in")];
    let found = keys("printenv my_odd_key map_input_file GREETING", &settings, b"").unwrap();
    assert_eq!(found, ["a $b", "/in", "hello world"]);
}

#[test]
fn a_script_runs_with_crlf_or_a_byte_order_mark_on_its_first_line() {
    let folder = tempfile::tempdir().unwrap();
    for first_line in ["#!/usr/bin/env sh\r", "\u{feff}#!/bin/sh", "#! /bin/sh -e\r"] {
        let script = folder.path().join("script");
        std::fs::write(&script, format!("{first_line}\necho $1\n")).unwrap();
        assert_eq!(keys(&format!("'{}' ran", script.display()), &[], b"").unwrap(), ["ran"]);
    }
}

#[test]
fn reporter_lines_become_counters_and_status() {
    let input = b"reporter:counter:G,n,2\nreporter:counter:G,n,3\nreporter:counter:G,n,1,1\n\
                  reporter:status: half way\n";
    let progress = run_mapper("sh -c 'cat >&2'", &[], input, &mut Discard).unwrap();
    assert_eq!(progress.counters.lock().to_string(), "Counters: 1\n\tG\n\t\tn=5");
    assert_eq!(
        progress.last_words(),
        "\nLast status: half way\nLast lines of stderr:\nreporter:counter:G,n,1,1"
    );
}

#[test]
fn failures_say_what_happened() {
    let large = more_than_pipes_hold();
    assert!(failure("sh -c 'exit 3'", &large).ends_with("subprocess failed with code 3"));
    assert!(failure("sh -c 'kill -9 $$'", b"").ends_with("killed by signal 9"));
    assert!(failure("head -n 1", &large).ends_with("stopped reading before the end of its input"));
    assert!(failure("no-such-program", b"").contains("must be on PATH or sent with -files"));
}

#[test]
fn small_unread_input_and_a_permitted_exit_code_are_no_failure() {
    assert_eq!(keys("echo hi", &[], b"unread\n").unwrap(), ["hi"]);
    let lenient = [("stream.non.zero.exit.is.failure", "false")];
    assert!(keys("grep absent", &lenient, b"text\n").unwrap().is_empty());
}

#[test]
fn a_failing_sink_ends_the_program_and_is_named_as_the_cause() {
    struct Full;
    impl Sink for Full {
        fn emit(&mut self, _: &[u8], _: &[u8]) -> Result<()> {
            bail!("disk full")
        }
    }
    let mapper = "sh -c 'echo one; exec sleep 1000'";
    let error = run_mapper(mapper, &[], &more_than_pipes_hold(), &mut Full).err().unwrap();
    assert_eq!(error.root_cause().to_string(), "disk full");
}

#[test]
fn a_program_that_has_written_enough_may_stop_reading() {
    let enough = |count| {
        keys("head -n 2", &[("stream.minRecWrittenToEnableSkip_", count)], &more_than_pipes_hold())
    };
    assert_eq!(enough("2").unwrap().len(), 2);
    assert!(enough("3").is_err());
}

#[test]
fn each_protocol_carries_keys_and_values() {
    for (protocol, key, value) in [
        ("text", &b"3"[..], &b"cd"[..]),
        ("keyonlytext", b"3", b""),
        ("rawbytes", b"\0\0\0\0\0\0\0\x03", b"\x02cd"),
        ("TypedBytes", b"\x04\0\0\0\0\0\0\0\x03", b"\x07\0\0\0\x02cd"),
    ] {
        let settings = [
            ("stream.map.input", protocol),
            ("stream.map.output", protocol),
            ("stream.map.input.ignoreKey", "false"),
        ];
        let mut records: Vec<Record> = Vec::new();
        run_mapper("cat", &settings, b"ab\ncd", &mut records).unwrap();
        assert_eq!(records[1..], [(key.to_vec(), value.to_vec())], "{protocol}");
    }
}

#[test]
fn binary_output_that_stops_within_a_record_is_a_failure() {
    let error = keys("printf ab", &[("stream.map.output", "rawbytes")], b"").unwrap_err();
    assert!(format!("{error:#}").contains("cut short"), "{error:#}");
}

#[test]
fn a_debug_script_is_shown_the_failure() {
    let script = r#"sh -c 'cat "$2" "$3"; grep -c debug.script "$4"' script"#;
    let mapper = "sh -c 'echo oops >&2; exit 3'";
    let message =
        keys(mapper, &[("mapreduce.map.debug.script", script)], b"").unwrap_err().to_string();
    let cause = format!("mapper `{mapper}`: subprocess failed with code 3");
    assert_eq!(
        message,
        format!("{cause}\nOutput of the debug script `{script}`:\noops\n{cause}\n1")
    );
}
