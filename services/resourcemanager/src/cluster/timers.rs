//! Deadlines, in order of time.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use howdah_yarn_wire::{ApplicationId, ContainerId, NodeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Timer {
    /// Stop waiting for nodes to come back.
    Recovery,
    /// Stop waiting for the master to register, or to exit.
    Master(ApplicationId),
    /// Take back a granted container.
    Unstarted(ContainerId),
    /// Stop waiting for a master that finished under the last ResourceManager to exit.
    Lingering(NodeId, ContainerId),
    /// Stop waiting for nodes to gather the logs of an application that has ended.
    Token(ApplicationId),
}

#[derive(Default)]
pub struct Timers {
    by_time: BTreeSet<(Duration, Timer)>,
    times: HashMap<Timer, Duration>,
}

impl Timers {
    /// Replaces the timer's earlier setting.
    pub fn set(&mut self, timer: Timer, at: Duration) {
        self.cancel(timer.clone());
        self.times.insert(timer.clone(), at);
        self.by_time.insert((at, timer));
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Some(at) = self.times.remove(&timer) {
            self.by_time.remove(&(at, timer));
        }
    }

    pub fn next(&self) -> Option<Duration> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn take_due(&mut self, now: Duration) -> Option<Timer> {
        self.next().filter(|at| *at <= now)?;
        let (_, timer) = self.by_time.pop_first()?;
        self.times.remove(&timer);
        Some(timer)
    }
}
