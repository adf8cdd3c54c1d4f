//! Lets the jobs on a NodeManager finish before its pod stops.
//!
//! Which NodeManagers drain follows from the plan alone, as a DataNode's duty does. So a drain outlives
//! a ResourceManager that forgets it, and ends by itself once nothing calls for it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use howdah_yarn_wire::NodeStatus;

use super::health::Check;
use super::rollout::Step;
use super::scaling::{self, PoolSize};
use super::{Action, Snapshot};
use crate::observed::Pod;

/// Whether the node gets new containers.
fn is_open(node: &NodeStatus) -> bool {
    !node.draining && node.trouble.is_empty()
}

/// Whether the pod can stop without costing a job any work, or has had `patience` to get there.
pub fn have_ended(snapshot: &Snapshot, pod: &Pod, patience: Option<Duration>) -> Check {
    let waited = pod.draining_since().map(|since| snapshot.now.duration_since(since));
    let waited = waited.and_then(|time| Duration::try_from(time).ok()).unwrap_or_default();
    if !pod.runs_nodemanager() || pod.is_terminating() || patience.is_some_and(|it| waited >= it) {
        return Ok(());
    }
    snapshot.informed_fleet().ok_or("no ResourceManager can say what runs on it")?;
    let Some((_, node)) = snapshot.nodemanagers().find(|(name, _)| *name == pod.name()) else {
        return Ok(());
    };
    if node.may_stop {
        return Ok(());
    }
    if !node.draining && node.applications.is_empty() {
        return Err("its NodeManager is about to drain".into());
    }
    let work = match node.applications.first() {
        _ if node.containers > 0 => format!("it runs {} containers", node.containers),
        Some(application) => format!("it holds files of {application}"),
        None => "it is saving logs".to_owned(),
    };
    Err(match patience {
        Some(patience) => format!("{work}, for at most {} s in all", patience.as_secs()),
        None => work,
    })
}

pub fn changes<'a>(snapshot: &'a Snapshot, sizes: &[PoolSize], rollout: &Step) -> Vec<Action<'a>> {
    let drains = scaling::drains(sizes).filter(|drain| drain.has_begun).map(|drain| &*drain.pod);
    let leaving = HashSet::<&str>::from_iter(drains.chain(rollout.next().map(Pod::name)));
    let nodes = HashMap::<_, _>::from_iter(snapshot.nodemanagers());
    // With no other node, a job needs containers on this one in order to end.
    let is_another_open = nodes.iter().any(|(pod, it)| !leaving.contains(pod) && is_open(it));
    let (mut to_close, mut to_open, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    // A pod that is on its way out stays as it is. So do all while the plan is not known.
    let is_planned = !matches!(rollout, Step::Observing(_));
    for pod in snapshot.slots().iter().filter_map(|slot| slot.pod) {
        let is_leaving = leaving.contains(pod.name());
        if pod.is_terminating() || !(is_leaving || is_planned) {
            continue;
        }
        if let Some(node) = nodes.get(pod.name()) {
            match (node.draining, is_leaving && (is_another_open || node.applications.is_empty())) {
                (false, true) => to_close.push(&*node.node.id.host),
                (true, false) => to_open.push(&*node.node.id.host),
                _ => {}
            }
        }
        match (is_leaving, pod.draining_since()) {
            (true, None) if have_ended(snapshot, pod, None).is_err() => {
                notes.push(Action::NoteDrain(pod, Some(snapshot.now)));
            }
            (false, Some(_)) => notes.push(Action::NoteDrain(pod, None)),
            _ => {}
        }
    }
    let orders = [(false, to_open), (true, to_close)].into_iter();
    let orders = orders.filter(|(_, hosts)| !hosts.is_empty());
    orders
        .map(|(is_draining, hosts)| Action::SetDraining(is_draining, hosts))
        .chain(notes)
        .collect()
}
