//! The delegation tokens of a ResourceManager under `simple`. Unlike YARN's other tokens they can be
//! renewed and cancelled, so each has a stored record, which changes before the caller is answered.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;

use anyhow::Context;
use bytes::Bytes;
use howdah_config::Configuration;
use howdah_host::{Clock, SystemClock};
use howdah_rpc::{Caller, RemoteError, TokenOwner};
use howdah_yarn_wire::hadoop::tokens::Kind;
use howdah_yarn_wire::hadoop::{
    TokenProto, YarnDelegationTokenIdentifierProto as Identifier, exception,
};
use parking_lot::Mutex;
use prost::Message;

use super::delegation::{check_cancellation, check_renewal};
use super::refuse;
use crate::manager::Manager;

const RENEW_INTERVAL: &str = "yarn.resourcemanager.delegation.token.renew-interval";
const MAX_LIFETIME: &str = "yarn.resourcemanager.delegation.token.max-lifetime";
const DAY_MS: i64 = 24 * 3600 * 1000;
const RECORD_PREFIX: &str = "delegation-";
const MAX_TOKENS: usize = 50_000;
const MAX_IDENTIFIER_BYTES: usize = 1024;
/// Each new token clears away more expired ones than it adds, without any one call taking long.
const SWEEP: usize = 4;

#[derive(Clone, PartialEq, Message)]
struct Record {
    #[prost(message, required, tag = 1)]
    identifier: Identifier,
    #[prost(int64, required, tag = 2)]
    expires_ms: i64,
}

fn record_name(identifier: &Identifier) -> String {
    format!("{RECORD_PREFIX}{}-{}", identifier.issue_date(), identifier.sequence_number())
}

impl Record {
    fn renewed(identifier: Identifier, now_ms: i64, interval_ms: i64) -> Self {
        let expires_ms = now_ms.saturating_add(interval_ms).min(identifier.max_date());
        Self { identifier, expires_ms }
    }

    fn vouches_for(&self, identifier: &Identifier, now_ms: i64) -> bool {
        self.identifier == *identifier && now_ms < self.expires_ms
    }
}

pub struct OwnTokens {
    manager: Arc<Manager>,
    renew_interval_ms: i64,
    max_lifetime_ms: i64,
    records: Mutex<HashMap<String, Record>>,
    /// Held while a record changes, so that a renewal cannot bring a cancelled token back.
    changing: tokio::sync::Mutex<()>,
}

fn now_ms() -> i64 {
    SystemClock.wall_millis().cast_signed()
}

fn invalid_token() -> RemoteError {
    RemoteError::new(RemoteError::INVALID_TOKEN, "the token is unknown, expired or cancelled")
}

fn not_stored(error: anyhow::Error) -> RemoteError {
    RemoteError::new(exception::IO, format!("cannot store the token's record: {error:#}"))
}

impl OwnTokens {
    pub fn load(manager: Arc<Manager>, conf: &Configuration) -> anyhow::Result<Self> {
        let millis = |key, default| {
            let value = conf.parse::<NonZero<u64>>(key)?;
            anyhow::Ok(value.map_or(default, |ms| ms.get().try_into().unwrap_or(i64::MAX)))
        };
        let mut records = HashMap::new();
        for (name, stored) in manager.extras() {
            if name.starts_with(RECORD_PREFIX) {
                let record =
                    Record::decode(stored).with_context(|| format!("cannot read {name}"))?;
                records.insert(name, record);
            }
        }
        Ok(Self {
            manager,
            renew_interval_ms: millis(RENEW_INTERVAL, DAY_MS)?,
            max_lifetime_ms: millis(MAX_LIFETIME, 7 * DAY_MS)?,
            records: Mutex::new(records),
            changing: tokio::sync::Mutex::default(),
        })
    }

    pub fn look_up(&self, identifier: &[u8]) -> Result<TokenOwner, RemoteError> {
        let password = Kind::Delegation.password(&self.manager.token_key(), identifier);
        let identifier = Identifier::decode(identifier).map_err(|_| invalid_token())?;
        Ok(TokenOwner { user: self.if_live(identifier)?.owner().into(), password })
    }

    fn if_live(&self, identifier: Identifier) -> Result<Identifier, RemoteError> {
        match self.records.lock().get(&record_name(&identifier)) {
            Some(record) if record.vouches_for(&identifier, now_ms()) => Ok(identifier),
            _ => Err(invalid_token()),
        }
    }

    fn verify(&self, token: &TokenProto) -> Result<Identifier, RemoteError> {
        let identifier = Kind::Delegation.verify(&self.manager.token_key(), token);
        self.if_live(identifier.map_err(|_| invalid_token())?)
    }

    pub async fn issue(&self, renewer: String, caller: &Caller) -> Result<TokenProto, RemoteError> {
        if caller.token.is_some() {
            let message = "a token cannot be used to get another, which would outlive it";
            return Err(RemoteError::new(exception::FORBIDDEN, message));
        }
        let identifier = Identifier {
            owner: Some(caller.user.to_string()),
            renewer: Some(renewer),
            issue_date: Some(now_ms()),
            max_date: Some(now_ms().saturating_add(self.max_lifetime_ms)),
            sequence_number: Some(rand::random_range(1..=i32::MAX)),
        };
        if identifier.encoded_len() > MAX_IDENTIFIER_BYTES {
            return Err(refuse(format!("a token's names may take {MAX_IDENTIFIER_BYTES} bytes")));
        }
        let token = Kind::Delegation.sign(&self.manager.token_key(), &identifier, String::new());
        let _changing = self.changing.lock().await;
        for name in self.some_expired() {
            self.remove(&name).await?;
        }
        if self.records.lock().len() >= MAX_TOKENS {
            return Err(refuse(format!("there are {MAX_TOKENS} live tokens, which is the limit")));
        }
        self.extend(identifier).await?;
        Ok(token)
    }

    fn some_expired(&self) -> Vec<String> {
        let (records, now_ms) = (self.records.lock(), now_ms());
        let expired = records.iter().filter(|(_, record)| record.expires_ms <= now_ms);
        expired.take(SWEEP).map(|(name, _)| name.clone()).collect()
    }

    /// Returns when the token now expires.
    pub async fn renew(&self, token: &TokenProto, user: &str) -> Result<u64, RemoteError> {
        let _changing = self.changing.lock().await;
        let identifier = self.verify(token)?;
        check_renewal(identifier.renewer(), user)?;
        Ok(self.extend(identifier).await?.cast_unsigned())
    }

    pub async fn cancel(&self, token: &TokenProto, user: &str) -> Result<(), RemoteError> {
        let _changing = self.changing.lock().await;
        let identifier = self.verify(token)?;
        check_cancellation(identifier.owner(), identifier.renewer(), user)?;
        self.remove(&record_name(&identifier)).await
    }

    /// Makes a token good for one more interval, and returns when that ends.
    async fn extend(&self, identifier: Identifier) -> Result<i64, RemoteError> {
        let name = record_name(&identifier);
        let record = Record::renewed(identifier, now_ms(), self.renew_interval_ms);
        let (expires_ms, stored) = (record.expires_ms, Bytes::from(record.encode_to_vec()));
        self.manager.put_extra(&name, stored).await.map_err(not_stored)?;
        self.records.lock().insert(name, record);
        Ok(expires_ms)
    }

    async fn remove(&self, name: &str) -> Result<(), RemoteError> {
        self.manager.remove_extra(name).await.map_err(not_stored)?;
        self.records.lock().remove(name);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::hadoop::tokens::master_attempt;

    use super::*;

    fn identifier(owner: &str) -> Identifier {
        Identifier { owner: Some(owner.into()), max_date: Some(100), ..Identifier::default() }
    }

    #[test]
    fn a_token_lives_one_interval_and_never_past_its_last_date() {
        let alice = identifier("alice");
        let record = Record::renewed(alice.clone(), 10, 30);
        assert!(record.vouches_for(&alice, 39) && !record.vouches_for(&alice, 40));
        assert!(!record.vouches_for(&identifier("root"), 39));
        assert_eq!(Record::renewed(alice, 90, i64::MAX).expires_ms, 100);
    }

    #[test]
    fn no_owners_name_makes_it_a_masters_token() {
        let attempt = "appattempt_1_1_1".parse::<howdah_yarn_wire::AttemptId>().unwrap();
        let name =
            howdah_yarn_wire::hadoop::ApplicationAttemptIdProto::from(attempt).encode_to_vec();
        let crafted = identifier(str::from_utf8(&name).unwrap());
        assert!(master_attempt(&crafted.encode_to_vec()).is_err());
    }
}
