//! What a NameNode counts and times as it works. `status::gauges` has the rest of `/metrics`.

use std::sync::LazyLock;

use prometheus::{
    Gauge, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, exponential_buckets,
    register_gauge, register_histogram, register_histogram_vec, register_int_counter,
    register_int_counter_vec, register_int_gauge,
};

use crate::error::Error;

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("the names are valid and distinct"));

pub struct Metrics {
    /// Each method looks its own up once.
    pub call_seconds: HistogramVec,
    failed_calls: IntCounterVec,
    pub commit_seconds: Histogram,
    pub log_write_seconds: Histogram,
    takeovers: IntCounter,
    pub open_files: IntGauge,
    pub role_changed: Gauge,
}

pub fn name(name: &str) -> String {
    format!("howdah_namenode_{name}")
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let buckets = exponential_buckets(0.000_1, 4.0, 9)?;
        Ok(Self {
            call_seconds: register_histogram_vec!(
                name("call_seconds"),
                "Time to answer a client's call",
                &["method"],
                buckets.clone()
            )?,
            failed_calls: register_int_counter_vec!(
                name("failed_calls_total"),
                "Clients' calls that ended in an exception",
                &["exception"]
            )?,
            commit_seconds: register_histogram!(
                name("commit_seconds"),
                "Time to make a batch of changes durable on a quorum",
                buckets.clone()
            )?,
            log_write_seconds: register_histogram!(
                name("log_write_seconds"),
                "Time to write and sync this voter's log",
                buckets
            )?,
            takeovers: register_int_counter!(name("takeovers_total"), "Times it became active")?,
            open_files: register_int_gauge!(name("open_files"), "Files that are being written")?,
            role_changed: register_gauge!(
                name("role_change_timestamp_seconds"),
                "When it last became active, or ceased to be"
            )?,
        })
    }

    pub fn note_role(&self, is_active: bool, now_ms: u64) {
        self.role_changed.set(now_ms as f64 / 1000.0);
        self.takeovers.inc_by(is_active.into());
        // Only the active counts them, in its sweep of the leases.
        self.open_files.set(0);
    }

    /// The label is one of our own constants, so no caller can add to them.
    pub fn count_failure(&self, error: &Error) {
        let exception = error.class.rsplit(['.', '$']).next().unwrap_or_default();
        self.failed_calls.with_label_values(&[exception]).inc();
    }
}
