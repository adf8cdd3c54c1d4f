//! The scheduler and its queues.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{People, rule};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Yarn {
    /// fifo, capacity or fair. It is capacity if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<Scheduler>,
    /// Jobs go in the queues that have none below them. With no list there is one queue, `default`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["path"],
        "x-kubernetes-validations" = [rule(
            "self.all(queue, self.map(other, \
             has(other.guaranteePercent) && other.path.find('^.*[.]') == queue.path.find('^.*[.]'), \
             other.guaranteePercent).sum() <= 100)",
            "the queues under one parent are guaranteed more than all of it: lower a guaranteePercent",
        )],
    ))]
    pub queues: Vec<Queue>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    Fifo,
    Capacity,
    Fair,
}

impl Scheduler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fifo => "fifo",
            Self::Capacity => "capacity",
            Self::Fair => "fair",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "!has(self.guaranteePercent) || !has(self.maxPercent) || self.guaranteePercent <= self.maxPercent",
    "a queue is guaranteed more than it may have: raise maxPercent, or lower guaranteePercent",
)]))]
pub struct Queue {
    /// Its place below the root, such as `etl.nightly`. A parent needs no entry of its own.
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[-_A-Za-z0-9]+([.][-_A-Za-z0-9]+){0,7}$')",
        "write up to eight names of letters, digits, _ and -, joined by dots, such as etl.nightly",
    ), rule(
        "!self.matches('(^|[.])root([.]|$)')",
        "no queue can be named root: write etl.nightly for root.etl.nightly",
    )]))]
    pub path: String,
    /// The share of its parent that it can count on. Those that have none divide the rest by weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub guarantee_percent: Option<i32>,
    /// The most of its parent that it may use, even if the rest is idle.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub max_percent: Option<i32>,
    /// Weighs its share of spare room against the queues beside it. It is 1 if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub weight: Option<i32>,
    /// Users who compete for the queue get even shares of it, but none less than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub min_user_percent: Option<i32>,
    /// The most that one user may hold, in percent of the queue's guarantee.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_user_percent: Option<i32>,
    /// Whether its containers may be stopped to give another queue its guarantee. By default, as its parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemptible: Option<bool>,
    /// Who may submit to it and to the queues below it. Everyone may where no queue at or above it has a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitters: Option<People>,
    /// Who may see and kill others' jobs in it and in the queues below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub administrators: Option<People>,
}
