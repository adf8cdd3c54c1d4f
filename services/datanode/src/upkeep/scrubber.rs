//! Reads every replica of a volume again and again, to find rot while other copies are sound.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use howdah_host::Throttle;
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::store::{self, BlockId, Error, Place, Pool, Stamp, Verification, Volume, VolumeId};
use crate::waiting::on_disk;

/// What finding and opening a file costs of the rate, so that small ones do not flood a disk.
const SEEK_BYTES: u64 = 128 << 10;
const MAX_PAUSE: Duration = Duration::from_secs(10);
const MAX_SAVE_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScrubSettings {
    /// Every replica is verified within this time.
    pub period: Duration,
    /// For each volume.
    pub max_bytes_per_second: NonZeroU64,
}

impl ScrubSettings {
    /// A new replica waits for the rest of this pass, and then for its turn in the next.
    fn pass_time(self) -> Duration {
        self.period / 2
    }
}

pub async fn run(node: &Node, volume: &Volume) -> Infallible {
    let Some(settings) = node.settings.scrubbing else { return std::future::pending().await };
    let throttle = Throttle::new(settings.max_bytes_per_second);
    let mut rounds = BTreeMap::new();
    loop {
        let mut is_idle = true;
        for pool in node.store.pools() {
            if !rounds.contains_key(&pool.id) {
                rounds.insert(pool.id.clone(), Round::resume(pool, volume.id, settings).await);
            }
        }
        for round in rounds.values_mut() {
            is_idle &= !round.verify_next(&throttle).await;
            round.save_if_due().await;
        }
        if is_idle {
            sleep(MAX_PAUSE.min(settings.period / 20)).await;
        }
    }
}

/// The passes over one pool's replicas on one volume. They are spread evenly over the time
/// allowed: waiting earns credit in proportion to the bytes held, and reading spends it.
struct Round {
    pool: Arc<Pool>,
    volume: VolumeId,
    settings: ScrubSettings,
    place: Place,
    saved_place: Place,
    credited_at: Instant,
    saved_at: Instant,
    is_too_slow: bool,
}

impl Round {
    async fn resume(pool: Arc<Pool>, volume: VolumeId, settings: ScrubSettings) -> Self {
        let loader = pool.clone();
        let place = on_disk(move || loader.load_place(volume)).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the scrubber has lost its place, and begins again");
            Place::default()
        });
        let now = Instant::now();
        Self {
            pool,
            volume,
            settings,
            place,
            saved_place: place,
            credited_at: now,
            saved_at: now,
            is_too_slow: false,
        }
    }

    /// Says whether a replica was due.
    async fn verify_next(&mut self, throttle: &Throttle) -> bool {
        self.earn();
        let Some(block) = self.place.next_due(&self.pool, self.volume) else { return false };
        throttle.admit(SEEK_BYTES).await;
        match verify(&self.pool, block, Some(throttle)).await {
            // The store has logged and announced these.
            Ok(_) | Err(Error::NotFound(_) | Error::Corrupt(_)) => {}
            Err(error) => tracing::warn!(%block, %error, "cannot verify a replica"),
        }
        self.place.advance();
        true
    }

    fn earn(&mut self) {
        let held_bytes = self.pool.used_bytes_on(self.volume);
        let rate = held_bytes as f64 / self.settings.pass_time().as_secs_f64();
        let waited = std::mem::replace(&mut self.credited_at, Instant::now()).elapsed();
        let earned = (rate * waited.as_secs_f64()).ceil() as u64;
        self.place.credit_bytes = self.place.credit_bytes.saturating_add(earned).min(held_bytes);

        let is_too_slow = rate > self.settings.max_bytes_per_second.get() as f64;
        if is_too_slow && !self.is_too_slow {
            tracing::warn!(
                volume = ?self.pool.volume(self.volume).root,
                needed = rate as u64,
                "dfs.block.scanner.volume.bytes.per.second is too low for the scan period"
            );
        }
        self.is_too_slow = is_too_slow;
    }

    async fn save_if_due(&mut self) {
        let interval = MAX_SAVE_INTERVAL.min(self.settings.period / 5);
        if self.saved_at.elapsed() < interval || self.place == self.saved_place {
            return;
        }
        let (pool, volume, place) = (self.pool.clone(), self.volume, self.place);
        match on_disk(move || pool.store_place(volume, place)).await {
            Ok(()) => self.saved_place = place,
            Err(error) => tracing::warn!(%error, "cannot store the scrubber's place"),
        }
        self.saved_at = Instant::now();
    }
}

/// Reads all of a replica, and returns the stamp and length that passed, unless it is unfinished.
pub async fn verify(
    pool: &Arc<Pool>,
    block: BlockId,
    throttle: Option<&Throttle>,
) -> store::Result<Option<(Stamp, u64)>> {
    let pool = pool.clone();
    let mut verification = on_disk(move || pool.begin_verification(block)).await?;
    loop {
        let step = move || verification.step().map(|read| (verification, read));
        let (stepped, read): (Verification, _) = on_disk(step).await?;
        match (read, throttle) {
            (None, _) => return Ok(stepped.version()),
            (Some(bytes), Some(throttle)) => throttle.admit(bytes).await,
            (Some(_), None) => {}
        }
        verification = stepped;
    }
}
