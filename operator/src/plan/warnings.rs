//! What the operator itself finds that needs attention, though the cluster may be ready.

use kube::ResourceExt;

use super::Snapshot;
use super::autoscaling::Usage;
use crate::build::Site;
use crate::observed::CronJob;
use crate::resources::DataNodePool;

/// A setting is known if these pages name it, so that there is no second list to keep in step.
const PAGES: [&str; 5] = [
    include_str!("../../../docs/settings/datanode.md"),
    include_str!("../../../docs/settings/hdfs-client.md"),
    include_str!("../../../docs/settings/namenode.md"),
    include_str!("../../../docs/settings/yarn.md"),
    include_str!("../../../docs/mapreduce.md"),
];
/// Read by the trash, the shell and WebHDFS, which those pages do not cover.
const OTHER_SETTINGS: [&str; 3] = [
    "fs.trash.checkpoint.interval",
    "hadoop.shell.safely.delete.limit.num.files",
    "hadoop.http.staticuser.user",
];

pub fn unknown_settings(site: &Site) -> Option<String> {
    let wiring = site.wiring();
    let is_known = |key: &str| {
        let quoted = format!("`{key}`");
        let is_documented = key.contains('.') && PAGES.iter().any(|page| page.contains(&quoted));
        is_documented || OTHER_SETTINGS.contains(&key) || wiring.get(key).is_some()
    };
    let keys = site.cluster.spec.settings.keys().map(String::as_str);
    let unknown = Vec::from_iter(keys.filter(|key| !is_known(key))).join(", ");
    (!unknown.is_empty()).then(|| {
        format!(
            "unknown settings, which are passed on for other clients that may know them: {unknown}"
        )
    })
}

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
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{self, healthy, parse};

    #[test]
    fn only_settings_that_nothing_reads_are_reported() {
        let report = |keys: &[&str]| {
            let settings = Value::from_iter(keys.iter().map(|key| (*key, "1")));
            unknown_settings(&Site::new(&fixtures::cluster(json!({"settings": settings})), "image"))
        };
        let known = ["dfs.blocksize", "mapreduce.job.reduces", "dfs.client.failover.max.attempts"];
        assert_eq!(report(&known), None);
        let report = report(&["dfs.block", "dfs.replication", "dfs.replicaton", "true"]).unwrap();
        assert!(report.ends_with(": dfs.block, dfs.replicaton, true"), "{report}");
    }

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
