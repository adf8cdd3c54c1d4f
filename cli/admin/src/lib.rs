//! The commands that administer HDFS, with Hadoop's flags, output and exit codes.
//!
//! - `dfsadmin` and `haadmin` each hold a table of commands, which `menu` runs and explains.
//! - `report` prints the cluster, `quota` sets quotas, and `duty` takes DataNodes out of service.
//! - `balancer` follows the NameNode's balancing, and `fsck` is the command line over [`howdah_fsck`].

mod balancer;
mod dfsadmin;
mod duty;
mod fsck;
mod haadmin;
mod menu;
mod quota;
mod report;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
pub use balancer::balancer;
pub use dfsadmin::dfsadmin;
pub use fsck::fsck;
pub use haadmin::haadmin;
use howdah_admin_client::Nameservice;
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;

/// Hadoop's tools exit with -1 on any error.
const FAILED: u8 = 255;

/// The control ports of the default file system, for a superuser. They ask for no name themselves,
/// so this guards against mistakes, as simple authentication does.
pub async fn control(conf: &Configuration) -> Result<Nameservice> {
    let fs = FileSystem::new(conf)?;
    let nameservice = howdah_fsck::nameservice_behind(conf, &fs)?;
    // The cheapest call that only a superuser may make.
    fs.call::<()>("getCurrentEditLogTxid", ()).await?;
    Ok(nameservice)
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
