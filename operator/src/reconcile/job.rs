//! One pass over a `HadoopJob`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject};
use kube::runtime::controller::Action;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Context;
use super::api::{kind_of, now, parse};
use crate::build::{self, Site};
use crate::names::label;
use crate::observed::{self, controller_uid};
use crate::plan::job::{Seen, plan, schedule};
use crate::resources::{HadoopCluster, HadoopJob, Schedule};
use crate::step::{MAX_REPORT_BYTES, Report};

/// Between looks at a running step's progress.
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);
const REPORT_TIMEOUT: Duration = Duration::from_secs(1);
/// Timers do not follow a clock that is set, and have a limit.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub async fn pass(context: &Context, object: &DynamicObject) -> anyhow::Result<Action> {
    let job: HadoopJob = parse(object)?;
    let now = now().parse()?;
    match &job.spec.schedule {
        _ if job.status.as_ref().is_some_and(|status| status.phase.is_final()) => {
            Ok(Action::await_change())
        }
        Some(schedule) => follow_schedule(context, object, &job, schedule, now).await,
        None => follow_steps(context, object, &job, now).await,
    }
}

async fn follow_steps(
    context: &Context,
    object: &DynamicObject,
    job: &HadoopJob,
    now: Timestamp,
) -> anyhow::Result<Action> {
    let kubernetes = context.kubernetes.namespace_of(object);
    let selector = format!("{}={}", label::JOB, job.name_any());
    let mut attempts: Vec<observed::Job> = kubernetes.list(&kind_of::<Job>(), &selector).await?;
    // An earlier HadoopJob of this name may have left some that are still being removed.
    attempts.retain(|attempt| controller_uid(&attempt.metadata) == job.metadata.uid.as_ref());
    let pods: Vec<observed::Pod> = kubernetes.list(&kind_of::<Pod>(), &selector).await?;
    let cluster: Option<HadoopCluster> =
        kubernetes.get(&kind_of::<HadoopCluster>(), &job.spec.cluster).await?;
    let running = Vec::from_iter(pods.iter().filter(|pod| {
        pod.main_container().is_some_and(|container| container.state.running.is_some())
    }));
    let reports: BTreeMap<_, _> =
        join_all(running.iter().copied().map(ask_report)).await.into_iter().flatten().collect();

    let cluster = cluster.as_ref();
    let plan =
        plan(&Seen { job, cluster, attempts: &attempts, pods: &pods, reports: &reports, now });
    kubernetes.set_status(&kind_of::<HadoopJob>(), object, plan.status).await?;
    if let Some(cluster) = cluster {
        let (site, run_time) =
            (Site::new(cluster, &context.default_image), schedule::run_time(job));
        for (step, number) in &plan.launches {
            kubernetes.apply_all(build::job::attempt(&site, job, run_time, step, *number)).await?;
        }
    }
    Ok(if running.is_empty() { wake(plan.wake_at) } else { Action::requeue(PROGRESS_PERIOD) })
}

/// Progress is a courtesy: without it, status keeps what it has.
async fn ask_report(pod: &observed::Pod) -> Option<(String, Report)> {
    let ip: IpAddr = pod.status.pod_ip.as_ref()?.parse().ok()?;
    let password = format!("{}\n", pod.metadata.uid.as_ref()?);
    let mut json = Vec::new();
    let reading = async {
        let mut socket = TcpStream::connect((ip, build::job::REPORT_PORT)).await?;
        socket.write_all(password.as_bytes()).await?;
        socket.take(MAX_REPORT_BYTES as u64).read_to_end(&mut json).await
    };
    tokio::time::timeout(REPORT_TIMEOUT, reading).await.ok()?.ok()?;
    Some((pod.name().to_owned(), serde_json::from_slice(&json).ok()?))
}

async fn follow_schedule(
    context: &Context,
    object: &DynamicObject,
    template: &HadoopJob,
    schedule: &Schedule,
    now: Timestamp,
) -> anyhow::Result<Action> {
    let (kubernetes, kind) = (context.kubernetes.namespace_of(object), kind_of::<HadoopJob>());
    let selector = format!("{}={}", label::SCHEDULE, template.name_any());
    let mut runs: Vec<HadoopJob> = kubernetes.list(&kind, &selector).await?;
    runs.retain(|run| controller_uid(&run.metadata) == template.metadata.uid.as_ref());
    let plan = schedule::plan(template, schedule, &runs, now);
    kubernetes.set_status(&kind, object, plan.status).await?;
    if let Some(time) = plan.launch {
        kubernetes.apply(build::job::run(template, time)).await?;
    }
    for run in plan.expired {
        kubernetes.delete(&kind, &run.metadata, DeleteParams::background()).await?;
    }
    Ok(wake(plan.wake_at))
}

fn wake(at: Option<Timestamp>) -> Action {
    at.map_or_else(Action::await_change, |at| {
        let wait = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
        Action::requeue(wait.min(LONGEST_SLEEP))
    })
}
