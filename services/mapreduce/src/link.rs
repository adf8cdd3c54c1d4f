//! The connection between a worker and its master, and what a worker needs to open it.
//!
//! The cluster gives a master no certificate. Where it encrypts, the master is its own authority, and
//! its workers trust that one alone.

use std::net::SocketAddr;
use std::time::SystemTime;

use anyhow::{Context, Result};
use howdah_host::net::{self, Stream};
use howdah_security::{Keyring, Keys, Order, Role, Security};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::either::Either;

pub const SECRET_VARIABLE: &str = "HOWDAH_WORKER_SECRET";
const AUTHORITY_VARIABLE: &str = "HOWDAH_MASTER_AUTHORITY";
/// Any would do, since the authority signs nothing else.
const ROLE: Role = Role::NodeManager;

pub type Link = Either<Stream, Box<TlsStream<Stream>>>;

/// A master gives this to its workers, through their environment.
#[derive(Clone, Default)]
pub struct Invitation {
    pub secret: u128,
    /// As PEM.
    authority: Option<String>,
}

impl Invitation {
    pub fn from_environment() -> Result<Self> {
        let secret = std::env::var(SECRET_VARIABLE).context(SECRET_VARIABLE)?.parse()?;
        let authority = std::env::var(AUTHORITY_VARIABLE).ok().filter(|pem| !pem.is_empty());
        Ok(Self { secret, authority })
    }

    pub fn variables(&self) -> [(String, String); 2] {
        [
            (SECRET_VARIABLE.to_owned(), self.secret.to_string()),
            (AUTHORITY_VARIABLE.to_owned(), self.authority.clone().unwrap_or_default()),
        ]
    }

    pub async fn connect(&self, master: SocketAddr) -> Result<Link> {
        let stream = net::connect(master).await?;
        let Some(authority) = &self.authority else { return Ok(Either::Left(stream)) };
        let tls = Security::with_keys(Keys::trusting(authority)?)?.client_tls();
        let connector = TlsConnector::from(tls.context("the master's authority is unusable")?);
        Ok(Either::Right(Box::new(connector.connect(ROLE.server_name(), stream).await?.into())))
    }
}

/// The master's end.
pub struct Door {
    pub invitation: Invitation,
    tls: Option<TlsAcceptor>,
}

impl Door {
    pub fn new(encrypts: bool) -> Result<Self> {
        let secret = uuid::Uuid::new_v4().as_u128();
        if !encrypts {
            return Ok(Self { invitation: Invitation { secret, authority: None }, tls: None });
        }
        let now = SystemTime::now();
        let keyring = Keyring::generate(now)?;
        let order =
            Order { role: ROLE, hosts: &[], system_user: "", now, lifetime: Keyring::LIFETIME };
        let tls = Security::with_keys(Keys::from_files(&keyring.issue(&order)?)?)?.https_tls();
        Ok(Self {
            invitation: Invitation { secret, authority: Some(keyring.trust()) },
            tls: Some(tls.context("the master has no certificate")?.into()),
        })
    }

    pub async fn open(&self, stream: Stream) -> Result<Link> {
        let Some(tls) = &self.tls else { return Ok(Either::Left(stream)) };
        Ok(Either::Right(Box::new(tls.accept(stream).await?.into())))
    }
}

#[cfg(test)]
mod tests {
    use howdah_host::net::Listener;

    use super::*;
    use crate::protocol;

    /// Whether a message gets through.
    async fn admits(door: &Door, invitation: &Invitation) -> bool {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let worker =
            async { protocol::send(&mut invitation.connect(address).await?, &"hello").await };
        let master = async {
            protocol::receive::<String>(&mut door.open(listener.next().await.0).await?, 256).await
        };
        tokio::join!(worker, master).1.is_ok()
    }

    #[tokio::test]
    async fn an_encrypting_master_talks_only_over_tls_and_under_its_own_authority() {
        let [plain, door, other] = [false, true, true].map(|encrypts| Door::new(encrypts).unwrap());
        assert!(admits(&plain, &plain.invitation).await);
        assert!(admits(&door, &door.invitation).await);
        assert!(!admits(&door, &plain.invitation).await);
        assert!(!admits(&door, &other.invitation).await);
    }
}
