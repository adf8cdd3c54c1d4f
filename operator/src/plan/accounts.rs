//! What to do about the tokens in users' Secrets, and those that service accounts were given.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_admin_client::accounts::{self, Purpose, TokenInfo};
use howdah_security::{Identifier, Token, TokenId, TokenKey};
use k8s_openapi::jiff::Timestamp;

use crate::build::Site;
use crate::names;
use crate::resources::{Condition, HadoopClusterStatus, User, UserStatus, kind};

/// The operator knows its own tokens by their notes, which `howdah token list` shows too.
pub const SECRET_NOTE: &str = "in the user's Secret";
pub const SERVICE_ACCOUNT_NOTE: &str = "for service account ";

pub fn declaration(user: &User) -> accounts::User {
    let proxy = user.proxy.clone().unwrap_or_default();
    accounts::User {
        name: user.name.clone(),
        groups: user.groups.clone(),
        is_admin: user.admin,
        proxy_users: proxy.users,
        proxy_groups: proxy.groups,
    }
}

/// The tokens that the NameNode has, and the means to judge one.
pub struct Ledger<'a> {
    pub live: &'a [TokenInfo],
    pub key: &'a TokenKey,
    pub lifetime: Duration,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub struct Care {
    /// The token that the Secret keeps. Without one it needs a new one.
    pub kept: Option<Token>,
    /// A running JVM never reads its token file again, so the token stays and its expiry moves.
    pub renew: Option<TokenId>,
    pub revoke: Vec<TokenId>,
}

impl Ledger<'_> {
    /// Those who are no longer declared, and still have a Secret's token.
    pub fn departed(&self, users: &[User]) -> BTreeSet<&str> {
        let owners = self.own().filter(|it| it.note == SECRET_NOTE).map(|it| it.owner.as_str());
        owners.filter(|owner| users.iter().all(|user| user.name != *owner)).collect()
    }

    /// `held` is what the user's Secret has. A token that is no longer in it is revoked, so deleting the
    /// Secret is the way to replace one that has leaked.
    pub fn care(&self, user: &User, namespace: &str, held: Option<Token>) -> Care {
        let owned = || self.own().filter(|it| it.owner == user.name);
        let held = held.filter(|token| self.key.verifies(&token.identifier, &token.password));
        let claimed = held.as_ref().and_then(|token| Identifier::decode(&token.identifier).ok());
        // After a restore, another token may have the same id.
        let good = claimed.and_then(|claimed| {
            owned().find(|it| it.id == claimed.id.0 && it.issued_ms == claimed.issued_ms)
        });
        let is_unwanted = |token: &&TokenInfo| match token.note.strip_prefix(SERVICE_ACCOUNT_NOTE) {
            Some(account) => user.service_accounts(namespace).all(|allowed| allowed != account),
            None => token.note == SECRET_NOTE && good.is_none_or(|good| good.id != token.id),
        };
        let half_life = self.now + self.lifetime / 2;
        let is_due =
            |token: &&TokenInfo| i128::from(token.expires_ms) <= half_life.as_millisecond().into();
        Care {
            kept: good.and(held),
            renew: good.filter(is_due).map(|token| TokenId(token.id)),
            revoke: owned().filter(is_unwanted).map(|token| TokenId(token.id)).collect(),
        }
    }

    /// Whatever a user asks for has a parent, whichever note it is given.
    fn own(&self) -> impl Iterator<Item = &TokenInfo> {
        self.live.iter().filter(|it| it.parent.is_none() && it.purpose() == Purpose::User)
    }
}

/// Lists the users who are `ready`. The cluster is not, until all of them are.
pub fn report(site: &Site, ready: &BTreeSet<String>, status: &mut HadoopClusterStatus) {
    let everyone = site.security().everyone().into_iter().map(|user| user.name);
    let (listed, missing): (Vec<_>, Vec<_>) = everyone.partition(|name| ready.contains(name));
    status.users = Vec::from_iter(listed.into_iter().map(|name| UserStatus {
        secret: site.security().is_enforced().then(|| names::user_secret(&site.name, &name)),
        name,
    }));
    if let (Some(user), Some(_)) = (missing.first(), status.conditions.met(kind::READY)) {
        let message = format!("user {user} is not set up yet: see status.warnings");
        status.conditions.set(Condition::unmet(kind::READY, "UserNotReady", message));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, parse};

    const LIFETIME: Duration = Duration::from_secs(1000);

    fn info(id: u32, owner: &str, note: &str) -> TokenInfo {
        let (owner, note) = (owner.into(), note.into());
        TokenInfo { id, owner, note, issued_ms: 7, expires_ms: 1_000_000, ..Default::default() }
    }

    fn sign(key: &TokenKey, info: &TokenInfo) -> Token {
        let (owner, id) = (info.owner.clone(), TokenId(info.id));
        key.sign(&Identifier { owner, id, issued_ms: info.issued_ms, ..Default::default() })
    }

    fn ledger<'a>(live: &'a [TokenInfo], key: &'a TokenKey, second: i64) -> Ledger<'a> {
        Ledger { live, key, lifetime: LIFETIME, now: Timestamp::from_second(second).unwrap() }
    }

    fn ada() -> User {
        parse(json!({"name": "ada", "serviceAccounts": ["etl", "other/report"]}))
    }

    #[test]
    fn a_good_token_stays_and_is_renewed_at_half_its_life() {
        let (key, live) = (TokenKey::generate().unwrap(), [info(1, "ada", SECRET_NOTE)]);
        let token = sign(&key, &live[0]);
        for (second, renew) in [(499, None), (500, Some(TokenId(1)))] {
            let care = ledger(&live, &key, second).care(&ada(), "data", Some(token.clone()));
            assert_eq!(care, Care { kept: Some(token.clone()), renew, revoke: vec![] });
        }
    }

    #[test]
    fn any_other_is_replaced_and_what_the_secret_had_is_revoked() {
        let key = TokenKey::generate().unwrap();
        let live = [info(1, "ada", SECRET_NOTE), info(2, "bob", SECRET_NOTE)];
        let useless = [
            None,
            Some(sign(&TokenKey::generate().unwrap(), &live[0])),
            Some(sign(&key, &live[1])),
            Some(sign(&key, &info(3, "ada", ""))),
            Some(sign(&key, &TokenInfo { issued_ms: 6, ..live[0].clone() })),
        ];
        for held in useless {
            let care = ledger(&live, &key, 0).care(&ada(), "data", held);
            assert_eq!(care, Care { kept: None, renew: None, revoke: vec![TokenId(1)] });
        }
    }

    #[test]
    fn only_a_service_account_that_is_no_longer_listed_loses_its_token() {
        let key = TokenKey::generate().unwrap();
        let of = |id, account| info(id, "ada", &format!("{SERVICE_ACCOUNT_NOTE}{account}"));
        let live = [
            of(1, "data/etl"),
            of(2, "other/report"),
            of(3, "other/etl"),
            info(4, "ada", "for my laptop"),
            TokenInfo { parent: Some(4), ..info(5, "ada", SECRET_NOTE) },
        ];
        assert_eq!(ledger(&live, &key, 0).care(&ada(), "data", None).revoke, [TokenId(3)]);
    }

    #[test]
    fn only_those_who_had_a_secret_have_departed() {
        let key = TokenKey::generate().unwrap();
        let live = [info(1, "ada", SECRET_NOTE), info(2, "bob", SECRET_NOTE), info(3, "eve", "")];
        assert_eq!(ledger(&live, &key, 0).departed(&[ada()]), ["bob"].into());
    }

    #[test]
    fn a_cluster_is_ready_only_with_all_its_users() {
        let cluster = fixtures::cluster(json!({"security": {"users": [{"name": "ada"}]}}));
        let status = |ready: &[&str]| {
            let mut status = parse(json!({"conditions": [{"type": "Ready", "status": "True"}]}));
            let ready = ready.iter().map(ToString::to_string).collect();
            report(&Site::new(&cluster, "image"), &ready, &mut status);
            (json!(status.users), status.conditions.met(kind::READY).is_some())
        };
        let administrator = json!([{"name": "howdah", "secret": "lake-user-howdah"}]);
        assert_eq!(status(&["howdah", "gone"]), (administrator, false));
        assert!(status(&["howdah", "ada"]).1);
    }
}
