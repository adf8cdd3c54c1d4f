//! The commands that look after jobs, native and Java.
//!
//! - `command` is `howdah job`, with the flags of `mapred job`, and `views` is what it prints.
//! - `step` is what the pod of a `HadoopJob` runs.
//! - `jobs` finds out about a job for both, and for the console.

mod command;
mod jobs;
mod step;
mod views;

pub use command::job;
pub use jobs::{Jobs, MAPREDUCE};
pub use step::step;
