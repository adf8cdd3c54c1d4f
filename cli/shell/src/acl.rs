//! What the mask of an ACL takes away.

use howdah_hdfs_client::{AclEntry, AclKind, Rights};

/// The rights that `entry` really gives, if the mask of its scope takes some away.
pub fn restricted_rights(entry: &AclEntry, acl: &[AclEntry]) -> Option<Rights> {
    let mask =
        acl.iter().find(|other| other.kind == AclKind::Mask && other.default == entry.default)?;
    let is_masked = entry.name.is_some() || entry.kind == AclKind::Group;
    Some(Rights(entry.rights.0 & mask.rights.0))
        .filter(|rights| is_masked && *rights != entry.rights)
}
