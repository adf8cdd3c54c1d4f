//! Printing a job's progress, failures and counters as Hadoop does.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::Duration;

use howdah_yarn_client::Watch;
use howdah_yarn_client::wire::{ApplicationId, Report, State};

use super::log;
use crate::counters::Counters;
use crate::encoding;
use crate::ids::AttemptId;
use crate::status::Status;

/// How long a job may wait to start before the user is told why.
const QUIET_WAIT: Duration = Duration::from_secs(3);

pub fn say(message: impl Display) {
    log("INFO mapreduce.Job", message);
}

pub struct Monitor {
    watch: Watch,
    id: ApplicationId,
    master_number: u32,
    percents: Option<(u8, u8)>,
    shown_failures: HashSet<AttemptId>,
}

impl Monitor {
    pub fn start(watch: Watch, id: ApplicationId) -> Self {
        say(format!("Running job: {}", id.job_id()));
        Self { watch, id, master_number: 1, percents: None, shown_failures: HashSet::new() }
    }

    /// Prints each change, and returns the final report. Cancelling this loses nothing.
    pub async fn follow(&mut self) -> howdah_yarn_client::Result<Report> {
        let mut waiting_because = None;
        loop {
            tokio::select! {
                report = self.watch.next() => {
                    let report = report?;
                    if report.state().is_final() {
                        return Ok(report);
                    }
                    if report.state() == State::Running {
                        self.show(&report);
                    }
                    waiting_because = Some(report.diagnostics).filter(|reason| !reason.is_empty());
                }
                () = tokio::time::sleep(QUIET_WAIT), if waiting_because.is_some() => {
                    say(waiting_because.take().unwrap_or_default());
                }
            }
        }
    }

    pub fn finish(mut self, report: &Report) -> Counters {
        let (status, job) = (self.show(report), self.id.job_id());
        match report.state() {
            State::Succeeded => say(format!("Job {job} completed successfully")),
            state => {
                say(format!("Job {job} failed with state {state} due to: {}", report.diagnostics))
            }
        }
        say(&status.counters);
        status.counters
    }

    fn show(&mut self, report: &Report) -> Status {
        if report.attempt.number > self.master_number {
            self.master_number = report.attempt.number;
            say(format!("The job's master was lost; attempt {} takes over", self.master_number));
        }
        let status = self.status(report);
        for failure in &status.failures {
            if self.shown_failures.insert(failure.attempt) {
                say(format!(
                    "Task Id : {}, Status : FAILED\n{}",
                    failure.attempt.name(self.id),
                    failure.diagnostics
                ));
            }
        }
        let (maps, reduces) = (status.tasks.map.percent(), status.tasks.reduce.percent());
        if self.percents.replace((maps, reduces)) != Some((maps, reduces)) {
            say(format!(" map {maps}% reduce {reduces}%"));
        }
        status
    }

    fn status(&self, report: &Report) -> Status {
        if report.status.is_empty() {
            return Status::default();
        }
        encoding::decode(&report.status).unwrap_or_else(|error| {
            log(
                "WARN mapreduce.Job",
                format!("cannot read the status of {}: {error}", self.id.job_id()),
            );
            Status::default()
        })
    }
}
