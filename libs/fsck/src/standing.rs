//! What the active's status tells beyond Hadoop's protocol: its warnings, and which DataNodes can be
//! counted on.

use std::collections::HashMap;
use std::ops::AddAssign;

use anyhow::Result;
use howdah_admin_client::Nameservice;
use howdah_config::Configuration;
use howdah_control::admin::{DataNodeStatus, Duty, StatusReply};
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_client::proto::datanode_info_proto::AdminState;
use howdah_hdfs_client::proto::{DatanodeInfoProto, LocatedBlockProto};

pub fn nameservice_behind(conf: &Configuration, fs: &FileSystem) -> Result<Nameservice> {
    Nameservice::behind(conf, fs.root().authority().unwrap_or_default())
}

/// Asks once, so that a report is not held up where only the clients' port can be reached.
pub async fn status(nameservice: Result<Nameservice>) -> Result<StatusReply> {
    Ok(nameservice?.active().await?.1)
}

/// The NameNode's warnings, or the one warning that they are unknown.
pub fn warnings(status: &Result<StatusReply>) -> Vec<String> {
    match status {
        Ok(status) => status.warnings.clone(),
        Err(error) => vec![format!("The NameNode's own warnings could not be read: {error:#}")],
    }
}

/// A node's duty, and whether it has been reached, in Hadoop's terms.
pub fn admin_state(node: &DataNodeStatus) -> AdminState {
    match (node.duty(), node.may_stop) {
        (Duty::InService, _) => AdminState::Normal,
        (Duty::Decommission, false) => AdminState::DecommissionInprogress,
        (Duty::Decommission, true) => AdminState::Decommissioned,
        (Duty::Maintenance, false) => AdminState::EnteringMaintenance,
        (Duty::Maintenance, true) => AdminState::InMaintenance,
    }
}

/// Good replicas, by the state of their DataNodes.
#[derive(Clone, Copy, Default)]
pub struct Replicas {
    pub live: u64,
    /// On a node in service that does not answer, and is not yet given up.
    pub absent: u64,
    pub decommissioning: u64,
    pub decommissioned: u64,
    pub entering_maintenance: u64,
    pub in_maintenance: u64,
}

impl Replicas {
    pub fn all(self) -> u64 {
        let leaving = self.decommissioning + self.decommissioned;
        self.live + self.absent + leaving + self.entering_maintenance + self.in_maintenance
    }
}

impl AddAssign for Replicas {
    fn add_assign(&mut self, other: Self) {
        self.live += other.live;
        self.absent += other.absent;
        self.decommissioning += other.decommissioning;
        self.decommissioned += other.decommissioned;
        self.entering_maintenance += other.entering_maintenance;
        self.in_maintenance += other.in_maintenance;
    }
}

/// The state of each DataNode by its id, and whether it answers.
pub struct Standings(HashMap<String, (AdminState, bool)>);

impl Standings {
    pub fn new<'a>(nodes: impl IntoIterator<Item = &'a DataNodeStatus>) -> Self {
        let standing = |node: &DataNodeStatus| {
            (node.uuid.clone(), (admin_state(node), node.live && !node.stale))
        };
        Self(nodes.into_iter().map(standing).collect())
    }

    fn of(&self, node: &DatanodeInfoProto) -> (AdminState, bool) {
        self.0.get(&node.id.datanode_uuid).copied().unwrap_or((node.admin_state(), true))
    }

    /// It answers, and nobody has been told that it may be stopped.
    pub fn is_dependable(&self, node: &DatanodeInfoProto) -> bool {
        let (state, answers) = self.of(node);
        answers && !matches!(state, AdminState::Decommissioned | AdminState::InMaintenance)
    }

    pub fn count(&self, block: &LocatedBlockProto) -> Replicas {
        let mut replicas = Replicas::default();
        for node in block.locs.iter().filter(|_| !block.corrupt) {
            *match self.of(node) {
                (AdminState::Normal, true) => &mut replicas.live,
                (AdminState::Normal, false) => &mut replicas.absent,
                (AdminState::DecommissionInprogress, _) => &mut replicas.decommissioning,
                (AdminState::Decommissioned, _) => &mut replicas.decommissioned,
                (AdminState::EnteringMaintenance, _) => &mut replicas.entering_maintenance,
                (AdminState::InMaintenance, _) => &mut replicas.in_maintenance,
            } += 1;
        }
        replicas
    }
}
