//! The HDFS client. It speaks Hadoop's protocols, so it works with Apache's servers too.
//!
//! Everything starts from a [`FileSystem`]:
//!
//! - `namespace`, `listing` and `glob` are its calls on names, and `path` has Hadoop's rules for them.
//! - `acl`, `xattr`, `snapshot` and `admin` are the calls that their names say.
//! - `namenode` sends each call to the active NameNode, and repeats it through a failover.
//! - `read` gives a [`Reader`], which checks every byte and moves among replicas as they fail.
//! - `write` gives a [`Writer`], which streams to a pipeline of DataNodes and outlives all but the last.
//! - `blocking` adapts both to `std::io`.

mod acl;
mod admin;
mod backoff;
mod blocking;
mod encryption;
mod error;
mod file_system;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glob;
mod listing;
mod namenode;
mod namespace;
mod path;
mod read;
mod settings;
mod snapshot;
mod status;
#[cfg(test)]
mod tests;
mod write;
mod xattr;

pub use acl::{AclEntry, AclKind, AclStatus, Rights};
pub use admin::Quota;
pub use blocking::{BlockingReader, BlockingWriter};
pub use error::{Error, ErrorKind, Result};
pub use file_system::FileSystem;
pub use glob::NameGlob;
pub use howdah_hdfs_wire::proto;
pub use listing::Listing;
pub use path::Path;
pub use read::{ChecksumKind, FileChecksum, Reader};
pub use status::{BlockLocation, ContentSummary, FileKind, FileStatus, Replica};
pub use write::{CreateOptions, Writer};
pub use xattr::{XAttr, XAttrEncoding, XAttrMode};
