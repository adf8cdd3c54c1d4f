//! Times the scheduler on a simulated cluster of 5,000 nodes, with a pass after every event.
//!
//! `cargo run --release --example scheduler [SIMULATED_SECONDS [POLICY]]`
//!
//! The time is that of the whole loop on one thread, so it includes making the asks and keeping the
//! simulation's own books. The exit status is 1 if any case falls short of 50,000 allocations a second.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use howdah_config::Configuration;
use howdah_resourcemanager::scheduler::{Policy, Scheduler};
use howdah_yarn_client::wire::{
    ApplicationId, Ask, AttemptId, ContainerId, Grant, Locality, Node, NodeId, Resources,
    Submission,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TARGET_PER_SECOND: f64 = 50_000.0;
const NODES: usize = 5000;
const NODES_PER_RACK: usize = 40;
const NODE: Resources = Resources::new(64 << 10, 16);
/// That many queues under the root, and that many leaves under each.
const FAN_OUT: usize = 10;
const USERS: usize = 50;
const JOBS: usize = 1000;
const MASTER: Resources = Resources::new(1024, 0);
const TASKS: [Resources; 4] = [
    Resources::new(1024, 1),
    Resources::new(2048, 1),
    Resources::new(4096, 1),
    Resources::new(8192, 2),
];
const TASKS_PER_JOB: std::ops::Range<usize> = 100..3000;
/// With about 65,000 containers running, some 50,000 end in each simulated second.
const TASK_MICROS: std::ops::Range<u64> = 300_000..2_300_000;
const REPLICAS: usize = 3;
/// Lets the cluster fill, and the first jobs' tasks fall out of step.
const WARM_UP: Duration = Duration::from_secs(3);

/// Each load, and how many tasks each job wants at once under it. The nodes have 80,000 cores.
const LOADS: [(&str, usize); 2] = [("70% full", 45), ("overloaded", 150)];

struct Job {
    task: Resources,
    unasked: usize,
    unfinished: usize,
}

#[derive(Default)]
struct Counts {
    allocations: u64,
    on_their_host: u64,
    slowest_pass: Duration,
}

struct Simulation {
    scheduler: Scheduler,
    rng: StdRng,
    hosts: Vec<String>,
    width: usize,
    now: Duration,
    serial: u32,
    jobs: HashMap<AttemptId, Job>,
    /// Grants that their masters have yet to act on.
    granted: Vec<Grant>,
    ends: BinaryHeap<Reverse<(Duration, ContainerId)>>,
    counts: Counts,
}

/// Every third leaf limits its users, and every queue has a maximum.
fn settings(class: &str) -> Configuration {
    let mut conf = Configuration::from_iter([("yarn.resourcemanager.scheduler.class", class)]);
    let mut set = |path: &str, key: &str, value: String| {
        conf.set(format!("yarn.scheduler.capacity.{path}.{key}"), value);
    };
    let names = (0..FAN_OUT).map(|index| format!("q{index}")).collect::<Vec<_>>().join(",");
    set("root", "queues", names.clone());
    for parent in 0..FAN_OUT {
        let path = format!("root.q{parent}");
        set(&path, "queues", names.clone());
        set(&path, "weight", (1 + parent % 3).to_string());
        set(&path, "maximum-capacity", "25".into());
        for leaf in (0..FAN_OUT).step_by(3) {
            set(&format!("{path}.q{leaf}"), "minimum-user-limit-percent", "25".into());
        }
    }
    conf
}

impl Simulation {
    fn new(class: &str, width: usize) -> Result<Self> {
        let mut scheduler = Scheduler::new(Policy::from_conf(&settings(class))?, 1);
        let hosts: Vec<_> = (0..NODES).map(|index| format!("worker-{index}.lake")).collect();
        for (index, host) in hosts.iter().enumerate() {
            let id = NodeId { host: host.clone(), port: 8041 };
            let rack = format!("/rack-{}", index / NODES_PER_RACK);
            scheduler.add_node(Node { id, rack, capacity: NODE, ..Node::default() });
        }
        let (now, serial, jobs, granted, ends, counts) = Default::default();
        let rng = StdRng::seed_from_u64(1);
        Ok(Self { scheduler, rng, hosts, width, now, serial, jobs, granted, ends, counts })
    }

    fn pass(&mut self) {
        let started = Instant::now();
        self.granted.extend(self.scheduler.schedule(self.now));
        // Warnings come, but every task ends within the grace period.
        self.scheduler.preempt(self.now);
        self.counts.slowest_pass = self.counts.slowest_pass.max(started.elapsed());
    }

    fn submit(&mut self) {
        self.serial += 1;
        let id = ApplicationId { cluster_timestamp: 1, sequence: self.serial };
        let [parent, leaf] = [(); 2].map(|()| self.rng.random_range(0..FAN_OUT));
        let queue = format!("root.q{parent}.q{leaf}");
        let submission =
            Submission { id, queue, master_resources: MASTER, ..Submission::default() };
        let user = format!("user{}", self.rng.random_range(0..USERS));
        self.scheduler.add_attempt(id.attempt(1), &user, &submission, self.now);
        let (task, count) =
            (TASKS[self.rng.random_range(0..TASKS.len())], self.rng.random_range(TASKS_PER_JOB));
        self.jobs.insert(id.attempt(1), Job { task, unasked: count, unfinished: count });
        self.pass();
    }

    fn ask(&mut self, attempt: AttemptId) -> Result<()> {
        let job = self.jobs.get_mut(&attempt).context("a job outlives its containers")?;
        if job.unasked > 0 {
            job.unasked -= 1;
            self.serial += 1;
            let host = |_| self.hosts[self.rng.random_range(0..NODES)].clone();
            let (id, hosts) = (self.serial.into(), (0..REPLICAS).map(host).collect());
            let ask = Ask { id, resources: job.task, hosts, ..Ask::default() };
            self.scheduler.ask(attempt, ask, self.now)?;
            self.pass();
        }
        Ok(())
    }

    fn start(&mut self, grant: &Grant) -> Result<()> {
        self.counts.allocations += 1;
        self.counts.on_their_host += u64::from(grant.locality() == Locality::Host);
        if grant.container.is_master() {
            return (0..self.width).try_for_each(|_| self.ask(grant.container.attempt));
        }
        let time = Duration::from_micros(self.rng.random_range(TASK_MICROS));
        self.ends.push(Reverse((self.now + time, grant.container)));
        Ok(())
    }

    fn end(&mut self, task: ContainerId) -> Result<()> {
        self.scheduler.release(task);
        self.pass();
        let job = self.jobs.get_mut(&task.attempt).context("a job outlives its containers")?;
        job.unfinished -= 1;
        if job.unfinished > 0 {
            return self.ask(task.attempt);
        }
        self.jobs.remove(&task.attempt);
        self.scheduler.remove_attempt(task.attempt);
        self.scheduler.release(task.attempt.master_container());
        self.submit();
        Ok(())
    }

    fn run_for(&mut self, time: Duration) -> Result<Counts> {
        let end = self.now + time;
        while self.now < end {
            if let Some(grant) = self.granted.pop() {
                self.start(&grant)?;
                continue;
            }
            let wakeup = self.scheduler.next_wakeup(self.now).unwrap_or(end);
            match self.ends.peek().copied().filter(|Reverse((at, _))| *at < wakeup) {
                Some(Reverse((at, task))) => {
                    self.ends.pop();
                    self.now = at;
                    self.end(task)?;
                }
                None => {
                    self.now = wakeup;
                    self.pass();
                }
            }
        }
        Ok(std::mem::take(&mut self.counts))
    }
}

fn main() -> Result<ExitCode> {
    let seconds = std::env::args().nth(1).map_or(Ok(10), |text| text.parse());
    let time =
        Duration::from_secs(seconds.context("usage: scheduler [SIMULATED_SECONDS [POLICY]]")?);
    println!("{NODES} nodes, {} leaf queues, {JOBS} jobs, {time:?} simulated\n", FAN_OUT * FAN_OUT);
    println!(
        "| Policy | Load | Allocations | Per second | On their host | Cores in use | Slowest pass |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut slowest = f64::INFINITY;
    let chosen = std::env::args().nth(2);
    for class in chosen.as_deref().map_or(vec!["fifo", "capacity", "fair"], |class| vec![class]) {
        for (load, width) in LOADS {
            let mut simulation = Simulation::new(class, width)?;
            (0..JOBS).for_each(|_| simulation.submit());
            simulation.run_for(WARM_UP)?;
            let started = Instant::now();
            let Counts { allocations, on_their_host, slowest_pass } = simulation.run_for(time)?;
            let rate = allocations as f64 / started.elapsed().as_secs_f64();
            let local = 100.0 * on_their_host as f64 / allocations as f64;
            let cores = f64::from(simulation.scheduler.queues()[0].used.vcores);
            let busy = 100.0 * cores / f64::from(NODE.vcores) / NODES as f64;
            println!(
                "| {class} | {load} | {allocations} | {rate:.0} | {local:.0}% | {busy:.0}% | {slowest_pass:.1?} |"
            );
            slowest = slowest.min(rate);
        }
    }
    Ok(if slowest >= TARGET_PER_SECOND { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
