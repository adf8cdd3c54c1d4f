//! Reaching the ResourceManager's own protocols, for this crate and for the NodeManager.
//!
//! A standby refuses connections, so whoever tries each address in turn finds the active.

use std::time::{Duration, Instant};

use howdah_config::{Configuration, HostPort, keys};
use howdah_control::Channel;
use howdah_security::{Role, Security};
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use crate::{Error, Result};

const PATIENCE: &str = "yarn.resourcemanager.connect.max-wait.ms";
const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A ResourceManager that is frozen or powered off closes no connection.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// The entries of the comma list in `key`. There is at least one.
pub fn addresses(conf: &Configuration, key: &str) -> howdah_config::Result<Vec<HostPort>> {
    let text = conf.require(key)?;
    let invalid = |reason| howdah_config::Error::invalid(key, &text, reason);
    let entries = conf.list(key);
    if entries.is_empty() {
        return Err(invalid("expected host:port"));
    }
    entries.iter().map(|entry| entry.parse().map_err(invalid)).collect()
}

/// Opens connections to each ResourceManager in turn.
#[derive(Clone)]
pub struct Dialer {
    endpoints: Vec<Endpoint>,
    security: Security,
    next: usize,
}

impl Dialer {
    /// For a session that has heartbeats of its own.
    pub fn new(conf: &Configuration, security: &Security) -> Result<Self> {
        let key = keys::RESOURCEMANAGER_CONTROL_ADDRESS;
        let mut endpoints = Vec::new();
        for address in addresses(conf, key)? {
            let endpoint = Endpoint::from_shared(format!("http://{address}"))
                .map_err(|error| howdah_config::Error::invalid(key, &address, error))?;
            endpoints.push(endpoint.connect_timeout(CONNECT_TIMEOUT));
        }
        Ok(Self { endpoints, security: security.clone(), next: 0 })
    }

    /// Its calls fail when the other side falls silent.
    pub(crate) fn pinging(conf: &Configuration, security: &Security) -> Result<Self> {
        let ping = |endpoint: Endpoint| {
            endpoint
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIMEOUT)
                // A connection counts as idle once only a reply's stream is left of its channel.
                .keep_alive_while_idle(true)
        };
        let endpoints = Self::new(conf, security)?.endpoints.into_iter().map(ping).collect();
        Ok(Self { endpoints, security: security.clone(), next: 0 })
    }

    /// It resolves the name and connects on first use.
    pub fn next_channel(&mut self) -> Channel {
        let endpoint = self.endpoints[self.next].clone();
        let channel = howdah_control::lazy_channel(endpoint, Role::ResourceManager, &self.security);
        self.next = (self.next + 1) % self.endpoints.len();
        channel
    }
}

/// Pauses between tries, short at first so that a peer that is just starting costs little.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { next: Duration::from_millis(10) }
    }
}

impl Backoff {
    const LONGEST: Duration = Duration::from_millis(500);

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = self.next.mul_f32(1.3).min(Self::LONGEST);
    }
}

/// How long to go on trying while no ResourceManager answers.
#[derive(Clone)]
pub(crate) struct Retry {
    address: String,
    patience: Duration,
    failing_since: Option<Instant>,
    backoff: Backoff,
}

impl Retry {
    pub fn new(conf: &Configuration, address_key: &str) -> Result<Self> {
        Ok(Self {
            address: conf.require(address_key)?,
            patience: conf.duration_or(PATIENCE, DEFAULT_PATIENCE, Duration::from_millis(1))?,
            failing_since: None,
            backoff: Backoff::default(),
        })
    }

    /// Pauses before another try, or gives up.
    pub async fn after(&mut self, cause: &str) -> Result<()> {
        if self.failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
            self.reset();
            return Err(Error::Unreachable { address: self.address.clone(), cause: cause.into() });
        }
        self.backoff.pause().await;
        Ok(())
    }

    pub fn reset(&mut self) {
        (self.failing_since, self.backoff) = (None, Backoff::default());
    }
}

/// The ResourceManager's answer, or `None` for a failure to reach it.
pub(crate) fn verdict(status: &Status) -> Option<Error> {
    use Code::*;
    let reason = status.message().into();
    match status.code() {
        Unauthenticated | PermissionDenied => Some(Error::Denied(reason)),
        Aborted | FailedPrecondition | InvalidArgument | NotFound | OutOfRange | Unimplemented => {
            Some(Error::Refused(reason))
        }
        _ => None,
    }
}
