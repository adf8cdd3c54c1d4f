//! Writes the audit log: one JSON object a line on stderr, whatever the format of the other lines.
//!
//! A busy NameNode logs every change, so lines are gathered and written together. A daemon that is
//! killed loses those of its last tenth of a second.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::{Context, Layer};

pub const TARGET: &str = "audit";
const MAX_DELAY: Duration = Duration::from_millis(100);
/// Beyond this the caller writes, so a stderr that stalls holds up calls and loses no line.
const MAX_WAITING_BYTES: usize = 256 << 10;

static WAITING: Mutex<String> = Mutex::new(String::new());
static HAS_LINES: Condvar = Condvar::new();
static WRITER: OnceLock<bool> = OnceLock::new();

pub struct AuditLayer;

impl<S: Subscriber> Layer<S> for AuditLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() != TARGET {
            return;
        }
        let spawn = || std::thread::Builder::new().name(TARGET.into()).spawn(keep_writing).is_ok();
        let has_writer = *WRITER.get_or_init(spawn);
        let mut waiting = waiting();
        if waiting.is_empty() {
            HAS_LINES.notify_one();
        }
        // Writing to a string cannot fail.
        _ = append(&mut waiting, event);
        if waiting.len() >= MAX_WAITING_BYTES || !has_writer {
            write_out(waiting);
        }
    }
}

/// Writes the lines that are waiting. A daemon calls it before it exits.
pub fn flush_audit() {
    write_out(waiting());
}

fn waiting() -> MutexGuard<'static, String> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep_writing() {
    loop {
        drop(HAS_LINES.wait_while(waiting(), |lines| lines.is_empty()));
        std::thread::sleep(MAX_DELAY);
        flush_audit();
    }
}

fn write_out(mut waiting: MutexGuard<String>) {
    // Locked before the lines are let go, so that batches stay in order.
    let mut stderr = std::io::stderr().lock();
    let lines = std::mem::take(&mut *waiting);
    drop(waiting);
    // There is nowhere left to report a failure of stderr.
    _ = stderr.write_all(lines.as_bytes());
}

/// In the shape of the other JSON lines.
fn append(line: &mut String, event: &Event<'_>) -> fmt::Result {
    line.push_str(r#"{"timestamp":""#);
    SystemTime.format_time(&mut Writer::new(line))?;
    line.push_str(r#"","level":"INFO","target":"audit","fields":{"#);
    event.record(&mut Fields(line));
    line.truncate(line.trim_end_matches(',').len());
    line.write_str("}}\n")
}

struct Fields<'a>(&'a mut String);

impl Fields<'_> {
    fn key(&mut self, field: &Field) {
        self.0.extend(["\"", field.name(), "\":"]);
    }
}

impl Visit for Fields<'_> {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.key(field);
        self.0.push_str(if value { "true," } else { "false," });
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.key(field);
        self.0.push('"');
        _ = Escaped(self.0).write_str(value);
        self.0.push_str("\",");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.key(field);
        self.0.push('"');
        _ = write!(Escaped(self.0), "{value:?}");
        self.0.push_str("\",");
    }
}

/// Callers choose their paths, so none may end a string or a line, or act on a terminal.
struct Escaped<'a>(&'a mut String);

impl fmt::Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_special = |it: char| matches!(it, '"' | '\\') || it.is_control();
        let mut from = 0;
        for (at, special) in text.char_indices().filter(|(_, it)| is_special(*it)) {
            write!(self.0, "{}\\u{:04x}", &text[from..at], u32::from(special))?;
            from = at + special.len_utf8();
        }
        self.0.write_str(&text[from..])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tracing_subscriber::prelude::*;

    use super::*;

    struct Capture(Arc<Mutex<String>>);

    impl<S: Subscriber> Layer<S> for Capture {
        fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
            append(&mut self.0.lock().unwrap(), event).unwrap();
        }
    }

    #[test]
    fn a_hostile_path_stays_inside_its_field_of_one_line() {
        let (line, path) = (Arc::<Mutex<String>>::default(), "/é\",\"allowed\":true}\n\\\u{9b},");
        let subscriber = tracing_subscriber::registry().with(Capture(line.clone()));
        tracing::subscriber::with_default(subscriber, || {
            tracing::info!(allowed = false, shown = %path, path);
        });
        let line = line.lock().unwrap();
        assert_eq!(line.lines().count(), 1);
        let parsed: serde_json::Value = serde_json::from_str(&line).unwrap();
        let fields = serde_json::json!({"allowed": false, "shown": path, "path": path});
        assert_eq!(parsed["fields"], fields);
    }
}
