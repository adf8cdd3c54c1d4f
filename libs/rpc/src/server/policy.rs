//! Whom a port lets in, and how it protects their connections.

use howdah_kerberos::Acceptor;
use howdah_sasl::Level;
use howdah_security::{Authentication, Security};

const PROTECTION: &str = "hadoop.rpc.protection";

pub struct Policy {
    pub believes_names: bool,
    pub kerberos: Option<Acceptor>,
    /// Never empty. hdfs-native takes the strongest on offer, so no more is offered than was asked for.
    pub levels: Vec<Level>,
}

impl Policy {
    /// A mistake in the settings is logged, and leaves the port stricter than it was meant to be.
    pub fn new(security: &Security) -> Self {
        let kerberos = (security.authentication() == Authentication::Kerberos)
            .then(|| Acceptor::from_conf(security.conf()))
            .transpose()
            .unwrap_or_else(|error| {
                tracing::error!(%error, "RPC clients cannot use Kerberos");
                None
            });
        Self { believes_names: !security.is_enforced(), kerberos, levels: levels(security) }
    }
}

fn levels(security: &Security) -> Vec<Level> {
    if security.encrypts() {
        return vec![Level::Privacy];
    }
    let names = security.conf().list(PROTECTION);
    if names.is_empty() {
        return vec![Level::Authentication];
    }
    names.iter().map(|name| Level::named(name)).collect::<Option<_>>().unwrap_or_else(|| {
        tracing::error!("{PROTECTION} takes authentication, integrity and privacy; using privacy");
        vec![Level::Privacy]
    })
}
