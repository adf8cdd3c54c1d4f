//! Hadoop's client and master protocols, on one port.
//!
//! | Module | Job |
//! |---|---|
//! | `clients` | `ApplicationClientProtocol` |
//! | `listing`, `survey` | Its answers about applications, and about nodes and queues. No I/O |
//! | `delegation` | Its delegation tokens |
//! | `masters` | `ApplicationMasterProtocol`, over the same session that a native master has |
//! | `exchange` | What one master's `allocate` calls mean, and what they are told. No I/O |
//! | `wishes` | That master's table of requests, as asks for single containers. No I/O |

mod clients;
mod delegation;
mod exchange;
mod listing;
mod masters;
mod survey;
mod wishes;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_rpc::{Call, Limits, RemoteError, Service, TokenOwner, Tokens};
use howdah_yarn_wire::hadoop::tokens::{self, Kind};
use howdah_yarn_wire::hadoop::{CLIENT_PROTOCOL, MASTER_PROTOCOL, exception};

use self::clients::Clients;
use self::delegation::Delegations;
use self::masters::Masters;
use crate::manager::Manager;

const MASTER_EXPIRY: &str = "yarn.am.liveness-monitor.expiry-interval-ms";
const MILLISECOND: Duration = Duration::from_millis(1);

/// Serves until this future is dropped. It ends only if a setting is invalid.
pub async fn serve(
    listener: Listener,
    manager: Arc<Manager>,
    conf: &Configuration,
) -> anyhow::Result<()> {
    let expiry = conf.duration_or(MASTER_EXPIRY, Duration::from_secs(600), MILLISECOND)?;
    let delegations = Delegations::load(manager.clone(), conf)?;
    let port = Port {
        clients: Clients { manager: manager.clone(), delegations },
        masters: Masters::new(manager.clone(), expiry),
        manager,
    };
    howdah_rpc::serve(listener, Arc::new(port), Limits::default()).await;
    Ok(())
}

struct Port {
    manager: Arc<Manager>,
    clients: Clients,
    masters: Arc<Masters>,
}

impl Service for Port {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        self.manager.in_office().await;
        match call.protocol.as_str() {
            CLIENT_PROTOCOL => self.clients.call(call).await,
            MASTER_PROTOCOL => self.masters.call(call).await,
            _ => Err(call.no_such_protocol()),
        }
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        Some(self)
    }
}

impl Tokens for Port {
    /// SASL does not say which kind a token is, but no identifier parses as both.
    fn look_up(&self, identifier: &[u8]) -> Result<TokenOwner, RemoteError> {
        let (kind, user) = match tokens::master_attempt(identifier) {
            // The master of an attempt that is over gets in too, so that it can be told to stop.
            Ok(attempt) => {
                (Kind::Master, self.manager.owner(attempt).unwrap_or_else(|| attempt.to_string()))
            }
            Err(_) => (Kind::Delegation, self.clients.delegations.owner(identifier)?),
        };
        let password = kind.password(&self.manager.token_key(), identifier);
        Ok(TokenOwner { user: user.into(), password })
    }
}

fn refuse(reason: impl ToString) -> RemoteError {
    RemoteError::new(exception::YARN, reason.to_string())
}
