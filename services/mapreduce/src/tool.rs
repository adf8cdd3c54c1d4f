//! For the commands of `howdah` that live in other crates and run jobs, such as `distcp`.

use anyhow::{Error, Result};
use howdah_config::Configuration;
use tokio::runtime::Handle;

use crate::api::Cluster;
pub use crate::api::stages::add_built_in;
use crate::client::Refusal;
pub use crate::client::log;
pub use crate::examples::java_regex::translate as translate_java_regex;

/// `runtime` must be multi-threaded.
pub fn cluster(conf: Configuration, runtime: Handle) -> Result<Cluster> {
    Cluster::new(conf, &mut Vec::new(), runtime)
}

/// Whether a signal ended the job that gave this error.
pub fn is_interrupt(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(Refusal::Interrupted))
}
