//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

use crate::arguments::Arguments;
use crate::commands::{self, find, touch};
use crate::mode::ModeChange;
use crate::preserve::Preserve;

pub fn mode(text: &str) {
    if let Some(change) = ModeChange::parse(text) {
        _ = (change.apply(0o1750, true), change.apply(0o644, false));
    }
}

/// Reads a command line, and runs nothing.
pub fn command_line(args: &[String]) {
    let [name, args @ ..] = args else { return };
    if let Ok(command) = commands::find(name) {
        _ = Arguments::parse(&command.syntax, args);
    }
    _ = find::parse(args);
    for word in args {
        _ = (touch::parse_time(word), Preserve::parse(word));
    }
}
