//! Runs a compute pool against a model of YARN, with no other NodeManager to fall back on.
//!
//! A job has a master and then its tasks, and needs every node that it has used until it ends. The
//! ResourceManager restarts at random and forgets which nodes drain.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_yarn_wire::{ApplicationId, NodeStatus};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::fixtures::{self, Health, OLD, healthy};
use crate::names;
use crate::plan::backlog::{self, Autoscaler};
use crate::plan::{Action, Snapshot, decide, racks, scaling};
use crate::resources::PoolRole;

const CONTAINERS_EACH: usize = 4;
const MOST_WORKERS: i32 = 6;

#[derive(Debug, Default)]
struct Job {
    tasks_to_start: usize,
    /// The node of its master, and then those of its running tasks.
    running: Vec<u32>,
    used: BTreeSet<u32>,
}

struct Yarn {
    random: StdRng,
    second: u64,
    replicas: i32,
    autoscaler: Option<Autoscaler>,
    /// Each size that the autoscaler chose.
    sizes: Vec<i32>,
    /// Whether the NodeManager of each pod has joined.
    pods: Vec<bool>,
    draining: BTreeSet<u32>,
    jobs: Vec<Job>,
}

fn pod(ordinal: u32) -> String {
    format!("burst-compute-{ordinal}")
}

impl Yarn {
    fn new(seed: u64, autoscaler: Option<Autoscaler>) -> Self {
        let (random, draining) = (StdRng::seed_from_u64(seed), BTreeSet::new());
        let (sizes, pods, jobs) = Default::default();
        Self { random, second: 0, replicas: 0, autoscaler, sizes, pods, draining, jobs }
    }

    fn containers(&self, node: u32) -> usize {
        self.jobs.iter().flat_map(|job| &job.running).filter(|it| **it == node).count()
    }

    fn is_needed(&self, node: u32) -> bool {
        self.jobs.iter().any(|job| job.used.contains(&node))
    }

    fn advance(&mut self) {
        self.second += 1;
        self.pods.iter_mut().for_each(|joined| *joined |= self.random.random_bool(0.3));
        if self.random.random_bool(0.02) {
            self.draining.clear();
        }
        // Jobs run two at a time, so masters never take all of a node.
        for index in 0..self.jobs.len().min(2) {
            if self.jobs[index].running.len() > 1 && self.random.random_bool(0.5) {
                self.jobs[index].running.pop();
            }
            for node in 0..self.pods.len() as u32 {
                let is_open = self.pods[node as usize] && !self.draining.contains(&node);
                while is_open
                    && self.containers(node) < CONTAINERS_EACH
                    && self.jobs[index].tasks_to_start > 0
                {
                    let job = &mut self.jobs[index];
                    job.tasks_to_start -= usize::from(!job.running.is_empty());
                    job.running.push(node);
                    job.used.insert(node);
                }
            }
        }
        self.jobs.retain(|job| job.tasks_to_start > 0 || job.running.len() > 1);
    }

    fn observe(&self) -> Snapshot {
        let mut snapshot = healthy();
        snapshot.add_compute("burst", &vec![0; self.pods.len()]);
        snapshot.fleet().nodes.clear();
        for (node, has_joined) in (0..).zip(&self.pods) {
            if !has_joined {
                snapshot.set_pod(&pod(node), OLD, Health::Unready);
                continue;
            }
            let draining = self.draining.contains(&node);
            snapshot.fleet().nodes.push(NodeStatus {
                draining,
                may_stop: draining && !self.is_needed(node),
                applications: Vec::from_iter(self.is_needed(node).then(ApplicationId::default)),
                ..fixtures::nodemanager(&pod(node), self.containers(node) as u32)
            });
        }
        let asks = |job: &Job| if job.running.is_empty() { 1 } else { job.tasks_to_start };
        snapshot.fleet().backlog = fixtures::backlog(&vec![1024; self.jobs.iter().map(asks).sum()]);
        snapshot
    }

    /// The operator may die after it has resized the StatefulSet.
    fn pass(&mut self) {
        let policy = json!({"maxReplicas": MOST_WORKERS, "scaleDownDelaySeconds": 40});
        let spec = json!({"role": "Compute", "replicas": self.replicas, "autoscaling": policy});
        let (pools, mut snapshot) = ([fixtures::named_pool("burst", spec)], self.observe());
        let sizes = scaling::sizes(&fixtures::cluster(json!({})), &pools, &snapshot);
        let running = racks::total(&sizes[0].running);
        for node in running..self.pods.len() as u32 {
            assert!(!self.is_needed(node), "{} was stopped under {:?}", pod(node), self.jobs);
        }
        self.pods.resize(running as usize, false);
        snapshot.sets.last_mut().unwrap().spec.replicas = running;
        if self.random.random_bool(0.1) {
            return;
        }
        for action in decide(&snapshot, &sizes).actions {
            let Action::SetDraining(is_draining, hosts) = action else { continue };
            for host in hosts {
                let node = names::ordinal(names::pod_of_host(host, "data").unwrap()).unwrap();
                self.draining.retain(|other| *other != node);
                self.draining.extend(is_draining.then_some(node));
            }
        }
        let bounds =
            pools[0].spec.data_nodes.autoscaling.as_ref().unwrap().bounds(PoolRole::Compute);
        let (demand, now) =
            (backlog::demands(&pools, &snapshot)[0], Duration::from_secs(self.second));
        let resize =
            self.autoscaler.as_mut().and_then(|it| it.resize(bounds, self.replicas, demand, now));
        self.replicas = resize.as_ref().map_or(self.replicas, |resize| resize.replicas);
        self.sizes.extend(resize.map(|resize| resize.replicas));
    }

    fn submit(&mut self) {
        self.jobs.push(Job { tasks_to_start: self.random.random_range(8..30), ..Job::default() });
    }

    fn run_until(&mut self, is_done: fn(&Self) -> bool) {
        let ended = (0..600).any(|_| {
            self.advance();
            self.pass();
            is_done(self)
        });
        assert!(ended, "stuck at {:?} with {:?}", self.pods, self.jobs);
    }
}

#[test]
fn a_burst_of_jobs_takes_a_pool_from_zero_up_and_then_down_to_zero() {
    for seed in 0..8 {
        let mut yarn = Yarn::new(seed, Some(Autoscaler::default()));
        (0..3).for_each(|_| yarn.submit());
        yarn.run_until(|yarn| yarn.jobs.is_empty() && yarn.pods.is_empty());
        let peak =
            yarn.sizes.iter().position(|size| Some(size) == yarn.sizes.iter().max()).unwrap();
        let (up, down) = yarn.sizes.split_at(peak);
        let is_one_hump = up.is_sorted() && down.iter().rev().is_sorted();
        assert!(is_one_hump && down[0] > 2 && yarn.replicas == 0, "seed {seed}: {:?}", yarn.sizes);
    }
}

#[test]
fn however_a_pool_is_scaled_no_job_loses_a_node_and_every_job_that_began_ends() {
    for seed in 0..8 {
        let mut yarn = Yarn::new(seed, None);
        for _ in 0..150 {
            match yarn.random.random_range(0..30) {
                0 => yarn.submit(),
                1..4 => yarn.replicas = yarn.random.random_range(0..=MOST_WORKERS),
                _ => {}
            }
            yarn.advance();
            yarn.pass();
        }
        yarn.replicas = 0;
        yarn.run_until(|yarn| yarn.pods.is_empty());
        assert!(yarn.jobs.iter().all(|job| job.running.is_empty()), "seed {seed}");
    }
}
