//! The ResourceManager's Prometheus metrics.

use std::convert::Infallible;
use std::sync::LazyLock;
use std::time::Duration;

use howdah_yarn_wire::{FleetStatus, State};
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_int_counter,
    register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

use crate::cluster::Totals;
use crate::manager::Manager;

/// A survey's cost grows with the nodes and applications, so no scrape may start one.
const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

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
    unhealthy_nodes: IntGauge,
    draining_nodes: IntGauge,
    pending_containers: IntGauge,
    queue_memory_bytes: IntGaugeVec,
    queue_applications: IntGaugeVec,
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are valid and distinct"));

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let name = |name| format!("howdah_resourcemanager_{name}");
        let metrics = Self {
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
            unhealthy_nodes: register_int_gauge!(
                name("unhealthy_nodes"),
                "NodeManagers that ask for no new containers"
            )?,
            draining_nodes: register_int_gauge!(
                name("draining_nodes"),
                "NodeManagers that are closed in order to stop"
            )?,
            pending_containers: register_int_gauge!(
                name("pending_containers"),
                "Asks that more nodes would serve"
            )?,
            queue_memory_bytes: register_int_gauge_vec!(
                name("queue_memory_bytes"),
                "Memory of a leaf queue",
                &["queue", "kind"]
            )?,
            queue_applications: register_int_gauge_vec!(
                name("queue_applications"),
                "Unfinished applications of a leaf queue",
                &["queue", "state"]
            )?,
        };
        // Shows zeros before the first application comes.
        for state in [State::Accepted, State::Running] {
            metrics.applications.with_label_values(&[state.to_string()]);
        }
        for state in [State::Succeeded, State::Failed, State::Killed] {
            metrics.ended(state);
        }
        Ok(metrics)
    }

    pub async fn keep_surveying(&self, manager: &Manager) -> Infallible {
        loop {
            self.observe_fleet(&manager.fleet());
            tokio::time::sleep(SURVEY_INTERVAL).await;
        }
    }

    /// The queues are those of the settings, so no caller can add a label.
    fn observe_fleet(&self, fleet: &FleetStatus) {
        let nodes = fleet.nodes.iter();
        self.unhealthy_nodes.set(nodes.clone().filter(|it| !it.trouble.is_empty()).count() as i64);
        self.draining_nodes.set(nodes.filter(|it| it.draining).count() as i64);
        self.pending_containers.set(fleet.backlog.containers.cast_signed());
        let capacity = fleet.capacity();
        for queue in fleet.queues.iter().filter(|queue| queue.leaf) {
            let path = queue.path.as_str();
            for (kind, amount) in [
                ("guaranteed", capacity.scaled(queue.guarantee)),
                ("allocated", queue.used),
                ("pending", queue.backlog.total),
            ] {
                let bytes = amount.memory_mb.saturating_mul(1 << 20).try_into().unwrap_or(i64::MAX);
                self.queue_memory_bytes.with_label_values(&[path, kind]).set(bytes);
            }
            for (state, count) in
                [("running", queue.running_applications), ("waiting", queue.waiting_applications)]
            {
                self.queue_applications.with_label_values(&[path, state]).set(count.into());
            }
        }
    }

    /// How many applications have ended in `state` since this process started.
    pub fn ended(&self, state: State) -> u64 {
        self.applications_ended.with_label_values(&[state.to_string()]).get()
    }

    pub fn observe(&self, totals: &Totals) {
        self.recovering.set(totals.recovering.into());
        self.nodes.set(totals.nodes as i64);
        self.containers.set(totals.containers as i64);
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
