//! `nnbench`: each map creates, opens, renames or deletes files of its own, one after another.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use howdah_formats::java_float;
use howdah_hdfs_client::{CreateOptions, FileSystem, Path};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Command;
use super::arguments::{Arguments, unsupported, usage};
use super::tally::{self, Accumulate, Tally, millis};
use crate::api::{Cluster, Mapper, Output, Plan, Record, Task};

pub const COMMAND: Command = Command {
    name: "nnbench",
    synopsis: "-operation create_write|open_read|rename|delete [-maps N] [-reduces N] \
               [-numberOfFiles N] [-bytesToWrite N] [-blockSize N] [-bytesPerChecksum N] \
               [-replicationFactorPerFile N] [-readFileAfterOpen true|false] [-baseDir FOLDER] \
               [-startTime SECONDS]",
    purpose: "Measures the NameNode. Run create_write before the other operations.",
    exit_codes: [255; 3],
    run,
};

const OPTIONS: &str = "howdah.example.nnbench.options";
const CHECKSUM_BYTES: &str = "dfs.bytes-per-checksum";
const RESULTS_FILE: &str = "NNBench_results.log";

/// A map gives up at this many failed operations.
const MAX_EXCEPTIONS: u64 = 1000;
const MAX_FILE_BYTES: usize = 128 << 20;

/// How often a map that waits for the start says that it is alive.
const WAITING_PULSE: Duration = Duration::from_millis(500);

pub fn plan() -> Plan {
    Plan::map::<Load>("NNBench").reduce::<Accumulate>()
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    CreateWrite,
    OpenRead,
    Rename,
    Delete,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Options {
    operation: Operation,
    maps: u32,
    reducers: u32,
    files: u64,
    file_bytes: usize,
    block_bytes: Option<u64>,
    checksum_bytes: Option<u32>,
    replication: u16,
    reads_after_open: bool,
    base: String,
    start_second: Option<i64>,
}

impl Options {
    /// Also returns the operation's name.
    pub(super) fn parse(mut args: Arguments) -> Result<(String, Self)> {
        let mut name = String::new();
        let mut this = Self {
            operation: Operation::CreateWrite,
            maps: 1,
            reducers: 1,
            files: 1,
            file_bytes: 0,
            block_bytes: None,
            checksum_bytes: None,
            replication: 1,
            reads_after_open: false,
            base: "/benchmarks/NNBench".to_owned(),
            start_second: None,
        };
        while let Some(option) = args.next() {
            match &*option {
                "-operation" => name = args.take(&option)?,
                "-maps" => this.maps = args.take(&option)?,
                "-reduces" => this.reducers = args.take::<std::num::NonZeroU32>(&option)?.get(),
                "-numberOfFiles" => this.files = args.take(&option)?,
                "-bytesToWrite" => this.file_bytes = args.take(&option)?,
                "-blockSize" => this.block_bytes = Some(args.take(&option)?),
                "-bytesPerChecksum" => this.checksum_bytes = Some(args.take(&option)?),
                "-replicationFactorPerFile" => this.replication = args.take(&option)?,
                "-readFileAfterOpen" => this.reads_after_open = args.take(&option)?,
                "-baseDir" => this.base = args.take(&option)?,
                "-startTime" => this.start_second = Some(args.take(&option)?),
                _ => return Err(unsupported(&option)),
            }
        }
        let unknown = |error| usage(format!("-operation: {error}"));
        this.operation = serde_json::from_value(name.clone().into()).map_err(unknown)?;
        if this.file_bytes > MAX_FILE_BYTES {
            return Err(usage(format!("-bytesToWrite must be at most {MAX_FILE_BYTES}")));
        }
        Ok((name, this))
    }

    fn start(&self) -> Result<Option<Timestamp>> {
        Ok(self.start_second.map(Timestamp::from_second).transpose()?)
    }
}

fn run(cluster: &Cluster, args: Arguments) -> Result<()> {
    let (name, options) = Options::parse(args)?;
    let (hdfs, output) = (cluster.hdfs(), format!("{}/output", options.base));
    let start = options.start()?.unwrap_or_else(Timestamp::now);
    let mut job = tally::job(plan(), options.maps, &output)?
        .reducers(options.reducers)
        .property("mapreduce.map.maxattempts", 1)
        .property(OPTIONS, serde_json::to_string(&options)?);
    if let Some(bytes) = options.checksum_bytes {
        job = job.property(CHECKSUM_BYTES, bytes);
    }
    if options.operation == Operation::CreateWrite {
        hdfs.delete(&format!("{}/data", options.base))?;
    }
    hdfs.delete(&output)?;
    cluster.run(job)?;
    let lines = report(&name, &options, start, &Tally::read(cluster, &output)?)?;
    tally::report("INFO hdfs.NNBench", &lines, RESULTS_FILE)
}

fn report(name: &str, options: &Options, start: Timestamp, tally: &Tally) -> Result<Vec<String>> {
    let line = |label: &str, value: &dyn ToString| format!("{label:>38}: {}", value.to_string());
    let figure = |label, name| anyhow::Ok(line(label, &tally.get::<u64>(name)?));
    let time = |at: Timestamp| at.to_zoned(TimeZone::system()).strftime("%F %T,%3f").to_string();
    let or_default =
        |bytes: Option<u64>| bytes.map_or("default".to_owned(), |bytes| bytes.to_string());

    let done: f64 = tally.get("l:successfulFileOps")?;
    let span =
        tally.get::<f64>("max:mapEndTimeTPmS")? - tally.get::<f64>("min:mapStartTimeTPmS")?;
    let mean =
        |label: String, name| anyhow::Ok(line(&label, &java_float(tally.get::<f64>(name)? / done)));
    // Creating and closing count as a transaction each.
    let (whole, exec, steps, transactions): (_, _, &[&str], _) = match options.operation {
        Operation::CreateWrite => ("Create/Write/Close", "exec", &["Create/Write", "Close"], 2.0),
        Operation::OpenRead if options.reads_after_open => {
            ("Open/Read", "Exec", &["Open", "Read"], 1.0)
        }
        Operation::OpenRead => ("Open/Read", "Exec", &["Open"], 1.0),
        Operation::Rename => ("Rename", "Exec", &["Rename"], 1.0),
        Operation::Delete => ("Delete", "Exec", &["Delete"], 1.0),
    };
    let rate = (transactions * done * 1000.0 / span.max(1.0)) as u64;

    let mut lines = vec![
        "-------------- NNBench -------------- : ".to_owned(),
        line("Version", &"NameNode Benchmark 0.4"),
        line("Date & time", &time(Timestamp::now())),
        String::new(),
        line("Test Operation", &name),
        line("Start time", &time(start)),
        line("Maps to run", &options.maps),
        line("Reduces to run", &options.reducers),
        line("Block Size (bytes)", &or_default(options.block_bytes)),
        line("Bytes to write", &options.file_bytes),
        line("Bytes per checksum", &or_default(options.checksum_bytes.map(u64::from))),
        line("Number of files", &options.files),
        line("Replication factor", &options.replication),
        figure("Successful file operations", "l:successfulFileOps")?,
        String::new(),
        figure("# maps that missed the barrier", "l:latemaps")?,
        figure("# exceptions", "l:numOfExceptions")?,
        String::new(),
        line(&format!("TPS: {whole}"), &rate),
        mean(format!("Avg {exec} time (ms): {whole}"), "l:totalTimeTPmS")?,
    ];
    for (step, name) in steps.iter().zip(["l:totalTimeAL1", "l:totalTimeAL2"]) {
        lines.push(mean(format!("Avg Lat (ms): {step}"), name)?);
    }
    lines.extend([
        String::new(),
        figure("RAW DATA: AL Total #1", "l:totalTimeAL1")?,
        figure("RAW DATA: AL Total #2", "l:totalTimeAL2")?,
        figure("RAW DATA: TPS Total (ms)", "l:totalTimeTPmS")?,
        line("RAW DATA: Longest Map Time (ms)", &java_float(span)),
        figure("RAW DATA: Late maps", "l:latemaps")?,
        figure("RAW DATA: # of exceptions", "l:numOfExceptions")?,
        String::new(),
    ]);
    Ok(lines)
}

struct Load {
    options: Options,
    contents: Vec<u8>,
}

impl Load {
    /// Returns false if the start has already passed.
    fn wait_for_start(&self, task: &Task<'_>) -> Result<bool> {
        let Some(start) = self.options.start()? else { return Ok(true) };
        let is_in_time = Timestamp::now() <= start;
        while let Ok(left) = Duration::try_from(start.duration_since(Timestamp::now())) {
            std::thread::sleep(left.min(WAITING_PULSE));
            task.keep_alive();
        }
        Ok(is_in_time)
    }

    /// Returns how long the operation's two steps took.
    async fn operate(&self, fs: &FileSystem, path: &Path, renamed: &Path) -> Result<[Duration; 2]> {
        let Options { replication, block_bytes, reads_after_open, .. } = self.options;
        let started = Instant::now();
        let first_step = match self.options.operation {
            Operation::CreateWrite => {
                let (replication, block_size) = (Some(replication), block_bytes);
                let options = CreateOptions {
                    overwrite: true,
                    replication,
                    block_size,
                    ..Default::default()
                };
                let mut file = fs.create(path, &options).await?;
                file.write(&self.contents).await?;
                let created = started.elapsed();
                file.close().await?;
                created
            }
            Operation::OpenRead => {
                let file = fs.open(path).await?;
                let opened = started.elapsed();
                if reads_after_open {
                    let found = file.read_at(0, self.contents.len()).await?;
                    ensure!(found == self.contents, "{path} is not as written");
                }
                opened
            }
            Operation::Rename => {
                fs.rename2(path, renamed, false).await?;
                started.elapsed()
            }
            Operation::Delete => {
                ensure!(fs.delete(path, false).await?, "{path} does not exist");
                started.elapsed()
            }
        };
        Ok([first_step, started.elapsed() - first_step])
    }
}

impl Mapper for Load {
    type Key = String;
    type Value = f64;

    fn setup(task: &Task<'_>) -> Result<Self> {
        let options: Options = serde_json::from_str(&task.parse::<String>(OPTIONS)?)?;
        Ok(Self { contents: vec![0; options.file_bytes], options })
    }

    fn map(&mut self, map: Record<'_>, output: &mut Output<'_, String, f64>) -> Result<()> {
        let (task, map) = (output.task(), map.key::<u64>()?);
        let (hdfs, folder) = (task.hdfs()?, Path::new(&self.options.base)?.join("data"));
        let path = |mark: &str, file: u64| folder.join(&format!("file_{map}_{mark}{file}"));
        let deletes_renamed = self.options.operation == Operation::Delete
            && hdfs.runtime.block_on(hdfs.fs.exists(&path("r_", 0)))?;
        let mark = if deletes_renamed { "r_" } else { "" };
        let is_late = !self.wait_for_start(task)?;

        let (start, started) = (Timestamp::now(), Instant::now());
        let (mut steps, mut exceptions) = ([Duration::ZERO; 2], 0);
        for file in 0..self.options.files {
            match hdfs.runtime.block_on(self.operate(hdfs.fs, &path(mark, file), &path("r_", file)))
            {
                Ok([first, second]) => steps = [steps[0] + first, steps[1] + second],
                Err(error) => {
                    exceptions += 1;
                    if exceptions == MAX_EXCEPTIONS.min(self.options.files) {
                        return Err(error.context(format!("{exceptions} operations failed")));
                    }
                    tracing::warn!("{error:#}");
                }
            }
            task.keep_alive();
        }
        let (start, elapsed) = (start.as_millisecond() as f64, millis(started.elapsed()));
        let figures = [
            ("l:totalTimeAL1", millis(steps[0])),
            ("l:totalTimeAL2", millis(steps[1])),
            ("l:totalTimeTPmS", elapsed),
            ("l:successfulFileOps", (self.options.files - exceptions) as f64),
            ("l:numOfExceptions", exceptions as f64),
            ("l:latemaps", f64::from(u8::from(is_late))),
            ("min:mapStartTimeTPmS", start),
            ("max:mapEndTimeTPmS", start + elapsed),
        ];
        figures.into_iter().try_for_each(|(name, figure)| output.emit(name, figure))
    }
}
