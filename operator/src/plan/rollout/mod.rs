//! Which pods to replace next once a pod template has changed.

mod compute;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use howdah_control::admin::Duty;

use super::health::{self, Check};
use super::scaling::{self, PoolSize};
use super::{Action, Cause, Slot, Snapshot, Worker, external, tasks};
use crate::names::{self, Component, Rack, WITNESS, annotation, label};
use crate::observed::Pod;
use crate::resources::{Condition, kind};

/// With fewer, one rack can hold most of a block's replicas, so workers go one at a time.
const RACKS_TO_SPARE_ONE: usize = 3;

#[derive(Debug)]
pub enum Step<'a> {
    Done,
    /// Kubernetes has yet to make this StatefulSet, or to work out its revision.
    Observing(String),
    Wait {
        outdated: usize,
        cause: String,
    },
    /// The active NameNode is next, so the voter `to` takes over first.
    HandOver {
        outdated: usize,
        to: usize,
    },
    /// These workers are next, once their jobs have had time to finish.
    DrainTasks {
        outdated: usize,
        pods: Vec<&'a Pod>,
        cause: String,
    },
    /// These workers are next, once the NameNode has them in maintenance.
    Prepare {
        outdated: usize,
        pods: Vec<&'a Pod>,
        cause: String,
    },
    Replace {
        outdated: usize,
        pods: Vec<&'a Pod>,
    },
}

impl<'a> Step<'a> {
    /// Those that are about to stop.
    pub fn pods(&self) -> &[&'a Pod] {
        match self {
            Self::Prepare { pods, .. } | Self::Replace { pods, .. } => pods,
            _ => &[],
        }
    }

    /// Those, or the ones whose turn comes once their jobs have finished.
    pub fn next(&self) -> impl Iterator<Item = &'a Pod> {
        let pods = if let Self::DrainTasks { pods, .. } = self { pods } else { self.pods() };
        pods.iter().copied()
    }

    pub fn actions(&self) -> Vec<Action<'a>> {
        match self {
            Self::HandOver { to, .. } => vec![Action::HandOver(*to)],
            Self::Replace { pods, .. } => {
                pods.iter().map(|pod| Action::DeletePod(pod, Cause::Outdated)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn condition(&self) -> Condition {
        let unmet = |reason, outdated: &usize, doing: String| {
            Condition::unmet(
                kind::UP_TO_DATE,
                reason,
                format!("pods to replace: {outdated}; {doing}"),
            )
        };
        match self {
            Self::Done => {
                Condition::met(kind::UP_TO_DATE, "UpToDate", "every pod runs the current spec")
            }
            Self::Observing(set) => {
                let message = format!("StatefulSet {set} has just changed");
                Condition::unmet(kind::UP_TO_DATE, "Applying", message)
            }
            Self::Wait { outdated, cause }
            | Self::DrainTasks { outdated, cause, .. }
            | Self::Prepare { outdated, cause, .. } => {
                unmet("Waiting", outdated, format!("waiting because {cause}"))
            }
            Self::HandOver { outdated, to } => {
                unmet("Replacing", outdated, format!("handing over to NameNode {to}"))
            }
            Self::Replace { outdated, pods } => {
                let names = Vec::from_iter(pods.iter().map(|pod| pod.name()));
                unmet("Replacing", outdated, format!("replacing {}", names.join(", ")))
            }
        }
    }
}

pub fn next_step<'a>(snapshot: &'a Snapshot, workers: &[Worker], sizes: &[PoolSize]) -> Step<'a> {
    if let Some(set) = unsettled_set(snapshot, sizes) {
        return Step::Observing(set);
    }
    let estranged = estranged(snapshot);
    if !estranged.is_empty() {
        return Step::Replace { outdated: estranged.len(), pods: estranged };
    }
    // No file depends on a compute pool, so it holds nothing up and goes last.
    let (compute, slots): (Vec<_>, Vec<_>) =
        snapshot.slots().into_iter().partition(|slot| slot.set.is(Component::Compute));
    let misaddressed = workers.iter().filter(|it| external::is_misaddressed(snapshot, it));
    let misaddressed = BTreeSet::from_iter(misaddressed.map(|worker| &worker.name));
    let is_stale = |slot: &&Slot| !slot.is_current() || misaddressed.contains(&slot.name);
    let mut stale =
        Vec::from_iter(slots.iter().filter(is_stale).filter_map(|slot| Some((slot, slot.pod?))));
    stale.sort_by_cached_key(|(slot, pod)| turn(snapshot, slot, pod));
    if stale.is_empty() {
        return compute::next_step(snapshot, &compute, sizes);
    }
    let outdated = stale.len() + compute::outdated(&compute).count();
    let rollout = Rollout { snapshot, slots: &slots, workers, sizes, stale, outdated };
    rollout.step().unwrap_or_else(|cause| Step::Wait { outdated, cause })
}

/// The pods that started with another token key, or none. They cannot work with their successors, so
/// to wait for the cluster's health between them would be to wait for ever.
fn estranged(snapshot: &Snapshot) -> Vec<&Pod> {
    let slots = snapshot.slots().into_iter();
    let free = slots.filter(|slot| slot.set.revision().is_some() && keeps_its_claim(slot).is_ok());
    free.filter_map(|slot| {
        let wanted = slot.set.spec.template.annotation(annotation::SECURITY);
        slot.pod
            .filter(|pod| pod.annotation(annotation::SECURITY) != wanted && !pod.is_terminating())
    })
    .collect()
}

fn unsettled_set(snapshot: &Snapshot, sizes: &[PoolSize]) -> Option<String> {
    let changed =
        snapshot.sets.iter().find(|set| !set.is(Component::Compute) && set.revision().is_none());
    let mut absent = sizes.iter().filter(|size| !size.is_compute).flat_map(|size| {
        let racks = size.running.keys().filter(|rack| !snapshot.has_set(&size.pool, rack));
        racks.map(|rack| rack.stateful_set(&size.pool))
    });
    changed.map(|set| set.name().to_owned()).or_else(|| absent.next())
}

/// Why the jobs on one of these pods keep it from stopping.
fn tasks_have_ended(snapshot: &Snapshot, sizes: &[PoolSize], pods: &[&Pod]) -> Check {
    pods.iter().try_for_each(|pod| {
        let patience = sizes.iter().find(|size| pod.in_pool(&size.pool)).map(|size| size.patience);
        tasks::have_ended(snapshot, pod, Some(patience.unwrap_or_default()))
            .map_err(|cause| format!("{} cannot stop yet: {cause}", pod.name()))
    })
}

/// How much a pod does for the cluster, and so what replacing it takes away.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Service {
    /// Its daemon is not running.
    Stopped,
    /// Its daemon runs and is not ready.
    Unready,
    /// Its DataNode serves, and its NodeManager does not.
    StorageOnly,
    Full,
    /// It is already on its way out.
    Leaving,
}

fn service(slot: &Slot, pod: &Pod) -> Service {
    match pod.main_container() {
        _ if pod.is_terminating() => Service::Leaving,
        _ if slot.is_ready() => Service::Full,
        Some(main) if main.ready && pod.is(Component::Worker) => Service::StorageOnly,
        Some(main) if main.state.running.is_some() => Service::Unready,
        _ => Service::Stopped,
    }
}

/// Broken pods go first. Then a bad image meets the witness, which the cluster misses least, and each
/// active goes after its standby, so that clients fail over once. Workers go rack by rack.
fn turn(snapshot: &Snapshot, slot: &Slot, pod: &Pod) -> (Service, u8, Rack, String) {
    let active_manager =
        snapshot.active_manager().map(|index| names::resourcemanager(&snapshot.name, index));
    let rank = match pod {
        _ if pod.name() == names::voter(&snapshot.name, WITNESS) => 0,
        _ if active_index(snapshot, pod).is_some() => 2,
        _ if pod.is(Component::NameNode) => 1,
        _ if active_manager.as_deref() == Some(pod.name()) => 4,
        _ if pod.is(Component::ResourceManager) => 3,
        _ => 5,
    };
    (service(slot, pod), rank, slot.set.rack(label::RACK), slot.name.clone())
}

/// The pod's place among the voters, if it is the active NameNode.
fn active_index(snapshot: &Snapshot, pod: &Pod) -> Option<usize> {
    let (index, _) = snapshot.active()?;
    (pod.name() == names::voter(&snapshot.name, index)).then_some(index)
}

fn keeps_its_claim(slot: &Slot) -> Check {
    match slot.claim.filter(|claim| claim.is_terminating()) {
        Some(claim) => {
            Err(format!("claim {} is being deleted, and would go with its pod", claim.name()))
        }
        None => Ok(()),
    }
}

struct Rollout<'a, 'b> {
    snapshot: &'a Snapshot,
    slots: &'b [Slot<'a>],
    workers: &'b [Worker<'b>],
    sizes: &'b [PoolSize],
    /// In their turn, and never empty.
    stale: Vec<(&'b Slot<'a>, &'a Pod)>,
    /// Those, and the ones in compute pools.
    outdated: usize,
}

impl<'a> Rollout<'a, '_> {
    /// A broken pod is held to less than a sound one. Otherwise it would block the very change that
    /// mends it.
    fn step(&self) -> Check<Step<'a>> {
        let ((slot, pod), outdated) = (self.stale[0], self.outdated);
        let alone = Step::Replace { outdated, pods: vec![pod] };
        keeps_its_claim(slot)?;
        match service(slot, pod) {
            Service::Leaving => return Err(pod.trouble()),
            Service::Stopped => return Ok(alone),
            Service::Unready => return self.others_give(Service::Unready).map(|()| alone),
            level => self.others_give(level)?,
        }
        health::all_daemons_report(self.snapshot)?;
        if pod.is(Component::Worker) {
            return self.worker_step(self.batch());
        }
        health::fully_replicated(self.snapshot)?;
        Ok(match active_index(self.snapshot, pod) {
            Some(active) => Step::HandOver { outdated, to: usize::from(active == 0) },
            None => alone,
        })
    }

    fn others_give(&self, least: Service) -> Check {
        let gives_less = |slot: &&Slot| {
            slot.pod
                .map(|pod| service(slot, pod))
                .is_none_or(|level| level < least || level == Service::Leaving)
        };
        self.slots.iter().find(gives_less).map_or(Ok(()), |slot| Err(slot.trouble()))
    }

    /// The first worker, with the rest of its rack once the new template has run somewhere in each pool.
    fn batch(&self) -> Vec<&'a Pod> {
        let (first, first_pod) = self.stale[0];
        let stale = BTreeSet::from_iter(self.stale.iter().map(|(slot, _)| &slot.name));
        let current = self.slots.iter().filter(|it| it.is_current() && !stale.contains(&it.name));
        let proven = BTreeSet::from_iter(current.filter_map(|slot| slot.set.label(label::POOL)));
        let goes_along = |slot: &Slot| {
            slot.set.rack(label::RACK) == first.set.rack(label::RACK)
                && keeps_its_claim(slot).is_ok()
                && slot.set.label(label::POOL).is_some_and(|pool| proven.contains(pool))
        };
        let running = self.workers.iter().filter(|worker| worker.has_slot);
        let racks = BTreeSet::from_iter(running.map(|worker| &worker.rack)).len();
        if racks < RACKS_TO_SPARE_ONE
            || service(first, first_pod) != Service::Full
            || !goes_along(first)
        {
            return vec![first_pod];
        }
        self.stale.iter().filter(|(slot, _)| goes_along(slot)).map(|(_, pod)| *pod).collect()
    }

    fn worker_step(&self, pods: Vec<&'a Pod>) -> Check<Step<'a>> {
        let outdated = self.outdated;
        let mut storage = self.sizes.iter().filter(|size| !size.is_compute);
        if let Some(drain) = storage.find_map(|size| size.drains.first()) {
            return Err(format!("{} is being drained", drain.pod));
        }
        external::all_answer(self.snapshot)?;
        let (batch, others): (Vec<_>, Vec<_>) = self
            .workers
            .iter()
            .partition(|worker| pods.iter().any(|pod| pod.name() == worker.name));
        if let Some(busy) =
            others.iter().find(|worker| worker.has_slot && !worker.is_on(Duty::InService))
        {
            return Err(format!("{} is not back in service", busy.name));
        }
        if let Err(cause) = tasks_have_ended(self.snapshot, self.sizes, &pods) {
            // Calling a drain off for a block that is short for a moment would start its time anew.
            if pods.iter().all(|pod| pod.draining_since().is_none()) {
                health::fully_replicated(self.snapshot)?;
            }
            return Ok(Step::DrainTasks { outdated, pods, cause });
        }
        // An only worker has nobody to stand in for it, so maintenance would never be reached.
        if self.workers.iter().filter(|worker| worker.has_slot).count() == 1 {
            health::fully_replicated(self.snapshot)?;
            return Ok(Step::Replace { outdated, pods });
        }
        if let Some(serving) = batch.iter().find(|worker| !worker.is_on(Duty::Maintenance)) {
            health::fully_replicated(self.snapshot)?;
            let cause = format!("{} is entering maintenance", serving.name);
            return Ok(Step::Prepare { outdated, pods, cause });
        }
        // Maintenance itself leaves blocks short, so from here on the NameNode's word decides.
        health::nothing_missing(self.snapshot)?;
        let mut datanodes = batch.iter().filter_map(|worker| Some((&worker.name, worker.live()?)));
        Ok(match datanodes.find(|(_, datanode)| !datanode.may_stop) {
            Some((name, datanode)) => {
                let cause = format!("{name} cannot stop yet: {}", scaling::progress(datanode));
                Step::Prepare { outdated, pods, cause }
            }
            None => Step::Replace { outdated, pods },
        })
    }
}
