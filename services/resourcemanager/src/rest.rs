//! Hadoop's REST API under `/ws/v1/cluster`, in JSON.
//!
//! `cluster` shows the nodes and queues, `applications` shows and changes applications, and `submit`
//! starts them. Under `simple` anyone may look, and a change needs the `user.name` parameter.

mod applications;
mod cluster;
mod submit;

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{ConnectInfo, DefaultBodyLimit, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post, put};
use axum::{Json, Router};
use howdah_config::Configuration;
use howdah_security::Principal;
use howdah_yarn_wire::{Invalid, Resources, listing};
use serde_json::{Value, json};

use crate::access::Asker;
use crate::manager::{Manager, Refused};

const SUBMISSIONS: &str = "yarn.webapp.enable-rest-app-submissions";
const BASE: &str = "/ws/v1/cluster";
/// Twice the largest launch.
const MAX_BODY_BYTES: usize = 2 << 20;

/// All but the probes and metrics.
pub const ROUTES: &[(&str, &str)] = &[
    ("GET", "/ws/v1/cluster"),
    ("GET", "/ws/v1/cluster/"),
    ("GET", "/ws/v1/cluster/info"),
    ("GET", "/ws/v1/cluster/metrics"),
    ("GET", "/ws/v1/cluster/scheduler"),
    ("GET", "/ws/v1/cluster/nodes"),
    ("GET", "/ws/v1/cluster/nodes/{id}"),
    ("GET", "/ws/v1/cluster/apps"),
    ("GET", "/ws/v1/cluster/apps/{id}"),
    ("GET", "/ws/v1/cluster/apps/{id}/appattempts"),
    ("GET", "/ws/v1/cluster/apps/{id}/state"),
    ("GET", "/ws/v1/cluster/apps/{id}/queue"),
    ("GET", "/ws/v1/cluster/apps/{id}/priority"),
    ("PUT", "/ws/v1/cluster/apps/{id}/state"),
    ("PUT", "/ws/v1/cluster/apps/{id}/queue"),
    ("PUT", "/ws/v1/cluster/apps/{id}/priority"),
    ("POST", "/ws/v1/cluster/apps"),
    ("POST", "/ws/v1/cluster/apps/new-application"),
];

type Reply = Result<Json<Value>, Failure>;

pub fn router(manager: Arc<Manager>, conf: &Configuration) -> howdah_config::Result<Router> {
    // The probes and metrics share this port, so it is often open to more callers than the others.
    let takes_submissions = conf.bool_or(SUBMISSIONS, false)?;
    let router = ROUTES.iter().fold(Router::new(), |router, &(method, path)| {
        router.route(path, handler(method, &path[BASE.len()..], takes_submissions))
    });
    let router = router.fallback(unsupported).method_not_allowed_fallback(unsupported);
    Ok(router.layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).with_state(manager))
}

fn handler(method: &str, path: &str, takes_submissions: bool) -> MethodRouter<Arc<Manager>> {
    match (method, path) {
        ("GET", "" | "/" | "/info") => get(cluster::info),
        ("GET", "/metrics") => get(cluster::metrics),
        ("GET", "/scheduler") => get(cluster::scheduler),
        ("GET", "/nodes") => get(cluster::nodes),
        ("GET", "/nodes/{id}") => get(cluster::node),
        ("GET", "/apps") => get(applications::list),
        ("GET", "/apps/{id}") => get(applications::one),
        ("GET", "/apps/{id}/appattempts") => get(applications::attempts),
        ("GET", "/apps/{id}/state") => get(applications::state),
        ("GET", "/apps/{id}/queue") => get(applications::queue),
        ("GET", "/apps/{id}/priority") => get(applications::priority),
        ("PUT", "/apps/{id}/state") => put(applications::set_state),
        ("PUT", "/apps/{id}/queue") => put(applications::set_queue),
        ("PUT", "/apps/{id}/priority") => put(applications::set_priority),
        ("POST", _) if !takes_submissions => post(submissions_are_off),
        ("POST", "/apps") => post(submit::submit),
        ("POST", "/apps/new-application") => post(submit::new_application),
        _ => unreachable!("{method} {path} is among the routes, and has no handler"),
    }
}

async fn submissions_are_off() -> Failure {
    Failure(
        StatusCode::FORBIDDEN,
        format!("submission over REST is off; set {SUBMISSIONS} to true"),
    )
}

async fn unsupported(method: Method, uri: Uri) -> Failure {
    Failure(StatusCode::NOT_FOUND, format!("{method} {} is unsupported", uri.path()))
}

pub struct Failure(StatusCode, String);

impl Failure {
    fn bad_request(reason: impl Display) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let (package, exception) = match status {
            StatusCode::NOT_FOUND => ("yarn.webapp", "NotFoundException"),
            StatusCode::FORBIDDEN => ("yarn.webapp", "ForbiddenException"),
            StatusCode::UNAUTHORIZED => ("security.authorize", "AuthorizationException"),
            _ => ("yarn.webapp", "BadRequestException"),
        };
        let class = format!("org.apache.hadoop.{package}.{exception}");
        let error = json!({"exception": exception, "message": message, "javaClassName": class});
        (status, Json(json!({"RemoteException": error}))).into_response()
    }
}

impl From<Refused> for Failure {
    fn from(refused: Refused) -> Self {
        let status = match refused {
            Refused::Unknown(_) => StatusCode::NOT_FOUND,
            Refused::Forbidden(_) => StatusCode::FORBIDDEN,
            Refused::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, refused.to_string())
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::bad_request(invalid)
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            StatusCode::UNPROCESSABLE_ENTITY => Self::bad_request(rejection.body_text()),
            status => Self(status, rejection.body_text()),
        }
    }
}

/// A request's query.
struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = parts.uri.query().unwrap_or_default();
        Ok(Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect()))
    }
}

impl Params {
    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        named.map(|(_, value)| value.as_str())
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    fn list(&self, name: &str) -> Vec<&str> {
        listing::items(self.values(name))
    }

    fn number<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parse = |text: &str| {
            text.parse().map_err(|error| Failure::bad_request(format!("{name}={text}: {error}")))
        };
        self.text(name).map(parse).transpose()
    }
}

impl FromRequestParts<Arc<Manager>> for Asker {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        manager: &Arc<Manager>,
    ) -> Result<Self, Failure> {
        let is_named =
            Params::from_request_parts(parts, manager).await?.text("user.name").is_some();
        let may_ask = manager.access().is_enforced || is_named || parts.method.is_safe();
        match (parts.extensions.get::<Principal>(), parts.extensions.get()) {
            (Some(principal), Some(&ConnectInfo(peer))) if may_ask => {
                Ok(Self { principal: principal.clone(), peer })
            }
            _ => {
                let reason = "a change needs a user; name one with the parameter user.name";
                Err(Failure(StatusCode::UNAUTHORIZED, reason.into()))
            }
        }
    }
}

/// Hadoop reads a number from a JSON string too.
fn integer(name: &str, value: &Value) -> Result<i32, Failure> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    text.parse()
        .map_err(|_| Failure::bad_request(format!("{name} must be an integer, not {value}")))
}

fn resources(amount: Resources) -> Value {
    json!({"memory": amount.memory_mb, "vCores": amount.vcores})
}
