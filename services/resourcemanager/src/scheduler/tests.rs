//! `placement`, `queues` and `settings` hold examples. `properties` holds what must be true of any
//! cluster, tried on the `world`, and `chaos` tries every call in any order.

mod chaos;
mod placement;
mod properties;
mod queues;
mod settings;
mod world;

use std::time::Duration;

use howdah_config::Configuration;
use howdah_yarn_wire::{ApplicationId, Ask, AttemptId, Grant, Node, NodeId, Resources, Submission};

use super::{Policy, Preemption, Scheduler};

const POLICIES: [&str; 3] = ["fifo", "capacity", "fair"];
const MASTER: Resources = Resources::new(256, 0);
const TASK: Resources = Resources::new(1024, 1);
const SECOND: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(15);

/// From `key=value` words, where `class` and keys that start with `root.` are short for Hadoop's.
fn conf(settings: &str) -> Configuration {
    let setting = |word: &str| match word.split_once('=').unwrap() {
        ("class", value) => ("yarn.resourcemanager.scheduler.class".to_owned(), value.to_owned()),
        (key, value) if key.starts_with("root.") => {
            (format!("yarn.scheduler.capacity.{key}"), value.to_owned())
        }
        (key, value) => (key.to_owned(), value.to_owned()),
    };
    settings.split_whitespace().map(setting).collect()
}

fn scheduler(settings: &str) -> Scheduler {
    Scheduler::new(Policy::from_conf(&conf(settings)).unwrap(), 0)
}

/// In the rack that its first letter names.
fn node(host: &str, capacity: Resources) -> Node {
    let id = NodeId { host: host.into(), port: 8041 };
    Node { id, rack: format!("/{}", &host[..1]), capacity, ..Node::default() }
}

/// Room for that many tasks, and a few masters.
fn slots(count: u32) -> Resources {
    Resources::new(u64::from(count) * TASK.memory_mb + 3 * MASTER.memory_mb, count)
}

fn submission(sequence: u32, queue: &str, master_resources: Resources) -> Submission {
    let id = ApplicationId { cluster_timestamp: 17, sequence };
    Submission { id, queue: queue.into(), master_resources, ..Submission::default() }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

/// A scheduler with a clock, for tests that play each step.
struct Bench {
    scheduler: Scheduler,
    now: Duration,
    serial: u32,
}

impl Bench {
    fn new(settings: &str, hosts: &[&str], capacity: Resources) -> Self {
        let mut scheduler = scheduler(settings);
        hosts.iter().for_each(|host| assert!(scheduler.add_node(node(host, capacity))));
        Self { scheduler, now: Duration::ZERO, serial: 0 }
    }

    fn submit(&mut self, queue: &str, user: &str, master: Resources) -> AttemptId {
        self.serial += 1;
        let submission = submission(self.serial, queue, master);
        self.scheduler.add_attempt(submission.id.attempt(1), user, &submission, self.now);
        submission.id.attempt(1)
    }

    /// An attempt whose master runs.
    fn start(&mut self, queue: &str, user: &str) -> AttemptId {
        let attempt = self.submit(queue, user, MASTER);
        assert_eq!(self.pass()[0].container, attempt.master_container());
        attempt
    }

    fn ask(&mut self, attempt: AttemptId, ask: Ask) {
        self.scheduler.ask(attempt, ask, self.now).unwrap();
    }

    fn ask_for(&mut self, attempt: AttemptId, count: usize, resources: Resources) {
        for _ in 0..count {
            self.serial += 1;
            self.ask(attempt, Ask { id: self.serial.into(), resources, ..Ask::default() });
        }
    }

    fn pass(&mut self) -> Vec<Grant> {
        self.scheduler.schedule(self.now)
    }

    fn wait(&mut self, time: Duration) -> Vec<Grant> {
        self.now += time;
        self.pass()
    }

    /// What is pre-empted after a pass now and another after `time`, neither of which grants anything.
    #[track_caller]
    fn preempted_after(&mut self, time: Duration) -> Vec<Preemption> {
        assert_eq!([self.pass(), self.wait(time)].concat(), []);
        self.scheduler.preempt(self.now)
    }
}

/// How many of the grants went to each attempt.
fn counts<const N: usize>(grants: &[Grant], attempts: [AttemptId; N]) -> [usize; N] {
    attempts.map(|attempt| grants.iter().filter(|grant| grant.container.attempt == attempt).count())
}
