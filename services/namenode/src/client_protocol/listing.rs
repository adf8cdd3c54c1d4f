//! Calls that list directories and open files.

use std::{io, iter, mem};

use howdah_hdfs_wire::proto::*;
use prost::Message;

use super::Context;
use super::locate::{Locator, located_status, status_lacks_nodes};
use crate::codec::{decode, encode};
use crate::error::{Result, error, refuse};
use crate::ids::InodeId;
use crate::namespace::{Access, Inode, Place, SNAPSHOT_LIST, Tree};

const MAX_BATCHED_PATHS: usize = 100;
const OPEN_FILES_PAGE: usize = 1000;

/// Lends `take` the status of each entry until the budget is spent. Returns how many of `total` remain,
/// which is exact for a first page and an upper bound after it: counting would take a scan.
fn fill(
    (tree, locator): (Tree, Option<&Locator>),
    mut entries: impl Iterator<Item = io::Result<(String, Inode)>>,
    mut total: u64,
    budget: &mut usize,
    mut take: impl FnMut(&mut HdfsFileStatusProto),
) -> Result<u32> {
    while *budget > 0
        && let Some((name, mut inode)) = entries.next().transpose()?
    {
        // Moved across, since the status would otherwise copy them.
        let owners = (mem::take(&mut inode.owner), mem::take(&mut inode.group));
        let mut status = located_status(tree, name.into(), &inode, locator)?;
        (status.owner, status.group) = owners;
        let blocks = status.locations.as_ref().map_or(0, |locations| locations.blocks.len());
        *budget = budget.saturating_sub(blocks.max(1));
        total = total.saturating_sub(1);
        take(&mut status);
    }
    Ok(entries.next().map_or(0, |_| total.clamp(1, i32::MAX as u64) as u32))
}

/// [`GetListingResponseProto`] with the listing already encoded. Encoding each status as it is made
/// spares a page of large structs, and measuring each again for every message around it.
#[derive(Message)]
pub(super) struct EncodedListingResponse {
    #[prost(bytes = "vec", optional, tag = "1")]
    dir_list: Option<Vec<u8>>,
}

/// The field `partialListing` of [`DirectoryListingProto`].
const STATUS_FIELD: u32 = 1;

fn name_in(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|_| error!(ILLEGAL_ARGUMENT, "The name to start after is not UTF-8"))
}

impl Context<'_> {
    /// Returns how many entries remain, or `None` if there is no such path.
    fn page(
        &self,
        tree: Tree,
        (path, after): (&str, &str),
        locator: Option<&Locator>,
        budget: &mut usize,
        take: impl FnMut(&mut HdfsFileStatusProto),
    ) -> Result<Option<u32>> {
        let resolved = tree.resolve(&self.user, path)?;
        if resolved.missing == [SNAPSHOT_LIST] {
            tree.snapshottable(&self.user, resolved.parent_path())?;
        }
        let Some(chain) = resolved.found() else { return Ok(None) };
        let tree = tree.at(&chain);
        let Some(directory) = chain.inode().directory() else {
            let only = iter::once(Ok((String::new(), chain.inode().clone())));
            return fill((tree, locator), only, 1, budget, take).map(Some);
        };
        self.user.check(Access::READ_EXECUTE, &chain)?;
        if chain.place == Place::SnapshotList {
            let snapshots = tree.snapshots(chain.id(), after)?;
            let roots = snapshots.map(|found| found.map(|snapshot| (snapshot.name, snapshot.root)));
            let total = directory.snapshots.unwrap_or(0).into();
            return fill((tree, None), roots, total, budget, take).map(Some);
        }
        let children = tree.children(chain.id(), after)?;
        let entries = children.map(|found| found.map(|child| (child.name, child.inode)));
        fill((tree, locator), entries, directory.children, budget, take).map(Some)
    }

    pub(super) async fn get_listing(
        &self,
        request: GetListingRequestProto,
    ) -> Result<EncodedListingResponse> {
        let start = (&*request.src, name_in(&request.start_after)?);
        let query = |tree: Tree, locator: &Locator| {
            let mut budget = self.namenode.settings.listing_page;
            let (mut encoded, mut lacks_nodes) = (Vec::with_capacity(8 << 10), false);
            let locator = request.need_location.then_some(locator);
            let remaining = self.page(tree, start, locator, &mut budget, |status| {
                lacks_nodes |= status_lacks_nodes(status);
                prost::encoding::message::encode(STATUS_FIELD, status, &mut encoded);
            })?;
            let dir_list = remaining.map(|remaining_entries| {
                encoded.extend(
                    DirectoryListingProto { remaining_entries, ..Default::default() }
                        .encode_to_vec(),
                );
                encoded
            });
            Ok((EncodedListingResponse { dir_list }, lacks_nodes))
        };
        Ok(self.read_located(query, |(_, lacks_nodes)| *lacks_nodes).await?.0)
    }

    pub(super) async fn get_batched_listing(
        &self,
        request: GetBatchedListingRequestProto,
    ) -> Result<GetBatchedListingResponseProto> {
        let count = request.paths.len();
        if count > MAX_BATCHED_PATHS {
            refuse!(ILLEGAL_ARGUMENT, "Too many source paths ({count} > {MAX_BATCHED_PATHS})");
        }
        // The client only hands this back: the index of a path, and the last name listed in it.
        let start: (usize, String) = match request.start_after.is_empty() {
            true => Default::default(),
            false => decode(&request.start_after)
                .map_err(|_| error!(ILLEGAL_ARGUMENT, "Invalid startAfter"))?,
        };
        let query = |tree: Tree, locator: &Locator| {
            self.batch(tree, &request.paths, &start, request.need_location.then_some(locator))
        };
        let is_incomplete = |batch: &GetBatchedListingResponseProto| {
            batch
                .listings
                .iter()
                .flat_map(|listing| &listing.partial_listing)
                .any(status_lacks_nodes)
        };
        self.read_located(query, is_incomplete).await
    }

    fn batch(
        &self,
        tree: Tree,
        paths: &[String],
        (first, after): &(usize, String),
        locator: Option<&Locator>,
    ) -> Result<GetBatchedListingResponseProto> {
        let mut budget = self.namenode.settings.listing_page;
        let (mut listings, mut resume) = (Vec::new(), None);
        for (index, path) in paths.iter().enumerate().skip(*first) {
            if budget == 0 {
                resume = Some(encode(&(index, "")));
                break;
            }
            let after = if index == *first { after } else { "" };
            let mut partial_listing = Vec::new();
            let page = self.page(tree, (path, after), locator, &mut budget, |status| {
                partial_listing.push(mem::take(status))
            });
            let page = page.and_then(|page| {
                page.ok_or_else(|| error!(FILE_NOT_FOUND, "Path {path} does not exist"))
            });
            let exception = page.as_ref().err().map(|error| RemoteExceptionProto {
                class_name: error.class.into(),
                message: Some(error.message.clone()),
            });

            if let Some(last) =
                partial_listing.last().filter(|_| page.is_ok_and(|remaining| remaining > 0))
            {
                resume = Some(encode(&(index, name_in(&last.path)?)));
            }
            listings.push(BatchedDirectoryListingProto {
                partial_listing,
                parent_idx: index as u32,
                exception,
            });
            if resume.is_some() {
                break;
            }
        }
        Ok(GetBatchedListingResponseProto {
            listings,
            has_more: resume.is_some(),
            start_after: resume.unwrap_or_default(),
        })
    }

    pub(super) async fn list_open_files(
        &self,
        request: ListOpenFilesRequestProto,
    ) -> Result<ListOpenFilesResponseProto> {
        self.check_admin()?;
        let blocks = self.namenode.blocks.clone();
        self.read_at_length(move |tree, _| {
            let wants_all = request.types.is_empty()
                || request.types().any(|kind| kind == OpenFilesTypeProto::AllOpenFiles);
            let mut entries = Vec::new();
            let from = InodeId(request.id.max(0).cast_unsigned() + 1);
            for chain in tree.open_files(from)? {
                let chain = chain?;
                let holds_up_a_node = |nodes| blocks.fleet.read().has_leaving(nodes);
                if !wants_all && !chain.file()?.pipeline().is_some_and(holds_up_a_node) {
                    continue;
                }
                let (path, lease) = (chain.to_string(), chain.file()?.lease());
                if !std::path::Path::new(&path).starts_with(request.path()) {
                    continue;
                }
                if entries.len() == OPEN_FILES_PAGE {
                    return Ok(ListOpenFilesResponseProto {
                        entries,
                        has_more: true,
                        types: request.types,
                    });
                }
                entries.push(OpenFilesBatchResponseProto {
                    id: chain.id().0.cast_signed(),
                    path,
                    client_name: lease.map_or("HDFS_NameNode", |lease| &lease.holder).into(),
                    client_machine: lease.map(|lease| lease.machine.clone()).unwrap_or_default(),
                });
            }
            Ok(ListOpenFilesResponseProto { entries, has_more: false, types: request.types })
        })
        .await
    }
}
