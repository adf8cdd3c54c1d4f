//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

/// Reads a server's reply as a page of objects, and as one of unfinished uploads.
pub fn reply(prefix: &str, xml: &str) {
    _ = (crate::listing::parse(xml, prefix), crate::upload::parse_uploads(xml.as_bytes()));
}
