//! Starts `howdah up` in a temporary folder and runs commands against it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use howdah_config::{Configuration, keys};
use howdah_security::{Credential, TOKEN_FILE_VARIABLE};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const HOWDAH: &str = env!("CARGO_BIN_EXE_howdah");
/// Only turns a hang into a failure, so it is far longer than anything should take.
const PATIENCE: Duration = Duration::from_secs(120);

/// A cluster that lives until it is dropped or the test process ends. When a test fails, the end
/// of each daemon's log is printed.
pub struct Cluster {
    scratch: TempDir,
    up: Option<Child>,
}

impl Cluster {
    /// Returns once the cluster serves. `flags` go to `howdah up`.
    pub fn start(flags: &[&str]) -> Self {
        let mut cluster = Self::stopped();
        cluster.restart(flags);
        cluster
    }

    /// Only the folder, for a test that runs `howdah up` itself.
    pub fn stopped() -> Self {
        Self { scratch: tempfile::tempdir().expect("a temporary folder"), up: None }
    }

    /// Stops the cluster if it runs, and starts it on the same folder.
    pub fn restart(&mut self, flags: &[&str]) {
        self.stop();
        let messages = File::create(self.scratch().join("up.log")).expect("a log file");
        let mut command = self.up_command(flags);
        // `cat` ends when the pipe to it closes, and the cluster with it.
        command.args(["--", "sh", "-c", "echo serving; exec cat"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(messages);
        let up = self.up.insert(command.spawn().expect("howdah runs"));
        let first_line = BufReader::new(up.stdout.take().expect("a pipe")).lines().next();
        assert!(matches!(first_line, Some(Ok(line)) if line == "serving"), "no cluster came up");
    }

    pub fn stop(&mut self) {
        if let Some(mut up) = self.up.take() {
            // Waiting closes the pipe.
            up.wait().expect("howdah up ends");
        }
    }

    /// SIGKILL for `howdah up`, which takes every daemon with it.
    pub fn crash(&mut self) {
        self.up.as_mut().expect("the cluster runs").kill().expect("a signal is sent");
        self.stop();
    }

    /// A folder for the test's own files, and the working directory of its commands.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The `DIR` of `howdah up`.
    pub fn dir(&self) -> PathBuf {
        self.scratch().join("cluster")
    }

    pub fn conf(&self) -> Configuration {
        Configuration::from_dir(&self.dir().join("conf")).expect("the generated configuration")
    }

    /// `program`, set up so that any `howdah` it runs is ours and sees this cluster alone.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let inherited = std::env::var("PATH").unwrap_or_default();
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.scratch())
            .env("HADOOP_CONF_DIR", self.dir().join("conf"))
            .env("PATH", format!("{}/bin:{inherited}", self.dir().display()))
            .env("TMPDIR", self.scratch())
            .env_remove("HADOOP_USER_NAME")
            .env_remove(TOKEN_FILE_VARIABLE);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(HOWDAH);
        command.args(args);
        command
    }

    pub fn up_command(&self, flags: &[&str]) -> Command {
        self.command(&[&["up", "--dir", "cluster"], flags].concat())
    }

    /// Runs `howdah ARGS` to its end.
    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args), b"")
    }

    /// The same, with the arguments separated by spaces.
    pub fn line(&self, line: &str) -> Outcome {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn line_as(&self, user: &str, line: &str) -> Outcome {
        let mut command = self.command(&line.split(' ').collect::<Vec<_>>());
        Outcome::of(self.act_as(user, &mut command), b"")
    }

    pub fn act_as<'a>(&self, user: &str, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.token_file_of(user).map(|path| (TOKEN_FILE_VARIABLE, path)));
        command.env("HADOOP_USER_NAME", user)
    }

    /// The same token each time. There is none under `--auth simple`.
    pub fn token_file_of(&self, user: &str) -> Option<PathBuf> {
        self.conf().get(keys::DEFAULT_TOKEN_FILE)?;
        let name = format!("{user}.token");
        if !self.scratch().join(&name).exists() {
            self.run(&["token", "issue", "--user", user, "--output", &name]).success();
        }
        Some(self.scratch().join(name))
    }

    /// The settings with which a client in this process is `user`, on a cluster with tokens.
    pub fn conf_of(&self, user: &str) -> Configuration {
        let mut conf = self.conf();
        if let Some(path) = self.token_file_of(user) {
            conf.set(keys::DEFAULT_TOKEN_FILE, path.display());
        }
        conf
    }

    pub fn credential_of(&self, user: &str) -> Credential {
        match self.token_file_of(user) {
            Some(_) => Credential::from_conf(&self.conf_of(user)).expect("a token file"),
            None => Credential::named(user),
        }
    }

    /// Runs `howdah dfs ARGS`, which must succeed, and returns its output.
    #[track_caller]
    pub fn dfs(&self, args: &[&str]) -> String {
        self.run(&[&["dfs"], args].concat()).success()
    }

    /// Creates the HDFS file `path`, whose folder must exist.
    #[track_caller]
    pub fn put(&self, path: &str, contents: impl AsRef<[u8]>) {
        Outcome::of(&mut self.command(&["dfs", "-put", "-", path]), contents.as_ref()).success();
    }

    /// The process id of a daemon such as `datanode-0`.
    pub fn pid(&self, daemon: &str) -> Pid {
        let text = fs::read_to_string(self.dir().join(format!("run/{daemon}.pid")));
        let pid = text.expect("a pid file").trim().parse().expect("a number");
        Pid::from_raw(pid).expect("a process id")
    }

    /// SIGKILL for one daemon. `howdah up` restarts it a second later.
    pub fn kill(&self, daemon: &str) {
        kill_process(self.pid(daemon), Signal::KILL).expect("the daemon runs");
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = fs::read_dir(self.dir().join("logs")).into_iter().flatten().flatten();
            for path in logs.map(|entry| entry.path()).chain([self.scratch().join("up.log")]) {
                let text = fs::read_to_string(&path).unwrap_or_default();
                let lines: Vec<_> = text.lines().collect();
                eprintln!(
                    "--- {}\n{}",
                    path.display(),
                    lines[lines.len().saturating_sub(15)..].join("\n")
                );
            }
        }
        self.stop();
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the command runs");
        let mut stdin = child.stdin.take().expect("a pipe");
        let output = std::thread::scope(|scope| {
            // A command may fail before it reads its input.
            scope.spawn(move || _ = stdin.write_all(input));
            child.wait_with_output().expect("the command ends")
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// The standard error of a command that must have exited with `code`.
    #[track_caller]
    pub fn failure(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self.stderr
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
