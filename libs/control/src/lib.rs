//! The gRPC protocols between Howdah's HDFS daemons, and from its tools to a NameNode.
//!
//! Also the transport of all our gRPC, YARN's too: [`lazy_channel`] calls, and [`server`] guards a port.

mod guard;
mod incoming;
mod quota;
#[cfg(test)]
mod tests;
mod transport;

pub use guard::{Access, Caller, Guard, Rules, server, status_of};
pub use incoming::incoming;
pub use transport::{Channel, connect, endpoint, lazy_channel};

/// Tokens and users.
pub mod accounts {
    tonic::include_proto!("howdah.accounts");
}

/// Questions from the operator and the command line.
pub mod admin {
    tonic::include_proto!("howdah.admin");
}

/// The session between a DataNode and a NameNode.
pub mod datanode {
    tonic::include_proto!("howdah.datanode");

    impl std::fmt::Debug for BlockKeys {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.debug_struct("BlockKeys").field("day", &self.day).finish_non_exhaustive()
        }
    }
}

/// Consensus among the voters of a nameservice.
pub mod raft {
    tonic::include_proto!("howdah.raft");
}

/// Handovers and backups.
pub mod voters {
    tonic::include_proto!("howdah.voters");
}
