//! A job's life as its client sees it: check, stage, submit, follow, clean up.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;
use howdah_object_store::{adopt_environment, is_url};
use howdah_telemetry::shutdown_signal;
use howdah_yarn_client::Client;
use howdah_yarn_client::wire::{Acl, ApplicationId, Launch, Report, Resources, State, Submission};

use super::files::Shipment;
use super::monitor::{Monitor, say};
use super::{Refusal, Request, log, splits};
use crate::counters::Counters;
use crate::job::{Job, JobFile, container_command};
use crate::link::Invitation;
use crate::settings::{self, JOB_NAME, MAPS, QUEUE, REDUCERS, Settings, USER};
use crate::staging::Staging;
use crate::storage::{Storage, location};
use crate::{encoding, history};

/// The master keeps a record of each attempt.
const MASTER_BASE_MB: u64 = 256;
const TASKS_PER_MASTER_MB: u64 = 128;

/// A job that has passed every check. Nothing has been written yet.
struct Checked {
    conf: Configuration,
    storage: Storage,
    yarn: Client,
    job_file: JobFile,
    shipment: Shipment,
    submission: Submission,
}

/// Submits the job and shows its progress. Returns its counters once it has succeeded.
pub async fn run(request: Request) -> Result<Counters, Refusal> {
    let background = request.background;
    let mut interrupt = pin!(shutdown_signal());
    let Checked { conf, storage, yarn, job_file, shipment, submission } = tokio::select! {
        checked = check(request) => checked?,
        () = &mut interrupt => return Err(Refusal::Interrupted),
    };
    let id = submission.id;
    let staging = Staging::with_storage(&storage, id, &job_file.job.output)?;
    let submitting = async {
        stage(storage.fs(), &staging, job_file, shipment).await?;
        Ok(yarn.submit(submission).await?)
    };
    let submitted = tokio::select! {
        submitted = submitting => submitted,
        () = &mut interrupt => Err(Refusal::Interrupted),
    };
    if let Err(refusal) = submitted {
        // Should the submission have gone through after all, the job fails without its folder.
        clean_up(&staging).await;
        return Err(refusal);
    }
    log("INFO impl.YarnClientImpl", format!("Submitted application {id}"));
    if background {
        say(format!("Job {} is running in the background", id.job_id()));
        return Ok(Counters::default());
    }

    let mut monitor = Monitor::start(yarn.watch(id), id);
    tokio::select! {
        report = monitor.follow() => return conclude(monitor, report?, &conf, &staging).await,
        () = interrupt => {}
    }
    say(format!("Killing job {}", id.job_id()));
    let killing = async {
        yarn.kill(id).await?;
        let report = monitor.follow().await?;
        conclude(monitor, report, &conf, &staging).await
    };
    tokio::select! {
        ended = killing => match ended {
            Err(Refusal::JobFailed) => Err(Refusal::Interrupted),
            other => other,
        },
        () = insistence() => Err(Refusal::Interrupted),
    }
}

/// Another signal, by which the user gives up waiting. One that follows the first at once is not
/// that: `timeout` signals both the process and its group.
async fn insistence() {
    tokio::time::sleep(Duration::from_secs(1)).await;
    shutdown_signal().await;
}

async fn check(request: Request) -> Result<Checked, Refusal> {
    let Request {
        mut conf, program, inputs, mut keys, output_format, output, files, archives, ..
    } = request;
    let settings = Settings::read(&conf)?;
    let patterns: Vec<_> = inputs.iter().flat_map(|input| input.patterns()).cloned().collect();
    if patterns.iter().chain([&output]).any(|path| is_url(path)) {
        adopt_environment(&mut conf);
    }
    let storage = Storage::for_job(&conf)?;
    let fs = storage.fs();
    let yarn = Client::new(&conf)?;

    let shipment = Shipment::find(fs, &files, &archives).await?;
    keys.settle(fs, &files, settings.reducers).await?;
    let output = storage.qualify(&output)?;
    if storage.exists(&location(&output)).await? {
        return Err(Refusal::OutputExists(output.to_string()));
    }
    let splits = splits::plan(&storage, &conf, program.api(), &inputs).await?;
    let tasks = splits.len() as u64 + u64::from(settings.reducers);
    let submission = submission(&conf, yarn.new_application().await?, &location(&output), tasks)?;
    log("INFO mapreduce.JobSubmitter", format!("number of splits:{}", splits.len()));

    conf.set(MAPS, splits.len());
    conf.set(REDUCERS, settings.reducers);
    conf.set(USER, fs.user());
    conf.set(QUEUE, &submission.queue);
    conf.set("mapreduce.input.fileinputformat.inputdir", patterns.join(","));
    conf.set("mapreduce.output.fileoutputformat.outputdir", &output);
    let job = Job {
        program,
        settings,
        properties: Job::properties_from(&conf),
        files: Vec::new(),
        inputs: inputs.into_iter().map(|input| input.format).collect(),
        keys,
        output_format,
        output: location(&output),
    };
    let job_file = JobFile { job, splits, submitted_ms: history::now().as_millis() as u64 };
    Ok(Checked { conf, storage, yarn, job_file, shipment, submission })
}

fn submission(
    conf: &Configuration,
    id: ApplicationId,
    output: &str,
    tasks: u64,
) -> howdah_config::Result<Submission> {
    let memory_mb = settings::number(conf, "yarn.app.mapreduce.am.resource.mb", 1..=u64::MAX)?
        .unwrap_or(MASTER_BASE_MB + tasks / TASKS_PER_MASTER_MB);
    let acl = |key| Acl::parse(&conf.get(key).unwrap_or_default());
    Ok(Submission {
        id,
        name: conf.require(JOB_NAME)?,
        kind: "MAPREDUCE".to_owned(),
        queue: conf.trimmed(QUEUE).unwrap_or_else(|| "default".to_owned()),
        priority: settings::priority(conf)?,
        tags: conf.list("mapreduce.job.tags"),
        viewers: acl("mapreduce.job.acl-view-job"),
        modifiers: acl("mapreduce.job.acl-modify-job"),
        max_attempts: settings::number(conf, "mapreduce.am.max-attempts", 1..=1000)?.unwrap_or(0),
        // The master mostly waits, so it takes no core from the tasks.
        master_resources: Resources { memory_mb, vcores: 0 },
        master: Launch { command: container_command(&["master", output]), ..Launch::default() },
    })
}

async fn stage(
    fs: &FileSystem,
    staging: &Staging,
    mut job_file: JobFile,
    shipment: Shipment,
) -> anyhow::Result<()> {
    staging
        .create()
        .await
        .with_context(|| format!("cannot write beside {}", job_file.job.output))?;
    job_file.job.files = shipment.upload(fs, staging).await?;
    job_file
        .job
        .worker_launch(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)), &Invitation::default())
        .validate()?;
    staging.write_job(&job_file).await
}

async fn conclude(
    monitor: Monitor,
    mut report: Report,
    conf: &Configuration,
    staging: &Staging,
) -> Result<Counters, Refusal> {
    // A master that died or was killed may have committed just before. The output decides.
    if !report.ended_by_master
        && let Some(status) = history::settle(conf, staging, &report).await?
    {
        report.set_state(State::Succeeded);
        report.status = encoding::encode(&status).into();
    }
    clean_up(staging).await;
    let counters = monitor.finish(&report);
    if report.state() == State::Succeeded { Ok(counters) } else { Err(Refusal::JobFailed) }
}

async fn clean_up(staging: &Staging) {
    if let Err(error) = staging.remove().await {
        log("WARN mapreduce.Job", format!("cannot delete the job's temporary folder: {error:#}"));
    }
}
