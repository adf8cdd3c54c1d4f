//! What `howdah lsof` shows.

use axum::Json;
use axum::extract::Query;
use howdah_control::admin::{ListOpenRequest, Opening};
use serde_json::json;

use super::{Place, Reply, path_in};
use crate::visitor::Visitor;

pub async fn list(visitor: Visitor, place: Query<Place>) -> Reply {
    let (path, user) = (path_in(place)?.as_str().into(), visitor.fs.user().into());
    let reply = visitor.nameservice()?.list_open(&ListOpenRequest { path, user }).await?;
    let opening = |opening: &Opening| {
        json!({
            "path": opening.path,
            "isWriting": opening.writing,
            "user": opening.user,
            "address": opening.client_ip,
            "client": opening.client_name,
            "sinceMs": opening.since_ms,
        })
    };
    let openings = Vec::from_iter(reply.openings.iter().map(opening));
    Ok(Json(json!({"openings": openings, "isCut": reply.truncated})))
}
