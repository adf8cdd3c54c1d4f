//! The `yarn` command, with Hadoop's flags, output and exit codes.
//!
//! - `application`, `attempt` (with containers), `node`, `queue` and `logs` each hold subcommands.
//! - `flags` reads their arguments, and `layout` lays out their tables and reports.

mod application;
mod attempt;
mod flags;
mod layout;
mod logs;
mod node;
mod queue;

use std::fmt;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use howdah_config::{Configuration, TOOL_FAILED};

use crate::flags::{Flags, Misuse};

/// Each subcommand, and the forms of its arguments. A word that starts with a dash is a flag.
const SUBCOMMANDS: [(&str, &[&str]); 6] = [
    ("application", application::USAGE),
    ("applicationattempt", attempt::ATTEMPT_USAGE),
    ("container", attempt::CONTAINER_USAGE),
    ("logs", logs::USAGE),
    ("node", node::USAGE),
    ("queue", queue::USAGE),
];

/// A failure that Hadoop reports on standard output, where scripts look for it.
#[derive(Debug)]
struct NotFound(String);

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotFound {}

/// `args` starts with the subcommand.
pub async fn run(conf: Configuration, args: Vec<String>) -> ExitCode {
    let Err(error) = dispatch(&conf, &args).await else { return ExitCode::SUCCESS };
    let is_closed = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
    // There is nowhere left to report a failure to write these.
    if error.is::<NotFound>() {
        _ = print(&error);
    } else if !error.downcast_ref().is_some_and(is_closed) {
        _ = writeln!(std::io::stderr(), "yarn: {error:#}");
    }
    TOOL_FAILED.into()
}

async fn dispatch(conf: &Configuration, args: &[String]) -> Result<()> {
    let is_help = |word: &str| matches!(word, "-h" | "-help" | "--help");
    let Some((name, args)) = args.split_first() else { bail!("name a command\n{}", overview()) };
    let name = if name == "app" { "application" } else { name };
    let Some((_, forms)) = SUBCOMMANDS.iter().find(|(known, _)| *known == name) else {
        return match is_help(name) {
            true => print(overview()),
            false => Err(anyhow!("the command {name} is unsupported\n{}", overview())),
        };
    };
    if args.first().is_some_and(|first| is_help(first)) {
        return print(usage(name, forms));
    }
    let outcome = async {
        let flags = &Flags::parse(args, forms)?;
        match name {
            "application" => application::run(conf, flags).await,
            "applicationattempt" => attempt::attempts(conf, flags).await,
            "container" => attempt::containers(conf, flags).await,
            "logs" => logs::run(conf, flags).await,
            "node" => node::run(conf, flags).await,
            _ => queue::run(conf, flags).await,
        }
    };
    outcome.await.map_err(|error| match error.is::<Misuse>() {
        true => anyhow!("{error}\n{}", usage(name, forms)),
        false => error,
    })
}

/// The words that may follow `before` in a command line.
pub fn complete(before: &[String]) -> Vec<String> {
    let Some(first) = before.first() else {
        return SUBCOMMANDS.iter().map(|(name, _)| (*name).into()).collect();
    };
    let chosen = SUBCOMMANDS.iter().find(|(name, _)| name.starts_with(first.as_str()));
    let forms = chosen.iter().flat_map(|(_, forms)| *forms);
    let mut flags: Vec<String> =
        forms.flat_map(|form| flags::names(form)).map(Into::into).collect();
    flags.sort();
    flags.dedup();
    flags
}

fn usage(name: &str, forms: &[&str]) -> String {
    let lines: Vec<_> = forms.iter().map(|form| format!("howdah yarn {name} {form}")).collect();
    format!("usage: {}", lines.join("\n       "))
}

fn overview() -> String {
    SUBCOMMANDS.map(|(name, forms)| usage(name, forms)).join("\n")
}

fn print(line: impl fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
