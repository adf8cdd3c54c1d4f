//! YARN's messages and formats, with no I/O.
//!
//! - The crate root holds Howdah's own messages: the model ([`Submission`], [`Launch`], [`Report`]),
//!   a native master's session ([`FromMaster`], [`ToMaster`]) and a node's ([`FromNode`], [`ToNode`]).
//! - [`hadoop`] is Hadoop's `ApplicationClientProtocol`, and its translation to and from that model.
//! - [`shuffle`] is where map output lies on a node, and how it travels over HTTP.
//! - [`environment`] and [`exit_status`] are what a container finds when it starts and leaves when it ends.

mod access;
pub mod hadoop;
mod ids;
pub mod listing;
mod resources;
pub mod shuffle;
mod validate;

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("howdah.yarn");
}

pub use generated::*;
pub use validate::{Invalid, MAX_DIAGNOSTICS_BYTES, MAX_STATUS_BYTES, check_user};

/// The variables that the NodeManager sets for a container and that native code reads back.
pub mod environment {
    pub const CONTAINER_ID: &str = "CONTAINER_ID";
    pub const USER: &str = "HADOOP_USER_NAME";
    /// The application's folders on this node, separated by commas.
    pub const LOCAL_DIRS: &str = "LOCAL_DIRS";
    pub const LOG_DIRS: &str = "LOG_DIRS";
    pub const NODE_HOST: &str = "NM_HOST";
    pub const NODE_PORT: &str = "NM_PORT";
    pub const NODE_IP: &str = "HOWDAH_NODE_IP";
    pub const SHUFFLE_KEY: &str = "HOWDAH_SHUFFLE_KEY";
    /// Set by the ResourceManager, and only for a native master.
    pub const MASTER_SECRET: &str = "HOWDAH_MASTER_SECRET";
}

/// Hadoop's exit statuses for containers that did not end by themselves.
pub mod exit_status {
    /// Given back unstarted, or lost with its node. Not the task's fault.
    pub const ABORTED: i32 = -100;
    /// The node's disks failed under it. Not the task's fault.
    pub const DISKS_FAILED: i32 = -101;
    /// Taken back for another queue. Not the task's fault.
    pub const PREEMPTED: i32 = -102;
    pub const OVER_MEMORY: i32 = -104;
    pub const STOPPED_BY_MASTER: i32 = -105;
    pub const STOPPED_BY_RESOURCE_MANAGER: i32 = -106;
    /// Its application took too much of the node's scratch space.
    pub const OVER_SCRATCH: i32 = -109;
    /// Its files could not be fetched, or its launch was invalid.
    pub const NOT_STARTED: i32 = -1000;
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, State::Accepted | State::Running)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str_name().trim_start_matches("STATE_"))
    }
}
