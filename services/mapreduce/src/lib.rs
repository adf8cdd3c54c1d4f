//! Native MapReduce, as a YARN application.
//!
//! A job passes through three kinds of process:
//!
//! - `client` checks the job, cuts its input into splits, submits it and prints its progress.
//! - `master` runs in a container. Its `plan` makes every decision: where tasks run, and what to
//!   do when they or their nodes fail.
//! - `task` is the worker, a long-lived container that runs one map or reduce attempt after another.
//!
//! They share `job` (what to do), `protocol` and `link` (between master and workers) and `staging` (the job's
//! folder in HDFS, and the one rename that publishes its output). `programs` holds what jobs
//! compute, `io` reads and writes their records, `engine` sorts and merges them, and `keys` says how.
//! `storage` makes HDFS and S3 look alike.
//!
//! [`api`] is for writing jobs in Rust, and `examples` are the jobs that come built in.

pub mod api;
mod client;
mod counters;
mod encoding;
mod engine;
mod examples;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod ids;
mod io;
mod job;
mod keys;
mod link;
mod master;
mod programs;
mod progress;
mod protocol;
#[cfg(test)]
mod samples;
mod settings;
mod staging;
mod status;
mod storage;
mod task;
#[cfg(test)]
mod testing;
pub mod tool;

use std::process::ExitCode;

use anyhow::{Result, bail};
use howdah_config::Configuration;
use howdah_yarn_client::Container;

pub use client::{example, streaming};
pub use history::{live_job, live_tasks, wind_up};

/// Runs `howdah mapreduce-container ARGS...`, the command of a job's master and workers.
pub async fn container(args: Vec<String>) -> ExitCode {
    match run_container(&args).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run_container(args: &[String]) -> Result<()> {
    let (container, conf) = (Container::from_environment()?, Configuration::from_environment()?);
    match args {
        [role, output] if role == "master" => master::run(container, conf, output).await,
        [role, master] if role == "worker" => task::serve(container, conf, master.parse()?).await,
        _ => bail!("expected `master OUTPUT` or `worker ADDRESS`"),
    }
}
