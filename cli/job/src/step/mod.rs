//! One attempt at a step of a `HadoopJob`: wait for its input, run its command, and report.
//!
//! Whatever the command submits carries the step's tag. By that it is followed, and it is killed
//! when the attempt is stopped or fails, and before the next attempt begins.

mod applications;
mod command;
mod reporting;

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use howdah_config::Configuration;
use howdah_hdfs_client::{ErrorKind, FileSystem, Path};
use howdah_operator::step::{Orders, Report};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep, timeout};

use self::applications::Applications;
use crate::jobs::Jobs;

const INPUT_PERIOD: Duration = Duration::from_secs(2);
/// Kubernetes gives a pod 30 seconds to stop, which must cover both of these.
const COMMAND_GRACE: Duration = Duration::from_secs(5);
const FAREWELL: Duration = Duration::from_secs(20);
const STOPPED: u8 = 143;

/// Exits as the command did.
pub async fn step(conf: Configuration, orders: &std::path::Path) -> Result<ExitCode> {
    let json =
        std::fs::read(orders).with_context(|| format!("cannot read {}", orders.display()))?;
    let orders: Orders = serde_json::from_slice(&json).context("cannot understand the step")?;
    let report = Mutex::default();
    let outcome = tokio::select! {
        outcome = attempt(conf, &orders, &report) => outcome,
        error = reporting::serve(&orders.report_address, &report) => error.map(|never| match never {}),
    };
    let mut report = report.into_inner();
    if let Err(error) = &outcome {
        report.last_words = format!("{error:#}");
    }
    // The exit code matters more than this.
    if let Err(error) = std::fs::write(&orders.last_report_file, report.encode()) {
        eprintln!("howdah: cannot write {}: {error}", orders.last_report_file.display());
    }
    outcome.map(ExitCode::from)
}

async fn attempt(conf: Configuration, orders: &Orders, report: &Mutex<Report>) -> Result<u8> {
    let mut stop = pin!(howdah_telemetry::shutdown_signal());
    let jobs = Jobs::new(conf)?;
    let mut applications = Applications::new(&jobs, &orders.tag);
    let preparing = async {
        applications.disown_earlier_attempts().await?;
        await_input(&jobs.fs, orders, report).await?;
        for (source, target) in &orders.downloads {
            download(&jobs.fs, source, target)
                .await
                .with_context(|| format!("cannot fetch {source}"))?;
        }
        anyhow::Ok(())
    };
    let is_prepared = tokio::select! {
        biased;
        () = &mut stop => false,
        outcome = preparing => outcome.map(|()| true)?,
    };
    let mut exit = None;
    if is_prepared {
        let mut running = pin!(command::run(&jobs.conf, orders));
        tokio::select! {
            biased;
            // The pod's init has signalled the command too. Only a job's own client can take back a
            // submission that is under way, or remove the files of a job that has no master yet.
            () = stop => drop(timeout(COMMAND_GRACE, &mut running).await),
            outcome = &mut running => exit = Some(outcome?),
            never = applications.keep_describing(report) => match never {},
        }
    }
    let (code, last_words) = exit.unwrap_or_else(|| (STOPPED, "it was told to stop".into()));
    let farewell = async {
        if code != 0 {
            report.lock().last_words = last_words;
            applications.kill_all().await?;
        }
        applications.describe(report).await
    };
    if let Err(error) = timeout(FAREWELL, farewell).await.context("it took too long").flatten() {
        eprintln!("howdah: cannot settle the step's applications: {error:#}");
    }
    Ok(code)
}

async fn await_input(fs: &FileSystem, orders: &Orders, report: &Mutex<Report>) -> Result<()> {
    let start = Instant::now();
    for pattern in &orders.wait_for {
        while !has_arrived(fs, pattern).await? {
            if let Some(limit) =
                orders.wait_seconds.filter(|&limit| start.elapsed().as_secs() >= limit)
            {
                bail!("{pattern} did not appear within {limit} seconds");
            }
            if report.lock().waiting_for.replace(pattern.clone()).as_ref() != Some(pattern) {
                eprintln!("howdah: waiting for {pattern}");
            }
            sleep(INPUT_PERIOD).await;
        }
    }
    report.lock().waiting_for = None;
    Ok(())
}

/// A wait may last for days, so it outlasts an outage of HDFS.
async fn has_arrived(fs: &FileSystem, pattern: &str) -> Result<bool> {
    match fs.glob(&Path::new(pattern)?).await {
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            eprintln!("howdah: cannot look for {pattern}: {error}");
            Ok(false)
        }
        matches => Ok(!matches?.is_empty()),
    }
}

async fn download(fs: &FileSystem, source: &str, target: &std::path::Path) -> Result<()> {
    let mut reader = fs.open(&Path::new(source)?).await?;
    let mut file = tokio::fs::File::create(target).await?;
    while let Some(chunk) = reader.next_chunk().await? {
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}
