//! Decisions, as plain functions of what was observed. Nothing here does I/O.
//!
//! A pass over a cluster decides twice. [`scaling::sizes`] says how many workers each rack runs, and once
//! the StatefulSets say so, [`decide`] says what to do to pods, claims and daemons. Neither remembers
//! anything, and each [`Action`] is safe whether or not the next one happens, so the operator may die at
//! any point. `model` tests that.

pub mod accounts;
mod action;
pub mod autoscaling;
pub mod backlog;
mod duties;
pub mod election;
pub mod events;
pub mod exchange;
pub mod external;
pub mod health;
pub mod job;
pub mod keys;
pub mod lost;
#[cfg(test)]
mod model;
mod orphans;
pub mod racks;
pub mod restore;
pub mod rollout;
pub mod scaling;
pub mod settings;
mod snapshot;
pub mod status;
pub mod storage;
mod tasks;
pub mod warnings;
pub mod writes;

pub use action::{Action, Cause, DataNode};
pub use snapshot::{ManagerRole, Slot, Snapshot, Worker};

use self::rollout::Step;
use self::scaling::PoolSize;

pub struct Plan<'a> {
    pub rollout: Step<'a>,
    /// Which disruption budgets are open.
    pub spare: health::Spare,
    /// In the order in which to take them.
    pub actions: Vec<Action<'a>>,
    /// Why each lost volume that is still there cannot be replaced yet.
    pub held: Vec<String>,
}

pub fn decide<'a>(snapshot: &'a Snapshot, sizes: &[PoolSize]) -> Plan<'a> {
    let workers = snapshot.workers();
    let rollout = rollout::next_step(snapshot, &workers, sizes);
    let (replacements, held) = lost::replacements(snapshot, &workers);
    // A volume goes while the others still are as the NameNode saw them when it let that one go.
    let mut actions = scaling::removals(snapshot, &workers, sizes);
    actions.extend(replacements);
    actions.extend(lost::abandoned_pods(snapshot, &workers));
    actions.extend(orphans::marks(snapshot, &workers));
    actions.extend(tasks::changes(snapshot, sizes, &rollout));
    actions.extend(duties::changes(snapshot, &workers, sizes, &rollout));
    actions.extend(rollout.actions());
    actions.extend(duties::forgettable(snapshot, &workers));
    Plan { spare: health::spare(snapshot, &rollout), rollout, actions, held }
}
