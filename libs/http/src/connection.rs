//! One connection: its TLS, its requests, and the watch that is kept on it.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{ConnectInfo, DefaultBodyLimit};
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use howdah_host::net::Stream;
use howdah_security::{Refusal, Security};
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::activity::Activity;
use crate::gate::Admission;
use crate::{METRICS_PATH, OPEN_PATHS, refusal};

/// Room for a Kerberos ticket that lists many groups.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a body that a handler takes whole.
const MAX_BODY_BYTES: usize = 256 << 10;
/// The first byte that a TLS client sends, with which no HTTP method starts.
const TLS_HANDSHAKE: u8 = 0x16;

/// What all connections to one port share.
pub(crate) struct Site {
    pub routes: Router,
    pub security: Security,
    pub is_outside: bool,
    pub tick: Duration,
}

/// How a caller came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Plain,
    /// TLS on the ordinary port.
    Tls,
    /// The port that takes only TLS.
    Outside,
}

/// An extension of each request.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    peer: SocketAddr,
    door: OnceLock<Door>,
    activity: Mutex<Activity>,
    /// Of the request that is being served.
    admission: Mutex<Option<Admission>>,
}

impl Connection {
    pub(crate) fn new(peer: SocketAddr) -> Self {
        let (door, activity, admission) = Default::default();
        Self(Arc::new(Shared { peer, door, activity, admission }))
    }

    pub fn peer(&self) -> SocketAddr {
        self.0.peer
    }

    pub fn door(&self) -> Door {
        self.0.door.get().copied().unwrap_or(Door::Plain)
    }

    /// Leaves it to the handler how long this request's body may take.
    pub fn allow_slow_body(&self) {
        self.activity().allow_slow_body();
    }

    pub(crate) fn activity(&self) -> MutexGuard<'_, Activity> {
        self.0.activity.lock()
    }

    /// Closes the connection if `admission` is withdrawn before the reply has ended.
    pub(crate) fn serve_only_while(&self, admission: Admission) {
        *self.0.admission.lock() = Some(admission);
    }

    pub(crate) async fn serve(self, stream: Stream, site: Arc<Site>) {
        let peer = self.peer();
        tokio::select! {
            biased;
            outcome = self.speak(stream, &site) => if let Err(error) = outcome {
                tracing::debug!(%peer, %error, "an HTTP connection failed");
            },
            reason = self.keep_time(site.tick) => {
                tracing::debug!(%peer, reason, "closed an HTTP connection");
            }
            () = self.withdrawal(site.tick) => {}
        }
    }

    async fn speak(&self, stream: Stream, site: &Site) -> io::Result<()> {
        let tls = match site.security.is_enforced() {
            true if site.is_outside || starts_with_tls(&stream).await? => site.security.https_tls(),
            _ => None,
        };
        let mut stream = Watched { inner: stream, connection: self.clone() };
        let outcome = match tls {
            Some(config) => {
                let door = if site.is_outside { Door::Outside } else { Door::Tls };
                self.0.door.get_or_init(|| door);
                // Boxed, so that the state of TLS does not enlarge every plain connection.
                let encrypted = async {
                    self.speak_http(TlsAcceptor::from(config).accept(&mut stream).await?, site)
                        .await
                };
                Box::pin(encrypted).await
            }
            None if site.is_outside => return Err(io::Error::other("there is no certificate")),
            None => self.speak_http(&mut stream, site).await,
        };
        // Closing on a peer that is still sending would reset the connection, and lose it the reply
        // that refused or redirected its upload. The watch on the connection bounds this.
        if stream.shutdown().await.is_ok() {
            _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
        }
        outcome
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        site: &Site,
    ) -> io::Result<()> {
        let service = service_fn(|request| self.answer(request, site));
        let mut http = http1::Builder::new();
        http.max_header_size(MAX_HEAD_BYTES).header_read_timeout(None);
        http.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        site: &Site,
    ) -> Result<Response, Infallible> {
        let serving = Serving::begin(self.clone());
        let (door, path) = (self.door(), request.uri().path());
        if door == Door::Outside && path == METRICS_PATH {
            return Ok(StatusCode::NOT_FOUND.into_response());
        }
        if door == Door::Plain && site.security.encrypts() && !OPEN_PATHS.contains(&path) {
            refusal::audit(self.peer(), "", request.method(), path);
            let reason = "this cluster encrypts: use https:// or swebhdfs:// on the same port";
            return Ok(refusal::response(&Refusal::Forbidden(reason.into())));
        }
        let mut request = request.map(|body| match body.is_end_stream() {
            true => Body::empty(),
            false => Body::new(Watched { inner: body, connection: self.clone() }),
        });
        DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
        request.extensions_mut().insert(ConnectInfo(self.peer()));
        request.extensions_mut().insert(self.clone());
        let response = site.routes.clone().oneshot(request).await?;
        // The body owns `serving`, so the request is open until the last byte has been handed over.
        let keep = move |error| {
            let _ = &serving;
            error
        };
        Ok(response.map(|body| Body::new(body.map_err(keep))))
    }

    async fn keep_time(&self, tick: Duration) -> &'static str {
        loop {
            tokio::time::sleep(tick).await;
            if let Err(reason) = self.activity().tick() {
                return reason;
            }
        }
    }

    /// Here and not in the bodies, which nobody polls while the peer is silent or does not read.
    async fn withdrawal(&self, tick: Duration) {
        loop {
            tokio::time::sleep(tick).await;
            let admission = self.0.admission.lock().clone();
            if let Some(admission) = admission
                && Box::pin(admission.is_withdrawn(self.peer())).await
            {
                return;
            }
        }
    }
}

async fn starts_with_tls(stream: &Stream) -> io::Result<bool> {
    let mut first = [0];
    if let Some(socket) = stream.as_tcp() {
        socket.peek(&mut first).await?;
    }
    Ok(first == [TLS_HANDSHAKE])
}

/// Lives as long as one request is open.
struct Serving(Connection);

impl Serving {
    fn begin(connection: Connection) -> Self {
        connection.activity().began_request();
        Self(connection)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let mut activity = self.0.activity();
        activity.ended_request();
        // A pipelined request may have begun already.
        if !activity.is_serving() {
            self.0.0.admission.lock().take();
        }
    }
}

/// A socket or a request's body that tells its connection when it waits for the peer.
struct Watched<T> {
    inner: T,
    connection: Connection,
}

impl AsyncRead for Watched<Stream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.inner).poll_read(context, into);
        if outcome.is_ready() {
            self.connection.activity().received();
        }
        outcome
    }
}

impl AsyncWrite for Watched<Stream> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.inner).poll_write_vectored(context, parts);
        self.connection.activity().wrote(outcome.is_pending());
        outcome
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

impl HttpBody for Watched<Incoming> {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let outcome = Pin::new(&mut self.inner).poll_frame(context);
        self.connection.activity().polled_body(outcome.is_pending());
        outcome
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
