//! The calling side of gRPC over [`howdah_host::net`]: TLS wherever the cluster has keys.

use std::io;

use howdah_host::net;
use howdah_security::{Credential, Role, Security};
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Endpoint, Error, Uri};
use tonic::{Request, Status};
use tower::service_fn;

pub type Channel = InterceptedService<tonic::transport::Channel, Bearer>;

type Dialled = TokioIo<Either<net::Stream, tokio_rustls::client::TlsStream<net::Stream>>>;

/// `address` is `host:port`. The scheme says nothing of TLS, which the connection adds beneath it.
pub fn endpoint(address: impl std::fmt::Display) -> Result<Endpoint, Error> {
    Endpoint::from_shared(format!("http://{address}"))
}

/// Connects on first use, and again after any failure. The server must prove that it is a `peer`.
pub fn lazy_channel(endpoint: Endpoint, peer: Role, security: &Security) -> Channel {
    let (bearer, security) = (Bearer::of(security), security.clone());
    let dialer = service_fn(move |uri| dial(uri, peer, security.clone()));
    Channel::new(endpoint.connect_with_connector_lazy(dialer), bearer)
}

pub async fn connect(
    endpoint: Endpoint,
    peer: Role,
    security: &Security,
) -> Result<Channel, Error> {
    let (bearer, security) = (Bearer::of(security), security.clone());
    let dialer = service_fn(move |uri| dial(uri, peer, security.clone()));
    Ok(Channel::new(endpoint.connect_with_connector(dialer).await?, bearer))
}

async fn dial(uri: Uri, peer: Role, security: Security) -> io::Result<Dialled> {
    let address = uri.authority().ok_or_else(|| io::Error::other(format!("{uri} has no host")))?;
    let stream = net::connect(address.to_string()).await?;
    Ok(TokioIo::new(match security.client_tls() {
        Some(tls) => {
            Either::Right(TlsConnector::from(tls).connect(peer.server_name(), stream).await?)
        }
        None => Either::Left(stream),
    }))
}

/// Adds a user's token to each call.
#[derive(Clone)]
pub struct Bearer(Option<Credential>);

impl Bearer {
    pub(crate) const HEADER: &str = "authorization";
    pub(crate) const PREFIX: &str = "Bearer ";

    /// A daemon has its certificate instead, and no token goes out unencrypted.
    fn of(security: &Security) -> Self {
        let is_user = security.client_tls().is_some() && security.server_tls().is_none();
        Self(is_user.then(|| security.credential().clone()))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = self.0.as_ref().and_then(Credential::token) {
            let value = format!("{}{}", Self::PREFIX, token.to_url()).parse();
            let mut value: tonic::metadata::AsciiMetadataValue =
                value.map_err(|_| Status::internal("a token is no header value"))?;
            value.set_sensitive(true);
            request.metadata_mut().insert(Self::HEADER, value);
        }
        Ok(request)
    }
}
