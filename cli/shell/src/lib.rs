//! `howdah dfs`: Hadoop's file system shell, with its flags, output and exit codes.
//!
//! A command is one file in `commands`, with an entry in that module's table. It gets its parsed
//! `arguments` and the `shell`, which expands globs into `item`s and prints output and errors.
//! `walk` takes a command through those items, and through the trees below them.
//!
//! Commands that have a source and a target name both as a `location`, here or in HDFS.
//! `destination` decides where each source goes, `copy` moves the bytes, and `preserve` the attributes.

mod acl;
mod arguments;
mod commands;
mod completion;
mod copy;
mod destination;
mod error;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod item;
mod location;
mod mode;
mod preserve;
mod shell;
mod walk;

use std::process::ExitCode;

use howdah_config::{Configuration, TOOL_FAILED};

use crate::arguments::Arguments;
use crate::commands::{Command, help};
pub use crate::completion::complete;
use crate::error::{Error, Result};
use crate::shell::{Shell, print_error};

const FAILED: u8 = 1;
const INTERRUPTED: u8 = 130;
/// What a shell reports for a program that SIGPIPE ended.
const OUTPUT_CLOSED: u8 = 141;

/// Runs one command, such as `["-ls", "/"]`, from which the generic options have been taken.
///
/// `no_cluster` is the message for a path that needs a default file system, if `conf` has none.
/// It writes its output with blocking calls, so give it a thread of its own, as `block_on` does.
pub async fn run(
    conf: Configuration,
    no_cluster: Option<String>,
    mut args: Vec<String>,
) -> ExitCode {
    let Some(word) = args.first().cloned() else {
        print_error(help::overview().trim_end());
        return TOOL_FAILED.into();
    };
    let shell = Shell::new(word.trim_start_matches('-'), conf, no_cluster);
    if let Some((_, meaning, advice)) = commands::DEPRECATED.iter().find(|(old, ..)| *old == word) {
        shell.warn(&format!("DEPRECATED: Please use '{advice}' instead."));
        args.splice(..1, meaning.map(String::from));
    }
    let command = match commands::find(&args[0]) {
        Ok(command) => command,
        Err(reason) => {
            print_error(&format!("{word}: {reason}\n{}", help::overview().trim_end()));
            return TOOL_FAILED.into();
        }
    };
    let code = match execute(&shell, command, &args[1..]).await {
        Ok(()) if shell.has_failed() => FAILED,
        Ok(()) => 0,
        Err(Error::Failed(message) | Error::Fatal(message)) => {
            shell.warn(&message);
            FAILED
        }
        Err(Error::Usage(message)) => {
            print_error(&format!("{word}: {message}\n{}", help::usage(command)));
            TOOL_FAILED
        }
        Err(Error::Interrupted) => {
            shell.warn("Interrupted");
            INTERRUPTED
        }
        Err(Error::OutputClosed) => OUTPUT_CLOSED,
    };
    code.into()
}

async fn execute(shell: &Shell, command: &Command, args: &[String]) -> Result<()> {
    if args == ["--help"] {
        shell.print(help::explain(command))?;
    } else {
        (command.run)(shell, Arguments::parse(&command.syntax, args)?).await?;
    }
    shell.flush()
}
