//! Failures as WebHDFS reports them: a Java exception in JSON, under a status that follows its class.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use howdah_hdfs_client::ErrorKind;
use howdah_hdfs_wire::exceptions::*;
use howdah_security::Refusal;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    class: String,
    message: String,
}

impl Error {
    pub fn new(class: &str, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ILLEGAL_ARGUMENT, message)
    }

    pub fn not_found(path: &str) -> Self {
        Self::new(FILE_NOT_FOUND, format!("File does not exist: {path}"))
    }
}

impl From<howdah_hdfs_client::Error> for Error {
    fn from(error: howdah_hdfs_client::Error) -> Self {
        let class = match (error.kind(), error.class()) {
            (ErrorKind::Unsupported, _) => UNSUPPORTED_OPERATION,
            (_, Some(class)) => class,
            (ErrorKind::NotFound, None) => FILE_NOT_FOUND,
            (ErrorKind::InvalidInput, None) => ILLEGAL_ARGUMENT,
            // Java then tries the other NameNode, which is right while this one starts.
            (ErrorKind::Unavailable, None) => STANDBY,
            (_, None) => IO,
        };
        Self::new(class, error.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(howdah_http::refusal_class(&refusal), refusal.to_string())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match &*self.class {
            FILE_NOT_FOUND => StatusCode::NOT_FOUND,
            ILLEGAL_ARGUMENT | HADOOP_ILLEGAL_ARGUMENT | INVALID_PATH | UNSUPPORTED_OPERATION => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::FORBIDDEN,
        };
        howdah_http::remote_exception(status, &self.class, &self.message)
    }
}
