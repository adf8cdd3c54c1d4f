//! A program's standard error: counters and status for the framework, and the rest for the log.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use howdah_formats::LineReader;

use super::launcher::Launcher;

/// Reads `stderr` to its end. Any line counts as progress.
pub fn follow(stderr: impl Read, launcher: &Launcher<'_>) -> Result<()> {
    let (progress, prefix) = (launcher.progress, &launcher.conventions.reporter_prefix);
    let mut lines = LineReader::new(stderr);
    while let Some(line) = lines.next_line().context("cannot read its stderr")? {
        let text = String::from_utf8_lossy(line);
        let report = text.strip_prefix(prefix);
        if let Some((group, name, amount)) = report.and_then(parse_counter) {
            progress.counters.lock().add_user(group, name, amount)?;
        } else if let Some(status) = report.and_then(|report| report.strip_prefix("status:")) {
            progress.set_status(status.trim());
        } else {
            progress.note_stderr(&text);
            // A full log disk is no reason to fail the attempt.
            let line = [line, b"\n"].concat();
            let _ = io::stderr().write_all(&line);
            let _ = launcher.stderr_copy.lock().as_mut().map(|copy| copy.write_all(&line));
        }
        progress.note_activity();
    }
    Ok(())
}

pub(super) fn parse_counter(report: &str) -> Option<(&str, &str, i64)> {
    let (group, rest) = report.strip_prefix("counter:")?.trim().split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}
