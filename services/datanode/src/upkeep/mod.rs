//! What the node does for its volumes unasked.

mod scrubber;

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub use self::scrubber::{ScrubSettings, verify};
use crate::node::Node;
use crate::store::Volume;
use crate::waiting::{awake_for, on_disk};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A disk that takes this long over one small file has hung. A busy one takes seconds.
const MAX_CHECK_TIME: Duration = Duration::from_mins(5);
const MIN_STOCKTAKING_INTERVAL: Duration = Duration::from_secs(30);

/// Fails when too few volumes are left, and otherwise never returns.
pub async fn run(node: &Arc<Node>) -> anyhow::Result<()> {
    let mut tasks = JoinSet::new();
    for volume in node.store.volumes() {
        let (node, volume) = (node.clone(), volume.clone());
        tasks.spawn(async move {
            tokio::select! {
                biased;
                () = watch(&volume) => node.store.drop_failed(),
                never = take_stock(&node, &volume) => match never {},
                never = scrubber::run(&node, &volume) => match never {},
            }
        });
    }
    for pool in node.store.pools() {
        tasks.spawn(async move {
            while let pool = pool.clone()
                && howdah_host::spawn_blocking(move || pool.resolve_duplicate()).await?
            {
            }
            Ok(())
        });
    }
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}

/// Looks for files that have gone, now and then and whenever one is missed: they seldom go alone.
async fn take_stock(node: &Node, volume: &Volume) -> Infallible {
    let rest = MIN_STOCKTAKING_INTERVAL.min(node.settings.stocktaking_interval);
    let mut pause = node.settings.stocktaking_interval;
    loop {
        _ = timeout(pause, volume.missed_a_file()).await;
        for pool in node.store.pools() {
            let id = volume.id;
            if let Err(error) = on_disk(move || pool.take_stock(id)).await {
                tracing::warn!(volume = ?volume.root, %error, "cannot list the replicas");
            }
        }
        sleep(rest).await;
        pause = node.settings.stocktaking_interval - rest;
    }
}

/// Returns once the volume has failed.
async fn watch(volume: &Arc<Volume>) {
    while volume.works() {
        let is_troubled = timeout(CHECK_INTERVAL, volume.troubled()).await.is_ok();
        let checked = volume.clone();
        let check = on_disk(move || {
            checked.check_presence()?;
            if is_troubled { checked.probe() } else { Ok(()) }
        });
        let verdict = tokio::select! {
            biased;
            verdict = check => verdict,
            () = awake_for(MAX_CHECK_TIME) => Err(io::Error::new(ErrorKind::TimedOut, "the disk has hung")),
        };
        match verdict {
            Err(cause) => volume.fail(&cause),
            // A run of errors must not become a run of probes.
            Ok(()) if is_troubled => sleep(CHECK_INTERVAL).await,
            Ok(()) => {}
        }
    }
}
