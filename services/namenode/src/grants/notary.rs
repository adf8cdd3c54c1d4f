//! Signs block tokens, and gives the DataNodes the keys that verify them.

use std::sync::Arc;

use bytes::Bytes;
use howdah_block_token::{BlockKeys, Permit};
use howdah_control::datanode as wire;
use howdah_hdfs_wire::proto::{DataEncryptionKeyProto, TokenProto};
use howdah_security::Security;
use parking_lot::RwLock;

/// So often the keys are derived again, in case the day or the key folder has changed.
const REFRESH_MS: u64 = 1000;

pub struct Notary {
    security: Security,
    /// With when they were derived.
    keys: RwLock<Option<(u64, Arc<BlockKeys>)>>,
}

impl Notary {
    pub fn new(security: Security) -> Self {
        Self { security, keys: RwLock::default() }
    }

    pub fn sign(&self, permit: Permit) -> TokenProto {
        match self.keys(permit.issued_ms()) {
            Some(keys) => keys.sign(permit),
            None => permit.unsigned(),
        }
    }

    /// `None` unless the cluster encrypts.
    pub fn new_encryption_key(&self, pool_id: &str, now_ms: u64) -> Option<DataEncryptionKeyProto> {
        let keys = self.keys(now_ms).filter(|_| self.security.encrypts())?;
        Some(keys.new_encryption_key(pool_id, now_ms))
    }

    pub fn keys_for_datanodes(&self, now_ms: u64, from_active: bool) -> Option<wire::BlockKeys> {
        let BlockKeys { day, keys } = &*self.keys(now_ms)?;
        let keys = keys.iter().map(|key| Bytes::copy_from_slice(key.as_bytes())).collect();
        Some(wire::BlockKeys { day: *day, keys, now_ms, from_active })
    }

    fn keys(&self, now_ms: u64) -> Option<Arc<BlockKeys>> {
        if !self.security.is_enforced() {
            return None;
        }
        if let Some((derived_ms, keys)) = &*self.keys.read()
            && derived_ms.abs_diff(now_ms) < REFRESH_MS
        {
            return Some(keys.clone());
        }
        let keys = Arc::new(BlockKeys::derive(&self.security.token_key()?, now_ms));
        *self.keys.write() = Some((now_ms, keys.clone()));
        Some(keys)
    }
}
