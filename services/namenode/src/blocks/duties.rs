//! Keeps the roster, and looks after the open files on nodes that are to stop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use roaring::RoaringTreemap;

use super::node::{Node, Writers};
use super::release::{Hold, hold};
use super::replicas::Slot;
use super::{BlockManager, Fleet};
use crate::consensus::State;
use crate::error::Result;
use crate::ids::{InodeId, NodeId};
use crate::leases::rest_after_scan;
use crate::namenode::NameNode;
use crate::namespace::{Duty, Member, Orphan, Tree};

const ROSTER_INTERVAL: Duration = Duration::from_secs(1);

/// What the roster should say of the node. `None` if it need not be on it.
fn entry(node: &Node, recorded: Option<&Member>, now_ms: u64) -> Option<Member> {
    let duty = match recorded.map(|member| member.duty) {
        None if !node.is_live() => return None,
        Some(Duty::Maintenance { ends_ms }) if ends_ms <= now_ms => Duty::InService,
        duty => duty.unwrap_or_default(),
    };
    let location = node.location.clone();
    Some(Member { id: node.id.clone(), location, is_dead: node.is_dead(), duty })
}

/// What one look through the open files found.
#[derive(Default)]
struct OpenBlocks {
    at_risk: u64,
    stranded: u64,
    /// The blocks that are corrupt on every node of their pipelines.
    missing: RoaringTreemap,
    /// For each node that must wait: for how many files, and the first of them.
    holding: BTreeMap<Slot, (usize, String)>,
    /// The files to take from their writers.
    to_close: Vec<(InodeId, String)>,
}

impl BlockManager {
    /// Brings the fleet in step with this voter's copy of the roster.
    pub(super) fn read_roster(&self) -> Result<()> {
        let mut fleet = self.fleet.write();
        let roster = Tree::of(&self.consensus.local().view).roster()?;
        if fleet.adopt(roster, self.clock.monotonic()) {
            drop(fleet);
            self.announce_nodes_changed();
        }
        Ok(())
    }

    /// For a change that gives a block this pipeline. Call it before the change is committed.
    pub fn note_pipeline(&self, pipeline: &[NodeId]) {
        let mut fleet = self.fleet.write();
        if pipeline.iter().filter_map(|id| fleet.find(id)).any(|node| !node.is_in_service()) {
            fleet.doubt_writers();
            self.nodes_changed.notify_waiters();
        }
    }

    /// `waiting_since` is when each node began to wait for writers.
    fn look_at_open_files(
        &self,
        state: &State,
        waiting_since: &BTreeMap<Slot, Duration>,
    ) -> Result<OpenBlocks> {
        let (now, mut found) = (self.clock.monotonic(), OpenBlocks::default());
        for chain in Tree::of(&state.view).open_files(InodeId::NONE)? {
            let chain = chain?;
            let file = chain.file()?;
            let Some((pipeline, last)) = file.pipeline().zip(file.last) else { continue };
            let fleet = self.fleet.read();
            let nodes: Vec<&Node> = pipeline.iter().filter_map(|id| fleet.find(id)).collect();
            let sound = fleet.without_corrupt(&nodes, last.id);
            if sound.is_empty() && !nodes.is_empty() {
                found.missing.insert(last.id.0);
            } else {
                found.at_risk += u64::from(fleet.is_weak(&sound, file.replication));
            }
            let has_dead = nodes.iter().any(|node| node.is_dead() && !node.is_forgotten());
            let is_stranded = file.lease().is_none() || nodes.iter().all(|node| node.is_dead());
            found.stranded += u64::from(has_dead && is_stranded);
            let others = sound.iter().filter(|node| node.is_serving()).count();
            for node in nodes.iter().filter(|node| !node.is_in_service()) {
                let waited = waiting_since.get(&node.slot).map_or(Duration::ZERO, |at| now - *at);
                let is_overdue = waited >= self.settings.writer_patience;
                let hold = hold(node.duty(), file.replication, others, is_overdue);
                if hold != Hold::None {
                    found.holding.entry(node.slot).or_insert_with(|| (0, chain.to_string())).0 += 1;
                }
                if let (Hold::Close, Some(lease)) = (hold, file.lease()) {
                    found.to_close.push((chain.id(), lease.holder.clone()));
                }
            }
        }
        for Orphan { block, recovery, .. } in Tree::of(&state.view).unfinished_orphans()? {
            let (fleet, pipeline) = (self.fleet.read(), recovery.iter().flat_map(|r| &r.pipeline));
            for node in pipeline.filter_map(|id| fleet.find(id)).filter(|node| node.is_leaving()) {
                let name = || (0, format!("the deleted one that a snapshot holds in {block}"));
                found.holding.entry(node.slot).or_insert_with(name).0 += 1;
            }
        }
        Ok(found)
    }
}

impl NameNode {
    /// A leader's work for the blocks and the DataNodes.
    pub async fn tend_blocks(self: &Arc<Self>) -> Result<()> {
        tokio::try_join!(
            self.blocks.survey(),
            self.blocks.repair(),
            self.guard_history(),
            self.keep_roster(),
            self.watch_open_files(),
        )
        .map(drop)
    }

    pub async fn set_duty(&self, nodes: Vec<NodeId>, duty: Duty) -> Result<()> {
        let blocks = self.blocks.clone();
        let stored = self.journal.write(move |edit| {
            let fleet = blocks.fleet.read();
            for node in nodes.iter().filter_map(|id| fleet.find(id)) {
                let (id, location) = (node.id.clone(), node.location.clone());
                edit.put_on_roster(&Member { id, location, is_dead: node.is_dead(), duty });
            }
            Ok(())
        });
        stored.await?;
        self.blocks.read_roster()
    }

    pub async fn forget(&self, nodes: Vec<NodeId>) -> Result<()> {
        let stored = self.journal.write(move |edit| {
            nodes.iter().for_each(|id| edit.take_off_roster(id));
            Ok(())
        });
        stored.await?;
        self.blocks.read_roster()
    }

    /// Records the nodes that come, move and die, and ends each maintenance when its time is up.
    async fn keep_roster(&self) -> Result<()> {
        let is_wrong = |fleet: &Fleet| {
            let now_ms = self.clock.wall_millis();
            fleet.nodes().any(|node| entry(node, node.member.as_ref(), now_ms) != node.member)
        };
        loop {
            if !self.blocks.wait_for_nodes(ROSTER_INTERVAL, is_wrong).await {
                continue;
            }
            let (blocks, now_ms) = (self.blocks.clone(), self.clock.wall_millis());
            let stored = self.journal.write(move |edit| {
                for node in blocks.fleet.read().nodes() {
                    let recorded = edit.tree().member(&node.id)?;
                    let wanted = entry(node, recorded.as_ref(), now_ms);
                    if let Some(member) = wanted.as_ref().filter(|_| wanted != recorded) {
                        edit.put_on_roster(member);
                    }
                }
                Ok(())
            });
            stored.await?;
            self.blocks.read_roster()?;
        }
    }

    async fn watch_open_files(self: &Arc<Self>) -> Result<()> {
        let (mut waiting_since, mut rest) = (BTreeMap::new(), rest_after_scan(Duration::ZERO));
        let is_wanted = |fleet: &Fleet| {
            fleet.nodes().any(|n| !n.is_in_service() && n.ledger.writers == Writers::Unknown)
        };
        loop {
            self.blocks.wait_for_nodes(rest, is_wanted).await;
            let (doubts, stopping) = {
                let fleet = self.blocks.fleet.read();
                let stopping = fleet.nodes().filter(|node| !node.is_in_service());
                (fleet.doubts, stopping.map(|node| node.slot).collect::<Vec<_>>())
            };
            waiting_since.retain(|slot, _| stopping.contains(slot));
            for slot in &stopping {
                waiting_since.entry(*slot).or_insert(self.clock.monotonic());
            }
            if !stopping.is_empty() {
                // A pipeline that was chosen before the node had its duty is committed after this.
                self.journal.write(|_| Ok(())).await?;
            }
            let began = self.clock.monotonic();
            let (blocks, state, since) =
                (self.blocks.clone(), self.consensus.local(), waiting_since.clone());
            let found =
                howdah_host::spawn_blocking(move || blocks.look_at_open_files(&state, &since));
            let OpenBlocks { at_risk, stranded, missing, mut holding, to_close } = found.await??;
            rest = rest_after_scan(self.clock.monotonic() - began);
            for (file, holder) in to_close {
                tracing::warn!(file = file.0, holder, "closing a file whose only node is to stop");
                // The recovery runs by itself.
                drop(self.recover(file, Some(holder)));
            }
            let mut fleet = self.blocks.fleet.write();
            if let Some(repairs) = &mut fleet.repairs {
                (repairs.open_blocks_at_risk, repairs.stranded_files) = (at_risk, stranded);
                repairs.open_blocks_missing = missing;
            }
            if fleet.doubts == doubts {
                for slot in stopping {
                    fleet.node_mut(slot).ledger.writers = match holding.remove(&slot) {
                        Some((count, first_path)) => Writers::Some { count, first_path },
                        None => Writers::None,
                    };
                }
            }
        }
    }
}
