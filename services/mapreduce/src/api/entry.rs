//! The `main` of a user's program.

use std::io::stderr;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use howdah_config::{CONF_DIR_VARIABLE, Configuration};

use super::{Cluster, Plan, stages};
use crate::client::{Refusal, print};

/// Call this, and nothing else, from the program's own `main`, with every plan that it may run.
///
/// Started by a user, it calls `client` with the cluster of `HADOOP_CONF_DIR` and with the
/// arguments that follow `-D`, `-conf`, `-fs`, `-files` and `-archives`. Started by the cluster, it
/// runs tasks. The exit code is 0, 130 after an interrupt, and 1 after any other error.
pub fn main(
    plans: impl IntoIterator<Item = Plan>,
    client: impl FnOnce(&Cluster, &[String]) -> Result<()>,
) -> ExitCode {
    run(plans.into_iter().collect(), client).unwrap_or_else(|error| {
        print(stderr(), &format!("error: {error:#}"));
        match error.downcast_ref() {
            Some(Refusal::Interrupted) => ExitCode::from(130),
            _ => ExitCode::FAILURE,
        }
    })
}

fn run(
    plans: Vec<Plan>,
    client: impl FnOnce(&Cluster, &[String]) -> Result<()>,
) -> Result<ExitCode> {
    stages::register(plans)?;
    let args = std::env::args_os().skip(1).map(|arg| arg.into_string());
    let args = args.collect::<Result<Vec<_>, _>>();
    let mut args = args.map_err(|arg| anyhow!("the argument {arg:?} is not UTF-8"))?;
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = if args.first().is_some_and(|arg| arg == "mapreduce-container") {
        howdah_telemetry::init_logging();
        Ok(runtime.block_on(crate::container(args.split_off(1))))
    } else {
        howdah_telemetry::init_client_logging();
        let conf = site(&mut args)?;
        let cluster = Cluster::new(conf, &mut args, runtime.handle().clone())?;
        client(&cluster, &args).map(|()| ExitCode::SUCCESS)
    };
    // An attempt that is stuck must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn site(args: &mut Vec<String>) -> Result<Configuration> {
    let mut conf = Configuration::from_environment()?;
    howdah_config::take_generic_options(&mut conf, args)?;
    ensure!(
        conf.trimmed(howdah_config::keys::DEFAULT_FS).is_some(),
        "no cluster is named: set {CONF_DIR_VARIABLE}, or run this after `howdah up --`"
    );
    Ok(conf)
}
