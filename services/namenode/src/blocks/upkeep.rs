//! The loops that keep every block at its replication.

use std::io;
use std::time::Duration;

use howdah_host::spawn_blocking;
use parking_lot::RwLockWriteGuard;
use roaring::RoaringTreemap;

use super::BlockManager;
use super::agenda::Sweep;
use super::repair::Finding;
use super::replicas::Replicas;
use super::session::REPLICAS_PER_LOCK;
use crate::consensus::State;
use crate::error::Result;
use crate::ids::BlockId;
use crate::namespace::{Expectation, Trace, Tree};

const TICK: Duration = Duration::from_secs(1);
/// Unhealthy blocks are looked at again this often, whatever has happened.
const TICKS_PER_RETRY: u64 = 60;
/// A node that keeps connecting and never ends its report holds up all repairs for no more than
/// this many times `dead-after`.
const SURVEY_PATIENCE: u32 = 10;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const BLOCKS_PER_BATCH: usize = 1024;

impl BlockManager {
    /// Notices silent nodes, dead ones and overdue jobs. A standby runs it too, to be ready to take over.
    pub async fn keep_time(&self) {
        for tick in 1_u64.. {
            let before = self.clock.monotonic();
            tokio::time::sleep(TICK).await;
            let now = self.clock.monotonic();
            if now - before > 2 * TICK {
                // It is this process that was frozen, and what the nodes said is still unread.
                continue;
            }
            let is_leading = self.fleet.read().repairs.is_some();
            if !is_leading && let Err(error) = self.read_roster() {
                tracing::error!(%error, "cannot read the roster");
            }
            let nodes_changed = {
                let mut fleet = self.fleet.write();
                fleet.note_releases();
                fleet.tick_repairs(now);
                if tick % TICKS_PER_RETRY == 0 {
                    fleet.schedule(|agenda| agenda.request(Sweep::Unhealthy));
                }
                fleet.mark_stale(now) | fleet.bury_overdue(now, self.settings.dead_after)
            };
            if nodes_changed {
                self.announce_nodes_changed();
            }
            self.work_arrived.notify_one();
            while self.clock.monotonic() - now < TICK && self.purge_some() {
                tokio::task::yield_now().await;
            }
        }
    }

    fn purge_some(&self) -> bool {
        let mut fleet = self.fleet.write();
        let has_purged = fleet.purge_dead(REPLICAS_PER_LOCK);
        RwLockWriteGuard::unlock_fair(fleet);
        has_purged
    }

    /// A new leader looks at every block once, when all nodes have reported.
    pub(super) async fn survey(&self) -> Result<()> {
        let patience = self.settings.dead_after.saturating_mul(SURVEY_PATIENCE).min(DAY);
        self.wait_for_nodes(patience, |fleet| !fleet.awaits_reports()).await;
        let state = self.consensus.local();
        let recorded = spawn_blocking(move || {
            let ids = Tree::of(&state.view).block_ids()?;
            ids.map(|id| id.map(|id| id.0)).collect::<io::Result<RoaringTreemap>>()
        });
        let recorded = recorded.await??;
        self.fleet.write().survey(recorded);
        self.greet_all();
        self.work_arrived.notify_one();
        Ok(())
    }

    /// A leader's work: look at each block that anything happens to, and balance in between.
    pub(super) async fn repair(&self) -> Result<()> {
        loop {
            let batch = self.fleet.write().next_batch(BLOCKS_PER_BATCH);
            if batch.is_empty() {
                self.start_moves();
                self.work_arrived.notified().await;
                continue;
            }
            // Only a leader that has just proved itself may conclude that a block was freed.
            let state = self.consensus.read().await?;
            let (findings, unreadable) = spawn_blocking(move || examine_all(&state, batch)).await?;
            let mut fleet = self.fleet.write();
            fleet.schedule(|agenda| unreadable.into_iter().for_each(|id| agenda.add_soon(id)));
            let authority = self.authority(&fleet);
            fleet.act_on(findings, authority.as_ref(), self.clock.monotonic(), &mut rand::rng());
        }
    }

    fn start_moves(&self) {
        let mut fleet = self.fleet.write();
        if let Some(authority) = self.authority(&fleet) {
            fleet.balance(&self.settings, &authority, self.clock.monotonic());
        }
    }
}

/// The findings, and the blocks about which the namespace could not be read.
fn examine_all(state: &State, batch: Vec<(BlockId, Replicas)>) -> (Vec<Finding>, Vec<BlockId>) {
    let (mut findings, mut unreadable) = (Vec::new(), Vec::new());
    for (block, replicas) in batch {
        match examine(Tree::of(&state.view), block, replicas) {
            Ok(finding) => findings.push(finding),
            Err(error) => {
                tracing::error!(block = block.0, %error, "leaving a block alone");
                unreadable.push(block);
            }
        }
    }
    (findings, unreadable)
}

fn examine(tree: Tree, block: BlockId, replicas: Replicas) -> io::Result<Finding> {
    let expectation = tree.expectation(block)?;
    let mut known = match expectation {
        Expectation::Settled { block, .. } => Some(block.stamp),
        _ => None,
    };
    let mut orphans = smallvec::SmallVec::new();
    for replica in &replicas {
        let stamp = replica.block.stamp;
        if known == Some(stamp) || tree.knows(Trace::Stamp(stamp))? {
            known = Some(stamp);
        } else {
            orphans.push(replica.node);
        }
    }
    Ok(Finding { block, replicas, expectation, orphans })
}
