//! Whether a write to the API server would change anything, so that a settled cluster causes none.

use serde_json::{Value, json};

use crate::build::Manifest;
use crate::names::{self, annotation};

/// The manifest as it is sent: without its nulls, and annotated with its own digest.
///
/// The digest shows that a field has been dropped, which comparing with the live object cannot,
/// since the API server adds fields of its own.
pub fn stamped(mut manifest: Manifest) -> Manifest {
    let precondition = manifest["metadata"]["resourceVersion"].take();
    drop_nulls(&mut manifest);
    manifest["metadata"]["annotations"][annotation::APPLIED] =
        json!(names::digest(&manifest.to_string()));
    if !precondition.is_null() {
        manifest["metadata"]["resourceVersion"] = precondition;
    }
    manifest
}

/// Whether `live` has all that a stamped manifest says.
pub fn is_applied(manifest: &Value, live: &Value) -> bool {
    match (manifest, live) {
        (Value::Object(fields), _) => {
            fields.iter().all(|(key, value)| match (key.as_str(), value) {
                // The API server respells quantities, 1024Mi as 1Gi. The digest covers changes to them.
                ("requests" | "limits", _) => true,
                _ => is_applied(value, &live[key]),
            })
        }
        (Value::Array(items), Value::Array(live)) => {
            items.len() == live.len()
                && items.iter().zip(live).all(|(item, live)| is_applied(item, live))
        }
        // It also leaves out what is empty.
        (Value::Array(items), Value::Null) => items.is_empty(),
        (Value::String(text), Value::Null) => text.is_empty(),
        (Value::Bool(false), Value::Null) => true,
        _ => manifest == live,
    }
}

/// The status to write, unless it says the same as the `old` one.
///
/// Each condition keeps its time for as long as its verdict stays.
pub fn new_status(
    mut status: Value,
    old: &Value,
    generation: Option<i64>,
    now: &str,
) -> Option<Value> {
    status["observedGeneration"] = json!(generation);
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        let mut earlier = old["conditions"].as_array().into_iter().flatten();
        let unchanged = earlier
            .find(|old| old["type"] == condition["type"] && old["status"] == condition["status"]);
        condition["lastTransitionTime"] =
            unchanged.map_or_else(|| json!(now), |old| old["lastTransitionTime"].clone());
        condition["observedGeneration"] = json!(generation);
    }
    drop_nulls(&mut status);
    (status != *old).then_some(status)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(spec: Value) -> Value {
        stamped(json!({"metadata": {"name": "a"}, "spec": spec}))
    }

    #[test]
    fn what_the_api_server_adds_drops_and_respells_needs_no_write() {
        let desired = manifest(
            json!({"ports": [{"port": 1}], "tolerations": [], "class": null, "readOnly": false, "limits": {"memory": "1024Mi"}}),
        );
        let mut live = desired.clone();
        live["spec"] = json!({"ports": [{"port": 1, "protocol": "TCP"}], "type": "ClusterIP", "limits": {"memory": "1Gi"}});
        assert!(is_applied(&desired, &live));
    }

    #[test]
    fn drift_and_a_dropped_field_need_a_write() {
        let desired = manifest(json!({"replicas": 3, "ports": [1]}));
        for (field, drifted) in
            [("replicas", json!(2)), ("ports", json!([1, 2])), ("ports", Value::Null)]
        {
            let mut live = desired.clone();
            live["spec"][field] = drifted;
            assert!(!is_applied(&desired, &live), "{live}");
        }
        assert!(!is_applied(&manifest(json!({"replicas": 3})), &desired));
    }

    #[test]
    fn a_precondition_is_sent_but_does_not_change_the_digest() {
        let at = |version: &str| {
            stamped(json!({"metadata": {"resourceVersion": version}}))["metadata"].clone()
        };
        assert_eq!(at("1")["annotations"], at("2")["annotations"]);
        assert_eq!(at("2")["resourceVersion"], "2");
    }

    #[test]
    fn status_is_written_only_on_a_change_and_times_mark_changes_of_verdict() {
        let status = |verdict: &str, message: &str| json!({"active": null, "conditions": [{"type": "Ready", "status": verdict, "message": message}]});
        let time =
            |status: Option<Value>| status.unwrap()["conditions"][0]["lastTransitionTime"].clone();
        let first = new_status(status("False", "a"), &Value::Null, Some(1), "t1").unwrap();
        assert_eq!(new_status(status("False", "a"), &first, Some(1), "t2"), None);
        assert_eq!(time(new_status(status("False", "a"), &first, Some(2), "t2")), "t1");
        assert_eq!(time(new_status(status("False", "b"), &first, Some(1), "t2")), "t1");
        assert_eq!(time(new_status(status("True", "b"), &first, Some(1), "t2")), "t2");
    }
}
