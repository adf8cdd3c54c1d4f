//! Hadoop's client and master protocols, on one port.
//!
//! | Module | Job |
//! |---|---|
//! | `clients` | `ApplicationClientProtocol` |
//! | `listing`, `survey` | Its answers about applications, and about nodes and queues. No I/O |
//! | `delegation` | Its delegation tokens, which are the NameNode's |
//! | `own_tokens` | The same under `simple`, where the NameNode has none |
//! | `masters` | `ApplicationMasterProtocol`, over the same session that a native master has |
//! | `exchange` | What one master's `allocate` calls mean, and what they are told. No I/O |
//! | `wishes` | That master's table of requests, as asks for single containers. No I/O |

mod clients;
mod delegation;
mod exchange;
mod listing;
mod masters;
mod own_tokens;
mod survey;
mod wishes;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_rpc::{BoxFuture, Call, Limits, RemoteError, Service, TokenOwner, Tokens};
use howdah_security::{Security, Verifier};
use howdah_yarn_wire::hadoop::tokens::{self, Kind};
use howdah_yarn_wire::hadoop::{CLIENT_PROTOCOL, MASTER_PROTOCOL, exception};

use self::clients::Clients;
use self::delegation::Delegations;
use self::masters::Masters;
use self::own_tokens::OwnTokens;
use crate::access::Asker;
use crate::manager::Manager;

const MASTER_EXPIRY: &str = "yarn.am.liveness-monitor.expiry-interval-ms";
const MILLISECOND: Duration = Duration::from_millis(1);

/// Each protocol on the port, with all the methods that it answers.
pub const RPC_METHODS: &[(&str, &[&str])] =
    &[(CLIENT_PROTOCOL, clients::METHODS), (MASTER_PROTOCOL, masters::METHODS)];

/// Serves until this future is dropped. It ends only if a setting is invalid.
pub async fn serve(
    listener: Listener,
    manager: Arc<Manager>,
    conf: &Configuration,
    security: &Security,
    accounts: &Accounts,
) -> anyhow::Result<()> {
    let expiry = conf.duration_or(MASTER_EXPIRY, Duration::from_secs(600), MILLISECOND)?;
    let delegations = match security.is_enforced() {
        true => Delegations::Shared(accounts.clone()),
        false => Delegations::Own(OwnTokens::load(manager.clone(), conf)?),
    };
    let port = Port {
        clients: Clients { manager: manager.clone(), delegations },
        masters: Masters::new(manager.clone(), expiry),
        accounts: accounts.clone(),
        manager,
    };
    howdah_rpc::serve(listener, Arc::new(port), Limits::default(), security.clone()).await;
    Ok(())
}

struct Port {
    manager: Arc<Manager>,
    accounts: Accounts,
    clients: Clients,
    masters: Arc<Masters>,
}

impl Port {
    async fn asker_of(&self, call: &Call) -> Result<Asker, RemoteError> {
        let caller = &call.caller;
        let principal = match self.manager.access().is_enforced {
            true => caller.principal(&self.accounts).await?,
            // The NameNode knows nothing of the token, if there is one.
            false => self.accounts.resolve(&caller.user, caller.real_user.as_deref()).await?,
        };
        Ok(Asker { principal, peer: caller.peer })
    }
}

impl Service for Port {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        self.manager.in_office().await;
        match RPC_METHODS.iter().find(|(protocol, _)| *protocol == call.protocol) {
            None => Err(call.no_such_protocol()),
            Some((_, methods)) if !methods.contains(&&*call.method) => Err(call.no_such_method()),
            Some(&(MASTER_PROTOCOL, _)) => self.masters.call(call).await,
            Some(_) => self.clients.call(&self.asker_of(&call).await?, call).await,
        }
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        Some(self)
    }
}

impl Tokens for Port {
    /// SASL does not say which kind a token is, but no identifier parses as both.
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        Box::pin(async move {
            let Ok(attempt) = tokens::master_attempt(identifier) else {
                return self.clients.delegations.look_up(identifier).await;
            };
            // The master of an attempt that is over gets in too, so that it can be told to stop.
            let user = self.manager.owner(attempt).unwrap_or_else(|| attempt.to_string());
            let password = Kind::Master.password(&self.manager.token_key(), identifier);
            Ok(TokenOwner { user: user.into(), password })
        })
    }
}

fn refuse(reason: impl ToString) -> RemoteError {
    RemoteError::new(exception::YARN, reason.to_string())
}
