//! `howdah console`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use howdah_console::Invitation;

use crate::args::ConsoleArgs;

pub fn run(conf_dir: Option<&Path>, args: ConsoleArgs) -> Result<ExitCode> {
    let ConsoleArgs { user, lifetime, url, settings } = args;
    let conf = crate::client::cluster_conf(conf_dir, &mut settings.into_options())?;
    howdah_telemetry::init_client_logging();
    let link = crate::block_on(Some(1), Invitation { user, lifetime, url }.link(&conf))??;
    writeln!(std::io::stdout(), "{link}")?;
    Ok(ExitCode::SUCCESS)
}
