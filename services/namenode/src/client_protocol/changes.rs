//! Calls that change names and attributes.
//!
//! Each takes effect once, also those that Hadoop treats as idempotent: run again after a failover,
//! a `mkdirs` or `setPermission` would undo what another client did in between.

use howdah_hdfs_wire::proto::*;
use prost::Message;

use super::convert::{mode, new_mode, non_negative};
use super::{Context, Encoded, unsupported};
use crate::error::{Result, refuse};
use crate::namespace::{Clearance, Edit, QuotaChange, RenameOptions, Tree, User};

const CLEARANCE_ATTEMPTS: usize = 4;

impl Context<'_> {
    pub(super) async fn mkdirs(&self, request: MkdirsRequestProto) -> Result<Encoded> {
        let mode = new_mode(&request.masked, request.unmasked.as_ref());
        self.write_once(move |edit, user| {
            edit.mkdirs(user, &request.src, mode, request.create_parent)?;
            Ok(MkdirsResponseProto { result: true })
        })
        .await
    }

    /// Runs a change that needs the right to empty the tree at `path`.
    async fn write_once_cleared<M: Message>(
        &self,
        path: &str,
        operation: impl FnOnce(&mut Edit, &User, &Clearance) -> Result<M> + Clone + Send + 'static,
    ) -> Result<Encoded> {
        let attempt = |clearance| {
            let operation = operation.clone();
            self.write_once(move |edit, user| operation(edit, user, &clearance))
        };
        let mut clearance = Clearance::Unchecked;
        for _ in 0..CLEARANCE_ATTEMPTS {
            match attempt(clearance).await {
                Err(error) if error == Clearance::needed() => {}
                result => return result,
            }
            clearance = self.clearance(path).await?;
        }
        attempt(Clearance::Insist).await
    }

    async fn clearance(&self, path: &str) -> Result<Clearance> {
        let subject = (self.user.name.clone(), self.user.groups.clone(), path.to_owned());
        let (state, user, path) = (self.namenode.read().await?, self.user.clone(), path.to_owned());
        let obtain = move || Clearance::obtain(Tree::of(&state.view), &user, &path);
        let check = async { howdah_host::spawn_blocking(obtain).await? };
        self.namenode.clearances.join_or_start(subject, check).await
    }

    pub(super) async fn delete(&self, request: DeleteRequestProto) -> Result<Encoded> {
        let path = request.src.clone();
        let reply = self.write_once_cleared(&path, move |edit, user, clearance| {
            let result = edit.delete(user, &request.src, request.recursive, clearance)?;
            Ok(DeleteResponseProto { result })
        });
        reply.await.inspect(|_| self.namenode.something_doomed.notify_one())
    }

    pub(super) async fn rename(&self, request: RenameRequestProto) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            let result = edit.rename_or_move_into(user, &request.src, &request.dst)?;
            Ok(RenameResponseProto { result })
        })
        .await
    }

    pub(super) async fn rename2(&self, request: Rename2RequestProto) -> Result<Encoded> {
        let path = request.src.clone();
        self.write_once_cleared(&path, move |edit, user, clearance| {
            let to_trash = request.move_to_trash().then_some(clearance);
            let options = RenameOptions { overwrite: request.overwrite_dest, to_trash };
            edit.rename(user, &request.src, &request.dst, options).map(|()| Rename2ResponseProto {})
        })
        .await
    }

    pub(super) async fn concat(&self, request: ConcatRequestProto) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            edit.concat(user, &request.trg, &request.srcs).map(|()| ConcatResponseProto {})
        })
        .await
    }

    pub(super) async fn set_permission(
        &self,
        request: SetPermissionRequestProto,
    ) -> Result<Encoded> {
        let mode = mode(&request.permission);
        self.write_once(move |edit, user| {
            edit.set_mode(user, &request.src, mode).map(|()| SetPermissionResponseProto {})
        })
        .await
    }

    pub(super) async fn set_owner(&self, request: SetOwnerRequestProto) -> Result<Encoded> {
        let SetOwnerRequestProto { src, username, groupname } = request;
        self.write_once(move |edit, user| {
            edit.set_owner(user, &src, username, groupname).map(|()| SetOwnerResponseProto {})
        })
        .await
    }

    pub(super) async fn set_times(&self, request: SetTimesRequestProto) -> Result<Encoded> {
        let (modified, accessed) = (non_negative(request.mtime), non_negative(request.atime));
        self.write_once(move |edit, user| {
            edit.set_times(user, &request.src, modified, accessed)
                .map(|()| SetTimesResponseProto {})
        })
        .await
    }

    pub(super) async fn set_replication(
        &self,
        request: SetReplicationRequestProto,
    ) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            let result = edit.set_replication(user, &request.src, request.replication)?;
            Ok(SetReplicationResponseProto { result })
        })
        .await
    }

    pub(super) async fn set_quota(&self, request: SetQuotaRequestProto) -> Result<Encoded> {
        if request.storage_type.is_some() {
            return Err(unsupported("A quota by storage type"));
        }
        let names = quota_change(request.namespace_quota)?;
        let stored_bytes = quota_change(request.storagespace_quota)?;
        self.write_once(move |edit, user| {
            edit.set_quota(user, &request.path, names, stored_bytes)?;
            Ok(SetQuotaResponseProto {})
        })
        .await
    }
}

fn quota_change(value: u64) -> Result<QuotaChange> {
    match value.cast_signed() {
        i64::MAX => Ok(QuotaChange::Keep),
        -1 => Ok(QuotaChange::Clear),
        0.. => Ok(QuotaChange::Set(value)),
        negative => refuse!(ILLEGAL_ARGUMENT, "Illegal value for a quota: {negative}"),
    }
}
