//! Who may issue, renew, revoke and see which token.
//!
//! Only an administrator makes a token that stands alone. Any other is derived from its maker's: it
//! falls with that one and never expires later, so a short token cannot be turned into a long one.
//! The exception is an application's, which the ResourceManager keeps alive while the application runs.

use std::sync::Arc;

use howdah_admin_client::accounts::Roll;
use howdah_security::{Principal, Role, TokenId};

use super::Limits;
use crate::error::{Result, error, refuse};
use crate::namespace::{Edit, Purpose, TokenRecord, Tree};

pub const TOKENS_PER_USER: &str = "howdah.namenode.tokens-per-user";
const MAX_TEXT_BYTES: usize = 256;
/// How many tokens a renewal looks at, from its caller's upwards.
const MAX_LINEAGE: usize = 64;
/// The max date of a token that is renewed on the server while its file stays the same.
const CENTURY_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

#[derive(Clone, Debug)]
pub enum Asker {
    Daemon(Role),
    User(Principal),
}

/// A token that is asked for. `accounts.proto` describes the fields.
#[derive(Clone, Debug)]
pub struct Order {
    pub owner: String,
    pub renewer: String,
    pub real_user: String,
    pub parent: Option<TokenId>,
    pub purpose: Purpose,
    pub note: String,
    pub lifetime_ms: Option<u64>,
    pub max_lifetime_ms: Option<u64>,
}

impl Order {
    /// For the caller itself, with the usual lifetime.
    pub fn new(purpose: Purpose) -> Self {
        let (owner, renewer, real_user, note) = Default::default();
        let (parent, lifetime_ms, max_lifetime_ms) = Default::default();
        Self { owner, renewer, real_user, parent, purpose, note, lifetime_ms, max_lifetime_ms }
    }
}

/// The rules as they apply to one call.
pub struct Rules {
    pub asker: Asker,
    pub roll: Arc<Roll>,
    pub(super) limits: Limits,
    pub has_kerberos: bool,
    pub has_room: bool,
}

impl Rules {
    pub fn issue(
        &self,
        edit: &mut Edit,
        order: Order,
        random: impl FnMut() -> u32,
    ) -> Result<TokenRecord> {
        let (tree, now_ms) = (edit.tree(), edit.now_ms);
        let stands_alone = order.purpose == Purpose::User && self.is_unbounded(tree, now_ms)?;
        let order = match &self.asker {
            Asker::User(principal) => complete_for_user(principal, order, stands_alone)?,
            Asker::Daemon(role) => self.check_daemon(*role, &order).map(|()| order)?,
        };
        check_name(&order.owner)?;
        [&order.renewer, &order.real_user, &order.note]
            .into_iter()
            .try_for_each(|t| check_text(t))?;
        self.roll.principal(&order.owner, Some(&order.real_user))?;
        let parent = recorded(tree, order.parent, now_ms)?;
        if parent.as_ref().is_some_and(|parent| !can_derive(parent, &order)) {
            refuse!(ACCESS_CONTROL, "A token of {} cannot come from another user's", order.owner);
        }

        let lifetime_ms = order.lifetime_ms.unwrap_or(self.limits.renew_interval_ms);
        let (ceiling_ms, longest_ms) = match &parent {
            _ if stands_alone || order.purpose == Purpose::Application => (u64::MAX, CENTURY_MS),
            Some(parent) => {
                let wanted_ms = lifetime_ms.max(self.limits.max_lifetime_ms);
                (parent.expires_ms, wanted_ms.min(parent.max_ms.saturating_sub(now_ms)))
            }
            None => (u64::MAX, self.limits.max_lifetime_ms.min(CENTURY_MS)),
        };
        let max_ms = now_ms + longest_ms.min(order.max_lifetime_ms.unwrap_or(u64::MAX));
        let token = TokenRecord {
            id: unused_id(tree, random)?,
            owner: order.owner,
            renewer: order.renewer,
            real_user: order.real_user,
            parent: parent.map(|parent| parent.id),
            purpose: order.purpose,
            note: order.note,
            issued_ms: now_ms,
            expires_ms: now_ms.saturating_add(lifetime_ms).min(ceiling_ms).min(max_ms),
            max_ms,
        };
        if !stands_alone {
            self.check_room_for(tree, &token)?;
        }
        edit.add_token(&token)?;
        Ok(token)
    }

    /// Returns when the token now expires.
    pub fn renew(&self, edit: &mut Edit, id: TokenId, lifetime_ms: Option<u64>) -> Result<u64> {
        let (tree, now_ms) = (edit.tree(), edit.now_ms);
        let token = live(tree, id, now_ms)?;
        self.check_may_handle(&token)?;
        let lifetime_ms = lifetime_ms.unwrap_or(self.limits.renew_interval_ms);
        let mut expires_ms = now_ms.saturating_add(lifetime_ms).min(token.max_ms);
        if token.purpose != Purpose::Application
            && let Some(parent) = recorded(tree, token.parent.map(TokenId), now_ms)?
        {
            expires_ms = expires_ms.min(parent.expires_ms);
        }
        if let Asker::User(principal) = &self.asker
            && !self.is_unbounded(tree, now_ms)?
        {
            let by_kerberos = now_ms.saturating_add(self.limits.max_lifetime_ms);
            let own = recorded(tree, principal.token, now_ms)?;
            let ceiling_ms = own.map(|own| renewal_ceiling(tree, own, &token)).transpose()?;
            expires_ms = expires_ms.min(ceiling_ms.unwrap_or(by_kerberos));
        }
        if expires_ms <= token.expires_ms {
            return Ok(token.expires_ms);
        }
        edit.extend_token(token, expires_ms);
        Ok(expires_ms)
    }

    /// Returns how many tokens fell. An expired one is still worth revoking, for its applications.
    pub fn revoke(&self, edit: &mut Edit, id: TokenId) -> Result<u64> {
        let token = edit.tree().token(id.0)?.ok_or_else(|| no_such_token(id))?;
        self.check_may_handle(&token)?;
        // A launcher's end is no reason to stop the jobs that it submitted.
        let is_an_end = matches!(self.asker, Asker::Daemon(Role::ResourceManager))
            && token.purpose == Purpose::Application;
        Ok(edit.revoke_token(token, |token| is_an_end && token.purpose == Purpose::Application)?)
    }

    /// Whether the asker may see, renew and revoke the token.
    pub fn may_handle(&self, token: &TokenRecord) -> bool {
        match &self.asker {
            Asker::Daemon(Role::Operator) => true,
            Asker::Daemon(Role::ResourceManager) => {
                matches!(token.purpose, Purpose::Application | Purpose::Delegation)
            }
            Asker::Daemon(Role::NameNode | Role::DataNode) => token.purpose == Purpose::Web,
            Asker::Daemon(Role::NodeManager) => false,
            Asker::User(user) => {
                [&token.renewer, &token.real_user].iter().any(|name| ***name == *user.user)
                    || self.speaks_for(user, &token.owner)
            }
        }
    }

    pub fn speaks_for(&self, principal: &Principal, owner: &str) -> bool {
        // One who is impersonated does not pass on a proxy's rights.
        principal.is_admin
            || *principal.user == *owner
            || (principal.real_user.is_none()
                && self.roll.principal(owner, Some(&principal.user)).is_ok())
    }

    fn check_may_handle(&self, token: &TokenRecord) -> Result<()> {
        if !self.may_handle(token) {
            refuse!(ACCESS_CONTROL, "Token {} is another user's", token.id);
        }
        Ok(())
    }

    /// An administrator's job or borrowed token is bounded like anyone's, so that revoking the token
    /// that it came from ends all that it made.
    fn is_unbounded(&self, tree: Tree, now_ms: u64) -> Result<bool> {
        let principal = match &self.asker {
            Asker::Daemon(role) => return Ok(*role == Role::Operator),
            Asker::User(principal) => principal,
        };
        let is_original = recorded(tree, principal.token, now_ms)?.is_none_or(|own| {
            own.parent.is_none() && matches!(own.purpose, Purpose::User | Purpose::Delegation)
        });
        Ok(is_original && principal.is_admin && principal.real_user.is_none())
    }

    fn check_daemon(&self, role: Role, order: &Order) -> Result<()> {
        let is_allowed = match (role, order.purpose) {
            (Role::Operator, _)
            | (Role::NameNode, Purpose::Web | Purpose::Delegation)
            | (Role::ResourceManager, Purpose::Application | Purpose::Delegation) => true,
            // With the cluster's keytab it could be anybody as it is.
            (Role::DataNode, Purpose::Web | Purpose::Delegation) if self.has_kerberos => true,
            (Role::DataNode, Purpose::Web) => {
                let principal = self.roll.principal(&order.owner, Some(&order.real_user))?;
                let has_parent = order.parent.is_some_and(|id| id != TokenId::SYSTEM);
                has_parent && principal.real_user.is_some() && !principal.is_admin
            }
            _ => false,
        };
        if !is_allowed {
            refuse!(ACCESS_CONTROL, "A {} may not issue that token", role.as_str());
        }
        Ok(())
    }

    fn check_room_for(&self, tree: Tree, token: &TokenRecord) -> Result<()> {
        let (holder, cap) = (token.holder(), self.limits.tokens_per_user);
        if tree.tokens_held(holder)? >= cap {
            refuse!(
                NAMESPACE_QUOTA_EXCEEDED,
                "{holder} holds {cap} tokens already, which is {TOKENS_PER_USER}. Revoke some"
            );
        }
        if !self.has_room {
            refuse!(SPACE_QUOTA_EXCEEDED, "Cannot issue a token: the NameNode's disk is full");
        }
        Ok(())
    }
}

/// Fills in what a user does not get to choose.
fn complete_for_user(principal: &Principal, order: Order, stands_alone: bool) -> Result<Order> {
    let is_for_daemons = matches!(order.purpose, Purpose::Application | Purpose::Web);
    if is_for_daemons || order.parent.is_some() || !order.real_user.is_empty() {
        refuse!(ACCESS_CONTROL, "Only a daemon may ask for that token");
    }
    let caller = &*principal.user;
    let owner = if order.owner.is_empty() { caller.to_owned() } else { order.owner };
    let real_user = match principal.real_user.as_deref() {
        _ if stands_alone => "",
        real_user if owner == caller => real_user.unwrap_or_default(),
        None => caller,
        Some(proxy) => refuse!(ACCESS_CONTROL, "{proxy} acts as {caller}, and not as {owner} too"),
    };
    let parent = principal.token.filter(|_| !stands_alone);
    Ok(Order { owner, real_user: real_user.to_owned(), parent, ..order })
}

/// Whether the order is for the parent's own user, or for one whom that user impersonates.
fn can_derive(parent: &TokenRecord, order: &Order) -> bool {
    (&parent.owner, &parent.real_user) == (&order.owner, &order.real_user)
        || (parent.owner == order.real_user && parent.real_user.is_empty())
}

/// How far the holder of `own` may put off the expiry of `token`. An application's token outlasts its
/// submitter's, and lends that time only to the tokens that end with the application.
fn renewal_ceiling(tree: Tree, mut own: TokenRecord, token: &TokenRecord) -> Result<u64> {
    let mut ceiling_ms = u64::MAX;
    for _ in 0..MAX_LINEAGE {
        ceiling_ms = ceiling_ms.min(own.expires_ms);
        let above = own.parent.filter(|_| token.parent != Some(own.id));
        match above.map(|id| tree.token(id)).transpose()?.flatten() {
            Some(parent) => own = parent,
            None => return Ok(ceiling_ms),
        }
    }
    refuse!(ACCESS_CONTROL, "A token that was derived {MAX_LINEAGE} times over renews no other")
}

/// The record of a token that must be live, unless there is no token or it is a daemon's.
fn recorded(tree: Tree, id: Option<TokenId>, now_ms: u64) -> Result<Option<TokenRecord>> {
    id.filter(|id| *id != TokenId::SYSTEM).map(|id| live(tree, id, now_ms)).transpose()
}

fn live(tree: Tree, id: TokenId, now_ms: u64) -> Result<TokenRecord> {
    tree.token(id.0)?.filter(|token| now_ms < token.expires_ms).ok_or_else(|| no_such_token(id))
}

fn no_such_token(id: TokenId) -> crate::error::Error {
    error!(INVALID_TOKEN, "There is no token {id}. It may have expired or been revoked")
}

/// Ids are random, so that one from before a restore names no other token afterwards.
fn unused_id(tree: Tree, mut random: impl FnMut() -> u32) -> Result<u32> {
    loop {
        // Java reads it as a signed number.
        let id = random() >> 1;
        if id != TokenId::SYSTEM.0 && tree.token(id)?.is_none() {
            return Ok(id);
        }
    }
}

/// A name ends up in paths, such as its home folder and its applications' logs.
pub fn check_name(name: &str) -> Result<()> {
    check_text(name)?;
    if matches!(name, "" | "." | "..") || name.contains(['/', ':']) {
        refuse!(ILLEGAL_ARGUMENT, "{name:?} cannot be a user's name");
    }
    Ok(())
}

pub fn check_text(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) {
        refuse!(
            ILLEGAL_ARGUMENT,
            "A name or a note has at most {MAX_TEXT_BYTES} bytes, and no control characters"
        );
    }
    Ok(())
}
