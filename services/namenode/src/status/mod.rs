//! What a NameNode says about itself: to the operator and tools, and to Prometheus.

mod service;
mod warnings;

use std::time::Duration;

use howdah_control::admin::{self as wire, DataNodeStatus, Role, StatusReply};
use howdah_telemetry::Readiness;
use prometheus::register_int_gauge;

pub use self::service::service;
use crate::blocks::{Fleet, Node, Release};
use crate::consensus::Standing;
use crate::error::Result;
use crate::namenode::NameNode;
use crate::namespace::{Duty, Tree};

const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

type Gauge = (&'static str, &'static str, fn(&StatusReply) -> u64);

const GAUGES: [Gauge; 16] = [
    ("active", "1 on the active NameNode", |status| (status.role() == Role::Active).into()),
    ("inodes", "Files and directories", |status| status.inodes),
    ("blocks", "Blocks in files", |status| status.blocks),
    ("missing_blocks", "Blocks with no good replica", |status| status.missing_blocks),
    ("under_replicated_blocks", "Blocks short of replicas", |status| {
        status.under_replicated_blocks
    }),
    ("misplaced_blocks", "Blocks on too few racks", |status| status.misplaced_blocks),
    ("blocks_at_risk", "Replicated blocks on one node or rack", |status| status.blocks_at_risk),
    ("orphaned_replicas", "Replicas of a lost history", |status| status.orphaned_replicas),
    ("corrupt_replicas", "Replicas that fail their checksums", |status| {
        status.datanodes.iter().map(|node| node.corrupt_replicas).sum()
    }),
    ("bytes_to_balance", "Bytes that the balancer has to move", |status| status.bytes_to_balance),
    ("rolled_back", "1 while the DataNodes have seen a later namespace", |status| {
        status.rolled_back.into()
    }),
    ("warnings", "Ways in which the cluster is weaker than it should be", |status| {
        status.warnings.len() as u64
    }),
    ("live_datanodes", "DataNodes that are connected and have reported", |status| {
        count(status, |node| node.live)
    }),
    ("stale_datanodes", "Live DataNodes that have fallen silent", |status| {
        count(status, |node| node.stale)
    }),
    ("dead_datanodes", "DataNodes that have been given up", |status| count(status, |n| n.dead)),
    ("draining_datanodes", "DataNodes that are to stop and may not yet", |status| {
        count(status, |node| !node.waiting_for.is_empty())
    }),
];

fn count(status: &StatusReply, wanted: fn(&DataNodeStatus) -> bool) -> u64 {
    status.datanodes.iter().filter(|node| wanted(node)).count() as u64
}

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

    /// Keeps the readiness probe and the gauges current.
    pub async fn publish_status(&self, readiness: Readiness) -> anyhow::Result<()> {
        let register =
            |(name, help, _): &Gauge| register_int_gauge!(format!("howdah_namenode_{name}"), *help);
        let gauges = GAUGES.iter().map(register).collect::<prometheus::Result<Vec<_>>>()?;
        let mut standing = self.consensus.watch_standing();
        loop {
            readiness.set(*standing.borrow_and_update() != Standing::Waiting);
            let status = self.status()?;
            for (gauge, (.., value)) in gauges.iter().zip(GAUGES) {
                gauge.set(value(&status) as i64);
            }
            drop(tokio::time::timeout(GAUGE_INTERVAL, standing.changed()).await);
        }
    }
}
