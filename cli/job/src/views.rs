//! What `howdah job` prints. Scripts parse the list and the status, so those follow Hadoop's layout.

use std::fmt::Display;

use howdah_job_history::{Attempt, AttemptId, Job, Kind, State, Task};
use howdah_yarn_client::wire::{self, ApplicationId, Report};
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn list(reports: &[Report]) -> String {
    const COLUMNS: [(&str, usize); 13] = [
        ("JobId", 23),
        ("JobName", 40),
        ("State", 10),
        ("StartTime", 14),
        ("UserName", 12),
        ("Queue", 12),
        ("Priority", 10),
        ("UsedContainers", 15),
        ("RsvdContainers", 15),
        ("UsedMem", 8),
        ("RsvdMem", 8),
        ("NeededMem", 10),
        ("AM info", 10),
    ];
    let row = |cells: [&dyn Display; 13]| {
        let padded = COLUMNS
            .iter()
            .zip(cells)
            .map(|(&(_, width), cell)| format!("{:>width$}", cell.to_string()));
        padded.collect::<Vec<_>>().join("\t")
    };
    let mut lines = vec![
        format!("Total jobs:{}", reports.len()),
        row(COLUMNS.each_ref().map(|(title, _)| title as _)),
    ];
    lines.extend(reports.iter().map(|report| {
        let state = match report.state() {
            wire::State::Accepted => "PREP".into(),
            state => state.to_string(),
        };
        let memory = format!("{}M", report.usage.resources.memory_mb);
        let master = report.master_node.as_ref().map(ToString::to_string).unwrap_or_default();
        row([
            &report.attempt.application.job_id(),
            &format!("{:.40}", report.name),
            &state,
            &report.submitted_ms,
            &report.user,
            &report.queue,
            &report.priority,
            &report.usage.containers,
            &"N/A",
            &memory,
            &"N/A",
            &"N/A",
            &master,
        ])
    }));
    text(lines)
}

pub fn status(id: ApplicationId, job: &Job) -> String {
    let mut lines = vec![String::new(), format!("Job: {}", id.job_id())];
    if !job.tasks.is_empty() {
        lines.extend(
            Kind::BOTH.map(|kind| format!("Number of {kind}s: {}", tasks(job, kind).count())),
        );
    }
    lines.extend([
        format!("map() completion: {:?}", job.map_progress),
        format!("reduce() completion: {:?}", job.reduce_progress),
        format!("Job state: {}", job.state),
        format!(
            "reason for failure: {}",
            if job.state == State::Running { "" } else { &job.diagnostics }
        ),
        job.counters.to_string(),
    ]);
    text(lines)
}

/// Lists every attempt if `all`, and otherwise those that failed.
pub fn history(id: ApplicationId, job: &Job, all: bool) -> String {
    let mut lines = vec![
        format!("Hadoop job: {}", id.job_id()),
        format!("User: {}", job.user),
        format!("JobName: {}", job.name),
        format!("Queue: {}", job.queue),
        format!("Submitted At: {}", time(job.submitted_ms)),
        format!("Launched At: {}", time(job.started_ms)),
        format!("Finished At: {}", time(job.ended_ms)),
        format!("Status: {}", job.state),
    ];
    lines
        .extend((!job.diagnostics.is_empty()).then(|| format!("Diagnostics: {}", job.diagnostics)));
    lines.extend([
        job.counters.to_string(),
        "\nKind\tTasks\tSuccessful\tFailed\tKilled (attempts)".into(),
    ]);
    lines.extend(Kind::BOTH.map(|kind| {
        let attempts = || tasks(job, kind).flat_map(|task| &task.attempts);
        let [succeeded, failed, killed] = [State::Succeeded, State::Failed, State::Killed]
            .map(|state| attempts().filter(|attempt| attempt.state == state).count());
        format!("{kind}\t{}\t{succeeded}\t{failed}\t{killed}", tasks(job, kind).count())
    }));
    let mut shown = job.completions();
    shown.retain(|(_, attempt)| all || attempt.state == State::Failed);
    lines.extend((!shown.is_empty()).then(|| "\nAttempt\tState\tStarted\tMillis\tHost".into()));
    for (task, attempt) in shown {
        let Attempt { state, host, started_ms, ended_ms, diagnostics, .. } = attempt;
        let (name, millis) =
            (attempt_name(id, task, attempt), ended_ms.saturating_sub(*started_ms));
        lines.push(format!("{name}\t{state}\t{}\t{millis}\t{host}", time(*started_ms)));
        lines.extend(diagnostics.lines().map(|line| format!("\t{line}")));
    }
    text(lines)
}

pub fn events(id: ApplicationId, job: &Job, from: usize, count: usize) -> String {
    let events = Vec::from_iter(job.completions().into_iter().skip(from).take(count));
    let mut lines = vec![
        format!("Task completion events for {}", id.job_id()),
        format!("Number of events (from {from}) are: {}", events.len()),
    ];
    lines.extend(events.into_iter().map(|(task, attempt)| {
        format!("{} {} {}", attempt.state, attempt_name(id, task, attempt), attempt.host)
    }));
    text(lines)
}

pub fn attempt_ids(id: ApplicationId, job: &Job, kind: Kind, state: State) -> String {
    let mut attempts = job.completions();
    attempts.retain(|(task, attempt)| task.id.kind == kind && attempt.state == state);
    text(attempts.into_iter().map(|(task, attempt)| attempt_name(id, task, attempt)))
}

fn tasks(job: &Job, kind: Kind) -> impl Iterator<Item = &Task> {
    job.tasks.iter().filter(move |task| task.id.kind == kind)
}

fn attempt_name(id: ApplicationId, task: &Task, attempt: &Attempt) -> String {
    AttemptId { task: task.id, number: attempt.number }.name(id)
}

fn time(millis: u64) -> String {
    match Timestamp::from_millisecond(millis.cast_signed()) {
        Ok(time) if millis > 0 => time.to_zoned(TimeZone::system()).strftime("%F %T").to_string(),
        _ => "unknown".into(),
    }
}

fn text(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}
