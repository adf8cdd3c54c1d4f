//! When each writer was last heard from, and recovering the files of those that are gone.
//!
//! Who holds a file is in the namespace. The times are the leader's alone, and a new leader counts
//! them from its own start.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use howdah_host::Clock;
use parking_lot::Mutex;

use crate::blocks::Fleet;
use crate::error::Result;
use crate::ids::{BlockId, InodeId};
use crate::metrics::METRICS;
use crate::namenode::NameNode;
use crate::namespace::{Expectation, FileState, Lease, Orphan, Tree};

/// After this, another client that wants the file gets it. Hadoop's clients assume this value.
pub const SOFT_LIMIT: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// A recovery that ends on too few nodes keeps its callers this long for the block to be copied.
const COPY_HOLD: Duration = Duration::from_secs(2);
const MAX_CONCURRENT_RECOVERIES: usize = 1024;
/// Past this, every lease is counted as renewed, which is safe and frees the table.
const MAX_REMEMBERED_WRITERS: usize = 1 << 20;

/// The pause after a look through all open files, which keeps those looks to a tenth of a core.
pub fn rest_after_scan(took: Duration) -> Duration {
    (10 * took).clamp(SWEEP_INTERVAL, SOFT_LIMIT)
}

pub struct Leases {
    clock: Arc<dyn Clock>,
    renewals: Mutex<Renewals>,
    recoveries: Mutex<HashMap<InodeId, Shared<BoxFuture<'static, ()>>>>,
}

#[derive(Default)]
struct Renewals {
    /// By user too, so that nobody keeps another's lease alive by giving its holder's name.
    by_holder: HashMap<(Arc<str>, String), Duration>,
    leading_since: Duration,
}

fn writer_of(lease: &Lease) -> (Arc<str>, String) {
    (lease.user.clone(), lease.holder.clone())
}

impl Leases {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, renewals: Mutex::default(), recoveries: Mutex::default() }
    }

    /// Counts every lease as renewed now.
    pub fn reset(&self) {
        let leading_since = self.clock.monotonic();
        *self.renewals.lock() = Renewals { by_holder: HashMap::new(), leading_since };
    }

    pub fn renew(&self, lease: &Lease) {
        let (writer, now) = (writer_of(lease), self.clock.monotonic());
        self.renewals.lock().by_holder.insert(writer, now);
    }

    pub fn silence(&self, lease: &Lease) -> Duration {
        let (writer, renewals) = (writer_of(lease), self.renewals.lock());
        let renewed_at = renewals.by_holder.get(&writer).unwrap_or(&renewals.leading_since);
        self.clock.monotonic().saturating_sub(*renewed_at)
    }

    fn forget_silent(&self, limit: Duration) {
        let now = self.clock.monotonic();
        let mut renewals = self.renewals.lock();
        renewals.by_holder.retain(|_, renewed_at| now.saturating_sub(*renewed_at) < limit);
        if renewals.by_holder.len() > MAX_REMEMBERED_WRITERS {
            drop(renewals);
            self.reset();
        }
    }
}

impl NameNode {
    /// Takes the file from `holder`, if any, and makes one attempt to close it. Callers share an
    /// attempt that is under way, so asking again never sets a recovery back.
    pub fn recover(
        self: &Arc<Self>,
        file: InodeId,
        holder: Option<String>,
    ) -> impl Future<Output = ()> + use<> {
        let start = || {
            let this = self.clone();
            let attempt = tokio::spawn(async move {
                if let Err(error) = this.attempt_recovery(file, holder).await {
                    tracing::warn!(file = file.0, %error, "could not recover a file yet");
                }
                this.leases.recoveries.lock().remove(&file);
            });
            attempt.map(drop).boxed().shared()
        };
        self.leases.recoveries.lock().entry(file).or_insert_with(start).clone()
    }

    async fn attempt_recovery(&self, id: InodeId, holder: Option<String>) -> Result<()> {
        let chain = self.journal.write(move |edit| {
            edit.check_not_in_safe_mode()?;
            if let Some(holder) = holder {
                edit.revoke_lease(id, &holder)?;
            }
            Ok(edit.tree().chain_by_id(id)?)
        });
        let Some(chain) = chain.await? else { return Ok(()) };
        let file = chain.file()?;
        if let (FileState::Recovering(recovery), Some(last)) = (&file.state, file.last)
            && let Some(block) = self.blocks.recover(last, recovery).await
        {
            let stamp = recovery.stamp;
            self.journal.write(move |edit| edit.finish_recovery(id, stamp, block)).await?;
            tracing::info!(path = %chain, length = file.last_offset + block.length, "recovered a file");
            // Nodes that were slow to answer have been left out, which may have left only one.
            let is_safe = |fleet: &Fleet| fleet.is_safe(block, file.replication);
            if block.length > 0 && !is_safe(&self.blocks.fleet.read()) {
                self.blocks.demand(block.id);
                self.blocks.wait_for_block(block.id, COPY_HOLD, is_safe).await;
            }
        }
        Ok(())
    }

    /// A leader's work: recover the files past the hard limit, and retry unfinished recoveries.
    pub async fn sweep_leases(self: &Arc<Self>) -> Result<()> {
        let mut rest = SWEEP_INTERVAL;
        loop {
            tokio::time::sleep(rest).await;
            self.reclaim_blocks().await?;
            let (this, began) = (self.clone(), self.clock.monotonic());
            let overdue = howdah_host::spawn_blocking(move || this.overdue_files()).await??;
            rest = rest_after_scan(self.clock.monotonic() - began);
            for batch in overdue.chunks(MAX_CONCURRENT_RECOVERIES) {
                let attempts =
                    batch.iter().map(|(file, holder)| self.recover(*file, holder.clone()));
                futures::future::join_all(attempts).await;
            }
            self.finalize_orphans().await?;
            self.leases.forget_silent(self.settings.lease_hard_limit.max(SOFT_LIMIT));
        }
    }

    /// Begins the recovery of the files whose last block survives only inside longer replicas, as
    /// when a lost history has appended to it.
    async fn reclaim_blocks(&self) -> Result<()> {
        if Tree::of(&self.consensus.local().view).superblock()?.refuses_changes() {
            return Ok(());
        }
        let reclaimable = self.blocks.fleet.read().reclaimable_blocks();
        for id in reclaimable.into_iter().map(BlockId) {
            let blocks = self.blocks.clone();
            let begun = self.journal.write(move |edit| {
                if let Expectation::Settled { block, .. } = edit.tree().expectation(id)?
                    && edit.check_not_in_safe_mode().is_ok()
                {
                    let fleet = blocks.fleet.read();
                    let longer = fleet.replicas(id).into_iter().filter(|r| r.extends(block));
                    let nodes: Vec<_> = longer.map(|r| fleet.node(r.node).id.clone()).collect();
                    if !nodes.is_empty() && fleet.holders(block).next().is_none() {
                        edit.reclaim(block, nodes)?;
                    }
                }
                Ok(())
            });
            begun.await?;
        }
        Ok(())
    }

    /// Finishes the blocks that a snapshot shows and whose files were deleted while being written.
    async fn finalize_orphans(&self) -> Result<()> {
        let orphans = Tree::of(&self.consensus.local().view).unfinished_orphans()?;
        for Orphan { block, replication, recovery } in orphans {
            if let Some(recovery) = recovery
                && let Some(block) = self.blocks.recover(block, &recovery).await
            {
                let finalized = Orphan { block, replication, recovery: None };
                self.journal.write(|edit| Ok(edit.adopt(finalized)?)).await?;
            }
        }
        Ok(())
    }

    fn overdue_files(&self) -> Result<Vec<(InodeId, Option<String>)>> {
        let state = self.consensus.local();
        let tree = Tree::of(&state.view);
        let mut overdue = Vec::new();
        if tree.superblock()?.refuses_changes() {
            return Ok(overdue);
        }
        let mut open_files = 0;
        for chain in tree.open_files(InodeId::NONE)? {
            let chain = chain?;
            open_files += 1;
            let lease = chain.file()?.lease();
            if lease.is_none_or(|lease| self.leases.silence(lease) > self.settings.lease_hard_limit)
            {
                overdue.push((chain.id(), lease.map(|lease| lease.holder.clone())));
            }
        }
        METRICS.open_files.set(open_files);
        Ok(overdue)
    }
}
