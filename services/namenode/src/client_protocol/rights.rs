//! Calls about access control lists and extended attributes.

use howdah_hdfs_wire::proto::acl_entry_proto::{AclEntryScopeProto, AclEntryTypeProto};
use howdah_hdfs_wire::proto::x_attr_proto::XAttrNamespaceProto;
use howdah_hdfs_wire::proto::*;

use super::{Context, Encoded};
use crate::error::{Result, error, refuse};
use crate::namespace::{
    Access, AclChange, AclEntry, Namespace, Place, Scope, SetXattrFlags, Who, Xattr,
};

fn acl_entries(spec: &[AclEntryProto]) -> Result<Vec<AclEntry>> {
    let entry = |proto: &AclEntryProto| {
        let scope = match proto.scope() {
            AclEntryScopeProto::Access => Scope::Access,
            AclEntryScopeProto::Default => Scope::Default,
        };
        let who = match (proto.r#type(), proto.name.clone().filter(|name| !name.is_empty())) {
            (AclEntryTypeProto::User, name) => name.map_or(Who::Owner, Who::User),
            (AclEntryTypeProto::Group, name) => name.map_or(Who::OwningGroup, Who::Group),
            (AclEntryTypeProto::Mask, None) => Who::Mask,
            (AclEntryTypeProto::Other, None) => Who::Others,
            (_, Some(name)) => {
                refuse!(ACL, "Invalid ACL: this entry type must not have a name: {name}.")
            }
        };
        Ok((scope, who, Access::new(proto.permissions as u8)))
    };
    spec.iter().map(entry).collect()
}

fn acl_entry_proto((scope, who, rights): (Scope, &Who, Access)) -> AclEntryProto {
    let (kind, name) = match who {
        Who::Owner => (AclEntryTypeProto::User, None),
        Who::User(name) => (AclEntryTypeProto::User, Some(name.clone())),
        Who::OwningGroup => (AclEntryTypeProto::Group, None),
        Who::Group(name) => (AclEntryTypeProto::Group, Some(name.clone())),
        Who::Mask => (AclEntryTypeProto::Mask, None),
        Who::Others => (AclEntryTypeProto::Other, None),
    };
    let scope = match scope {
        Scope::Access => AclEntryScopeProto::Access,
        Scope::Default => AclEntryScopeProto::Default,
    };
    AclEntryProto {
        r#type: kind.into(),
        scope: scope.into(),
        permissions: rights.bits().into(),
        name,
    }
}

fn xattr(proto: XAttrProto) -> Result<Xattr> {
    let namespace = match proto.namespace() {
        XAttrNamespaceProto::User => Namespace::User,
        XAttrNamespaceProto::Trusted => Namespace::Trusted,
        XAttrNamespaceProto::Raw => Namespace::Raw,
        // Hadoop keeps these two for itself.
        closed @ (XAttrNamespaceProto::Security | XAttrNamespaceProto::System) => {
            let namespace = closed.as_str_name().to_lowercase();
            refuse!(
                ACCESS_CONTROL,
                "User doesn't have permission for xattr: {namespace}.{}",
                proto.name
            )
        }
    };
    Ok(Xattr { namespace, name: proto.name, value: proto.value })
}

fn required_xattr(proto: Option<XAttrProto>) -> Result<Xattr> {
    xattr(proto.ok_or_else(|| error!(ILLEGAL_ARGUMENT, "The request names no attribute"))?)
}

fn xattr_proto(Xattr { namespace, name, value }: Xattr) -> XAttrProto {
    let namespace = match namespace {
        Namespace::User => XAttrNamespaceProto::User,
        Namespace::Trusted => XAttrNamespaceProto::Trusted,
        Namespace::Raw => XAttrNamespaceProto::Raw,
    };
    XAttrProto { namespace: namespace.into(), name, value }
}

impl Context<'_> {
    pub(super) async fn get_acl_status(
        &self,
        request: GetAclStatusRequestProto,
    ) -> Result<GetAclStatusResponseProto> {
        let resolved = self.read(|tree| tree.resolve(&self.user, &request.src)).await?;
        if resolved.exists() && resolved.chain.place == Place::SnapshotList {
            return Ok(GetAclStatusResponseProto::default());
        }
        let chain = resolved.require()?;
        let inode = chain.inode();
        let result = AclStatusProto {
            owner: inode.owner.clone(),
            group: inode.group.clone(),
            sticky: inode.mode.is_sticky(),
            entries: inode.acl.entries().map(acl_entry_proto).collect(),
            permission: Some(FsPermissionProto { perm: inode.mode.bits() }),
        };
        Ok(GetAclStatusResponseProto { result })
    }

    /// The reply to each of these calls is an empty message.
    async fn change_acl(&self, path: String, change: AclChange) -> Result<Encoded> {
        self.write_once(move |edit, user| edit.change_acl(user, &path, &change)).await
    }

    pub(super) async fn set_acl(&self, request: SetAclRequestProto) -> Result<Encoded> {
        self.change_acl(request.src, AclChange::Set(acl_entries(&request.acl_spec)?)).await
    }

    pub(super) async fn modify_acl_entries(
        &self,
        request: ModifyAclEntriesRequestProto,
    ) -> Result<Encoded> {
        self.change_acl(request.src, AclChange::Modify(acl_entries(&request.acl_spec)?)).await
    }

    pub(super) async fn remove_acl_entries(
        &self,
        request: RemoveAclEntriesRequestProto,
    ) -> Result<Encoded> {
        self.change_acl(request.src, AclChange::Remove(acl_entries(&request.acl_spec)?)).await
    }

    pub(super) async fn remove_default_acl(
        &self,
        request: RemoveDefaultAclRequestProto,
    ) -> Result<Encoded> {
        self.change_acl(request.src, AclChange::RemoveDefault).await
    }

    pub(super) async fn remove_acl(&self, request: RemoveAclRequestProto) -> Result<Encoded> {
        self.change_acl(request.src, AclChange::RemoveAll).await
    }

    pub(super) async fn get_xattrs(
        &self,
        request: GetXAttrsRequestProto,
    ) -> Result<GetXAttrsResponseProto> {
        let wanted = request.x_attrs.into_iter().map(xattr).collect::<Result<Vec<_>>>()?;
        let found = self.read(|tree| tree.get_xattrs(&self.user, &request.src, &wanted)).await?;
        Ok(GetXAttrsResponseProto { x_attrs: found.into_iter().map(xattr_proto).collect() })
    }

    pub(super) async fn list_xattrs(
        &self,
        request: ListXAttrsRequestProto,
    ) -> Result<ListXAttrsResponseProto> {
        let found = self.read(|tree| tree.get_xattrs(&self.user, &request.src, &[])).await?;
        let names = found.into_iter().map(|xattr| xattr_proto(Xattr { value: None, ..xattr }));
        Ok(ListXAttrsResponseProto { x_attrs: names.collect() })
    }

    pub(super) async fn set_xattr(&self, request: SetXAttrRequestProto) -> Result<Encoded> {
        let has = |flag: XAttrSetFlagProto| request.flag() & flag as u32 != 0;
        let flags = SetXattrFlags {
            create: has(XAttrSetFlagProto::XattrCreate),
            replace: has(XAttrSetFlagProto::XattrReplace),
        };
        let new = required_xattr(request.x_attr)?;
        self.write_once(move |edit, user| {
            edit.set_xattr(user, &request.src, new, flags).map(|()| SetXAttrResponseProto {})
        })
        .await
    }

    pub(super) async fn remove_xattr(&self, request: RemoveXAttrRequestProto) -> Result<Encoded> {
        let name = required_xattr(request.x_attr)?;
        self.write_once(move |edit, user| {
            edit.remove_xattr(user, &request.src, &name).map(|()| RemoveXAttrResponseProto {})
        })
        .await
    }
}
