//! Hadoop's history protocol, to which a Java client turns once its job's master has gone.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::FileSystem;
use howdah_host::net::Listener;
use howdah_rpc::{BoxFuture, Call, Limits, RemoteError, Service, TokenOwner, Tokens, encode};
use howdah_security::{Security, Verifier};
use howdah_yarn_wire::{Acl, ApplicationId, Invalid, check_user};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::proto::*;
use crate::{History, Job, convert};

const MAX_AGE: &str = "mapreduce.jobhistory.max-age-ms";
const DEFAULT_MAX_AGE: Duration = Duration::from_hours(7 * 24);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A client asks several questions about one job in a row.
const CACHED_JOBS: usize = 5;
/// A record is read whole, and its user decides how large it is.
const PARALLEL_LOADS: usize = 2;
const IO_EXCEPTION: &str = "java.io.IOException";
const DEFAULT_PORT: u16 = 10_020;
const PROTOCOL: &str = "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB";
const METHODS: &[&str] = &[
    "getJobReport",
    "getCounters",
    "getTaskReports",
    "getTaskAttemptCompletionEvents",
    "getDiagnostics",
];

/// Each protocol on the port, with all the methods that it answers.
pub const RPC_METHODS: &[(&str, &[&str])] = &[(PROTOCOL, METHODS)];

/// Serves until dropped, and meanwhile deletes old records. Users see only their own jobs. The
/// cluster's administrators, and `administrators`, see everyone's.
pub async fn serve(
    conf: &Configuration,
    security: Security,
    verifier: Arc<dyn Verifier>,
    administrators: Acl,
) -> anyhow::Result<Infallible> {
    let listener = Listener::bind(conf.bind_address(keys::JOB_HISTORY_PORT, DEFAULT_PORT)?)?;
    let server = Arc::new(Server {
        history: History::new(FileSystem::new(conf)?, conf),
        verifier,
        takes_tokens: security.is_enforced(),
        administrators,
        max_age: conf.duration_or(MAX_AGE, DEFAULT_MAX_AGE, Duration::from_millis(1))?,
        recent: Mutex::default(),
        loads: Semaphore::new(PARALLEL_LOADS),
    });
    tokio::select! {
        never = server.keep_house() => Ok(never),
        () = howdah_rpc::serve(listener, server.clone(), Limits::default(), security) => {
            anyhow::bail!("the history server stopped")
        }
    }
}

struct Server {
    history: History,
    verifier: Arc<dyn Verifier>,
    takes_tokens: bool,
    administrators: Acl,
    max_age: Duration,
    recent: Mutex<VecDeque<Answered>>,
    loads: Semaphore,
}

/// A job, and the question to which it was the answer. Another user's question may have another.
struct Answered {
    id: ApplicationId,
    user: Option<String>,
    job: Arc<Job>,
}

impl Server {
    async fn keep_house(&self) -> Infallible {
        loop {
            let pause = match self.history.expire(self.max_age).await {
                Ok(()) => self.max_age.clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
                Err(error) => {
                    tracing::warn!("cannot tidy the job history: {error:#}");
                    10 * SHORTEST_PAUSE
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn require(
        &self,
        id: Option<JobIdProto>,
        user: Option<&str>,
    ) -> Result<(ApplicationId, Arc<Job>), RemoteError> {
        let id = application(id)?;
        let unknown = || RemoteError::new(IO_EXCEPTION, format!("Unknown Job {}", id.job_id()));
        Ok((id, self.find(id, user).await?.ok_or_else(unknown)?))
    }

    async fn find(
        &self,
        id: ApplicationId,
        user: Option<&str>,
    ) -> Result<Option<Arc<Job>>, RemoteError> {
        let cached = self.recent.lock().iter().find_map(|answered| {
            (answered.id == id && answered.user.as_deref() == user).then(|| answered.job.clone())
        });
        if cached.is_some() {
            return Ok(cached);
        }
        let _turn = self.loads.acquire().await;
        let loaded = self.history.load(id, user).await;
        let job = loaded
            .map_err(|error| RemoteError::new(IO_EXCEPTION, format!("{error:#}")))?
            .map(Arc::new);
        if let Some(job) = &job {
            let mut recent = self.recent.lock();
            recent.push_front(Answered { id, user: user.map(String::from), job: job.clone() });
            recent.truncate(CACHED_JOBS);
        }
        Ok(job)
    }
}

impl Service for Server {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        if call.protocol != PROTOCOL {
            return Err(call.no_such_protocol());
        }
        if !METHODS.contains(&&*call.method) {
            return Err(call.no_such_method());
        }
        let caller = call.caller.principal(&*self.verifier).await?;
        let is_administrator =
            caller.is_admin || self.administrators.admits(&caller.user, &caller.groups);
        let user = (!is_administrator).then_some(&*caller.user);
        // The name becomes part of a path that the superuser reads.
        check_user(&caller.user).map_err(bad_request)?;
        match &*call.method {
            "getJobReport" => {
                let id = application(call.decode::<GetJobReportRequestProto>()?.job_id)?;
                let job_report =
                    self.find(id, user).await?.map(|job| convert::job_report(id, &job));
                Ok(encode(&GetJobReportResponseProto { job_report }))
            }
            "getCounters" => {
                let (_, job) =
                    self.require(call.decode::<GetCountersRequestProto>()?.job_id, user).await?;
                Ok(encode(&GetCountersResponseProto { counters: Some((&job.counters).into()) }))
            }
            "getTaskReports" => {
                let request: GetTaskReportsRequestProto = call.decode()?;
                let (id, job) = self.require(request.job_id, user).await?;
                let wanted = job.tasks.iter().filter(|task| {
                    convert::task_id(id, task.id)
                        .is_some_and(|task| task.task_type == request.task_type)
                });
                let task_reports = wanted.map(|task| convert::task_report(id, task)).collect();
                Ok(encode(&GetTaskReportsResponseProto { task_reports }))
            }
            "getTaskAttemptCompletionEvents" => {
                let request: GetTaskAttemptCompletionEventsRequestProto = call.decode()?;
                let (id, job) = self.require(request.job_id, user).await?;
                let count = |number: i32| usize::try_from(number).unwrap_or_default();
                let completion_events = (job.completions().into_iter().enumerate())
                    .skip(count(request.from_event_id()))
                    .take(count(request.max_events()))
                    .map(|(number, (task, attempt))| {
                        convert::completion_event(id, number, task, attempt)
                    })
                    .collect();
                Ok(encode(&GetTaskAttemptCompletionEventsResponseProto { completion_events }))
            }
            "getDiagnostics" => {
                let wanted = call.decode::<GetDiagnosticsRequestProto>()?.task_attempt_id;
                let (id, job) =
                    self.require(wanted.and_then(|id| id.task_id?.job_id), user).await?;
                let diagnostics = (job.completions().into_iter())
                    .filter(|(task, attempt)| convert::attempt_id(id, task, attempt) == wanted)
                    .map(|(_, attempt)| attempt.diagnostics.clone())
                    .collect();
                Ok(encode(&GetDiagnosticsResponseProto { diagnostics }))
            }
            _ => Err(call.no_such_method()),
        }
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        self.takes_tokens.then_some(self)
    }
}

impl Tokens for Server {
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        Box::pin(async move { Ok(self.verifier.look_up(identifier).await?.into()) })
    }
}

fn application(id: Option<JobIdProto>) -> Result<ApplicationId, RemoteError> {
    ApplicationId::try_from(id.and_then(|id| id.app_id)).map_err(bad_request)
}

fn bad_request(invalid: Invalid) -> RemoteError {
    RemoteError::new(RemoteError::BAD_REQUEST, invalid.to_string())
}
