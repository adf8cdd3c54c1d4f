//! The errors that change an exit code, or what happens next.

use std::io;

use anyhow::Error;
use howdah_hdfs_client::ErrorKind;

/// Java's -999.
const OTHER_FAILURE: u8 = 25;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Invalid arguments: {0}")]
    Usage(String),
    #[error("Invalid input: {0}")]
    Input(String),
    #[error("Duplicate files in input path: File {0} and {1} would cause duplicates. Aborting")]
    Duplicate(String, String),
    #[error("ACLs not supported for file system: {0}")]
    NoAcls(String),
    #[error("XAttrs not supported for file system: {0}")]
    NoXAttrs(String),
    #[error("Interrupted; run the same command again to resume")]
    Interrupted,
}

/// The context of a problem with one source path, which `-i` passes over.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSource(pub String);

/// A fact about a file that a second try would find again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lasting(pub String);

pub fn exit_code(error: &Error) -> u8 {
    match error.downcast_ref() {
        Some(Refusal::Usage(_) | Refusal::Input(_)) => 255,
        Some(Refusal::Duplicate(..)) => 254,
        Some(Refusal::NoAcls(_)) => 253,
        Some(Refusal::NoXAttrs(_)) => 252,
        Some(Refusal::Interrupted) => 130,
        None => OTHER_FAILURE,
    }
}

pub fn is_worth_retrying(error: &Error) -> bool {
    if let Some(error) = error.downcast_ref::<howdah_hdfs_client::Error>() {
        // The client has waited for minutes before it calls a cluster unavailable.
        return matches!(
            error.kind(),
            ErrorKind::Other | ErrorKind::LeaseLost | ErrorKind::BlockUnavailable
        );
    }
    if let Some(error) = error.downcast_ref::<howdah_object_store::Error>() {
        use howdah_object_store::ErrorKind::{Changed, Other};
        return matches!(error.kind(), Changed | Other);
    }
    !error.is::<Lasting>() && !error.is::<io::Error>()
}
