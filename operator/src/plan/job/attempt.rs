//! How one attempt at a step stands, going by its Job and its pod.

use crate::observed::{Cause, Job, Pod};
use crate::resources::{Phase, kind};
use crate::step::Report;

#[derive(Debug)]
pub struct Standing {
    pub phase: Phase,
    pub message: String,
    /// What the pod left when it ended.
    pub report: Option<Report>,
}

/// For an attempt that has been launched, given what is left of it.
pub fn standing(job: Option<&Job>, pod: Option<&Pod>) -> Standing {
    let container = pod.and_then(Pod::main_container);
    let exit = container.and_then(|container| container.state.terminated.as_ref());
    let report: Option<Report> = exit.and_then(|exit| serde_json::from_str(&exit.message).ok());
    let job_is = |kind| job.is_some_and(|job| job.status.conditions.met(kind).is_some());
    let interrupted = pod.and_then(|pod| {
        pod.status.message.as_deref().or(pod.is_terminating().then_some("it was deleted"))
    });
    // The pod's own exit decides where there is one, since the Job hears of it a second later.
    let (phase, message) = match (exit, pod) {
        _ if exit.is_some_and(|exit| exit.exit_code == 0) || job_is(kind::COMPLETE) => {
            (Phase::Succeeded, "it succeeded".to_owned())
        }
        (Some(exit), _) if interrupted.is_none() => {
            let message = report.as_ref().map_or(&exit.message, |report| &report.last_words);
            let exit = Cause { message: message.clone(), ..exit.clone() };
            (Phase::Failed, format!("it {}", exit.describe_exit()))
        }
        _ if exit.is_some() || job_is(kind::FAILED) => {
            let cause = interrupted.unwrap_or("it was deleted, or its node was lost");
            (Phase::Failed, format!("its pod did not finish: {cause}"))
        }
        _ if job.is_none() => {
            (Phase::Failed, "its Kubernetes Job was deleted before it ended".into())
        }
        _ if container.is_some_and(|container| container.state.running.is_some()) => {
            (Phase::Running, "it is running".to_owned())
        }
        (_, Some(pod)) => (Phase::Pending, pod.trouble()),
        (_, None) => (Phase::Pending, "its pod does not exist yet".to_owned()),
    };
    Standing { phase, message, report }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::parse;

    fn job(condition: &str) -> Option<Value> {
        Some(json!({"status": {"conditions": [{"type": condition, "status": "True"}]}}))
    }

    fn pod(state: Value, message: Option<&str>) -> Option<Value> {
        let status =
            json!({"message": message, "containerStatuses": [{"name": "job", "state": state}]});
        Some(json!({"metadata": {"name": "p"}, "status": status}))
    }

    #[test]
    fn phases_and_causes() {
        let exited = |code: i32, log: &str| json!({"terminated": {"exitCode": code, "reason": "Error", "message": log}});
        let active = || Some(json!({}));
        let mut deleted = pod(exited(143, "Terminated"), None).unwrap();
        deleted["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
        let waiting = pod(json!({"waiting": {"reason": "ErrImagePull"}}), None);
        let reported = pod(exited(4, r#"{"last_words": "/out exists"}"#), None);
        let evicted = pod(exited(137, ""), Some("the node was low on memory"));
        let cases = [
            (active(), Some(deleted), Phase::Failed, "did not finish: it was deleted"),
            (active(), None, Phase::Pending, "its pod does not exist yet"),
            (active(), waiting, Phase::Pending, "(ErrImagePull)"),
            (active(), pod(json!({"running": {}}), None), Phase::Running, "running"),
            (active(), pod(exited(0, ""), None), Phase::Succeeded, "succeeded"),
            (job("Complete"), None, Phase::Succeeded, "succeeded"),
            (active(), reported, Phase::Failed, "exited with status 4: /out exists"),
            (active(), pod(exited(1, "no report\n"), None), Phase::Failed, "status 1: no report"),
            (active(), evicted, Phase::Failed, "low on memory"),
            (job("Failed"), None, Phase::Failed, "it was deleted, or its node was lost"),
            (None, None, Phase::Failed, "deleted before it ended"),
        ];
        for (job, pod, phase, cause) in cases {
            let actual = standing(job.map(parse).as_ref(), pod.map(parse).as_ref());
            assert!(actual.phase == phase && actual.message.contains(cause), "{actual:?}");
        }
    }
}
