//! Hadoop's HDFS messages, and the names that travel with them.
//!
//! - [`proto`]: the messages of ClientProtocol, ClientDatanodeProtocol, HAServiceProtocol and data
//!   transfer.
//! - [`exceptions`]: the Java class names by which clients tell errors apart.
//!
//! Names, numbers, types, labels and defaults in `proto/` are Hadoop's and must stay so.

pub mod exceptions;
mod secrets;

/// The RPC protocol between clients and NameNodes.
pub const CLIENT_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
/// The RPC protocol between clients and DataNodes.
pub const CLIENT_DATANODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";
/// The RPC protocol that `haadmin` speaks to NameNodes.
pub const HA_SERVICE_PROTOCOL: &str = "org.apache.hadoop.ha.HAServiceProtocol";
/// The RPC protocol of the balancer and of Apache's NameNode benchmark.
pub const NAMENODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.server.protocol.NamenodeProtocol";

/// The packages `hadoop.common` and `hadoop.hdfs` in one namespace.
pub mod proto {
    pub use self::{common::*, hdfs::*};

    mod common {
        include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
    }

    mod hdfs {
        include!(concat!(env!("OUT_DIR"), "/hadoop.hdfs.rs"));
    }
}

/// Such as `1.50 KB`, as Hadoop words a size. An exact multiple has no decimals.
pub fn size_for_people(bytes: u64) -> String {
    let power = bytes.max(1).ilog2() / 10;
    let (unit, name) =
        (1 << (10 * power), ["B", "KB", "MB", "GB", "TB", "PB", "EB"][power as usize]);
    let decimals = if bytes.is_multiple_of(unit) { 0 } else { 2 };
    format!("{:.decimals$} {name}", bytes as f64 / unit as f64)
}
