//! `-p`: which attributes a copy takes over, in as few calls as will do.

use anyhow::Result;
use howdah_attributes::{Changes, whole_acl};
use howdah_hdfs_client::XAttr;
use serde::{Deserialize, Serialize};

use crate::failure::Refusal;
use crate::store::{Entry, Location, OPEN_FOLDER, PRIVATE_FOLDER, Store};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preserve {
    pub replication: bool,
    pub block_size: bool,
    pub checksum_type: bool,
    pub times: bool,
    pub mode: bool,
    owner: bool,
    group: bool,
    acl: bool,
    xattrs: bool,
}

impl Preserve {
    pub fn parse(letters: &str) -> Result<Self, Refusal> {
        let letters = if letters.is_empty() { "rbugpct".into() } else { letters.to_lowercase() };
        if let Some(other) = letters.chars().find(|letter| !"rbugpcaxt".contains(*letter)) {
            return Err(Refusal::Usage(format!("-p{other} is unsupported")));
        }
        let has = |letter| letters.contains(letter);
        Ok(Self {
            replication: has('r'),
            block_size: has('b'),
            checksum_type: has('c'),
            times: has('t'),
            mode: has('p') || has('a'),
            owner: has('u'),
            group: has('g'),
            acl: has('a'),
            xattrs: has('x'),
        })
    }

    pub fn is_any(self) -> bool {
        self != Self::default()
    }

    /// A folder that is to get the mode of `source` is private until then, since its group and ACL
    /// come late too.
    pub fn first_mode_of_folder(self, source: &Entry) -> u16 {
        if self.mode && source.inode.mode.is_some() { PRIVATE_FOLDER } else { OPEN_FOLDER }
    }

    /// Whether a file keeps nothing that it inherits from its folder.
    pub fn replaces_inheritance(self) -> bool {
        self.group && self.acl
    }

    /// Refuses to lose ACLs and attributes quietly. As in Hadoop, the rest is kept where it can be.
    pub fn between(self, sources: &[Store], target: &Store) -> Result<Self, Refusal> {
        let plain = sources.iter().chain([target]).find(|store| !matches!(store, Store::Hdfs(_)));
        match (plain, target) {
            (Some(store), _) if self.acl => Err(Refusal::NoAcls(store.root())),
            (Some(store), _) if self.xattrs => Err(Refusal::NoXAttrs(store.root())),
            (_, Store::Hdfs(_)) => Ok(self),
            (_, Store::Local) => Ok(Self { replication: false, block_size: false, ..self }),
            (_, Store::Objects(_)) => Ok(Self::default()),
        }
    }

    /// What makes a target like its source. `is_fresh` says that it has no extended attributes.
    pub async fn changes(
        self,
        (source, wanted): (&Location, &Entry),
        (target, found): (&Location, &Entry),
        is_fresh: bool,
    ) -> Result<Changes> {
        let mut changes = self.listed_changes(wanted, found);
        let (Some((source_fs, source)), Some((target_fs, target))) = (source.hdfs(), target.hdfs())
        else {
            return Ok(changes);
        };
        if self.xattrs {
            let wanted = copyable(source_fs.xattrs(&source, &[]).await?);
            let mut found = Vec::new();
            if !is_fresh {
                found = copyable(target_fs.xattrs(&target, &[]).await?);
            }
            changes.xattrs =
                wanted.iter().filter(|xattr| !found.contains(xattr)).cloned().collect();
            found.retain(|xattr| wanted.iter().all(|kept| kept.name != xattr.name));
            changes.stale_xattrs = found.into_iter().map(|xattr| xattr.name).collect();
        }
        let (wanted, found) = (&wanted.inode, &found.inode);
        if self.acl
            && (wanted.has_acl || found.has_acl)
            && let Some((wanted_mode, found_mode)) = wanted.mode.zip(found.mode)
        {
            let acl = whole_acl(source_fs, &source, wanted_mode, wanted.has_acl).await?;
            if acl != whole_acl(target_fs, &target, found_mode, found.has_acl).await? {
                // The removal of an ACL changes the mode's group bits.
                (changes.removes_acl, changes.mode) = (found.has_acl, wanted.mode);
                changes.acl = wanted.has_acl.then_some(acl);
            }
        }
        Ok(changes)
    }

    /// Those that the two listings show.
    fn listed_changes(self, wanted: &Entry, found: &Entry) -> Changes {
        fn if_other<T: Clone + PartialEq>(
            is_kept: bool,
            new: &Option<T>,
            old: &Option<T>,
        ) -> Option<T> {
            new.clone().filter(|_| is_kept && new != old)
        }
        let (new, old) = (&wanted.inode, &found.inode);
        Changes {
            // Reading a file to compare it may move its access time, which is no reason to write.
            times: (self.times && new.times.modified_ms != old.times.modified_ms)
                .then_some(new.times),
            replication: if_other(self.replication, &wanted.replication, &found.replication),
            mode: if_other(self.mode, &new.mode, &old.mode),
            owner: if_other(self.owner, &new.owner, &old.owner),
            group: if_other(self.group, &new.group, &old.group),
            ..Changes::default()
        }
    }
}

/// The other namespaces are the NameNode's own.
fn copyable(mut xattrs: Vec<XAttr>) -> Vec<XAttr> {
    xattrs.retain(|xattr| xattr.name.starts_with("user.") || xattr.name.starts_with("trusted."));
    xattrs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_asked_for_and_differs_is_changed() {
        let entry = |owner: &str, group: &str, mode| {
            let mut entry = Entry::default();
            let inode = &mut entry.inode;
            (inode.owner, inode.group, inode.mode) =
                (Some(owner.into()), Some(group.into()), Some(mode));
            entry
        };
        let (wanted, found) = (entry("ada", "staff", 0o600), entry("root", "staff", 0o644));
        let changes = Preserve::parse("ugt").unwrap().listed_changes(&wanted, &found);
        assert_eq!(changes, Changes { owner: Some("ada".into()), ..Changes::default() });
    }
}
