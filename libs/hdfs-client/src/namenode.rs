//! Calls to whichever NameNode is active, repeated through restarts and elections.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use howdah_hdfs_wire::proto::{HaServiceStateProto, HaServiceStateResponseProto};
use howdah_hdfs_wire::{CLIENT_PROTOCOL, exceptions};
use howdah_rpc::{CallError, Client, Request};
use howdah_security::Credential;
use prost::Message;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::settings::Settings;
use crate::{Error, ErrorKind, Result};

/// While a call is unanswered, every NameNode is asked for its role this often.
const PROBE_EVERY: Duration = Duration::from_millis(250);
const SUCCESSOR_TIMEOUT: Duration = Duration::from_secs(2);
/// How long one attempt may take at a NameNode that answers probes.
const LONGEST_ATTEMPT: Duration = Duration::from_mins(10);

pub struct NameNodes {
    /// Never empty. They share one identity, so a repeated call is recognised after a failover.
    clients: Vec<Client>,
    active: AtomicUsize,
    ever_reached: AtomicBool,
    first_contact_timeout: Duration,
    retry_timeout: Duration,
    rpc_timeout: Duration,
}

enum Hopeless {
    /// The NameNode at this place says that it is the active.
    Succeeded(usize),
    Silent(CallError),
}

#[derive(Debug, PartialEq, Eq)]
enum Remedy {
    TryAnother,
    Wait,
    None,
}

fn remedy(error: &CallError) -> Remedy {
    use exceptions::*;
    match error {
        CallError::Unreachable { .. } | CallError::Unanswered { .. } => Remedy::TryAnother,
        CallError::Malformed { .. } => Remedy::None,
        CallError::Remote(error) => match &*error.class {
            STANDBY | OBSERVER_RETRY_ON_ACTIVE => Remedy::TryAnother,
            RETRIABLE | NOT_REPLICATED_YET | RETRY_START_FILE => Remedy::Wait,
            _ => Remedy::None,
        },
    }
}

impl NameNodes {
    /// `addresses` is not empty.
    pub fn new(addresses: &[String], credential: &Credential, settings: &Settings) -> Self {
        let first = Client::new(&addresses[0], CLIENT_PROTOCOL, credential.user())
            .with_credential(credential.clone())
            .with_timeout(settings.rpc_timeout.max(LONGEST_ATTEMPT));
        Self {
            clients: addresses.iter().map(|address| first.at(address)).collect(),
            active: AtomicUsize::new(0),
            ever_reached: AtomicBool::new(false),
            first_contact_timeout: settings.first_contact_timeout.min(settings.retry_timeout),
            retry_timeout: settings.retry_timeout,
            rpc_timeout: settings.rpc_timeout,
        }
    }

    pub fn addresses(&self) -> Vec<String> {
        self.clients.iter().map(|client| client.address().to_owned()).collect()
    }

    /// Repeating is safe for every method: it is idempotent, or in the NameNode's retry cache.
    pub async fn call<R: Message + Default>(
        &self,
        method: &str,
        argument: impl Message,
    ) -> Result<R> {
        let mut request = self.clients[0].request(method, &argument);
        let mut backoff = Backoff::start();
        loop {
            let failures = match self.try_each(&mut request).await {
                ControlFlow::Break(outcome) => return outcome,
                ControlFlow::Continue(failures) => failures,
            };
            tracing::debug!(method, ?failures, "no NameNode served a call");
            let (patience, verdict) = match self.ever_reached.load(Relaxed) {
                true => (self.retry_timeout, "the cluster is unavailable"),
                false => {
                    (self.first_contact_timeout, "no NameNode answers; is the cluster running?")
                }
            };
            if !backoff.pause(patience).await {
                return Err(Error::unavailable(
                    &format!("{verdict} (tried for {patience:?})"),
                    failures,
                ));
            }
        }
    }

    /// Goes round once from the NameNode last known to be active. Gives the call's outcome, or the
    /// reasons why it has none yet.
    async fn try_each<R: Message + Default>(
        &self,
        request: &mut Request,
    ) -> ControlFlow<Result<R>, Vec<Error>> {
        let first = self.active.load(Relaxed);
        let mut failures = Vec::new();
        for index in (first..self.clients.len()).chain(0..first) {
            let client = &self.clients[index];
            let outcome = tokio::select! {
                biased;
                outcome = client.send(request) => outcome,
                hopeless = self.lose_hope_in(index) => match hopeless {
                    Hopeless::Silent(silence) => Err(silence),
                    Hopeless::Succeeded(successor) => {
                        self.found_active(successor);
                        let message = format!("{} is silent", client.address());
                        return ControlFlow::Continue(vec![Error::new(ErrorKind::Other, message)]);
                    }
                },
            };
            let error = match outcome {
                Ok(reply) => {
                    self.found_active(index);
                    return ControlFlow::Break(Ok(reply));
                }
                Err(error) => error,
            };
            let remedy = remedy(&error);
            let error = match error {
                CallError::Remote(remote) => {
                    self.ever_reached.store(true, Relaxed);
                    Error::from(remote)
                }
                other => Error::new(ErrorKind::Other, other.to_string()),
            };
            if remedy == Remedy::TryAnother {
                failures.push(error);
                continue;
            }
            self.found_active(index);
            return match remedy {
                Remedy::Wait => ControlFlow::Continue(vec![error]),
                _ => ControlFlow::Break(Err(error)),
            };
        }
        ControlFlow::Continue(failures)
    }

    /// Returns once the answer of the NameNode at `asked` is not worth waiting for. A frozen or cut-off
    /// one closes no connection, and a healthy one may hold a call for long, so this asks around.
    async fn lose_hope_in(&self, asked: usize) -> Hopeless {
        sleep(PROBE_EVERY).await;
        // Boxed, so that this rare path does not enlarge the future of every call.
        Box::pin(async {
            tokio::select! {
                biased;
                successor = self.successor_of(asked) => Hopeless::Succeeded(successor),
                silence = self.silence_of(asked) => Hopeless::Silent(silence),
            }
        })
        .await
    }

    async fn successor_of(&self, asked: usize) -> usize {
        loop {
            for other in (0..self.clients.len()).filter(|&other| other != asked) {
                if self.is_active(other, SUCCESSOR_TIMEOUT).await.unwrap_or(false) {
                    return other;
                }
            }
            sleep(PROBE_EVERY).await;
        }
    }

    async fn silence_of(&self, asked: usize) -> CallError {
        loop {
            match self.is_active(asked, self.rpc_timeout).await {
                Ok(_) | Err(CallError::Remote(_)) => sleep(PROBE_EVERY).await,
                Err(silence) => return silence,
            }
        }
    }

    async fn is_active(
        &self,
        index: usize,
        timeout: Duration,
    ) -> std::result::Result<bool, CallError> {
        let client = self.clients[index].clone().with_timeout(timeout);
        let reply: HaServiceStateResponseProto = client.call("getHAServiceState", &()).await?;
        Ok(reply.state() == HaServiceStateProto::Active)
    }

    fn found_active(&self, index: usize) {
        self.active.store(index, Relaxed);
        self.ever_reached.store(true, Relaxed);
    }
}
