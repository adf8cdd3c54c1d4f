//! The records of tokens and declared users. `crate::accounts` decides who may change them.

use std::io;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::keys::{self, Key, Space};
use super::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    User,
    Delegation,
    Application,
    Web,
}

/// All that is known of a token. Its password is no part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenRecord {
    pub id: u32,
    pub owner: String,
    /// Empty for nobody, like `real_user`.
    pub renewer: String,
    pub real_user: String,
    /// The token that it falls with.
    pub parent: Option<u32>,
    pub purpose: Purpose,
    pub note: String,
    pub issued_ms: u64,
    pub expires_ms: u64,
    pub max_ms: u64,
}

impl TokenRecord {
    /// Whose cap it counts towards. A proxy could otherwise hold any number, under made-up names.
    pub fn holder(&self) -> &str {
        if self.real_user.is_empty() { &self.owner } else { &self.real_user }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeclaredUser {
    pub name: String,
    pub groups: Vec<String>,
    pub is_admin: bool,
    pub proxy_users: Vec<String>,
    pub proxy_groups: Vec<String>,
}

/// Counts the changes that can take a right away, for those who cache what they have read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountChanges {
    pub revocations: u64,
    pub declarations: u64,
}

/// Whether a restore must leave this record out. A backup cannot know of later revocations.
pub fn is_token_record(key: &[u8]) -> bool {
    let spaces = [Space::Token, Space::DerivedToken, Space::TokensHeld];
    spaces.iter().any(|space| key.first() == Some(&(*space as u8)))
}

impl<'a> Tree<'a> {
    /// An expired token is here until it is swept, and for as long as any was derived from it.
    pub fn token(self, id: u32) -> io::Result<Option<TokenRecord>> {
        self.get(&keys::token(id))
    }

    /// By id.
    pub fn tokens_after(
        self,
        id: u32,
    ) -> io::Result<impl Iterator<Item = io::Result<TokenRecord>> + use<'a>> {
        let records = self.scan(Key::new(Space::Token), &(u64::from(id) + 1).to_be_bytes())?;
        Ok(records.map(|record| Ok(record?.1)))
    }

    pub fn tokens_held(self, holder: &str) -> io::Result<u64> {
        Ok(self.get(&keys::tokens_held(holder))?.unwrap_or(0))
    }

    fn derived_tokens(
        self,
        id: u32,
    ) -> io::Result<impl Iterator<Item = io::Result<u32>> + use<'a>> {
        Ok(self.scan(keys::derived_from(id), &[])?.map(|record| Ok(record?.1)))
    }

    /// Whether nothing would change if the token's record went.
    pub fn is_spent(self, token: &TokenRecord, now_ms: u64) -> io::Result<bool> {
        Ok(token.expires_ms <= now_ms && self.derived_tokens(token.id)?.next().is_none())
    }

    /// By name.
    pub fn declared_users(self) -> io::Result<Vec<DeclaredUser>> {
        Ok(self.get(&Key::new(Space::Users))?.unwrap_or_default())
    }

    pub fn account_changes(self) -> io::Result<AccountChanges> {
        Ok(self.get(&Key::new(Space::AccountChanges))?.unwrap_or_default())
    }
}

impl Edit {
    pub fn add_token(&mut self, token: &TokenRecord) -> io::Result<()> {
        self.put(keys::token(token.id), token);
        if let Some(parent) = token.parent {
            self.put(keys::derived_from(parent).number(token.id.into()), &token.id);
        }
        self.count_tokens(token.holder(), 1)
    }

    pub fn extend_token(&mut self, token: TokenRecord, expires_ms: u64) {
        self.put(keys::token(token.id), &TokenRecord { expires_ms, ..token });
    }

    /// Removes a token with all that were derived from it, and says how many that was. One that is
    /// `spared` stays with its own descendants, and takes the place of the revoked one.
    pub fn revoke_token(
        &mut self,
        top: TokenRecord,
        spared: impl Fn(&TokenRecord) -> bool,
    ) -> io::Result<u64> {
        let (heir, mut doomed, mut revoked) = (top.parent, vec![top], 0);
        while let Some(token) = doomed.pop() {
            let derived = self.tree().derived_tokens(token.id)?.collect::<io::Result<Vec<_>>>()?;
            for id in derived {
                match self.tree().token(id)? {
                    Some(child) if spared(&child) => {
                        self.remove_token(&child)?;
                        self.add_token(&TokenRecord { parent: heir, ..child })?;
                    }
                    child => doomed.extend(child),
                }
            }
            self.remove_token(&token)?;
            revoked += 1;
        }
        self.count_change(|changes| changes.revocations += 1).map(|()| revoked)
    }

    /// Also removes the expired tokens that were kept only for this one.
    pub fn sweep_token(&mut self, id: u32) -> io::Result<()> {
        let mut next = Some(id);
        while let Some(id) = next
            && let Some(token) = self.tree().token(id)?
            && self.tree().is_spent(&token, self.now_ms)?
        {
            self.remove_token(&token)?;
            next = token.parent;
        }
        Ok(())
    }

    /// Replaces the declared users, and revokes the tokens of those who are gone. Says whether
    /// anything changed.
    pub fn declare_users(&mut self, mut users: Vec<DeclaredUser>) -> io::Result<bool> {
        users.sort_by(|a, b| a.name.cmp(&b.name));
        let mut gone = self.tree().declared_users()?;
        if gone == users {
            return Ok(false);
        }
        let has = |users: &[DeclaredUser], name: &str| {
            users.binary_search_by(|user| user.name.as_str().cmp(name)).is_ok()
        };
        gone.retain(|user| !has(&users, &user.name));
        let mut theirs = Vec::new();
        for token in self.tree().tokens_after(0)?.take_while(|_| !gone.is_empty()) {
            let token = token?;
            if has(&gone, &token.owner) || has(&gone, &token.real_user) {
                theirs.push(token.id);
            }
        }
        for id in theirs {
            // It may have fallen with another already.
            if let Some(token) = self.tree().token(id)? {
                self.revoke_token(token, |_| false)?;
            }
        }
        self.put(Key::new(Space::Users), &users);
        self.count_change(|changes| changes.declarations += 1).map(|()| true)
    }

    fn remove_token(&mut self, token: &TokenRecord) -> io::Result<()> {
        self.remove(keys::token(token.id));
        if let Some(parent) = token.parent {
            self.remove(keys::derived_from(parent).number(token.id.into()));
        }
        self.count_tokens(token.holder(), -1)
    }

    fn count_tokens(&mut self, holder: &str, step: i64) -> io::Result<()> {
        match self.tree().tokens_held(holder)?.saturating_add_signed(step) {
            0 => self.remove(keys::tokens_held(holder)),
            count => self.put(keys::tokens_held(holder), &count),
        }
        Ok(())
    }

    fn count_change(&mut self, count: fn(&mut AccountChanges)) -> io::Result<()> {
        let mut changes = self.tree().account_changes()?;
        count(&mut changes);
        self.put(Key::new(Space::AccountChanges), &changes);
        Ok(())
    }
}
