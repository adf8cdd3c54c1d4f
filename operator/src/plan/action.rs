//! What a plan asks of Kubernetes and of the active NameNode.

use std::fmt;

use howdah_control::admin::Duty;
use k8s_openapi::jiff::Timestamp;

use crate::observed::{Claim, Pod};

/// A DataNode by its own id, since a pod's name passes from one volume to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct DataNode {
    pub uuid: String,
    pub pod: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Outdated,
    Drained,
    /// Its volume is gone for good. No kubelet may be left to confirm that its pod has stopped.
    Lost,
    /// The pod waits for a claim that no longer exists.
    Unclaimed,
    /// The pod was deleted, and no kubelet has confirmed that it has stopped.
    Overdue,
}

#[derive(Clone, Debug)]
pub enum Action<'a> {
    SetDuty(Duty, Vec<DataNode>),
    Forget(Vec<DataNode>),
    /// Makes the voter with this index the active NameNode.
    HandOver(usize),
    DeletePod(&'a Pod, Cause),
    DeleteClaim(&'a Claim, Cause),
    /// Closes the NodeManagers with these host names to new containers, or opens them.
    SetDraining(bool, Vec<&'a str>),
    /// Notes on a pod when its NodeManager began to drain, or that it no longer does.
    NoteDrain(&'a Pod, Option<Timestamp>),
    /// Notes on a claim whether its volume may hold orphaned replicas.
    NoteOrphans(&'a Claim, bool),
}

impl Action<'_> {
    /// The reason of the event that records it. The operator's notes to itself have none.
    pub fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Self::SetDuty(Duty::InService, _) => "InService",
            Self::SetDuty(Duty::Maintenance, _) => "Maintenance",
            Self::SetDuty(Duty::Decommission, _) => "Decommissioning",
            Self::Forget(_) => "Forgotten",
            Self::HandOver(_) => "HandedOver",
            Self::DeletePod(..) => "PodDeleted",
            Self::DeleteClaim(..) => "ClaimDeleted",
            Self::SetDraining(true, _) => "DrainingTasks",
            Self::SetDraining(false, _) => "TakingTasks",
            Self::NoteDrain(..) | Self::NoteOrphans(..) => return None,
        })
    }
}

impl fmt::Display for Action<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pods = |nodes: &[DataNode]| Vec::from_iter(nodes.iter().map(|n| &*n.pod)).join(", ");
        match self {
            Self::SetDuty(Duty::InService, nodes) => write!(f, "return {} to service", pods(nodes)),
            Self::SetDuty(Duty::Maintenance, nodes) => {
                write!(f, "put {} in maintenance", pods(nodes))
            }
            Self::SetDuty(Duty::Decommission, nodes) => write!(f, "decommission {}", pods(nodes)),
            Self::Forget(nodes) => write!(f, "forget the former volume of {}", pods(nodes)),
            Self::HandOver(voter) => write!(f, "hand over to NameNode {voter}"),
            Self::DeletePod(pod, cause) => write!(f, "delete pod {}: {cause}", pod.name()),
            Self::DeleteClaim(claim, cause) => write!(f, "delete claim {}: {cause}", claim.name()),
            Self::SetDraining(is_draining, hosts) => {
                let pods = Vec::from_iter(hosts.iter().filter_map(|host| host.split('.').next()));
                let verb = if *is_draining { "close" } else { "open" };
                write!(f, "{verb} {} to new containers", pods.join(", "))
            }
            Self::NoteDrain(pod, _) => write!(f, "annotate pod {}", pod.name()),
            Self::NoteOrphans(claim, _) => write!(f, "annotate claim {}", claim.name()),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Outdated => "it does not run the current spec",
            Self::Drained => "no block depends on it",
            Self::Lost => "its volume is lost",
            Self::Unclaimed => "its claim is gone",
            Self::Overdue => "its node has not said that it has stopped",
        })
    }
}
