//! The user's trash, and moving things there. A page restores them with WebHDFS's rename.

use std::collections::VecDeque;

use axum::Json;
use axum::extract::Query;
use howdah_hdfs_client::{ErrorKind, FileStatus, FileSystem, Path};
use serde_json::{Value, json};

use super::{Place, Reply, path_in};
use crate::failure::{Failure, Result};
use crate::visitor::Visitor;

/// Files and folders that one listing looks at.
const MAX_ENTRIES: usize = 1000;

pub async fn discard(visitor: Visitor, place: Query<Place>) -> Reply {
    let path = visitor.fs.qualify(&path_in(place)?)?;
    visitor.fs.status(&path).await?;
    if howdah_trash::interval(&visitor.fs, &visitor.conf).await?.is_zero() {
        return Err(Failure::invalid("This cluster has no trash, since fs.trash.interval is 0"));
    }
    let place = howdah_trash::move_to_trash(&visitor.fs, &path).await?;
    let place = place.ok_or_else(|| Failure::invalid("It is in the trash already"))?;
    Ok(Json(json!({"path": place.as_str()})))
}

/// The trash keeps whole paths, and not which part of one was removed. So a folder whose original
/// still exists is taken for the way to something else, and anything else for a removed item.
pub async fn list(visitor: Visitor) -> Reply {
    let (fs, root) = (&visitor.fs, howdah_trash::trash_of(&visitor.fs));
    let (checkpoints, mut is_cut) = first_entries(fs, &root, MAX_ENTRIES).await?;
    let top = Path::new("/")?;
    // `Current` sorts after the dates, so the latest come first.
    let checkpoints = checkpoints.into_iter().rev().filter(FileStatus::is_dir);
    let mut ways = VecDeque::from_iter(checkpoints.map(|folder| (folder.path, top.clone())));
    let (mut items, mut budget) = (Vec::new(), MAX_ENTRIES);
    while let Some((folder, origin)) = ways.pop_front() {
        let (entries, has_more) = first_entries(fs, &folder, budget).await?;
        budget -= entries.len();
        is_cut |= has_more;
        for entry in entries {
            let original = origin.join(entry.path.name());
            if entry.is_dir() && fs.status(&original).await.is_ok_and(|found| found.is_dir()) {
                ways.push_front((entry.path, original));
            } else {
                items.push(item(&entry, &original));
            }
        }
        if budget == 0 {
            is_cut |= !ways.is_empty();
            break;
        }
    }
    let kept = howdah_trash::interval(fs, &visitor.conf).await?;
    Ok(Json(json!({
        "root": root.as_str(),
        "keptMs": kept.as_millis() as u64,
        "items": items,
        "isCut": is_cut,
    })))
}

fn item(entry: &FileStatus, original: &Path) -> Value {
    json!({
        "path": entry.path.as_str(),
        "original": original.as_str(),
        "isFolder": entry.is_dir(),
        "length": entry.len,
        "modifiedMs": entry.modified_ms,
    })
}

/// Also says whether there are more. A folder that the emptier has just taken has none.
async fn first_entries(
    fs: &FileSystem,
    folder: &Path,
    limit: usize,
) -> Result<(Vec<FileStatus>, bool)> {
    let (mut listing, mut entries) = (fs.listing(folder)?, Vec::new());
    while entries.len() <= limit {
        match listing.next_page().await {
            Ok(Some(page)) => entries.extend(page),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => break,
        }
    }
    let has_more = entries.len() > limit;
    entries.truncate(limit);
    Ok((entries, has_more))
}
