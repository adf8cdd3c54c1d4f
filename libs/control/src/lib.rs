//! The gRPC protocols between Howdah's HDFS daemons, and from its tools to a NameNode.

mod transport;

pub use transport::{connect, incoming, lazy_channel};

/// Questions from the operator and the command line.
pub mod admin {
    tonic::include_proto!("howdah.admin");
}

/// The session between a DataNode and a NameNode.
pub mod datanode {
    tonic::include_proto!("howdah.datanode");
}

/// Consensus among the voters of a nameservice.
pub mod raft {
    tonic::include_proto!("howdah.raft");
}

/// Handovers and backups.
pub mod voters {
    tonic::include_proto!("howdah.voters");
}
