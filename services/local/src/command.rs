//! The user's command, run against the cluster.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use howdah_config::CONF_DIR_VARIABLE;
use howdah_security::TOKEN_FILE_VARIABLE;
use tokio::process::Command;

use crate::folder::Folder;
use crate::leftovers::Leftovers;
use crate::{process, tell};

// The statuses that a shell would give.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const SIGNAL_BASE: i32 = 128;

/// Runs the command to its end, or ends it when `shutdown` completes. What it started ends too.
pub async fn run(
    folder: &Folder,
    token_file: Option<&Path>,
    program: &OsStr,
    arguments: &[OsString],
    shutdown: impl Future<Output = ()>,
) -> ExitCode {
    match try_run(folder, token_file, program, arguments, shutdown).await {
        Ok(status) => {
            let code = status.code().or(status.signal().map(|signal| SIGNAL_BASE + signal));
            code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
        }
        Err(error) => {
            tell(format_args!("cannot run {}: {error}", program.display()));
            ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN })
        }
    }
}

async fn try_run(
    folder: &Folder,
    token_file: Option<&Path>,
    program: &OsStr,
    arguments: &[OsString],
    shutdown: impl Future<Output = ()>,
) -> io::Result<ExitStatus> {
    let mut path = folder.bin_dir().into_os_string();
    path.push(":");
    path.push(
        std::env::var_os("PATH").filter(|path| !path.is_empty()).unwrap_or("/usr/bin:/bin".into()),
    );
    let mut command = Command::new(program);
    command.args(arguments).env("PATH", path).env(CONF_DIR_VARIABLE, folder.conf_dir());
    command.envs(token_file.map(|path| (TOKEN_FILE_VARIABLE, path)));
    let leftovers = Leftovers::track(&mut command);
    let mut child = process::spawn_bound(&mut command)?;
    let status = tokio::select! {
        status = child.wait() => status,
        () = shutdown => process::terminate_tree(&mut child).await,
    };
    leftovers.stop().await;
    status
}
