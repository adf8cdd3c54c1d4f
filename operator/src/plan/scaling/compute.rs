//! How many workers each compute pool runs.
//!
//! Those beyond its size get no new containers, and stop once no job needs them, however long that
//! takes. A StatefulSet sheds only its last pod, so a busy worker keeps the idle ones before it.

use kube::ResourceExt;

use super::{Drain, PoolSize};
use crate::names::{self, Component, Rack};
use crate::plan::racks::{self, Layout};
use crate::plan::{Snapshot, tasks};
use crate::resources::DataNodePool;

pub fn sizes(pools: &[&DataNodePool], snapshot: &Snapshot) -> Vec<PoolSize> {
    // With every node closed, a job could not get the containers that it needs in order to end.
    let mut needs_a_node = snapshot.nodemanagers().any(|(_, node)| !node.applications.is_empty())
        && !snapshot.nodemanagers().any(|(pod, _)| !is_surplus(pod, pools));
    let mut size = |pool: &&DataNodePool| {
        let set = Component::Compute.name(&pool.name_any());
        let current = racks::total(&racks::current(&pool.name_any(), &snapshot.sets));
        let is_held = needs_a_node && pool.desired() == 0 && current > 0;
        needs_a_node &= !is_held;
        let target = pool.desired().max(is_held.into());
        let mut size = PoolSize::new(pool, layout(target));
        size.held = is_held.then(|| "jobs are running, and have no other NodeManager".into());

        let mut running = target;
        for ordinal in target..current {
            let pod = format!("{set}-{ordinal}");
            let wait =
                snapshot.pod(&pod).and_then(|it| tasks::have_ended(snapshot, it, None).err());
            running = if wait.is_some() { ordinal + 1 } else { running };
            size.drains.push(Drain { pod, has_begun: true, blocks_to_move: 0, wait });
        }
        size.running = layout(running);
        size
    };
    pools.iter().map(&mut size).collect()
}

fn layout(replicas: u32) -> Layout {
    Layout::from([(Rack::default(), replicas)])
}

fn is_surplus(pod: &str, pools: &[&DataNodePool]) -> bool {
    let is_beyond = |pool: &&DataNodePool| {
        names::compute_ordinal(pod, &pool.name_any()).is_some_and(|it| it >= pool.desired())
    };
    pools.iter().any(is_beyond)
}
