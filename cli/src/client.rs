//! The commands that use a cluster, and how they find it.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use howdah_config::{CONF_DIR_VARIABLE, Configuration, keys, take_generic_options};
use howdah_local::NAMESERVICE;

/// Enough to fill a fast network, and few enough to start at once on a large machine.
pub const MAX_THREADS: usize = 8;

pub fn dfs(conf_dir: Option<&Path>, mut args: Vec<String>) -> Result<ExitCode> {
    let site = Site::find(conf_dir, &mut args)?;
    // Help, and paths that are whole URIs, need no default cluster.
    let no_cluster = site.no_cluster.map(|reason| format!("{reason:#}"));
    run(howdah_shell::run(site.conf, no_cluster, args))
}

/// Paths that are whole URIs need no default cluster.
pub fn distcp(conf_dir: Option<&Path>, mut args: Vec<String>) -> Result<ExitCode> {
    run(howdah_distcp::run(Site::find(conf_dir, &mut args)?.conf, args))
}

pub fn complete_dfs(
    conf_dir: Option<&Path>,
    mut before: Vec<String>,
    word: &str,
) -> Result<Vec<String>> {
    let site = Site::find(conf_dir, &mut before)?;
    let no_cluster = site.no_cluster.map(|reason| reason.to_string());
    crate::block_on(Some(1), howdah_shell::complete(site.conf, no_cluster, &before, word))
}

/// Runs a tool that needs a cluster for all but its help. The first `names` arguments come before the generic options.
pub fn tool(
    conf_dir: Option<&Path>,
    mut args: Vec<String>,
    names: usize,
    tool: impl AsyncFnOnce(Configuration, Vec<String>) -> ExitCode,
) -> Result<ExitCode> {
    let mut options = args.split_off(names.min(args.len()));
    let site = Site::find(conf_dir, &mut options)?;
    let wants_help = options
        .first()
        .is_none_or(|arg| matches!(arg.as_str(), "-h" | "-help" | "--help" | "-info"));
    if !wants_help && let Some(reason) = site.no_cluster {
        return Err(reason);
    }
    args.extend(options);
    run(tool(site.conf, args))
}

/// Unlike the other tools, it has work to do without any argument.
pub fn balancer(conf_dir: Option<&Path>, mut args: Vec<String>) -> Result<ExitCode> {
    if !args.is_empty() {
        return tool(conf_dir, args, 0, howdah_admin::balancer);
    }
    run(howdah_admin::balancer(cluster_conf(conf_dir, &mut args)?, args))
}

/// The settings of a cluster that must be found. Takes the generic options out of `args`.
pub fn cluster_conf(conf_dir: Option<&Path>, args: &mut Vec<String>) -> Result<Configuration> {
    let site = Site::find(conf_dir, args)?;
    site.no_cluster.map_or(Ok(site.conf), Err)
}

fn run(command: impl Future<Output = ExitCode>) -> Result<ExitCode> {
    howdah_telemetry::init_client_logging();
    crate::block_on(Some(MAX_THREADS), command)
}

struct Site {
    conf: Configuration,
    /// Why no cluster was found, when the user named none.
    no_cluster: Option<anyhow::Error>,
}

impl Site {
    /// Takes the generic options out of `args`. A running `howdah up` is used only if the user
    /// points at no other cluster.
    fn find(conf_dir: Option<&Path>, args: &mut Vec<String>) -> Result<Self> {
        let mut conf = crate::load_site(conf_dir)?;
        take_generic_options(&mut conf, args)?;
        let has_site = conf_dir.is_some()
            || std::env::var_os(CONF_DIR_VARIABLE).is_some_and(|dir| !dir.is_empty());
        let is_elsewhere =
            |uri: String| uri.trim_end_matches('/') != format!("hdfs://{NAMESERVICE}");
        if has_site
            || conf.get("dfs.nameservices").is_some()
            || conf.trimmed(keys::DEFAULT_FS).is_some_and(is_elsewhere)
        {
            return Ok(Self { conf, no_cluster: None });
        }
        match howdah_local::find_running() {
            Ok(dir) => {
                let mut local = Configuration::from_dir(&dir)?;
                local.merge(&conf);
                Ok(Self { conf: local, no_cluster: None })
            }
            Err(reason) => Ok(Self { conf, no_cluster: Some(reason) }),
        }
    }
}
