use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A key, a token or a setting cannot be used. The message names the cause, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// For `map_err`: says what was being used when the cause arose.
    pub(crate) fn about<E: Display>(subject: impl Display) -> impl Fn(E) -> Self {
        move |cause| Self(format!("{subject}: {cause}"))
    }
}

impl From<howdah_config::Error> for Error {
    fn from(error: howdah_config::Error) -> Self {
        Self(error.to_string())
    }
}
