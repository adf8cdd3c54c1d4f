//! How a refusal is told to the caller, and to the audit log.

use std::net::SocketAddr;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use howdah_security::{Event, Refusal};
use serde_json::json;

/// A stranger chooses the method and the path, and must not fill the log with them.
const MAX_AUDITED_BYTES: usize = 256;

/// An error as Hadoop's REST APIs report it: the name of a Java class, and a message.
pub fn remote_exception(status: StatusCode, class: &str, message: &str) -> Response {
    let exception = json!({
        "exception": class.rsplit(['.', '$']).next(),
        "javaClassName": class,
        "message": message,
    });
    (status, Json(json!({"RemoteException": exception}))).into_response()
}

/// What Java's clients expect. They get another token after `InvalidToken`, and try another server
/// after `StandbyException`.
pub fn refusal_class(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::Missing | Refusal::Forbidden(_) => {
            "org.apache.hadoop.security.AccessControlException"
        }
        Refusal::Invalid(_) => "org.apache.hadoop.security.token.SecretManager$InvalidToken",
        Refusal::Unavailable(_) => "org.apache.hadoop.ipc.StandbyException",
    }
}

pub(crate) fn response(refusal: &Refusal) -> Response {
    let (status, message) = match refusal {
        Refusal::Missing => (
            StatusCode::UNAUTHORIZED,
            "Authentication required: give a token as ?delegation= or as Authorization: Bearer",
        ),
        Refusal::Invalid(reason) | Refusal::Forbidden(reason) => (StatusCode::FORBIDDEN, &**reason),
        Refusal::Unavailable(reason) => (StatusCode::SERVICE_UNAVAILABLE, &**reason),
    };
    remote_exception(status, refusal_class(refusal), message)
}

/// Takes the path alone, since a query may hold a token.
pub(crate) fn audit(peer: SocketAddr, user: &str, method: &Method, path: &str) {
    fn cut(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_AUDITED_BYTES)]
    }
    let (user, action, target) = (cut(user), cut(method.as_str()), cut(path));
    howdah_security::audit(Event { user, real_user: None, peer, action, target, allowed: false });
}
