//! Whether the NameNodes may start, or a backup has to be put on the first one's volume before they do.

use super::Snapshot;
use crate::names::{Component, annotation};
use crate::observed::{Claim, Job, Pod, controller_uid};
use crate::resources::{Condition, Restore, kind};

#[derive(Debug)]
pub enum Start<'a> {
    Now,
    CreateClaim,
    Fill(&'a Claim, &'a Restore),
    Wait(Condition),
}

/// A backup is never put where a namespace might be: one voter's claim, or its StatefulSet, rules it out.
pub fn start<'a>(restore: Option<&'a Restore>, snapshot: &'a Snapshot) -> Start<'a> {
    let claims =
        Vec::from_iter(snapshot.claims.iter().filter(|claim| claim.is(Component::NameNode)));
    let kept = || claims.iter().copied().filter(|claim| !claim.is_terminating());
    let has_set = snapshot.sets.iter().any(|set| set.is(Component::NameNode));
    match (restore, kept().find(|claim| claim.is_marked(annotation::RESTORING))) {
        (Some(restore), Some(claim)) => Start::Fill(claim, restore),
        (None, Some(claim)) => Start::Wait(failed(format!(
            "a restore was begun: put restore back in the spec, or delete claim {} to start empty",
            claim.name()
        ))),
        (Some(_), None) if !has_set && kept().next().is_none() => match claims.first() {
            None => Start::CreateClaim,
            Some(old) => {
                Start::Wait(under_way(format!("claim {} is still being deleted", old.name())))
            }
        },
        _ => Start::Now,
    }
}

/// None once the backup is in place.
pub fn progress(job: &Job, pods: &[Pod]) -> Option<Condition> {
    if job.status.conditions.met(kind::COMPLETE).is_some() {
        return None;
    }
    let pod = pods.iter().find(|pod| controller_uid(&pod.metadata) == job.metadata.uid.as_ref());
    let name = job.name();
    let trouble = pod.map_or_else(|| format!("Job {name} has no pod"), Pod::trouble);
    Some(match job.status.conditions.met(kind::FAILED) {
        Some(_) => failed(format!("{trouble}; correct restore, or delete Job {name} to try again")),
        None => under_way(trouble),
    })
}

pub fn under_way(detail: String) -> Condition {
    Condition::unmet(
        kind::READY,
        "Restoring",
        format!("the NameNodes wait for the backup: {detail}"),
    )
}

fn failed(message: String) -> Condition {
    Condition::unmet(kind::READY, "RestoreFailed", message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{healthy, parse};

    #[test]
    fn a_backup_goes_only_where_no_namespace_can_be() {
        let restore: Restore = parse(json!({"claimName": "backups"}));
        let mut snapshot = healthy();
        let outcome = |snapshot: &Snapshot| match start(Some(&restore), snapshot) {
            Start::Now => "now".to_owned(),
            Start::CreateClaim => "claim".to_owned(),
            Start::Fill(claim, _) => claim.name().to_owned(),
            Start::Wait(condition) => condition.reason,
        };
        let claimless = Snapshot { claims: Vec::new(), ..healthy() };
        assert_eq!([outcome(&snapshot), outcome(&claimless)], ["now", "now"]);

        snapshot.sets.clear();
        for voter in ["lake-namenode-0", "lake-namenode-1", "lake-namenode-2"] {
            assert_eq!(outcome(&snapshot), "now");
            snapshot.delete_claim(voter);
        }
        assert_eq!(outcome(&snapshot), "Restoring");
        snapshot.claims.retain(|claim| !claim.is_terminating());
        assert_eq!(outcome(&snapshot), "claim");
        assert!(matches!(start(None, &snapshot), Start::Now));

        snapshot.claims = healthy().claims;
        snapshot.annotate("lake-namenode-0", annotation::RESTORING, "true");
        assert_eq!(outcome(&snapshot), "data-lake-namenode-0");
        assert!(matches!(start(None, &snapshot), Start::Wait(_)));
    }

    #[test]
    fn only_a_complete_job_lets_the_namenodes_start() {
        let reason = |condition: &str| {
            let job =
                parse(json!({"status": {"conditions": [{"type": condition, "status": "True"}]}}));
            progress(&job, &[]).map(|condition| condition.reason)
        };
        assert_eq!(reason("Complete"), None);
        assert_eq!(reason("Failed").unwrap(), "RestoreFailed");
        assert_eq!(reason("Suspended").unwrap(), "Restoring");
    }
}
