//! What an application holds, and has held over time.

use std::time::Duration;

use howdah_yarn_wire::{Resources, Usage};

#[derive(Clone, Copy)]
pub struct Meter {
    containers: u32,
    resources: Resources,
    /// When the two sums below were brought up to date.
    since: Duration,
    memory_mb_seconds: f64,
    vcore_seconds: f64,
}

impl Meter {
    /// Counts on from stored sums, with nothing held.
    pub fn resume(stored: Usage) -> Self {
        Self {
            containers: 0,
            resources: Resources::default(),
            since: Duration::ZERO,
            memory_mb_seconds: stored.memory_mb_seconds as f64,
            vcore_seconds: stored.vcore_seconds as f64,
        }
    }

    pub fn add(&mut self, resources: Resources, now: Duration) {
        self.catch_up(now);
        self.containers += 1;
        self.resources += resources;
    }

    pub fn remove(&mut self, resources: Resources, now: Duration) {
        self.catch_up(now);
        self.containers -= 1;
        self.resources -= resources;
    }

    pub fn read(mut self, now: Duration) -> Usage {
        self.catch_up(now);
        Usage {
            containers: self.containers,
            resources: self.resources,
            memory_mb_seconds: self.memory_mb_seconds as u64,
            vcore_seconds: self.vcore_seconds as u64,
        }
    }

    fn catch_up(&mut self, now: Duration) {
        let seconds = now.saturating_sub(self.since).as_secs_f64();
        self.memory_mb_seconds += self.resources.memory_mb as f64 * seconds;
        self.vcore_seconds += f64::from(self.resources.vcores) * seconds;
        self.since = now;
    }
}
