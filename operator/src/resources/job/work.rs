//! What one step of a `HadoopJob` does.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::resources::{number, rule};

const KINDS: [&str; 5] = ["example", "streaming", "jar", "spark", "script"];

pub(super) fn exactly_one_of(other_fields: &[&str]) -> Value {
    let fields = [&KINDS, other_fields].concat();
    let given = Vec::from_iter(fields.iter().map(|field| format!("has(self.{field})")));
    rule(
        &format!("[{}].exists_one(given, given)", given.join(", ")),
        &format!("set exactly one of {}", fields.join(", ")),
    )
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// A job that is built into Howdah.
    pub example: Option<Example>,
    /// A job whose mapper and reducer are commands.
    pub streaming: Option<Streaming>,
    /// A Java program, as `hadoop jar` runs it. It needs an image with Java.
    pub jar: Option<Jar>,
    /// A Spark application on YARN. It needs an image with Spark.
    pub spark: Option<Spark>,
    /// A script for `sh -e`, with `howdah` and `python3` on its PATH.
    #[schemars(length(min = 1))]
    pub script: Option<String>,
    /// Settings by their Hadoop or Spark names, such as mapreduce.job.reduces.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 128, "x-kubernetes-validations" = [rule(
        "self.all(key, !key.contains('='))",
        "write each setting as 'name: value', with no '=' in the name",
    )]))]
    pub settings: BTreeMap<String, String>,
    /// Input that must exist before it starts.
    pub wait_for: Option<WaitFor>,
    /// What to do if it fails. By default it is not tried again.
    pub retries: Option<Retries>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// One of the names that `howdah example` lists, such as wordcount.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[A-Za-z][A-Za-z0-9]*$')",
        "give only the example's name, such as wordcount, and put its arguments in args",
    )]))]
    pub name: String,
    #[serde(default)]
    pub args: Arguments,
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
    /// Further options of `howdah streaming`, such as -inputformat and its value.
    #[serde(default)]
    pub args: Arguments,
    #[serde(default)]
    pub files: Files,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Jar {
    /// A path in the image, or an hdfs:// URI.
    #[schemars(length(min = 1))]
    pub file: String,
    /// Only for a jar whose manifest names none.
    pub main_class: Option<String>,
    #[serde(default)]
    pub args: Arguments,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spark {
    /// The jar or Python file: one of `files`, a path in the image, or an hdfs:// URI.
    #[schemars(length(min = 1))]
    pub file: String,
    /// For a jar whose manifest names none.
    pub main_class: Option<String>,
    /// Where the driver runs: `cluster` for a YARN container, `client` for the submitting pod.
    #[serde(default)]
    pub deploy_mode: DeployMode,
    #[serde(default)]
    pub args: Arguments,
    #[serde(default)]
    pub files: Files,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeployMode {
    #[default]
    Cluster,
    Client,
}

/// Its arguments. No shell reads them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Arguments(#[schemars(length(max = 256))] pub Vec<String>);

/// Scripts and other text, by file name. Each task finds them in its working folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [rule(
    "self.all(name, name.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$'))",
    "name each file with at most 128 letters, digits, '_', '-' and '.', and start with neither '.' nor '-'",
)]))]
pub struct Files(pub BTreeMap<String, String>);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitFor {
    /// Paths or patterns in HDFS, such as /logs/{{date}}/_SUCCESS. Each must match something.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1)))]
    pub paths: Vec<String>,
    /// After this long the attempt fails. By default it waits for ever.
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retries {
    /// How many more attempts may follow the first.
    #[schemars(range(min = 0, max = 100))]
    pub limit: i32,
    /// The pause before each of them.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 0, max = 86_400))]
    pub delay_seconds: i32,
}
