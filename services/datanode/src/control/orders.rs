//! Carrying out a NameNode's orders. Each kind has a lane of its own, so that a lease recovery
//! never waits behind deletions or copies.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use howdah_control::datanode::from_data_node::Message as Outgoing;
use howdah_control::datanode::order::Action;
use howdah_control::datanode::{
    Bandwidth, BlockVersion, Copy, CopyFailed, Delete, Fence, Finalize, Fork, Verified, Verify,
};
use howdah_hdfs_wire::proto::{DatanodeIdProto, DatanodeInfoProto};
use howdah_host::spawn_blocking;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::session::Outbox;
use crate::metrics::METRICS;
use crate::node::Node;
use crate::store::{BlockId, Deletion, Pool, Stamp, Takeover};
use crate::transfer::send_replica;
use crate::upkeep;
use crate::waiting::on_disk;

/// In each lane. One more ends the session, which makes the NameNode start afresh.
const MAX_WAITING_ORDERS: usize = 16_384;

pub struct Orders {
    node: Arc<Node>,
    deletions: Lane,
    repairs: Lane,
    moves: Lane,
    verifications: Lane,
    recoveries: Lane,
}

struct Lane {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Lane {
    fn new(width: usize, node: &Node) -> Self {
        let admitted = Arc::new(Semaphore::new(width + MAX_WAITING_ORDERS));
        Self { admitted, running: Arc::new(Semaphore::new(width)), stop: node.stop.clone() }
    }

    /// Runs `work` in its turn, and sends the answer that it gives, if any. An order lapses with
    /// its session, since the next session's report makes the NameNode plan anew.
    fn submit(
        &self,
        outbox: &Outbox,
        work: impl Future<Output = Option<Outgoing>> + Send + 'static,
    ) -> Result<()> {
        let place =
            self.admitted.clone().try_acquire_owned().context("too many orders are waiting")?;
        let (running, outbox) = (self.running.clone(), outbox.clone());
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let (_place, _turn) = (place, running.acquire().await?);
            ensure!(outbox.is_open(), "the session has ended");
            match work.await {
                Some(answer) => outbox.send(answer).await,
                None => Ok(()),
            }
        }));
        Ok(())
    }

    fn submit_blocking(
        &self,
        outbox: &Outbox,
        work: impl FnOnce() -> Option<Outgoing> + Send + 'static,
    ) -> Result<()> {
        self.submit(outbox, async { spawn_blocking(work).await.ok()? })
    }
}

impl Orders {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            deletions: Lane::new(1, &node),
            repairs: Lane::new(8, &node),
            moves: Lane::new(4, &node),
            verifications: Lane::new(2, &node),
            recoveries: Lane::new(16, &node),
            node,
        }
    }

    /// Starts on an order whose authority has been checked.
    pub fn begin(
        &self,
        action: Action,
        term: u64,
        pool: &Arc<Pool>,
        outbox: &Outbox,
    ) -> Result<()> {
        let (node, pool) = (self.node.clone(), pool.clone());
        match action {
            Action::Delete(order) => {
                let (deletion, session) =
                    (pool.accept_deletion(term, condemned(&order)), outbox.clone());
                self.deletions.submit_blocking(outbox, move || {
                    delete(deletion, &session);
                    None
                })
            }
            Action::Copy(order) => {
                let lane = if order.urgent { &self.repairs } else { &self.moves };
                lane.submit(outbox, async move {
                    let error = copy(&node, pool, &order).await.err()?;
                    Some(copy_failed(&order, &error.to_string()))
                })
            }
            Action::Verify(Verify { block }) => self.verifications.submit(outbox, async move {
                Some(Outgoing::Verified(Verified { block, sound: is_sound(&pool, block).await }))
            }),
            Action::Bandwidth(Bandwidth { bytes_per_second }) => {
                let configured = node.settings.balance_bytes_per_second;
                node.balancing.set_rate(NonZeroU64::new(bytes_per_second).unwrap_or(configured));
                Ok(())
            }
            Action::Fence(Fence { block_id, recovery_stamp }) => {
                self.recoveries.submit_blocking(outbox, move || {
                    Some(Outgoing::Fenced(pool.fence(BlockId(block_id), Stamp(recovery_stamp))))
                })
            }
            Action::Finalize(order) => self.recoveries.submit_blocking(outbox, move || {
                finalize(&pool, &order);
                None
            }),
            Action::Fork(order) => self.recoveries.submit_blocking(outbox, move || {
                if let Err(error) = fork(&pool, &order) {
                    tracing::warn!(?order, %error, "not forking a replica");
                }
                None
            }),
        }
    }

    pub async fn refuse(action: Action, pool: &Arc<Pool>, outbox: &Outbox) -> Result<()> {
        const REASON: &str = "the DataNode has seen a newer leader or a longer history";
        METRICS.refused_orders.inc();
        tracing::warn!(reason = REASON, "refusing an order");
        match action {
            Action::Copy(order) => outbox.send(copy_failed(&order, REASON)).await,
            Action::Verify(Verify { block }) => {
                outbox.send(Outgoing::Verified(Verified { block, sound: false })).await
            }
            Action::Delete(order) => {
                pool.spare(condemned(&order).into_iter().map(|(block, _)| block));
                Ok(())
            }
            Action::Bandwidth(_) | Action::Fence(_) | Action::Finalize(_) | Action::Fork(_) => {
                Ok(())
            }
        }
    }
}

fn condemned(order: &Delete) -> VecDeque<(BlockId, Stamp)> {
    order.blocks.iter().map(|block| (BlockId(block.block_id), Stamp(block.stamp))).collect()
}

fn delete(mut deletion: Deletion, outbox: &Outbox) {
    while outbox.is_open()
        && let Some(outcome) = deletion.step()
    {
        if let Err(error) = outcome {
            tracing::error!(%error, "cannot delete a replica");
        }
    }
}

fn finalize(pool: &Pool, order: &Finalize) {
    let Some(BlockVersion { block_id, stamp, length }) = order.block else { return };
    let takeover = Takeover {
        block: BlockId(block_id),
        oldest_stamp: Stamp(order.from_stamp),
        new_stamp: Stamp(stamp),
        lengths: length..=u64::MAX,
        only_finalized: false,
    };
    if let Err(error) = pool.finalize(&takeover) {
        tracing::warn!(block = %takeover.block, %error, "not finalizing a replica");
    }
}

fn fork(pool: &Arc<Pool>, order: &Fork) -> Result<()> {
    let (source, new) = order.source.zip(order.block).context("the order lacks a block")?;
    let source = pool.read(BlockId(source.block_id), Stamp(source.stamp))?;
    Ok(pool.fork(&source, BlockId(new.block_id), Stamp(new.stamp), new.length)?)
}

async fn is_sound(pool: &Arc<Pool>, version: Option<BlockVersion>) -> bool {
    let Some(BlockVersion { block_id, stamp, length }) = version else { return false };
    let block = BlockId(block_id);
    match upkeep::verify(pool, block, None).await {
        Ok(verified) => verified == Some((Stamp(stamp), length)),
        Err(error) => {
            tracing::warn!(%block, %error, "a suspect replica has not passed");
            false
        }
    }
}

async fn copy(node: &Node, pool: Arc<Pool>, order: &Copy) -> Result<()> {
    let _counted = node.begin_transfer();
    let version = order.block.context("the order names no block")?;
    let replica =
        on_disk(move || pool.read(BlockId(version.block_id), Stamp(version.stamp))).await?;
    let (stamp, length) = (replica.stamp().0, replica.length());
    ensure!(replica.is_finalized(), "the replica is unfinished or corrupt");
    ensure!(
        (stamp, length) == (version.stamp, version.length),
        "the replica now has stamp {stamp} and {length} bytes"
    );
    let id = DatanodeIdProto {
        ip_addr: order.target_ip.clone(),
        datanode_uuid: order.target_uuid.clone(),
        xfer_port: order.target_transfer_port,
        ..Default::default()
    };
    let targets = [DatanodeInfoProto { id, ..Default::default() }];
    let throttle = if order.urgent { &node.repairs } else { &node.balancing };
    Ok(send_replica(node, replica, &targets, Some(throttle)).await?)
}

fn copy_failed(order: &Copy, reason: &str) -> Outgoing {
    let block_id = order.block.unwrap_or_default().block_id;
    tracing::warn!(block = %BlockId(block_id), target = order.target_ip, reason, "a copy failed");
    Outgoing::CopyFailed(CopyFailed { block_id, reason: reason.to_owned() })
}
