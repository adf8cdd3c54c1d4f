//! Running a step's command, with the step's settings and tag.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use howdah_config::{CONF_DIR_VARIABLE, Configuration};
use howdah_operator::step::{Orders, PASSWORD_VARIABLE};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, Command};

const TAGS: &str = "mapreduce.job.tags";
const SPARK_OPTIONS: &str = "SPARK_SUBMIT_OPTS";
const LAST_WORDS_BYTES: usize = 1500;
/// A process that the command left behind may hold stderr open.
const STDERR_LINGER: Duration = Duration::from_secs(1);

/// Returns the exit code and the last lines of stderr.
pub async fn run(conf: &Configuration, orders: &Orders) -> Result<(u8, String)> {
    let site = write_site(conf, orders).context("cannot write the step's configuration")?;
    let (program, arguments) = orders.command.split_first().context("the step has no command")?;
    let spark_options = std::env::var(SPARK_OPTIONS).unwrap_or_default();
    let mut child = Command::new(program)
        .args(arguments)
        .env_remove(PASSWORD_VARIABLE)
        .envs(&orders.variables)
        .env(CONF_DIR_VARIABLE, site.path())
        .env(SPARK_OPTIONS, format!("{spark_options} -Dspark.yarn.tags={}", orders.tag))
        .stderr(Stdio::piped())
        // So that it submits nothing more once the step is stopped.
        .kill_on_drop(true)
        .spawn()
        .with_context(|| {
            format!("cannot run {program}; a jar needs the Java image, and Spark its own")
        })?;
    let (stderr, mut tail) = (child.stderr.take().expect("it was piped"), Vec::new());
    let status = {
        let mut copying = std::pin::pin!(copy_keeping_tail(stderr, &mut tail));
        tokio::select! {
            () = &mut copying => child.wait().await?,
            status = child.wait() => {
                _ = tokio::time::timeout(STDERR_LINGER, copying).await;
                status?
            }
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    let code = code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX);
    Ok((code, String::from_utf8_lossy(&tail).into_owned()))
}

fn write_site(conf: &Configuration, orders: &Orders) -> Result<TempDir> {
    let mut conf = conf.clone();
    for (key, value) in &orders.settings {
        conf.set(key, value);
    }
    conf.set(TAGS, [conf.list(TAGS), vec![orders.tag.clone()]].concat().join(","));
    let folder = tempfile::tempdir()?;
    for (name, xml) in conf.to_site_files() {
        std::fs::write(folder.path().join(name), xml)?;
    }
    Ok(folder)
}

async fn copy_keeping_tail(mut stderr: ChildStderr, tail: &mut Vec<u8>) {
    let (mut buffer, mut log) = ([0; 8192], tokio::io::stderr());
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend_from_slice(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
        // A log that cannot be written must not block the command.
        _ = log.write_all(&buffer[..count]).await;
        _ = log.flush().await;
    }
}
