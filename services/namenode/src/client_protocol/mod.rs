//! Hadoop's ClientProtocol: each method decodes its request, asks the namespace and the block map,
//! and encodes the reply.

mod absent;
mod admin;
pub mod audit;
mod block_access;
mod changes;
mod clearances;
mod convert;
mod delegation;
mod leasing;
mod listing;
mod locate;
mod pipelines;
mod queries;
mod rights;
mod safe_mode;
mod snapshots;

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use howdah_hdfs_wire::exceptions::{RETRIABLE, STANDBY};
use howdah_hdfs_wire::{CLIENT_PROTOCOL, HA_SERVICE_PROTOCOL};
use howdah_rpc::{BoxFuture, Call, RemoteError, Service, TokenOwner, Tokens, encode};
use howdah_security::{Principal, Verifier};
use prometheus::Histogram;
use prost::Message;

pub use self::clearances::Clearances;
use crate::consensus::NotLeading;
use crate::error::{Error, Result, error};
use crate::ha_protocol;
use crate::metrics::METRICS;
use crate::namenode::NameNode;
use crate::namespace::{CallId, Edit, User};
use crate::store::Room;

pub struct ClientProtocol(pub Arc<NameNode>);

/// One call, and who makes it.
struct Context<'a> {
    namenode: &'a Arc<NameNode>,
    principal: Principal,
    /// The principal's rights to files.
    user: User,
    call: &'a Call,
}

impl Context<'_> {
    fn client_ip(&self) -> String {
        self.call.caller.peer.ip().to_canonical().to_string()
    }

    fn check_admin(&self) -> Result<()> {
        self.namenode.accounts.check_admin(&self.principal)
    }

    /// Makes a change that does no harm when repeated.
    async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Edit, &User) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let user = self.user.clone();
        let needed = room_needed(&self.call.method);
        self.namenode.write(needed, move |edit| operation(edit, &user)).await
    }

    /// Makes a change that must take effect once, however often the client sends this call.
    async fn write_once<M: Message>(
        &self,
        operation: impl FnOnce(&mut Edit, &User) -> Result<M> + Send + 'static,
    ) -> Result<Encoded> {
        let caller = &self.call.caller;
        let call = (!caller.client_id.is_empty() && caller.call_id >= 0).then(|| CallId {
            user: self.user.name.clone(),
            client: caller.client_id.clone(),
            number: caller.call_id,
            retry_count: caller.retry_count,
        });
        let once = move |edit: &mut Edit, user: &User| {
            edit.once(call.as_ref(), |edit| Ok(encode(&operation(edit, user)?)))
        };
        self.write(once).await.map(Encoded)
    }
}

/// On a full disk, files can still be deleted, and open ones finished.
fn room_needed(method: &str) -> Room {
    match method {
        "delete" | "deleteSnapshot" | "truncate" | "setSafeMode" => Room::Low,
        "complete" | "fsync" | "abandonBlock" | "recoverLease" => Room::Low,
        "updateBlockForPipeline" | "updatePipeline" => Room::Low,
        _ => Room::Plenty,
    }
}

/// A reply that is bytes already, as the retry cache keeps it.
struct Encoded(Bytes);

trait Reply {
    fn into_bytes(self) -> Bytes;
}

impl Reply for Encoded {
    fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl<M: Message> Reply for M {
    fn into_bytes(self) -> Bytes {
        encode(&self)
    }
}

fn unsupported(what: &str) -> Error {
    error!(UNSUPPORTED_OPERATION, "{what} is unsupported by Howdah")
}

/// Sends each named method to the [`Context`] method beside it. Boxing keeps a call's state as
/// small as its own method needs.
macro_rules! methods {
    ($($method:literal => $handler:ident,)*) => {
        /// Each protocol of the clients' port, with its methods.
        pub const RPC_METHODS: &[(&str, &[&str])] =
            &[(CLIENT_PROTOCOL, &[$($method),*]), (HA_SERVICE_PROTOCOL, ha_protocol::METHODS)];

        impl Context<'_> {
            async fn dispatch(&self) -> Result<Result<Bytes>, RemoteError> {
                Ok(match self.call.method.as_str() {
                    $($method => {
                        static SECONDS: LazyLock<Histogram> =
                            LazyLock::new(|| METRICS.call_seconds.with_label_values(&[$method]));
                        let _timer = SECONDS.start_timer();
                        Box::pin(self.$handler(self.call.decode()?)).await.map(Reply::into_bytes)
                    })*
                    method => Err(unsupported(&format!("The call {method}"))),
                })
            }
        }
    };
}

impl Service for ClientProtocol {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        let namenode = &self.0;
        if call.protocol == CLIENT_PROTOCOL && call.method != "getHAServiceState" {
            namenode.await_active().await.map_err(Error::from)?;
        }
        let principal = call.caller.principal(&*namenode.accounts).await.map_err(send_on)?;
        if call.protocol != CLIENT_PROTOCOL {
            return Box::pin(ha_protocol::answer(namenode, &call, &principal)).await;
        }
        let user = namenode.accounts.user(&principal);
        let context = Context { namenode, principal, user, call: &call };
        let answer = context.dispatch().await?;
        context.audit_outcome(&answer);
        let answer = answer.inspect_err(|error| METRICS.count_failure(error));
        answer.map_err(|error| match namenode.consensus.is_failing_over() {
            // The other NameNode's copy is sound.
            true => Error::from(NotLeading).into(),
            false => safe_mode::name_the_change(error, &call).into(),
        })
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        self.0.settings.security.is_enforced().then_some(self)
    }
}

impl Tokens for ClientProtocol {
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        let known = self.0.accounts.look_up(identifier);
        Box::pin(async { Ok(known.await.map_err(Error::from)?.into()) })
    }
}

/// A NameNode that cannot judge a caller sends it to the other, where other daemons say to try again.
fn send_on(refusal: RemoteError) -> RemoteError {
    match refusal.class == RETRIABLE {
        true => RemoteError::new(STANDBY, refusal.message),
        false => refusal,
    }
}

methods! {
    "getFileInfo" => get_file_info,
    "getFileLinkInfo" => get_file_link_info,
    "getLocatedFileInfo" => get_located_file_info,
    "getListing" => get_listing,
    "getBlockLocations" => get_block_locations,
    "getContentSummary" => get_content_summary,
    "getQuotaUsage" => get_quota_usage,
    "getPreferredBlockSize" => get_preferred_block_size,
    "isFileClosed" => is_file_closed,
    "checkAccess" => check_access,
    "getBatchedListing" => get_batched_listing,
    "listOpenFiles" => list_open_files,

    "mkdirs" => mkdirs,
    "delete" => delete,
    "rename" => rename,
    "rename2" => rename2,
    "concat" => concat,
    "setPermission" => set_permission,
    "setOwner" => set_owner,
    "setTimes" => set_times,
    "setReplication" => set_replication,
    "setQuota" => set_quota,

    "create" => create,
    "append" => append,
    "truncate" => truncate,
    "addBlock" => add_block,
    "abandonBlock" => abandon_block,
    "getAdditionalDatanode" => get_additional_datanode,
    "updateBlockForPipeline" => update_block_for_pipeline,
    "updatePipeline" => update_pipeline,
    "fsync" => fsync,
    "complete" => complete,
    "renewLease" => renew_lease,
    "recoverLease" => recover_lease,

    "getServerDefaults" => get_server_defaults,
    "getHAServiceState" => get_ha_service_state,
    "msync" => msync,
    "getCurrentEditLogTxid" => get_current_txid,
    "saveNamespace" => save_namespace,
    "getFsReplicatedBlockStats" => get_replicated_block_stats,
    "getDatanodeStorageReport" => get_datanode_storage_report,
    "listCorruptFileBlocks" => list_corrupt_file_blocks,
    "getFsStats" => get_fs_stats,
    "getDatanodeReport" => get_datanode_report,
    "reportBadBlocks" => report_bad_blocks,
    "setSafeMode" => set_safe_mode,
    "setBalancerBandwidth" => set_balancer_bandwidth,
    "refreshNodes" => refresh_nodes,

    "getAclStatus" => get_acl_status,
    "setAcl" => set_acl,
    "modifyAclEntries" => modify_acl_entries,
    "removeAclEntries" => remove_acl_entries,
    "removeDefaultAcl" => remove_default_acl,
    "removeAcl" => remove_acl,
    "getXAttrs" => get_xattrs,
    "listXAttrs" => list_xattrs,
    "setXAttr" => set_xattr,
    "removeXAttr" => remove_xattr,

    "allowSnapshot" => allow_snapshot,
    "disallowSnapshot" => disallow_snapshot,
    "createSnapshot" => create_snapshot,
    "renameSnapshot" => rename_snapshot,
    "deleteSnapshot" => delete_snapshot,
    "getSnapshottableDirListing" => get_snapshottable_dir_listing,
    "getSnapshotListing" => get_snapshot_listing,
    "getSnapshotDiffReport" => get_snapshot_diff_report,
    "getSnapshotDiffReportListing" => get_snapshot_diff_report_listing,

    "getDelegationToken" => get_delegation_token,
    "renewDelegationToken" => renew_delegation_token,
    "cancelDelegationToken" => cancel_delegation_token,

    "getEZForPath" => get_encryption_zone,
    "getEnclosingRoot" => get_enclosing_root,
    "listEncryptionZones" => list_encryption_zones,
    "listReencryptionStatus" => list_reencryption_status,
    "getDataEncryptionKey" => get_data_encryption_key,
    "getErasureCodingPolicy" => get_erasure_coding_policy,
    "setErasureCodingPolicy" => set_erasure_coding_policy,
    "getErasureCodingPolicies" => get_erasure_coding_policies,
    "getErasureCodingCodecs" => get_erasure_coding_codecs,
    "getECTopologyResultForPolicies" => get_ec_topology_result,
    "getFsECBlockGroupStats" => get_ec_block_group_stats,
    "listCacheDirectives" => list_cache_directives,
    "listCachePools" => list_cache_pools,
    "getSlowDatanodeReport" => get_slow_datanode_report,
    "getStoragePolicies" => get_storage_policies,
    "getStoragePolicy" => get_storage_policy,
    "setStoragePolicy" => set_storage_policy,
    "unsetStoragePolicy" => unset_storage_policy,
    "getLinkTarget" => get_link_target,
    "upgradeStatus" => upgrade_status,
    "rollingUpgrade" => rolling_upgrade,
}
