//! An HDFS client for each caller, kept so that its connections are.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Extensions;
use bytes::Bytes;
use howdah_admin_client::Accounts;
use howdah_admin_client::accounts::{IssueRequest, Purpose};
use howdah_hdfs_client::FileSystem;
use howdah_http::Gate;
use howdah_security::{Credential, Principal, Refusal, Token, TokenId, Verifier};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Each keeps a connection to the NameNode.
const MAX_CLIENTS: usize = 512;
/// A token that is issued here serves new requests for this long, since each costs a write.
const ISSUED_TOKEN_USE: Duration = Duration::from_hours(1);
/// What is left after that is the least time that a transfer has.
const ISSUED_TOKEN_LIFETIME: Duration = Duration::from_hours(4);

pub struct Callers {
    own: FileSystem,
    accounts: Accounts,
    believes_names: bool,
    clients: Mutex<HashMap<Key, Kept>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// The identifier of a token whose password the gate has checked.
    Token(Bytes),
    /// A caller that has no token of its own. `parent` is its proxy's.
    Name { user: Arc<str>, real_user: Option<Arc<str>>, parent: Option<TokenId> },
}

struct Kept {
    /// Filled once, however many of the caller's requests come at the same time.
    client: Arc<OnceCell<FileSystem>>,
    made: Instant,
    used: Instant,
}

impl Callers {
    /// `own` is the daemon's client, which says where the cluster is.
    pub fn new(own: FileSystem, gate: &Gate, accounts: Accounts) -> Self {
        let believes_names = !gate.security().is_enforced();
        Self { own, accounts, believes_names, clients: Mutex::default() }
    }

    pub fn own(&self) -> &FileSystem {
        &self.own
    }

    pub(crate) fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    /// For the caller of a request that has passed the gate. One who came by Kerberos or through a
    /// proxy user is issued a token, since that is all that we can show on its behalf.
    pub async fn client_for(&self, request: &Extensions) -> Result<FileSystem, Refusal> {
        let principal = request.get::<Principal>().ok_or(Refusal::Missing)?;
        if let Some(token) = request.get::<Token>() {
            let key = Key::Token(token.identifier.clone());
            return self.kept(&key, async || credential_of(token.clone())).await;
        }
        let Principal { user, real_user, token: parent, .. } = principal.clone();
        let key = Key::Name { user, real_user, parent };
        if self.believes_names {
            return self.kept(&key, async || Ok(Credential::named(principal.user.clone()))).await;
        }
        let client = self.kept(&key, async || self.issue(principal).await).await?;
        let token = client.credential().token().ok_or(Refusal::Missing)?;
        if let Err(Refusal::Invalid(_)) = self.accounts.verify(&token).await {
            // Somebody revoked our token, but the caller's own proof still stands.
            self.clients.lock().remove(&key);
            return self.kept(&key, async || self.issue(principal).await).await;
        }
        Ok(client)
    }

    async fn issue(&self, principal: &Principal) -> Result<Credential, Refusal> {
        let request = IssueRequest {
            lifetime: Some(ISSUED_TOKEN_LIFETIME),
            ..IssueRequest::on_behalf_of(principal, Purpose::Web)
        };
        // Boxed, so that this rare path does not enlarge the future of every request.
        credential_of(Box::pin(self.accounts.issue(request)).await?)
    }

    async fn kept(
        &self,
        key: &Key,
        credential: impl AsyncFnOnce() -> Result<Credential, Refusal>,
    ) -> Result<FileSystem, Refusal> {
        let make = || async { Ok(self.own.as_caller(credential().await?)) };
        self.slot(key, Instant::now()).get_or_try_init(make).await.cloned()
    }

    fn slot(&self, key: &Key, now: Instant) -> Arc<OnceCell<FileSystem>> {
        let mut clients = self.clients.lock();
        if let Some(kept) = clients.get_mut(key).filter(|kept| now - kept.made < ISSUED_TOKEN_USE) {
            kept.used = now;
            return kept.client.clone();
        }
        if clients.len() >= MAX_CLIENTS {
            let coldest = clients.values().map(|kept| kept.used).min();
            clients.retain(|_, kept| Some(kept.used) != coldest);
        }
        let client = Arc::<OnceCell<_>>::default();
        clients.insert(key.clone(), Kept { client: client.clone(), made: now, used: now });
        client
    }
}

fn credential_of(token: Token) -> Result<Credential, Refusal> {
    Credential::of(token).map_err(|error| Refusal::Invalid(error.to_string()))
}
