//! Which pods to replace next once a pod template has changed.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use howdah_control::admin::Duty;

use super::health::{self, Check};
use super::scaling::{self, PoolSize};
use super::{Action, Cause, Slot, Snapshot, Worker};
use crate::names::{self, Component, Rack, WITNESS, label};
use crate::observed::Pod;
use crate::resources::{Condition, kind};

/// With fewer, one rack can hold most of a block's replicas, so workers go one at a time.
const RACKS_TO_SPARE_ONE: usize = 3;

#[derive(Debug)]
pub enum Step<'a> {
    Done,
    /// Kubernetes has yet to work out the revision of this StatefulSet.
    Observing(&'a str),
    Wait {
        outdated: usize,
        cause: String,
    },
    /// The active NameNode is next, so the voter `to` takes over first.
    HandOver {
        outdated: usize,
        to: usize,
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
            Self::Wait { outdated, cause } | Self::Prepare { outdated, cause, .. } => {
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
    if let Some(set) = snapshot.sets.iter().find(|set| set.revision().is_none()) {
        return Step::Observing(set.name());
    }
    let slots = snapshot.slots();
    let mut stale = Vec::from_iter(slots.iter().filter_map(|slot| {
        Some((slot, slot.pod.filter(|pod| pod.revision() != slot.set.revision())?))
    }));
    stale.sort_by_cached_key(|(slot, pod)| turn(snapshot, slot, pod));
    if stale.is_empty() {
        return Step::Done;
    }
    let outdated = stale.len();
    let rollout = Rollout { snapshot, slots: &slots, workers, sizes, stale };
    rollout.step().unwrap_or_else(|cause| Step::Wait { outdated, cause })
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

fn service(pod: &Pod) -> Service {
    match pod.main_container() {
        _ if pod.is_terminating() => Service::Leaving,
        _ if pod.is_ready() => Service::Full,
        Some(main) if main.ready => Service::StorageOnly,
        Some(main) if main.state.running.is_some() => Service::Unready,
        _ => Service::Stopped,
    }
}

/// Broken pods go first. Then a bad image meets the witness, which the cluster misses least, and the
/// active goes after the standby, so that clients fail over once. Workers go rack by rack.
fn turn(snapshot: &Snapshot, slot: &Slot, pod: &Pod) -> (Service, u8, Rack, String) {
    let rank = match pod {
        _ if pod.name() == names::voter(&snapshot.name, WITNESS) => 0,
        _ if active_index(snapshot, pod).is_some() => 2,
        _ if pod.is(Component::NameNode) => 1,
        _ if pod.is(Component::ResourceManager) => 3,
        _ => 4,
    };
    (service(pod), rank, slot.set.rack(label::RACK), slot.name.clone())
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
}

impl<'a> Rollout<'a, '_> {
    /// A broken pod is held to less than a sound one. Otherwise it would block the very change that
    /// mends it.
    fn step(&self) -> Check<Step<'a>> {
        let ((slot, pod), outdated) = (self.stale[0], self.stale.len());
        let alone = Step::Replace { outdated, pods: vec![pod] };
        keeps_its_claim(slot)?;
        match service(pod) {
            Service::Leaving => return Err(pod.trouble()),
            Service::Stopped => return Ok(alone),
            Service::Unready => return self.others_give(Service::Unready).map(|()| alone),
            level => self.others_give(level)?,
        }
        health::all_daemons_report(self.snapshot)?;
        // An only worker has nobody to stand in for it, so maintenance would never be reached.
        if pod.is(Component::Worker) && self.workers.iter().filter(|w| w.has_slot).count() > 1 {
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
            slot.pod.map(service).is_none_or(|level| level < least || level == Service::Leaving)
        };
        self.slots.iter().find(gives_less).map_or(Ok(()), |slot| Err(slot.trouble()))
    }

    /// The first worker, with the rest of its rack once the new template has run somewhere in each pool.
    fn batch(&self) -> Vec<&'a Pod> {
        let (first, first_pod) = self.stale[0];
        let is_current =
            |slot: &&Slot| slot.pod.is_some_and(|pod| pod.revision() == slot.set.revision());
        let current = self.slots.iter().filter(is_current);
        let proven = BTreeSet::from_iter(current.filter_map(|slot| slot.set.label(label::POOL)));
        let goes_along = |slot: &Slot| {
            slot.set.rack(label::RACK) == first.set.rack(label::RACK)
                && keeps_its_claim(slot).is_ok()
                && slot.set.label(label::POOL).is_some_and(|pool| proven.contains(pool))
        };
        let running = self.workers.iter().filter(|worker| worker.has_slot);
        let racks = BTreeSet::from_iter(running.map(|worker| &worker.rack)).len();
        if racks < RACKS_TO_SPARE_ONE || service(first_pod) != Service::Full || !goes_along(first) {
            return vec![first_pod];
        }
        self.stale.iter().filter(|(slot, _)| goes_along(slot)).map(|(_, pod)| *pod).collect()
    }

    fn worker_step(&self, pods: Vec<&'a Pod>) -> Check<Step<'a>> {
        let outdated = self.stale.len();
        if let Some(drain) = scaling::drains(self.sizes).next() {
            return Err(format!("{} is being drained", drain.pod));
        }
        let (batch, others): (Vec<_>, Vec<_>) = self
            .workers
            .iter()
            .partition(|worker| pods.iter().any(|pod| pod.name() == worker.name));
        if let Some(busy) =
            others.iter().find(|worker| worker.has_slot && !worker.is_on(Duty::InService))
        {
            return Err(format!("{} is not back in service", busy.name));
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
