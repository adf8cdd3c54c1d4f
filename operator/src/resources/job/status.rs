//! What a `HadoopJob` says of itself. It is also the operator's only record of what has run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::resources::Conditions;

/// By group, and then by name.
pub type Counters = BTreeMap<String, BTreeMap<String, i64>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Skipped,
    Scheduled,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Skipped)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HadoopJobStatus {
    pub observed_generation: Option<i64>,
    #[serde(default)]
    pub conditions: Conditions,
    /// Pending, Running, Succeeded or Failed; with a schedule, Scheduled.
    #[serde(default)]
    pub phase: Phase,
    /// Such as "map 100% reduce 40%" or "2 of 5 steps".
    pub progress: Option<String>,
    /// Each step. A job without steps has one, named job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepStatus>,
    /// When the first step was launched.
    #[schemars(extend("format" = "date-time"))]
    pub start_time: Option<String>,
    /// When it succeeded or failed.
    #[schemars(extend("format" = "date-time"))]
    pub completion_time: Option<String>,
    /// The latest time of the schedule that has had its run. No time up to it gets another.
    #[schemars(extend("format" = "date-time"))]
    pub last_run_time: Option<String>,
    /// The time of the next run.
    #[schemars(extend("format" = "date-time"))]
    pub next_run_time: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StepStatus {
    /// As in the spec.
    pub name: String,
    /// Pending, Running, Succeeded, Failed, or Skipped because an earlier step failed.
    pub phase: Phase,
    /// What it waits for, or why it failed.
    pub message: String,
    /// How many attempts have been launched. None is ever launched again.
    pub attempts: i32,
    /// The pod whose log is the latest attempt's.
    pub pod: Option<String>,
    /// How far its latest application has come.
    pub progress: Option<String>,
    /// The YARN applications of the latest attempt, the last ten at most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applications: Vec<String>,
    /// The counters of its latest MapReduce job, by group and name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: Counters,
    /// When the latest attempt ended.
    #[schemars(extend("format" = "date-time"))]
    pub completion_time: Option<String>,
}
