//! One container, from making its folders to explaining how it ended.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use howdah_yarn_wire::{Assignment, Completion, Stop, exit_status};
use tokio::sync::oneshot;

use crate::application::Application;
use crate::folders::{FILE_CACHE, create_private};
use crate::keeper::{Keeper, Orders};
use crate::launch::{Plan, Setting};
use crate::logs::LogFile;
use crate::sandbox::{Access, Rules};
use crate::{Worker, blocking, logs, walk};

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 20;
/// How far back an error is sought in Java's log, and how much of it is told.
const SYSLOG_BYTES: u64 = 64 << 10;
const ERROR_BYTES: usize = 1024;

pub struct Container {
    worker: Arc<Worker>,
    application: Arc<Application>,
    assignment: Assignment,
    work: PathBuf,
    logs: PathBuf,
}

/// An exit status, and its cause unless the status is zero.
type Ending = (i32, String);

impl Container {
    pub fn new(worker: Arc<Worker>, application: Arc<Application>, assignment: Assignment) -> Self {
        let id = assignment.container;
        let disk = id.sequence as usize % application.folders.len();
        let (work, logs) =
            (application.folders[disk].join(id.to_string()), worker.folders.logs_of(id));
        Self { worker, application, assignment, work, logs }
    }

    /// Returns when no process is left. A message on `stop` ends it early, and so does dropping the sender.
    pub async fn run(self, stop: oneshot::Receiver<Stop>) -> Completion {
        let this = Arc::new(self);
        let stop = async {
            let order = stop.await.map(|stop| (stop.exit_status, stop.reason));
            order.unwrap_or_else(|_| (exit_status::ABORTED, "The NodeManager was stopped".into()))
        };
        let not_started = |error| (exit_status::NOT_STARTED, format!("Not started: {error:#}"));
        let (exit_status, diagnostics) = this.supervise(stop).await.unwrap_or_else(not_started);
        let work = this.work.clone();
        // The completion does not wait for this: the container's room is free already.
        this.application.containers.spawn_blocking(move || walk::remove_tree(&work));
        Completion { container: this.assignment.container, exit_status, diagnostics }
    }

    async fn supervise(
        self: &Arc<Self>,
        stop: impl Future<Output = Ending>,
    ) -> anyhow::Result<Ending> {
        tokio::pin!(stop);
        let Assignment { container, launch, resources, .. } = &self.assignment;
        launch.validate()?;
        let plan = self.setting().plan()?;
        if let Some(refusal) = self.worker.sandbox.refusal(&self.application.user) {
            anyhow::bail!("the node runs no job of {}: {refusal}", self.application.user);
        }
        let fetch = async {
            self.application.after_predecessors_files().await;
            let fetches =
                launch.files.iter().map(|file| self.worker.fetcher.fetch(&self.application, file));
            futures::future::try_join_all(fetches).await
        };
        let fetched = tokio::select! {
            biased;
            ending = &mut stop => return Ok(ending),
            fetched = fetch => fetched?,
        };
        let this = self.clone();
        let prepare = move || {
            let logs = this.make_folders(&fetched, &plan)?;
            io::Result::Ok((logs, Orders { launch: plan.launch, sandbox: this.rules(fetched) }))
        };
        let (logs, orders) =
            blocking(prepare).await.context("cannot make the container's folders")?;
        let program = self.worker.folders.program();
        let mut keeper = Keeper::spawn(&program, *container, &orders, &self.work, logs)
            .await
            .context("cannot start the container's keeper")?;

        let over_memory =
            self.worker.census.memory_over(keeper.pid, resources.memory_mb.saturating_mul(1 << 20));
        let (status, cause) = tokio::select! {
            status = keeper.wait() => match status? {
                0 => return Ok((0, String::new())),
                status => (status, describe(status)),
            },
            used = over_memory, if self.worker.settings.check_memory => {
                let (used_mb, limit_mb) = (used.div_ceil(1 << 20), resources.memory_mb);
                (exit_status::OVER_MEMORY, format!("Killed for using {used_mb} MB of memory, over its limit of {limit_mb} MB"))
            }
            ending = stop => ending,
        };
        keeper.stop();
        keeper.wait().await?;
        Ok((status, self.explain(cause).await))
    }

    fn setting(&self) -> Setting<'_> {
        let Worker { settings, folders, .. } = &*self.worker;
        Setting {
            settings,
            assignment: &self.assignment,
            application: &self.application,
            work: &self.work,
            logs: &self.logs,
            bin: folders.bin(),
            conf: folders.conf(),
        }
    }

    /// Links the `fetched` files into a new work folder, and opens the logs.
    fn make_folders(&self, fetched: &[PathBuf], plan: &Plan) -> io::Result<[File; 2]> {
        for folder in self.application.scratch().iter().chain([&self.logs]) {
            create_private(folder)?;
        }
        // A node that has restarted may be asked for the same container again. What that one left
        // must not lead anywhere.
        fs::create_dir(&self.work)?;
        logs::record_owner(&self.worker.folders, &self.application)?;
        for (name, contents) in &plan.files {
            let mut options = File::options();
            let options = options.write(true).create_new(true).mode(0o600);
            options.open(self.work.join(name))?.write_all(contents)?;
        }
        for (file, copy) in self.assignment.launch.files.iter().zip(fetched) {
            let link = self.work.join(&file.name);
            fs::create_dir_all(link.parent().unwrap_or(&self.work))
                .and_then(|()| symlink(copy, link))
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", file.name)))?;
        }
        fs::create_dir_all(self.setting().temporary_folder())?;
        let mut options = File::options();
        options.create(true).append(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let open = |name| options.open(self.logs.join(name));
        Ok([open("stdout")?, open("stderr")?])
    }

    /// Of the shared cache it sees only what it has shown that it may read.
    fn rules(&self, fetched: Vec<PathBuf>) -> Option<Rules> {
        let Worker { folders, sandbox, settings, .. } = &*self.worker;
        let own_caches = self.application.folders.iter().map(|folder| folder.join(FILE_CACHE));
        let readable = [folders.conf(), folders.bin(), folders.program()].into_iter();
        let readable = readable.chain(own_caches).chain(fetched).map(|path| (path, Access::Read));
        let scratch = self.application.scratch();
        let lock_folder = scratch.first().unwrap_or(&self.work).clone();
        let writable = [self.work.clone(), self.logs.clone()].into_iter().chain(scratch);
        let own: Vec<_> = readable.chain(writable.map(|path| (path, Access::Write))).collect();
        sandbox.rules(&settings.policy, &own, lock_folder)
    }

    async fn explain(&self, cause: String) -> String {
        let (id, folder) = (self.assignment.container, self.logs.clone());
        let last_words = blocking(move || last_words(&folder)).await;
        format!(
            "{cause}.{} It ran on {}. Logs: howdah yarn logs -applicationId {} -containerId {id}{last_words}",
            self.setting().advice(&last_words),
            self.worker.settings.node.id.host,
            id.application(),
        )
    }
}

fn describe(status: i32) -> String {
    match status - 128 {
        signal @ 1..=64 => format!("Exit code {status}, which usually means signal {signal}"),
        _ => format!("Exit code {status}"),
    }
}

/// What the logs in `folder` say of a failure, with each part after a line that names it.
fn last_words(folder: &Path) -> String {
    let logs = logs::files_in(folder);
    let mut words = String::new();
    // Java's MapReduce tells its log, and not standard error, why it gives up.
    if let Some(syslog) = logs.iter().find(|log| log.name == "syslog") {
        let text = end_of(syslog, SYSLOG_BYTES).unwrap_or_default();
        if let Some(at) = text.rfind(" ERROR [").max(text.rfind(" FATAL [")) {
            let error = &text[at + 1..];
            let error = &error[..error.floor_char_boundary(ERROR_BYTES)];
            let lines: Vec<_> = error.lines().take(2).collect();
            words += &format!("\nLast error in syslog:\n{}", lines.join("\n"));
        }
    }
    // A Hadoop launch may have sent standard error to a file such as `AppMaster.stderr`.
    let is_stderr = |log: &&LogFile| log.length > 0 && log.name.to_lowercase().contains("stderr");
    if let Some(stderr) = logs.iter().filter(is_stderr).max_by_key(|log| log.modified) {
        let text = end_of(stderr, TAIL_BYTES).unwrap_or_default();
        let lines: Vec<_> = text.trim_end().lines().collect();
        let lines = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        words += &format!("\nLast lines of stderr:\n{}", lines.join("\n"));
    }
    words
}

fn end_of(log: &LogFile, limit: u64) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&log.last_bytes(limit)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words_for(name: &str, content: impl AsRef<[u8]>) -> String {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("stderr"), "").unwrap();
        fs::write(folder.path().join(name), content).unwrap();
        last_words(folder.path())
    }

    #[test]
    fn last_words_are_few_whatever_the_log_holds_or_is_called() {
        let of = |content: &[u8]| {
            words_for("AppMaster.stderr", content).replace("\nLast lines of stderr:\n", "")
        };
        assert_eq!(words_for("stdout", "not this"), "");
        assert_eq!(of(b"a\r\n\xff\r\n"), "a\n\u{fffd}");
        assert_eq!(of(&[b'x'; 100_000]).len() as u64, TAIL_BYTES);
        let numbered = |lines: std::ops::Range<usize>| {
            lines.map(|line| format!("{line}\n")).collect::<String>()
        };
        assert_eq!(of(numbered(0..5000).as_bytes()), numbered(5000 - TAIL_LINES..5000).trim_end());
    }

    #[test]
    fn javas_last_error_is_taken_from_its_syslog() {
        let syslog = "1 ERROR [main] old\n2 ERROR [main] cannot start\nthe cause\n\tat a.b\n3 INFO [main] bye\n";
        assert_eq!(
            words_for("syslog", syslog),
            "\nLast error in syslog:\nERROR [main] cannot start\nthe cause"
        );
        assert_eq!(words_for("syslog", "1 INFO [main] fine\n"), "");
    }
}
