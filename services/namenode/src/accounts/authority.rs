//! Judges the token or the name that comes with each call.
//!
//! Any voter says yes from its own records. Only a NameNode that has just proved that it leads says
//! no to a token that is not among them, since any other may not have heard of it yet.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_admin_client::accounts::{self, Roll};
use howdah_host::Clock;
use howdah_security::{
    Answer, Identifier, Known, Principal, Refusal, Security, Token, TokenId, Verifier,
};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::rules::check_name;
use crate::consensus::{Consensus, NotLeading};
use crate::namespace::{AccountChanges, DeclaredUser, TokenRecord, Tree, User};
use crate::settings::Settings;

const MAX_CACHED_TOKENS: usize = 65_536;
/// The records are watched for changes. This is for the key's folder.
const RECHECK_MS: u64 = 5000;
/// A standby hears of a commit with the next heartbeat, so it waits a little for a token this new.
const NEW_TOKEN_MS: u64 = 5000;
const CATCH_UP_PAUSE: Duration = Duration::from_millis(20);
const CATCH_UP_PAUSES: usize = 15;

pub struct Authority {
    consensus: Arc<Consensus>,
    clock: Arc<dyn Clock>,
    security: Security,
    /// The users that the settings name.
    configured: Roll,
    checks_permissions: bool,
    cache: Mutex<Cache>,
}

/// What has been worked out from the records, so that the usual call reads none of them.
struct Cache {
    /// The last log entry that was applied when `changes` was read.
    log_index: Option<u64>,
    changes: AccountChanges,
    roll: Arc<Roll>,
    tokens: HashMap<Bytes, Live>,
}

#[derive(Clone)]
pub struct Live {
    pub known: Known,
    pub expires_ms: u64,
    recheck_ms: u64,
}

impl Authority {
    pub fn new(consensus: Arc<Consensus>, clock: Arc<dyn Clock>, settings: &Settings) -> Self {
        let configured = settings.accounts.roll.clone();
        let cache = Cache {
            log_index: None,
            changes: AccountChanges::default(),
            roll: Arc::new(configured.clone()),
            tokens: HashMap::new(),
        };
        Self {
            consensus,
            clock,
            security: settings.security.clone(),
            configured,
            checks_permissions: settings.accounts.checks_permissions,
            cache: Mutex::new(cache),
        }
    }

    /// The principal's rights to files.
    pub fn user(&self, principal: &Principal) -> User {
        User {
            name: principal.user.clone(),
            groups: principal.groups.clone(),
            is_super: principal.is_admin || !self.checks_permissions,
            is_proven: self.security.is_enforced(),
        }
    }

    /// Turning permissions off opens the files to all. Only where names are believed does it also
    /// open the cluster's controls, as in Hadoop.
    pub fn check_admin(&self, principal: &Principal) -> crate::error::Result<()> {
        let user = self.user(principal);
        User { is_super: principal.is_admin || (user.is_super && !user.is_proven), ..user }
            .check_super()
    }

    /// The present rights of one who was let in earlier, by this voter's own records.
    pub fn user_now(
        &self,
        name: &str,
        real_user: Option<&str>,
        token: Option<TokenId>,
    ) -> Result<User, Refusal> {
        let principal = self.with_cache(|cache, tree| match token {
            None => cache.roll.principal(name, real_user),
            Some(TokenId::SYSTEM) => system_principal(&cache.roll, name),
            Some(id) => {
                let record = tree.token(id.0).map_err(unreadable)?;
                let record = record.filter(|it| it.owner == name).ok_or_else(|| unknown(id))?;
                check_unexpired(id, record.expires_ms, self.clock.wall_millis())?;
                principal_of(&cache.roll, &record)
            }
        })?;
        Ok(self.user(&principal))
    }

    /// The settings' users and the declared ones.
    pub fn roll(&self) -> Result<Arc<Roll>, Refusal> {
        self.with_cache(|cache, _| Ok(cache.roll.clone()))
    }

    /// The password must be checked by the caller.
    pub async fn live(&self, identifier: &[u8]) -> Result<Live, Refusal> {
        match self.live_here(identifier) {
            Ok(live) => Ok(live),
            Err(_) => Box::pin(self.live_by_the_leader(identifier)).await,
        }
    }

    pub async fn proven(&self, identifier: &[u8], password: &[u8]) -> Result<Live, Refusal> {
        if !self.security.token_key().is_some_and(|key| key.verifies(identifier, password)) {
            return Err(foreign());
        }
        self.live(identifier).await
    }

    async fn live_by_the_leader(&self, identifier: &[u8]) -> Result<Live, Refusal> {
        let claim = decode(identifier)?;
        if claim.id == TokenId::SYSTEM {
            return self.live_here(identifier);
        }
        let is_new = self.clock.wall_millis().abs_diff(claim.issued_ms) < NEW_TOKEN_MS;
        for _ in (0..CATCH_UP_PAUSES).take_while(|_| is_new && !self.consensus.is_active()) {
            sleep(CATCH_UP_PAUSE).await;
            if let Ok(live) = self.live_here(identifier) {
                return Ok(live);
            }
        }
        self.prove_leadership().await.and_then(|()| self.live_here(identifier))
    }

    async fn prove_leadership(&self) -> Result<(), Refusal> {
        let proof = async {
            if self.consensus.seat().is_witness() {
                return Err(NotLeading);
            }
            self.consensus.await_active().await?;
            self.consensus.read().await.map(drop)
        };
        let reason = "This NameNode is not the active one, and does not know the caller";
        proof.await.map_err(|NotLeading| Refusal::Unavailable(reason.into()))
    }

    fn live_here(&self, identifier: &[u8]) -> Result<Live, Refusal> {
        let now_ms = self.clock.wall_millis();
        self.with_cache(|cache, tree| {
            if let Some(live) = cache.tokens.get(identifier).filter(|it| now_ms < it.recheck_ms) {
                return Ok(live.clone());
            }
            let (principal, expires_ms) = judge(tree, &cache.roll, decode(identifier)?, now_ms)?;
            let password = self.security.token_key().ok_or_else(foreign)?.password(identifier);
            let recheck_ms = expires_ms.min(now_ms + RECHECK_MS);
            let live = Live { known: Known { principal, password }, expires_ms, recheck_ms };
            if cache.tokens.len() >= MAX_CACHED_TOKENS {
                cache.tokens.clear();
            }
            cache.tokens.insert(Bytes::copy_from_slice(identifier), live.clone());
            Ok(live)
        })
    }

    fn with_cache<T>(
        &self,
        read: impl FnOnce(&mut Cache, Tree) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut cache = self.cache.lock();
        // Taken under the lock, so that the cache never goes back to older records.
        let state = self.consensus.local();
        let (tree, log_index) = (Tree::of(&state.view), Some(state.mark.index()));
        if cache.log_index != log_index {
            let changes = tree.account_changes().map_err(unreadable)?;
            if changes.declarations != cache.changes.declarations {
                let declared = tree.declared_users().map_err(unreadable)?;
                cache.roll = self.configured.clone().with(declared.into_iter().map(user_of)).into();
            }
            if changes != cache.changes {
                cache.tokens.clear();
            }
            (cache.log_index, cache.changes) = (log_index, changes);
        }
        read(&mut cache, tree)
    }
}

impl Verifier for Authority {
    fn look_up<'a>(&'a self, identifier: &'a [u8]) -> Answer<'a, Known> {
        Box::pin(async move { Ok(self.live(identifier).await?.known) })
    }

    fn verify<'a>(&'a self, token: &'a Token) -> Answer<'a, Principal> {
        let live = self.proven(&token.identifier, &token.password);
        Box::pin(async move { Ok(live.await?.known.principal) })
    }

    fn resolve<'a>(&'a self, user: &'a str, real_user: Option<&'a str>) -> Answer<'a, Principal> {
        let resolve = move || self.with_cache(|cache, _| cache.roll.principal(user, real_user));
        Box::pin(async move {
            match resolve() {
                Ok(principal) => Ok(principal),
                Err(_) => Box::pin(self.prove_leadership()).await.and_then(|()| resolve()),
            }
        })
    }
}

/// Whose token has this identifier, and until when.
pub(super) fn judge(
    tree: Tree,
    roll: &Roll,
    claim: Identifier,
    now_ms: u64,
) -> Result<(Principal, u64), Refusal> {
    let id = claim.id;
    if id == TokenId::SYSTEM {
        check_unexpired(id, claim.max_ms, now_ms)?;
        return Ok((system_principal(roll, &claim.owner)?, claim.max_ms));
    }
    let record = tree.token(id.0).map_err(unreadable)?;
    let record =
        record.filter(|it| identifier_of(it.clone()) == claim).ok_or_else(|| unknown(id))?;
    check_unexpired(id, record.expires_ms, now_ms)?;
    Ok((principal_of(roll, &record)?, record.expires_ms))
}

/// Each identifier has one spelling and a bounded size, since unproven ones are cached too.
fn decode(identifier: &[u8]) -> Result<Identifier, Refusal> {
    let is_sound = |claim: &Identifier| {
        let has_others = !claim.renewer.is_empty() || !claim.real_user.is_empty();
        claim.encode() == identifier
            && check_name(&claim.owner).is_ok()
            && !(claim.id == TokenId::SYSTEM && has_others)
    };
    Identifier::decode(identifier).ok().filter(is_sound).ok_or_else(foreign)
}

pub(super) fn identifier_of(record: TokenRecord) -> Identifier {
    let TokenRecord { id, owner, renewer, real_user, issued_ms, max_ms, .. } = record;
    Identifier { owner, renewer, real_user, issued_ms, max_ms, id: TokenId(id) }
}

/// A proxy's token lasts only as long as the rule that allowed it.
fn principal_of(roll: &Roll, record: &TokenRecord) -> Result<Principal, Refusal> {
    let principal = roll.principal(&record.owner, Some(&record.real_user))?;
    Ok(Principal { token: Some(TokenId(record.id)), ..principal })
}

fn system_principal(roll: &Roll, name: &str) -> Result<Principal, Refusal> {
    Ok(Principal { is_admin: true, token: Some(TokenId::SYSTEM), ..roll.principal(name, None)? })
}

fn user_of(user: DeclaredUser) -> accounts::User {
    let DeclaredUser { name, groups, is_admin, proxy_users, proxy_groups } = user;
    accounts::User { name, groups, is_admin, proxy_users, proxy_groups }
}

fn check_unexpired(id: TokenId, expires_ms: u64, now_ms: u64) -> Result<(), Refusal> {
    match now_ms < expires_ms {
        true => Ok(()),
        false => Err(Refusal::Invalid(format!("token {id} has expired"))),
    }
}

fn unknown(id: TokenId) -> Refusal {
    Refusal::Invalid(format!("token {id} was revoked, has expired, or is not this cluster's"))
}

fn foreign() -> Refusal {
    Refusal::Invalid("the token is damaged, or is not this cluster's".into())
}

fn unreadable(cause: io::Error) -> Refusal {
    Refusal::Unavailable(crate::error::Error::from(cause).message)
}
