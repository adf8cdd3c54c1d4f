//! What the operator shows at `/metrics`. Anybody may read that, so no label names a resource.

use std::sync::LazyLock;
use std::time::Duration;

use kube::api::DynamicObject;
use prometheus::{
    HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, exponential_buckets,
    register_histogram_vec, register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

use super::api;
use crate::resources::kind;

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("the names are valid and distinct"));

pub struct Metrics {
    leading: IntGauge,
    passes: IntCounterVec,
    pass_seconds: HistogramVec,
    watch_errors: IntCounterVec,
    resources: IntGaugeVec,
    unready: IntGaugeVec,
    failing: IntGaugeVec,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let name = |name| format!("howdah_operator_{name}");
        let by_kind = |gauge, help: &str| register_int_gauge_vec!(name(gauge), help, &["kind"]);
        Ok(Self {
            leading: register_int_gauge!(
                name("leading"),
                "1 on the operator that holds the Lease"
            )?,
            passes: register_int_counter_vec!(
                name("passes_total"),
                "Passes over a resource",
                &["kind", "outcome"]
            )?,
            pass_seconds: register_histogram_vec!(
                name("pass_seconds"),
                "Time of a pass",
                &["kind"],
                exponential_buckets(0.005, 3.0, 9)?
            )?,
            watch_errors: register_int_counter_vec!(
                name("watch_errors_total"),
                "Watches of the API server that failed",
                &["kind"]
            )?,
            resources: by_kind("resources", "Resources in all namespaces")?,
            unready: by_kind("unready_resources", "Resources whose Ready condition is not True")?,
            failing: by_kind("failing_resources", "Resources whose last pass failed")?,
        })
    }

    /// One that does not lead watches nothing, and so has nothing to say of resources.
    pub fn set_leading(&self, is_leading: bool) {
        self.leading.set(is_leading.into());
        [&self.resources, &self.unready, &self.failing].into_iter().for_each(IntGaugeVec::reset);
    }

    pub fn count_pass<T>(&self, kind: &str, result: &anyhow::Result<T>, took: Duration) {
        let outcome = match result {
            Ok(_) => "succeeded",
            Err(error) if api::is_conflict(error) => "conflict",
            Err(_) => "failed",
        };
        self.passes.with_label_values(&[kind, outcome]).inc();
        self.pass_seconds.with_label_values(&[kind]).observe(took.as_secs_f64());
    }

    pub fn count_watch_error(&self, kind: &str) {
        self.watch_errors.with_label_values(&[kind]).inc();
    }

    /// `failing` is how many of the `objects` failed their last pass.
    pub fn take_stock(
        &self,
        (kind, headline): (&str, &str),
        objects: &[impl AsRef<DynamicObject>],
        failing: usize,
    ) {
        self.resources.with_label_values(&[kind]).set(objects.len() as i64);
        self.failing.with_label_values(&[kind]).set(failing as i64);
        // Shows a zero before the first error.
        self.watch_errors.with_label_values(&[kind]);
        if headline == kind::READY {
            let unready = objects.iter().filter(|object| !is_ready(object.as_ref())).count();
            self.unready.with_label_values(&[kind]).set(unready as i64);
        }
    }
}

fn is_ready(object: &DynamicObject) -> bool {
    let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == kind::READY && condition["status"] == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::parse;

    fn shown() -> Vec<String> {
        let page = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap();
        let lines = page.lines().filter_map(|line| line.strip_prefix("howdah_operator_"));
        lines.filter(|line| !line.starts_with("pass_seconds")).map(String::from).collect()
    }

    #[test]
    fn a_leader_counts_passes_and_resources_and_forgets_those_when_deposed() {
        let object = |conditions| {
            let object =
                json!({"metadata": {"name": "lake"}, "status": {"conditions": conditions}});
            Box::<DynamicObject>::new(parse(object))
        };
        let objects = [
            object(json!([{"type": "Ready", "status": "True"}])),
            object(
                json!([{"type": "Scaled", "status": "True"}, {"type": "Ready", "status": "False"}]),
            ),
            object(json!(null)),
        ];
        METRICS.set_leading(true);
        METRICS.take_stock(("Pool", kind::READY), &objects, 1);
        METRICS.count_pass("Pool", &Ok(()), Duration::ZERO);
        METRICS.count_pass::<()>("Pool", &Err(anyhow::anyhow!("lake is odd")), Duration::ZERO);
        let expected = [
            r#"failing_resources{kind="Pool"} 1"#,
            "leading 1",
            r#"passes_total{kind="Pool",outcome="failed"} 1"#,
            r#"passes_total{kind="Pool",outcome="succeeded"} 1"#,
            r#"resources{kind="Pool"} 3"#,
            r#"unready_resources{kind="Pool"} 2"#,
            r#"watch_errors_total{kind="Pool"} 0"#,
        ];
        assert_eq!(shown(), expected);
        METRICS.set_leading(false);
        assert_eq!(shown(), ["leading 0", expected[2], expected[3], expected[6]]);
    }
}
