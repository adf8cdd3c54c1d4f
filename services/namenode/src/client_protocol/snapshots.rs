//! Calls about snapshots.

use std::collections::HashSet;

use bytes::Bytes;
use howdah_hdfs_wire::proto::*;

use super::convert::file_status;
use super::{Context, Encoded};
use crate::error::Result;
use crate::namespace::{Access, Difference, MAX_SNAPSHOTS_OF_A_DIRECTORY, Side};

/// Each page computes the whole diff, so pages are large. This many entries take a few megabytes.
const DIFF_PAGE_ENTRIES: usize = 100_000;

fn bytes(path: &str) -> Bytes {
    Bytes::copy_from_slice(path.as_bytes())
}

impl Context<'_> {
    pub(super) async fn allow_snapshot(
        &self,
        request: AllowSnapshotRequestProto,
    ) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            edit.allow_snapshots(user, &request.snapshot_root)?;
            Ok(AllowSnapshotResponseProto {})
        })
        .await
    }

    pub(super) async fn disallow_snapshot(
        &self,
        request: DisallowSnapshotRequestProto,
    ) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            edit.disallow_snapshots(user, &request.snapshot_root)?;
            Ok(DisallowSnapshotResponseProto {})
        })
        .await
    }

    pub(super) async fn create_snapshot(
        &self,
        request: CreateSnapshotRequestProto,
    ) -> Result<Encoded> {
        let name = request.snapshot_name.filter(|name| !name.is_empty()).unwrap_or_else(|| {
            let now = jiff::Timestamp::from_millisecond(self.namenode.clock.wall_millis() as i64);
            now.unwrap_or_default().strftime("s%Y%m%d-%H%M%S.%3f").to_string()
        });
        self.write_once(move |edit, user| {
            let snapshot_path = edit.create_snapshot(user, &request.snapshot_root, &name)?;
            Ok(CreateSnapshotResponseProto { snapshot_path })
        })
        .await
    }

    pub(super) async fn rename_snapshot(
        &self,
        request: RenameSnapshotRequestProto,
    ) -> Result<Encoded> {
        self.write_once(move |edit, user| {
            let RenameSnapshotRequestProto { snapshot_root, snapshot_old_name, snapshot_new_name } =
                &request;
            edit.rename_snapshot(user, snapshot_root, snapshot_old_name, snapshot_new_name)?;
            Ok(RenameSnapshotResponseProto {})
        })
        .await
    }

    pub(super) async fn delete_snapshot(
        &self,
        request: DeleteSnapshotRequestProto,
    ) -> Result<Encoded> {
        let reply = self.write_once(move |edit, user| {
            edit.delete_snapshot(user, &request.snapshot_root, &request.snapshot_name)?;
            Ok(DeleteSnapshotResponseProto {})
        });
        reply.await.inspect(|_| self.namenode.something_doomed.notify_one())
    }

    pub(super) async fn get_snapshottable_dir_listing(
        &self,
        _: GetSnapshottableDirListingRequestProto,
    ) -> Result<GetSnapshottableDirListingResponseProto> {
        let mut chains =
            self.read_at_length(|tree, _| Ok(tree.snapshottable_directories()?)).await?;
        chains.retain(|chain| self.user.owns(chain.inode()));
        chains.sort_by_cached_key(|chain| (chain.parent_path(), chain.name().to_owned()));
        let listing = chains.iter().map(|chain| SnapshottableDirectoryStatusProto {
            dir_status: file_status(bytes(chain.name()), chain.inode()),
            snapshot_quota: MAX_SNAPSHOTS_OF_A_DIRECTORY,
            snapshot_number: chain.inode().snapshot_count().unwrap_or(0),
            parent_fullpath: bytes(&chain.parent_path()),
        });
        let listing =
            SnapshottableDirectoryListingProto { snapshottable_dir_listing: listing.collect() };
        Ok(GetSnapshottableDirListingResponseProto {
            snapshottable_dir_list: (!chains.is_empty()).then_some(listing),
        })
    }

    pub(super) async fn get_snapshot_listing(
        &self,
        request: GetSnapshotListingRequestProto,
    ) -> Result<GetSnapshotListingResponseProto> {
        let listing = self.read_at_length(move |tree, user| {
            let path = &request.snapshot_root;
            tree.resolve_new(&user.unhindered(), path)?;
            if let Some(chain) = tree.resolve(user, path)?.found() {
                user.check(Access::READ, &chain)?;
            }
            let chain = tree.snapshottable(user, path)?;
            let statuses = tree.snapshots(chain.id(), "")?.map(|snapshot| {
                let snapshot = snapshot?;
                Ok(SnapshotStatusProto {
                    dir_status: file_status(snapshot.name.into(), &snapshot.root),
                    snapshot_id: snapshot.number,
                    parent_fullpath: chain.to_string().into(),
                    is_deleted: false,
                })
            });
            statuses.collect()
        });
        let snapshot_list = Some(SnapshotListingProto { snapshot_listing: listing.await? });
        Ok(GetSnapshotListingResponseProto { snapshot_list })
    }

    async fn diff(&self, path: &str, from: &str, to: &str) -> Result<(Vec<Difference>, bool)> {
        let [path, from, to] = [path, from, to].map(String::from);
        self.read_at_length(move |tree, user| tree.diff(user, &path, &from, &to)).await
    }

    pub(super) async fn get_snapshot_diff_report(
        &self,
        request: GetSnapshotDiffReportRequestProto,
    ) -> Result<GetSnapshotDiffReportResponseProto> {
        let GetSnapshotDiffReportRequestProto { snapshot_root, from_snapshot, to_snapshot } =
            request;
        let (differences, is_forward) =
            self.diff(&snapshot_root, &from_snapshot, &to_snapshot).await?;
        let diff_report_entries = report(&differences, is_forward);
        let diff_report = SnapshotDiffReportProto {
            snapshot_root,
            from_snapshot,
            to_snapshot,
            diff_report_entries,
        };
        Ok(GetSnapshotDiffReportResponseProto { diff_report })
    }

    pub(super) async fn get_snapshot_diff_report_listing(
        &self,
        request: GetSnapshotDiffReportListingRequestProto,
    ) -> Result<GetSnapshotDiffReportListingResponseProto> {
        let (differences, is_from_earlier) =
            self.diff(&request.snapshot_root, &request.from_snapshot, &request.to_snapshot).await?;
        let skipped =
            request.cursor.and_then(|cursor| usize::try_from(cursor.index).ok()).unwrap_or(0);
        let diff_report =
            SnapshotDiffReportListingProto { is_from_earlier, ..page(&differences, skipped) };
        Ok(GetSnapshotDiffReportListingResponseProto { diff_report })
    }
}

fn report(differences: &[Difference], is_forward: bool) -> Vec<SnapshotDiffReportEntryProto> {
    let entry = |label: &str, path: &str, target: Option<&str>| SnapshotDiffReportEntryProto {
        fullpath: bytes(path),
        modification_label: label.into(),
        target_path: target.map(bytes),
    };
    let all_deleted = differences.iter().flat_map(|difference| &difference.deleted);
    let renamed: HashSet<_> =
        all_deleted.filter(|(_, to)| to.is_some()).map(|(side, _)| side.id).collect();
    let (appeared, vanished) = if is_forward { ("+", "-") } else { ("-", "+") };
    let mut entries = Vec::new();
    for Difference { modified, created, deleted } in differences {
        entries.push(entry("M", &modified.path, None));
        let new = created.iter().filter(|side| !renamed.contains(&side.id));
        entries.extend(new.map(|side| entry(appeared, &side.path, None)));
        entries.extend(deleted.iter().map(|(side, renamed_to)| match renamed_to {
            Some(later) if is_forward => entry("R", &side.path, Some(later)),
            Some(later) => entry("R", later, Some(&side.path)),
            None => entry(vanished, &side.path, None),
        }));
    }
    entries
}

/// The client joins the three lists by directory id, and finds renames by file id.
fn page(differences: &[Difference], skipped: usize) -> SnapshotDiffReportListingProto {
    let mut page = SnapshotDiffReportListingProto::default();
    let (wanted, mut position) = (skipped..skipped + DIFF_PAGE_ENTRIES, 0);
    for Difference { modified, created, deleted } in differences {
        let mut add = |list: &mut Vec<_>, side: &Side, is_reference, target: Option<&str>| {
            if wanted.contains(&position) {
                list.push(SnapshotDiffReportListingEntryProto {
                    fullpath: bytes(&side.path),
                    dir_id: modified.id.0,
                    is_reference,
                    target_path: target.map(bytes),
                    file_id: Some(side.id.0),
                });
            }
            position += 1;
        };
        add(&mut page.modified_entries, modified, true, None);
        created.iter().for_each(|side| add(&mut page.created_entries, side, false, None));
        for (side, renamed_to) in deleted {
            add(&mut page.deleted_entries, side, renamed_to.is_some(), renamed_to.as_deref());
        }
    }
    let next = i32::try_from(wanted.end).ok().filter(|_| position > wanted.end);
    page.cursor =
        Some(SnapshotDiffReportCursorProto { start_path: Bytes::new(), index: next.unwrap_or(-1) });
    page
}
