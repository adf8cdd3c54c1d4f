//! What is left for the client once every file is in place.

use std::cell::Cell;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use howdah_config::Configuration;
use howdah_trash::{MoveError, move_to_trash};

use crate::preserve::Preserve;
use crate::report;
use crate::spool::{Batch, Spool};
use crate::store::{Kind, Location, Store};
use crate::survey::{Extra, FolderWork};

const CALLS_IN_FLIGHT: usize = 32;

pub async fn delete(
    mut extras: Spool<Extra>,
    stores: &[Store],
    root: &Location,
    conf: &Configuration,
) -> Result<()> {
    let uses_trash = match root.hdfs() {
        Some((fs, _)) => !howdah_trash::interval(fs, conf).await?.is_zero(),
        None => false,
    };
    let deleted = Cell::new(0u64);
    let delete = async |Extra { target, kind, absent }| {
        // A listing is no snapshot, and may miss what is being replaced just then.
        if let Some(spot) = absent
            && spot.look(stores).await?.is_some()
        {
            return Ok(());
        }
        let target = root.store.at(target);
        if discard(&target, &kind, uses_trash)
            .await
            .with_context(|| format!("Unable to delete {target}"))?
        {
            report::info(format!("Deleted {target} - missing at source"));
            deleted.update(|count| count + 1);
        }
        anyhow::Ok(())
    };
    let batches = extras.batches()?;
    extras.items(batches).try_for_each_concurrent(CALLS_IN_FLIGHT, delete).await?;
    let place = if uses_trash { ", to the trash" } else { "" };
    report::info(format!("Deleted {} from target: {root}{place}", deleted.get()));
    Ok(())
}

/// Returns false for the trash itself, which stays.
async fn discard(target: &Location, kind: &Kind, uses_trash: bool) -> Result<bool> {
    let Some((fs, path)) = target.hdfs().filter(|_| uses_trash) else {
        return target.remove(kind).await.map(|()| true);
    };
    match move_to_trash(fs, &path).await {
        Err(MoveError::ContainsTrash(_)) => {
            report::warn(format!("{target} stays, since it holds the trash"));
            Ok(false)
        }
        moved => Ok(moved?.is_some()),
    }
}

/// The deepest come first, since a folder's new mode or owner may lock this user out.
pub async fn preserve_folders(
    folders: &Spool<FolderWork>,
    depths: Vec<(u32, Vec<Batch>)>,
    stores: &[Store],
    store: &Store,
    preserve: Preserve,
) -> Result<()> {
    let done = Cell::new(0u64);
    let preserve_one = async |FolderWork { source, target }| {
        let (from, target) = (source.spot.locate(stores), store.at(target));
        let preserving = async {
            let found = target.stat().await?.context("it is gone")?;
            let mut changes =
                preserve.changes((&from, &source.entry), (&target, &found), false).await?;
            // An object store's folders have no time.
            changes
                .times
                .take_if(|times| times.modified_ms == 0 && matches!(from.store, Store::Objects(_)));
            target.change(changes).await
        };
        preserving
            .await
            .with_context(|| format!("cannot give {target} the attributes of {from}"))?;
        done.update(|count| count + 1);
        anyhow::Ok(())
    };
    let preserving = async {
        for (_, batches) in depths.into_iter().rev() {
            folders.items(batches).try_for_each_concurrent(CALLS_IN_FLIGHT, &preserve_one).await?;
        }
        Ok(())
    };
    report::narrated(preserving, || {
        format!("Preserved {} of {} directories", done.get(), folders.count)
    })
    .await
}
