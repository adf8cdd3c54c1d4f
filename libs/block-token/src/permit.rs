//! What a block token says.

use std::fmt::Display;

use bytes::Bytes;
use howdah_hdfs_wire::proto::TokenProto;
use prost::Message;

use crate::Invalid;

const KIND: &str = "HDFS_BLOCK_TOKEN";
/// As in Hadoop. A transfer that has begun may go on for longer.
pub(crate) const LIFETIME_MS: u64 = 10 * 60 * 60 * 1000;
/// Room for the addresses of the longest pipeline.
const MAX_IDENTIFIER_BYTES: usize = 32 << 10;

/// Hadoop's `AccessModeProto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Mode {
    /// Only a token that says nothing has this.
    None = 0,
    /// Read the block, its checksum or its length.
    Read = 1,
    /// Create the block, or add to it.
    Write = 2,
    /// Have a DataNode send its replica to another.
    Copy = 3,
    /// Put a copy in the place of any replica. Only DataNodes hold these.
    Replace = 4,
}

/// Hadoop's `BlockTokenSecretProto`, which clients parse, with fields of our own from 100 on.
#[derive(Clone, PartialEq, Message)]
pub struct Permit {
    /// Java tells the format by this field coming first.
    #[prost(uint64, tag = "1")]
    pub expires_ms: u64,
    #[prost(uint32, tag = "2")]
    pub key_id: u32,
    #[prost(string, tag = "3")]
    pub user: String,
    #[prost(string, tag = "4")]
    pub pool_id: String,
    #[prost(uint64, tag = "5")]
    pub block_id: u64,
    /// Hadoop's is a list, and a list of one looks the same on the wire.
    #[prost(enumeration = "Mode", tag = "6")]
    pub mode: i32,
    /// Why the user may do this, in the NameNode's own words. A DataNode asks whether it still holds.
    /// Empty in a token that a DataNode signed.
    #[prost(bytes = "bytes", tag = "100")]
    pub grant: Bytes,
    /// The only stamp that a write may give to a replica.
    #[prost(uint64, tag = "101")]
    pub stamp: u64,
    /// The block holds nothing yet, so a writer may create its replicas.
    #[prost(bool, tag = "102")]
    pub is_new: bool,
    /// The DataNodes that a write or a copy may reach, each as [`Self::node`] spells it.
    #[prost(string, repeated, tag = "103")]
    pub nodes: Vec<String>,
}

impl Permit {
    pub fn new(mode: Mode, pool_id: &str, block_id: u64, now_ms: u64) -> Self {
        let (mode, pool_id, expires_ms) = (mode.into(), pool_id.to_owned(), now_ms + LIFETIME_MS);
        Self { expires_ms, pool_id, block_id, mode, ..Self::default() }
    }

    /// Proves nothing about who wrote it.
    pub fn decode(identifier: &[u8]) -> Result<Self, Invalid> {
        match identifier.len() {
            0 => Err(Invalid::Missing),
            1..=MAX_IDENTIFIER_BYTES => Message::decode(identifier).map_err(|_| Invalid::Malformed),
            _ => Err(Invalid::Malformed),
        }
    }

    pub fn node(ip: impl Display, transfer_port: u32) -> String {
        format!("{ip}:{transfer_port}")
    }

    pub fn issued_ms(&self) -> u64 {
        self.expires_ms.saturating_sub(LIFETIME_MS)
    }

    /// A token without a password. Where nothing is enforced, it still tells who uses which file.
    pub fn unsigned(&self) -> TokenProto {
        let identifier = self.encode_to_vec().into();
        TokenProto { identifier, kind: KIND.into(), ..TokenProto::default() }
    }
}
