//! What daemons and jobs store: replicas, the Raft log, backups, logs, histories and journals.
//!
//! A changed byte nearly always fails a checksum, and what lies behind it would never be reached.
//! So each input is read twice: as it is, and with its checksums mended.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use crc_fast::crc32_iscsi as crc32c;
use howdah_host::SealedFormat;
use howdah_mapreduce::fuzzing as mapreduce;
use howdah_namenode::fuzzing as namenode;
use howdah_yarn_client::logs::bundle;

use crate::{Parser, pair, texts};

pub const PARSERS: &[Parser] = &[
    Parser { name: "volume", seeds: volume_files, feed: open_volume },
    Parser {
        name: "raft-log",
        seeds: raft_log,
        feed: |input| {
            _ = namenode::read_segment(input);
            _ = namenode::segment_of(input).map(|segment| namenode::read_segment(&segment));
        },
    },
    Parser {
        name: "backup",
        seeds: || samples("cli/tests/samples", &["namespace-1.backup"]),
        feed: verify_backup,
    },
    Parser {
        name: "log-bundle",
        seeds: || samples("services/nodemanager/samples/v1", &["logs.bundle"]),
        feed: |input| _ = futures::executor::block_on(read_bundle(input)),
    },
    Parser {
        name: "jhist",
        seeds: || texts(&[JHIST]),
        feed: |input| _ = howdah_job_history::fuzzing::jhist(input),
    },
    Parser {
        name: "job-file",
        seeds: || samples(MAPREDUCE, &["job-streaming", "job-wordcount", "commit"]),
        feed: |input| [input, &resealed(input)].into_iter().for_each(mapreduce::sealed),
    },
    Parser { name: "journal", seeds: || samples(MAPREDUCE, &["journal"]), feed: read_journal },
    Parser { name: "run", seeds: || samples(MAPREDUCE, &["run"]), feed: read_run },
];

const MAPREDUCE: &str = "services/mapreduce/samples/v1";
const VOLUME: &str = "services/datanode/samples/v1";
const VOLUME_FILES: [&str; 5] = [
    "identity",
    "pools/pool/authority",
    "pools/pool/scrubbed",
    "pools/pool/00/8.open",
    "pools/pool/00/9_302_600.bad",
];
const SECTOR_BYTES: usize = 512;
const JHIST: &str = r#"Avro-Json
{"type":"record"}
{"type":"JOB_SUBMITTED","event":{"x":{"jobName":"n","userName":"u","submitTime":1}}}
{"type":"MAP_ATTEMPT_STARTED","event":{"x":{"taskid":"task_9_0001_m_000007","attemptId":"attempt_9_0001_m_000007_0"}}}
{"type":"TASK_FINISHED","event":{"x":{"taskid":"task_9_0001_r_000000","status":"SUCCEEDED"}}}
{"type":"JOB_FAILED","event":{"x":{"diagnostics":{"string":"why"},"totalCounters":{"groups":[{"name":"g","displayName":"G","counts":[{"name":"c","displayName":"C","value":-8}]}]}}}}
"#;

fn samples(folder: &str, names: &[&str]) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    names.iter().map(|name| std::fs::read(folder.join(name)).expect("a sample is read")).collect()
}

/// With its last four bytes made the checksum of the others.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let covered = &bytes[..bytes.len().saturating_sub(4)];
    [covered, &crc32c(covered).to_le_bytes()].concat()
}

fn volume_files() -> Vec<Vec<u8>> {
    let contents = VOLUME_FILES.iter().zip(samples(VOLUME, &VOLUME_FILES));
    contents.map(|(name, bytes)| [name.as_bytes(), &[0], &bytes].concat()).collect()
}

/// The input is a file's name, a zero byte and its content. It joins the sample's identity.
fn open_volume(input: &[u8]) {
    static SAMPLE: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| samples(VOLUME, &VOLUME_FILES[..2]));
    let (name, bytes) = pair(input);
    let (header, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES));
    for bytes in [bytes, &[&resealed(header), rest].concat()] {
        let files = [(VOLUME_FILES[0], &*SAMPLE[0]), (VOLUME_FILES[1], &SAMPLE[1]), (&name, bytes)];
        _ = howdah_datanode::fuzzing::open_volume(&files);
    }
}

/// The start of the sample's segment, and the payloads of its frames.
fn raft_log() -> Vec<Vec<u8>> {
    const HEADER_BYTES: usize = SealedFormat::OVERHEAD_BYTES + 16;
    let stored = samples("services/namenode/samples/v1/log", &["00000000000000000000.log.zst"]);
    let mut segment = Vec::new();
    howdah_formats::copy_as_text(".zst", &stored[0][..], &mut segment).unwrap();
    let starts = (0..segment.len()).filter(|at| segment[*at..].starts_with(b"HWDHRLOG"));
    let payload = |at: usize| {
        let length = u32::from_le_bytes(*segment[at + 12..].first_chunk().unwrap());
        segment[at + HEADER_BYTES..][..length as usize].to_vec()
    };
    starts.map(payload).chain([segment[..segment.len().min(2048)].to_vec()]).collect()
}

fn verify_backup(input: &[u8]) {
    _ = howdah_namenode::verify_backup(input);
    let (mut mended, mut chained) = (input.to_vec(), 0u32);
    let mut rest = mended.get_mut(SealedFormat::OVERHEAD_BYTES..).unwrap_or_default();
    while let Some(([length @ .., _, _, _, _], _)) = rest.split_first_chunk::<8>()
        && let Some(frame) = rest.split_off_mut(..8 + u32::from_le_bytes(*length) as usize)
    {
        chained = crc32c([chained, crc32c(&frame[8..])].map(u32::to_le_bytes).as_flattened());
        frame[4..8].copy_from_slice(&chained.to_le_bytes());
    }
    _ = howdah_namenode::verify_backup(&mended[..]).map(|summary| summary.to_string());
}

async fn read_bundle(input: &[u8]) -> io::Result<()> {
    let mut reader = bundle::Reader::open(input).await?;
    while reader.next().await?.is_some() {}
    Ok(())
}

fn read_journal(input: &[u8]) {
    mapreduce::journal(input);
    let frame = resealed(input.get(4..).unwrap_or_default());
    mapreduce::journal(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat());
}

fn read_run(input: &[u8]) {
    _ = mapreduce::run(input);
    let block = [input.len() as u32, crc32c(input)].map(u32::to_le_bytes);
    _ = mapreduce::run(&[b"HMRR\x01", block.as_flattened(), input, &[0; 8]].concat());
}
