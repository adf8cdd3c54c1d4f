//! The events that a change of a cluster's status calls for.

use crate::resources::{Condition, HadoopClusterStatus, kind};

#[derive(Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }
}

/// One for each condition that has a new verdict or reason, and for each new warning.
///
/// Counts change all the time, so a message that differs only in its digits is not news.
pub fn of_change(old: &HadoopClusterStatus, new: &HadoopClusterStatus) -> Vec<Event> {
    let is_news = |new: &&Condition| {
        old.conditions.get(&new.kind).is_none_or(|old| {
            // Each step of a rollout has an event of its own.
            old.status != new.status || (old.reason != new.reason && new.kind != kind::UP_TO_DATE)
        })
    };
    let conditions = new.conditions.0.iter().filter(is_news).map(|condition| Event {
        is_warning: !condition.is_met()
            && [kind::READY, kind::AVAILABLE].contains(&&*condition.kind),
        reason: condition.reason.clone(),
        message: condition.message.clone(),
    });
    let words = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let known = Vec::from_iter(old.warnings.iter().map(|warning| words(warning)));
    let warnings = new.warnings.iter().filter(|warning| !known.contains(&words(warning)));
    let warnings = warnings.map(|warning| Event {
        is_warning: true,
        reason: "NeedsAttention".into(),
        message: warning.clone(),
    });
    let mut events = Vec::from_iter(conditions.chain(warnings));
    // One trouble often decides both `Ready` and `Available`.
    events.dedup();
    events
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::parse;

    #[test]
    fn only_news_makes_an_event() {
        let status = |verdict: &str, reason: &str, warning: &str| -> HadoopClusterStatus {
            let ready =
                json!({"type": "Ready", "status": verdict, "reason": reason, "message": warning});
            parse(json!({"conditions": [ready], "warnings": [warning]}))
        };
        let old = status("False", "MissingBlocks", "12 blocks are at risk");
        let reasons = |new| {
            Vec::from_iter(of_change(&old, &new).into_iter().map(|e| (e.reason, e.is_warning)))
        };
        assert_eq!(reasons(status("False", "MissingBlocks", "7 blocks are at risk")), []);
        assert_eq!(
            reasons(status("True", "Ready", "a disk is full")),
            [("Ready".to_owned(), false), ("NeedsAttention".to_owned(), true)]
        );
    }
}
