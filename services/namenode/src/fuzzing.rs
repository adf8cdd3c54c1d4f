//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

pub use crate::consensus::fuzzing::*;

pub fn path(text: &str) {
    _ = crate::namespace::parse_path(text);
}
