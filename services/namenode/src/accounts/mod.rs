//! The NameNode as the one authority on who a caller is.
//!
//! `rules` decides who may issue, renew and revoke which token, with no I/O, and this module commits
//! its decisions. `authority` judges each caller's token, and `service` is the control port's face of both.

mod authority;
mod rules;
mod service;
#[cfg(test)]
mod tests;

use std::time::Duration;

use howdah_admin_client::accounts::Roll;
use howdah_config::{Authentication, Configuration};
use howdah_security::{Identifier, Refusal, Token, TokenId, TokenKey};
use tokio::time::sleep;

pub use self::authority::Authority;
use self::rules::Rules;
pub use self::rules::{Asker, Order};
pub use self::service::service;
use crate::error::{Error, Result, error, refuse};
use crate::namenode::NameNode;
use crate::namespace::Tree;
use crate::store::Room;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SWEPT_AT_ONCE: usize = 256;

pub struct Settings {
    /// The users that the settings name.
    pub roll: Roll,
    /// Off, every caller has a superuser's rights to files.
    pub checks_permissions: bool,
    limits: Limits,
}

#[derive(Clone, Copy)]
struct Limits {
    renew_interval_ms: u64,
    max_lifetime_ms: u64,
    tokens_per_user: u64,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> Result<Self, howdah_config::Error> {
        let millis = |key, default| {
            let duration = conf.duration_or(key, default, Duration::from_millis(1));
            duration.map(|duration| duration.as_millis().try_into().unwrap_or(u64::MAX))
        };
        Ok(Self {
            roll: Roll::from_conf(conf)?,
            checks_permissions: conf.bool_or("dfs.permissions.enabled", true)?,
            limits: Limits {
                renew_interval_ms: millis("dfs.namenode.delegation.token.renew-interval", DAY)?,
                max_lifetime_ms: millis("dfs.namenode.delegation.token.max-lifetime", 7 * DAY)?,
                tokens_per_user: conf.parse_or(rules::TOKENS_PER_USER, 10_000)?,
            },
        })
    }
}

/// These go straight to the journal, past safe mode: an administrator must be able to get in, and to
/// lock others out, whatever state the namespace is in.
impl NameNode {
    pub async fn issue_token(&self, asker: Asker, order: Order) -> Result<(Identifier, Token)> {
        let (key, rules) = (self.token_key()?, self.rules(asker)?);
        let issued = self.journal.write(move |edit| rules.issue(edit, order, rand::random));
        let identifier = authority::identifier_of(issued.await?);
        let token = key.sign(&identifier);
        Ok((identifier, token))
    }

    /// Returns when the token now expires.
    pub async fn renew_token(
        &self,
        asker: Asker,
        id: TokenId,
        lifetime_ms: Option<u64>,
    ) -> Result<u64> {
        let rules = self.token_key().and_then(|_| self.rules(asker))?;
        self.journal.write(move |edit| rules.renew(edit, id, lifetime_ms)).await
    }

    /// Returns how many tokens fell.
    pub async fn revoke_token(&self, asker: Asker, id: TokenId) -> Result<u64> {
        let rules = self.token_key().and_then(|_| self.rules(asker))?;
        self.journal.write(move |edit| rules.revoke(edit, id)).await
    }

    /// Removes the records of expired tokens, for as long as this NameNode is active.
    pub async fn sweep_tokens(&self) -> Result<()> {
        loop {
            sleep(SWEEP_INTERVAL).await;
            if self.consensus.room() < Room::Low {
                continue;
            }
            let (state, now_ms) = (self.consensus.local(), self.clock.wall_millis());
            let spent = move || spent_tokens(Tree::of(&state.view), now_ms);
            for ids in howdah_host::spawn_blocking(spent).await??.chunks(SWEPT_AT_ONCE) {
                let ids = ids.to_vec();
                self.journal
                    .write(move |edit| {
                        Ok(ids.into_iter().try_for_each(|id| edit.sweep_token(id))?)
                    })
                    .await?;
            }
        }
    }

    pub fn token_key(&self) -> Result<TokenKey> {
        let Some(key) = self.settings.security.token_key() else {
            refuse!(UNSUPPORTED_OPERATION, "Tokens are unsupported under simple authentication");
        };
        Ok(key)
    }

    fn rules(&self, asker: Asker) -> Result<Rules> {
        Ok(Rules {
            asker,
            roll: self.accounts.roll()?,
            limits: self.settings.accounts.limits,
            has_kerberos: self.settings.security.authentication() == Authentication::Kerberos,
            has_room: self.consensus.room() >= Room::Low,
        })
    }
}

/// A token as the audit log names it.
pub fn describe(token: &Identifier) -> String {
    format!("token {} of {}", token.id, token.owner)
}

fn spent_tokens(tree: Tree, now_ms: u64) -> Result<Vec<u32>> {
    let mut ids = Vec::new();
    for token in tree.tokens_after(0)? {
        let token = token?;
        if tree.is_spent(&token, now_ms)? {
            ids.push(token.id);
        }
    }
    Ok(ids)
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Missing | Refusal::Forbidden(_) => error!(ACCESS_CONTROL, "{refusal}"),
            Refusal::Invalid(_) => error!(INVALID_TOKEN, "{refusal}"),
            Refusal::Unavailable(_) => error!(STANDBY, "{refusal}"),
        }
    }
}
