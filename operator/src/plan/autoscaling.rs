//! The size that a pool's disks call for.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::{Snapshot, Worker, health};
use crate::resources::{Autoscaling, Bounds, PoolRole, Size};

/// A pool shrinks only to a size that its data fills to this share of the target, so that it does not
/// have to grow straight back.
const SHRINK_MARGIN: f64 = 0.8;
/// How many samples cover the time that a pool looks back.
const SAMPLES: u32 = 60;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub used_bytes: u64,
    /// The room on one worker.
    pub worker_bytes: u64,
    pub workers: u32,
    pub racks: u32,
    /// Every volume is counted. Otherwise the pool holds at least this much.
    pub is_whole: bool,
}

impl Usage {
    /// None while none of the pool's DataNodes is known to be live.
    pub fn of(pool: &str, snapshot: &Snapshot) -> Option<Self> {
        let mut workers = snapshot.workers();
        workers.retain(|worker| worker.pool == pool && worker.has_slot);
        let capacities =
            Vec::from_iter(workers.iter().filter_map(|w| Some(w.live()?.capacity_bytes)));
        let room = capacities.iter().copied().fold(0, u64::saturating_add);
        Some(Self {
            used_bytes: workers.iter().map(Worker::unmoved_bytes).fold(0, u64::saturating_add),
            worker_bytes: room.checked_div(capacities.len() as u64).filter(|bytes| *bytes > 0)?,
            workers: capacities.len() as u32,
            racks: BTreeSet::from_iter(workers.iter().map(|worker| &worker.rack)).len() as u32,
            is_whole: health::informed(snapshot).is_ok()
                && workers.iter().all(|worker| worker.live().is_some() || !worker.has_volume()),
        })
    }

    pub fn percent(&self) -> i32 {
        (100.0 * self.used_bytes as f64 / self.worker_bytes as f64 / f64::from(self.workers)) as i32
    }
}

#[derive(Debug, PartialEq)]
pub struct Resize {
    pub replicas: i32,
    pub why: String,
}

impl Resize {
    /// For a pool whose size is outside its bounds.
    pub fn into_bounds(bounds: Bounds, replicas: i32) -> Option<Self> {
        let why = format!("it keeps from {} to {}", bounds.fewest, bounds.most);
        (bounds.hold(replicas) != replicas).then(|| Self { replicas: bounds.hold(replicas), why })
    }
}

/// Since when fewer workers have been enough, and the most that were needed in that time.
#[derive(Debug, Default)]
pub struct Surplus(Option<(Duration, i32)>);

impl Surplus {
    /// Goes on from `self` with one more observation, and gives the size to shrink to once it is time.
    pub fn after(
        self,
        needed: i32,
        replicas: i32,
        delay: Duration,
        now: Duration,
    ) -> (Self, Option<i32>) {
        let (since, most) = self.0.unwrap_or((now, 0));
        match most.max(needed) {
            most if most >= replicas => (Self(None), None),
            most if now.saturating_sub(since) >= delay => (Self(None), Some(most)),
            most => (Self(Some((since, most))), None),
        }
    }
}

/// What the autoscaler remembers of one pool. Losing it only delays a change.
#[derive(Debug, Default)]
pub struct Autoscaler {
    /// When the pool held how many bytes, oldest first.
    samples: VecDeque<(Duration, u64)>,
    surplus: Surplus,
}

impl Autoscaler {
    /// `now` is from any fixed moment.
    pub fn resize(
        &mut self,
        policy: &Autoscaling,
        replicas: i32,
        usage: Option<Usage>,
        now: Duration,
    ) -> Option<Resize> {
        let bounds = policy.bounds(PoolRole::Storage);
        let surplus = std::mem::take(&mut self.surplus);
        if let Some(resize) = Resize::into_bounds(bounds, replicas) {
            return Some(resize);
        }
        let usage = usage?;
        let gain = self.gain(policy.look_ahead(), usage, now);
        let needed = |margin: f64| {
            let share = margin * f64::from(policy.target_disk_percent) / 100.0;
            let workers =
                (usage.used_bytes as f64 + gain as f64) / (usage.worker_bytes as f64 * share);
            // Each rack holds a copy of most blocks, so the smallest rack decides how much fits.
            let racks = f64::from(usage.racks.max(1));
            bounds.hold(((workers / racks).ceil() * racks) as i32)
        };
        let resize = |replicas| {
            let (used, gain) = (Size::display(usage.used_bytes), Size::display(gain));
            Some(Resize { replicas, why: format!("it holds {used} and expects {gain} more") })
        };
        if needed(1.0) > replicas {
            return resize(needed(1.0));
        }
        if !usage.is_whole {
            return None;
        }
        let smaller;
        (self.surplus, smaller) =
            surplus.after(needed(SHRINK_MARGIN), replicas, bounds.scale_down_delay, now);
        resize(smaller?)
    }

    /// How much the pool has grown within `window`.
    fn gain(&mut self, window: Duration, usage: Usage, now: Duration) -> u64 {
        self.samples.retain(|(at, _)| now.saturating_sub(*at) < window);
        let gain =
            self.samples.front().map_or(0, |(_, then)| usage.used_bytes.saturating_sub(*then));
        // A sample that lacks a DataNode would make its return look like growth.
        let is_due =
            self.samples.back().is_none_or(|(at, _)| now.saturating_sub(*at) >= window / SAMPLES);
        if usage.is_whole && is_due {
            self.samples.push_back((now, usage.used_bytes));
        }
        gain
    }
}

#[cfg(test)]
mod tests {
    use howdah_control::admin::Duty;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;
    use crate::fixtures::{healthy, parse};

    /// A pool on three racks whose workers hold 1,000 bytes each, with the default policy.
    struct Pool {
        autoscaler: Autoscaler,
        policy: Autoscaling,
        replicas: i32,
        minute: u64,
        is_whole: bool,
    }

    impl Pool {
        fn new(replicas: i32) -> Self {
            let policy = parse(json!({"maxReplicas": 30}));
            Self { autoscaler: Autoscaler::default(), policy, replicas, minute: 0, is_whole: true }
        }

        /// Its size after holding `used_bytes` for so many minutes.
        fn hold(&mut self, used_bytes: u64, minutes: u64) -> i32 {
            for _ in 0..minutes {
                let (workers, is_whole) = (self.replicas as u32, self.is_whole);
                let usage = Usage { used_bytes, worker_bytes: 1_000, workers, racks: 3, is_whole };
                let now = Duration::from_secs(self.minute * 60);
                let resize = self.autoscaler.resize(&self.policy, self.replicas, Some(usage), now);
                self.replicas = resize.map_or(self.replicas, |resize| resize.replicas);
                self.minute += 1;
            }
            self.replicas
        }
    }

    #[test]
    fn a_pool_grows_past_the_target_by_whole_racks_and_within_its_bounds() {
        let size = |replicas, used| Pool::new(replicas).hold(used, 1);
        assert_eq!(
            [size(3, 2_099), size(3, 2_101), size(3, 4_300), size(3, 90_000)],
            [3, 6, 9, 30]
        );
        assert_eq!([size(1, 0), size(40, 0)], [3, 30]);
    }

    #[test]
    fn a_steady_fill_never_passes_the_target_though_new_workers_take_eight_minutes() {
        let (mut pool, mut sizes) = (Pool::new(3), vec![3; 8]);
        for minute in 0..150 {
            sizes.push(pool.hold(minute * 100, 1));
            assert!(minute * 100 <= sizes[minute as usize] as u64 * 700, "minute {minute}");
        }
        assert!(pool.replicas <= 24);
    }

    #[test]
    fn a_pool_shrinks_after_the_delay_to_the_most_that_it_needed_in_that_time() {
        let mut pool = Pool::new(12);
        assert_eq!(pool.hold(3_000, 5), 12);
        assert_eq!(pool.hold(0, 25), 12);
        assert_eq!(pool.hold(0, 1), 6);
        assert_eq!(pool.hold(0, 30), 6);
        assert_eq!(pool.hold(0, 1), 3);
    }

    #[test]
    fn an_absent_datanode_looks_neither_like_deleted_data_nor_like_growth() {
        let mut pool = Pool::new(6);
        pool.hold(4_000, 1);
        pool.is_whole = false;
        assert_eq!(pool.hold(100, 100), 6);
        pool.is_whole = true;
        assert_eq!(pool.hold(4_000, 5), 6);
    }

    #[test]
    fn use_that_wavers_around_any_level_never_makes_a_pool_shrink_and_grow_again() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..200 {
            let (mut pool, level) =
                (Pool::new(random.random_range(3..30)), random.random_range(100..20_000));
            let mut has_shrunk = false;
            for _ in 0..300 {
                let before = pool.replicas;
                let after = pool.hold(level + random.random_range(0..level / 10), 1);
                assert!(!(has_shrunk && after > before), "level {level}");
                has_shrunk |= after < before;
            }
            assert!(pool.autoscaler.samples.len() <= SAMPLES as usize + 1);
        }
    }

    #[test]
    fn blocks_that_a_drain_has_copied_count_once() {
        let mut snapshot = healthy();
        let datanode = &mut snapshot.reply(0).datanodes[0];
        (datanode.replicas, datanode.blocks_to_move) = (8, 4);
        datanode.set_duty(Duty::Decommission);
        let usage = Usage::of("lake", &snapshot).unwrap();
        assert_eq!((usage.used_bytes, usage.racks, usage.is_whole), (5 << 29, 3, true));
    }
}
