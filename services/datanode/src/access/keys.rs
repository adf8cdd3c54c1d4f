//! The block keys that the NameNodes have sent, and the time by their clock.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use howdah_block_token::{BlockKeys, Permit};
use howdah_control::datanode as wire;
use howdah_hdfs_wire::proto::{DataEncryptionKeyProto, TokenProto};
use howdah_security::TokenKey;
use howdah_transfer::{Claim, KeySource};
use parking_lot::RwLock;
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout};

use super::Denial;

/// A standby's keys and clock count once the active has been silent for this long.
const ACTIVE_PREFERRED_FOR: Duration = Duration::from_secs(5);
/// Just after a start, clients may come a moment before the keys do.
const FIRST_KEYS_PATIENCE: Duration = Duration::from_secs(2);

pub struct Keys {
    are_expected: bool,
    held: RwLock<Option<Held>>,
    arrived: SetOnce<()>,
}

struct Held {
    keys: BlockKeys,
    pool_id: String,
    sent_ms: u64,
    received_at: Instant,
    from_active: bool,
}

impl Held {
    fn now_ms(&self) -> u64 {
        self.sent_ms.saturating_add(self.received_at.elapsed().as_millis() as u64)
    }
}

impl Keys {
    pub fn new(are_expected: bool) -> Self {
        Self { are_expected, held: RwLock::default(), arrived: SetOnce::new() }
    }

    pub fn take(&self, sent: Option<wire::BlockKeys>, pool_id: &str) -> Result<()> {
        let Some(wire::BlockKeys { day, keys, now_ms, from_active }) = sent else { return Ok(()) };
        let keys: Vec<_> =
            keys.iter().map(|key| TokenKey::from_bytes(key)).collect::<Result<_, _>>()?;
        let keys = BlockKeys { day, keys: keys.try_into().ok().context("not three block keys")? };
        let mut held = self.held.write();
        let is_preferred =
            |held: &Held| held.from_active && held.received_at.elapsed() < ACTIVE_PREFERRED_FOR;
        if from_active || !held.as_ref().is_some_and(is_preferred) {
            let (pool_id, received_at) = (pool_id.to_owned(), Instant::now());
            *held = Some(Held { keys, pool_id, sent_ms: now_ms, received_at, from_active });
        }
        _ = self.arrived.set(());
        Ok(())
    }

    pub async fn await_first(&self) {
        if self.are_expected && !self.arrived.initialized() {
            _ = timeout(FIRST_KEYS_PATIENCE, self.arrived.wait()).await;
        }
    }

    fn with<T>(&self, work: impl FnOnce(&Held) -> T) -> Result<T, Denial> {
        self.held.read().as_ref().map(work).ok_or(Denial::NoKeys)
    }

    pub fn verify(&self, token: &TokenProto) -> Result<Permit, Denial> {
        Ok(self.with(|held| held.keys.verify(token, held.now_ms()))??)
    }

    pub fn password(&self, identifier: &[u8]) -> Result<(Permit, Bytes), Denial> {
        Ok(self.with(|held| held.keys.password(identifier, held.now_ms()))??)
    }

    /// What a client must prove in the handshake of the data port.
    pub fn secret_for(&self, claim: &Claim) -> Option<Bytes> {
        match claim {
            Claim::Key { key_id, nonce, .. } => {
                self.with(|held| held.keys.encryption_key(*key_id, nonce)).ok()?
            }
            Claim::BlockToken(identifier) => Some(self.password(identifier).ok()?.1),
        }
    }

    pub fn age_of(&self, permit: &Permit) -> Duration {
        let age_ms = self.with(|held| held.now_ms().saturating_sub(permit.issued_ms()));
        age_ms.map_or(Duration::MAX, Duration::from_millis)
    }

    /// This node's own token for another. `permit` is given the time. Empty where there are no keys.
    pub fn sign(&self, permit: impl FnOnce(u64) -> Permit) -> TokenProto {
        self.with(|held| held.keys.sign(permit(held.now_ms()))).unwrap_or_default()
    }
}

impl KeySource for Keys {
    fn key(&self) -> BoxFuture<'_, io::Result<DataEncryptionKeyProto>> {
        let key = self.with(|held| held.keys.new_encryption_key(&held.pool_id, held.now_ms()));
        Box::pin(ready(key.map_err(io::Error::other)))
    }
}
