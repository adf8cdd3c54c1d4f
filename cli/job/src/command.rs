//! `howdah job`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use howdah_config::{Configuration, TOOL_FAILED};
use howdah_job_history::{Job, Kind, State};
use howdah_yarn_client::logs;
use howdah_yarn_client::wire::{ApplicationId, Report};

use crate::jobs::{Jobs, MAPREDUCE};
use crate::views;

const USAGE: &str = "\
Usage: job <command> <args>
\t[-list [all]]
\t[-status <job-id>]
\t[-counter <job-id> <group-name> <counter-name>]
\t[-kill <job-id>]
\t[-set-priority <job-id> <number or VERY_HIGH, HIGH, NORMAL, LOW, VERY_LOW, DEFAULT>]
\t[-history [all] <job-id>]
\t[-events <job-id> <from-event-#> <#-of-events>]
\t[-list-attempt-ids <job-id> <MAP or REDUCE> <completed, failed or killed>]
\t[-list-active-trackers]
\t[-logs <job-id>]
";

const UNSUPPORTED: [&str; 5] =
    ["-submit", "-kill-task", "-fail-task", "-config", "-list-blacklisted-trackers"];
/// By their numbers.
const PRIORITIES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];

pub async fn job(conf: Configuration, args: Vec<String>) -> ExitCode {
    let args = Vec::from_iter(args.iter().map(String::as_str));
    let printed = answer(conf, &args)
        .await
        .and_then(|text| Ok(std::io::stdout().write_all(text.as_bytes())?));
    match printed {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "{error:#}");
            TOOL_FAILED.into()
        }
    }
}

async fn answer(conf: Configuration, args: &[&str]) -> Result<String> {
    match args {
        ["-h" | "-help" | "--help"] => return Ok(USAGE.into()),
        [] => bail!(USAGE.trim_end()),
        [flag, ..] if UNSUPPORTED.contains(flag) => bail!("job {flag} is unsupported"),
        _ => {}
    }
    let jobs = Jobs::new(conf)?;
    let job_id = ApplicationId::from_job_id;
    Ok(match *args {
        ["-list"] | ["-list", "all"] => {
            let mut reports = jobs.fleet.applications().await?;
            reports.retain(|report| {
                report.kind == MAPREDUCE && (args.len() > 1 || !report.state().is_final())
            });
            views::list(&reports)
        }
        ["-status", id] => views::status(job_id(id)?, &jobs.find(job_id(id)?).await?),
        ["-counter", id, group, name] => {
            let counters = jobs.find(job_id(id)?).await?.counters;
            ensure!(!counters.0.is_empty(), "Counters not available for job {id}");
            // As in Hadoop, a counter that nothing has added to is zero.
            format!("{}\n", counters.get(group, name).unwrap_or_default())
        }
        ["-kill", id] => kill(&jobs, job_id(id)?).await?,
        ["-set-priority", id, priority] => {
            let named = (0..).zip(PRIORITIES).find(|(_, name)| *name == priority);
            let number = named.map(|(number, _)| number).or(priority.parse().ok());
            let number = number.with_context(|| {
                format!("{priority} is neither a number nor one of {}", PRIORITIES.join(", "))
            })?;
            jobs.client.set_priority(job_id(id)?, number).await?;
            "Changed job priority.\n".into()
        }
        ["-history", id] | ["-history", "all", id] => {
            views::history(job_id(id)?, &ended(&jobs, id).await?, args.len() > 2)
        }
        ["-events", id, from, count] => {
            let number =
                |text: &str| text.parse().with_context(|| format!("{text} is not a count"));
            views::events(job_id(id)?, &ended(&jobs, id).await?, number(from)?, number(count)?)
        }
        ["-list-attempt-ids", id, kind, state] => {
            let known =
                Kind::BOTH.into_iter().find(|each| each.to_string().eq_ignore_ascii_case(kind));
            let kind = known.with_context(|| format!("{kind} is neither MAP nor REDUCE"))?;
            let state = match &*state.to_lowercase() {
                "completed" => State::Succeeded,
                "failed" => State::Failed,
                "killed" => State::Killed,
                _ => bail!(
                    "listing attempts that are {state} is unsupported: use completed, failed or killed"
                ),
            };
            views::attempt_ids(job_id(id)?, &ended(&jobs, id).await?, kind, state)
        }
        ["-list-active-trackers"] => {
            let nodes = jobs.fleet.survey().await?.nodes;
            nodes.iter().map(|status| format!("{}\n", status.node.id)).collect()
        }
        ["-logs", id] => {
            let id = job_id(id)?;
            let report = match jobs.report(id).await? {
                Some(report) => report,
                // Logs outlast the ResourceManager's memory, and the history tells whose they are.
                None => {
                    let user = jobs.find(id).await?.user;
                    Report { attempt: id.attempt(1), user, ..Report::default() }
                }
            };
            logs::read(&jobs.conf, &report, &[], Default::default(), &mut tokio::io::stdout())
                .await?;
            String::new()
        }
        _ => bail!("job {} is unknown or has the wrong arguments\n{}", args[0], USAGE.trim_end()),
    })
}

async fn kill(jobs: &Jobs, id: ApplicationId) -> Result<String> {
    let name = id.job_id();
    let state = match jobs.report(id).await? {
        Some(report) if !report.state().is_final() => {
            jobs.client.kill(id).await?;
            match jobs.wind_up(id).await {
                // Whoever may kill another user's job need have no right to its files.
                Err(error) if report.user != jobs.fs.user() => {
                    eprintln!("The job's temporary files are left: {error:#}");
                }
                outcome => outcome?,
            }
            return Ok(format!("Killed job {name}\n"));
        }
        _ => jobs.find(id).await?.state,
    };
    match state {
        State::Killed => bail!("The job {name} has already been killed."),
        state => bail!("Could not kill the job {name}, as it has already ended as {state}."),
    }
}

/// A job whose tasks are on record.
async fn ended(jobs: &Jobs, id: &str) -> Result<Job> {
    let application = ApplicationId::from_job_id(id)?;
    let job = jobs.find(application).await?;
    ensure!(
        job.state != State::Running,
        "{id} has not ended, so it has no history yet: try -status"
    );
    // Without a record, the job would seem to have had no tasks.
    if job.tasks.is_empty() {
        let record = jobs.history.load(application, Some(&job.user)).await?;
        ensure!(
            record.is_some(),
            "{id} has ended as {} and left no history: try -status",
            job.state
        );
    }
    Ok(job)
}
