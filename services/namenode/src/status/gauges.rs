//! The status as Prometheus's gauges. They are refreshed on a timer, so a scrape takes no lock.

use std::sync::LazyLock;
use std::time::Duration;

use howdah_control::admin::{DataNodeStatus, Role, StatusReply};
use howdah_telemetry::Readiness;
use prometheus::register_int_gauge;

use crate::blocks::HealthCounts;
use crate::consensus::Standing;
use crate::metrics::{self, METRICS};
use crate::namenode::NameNode;
use crate::store::Room;

const INTERVAL: Duration = Duration::from_secs(1);

struct Sample {
    status: StatusReply,
    health: HealthCounts,
    voters: usize,
    answering_voters: usize,
    room: Room,
}

impl Sample {
    fn count(&self, wanted: fn(&DataNodeStatus) -> bool) -> u64 {
        self.status.datanodes.iter().filter(|node| wanted(node)).count() as u64
    }

    /// Over the DataNodes that are not dead.
    fn sum(&self, amount: fn(&DataNodeStatus) -> u64) -> u64 {
        let nodes = self.status.datanodes.iter().filter(|node| !node.dead);
        nodes.map(amount).fold(0, u64::saturating_add)
    }
}

type Gauge = (&'static str, &'static str, fn(&Sample) -> u64);

#[rustfmt::skip]
const GAUGES: &[Gauge] = &[
    ("active", "1 on the active NameNode", |it| (it.status.role() == Role::Active).into()),
    ("witness", "1 on the witness", |it| (it.status.role() == Role::Witness).into()),
    ("voters", "Voters in the settings", |it| it.voters as u64),
    ("answering_voters", "Voters that it hears from, and itself", |it| it.answering_voters as u64),
    ("term", "Raft's term of the last applied change", |it| it.status.term),
    ("applied_index", "Raft's index of the last applied change", |it| it.status.applied_index),
    ("safe_mode", "1 while changes are refused", |it| it.status.safe_mode.into()),
    ("rolled_back", "1 while the DataNodes have seen a later namespace", |it| it.status.rolled_back.into()),
    ("disk_full", "1 while its own disk has no room for changes", |it| (it.room < Room::Plenty).into()),
    ("awaiting_reports", "1 until each DataNode has reported or is dead", |it| it.status.awaiting_reports.into()),
    ("warnings", "Ways in which the cluster is weaker than it should be", |it| it.status.warnings.len() as u64),
    ("inodes", "Files and directories", |it| it.status.inodes),
    ("blocks", "Blocks in files", |it| it.status.blocks),
    ("missing_blocks", "Blocks with no good replica", |it| it.status.missing_blocks),
    ("under_replicated_blocks", "Blocks short of replicas", |it| it.status.under_replicated_blocks),
    ("replicable_blocks", "Blocks short of replicas that another DataNode could hold", |it| it.status.replicable_blocks),
    ("blocks_lacking_room", "Blocks that no DataNode has room to copy", |it| it.health.lacking_room),
    ("misplaced_blocks", "Blocks on too few racks", |it| it.status.misplaced_blocks),
    ("blocks_at_risk", "Replicated blocks on one node or rack", |it| it.status.blocks_at_risk),
    ("stranded_files", "Open files whose recovery needs a dead DataNode", |it| it.health.stranded_files),
    ("orphaned_replicas", "Replicas of a lost history", |it| it.status.orphaned_replicas),
    ("corrupt_replicas", "Replicas that fail their checksums", |it| it.sum(|node| node.corrupt_replicas)),
    ("unbalanced_bytes", "Bytes that the balancer has to move", |it| it.status.bytes_to_balance),
    ("capacity_bytes", "Space for replicas", |it| it.sum(|node| node.capacity_bytes)),
    ("used_bytes", "Space that replicas take", |it| it.sum(|node| node.used_bytes)),
    ("remaining_bytes", "Space left for replicas", |it| it.sum(|node| node.remaining_bytes)),
    ("live_datanodes", "DataNodes that are connected and have reported", |it| it.count(|node| node.live)),
    ("stale_datanodes", "Live DataNodes that have fallen silent", |it| it.count(|node| node.stale)),
    ("dead_datanodes", "DataNodes that have been given up", |it| it.count(|node| node.dead)),
    ("down_datanodes", "DataNodes that do not answer, and had no leave to stop", |it| {
        it.count(|node| (node.stale || !node.live) && !node.may_stop)
    }),
    ("draining_datanodes", "DataNodes that are to stop and may not yet", |it| {
        it.count(|node| !node.waiting_for.is_empty())
    }),
];

impl NameNode {
    /// Keeps the readiness probe and the gauges current.
    pub async fn publish_status(&self, readiness: Readiness) -> anyhow::Result<()> {
        LazyLock::force(&METRICS);
        let register = |(name, help, _): &Gauge| register_int_gauge!(metrics::name(name), *help);
        let gauges = GAUGES.iter().map(register).collect::<prometheus::Result<Vec<_>>>()?;
        let mut standing = self.consensus.watch_standing();
        loop {
            readiness.set(*standing.borrow_and_update() != Standing::Waiting);
            let sample = self.sample()?;
            for (gauge, (.., value)) in gauges.iter().zip(GAUGES) {
                gauge.set(value(&sample).try_into().unwrap_or(i64::MAX));
            }
            drop(tokio::time::timeout(INTERVAL, standing.changed()).await);
        }
    }

    fn sample(&self) -> crate::error::Result<Sample> {
        let status = self.status()?;
        Ok(Sample {
            status,
            health: self.blocks.fleet.read().health(),
            voters: self.settings.voters.len(),
            answering_voters: self.consensus.answering_voters(),
            room: self.consensus.own_room(),
        })
    }
}
