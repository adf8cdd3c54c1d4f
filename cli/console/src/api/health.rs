//! All that the overview and the rack map show. A part that does not answer is a finding, not an error.

use std::time::Duration;

use axum::Json;
use futures::future::join_all;
use howdah_admin_client::{Voter, role_name};
use howdah_control::admin::{DataNodeStatus, Duty, Role, StatusReply};
use howdah_yarn_client::wire::{FleetStatus, NodeStatus};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::queues::resources;
use super::{Reply, findings};
use crate::visitor::Visitor;

/// A frozen daemon must not hold up the news of it.
const PATIENCE: Duration = Duration::from_secs(4);

pub async fn show(visitor: Visitor) -> Reply {
    let (nameservice, jobs) = (visitor.nameservice()?, visitor.jobs()?);
    let voters = if visitor.sees_everything() { nameservice.voters() } else { &[] };
    let (statuses, stats, fleet) = tokio::join!(
        join_all(voters.iter().map(Voter::status)),
        briefly(visitor.fs.stats()),
        briefly(jobs.fleet.survey()),
    );
    let active = statuses.iter().flatten().find(|status| status.role() == Role::Active);

    let mut findings = match (active, &stats) {
        (Some(status), _) => findings::of_status(status),
        (None, Ok(stats)) => findings::of_stats(stats),
        (None, Err(reason)) => vec![findings::no_namenode(reason)],
    };
    findings.extend(findings::of_yarn(fleet.as_ref()));
    findings.sort_by_key(|finding| finding.severity);

    let storage = stats.ok().map(|stats| {
        json!({"capacity": stats.capacity, "used": stats.used, "remaining": stats.remaining})
    });
    Ok(Json(json!({
        "findings": findings,
        "isDetailed": visitor.sees_everything(),
        "storage": storage,
        "namespace": active.map(|status| json!({"names": status.inodes, "blocks": status.blocks})),
        "voters": Vec::from_iter(voters.iter().zip(&statuses).map(|(at, status)| voter(at, status))),
        "datanodes": Vec::from_iter(active.iter().flat_map(|it| &it.datanodes).map(datanode)),
        "compute": fleet.as_ref().ok().map(compute),
        "nodemanagers": Vec::from_iter(fleet.iter().flat_map(|it| &it.nodes).map(nodemanager)),
    })))
}

async fn briefly<T>(call: impl Future<Output = Result<T, impl ToString>>) -> Result<T, String> {
    let answer = timeout(PATIENCE, call).await.map_err(|_| format!("no answer in {PATIENCE:?}"))?;
    answer.map_err(|error| error.to_string())
}

fn voter(voter: &Voter, status: &anyhow::Result<StatusReply>) -> Value {
    json!({
        "address": voter.address.to_string(),
        "role": status.as_ref().map_or("unreachable", |status| role_name(status.role())),
        "appliedIndex": status.as_ref().ok().map(|status| status.applied_index),
    })
}

fn datanode(node: &DataNodeStatus) -> Value {
    let state = match node.duty() {
        Duty::Decommission if node.may_stop => "decommissioned",
        Duty::Maintenance if node.may_stop => "in maintenance",
        _ if node.dead => "dead",
        _ if node.stale || !node.live => "silent",
        Duty::Decommission => "decommissioning",
        Duty::Maintenance => "entering maintenance",
        Duty::InService => "live",
    };
    json!({
        "host": node.host_name,
        "address": node.address,
        "rack": node.rack,
        "state": state,
        "isLive": node.live && !node.stale,
        "capacity": node.capacity_bytes,
        "used": node.used_bytes,
        "remaining": node.remaining_bytes,
        "replicas": node.replicas,
        "corruptReplicas": node.corrupt_replicas,
        "failedVolumes": node.failed_volumes,
        "waitingFor": node.waiting_for,
    })
}

fn compute(fleet: &FleetStatus) -> Value {
    let root = fleet.queues.first().cloned().unwrap_or_default();
    json!({
        "capacity": resources(fleet.capacity()),
        "used": resources(root.used),
        "containers": root.containers,
        "runningJobs": root.running_applications,
        "waitingJobs": root.waiting_applications,
    })
}

fn nodemanager(status: &NodeStatus) -> Value {
    json!({
        "host": status.node.id.host,
        "rack": status.node.rack,
        "state": status.state_name().to_lowercase(),
        "capacity": resources(status.node.capacity),
        "used": resources(status.used),
        "containers": status.containers,
        "trouble": status.trouble,
    })
}
