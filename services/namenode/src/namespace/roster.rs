//! What must outlast a failover about each DataNode: that it exists, and what is to become of it.

use std::io;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::keys::{self, Key, Space};
use super::tree::Tree;
use crate::ids::NodeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub ip: String,
    pub host_name: String,
    pub transfer_port: u32,
    pub ipc_port: u32,
    pub http_port: u32,
    /// 0 if it has no port for HTTPS alone.
    pub https_port: u32,
    pub rack: String,
    pub machine: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    #[default]
    InService,
    /// It takes no new blocks, and its replicas count while it is away.
    Maintenance { ends_ms: u64 },
    /// It takes no new blocks, and its replicas are made again elsewhere.
    Decommission,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    /// Where it was last seen.
    pub location: Location,
    /// A NameNode that starts waits for the others to report.
    pub is_dead: bool,
    pub duty: Duty,
}

impl Tree<'_> {
    pub fn roster(self) -> io::Result<Vec<Member>> {
        self.scan(Key::new(Space::Roster), &[])?.map(|record| Ok(record?.1)).collect()
    }

    pub fn member(self, id: &NodeId) -> io::Result<Option<Member>> {
        self.get(&keys::roster(id))
    }
}

impl Edit {
    pub fn put_on_roster(&mut self, member: &Member) {
        self.put(keys::roster(&member.id), member);
    }

    pub fn take_off_roster(&mut self, id: &NodeId) {
        self.remove(keys::roster(id));
    }
}
