//! The web console. Every voter serves it, as a client of the cluster that holds the rights of the
//! signed-in user and none of the daemon's.
//!
//! - `assets` serves the pages, which hold no data. They are the ES modules in `assets/`.
//! - `api` answers what the pages ask beyond WebHDFS, with the clients that `visitor` makes.
//! - `transfers` is WebHDFS without redirects, and the way in which a browser downloads through it.
//! - `invitation` is `howdah console`.

mod api;
mod assets;
mod failure;
mod invitation;
mod transfers;
mod visitor;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_http::Gate;

pub use crate::api::ROUTES;
pub use crate::invitation::Invitation;
pub use crate::transfers::{DOWNLOAD, FILES};
use crate::visitor::Console;

const BASE: &str = "/console/";

/// The frame is where a download starts, so that a refusal cannot replace the page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; frame-src 'self'; frame-ancestors 'self'; \
    base-uri 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes(conf: &Configuration, gate: &Gate, accounts: Accounts) -> anyhow::Result<Router> {
    let console = Arc::new(Console::new(conf, gate, accounts.clone()));
    let routes = assets::routes(gate.security().authentication())
        .merge(gate.protect(api::routes(console)))
        .merge(transfers::routes(conf, gate, accounts));
    Ok(routes.layer(map_response(harden)))
}

async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, a browser gives even our own requests the origin `null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
