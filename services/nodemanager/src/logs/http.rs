//! The logs that are still on this node's disk, for their owner, their viewers and administrators.
//!
//! `/logs/APPLICATION` is a bundle, for `howdah yarn logs`. For people, `/logs/APPLICATION/CONTAINER`
//! lists the files, and `/logs/APPLICATION/CONTAINER/FILE` is one of them.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use howdah_security::{Event, Principal, audit};
use howdah_yarn_client::logs::Filter;
use howdah_yarn_wire::{ApplicationId, Invalid};

use super::{Excerpt, Owner, bundled, chunks, containers_in, files_in, owner};
use crate::{Worker, blocking};

/// Whatever a job prints, a browser shows it as text.
const PLAIN_TEXT: [(header::HeaderName, &str); 2] = [
    (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

type Answer<T = Response> = Result<T, (StatusCode, String)>;

pub const ROUTES: [(&str, &str); 3] = [
    ("GET", "/logs/{application}"),
    ("GET", "/logs/{application}/{container}"),
    ("GET", "/logs/{application}/{container}/{file}"),
];

/// It must lie behind a `Gate`, which says who the caller is.
pub fn router(worker: Arc<Worker>) -> Router {
    let routes = ROUTES.into_iter().zip([get(bundle), get(list), get(file)]);
    routes
        .fold(Router::new(), |router, ((_, path), route)| router.route(path, route))
        .with_state(worker)
}

struct Query {
    caller: Principal,
    peer: SocketAddr,
    filter: Filter,
}

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let (Extension(caller), ConnectInfo(peer)) =
            <(Extension<_>, ConnectInfo<_>)>::from_request_parts(parts, state).await?;
        let filter = parts.uri.query().unwrap_or_default().parse();
        Ok(Self {
            caller,
            peer,
            filter: filter.map_err(|invalid| bad_request(invalid).into_response())?,
        })
    }
}

async fn bundle(
    State(worker): State<Arc<Worker>>,
    Path(application): Path<String>,
    query: Query,
) -> Answer {
    let excerpts = find(&worker, &application, query).await?;
    Ok(Body::from_stream(bundled(worker.settings.node.id.clone(), excerpts)).into_response())
}

async fn list(
    State(worker): State<Arc<Worker>>,
    Path((application, container)): Path<(String, String)>,
    mut query: Query,
) -> Answer {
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
    mut query: Query,
) -> Answer {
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
    let Query { caller, peer, filter } = query;
    blocking(move || {
        let target = &id.to_string();
        let Owner { user: owner, mandate } = owner(&folder).ok_or_else(|| not_here(target))?;
        let (user, real_user) = (&*caller.user, caller.real_user.as_deref());
        let allowed =
            user == owner || caller.is_admin || mandate.viewers.admits(user, &caller.groups);
        audit(Event { user, real_user, peer, action: "readLogs", target, allowed });
        if !allowed {
            return Err((
                StatusCode::FORBIDDEN,
                format!("the logs of {id} are not open to {user:?}\n"),
            ));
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

fn bad_request(invalid: Invalid) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{invalid}\n"))
}

fn not_here(application: &str) -> (StatusCode, String) {
    let advice =
        format!("this node has no such log; try `howdah yarn logs -applicationId {application}`\n");
    (StatusCode::NOT_FOUND, advice)
}
