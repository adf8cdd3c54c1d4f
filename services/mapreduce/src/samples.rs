//! Files that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use howdah_config::Configuration;
use howdah_job_history::State;

use crate::counters::{Counter, Counters};
use crate::encoding::{decode, encode};
use crate::examples::Example;
use crate::ids::{AttemptId, ByKind, Kind, TaskId};
use crate::io::{InputFormat, OutputFormat, WritableType};
use crate::job::{Job, JobFile, Piece, ShippedFile, Source, Split};
use crate::keys::Keys;
use crate::programs::Program;
use crate::programs::streaming::{Commands, MapStep, Mapper, Reducer, Steps};
use crate::protocol::frame;
use crate::settings::Settings;
use crate::staging::journal_records;
use crate::status::{
    Account, AttemptRecord, Failure, Locality, NodeName, OutputFile, Status, TaskTotals,
};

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
    let mapper = Mapper::Command("map 'a b' c".parse().unwrap());
    let steps = Steps {
        mappers: vec![MapStep::new(mapper, &InputFormat::text(&conf).unwrap(), &conf).unwrap()],
        combiner: Some(Reducer::Command("combine d".parse().unwrap())),
        reducer: Some(Reducer::Command("reduce e".parse().unwrap())),
    };
    let commands =
        Commands::new(steps, vec![("VARIABLE".into(), "setting".into())], &conf).unwrap();
    Program::Streaming(Box::new(commands))
}

fn job_file(program: Program) -> JobFile {
    let conf = Configuration::from_iter([
        ("mapreduce.job.reduces", "11"),
        ("mapreduce.map.maxattempts", "12"),
        ("mapreduce.reduce.maxattempts", "13"),
        ("mapreduce.reduce.speculative", "false"),
        ("mapreduce.job.running.map.limit", "14"),
        ("mapreduce.task.timeout", "15016"),
        ("mapreduce.task.io.sort.mb", "17"),
        ("mapreduce.task.io.sort.factor", "18"),
        ("mapreduce.map.memory.mb", "1900"),
        ("mapreduce.map.cpu.vcores", "20"),
        ("mapreduce.map.env", "NAME=value"),
        ("mapreduce.output.textoutputformat.separator", "="),
        ("mapreduce.output.fileoutputformat.compress", "true"),
        ("mapreduce.partition.keypartitioner.options", "-k2,3"),
        ("textinputformat.record.delimiter", ";"),
    ]);
    let shipped = ShippedFile {
        name: "name".into(),
        path: "/path.zip".into(),
        modified_ms: 1_700_000_000_001,
        is_archive: true,
    };
    let partitioner = Some("org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner");
    let job = Job {
        program,
        settings: Settings::read(&conf).unwrap(),
        properties: [("key".into(), "value".into())].into(),
        files: vec![shipped],
        inputs: vec![InputFormat::text(&conf).unwrap().combined(), InputFormat::Numbers],
        keys: Keys::from_conf(&conf, partitioner, WritableType::Text).unwrap(),
        output_format: OutputFormat::text(&conf).unwrap(),
        output: "/output".into(),
    };
    let pieces = vec![Piece { path: "/input".into(), range: 300..5 << 30 }];
    let splits = vec![
        Split { input: 0, source: Source::Files(pieces), hosts: vec!["host-1".into()] },
        Split { input: 1, source: Source::Numbers(400..500), hosts: Vec::new() },
    ];
    JobFile { job, splits, submitted_ms: 1_700_000_000_002 }
}

fn counters() -> Counters {
    let mut counters = Counters::default();
    Counter::ALL.iter().zip(1000..).for_each(|(&counter, amount)| counters.add(counter, amount));
    counters.add_user("group", "name", -2000).unwrap();
    counters
}

pub fn attempt_record(number: u32) -> AttemptRecord {
    AttemptRecord {
        id: AttemptId { task: TaskId { kind: Kind::Map, index: 3 }, number },
        node: NodeName { host: "host".into(), port: 4, incarnation: 5 },
        locality: Some(Locality::Rack),
        started_ms: 1_700_000_000_006,
        ended_ms: 1_700_000_000_007,
        state: State::Killed,
        diagnostics: "why".into(),
        counters: counters(),
        files: Some(vec![OutputFile { name: "side/file".into(), inode: 16_400 }]),
    }
}

#[test]
fn a_job_file_of_each_program_opens_with_all_its_contents() {
    let word_count = Program::Example(Example::WordCount);
    for (name, program) in [("job-wordcount", word_count), ("job-streaming", streaming())] {
        let expected = job_file(program);
        howdah_samples::check(CRATE, name, &encode(&expected), |sample| {
            // This shows every field by name, private ones too.
            let opened: JobFile = decode(sample).unwrap();
            assert_eq!(format!("{opened:?}"), format!("{expected:?}"));
        });
    }
}

#[test]
fn a_commit_record_opens_with_all_its_contents() {
    let attempt = attempt_record(1006);
    let status = Status {
        output: "/output".into(),
        tasks: ByKind {
            map: TaskTotals { total: 10, done: 9, running: 2, progress: 0.75 },
            reduce: TaskTotals { total: 8, done: 1, running: 7, progress: 0.25 },
        },
        failures: [Failure { attempt: attempt.id, diagnostics: "first".into() }].into(),
        counters: counters(),
    };
    let expected = Account { status, attempts: vec![attempt] };
    howdah_samples::check(CRATE, "commit", &encode(&expected), |sample| {
        assert_eq!(decode::<Account>(sample).unwrap(), expected);
    });
}

#[test]
fn a_journal_opens_with_all_its_contents() {
    let batches = [vec![attempt_record(0), attempt_record(1)], vec![attempt_record(2)]];
    howdah_samples::check(CRATE, "journal", &batches.each_ref().map(frame).concat(), |sample| {
        assert_eq!(journal_records(sample).collect::<Vec<_>>(), batches.concat());
    });
}
