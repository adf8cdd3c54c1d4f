//! What the DataNode shows at `/metrics`.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, Opts, exponential_buckets};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("the names are valid and distinct"));

/// Makes the metrics visible before their first change.
pub fn register() {
    LazyLock::force(&METRICS);
}

pub struct Metrics {
    pub read_bytes: IntCounter,
    pub written_bytes: IntCounter,
    pub verified_bytes: IntCounter,
    pub finalized_replicas: IntCounter,
    pub copied_replicas: IntCounter,
    pub deleted_replicas: IntCounter,
    pub failed_replicas: IntCounter,
    pub failed_operations: IntCounter,
    pub denied_operations: IntCounter,
    pub refused_orders: IntCounter,
    pub sync_seconds: Histogram,
    pub replicas: IntGauge,
    pub capacity_bytes: IntGauge,
    pub used_bytes: IntGauge,
    pub remaining_bytes: IntGauge,
    pub failed_volumes: IntGauge,
    pub transfers: IntGauge,
    pub sessions: IntGauge,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let options = |name: &str, help: &str| Opts::new(name, help).namespace("howdah_datanode");
        let counter = |name, help| registered(IntCounter::with_opts(options(name, help))?);
        let gauge = |name, help| registered(IntGauge::with_opts(options(name, help))?);
        let sync = HistogramOpts::from(options("sync_seconds", "Time to sync a replica's file"))
            .buckets(exponential_buckets(0.000_1, 4.0, 9)?);
        Ok(Self {
            read_bytes: counter("read_bytes_total", "Block data sent to readers")?,
            written_bytes: counter("written_bytes_total", "Block data stored")?,
            verified_bytes: counter("verified_bytes_total", "Block data read to verify it")?,
            finalized_replicas: counter("finalized_replicas_total", "Writes and recoveries ended")?,
            copied_replicas: counter("copied_replicas_total", "Replicas taken from other nodes")?,
            deleted_replicas: counter("deleted_replicas_total", "Replicas deleted on order")?,
            failed_replicas: counter("failed_replicas_total", "Replicas marked corrupt")?,
            failed_operations: counter("failed_operations_total", "Transfers ended by an error")?,
            denied_operations: counter("denied_operations_total", "Transfers not let in")?,
            refused_orders: counter("refused_orders_total", "Orders from an outdated NameNode")?,
            sync_seconds: registered(Histogram::with_opts(sync)?)?,
            replicas: gauge("replicas", "Replicas held")?,
            capacity_bytes: gauge("capacity_bytes", "Space for replicas")?,
            used_bytes: gauge("used_bytes", "Space that replicas take")?,
            remaining_bytes: gauge("remaining_bytes", "Space left for replicas")?,
            failed_volumes: gauge("failed_volumes", "Volumes that are out of service")?,
            transfers: gauge("transfers", "Data transfer operations under way")?,
            sessions: gauge("namenode_sessions", "NameNodes that have this node's full report")?,
        })
    }
}

fn registered<M: Collector + Clone + 'static>(metric: M) -> prometheus::Result<M> {
    prometheus::register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// Adds one to a gauge for as long as it lives.
pub struct Counted(&'static IntGauge);

impl Counted {
    pub fn new(gauge: &'static IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
