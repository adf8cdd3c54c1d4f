//! Keeps the local and log folders under their limit. Kubernetes would do so by evicting the whole pod,
//! and the DataNode in it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use howdah_yarn_wire::from_node::Message;
use howdah_yarn_wire::{ApplicationId, Eviction, exit_status};
use tokio::time::{Instant, sleep};

use crate::metrics::METRICS;
use crate::settings::SCRATCH_LIMIT;
use crate::{Worker, blocking, logs};

/// Measuring walks every file, so it is given at most a fifth of one thread's time.
const REST_PER_WALK: u32 = 4;

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Fits,
    Evict { application: ApplicationId, bytes: u64 },
}

pub async fn keep_limiting_scratch(worker: &Arc<Worker>) -> Infallible {
    let Some(limit_bytes) = worker.settings.space.limit_bytes else {
        return std::future::pending().await;
    };
    loop {
        let (began, measured) = (Instant::now(), worker.clone());
        let verdict = blocking(move || measure_and_judge(&measured, limit_bytes)).await;
        let rest = worker.settings.health.interval.max(began.elapsed() * REST_PER_WALK);
        worker.is_over_scratch.store(verdict != Verdict::Fits, Ordering::Relaxed);
        if let Verdict::Evict { application, bytes } = verdict {
            evict(worker, application, bytes, limit_bytes).await;
        }
        sleep(rest).await;
    }
}

fn measure_and_judge(worker: &Worker, limit_bytes: u64) -> Verdict {
    let (sizes, cached_bytes) =
        (worker.folders.measure_applications(), worker.fetcher.cached_bytes());
    let total = sizes.values().sum::<u64>() + cached_bytes;
    METRICS.scratch_bytes.set(total.try_into().unwrap_or(i64::MAX));
    if total <= limit_bytes {
        return Verdict::Fits;
    }
    let cached_bytes = worker.fetcher.empty_cache();
    let public_bytes =
        |id| worker.applications.get(id).map_or(0, |found| found.files.public_bytes());
    judge(&sizes, cached_bytes, public_bytes, limit_bytes)
}

/// The cache counts once towards the total, and towards the size of each application that holds it.
fn judge(
    sizes: &HashMap<ApplicationId, u64>,
    cached_bytes: u64,
    public_bytes: impl Fn(ApplicationId) -> u64,
    limit_bytes: u64,
) -> Verdict {
    let largest =
        sizes.iter().map(|(&id, own)| (own + public_bytes(id), id)).max_by_key(|&(bytes, _)| bytes);
    match largest {
        Some((bytes, application)) if sizes.values().sum::<u64>() + cached_bytes > limit_bytes => {
            Verdict::Evict { application, bytes }
        }
        _ => Verdict::Fits,
    }
}

async fn evict(worker: &Arc<Worker>, id: ApplicationId, bytes: u64, limit_bytes: u64) {
    let was_present = worker.applications.get(id).is_some();
    let reason = format!(
        "Killed for holding {} MB of files and logs on {}, the most of any application, when that node \
         went over its scratch limit of {} MB ({SCRATCH_LIMIT})",
        bytes.div_ceil(1 << 20),
        worker.settings.node.id.host,
        limit_bytes >> 20,
    );
    if was_present {
        tracing::warn!(application = %id, "{reason}");
        let eviction = Eviction { application: id, reason: reason.clone() };
        worker.ledger.lock().send(Message::Evict(eviction));
    }
    let leaving = worker.dismiss(id, exit_status::OVER_SCRATCH, &reason);
    let files_removed = leaving.map(|application| application.departure.files_removed.clone());
    match files_removed.filter(|removed| was_present || !removed.is_cancelled()) {
        // If its logs are the trouble, and HDFS does not take them, the next round finds it again.
        Some(removed) => removed.cancelled().await,
        None => {
            tracing::warn!(application = %id, "cutting logs short, for want of scratch space");
            let folder = worker.folders.application_logs(id);
            blocking(move || logs::shrink(&folder)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_goes_and_public_files_count_against_those_who_hold_them() {
        let id = |sequence| ApplicationId { cluster_timestamp: 17, sequence };
        let sizes = HashMap::from([(id(1), 50), (id(2), 30)]);
        assert_eq!(judge(&sizes, 20, |_| 20, 100), Verdict::Fits);
        assert_eq!(
            judge(&sizes, 21, |_| 21, 100),
            Verdict::Evict { application: id(1), bytes: 71 }
        );
        let second_holds = |application| if application == id(2) { 40 } else { 0 };
        assert_eq!(
            judge(&sizes, 40, second_holds, 100),
            Verdict::Evict { application: id(2), bytes: 70 }
        );
    }
}
