//! The files of the pages, compiled in. They are the only routes that need no credential.

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{MethodRouter, get};
use howdah_config::Authentication;

use crate::BASE;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const INDEX: &str = include_str!("../assets/index.html");
const FILES: &[(&str, &str)] = files!(
    "api.js" "console.css" "csv.js" "dialogs.js" "dom.js" "format.js" "icon.svg" "icons.js"
    "keys.js" "main.js" "paths.js" "session.js" "timeline.js" "uploads.js" "widgets.js"
    "pages/blocks.js" "pages/changes.js" "pages/files.js" "pages/folder.js" "pages/job.js"
    "pages/jobs.js" "pages/logs.js" "pages/nodes.js" "pages/open-files.js" "pages/overview.js"
    "pages/permissions.js" "pages/preview.js" "pages/queues.js" "pages/sign-in.js"
    "pages/snapshots.js" "pages/trash.js"
);

pub fn routes(authentication: Authentication) -> Router {
    let index = INDEX.replace("{authentication}", authentication.as_str());
    // Relative, so that it also holds behind a proxy that adds a prefix.
    let to_index = get(async || Redirect::temporary(&BASE[1..]));
    let start = Router::new()
        .route("/", to_index.clone())
        .route(BASE.trim_end_matches('/'), to_index)
        .route(BASE, file("index.html", index.into()));
    FILES.iter().fold(start, |router, &(name, content)| {
        router.route(&format!("{BASE}{name}"), file(name, content.into()))
    })
}

fn file(name: &str, content: Bytes) -> MethodRouter {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let tag = format!("\"{:08x}-{:x}\"", howdah_host::crc32c(&content), content.len());
    get(move |request: HeaderMap| async move {
        let is_known = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, &tag),
        ];
        match is_known {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, content).into_response(),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_in_the_folder_is_served() {
        let names = |prefix: &'static str| {
            let folder = format!("{}/assets/{prefix}", env!("CARGO_MANIFEST_DIR"));
            let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
            let files = entries.filter(|entry| entry.path().is_file());
            files.map(move |file| format!("{prefix}{}", file.file_name().display()))
        };
        let served = FILES.iter().map(|file| file.0).chain(["index.html"]).map(String::from);
        assert_eq!(BTreeSet::from_iter(served), names("").chain(names("pages/")).collect());
    }
}
