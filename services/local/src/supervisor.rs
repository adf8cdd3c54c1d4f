//! Keeps the daemons running.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::{join_all, select_all};
use howdah_config::CONF_DIR_VARIABLE;
use howdah_security::{Role, TOKEN_FILE_VARIABLE};
use howdah_yarn_client::java::Installation;
use tokio::process::{Child, Command};

use crate::folder::Folder;
use crate::log::Log;
use crate::plan::Daemon;
use crate::{process, tell};

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Every method can be cancelled without losing track of a process.
pub struct Supervisor<'a> {
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    daemon: &'a Daemon,
    folder: &'a Folder,
    program: &'a Path,
    child: Child,
    log: Log,
}

impl<'a> Supervisor<'a> {
    pub fn start(folder: &'a Folder, program: &'a Path, daemons: &'a [Daemon]) -> Result<Self> {
        let members = daemons.iter().map(|daemon| Member::start(daemon, folder, program));
        Ok(Self { members: members.collect::<Result<_>>()? })
    }

    /// Waits until any daemon exits, and says what it left in its log.
    pub async fn first_exit(&mut self) -> anyhow::Error {
        let exits = self.members.iter_mut().map(|member| Box::pin(member.child.wait()));
        let (status, index, _) = select_all(exits).await;
        let member = &self.members[index];
        anyhow!(
            "{} could not start ({}). {}",
            member.daemon.name,
            describe(&status),
            member.log.excerpt()
        )
    }

    /// The log of each daemon's present process, by the daemon's name.
    pub fn logs(&self) -> HashMap<String, Log> {
        self.members.iter().map(|member| (member.daemon.name.clone(), member.log.clone())).collect()
    }

    /// Restarts daemons as they die. It never completes.
    pub async fn keep_running(&mut self) {
        join_all(self.members.iter_mut().map(Member::keep_running)).await;
    }

    /// Stops each role before those that it depends on.
    pub async fn stop(mut self) {
        for role in [Role::NodeManager, Role::ResourceManager, Role::DataNode, Role::NameNode] {
            let stage = self.members.extract_if(.., |member| member.daemon.role == role);
            join_all(stage.map(Member::stop)).await;
        }
    }
}

impl<'a> Member<'a> {
    fn start(daemon: &'a Daemon, folder: &'a Folder, program: &'a Path) -> Result<Self> {
        let (child, log) = spawn(daemon, folder, program)
            .with_context(|| format!("cannot start {}", daemon.name))?;
        Ok(Self { daemon, folder, program, child, log })
    }

    async fn keep_running(&mut self) {
        loop {
            let status = self.child.wait().await;
            let failed_by_itself =
                status.as_ref().is_ok_and(|status| status.code().is_some_and(|code| code != 0));
            let cause =
                if failed_by_itself { format!(" {}", self.log.excerpt()) } else { String::new() };
            tell(format_args!(
                "{} ended ({}) and will be restarted.{cause}",
                self.daemon.name,
                describe(&status)
            ));
            *self = loop {
                tokio::time::sleep(RESTART_DELAY).await;
                match Self::start(self.daemon, self.folder, self.program) {
                    Ok(member) => break member,
                    Err(error) => tell(format_args!("{error:#}")),
                }
            };
        }
    }

    async fn stop(mut self) {
        let stopped = process::terminate(&mut self.child).await;
        if let Err(error) = stopped.and_then(|_| self.folder.remove_pid(self.daemon)) {
            tell(format_args!("while stopping {}: {error}", self.daemon.name));
        }
    }
}

fn spawn(daemon: &Daemon, folder: &Folder, program: &Path) -> io::Result<(Child, Log)> {
    let (log, log_file) = Log::open(&folder.logs_dir(), &daemon.name)?;
    let mut command = Command::new(program);
    command
        .arg(daemon.role.as_str())
        .args(daemon.settings.iter().map(|(key, value)| format!("-D{key}={value}")))
        .current_dir(folder.root())
        .env(CONF_DIR_VARIABLE, folder.conf_dir())
        // These are meant for the user's commands. Daemons act as the user who owns the cluster.
        .env_remove("HADOOP_USER_NAME")
        .env_remove(TOKEN_FILE_VARIABLE)
        // An empty input, which also keeps the next run out until this process is gone.
        .stdin(folder.share_lock()?)
        .stdout(log_file.try_clone()?)
        .stderr(log_file)
        // Out of reach of Ctrl-C, so that the daemons stop in order.
        .process_group(0);
    if daemon.role == Role::NodeManager {
        // As absolute paths, since the daemon starts in another folder than the user's.
        command.envs(Installation::find().variables());
    }
    let child = process::spawn_bound(&mut command)?;
    if let Some(pid) = child.id() {
        folder.write_pid(daemon, pid)?;
    }
    Ok((child, log))
}

fn describe(status: &io::Result<ExitStatus>) -> String {
    status.as_ref().map_or_else(ToString::to_string, ToString::to_string)
}
