//! Files through the console's own address: WebHDFS as a gateway, and downloads.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::post;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_http::Gate;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tokio::sync::Semaphore;
use tower::ServiceExt;

use crate::failure::{Failure, Result};
use crate::visitor::impatient;

/// WebHDFS's own prefix follows it.
pub const FILES: &str = "/console/api";
/// An HDFS path follows it.
pub const DOWNLOAD: &str = "/console/download";

/// Each holds about 10 MiB, and a NameNode has less to spare than a DataNode.
const MAX_UPLOADS: usize = 16;

pub fn routes(conf: &Configuration, gate: &Gate, accounts: Accounts) -> Router {
    let uploads = Arc::new(Semaphore::new(MAX_UPLOADS));
    let gateway = howdah_webhdfs::gateway_routes(&impatient(conf), gate, accounts);
    Router::new()
        .route(&format!("{DOWNLOAD}/{{*path}}"), post(download))
        .with_state(gateway.clone())
        .nest(FILES, gateway.layer(from_fn_with_state(uploads, limit_uploads)))
}

async fn limit_uploads(
    State(uploads): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let busy = |_| Failure::unavailable("This server has too many uploads in progress");
    let has_body = !request.body().is_end_stream();
    let _permit = has_body.then(|| uploads.try_acquire()).transpose().map_err(busy)?;
    Ok(next.run(request).await)
}

/// A browser streams to disk only what it navigates to, and a navigation cannot have a header of
/// ours. So the token comes in a form, which keeps it out of URLs, and goes on to the gate as a header.
async fn download(State(gateway): State<Router>, mut head: Parts, form: Bytes) -> Result<Response> {
    if let Some((_, token)) = form_urlencoded::parse(&form).find(|(name, _)| name == "token") {
        let bearer = HeaderValue::try_from(format!("Bearer {token}"));
        let bearer = bearer.map_err(|_| Failure::invalid("the token is malformed"))?;
        head.headers.insert(header::AUTHORIZATION, bearer);
    }
    let disposition = HeaderValue::try_from(attachment(head.uri.path()))?;
    (head.method, head.uri) = (Method::GET, open(&head.uri)?);
    let mut response = gateway.oneshot(Request::from_parts(head, Body::empty())).await?;
    if response.status().is_success() {
        response.headers_mut().insert(header::CONTENT_DISPOSITION, disposition);
    }
    Ok(response)
}

/// The first value of a parameter counts, so the query cannot name another operation.
fn open(download: &Uri) -> Result<Uri> {
    let path = download.path().strip_prefix(DOWNLOAD).unwrap_or_default();
    let (prefix, query) = (howdah_webhdfs::PREFIX, download.query().unwrap_or_default());
    Ok(format!("{prefix}{path}?op=OPEN&data=true&{query}").parse()?)
}

fn attachment(encoded_path: &str) -> String {
    let name = Vec::from_iter(percent_decode_str(encoded_path.rsplit('/').next().unwrap_or("")));
    format!("attachment; filename*=UTF-8''{}", percent_encode(&name, NON_ALPHANUMERIC))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_the_header() {
        let header = attachment("/console/download/a/%22;x='%0D%0A%C3%A9");
        assert_eq!(header, "attachment; filename*=UTF-8''%22%3Bx%3D%27%0D%0A%C3%A9");
    }
}
