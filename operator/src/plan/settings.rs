//! Tells the settings that something reads from those that are probably misspelt.

use crate::build::Site;
use crate::build::resourcemanager::{QUEUE_PREFIX, QUEUE_PROPERTIES};

/// A setting is Howdah's if its pages name it, so that there is no second list to keep in step.
const PAGES: &str = include_str!(concat!(env!("OUT_DIR"), "/settings.md"));
/// Read by the trash, the shell and WebHDFS, which those pages do not cover.
const OTHER_SETTINGS: [&str; 3] = [
    "fs.trash.checkpoint.interval",
    "hadoop.shell.safely.delete.limit.num.files",
    "hadoop.http.staticuser.user",
];
/// What Hadoop's Java clients and masters read, separated by white space. One that ends in a dot
/// stands for all that start with it.
const JAVA_SETTINGS: &str = include_str!("java-settings.txt");

pub fn unknown(site: &Site) -> Option<String> {
    let wiring = site.wiring();
    let keys = site.cluster.spec.settings.keys().map(String::as_str);
    let unknown =
        keys.filter(|key| !is_howdahs(key) && !is_javas(key) && wiring.get(key).is_none());
    let unknown = Vec::from_iter(unknown).join(", ");
    (!unknown.is_empty()).then(|| {
        format!(
            "unknown settings, which are passed on for other clients that may know them: {unknown}"
        )
    })
}

fn is_howdahs(key: &str) -> bool {
    let is_a_queues = key.strip_prefix(QUEUE_PREFIX).is_some_and(|rest| {
        let property = rest.rsplit('.').next().unwrap_or_default();
        property == "queues" || QUEUE_PROPERTIES.contains(&property)
    });
    let is_documented = key.contains('.') && PAGES.contains(&format!("`{key}`"));
    is_a_queues || is_documented || OTHER_SETTINGS.contains(&key)
}

fn is_javas(key: &str) -> bool {
    let names = |known: &str| key == known || (known.ends_with('.') && key.starts_with(known));
    let is_a_file_system = key.starts_with("fs.") && key.ends_with(".impl");
    is_a_file_system || JAVA_SETTINGS.split_whitespace().any(names)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures;

    fn report(keys: &[&str]) -> Option<String> {
        let settings = Value::from_iter(keys.iter().map(|key| (*key, "1")));
        unknown(&Site::new(&fixtures::cluster(json!({"settings": settings})), "image"))
    }

    #[test]
    fn what_howdah_or_a_java_client_reads_is_not_reported() {
        let known = [
            "dfs.blocksize",
            "dfs.client.failover.max.attempts",
            "mapreduce.job.reduces",
            "yarn.nodemanager.pmem-check-enabled",
            "yarn.scheduler.capacity.root.etl.nightly.maximum-capacity",
            "yarn.scheduler.capacity.root.queues",
            "mapreduce.map.java.opts",
            "fs.s3a.endpoint",
            "fs.gs.impl",
        ];
        assert_eq!(report(&known), None);
    }

    #[test]
    fn near_misses_are() {
        let unknown = [
            "dfs.block",
            "dfs.replicaton",
            "mapreduce.map.java.opt",
            "true",
            "yarn.scheduler.capacity.root.etl.capacty",
        ];
        let report = report(&[&unknown[..], &["dfs.replication"]].concat()).unwrap();
        assert!(report.ends_with(&format!(": {}", unknown.join(", "))), "{report}");
    }
}
