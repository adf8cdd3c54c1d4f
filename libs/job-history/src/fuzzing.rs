//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

pub use crate::jhist::parse as jhist;
