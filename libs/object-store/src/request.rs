//! Signed requests with no body, for the calls that `object_store` cannot make.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpRequest, HttpRequestBody, HttpService};
use object_store::{BackoffConfig, RetryConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::settings::{Identity, Settings};
use crate::transport::Transport;
use crate::{Error, ErrorKind, Result};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The same patience for the calls that `object_store` makes.
pub(crate) fn retry_config(settings: &Settings) -> RetryConfig {
    RetryConfig {
        backoff: BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: LONGEST_PAUSE, base: 3.0 },
        max_retries: settings.retries,
        // It counts from the start of a read, which may go on for hours before its connection breaks.
        retry_timeout: Duration::from_hours(24),
    }
}

pub(crate) struct Requester {
    pub settings: Settings,
    pub transport: Transport,
    pub credentials: AwsCredentialProvider,
}

impl Requester {
    /// The call must be one that can be repeated.
    pub async fn send(&self, method: Method, key: &str, query: &[(&str, &str)]) -> Result<Bytes> {
        let mut uri = format!("{}/{}", self.settings.address, utf8_percent_encode(key, IN_PATH));
        for (index, (name, value)) in query.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            uri += &format!("{separator}{name}={}", utf8_percent_encode(value, IN_QUERY));
        }
        let (mut retries_left, mut pause) = (self.settings.retries, FIRST_PAUSE);
        loop {
            match self.exchange(self.sign(&method, &uri).await?).await {
                Err(error) if error.kind() == ErrorKind::Other && retries_left > 0 => {
                    tracing::debug!(%error, "retrying a call to an object store");
                    tokio::time::sleep(pause).await;
                    (retries_left, pause) = (retries_left - 1, LONGEST_PAUSE.min(pause * 2));
                }
                outcome => return outcome,
            }
        }
    }

    async fn sign(&self, method: &Method, uri: &str) -> Result<HttpRequest> {
        let mut request = Request::builder().method(method).uri(uri);
        if method == Method::PUT {
            request = request.header(CONTENT_LENGTH, 0);
        }
        let mut request = request.body(HttpRequestBody::empty()).map_err(Error::invalid)?;
        if !matches!(self.settings.identity, Identity::Anonymous) {
            let credential = self.credentials.get_credential().await?;
            AwsAuthorizer::new(&credential, "s3", &self.settings.region)
                .try_authorize(&mut request, None)?;
        }
        Ok(request)
    }

    /// What may pass is [`ErrorKind::Other`].
    async fn exchange(&self, request: HttpRequest) -> Result<Bytes> {
        let passing = |error: Box<dyn std::error::Error + Send + Sync>| {
            Error::new(ErrorKind::Other, format!("cannot reach {}: {error}", self.settings.address))
        };
        let reply = self.transport.call(request).await.map_err(|error| passing(error.into()))?;
        let (head, body) = reply.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(passing)?.to_bytes();
        let kind = match head.status {
            status if status.is_success() => return Ok(body),
            StatusCode::NOT_FOUND => ErrorKind::NotFound,
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => ErrorKind::Denied,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => ErrorKind::Other,
            status if status.is_server_error() => ErrorKind::Other,
            _ => ErrorKind::Invalid,
        };
        let mut message = format!("{}: {}", head.status, String::from_utf8_lossy(&body));
        if let Some(region) = head.headers.get("x-amz-bucket-region")
            && region != &self.settings.region
        {
            message += &format!(" (set fs.s3a.endpoint.region to {region:?})");
        }
        Err(Error::new(kind, message))
    }
}
