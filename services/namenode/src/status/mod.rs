//! What a NameNode says about itself: to the operator and tools, to Prometheus, and at `/jmx`.

mod gauges;
mod jmx;
mod service;
mod warnings;

use howdah_control::admin::{self as wire, DataNodeStatus, Role, StatusReply};

pub use self::service::service;
use crate::blocks::{Fleet, Node, Release};
use crate::consensus::Standing;
use crate::error::Result;
use crate::namenode::NameNode;
use crate::namespace::{Duty, Tree};

impl NameNode {
    fn status(&self) -> Result<StatusReply> {
        let (state, seat) = (self.consensus.local(), self.consensus.seat());
        let tree = Tree::of(&state.view);
        let cluster = tree.cluster()?;
        let totals = cluster.as_ref().map(|_| tree.root()).transpose()?;
        let totals = totals.map(|root| root.inode().totals()).unwrap_or_default();
        let (role, leader) = match self.consensus.standing() {
            Standing::Following(leader) if seat.is_witness() => (Role::Witness, Some(leader)),
            Standing::Following(leader) => (Role::Standby, Some(leader)),
            Standing::Leading { .. } if seat.is_witness() => (Role::Witness, Some(seat)),
            Standing::Leading { .. } if self.is_active() => (Role::Active, Some(seat)),
            Standing::Leading { .. } | Standing::Waiting => (Role::Starting, None),
        };
        let superblock = tree.superblock()?;
        let mut warnings = self.consensus.warnings();
        let stranger = self.blocks.stranger();
        let fleet = self.blocks.fleet.read();
        let health = fleet.health();
        let mut status = StatusReply {
            role: role.into(),
            cluster_id: cluster.map(|cluster| cluster.id).unwrap_or_default(),
            term: state.mark.log_id.map_or(0, |id| id.leader_id.term),
            applied_index: state.mark.index(),
            leader: leader.map(|seat| seat.0 as u32),
            awaiting_reports: fleet.awaits_reports(),
            datanodes: fleet.nodes().map(|node| self.node_status(&fleet, node)).collect(),
            inodes: totals.names(),
            blocks: totals.blocks,
            missing_blocks: health.missing,
            under_replicated_blocks: health.under_replicated,
            replicable_blocks: health.replicable,
            misplaced_blocks: health.misplaced,
            blocks_at_risk: health.at_risk,
            orphaned_replicas: fleet.orphaned_replicas(),
            bytes_to_balance: fleet
                .balance_progress(self.blocks.settings.balance_threshold)
                .bytes_left,
            safe_mode: superblock.refuses_changes(),
            rolled_back: superblock.is_rolled_back(),
            warnings: Vec::new(),
        };
        if role == Role::Active {
            warnings.splice(0..0, warnings::of_blocks(&status, health));
            warnings.extend(warnings::of_nodes(&status.datanodes, stranger.as_deref()));
        }
        status.warnings = warnings;
        Ok(status)
    }

    fn node_status(&self, fleet: &Fleet, node: &Node) -> DataNodeStatus {
        let release = fleet.release(node, self.blocks.settings.writer_patience);
        let (duty, maintenance_ends_ms) = match node.duty() {
            Duty::InService => (wire::Duty::InService, 0),
            Duty::Maintenance { ends_ms } => (wire::Duty::Maintenance, ends_ms),
            Duty::Decommission => (wire::Duty::Decommission, 0),
        };
        let may_stop = release.as_ref().is_some_and(Release::is_granted);
        let Release { blocks_left, waiting_for } = release.unwrap_or_default();
        DataNodeStatus {
            uuid: node.id.0.to_string(),
            host_name: node.location.host_name.clone(),
            address: node.address(),
            rack: node.location.rack.clone(),
            live: node.is_live(),
            stale: node.is_stale(),
            dead: node.is_dead(),
            capacity_bytes: node.usage.capacity_bytes,
            used_bytes: node.usage.used_bytes,
            remaining_bytes: node.usage.remaining_bytes,
            failed_volumes: node.usage.failed_volumes,
            replicas: node.blocks.len(),
            corrupt_replicas: node.corrupt_replicas,
            duty: duty.into(),
            maintenance_ends_ms,
            may_stop,
            blocks_to_move: blocks_left,
            waiting_for: waiting_for.unwrap_or_default(),
        }
    }
}
