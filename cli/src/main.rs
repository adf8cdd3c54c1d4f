//! The `howdah` binary. It parses arguments, calls a library and prints the outcome.
//!
//! - `args` is the command line, and `links` maps those of Hadoop's tools onto it.
//! - `client` runs the commands that use a cluster, and `daemon` those that make one up.
//! - `backup` saves the namespace, and `recovery` mends the folders of stopped NameNodes.
//! - `token` handles tokens, `console` signs in to the web console, and `completion` answers the Tab key.

mod args;
mod backup;
mod client;
mod completion;
mod console;
mod daemon;
mod links;
mod mount;
mod recovery;
mod token;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use howdah_config::Configuration;

use crate::args::{Cli, Command, NamenodeCommand, OperatorCommand, UpArgs};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome =
        links::translate(std::env::args_os().collect()).map(Cli::parse_from).and_then(run);
    outcome.unwrap_or_else(|error| {
        _ = writeln!(std::io::stderr(), "howdah: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let conf_dir = cli.config.as_deref();
    match cli.command {
        Command::Up(args) => {
            ensure!(
                conf_dir.is_none(),
                "up writes its own configuration; use -D instead of --config"
            );
            up(args)
        }
        Command::Dfs(tool) => client::dfs(conf_dir, tool.args),
        Command::Distcp(tool) => client::distcp(conf_dir, tool.args),
        Command::Dfsadmin(tool) => client::tool(conf_dir, tool.args, 0, howdah_admin::dfsadmin),
        Command::Fsck(tool) => client::tool(conf_dir, tool.args, 0, howdah_admin::fsck),
        Command::Haadmin(tool) => client::tool(conf_dir, tool.args, 0, howdah_admin::haadmin),
        Command::Balancer(tool) => client::balancer(conf_dir, tool.args),
        Command::Lsof(tool) => client::tool(conf_dir, tool.args, 0, howdah_admin::lsof),
        Command::Token(args) => token::run(conf_dir, args),
        Command::Console(args) => console::run(conf_dir, args),
        Command::Mount(args) => mount::run(conf_dir, args),
        Command::Backup(args) => backup::run(conf_dir, args),
        Command::Restore(args) => recovery::restore(conf_dir, args),
        Command::Example(tool) => client::tool(conf_dir, tool.args, 1, howdah_mapreduce::example),
        Command::Streaming(tool) => {
            client::tool(conf_dir, tool.args, 0, howdah_mapreduce::streaming)
        }
        Command::Jar(tool) => Ok(howdah_jar::run(with_conf_dir(conf_dir, tool.args))),
        Command::Classpath(tool) => Ok(howdah_jar::classpath(with_conf_dir(conf_dir, tool.args))),
        Command::Version => Ok(howdah_jar::version()),
        Command::Job(tool) => client::tool(conf_dir, tool.args, 0, howdah_job::job),
        Command::Yarn(tool) => client::tool(conf_dir, tool.args, 1, howdah_yarn_cli::run),
        Command::Step { orders } => {
            block_on(Some(1), howdah_job::step(load_site(conf_dir)?, &orders))?
        }
        Command::Namenode { command: None, daemon } => {
            daemon::run(conf_dir, daemon, |conf| howdah_namenode::run(conf, howdah_console::routes))
        }
        Command::Namenode { command: Some(NamenodeCommand::Recover(args)), .. } => {
            recovery::recover(conf_dir, args)
        }
        Command::Datanode(args) => {
            daemon::keep_threads_small();
            daemon::run(conf_dir, args, howdah_datanode::run)
        }
        Command::Resourcemanager(args) => daemon::run(conf_dir, args, howdah_resourcemanager::run),
        Command::Nodemanager(args) => daemon::run(conf_dir, args, howdah_nodemanager::run),
        Command::Operator { command: None } => daemon::serve(howdah_operator::run()),
        Command::Operator { command: Some(OperatorCommand::Crds { dir }) } => write_crds(&dir),
        Command::Completions { shell } => completion::print_script(shell),
        Command::Complete { words } => completion::print_candidates(words),
        Command::MapreduceContainer(tool) => {
            howdah_telemetry::init_logging();
            howdah_distcp::register();
            block_on(None, howdah_mapreduce::container(tool.args))
        }
        Command::ContainerKeeper(_) => Ok(howdah_nodemanager::keep_container()),
    }
}

fn up(args: UpArgs) -> Result<ExitCode> {
    let UpArgs { dir, datanodes, racks, ha, auth, definitions, command } = args;
    howdah_local::up(howdah_local::Options {
        dir,
        shape: howdah_local::ShapeRequest { datanodes, racks, ha },
        authentication: auth,
        overrides: definitions.into_iter().map(|setting| (setting.key, setting.value)).collect(),
        command,
    })
}

fn write_crds(dir: &Path) -> Result<ExitCode> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    for (name, yaml) in howdah_operator::crds() {
        let path = dir.join(name);
        std::fs::write(&path, yaml).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Java reads the folder itself.
fn with_conf_dir(conf_dir: Option<&Path>, args: Vec<String>) -> Vec<String> {
    let option =
        conf_dir.into_iter().flat_map(|dir| ["--config".into(), dir.display().to_string()]);
    option.chain(args).collect()
}

/// The site files in the folder that `--config` or else `HADOOP_CONF_DIR` names.
fn load_site(conf_dir: Option<&Path>) -> howdah_config::Result<Configuration> {
    conf_dir.map_or_else(Configuration::from_environment, Configuration::from_dir)
}

/// Runs `work` on a thread for each core, up to `max_threads`.
fn block_on<T>(max_threads: Option<usize>, work: impl Future<Output = T>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Some(max_threads) = max_threads {
        builder.worker_threads(
            std::thread::available_parallelism().map_or(1, usize::from).min(max_threads),
        );
    }
    let runtime = builder.enable_all().build().context("cannot start threads")?;
    let output = runtime.block_on(work);
    // A thread that is blocked, on stdin for instance, must not hold up the exit.
    runtime.shutdown_background();
    Ok(output)
}
