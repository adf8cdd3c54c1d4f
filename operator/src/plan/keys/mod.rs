//! What a cluster's keyring and key folders should hold now.
//!
//! A certificate is issued again at half its life. A new authority, whether the old one is ageing or
//! its Secret is lost, comes in by three steps, with a quarter of a lifetime after each for the news to
//! reach every daemon and client:
//!
//! 1. Every folder trusts it beside the old one.
//! 2. It issues every folder's certificate.
//! 3. The old one is no longer trusted.
//!
//! The folders themselves show how far that has got, so a pass may stop after any write.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_security::{Files, Keyring, Keys, Order, Role, Token, TokenKey};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::build::Trust;
use crate::names::{self, annotation};
use crate::observed::Secret;
use crate::resources::ADMINISTRATOR;

const PEM_END: &str = "-----END CERTIFICATE-----\n";

pub struct Seen<'a> {
    pub keyring: Option<&'a Secret>,
    pub folders: BTreeMap<Role, &'a Secret>,
    /// The names that each role's certificate must have.
    pub hosts: BTreeMap<Role, BTreeSet<String>>,
    pub lifetime: Duration,
    pub now: Timestamp,
}

pub struct Plan {
    pub root: Root,
    pub folders: BTreeMap<Role, Folder>,
    pub trust: Trust,
    /// What has begun or ended, as an event's reason and message.
    pub news: Option<(&'static str, &'static str)>,
}

pub struct Root {
    pub keyring: Keyring,
    pub generated: Timestamp,
}

pub struct Folder {
    pub files: Files,
    pub certificate: Certificate,
}

/// What is noted on a folder's Secret, which spares the operator a parser of certificates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    /// A digest of the authority's certificate.
    issuer: String,
    issued: Timestamp,
    lifetime_seconds: u64,
    hosts: BTreeSet<String>,
    /// When the folder's list of authorities last changed.
    trust_changed: Timestamp,
}

pub fn plan(seen: &Seen) -> anyhow::Result<Plan> {
    let (root, mut news) = root(seen)?;
    let (own, overlap) = (root.keyring.trust(), seen.lifetime / 4);
    let issuer = names::digest(&own);
    let mut old = BTreeMap::from_iter(seen.folders.iter().filter_map(|(role, secret)| {
        Some((*role, Folder::read(*role, secret, root.keyring.token_key())?))
    }));
    // Whoever deletes the token key as well wants nothing of the old keys to work.
    if news.is_some_and(|(reason, _)| reason == NEW_KEYRING) {
        old.clear();
    }

    let mut others = BTreeSet::from_iter(old.values().flat_map(Folder::authorities));
    others.remove(&own);
    let has_lasted = |since| age(since, seen.now) >= overlap;
    let has_moved =
        |it: &Folder| it.certificate.issuer == issuer && has_lasted(it.certificate.issued);
    if !others.is_empty() && old.len() == Role::ALL.len() && old.values().all(has_moved) {
        others.clear();
        news = Some(("AuthorityRetired", "no longer trust the old certificate authority"));
    }
    let is_trusted = others.is_empty()
        || old.values().all(|folder| {
            folder.authorities().contains(&own) && has_lasted(folder.certificate.trust_changed)
        });
    let authorities = String::from_iter([own].into_iter().chain(others));

    let mut folders = BTreeMap::new();
    for (&role, hosts) in &seen.hosts {
        let old = old.remove(&role);
        let same_trust = old.as_ref().filter(|it| it.files[Keys::TRUST] == authorities.as_bytes());
        let trust_changed = same_trust.map_or(seen.now, |it| it.certificate.trust_changed);
        let is_kept = |Folder { certificate, .. }: &Folder| {
            let is_due = certificate.issuer != issuer
                || certificate.lifetime() != seen.lifetime
                || age(certificate.issued, seen.now) >= certificate.lifetime() / 2;
            let cannot_wait = !certificate.hosts.is_superset(hosts)
                || age(certificate.issued, seen.now) >= certificate.lifetime() * 7 / 8;
            !(cannot_wait || (is_due && is_trusted))
        };
        let mut folder = match old.filter(is_kept) {
            Some(kept) => kept,
            None => Folder::issue(&root.keyring, role, hosts, seen)?,
        };
        folder.files.insert(Keys::TRUST.into(), authorities.clone().into());
        folder.certificate.trust_changed = trust_changed;
        folders.insert(role, folder);
    }
    let token_key = hex::encode(&root.keyring.token_key().password(b"fingerprint")[..8]);
    Ok(Plan { root, folders, trust: Trust { authorities, token_key }, news })
}

const NEW_KEYRING: &str = "KeysGenerated";

/// The NameNodes' folder has the token key too, so the loss of the keyring ends no token.
fn root(seen: &Seen) -> anyhow::Result<(Root, Option<(&'static str, &'static str)>)> {
    let stored = seen.keyring.and_then(|secret| {
        let generated = secret.annotation(annotation::GENERATED).and_then(|it| it.parse().ok());
        let keyring = Keyring::from_files(&secret.files()).ok()?;
        Some(Root { keyring, generated: generated.unwrap_or(seen.now) })
    });
    let token_key = match stored {
        Some(root) if age(root.generated, seen.now) < Keyring::LIFETIME / 2 => {
            return Ok((root, None));
        }
        Some(root) => Some(root.keyring.token_key().clone()),
        None => seen.folders.get(&Role::NameNode).and_then(|secret| token_key(secret)),
    };
    let keyring = Keyring::generate(seen.now.into())?;
    let (keyring, news) = match token_key {
        Some(key) => (
            keyring.with_token_key(key),
            ("AuthorityAdded", "trust a new certificate authority, which will replace the old one"),
        ),
        None => (keyring, (NEW_KEYRING, "make a certificate authority and a token key")),
    };
    Ok((Root { keyring, generated: seen.now }, Some(news)))
}

fn token_key(secret: &Secret) -> Option<TokenKey> {
    TokenKey::from_bytes(secret.file(Keys::TOKEN_KEY)?).ok()
}

fn age(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

impl Folder {
    /// None unless a daemon in this role could work with it.
    fn read(role: Role, secret: &Secret, key: &TokenKey) -> Option<Self> {
        let certificate = serde_json::from_str(secret.annotation(annotation::CERTIFICATE)?).ok()?;
        let files = secret.files();
        Keys::from_files(&files).ok()?;
        if Keyring::gives_system_token(role) {
            let token = Token::from_writable(secret.file(Keys::SYSTEM_TOKEN)?).ok()?;
            key.verifies(&token.identifier, &token.password).then_some(())?;
        }
        let lacks_key =
            role == Role::NameNode && secret.file(Keys::TOKEN_KEY) != Some(key.as_bytes());
        (!lacks_key).then_some(Self { files, certificate })
    }

    fn issue(
        keyring: &Keyring,
        role: Role,
        hosts: &BTreeSet<String>,
        &Seen { now, lifetime, .. }: &Seen,
    ) -> anyhow::Result<Self> {
        let names = Vec::from_iter(hosts.iter().cloned());
        let order =
            Order { role, hosts: &names, system_user: ADMINISTRATOR, now: now.into(), lifetime };
        let certificate = Certificate {
            issuer: names::digest(&keyring.trust()),
            issued: now,
            lifetime_seconds: lifetime.as_secs(),
            hosts: hosts.clone(),
            trust_changed: now,
        };
        Ok(Self { files: keyring.issue(&order)?, certificate })
    }

    fn authorities(&self) -> BTreeSet<String> {
        let text = String::from_utf8_lossy(&self.files[Keys::TRUST]);
        text.split_inclusive(PEM_END).map(str::to_owned).collect()
    }
}

impl Certificate {
    fn lifetime(&self) -> Duration {
        Duration::from_secs(self.lifetime_seconds).min(Keyring::LIFETIME)
    }
}
