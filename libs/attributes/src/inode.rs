use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use howdah_hdfs_client::FileStatus;
use serde::{Deserialize, Serialize};

/// Since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub modified_ms: u64,
    pub accessed_ms: u64,
}

/// What is `None` does not exist where the file is, as in an object store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inode {
    pub times: Times,
    /// With the sticky bit.
    pub mode: Option<u16>,
    pub owner: Option<String>,
    pub group: Option<String>,
    /// Whether there is more to its ACL than the mode.
    pub has_acl: bool,
}

impl From<&FileStatus> for Inode {
    fn from(status: &FileStatus) -> Self {
        Self {
            times: Times { modified_ms: status.modified_ms, accessed_ms: status.accessed_ms },
            mode: Some(status.mode),
            owner: Some(status.owner.clone()),
            group: Some(status.group.clone()),
            has_acl: status.has_acl,
        }
    }
}

impl From<&Metadata> for Inode {
    fn from(metadata: &Metadata) -> Self {
        let (uid, gid) = (metadata.uid(), metadata.gid());
        let owner = uzers::get_user_by_uid(uid).map(|user| user.name().display().to_string());
        let group = uzers::get_group_by_gid(gid).map(|group| group.name().display().to_string());
        let [modified_ms, accessed_ms] = [metadata.modified(), metadata.accessed()].map(epoch_ms);
        Self {
            times: Times { modified_ms, accessed_ms },
            mode: Some((metadata.mode() & 0o1777) as u16),
            owner: Some(owner.unwrap_or(uid.to_string())),
            group: Some(group.unwrap_or(gid.to_string())),
            has_acl: false,
        }
    }
}

fn epoch_ms(time: io::Result<SystemTime>) -> u64 {
    let since_epoch = time.ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    since_epoch.unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}
