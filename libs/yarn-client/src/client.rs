//! The submitter's side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use howdah_config::{Configuration, keys};
use howdah_rpc::{CallError, RemoteError};
use howdah_security::{Credential, Security};
use howdah_yarn_wire::applications_client::ApplicationsClient;
use howdah_yarn_wire::{ApplicationId, Report, Submission, hadoop};
use prost::Message;
use tonic::{Status, Streaming};

use crate::control::{self, Backoff, Dialer, Retry, verdict};
use crate::{Error, Result};

/// A call that is unanswered for this long is repeated, in case the other side is gone.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(6);

/// Submits, watches and kills applications. Every call outlasts a restart of the ResourceManager.
pub struct Client {
    /// One for each ResourceManager.
    rpc: Vec<howdah_rpc::Client>,
    /// The one that answered last.
    active: AtomicUsize,
    rpc_retry: Retry,
    dialer: Dialer,
    control_retry: Retry,
}

impl Client {
    /// A client for the current user. It connects on first use.
    pub fn new(conf: &Configuration) -> Result<Self> {
        Self::with_security(conf, &Security::for_client(conf)?)
    }

    pub fn as_caller(conf: &Configuration, credential: Credential) -> Result<Self> {
        Self::with_security(conf, &Security::for_client(conf)?.with_credential(credential))
    }

    fn with_security(conf: &Configuration, security: &Security) -> Result<Self> {
        let credential = security.credential();
        let connect = |address: &howdah_config::HostPort| {
            howdah_rpc::Client::new(address.to_string(), hadoop::CLIENT_PROTOCOL, credential.user())
                .with_credential(credential.clone())
                .with_timeout(ATTEMPT_TIMEOUT)
        };
        let addresses = control::addresses(conf, keys::RESOURCEMANAGER_ADDRESS)?;
        Ok(Self {
            rpc: addresses.iter().map(connect).collect(),
            active: AtomicUsize::new(0),
            rpc_retry: Retry::new(conf, keys::RESOURCEMANAGER_ADDRESS)?,
            dialer: Dialer::pinging(conf, security)?,
            control_retry: Retry::new(conf, keys::RESOURCEMANAGER_CONTROL_ADDRESS)?,
        })
    }

    /// An id to submit under.
    pub async fn new_application(&self) -> Result<ApplicationId> {
        let reply: hadoop::GetNewApplicationResponseProto =
            self.call("getNewApplication", &hadoop::GetNewApplicationRequestProto {}).await?;
        Ok(reply.application_id.try_into()?)
    }

    /// Returns once the application is stored, after which it runs even if the ResourceManager restarts.
    pub async fn submit(&self, submission: Submission) -> Result<()> {
        submission.validate()?;
        let request = hadoop::SubmitApplicationRequestProto {
            application_submission_context: Some(submission.into()),
        };
        let hadoop::SubmitApplicationResponseProto {} =
            self.call("submitApplication", &request).await?;
        Ok(())
    }

    /// Returns once the application has ended, in whatever state.
    pub async fn kill(&self, id: ApplicationId) -> Result<()> {
        let request = hadoop::KillApplicationRequestProto { application_id: Some(id.into()) };
        let mut backoff = Backoff::default();
        loop {
            let reply: hadoop::KillApplicationResponseProto =
                self.call("forceKillApplication", &request).await?;
            if reply.is_kill_completed() {
                return Ok(());
            }
            backoff.pause().await;
        }
    }

    /// Within a queue, higher goes first. Returns once the change is stored.
    pub async fn set_priority(&self, id: ApplicationId, priority: i32) -> Result<()> {
        let request = hadoop::UpdateApplicationPriorityRequestProto {
            application_id: id.into(),
            application_priority: hadoop::PriorityProto { priority: Some(priority) },
        };
        self.call("updateApplicationPriority", &request).await
    }

    /// Its containers move with it. Returns once the change is stored.
    pub async fn move_to_queue(&self, id: ApplicationId, queue: &str) -> Result<()> {
        let request = hadoop::MoveApplicationAcrossQueuesRequestProto {
            application_id: id.into(),
            target_queue: queue.into(),
        };
        self.call("moveApplicationAcrossQueues", &request).await
    }

    /// The report as Hadoop's own clients see it.
    pub async fn hadoop_report(&self, id: ApplicationId) -> Result<hadoop::ApplicationReportProto> {
        let request = hadoop::GetApplicationReportRequestProto { application_id: Some(id.into()) };
        let reply: hadoop::GetApplicationReportResponseProto =
            self.call("getApplicationReport", &request).await?;
        Ok(reply.application_report.unwrap_or_default())
    }

    pub fn watch(&self, id: ApplicationId) -> Watch {
        Watch { id, dialer: self.dialer.clone(), retry: self.control_retry.clone(), reports: None }
    }

    /// Each of the protocol's calls is safe to repeat.
    async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<Reply> {
        let (mut index, mut retry) = (self.active.load(Relaxed), self.rpc_retry.clone());
        loop {
            let answer = match self.rpc[index].call(method, request).await {
                Ok(reply) => Ok(reply),
                Err(CallError::Remote(error)) if error.class != RemoteError::RETRIABLE => {
                    Err(refusal(error))
                }
                Err(error) => {
                    retry.after(&error.to_string()).await?;
                    index = (index + 1) % self.rpc.len();
                    continue;
                }
            };
            self.active.store(index, Relaxed);
            return answer;
        }
    }
}

fn refusal(error: RemoteError) -> Error {
    match &*error.class {
        RemoteError::UNAUTHORIZED | RemoteError::INVALID_TOKEN => Error::Denied(error.message),
        _ => Error::Refused(error.message),
    }
}

/// The reports of one application.
pub struct Watch {
    id: ApplicationId,
    dialer: Dialer,
    retry: Retry,
    reports: Option<Streaming<Report>>,
}

impl Watch {
    /// The current report at first, then the next change; after the end, the final report again.
    /// Cancelling this loses nothing.
    pub async fn next(&mut self) -> Result<Report> {
        loop {
            let cause = match self.receive().await {
                Ok(Some(report)) => {
                    self.retry.reset();
                    return Ok(report);
                }
                Ok(None) => "it closed the stream".to_owned(),
                Err(status) => match verdict(&status) {
                    Some(error) => return Err(error),
                    None => status.message().into(),
                },
            };
            self.reports = None;
            self.retry.after(&cause).await?;
        }
    }

    /// Waits for the final report.
    pub async fn end(&mut self) -> Result<Report> {
        loop {
            let report = self.next().await?;
            if report.state().is_final() {
                return Ok(report);
            }
        }
    }

    async fn receive(&mut self) -> std::result::Result<Option<Report>, Status> {
        let reports = match &mut self.reports {
            Some(reports) => reports,
            None => {
                let mut applications = ApplicationsClient::new(self.dialer.next_channel());
                self.reports.insert(applications.watch(self.id).await?.into_inner())
            }
        };
        reports.message().await
    }
}
