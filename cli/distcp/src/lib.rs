//! `howdah distcp`: copies trees between HDFS clusters, object stores and this machine.
//!
//! 1. `options` reads the command line, and `layout` decides where each source goes.
//! 2. `survey` walks sources and target side by side. It makes the missing folders, and writes what
//!    else is to be done to a `spool`, so that memory does not grow with the tree.
//! 3. The `copier` moves the files, in the maps of a `job` or in this process. It drafts each in the
//!    `workspace`, checks its `sum`, gives it what is to `preserve`, and renames it.
//! 4. `finish` deletes what the sources lack, and sets the folders' attributes.
//!
//! `store` hides where a path is, `rules` says which files need copying, and `tally` counts.

mod command;
mod copier;
mod failure;
mod filters;
mod finish;
#[cfg(fuzzing)]
pub mod fuzzing;
mod job;
mod layout;
mod options;
mod preserve;
mod report;
mod rules;
mod side;
mod spool;
mod store;
mod sum;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod workspace;

pub use command::run;
pub use job::register;
