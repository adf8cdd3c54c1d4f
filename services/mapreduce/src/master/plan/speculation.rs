//! Finding stragglers: running tasks that a second attempt, on another host, should finish sooner.

use std::time::Duration;

use super::{Plan, Running, WorkerId};
use crate::ids::Kind;

/// Below this, the time that a container takes to start outweighs what a backup could gain.
const MIN_STRAGGLER_AGE: Duration = Duration::from_secs(1);

/// An attempt that has run this many times as long as the backup that beat it shows a slow host.
const SLOW_HOST_FACTOR: u32 = 2;

/// How long the finished tasks of one kind took.
#[derive(Default)]
pub struct Pace {
    count: u32,
    time: Duration,
    size: u64,
}

impl Pace {
    pub fn note(&mut self, time: Duration, size: Option<u64>) {
        self.count += 1;
        self.time += time;
        self.size = self.size.saturating_add(size.unwrap_or_default());
    }

    /// Zero until a task has finished.
    pub fn mean(&self) -> Duration {
        self.time.checked_div(self.count).unwrap_or_default()
    }

    /// The seconds that a new attempt should take: the mean, and more for more input than the mean.
    fn expected_seconds(&self, size: Option<u64>) -> Option<f64> {
        let share = size.unwrap_or_default() as f64 / self.size.max(1) as f64;
        let by_size = self.time.as_secs_f64() * share;
        (self.count > 0).then(|| by_size.max(self.mean().as_secs_f64()))
    }
}

impl Plan {
    pub(super) fn find_stragglers(&mut self) {
        for kind in Kind::BOTH {
            self.stragglers[kind].clear();
            // First attempts go first, and a reducer cannot be judged while it waits for maps.
            let is_due = self.tasks.waiting(kind).is_empty()
                && (kind == Kind::Map || self.tasks.is_done(Kind::Map));
            if !self.settings.tasks[kind].speculative || !is_due {
                continue;
            }
            let running = self.workers.values().filter_map(|worker| worker.running.as_ref());
            let (alone, paired): (Vec<_>, Vec<_>) = running
                .filter(|running| running.attempt.task.kind == kind)
                .partition(|running| self.tasks.workers(running.attempt.task).len() == 1);
            let allowed = (self.settings.min_backups as usize).max(self.tasks.running(kind) / 10);
            let mut gains: Vec<_> = alone
                .into_iter()
                .filter_map(|running| Some((self.gain(running)?, running.attempt.task)))
                .filter(|&(_, task)| self.tasks.has_attempts_left(task) && self.can_back_up(task))
                .collect();
            gains.sort_by(|left, right| right.0.total_cmp(&left.0));
            gains.truncate(allowed.saturating_sub(paired.len() / 2));
            self.stragglers[kind].extend(gains.into_iter().map(|(_, task)| task.index));
        }
    }

    /// The seconds that a backup should save, if any. Progress can mislead, as when a command has
    /// swallowed its input and chews on it. So an attempt that has stood still for some time is
    /// expected to go on for as long again.
    fn gain(&self, running: &Running) -> Option<f64> {
        let backup = self.pace[running.attempt.task.kind].expected_seconds(running.size)?;
        let seconds_since = |moment| self.now.saturating_sub(moment).as_secs_f64();
        let age = seconds_since(running.working_since);
        let fraction = f64::from(running.fraction).max(0.01);
        let left = (age * (1.0 - fraction) / fraction).max(seconds_since(running.last_advance));
        let is_late = age > (backup * 1.5).max(MIN_STRAGGLER_AGE.as_secs_f64());
        (is_late && left > backup).then_some(left - backup)
    }

    /// The worker's attempt has lost to one that took `winning_time`.
    pub(super) fn note_overtaken(&mut self, id: WorkerId, winning_time: Duration) {
        let worker = &self.workers[&id];
        let since = worker.running.as_ref().map_or(self.now, |running| running.working_since);
        if self.now.saturating_sub(since) > winning_time * SLOW_HOST_FACTOR {
            self.hosts.note_slow(&worker.node.name.host, self.now);
        }
    }
}
