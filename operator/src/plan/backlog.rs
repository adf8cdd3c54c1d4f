//! The size that waiting containers call for in a compute pool.

use std::time::Duration;

use howdah_yarn_wire::{Backlog, NodeStatus, Resources};
use kube::ResourceExt;

use super::Snapshot;
use super::autoscaling::{Resize, Surplus};
use crate::names;
use crate::resources::{Bounds, Compute, DataNodePool, PoolRole};

/// Containers also wait for a moment between any two waves of tasks.
const GROW_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub workers: i32,
    /// The waiting containers that this counts.
    pub waiting: u64,
}

/// One for each of `pools`, if it is an autoscaled compute pool and the ResourceManager can be believed.
///
/// The backlog goes to the pools in their order, each taking what it can run at its largest size.
pub fn demands(pools: &[DataNodePool], snapshot: &Snapshot) -> Vec<Option<Demand>> {
    let backlog = snapshot.informed_fleet().map(|fleet| &fleet.backlog);
    let mut waiting = backlog.map_or(0, |backlog| backlog.containers);
    let demand = |pool: &DataNodePool| {
        let (name, spec) = (pool.name_any(), &pool.spec.data_nodes);
        let bounds =
            spec.autoscaling.as_ref().filter(|_| pool.is_compute())?.bounds(PoolRole::Compute);
        let nodes = snapshot.nodemanagers();
        let nodes = Vec::from_iter(
            nodes.filter_map(|(pod, node)| Some((names::compute_ordinal(pod, &name)?, node))),
        );
        let in_use = workers_in_use(&spec.compute, &nodes).min(pool.desired().into());
        let (each, counted) = match room_for(&spec.compute, backlog?) {
            Some(each) if waiting > 0 => (each, waiting),
            _ => return Some(Demand { workers: saturated(in_use), waiting: 0 }),
        };
        // The rest of its workers are idle or on their way, and will take their share. That includes
        // one that has joined under the name of a drained one, and is about to be opened.
        let is_taken = |(ordinal, node): &&(u32, &NodeStatus)| {
            *ordinal < pool.desired() && (node.containers > 0 || !node.trouble.is_empty())
        };
        let taken = nodes.iter().filter(is_taken).count() as u64;
        let workers = taken.saturating_add(counted.div_ceil(each)).max(in_use);
        let stuck = snapshot.pods.iter().filter(|pod| pod.in_pool(&name) && pod.is_stuck()).count();
        // Where one worker cannot start, more of them would not either.
        let reach = if stuck > 0 { pool.desired() } else { bounds.most.unsigned_abs() };
        let free = u64::from(reach).saturating_sub(taken + stuck as u64);
        let is_one_too_large = fitting(&spec.compute, 1, &backlog?.largest) == 0;
        waiting = waiting.saturating_sub(free.saturating_mul(each)).max(is_one_too_large.into());
        Some(Demand { workers: saturated(workers), waiting: counted })
    };
    pools.iter().map(demand).collect()
}

fn saturated(count: u64) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

/// How many containers fit on one worker, where `count` of them take `total`.
fn fitting(worker: &Compute, count: u64, total: &Resources) -> u64 {
    let fit = |room: u64, taken: u64| room.saturating_mul(count).checked_div(taken);
    let by_memory = fit(worker.memory.mebibytes(), total.memory_mb);
    let by_vcores = fit(worker.vcores.unsigned_abs().into(), total.vcores.into());
    by_memory.unwrap_or(u64::MAX).min(by_vcores.unwrap_or(u64::MAX))
}

/// How many of the waiting containers a new worker would take, unless it is too small for all of them.
fn room_for(worker: &Compute, backlog: &Backlog) -> Option<u64> {
    let Backlog { containers, total, largest } = backlog;
    let are_alike = largest.memory_mb.saturating_mul(*containers) == total.memory_mb
        && u64::from(largest.vcores).saturating_mul(*containers) == u64::from(total.vcores);
    match fitting(worker, *containers, total) {
        0 if are_alike => None,
        // Small ones may hide among the large. One worker at a time finds out.
        0 => Some(*containers),
        each => Some(each),
    }
}

/// The workers that the running containers would fill if they were packed.
fn workers_in_use(worker: &Compute, nodes: &[(u32, &NodeStatus)]) -> u64 {
    let (mut count, mut total) = (0_u64, Resources::default());
    for (_, node) in nodes {
        count += u64::from(node.containers);
        total.memory_mb = total.memory_mb.saturating_add(node.used.memory_mb);
        total.vcores = total.vcores.saturating_add(node.used.vcores);
    }
    count.div_ceil(fitting(worker, count, &total).max(1))
}

/// What the autoscaler remembers of one pool. Losing it only delays a change.
#[derive(Debug, Default)]
pub struct Autoscaler {
    /// Since when the pool has been too small, and the fewest workers that were needed in that time.
    shortage: Option<(Duration, i32)>,
    surplus: Surplus,
}

impl Autoscaler {
    /// `now` is from any fixed moment.
    pub fn resize(
        &mut self,
        bounds: Bounds,
        replicas: i32,
        demand: Option<Demand>,
        now: Duration,
    ) -> Option<Resize> {
        let Self { shortage, surplus } = std::mem::take(self);
        if let Some(resize) = Resize::into_bounds(bounds, replicas) {
            return Some(resize);
        }
        let Demand { workers, waiting } = demand?;
        let needed = bounds.hold(workers);
        if needed > replicas {
            let earlier = shortage.filter(|(_, fewest)| *fewest > replicas);
            let (since, fewest) = earlier.unwrap_or((now, needed));
            if now.saturating_sub(since) >= GROW_AFTER {
                let why = format!("{waiting} containers wait");
                return Some(Resize { replicas: fewest.min(needed), why });
            }
            self.shortage = Some((since, fewest.min(needed)));
            return None;
        }
        let delay = bounds.scale_down_delay;
        let smaller;
        (self.surplus, smaller) = surplus.after(needed, replicas, delay, now);
        let why = format!("no more were needed for {} s", delay.as_secs());
        Some(Resize { replicas: smaller?, why })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, Health, OLD, healthy};

    /// Its workers have 4 GiB and 4 cores.
    fn pool(name: &str, replicas: u32, most: u32) -> DataNodePool {
        let spec =
            json!({"role": "Compute", "replicas": replicas, "autoscaling": {"maxReplicas": most}});
        fixtures::named_pool(name, spec)
    }

    /// Workers of the pool `burst` that run so many containers of 1 GiB, and waiting ones of these sizes.
    fn load(running: &[u32], waiting_mb: &[u64]) -> Snapshot {
        let mut snapshot = healthy();
        snapshot.add_compute("burst", running);
        snapshot.fleet().backlog = fixtures::backlog(waiting_mb);
        snapshot
    }

    fn workers(snapshot: &Snapshot, replicas: u32) -> i32 {
        demands(&[pool("burst", replicas, 50)], snapshot)[0].unwrap().workers
    }

    #[test]
    fn a_pool_needs_its_busy_workers_and_room_for_what_waits() {
        type Case = (&'static str, &'static [u32], &'static [u64], u32, i32);
        let cases: [Case; 9] = [
            ("nothing", &[], &[], 0, 0),
            ("from zero", &[], &[1024; 9], 0, 3),
            ("workers on their way count", &[], &[1024; 9], 3, 3),
            ("so do idle ones", &[4, 0], &[1024; 4], 2, 2),
            ("cores run out first", &[4], &[128; 8], 1, 3),
            ("room that is left over does not", &[], &[2100; 4], 0, 4),
            ("scattered containers are packed", &[1, 1, 1], &[], 3, 1),
            ("no worker could run these", &[], &[8192; 9], 0, 0),
            ("one worker looks for the small among them", &[4, 0], &[65_536, 1024], 2, 2),
        ];
        for (case, running, waiting, replicas, expected) in cases {
            assert_eq!(workers(&load(running, waiting), replicas), expected, "{case}");
        }
    }

    #[test]
    fn a_second_pool_gets_only_what_the_first_cannot_run() {
        let second = |snapshot: &Snapshot, most| {
            demands(&[pool("burst", 1, most), pool("spare", 0, 9)], snapshot)[1].unwrap().workers
        };
        let mut snapshot = load(&[0], &[1024; 12]);
        assert_eq!([second(&snapshot, 3), second(&snapshot, 1)], [0, 2]);
        snapshot.set_pod("burst-compute-0", OLD, Health::Unschedulable);
        assert_eq!([second(&snapshot, 20), second(&snapshot, 1)], [3, 3]);
    }

    #[test]
    fn a_pool_of_small_workers_leaves_large_containers_of_any_mix_to_the_next() {
        let large = json!({
            "role": "Compute",
            "replicas": 0,
            "autoscaling": {"maxReplicas": 9},
            "compute": {"memory": "16Gi"},
        });
        let pools = [pool("burst", 1, 9), fixtures::named_pool("large", large)];
        let second = |waiting| demands(&pools, &load(&[0], waiting))[1].unwrap().workers;
        assert_eq!([second(&[6144, 10_240]), second(&[1024, 4096])], [1, 0]);
    }

    #[test]
    fn a_new_worker_that_has_yet_to_be_opened_counts_as_on_its_way() {
        let mut snapshot = load(&[0], &[1024; 4]);
        snapshot.fleet().nodes.last_mut().unwrap().draining = true;
        assert_eq!(workers(&snapshot, 1), 1);
    }

    #[test]
    fn a_resourcemanager_that_is_away_or_recovering_does_not_look_like_an_idle_cluster() {
        let mut snapshot = load(&[], &[]);
        snapshot.fleet().recovering = true;
        assert_eq!(demands(&[pool("burst", 3, 9)], &snapshot), [None]);
        assert_eq!(sizes(3, &[None; 400]).last(), Some(&3));
    }

    /// The size after each second, for a pool of at most 8 that needs so many workers in each.
    fn sizes(mut replicas: i32, needs: &[Option<i32>]) -> Vec<i32> {
        let policy = pool("burst", 0, 8).spec.data_nodes.autoscaling.unwrap();
        let (mut autoscaler, bounds) = (Autoscaler::default(), policy.bounds(PoolRole::Compute));
        let step = |(second, need): (u64, &Option<i32>)| {
            let demand = need.map(|workers| Demand { workers, waiting: 1 });
            let resize = autoscaler.resize(bounds, replicas, demand, Duration::from_secs(second));
            replicas = resize.map_or(replicas, |resize| resize.replicas);
            replicas
        };
        (0..).zip(needs).map(step).collect()
    }

    #[test]
    fn a_pool_grows_for_a_wait_that_lasts_and_within_its_bounds() {
        assert_eq!(sizes(0, &[5, 0, 9, 3, 20, 20].map(Some)), [0, 0, 0, 3, 3, 8]);
    }

    #[test]
    fn a_pool_keeps_its_size_between_bursts_and_reaches_zero_after_the_last() {
        let burst = [vec![Some(6); 30], vec![Some(0); 290]].concat();
        let mut sizes = sizes(0, &[burst.repeat(5), vec![Some(0); 11]].concat());
        sizes.dedup();
        assert_eq!(sizes, [0, 6, 0]);
    }
}
