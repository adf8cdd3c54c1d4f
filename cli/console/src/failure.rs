//! Why a call failed, in the JSON that WebHDFS and the gate use, so that the pages read one shape.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use howdah_hdfs_client::ErrorKind;
use howdah_hdfs_wire::exceptions::{
    ACCESS_CONTROL, FILE_NOT_FOUND, ILLEGAL_ARGUMENT, IO, RETRIABLE,
};
use howdah_security::Refusal;
use howdah_trash::MoveError;
use howdah_yarn_client::Error as YarnError;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn invalid(message: impl Display) -> Self {
        Self { status: StatusCode::BAD_REQUEST, message: message.to_string() }
    }

    pub fn denied(message: impl Display) -> Self {
        Self { status: StatusCode::FORBIDDEN, message: message.to_string() }
    }

    pub fn not_found(message: impl Display) -> Self {
        Self { status: StatusCode::NOT_FOUND, message: message.to_string() }
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, message: message.to_string() }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = error.chain().find_map(status_of).unwrap_or(StatusCode::CONFLICT);
        Self { status, message: format!("{error:#}") }
    }
}

fn status_of(error: &(dyn std::error::Error + 'static)) -> Option<StatusCode> {
    if let Some(MoveError::Refused(_, cause)) = error.downcast_ref() {
        return status_of(cause);
    }
    if let Some(error) = error.downcast_ref::<howdah_hdfs_client::Error>() {
        return match error.kind() {
            ErrorKind::NotFound => Some(StatusCode::NOT_FOUND),
            ErrorKind::PermissionDenied => Some(StatusCode::FORBIDDEN),
            ErrorKind::InvalidInput => Some(StatusCode::BAD_REQUEST),
            ErrorKind::Unavailable => Some(StatusCode::SERVICE_UNAVAILABLE),
            _ => None,
        };
    }
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(YarnError::Unreachable { .. }), _) | (_, Some(Refusal::Unavailable(_))) => {
            Some(StatusCode::SERVICE_UNAVAILABLE)
        }
        (Some(YarnError::Denied(_)), _) | (_, Some(_)) => Some(StatusCode::FORBIDDEN),
        _ => None,
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let class = match self.status {
            StatusCode::BAD_REQUEST => ILLEGAL_ARGUMENT,
            StatusCode::FORBIDDEN => ACCESS_CONTROL,
            StatusCode::NOT_FOUND => FILE_NOT_FOUND,
            StatusCode::SERVICE_UNAVAILABLE => RETRIABLE,
            _ => IO,
        };
        howdah_http::remote_exception(self.status, class, &self.message)
    }
}
