//! Which steps of a `HadoopJob` are launched next, and what its status says.
//!
//! No attempt is launched twice. Each has a Job with a fixed name, which stays as long as the
//! HadoopJob does, and it is counted in status once that Job has been seen.

mod attempt;
pub mod schedule;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::status::cluster_not_found;
use crate::build::job::attempt_name;
use crate::observed::{Job, Pod, controller_uid};
use crate::resources::{
    Condition, Conditions, HadoopCluster, HadoopJob, HadoopJobStatus, Phase, Step, StepStatus, kind,
};
use crate::step::Report;

/// What one pass has read.
pub struct Seen<'a> {
    pub job: &'a HadoopJob,
    pub cluster: Option<&'a HadoopCluster>,
    /// The Kubernetes Jobs that it owns.
    pub attempts: &'a [Job],
    pub pods: &'a [Pod],
    /// From running pods, by their names.
    pub reports: &'a BTreeMap<String, Report>,
    pub now: Timestamp,
}

pub struct Plan {
    pub status: HadoopJobStatus,
    /// Steps, and the numbers of their attempts.
    pub launches: Vec<(Step, i32)>,
    /// When the first pause before a retry ends.
    pub wake_at: Option<Timestamp>,
}

pub fn plan(seen: &Seen) -> Plan {
    let old = seen.job.status.clone().unwrap_or_default();
    let mut plan = Plan { status: old, launches: vec![], wake_at: None };
    let steps = match in_order(seen.job.spec.graph()) {
        Ok(steps) => steps,
        Err(stuck) => {
            let message = format!("these steps wait for one another: {}", stuck.join(", "));
            conclude(&mut plan.status, Phase::Failed, "StepsInACycle", message, seen.now);
            return plan;
        }
    };
    let mut earlier = std::mem::take(&mut plan.status.steps);
    for step in steps {
        let position = earlier.iter().position(|old| old.name == step.name);
        let mut status = position.map(|at| earlier.swap_remove(at)).unwrap_or_default();
        status.name.clone_from(&step.name);
        if !status.phase.is_final() {
            observe(seen, &mut status);
            advance(seen, step, &mut status, &mut plan);
        }
        plan.status.steps.push(status);
    }
    summarise(seen, &mut plan.status);
    plan
}

/// Each step behind those that it comes after, or else the names of those that never can be.
fn in_order(mut left: Vec<Step>) -> Result<Vec<Step>, Vec<String>> {
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    while let Some(next) =
        left.iter().position(|step| step.after.iter().all(|name| placed.contains(name)))
    {
        let step = left.remove(next);
        placed.insert(step.name.clone());
        ordered.push(step);
    }
    if left.is_empty() {
        Ok(ordered)
    } else {
        Err(left.into_iter().map(|step| step.name).collect())
    }
}

/// Brings `status` up to date with the step's latest attempt.
fn observe(seen: &Seen, status: &mut StepStatus) {
    let (job_name, step) = (seen.job.name_any(), status.name.clone());
    let find = |number| {
        let name = attempt_name(&job_name, &step, number);
        seen.attempts.iter().find(|job| job.name() == name)
    };
    while find(status.attempts + 1).is_some() {
        let attempts = status.attempts + 1;
        *status = StepStatus { name: step.clone(), attempts, ..Default::default() };
    }
    if status.attempts == 0 || status.completion_time.is_some() {
        return;
    }
    let job = find(status.attempts);
    let pod = job.and_then(|job| {
        seen.pods.iter().find(|pod| controller_uid(&pod.metadata) == job.metadata.uid.as_ref())
    });
    let standing = attempt::standing(job, pod);
    (status.phase, status.message) = (standing.phase, standing.message);
    status.pod = pod.map(|pod| pod.name().to_owned()).or(status.pod.take());
    status.completion_time = status.phase.is_final().then(|| seen.now.to_string());
    let live = pod.and_then(|pod| seen.reports.get(pod.name()).cloned());
    if let Some(report) = standing.report.or(live) {
        if let (Some(path), Phase::Running) = (report.waiting_for, status.phase) {
            (status.phase, status.message) = (Phase::Pending, format!("it waits for {path}"));
        }
        (status.progress, status.applications) = (report.progress, report.applications);
        status.counters = report.counters;
    }
}

/// Launches the step's first or next attempt if it is due. `plan` has the steps before it.
fn advance(seen: &Seen, step: Step, status: &mut StepStatus, plan: &mut Plan) {
    if status.attempts == 0 {
        let before = || plan.status.steps.iter().filter(|other| step.after.contains(&other.name));
        let is_lost = |other: &&StepStatus| matches!(other.phase, Phase::Failed | Phase::Skipped);
        if let Some(lost) = before().find(is_lost) {
            status.phase = Phase::Skipped;
            status.message = format!("step {} did not succeed", lost.name);
            return;
        }
        if let Some(unfinished) = before().find(|other| other.phase != Phase::Succeeded) {
            status.message = format!("it comes after step {}", unfinished.name);
            return;
        }
        status.message = match unavailable(seen) {
            Some(cluster) => cluster.message,
            None => "it is being launched".into(),
        };
    } else {
        let ended = status.completion_time.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
        let retries = step.work.retries.as_ref().filter(|retries| status.attempts <= retries.limit);
        let (Some(ended), Some(retries)) = (ended, retries) else { return };
        if status.phase == Phase::Succeeded {
            return;
        }
        if status.phase == Phase::Failed {
            status.phase = Phase::Pending;
            status.message = format!("it will be tried again, since {}", status.message);
        }
        let due = ended + SignedDuration::from_secs(retries.delay_seconds.into());
        if seen.now < due {
            plan.wake_at = Some(plan.wake_at.map_or(due, |other| other.min(due)));
            return;
        }
    }
    if unavailable(seen).is_none() {
        plan.launches.push((step, status.attempts + 1));
    }
}

/// Why nothing can be launched on the cluster now.
fn unavailable(seen: &Seen) -> Option<Condition> {
    let name = &seen.job.spec.cluster;
    let Some(cluster) = seen.cluster else { return Some(cluster_not_found(kind::COMPLETE, name)) };
    let cause =
        match cluster.status.as_ref().and_then(|status| status.conditions.get(kind::AVAILABLE)) {
            Some(available) if available.is_met() => return missing_user(seen, cluster),
            Some(unavailable) => unavailable.message.as_str(),
            None => "it is new",
        };
    let message = format!("cluster {name} is not available: {cause}");
    Some(Condition::unmet(kind::COMPLETE, "WaitingForCluster", message))
}

fn missing_user(seen: &Seen, cluster: &HadoopCluster) -> Option<Condition> {
    let (user, name) = (seen.job.spec.user(), &seen.job.spec.cluster);
    let mut ready = cluster.status.iter().flat_map(|status| &status.users);
    if ready.any(|ready| ready.name == user) {
        return None;
    }
    let message = match cluster.spec.security.everyone().iter().any(|it| it.name == user) {
        true => format!("user {user} of cluster {name} is not ready yet"),
        false => format!("cluster {name} has no user {user}: add it to security.users"),
    };
    Some(Condition::unmet(kind::COMPLETE, "WaitingForUser", message))
}

fn summarise(seen: &Seen, status: &mut HadoopJobStatus) {
    let steps = &status.steps;
    let is_graph = !seen.job.spec.steps.is_empty();
    let first = |phase| steps.iter().find(|step| step.phase == phase);
    let describe = |step: &StepStatus| match is_graph {
        true => format!("step {}: {}", step.name, step.message),
        false => step.message.clone(),
    };
    let succeeded = steps.iter().filter(|step| step.phase == Phase::Succeeded).count();
    let has_begun = steps.iter().any(|step| step.attempts > 0);
    let (phase, reason, message) = match (first(Phase::Running), first(Phase::Pending)) {
        (Some(running), _) => (Phase::Running, "Running".into(), describe(running)),
        (None, Some(pending)) => {
            let phase = if succeeded > 0 { Phase::Running } else { Phase::Pending };
            match unavailable(seen) {
                Some(cluster) => (phase, cluster.reason, cluster.message),
                None => (phase, "Waiting".into(), describe(pending)),
            }
        }
        (None, None) => match first(Phase::Failed) {
            Some(failed) => (Phase::Failed, "JobFailed".into(), describe(failed)),
            None => (Phase::Succeeded, "Succeeded".into(), "it succeeded".into()),
        },
    };
    status.progress = match is_graph {
        true => Some(format!("{succeeded} of {} steps", steps.len())),
        false => steps.first().and_then(|step| step.progress.clone()),
    };
    if has_begun {
        status.start_time.get_or_insert_with(|| seen.now.to_string());
    }
    conclude(status, phase, &reason, message, seen.now);
}

fn conclude(
    status: &mut HadoopJobStatus,
    phase: Phase,
    reason: &str,
    message: String,
    now: Timestamp,
) {
    let complete = if phase == Phase::Succeeded { Condition::met } else { Condition::unmet };
    let mut conditions = vec![complete(kind::COMPLETE, reason, message.clone())];
    conditions
        .extend((phase == Phase::Failed).then(|| Condition::met(kind::FAILED, reason, message)));
    (status.phase, status.conditions) = (phase, Conditions(conditions));
    status.completion_time = phase.is_final().then(|| now.to_string());
}
