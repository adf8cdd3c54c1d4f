//! Keeps the volumes that may hold the replicas of a lost history.
//!
//! Those are all that is left of the files written after a backup, so the NameNode lets no DataNode go
//! with them. But it knows nothing of what a dead one holds, and so the claim has to remember.

use howdah_control::admin::{DataNodeStatus, Duty};

use super::health::{self, Check};
use super::{Action, Snapshot, Worker};
use crate::names::annotation::{MAY_HOLD_ORPHANS, RESTORING};

pub fn marks<'a>(snapshot: &Snapshot, workers: &[Worker<'a>]) -> Vec<Action<'a>> {
    let is_in_doubt = is_history_lost(snapshot);
    let is_informed = health::informed(snapshot).is_ok();
    let is_released = |node: &DataNodeStatus| node.duty() == Duty::Decommission && node.may_stop;
    let change = |worker: &Worker<'a>| {
        let claim = worker.claim.filter(|claim| claim.is_bound() && !claim.is_terminating())?;
        let may_hold = match worker.live() {
            Some(node) if is_informed && (!is_in_doubt || is_released(node)) => false,
            _ if is_in_doubt && worker.has_slot => true,
            _ => return None,
        };
        (claim.is_marked(MAY_HOLD_ORPHANS) != may_hold)
            .then_some(Action::NoteOrphans(claim, may_hold))
    };
    workers.iter().filter_map(change).collect()
}

fn is_history_lost(snapshot: &Snapshot) -> bool {
    snapshot.claims.iter().any(|claim| claim.is_marked(RESTORING))
        || snapshot.active().is_some_and(|(_, it)| it.orphaned_replicas > 0 || it.rolled_back)
}

/// Whether a worker that the NameNode has let go is known to hold none.
pub fn holds_none(snapshot: &Snapshot, worker: &Worker) -> Check {
    let Some(claim) = worker.claim.filter(|claim| !claim.is_terminating()) else { return Ok(()) };
    let is_unseen = worker.has_slot && worker.live().is_none() && is_history_lost(snapshot);
    match (claim.is_marked(MAY_HOLD_ORPHANS) || is_unseen, worker.live()) {
        (false, _) => Ok(()),
        (true, Some(_)) => Err("it is being checked for orphaned replicas".into()),
        (true, None) => Err("it is away, and may hold orphaned replicas of a lost history".into()),
    }
}
