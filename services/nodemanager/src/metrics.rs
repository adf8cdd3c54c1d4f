//! The NodeManager's Prometheus metrics.

use std::sync::LazyLock;

use prometheus::{
    IntCounter, IntCounterVec, IntGauge, register_int_counter, register_int_counter_vec,
    register_int_gauge,
};

pub struct Metrics {
    pub containers: IntGauge,
    pub containers_ended: IntCounterVec,
    pub localized_bytes: IntCounter,
    pub cache_hits: IntCounter,
    pub shuffle_bytes: IntCounter,
    pub healthy: IntGauge,
    pub scratch_bytes: IntGauge,
    pub log_gatherings: IntCounterVec,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        Ok(Self {
            containers: register_int_gauge!(
                "howdah_nodemanager_containers",
                "Containers starting or running"
            )?,
            containers_ended: register_int_counter_vec!(
                "howdah_nodemanager_containers_ended_total",
                "Containers that have ended",
                &["outcome"]
            )?,
            localized_bytes: register_int_counter!(
                "howdah_nodemanager_localized_bytes_total",
                "Bytes fetched and unpacked for containers"
            )?,
            cache_hits: register_int_counter!(
                "howdah_nodemanager_cache_hits_total",
                "Public files that an application found on the node already"
            )?,
            healthy: register_int_gauge!(
                "howdah_nodemanager_healthy",
                "1 unless the node asks for no new containers"
            )?,
            scratch_bytes: register_int_gauge!(
                "howdah_nodemanager_scratch_bytes",
                "Bytes in the local and log folders, measured only if they have a limit"
            )?,
            log_gatherings: register_int_counter_vec!(
                "howdah_nodemanager_log_gatherings_total",
                "Tries to move an application's logs to HDFS",
                &["outcome"]
            )?,
            shuffle_bytes: register_int_counter!(
                "howdah_nodemanager_shuffle_bytes_total",
                "Bytes sent to reducers"
            )?,
        })
    }
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are valid and distinct"));

/// Makes the metrics visible before their first change.
pub fn register() {
    LazyLock::force(&METRICS);
}
