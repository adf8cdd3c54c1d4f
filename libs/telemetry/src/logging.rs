use std::io::IsTerminal;

use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::audit::{self, AuditLayer};
use crate::metrics::TallyLayer;

/// A level, or a list such as `info,howdah_rpc=debug`.
const FILTER_VARIABLE: &str = "HOWDAH_LOG";
/// `json` gives one object a line.
pub const FORMAT_VARIABLE: &str = "HOWDAH_LOG_FORMAT";

/// Sends a daemon's log to stderr. Only the first call in a process has an effect.
pub fn init_logging() {
    install(
        Targets::new().with_default(LevelFilter::INFO).with_target("openraft", LevelFilter::WARN),
        std::env::var(FORMAT_VARIABLE).is_ok_and(|format| format == "json"),
    );
}

/// The same for a command that a person runs, which logs only warnings unless asked for more. It
/// writes text even in a daemon's container, whose variables it inherits.
pub fn init_client_logging() {
    install(Targets::new().with_default(LevelFilter::WARN), false);
}

fn install(default: Targets, is_json: bool) {
    let wanted = std::env::var(FILTER_VARIABLE).ok().filter(|text| !text.is_empty());
    let (filter, complaint) = match wanted.map(|text| text.parse::<Targets>()) {
        Some(Ok(filter)) => (filter, None),
        Some(Err(error)) => (default, Some(error)),
        None => (default, None),
    };
    // Asking for fewer lines does not turn the audit log off. Only naming it does.
    let is_named = filter.iter().any(|(target, _)| target == audit::TARGET);
    let filter = match is_named {
        true => filter,
        false => filter.with_target(audit::TARGET, LevelFilter::INFO),
    };
    // Reporting a failed write to stderr on stderr would panic, for instance on a full disk.
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let lines = match is_json {
        true => lines.json().boxed(),
        false => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    let lines = lines.with_filter(filter_fn(|line| line.target() != audit::TARGET));
    let subscriber =
        tracing_subscriber::registry().with(lines).with(AuditLayer).with(TallyLayer).with(filter);
    let installed = subscriber.try_init().is_ok();
    if installed && let Some(error) = complaint {
        tracing::warn!(%error, "ignoring {FILTER_VARIABLE}");
    }
}
