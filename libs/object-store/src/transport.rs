//! HTTP and TLS for every call to a store. No redirect is followed, so credentials go only where
//! the settings say.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::{BodyExt, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, Client, connect};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    HttpResponse, HttpResponseBody, HttpService,
};

use crate::listing::text_of;
use crate::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Less than servers allow, so that a request seldom meets a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REFUSAL_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Transport(
    Client<TimeoutConnector<HttpsConnector<connect::HttpConnector>>, HttpRequestBody>,
);

impl Transport {
    /// Trusts the system's authorities, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` name.
    #[expect(
        deprecated,
        reason = "rustls prefers aws-lc, whose build needs more than a C compiler"
    )]
    pub fn new(timeout: Duration) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new(ErrorKind::Other, error))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(tcp));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT.min(timeout)));
        connector.set_read_timeout(Some(timeout));
        connector.set_write_timeout(Some(timeout));
        connector.set_reset_reader_on_write(true);
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Self(builder.build(connector)))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        let token = request.headers().get("x-amz-security-token").cloned();
        let (head, body) = self.0.request(request).await.map_err(explain)?.into_parts();
        let body = if head.status.is_success() {
            let broken = |error| HttpError::new(HttpErrorKind::Interrupted, error);
            HttpResponseBody::new(body.map_err(broken))
        } else {
            let refusal = Limited::new(body, MAX_REFUSAL_BYTES).collect().await;
            let refusal = refusal.map(|body| body.to_bytes()).unwrap_or_default();
            let token = token.as_ref().and_then(|token| token.to_str().ok());
            summarise(&String::from_utf8_lossy(&refusal), token).into()
        };
        Ok(HttpResponse::from_parts(head, body))
    }
}

/// Only the innermost cause says what went wrong.
fn explain(error: legacy::Error) -> HttpError {
    let kind = if error.is_connect() { HttpErrorKind::Connect } else { HttpErrorKind::Request };
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    HttpError::new_boxed(kind, cause.unwrap_or(&error).to_string().into())
}

/// A refusal ends up in errors and logs, and the whole of one may quote the request's credentials.
fn summarise(refusal: &str, token: Option<&str>) -> String {
    let Ok(document) = roxmltree::Document::parse(refusal) else { return String::new() };
    let Some(error) = document.descendants().find(|node| node.has_tag_name("Error")) else {
        return String::new();
    };
    let fields: Vec<_> = ["Code", "Message"].iter().filter_map(|tag| text_of(error, tag)).collect();
    token.iter().fold(fields.join(": "), |summary, token| summary.replace(token, "***"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_loses_what_it_quotes_of_the_request() {
        let refusal = "<Error><Code>InvalidToken</Code><Message>hush is stale</Message>\
                       <CanonicalRequest>x-amz-security-token:hush</CanonicalRequest></Error>";
        assert_eq!(summarise(refusal, Some("hush")), "InvalidToken: *** is stale");
        assert_eq!(summarise("x-amz-security-token: hush", Some("hush")), "");
    }
}
