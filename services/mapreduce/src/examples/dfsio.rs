//! `TestDFSIO`: each map writes or reads one file, and says how fast.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use howdah_hdfs_client::{CreateOptions, FileSystem, Path};

use super::arguments::{Arguments, scaled, unsupported, usage};
use super::tally::{self, Accumulate, Tally, millis};
use super::{Command, java_date};
use crate::api::{Cluster, Mapper, Output, Plan, Record, Task};
use crate::client::log;

pub const COMMAND: Command = Command {
    name: "TestDFSIO",
    synopsis: "-write|-read|-clean [-nrFiles N] [-size|-fileSize SIZE[B|KB|MB|GB|TB]] [-resFile FILE] \
               [-bufferSize BYTES]",
    purpose: "Measures HDFS with one map for each file. Reading checks every byte.",
    exit_codes: [255, 254, 254],
    run,
};

const SOURCE: &str = "INFO fs.TestDFSIO";
const BASE_FOLDER: &str = "test.build.data";
const IS_WRITE: &str = "howdah.example.dfsio.write";
const FILE_BYTES: &str = "howdah.example.dfsio.size";
const BUFFER_BYTES: &str = "test.io.file.buffer.size";

const MIB: u64 = 1 << 20;
const UNITS: [(&str, u64); 6] =
    [("", MIB), ("B", 1), ("KB", 1 << 10), ("MB", MIB), ("GB", 1 << 30), ("TB", 1 << 40)];
const MAX_BUFFER_BYTES: usize = 128 << 20;

/// A file's bytes count up from `0` this far, over and over.
const PERIOD: usize = 50;

pub fn plan() -> Plan {
    Plan::map::<Transfer>("TestDFSIO").reduce::<Accumulate>()
}

pub(super) struct Options {
    test: Option<String>,
    files: u32,
    file_bytes: u64,
    buffer_bytes: usize,
    results: String,
}

impl Options {
    pub(super) fn parse(mut args: Arguments) -> Result<Self> {
        let results = "TestDFSIO_results.log".to_owned();
        let mut this =
            Self { test: None, files: 1, file_bytes: MIB, buffer_bytes: 1_000_000, results };
        while let Some(option) = args.next() {
            match &*option.to_ascii_lowercase() {
                test @ ("-write" | "-read" | "-clean") => this.test = Some(test[1..].to_owned()),
                "-nrfiles" => this.files = args.take(&option)?,
                "-size" | "-filesize" => {
                    let size: String = args.take(&option)?;
                    let refusal = || usage(format!("{option} cannot be {size:?}"));
                    this.file_bytes = scaled(&size, &UNITS).ok_or_else(refusal)?;
                }
                "-buffersize" => this.buffer_bytes = args.take(&option)?,
                "-resfile" => this.results = args.take(&option)?,
                _ => return Err(unsupported(&option)),
            }
        }
        if !(1..=MAX_BUFFER_BYTES).contains(&this.buffer_bytes) {
            return Err(usage(format!("-bufferSize must be from 1 to {MAX_BUFFER_BYTES}")));
        }
        Ok(this)
    }
}

fn run(cluster: &Cluster, args: Arguments) -> Result<()> {
    let Options { test, files, file_bytes, buffer_bytes, results } = Options::parse(args)?;
    let test = test.ok_or_else(|| usage("choose -write, -read or -clean"))?;
    let base = cluster.property(BASE_FOLDER).unwrap_or_else(|| "/benchmarks/TestDFSIO".to_owned());
    let hdfs = cluster.hdfs();
    if test == "clean" {
        log(SOURCE, "Cleaning up test files");
        return hdfs.delete(&base).map(drop);
    }
    let output = format!("{base}/io_{test}");
    let job = tally::job(plan(), files, &output)?
        .property(BASE_FOLDER, &base)
        .property(IS_WRITE, test == "write")
        .property(FILE_BYTES, file_bytes)
        .property(BUFFER_BYTES, buffer_bytes);
    if test == "write" {
        hdfs.delete(&format!("{base}/io_data"))?;
    }
    hdfs.delete(&output)?;
    let started = Instant::now();
    cluster.run(job)?;
    let elapsed = started.elapsed();
    tally::report(SOURCE, &report(&test, &Tally::read(cluster, &output)?, elapsed)?, &results)
}

fn report(test: &str, tally: &Tally, elapsed: Duration) -> Result<Vec<String>> {
    let files: f64 = tally.get("l:tasks")?;
    let megabytes = tally.get::<f64>("l:size")? / MIB as f64;
    let mean_of = |name| anyhow::Ok(tally.get::<f64>(name)? / 1000.0 / files);
    let (mean, mean_square) = (mean_of("f:rate")?, mean_of("f:sqrate")?);
    let line = |label: &str, value: &str| format!("{label:>23}: {value}");
    let figure = |label, value: f64| {
        line(label, format!("{value:.2}").trim_end_matches('0').trim_end_matches('.'))
    };
    Ok(vec![
        format!("----- TestDFSIO ----- : {test}"),
        line("Date & time", &java_date()),
        figure("Number of files", files),
        figure("Total MBytes processed", megabytes),
        figure("Throughput mb/sec", megabytes * 1000.0 / tally.get::<f64>("l:time")?),
        figure("Average IO rate mb/sec", mean),
        figure("IO rate std deviation", (mean_square - mean * mean).abs().sqrt()),
        figure("Test exec time sec", elapsed.as_secs_f64()),
        String::new(),
    ])
}

struct Transfer {
    folder: Path,
    is_write: bool,
    file_bytes: u64,
    /// One buffer's worth of a file, from any place in the period.
    pattern: Bytes,
}

impl Transfer {
    /// The file's bytes from `offset` on, as far as one buffer goes.
    fn expected(&self, offset: u64) -> Bytes {
        let start = (offset % PERIOD as u64) as usize;
        let length = (self.file_bytes - offset).min((self.pattern.len() - PERIOD) as u64);
        self.pattern.slice(start..start + length as usize)
    }

    async fn write(&self, fs: &FileSystem, path: &Path, task: &Task<'_>) -> Result<()> {
        let mut file =
            fs.create(path, &CreateOptions { overwrite: true, ..Default::default() }).await?;
        while file.position() < self.file_bytes {
            file.write_bytes(self.expected(file.position())).await?;
            task.keep_alive();
        }
        Ok(file.close().await?)
    }

    async fn read(&self, fs: &FileSystem, path: &Path, task: &Task<'_>) -> Result<()> {
        let (mut file, mut offset, mut chunk) = (fs.open(path).await?, 0, Bytes::new());
        let (length, wanted) = (file.len(), self.file_bytes);
        ensure!(length >= wanted, "{path} has {length} bytes, and not the {wanted} to read");
        file.expect_end(wanted);
        while offset < wanted {
            if chunk.is_empty() {
                chunk = file.next_chunk().await?.unwrap_or_default();
                ensure!(!chunk.is_empty(), "{path} ends at byte {offset}");
                task.keep_alive();
            }
            let expected = self.expected(offset);
            let found = chunk.split_to(chunk.len().min(expected.len()));
            ensure!(expected.starts_with(&found), "{path} is not as written, after byte {offset}");
            offset += found.len() as u64;
        }
        Ok(())
    }
}

impl Mapper for Transfer {
    type Key = String;
    type Value = f64;

    fn setup(task: &Task<'_>) -> Result<Self> {
        let length = task.parse::<usize>(BUFFER_BYTES)? + PERIOD;
        Ok(Self {
            folder: Path::new(&task.parse::<String>(BASE_FOLDER)?)?.join("io_data"),
            is_write: task.parse(IS_WRITE)?,
            file_bytes: task.parse(FILE_BYTES)?,
            pattern: (b'0'..).take(PERIOD).cycle().take(length).collect(),
        })
    }

    fn map(&mut self, map: Record<'_>, output: &mut Output<'_, String, f64>) -> Result<()> {
        let path = self.folder.join(&format!("test_io_{}", map.key::<u64>()?));
        let task = output.task();
        let (hdfs, started) = (task.hdfs()?, Instant::now());
        match self.is_write {
            true => hdfs.runtime.block_on(self.write(hdfs.fs, &path, task))?,
            false => hdfs.runtime.block_on(self.read(hdfs.fs, &path, task))?,
        }
        let (elapsed, size) = (started.elapsed(), self.file_bytes as f64);
        let rate = size / MIB as f64 / elapsed.as_secs_f64();
        let figures = [
            ("l:tasks", 1.0),
            ("l:size", size),
            ("l:time", millis(elapsed)),
            ("f:rate", rate * 1000.0),
            ("f:sqrate", rate * rate * 1000.0),
        ];
        figures.into_iter().try_for_each(|(name, figure)| output.emit(name, figure))
    }
}
