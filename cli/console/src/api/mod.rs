//! What the pages ask beyond WebHDFS. These calls are the pages' own, and change with them.

mod findings;
mod health;
mod jobs;
mod logs;
mod lookup;
mod open_files;
mod preview;
mod queues;
mod session;
mod trash;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{MethodRouter, delete, get, post};
use axum::{Json, Router};
use howdah_hdfs_client::Path;
use howdah_yarn_client::wire::ApplicationId;
use serde::Deserialize;
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::visitor::Console;

const DEADLINE: Duration = Duration::from_secs(30);

pub const ROUTES: &[(&str, &str)] = &[
    ("GET", "/console/api/session"),
    ("DELETE", "/console/api/session"),
    ("GET", "/console/api/health"),
    ("GET", "/console/api/exists"),
    ("GET", "/console/api/preview"),
    ("GET", "/console/api/open-files"),
    ("GET", "/console/api/trash"),
    ("POST", "/console/api/discard"),
    ("GET", "/console/api/queues"),
    ("GET", "/console/api/jobs"),
    ("GET", "/console/api/jobs/{id}"),
    ("POST", "/console/api/jobs/{id}/kill"),
    ("GET", "/console/api/jobs/{id}/logs"),
];

type Reply = Result<Json<Value>>;

pub fn routes(console: Arc<Console>) -> Router {
    let router = ROUTES.iter().fold(Router::new(), |router, &(method, path)| {
        router.route(path, handler(method, &path[crate::FILES.len()..]))
    });
    router.layer(from_fn(within_deadline)).with_state(console)
}

fn handler(method: &str, path: &str) -> MethodRouter<Arc<Console>> {
    match (method, path) {
        ("GET", "/session") => get(session::show),
        ("DELETE", "/session") => delete(session::end),
        ("GET", "/health") => get(health::show),
        ("GET", "/exists") => get(lookup::exists),
        ("GET", "/preview") => get(preview::show),
        ("GET", "/open-files") => get(open_files::list),
        ("GET", "/trash") => get(trash::list),
        ("POST", "/discard") => post(trash::discard),
        ("GET", "/queues") => get(queues::list),
        ("GET", "/jobs") => get(jobs::list),
        ("GET", "/jobs/{id}") => get(jobs::show),
        ("POST", "/jobs/{id}/kill") => post(jobs::kill),
        ("GET", "/jobs/{id}/logs") => get(logs::show),
        _ => unreachable!("{method} {path} is among the routes, and has no handler"),
    }
}

async fn within_deadline(request: Request, next: Next) -> Result<Response> {
    let late = |_| Failure::unavailable(format!("The cluster gave no answer in {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, next.run(request)).await.map_err(late)
}

#[derive(Deserialize)]
struct Place {
    path: String,
}

/// The text is a path and never a URI, so it cannot name another cluster.
fn path_in(Query(Place { path }): Query<Place>) -> Result<Path> {
    if !path.starts_with('/') || path.split('/').any(|name| matches!(name, "." | "..")) {
        return Err(Failure::invalid(format!("{path} is not a plain absolute path")));
    }
    Ok(Path::new("/")?.join(&path))
}

/// Takes the name of an application or of its job.
fn application(text: &str) -> Result<ApplicationId> {
    let id = if text.starts_with("job_") { ApplicationId::from_job_id(text) } else { text.parse() };
    id.map_err(Failure::invalid)
}
