//! The queue tree, in one shape for every scheduler.

use axum::Json;
use howdah_yarn_client::wire::{QueueStatus, Resources};
use serde_json::{Value, json};

use super::Reply;
use crate::visitor::Visitor;

pub async fn list(visitor: Visitor) -> Reply {
    let fleet = visitor.jobs()?.fleet.survey().await?;
    let capacity = fleet.capacity();
    let queue = |queue: &QueueStatus| {
        json!({
            "path": queue.path,
            "isLeaf": queue.leaf,
            "guarantee": queue.guarantee,
            "maximum": queue.maximum,
            "share": queue.used.percent_of(capacity) / 100.0,
            "used": resources(queue.used),
            "containers": queue.containers,
            "waitingContainers": queue.backlog.containers,
            "runningJobs": queue.running_applications,
            "waitingJobs": queue.waiting_applications,
        })
    };
    Ok(Json(json!({
        "scheduler": fleet.scheduler,
        "capacity": resources(capacity),
        "queues": Vec::from_iter(fleet.queues.iter().map(queue)),
    })))
}

pub fn resources(amount: Resources) -> Value {
    json!({"memoryMb": amount.memory_mb, "vcores": amount.vcores})
}
