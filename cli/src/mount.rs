//! `howdah mount`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::args::MountArgs;
use crate::client;

pub fn run(conf_dir: Option<&Path>, args: MountArgs) -> Result<ExitCode> {
    let MountArgs { dir, path, read_only, settings } = args;
    let conf = client::cluster_conf(conf_dir, &mut settings.into_options())?;
    howdah_telemetry::init_client_logging();
    let options = howdah_mount::Options { dir: dir.clone(), path, read_only };
    let serve = async {
        let stop = howdah_telemetry::shutdown_signal();
        let announce = |root: &_| {
            _ = writeln!(io::stderr(), "{root} is at {}; Ctrl-C unmounts it", dir.display());
        };
        howdah_mount::mount(conf, options, announce, stop).await
    };
    crate::block_on(Some(client::MAX_THREADS), serve)??;
    Ok(ExitCode::SUCCESS)
}
