use std::fs::{File, FileTimes, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use howdah_hdfs_client::{AclEntry, FileSystem, Path, Result, XAttr, XAttrMode};

use crate::Times;

/// What is absent stays as it is, and costs no call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub stale_xattrs: Vec<String>,
    pub xattrs: Vec<XAttr>,
    pub times: Option<Times>,
    pub replication: Option<u16>,
    /// Setting an ACL alone would keep the old one's defaults.
    pub removes_acl: bool,
    pub mode: Option<u16>,
    pub acl: Option<Vec<AclEntry>>,
    pub owner: Option<String>,
    pub group: Option<String>,
}

impl Changes {
    /// Each step needs rights that a later one may take away.
    pub async fn apply_in_hdfs(&self, fs: &FileSystem, path: &Path) -> Result<()> {
        for name in &self.stale_xattrs {
            fs.remove_xattr(path, name).await?;
        }
        for XAttr { name, value } in &self.xattrs {
            fs.set_xattr(path, name, value.clone(), XAttrMode::CreateOrReplace).await?;
        }
        if let Some(Times { modified_ms, accessed_ms }) = self.times {
            fs.set_times(path, Some(modified_ms), Some(accessed_ms)).await?;
        }
        if let Some(replication) = self.replication {
            fs.set_replication(path, replication).await?;
        }
        if self.removes_acl {
            fs.remove_acl(path).await?;
        }
        if let Some(mode) = self.mode {
            fs.set_permission(path, mode).await?;
        }
        if let Some(acl) = &self.acl {
            fs.set_acl(path, acl).await?;
        }
        if self.owner.is_some() || self.group.is_some() {
            fs.set_owner(path, self.owner.as_deref(), self.group.as_deref()).await?;
        }
        Ok(())
    }

    /// Sets only the times, the mode, the owner and the group.
    pub fn apply_locally(&self, file: &File) -> io::Result<()> {
        if let Some(Times { modified_ms, accessed_ms }) = self.times {
            let [modified, accessed] = [modified_ms, accessed_ms]
                .map(|epoch_ms| SystemTime::UNIX_EPOCH + Duration::from_millis(epoch_ms));
            file.set_times(FileTimes::new().set_modified(modified).set_accessed(accessed))?;
        }
        if let Some(mode) = self.mode {
            file.set_permissions(Permissions::from_mode(mode.into()))?;
        }
        // As with `cp -p`, the owner is kept only where this machine knows the name and allows it.
        let uid = self.owner.as_ref().and_then(uzers::get_user_by_name).map(|user| user.uid());
        let gid = self.group.as_ref().and_then(uzers::get_group_by_name).map(|group| group.gid());
        if uid.is_none() && gid.is_none() {
            return Ok(());
        }
        match std::os::unix::fs::fchown(file, uid, gid) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            outcome => outcome,
        }
    }
}
