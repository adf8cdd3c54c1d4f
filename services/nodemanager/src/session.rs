//! The session with the ResourceManager. Containers and their files outlive it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use howdah_telemetry::Readiness;
use howdah_yarn_client::control::{Backoff, Dialer};
use howdah_yarn_wire::from_node::Message;
use howdah_yarn_wire::nodes_client::NodesClient;
use howdah_yarn_wire::{
    ApplicationId, Assignment, Heartbeat, Stop, ToNode, Welcome, exit_status, to_node,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, sleep, sleep_until, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::{ContainerState, Worker};

/// A frozen ResourceManager still accepts connections, while its standby may be ready.
const JOIN_TIMEOUT: Duration = Duration::from_secs(5);
const HEARTBEATS_PER_EXPIRY: u32 = 10;
/// A session that ends sooner than this is retried with growing pauses.
const STEADY_AFTER: Duration = Duration::from_secs(1);

/// Joins the cluster, and again after each loss.
pub async fn keep_joining(
    worker: &Arc<Worker>,
    dialer: Dialer,
    readiness: &Readiness,
) -> Infallible {
    let mut joiner = Joiner { worker, dialer, backoff: Backoff::default(), epoch: 0 };
    loop {
        let session = tokio::select! {
            session = joiner.join_eventually() => session,
            never = abandon_in_time(worker) => match never {},
        };
        readiness.set(true);
        let joined = Instant::now();
        let Err(error) = session.serve().await;
        worker.ledger.lock().close_session();
        readiness.set(false);
        tracing::warn!("lost the ResourceManager; containers run on: {error:#}");
        if joined.elapsed() >= STEADY_AFTER {
            joiner.backoff = Backoff::default();
        }
        joiner.backoff.pause().await;
    }
}

/// Without a ResourceManager nothing would ever end a container or remove its files.
async fn abandon_in_time(worker: &Arc<Worker>) -> Infallible {
    let patience = worker.settings.resourcemanager_patience;
    loop {
        sleep(patience).await;
        if !worker.applications.ids().is_empty() {
            let reason = format!("The node had no ResourceManager for {patience:?}");
            tracing::warn!("{reason}, and stops all containers");
            worker.dismiss_all(&reason);
        }
    }
}

struct Joiner<'a> {
    worker: &'a Arc<Worker>,
    dialer: Dialer,
    backoff: Backoff,
    /// The highest seen from a ResourceManager with the present token key.
    epoch: u32,
}

impl Joiner<'_> {
    async fn join_eventually(&mut self) -> Session {
        let mut complaints = Vec::new();
        loop {
            match timeout(JOIN_TIMEOUT, self.join())
                .await
                .unwrap_or_else(|_| Err(anyhow!("no answer")))
            {
                Ok(session) => {
                    let node = &self.worker.settings.node;
                    tracing::info!(node = %node.id, capacity = %node.capacity, "joined the cluster");
                    return session;
                }
                Err(error) if complaints.contains(&error.to_string()) => {}
                Err(error) => {
                    tracing::info!("waiting for the ResourceManager: {error}");
                    // An active and a standby have a complaint each, and take turns.
                    complaints.truncate(1);
                    complaints.insert(0, error.to_string());
                }
            }
            self.backoff.pause().await;
        }
    }

    async fn join(&mut self) -> anyhow::Result<Session> {
        let worker = self.worker.clone();
        let outgoing = {
            let mut ledger = worker.ledger.lock();
            ledger.open_session(worker.settings.node.clone(), worker.applications.ids())
        };
        let mut client = NodesClient::new(self.dialer.next_channel());
        let mut incoming =
            client.join(ReceiverStream::new(outgoing)).await.map_err(brief)?.into_inner();
        let first = incoming.message().await.map_err(brief)?.and_then(|first| first.message);
        let Some(to_node::Message::Welcome(Welcome {
            expiry_ms: expiry_ms @ 1..,
            token_key,
            epoch,
        })) = first
        else {
            bail!("it sent no welcome");
        };
        // Another key means a new state folder, whose epochs start again.
        ensure!(
            epoch >= self.epoch || worker.token_key().as_ref() != Some(&token_key),
            "it has epoch {epoch}, and was succeeded by one with epoch {}",
            self.epoch
        );
        self.epoch = epoch;
        worker.set_token_key(token_key);
        let expiry = Duration::from_millis(expiry_ms);
        Ok(Session { worker, incoming, expiry, clean_ups: JoinSet::new() })
    }
}

struct Session {
    worker: Arc<Worker>,
    incoming: Streaming<ToNode>,
    expiry: Duration,
    /// Each ends when its order may be confirmed. The work itself goes on without the session.
    clean_ups: JoinSet<ApplicationId>,
}

impl Session {
    async fn serve(mut self) -> anyhow::Result<Infallible> {
        let mut heartbeats = tokio::time::interval(self.expiry / HEARTBEATS_PER_EXPIRY);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last_answer = Instant::now();
        loop {
            tokio::select! {
                biased;
                _ = heartbeats.tick() => self.send(Message::Heartbeat(Heartbeat {}))?,
                received = self.incoming.message() => {
                    last_answer = Instant::now();
                    match received.map_err(brief)?.context("it closed the session")?.message {
                        Some(to_node::Message::Start(assignment)) => self.start(assignment),
                        Some(to_node::Message::Stop(stop)) => self.worker.stop(stop),
                        Some(to_node::Message::CleanUp(application)) => self.clean_up(application),
                        Some(to_node::Message::Heartbeat(_) | to_node::Message::Welcome(_)) | None => {}
                    }
                }
                Some(done) = self.clean_ups.join_next() => self.send(Message::CleanedUp(done?))?,
                () = sleep_until(last_answer + self.expiry) => bail!("it has not answered for {:?}", self.expiry),
            }
        }
    }

    fn send(&self, message: Message) -> anyhow::Result<()> {
        ensure!(self.worker.ledger.lock().send(message), "it has stopped reading");
        Ok(())
    }

    fn start(&self, assignment: Assignment) {
        let container = assignment.container;
        let Err(reason) = self.worker.start(assignment, false) else { return };
        let mut ledger = self.worker.ledger.lock();
        match ledger.status(container) {
            None => ledger.stop(Stop { container, exit_status: exit_status::NOT_STARTED, reason }),
            Some(ContainerState::Completed(earlier)) => {
                _ = ledger.send(Message::Completed(earlier))
            }
            Some(ContainerState::Running(_)) => {}
        }
    }

    fn clean_up(&mut self, id: ApplicationId) {
        let status = exit_status::STOPPED_BY_RESOURCE_MANAGER;
        let leaving = self.worker.dismiss(id, status, "Its application is over on this node");
        self.clean_ups.spawn(async move {
            if let Some(application) = leaving {
                application.departure.complete.cancelled().await;
            }
            id
        });
    }
}

fn brief(status: tonic::Status) -> anyhow::Error {
    anyhow!("{}", status.message())
}
