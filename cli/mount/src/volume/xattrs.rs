//! Extended attributes. Only `user.` ones are shown, since the others mean something to this kernel.

use std::ffi::OsStr;

use bytes::Bytes;
use fuser::{Errno, INodeNo, XattrFlags};
use howdah_hdfs_client::XAttrMode;

use super::Volume;
use crate::errno::{self, Result};
use crate::nodes::changeable;

const PREFIX: &str = "user.";

impl Volume {
    pub async fn xattr(&self, node: INodeNo, name: &OsStr) -> Result<Bytes> {
        // The kernel asks for `security.capability` before every write.
        let name = user_name(name).map_err(|_| Errno::ENODATA)?;
        // Asked for one that is missing, Hadoop fails with no class to tell that by.
        let all = self.fs.xattrs(&self.nodes.path(node)?, &[]).await.map_err(errno::of_node)?;
        let found = all.into_iter().find(|xattr| xattr.name == name).ok_or(Errno::ENODATA)?;
        Ok(found.value.unwrap_or_default())
    }

    /// Each name ends with a zero byte.
    pub async fn xattr_names(&self, node: INodeNo) -> Result<Bytes> {
        let names = self.fs.xattr_names(&self.nodes.path(node)?).await.map_err(errno::of_node)?;
        let shown = names.into_iter().filter(|name| name.starts_with(PREFIX));
        Ok(shown.map(|name| name + "\0").collect::<String>().into())
    }

    pub async fn set_xattr(
        &self,
        node: INodeNo,
        name: &OsStr,
        value: &[u8],
        flags: XattrFlags,
    ) -> Result<()> {
        let (path, key) = (changeable(self.nodes.path(node)?)?, user_name(name)?);
        let mode = if flags.contains(XattrFlags::XATTR_CREATE) {
            self.xattr(node, name).await.map_or(Ok(XAttrMode::Create), |_| Err(Errno::EEXIST))?
        } else if flags.contains(XattrFlags::XATTR_REPLACE) {
            self.xattr(node, name).await.map(|_| XAttrMode::Replace)?
        } else {
            XAttrMode::CreateOrReplace
        };
        let value = Some(Bytes::copy_from_slice(value));
        self.fs.set_xattr(&path, key, value, mode).await.map_err(errno::of_node)
    }

    pub async fn remove_xattr(&self, node: INodeNo, name: &OsStr) -> Result<()> {
        let (path, key) = (changeable(self.nodes.path(node)?)?, user_name(name)?);
        self.xattr(node, name).await?;
        self.fs.remove_xattr(&path, key).await.map_err(errno::of_node)
    }
}

fn user_name(name: &OsStr) -> Result<&str> {
    name.to_str().filter(|name| name.starts_with(PREFIX)).ok_or(Errno::EOPNOTSUPP)
}
