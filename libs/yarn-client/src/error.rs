//! What can go wrong, sorted by what the caller can do about it.

use howdah_yarn_wire::Invalid;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, the environment or the request is wrong.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The ResourceManager said no, and would again.
    #[error("{0}")]
    Refused(String),
    /// The credential is missing or no good, or its user may not do this.
    #[error("{0}")]
    Denied(String),
    /// The ResourceManager did not answer for as long as the settings allow.
    #[error("cannot reach the ResourceManager at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// The attempt is over, and its master should exit.
    #[error("the session with the ResourceManager ended: {0}")]
    SessionEnded(String),
}

impl From<howdah_config::Error> for Error {
    fn from(error: howdah_config::Error) -> Self {
        Invalid::new(error.to_string()).into()
    }
}

impl From<howdah_security::Error> for Error {
    fn from(error: howdah_security::Error) -> Self {
        Invalid::from(error).into()
    }
}

/// An error and its causes on one line. Transport errors say little at the top.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut messages: Vec<String> =
        std::iter::successors(Some(error), |e| e.source()).map(|e| e.to_string()).collect();
    messages.dedup();
    messages.join(": ")
}
