//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

/// Reads a command line, and runs nothing.
pub fn command_line(args: Vec<String>) {
    _ = crate::options::Options::parse(args);
}
