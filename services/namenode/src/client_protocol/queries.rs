//! Calls that read the namespace.

use std::time::Duration;

use bytes::Bytes;
use howdah_hdfs_wire::proto::*;

use super::Context;
use super::convert::{file_status, non_negative, snapshot_list_status};
use super::locate::{Locator, lacks_nodes, located_status, status_lacks_nodes};
use crate::error::{Result, refuse};
use crate::namespace::{Access, Chain, Place, Tree, User};

/// How long a read waits for the first reports, before the client is told to try again.
const REPORT_HOLD: Duration = Duration::from_secs(5);
/// Java's -1.
const NO_QUOTA: u64 = u64::MAX;

impl Context<'_> {
    pub(super) async fn read<T>(&self, query: impl FnOnce(Tree) -> Result<T>) -> Result<T> {
        query(Tree::of(&self.namenode.read().await?.view))
    }

    /// For a query that may take long, which must not hold up the connection's other calls.
    pub(super) async fn read_at_length<T: Send + 'static>(
        &self,
        query: impl FnOnce(Tree, &User) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (state, user) = (self.namenode.read().await?, self.user.clone());
        howdah_host::spawn_blocking(move || query(Tree::of(&state.view), &user)).await?
    }

    /// Right after a start, a block without a location has most likely not been reported yet.
    pub(super) async fn read_located<T>(
        &self,
        query: impl Fn(Tree, &Locator) -> Result<T>,
        is_incomplete: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let (locator, blocks) = (self.locator().await, &self.namenode.blocks);
        let had_all_reports = !blocks.fleet.read().awaits_reports();
        let answer = self.read(|tree| query(tree, &locator)).await?;
        if had_all_reports || !is_incomplete(&answer) {
            return Ok(answer);
        }
        let has_all_reports =
            blocks.wait_for_nodes(REPORT_HOLD, |fleet| !fleet.awaits_reports()).await;
        let answer = self.read(|tree| query(tree, &locator)).await?;
        if !has_all_reports && is_incomplete(&answer) {
            refuse!(RETRIABLE, "The NameNode is waiting for DataNodes to report their blocks");
        }
        Ok(answer)
    }

    async fn status(&self, path: &str) -> Result<Option<HdfsFileStatusProto>> {
        let chain = self.read(|tree| tree.look_up(&self.user, path)).await?;
        Ok(chain.map(|chain| match chain.place {
            Place::SnapshotList => snapshot_list_status(),
            _ => file_status(Bytes::new(), chain.inode()),
        }))
    }

    pub(super) async fn existing(&self, path: &str) -> Result<Chain> {
        self.read(|tree| tree.resolve(&self.user, path)?.require()).await
    }

    pub(super) async fn get_file_info(
        &self,
        request: GetFileInfoRequestProto,
    ) -> Result<GetFileInfoResponseProto> {
        Ok(GetFileInfoResponseProto { fs: self.status(&request.src).await? })
    }

    pub(super) async fn get_file_link_info(
        &self,
        request: GetFileLinkInfoRequestProto,
    ) -> Result<GetFileLinkInfoResponseProto> {
        Ok(GetFileLinkInfoResponseProto { fs: self.status(&request.src).await? })
    }

    pub(super) async fn get_located_file_info(
        &self,
        request: GetLocatedFileInfoRequestProto,
    ) -> Result<GetLocatedFileInfoResponseProto> {
        let query = |tree: Tree, locator: &Locator| {
            let Some(chain) = tree.look_up(&self.user, request.src())? else { return Ok(None) };
            if request.need_block_token() {
                self.user.check(Access::READ, &chain)?;
            }
            let mut status =
                located_status(tree.at(&chain), Bytes::new(), chain.inode(), Some(locator))?;
            if let Some(located) = status.locations.as_mut().filter(|_| request.need_block_token())
            {
                self.let_read(&chain, located);
            }
            Ok(Some(status))
        };
        let fs = self.read_located(query, |status| status.iter().any(status_lacks_nodes)).await?;
        Ok(GetLocatedFileInfoResponseProto { fs })
    }

    pub(super) async fn get_block_locations(
        &self,
        request: GetBlockLocationsRequestProto,
    ) -> Result<GetBlockLocationsResponseProto> {
        let path = &request.src;
        let (Some(offset), Some(length)) =
            (non_negative(request.offset), non_negative(request.length))
        else {
            refuse!(ILLEGAL_ARGUMENT, "Negative offset or length is not supported. File: {path}");
        };
        let query = |tree: Tree, locator: &Locator| {
            let chain = tree.open_to_read(&self.user, path)?;
            self.namenode.note_access(&chain);
            let range = offset..offset + length;
            let mut located = locator.file(tree.at(&chain), chain.id(), chain.file()?, range)?;
            self.let_read(&chain, &mut located);
            Ok(located)
        };
        let locations = Some(self.read_located(query, lacks_nodes).await?);
        Ok(GetBlockLocationsResponseProto { locations })
    }

    /// The inode at `path`, once a directory's whole tree has passed `check`.
    async fn survey(
        &self,
        path: String,
        check: fn(&User, Access, Tree, &Chain) -> Result<()>,
    ) -> Result<Chain> {
        let chain = self.existing(&path).await?;
        if self.user.is_super || !chain.is_directory() {
            return Ok(chain);
        }
        self.read_at_length(move |tree, user| {
            let chain = tree.resolve(user, &path)?.require()?;
            check(user, Access::READ_EXECUTE, tree, &chain).map(|()| chain)
        })
        .await
    }

    pub(super) async fn get_content_summary(
        &self,
        request: GetContentSummaryRequestProto,
    ) -> Result<GetContentSummaryResponseProto> {
        let chain = self.survey(request.path, User::check_each_directory).await?;
        let (totals, usage) = (chain.inode().totals(), quota_usage(&chain));
        let summary = ContentSummaryProto {
            length: totals.bytes,
            file_count: totals.files,
            directory_count: totals.directories,
            quota: usage.quota,
            space_consumed: usage.space_consumed,
            space_quota: usage.space_quota,
            ..ContentSummaryProto::default()
        };
        Ok(GetContentSummaryResponseProto { summary })
    }

    pub(super) async fn get_quota_usage(
        &self,
        request: GetQuotaUsageRequestProto,
    ) -> Result<GetQuotaUsageResponseProto> {
        let chain = self.survey(request.path, User::check_throughout).await?;
        Ok(GetQuotaUsageResponseProto { usage: quota_usage(&chain) })
    }

    pub(super) async fn get_preferred_block_size(
        &self,
        request: GetPreferredBlockSizeRequestProto,
    ) -> Result<GetPreferredBlockSizeResponseProto> {
        let bsize = self.existing(&request.filename).await?.file()?.block_size;
        Ok(GetPreferredBlockSizeResponseProto { bsize })
    }

    pub(super) async fn is_file_closed(
        &self,
        request: IsFileClosedRequestProto,
    ) -> Result<IsFileClosedResponseProto> {
        Ok(IsFileClosedResponseProto {
            result: !self.existing(&request.src).await?.file()?.is_open(),
        })
    }

    pub(super) async fn check_access(
        &self,
        request: CheckAccessRequestProto,
    ) -> Result<CheckAccessResponseProto> {
        let chain = self.existing(&request.path).await?;
        self.user.check(Access::new(request.mode as u8), &chain)?;
        Ok(CheckAccessResponseProto {})
    }
}

fn quota_usage(chain: &Chain) -> QuotaUsageProto {
    let totals = chain.inode().totals();
    let quota = chain.inode().directory().map(|directory| directory.quota).unwrap_or_default();
    // Hadoop's root always has a name quota, which is the largest number there is.
    let no_name_quota = if chain.is_root() { i64::MAX as u64 } else { NO_QUOTA };
    QuotaUsageProto {
        file_and_directory_count: totals.names(),
        quota: quota.names.unwrap_or(no_name_quota),
        space_consumed: totals.stored_bytes,
        space_quota: quota.stored_bytes.unwrap_or(NO_QUOTA),
        type_quota_infos: None,
    }
}
