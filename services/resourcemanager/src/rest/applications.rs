//! Shows and changes applications.

use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use howdah_host::{Clock, SystemClock};
use howdah_yarn_wire::listing::{self, APPLICATION_STATES, FINAL_STATUSES, Selection};
use howdah_yarn_wire::{AttemptSummary, FleetStatus, NodeId, Report, Resources};
use serde_json::{Value, json};

use super::{Failure, Params, Reply, integer};
use crate::access::Asker;
use crate::manager::Manager;

type Shared = State<Arc<Manager>>;
type Body = Result<Json<Value>, JsonRejection>;

pub async fn list(State(manager): Shared, asker: Asker, params: Params) -> Reply {
    let states = [params.list("states"), params.list("state")].concat();
    let selection = Selection {
        states: listing::choose("application state", &states, &APPLICATION_STATES)?,
        kinds: params.list("applicationTypes"),
        tags: params.list("applicationTags"),
    };
    let outcomes = listing::choose("final status", &params.list("finalStatus"), &FINAL_STATUSES)?;
    let (started, finished) = (period(&params, "startedTime")?, period(&params, "finishedTime")?);
    let limit = params.number::<std::num::NonZero<usize>>("limit")?.map_or(usize::MAX, Into::into);
    let fleet = manager.fleet();
    let queue =
        params.text("queue").map(|name| fleet.queue(name).map_or(name, |found| &found.path));
    let is_under = |path: &str, queue| {
        path.strip_prefix(queue).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('.'))
    };
    let is_wanted = |report: &&Report| {
        selection.includes(report)
            && (outcomes.is_empty() || outcomes.contains(&report.final_status_name()))
            && params.text("user").is_none_or(|user| user == report.user)
            && params.text("name").is_none_or(|name| name == report.name)
            && queue.is_none_or(|queue| is_under(&report.queue, queue))
            && started.contains(&report.submitted_ms)
            && finished.contains(&report.ended_ms.unwrap_or(0))
    };
    let (reports, capacity) = (manager.reports(&asker), fleet.capacity());
    let wanted = reports.iter().filter(is_wanted).take(limit);
    let apps: Vec<_> = wanted.map(|report| app_info(&manager, &fleet, capacity, report)).collect();
    Ok(Json(json!({"apps": if apps.is_empty() { json!({}) } else { json!({"app": apps}) }})))
}

fn period(params: &Params, name: &str) -> Result<RangeInclusive<u64>, Failure> {
    let begin = params.number(&format!("{name}Begin"))?.unwrap_or(0);
    match params.number(&format!("{name}End"))?.unwrap_or(u64::MAX) {
        end if end < begin => Err(Failure::bad_request(format!("{name}End is before {name}Begin"))),
        end => Ok(begin..=end),
    }
}

pub async fn one(State(manager): Shared, Path(id): Path<String>, asker: Asker) -> Reply {
    let (report, fleet) = (manager.report(&asker, id.parse()?).await?, manager.fleet());
    Ok(Json(json!({"app": app_info(&manager, &fleet, fleet.capacity(), &report)})))
}

fn app_info(manager: &Manager, fleet: &FleetStatus, capacity: Resources, report: &Report) -> Value {
    let Report { attempt, usage, submitted_ms, .. } = *report;
    let url = report.master_address.as_ref().map(|master| master.tracking_url.as_str());
    let url = url.filter(|url| !url.is_empty());
    let cluster_percent = usage.resources.percent_of(capacity);
    let guarantee = fleet.queue(&report.queue).map_or(0.0, |queue| queue.guarantee);
    // Hadoop shows -1 for what an application that has ended holds.
    let held = |amount: u64| if report.state().is_final() { json!(-1) } else { json!(amount) };
    let mut info = json!({
        "id": attempt.application.to_string(),
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": report.state_name(),
        "finalStatus": report.final_status_name(),
        "progress": listing::percent(report.progress.into(), 1.0),
        "trackingUI": if url.is_some() { "ApplicationMaster" } else { "UNASSIGNED" },
        "diagnostics": report.diagnostics,
        "clusterId": fleet.started_ms,
        "applicationType": report.kind,
        "applicationTags": report.tags.join(","),
        "priority": report.priority,
        "startedTime": submitted_ms,
        "launchTime": report.launched_ms.unwrap_or(0),
        "finishedTime": report.ended_ms.unwrap_or(0),
        "elapsedTime": report.ended_ms.unwrap_or(SystemClock.wall_millis()).saturating_sub(submitted_ms),
        "allocatedMB": held(usage.resources.memory_mb),
        "allocatedVCores": held(usage.resources.vcores.into()),
        "runningContainers": held(usage.containers.into()),
        "memorySeconds": usage.memory_mb_seconds,
        "vcoreSeconds": usage.vcore_seconds,
        "queueUsagePercentage": listing::percent(cluster_percent, guarantee * 100.0),
        "clusterUsagePercentage": cluster_percent,
        "unmanagedApplication": false,
        "amNodeLabelExpression": "",
    });
    if let Some(url) = url {
        info["trackingUrl"] = url.into();
    }
    if let Some(node) = report.master_node.as_ref().and_then(|id| manager.node(id)) {
        info["amHostHttpAddress"] = node.http_address().into();
        info["amContainerLogs"] = node.log_url(attempt.master_container(), &report.user).into();
    }
    if let Some(master) = report.master_address.as_ref().filter(|master| master.rpc_port > 0) {
        info["amRPCAddress"] = format!("{}:{}", master.host, master.rpc_port).into();
    }
    info
}

pub async fn attempts(State(manager): Shared, Path(id): Path<String>, asker: Asker) -> Reply {
    let report = manager.report(&asker, id.parse()?).await?;
    let info = |attempt: &AttemptSummary| {
        let (container, placed) = (attempt.id.master_container(), attempt.master_node.as_ref());
        let node = placed.and_then(|id| manager.node(id));
        json!({
            "id": attempt.id.number,
            "appAttemptId": attempt.id.to_string(),
            "appAttemptState": report.state_name_of(attempt),
            "startTime": attempt.started_ms,
            "finishedTime": attempt.ended_ms.unwrap_or(0),
            "containerId": placed.map(|_| container.to_string()).unwrap_or_default(),
            "nodeId": placed.map(NodeId::to_string).unwrap_or_default(),
            "nodeHttpAddress": node.as_ref().map(|node| node.http_address()).unwrap_or_default(),
            "logsLink": node.map(|node| node.log_url(container, &report.user)).unwrap_or_default(),
        })
    };
    let attempts = manager.attempts(&asker, report.attempt.application).await?;
    let attempts: Vec<_> = attempts.iter().map(info).collect();
    Ok(Json(json!({"appAttempts": {"appAttempt": attempts}})))
}

pub async fn state(State(manager): Shared, Path(id): Path<String>, asker: Asker) -> Reply {
    Ok(Json(json!({"state": manager.report(&asker, id.parse()?).await?.state_name()})))
}

pub async fn queue(State(manager): Shared, Path(id): Path<String>, asker: Asker) -> Reply {
    Ok(Json(json!({"queue": manager.report(&asker, id.parse()?).await?.queue})))
}

pub async fn priority(State(manager): Shared, Path(id): Path<String>, asker: Asker) -> Reply {
    Ok(Json(json!({"priority": manager.report(&asker, id.parse()?).await?.priority})))
}

/// Answers once the application has ended, so never with Hadoop's 202.
pub async fn set_state(manager: Shared, id: Path<String>, asker: Asker, body: Body) -> Reply {
    if body?.get("state").is_none_or(|state| state != "KILLED") {
        return Err(Failure::bad_request(r#"the only change of state is {"state": "KILLED"}"#));
    }
    manager.kill(&asker, id.parse()?).await?;
    state(manager, id, asker).await
}

pub async fn set_queue(manager: Shared, id: Path<String>, asker: Asker, body: Body) -> Reply {
    let body = body?;
    let name = body.get("queue").and_then(Value::as_str);
    let name = name.ok_or_else(|| Failure::bad_request(r#"expected {"queue": NAME}"#))?;
    manager.move_to_queue(&asker, id.parse()?, name).await?;
    queue(manager, id, asker).await
}

pub async fn set_priority(manager: Shared, id: Path<String>, asker: Asker, body: Body) -> Reply {
    let wanted = integer("priority", body?.get("priority").unwrap_or(&Value::Null))?;
    manager.set_priority(&asker, id.parse()?, wanted).await?;
    priority(manager, id, asker).await
}
