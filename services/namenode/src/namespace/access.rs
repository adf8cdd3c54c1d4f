//! Who may do what.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chain::{Chain, Resolved};
use super::records::Inode;

use crate::error::{Result, refuse};

/// The directory of the users' home folders, below the root.
pub(super) const HOMES: &str = "user";

/// Permission bits and the sticky bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mode(u16);

impl Mode {
    pub const fn new(bits: u32) -> Self {
        Self((bits & 0o1777) as u16)
    }

    pub fn bits(self) -> u32 {
        self.0.into()
    }

    pub fn is_sticky(self) -> bool {
        self.0 & 0o1000 != 0
    }

    /// For a directory that is made on the way to something else, which its owner must reach.
    pub fn for_implied_parent(self) -> Self {
        Self(self.0 & 0o777 | 0o300)
    }

    pub fn owner(self) -> Access {
        self.class(6)
    }

    /// With an ACL, this is the mask.
    pub fn group(self) -> Access {
        self.class(3)
    }

    pub fn others(self) -> Access {
        self.class(0)
    }

    /// Replaces the owner's, the group's and others' rights, and keeps the sticky bit.
    pub fn with_classes(self, classes: [Access; 3]) -> Self {
        Self(classes.iter().fold(self.0 >> 9, |bits, rights| bits << 3 | u16::from(rights.0)))
    }

    fn class(self, shift: u8) -> Access {
        Access::new((self.0 >> shift) as u8)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [6, 3, 0].map(|shift| self.class(shift).symbol()).concat();
        if self.is_sticky() {
            let executable = text.pop() == Some('x');
            text.push(if executable { 't' } else { 'T' });
        }
        formatter.write_str(&text)
    }
}

/// A set of read, write and execute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access(u8);

impl Access {
    pub const NONE: Self = Self(0);
    pub const EXECUTE: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const READ: Self = Self(4);
    pub const READ_EXECUTE: Self = Self(5);
    pub const ALL: Self = Self(7);

    pub fn new(bits: u8) -> Self {
        Self(bits & 7)
    }

    pub fn bits(self) -> u8 {
        self.0
    }

    pub(super) fn implies(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    fn symbol(self) -> &'static str {
        ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"][usize::from(self.0 & 7)]
    }

    fn name(self) -> &'static str {
        ["NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"]
            [usize::from(self.0 & 7)]
    }
}

impl std::ops::BitAnd for Access {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Debug)]
pub struct User {
    pub name: Arc<str>,
    pub groups: Arc<[String]>,
    pub is_super: bool,
    /// The name was proved, and not merely believed.
    pub is_proven: bool,
}

impl User {
    /// For the checks of a path that Hadoop makes before it looks at rights. They reveal names behind
    /// a closed directory, so they are made that way only where a caller could claim any name anyway.
    pub fn unhindered(&self) -> Self {
        Self { is_super: self.is_super || !self.is_proven, ..self.clone() }
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    pub fn owns(&self, inode: &Inode) -> bool {
        self.is_super || *self.name == inode.owner
    }

    pub fn may(&self, access: Access, inode: &Inode) -> bool {
        if self.owns(inode) {
            return self.is_super || inode.mode.owner().implies(access);
        }
        inode.acl.allows(self, inode, access).unwrap_or(inode.mode.others().implies(access))
    }

    pub fn check(&self, access: Access, chain: &Chain) -> Result<()> {
        self.check_inode(access, chain.inode(), || chain.to_string())
    }

    pub(super) fn check_inode(
        &self,
        access: Access,
        inode: &Inode,
        path: impl FnOnce() -> String,
    ) -> Result<()> {
        if !self.may(access, inode) {
            let (user, access, inode) = (&self.name, access.name(), describe(inode, &path()));
            refuse!(
                ACCESS_CONTROL,
                "Permission denied: user={user}, access={access}, inode={inode}"
            );
        }
        Ok(())
    }

    pub fn check_owner(&self, chain: &Chain) -> Result<()> {
        if !self.owns(chain.inode()) {
            let user = &self.name;
            refuse!(
                ACCESS_CONTROL,
                "Permission denied. user={user} is not the owner of inode={chain}"
            );
        }
        Ok(())
    }

    pub fn check_super(&self) -> Result<()> {
        if !self.is_super {
            let user = &self.name;
            refuse!(
                ACCESS_CONTROL,
                "Access denied for user {user}. Superuser privilege is required"
            );
        }
        Ok(())
    }

    /// The right to make the path: to write in its deepest ancestor that exists.
    pub fn check_can_create(&self, target: &Resolved) -> Result<()> {
        match target.exists() {
            true => self.check_parent(&target.chain),
            false => {
                self.check(Access::WRITE, &target.chain).and_then(|()| self.check_home(target))
            }
        }
    }

    /// Everybody may make a home folder, but whoever made another's would own all that is put in it.
    fn check_home(&self, target: &Resolved) -> Result<()> {
        let (homes, user) = (&target.chain, &self.name);
        if self.is_proven
            && homes.ancestors.len() == 1
            && homes.name() == HOMES
            && homes.inode().mode.is_sticky()
            && !self.owns(homes.inode())
            && let Some(name) = target.missing.first().filter(|name| **name != &**user)
        {
            refuse!(ACCESS_CONTROL, "Permission denied: user={user} may not make /{HOMES}/{name}");
        }
        Ok(())
    }

    fn check_parent(&self, chain: &Chain) -> Result<()> {
        let Some(parent) = chain.ancestors.last() else { return Ok(()) };
        self.check_inode(Access::WRITE, &parent.inode, || chain.parent_path())
    }

    /// The right to remove the path. A missing entry needs it too, if its directory exists.
    pub fn check_can_remove(&self, target: &Resolved) -> Result<()> {
        match target.missing.len() {
            0 => {
                self.check_sticky_bit(&target.chain).and_then(|()| self.check_parent(&target.chain))
            }
            1 => self.check(Access::WRITE, &target.chain),
            _ => Ok(()),
        }
    }

    /// In a sticky directory, an entry is only for its owner and the directory's.
    pub(super) fn check_sticky_bit(&self, chain: &Chain) -> Result<()> {
        if let Some(parent) = chain.ancestors.last().map(|parent| &parent.inode)
            && parent.mode.is_sticky()
            && !self.owns(parent)
            && !self.owns(chain.inode())
        {
            refuse!(
                ACCESS_CONTROL,
                "Permission denied by sticky bit: user={}, path={}, parent={}",
                self.name,
                describe(chain.inode(), &chain.to_string()),
                describe(parent, &chain.parent_path()),
            );
        }
        Ok(())
    }
}

fn describe(inode: &Inode, path: &str) -> String {
    let kind = if inode.directory().is_some() { 'd' } else { '-' };
    format!("\"{path}\":{}:{}:{kind}{}", inode.owner, inode.group, inode.mode)
}
