//! The resources of `howdah.dev/v1alpha1`. Their doc comments become `kubectl explain`.

#![allow(
    clippy::duplicated_attributes,
    reason = "it takes two columns of one type for a repeated attribute"
)]

mod backup;
mod cluster;
mod condition;
mod job;
mod pair;
mod pod;
mod pool;
#[cfg(test)]
mod reference;
mod security;
mod size;
mod yarn;

pub use backup::{Backup, Restore, S3Folder};
pub use cluster::{Exposure, External, HadoopCluster, HadoopClusterStatus};
pub use condition::{Condition, Conditions, kind};
pub use job::{
    Counters, DeployMode, HadoopJob, HadoopJobStatus, Jar, ONLY_STEP, Phase, Schedule, Spark, Step,
    StepStatus, Streaming, Work,
};
pub use pair::{NameNodePair, NameNodePairStatus, VoterStatus};
pub use pod::{PodOptions, Resources, SecretReference, Storage, Toleration};
pub use pool::{
    Autoscaling, Bounds, Compute, DataNodePool, DataNodePoolStatus, DrainStatus, PoolRole,
    RackStatus,
};
pub use security::{ADMINISTRATOR, People, Security, User, UserStatus};
pub use size::Size;
pub use yarn::{Queue, Yarn};

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::names::MAX_RESOURCE_NAME;

/// Each CustomResourceDefinition as a file name and its YAML.
pub fn crds() -> Vec<(String, String)> {
    definitions().iter().map(crd_file).collect()
}

fn definitions() -> [Value; 4] {
    let mut cluster = json!(HadoopCluster::crd());
    // A name alone is a whole cluster.
    let schema = root_schema(&mut cluster);
    schema["required"] = json!([]);
    schema["properties"]["spec"]["default"] = json!(cluster::HadoopClusterSpec::default());
    let definitions = [
        (cluster, MAX_RESOURCE_NAME),
        (json!(NameNodePair::crd()), MAX_RESOURCE_NAME),
        (json!(DataNodePool::crd()), MAX_RESOURCE_NAME),
        (json!(HadoopJob::crd()), job::MAX_NAME),
    ];
    definitions.map(|(crd, max_name)| completed(crd, max_name))
}

fn completed(mut crd: Value, max_name: usize) -> Value {
    root_schema(&mut crd)["x-kubernetes-validations"] = json!([rule(
        &format!(
            "self.metadata.name.matches('^[a-z][-a-z0-9]*$') && size(self.metadata.name) <= {max_name}"
        ),
        &format!(
            "choose a name of at most {max_name} lower-case letters, digits and hyphens that starts with a letter, \
             since the names of pods and Services are made from it"
        ),
    )]);
    // Deleting a CRD deletes every resource of its kind, so uninstalling the chart must not.
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    crd.sort_all_objects();
    crd
}

fn crd_file(crd: &Value) -> (String, String) {
    let name = crd["spec"]["names"]["plural"].as_str().expect("every CRD has a plural");
    let yaml = serde_yaml::to_string(crd).expect("JSON is YAML");
    (
        format!("{name}.yaml"),
        format!("# Generated from operator/src/resources by `howdah operator crds DIR`.\n{yaml}"),
    )
}

fn root_schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// A CEL rule that the API server enforces, with a message that says what to change.
fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

/// The default of a numeric field, which serde takes only from a function.
fn number<const N: i32>() -> i32 {
    N
}

fn cron_rule() -> Value {
    rule(
        "self.matches('^(@(yearly|monthly|weekly|daily|hourly)|[-0-9*/,]+( +[-0-9A-Za-z*?/,]+){4})$')",
        "write five cron fields, such as '0 3 * * *', or one of @hourly, @daily, @weekly, @monthly and @yearly",
    )
}

fn immutable(message: &str) -> Value {
    rule("self == oldSelf", message)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn generated_files_match_the_types() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let folders = ["crds", "charts/howdah-operator/definitions"];
        let crds = super::crds();
        let mut files = vec![("docs/resources.md".to_owned(), super::reference::page())];
        for folder in folders {
            files
                .extend(crds.iter().map(|(name, yaml)| (format!("{folder}/{name}"), yaml.clone())));
        }
        for (path, text) in files {
            if std::env::var_os("REGENERATE").is_some() {
                fs::write(root.join(&path), &text).unwrap();
            }
            assert!(
                fs::read_to_string(root.join(&path)).unwrap() == text,
                "{path} is stale: run `REGENERATE=1 cargo test -p howdah-operator`"
            );
        }
        for folder in folders {
            assert_eq!(fs::read_dir(root.join(folder)).unwrap().count(), crds.len(), "{folder}");
        }
    }
}
