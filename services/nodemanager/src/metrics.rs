//! The NodeManager's Prometheus metrics.

use std::sync::LazyLock;

use howdah_yarn_wire::Resources;
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_int_counter,
    register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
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
    memory_bytes: IntGaugeVec,
    vcores: IntGaugeVec,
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
            memory_bytes: register_int_gauge_vec!(
                "howdah_nodemanager_memory_bytes",
                "Memory for containers",
                &["kind"]
            )?,
            vcores: register_int_gauge_vec!(
                "howdah_nodemanager_vcores",
                "Cores for containers",
                &["kind"]
            )?,
        })
    }

    pub fn count_start(&self, resources: Resources) {
        self.containers.inc();
        self.add("allocated", resources, 1);
    }

    pub fn count_end(&self, resources: Resources, outcome: &str) {
        self.containers.dec();
        self.containers_ended.with_label_values(&[outcome]).inc();
        self.add("allocated", resources, -1);
    }

    pub fn allocated(&self) -> Resources {
        let [bytes, vcores] = [&self.memory_bytes, &self.vcores]
            .map(|gauges| gauges.with_label_values(&["allocated"]).get().cast_unsigned());
        Resources::new(bytes >> 20, vcores as u32)
    }

    fn add(&self, kind: &str, resources: Resources, sign: i64) {
        let bytes = (resources.memory_mb << 20).cast_signed();
        self.memory_bytes.with_label_values(&[kind]).add(bytes.wrapping_mul(sign));
        self.vcores.with_label_values(&[kind]).add(i64::from(resources.vcores) * sign);
    }
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are valid and distinct"));

/// Makes the metrics visible before their first change.
pub fn register(capacity: Resources) {
    METRICS.add("capacity", capacity, 1);
    METRICS.add("allocated", Resources::default(), 1);
    for outcome in ["succeeded", "failed", "stopped", "over_memory", "over_scratch"] {
        METRICS.containers_ended.with_label_values(&[outcome]);
    }
    for outcome in ["succeeded", "failed"] {
        METRICS.log_gatherings.with_label_values(&[outcome]);
    }
}
