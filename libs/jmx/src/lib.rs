//! Hadoop's `/jmx` page. There is no JVM behind it: a daemon describes itself as [`Bean`]s with the
//! names and types of Hadoop's, and leaves out what it has no counterpart for.
//!
//! - `pattern` matches a bean's name against a query.
//! - `page` chooses the beans and attributes, and lays them out as Hadoop does.

mod bean;
mod page;
mod pattern;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use howdah_http::Gate;
use howdah_security::Principal;
use parking_lot::RwLock;

pub use crate::bean::{Bean, as_text};
use crate::page::{Failure, Question};

pub const PATH: &str = "/jmx";
/// What a bean gives as its software's version: the release whose beans these are.
pub const SOFTWARE_VERSION: &str = "3.5.0";
/// Hadoop follows the release with a comma and its revision.
pub const VERSION: &str = concat!("3.5.0, Howdah ", env!("CARGO_PKG_VERSION"));

type Source = Box<dyn Fn() -> anyhow::Result<Vec<Bean>> + Send + Sync>;

/// A daemon's beans. Clones share them. As in Hadoop, there are none while the daemon starts.
#[derive(Clone, Default)]
pub struct Jmx(Arc<RwLock<Vec<Source>>>);

impl Jmx {
    /// `beans` is called for each request.
    pub fn publish(&self, beans: impl Fn() -> anyhow::Result<Vec<Bean>> + Send + Sync + 'static) {
        self.0.write().push(Box::new(beans));
    }

    pub fn router(&self, gate: &Gate) -> Router {
        let state = (self.clone(), gate.security().is_enforced());
        gate.protect(Router::new().route(PATH, get(answer)).with_state(state))
    }

    fn page(&self, question: &Question, is_admin: bool) -> Result<String, Failure> {
        let beans = self.0.read().iter().map(|source| source()).collect::<anyhow::Result<Vec<_>>>();
        let beans = beans
            .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))?;
        page::answer(question, beans.into_iter().flatten(), is_admin)
    }
}

async fn answer(
    State((jmx, is_enforced)): State<(Jmx, bool)>,
    Extension(principal): Extension<Principal>,
    Query(question): Query<Question>,
) -> Response {
    // Where names are believed, anybody could claim an administrator's, and scripts give none.
    let (status, page) = match jmx.page(&question, principal.is_admin || !is_enforced) {
        Ok(page) => (StatusCode::OK, page),
        Err(failure) => (failure.0, failure.page()),
    };
    (status, [(header::CONTENT_TYPE, "application/json; charset=utf8")], page).into_response()
}
