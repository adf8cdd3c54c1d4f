//! Running one program. Its three pipes each have a thread, so it may read and write in any order
//! and any amount without either side waiting for ever.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, ExitStatus};
use std::thread;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::launcher::Launcher;
use super::protocol::Decoder;
use super::{CommandLine, reporter};
use crate::engine::Sink;

/// The size of Hadoop's buffer, which decides how much input a program may leave unread.
const STDIN_BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
#[error("it stopped reading before the end of its input")]
struct StoppedReading;

pub struct Stdin {
    pipe: ChildStdin,
    buffer: Vec<u8>,
}

impl Stdin {
    /// `encode` appends whole records.
    #[inline]
    pub fn write(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<()> {
        encode(&mut self.buffer)?;
        if self.buffer.len() >= STDIN_BUFFER_BYTES {
            self.pipe.write_all(&self.buffer).map_err(|_| StoppedReading)?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn close(mut self) {
        // Whether this last write beats the exit of a program such as `head` is a race, so it must
        // not decide anything. Hadoop ignores it too.
        let _ = self.pipe.write_all(&self.buffer);
    }
}

/// Runs `command` on what `feed` writes, and gives its output to `sink`.
pub fn run(
    launcher: &Launcher<'_>,
    command: &CommandLine,
    decoder: &Decoder,
    sink: &mut dyn Sink,
    feed: impl FnOnce(&mut Stdin) -> Result<()>,
) -> Result<()> {
    let mut child = command.spawn(launcher)?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((pipe, stdout), stderr) = pipes.context("its pipes are missing")?;
    let child = Mutex::new(child);

    let (fed, written, followed) = thread::scope(|scope| {
        let output =
            scope.spawn(|| kill_on_error(&child, decoder.read(stdout, sink, launcher.progress)));
        let log = scope.spawn(|| kill_on_error(&child, reporter::follow(stderr, launcher)));
        let mut stdin = Stdin { pipe, buffer: Vec::new() };
        let fed = kill_on_error(&child, feed(&mut stdin));
        stdin.close();
        let no_panic = "a pipe's reader does not panic";
        (fed, output.join().expect(no_panic), log.join().expect(no_panic))
    });
    let status = child.into_inner().wait()?;

    // Our own trouble comes first: it is why the program was killed.
    followed?;
    if is_our_fault(&fed) {
        return fed;
    }
    // Output that ends within a record is most likely the result of the program's failure.
    let is_cut_short = written.as_ref().is_err_and(is_unexpected_end);
    if launcher.conventions.nonzero_exit_fails
        && (written.is_ok() || is_cut_short && status.code().is_some())
    {
        check_exit(status)?;
    }
    if written? >= launcher.conventions.enough_records { Ok(()) } else { fed }
}

fn is_unexpected_end(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::UnexpectedEof)
}

fn is_our_fault<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| !error.is::<StoppedReading>())
}

/// Once one pipe is no longer served, the program may never end by itself.
fn kill_on_error<T>(child: &Mutex<Child>, result: Result<T>) -> Result<T> {
    if is_our_fault(&result) {
        // It can only fail if the program has already ended.
        let _ = child.lock().kill();
    }
    result
}

fn check_exit(status: ExitStatus) -> Result<()> {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => bail!("subprocess failed with code {code}"),
        (None, signal) => bail!("subprocess was killed by signal {}", signal.unwrap_or_default()),
    }
}
