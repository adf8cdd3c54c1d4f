//! Sets the replicas of the pools that scale by themselves.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;

use super::api::kind_of;
use super::cluster::Pass;
use crate::plan::Snapshot;
use crate::plan::autoscaling::{Autoscaler, Resize, Usage};
use crate::plan::backlog::{self, Demand};
use crate::plan::events::Event;
use crate::resources::DataNodePool;

/// What is known of a pool that has not been looked at for this long is dropped: it is gone, or another
/// operator led in the meantime.
const FORGET_AFTER: Duration = Duration::from_secs(120);

pub struct Autoscalers {
    start: Instant,
    /// By the pool's uid.
    pools: Mutex<HashMap<String, Memory>>,
}

/// A pool uses one of the two autoscalers.
#[derive(Default)]
struct Memory {
    last_used: Duration,
    storage: Autoscaler,
    compute: backlog::Autoscaler,
}

impl Default for Autoscalers {
    fn default() -> Self {
        Self { start: Instant::now(), pools: Mutex::default() }
    }
}

impl Autoscalers {
    fn resize(
        &self,
        pool: &DataNodePool,
        snapshot: &Snapshot,
        demand: Option<Demand>,
    ) -> Option<Resize> {
        let spec = &pool.spec.data_nodes;
        let (policy, usage) = (spec.autoscaling.as_ref()?, Usage::of(&pool.name_any(), snapshot));
        let (mut pools, now) = (self.pools.lock(), self.start.elapsed());
        pools.retain(|_, memory| now.saturating_sub(memory.last_used) < FORGET_AFTER);
        let memory = pools.entry(pool.uid()?).or_default();
        memory.last_used = now;
        match pool.is_compute() {
            true => memory.compute.resize(policy.bounds(spec.role), spec.replicas, demand, now),
            false => memory.storage.resize(policy, spec.replicas, usage, now),
        }
    }
}

/// Writes only `replicas`, as a user would, so the next pass takes the same safe path.
pub async fn resize_pools(
    pass: &Pass<'_>,
    snapshot: &Snapshot,
    pools: &[DataNodePool],
) -> anyhow::Result<()> {
    for (pool, demand) in pools.iter().zip(backlog::demands(pools, snapshot)) {
        if let Some(Resize { replicas, why }) =
            pass.context.autoscalers.resize(pool, snapshot, demand)
        {
            let patch = json!({"spec": {"replicas": replicas}});
            pass.kubernetes.patch(&kind_of::<DataNodePool>(), &pool.metadata, patch).await?;
            let (name, old) = (pool.name_any(), pool.spec.data_nodes.replicas);
            let message = format!("scale pool {name} from {old} to {replicas}: {why}");
            pass.kubernetes.record(pass.object, Event::normal("Autoscaled", message)).await;
        }
    }
    Ok(())
}
