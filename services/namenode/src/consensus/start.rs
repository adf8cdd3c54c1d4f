//! Opens a voter's folder, and rebuilds it if it is damaged and the other voters can spare it.

use std::sync::Arc;

use anyhow::bail;
use howdah_host::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::folder::{Folder, Opened};
use super::membership::{REMINDER_INTERVAL, SURVEY_INTERVAL};
use super::network::{IDENTIFY_TIMEOUT, Network};
use super::report::Situation;
use crate::codec::is_damage;

/// A damaged voter may have forgotten a vote or an entry, so it can only come back as a new one.
pub async fn open_or_rebuild(folder: &Arc<Folder>, network: &Network) -> anyhow::Result<Opened> {
    let this = folder.clone();
    let damage = match spawn_blocking(move || this.open()).await? {
        Err(error) if is_damage(&error) => error,
        opened => return Ok(opened?),
    };
    if folder.seats == 1 {
        bail!(
            "{damage}. This folder is the only copy of the namespace, and is left as it is. If \
             namespace.redb is sound, `howdah namenode recover` keeps all that can be read. \
             Otherwise move the folder away and bring a backup back with `howdah restore`"
        );
    }
    // Until then these files may be the best there are.
    let mut remind_at = Instant::now();
    while !network
        .survey(folder.seat, IDENTIFY_TIMEOUT)
        .await
        .iter()
        .any(|peer| peer.situation == Situation::Leading)
    {
        if Instant::now() >= remind_at {
            remind_at += REMINDER_INTERVAL;
            tracing::error!(
                %damage,
                "this voter is damaged, and is rebuilt once the others have a leader. If only one \
                 voter is sound, stop it and run `howdah namenode recover` on its folder"
            );
        }
        sleep(SURVEY_INTERVAL).await;
    }
    let kept = folder.damaged_path();
    tracing::warn!(%damage, kept = %kept.display(), "rebuilding this voter from the others");
    let this = folder.clone();
    Ok(spawn_blocking(move || this.set_aside().and_then(|()| this.open())).await??)
}
