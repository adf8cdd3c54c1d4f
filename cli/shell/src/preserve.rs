//! Gives a copy the attributes of its source.

use std::fs::File;

use howdah_attributes::{Changes, Inode, whole_acl};

use crate::error::{Error, Result};
use crate::location::{Attributes, Location, Node, Place};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Preserve {
    times: bool,
    owner: bool,
    pub mode: bool,
    acl: bool,
    xattrs: bool,
}

impl Preserve {
    /// Reads the letters of `-p[topax]`.
    pub fn parse(letters: &str) -> Result<Self> {
        if let Some(other) = letters.chars().find(|letter| !"topax".contains(*letter)) {
            return Err(Error::Usage(format!("No attribute for {other}")));
        }
        let has = |letter| if letters.is_empty() { "top" } else { letters }.contains(letter);
        Ok(Self {
            times: has('t'),
            owner: has('o'),
            mode: has('p') || has('a'),
            acl: has('a'),
            xattrs: has('x'),
        })
    }

    pub fn is_any(self) -> bool {
        self != Self::default()
    }

    pub async fn apply(self, source: &Node, target: &Location) -> Result<()> {
        match &target.place {
            _ if !self.is_any() => Ok(()),
            Place::Hdfs(fs, path) => {
                Ok(self.changes(source).await?.apply_in_hdfs(fs, path).await?)
            }
            Place::Local(_) if self.acl || self.xattrs => Err(Error::at(
                &target.shown,
                "Keeping ACLs or attributes on a local file is unsupported",
            )),
            Place::Local(path) => {
                let changes = self.changes(source).await?;
                let applied = File::open(path).and_then(|file| changes.apply_locally(&file));
                applied.map_err(target.failure())
            }
        }
    }

    async fn changes(self, source: &Node) -> Result<Changes> {
        let inode = match &source.attributes {
            Attributes::Hdfs(status) => Inode::from(status),
            Attributes::Local(metadata) => Inode::from(metadata),
        };
        let mut changes = Changes {
            times: self.times.then_some(inode.times),
            mode: inode.mode.filter(|_| self.mode),
            owner: inode.owner.filter(|_| self.owner),
            group: inode.group.filter(|_| self.owner),
            ..Changes::default()
        };
        if let (Place::Hdfs(fs, path), Attributes::Hdfs(status)) =
            (&source.location.place, &source.attributes)
        {
            if self.xattrs {
                changes.xattrs = fs.xattrs(path, &[]).await?;
            }
            if self.acl && status.has_acl {
                changes.acl = Some(whole_acl(fs, path, status.mode, true).await?);
            }
        }
        Ok(changes)
    }
}
