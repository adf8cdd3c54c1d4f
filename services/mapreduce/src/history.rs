//! A native job in the form that all of the cluster's jobs are shown and kept in.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;
use howdah_job_history::{Attempt, History, Job, State, Task};
use howdah_yarn_client::wire::{self, ApplicationId, Report};

use crate::encoding;
use crate::job::JobFile;
use crate::settings::{JOB_NAME, QUEUE, USER};
use crate::staging::Staging;
use crate::status::{Account, AttemptRecord, Status};

/// The progress and counters in `report`, or `None` if no native master has sent any.
pub fn live_job(report: &Report) -> Option<Job> {
    encoding::decode(&report.status).ok().as_ref().map(outline)
}

/// The tasks that the masters of a running job have noted so far. Only the job's user may read them.
pub async fn live_tasks(fs: &FileSystem, report: &Report) -> Result<Vec<Task>> {
    let Ok(status) = encoding::decode::<Status>(&report.status) else { return Ok(Vec::new()) };
    let staging = Staging::new(fs.clone(), report.attempt.application, &status.output)?;
    Ok(tasks(&staging.read_journals().await?, State::Running))
}

/// Does what a master leaves undone when its job is killed: keeps the job's record and deletes its
/// temporary folder. For any other `report` it does nothing.
pub async fn wind_up(conf: &Configuration, fs: &FileSystem, report: &Report) -> Result<()> {
    let is_orphan = report.state().is_final() && !report.ended_by_master;
    let status = encoding::decode::<Status>(&report.status).ok().filter(|_| is_orphan);
    let Some(status) = status else { return Ok(()) };
    let staging = Staging::new(fs.clone(), report.attempt.application, &status.output)?;
    // If the job had committed, the folder is how its client finds that out.
    if settle(conf, &staging, report).await?.is_none() {
        staging.remove().await?;
    }
    Ok(())
}

/// For a job that has ended without its master. Returns its final status if it had committed.
pub(crate) async fn settle(
    conf: &Configuration,
    staging: &Staging,
    report: &Report,
) -> Result<Option<Status>> {
    let committed = staging.settle().await?;
    if committed.is_some() {
        staging.publish().await?;
    }
    let keeping = async {
        let file = staging.read_job().await?;
        let record = match &committed {
            Some(account) => record(&file, account, State::Succeeded, ""),
            None => {
                let status = encoding::decode(&report.status).unwrap_or_default();
                let account = Account { status, attempts: staging.read_journals().await? };
                let is_killed = report.state() == wire::State::Killed;
                let state = if is_killed { State::Killed } else { State::Failed };
                record(&file, &account, state, &report.diagnostics)
            }
        };
        let job_conf = file.job.configuration(conf.clone());
        save(staging.file_system(), &job_conf, report.attempt.application, &record).await;
        anyhow::Ok(())
    };
    if let Err(error) = keeping.await {
        tracing::debug!("someone else has wound the job up: {error:#}");
    }
    Ok(committed.map(|account| account.status))
}

/// The output is what counts, so a job does not fail for want of a record.
pub(crate) async fn save(fs: &FileSystem, conf: &Configuration, id: ApplicationId, record: &Job) {
    if let Err(error) = History::new(fs.clone(), conf).save(id, record).await {
        tracing::warn!("the job leaves no record: {error:#}");
    }
}

/// The record of a job that ends at this moment.
pub(crate) fn record(file: &JobFile, account: &Account, state: State, diagnostics: &str) -> Job {
    let property = |key: &str| file.job.properties.get(key).cloned().unwrap_or_default();
    let first_start = account.attempts.iter().map(|attempt| attempt.started_ms).min();
    Job {
        name: property(JOB_NAME),
        user: property(USER),
        queue: property(QUEUE),
        state,
        diagnostics: diagnostics.to_owned(),
        submitted_ms: file.submitted_ms,
        started_ms: first_start.unwrap_or_default(),
        ended_ms: now().as_millis() as u64,
        tasks: tasks(&account.attempts, State::Killed),
        ..outline(&account.status)
    }
}

fn outline(status: &Status) -> Job {
    Job {
        map_progress: status.tasks.map.progress,
        reduce_progress: status.tasks.reduce.progress,
        counters: status.counters.labelled(),
        ..Job::default()
    }
}

/// An attempt that nobody saw end gets the state `unfinished`.
fn tasks(records: &[AttemptRecord], unfinished: State) -> Vec<Task> {
    let by_task = records.chunk_by(|left, right| left.id.task == right.id.task);
    by_task.map(|records| task(records, unfinished)).collect()
}

/// There is at least one attempt.
fn task(records: &[AttemptRecord], unfinished: State) -> Task {
    let attempt = |record: &AttemptRecord| Attempt {
        number: record.id.number,
        state: if record.state == State::Running { unfinished } else { record.state },
        host: record.node.host.clone(),
        started_ms: record.started_ms,
        ended_ms: record.ended_ms,
        diagnostics: record.diagnostics.clone(),
    };
    let attempts: Vec<_> = records.iter().map(attempt).collect();
    let finished = records.iter().rfind(|record| record.files.is_some());
    let last_state = attempts.last().map_or(State::Killed, |attempt| attempt.state);
    Task {
        id: records[0].id.task,
        state: if finished.is_some() { State::Succeeded } else { last_state },
        counters: finished.map(|record| record.counters.labelled()).unwrap_or_default(),
        attempts,
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
