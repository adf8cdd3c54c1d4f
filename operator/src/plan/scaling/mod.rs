//! How many workers each pool runs, and how a worker leaves without taking a block along.
//!
//! A StatefulSet sheds only its last pod. So a worker beyond its rack's target is decommissioned, then
//! stopped, and its claim is deleted only if nothing is missing without it; otherwise it starts again.
//! Any other worker is retired in place: an extra one joins, it is decommissioned and given an empty
//! volume, and the pool is then one too large and shrinks as usual.

mod compute;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_control::admin::{DataNodeStatus, Duty};
use kube::ResourceExt;

use super::health::{self, Check};
use super::racks::{self, Layout};
use super::{Action, Cause, Snapshot, Worker, orphans, tasks};
use crate::names::{Rack, annotation};
use crate::resources::{DataNodePool, HadoopCluster, Size};

/// How full a drain may expect to leave the other disks. The limit rises once it has begun, so that a
/// little new data does not undo it.
const FULLEST_TO_BEGIN_PERCENT: u128 = 85;
const FULLEST_TO_GO_ON_PERCENT: u128 = 95;

#[derive(Debug)]
pub struct PoolSize {
    pub pool: String,
    /// Its workers are NodeManagers alone, and its layouts have only the unnamed rack.
    pub is_compute: bool,
    /// How long a worker's jobs get to finish, where that is limited.
    pub patience: Duration,
    pub desired: u32,
    /// Where the pool is heading. It has a place for each worker that is retired in place.
    pub target: Layout,
    /// What its StatefulSets are to run now.
    pub running: Layout,
    /// Why the target is more than was asked for.
    pub held: Option<String>,
    pub drains: Vec<Drain>,
}

/// A worker that is to stop, and to give up its volume if it has one.
#[derive(Debug)]
pub struct Drain {
    pub pod: String,
    /// Whether it is to be decommissioning by now.
    pub has_begun: bool,
    pub blocks_to_move: u64,
    /// What keeps it from its next step.
    pub wait: Option<String>,
}

impl PoolSize {
    fn new(pool: &DataNodePool, target: Layout) -> Self {
        Self {
            pool: pool.name_any(),
            is_compute: pool.is_compute(),
            patience: pool.spec.data_nodes.compute.patience(),
            desired: pool.desired(),
            target,
            running: Layout::new(),
            held: None,
            drains: Vec::new(),
        }
    }

    /// The names of the pods with a DataNode that are to run.
    pub fn datanodes(&self) -> impl Iterator<Item = String> {
        self.running.iter().filter(|_| !self.is_compute).flat_map(|(rack, &replicas)| {
            let set = rack.stateful_set(&self.pool);
            (0..replicas).map(move |ordinal| format!("{set}-{ordinal}"))
        })
    }

    fn keeps(&self, worker: &Worker) -> bool {
        worker.ordinal < count(&self.target, &worker.rack) && !worker.is_retiring()
    }
}

impl Drain {
    pub fn message(&self) -> String {
        match &self.wait {
            Some(cause) => format!("{} waits because {cause}", self.pod),
            None => format!("{} has been drained", self.pod),
        }
    }
}

pub fn drains(sizes: &[PoolSize]) -> impl Iterator<Item = &Drain> {
    sizes.iter().flat_map(|size| &size.drains)
}

fn count(layout: &Layout, rack: &Rack) -> u32 {
    layout.get(rack).copied().unwrap_or(0)
}

fn make_room(layout: &mut Layout, worker: &Worker) {
    let replicas = layout.entry(worker.rack.clone()).or_default();
    *replicas = worker.ordinal.saturating_add(1).max(*replicas);
}

/// Whether a worker could be placed or a volume be lost, which takes the nodes. They are costly to list.
pub fn needs_nodes(pools: &[DataNodePool], snapshot: &Snapshot) -> bool {
    let lacks_volumes = |pool: &DataNodePool| {
        racks::total(&racks::holding_data(&pool.name_any(), &snapshot.claims)) < pool.desired()
    };
    // A worker with no volume may be waiting on a rack that has no node for it.
    let is_unplaced = |it: &Worker| it.is_retiring() || (it.has_slot && !it.has_volume());
    !snapshot.volumes.is_empty()
        || pools.iter().filter(|pool| !pool.is_compute()).any(lacks_volumes)
        || snapshot.workers().iter().any(is_unplaced)
}

/// One for each of `pools`, in their order.
pub fn sizes(
    cluster: &HadoopCluster,
    pools: &[DataNodePool],
    snapshot: &Snapshot,
) -> Vec<PoolSize> {
    let (compute, storage): (Vec<_>, Vec<_>) = pools.iter().partition(|pool| pool.is_compute());
    let mut sizes = storage_sizes(cluster, &storage, snapshot);
    sizes.extend(compute::sizes(&compute, snapshot));
    sizes.sort_by_cached_key(|size| pools.iter().position(|pool| pool.name_any() == size.pool));
    sizes
}

fn storage_sizes(
    cluster: &HadoopCluster,
    pools: &[&DataNodePool],
    snapshot: &Snapshot,
) -> Vec<PoolSize> {
    let mut workers = snapshot.workers();
    workers.retain(|worker| pools.iter().any(|pool| pool.name_any() == worker.pool));
    // Only a drain takes a worker out of a StatefulSet. With no set, the pool was applied again or the
    // set is being made again for larger claims, and each volume has its place in the next one.
    for worker in workers.iter_mut().filter(|it| !snapshot.has_set(it.pool, &it.rack)) {
        let is_kept = worker.claim.is_some_and(|claim| !claim.is_terminating());
        worker.has_slot = is_kept || worker.pod.is_some();
    }
    let replication = cluster.spec.replication();

    // Each pool counts on the others as they are, and then as they have been decided.
    let mut sizes = Vec::from_iter(pools.iter().map(|pool| as_it_is(pool, &workers)));
    for (index, pool) in pools.iter().enumerate() {
        let spec = &pool.spec.data_nodes;
        let usable = racks::usable(&snapshot.nodes, &cluster.spec.rack_label, &spec.pod);
        let before = staying(&workers, &sizes);
        let largest = racks::total(&sizes[index].target);
        let name = pool.name_any();
        let mut fewest = pool.desired();
        if workers.iter().any(|worker| worker.pool == name && worker.is_retiring()) {
            let elsewhere = before.iter().filter(|worker| worker.pool != name).count();
            fewest = fewest.max(replication.saturating_sub(elsewhere) as u32);
        }
        for replicas in fewest.. {
            sizes[index].target = target(&name, replicas, &usable, snapshot, &workers);
            let after = staying(&workers, &sizes);
            match suffices(&before, &after, &workers, replication) {
                Err(cause) if replicas < largest => sizes[index].held = Some(cause),
                _ => break,
            }
        }
    }

    let successors = successors_serve(&staying(&workers, &sizes), replication);
    for size in &mut sizes {
        size.running = size.target.clone();
        for worker in &workers {
            if worker.pool != size.pool || !worker.has_volume() || size.keeps(worker) {
                continue;
            }
            let drain = drain(snapshot, worker, &successors, size.patience);
            if must_run(snapshot, worker, &drain) {
                make_room(&mut size.running, worker);
            }
            size.drains.push(drain);
        }
    }
    sizes
}

fn as_it_is(pool: &DataNodePool, workers: &[Worker]) -> PoolSize {
    let (name, mut target) = (pool.name_any(), Layout::new());
    for worker in workers.iter().filter(|worker| worker.pool == name) {
        make_room(&mut target, worker);
    }
    PoolSize::new(pool, target)
}

/// A layout with `replicas` workers beside those that are being retired in place.
fn target(
    pool: &str,
    replicas: u32,
    usable: &BTreeSet<Rack>,
    snapshot: &Snapshot,
    workers: &[Worker],
) -> Layout {
    let retiring = || workers.iter().filter(|worker| worker.pool == pool && worker.is_retiring());
    let others = |mut layout: Layout| {
        for worker in retiring() {
            layout.entry(worker.rack.clone()).and_modify(|count| *count = count.saturating_sub(1));
        }
        layout
    };
    let current = others(racks::current(pool, &snapshot.sets));
    let holding_data = others(racks::holding_data(pool, &snapshot.claims));
    let mut layout = racks::plan(replicas, &current, &holding_data, usable);
    for worker in retiring() {
        *layout.entry(worker.rack.clone()).or_default() += 1;
    }
    layout
}

/// The workers that exist and that the targets keep.
fn staying<'a>(workers: &'a [Worker<'a>], sizes: &[PoolSize]) -> Vec<&'a Worker<'a>> {
    let is_kept =
        |worker: &&Worker| sizes.iter().any(|size| size.pool == worker.pool && size.keeps(worker));
    workers.iter().filter(is_kept).collect()
}

/// Whether the workers `after` a shrink can do all that those `before` it could.
fn suffices(before: &[&Worker], after: &[&Worker], all: &[Worker], replication: usize) -> Check {
    let stays = BTreeSet::from_iter(after.iter().map(|worker| &worker.name));
    let leaving = || before.iter().filter(|worker| !stays.contains(&worker.name));
    if leaving().all(|worker| !worker.has_volume()) && after.len() >= replication.min(before.len())
    {
        return Ok(());
    }
    if after.len() < replication {
        return Err(format!(
            "files have {replication} replicas, each on a DataNode of its own; \
             lower dfs.replication in settings and on existing files, or add workers"
        ));
    }
    // A rack on which no worker has a volume holds no replica, and may have no node.
    let holding = before.iter().filter(|worker| worker.has_volume());
    let needed = replication.min(BTreeSet::from_iter(holding.map(|worker| &worker.rack)).len());
    if BTreeSet::from_iter(after.iter().map(|worker| &worker.rack)).len() < needed {
        return Err(format!("replicas are spread over {needed} racks, and each needs a worker"));
    }

    let has_begun = leaving().all(|worker| !worker.is_on(Duty::InService));
    let limit = if has_begun { FULLEST_TO_GO_ON_PERCENT } else { FULLEST_TO_BEGIN_PERCENT };
    let stored: u128 = all.iter().map(|worker| u128::from(worker.unmoved_bytes())).sum();
    let room: u128 = after.iter().map(|worker| u128::from(capacity(worker))).sum();
    if stored * 100 > room * limit {
        let room = Size::display(room.try_into().unwrap_or(u64::MAX));
        return Err(format!(
            "the data would fill more than {limit}% of the {room} that fewer have; \
             delete files or raise storage.size"
        ));
    }
    Ok(())
}

/// A worker that is away for a moment still counts, or every restart would call a drain off.
fn capacity(worker: &Worker) -> u64 {
    let claimed = || worker.claim?.bytes();
    worker.live().map(|datanode| datanode.capacity_bytes).or_else(claimed).unwrap_or(0)
}

/// A decommissioning DataNode takes no new block, so enough others must be there to take them.
fn successors_serve(staying: &[&Worker], replication: usize) -> Check {
    if staying.iter().filter(|worker| worker.live().is_some()).count() >= replication {
        return Ok(());
    }
    let absent = staying.iter().find(|worker| worker.live().is_none());
    let detail = absent.map_or_else(String::new, |worker| format!(": {}", worker.trouble()));
    Err(format!("it needs {replication} other live DataNodes{detail}"))
}

fn drain(snapshot: &Snapshot, worker: &Worker, successors: &Check, patience: Duration) -> Drain {
    let has_begun = successors.is_ok()
        || worker.datanodes.iter().any(|datanode| datanode.duty() == Duty::Decommission);
    let next_step = || {
        health::active(snapshot)?;
        if !has_begun {
            successors.clone()?;
        }
        if !worker.has_slot {
            return is_erasable(snapshot, worker);
        }
        is_spare(snapshot, worker)?;
        worker.pod.map_or(Ok(()), |pod| tasks::have_ended(snapshot, pod, Some(patience)))
    };
    Drain {
        pod: worker.name.clone(),
        has_begun,
        blocks_to_move: worker.datanodes.iter().map(|node| node.blocks_to_move).max().unwrap_or(0),
        wait: next_step().err(),
    }
}

/// Whether the NameNode has let go of every DataNode that it knows by this worker's name.
pub(super) fn is_released(snapshot: &Snapshot, worker: &Worker) -> Check {
    health::informed(snapshot)?;
    // It may hold the blocks of a namespace that has yet to be restored.
    if worker.datanodes.is_empty() {
        return Err(format!("the NameNode has never seen its volume: {}", worker.trouble()));
    }
    for datanode in &worker.datanodes {
        if datanode.duty() != Duty::Decommission {
            return Err("its decommissioning is about to begin".into());
        }
        if !datanode.may_stop {
            return Err(progress(datanode));
        }
    }
    health::nothing_missing(snapshot)?;
    orphans::holds_none(snapshot, worker)
}

/// Why the NameNode does not let a DataNode stop yet.
pub fn progress(datanode: &DataNodeStatus) -> String {
    let (blocks, cause) = (datanode.blocks_to_move, &datanode.waiting_for);
    match cause.as_str() {
        "" => format!("it has {blocks} blocks to move"),
        cause => format!("it has {blocks} blocks to move ({cause})"),
    }
}

/// The NameNode cannot vouch for a volume that it does not see, so then every block must be whole.
fn is_spare(snapshot: &Snapshot, worker: &Worker) -> Check {
    is_released(snapshot, worker)?;
    if worker.live().is_some() { Ok(()) } else { health::enough_replicas(snapshot) }
}

fn is_erasable(snapshot: &Snapshot, worker: &Worker) -> Check {
    if worker.pod.is_some() || worker.live().is_some() {
        return Err("its pod has yet to stop".into());
    }
    is_spare(snapshot, worker)
}

fn must_run(snapshot: &Snapshot, worker: &Worker, drain: &Drain) -> bool {
    if worker.has_slot {
        return worker.is_retiring() || drain.wait.is_some();
    }
    if worker.claim.is_some_and(|claim| claim.is_terminating() || claim.is_marked(annotation::LOST))
    {
        return false;
    }
    let Ok(active) = health::informed(snapshot) else { return false };
    // The NameNode withdraws its leave for a moment whenever it looks at the blocks again. That keeps
    // the claim, but only blocks in danger are worth starting the pod for.
    let is_leaving = |datanode: &&DataNodeStatus| datanode.duty() == Duty::Decommission;
    let was_drained = !worker.datanodes.is_empty() && worker.datanodes.iter().all(is_leaving);
    let in_danger = active.missing_blocks > 0 || active.blocks_at_risk > 0;
    !was_drained
        || orphans::holds_none(snapshot, worker).is_err()
        || (in_danger && is_released(snapshot, worker).is_err())
}

/// The claims that no block depends on any longer, and the pods that hold on to such claims.
pub fn removals<'a>(
    snapshot: &Snapshot,
    workers: &[Worker<'a>],
    sizes: &[PoolSize],
) -> Vec<Action<'a>> {
    // Until Kubernetes has seen a StatefulSet's new size, it may yet create a pod for the old one.
    if snapshot.sets.iter().any(|set| set.revision().is_none()) {
        return Vec::new();
    }
    let removal = |worker: &Worker<'a>| {
        let (size, claim) = (sizes.iter().find(|size| size.pool == worker.pool)?, worker.claim?);
        let is_unwanted = if worker.is_retiring() {
            size.drains.iter().any(|drain| drain.pod == worker.name && drain.wait.is_none())
        } else if worker.has_slot || worker.ordinal < count(&size.running, &worker.rack) {
            false
        } else if claim.is_bound() {
            is_erasable(snapshot, worker).is_ok()
        } else {
            worker.pod.is_none()
        };
        match (is_unwanted, claim.is_terminating()) {
            (false, _) => None,
            // Kubernetes keeps the claim for as long as its pod, which a later pass deletes.
            (true, false) => Some(Action::DeleteClaim(claim, Cause::Drained)),
            (true, true) => {
                let pod = worker.pod.filter(|pod| !pod.is_terminating() && !pod.is_unschedulable());
                Some(Action::DeletePod(pod?, Cause::Drained))
            }
        }
    };
    workers.iter().filter_map(removal).collect()
}
