use std::fmt::Display;
use std::io;

pub type Result<T> = std::result::Result<T, Error>;

/// Its message has the whole cause, and no secret.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    /// The credentials are missing or wrong, or do not allow this.
    Denied,
    /// The object is no longer the one that was asked for.
    Changed,
    /// A URL, key or setting cannot be used.
    Invalid,
    Other,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error as Cause;
        match error {
            Cause::NotFound { source, .. } => Self::new(ErrorKind::NotFound, source),
            Cause::PermissionDenied { source, .. } | Cause::Unauthenticated { source, .. } => {
                Self::new(ErrorKind::Denied, format!("the store denied access: {source}"))
            }
            Cause::Precondition { .. } => {
                Self::new(ErrorKind::Changed, "the object changed while it was read")
            }
            Cause::Generic { source, .. } => Self::new(ErrorKind::Other, source),
            other => Self::new(ErrorKind::Other, other),
        }
    }
}

impl From<howdah_config::Error> for Error {
    fn from(error: howdah_config::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::Denied => io::ErrorKind::PermissionDenied,
            ErrorKind::Invalid => io::ErrorKind::InvalidInput,
            ErrorKind::Changed | ErrorKind::Other => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
