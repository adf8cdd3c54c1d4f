//! What HDFS can do without. Each check that fails gives its cause, as part of a sentence.

use howdah_control::admin::{Duty, Role, StatusReply};

use super::Snapshot;
use super::rollout::Step;
use crate::names::{self, Component, VOTERS, WITNESS};

/// A voter this few log entries behind is keeping up. Under load the replies are never quite level.
const MAX_VOTER_LAG: u64 = 1_000;
const ENOUGH_REPLICAS: usize = 3;

pub type Check<T = ()> = Result<T, String>;

pub fn active(snapshot: &Snapshot) -> Check<&StatusReply> {
    snapshot.active().map(|(_, reply)| reply).ok_or_else(|| "no NameNode is active".into())
}

/// The active NameNode, once its counts can be believed.
pub fn informed(snapshot: &Snapshot) -> Check<&StatusReply> {
    let active = active(snapshot)?;
    if active.awaiting_reports {
        return Err("the active NameNode is waiting for DataNodes' reports".into());
    }
    if active.rolled_back {
        return Err("the namespace is older than the one that the DataNodes have seen".into());
    }
    Ok(active)
}

pub fn nothing_missing(snapshot: &Snapshot) -> Check {
    match informed(snapshot)?.missing_blocks {
        0 => Ok(()),
        missing => Err(format!("{missing} blocks are missing")),
    }
}

/// A block that asks for more replicas than there are DataNodes would be waited for for ever, so it
/// needs only to be on each of them.
pub fn fully_replicated(snapshot: &Snapshot) -> Check {
    nothing_missing(snapshot)?;
    match active(snapshot)?.replicable_blocks {
        0 => Ok(()),
        short => Err(format!("{short} blocks are under-replicated")),
    }
}

/// The same, unless the DataNodes in service are so few that a replica on each is not enough.
pub fn enough_replicas(snapshot: &Snapshot) -> Check {
    fully_replicated(snapshot)?;
    let active = active(snapshot)?;
    let serving = active.datanodes.iter().filter(|it| it.live && it.duty() == Duty::InService);
    match active.under_replicated_blocks {
        short @ 1.. if serving.count() < ENOUGH_REPLICAS => {
            Err(format!("{short} blocks are under-replicated"))
        }
        _ => Ok(()),
    }
}

pub fn keeping_up(snapshot: &Snapshot, voter: usize) -> Check<&StatusReply> {
    let (active, name) = (active(snapshot)?, names::voter(&snapshot.name, voter));
    let reply = snapshot.voters[voter].as_ref().ok_or_else(|| format!("{name} does not answer"))?;
    let lag = active.applied_index.saturating_sub(reply.applied_index);
    if reply.role() == Role::Starting
        || reply.cluster_id != active.cluster_id
        || lag > MAX_VOTER_LAG
    {
        return Err(format!("{name} is catching up"));
    }
    Ok(reply)
}

pub fn live_datanodes(reply: &StatusReply) -> usize {
    reply.datanodes.iter().filter(|datanode| datanode.live && !datanode.stale).count()
}

fn worker_slots(snapshot: &Snapshot) -> usize {
    let sets = snapshot.sets.iter().filter(|set| set.is(Component::Worker));
    sets.map(|set| set.spec.replicas as usize).sum()
}

/// Every voter keeps up, and either NameNode could serve every block the moment that it took over.
pub fn all_daemons_report(snapshot: &Snapshot) -> Check {
    let workers = worker_slots(snapshot);
    for voter in 0..VOTERS {
        let reply = keeping_up(snapshot, voter)?;
        let live = live_datanodes(reply);
        if voter != WITNESS && (reply.awaiting_reports || live < workers) {
            let name = names::voter(&snapshot.name, voter);
            return Err(format!("{name} has reports from {live} of {workers} DataNodes"));
        }
    }
    Ok(())
}

/// Whether an eviction may take one pod of each kind. Kubernetes itself counts those that are not ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spare {
    pub voter: bool,
    pub worker: bool,
}

pub fn spare(snapshot: &Snapshot, rollout: &Step) -> Spare {
    let is_stopping = |component| rollout.pods().iter().any(|pod| pod.is(component));
    let in_maintenance = snapshot.datanodes().any(|(_, node)| node.duty() == Duty::Maintenance);
    Spare {
        voter: (0..VOTERS).all(|voter| keeping_up(snapshot, voter).is_ok())
            && !is_stopping(Component::NameNode),
        worker: fully_replicated(snapshot).is_ok()
            && active(snapshot)
                .is_ok_and(|active| live_datanodes(active) >= worker_slots(snapshot))
            && !in_maintenance
            && !is_stopping(Component::Worker),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::healthy;

    #[test]
    fn each_budget_closes_for_its_own_troubles() {
        type Fault = fn(&mut Snapshot);
        let cases: [(Fault, bool, bool); 12] = [
            (|_| {}, true, true),
            (|s| s.reply(0).under_replicated_blocks = 1, true, true),
            (|s| s.reply(0).replicable_blocks = 1, true, false),
            (|s| s.reply(0).missing_blocks = 1, true, false),
            (|s| s.reply(0).awaiting_reports = true, true, false),
            (|s| s.reply(0).datanodes[0].live = false, true, false),
            (|s| s.reply(0).datanodes[0].set_duty(Duty::Maintenance), true, false),
            (|s| s.reply(0).datanodes[0].stale = true, true, false),
            (|s| s.reply(0).rolled_back = true, true, false),
            (|s| s.reply(1).applied_index = 0, false, true),
            (|s| s.reply(2).cluster_id = "another".into(), false, true),
            (|s| s.voters[0] = None, false, false),
        ];
        for (case, (fault, voter, worker)) in cases.into_iter().enumerate() {
            let mut snapshot = healthy();
            fault(&mut snapshot);
            assert_eq!(spare(&snapshot, &Step::Done), Spare { voter, worker }, "case {case}");
        }
    }
}
