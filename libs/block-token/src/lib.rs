//! Block tokens, by which a NameNode lets a client use a block on a DataNode.
//!
//! - A [`Permit`] is what a token says. It is the token's identifier.
//! - [`BlockKeys`] sign and verify tokens, and make the keys that encrypt data transfers.

mod keys;
mod permit;

pub use keys::{BlockKeys, Invalid};
pub use permit::{Mode, Permit};
