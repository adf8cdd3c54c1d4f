//! `HadoopJob`: work that runs once on a cluster.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, immutable, rule};

/// The name of the Job that runs it, which adds `-job`, must fit in a label.
pub const MAX_NAME: usize = 59;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "HadoopJob",
    doc = "A MapReduce job or a script that runs once on a HadoopCluster. Deleting it stops it.",
    namespaced,
    status = "HadoopJobStatus",
    shortname = "hj",
    category = "howdah",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Complete\")].reason"
    ),
    printcolumn(name = "Started", type_ = "date", json_path = ".status.startTime"),
    printcolumn(name = "Finished", type_ = "date", json_path = ".status.completionTime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        "[has(self.example), has(self.streaming), has(self.script)].exists_one(given, given)",
        "set exactly one of example, streaming and script",
    ),
    rule(
        "!(has(self.script) && has(self.settings))",
        "settings do not reach a script: pass them to its commands with -D",
    ),
    immutable("a HadoopJob runs once: delete it and apply it again, or give the changed one a new name"),
]))]
pub struct HadoopJobSpec {
    /// The HadoopCluster, in this namespace, to run on. The job waits until it is available.
    #[schemars(length(min = 1, max = crate::names::MAX_RESOURCE_NAME))]
    pub cluster: String,
    /// A job that is built into Howdah.
    pub example: Option<Example>,
    /// A job whose mapper and reducer are commands.
    pub streaming: Option<Streaming>,
    /// A script for `sh -e`, with `howdah` and `python3` on its PATH.
    #[schemars(length(min = 1))]
    pub script: Option<String>,
    /// Settings for this job, by their Hadoop names, such as mapreduce.job.reduces.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 128, "x-kubernetes-validations" = [rule(
        "self.all(key, key.matches('^[^=]+$'))",
        "write each setting as 'name: value', with no '=' in the name",
    )]))]
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// One of the names that `howdah example` lists, such as wordcount.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[A-Za-z][A-Za-z0-9]*$')",
        "give only the example's name, such as wordcount, and put its arguments in args",
    )]))]
    pub name: String,
    /// Its arguments. No shell reads them.
    #[serde(default)]
    #[schemars(length(max = 256))]
    pub args: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Streaming {
    /// Files, folders or patterns in HDFS.
    #[schemars(length(min = 1, max = 256))]
    pub input: Vec<String>,
    /// A folder in HDFS that does not exist yet.
    #[schemars(length(min = 1))]
    pub output: String,
    /// The command that maps lines, such as `python3 mapper.py`.
    #[schemars(length(min = 1))]
    pub mapper: String,
    /// The command that combines a mapper's output before the shuffle.
    pub combiner: Option<String>,
    /// The command that reduces sorted lines.
    pub reducer: Option<String>,
    /// Scripts, by file name. Each task finds them, executable, in its working folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [rule(
        "self.all(name, name.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$'))",
        "name each file with at most 128 letters, digits, '_', '-' and '.', and start with neither '.' nor '-'",
    )]))]
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HadoopJobStatus {
    pub observed_generation: Option<i64>,
    #[serde(default)]
    pub conditions: Conditions,
    /// Pending, Running, Succeeded or Failed.
    #[serde(default)]
    pub phase: Phase,
    /// The pod whose log is the job's log.
    pub pod: Option<String>,
    /// When the job was launched. A job that has one is never launched again.
    #[schemars(extend("format" = "date-time"))]
    pub start_time: Option<String>,
    /// When it succeeded or failed.
    #[schemars(extend("format" = "date-time"))]
    pub completion_time: Option<String>,
}
