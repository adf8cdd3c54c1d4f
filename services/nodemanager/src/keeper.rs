//! The keeper: a process between the NodeManager and each container, so that nothing outlives either.
//!
//! The NodeManager writes its [`Orders`] to the keeper's standard input and holds the pipe open. The
//! kernel closes it however the NodeManager ends, and closing it is also the order to stop. As a
//! subreaper the keeper inherits every orphan below it, even one that left the process group, and it
//! exits only when it has no child left. Its exit code is the container's.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::Context;
use howdah_yarn_wire::{ContainerId, Launch};
use prost::Message;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::io::AsyncWriteExt;

use crate::blocking;
use crate::process::Process;
use crate::processes::ProcessTable;
use crate::sandbox::{self, Rules};

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_millis(250);
/// As in a shell.
const CANNOT_RUN: u8 = 127;
const SIGNALLED: i32 = 128;

#[derive(Message)]
pub struct Orders {
    /// It runs with exactly this environment.
    #[prost(message, required, tag = 1)]
    pub launch: Launch,
    #[prost(message, optional, tag = 2)]
    pub sandbox: Option<Rules>,
}

/// The NodeManager's end. Dropping it stops the container.
pub struct Keeper {
    pub pid: Pid,
    container: ContainerId,
    child: tokio::process::Child,
    lifeline: Option<tokio::process::ChildStdin>,
}

impl Keeper {
    /// Has `program` carry out `orders` in `work`.
    pub async fn spawn(
        program: &Path,
        container: ContainerId,
        orders: &Orders,
        work: &Path,
        [stdout, stderr]: [File; 2],
    ) -> io::Result<Self> {
        let mut child = tokio::process::Command::new(program)
            // The id is there for whoever reads `ps`.
            .args(["container-keeper", &container.to_string()])
            .env_clear()
            .current_dir(work)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        let pid = child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
            .expect("the child is not yet reaped");
        let mut lifeline = child.stdin.take().expect("standard input is a pipe");
        let orders = orders.encode_to_vec();
        // A keeper that cannot be written to has died, and its exit status says more.
        let _ =
            lifeline.write_all(&[&(orders.len() as u64).to_be_bytes()[..], &orders].concat()).await;
        Ok(Self { pid, container, child, lifeline: Some(lifeline) })
    }

    pub fn stop(&mut self) {
        self.lifeline = None;
    }

    /// The container's exit status, once its processes are gone. Safe to cancel and call again.
    pub async fn wait(&mut self) -> io::Result<i32> {
        let status = self.child.wait().await?;
        let Some(signal) = status.signal() else { return Ok(status.code().unwrap_or(SIGNALLED)) };
        // The keeper itself was killed, so its work falls to the NodeManager.
        let (keeper, container) = (self.pid, self.container);
        loop {
            let orphans = blocking(move || ProcessTable::read().orphans(keeper, container)).await;
            if orphans.is_empty() {
                return Ok(SIGNALLED + signal);
            }
            orphans.iter().for_each(Process::kill);
            // They are not this process's children, so no event tells of their end.
            tokio::time::sleep(GRACE / 10).await;
        }
    }
}

/// The whole life of a keeper process.
pub fn keep_container() -> ExitCode {
    match keep() {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            // This goes to the container's log, and there is nowhere else to complain.
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::from(CANNOT_RUN)
        }
    }
}

fn keep() -> anyhow::Result<i32> {
    process::setsid().context("cannot start a session; only a NodeManager runs this command")?;
    // Under a name of its own it survives `killall howdah`, which is when it is needed most.
    rustix::thread::set_name(c"container-keep").context("cannot rename the keeper")?;
    process::set_child_subreaper(Some(process::getpid())).context("cannot become a subreaper")?;
    // Should the machine run out of memory, the kernel kills jobs before daemons. Not all let this be set.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let leader = spawn(read_orders().context("cannot read the orders from standard input")?)?;
    let watcher = std::thread::Builder::new().spawn(move || {
        // An error cuts the lifeline as surely as its end does.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signal_group(leader, Signal::TERM);
        std::thread::sleep(GRACE);
        signal_group(leader, Signal::KILL);
        kill_descendants();
    });
    let status = watcher.and_then(|_| wait_for(leader)).context("cannot watch the container");
    signal_group(leader, Signal::KILL);
    reap_everything();
    status
}

fn read_orders() -> io::Result<Orders> {
    let (mut length, mut orders) = ([0; 8], Vec::new());
    io::stdin().read_exact(&mut length)?;
    let length = u64::from_be_bytes(length);
    if io::stdin().take(length).read_to_end(&mut orders)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Orders::decode(&orders[..])?)
}

/// Starts the command as the leader of its own process group.
fn spawn(Orders { launch, sandbox }: Orders) -> anyhow::Result<Pid> {
    let (program, arguments) = launch.command.split_first().context("the command is empty")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(&launch.environment)
        .stdin(Stdio::null())
        .process_group(0);
    // SAFETY: the closure makes one system call and allocates nothing, so it may run between fork and exec.
    unsafe {
        command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?))
    };
    if let Some(rules) = sandbox {
        sandbox::confine(&mut command, &rules).context("cannot confine the container")?;
    }
    Ok(Pid::from_child(&command.spawn().with_context(|| format!("cannot run {program:?}"))?))
}

fn signal_group(leader: Pid, signal: Signal) {
    // The group may be empty by now.
    let _ = process::kill_process_group(leader, signal);
}

fn kill_descendants() {
    ProcessTable::read().descendants(process::getpid()).iter().for_each(Process::kill);
}

/// Reaps orphans until `leader` ends.
fn wait_for(leader: Pid) -> io::Result<i32> {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                return Ok(status
                    .exit_status()
                    .unwrap_or(SIGNALLED + status.terminating_signal().unwrap_or(0)));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Usually there is nothing left, and `/proc` is never read.
fn reap_everything() {
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            kill_descendants();
            // The loop finds out for itself whether any child remains.
            let _ = process::wait(WaitOptions::empty());
        }
    }
}
