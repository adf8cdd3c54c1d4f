//! Whether a name is taken, which an upload asks first. WebHDFS can say no only with an error.

use axum::Json;
use axum::extract::Query;
use serde_json::json;

use super::{Place, Reply, path_in};
use crate::visitor::Visitor;

pub async fn exists(visitor: Visitor, place: Query<Place>) -> Reply {
    Ok(Json(json!({"exists": visitor.fs.exists(&path_in(place)?).await?})))
}
