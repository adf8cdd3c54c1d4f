//! What the user is told on stderr.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use howdah_mapreduce::tool::log;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub fn info(message: impl Display) {
    log("INFO tools.DistCp", one_line(message));
}

pub fn warn(message: impl Display) {
    log("WARN tools.DistCp", one_line(message));
}

pub fn error(message: impl Display) {
    log("ERROR tools.DistCp", one_line(message));
}

/// File names may hold line breaks and a terminal's escapes.
pub fn one_line(message: impl Display) -> String {
    let mut line = String::new();
    for character in message.to_string().chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// Logs `progress` now and then until `work` is done.
pub async fn narrated<T>(work: impl Future<Output = T>, progress: impl Fn() -> String) -> T {
    ticking(work, PROGRESS_INTERVAL, || info(progress())).await
}

pub async fn ticking<T>(
    work: impl Future<Output = T>,
    period: Duration,
    mut tick: impl FnMut(),
) -> T {
    let mut work = pin!(work);
    loop {
        match tokio::time::timeout(period, &mut work).await {
            Ok(outcome) => return outcome,
            Err(_) => tick(),
        }
    }
}
