//! The NameNode: the namespace, and the map of where its blocks are.
//!
//! ```text
//! daemon            starts and stops the tasks                backup   saves and restores the records
//! client_protocol   Hadoop's calls, translated                ha_protocol   those of `haadmin`
//! control           who may call what on the control port     accounts   tokens and users
//!   namenode        the active's work; leases                 grants   block tokens, and who uses them
//!   journal         batches operations into log entries
//!   namespace       what operations mean, with no I/O        blocks   placement, reports, repair
//!   consensus       Raft: the log, elections, proof of leadership
//!   store           records on disk, read without locks
//! ```

mod accounts;
mod backup;
mod blocks;
mod client_protocol;
mod codec;
mod consensus;
mod control;
mod daemon;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod grants;
mod ha_protocol;
mod ids;
mod journal;
mod leases;
mod metrics;
mod namenode;
mod namespace;
mod settings;
mod status;
mod store;

use std::sync::Arc;

use anyhow::Context;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_host::{Disk, RealDisk};
use howdah_http::Gate;
use howdah_telemetry::Daemon;

pub use crate::backup::{Summary, describe_backup, holds_namespace, restore, verify_backup};
pub use crate::client_protocol::RPC_METHODS;
pub use crate::consensus::Recovered;
pub use crate::control::RULES;
use crate::settings::Settings;

/// Makes further routes for the HTTP port, such as the console's, which needs other services too.
pub type Guest = fn(&Configuration, &Gate, Accounts) -> anyhow::Result<axum::Router>;

/// Runs a NameNode or a witness until it is told to stop or its disk fails.
pub fn run(conf: Configuration, guest: Guest) -> Daemon<anyhow::Result<()>> {
    Box::pin(daemon::run(conf, guest))
}

/// The same without HTTP, signals or the trash emptier, until it is dropped or its disk fails.
pub fn serve(conf: Configuration, disk: Arc<dyn Disk>) -> Daemon<anyhow::Result<()>> {
    Box::pin(daemon::serve(conf, disk))
}

/// Makes the stopped voter that `conf` names the whole group, with everything in its log applied.
/// Changes that only the other voters held are lost.
pub fn recover_from_survivor(conf: &Configuration) -> anyhow::Result<Recovered> {
    let settings = Settings::offline(conf)?;
    let recover = || {
        let _lock = RealDisk.lock(&settings.folder)?;
        consensus::recover(Arc::new(RealDisk), &settings)
    };
    recover().with_context(|| format!("cannot recover from {}", settings.folder.display()))
}
