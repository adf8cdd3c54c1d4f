//! The administrator's health script.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::settings::HealthScript;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const MAX_COMPLAINT_CHARS: usize = 500;

/// Runs it again and again, until dropped.
pub struct Script {
    trouble: watch::Receiver<Option<String>>,
    _repeating: AbortOnDropHandle<()>,
}

impl Script {
    /// Returns after the first run.
    pub async fn start(settings: HealthScript) -> Self {
        let (latest, trouble) = watch::channel(check(&settings).await);
        let repeat = async move {
            loop {
                sleep(settings.interval).await;
                latest.send_replace(check(&settings).await);
            }
        };
        Self { trouble, _repeating: AbortOnDropHandle::new(tokio::spawn(repeat)) }
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.borrow().clone()
    }
}

async fn check(settings: &HealthScript) -> Option<String> {
    run(settings).await.err().map(|error| format!("the health script {error:#}"))
}

async fn run(settings: &HealthScript) -> Result<()> {
    let mut command = Command::new(&settings.path);
    command.args(&settings.arguments).stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
    let child =
        command.spawn().with_context(|| format!("{} cannot be run", settings.path.display()));
    let mut group = Group(child?);
    let stdout = group.0.stdout.take().context("has no output")?;
    let finish = async {
        let mut output = Vec::new();
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
        group.0.wait().await.map(|status| (status, output))
    };
    let Ok(finished) = timeout(settings.timeout, finish).await else {
        bail!("did not end within {:?}", settings.timeout);
    };
    let (status, output) = finished?;
    if let Some(line) =
        String::from_utf8_lossy(&output).lines().find(|line| line.starts_with("ERROR"))
    {
        bail!("says {}", line.chars().take(MAX_COMPLAINT_CHARS).collect::<String>());
    }
    ensure!(status.success(), "ended with {status}");
    Ok(())
}

/// Kills a script that is still running, with all that it started.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id only until it is reaped, so this is nobody else's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn an_error_line_a_failure_and_a_hang_are_each_trouble() {
        let verdict = async |path: &str, script: &str, timeout| {
            let arguments = vec!["-c".into(), script.into()];
            check(&HealthScript { path: path.into(), arguments, interval: timeout, timeout }).await
        };
        let (ample, scant) = (Duration::from_secs(120), Duration::from_millis(1));
        assert_eq!(verdict("sh", "echo no ERROR here", ample).await, None);
        let cases = [
            ("sh", "echo ok; printf 'ERROR hot\\r\\n'", ample, "the health script says ERROR hot"),
            ("sh", "exit 3", ample, "ended with exit status: 3"),
            ("sh", "sleep 600", scant, "did not end within 1ms"),
            ("/no/such/script", "", ample, "(os error 2)"),
        ];
        for (path, script, timeout, ending) in cases {
            let trouble = verdict(path, script, timeout).await.unwrap();
            assert!(trouble.ends_with(ending), "{trouble}");
        }
    }
}
