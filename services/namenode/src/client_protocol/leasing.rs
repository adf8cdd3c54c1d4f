//! Calls that take a file for writing, keep it, or take it from another writer.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use howdah_block_token::Mode;
use howdah_hdfs_wire::exceptions::{ALREADY_BEING_CREATED, RECOVERY_IN_PROGRESS};
use howdah_hdfs_wire::proto::*;
use prost::Message;
use tokio::time::timeout;

use super::absent::check_storage_policy;
use super::convert::{file_status, new_mode, non_negative};
use super::{Context, Encoded, unsupported};
use crate::blocks::placement::spans;
use crate::blocks::{BlockManager, Condition, Fleet, Node};
use crate::error::{Result, error, refuse};
use crate::ids::{Block, InodeId, NodeId};
use crate::leases::SOFT_LIMIT;
use crate::namespace::{Access, Chain, Extent, Lease, NewFile, Tree};

/// A call that starts a recovery waits this long, which usually spares the client a poll.
const RECOVERY_HOLD: Duration = Duration::from_secs(2);
/// How long an append or a truncation waits for its block to be on two racks that answer.
const SPREAD_HOLD: Duration = Duration::from_secs(8);

fn has_flag(flags: u32, flag: CreateFlagProto) -> bool {
    flags & flag as u32 != 0
}

/// The nodes on which a finished block can be reopened.
fn live_holders(blocks: &BlockManager, block: Block) -> Result<Vec<NodeId>> {
    let fleet = blocks.fleet.read();
    let mut nodes: Vec<&Node> = fleet.holders(block).filter(|node| node.is_reachable()).collect();
    if nodes.is_empty() {
        if fleet.awaits_reports() {
            refuse!(RETRIABLE, "No DataNode has reported the last block {block} yet");
        }
        if fleet.replicas(block.id).iter().any(|replica| replica.condition == Condition::Corrupt) {
            refuse!(IO, "Every replica of the last block {block} that can be reached is corrupt");
        }
        refuse!(IO, "No live DataNode has the last block {block}");
    }
    if spans(nodes.iter().copied().filter(|node| node.is_serving()), 2) {
        nodes.retain(|node| node.is_serving());
    }
    let live: Vec<NodeId> = nodes.into_iter().map(|node| node.id.clone()).collect();
    drop(fleet);
    blocks.note_pipeline(&live);
    Ok(live)
}

impl Context<'_> {
    fn claimant(&self, holder: &str) -> Result<Lease> {
        Lease::new(&self.user, holder, self.client_ip(), self.namenode.clock.wall_millis())
    }

    fn lease(&self, holder: &str) -> Result<Lease> {
        let lease = self.claimant(holder)?;
        self.namenode.leases.renew(&lease);
        Ok(lease)
    }

    /// If `attempt` finds the file held by a writer past the soft limit, recovers it and tries again.
    async fn displacing_dead_writer<T, F>(&self, path: &str, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let refusal = match attempt().await {
            Err(error) if error.is(ALREADY_BEING_CREATED) || error.is(RECOVERY_IN_PROGRESS) => {
                error
            }
            other => return other,
        };
        let state = self.namenode.read().await?;
        // The file may have gone since, but the refusal was right when it was made.
        let Ok(chain) = Tree::of(&state.view).open(&self.user, path, Access::WRITE) else {
            return Err(refusal);
        };
        let lease = chain.file()?.lease();
        if lease.is_some_and(|lease| self.namenode.leases.silence(lease) < SOFT_LIMIT) {
            return Err(refusal);
        }
        self.recover_briefly(chain.id(), lease.map(|lease| lease.holder.clone())).await;
        attempt().await
    }

    /// Changing a block outdates its replicas on the nodes that are away. So that this weakens
    /// nothing that was promised, the block that holds the byte before `end` is first copied if need be.
    /// An append passes `u64::MAX`.
    async fn await_spread(&self, path: &str, end: u64) -> Result<()> {
        let (blocks, state) = (&self.namenode.blocks, self.namenode.consensus.local());
        let tree = Tree::of(&state.view);
        // The call itself makes any refusal, on the latest records.
        let Ok(chain) = tree.open(&self.user, path, Access::WRITE) else { return Ok(()) };
        let file = chain.file()?;
        let extent = tree.extents(chain.id(), file, end.saturating_sub(1))?.next().transpose()?;
        let is_changed = |Extent { offset, block }: &Extent| {
            let is_cut = (offset + 1..offset + block.length).contains(&end);
            !file.is_open() && (is_cut || (end == u64::MAX && block.length < file.block_size))
        };
        let Some(Extent { block, .. }) = extent.filter(is_changed) else { return Ok(()) };
        let is_ready = |fleet: &Fleet| {
            fleet.is_safe_to_change(block, file.replication)
                || (fleet.holders(block).next().is_none() && !fleet.awaits_reports())
        };
        if !is_ready(&blocks.fleet.read()) {
            blocks.demand(block.id);
            if !blocks.wait_for_block(block.id, SPREAD_HOLD, is_ready).await {
                refuse!(
                    RETRIABLE,
                    "The block {block} of {path} is not on two racks that answer yet"
                );
            }
        }
        Ok(())
    }

    async fn recover_briefly(&self, file: InodeId, holder: Option<String>) {
        // The recovery goes on by itself if it takes longer.
        let _ = timeout(RECOVERY_HOLD, self.namenode.recover(file, holder)).await;
    }

    pub(super) async fn create(&self, request: CreateRequestProto) -> Result<Encoded> {
        if !request.ec_policy_name().is_empty() {
            return Err(unsupported("Erasure coding"));
        }
        request
            .storage_policy
            .iter()
            .filter(|name| !name.is_empty())
            .try_for_each(|name| check_storage_policy(name))?;
        let new = NewFile {
            mode: new_mode(&request.masked, request.unmasked.as_ref()),
            replication: request.replication,
            block_size: request.block_size,
            least_block_size: self.namenode.settings.min_block_size,
            create: has_flag(request.create_flag, CreateFlagProto::Create),
            overwrite: has_flag(request.create_flag, CreateFlagProto::Overwrite),
            parents: request.create_parent,
        };
        let lease = self.lease(&request.client_name)?;
        let attempt = || {
            let (path, new, lease) = (request.src.clone(), new.clone(), lease.clone());
            self.write_once(move |edit, user| {
                let chain = edit.create(user, &path, &new, lease)?;
                Ok(CreateResponseProto { fs: Some(file_status(Bytes::new(), chain.inode())) })
            })
        };
        self.displacing_dead_writer(&request.src, attempt).await
    }

    pub(super) async fn append(&self, request: AppendRequestProto) -> Result<AppendResponseProto> {
        let new_block = has_flag(request.flag(), CreateFlagProto::NewBlock);
        let (lease, locator) = (self.lease(&request.client_name)?, self.locator().await);
        if !new_block {
            self.await_spread(&request.src, u64::MAX).await?;
        }
        let attempt = || {
            let (path, lease, locator) = (request.src.clone(), lease.clone(), locator.clone());
            self.write_once(move |edit, user| {
                let holders = |block| live_holders(&locator.blocks, block);
                let chain = edit.append(user, &path, lease, new_block, holders)?;
                let file = chain.file()?;
                let block = file.last_extent().filter(|_| new_block || file.pipeline().is_some());
                let pipeline = file.pipeline().unwrap_or_default();
                Ok(AppendResponseProto {
                    block: block
                        .map(|last| locator.pipeline(&locator.blocks.fleet.read(), last, pipeline)),
                    stat: Some(file_status(Bytes::new(), chain.inode())),
                })
            })
        };
        // The token comes last, since the reply is kept for retries and so ends up in backups.
        let Encoded(kept) = self.displacing_dead_writer(&request.src, attempt).await?;
        let mut reply = AppendResponseProto::decode(kept)
            .map_err(|_| error!(IO, "The id of this call was used for another"))?;
        if !new_block {
            reply.block = reply.block.map(|block| self.let_write(Mode::Write, block));
        }
        Ok(reply)
    }

    pub(super) async fn truncate(&self, request: TruncateRequestProto) -> Result<Encoded> {
        let Some(length) = non_negative(request.new_length) else {
            refuse!(HADOOP_ILLEGAL_ARGUMENT, "Cannot truncate to a negative file size");
        };
        let by = self.claimant(&request.client_name)?;
        self.await_spread(&request.src, length).await?;
        let pending = Arc::new(OnceLock::new());
        let attempt = || {
            let (path, by) = (request.src.clone(), by.clone());
            let (blocks, pending) = (self.namenode.blocks.clone(), pending.clone());
            self.write_once(move |edit, user| {
                let holders = |block| live_holders(&blocks, block);
                let file = edit.truncate(user, &path, length, &by, holders)?;
                pending.get_or_init(|| file);
                Ok(TruncateResponseProto { result: file.is_none() })
            })
        };
        let reply = self.displacing_dead_writer(&request.src, attempt).await?;
        // After a repeated call, it is the sweep that has the block cut.
        if let Some(file) = pending.get().copied().flatten() {
            self.recover_briefly(file, None).await;
        }
        Ok(reply)
    }

    pub(super) async fn renew_lease(
        &self,
        request: RenewLeaseRequestProto,
    ) -> Result<RenewLeaseResponseProto> {
        self.lease(&request.client_name)?;
        self.namenode.read().await?;
        Ok(RenewLeaseResponseProto {})
    }

    pub(super) async fn recover_lease(
        &self,
        request: RecoverLeaseRequestProto,
    ) -> Result<RecoverLeaseResponseProto> {
        let open = || {
            let path = request.src.clone();
            self.write(move |edit, user| -> Result<Chain> {
                edit.tree().open(user, &path, Access::WRITE)
            })
        };
        let mut chain = open().await?;
        if chain.file()?.is_open() {
            let holder = chain.file()?.lease().map(|lease| lease.holder.clone());
            self.recover_briefly(chain.id(), holder).await;
            chain = open().await?;
        }
        Ok(RecoverLeaseResponseProto { result: !chain.file()?.is_open() })
    }
}
