//! Replaces the outdated workers of compute pools: one alone, and then a quarter of a pool at a time.

use super::{Step, tasks_have_ended};
use crate::names::{self, label};
use crate::observed::Pod;
use crate::plan::scaling::PoolSize;
use crate::plan::{Slot, Snapshot};

const BATCHES: usize = 4;

pub fn outdated<'a>(slots: &[Slot<'a>]) -> impl Iterator<Item = &'a Pod> {
    slots
        .iter()
        .filter(|slot| slot.set.revision().is_some() && !slot.is_current())
        .filter_map(|slot| slot.pod)
}

pub fn next_step<'a>(snapshot: &Snapshot, all: &[Slot<'a>], sizes: &[PoolSize]) -> Step<'a> {
    if let Some(slot) = all.iter().find(|slot| slot.set.revision().is_none()) {
        return Step::Observing(slot.set.name().to_owned());
    }
    let Some(first) = outdated(all).next() else { return Step::Done };
    let count = outdated(all).count();
    let is_idle = |pod: &&Pod| !pod.is_terminating() && !pod.runs_nodemanager();
    let broken = Vec::from_iter(outdated(all).filter(is_idle));
    if !broken.is_empty() {
        return Step::Replace { outdated: count, pods: broken };
    }

    let pool = first.label(label::POOL).unwrap_or_default();
    let slots = Vec::from_iter(all.iter().filter(|slot| slot.set.in_pool(pool)));
    let is_proven = slots.iter().any(|slot| slot.is_current() && slot.is_ready());
    // Once the new template has run, a pod that waits for a node says nothing against it.
    let holds_up = |slot: &&&Slot| match slot.pod {
        Some(pod) if pod.is_terminating() => true,
        Some(pod) if is_proven && pod.is_unschedulable() => false,
        Some(_) => slot.is_current() && !slot.is_ready(),
        None => true,
    };
    if let Some(slot) = slots.iter().find(holds_up) {
        return Step::Wait { outdated: count, cause: slot.trouble() };
    }
    let mut pods = Vec::from_iter(outdated(all).filter(|pod| pod.in_pool(pool)));
    pods.sort_by_key(|pod| names::ordinal(pod.name()));
    pods.truncate(if is_proven { slots.len().div_ceil(BATCHES) } else { 1 });
    match tasks_have_ended(snapshot, sizes, &pods) {
        Ok(()) => Step::Replace { outdated: count, pods },
        Err(cause) => Step::DrainTasks { outdated: count, pods, cause },
    }
}
