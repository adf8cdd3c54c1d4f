//! What the operator itself finds that needs attention, though the cluster may be ready.

use kube::ResourceExt;

use super::Snapshot;
use super::autoscaling::Usage;
use crate::names::Component;
use crate::observed::{CronJob, Pod};
use crate::resources::DataNodePool;

pub fn growing_claims(snapshot: &Snapshot) -> Option<String> {
    let claim = snapshot.claims.iter().find(|claim| {
        claim.granted_bytes().zip(claim.bytes()).is_some_and(|(granted, asked)| granted < asked)
    })?;
    Some(format!("the volume of claim {} has yet to grow: its events say why", claim.name()))
}

pub fn outgrown(pool: &DataNodePool, snapshot: &Snapshot) -> Option<String> {
    let (name, spec) = (pool.name_any(), &pool.spec.data_nodes);
    let (policy, usage) = (spec.autoscaling.as_ref()?, Usage::of(&name, snapshot)?);
    let is_largest = i64::from(usage.workers) >= i64::from(policy.max_replicas);
    (is_largest && usage.percent() > policy.target_disk_percent).then(|| {
        format!(
            "pool {name} is {}% full at maxReplicas: raise that or storage.size",
            usage.percent()
        )
    })
}

/// The cluster's `Ready` does not cover compute pools.
pub fn stuck_compute(snapshot: &Snapshot) -> Option<String> {
    let mut pods = snapshot.pods.iter();
    pods.find(|pod| pod.is(Component::Compute) && pod.is_stuck()).map(Pod::trouble)
}

/// Its pod is ready all the same, as when its kernel cannot give jobs their sandbox.
pub fn closed_nodemanager(snapshot: &Snapshot) -> Option<String> {
    let (pod, node) = snapshot.nodemanagers().find(|(_, node)| !node.trouble.is_empty())?;
    Some(format!("{pod} takes no containers: {}", node.trouble))
}

/// They only prefer to be apart, so that a cluster of one node works.
pub fn managers_together(snapshot: &Snapshot) -> Option<String> {
    let nodes = |component| {
        let pods = snapshot.pods.iter().filter(|pod| pod.is(component));
        Vec::from_iter(pods.filter_map(|pod| pod.status.host_ip.as_deref()))
    };
    let (managers, voters) = (nodes(Component::ResourceManager), nodes(Component::NameNode));
    let [first, second] = managers[..] else { return None };
    (first == second && voters.iter().any(|node| *node != first)).then(|| {
        "both ResourceManagers are on one node: delete the standby's pod to move it".to_owned()
    })
}

pub fn failed_backup(cron_job: &CronJob) -> Option<String> {
    let status = &cron_job.status;
    let due = status.last_schedule_time.as_ref().filter(|_| status.active.is_empty())?;
    // Kubernetes writes times in one format, in which they sort as text.
    status.last_successful_time.as_ref().is_none_or(|success| success < due).then(|| {
        format!(
            "the backup that was due at {due} failed: see the Jobs of CronJob {}",
            cron_job.name()
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, healthy, parse};

    #[test]
    fn a_backup_has_failed_once_it_has_ended_without_a_later_success() {
        let failed = |active: usize, success: Option<&str>| {
            let status = json!({
                "active": vec![json!({}); active],
                "lastScheduleTime": "2030-01-02T00:00:00Z",
                "lastSuccessfulTime": success,
            });
            failed_backup(&parse(json!({"status": status}))).is_some()
        };
        assert!(failed(0, None) && failed(0, Some("2030-01-01T00:00:09Z")));
        assert!(!failed(1, None) && !failed(0, Some("2030-01-02T00:00:00Z")));
    }

    #[test]
    fn resourcemanagers_that_share_a_node_are_reported_unless_it_is_the_only_one() {
        let mut snapshot = healthy();
        assert_eq!(managers_together(&snapshot), None);
        snapshot.pod_mut("lake-namenode-0").status.host_ip = Some("192.0.2.2".into());
        assert!(managers_together(&snapshot).is_some());
        snapshot.pod_mut("lake-resourcemanager-0").status.host_ip = Some("192.0.2.2".into());
        assert_eq!(managers_together(&snapshot), None);
    }

    #[test]
    fn a_nodemanager_that_takes_no_containers_says_why() {
        let mut snapshot = healthy();
        snapshot.add_compute("burst", &[0, 0]);
        assert_eq!(closed_nodemanager(&snapshot), None);
        snapshot.nodemanager("burst-compute-1").trouble = "no sandbox".into();
        let warning = closed_nodemanager(&snapshot).unwrap();
        assert_eq!(warning, "burst-compute-1 takes no containers: no sandbox");
    }

    #[test]
    fn a_pool_that_cannot_grow_any_further_says_so() {
        let warning = |most: i32, used_gibibytes: u64| {
            let mut snapshot = healthy();
            snapshot
                .reply(0)
                .datanodes
                .iter_mut()
                .for_each(|node| node.used_bytes = used_gibibytes << 30);
            outgrown(&fixtures::pool(json!({"autoscaling": {"maxReplicas": most}})), &snapshot)
        };
        assert!(warning(3, 8).unwrap().starts_with("pool lake is 80% full"));
        assert_eq!([warning(3, 7), warning(6, 8)], [None, None]);
    }
}
