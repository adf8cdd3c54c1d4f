//! `HadoopJob`: one job or a graph of them, once or on a schedule.

mod status;
mod work;

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::status::{Counters, HadoopJobStatus, Phase, StepStatus};
pub use self::work::{DeployMode, Jar, Spark, Streaming, Work};
use super::{ADMINISTRATOR, Resources, number, rule};

/// It must fit in a label.
pub const MAX_NAME: usize = 63;

/// What a job without `steps` calls its only one.
pub const ONLY_STEP: &str = "job";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "howdah.dev",
    version = "v1alpha1",
    kind = "HadoopJob",
    doc = "A job, or a graph of jobs, that runs on a HadoopCluster once or on a schedule. Deleting it stops it.",
    namespaced,
    status = "HadoopJobStatus",
    shortname = "hj",
    category = "howdah",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Complete\")].reason"
    ),
    printcolumn(name = "Finished", type_ = "date", json_path = ".status.completionTime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    work::exactly_one_of(&["steps"]),
    rule(
        "!has(self.steps) || !(has(self.retries) || has(self.waitFor))",
        "with steps, set retries and waitFor on the steps that need them",
    ),
    rule(
        "!(has(self.schedule) && has(self.runTime))",
        "a schedule gives each run its runTime: to begin in the past, set schedule.since",
    ),
    rule(
        "(has(self.schedule) && has(oldSelf.schedule)) || self == oldSelf",
        "a HadoopJob without a schedule runs once: delete it and apply it again, or give the changed one a new name",
    ),
]))]
pub struct HadoopJobSpec {
    /// The HadoopCluster, in this namespace, to run on. Each step waits until it is available.
    #[schemars(length(min = 1, max = crate::names::MAX_RESOURCE_NAME))]
    pub cluster: String,
    /// One of the cluster's security.users, whose rights the job has. By default it is the administrator `howdah`.
    #[schemars(pattern(super::security::NAME))]
    pub user: Option<String>,
    #[serde(flatten)]
    pub work: Work,
    /// A graph of jobs. Each starts once those that it comes after have succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 64), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name"],
        "x-kubernetes-validations" = [rule(
            "self.all(step, !has(step.after) || step.after.all(name, name != step.name && self.exists(other, other.name == name)))",
            "list in 'after' only the names of other steps",
        )],
    ))]
    pub steps: Vec<Step>,
    /// Makes this a template, from which a HadoopJob is made for each time of the schedule.
    pub schedule: Option<Schedule>,
    /// The time that {{date}} and the like stand for. By default it is when the resource was made.
    #[schemars(extend("format" = "date-time"))]
    pub run_time: Option<String>,
    /// The image of the pods that submit the jobs. By default it is the cluster's.
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// The requests and limits of those pods.
    pub resources: Option<Resources>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [work::exactly_one_of(&[])]))]
pub struct Step {
    /// Distinct among the steps.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
        "name each step with lower-case letters, digits and hyphens, and start with a letter",
    )]))]
    pub name: String,
    /// The steps that must succeed first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 32)))]
    pub after: Vec<String>,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// When to run, in UTC, as in a CronJob: `0 3 * * *` or `@hourly`.
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [super::cron_rule()]))]
    pub cron: String,
    /// The earliest time to run for, which may be in the past. By default it is when the resource was made.
    #[schemars(extend("format" = "date-time"))]
    pub since: Option<String>,
    /// When several runs are due, skip all but the latest. Otherwise each is made, in order.
    #[serde(default)]
    pub skip_missed: bool,
    /// Start no more runs for now.
    #[serde(default)]
    pub suspend: bool,
    /// How many succeeded runs to keep, and how many failed ones.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = 1000))]
    pub keep: i32,
}

impl HadoopJobSpec {
    pub fn user(&self) -> &str {
        self.user.as_deref().unwrap_or(ADMINISTRATOR)
    }

    /// The steps, each with the job's settings under its own.
    pub fn graph(&self) -> Vec<Step> {
        if self.steps.is_empty() {
            return vec![Step { name: ONLY_STEP.into(), after: vec![], work: self.work.clone() }];
        }
        let mut steps = self.steps.clone();
        for step in &mut steps {
            let own = std::mem::take(&mut step.work.settings);
            step.work.settings =
                BTreeMap::from_iter(self.work.settings.clone().into_iter().chain(own));
        }
        steps
    }
}
