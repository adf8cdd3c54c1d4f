//! Brings the replicas of a block whose writer is gone to one length and stamp.

use std::io;
use std::time::Duration;

use howdah_control::datanode::order::Action;
use howdah_control::datanode::{Fence, Finalize, Fork};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::placement::awaits_second_rack;
use super::repair::version;
use super::replicas::Slot;
use super::salvage::{Silent, Testimony, Verdict, judge};
use super::{BlockManager, Fleet};
use crate::ids::{Block, NodeId};
use crate::namespace::{Goal, Recovery, Trace, Tree};

/// How long to wait for every node, before going on with those that have answered.
const STRAGGLER_PATIENCE: Duration = Duration::from_millis(750);
const FINALIZE_PATIENCE: Duration = Duration::from_secs(10);

impl BlockManager {
    /// The block as it is to be recorded, or `None` if it is worth trying again later.
    pub async fn recover(&self, recorded: Block, recovery: &Recovery) -> Option<Block> {
        if let Goal::Fork { source, new_id } = recovery.goal {
            let block = Block { id: new_id, stamp: recovery.stamp, length: recorded.length };
            let replicas = self.fleet.read().replicas(source.id).into_iter();
            let holders = replicas.filter(|r| r.extends(source)).map(|r| r.node).collect();
            let fork = Fork { source: Some(version(source)), block: Some(version(block)) };
            return self.produce(block, holders, Action::Fork(fork)).await;
        }
        let mut testimonies = self.fence(recorded, recovery).await;
        self.disregard_orphans(&mut testimonies, recorded, recovery).ok()?;
        let silent = self.silent(&recovery.pipeline, &testimonies);
        match judge(recorded, recovery.goal == Goal::Cut, &testimonies, silent) {
            Verdict::Undecided => None,
            Verdict::Lost { length } => Some(Block { length, ..recorded }),
            // The new stamp outdates the silent nodes' replicas, and no other could be made yet.
            Verdict::Keep { .. }
                if silent == Silent::Expected && awaits_second_rack(self.fleet.read().nodes()) =>
            {
                None
            }
            Verdict::Keep { length, nodes } => {
                let is_cut = length < recorded.length;
                let stamp = if is_cut { recovery.stamp.cut() } else { recovery.stamp };
                let block = Block { id: recorded.id, stamp, length };
                let finalize =
                    Finalize { block: Some(version(block)), from_stamp: recorded.stamp.0 };
                self.produce(block, nodes, Action::Finalize(finalize)).await
            }
        }
    }

    fn silent(&self, pipeline: &[NodeId], testimonies: &[Testimony]) -> Silent {
        let fleet = self.fleet.read();
        let is_heard = |slot| testimonies.iter().any(|testimony| testimony.node == slot);
        let silence = |id| match fleet.find(id) {
            Some(node) if is_heard(node.slot) || node.is_forgotten() => Silent::None,
            Some(node) if node.is_dead() => Silent::Dead,
            Some(_) => Silent::Expected,
            // The roster lags, so only a node that stays unknown is one that was given up.
            None if self.uptime() < self.settings.dead_after => Silent::Expected,
            None => Silent::None,
        };
        pipeline.iter().map(silence).max().unwrap_or(Silent::None)
    }

    /// A replica that a lost history has changed counts only if that history merely wrote on.
    fn disregard_orphans(
        &self,
        testimonies: &mut [Testimony],
        recorded: Block,
        recovery: &Recovery,
    ) -> io::Result<()> {
        let state = self.consensus.local();
        for Testimony { replica, .. } in testimonies {
            let Some((Block { stamp, .. }, _)) = *replica else { continue };
            let is_continuation =
                recovery.goal == Goal::Salvage && !stamp.is_cut() && stamp < recovery.stamp;
            if stamp != recorded.stamp
                && !is_continuation
                && !Tree::of(&state.view).knows(Trace::Stamp(stamp))?
            {
                *replica = None;
            }
        }
        Ok(())
    }

    /// Gives the nodes an order that makes `block`, and waits until at least one has it.
    async fn produce(&self, block: Block, nodes: Vec<Slot>, action: Action) -> Option<Block> {
        let asked = self.order_each(|_| nodes, &action).filter(|asked| *asked > 0)?;
        let done = |count| move |fleet: &Fleet| fleet.holders(block).count() >= count;
        self.wait_for_block(block.id, STRAGGLER_PATIENCE, done(asked)).await;
        self.wait_for_block(block.id, FINALIZE_PATIENCE, done(1)).await.then_some(block)
    }

    /// Stops the writer at the DataNodes, since it needs no NameNode to go on writing.
    async fn fence(&self, block: Block, recovery: &Recovery) -> Vec<Testimony> {
        let (hearing, mut answers) = mpsc::channel(recovery.pipeline.len().max(1));
        self.hearings.lock().insert(recovery.stamp, hearing);
        let fence = Fence { block_id: block.id.0, recovery_stamp: recovery.stamp.0 };
        let pipeline = |fleet: &Fleet| {
            recovery.pipeline.iter().filter_map(|id| Some(fleet.find(id)?.slot)).collect()
        };
        let asked = self.order_each(pipeline, &Action::Fence(fence)).unwrap_or(0);
        let deadline = Instant::now() + STRAGGLER_PATIENCE;
        let mut testimonies: Vec<Testimony> = Vec::new();
        while testimonies.len() < asked
            && let Ok(Some(testimony)) = timeout_at(deadline, answers.recv()).await
        {
            testimonies.retain(|earlier| earlier.node != testimony.node);
            testimonies.push(testimony);
        }
        self.hearings.lock().remove(&recovery.stamp);
        testimonies
    }

    /// How many nodes were given the order. `None` if this NameNode may give none.
    pub(super) fn order_each(
        &self,
        nodes: impl FnOnce(&Fleet) -> Vec<Slot>,
        action: &Action,
    ) -> Option<usize> {
        let fleet = self.fleet.write();
        let authority = self.authority(&fleet)?;
        let nodes = nodes(&fleet).into_iter();
        Some(nodes.filter(|node| fleet.order(*node, &authority, action.clone())).count())
    }
}
