//! Files that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use std::time::Duration;

use howdah_config::Configuration;

use crate::counters::{Counter, Counters};
use crate::encoding::{decode, encode};
use crate::engine::SortLimits;
use crate::ids::{AttemptId, Kind, TaskId};
use crate::job::{Failure, Job, JobFile, ShippedFile, Split, Status};
use crate::programs::Program;
use crate::programs::streaming::Commands;
use crate::settings::Settings;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn streaming() -> Program {
    let mut conf = Configuration::default();
    for (key, value) in [
        ("stream.map.output.field.separator", ","),
        ("stream.num.map.output.key.fields", "21"),
        ("stream.reduce.input.field.separator", ";"),
        ("stream.reduce.output.field.separator", "|"),
        ("stream.num.reduce.output.key.fields", "22"),
        ("stream.non.zero.exit.is.failure", "false"),
        ("stream.stderr.reporter.prefix", "prefix:"),
        ("stream.jobconf.truncate.limit", "2300"),
    ] {
        conf.set(key, value);
    }
    let mut commands = Commands::new("map 'a b' c".parse().unwrap(), &conf).unwrap();
    commands.combiner = Some("combine d".parse().unwrap());
    commands.reducer = Some("reduce e".parse().unwrap());
    commands.variables = vec![("VARIABLE".into(), "setting".into())];
    Program::Streaming(Box::new(commands))
}

fn job_file(program: Program) -> JobFile {
    let settings = Settings {
        reducers: 11,
        map_attempts: 12,
        reduce_attempts: 13,
        task_timeout: Some(Duration::from_millis(14_015)),
        sort: SortLimits { buffer_bytes: 16 << 20, fan_in: 17 },
        worker_memory_mb: 1800,
        worker_vcores: 19,
        output_separator: "=".into(),
        mark_success: true,
    };
    let shipped =
        ShippedFile { name: "name".into(), path: "/path".into(), modified_ms: 1_700_000_000_001 };
    let job = Job {
        program,
        settings,
        properties: [("key".into(), "value".into())].into(),
        files: vec![shipped],
        output: "/output".into(),
    };
    let hosts = vec!["host-1".into(), "host-2".into()];
    JobFile { job, splits: vec![Split { path: "/input".into(), range: 300..5 << 30, hosts }] }
}

/// Every field by name, private ones too. These types have no `PartialEq`.
fn contents(JobFile { job, splits }: &JobFile) -> String {
    let Job { program, settings, properties, files, output } = job;
    format!("{:?}", (program, settings, properties, files, output, splits))
}

fn counters() -> Counters {
    use Counter::*;
    let built_in = [
        FailedMaps,
        FailedReduces,
        KilledMaps,
        KilledReduces,
        LaunchedMaps,
        LaunchedReduces,
        OtherLocalMaps,
        DataLocalMaps,
        MapMillis,
        ReduceMillis,
        MapInputRecords,
        MapOutputRecords,
        MapOutputBytes,
        MapOutputMaterializedBytes,
        CombineInputRecords,
        CombineOutputRecords,
        ReduceInputGroups,
        ReduceShuffleBytes,
        ReduceInputRecords,
        ReduceOutputRecords,
        SpilledRecords,
        MapSpills,
        ShuffledMaps,
        FailedShuffles,
        BytesRead,
        BytesWritten,
    ];
    let mut counters = Counters::default();
    built_in.into_iter().zip(1000..).for_each(|(counter, amount)| counters.add(counter, amount));
    counters.add_user("group", "name", -2000).unwrap();
    counters
}

#[test]
fn a_job_file_of_each_program_opens_with_all_its_contents() {
    for (name, program) in [("job-wordcount", Program::WordCount), ("job-streaming", streaming())] {
        let expected = job_file(program);
        howdah_samples::check(CRATE, name, &encode(&expected), |sample| {
            assert_eq!(contents(&decode(sample).unwrap()), contents(&expected));
        });
    }
}

#[test]
fn a_commit_record_opens_with_all_its_contents() {
    let failure = |kind, index, number, diagnostics: &str| Failure {
        attempt: AttemptId { task: TaskId { kind, index }, number },
        diagnostics: diagnostics.into(),
    };
    let expected = Status {
        map_percent: 100,
        reduce_percent: 99,
        failures: [failure(Kind::Map, 3, 4, "first"), failure(Kind::Reduce, 5, 1006, "second")]
            .into(),
        counters: Some(counters()),
    };
    howdah_samples::check(CRATE, "commit", &encode(&expected), |sample| {
        assert_eq!(decode::<Status>(sample).unwrap(), expected);
    });
}
