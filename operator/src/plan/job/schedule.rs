//! When a scheduled `HadoopJob` makes its next run, and which old runs go.
//!
//! Runs go one at a time, in order. A run's name comes from its time, and it is deleted only once
//! status has recorded that time, so no time gets two.

use chrono::DateTime;
use croner::Cron;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use crate::resources::{Condition, Conditions, HadoopJob, HadoopJobStatus, Phase, Schedule, kind};

pub struct Plan<'a> {
    pub status: HadoopJobStatus,
    /// The time of the run to make now.
    pub launch: Option<Timestamp>,
    pub expired: Vec<&'a HadoopJob>,
    pub wake_at: Option<Timestamp>,
}

/// The time that a job's `{{date}}` stands for.
pub fn run_time(job: &HadoopJob) -> Timestamp {
    parse(&job.spec.run_time).or(job.creation_timestamp().map(|time| time.0)).unwrap_or_default()
}

pub fn plan<'a>(
    template: &HadoopJob,
    schedule: &Schedule,
    runs: &'a [HadoopJob],
    now: Timestamp,
) -> Plan<'a> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| std::cmp::Reverse(run_time(run)));
    let recorded = template.status.as_ref().and_then(|status| parse(&status.last_run_time));
    let last = recorded.max(runs.first().map(|run| run_time(run)));
    let since = parse(&schedule.since).unwrap_or_else(|| run_time(template));
    let earliest = last.map_or(since, |last| since.max(last + SignedDuration::from_secs(1)));
    let next = next_time(schedule, earliest, now);

    let active = runs.iter().find(|run| !phase(run).is_final());
    let (mut launch, mut wake_at) = (None, None);
    let (reason, message) = match (&next, active) {
        (Err(error), _) => {
            ("InvalidSchedule", format!("'{}' gives no time: {error}", schedule.cron))
        }
        (_, Some(run)) => ("Running", format!("run {} has not ended", run.name_any())),
        _ if schedule.suspend => ("Suspended", "schedule.suspend is set".into()),
        (&Ok(next), None) => {
            *(if next <= now { &mut launch } else { &mut wake_at }) = Some(next);
            ("Waiting", format!("the next run is for {next}"))
        }
    };
    let mut conditions = vec![Condition::unmet(kind::COMPLETE, reason, message)];
    let latest_ended = runs.iter().find(|run| phase(run).is_final());
    conditions.extend(latest_ended.filter(|run| phase(run) == Phase::Failed).map(|run| {
        Condition::met(kind::FAILED, "RunFailed", format!("run {} failed", run.name_any()))
    }));

    let keep = usize::try_from(schedule.keep).unwrap_or(1);
    let expired = [Phase::Succeeded, Phase::Failed]
        .into_iter()
        .flat_map(|ending| runs.iter().copied().filter(move |run| phase(run) == ending).skip(keep))
        .filter(|run| Some(run_time(run)) <= recorded)
        .collect();
    let status = HadoopJobStatus {
        conditions: Conditions(conditions),
        phase: Phase::Scheduled,
        last_run_time: last.map(|time| time.to_string()),
        next_run_time: next.ok().map(|time| time.to_string()),
        ..Default::default()
    };
    Plan { status, launch, expired, wake_at }
}

fn next_time(
    schedule: &Schedule,
    earliest: Timestamp,
    now: Timestamp,
) -> anyhow::Result<Timestamp> {
    let cron: Cron = schedule.cron.parse()?;
    let utc = |time: Timestamp| DateTime::from_timestamp(time.as_second(), 0).unwrap_or_default();
    let mut next = cron.find_next_occurrence(&utc(earliest), true)?;
    if schedule.skip_missed && next < utc(now) {
        next = cron.find_previous_occurrence(&utc(now), true)?;
    }
    Ok(Timestamp::from_second(next.timestamp())?)
}

fn phase(run: &HadoopJob) -> Phase {
    run.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

fn parse(time: &Option<String>) -> Option<Timestamp> {
    time.as_ref()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::build;
    use crate::fixtures::{self, parse};

    fn day(number: u8) -> Timestamp {
        format!("2030-01-{number:02}T00:00:00Z").parse().unwrap()
    }

    fn template(mut schedule: Value, last_run: Option<u8>) -> HadoopJob {
        schedule["since"] = json!(day(1).to_string());
        let mut job = fixtures::job(json!({"script": "true", "schedule": schedule}));
        job.status =
            Some(parse(json!({"lastRunTime": last_run.map(|last| day(last).to_string())})));
        job
    }

    fn decide(
        template: &HadoopJob,
        runs: &[(u8, &str)],
        today: u8,
    ) -> (Option<Timestamp>, Vec<String>, String) {
        let runs = Vec::from_iter(runs.iter().map(|&(number, phase)| {
            let mut run = build::job::run(template, day(number));
            run["status"] = json!({"phase": phase});
            parse::<HadoopJob>(run)
        }));
        let plan = plan(template, template.spec.schedule.as_ref().unwrap(), &runs, day(today));
        let expired = plan.expired.iter().map(|run| run.name_any()).collect();
        (plan.launch, expired, plan.status.conditions.0[0].reason.clone())
    }

    #[test]
    fn missed_runs_are_made_in_order_one_at_a_time() {
        let daily = template(json!({"cron": "@daily"}), None);
        assert_eq!(decide(&daily, &[], 9).0, Some(day(1)));
        assert_eq!(decide(&daily, &[(1, "Running")], 9).0, None);
        assert_eq!(decide(&daily, &[(1, "Failed")], 9).0, Some(day(2)));
        assert_eq!(decide(&daily, &[(9, "Succeeded")], 9).0, None);
        let skipping = template(json!({"cron": "0 0 * * *", "skipMissed": true}), None);
        assert_eq!(decide(&skipping, &[], 9).0, Some(day(9)));
    }

    #[test]
    fn a_deleted_run_is_not_made_again() {
        assert_eq!(decide(&template(json!({"cron": "@daily"}), Some(4)), &[], 9).0, Some(day(5)));
    }

    #[test]
    fn weekdays_count_as_in_cron() {
        // The first of January 2030 is a Tuesday.
        assert_eq!(decide(&template(json!({"cron": "0 0 * * 0"}), None), &[], 9).0, Some(day(6)));
    }

    #[test]
    fn old_runs_go_only_once_they_are_recorded() {
        let runs = [(1, "Failed"), (2, "Succeeded"), (3, "Succeeded"), (4, "Succeeded")];
        let expired =
            |last| decide(&template(json!({"cron": "@daily", "keep": 1}), last), &runs, 4).1;
        assert_eq!(expired(Some(2)), ["count-20300102-0000"]);
        assert_eq!(expired(Some(4)), ["count-20300103-0000", "count-20300102-0000"]);
    }

    #[test]
    fn nothing_runs_while_suspended_or_on_an_impossible_schedule() {
        for (schedule, reason) in [
            (json!({"cron": "@daily", "suspend": true}), "Suspended"),
            (json!({"cron": "61 * * * *"}), "InvalidSchedule"),
            (json!({"cron": "0 0 30 2 *"}), "InvalidSchedule"),
        ] {
            assert_eq!(decide(&template(schedule, None), &[], 9), (None, vec![], reason.into()));
        }
    }
}
