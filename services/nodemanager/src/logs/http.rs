//! The logs that are still on this node's disk, for their owner and for the NodeManager's user.
//!
//! `/logs/APPLICATION` is a bundle, for `howdah yarn logs`. For people, `/logs/APPLICATION/CONTAINER`
//! lists the files, and `/logs/APPLICATION/CONTAINER/FILE` is one of them.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_yarn_client::logs::{Filter, Query};
use howdah_yarn_wire::{ApplicationId, Invalid};

use super::{Excerpt, bundled, chunks, containers_in, files_in, owner};
use crate::{Worker, blocking};

/// Whatever a job prints, a browser shows it as text.
const PLAIN_TEXT: [(header::HeaderName, &str); 2] = [
    (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

type Answer<T = Response> = Result<T, (StatusCode, String)>;

pub fn router(worker: Arc<Worker>) -> Router {
    Router::new()
        .route("/logs/{application}", get(bundle))
        .route("/logs/{application}/{container}", get(list))
        .route("/logs/{application}/{container}/{file}", get(file))
        .with_state(worker)
}

async fn bundle(
    State(worker): State<Arc<Worker>>,
    Path(application): Path<String>,
    RawQuery(query): RawQuery,
) -> Answer {
    let excerpts = find(&worker, &application, parse(query)?).await?;
    Ok(Body::from_stream(bundled(worker.settings.node.id.clone(), excerpts)).into_response())
}

async fn list(
    State(worker): State<Arc<Worker>>,
    Path((application, container)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Answer {
    let mut query = parse(query)?;
    query.filter.container = Some(container.parse().map_err(bad_request)?);
    let excerpts = find(&worker, &application, query).await?;
    if excerpts.is_empty() {
        return Err(not_here(&application));
    }
    let lines =
        excerpts.iter().map(|found| format!("{}\t{}\n", found.file.length, found.file.name));
    Ok((PLAIN_TEXT, lines.collect::<String>()).into_response())
}

async fn file(
    State(worker): State<Arc<Worker>>,
    Path((application, container, name)): Path<(String, String, String)>,
    RawQuery(query): RawQuery,
) -> Answer {
    let mut query = parse(query)?;
    let container = Some(container.parse().map_err(bad_request)?);
    query.filter = Filter { container, files: vec![name], ..query.filter };
    let excerpt = find(&worker, &application, query).await?.into_iter().next();
    let log = blocking(move || excerpt?.open().ok()).await.ok_or_else(|| not_here(&application))?;
    Ok((PLAIN_TEXT, Body::from_stream(chunks(log))).into_response())
}

/// Names from the request are only compared with those on the disk, and never become a path.
async fn find(worker: &Worker, application: &str, query: Query) -> Answer<Vec<Excerpt>> {
    let id: ApplicationId = application.parse().map_err(bad_request)?;
    let folder = worker.folders.application_logs(id);
    let Query { user, filter } = query;
    blocking(move || {
        let owner = owner(&folder).ok_or_else(|| not_here(&id.to_string()))?;
        if user != owner && user != howdah_rpc::current_user() {
            let refusal = format!(
                "the logs of {id} are not open to {user:?}; say who you are with ?user.name=NAME\n"
            );
            return Err((StatusCode::FORBIDDEN, refusal));
        }
        let (mut excerpts, limit) = (Vec::new(), filter.last_bytes.unwrap_or(u64::MAX));
        for (container, logs) in containers_in(&folder) {
            let files =
                files_in(&logs).into_iter().filter(|file| filter.admits(container, &file.name));
            excerpts.extend(files.map(|file| Excerpt { container, file, limit }));
        }
        Ok(excerpts)
    })
    .await
}

fn parse(query: Option<String>) -> Answer<Query> {
    query.unwrap_or_default().parse().map_err(bad_request)
}

fn bad_request(invalid: Invalid) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{invalid}\n"))
}

fn not_here(application: &str) -> (StatusCode, String) {
    let advice =
        format!("this node has no such log; try `howdah yarn logs -applicationId {application}`\n");
    (StatusCode::NOT_FOUND, advice)
}
