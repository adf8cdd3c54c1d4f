//! The job client: from a command line to a submitted job, and on to its exit code.

mod example;
mod files;
mod monitor;
mod splits;
mod streaming;
mod submit;

use std::fmt::Display;
use std::io::Write;

use howdah_config::Configuration;

pub use self::example::example;
#[cfg(fuzzing)]
pub use self::streaming::fuzzing;
pub(crate) use self::streaming::split_paths;
pub use self::streaming::streaming;
pub(crate) use self::submit::run;
use crate::io::{InputSpec, OutputFormat};
use crate::keys::Keys;
use crate::programs::Program;
use crate::settings;

/// What a command line asks for.
pub(crate) struct Request {
    /// It holds the job's name.
    pub conf: Configuration,
    pub program: Program,
    pub inputs: Vec<InputSpec>,
    pub keys: Keys,
    pub output_format: OutputFormat,
    pub output: String,
    /// The items of `-files`.
    pub files: Vec<String>,
    /// The items of `-archives`.
    pub archives: Vec<String>,
    /// Return once the job is submitted, with no counters.
    pub background: bool,
}

/// Why a command did not succeed, in the kinds that Hadoop's exit codes tell apart.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    MissingFile(String),
    #[error(transparent)]
    Setting(#[from] howdah_config::Error),
    #[error("Output directory {0} already exists")]
    OutputExists(String),
    #[error("{0:#}")]
    Other(anyhow::Error),
    #[error("Job not successful!")]
    JobFailed,
    #[error("Interrupted")]
    Interrupted,
}

/// `#[from]` would also make it the source, and its message would be printed twice.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

impl From<howdah_hdfs_client::Error> for Refusal {
    fn from(error: howdah_hdfs_client::Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<howdah_yarn_client::Error> for Refusal {
    fn from(error: howdah_yarn_client::Error) -> Self {
        Self::Other(error.into())
    }
}

/// Applies the generic options at the front of `args`.
pub(crate) fn apply_generic_options(
    conf: &mut Configuration,
    args: &mut Vec<String>,
) -> Result<(), Refusal> {
    howdah_config::take_generic_options(conf, args).map_err(|error| match error {
        howdah_config::Error::Option { .. } => Refusal::Usage(error.to_string()),
        other => other.into(),
    })?;
    settings::rename_old_keys(conf);
    Ok(())
}

pub(crate) fn is_help(arg: &str) -> bool {
    matches!(arg, "-h" | "-help" | "--help" | "-info")
}

/// A closed stream is no reason to abandon a job, so write errors are dropped here and in [`log`].
pub(crate) fn print(mut stream: impl Write, text: &str) {
    _ = stream.write_all(format!("{text}\n").as_bytes());
}

/// One line in the layout of Hadoop's console log, which scripts parse.
pub fn log(level_and_source: &str, message: impl Display) {
    let time = jiff::Zoned::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
    print(std::io::stderr(), &format!("{time} {level_and_source}: {message}"));
}
