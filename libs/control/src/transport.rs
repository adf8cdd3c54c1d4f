//! gRPC over [`howdah_host::net`].

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures::Stream;
use howdah_host::net::{self, Listener};
use hyper_util::rt::TokioIo;
use tonic::transport::{Channel, Endpoint, Error, Uri};
use tower::service_fn;

/// Accepting fails when descriptors run out, and would spin without a pause.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

/// Connects on first use, and again after any failure.
pub fn lazy_channel(endpoint: Endpoint) -> Channel {
    endpoint.connect_with_connector_lazy(service_fn(dial))
}

pub async fn connect(endpoint: Endpoint) -> Result<Channel, Error> {
    endpoint.connect_with_connector(service_fn(dial)).await
}

async fn dial(uri: Uri) -> io::Result<TokioIo<net::Stream>> {
    let address = uri.authority().ok_or_else(|| io::Error::other(format!("{uri} has no host")))?;
    net::connect(address.to_string()).await.map(TokioIo::new)
}

/// The connections for a server's `serve_with_incoming`.
pub fn incoming(listener: Listener) -> impl Stream<Item = Result<net::Stream, Infallible>> + Send {
    futures::stream::unfold(listener, |listener| async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => return Some((Ok(stream), listener)),
                Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
            }
        }
    })
}
