//! One session: the greeting, then reports and heartbeats out, and orders in.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use howdah_control::datanode::from_data_node::Message as Outgoing;
use howdah_control::datanode::sessions_client::SessionsClient;
use howdah_control::datanode::to_data_node::Message as Incoming;
use howdah_control::datanode::{
    Authority, FromDataNode, Heartbeat, Hello, Mark, ReplicaReport, ToDataNode,
};
use howdah_host::spawn_blocking;
use howdah_security::Role;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Streaming;

use super::orders::Orders;
use crate::metrics::{Counted, METRICS};
use crate::node::Node;
use crate::settings::dialled_port;
use crate::store::Pool;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// Every heartbeat is answered, so this much silence means that the NameNode is gone.
const MAX_SILENCE: Duration = Duration::from_secs(10);
const TERM_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPORT_REPLICAS: usize = 16_384;
const MAX_QUEUED_MESSAGES: usize = 16;

/// The way to one session's NameNode.
#[derive(Clone)]
pub struct Outbox {
    sender: mpsc::Sender<FromDataNode>,
    ended: CancellationToken,
}

impl Outbox {
    pub fn is_open(&self) -> bool {
        !self.ended.is_cancelled()
    }

    pub async fn send(&self, message: Outgoing) -> Result<()> {
        let sending = self.sender.send(FromDataNode { message: Some(message) });
        let sent = self.ended.run_until_cancelled(sending).await;
        sent.and_then(Result::ok).context("the session has ended")
    }
}

/// Returns why the session ended.
pub async fn run(node: &Arc<Node>, place: usize, orders: &Orders) -> Result<Infallible> {
    let namenode = &node.settings.namenodes[place];
    let endpoint = howdah_control::endpoint(namenode)?.connect_timeout(CONNECT_TIMEOUT);
    let channel = howdah_control::connect(endpoint, Role::NameNode, &node.settings.security)
        .await
        .context("cannot connect")?;
    let (sender, receiver) = mpsc::channel(MAX_QUEUED_MESSAGES);
    let outbox = Outbox { sender, ended: CancellationToken::new() };
    let _end_on_return = outbox.ended.clone().drop_guard();
    outbox.send(Outgoing::Hello(hello(node))).await?;
    let mut client = SessionsClient::new(channel.clone());
    let opened = timeout(MAX_SILENCE, client.open(ReceiverStream::new(receiver))).await;
    let mut inbox = opened.context("no answer")?.context("refused")?.into_inner();

    let Incoming::Welcome(mut welcome) = receive(&mut inbox).await? else {
        bail!("the NameNode did not begin with a welcome");
    };
    let (cluster_id, keys) = (welcome.cluster_id.clone(), welcome.block_keys.take());
    let joiner = node.clone();
    let pool =
        spawn_blocking(move || joiner.store.join(&welcome.cluster_id, &welcome.block_pool_id));
    let pool = pool.await?.context("cannot join")?;
    node.access.keys.take(keys, &pool.id)?;
    node.access.namenodes.set_channel(place, Some(channel));
    tracing::info!(%namenode, pool = pool.id, "session opened");

    let session = Session { node, pool, cluster_id, outbox };
    tokio::select! {
        biased;
        ended = session.listen(inbox, orders) => ended,
        ended = session.report() => ended,
        ended = session.beat() => ended,
    }
}

struct Session<'a> {
    node: &'a Arc<Node>,
    pool: Arc<Pool>,
    cluster_id: String,
    outbox: Outbox,
}

impl Session<'_> {
    async fn report(&self) -> Result<Infallible> {
        let mut settled_term = self.pool.settled_term();
        let (all, mut changes) = self.pool.subscribe();
        let parts = all.len().div_ceil(MAX_REPORT_REPLICAS).max(1);
        let mut chunks = all.chunks(MAX_REPORT_REPLICAS);
        for part in 1..=parts {
            let replicas = chunks.next().unwrap_or_default().to_vec();
            let report = ReplicaReport { replicas, complete: part == parts, settled_term };
            self.outbox.send(Outgoing::Report(report)).await?;
        }
        drop(all);
        self.node.readiness.set(true);
        let _counted = Counted::new(&METRICS.sessions);

        loop {
            let mut replicas = Vec::new();
            let changed =
                timeout(TERM_CHECK_INTERVAL, changes.recv_many(&mut replicas, MAX_REPORT_REPLICAS));
            if changed.await == Ok(0) {
                bail!("the NameNode fell too far behind this node's changes");
            }
            // In this order: a term is settled only if nothing announced before it is still queued.
            let (term, reported_term) = (self.pool.settled_term(), settled_term);
            if changes.is_empty() && !changes.is_closed() {
                settled_term = term;
            }
            if !replicas.is_empty() || settled_term != reported_term {
                let report = ReplicaReport { replicas, complete: false, settled_term };
                self.outbox.send(Outgoing::Report(report)).await?;
            }
        }
    }

    async fn beat(&self) -> Result<Infallible> {
        let mut ticks = interval(HEARTBEAT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.outbox
                .send(Outgoing::Heartbeat(heartbeat(self.node, self.pool.authority.mark())))
                .await?;
        }
    }

    async fn listen(
        &self,
        mut inbox: Streaming<ToDataNode>,
        orders: &Orders,
    ) -> Result<Infallible> {
        loop {
            match receive(&mut inbox).await? {
                Incoming::Welcome(_) => bail!("the NameNode sent a second welcome"),
                Incoming::Pong(pong) => {
                    self.node.access.keys.take(pong.block_keys, &self.pool.id)?;
                    self.admit(pong.authority);
                }
                Incoming::Order(order) => {
                    let Some(action) = order.action else {
                        tracing::warn!("ignoring an order of an unsupported kind");
                        continue;
                    };
                    let term = order.authority.as_ref().map_or(0, |authority| authority.term);
                    match self.admit(order.authority) {
                        true => orders.begin(action, term, &self.pool, &self.outbox)?,
                        false => Orders::refuse(action, &self.pool, &self.outbox).await?,
                    }
                }
            }
        }
    }

    /// Whether `authority` is the newest leader of this node's cluster.
    fn admit(&self, authority: Option<Authority>) -> bool {
        let is_admitted = authority.is_some_and(|claim| {
            claim.cluster_id == self.cluster_id && self.pool.authority.follow(&claim)
        });
        if is_admitted {
            let pool = self.pool.clone();
            spawn_blocking(move || pool.authority.store_if_due());
        }
        is_admitted
    }
}

async fn receive(inbox: &mut Streaming<ToDataNode>) -> Result<Incoming> {
    loop {
        let received = timeout(MAX_SILENCE, inbox.message()).await;
        let received =
            received.context("the NameNode fell silent")?.context("the session broke")?;
        // A message that decodes to nothing is of a kind that a newer NameNode has added.
        if let Some(message) = received.context("the NameNode ended the session")?.message {
            return Ok(message);
        }
    }
}

fn hello(node: &Node) -> Hello {
    let (settings, identity) = (&node.settings, node.store.identity());
    // The pool is named only in the answer, and a cluster has one.
    let mark = node.store.pools().iter().find_map(|pool| pool.authority.mark());
    Hello {
        uuid: identity.uuid,
        cluster_id: identity.cluster_id,
        ip: settings.identity.ip.to_string(),
        host_name: settings.identity.host.clone(),
        transfer_port: settings.dialled_transfer_port(),
        ipc_port: dialled_port(settings.advertised_ipc_port, settings.ipc_address),
        http_port: dialled_port(settings.advertised_http_port, settings.http_address),
        https_port: settings.https_port.into(),
        rack: settings.identity.rack.clone(),
        machine: settings.identity.machine.clone(),
        usage: Some(heartbeat(node, mark)),
    }
}

fn heartbeat(node: &Node, mark: Option<Mark>) -> Heartbeat {
    let usage = node.store.usage();
    METRICS.replicas.set(usage.replicas as i64);
    METRICS.capacity_bytes.set(usage.capacity_bytes as i64);
    METRICS.used_bytes.set(usage.used_bytes as i64);
    METRICS.remaining_bytes.set(usage.remaining_bytes as i64);
    METRICS.failed_volumes.set(usage.failed_volumes as i64);
    Heartbeat {
        capacity_bytes: usage.capacity_bytes,
        used_bytes: usage.used_bytes,
        remaining_bytes: usage.remaining_bytes,
        active_transfers: node.active_transfers(),
        failed_volumes: usage.failed_volumes as u32,
        mark,
    }
}
