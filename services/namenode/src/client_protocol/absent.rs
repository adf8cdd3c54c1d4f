//! Queries about features that Howdah does not have. Each truthfully answers "none"; the calls that
//! would change them are unsupported.

use howdah_hdfs_wire::proto::*;

use super::{Context, unsupported};
use crate::error::{Result, refuse};
use crate::namespace::Access;

const HOT: &str = "HOT";
/// The erasure coding policy that stands for none.
const REPLICATION: &str = "replication";

/// All replicas on disk, which is the only policy here.
fn hot_policy() -> BlockStoragePolicyProto {
    let only = |kind: StorageTypeProto| StorageTypesProto { storage_types: vec![kind.into()] };
    BlockStoragePolicyProto {
        policy_id: 7,
        name: HOT.into(),
        creation_policy: only(StorageTypeProto::Disk),
        creation_fallback_policy: None,
        replication_fallback_policy: Some(only(StorageTypeProto::Archive)),
    }
}

pub fn check_storage_policy(name: &str) -> Result<()> {
    match name.eq_ignore_ascii_case(HOT) {
        true => Ok(()),
        false => Err(unsupported(&format!("The storage policy {name}"))),
    }
}

/// Methods whose empty reply says that there is none of what they ask about.
macro_rules! answer_none {
    ($($method:ident: $request:ty => $reply:ty,)*) => {$(
        pub(super) async fn $method(&self, _: $request) -> Result<$reply> {
            Ok(<$reply>::default())
        }
    )*};
}

impl Context<'_> {
    answer_none! {
        get_erasure_coding_policies: GetErasureCodingPoliciesRequestProto => GetErasureCodingPoliciesResponseProto,
        get_erasure_coding_codecs: GetErasureCodingCodecsRequestProto => GetErasureCodingCodecsResponseProto,
        get_ec_block_group_stats: GetFsEcBlockGroupStatsRequestProto => GetFsEcBlockGroupStatsResponseProto,
        list_encryption_zones: ListEncryptionZonesRequestProto => ListEncryptionZonesResponseProto,
        list_reencryption_status: ListReencryptionStatusRequestProto => ListReencryptionStatusResponseProto,
        list_cache_directives: ListCacheDirectivesRequestProto => ListCacheDirectivesResponseProto,
        list_cache_pools: ListCachePoolsRequestProto => ListCachePoolsResponseProto,
        get_slow_datanode_report: GetSlowDatanodeReportRequestProto => GetSlowDatanodeReportResponseProto,
    }

    pub(super) async fn get_encryption_zone(
        &self,
        request: GetEzForPathRequestProto,
    ) -> Result<GetEzForPathResponseProto> {
        let resolved = self.read(|tree| tree.resolve(&self.user, &request.src)).await?;
        resolved.found().map_or(Ok(()), |chain| self.user.check(Access::READ, &chain))?;
        Ok(GetEzForPathResponseProto { zone: None })
    }

    /// With no encryption zones, any path can be renamed to any other.
    pub(super) async fn get_enclosing_root(
        &self,
        _: GetEnclosingRootRequestProto,
    ) -> Result<GetEnclosingRootResponseProto> {
        Ok(GetEnclosingRootResponseProto { enclosing_root_path: Some("/".into()) })
    }

    pub(super) async fn get_erasure_coding_policy(
        &self,
        request: GetErasureCodingPolicyRequestProto,
    ) -> Result<GetErasureCodingPolicyResponseProto> {
        self.user.check(Access::READ, &self.existing(&request.src).await?)?;
        Ok(GetErasureCodingPolicyResponseProto { ec_policy: None })
    }

    /// Java's job client asks for plain replication, which every path has.
    pub(super) async fn set_erasure_coding_policy(
        &self,
        request: SetErasureCodingPolicyRequestProto,
    ) -> Result<()> {
        if request.ec_policy_name() != REPLICATION {
            return Err(unsupported("Erasure coding"));
        }
        self.user.check(Access::WRITE, &self.existing(&request.src).await?)
    }

    pub(super) async fn get_ec_topology_result(
        &self,
        request: GetEcTopologyResultForPoliciesRequestProto,
    ) -> Result<GetEcTopologyResultForPoliciesResponseProto> {
        let result_message = "No erasure coding policy exists".into();
        let response = EcTopologyVerifierResultProto {
            result_message,
            is_supported: request.policies.is_empty(),
        };
        Ok(GetEcTopologyResultForPoliciesResponseProto { response })
    }

    pub(super) async fn get_storage_policies(
        &self,
        _: GetStoragePoliciesRequestProto,
    ) -> Result<GetStoragePoliciesResponseProto> {
        Ok(GetStoragePoliciesResponseProto { policies: vec![hot_policy()] })
    }

    pub(super) async fn get_storage_policy(
        &self,
        request: GetStoragePolicyRequestProto,
    ) -> Result<GetStoragePolicyResponseProto> {
        self.user.check(Access::READ, &self.existing(&request.path).await?)?;
        Ok(GetStoragePolicyResponseProto { storage_policy: hot_policy() })
    }

    pub(super) async fn set_storage_policy(
        &self,
        request: SetStoragePolicyRequestProto,
    ) -> Result<SetStoragePolicyResponseProto> {
        self.user.check(Access::WRITE, &self.existing(&request.src).await?)?;
        check_storage_policy(&request.policy_name).map(|()| SetStoragePolicyResponseProto {})
    }

    pub(super) async fn unset_storage_policy(
        &self,
        request: UnsetStoragePolicyRequestProto,
    ) -> Result<UnsetStoragePolicyResponseProto> {
        self.user.check(Access::WRITE, &self.existing(&request.src).await?)?;
        Ok(UnsetStoragePolicyResponseProto {})
    }

    pub(super) async fn get_link_target(
        &self,
        request: GetLinkTargetRequestProto,
    ) -> Result<GetLinkTargetResponseProto> {
        self.existing(&request.path).await?;
        refuse!(IO, "Path {} is not a symbolic link", request.path);
    }

    pub(super) async fn upgrade_status(
        &self,
        _: UpgradeStatusRequestProto,
    ) -> Result<UpgradeStatusResponseProto> {
        Ok(UpgradeStatusResponseProto { upgrade_finalized: true })
    }

    pub(super) async fn rolling_upgrade(
        &self,
        request: RollingUpgradeRequestProto,
    ) -> Result<RollingUpgradeResponseProto> {
        self.check_admin()?;
        match request.action() {
            RollingUpgradeActionProto::Query => Ok(RollingUpgradeResponseProto::default()),
            _ => Err(unsupported("Preparing or finalizing an upgrade")),
        }
    }
}
