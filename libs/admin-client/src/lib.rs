//! The client of the NameNodes' control ports, for what Hadoop's protocols cannot say.
//!
//! A [`Nameservice`] asks its voters for their status, and sends a call to whichever is active.
//! [`Accounts`] is for its tokens and users.

pub mod accounts;
mod open_files;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_config::{Configuration, HostPort, Voters, keys};
use howdah_control::Channel;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{Role, StatusReply, StatusRequest};
use howdah_security::Security;
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status};

pub use crate::accounts::Accounts;

/// A frozen or cut-off voter closes no connection.
const STATUS_TIMEOUT: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// Many times as long as an election.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Nameservice {
    voters: Vec<Voter>,
    security: Security,
}

/// The caller was turned away, so asking again is no use.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct TurnedAway(String);

#[derive(Clone)]
pub struct Voter {
    pub address: HostPort,
    pub channel: Channel,
}

impl Voter {
    /// Nothing connects until a call.
    pub fn at(address: HostPort, security: &Security) -> Result<Self> {
        let endpoint = howdah_control::endpoint(&address)
            .with_context(|| format!("{address} is no address"))?
            .connect_timeout(STATUS_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL);
        let peer = howdah_security::Role::NameNode;
        Ok(Self { address, channel: howdah_control::lazy_channel(endpoint, peer, security) })
    }

    pub async fn status(&self) -> Result<StatusReply> {
        let mut client = AdminClient::new(self.channel.clone());
        match timeout(STATUS_TIMEOUT, client.status(StatusRequest {})).await {
            Ok(Ok(reply)) => Ok(reply.into_inner()),
            Ok(Err(status))
                if matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied) =>
            {
                Err(TurnedAway(status.message().to_owned()).into())
            }
            Ok(Err(status)) => bail!("{}: {}", self.address, cause(&status)),
            Err(_) => bail!("{}: no answer in {STATUS_TIMEOUT:?}", self.address),
        }
    }
}

impl Nameservice {
    /// The voters that `conf` names.
    pub fn new(conf: &Configuration) -> Result<Self> {
        Self::with_security(conf, Security::for_client(conf)?)
    }

    pub fn with_security(conf: &Configuration, security: Security) -> Result<Self> {
        let voters = Voters::from_conf(conf).context("the NameNodes' control ports are unknown")?;
        let voters = voters.all().iter().map(|address| Voter::at(address.clone(), &security));
        Ok(Self { voters: voters.collect::<Result<_>>()?, security })
    }

    pub fn security(&self) -> &Security {
        &self.security
    }

    /// The voters behind `hdfs://authority`. An option such as `-fs` can point a command at another
    /// cluster than its site files describe, and then their voters are not the ones that are meant.
    pub fn behind(conf: &Configuration, authority: &str) -> Result<Self> {
        ensure!(
            describes(conf, authority),
            "the control ports of hdfs://{authority} are unknown, since {} is another cluster's; \
             use that cluster's own configuration",
            keys::NAMENODE_VOTERS
        );
        Self::new(conf)
    }

    /// The NameNodes, and then the witness if there is one.
    pub fn voters(&self) -> &[Voter] {
        &self.voters
    }

    /// Asks every voter once. The error says what each of them answered.
    pub async fn active(&self) -> Result<(&Voter, StatusReply)> {
        let mut answers: FuturesUnordered<_> = self.voters.iter().map(ask).collect();
        let mut reasons = Vec::new();
        while let Some((voter, answer)) = answers.next().await {
            reasons.push(match answer {
                Ok(status) if status.role() == Role::Active => return Ok((voter, status)),
                Ok(status) => format!("{}: {}", voter.address, role_name(status.role())),
                Err(error) if error.is::<TurnedAway>() => return Err(error),
                Err(error) => error.to_string(),
            });
        }
        reasons.sort();
        bail!("no NameNode is active ({})", reasons.join("; "))
    }

    /// The status of the active, after any election that is under way.
    pub async fn status(&self) -> Result<StatusReply> {
        self.call(async |channel| AdminClient::new(channel).status(StatusRequest {}).await).await
    }

    /// Makes a call that does no harm when repeated, and repeats it through a failover.
    pub async fn call<T>(
        &self,
        call: impl AsyncFn(Channel) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let failure = match self.active().await {
                Ok((voter, _)) => match call(voter.channel.clone()).await {
                    Ok(reply) => return Ok(reply.into_inner()),
                    Err(status) if is_refusal(&status) => bail!("{}", status.message()),
                    Err(status) => anyhow!("{}: {}", voter.address, cause(&status)),
                },
                Err(failure) if failure.is::<TurnedAway>() => return Err(failure),
                Err(failure) => failure,
            };
            if Instant::now() >= deadline {
                return Err(failure);
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}

async fn ask(voter: &Voter) -> (&Voter, Result<StatusReply>) {
    (voter, voter.status().await)
}

/// A role in the words of `haadmin`.
pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Starting => "initializing",
        Role::Active => "active",
        Role::Standby => "standby",
        Role::Witness => "witness",
    }
}

/// The active itself said no. Only a failure of the connection has a source.
fn is_refusal(status: &Status) -> bool {
    status.code() != Code::Unavailable && std::error::Error::source(status).is_none()
}

/// What a failed call comes down to, without the layers that passed it on.
pub fn cause(status: &Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |error| error.source());
    causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

/// The voters belong to the first nameservice, which a URI may also name by one of its NameNodes.
fn describes(conf: &Configuration, authority: &str) -> bool {
    let Some(service) = conf.list("dfs.nameservices").into_iter().next() else { return true };
    let address = |id| conf.trimmed(&format!("dfs.namenode.rpc-address.{service}.{id}"));
    let ids = conf.list(&format!("dfs.ha.namenodes.{service}"));
    authority == service || ids.into_iter().filter_map(address).any(|address| address == authority)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_describes_only_its_own_nameservice() {
        let conf = Configuration::from_iter([
            ("dfs.nameservices", "lake"),
            ("dfs.ha.namenodes.lake", "nn0"),
            ("dfs.namenode.rpc-address.lake.nn0", "one:8020"),
        ]);
        let authorities = ["lake", "one:8020", "sea", "one:9000"];
        assert_eq!(authorities.map(|name| describes(&conf, name)), [true, true, false, false]);
    }
}
