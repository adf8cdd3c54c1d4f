//! The commands that administer HDFS, with Hadoop's flags, output and exit codes.
//!
//! - `dfsadmin` and `haadmin` each hold a table of commands, which `menu` runs and explains.
//! - `report` prints the cluster, `quota` sets quotas, and `duty` takes DataNodes out of service.
//! - `lsof` lists who has files open.
//! - `balancer` follows the NameNode's balancing, and `fsck` is the command line over [`howdah_fsck`].

mod balancer;
mod dfsadmin;
mod duty;
mod fsck;
#[cfg(fuzzing)]
pub mod fuzzing;
mod haadmin;
mod lsof;
mod menu;
mod quota;
mod report;
mod table;

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
pub use balancer::balancer;
pub use dfsadmin::dfsadmin;
pub use fsck::fsck;
pub use haadmin::haadmin;
use howdah_admin_client::Nameservice;
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_wire::proto::{
    GetDelegationTokenRequestProto, GetDelegationTokenResponseProto, TokenProto,
};
use howdah_security::{Credential, Token};
pub use lsof::lsof;
pub use table::table;

/// The control ports of the default file system, for an administrator.
pub async fn control(conf: &Configuration) -> Result<Nameservice> {
    let nameservice = nameservice(conf).await?;
    if !nameservice.security().is_enforced() {
        // The ports then ask for no name, so this guards against mistakes. It is the cheapest call
        // that only a superuser may make.
        FileSystem::new(conf)?.call::<()>("getCurrentEditLogTxid", ()).await?;
    }
    Ok(nameservice)
}

/// The control ports of the default file system. They take only tokens, so a Kerberos ticket is
/// first traded for one.
pub async fn nameservice(conf: &Configuration) -> Result<Nameservice> {
    let fs = FileSystem::new(conf)?;
    let nameservice = Nameservice::behind(conf, fs.root().authority().unwrap_or_default())?;
    if !fs.credential().kerberos() || fs.credential().token().is_some() {
        return Ok(nameservice);
    }
    let request = GetDelegationTokenRequestProto::default();
    let reply: GetDelegationTokenResponseProto = fs.call("getDelegationToken", request).await?;
    let TokenProto { identifier, password, kind, service } =
        reply.token.context("the cluster issues no tokens")?;
    let credential = Credential::of(Token { identifier, password, kind, service })?;
    Nameservice::with_security(conf, nameservice.security().clone().with_credential(credential))
}

/// The words that may follow `before` in a command line of `tool`, if it is one of ours.
pub fn complete(tool: &str, before: &[String]) -> Option<Vec<String>> {
    match tool {
        "dfsadmin" => Some(dfsadmin::DFSADMIN.complete(before)),
        "haadmin" => Some(haadmin::HAADMIN.complete(before)),
        "balancer" => Some(menu::keywords(balancer::USAGE.lines().next()?)),
        "fsck" => Some(menu::keywords(fsck::USAGE.lines().next()?)),
        _ => None,
    }
}

fn wants_help(args: &[String]) -> bool {
    args.first().is_some_and(|first| matches!(first.as_str(), "-h" | "-help" | "--help"))
}

/// Reads a number as a setting is read, so it may end in a unit such as `k`.
fn parse_size(text: &str) -> Option<u64> {
    Configuration::from_iter([("size", text)]).bytes("size").ok().flatten()
}

/// The pauses between looks at something that may take a moment or a day.
fn growing_pauses() -> impl FnMut() -> Duration {
    const LONGEST: Duration = Duration::from_secs(5);
    let mut pause = Duration::from_millis(100);
    move || {
        pause = LONGEST.min(pause * 3 / 2);
        pause
    }
}

fn print(text: &str) -> std::io::Result<()> {
    std::io::stdout().write_all(text.as_bytes())
}

fn complain(text: &str) {
    // There is nowhere left to report a failure of stderr.
    _ = writeln!(std::io::stderr(), "{text}");
}
