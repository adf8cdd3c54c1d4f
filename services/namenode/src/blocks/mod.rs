//! Where the blocks are, and keeping them there.
//!
//! | Module | Job |
//! |---|---|
//! | `placement`, `plan`, `balance`, `release`, `salvage` | decisions, with no I/O |
//! | `node`, `replicas`, `fleet` | what the DataNodes have said |
//! | `agenda`, `repair`, `jobs` | what a leader has found, and the orders that it has given |
//! | `session`, `upkeep`, `recovery`, `duties`, `authority` | the tasks that talk and wait |

mod agenda;
mod authority;
mod balance;
mod duties;
mod fleet;
mod jobs;
mod node;
pub mod placement;
mod plan;
mod recovery;
mod release;
mod repair;
mod replicas;
mod salvage;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use howdah_control::datanode::Bandwidth;
use howdah_control::datanode::order::Action;
use howdah_host::Clock;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, SetOnce, mpsc};
use tokio::time::{Instant, timeout_at};

pub use self::agenda::HealthCounts;
pub use self::balance::{BalanceProgress, Threshold};
pub use self::fleet::Fleet;
pub use self::node::Node;
pub use self::release::{Release, counted};
pub use self::replicas::Condition;
use self::salvage::Testimony;
pub use self::settings::Settings;
use crate::consensus::Consensus;
use crate::grants::Notary;
use crate::ids::{BlockId, NodeId, Stamp};
use crate::namespace::Cluster;

/// Calls that wait for a block are spread over this many queues, so that a report wakes few.
const WAIT_QUEUES: usize = 256;

pub struct BlockManager {
    pub fleet: RwLock<Fleet>,
    pub settings: Settings,
    pub notary: Notary,
    consensus: Arc<Consensus>,
    clock: Arc<dyn Clock>,
    started_at: Duration,
    cluster: SetOnce<Cluster>,
    sessions_opened: AtomicU64,
    block_reported: [Notify; WAIT_QUEUES],
    nodes_changed: Notify,
    work_arrived: Notify,
    /// The recoveries that are waiting for nodes to answer a fence.
    hearings: Mutex<HashMap<Stamp, mpsc::Sender<Testimony>>>,
    /// The last DataNode that was refused as another cluster's, and when.
    stranger: Mutex<Option<(String, Duration)>>,
}

impl BlockManager {
    pub fn new(
        consensus: Arc<Consensus>,
        clock: Arc<dyn Clock>,
        settings: Settings,
        notary: Notary,
    ) -> Self {
        Self {
            fleet: RwLock::default(),
            consensus,
            started_at: clock.monotonic(),
            clock,
            settings,
            notary,
            cluster: SetOnce::new(),
            sessions_opened: AtomicU64::new(0),
            block_reported: std::array::from_fn(|_| Notify::new()),
            nodes_changed: Notify::new(),
            work_arrived: Notify::new(),
            hearings: Mutex::default(),
            stranger: Mutex::default(),
        }
    }

    /// Lets DataNodes in. The cluster never changes, so only the first call counts.
    pub fn open(&self, cluster: Cluster) {
        drop(self.cluster.set(cluster));
    }

    pub async fn cluster(&self) -> &Cluster {
        self.cluster.wait().await
    }

    pub fn uptime(&self) -> Duration {
        self.clock.monotonic() - self.started_at
    }

    /// Has the blocks looked at within a few seconds.
    pub fn review(&self, blocks: &[BlockId]) {
        if !blocks.is_empty() {
            let mut fleet = self.fleet.write();
            blocks.iter().for_each(|block| fleet.note_change(*block));
            if fleet.has_due_work() {
                self.work_arrived.notify_one();
            }
        }
    }

    /// Has the block copied now if it is not safe, since someone is waiting for that.
    pub fn demand(&self, block: BlockId) {
        self.change(|fleet| fleet.demand(block));
    }

    /// Has the node verify a replica that a reader calls corrupt.
    pub fn suspect(&self, node: &NodeId, block: BlockId) {
        self.change(|fleet| fleet.suspect(node, block));
    }

    /// Returns how many there are, or `None` if a new leader has not found them all yet.
    pub fn discard_orphans(&self) -> Option<u64> {
        self.change(Fleet::discard_orphans)
    }

    /// Balances to this threshold for the next few seconds.
    pub fn request_pass(&self, threshold: Threshold) -> BalanceProgress {
        self.change(|fleet| fleet.request_pass(threshold, self.clock.monotonic()));
        self.fleet.read().balance_progress(threshold)
    }

    /// Reaches the nodes that are connected now. False if this NameNode may give no orders.
    pub fn set_balancer_bandwidth(&self, bytes_per_second: u64) -> bool {
        let everyone = |fleet: &Fleet| fleet.nodes().map(|node| node.slot).collect();
        self.order_each(everyone, &Action::Bandwidth(Bandwidth { bytes_per_second })).is_some()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Fleet) -> T) -> T {
        let outcome = change(&mut self.fleet.write());
        self.work_arrived.notify_one();
        outcome
    }

    /// Waits for a condition that depends on one block's replicas. False if time ran out.
    pub async fn wait_for_block(
        &self,
        block: BlockId,
        limit: Duration,
        holds: impl Fn(&Fleet) -> bool,
    ) -> bool {
        self.wait(self.waiters(block), limit, holds).await
    }

    /// Waits for a condition that depends on which nodes are live. False if time ran out.
    pub async fn wait_for_nodes(&self, limit: Duration, holds: impl Fn(&Fleet) -> bool) -> bool {
        self.wait(&self.nodes_changed, limit, holds).await
    }

    async fn wait(
        &self,
        changes: &Notify,
        limit: Duration,
        holds: impl Fn(&Fleet) -> bool,
    ) -> bool {
        let deadline = Instant::now() + limit;
        loop {
            let changed = changes.notified();
            if holds(&self.fleet.read()) {
                return true;
            }
            if timeout_at(deadline, changed).await.is_err() {
                return false;
            }
        }
    }

    fn waiters(&self, block: BlockId) -> &Notify {
        &self.block_reported[block.0 as usize % WAIT_QUEUES]
    }

    fn announce_nodes_changed(&self) {
        self.block_reported.iter().chain([&self.nodes_changed]).for_each(Notify::notify_waiters);
        self.work_arrived.notify_one();
    }
}
