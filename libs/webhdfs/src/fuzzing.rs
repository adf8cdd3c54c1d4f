//! The entry by which `e2e/fuzz` reaches the parser of a request's path and query.

use axum::http::Uri;

use crate::request::{Params, ascii_path_of, path_of};

pub fn request(uri: &Uri) {
    _ = (path_of(uri), ascii_path_of(uri).to_string());
    let Ok(params) = Params::parse(uri.query().unwrap_or_default()) else { return };
    _ = (params.op(), params.range(), params.replication(), params.mode("permission"));
    _ = (params.flag("recursive", false), params.time("accesstime"), params.paths("sources"));
    _ = (params.words("flag", &["CREATE", "REPLACE"]), params.for_transfer(None));
}
