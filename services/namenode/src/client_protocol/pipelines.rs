//! Calls by which a writer gets, repairs and ends its blocks.

use std::time::Duration;

use howdah_block_token::Mode;
use howdah_hdfs_wire::proto::*;

use super::convert::{self, node_id, non_negative};
use super::{Context, Encoded};
use crate::blocks::{Fleet, Node, placement};
use crate::error::{Result, error, refuse};
use crate::ids::{Block, InodeId, NodeId};
use crate::namespace::{Edit, Extent, File, Handle, Progress, Tree};

/// A pipeline's reports normally arrive well within this. After it, the block is copied.
const REPORT_PATIENCE: Duration = Duration::from_millis(250);
/// Refusing costs a Java client a long sleep and fails a Go client, so calls wait this long first.
const SAFETY_HOLD: Duration = Duration::from_secs(20);
/// How long after its start a NameNode expects more DataNodes to appear.
const START_UP: Duration = Duration::from_secs(10);

/// What a writer asks of a new pipeline.
#[derive(Clone)]
struct Wishes {
    excluded: Vec<NodeId>,
    /// Host names or IPs, including the writer's own unless it opted out.
    favored: Vec<String>,
    avoided_ip: Option<String>,
}

impl Wishes {
    /// Adds nodes to `pipeline` until it has `size` or there are no more.
    fn fill<'a>(
        &self,
        fleet: &'a Fleet,
        pipeline: &mut Vec<&'a Node>,
        size: usize,
        block_size: u64,
    ) {
        let usable = |node: &&Node| {
            node.is_serving() && node.has_room_for(block_size) && !self.excluded.contains(&node.id)
        };
        let is_avoided = |node: &&Node| self.avoided_ip.as_ref() == Some(&node.location.ip);
        let is_favored = |Node { location, .. }: &Node| {
            self.favored.iter().any(|host| *host == location.ip || *host == location.host_name)
        };
        let (last_resorts, candidates): (Vec<_>, Vec<_>) =
            fleet.nodes().filter(usable).partition(is_avoided);
        for nodes in [candidates, last_resorts] {
            let count = size.saturating_sub(pipeline.len());
            placement::extend(pipeline, count, &nodes, is_favored, &mut rand::rng());
        }
    }

    fn place(&self, fleet: &Fleet, path: &str, file: &File) -> Result<Vec<NodeId>> {
        let mut pipeline = Vec::new();
        self.fill(fleet, &mut pipeline, file.replication.into(), file.block_size);
        if pipeline.is_empty() {
            let count =
                |wanted: &dyn Fn(&Node) -> bool| fleet.nodes().filter(|n| wanted(n)).count();
            let full = count(&|node| node.is_serving() && !node.has_room_for(file.block_size));
            let cause = match full {
                0 => "No other DataNode is reachable and in service.".to_owned(),
                _ => format!(
                    "The disks of {full} are full: they have no room for a block of {} bytes. \
                     Delete files, empty the trash or add DataNodes.",
                    file.block_size
                ),
            };
            refuse!(
                IO,
                "File {path} could only be written to 0 of the 1 minReplication nodes. There are \
                 {} datanode(s) running and {} node(s) are excluded in this operation. {cause}",
                count(&Node::is_reachable),
                self.excluded.len()
            );
        }
        Ok(pipeline.into_iter().map(|node| node.id.clone()).collect())
    }
}

fn ids(nodes: &[DatanodeInfoProto]) -> Vec<NodeId> {
    nodes.iter().map(|node| node_id(&node.id)).collect()
}

impl Context<'_> {
    fn handle(&self, path: &str, holder: &str, file_id: u64) -> Handle {
        let id = Some(InodeId(file_id)).filter(|id| *id != InodeId::NONE);
        Handle { user: self.user.clone(), holder: holder.to_owned(), path: path.to_owned(), id }
    }

    /// For the calls that name only a block.
    fn block_handle(&self, holder: &str) -> Handle {
        self.handle("", holder, InodeId::NONE.0)
    }

    /// Runs `step`, and again once the block that it waits for is safe. `None` if that takes too long.
    async fn when_safe<T, S>(&self, step: S) -> Result<Option<T>>
    where
        T: Send + 'static,
        S: FnOnce(&mut Edit, &Fleet) -> Result<Progress<T>> + Clone + Send + 'static,
    {
        let blocks = &self.namenode.blocks;
        let attempt = || {
            let (step, blocks) = (step.clone(), blocks.clone());
            self.write(move |edit, _| step(edit, &blocks.fleet.read()))
        };
        let (block, replication) = match attempt().await? {
            Progress::Done(result) => return Ok(Some(result)),
            Progress::Unsafe { block, replication } => (block, replication),
        };
        let is_safe = |fleet: &Fleet| fleet.is_safe(block, replication);
        if !blocks.wait_for_block(block.id, REPORT_PATIENCE, is_safe).await {
            blocks.demand(block.id);
            blocks.wait_for_block(block.id, SAFETY_HOLD, is_safe).await;
        }
        Ok(match attempt().await? {
            Progress::Done(result) => Some(result),
            Progress::Unsafe { .. } => None,
        })
    }

    /// Waits briefly for nodes that are about to appear, so that a pipeline is not short of them.
    async fn await_nodes(&self) {
        let blocks = &self.namenode.blocks;
        let has_enough = |fleet: &Fleet| {
            fleet.nodes().any(Node::is_serving) && !placement::awaits_second_rack(fleet.nodes())
        };
        let start_up_left = START_UP.saturating_sub(blocks.uptime());
        blocks.wait_for_nodes(start_up_left, |fleet| !fleet.awaits_reports()).await;
        blocks.wait_for_nodes(START_UP, has_enough).await;
    }

    pub(super) async fn add_block(
        &self,
        request: AddBlockRequestProto,
    ) -> Result<AddBlockResponseProto> {
        let handle = self.handle(&request.src, &request.client_name, request.file_id());
        let previous = request.previous.as_ref().map(convert::block);
        let locator = self.locator().await;
        let own_ip = Some(locator.client_ip.clone());
        let host = |favored: &String| {
            favored.rsplit_once(':').map_or(&**favored, |(host, _)| host).to_owned()
        };
        let wishes = Wishes {
            excluded: ids(&request.exclude_nodes),
            favored: own_ip
                .iter()
                .filter(|_| request.flags.is_empty())
                .cloned()
                .chain(request.favored_nodes.iter().map(host))
                .collect(),
            avoided_ip: own_ip
                .filter(|_| request.flags().any(|f| f == AddBlockFlagProto::NoLocalWrite)),
        };
        self.await_nodes().await;
        let added = self.when_safe(move |edit, fleet| {
            let is_safe = |block, replication| fleet.is_safe(block, replication);
            edit.add_block(&handle, previous, is_safe, |file| {
                wishes.place(fleet, &handle.path, file)
            })
        });
        let Some(chain) = added.await? else {
            refuse!(NOT_REPLICATED_YET, "Not replicated yet: {}", request.src);
        };
        let file = chain.file()?;
        let last = file.last_extent().ok_or_else(|| error!(IO, "{chain} has no block"))?;
        let fleet = self.namenode.blocks.fleet.read();
        let located = locator.pipeline(&fleet, last, file.pipeline().unwrap_or_default());
        Ok(AddBlockResponseProto { block: self.let_write(Mode::Write, located) })
    }

    pub(super) async fn complete(
        &self,
        request: CompleteRequestProto,
    ) -> Result<CompleteResponseProto> {
        let handle = self.handle(&request.src, &request.client_name, request.file_id());
        let last = request.last.as_ref().map(convert::block);
        let closed = self.when_safe(move |edit, fleet| {
            edit.complete(&handle, last, |block, replication| fleet.is_safe(block, replication))
        });
        // Java takes a late "not yet" for a failure, but repeats the call after this refusal.
        if closed.await?.is_none() {
            refuse!(RETRIABLE, "The last block of {} is not on two racks yet", request.src);
        }
        Ok(CompleteResponseProto { result: true })
    }

    pub(super) async fn abandon_block(
        &self,
        request: AbandonBlockRequestProto,
    ) -> Result<AbandonBlockResponseProto> {
        let handle = self.handle(&request.src, &request.holder, request.file_id());
        let block = convert::block(&request.b).id;
        self.write(move |edit, _| edit.abandon_block(&handle, block)).await?;
        Ok(AbandonBlockResponseProto {})
    }

    pub(super) async fn fsync(&self, request: FsyncRequestProto) -> Result<FsyncResponseProto> {
        let handle = self.handle(&request.src, &request.client, request.file_id());
        let length = non_negative(request.last_block_length().cast_unsigned());
        self.write(move |edit, _| edit.note_length(&handle, length)).await?;
        Ok(FsyncResponseProto {})
    }

    /// The nodes that the writer still has, followed by new ones.
    pub(super) async fn get_additional_datanode(
        &self,
        request: GetAdditionalDatanodeRequestProto,
    ) -> Result<GetAdditionalDatanodeResponseProto> {
        let handle = self.handle(&request.src, &request.client_name, request.file_id());
        let block = convert::block(&request.blk);
        let leased = |tree: Tree| match self.user.is_proven {
            true => tree.being_written(&handle, block.id),
            false => tree.leased(&handle),
        };
        let chain = self.read(leased).await?;
        // A writer that is offered no node goes on without, and outdates the replica that it has left.
        self.await_nodes().await;
        let locator = self.locator().await;
        let wishes =
            Wishes { excluded: ids(&request.excludes), favored: Vec::new(), avoided_ip: None };
        let fleet = self.namenode.blocks.fleet.read();
        let mut pipeline: Vec<&Node> =
            ids(&request.existings).iter().filter_map(|id| fleet.find(id)).collect();
        let size = pipeline.len().saturating_add(request.num_additional_nodes as usize);
        let file = chain.file()?;
        wishes.fill(&fleet, &mut pipeline, size, file.block_size);
        let located = locator.at(Extent { offset: file.last_offset, block }, &pipeline);
        Ok(GetAdditionalDatanodeResponseProto { block: self.let_write(Mode::Copy, located) })
    }

    pub(super) async fn update_block_for_pipeline(
        &self,
        request: UpdateBlockForPipelineRequestProto,
    ) -> Result<UpdateBlockForPipelineResponseProto> {
        let (handle, claimed) =
            (self.block_handle(&request.client_name), convert::block(&request.block));
        let stamped = self.write(move |edit, _| {
            let stamp = edit.next_pipeline_stamp(&handle, claimed.id)?;
            Ok((stamp, edit.tree().being_written(&handle, claimed.id)?))
        });
        let ((stamp, chain), locator) = (stamped.await?, self.locator().await);
        let file = chain.file()?;
        // The reply echoes the writer's length and lists no nodes, but the token rests on what is known.
        let extent = |block| Extent { offset: 0, block: Block { stamp, ..block } };
        let known = locator.pipeline(
            &self.namenode.blocks.fleet.read(),
            extent(file.last.unwrap_or(claimed)),
            file.pipeline().unwrap_or_default(),
        );
        let block_token = self.let_write(Mode::Write, known).block_token;
        let block = LocatedBlockProto { block_token, ..locator.at(extent(claimed), &[]) };
        Ok(UpdateBlockForPipelineResponseProto { block })
    }

    pub(super) async fn update_pipeline(
        &self,
        request: UpdatePipelineRequestProto,
    ) -> Result<Encoded> {
        let (blocks, handle) =
            (self.namenode.blocks.clone(), self.block_handle(&request.client_name));
        self.write_once(move |edit, _| {
            let nodes: Vec<NodeId> = request.new_nodes.iter().map(node_id).collect();
            edit.update_pipeline(&handle, convert::block(&request.new_block), nodes.clone())?;
            blocks.note_pipeline(&nodes);
            Ok(UpdatePipelineResponseProto {})
        })
        .await
    }
}
