//! The cluster, its nodes and its queues.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use howdah_yarn_wire::listing::{self, NODE_STATES, percent};
use howdah_yarn_wire::{self as wire, FleetStatus, NodeStatus, QueueStatus, Resources};
use serde_json::{Value, json};

use super::{Failure, Params, Reply, resources};
use crate::access::Asker;
use crate::manager::Manager;

/// The release of Hadoop whose protocols these are.
const HADOOP_VERSION: &str = "3.5.0";
const VERSION: &str = concat!("Howdah ", env!("CARGO_PKG_VERSION"));

pub async fn info(State(manager): State<Arc<Manager>>) -> Reply {
    let started_ms = manager.fleet().started_ms;
    Ok(Json(json!({"clusterInfo": {
        "id": started_ms,
        "startedOn": started_ms,
        "state": "STARTED",
        "haState": "ACTIVE",
        "resourceManagerVersion": HADOOP_VERSION,
        "resourceManagerBuildVersion": VERSION,
        "hadoopVersion": HADOOP_VERSION,
        "hadoopBuildVersion": VERSION,
    }})))
}

pub async fn metrics(State(manager): State<Arc<Manager>>, asker: Asker) -> Reply {
    let (fleet, reports) = (manager.fleet(), manager.reports(&asker));
    let apps = |state| reports.iter().filter(|report| report.state_name() == state).count();
    let nodes = |state| fleet.nodes.iter().filter(move |node| node.state_name() == state);
    let sum = |sum: Resources, more| sum + more;
    let used = fleet.nodes.iter().map(|node| node.used).fold(Resources::default(), sum);
    let free = nodes("RUNNING").map(free).fold(Resources::default(), sum);
    let wire::Backlog { containers: pending_containers, total: pending, .. } = fleet.backlog;
    Ok(Json(json!({"clusterMetrics": {
        "appsSubmitted": reports.len(),
        "appsCompleted": apps("FINISHED"),
        "appsPending": apps("ACCEPTED"),
        "appsRunning": apps("RUNNING"),
        "appsFailed": apps("FAILED"),
        "appsKilled": apps("KILLED"),
        "reservedMB": 0,
        "availableMB": free.memory_mb,
        "allocatedMB": used.memory_mb,
        "pendingMB": pending.memory_mb,
        "totalMB": (free + used).memory_mb,
        "reservedVirtualCores": 0,
        "availableVirtualCores": free.vcores,
        "allocatedVirtualCores": used.vcores,
        "pendingVirtualCores": pending.vcores,
        "totalVirtualCores": (free + used).vcores,
        "containersAllocated": fleet.nodes.iter().map(|node| u64::from(node.containers)).sum::<u64>(),
        "containersReserved": 0,
        "containersPending": pending_containers,
        "totalNodes": fleet.nodes.len(),
        "activeNodes": nodes("RUNNING").count(),
        "unhealthyNodes": nodes("UNHEALTHY").count(),
        "decommissioningNodes": nodes("DECOMMISSIONING").count(),
        "decommissionedNodes": nodes("DECOMMISSIONED").count(),
        "lostNodes": 0,
        "rebootedNodes": 0,
        "shutdownNodes": 0,
    }})))
}

pub async fn nodes(State(manager): State<Arc<Manager>>, params: Params) -> Reply {
    let states = listing::choose("node state", &params.list("states"), &NODE_STATES)?;
    let mut nodes = manager.fleet().nodes;
    nodes.retain(|node| states.is_empty() || states.contains(&node.state_name()));
    Ok(Json(json!({"nodes": {"node": nodes.iter().map(node_info).collect::<Vec<_>>()}})))
}

pub async fn node(State(manager): State<Arc<Manager>>, Path(id): Path<String>) -> Reply {
    match manager.fleet().nodes.iter().find(|status| status.node.id.to_string() == id) {
        Some(status) => Ok(Json(json!({"node": node_info(status)}))),
        None => Err(Failure(StatusCode::NOT_FOUND, format!("there is no node {id}"))),
    }
}

fn free(status: &NodeStatus) -> Resources {
    status.node.capacity - status.used
}

fn node_info(status: &NodeStatus) -> Value {
    let NodeStatus { node, used, .. } = status;
    json!({
        "id": node.id.to_string(),
        "rack": node.rack,
        "state": status.state_name(),
        "nodeHostName": node.id.host,
        "nodeHTTPAddress": node.http_address(),
        "healthReport": status.trouble,
        "numContainers": status.containers,
        "usedMemoryMB": used.memory_mb,
        "availMemoryMB": free(status).memory_mb,
        "usedVirtualCores": used.vcores,
        "availableVirtualCores": free(status).vcores,
        "usedResource": resources(*used),
        "availableResource": resources(free(status)),
        "totalResource": resources(node.capacity),
    })
}

/// Each policy has the shape of Hadoop's scheduler of that name.
pub async fn scheduler(State(manager): State<Arc<Manager>>) -> Reply {
    let fleet = manager.fleet();
    let (root, capacity) = (fleet.queues.first().cloned().unwrap_or_default(), fleet.capacity());
    let info = match fleet.scheduler.as_str() {
        "fair" => {
            json!({"type": "fairScheduler", "rootQueue": fair_queue(&fleet, &root, capacity)})
        }
        "fifo" => json!({
            "type": "fifoScheduler",
            "capacity": 1.0,
            "usedCapacity": root.used.percent_of(capacity) / 100.0,
            "qstate": "RUNNING",
            "maxQueueMemoryCapacity": manager.largest().memory_mb,
            "numNodes": fleet.nodes.len(),
            "usedNodeCapacity": root.used.memory_mb,
            "availNodeCapacity": (capacity - root.used).memory_mb,
            "totalNodeCapacity": capacity.memory_mb,
            "numContainers": root.containers,
        }),
        _ => {
            let mut info = capacity_queue(&fleet, &root, capacity);
            info["type"] = "capacityScheduler".into();
            info
        }
    };
    Ok(Json(json!({"scheduler": {"schedulerInfo": info}})))
}

fn capacity_queue(fleet: &FleetStatus, queue: &QueueStatus, capacity: Resources) -> Value {
    let relative = fleet.percentages(queue, capacity);
    let mut info = json!({
        "queueName": queue.name(),
        "queuePath": queue.path,
        "state": "RUNNING",
        "capacity": relative.capacity,
        "usedCapacity": relative.used,
        "maxCapacity": relative.maximum,
        "absoluteCapacity": percent(queue.guarantee, 1.0),
        "absoluteUsedCapacity": queue.used.percent_of(capacity),
        "absoluteMaxCapacity": percent(queue.maximum, 1.0),
        "weight": queue.weight,
        "numApplications": queue.running_applications + queue.waiting_applications,
        "resourcesUsed": resources(queue.used),
        "allocatedContainers": queue.containers,
        "pendingContainers": queue.backlog.containers,
    });
    if queue.leaf {
        info["type"] = "capacitySchedulerLeafQueueInfo".into();
        info["numActiveApplications"] = queue.running_applications.into();
        info["numPendingApplications"] = queue.waiting_applications.into();
        info["numContainers"] = queue.containers.into();
    } else {
        let children = fleet.children_of(queue).map(|child| capacity_queue(fleet, child, capacity));
        info["queues"] = json!({"queue": children.collect::<Vec<_>>()});
    }
    info
}

fn fair_queue(fleet: &FleetStatus, queue: &QueueStatus, capacity: Resources) -> Value {
    let mut info = json!({
        "queueName": queue.path,
        "schedulingPolicy": "fair",
        "weight": queue.weight,
        "minResources": resources(capacity.scaled(queue.guarantee)),
        "steadyFairResources": resources(capacity.scaled(queue.guarantee)),
        "maxResources": resources(capacity.scaled(queue.maximum)),
        "usedResources": resources(queue.used),
        "demandResources": resources(queue.used + queue.backlog.total),
        "clusterResources": resources(capacity),
        "allocatedContainers": queue.containers,
        "pendingContainers": queue.backlog.containers,
    });
    if queue.leaf {
        info["type"] = "fairSchedulerLeafQueueInfo".into();
        info["numActiveApps"] = queue.running_applications.into();
        info["numPendingApps"] = queue.waiting_applications.into();
    } else {
        let children = fleet.children_of(queue).map(|child| fair_queue(fleet, child, capacity));
        info["childQueues"] = json!({"queue": children.collect::<Vec<_>>()});
    }
    info
}
