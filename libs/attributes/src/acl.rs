//! The NameNode reports an ACL in two parts: the mode, and what the mode does not say.

use howdah_hdfs_client::{AclEntry, AclKind, FileSystem, Path, Result, Rights};

/// Every entry, in the usual order: those for access, then the defaults.
pub async fn whole_acl(
    fs: &FileSystem,
    path: &Path,
    mode: u16,
    is_extended: bool,
) -> Result<Vec<AclEntry>> {
    let extra = if is_extended { fs.acl_status(path).await?.entries } else { Vec::new() };
    let (defaults, access): (Vec<_>, Vec<_>) = extra.into_iter().partition(|entry| entry.default);
    let from_mode = |kind, shift: u16| {
        vec![AclEntry {
            default: false,
            kind,
            name: None,
            rights: Rights((mode >> shift & 7) as u8),
        }]
    };
    let middle = if access.is_empty() { AclKind::Group } else { AclKind::Mask };
    Ok([
        from_mode(AclKind::User, 6),
        access,
        from_mode(middle, 3),
        from_mode(AclKind::Other, 0),
        defaults,
    ]
    .concat())
}
