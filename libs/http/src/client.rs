//! Requests from our own programs to a daemon.

use std::fmt::Display;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderValue, Request, Response, Uri, header};
use howdah_host::net::{self, Stream};
use howdah_security::{Credential, Role, Security};
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::{self, connect};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the server's, so that no request is sent on a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Keeps connections open between requests. Clones share them.
#[derive(Clone)]
pub struct Client {
    pool: legacy::Client<Connector, Body>,
    credential: Option<Credential>,
}

impl Client {
    /// Shows this process's token, and so uses TLS wherever the cluster's authority is known.
    pub fn new(security: &Security, peer: Role) -> Self {
        let uses_tls = security.encrypts() || security.client_tls().is_some();
        Self::with(security, peer, uses_tls, Some(security.credential().clone()))
    }

    /// For a protocol with a proof of its own. It uses TLS only if the cluster encrypts.
    pub fn without_token(security: &Security, peer: Role) -> Self {
        Self::with(security, peer, security.encrypts(), None)
    }

    fn with(
        security: &Security,
        peer: Role,
        uses_tls: bool,
        credential: Option<Credential>,
    ) -> Self {
        let connector = Connector { tls: uses_tls.then(|| (security.clone(), peer)) };
        let mut pool = legacy::Client::builder(TokioExecutor::new());
        Self { pool: pool.pool_idle_timeout(IDLE_TIMEOUT).build(connector), credential }
    }

    /// `address` is `host:port`, and `target` is a path with its query.
    pub async fn get(&self, address: impl Display, target: &str) -> io::Result<Response<Incoming>> {
        let request = Request::get(target).body(Body::empty()).map_err(io::Error::other)?;
        self.send(address, request).await
    }

    /// Only the path and the query of the request's URI count. No redirect is followed.
    pub async fn send(
        &self,
        address: impl Display,
        mut request: Request<Body>,
    ) -> io::Result<Response<Incoming>> {
        let mut query = request.uri().query().unwrap_or_default().to_owned();
        if let Some(credential) = &self.credential {
            match credential.token() {
                Some(token) => {
                    let bearer = HeaderValue::try_from(format!("Bearer {}", token.to_url()));
                    let mut bearer = bearer.map_err(io::Error::other)?;
                    bearer.set_sensitive(true);
                    request.headers_mut().insert(header::AUTHORIZATION, bearer);
                }
                None => {
                    form_urlencoded::Serializer::for_suffix(&mut query, 0)
                        .append_pair("user.name", credential.user());
                }
            }
        }
        // The connector, not the scheme, decides on TLS.
        let (path, mark) = (request.uri().path(), if query.is_empty() { "" } else { "?" });
        let uri = format!("http://{address}{path}{mark}{query}");
        *request.uri_mut() = uri.parse().map_err(io::Error::other)?;
        self.pool.request(request).await.map_err(|error| io::Error::other(root_cause(&error)))
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[derive(Clone)]
struct Connector {
    /// Whom to trust, and what the server must be.
    tls: Option<(Security, Role)>,
}

impl Connector {
    async fn connect(self, uri: Uri) -> io::Result<Link> {
        let stream = net::connect(uri.authority().map_or("", |address| address.as_str())).await?;
        let Some((security, peer)) = self.tls else {
            return Ok(Link(TokioIo::new(Either::Left(stream))));
        };
        let unknown =
            || io::Error::other("the cluster encrypts, and howdah.security.ca is not set");
        let connector = TlsConnector::from(security.client_tls().ok_or_else(unknown)?);
        let stream = connector.connect(peer.server_name(), stream).await?;
        Ok(Link(TokioIo::new(Either::Right(Box::new(stream)))))
    }
}

impl tower::Service<Uri> for Connector {
    type Response = Link;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Link>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().connect(uri));
        Box::pin(async { attempt.await? })
    }
}

/// A connection of the kind that the pool wants.
struct Link(TokioIo<Either<Stream, Box<TlsStream<Stream>>>>);

impl connect::Connection for Link {
    fn connected(&self) -> connect::Connected {
        connect::Connected::new()
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, into)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
