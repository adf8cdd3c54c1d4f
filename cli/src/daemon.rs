//! The commands that run until they are told to stop.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use howdah_config::{Configuration, take_generic_options};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::args::DaemonArgs;

pub fn run(
    conf_dir: Option<&Path>,
    mut args: DaemonArgs,
    daemon: impl AsyncFnOnce(Configuration) -> Result<()>,
) -> Result<ExitCode> {
    let mut conf = crate::load_site(conf_dir)?;
    take_generic_options(&mut conf, &mut args.options)?;
    if let Some(extra) = args.options.first() {
        bail!("the argument `{extra}` is unsupported: a daemon takes -D KEY=VALUE and -conf FILE");
    }
    serve(daemon(conf))
}

pub fn serve(daemon: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    howdah_telemetry::init_logging();
    allow_many_open_files();
    let outcome = crate::block_on(None, daemon);
    howdah_telemetry::flush_audit();
    outcome??;
    Ok(ExitCode::SUCCESS)
}

/// For a daemon with a thread for each connection. The allocator gives each thread pages of its own,
/// and as huge pages those take megabytes however little they hold. A refusal costs only memory.
pub fn keep_threads_small() {
    _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// The usual soft limit of 1,024 is too low for a server. Should raising it fail, it still holds.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
