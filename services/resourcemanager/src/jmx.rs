//! The beans of Hadoop's ResourceManager. A standby has only `RMInfo`.

use std::net::SocketAddr;
use std::sync::Arc;

use howdah_jmx::{Bean, Jmx, as_text};
use howdah_yarn_wire::{FleetStatus, NodeStatus, QueueStatus, Resources, State};
use serde_json::{Value, json};

use crate::manager::Manager;
use crate::metrics::METRICS;

const SERVICE: &str = "ResourceManager";

pub fn publish_state(jmx: &Jmx, address: SocketAddr, is_secure: bool) {
    jmx.publish(move || {
        let info = json!({
            "State": if METRICS.active.get() == 1 { "active" } else { "standby" },
            "HostAndPort": address.to_string(),
            "SecurityEnabled": is_secure,
        });
        Ok(vec![Bean::new(SERVICE, "RMInfo", info).of_class("yarn.server.resourcemanager.RMInfo")])
    });
}

pub fn publish_cluster(jmx: &Jmx, manager: Arc<Manager>) {
    jmx.publish(move || {
        let fleet = manager.fleet();
        let nodes = json!({"LiveNodeManagers": as_text(fleet.nodes.iter().map(node))});
        let mut beans = vec![
            Bean::new(SERVICE, "ClusterMetrics", cluster(&fleet)),
            Bean::new(SERVICE, "RMNMInfo", nodes).of_class("yarn.server.resourcemanager.RMNMInfo"),
        ];
        let capacity = fleet.capacity();
        beans.extend(fleet.queues.iter().map(|status| queue(status, capacity)));
        Ok(beans)
    });
}

fn cluster(fleet: &FleetStatus) -> Value {
    let nodes = |state| fleet.nodes.iter().filter(|node| node.state_name() == state).count();
    json!({
        "tag.Context": "yarn",
        "NumActiveNMs": nodes("RUNNING"),
        "NumUnhealthyNMs": nodes("UNHEALTHY"),
        "NumDecommissioningNMs": nodes("DECOMMISSIONING"),
        "NumDecommissionedNMs": nodes("DECOMMISSIONED"),
        // A node that has gone is forgotten at once.
        "NumLostNMs": 0,
        "NumRebootedNMs": 0,
        "NumShutdownNMs": 0,
        "CapabilityMB": fleet.capacity().memory_mb,
        "CapabilityVirtualCores": fleet.capacity().vcores,
    })
}

fn node(status: &NodeStatus) -> Value {
    let NodeStatus { node, used, .. } = status;
    json!({
        "HostName": node.id.host,
        "Rack": node.rack,
        "State": status.state_name(),
        "NodeId": node.id.to_string(),
        "NodeHTTPAddress": node.http_address(),
        "HealthReport": status.trouble,
        "NumContainers": status.containers,
        "UsedMemoryMB": used.memory_mb,
        "AvailableMemoryMB": (node.capacity - *used).memory_mb,
    })
}

fn queue(queue: &QueueStatus, capacity: Resources) -> Bean {
    let levels = queue.path.split('.').enumerate().map(|(level, name)| format!(",q{level}={name}"));
    let available = capacity.scaled(queue.guarantee) - queue.used;
    let counts = json!({
        "tag.Context": "yarn",
        "tag.Queue": queue.path,
        "AppsRunning": queue.running_applications,
        "AppsPending": queue.waiting_applications,
        "AllocatedMB": queue.used.memory_mb,
        "AllocatedVCores": queue.used.vcores,
        "AllocatedContainers": queue.containers,
        "AvailableMB": available.memory_mb,
        "AvailableVCores": available.vcores,
        "PendingMB": queue.backlog.total.memory_mb,
        "PendingVCores": queue.backlog.total.vcores,
        "PendingContainers": queue.backlog.containers,
    });
    let bean = Bean::new(SERVICE, &format!("QueueMetrics{}", String::from_iter(levels)), counts);
    if queue.path.contains('.') {
        return bean;
    }
    // Endings are counted for the whole cluster, which is the root queue.
    let ended = [State::Succeeded, State::Failed, State::Killed].map(|state| METRICS.ended(state));
    let unfinished = u64::from(queue.running_applications + queue.waiting_applications);
    bean.with(json!({
        "AppsSubmitted": ended.iter().sum::<u64>() + unfinished,
        "AppsCompleted": ended[0],
        "AppsFailed": ended[1],
        "AppsKilled": ended[2],
    }))
}
