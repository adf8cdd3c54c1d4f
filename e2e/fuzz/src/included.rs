//! Private modules that depend on nothing else of their crate, compiled here from their own files.

#![allow(dead_code, reason = "only their parsers are called")]

#[path = "../../../libs/jmx/src/pattern.rs"]
pub mod bean_pattern;
#[path = "../../../cli/yarn/src/flags.rs"]
pub mod flags;
#[path = "../../../services/mapreduce/src/examples/java_regex.rs"]
pub mod java_regex;
#[path = "../../../services/nodemanager/src/process.rs"]
pub mod process;
#[path = "../../../services/nodemanager/src/launch/script.rs"]
pub mod script;
#[path = "../../../services/resourcemanager/src/election/seat.rs"]
pub mod seat;
#[path = "../../../operator/src/resources/size.rs"]
pub mod size;

/// `size` names this for its schema.
fn rule(_expression: &str, _message: &str) {}
