//! The ResourceManager's Prometheus metrics.

use std::sync::LazyLock;

use howdah_yarn_wire::State;
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_int_counter,
    register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

use crate::cluster::Totals;

pub struct Metrics {
    pub active: IntGauge,
    recovering: IntGauge,
    nodes: IntGauge,
    containers: IntGauge,
    applications: IntGaugeVec,
    memory_bytes: IntGaugeVec,
    vcores: IntGaugeVec,
    applications_ended: IntCounterVec,
    pub nodes_lost: IntCounter,
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are valid and distinct"));

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let name = |name| format!("howdah_resourcemanager_{name}");
        Ok(Self {
            active: register_int_gauge!(name("active"), "1 on the active, 0 on a standby")?,
            recovering: register_int_gauge!(name("recovering"), "1 while nodes are awaited")?,
            nodes: register_int_gauge!(name("nodes"), "Registered NodeManagers")?,
            containers: register_int_gauge!(name("containers"), "Granted containers")?,
            applications: register_int_gauge_vec!(
                name("applications"),
                "Unfinished applications",
                &["state"]
            )?,
            memory_bytes: register_int_gauge_vec!(
                name("memory_bytes"),
                "Memory for containers",
                &["kind"]
            )?,
            vcores: register_int_gauge_vec!(name("vcores"), "Cores for containers", &["kind"])?,
            applications_ended: register_int_counter_vec!(
                name("applications_ended_total"),
                "Ended applications",
                &["state"]
            )?,
            nodes_lost: register_int_counter!(
                name("nodes_lost_total"),
                "NodeManager sessions that ended"
            )?,
        })
    }

    pub fn observe(&self, totals: &Totals) {
        self.recovering.set(totals.recovering.into());
        self.nodes.set(totals.nodes as i64);
        self.containers.set(totals.containers as i64);
        for state in [State::Accepted, State::Running] {
            // Shows a zero before the first application comes.
            self.applications.with_label_values(&[state.to_string()]);
        }
        for (kind, amount) in [("capacity", totals.capacity), ("allocated", totals.allocated)] {
            self.memory_bytes
                .with_label_values(&[kind])
                .set((amount.memory_mb << 20).cast_signed());
            self.vcores.with_label_values(&[kind]).set(amount.vcores.into());
        }
    }

    /// An application's published state has gone from `before` to `after`.
    pub fn count_change(&self, before: Option<State>, after: Option<State>) {
        for (state, change) in [(before, -1), (after, 1)] {
            if let Some(state) = state.filter(|state| before != after && !state.is_final()) {
                self.applications.with_label_values(&[state.to_string()]).add(change);
            }
        }
    }

    pub fn count_ending(&self, state: State) {
        self.applications_ended.with_label_values(&[state.to_string()]).inc();
    }
}
