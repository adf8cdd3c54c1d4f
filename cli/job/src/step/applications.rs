//! The YARN applications that carry a step's tag.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use howdah_operator::step::Report;
use howdah_yarn_client::wire::{self, ApplicationId};
use parking_lot::Mutex;

use crate::jobs::{Jobs, MAPREDUCE};

const PERIOD: Duration = Duration::from_secs(2);
const MAX_LISTED: usize = 10;

pub struct Applications<'a> {
    jobs: &'a Jobs,
    tag: &'a str,
    /// Those of earlier attempts.
    disowned: BTreeSet<ApplicationId>,
}

impl<'a> Applications<'a> {
    pub fn new(jobs: &'a Jobs, tag: &'a str) -> Self {
        Self { jobs, tag, disowned: BTreeSet::new() }
    }

    /// An attempt whose pod was lost may have left one running, which must not run beside this attempt's.
    pub async fn disown_earlier_attempts(&mut self) -> Result<()> {
        self.disowned = self.kill_all().await?;
        Ok(())
    }

    /// Returns them all, killed now or ended before.
    pub async fn kill_all(&self) -> Result<BTreeSet<ApplicationId>> {
        let reports = self.list().await?;
        let unfinished = reports.iter().filter(|report| !report.state().is_final());
        let unfinished = Vec::from_iter(unfinished.map(|report| report.attempt.application));
        for &id in &unfinished {
            eprintln!("howdah: killing {id}");
            self.jobs.client.kill(id).await?;
        }
        // Only now, since this needs HDFS, and trouble there must not leave any of them running.
        for id in unfinished {
            if let Err(error) = self.jobs.wind_up(id).await {
                eprintln!("howdah: cannot clean up after {id}: {error:#}");
            }
        }
        Ok(reports.iter().map(|report| report.attempt.application).collect())
    }

    pub async fn keep_describing(&self, report: &Mutex<Report>) -> Infallible {
        loop {
            tokio::time::sleep(PERIOD).await;
            // While a master starts or ends, it cannot be asked, and the last report stands.
            _ = self.describe(report).await;
        }
    }

    pub async fn describe(&self, report: &Mutex<Report>) -> Result<()> {
        let reports = self.list().await?;
        let latest = reports.iter().take(MAX_LISTED).rev();
        report.lock().applications =
            latest.map(|each| each.attempt.application.to_string()).collect();
        let Some(latest) = reports.first() else { return Ok(()) };
        if latest.kind != MAPREDUCE {
            report.lock().progress = Some(percent(latest.progress));
            return Ok(());
        }
        let job = self.jobs.find(latest.attempt.application).await?;
        let mut report = report.lock();
        report.progress = Some(format!(
            "map {} reduce {}",
            percent(job.map_progress),
            percent(job.reduce_progress)
        ));
        report.counters = job.counters.by_titles();
        Ok(())
    }

    /// Newest first.
    async fn list(&self) -> Result<Vec<wire::Report>> {
        let mut reports = self.jobs.fleet.applications().await?;
        // Anybody can use the tag. Without a token, though, the command can go by any name.
        let credential = self.jobs.fs.credential();
        let owner = credential.token().map(|_| credential.user());
        reports.retain(|report| {
            owner.is_none_or(|owner| report.user == owner)
                && report.tags.iter().any(|tag| tag == self.tag)
                && !self.disowned.contains(&report.attempt.application)
        });
        Ok(reports)
    }
}

fn percent(fraction: f32) -> String {
    format!("{}%", (fraction * 100.0).floor())
}
