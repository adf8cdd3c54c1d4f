//! Applications, with the progress, tasks and counters of those that are MapReduce jobs.

use axum::Json;
use axum::extract::{Path, Query};
use howdah_hdfs_client::ErrorKind;
use howdah_host::{Clock, SystemClock};
use howdah_job::{Jobs, MAPREDUCE};
use howdah_job_history::{Attempt, AttemptId, Counters, Job, State as JobState, Task};
use howdah_yarn_client::Error as YarnError;
use howdah_yarn_client::wire::{ApplicationId, Report, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::queues::resources;
use super::{Reply, application};
use crate::failure::{Failure, Result};
use crate::visitor::Visitor;

const MAX_LISTED: usize = 200;
const MAX_ATTEMPTS: usize = 20_000;
const MAX_DIAGNOSTICS_BYTES: usize = 2 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Part of a name, an id, a user or a queue, in any case.
    text: String,
    /// `active`, or the name of a state. Empty means any.
    state: String,
}

impl Search {
    fn finds(&self, report: &Report) -> bool {
        let has_state = match &*self.state {
            "" => true,
            "active" => !report.state().is_final(),
            name => name == state_name(report.state()),
        };
        let (id, text) = (report.attempt.application, self.text.to_lowercase());
        let fields = [&report.name, &report.user, &report.queue, &id.to_string(), &id.job_id()];
        has_state && fields.iter().any(|field| field.to_lowercase().contains(&text))
    }
}

pub async fn list(visitor: Visitor, Query(search): Query<Search>) -> Reply {
    let mut reports = visitor.jobs()?.fleet.applications().await?;
    reports.retain(|report| search.finds(report));
    // Stable, so the newest stay first among the unfinished, and among the rest.
    reports.sort_by_key(|report| report.state().is_final());
    let jobs = Vec::from_iter(reports.iter().take(MAX_LISTED).map(summary));
    Ok(Json(json!({"jobs": jobs, "total": reports.len(), "nowMs": SystemClock.wall_millis()})))
}

pub async fn show(visitor: Visitor, Path(id): Path<String>) -> Reply {
    let (id, jobs) = (application(&id)?, visitor.jobs()?);
    let _turn = visitor.turn().await?;
    let (report, job) = match jobs.report(id).await? {
        Some(report) => {
            let job = describe(&jobs, report.clone()).await;
            (report, job)
        }
        None => recorded(&jobs, id).await.map(|job| (recalled(id, &job), Ok(job)))?,
    };
    // What the ResourceManager says stands even if the master or the record fails us.
    let fault = job.as_ref().err().map(|failure| failure.message.clone());
    let job = job.unwrap_or_default();
    let attempts = job
        .tasks
        .iter()
        .flat_map(|task| task.attempts.iter().map(move |attempt| attempt_json(id, task, attempt)));
    Ok(Json(json!({
        "job": summary(&report),
        "diagnostics": report.diagnostics,
        "mapProgress": job.map_progress,
        "reduceProgress": job.reduce_progress,
        "counters": counters(&job.counters),
        "attempts": Vec::from_iter(attempts.take(MAX_ATTEMPTS)),
        "attemptCount": job.tasks.iter().map(|task| task.attempts.len()).sum::<usize>(),
        "fault": fault,
        "nowMs": SystemClock.wall_millis(),
    })))
}

pub async fn kill(visitor: Visitor, Path(id): Path<String>) -> Reply {
    let (id, jobs) = (application(&id)?, visitor.jobs()?);
    jobs.client.kill(id).await?;
    let turn = visitor.turn().await?;
    // In a task of its own, so that closing the page does not leave it half done.
    let winding_up = tokio::spawn(async move {
        let _turn = turn;
        jobs.wind_up(id).await
    });
    // Whoever may kill another user's job need have no right to its files.
    let fault = winding_up.await?.err().map(|error| format!("{error:#}"));
    Ok(Json(json!({"fault": fault})))
}

async fn describe(jobs: &Jobs, mut report: Report) -> Result<Job> {
    if report.kind != MAPREDUCE {
        return Ok(Job::default());
    }
    let is_running = report.state() == State::Running;
    if is_running && howdah_mapreduce::live_job(&report).is_none() {
        pin_master(jobs, &mut report).await?;
    }
    let mut job = jobs.describe(&report).await?;
    if is_running {
        job.tasks = match howdah_mapreduce::live_tasks(&jobs.fs, &report).await {
            Err(error) if is_denied(&error) => Vec::new(),
            tasks => tasks?,
        };
    }
    Ok(job)
}

/// A master names its own host. We call only the node that it runs on, or a job could aim a
/// NameNode at any address.
async fn pin_master(jobs: &Jobs, report: &mut Report) -> Result<()> {
    let Some(mut address) = report.master_address.take().filter(|it| it.rpc_port > 0) else {
        return Ok(());
    };
    let containers = match jobs.fleet.containers(report.attempt.application).await {
        Err(YarnError::Denied(_)) => return Ok(()),
        containers => containers?,
    };
    if let Some(master) = containers.into_iter().find(|status| status.container.is_master()) {
        address.host = master.node.ip;
        report.master_address = Some(address);
    }
    Ok(())
}

fn is_denied(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(howdah_hdfs_client::Error::kind) == Some(ErrorKind::PermissionDenied)
}

pub async fn recorded(jobs: &Jobs, id: ApplicationId) -> Result<Job> {
    let unknown =
        || Failure::not_found(format!("{id} is unknown, and has no record that you may read"));
    jobs.history.load(id, None).await?.ok_or_else(unknown)
}

/// The report of a job that the ResourceManager has forgotten.
pub fn recalled(id: ApplicationId, job: &Job) -> Report {
    let state = match job.state {
        JobState::Succeeded => State::Succeeded,
        JobState::Killed => State::Killed,
        JobState::Failed | JobState::Running => State::Failed,
    };
    Report {
        attempt: id.attempt(1),
        user: job.user.clone(),
        name: job.name.clone(),
        kind: MAPREDUCE.into(),
        queue: job.queue.clone(),
        state: state.into(),
        progress: job.map_progress,
        diagnostics: job.diagnostics.clone(),
        submitted_ms: job.submitted_ms,
        ended_ms: Some(job.ended_ms),
        ..Report::default()
    }
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Accepted => "waiting",
        State::Running => "running",
        State::Succeeded => "succeeded",
        State::Failed => "failed",
        State::Killed => "killed",
    }
}

fn summary(report: &Report) -> Value {
    json!({
        "id": report.attempt.application.to_string(),
        "name": report.name,
        "user": report.user,
        "queue": report.queue,
        "kind": report.kind,
        "state": state_name(report.state()),
        "progress": report.progress,
        "priority": report.priority,
        "submittedMs": report.submitted_ms,
        "endedMs": report.ended_ms,
        "containers": report.usage.containers,
        "holds": resources(report.usage.resources),
    })
}

fn attempt_json(job: ApplicationId, task: &Task, attempt: &Attempt) -> Value {
    let diagnostics = &attempt.diagnostics;
    json!({
        "id": AttemptId { task: task.id, number: attempt.number }.name(job),
        "kind": task.id.kind.to_string(),
        "state": attempt.state.to_string().to_lowercase(),
        "host": attempt.host,
        "startedMs": attempt.started_ms,
        "endedMs": attempt.ended_ms,
        "diagnostics": diagnostics[..diagnostics.floor_char_boundary(MAX_DIAGNOSTICS_BYTES)],
    })
}

/// Values are text, since JavaScript's numbers would round a large one.
fn counters(counters: &Counters) -> Vec<Value> {
    let groups = counters.0.iter().map(|group| {
        let rows = group.counters.iter().map(|(label, value)| (&label.title, value.to_string()));
        json!({"title": group.label.title, "counters": Vec::from_iter(rows)})
    });
    groups.collect()
}
