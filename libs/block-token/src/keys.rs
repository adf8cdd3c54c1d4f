//! One key for each day, derived from the NameNodes' own, so that none is stored or replicated.

use bytes::Bytes;
use howdah_hdfs_wire::proto::{DataEncryptionKeyProto, TokenProto};
use howdah_security::TokenKey;

use crate::permit::{LIFETIME_MS, Permit};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("the request has no block token")]
    Missing,
    #[error("the block token is malformed")]
    Malformed,
    #[error("the block token has expired")]
    Expired,
    #[error("the block token was altered, or is another cluster's")]
    Forged,
}

/// The key of one day, with those of the day before, whose tokens are still about, and the day after,
/// which another NameNode's clock may have reached.
#[derive(Clone)]
pub struct BlockKeys {
    pub day: u32,
    pub keys: [TokenKey; 3],
}

impl BlockKeys {
    pub fn derive(master: &TokenKey, now_ms: u64) -> Self {
        let day = (now_ms / DAY_MS) as u32;
        let key = |offset| master.derive("block", day.wrapping_add_signed(offset).into());
        Self { day, keys: [-1, 0, 1].map(key) }
    }

    fn today(&self) -> &TokenKey {
        &self.keys[1]
    }

    fn of_day(&self, day: u32) -> Option<&TokenKey> {
        self.keys.get(day.wrapping_sub(self.day).wrapping_add(1) as usize)
    }

    pub fn sign(&self, permit: Permit) -> TokenProto {
        let token = Permit { key_id: self.day, ..permit }.unsigned();
        TokenProto { password: self.today().password(&token.identifier), ..token }
    }

    pub fn verify(&self, token: &TokenProto, now_ms: u64) -> Result<Permit, Invalid> {
        let (permit, key) = self.key_for(&token.identifier, now_ms)?;
        key.verifies(&token.identifier, &token.password).then_some(permit).ok_or(Invalid::Forged)
    }

    /// For SASL, in which the client goes on to prove that it has this password.
    pub fn password(&self, identifier: &[u8], now_ms: u64) -> Result<(Permit, Bytes), Invalid> {
        self.key_for(identifier, now_ms).map(|(permit, key)| (permit, key.password(identifier)))
    }

    fn key_for(&self, identifier: &[u8], now_ms: u64) -> Result<(Permit, &TokenKey), Invalid> {
        let permit = Permit::decode(identifier)?;
        if permit.expires_ms <= now_ms {
            return Err(Invalid::Expired);
        }
        let key = self.of_day(permit.key_id).ok_or(Invalid::Forged)?;
        Ok((permit, key))
    }

    /// A key for one client's connections. It opens no block: that still takes a token.
    pub fn new_encryption_key(&self, pool_id: &str, now_ms: u64) -> DataEncryptionKeyProto {
        let nonce: [u8; 8] = rand::random();
        DataEncryptionKeyProto {
            key_id: self.day,
            block_pool_id: pool_id.to_owned(),
            nonce: Bytes::copy_from_slice(&nonce),
            encryption_key: encryption_key(self.today(), nonce),
            expiry_date: now_ms + LIFETIME_MS,
            encryption_algorithm: None,
        }
    }

    /// The key that was handed out with this id and nonce.
    pub fn encryption_key(&self, key_id: u32, nonce: &[u8]) -> Option<Bytes> {
        Some(encryption_key(self.of_day(key_id)?, nonce.try_into().ok()?))
    }
}

fn encryption_key(key: &TokenKey, nonce: [u8; 8]) -> Bytes {
    Bytes::copy_from_slice(key.derive("encryption", u64::from_be_bytes(nonce)).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;

    /// An hour before midnight.
    const NOW_MS: u64 = 20_000 * DAY_MS - 3_600_000;

    fn keys_at(now_ms: u64) -> BlockKeys {
        BlockKeys::derive(&TokenKey::from_bytes(&[7; 32]).unwrap(), now_ms)
    }

    fn token() -> TokenProto {
        keys_at(NOW_MS).sign(Permit::new(Mode::Read, "pool", 9, NOW_MS))
    }

    #[test]
    fn a_token_outlives_the_day_of_its_key_and_then_expires() {
        let verify = |now_ms| keys_at(now_ms).verify(&token(), now_ms).map(|p| p.issued_ms());
        assert_eq!(verify(NOW_MS - DAY_MS), Ok(NOW_MS));
        assert_eq!(verify(NOW_MS + LIFETIME_MS - 1), Ok(NOW_MS));
        assert_eq!(verify(NOW_MS + LIFETIME_MS), Err(Invalid::Expired));
    }

    #[test]
    fn no_altered_or_foreign_token_passes() {
        let (keys, token) = (keys_at(NOW_MS), token());
        for place in 0..token.identifier.len() {
            let mut identifier = token.identifier.to_vec();
            identifier[place] ^= 1;
            let altered = TokenProto { identifier: identifier.into(), ..token.clone() };
            assert!(keys.verify(&altered, NOW_MS).is_err());
        }
        let unsigned = TokenProto { password: Bytes::new(), ..token.clone() };
        assert_eq!(keys.verify(&unsigned, NOW_MS), Err(Invalid::Forged));
        assert_eq!(keys.verify(&TokenProto::default(), NOW_MS), Err(Invalid::Missing));
        let foreign = BlockKeys::derive(&TokenKey::generate().unwrap(), NOW_MS);
        assert_eq!(foreign.verify(&token, NOW_MS), Err(Invalid::Forged));
    }

    #[test]
    fn an_encryption_key_is_found_again_until_its_day_is_dropped() {
        let [key, other] = [(); 2].map(|()| keys_at(NOW_MS).new_encryption_key("pool", NOW_MS));
        assert_ne!(key.encryption_key, other.encryption_key);
        let find = |now_ms| keys_at(now_ms).encryption_key(key.key_id, &key.nonce);
        assert_eq!(find(key.expiry_date), Some(key.encryption_key.clone()));
        assert_eq!(find(NOW_MS + 2 * DAY_MS), None);
    }
}
