//! Hadoop's history protocol, to which a Java client turns once its job's master has gone.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{FileSystem, Path};
use howdah_host::net::Listener;
use howdah_rpc::{Call, Limits, RemoteError, Service, encode};
use howdah_yarn_wire::ApplicationId;
use parking_lot::Mutex;

use crate::history::make_shared;
use crate::proto::*;
use crate::{History, Job, convert};

const MAX_AGE: &str = "mapreduce.jobhistory.max-age-ms";
const DEFAULT_MAX_AGE: Duration = Duration::from_hours(7 * 24);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A client asks several questions about one job in a row.
const CACHED_JOBS: usize = 5;
const IO_EXCEPTION: &str = "java.io.IOException";
const DEFAULT_PORT: u16 = 10_020;
const PROTOCOL: &str = "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB";

/// Serves until dropped, and meanwhile deletes old records. Users see only their own jobs, and
/// `administrators` everyone's.
pub async fn serve(
    conf: &Configuration,
    administrators: Vec<String>,
) -> anyhow::Result<Infallible> {
    let listener = Listener::bind(conf.bind_address(keys::JOB_HISTORY_PORT, DEFAULT_PORT)?)?;
    let server = Arc::new(Server::new(conf, administrators)?);
    tokio::select! {
        never = server.keep_house() => Ok(never),
        () = howdah_rpc::serve(listener, server.clone(), Limits::default()) => anyhow::bail!("the history server stopped"),
    }
}

struct Server {
    fs: FileSystem,
    history: History,
    administrators: Vec<String>,
    staging_folder: Option<Path>,
    max_age: Duration,
    recent: Mutex<VecDeque<(ApplicationId, Arc<Job>)>>,
}

impl Server {
    fn new(conf: &Configuration, administrators: Vec<String>) -> anyhow::Result<Self> {
        let fs = FileSystem::new(conf)?;
        Ok(Self {
            history: History::new(fs.clone(), conf),
            fs,
            administrators,
            staging_folder: conf
                .trimmed(keys::JOB_STAGING_DIR)
                .map(|dir| Path::new(&dir))
                .transpose()?,
            max_age: conf.duration_or(MAX_AGE, DEFAULT_MAX_AGE, Duration::from_millis(1))?,
            recent: Mutex::default(),
        })
    }

    /// Makes the folders that all users' jobs need, and deletes old records.
    async fn keep_house(&self) -> Infallible {
        let round = async || {
            self.history.prepare().await?;
            if let Some(folder) = &self.staging_folder {
                make_shared(&self.fs, folder).await?;
            }
            self.history.expire(self.max_age).await
        };
        loop {
            let pause = match round().await {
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
        let cached = self.recent.lock().iter().find_map(|(cached, job)| {
            (*cached == id && user.is_none_or(|user| user == job.user)).then(|| job.clone())
        });
        if cached.is_some() {
            return Ok(cached);
        }
        let loaded = self.history.load(id, user).await;
        let job = loaded
            .map_err(|error| RemoteError::new(IO_EXCEPTION, format!("{error:#}")))?
            .map(Arc::new);
        if let Some(job) = &job {
            let mut recent = self.recent.lock();
            recent.push_front((id, job.clone()));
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
        let is_administrator = self.administrators.iter().any(|name| **name == *call.caller.user);
        let user = (!is_administrator).then_some(&*call.caller.user);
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
}

fn application(id: Option<JobIdProto>) -> Result<ApplicationId, RemoteError> {
    let id = ApplicationId::try_from(id.and_then(|id| id.app_id));
    id.map_err(|invalid| RemoteError::new(RemoteError::BAD_REQUEST, invalid.to_string()))
}
