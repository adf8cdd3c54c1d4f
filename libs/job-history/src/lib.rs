//! The records of MapReduce jobs, native and Java.
//!
//! - [`Job`] is what is known of one, and `ids` names its tasks and attempts.
//! - [`History`] is their folder in HDFS. Native masters save a [`Job`] there, and Java masters
//!   leave a log of events, which `jhist` reads.
//! - [`serve`] answers Java clients as Hadoop's history server does, and [`ask_java_master`] puts
//!   the same questions to a running Java job. `convert` translates for both.

mod convert;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod ids;
mod java_master;
mod jhist;
mod job;
mod server;

pub use history::{History, folder};
pub use ids::{AttemptId, Kind, TaskId};
pub use java_master::ask_java_master;
pub use job::{Attempt, Counters, Group, Job, Label, State, Task};
pub use server::{RPC_METHODS, serve};

mod proto {
    #![allow(clippy::enum_variant_names, reason = "the names are Hadoop's")]
    include!(concat!(env!("OUT_DIR"), "/hadoop.mapreduce.rs"));
}
