//! From the text of `-mapper` to a running process. No shell is involved.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use howdah_formats::SplitLines;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::launcher::Launcher;
use crate::link::SECRET_VARIABLE;

/// How much of a `#!` line Linux reads.
const MAX_INTERPRETER_LINE_BYTES: u64 = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandLine {
    text: String,
    program: String,
    arguments: Vec<String>,
}

impl FromStr for CommandLine {
    type Err = anyhow::Error;

    /// Hadoop's rules: spaces part words, quotes group, and a quote also ends the word before it.
    /// There are no escapes and no empty words.
    fn from_str(text: &str) -> Result<Self> {
        let mut quote = None;
        let words = text.split(|c| match quote {
            None if c == '\'' || c == '"' => quote.replace(c).is_none(),
            None => c == ' ',
            Some(_) => quote.take_if(|open| *open == c).is_some(),
        });
        let mut words: Vec<_> = words.filter(|word| !word.is_empty()).map(String::from).collect();
        ensure!(!words.is_empty(), "the command is empty");
        Ok(Self { text: text.to_owned(), program: words.remove(0), arguments: words })
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl CommandLine {
    pub(super) fn with_arguments(&self, more: impl IntoIterator<Item = String>) -> Self {
        let mut longer = self.clone();
        longer.arguments.extend(more);
        longer
    }

    /// Starts the program, from the working folder if it is there and otherwise from `PATH`.
    pub(super) fn spawn(&self, launcher: &Launcher<'_>) -> Result<Child> {
        let local = Some(launcher.work.join(&self.program)).filter(|path| path.is_file());
        let spawn = |program: &OsStr, leading: &[OsString]| {
            Command::new(program)
                .args(leading)
                .args(&self.arguments)
                .current_dir(&launcher.work)
                .env_remove(SECRET_VARIABLE)
                .envs(&launcher.environment)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
        };
        let Some(local) = local else {
            return spawn(self.program.as_ref(), &[]).with_context(|| {
                format!("cannot start {}, which must be on PATH or sent with -files", self.program)
            });
        };
        if let Some((interpreter, mut leading)) = interpreter(&local) {
            leading.push(local.into());
            return spawn(interpreter.as_ref(), &leading).with_context(|| {
                format!("cannot start its interpreter {}", interpreter.display())
            });
        }
        let started = match spawn(local.as_ref(), &[]) {
            // As in a shell, a script that names no interpreter is for `sh`.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
                spawn("/bin/sh".as_ref(), &[local.into()])
            }
            started => started,
        };
        started.with_context(|| format!("cannot start {}", self.program))
    }
}

/// What a script's `#!` line names. The kernel would trip over CRLF or a byte-order mark there.
fn interpreter(script: &Path) -> Option<(PathBuf, Vec<OsString>)> {
    let start = File::open(script).ok()?.take(MAX_INTERPRETER_LINE_BYTES);
    let mut lines = SplitLines::whole(start).ok()?;
    let line = lines.next_line().ok()??.strip_prefix(b"#!")?;
    let mut words = line.trim_ascii().splitn(2, u8::is_ascii_whitespace);
    let program = OsStr::from_bytes(words.next()?);
    Some((program.into(), words.map(|word| OsStr::from_bytes(word.trim_ascii()).into()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let line: CommandLine = text.parse().unwrap();
        [vec![line.program], line.arguments].concat()
    }

    #[test]
    fn commands_split_as_in_hadoop() {
        assert_eq!(words(" cut  -f 1|wc"), ["cut", "-f", "1|wc"]);
        assert_eq!(words(r#"sh -c 'echo "a b"' "it's""#), ["sh", "-c", r#"echo "a b""#, "it's"]);
        assert_eq!(words(r"cut -d' ' '' a\ b"), ["cut", "-d", " ", r"a\", "b"]);
        assert!(" '' ".parse::<CommandLine>().is_err());
    }
}
