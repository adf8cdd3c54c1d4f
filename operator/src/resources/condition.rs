//! Status conditions. Each is a verdict with its reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The types of condition.
pub mod kind {
    /// Everything that the resource declares is up.
    pub const READY: &str = "Ready";
    /// The cluster takes files and jobs, though some pod may be down.
    pub const AVAILABLE: &str = "Available";
    /// There are as many workers as were asked for.
    pub const SCALED: &str = "Scaled";
    /// Every pod runs the current spec.
    pub const UP_TO_DATE: &str = "UpToDate";
    pub const COMPLETE: &str = "Complete";
    pub const FAILED: &str = "Failed";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Verdict,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
}

impl Condition {
    pub fn met(kind: &str, reason: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            status: Verdict::True,
            reason: reason.into(),
            message: message.into(),
            observed_generation: None,
            last_transition_time: None,
        }
    }

    pub fn unmet(kind: &str, reason: &str, message: impl Into<String>) -> Self {
        Self { status: Verdict::False, ..Self::met(kind, reason, message) }
    }

    pub fn unknown(kind: &str, reason: &str, message: impl Into<String>) -> Self {
        Self { status: Verdict::Unknown, ..Self::met(kind, reason, message) }
    }

    pub fn is_met(&self) -> bool {
        self.status == Verdict::True
    }
}

/// The latest verdicts on the resource, each with its reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn met(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| condition.is_met())
    }

    pub fn unmet(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| !condition.is_met())
    }

    pub fn set(&mut self, condition: Condition) {
        match self.0.iter_mut().find(|old| old.kind == condition.kind) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }
}
