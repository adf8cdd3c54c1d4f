//! The times, owner, mode, ACL and extended attributes that a copy takes over from its source.
//!
//! An [`Inode`] is what a listing says of a file, in HDFS or on this machine. [`Changes`] are set
//! on either.

mod acl;
mod changes;
mod inode;

pub use acl::whole_acl;
pub use changes::Changes;
pub use inode::{Inode, Times};
