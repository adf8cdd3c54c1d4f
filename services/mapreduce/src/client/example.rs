//! `howdah example`.

use std::io::{stderr, stdout};
use std::process::ExitCode;

use anyhow::Error;
use howdah_config::{Configuration, TOOL_FAILED};
use tokio::runtime::Handle;

use super::{Refusal, is_help, print};
use crate::api::Cluster;
use crate::examples::{COMMANDS, Command};

const GENERIC_OPTIONS: &str = "[-D KEY=VALUE]... [-conf FILE] [-fs URI]";

/// Runs `howdah example NAME ARGS...`, on a multi-threaded runtime.
pub async fn example(conf: Configuration, mut args: Vec<String>) -> ExitCode {
    let name = if args.is_empty() { String::new() } else { args.remove(0) };
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        if is_help(&name) {
            print(stdout(), &menu());
            return ExitCode::SUCCESS;
        }
        let problem = match &*name {
            "" => "name an example".to_owned(),
            _ => format!("the example {name:?} is unsupported"),
        };
        print(stderr(), &format!("example: {problem}\n{}", menu()));
        return TOOL_FAILED.into();
    };
    if args.first().is_some_and(|arg| is_help(arg)) {
        print(stdout(), &usage(command));
        return ExitCode::SUCCESS;
    }
    if args.is_empty() {
        return refuse(command, &Refusal::Usage(format!("{name} needs arguments")).into());
    }
    let runtime = Handle::current();
    let running = tokio::task::spawn_blocking(move || {
        let cluster = Cluster::new(conf, &mut args, runtime)?;
        command.run(&cluster, args)
    });
    match running.await.unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => refuse(command, &error),
    }
}

fn refuse(command: &Command, error: &Error) -> ExitCode {
    print(stderr(), &format!("example: {error:#}"));
    let [bad_usage, failed_job, other] = command.exit_codes;
    ExitCode::from(match error.downcast_ref() {
        Some(Refusal::Usage(_)) => {
            print(stderr(), &usage(command));
            bad_usage
        }
        Some(Refusal::JobFailed) => failed_job,
        Some(Refusal::Interrupted) => 130,
        _ => other,
    })
}

fn usage(command: &Command) -> String {
    let Command { name, synopsis, purpose, .. } = command;
    format!("Usage: howdah example {name} {GENERIC_OPTIONS} {synopsis}\n\n{purpose}")
}

fn menu() -> String {
    let lines =
        COMMANDS.iter().map(|command| format!("\n  {:14}{}", command.name, command.purpose));
    format!("Usage: howdah example NAME {GENERIC_OPTIONS} ARGS...\n{}", lines.collect::<String>())
}
