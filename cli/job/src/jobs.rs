//! What is known of a job: from the ResourceManager, its master or its history.

use anyhow::{Context, Result};
use howdah_config::Configuration;
use howdah_hdfs_client::{Error, ErrorKind, FileSystem};
use howdah_job_history::{History, Job, State, ask_java_master};
use howdah_security::Security;
use howdah_yarn_client::wire::{self, ApplicationId, Report};
use howdah_yarn_client::{Client, Fleet};

pub const MAPREDUCE: &str = "MAPREDUCE";

pub struct Jobs {
    pub conf: Configuration,
    pub fs: FileSystem,
    pub client: Client,
    pub fleet: Fleet,
    pub history: History,
}

impl Jobs {
    pub fn new(conf: Configuration) -> Result<Self> {
        let fs = FileSystem::new(&conf)?;
        let (client, fleet) = (Client::new(&conf)?, Fleet::new(&conf)?);
        Ok(Self { history: History::new(fs.clone(), &conf), fs, client, fleet, conf })
    }

    /// For the user of `fs`, whose credential `security` holds too.
    pub fn as_caller(conf: Configuration, fs: FileSystem, security: Security) -> Result<Self> {
        let client = Client::as_caller(&conf, security.credential().clone())?;
        let fleet = Fleet::with_security(&conf, security)?;
        Ok(Self { history: History::new(fs.clone(), &conf), fs, client, fleet, conf })
    }

    /// `None` if the ResourceManager has never known it, or has forgotten it.
    pub async fn report(&self, id: ApplicationId) -> Result<Option<Report>> {
        match self.client.watch(id).next().await {
            Err(howdah_yarn_client::Error::Refused(_)) => Ok(None),
            report => Ok(Some(report?)),
        }
    }

    pub async fn find(&self, id: ApplicationId) -> Result<Job> {
        match self.report(id).await? {
            Some(report) => self.describe(&report).await,
            None => (self.history.load(id, None).await?)
                .with_context(|| format!("Could not find job {}", id.job_id())),
        }
    }

    pub async fn describe(&self, report: &Report) -> Result<Job> {
        let id = report.attempt.application;
        if report.state().is_final()
            && let Some(job) = self.readable_record(report).await?
            // A master that died after it wrote its record did not have the last word.
            && job.state == state(report)
        {
            return Ok(job);
        }
        let progress = match (howdah_mapreduce::live_job(report), &report.master_address) {
            (Some(native), _) => native,
            (None, Some(master))
                if report.state() == wire::State::Running && report.kind == MAPREDUCE =>
            {
                let token = match self.fs.credential().kerberos() {
                    true => self.client.hadoop_report(id).await?.client_to_am_token,
                    false => None,
                };
                ask_java_master(master, id, self.fs.user(), token).await?
            }
            _ => Job::default(),
        };
        Ok(Job {
            name: report.name.clone(),
            user: report.user.clone(),
            queue: report.queue.clone(),
            state: state(report),
            diagnostics: report.diagnostics.clone(),
            submitted_ms: report.submitted_ms,
            started_ms: report.launched_ms(),
            ended_ms: report.ended_ms(),
            ..progress
        })
    }

    /// Another user's record is closed, but what the ResourceManager shows of the job still stands.
    async fn readable_record(&self, report: &Report) -> Result<Option<Job>> {
        let is_denied = |error: &anyhow::Error| {
            error.downcast_ref().map(Error::kind) == Some(ErrorKind::PermissionDenied)
        };
        match self.history.load(report.attempt.application, Some(&report.user)).await {
            Err(error) if is_denied(&error) => Ok(None),
            record => record,
        }
    }

    /// After a kill, removes what a native job's master is given no time to.
    pub async fn wind_up(&self, id: ApplicationId) -> Result<()> {
        let report = self.client.watch(id).end().await?;
        howdah_mapreduce::wind_up(&self.conf, &self.fs, &report).await
    }
}

fn state(report: &Report) -> State {
    match report.state() {
        wire::State::Accepted | wire::State::Running => State::Running,
        wire::State::Succeeded => State::Succeeded,
        wire::State::Failed => State::Failed,
        wire::State::Killed => State::Killed,
    }
}
