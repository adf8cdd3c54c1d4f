//! Calls about the cluster rather than a path.

use howdah_hdfs_wire::proto::datanode_info_proto::AdminState;
use howdah_hdfs_wire::proto::*;

use super::Context;
use super::convert::{self, node_report};
use crate::blocks::Node;
use crate::error::{Result, refuse};
use crate::ids::BlockId;
use crate::namespace::{Edit, Tree};

const BYTES_PER_CHECKSUM: u32 = 512;
const CORRUPT_FILES_PAGE: usize = 100;
const PACKET_BYTES: u32 = 64 << 10;
const FILE_BUFFER_BYTES: u32 = 4096;

impl Context<'_> {
    pub(super) async fn get_server_defaults(
        &self,
        _: GetServerDefaultsRequestProto,
    ) -> Result<GetServerDefaultsResponseProto> {
        let settings = &self.namenode.settings;
        let server_defaults = FsServerDefaultsProto {
            block_size: settings.block_size,
            bytes_per_checksum: BYTES_PER_CHECKSUM,
            write_packet_size: PACKET_BYTES,
            replication: settings.replication.into(),
            file_buffer_size: FILE_BUFFER_BYTES,
            encrypt_data_transfer: settings.security.encrypts().then_some(true),
            trash_interval: Some(settings.trash.minutes()),
            checksum_type: Some(ChecksumTypeProto::ChecksumCrc32c.into()),
            // Present and empty says that there is no key provider, where absent says "unknown".
            key_provider_uri: Some(String::new()),
            ..FsServerDefaultsProto::default()
        };
        Ok(GetServerDefaultsResponseProto { server_defaults })
    }

    pub(super) async fn get_ha_service_state(
        &self,
        _: HaServiceStateRequestProto,
    ) -> Result<HaServiceStateResponseProto> {
        let state = match self.namenode.is_active() {
            true => HaServiceStateProto::Active,
            false => HaServiceStateProto::Standby,
        };
        Ok(HaServiceStateResponseProto { state: state.into() })
    }

    pub(super) async fn msync(&self, _: MsyncRequestProto) -> Result<MsyncResponseProto> {
        self.namenode.read().await.map(|_| MsyncResponseProto {})
    }

    /// The index of the last log entry, which is the nearest thing to a transaction id.
    pub(super) async fn get_current_txid(
        &self,
        _: GetCurrentEditLogTxidRequestProto,
    ) -> Result<GetCurrentEditLogTxidResponseProto> {
        self.check_admin()?;
        Ok(GetCurrentEditLogTxidResponseProto {
            txid: self.namenode.read().await?.mark.index().cast_signed(),
        })
    }

    pub(super) async fn save_namespace(
        &self,
        _: SaveNamespaceRequestProto,
    ) -> Result<SaveNamespaceResponseProto> {
        self.check_admin()?;
        self.namenode.consensus.flush().await?;
        Ok(SaveNamespaceResponseProto { saved: Some(true) })
    }

    pub(super) async fn get_replicated_block_stats(
        &self,
        _: GetFsReplicatedBlockStatsRequestProto,
    ) -> Result<GetFsReplicatedBlockStatsResponseProto> {
        let fleet = self.namenode.blocks.fleet.read();
        let health = fleet.health();
        Ok(GetFsReplicatedBlockStatsResponseProto {
            low_redundancy: health.under_replicated,
            corrupt_blocks: fleet.blocks_with_corrupt_replicas(),
            missing_blocks: health.missing,
            missing_repl_one_blocks: health.missing_unreplicated,
            badly_distributed_blocks: Some(health.misplaced),
            ..GetFsReplicatedBlockStatsResponseProto::default()
        })
    }

    /// The files with a missing block. The cookie is the last block id looked at.
    pub(super) async fn list_corrupt_file_blocks(
        &self,
        request: ListCorruptFileBlocksRequestProto,
    ) -> Result<ListCorruptFileBlocksResponseProto> {
        self.check_admin()?;
        let missing = self.namenode.blocks.fleet.read().missing_blocks();
        self.read_at_length(move |tree, _| {
            let (mut files, mut cookie) = (Vec::new(), request.cookie().parse().unwrap_or(0));
            let start = cookie;
            for block in missing.iter().skip_while(|block| *block <= start) {
                let path = tree.file_of_block(BlockId(block))?.map(|chain| chain.to_string());
                files.extend(
                    path.filter(|path| std::path::Path::new(path).starts_with(&request.path)),
                );
                cookie = block;
                if files.len() == CORRUPT_FILES_PAGE {
                    break;
                }
            }
            Ok(ListCorruptFileBlocksResponseProto {
                corrupt: CorruptFileBlocksProto { files, cookie: cookie.to_string() },
            })
        })
        .await
    }

    pub(super) async fn get_fs_stats(
        &self,
        _: GetFsStatusRequestProto,
    ) -> Result<GetFsStatsResponseProto> {
        let fleet = self.namenode.blocks.fleet.read();
        let total = |bytes: fn(&Node) -> u64| {
            fleet.nodes().filter(|node| !node.is_dead()).map(bytes).fold(0, u64::saturating_add)
        };
        let health = fleet.health();
        Ok(GetFsStatsResponseProto {
            capacity: total(|node| node.usage.capacity_bytes),
            used: total(|node| node.usage.used_bytes),
            remaining: total(|node| node.usage.remaining_bytes),
            under_replicated: health.under_replicated,
            corrupt_blocks: fleet.blocks_with_corrupt_replicas(),
            missing_blocks: health.missing,
            missing_repl_one_blocks: Some(health.missing_unreplicated),
            ..GetFsStatsResponseProto::default()
        })
    }

    async fn describe_nodes<T>(
        &self,
        kind: DatanodeReportTypeProto,
        describe: impl Fn(&Node, DatanodeInfoProto) -> T,
    ) -> Result<Vec<T>> {
        self.check_admin()?;
        // People switch off a node that is called decommissioned, so a deposed leader must not say so.
        self.namenode.read().await?;
        let blocks = &self.namenode.blocks;
        let fleet = blocks.fleet.read();
        let described = fleet.nodes().filter_map(|node| {
            let release = fleet.release(node, blocks.settings.writer_patience);
            let state = convert::admin_state(node, release.is_some_and(|r| r.is_granted()));
            let is_wanted = match kind {
                DatanodeReportTypeProto::All => true,
                DatanodeReportTypeProto::Live => node.has_connected && !node.is_dead(),
                DatanodeReportTypeProto::Dead => node.is_dead(),
                DatanodeReportTypeProto::Decommissioning => {
                    state == AdminState::DecommissionInprogress
                }
                DatanodeReportTypeProto::EnteringMaintenance => {
                    state == AdminState::EnteringMaintenance
                }
                DatanodeReportTypeProto::InMaintenance => state == AdminState::InMaintenance,
            };
            is_wanted.then(|| describe(node, node_report(node, state)))
        });
        Ok(described.collect())
    }

    pub(super) async fn get_datanode_report(
        &self,
        request: GetDatanodeReportRequestProto,
    ) -> Result<GetDatanodeReportResponseProto> {
        let di = self.describe_nodes(request.r#type(), |_, report| report).await?;
        Ok(GetDatanodeReportResponseProto { di })
    }

    pub(super) async fn get_datanode_storage_report(
        &self,
        request: GetDatanodeStorageReportRequestProto,
    ) -> Result<GetDatanodeStorageReportResponseProto> {
        let reports = self.describe_nodes(request.r#type(), |node, datanode_info| {
            let storage_uuid = convert::storage_id(node);
            let storage = StorageReportProto {
                storage: Some(DatanodeStorageProto {
                    storage_uuid: storage_uuid.clone(),
                    ..Default::default()
                }),
                storage_uuid,
                capacity: datanode_info.capacity,
                dfs_used: datanode_info.dfs_used,
                remaining: datanode_info.remaining,
                block_pool_used: datanode_info.block_pool_used,
                non_dfs_used: datanode_info.non_dfs_used,
                ..StorageReportProto::default()
            };
            DatanodeStorageReportProto { datanode_info, storage_reports: vec![storage] }
        });
        Ok(GetDatanodeStorageReportResponseProto { datanode_storage_reports: reports.await? })
    }

    pub(super) async fn set_balancer_bandwidth(
        &self,
        request: SetBalancerBandwidthRequestProto,
    ) -> Result<SetBalancerBandwidthResponseProto> {
        self.check_admin()?;
        let Ok(bytes_per_second) = u64::try_from(request.bandwidth) else {
            refuse!(ILLEGAL_ARGUMENT, "The balancer's bandwidth cannot be negative");
        };
        if !self.namenode.blocks.set_balancer_bandwidth(bytes_per_second) {
            refuse!(IO, "This NameNode may give the DataNodes no orders at present");
        }
        Ok(SetBalancerBandwidthResponseProto {})
    }

    pub(super) async fn refresh_nodes(&self, (): ()) -> Result<()> {
        self.check_admin()?;
        refuse!(
            UNSUPPORTED_OPERATION,
            "refreshNodes is unsupported by Howdah, which has no host files. Use \"howdah dfsadmin \
             -decommission NODE\", -enterMaintenance or -recommission"
        )
    }

    pub(super) async fn set_safe_mode(
        &self,
        request: SetSafeModeRequestProto,
    ) -> Result<SetSafeModeResponseProto> {
        let (journal, action) = (&self.namenode.journal, request.action());
        if action != SafeModeActionProto::SafemodeGet {
            self.check_admin()?;
        }
        match action {
            SafeModeActionProto::SafemodeGet => {
                let superblock = Tree::of(&self.namenode.read().await?.view).superblock()?;
                return Ok(SetSafeModeResponseProto { result: superblock.refuses_changes() });
            }
            SafeModeActionProto::SafemodeEnter => {
                let entered = journal.write(|edit| {
                    edit.enter_safe_mode();
                    Ok(())
                });
                entered.await?;
            }
            SafeModeActionProto::SafemodeLeave => journal.write(Edit::leave_safe_mode).await?,
            SafeModeActionProto::SafemodeForceExit => {
                let token = rand::random();
                if journal.write(move |edit| Ok(edit.force_out_of_safe_mode(token))).await? {
                    tracing::warn!(user = %self.user.name, "the later history was given up");
                    self.namenode.blocks.resume()?;
                }
            }
        }
        self.audit(action.as_str_name(), true);
        Ok(SetSafeModeResponseProto { result: action == SafeModeActionProto::SafemodeEnter })
    }
}
