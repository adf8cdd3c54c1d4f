//! The status as the beans of Hadoop's NameNode.

use std::sync::Arc;

use howdah_control::admin::{DataNodeStatus, Duty, StatusReply};
use howdah_jmx::{Bean, Jmx, SOFTWARE_VERSION, VERSION, as_text};
use serde_json::{Value, json};

use crate::blocks::{HealthCounts, Node};
use crate::error::Result;
use crate::metrics::METRICS;
use crate::namenode::NameNode;
use crate::namespace::Tree;

const SERVICE: &str = "NameNode";
const NAMESYSTEM: &str = "hdfs.server.namenode.FSNamesystem";
const GIB: f64 = (1u64 << 30) as f64;

impl NameNode {
    pub fn publish_beans(self: &Arc<Self>, jmx: &Jmx) {
        let (this, started_ms) = (self.clone(), self.clock.wall_millis());
        jmx.publish(move || Ok(this.survey(started_ms)?.beans()));
    }

    fn survey(&self, started_ms: u64) -> Result<Survey> {
        let mut status = self.status()?;
        let state = self.consensus.local();
        let tree = Tree::of(&state.view);
        let cluster = tree.cluster()?;
        let root = cluster.as_ref().map(|_| tree.root()).transpose()?;
        let totals = root.map(|root| root.inode().totals()).unwrap_or_default();
        let (fleet, now_ms) = (self.blocks.fleet.read(), self.clock.wall_millis());
        // A node that is only on the roster is neither live nor dead yet.
        let known = fleet.nodes().filter(|node| node.has_connected || node.is_dead());
        status.datanodes.clear();
        Ok(Survey {
            status,
            workers: known
                .map(|it| Worker::new(it, self.node_status(&fleet, it), now_ms))
                .collect(),
            health: fleet.health(),
            corrupt_blocks: fleet.blocks_with_corrupt_replicas(),
            block_pool_id: cluster.map(|cluster| cluster.block_pool_id).unwrap_or_default(),
            snapshottable: totals.snapshottable,
            snapshots: totals.snapshots,
            ha_state: if self.is_active() { "active" } else { "standby" },
            address: self.settings.rpc_address.to_string(),
            is_secure: self.settings.security.is_enforced(),
            started_ms,
        })
    }
}

struct Survey {
    /// Without its DataNodes, which are the `workers`.
    status: StatusReply,
    workers: Vec<Worker>,
    health: HealthCounts,
    corrupt_blocks: u64,
    block_pool_id: String,
    snapshottable: u64,
    snapshots: u64,
    ha_state: &'static str,
    address: String,
    is_secure: bool,
    started_ms: u64,
}

impl Survey {
    fn beans(&self) -> Vec<Bean> {
        let node_status = json!({
            "NNRole": "NameNode",
            "State": self.ha_state,
            "HostAndPort": self.address,
            "SecurityEnabled": self.is_secure,
            "LastHATransitionTime": (METRICS.role_changed.get() * 1000.0).round() as u64,
        });
        vec![
            Bean::new(SERVICE, "NameNodeStatus", node_status)
                .of_class("hdfs.server.namenode.NameNode"),
            Bean::new(SERVICE, "FSNamesystem", self.namesystem()).with(self.counts()),
            Bean::new(SERVICE, "FSNamesystemState", self.namesystem_state())
                .with(self.counts())
                .of_class(NAMESYSTEM),
            Bean::new(SERVICE, "NameNodeInfo", self.info())
                .for_administrators(self.tables())
                .of_class(NAMESYSTEM),
        ]
    }

    fn count(&self, wanted: impl Fn(&DataNodeStatus) -> bool) -> usize {
        self.workers.iter().filter(|worker| wanted(&worker.status)).count()
    }

    /// Over the DataNodes that are not dead, as `dfs -df` has it.
    fn sum(&self, amount: fn(&Worker) -> u64) -> u64 {
        let workers = self.workers.iter().filter(|worker| !worker.status.dead);
        workers.map(amount).fold(0, u64::saturating_add)
    }

    /// The capacity, and what is used and remains of it.
    fn space(&self) -> [u64; 3] {
        [
            self.sum(|worker| worker.status.capacity_bytes),
            self.sum(|worker| worker.status.used_bytes),
            self.sum(|worker| worker.status.remaining_bytes),
        ]
    }

    /// What `FSNamesystem` and `FSNamesystemState` both have.
    fn counts(&self) -> Value {
        let [capacity, used, remaining] = self.space();
        let count =
            |state, dead| self.count(|node| AdminState::of(node) == state && node.dead == dead);
        json!({
            "CapacityTotal": capacity,
            "CapacityUsed": used,
            "CapacityRemaining": remaining,
            "FilesTotal": self.status.inodes,
            "BlocksTotal": self.status.blocks,
            "UnderReplicatedBlocks": self.health.under_replicated,
            "LowRedundancyBlocks": self.health.under_replicated,
            "TotalLoad": self.sum(|worker| worker.transfers.into()),
            "VolumeFailuresTotal": self.sum(|worker| worker.status.failed_volumes.into()),
            "NumLiveDataNodes": self.count(|node| !node.dead),
            "NumDeadDataNodes": self.count(|node| node.dead),
            "NumInServiceLiveDataNodes": count(AdminState::InService, false),
            "NumDecommissioningDataNodes": count(AdminState::Decommissioning, false),
            "NumDecomLiveDataNodes": count(AdminState::Decommissioned, false),
            "NumDecomDeadDataNodes": count(AdminState::Decommissioned, true),
            "NumEnteringMaintenanceDataNodes": count(AdminState::EnteringMaintenance, false),
            "NumInMaintenanceLiveDataNodes": count(AdminState::InMaintenance, false),
            "NumInMaintenanceDeadDataNodes": count(AdminState::InMaintenance, true),
        })
    }

    /// Hadoop calls a node stale from when it falls silent until it is dead.
    fn stale_nodes(&self) -> usize {
        self.count(|node| !node.dead && (node.stale || !node.live))
    }

    fn namesystem(&self) -> Value {
        let [capacity, used, remaining] = self.space().map(|bytes| (bytes as f64 / GIB).round());
        json!({
            "tag.Context": "dfs",
            "tag.HAState": self.ha_state,
            "CapacityTotalGB": capacity,
            "CapacityUsedGB": used,
            "CapacityRemainingGB": remaining,
            "CapacityUsedNonDFS": self.sum(Worker::other_bytes),
            "MissingBlocks": self.health.missing,
            "MissingReplOneBlocks": self.health.missing_unreplicated,
            "BadlyDistributedBlocks": self.health.misplaced,
            "CorruptBlocks": self.corrupt_blocks,
            "StaleDataNodes": self.stale_nodes(),
            "NumFilesUnderConstruction": METRICS.open_files.get(),
            "SnapshottableDirectories": self.snapshottable,
            "Snapshots": self.snapshots,
            "LastWrittenTransactionId": self.status.applied_index,
        })
    }

    fn namesystem_state(&self) -> Value {
        json!({
            "FSState": if self.status.safe_mode { "safeMode" } else { "Operational" },
            "NumStaleDataNodes": self.stale_nodes(),
        })
    }

    fn info(&self) -> Value {
        let [capacity, used, remaining] = self.space();
        json!({
            "Version": VERSION,
            "SoftwareVersion": SOFTWARE_VERSION,
            "ClusterId": self.status.cluster_id,
            "BlockPoolId": self.block_pool_id,
            "NNStartedTimeInMillis": self.started_ms,
            "Safemode": if self.status.safe_mode { "Safe mode is ON." } else { "" },
            "UpgradeFinalized": true,
            "Total": capacity,
            "Used": used,
            "Free": remaining,
            "BlockPoolUsedSpace": used,
            "NonDfsUsedSpace": self.sum(Worker::other_bytes),
            "PercentUsed": percent(used, capacity),
            "PercentBlockPoolUsed": percent(used, capacity),
            "PercentRemaining": percent(remaining, capacity),
            "TotalBlocks": self.status.blocks,
            "NumberOfMissingBlocks": self.health.missing,
            "NumberOfMissingBlocksWithReplicationFactorOne": self.health.missing_unreplicated,
            "NumberOfSnapshottableDirs": self.snapshottable,
        })
    }

    /// Like `dfsadmin -report`, these are not for every user.
    fn tables(&self) -> Value {
        let table = |wanted: &dyn Fn(&DataNodeStatus) -> bool, row: fn(&Worker) -> Value| {
            let workers = self.workers.iter().filter(|worker| wanted(&worker.status));
            as_text(workers.map(|worker| (worker.name.clone(), row(worker))))
        };
        let draining = |state| {
            table(&|node| !node.dead && AdminState::of(node) == state, Worker::draining_row)
        };
        json!({
            "LiveNodes": table(&|node| !node.dead, Worker::live_row),
            "DeadNodes": table(&|node| node.dead, Worker::dead_row),
            "DecomNodes": draining(AdminState::Decommissioning),
            "EnteringMaintenanceNodes": draining(AdminState::EnteringMaintenance),
        })
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 }
}

#[derive(Clone, Copy, PartialEq)]
enum AdminState {
    InService,
    Decommissioning,
    Decommissioned,
    EnteringMaintenance,
    InMaintenance,
}

impl AdminState {
    fn of(node: &DataNodeStatus) -> Self {
        match (node.duty(), node.may_stop) {
            (Duty::InService, _) => Self::InService,
            (Duty::Decommission, false) => Self::Decommissioning,
            (Duty::Decommission, true) => Self::Decommissioned,
            (Duty::Maintenance, false) => Self::EnteringMaintenance,
            (Duty::Maintenance, true) => Self::InMaintenance,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::InService => "In Service",
            Self::Decommissioning => "Decommission In Progress",
            Self::Decommissioned => "Decommissioned",
            Self::EnteringMaintenance => "Entering Maintenance",
            Self::InMaintenance => "In Maintenance",
        }
    }
}

struct Worker {
    /// Its host name and data port.
    name: String,
    status: DataNodeStatus,
    http_address: String,
    silent_seconds: u64,
    transfers: u32,
}

impl Worker {
    fn new(node: &Node, status: DataNodeStatus, now_ms: u64) -> Self {
        let ip = status.address.rsplit_once(':').map_or("", |(ip, _)| ip);
        Self {
            name: node.to_string(),
            http_address: format!("{ip}:{}", node.location.http_port),
            silent_seconds: now_ms.saturating_sub(node.heard_at_ms) / 1000,
            transfers: node.usage.active_transfers,
            status,
        }
    }

    fn other_bytes(&self) -> u64 {
        let DataNodeStatus { capacity_bytes, used_bytes, remaining_bytes, .. } = self.status;
        capacity_bytes.saturating_sub(used_bytes).saturating_sub(remaining_bytes)
    }

    fn live_row(&self) -> Value {
        let node = &self.status;
        json!({
            "uuid": node.uuid,
            "xferaddr": node.address,
            "infoAddr": self.http_address,
            "location": node.rack,
            "adminState": AdminState::of(node).name(),
            "lastContact": self.silent_seconds,
            "capacity": node.capacity_bytes,
            "used": node.used_bytes,
            "usedSpace": node.used_bytes,
            "blockPoolUsed": node.used_bytes,
            "blockPoolUsedPercent": percent(node.used_bytes, node.capacity_bytes),
            "nonDfsUsedSpace": self.other_bytes(),
            "remaining": node.remaining_bytes,
            "numBlocks": node.replicas,
            "volfails": node.failed_volumes,
        })
    }

    fn dead_row(&self) -> Value {
        let (node, state) = (&self.status, AdminState::of(&self.status));
        json!({
            "uuid": node.uuid,
            "xferaddr": node.address,
            "location": node.rack,
            "adminState": state.name(),
            "lastContact": self.silent_seconds,
            "decommissioned": state == AdminState::Decommissioned,
        })
    }

    fn draining_row(&self) -> Value {
        let node = &self.status;
        json!({
            "uuid": node.uuid,
            "xferaddr": node.address,
            "location": node.rack,
            "underReplicatedBlocks": node.blocks_to_move,
        })
    }
}
