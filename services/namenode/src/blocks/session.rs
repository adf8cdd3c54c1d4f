//! The NameNode's end of each DataNode's session.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use howdah_control::datanode::from_data_node::Message as Inbound;
use howdah_control::datanode::sessions_server::{Sessions, SessionsServer};
use howdah_control::datanode::to_data_node::Message as Outbound;
use howdah_control::datanode::{
    self as wire, Fenced, FromDataNode, Heartbeat, Hello, Pong, ReplicaReport, ReplicaState,
    ToDataNode, Welcome,
};
use parking_lot::RwLockWriteGuard;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::fleet::Ticket;
use super::node::{Outbox, Session};
use super::replicas::{Condition, Slot};
use super::salvage::{Testimony, Trust};
use super::{BlockManager, Fleet};
use crate::ids::{Block, BlockId, NodeId, Stamp};
use crate::namespace::Location;

/// A node heartbeats every second, so this much silence means that it is frozen or unplugged.
const MAX_SILENCE: Duration = Duration::from_secs(10);
const MAX_QUEUED_ORDERS: usize = 256;
const MAX_NAME_BYTES: usize = 512;
/// A report is taken in pieces, so that it never holds up a client's call for long.
pub(super) const REPLICAS_PER_LOCK: usize = 512;

pub struct Service(Arc<BlockManager>);

impl BlockManager {
    pub fn service(self: &Arc<Self>) -> SessionsServer<Service> {
        SessionsServer::new(Service(self.clone()))
    }
}

#[tonic::async_trait]
impl Sessions for Service {
    type OpenStream = ReceiverStream<Result<ToDataNode, Status>>;

    async fn open(
        &self,
        request: Request<Streaming<FromDataNode>>,
    ) -> Result<Response<Self::OpenStream>, Status> {
        let (outbox, outbound) = mpsc::channel(MAX_QUEUED_ORDERS);
        let manager = self.0.clone();
        tokio::spawn(async move {
            if let Err(status) = manager.converse(request.into_inner(), &outbox).await {
                // If the queue is full, dropping it ends the session just as well.
                drop(outbox.try_send(Err(status)));
            }
        });
        Ok(Response::new(ReceiverStream::new(outbound)))
    }
}

async fn next(inbound: &mut Streaming<FromDataNode>) -> Result<Inbound, Status> {
    loop {
        let received = timeout(MAX_SILENCE, inbound.message()).await;
        let received =
            received.map_err(|_| Status::deadline_exceeded("the node fell silent"))??;
        // A kind of message that a newer node knows and we do not is skipped.
        if let Some(message) =
            received.ok_or_else(|| Status::cancelled("the node hung up"))?.message
        {
            return Ok(message);
        }
    }
}

impl BlockManager {
    async fn converse(
        &self,
        mut inbound: Streaming<FromDataNode>,
        outbox: &Outbox,
    ) -> Result<(), Status> {
        let Inbound::Hello(hello) = next(&mut inbound).await? else {
            return Err(Status::invalid_argument("a session starts with Hello"));
        };
        let host = hello.host_name.clone();
        let ticket = self.welcome(hello, outbox).await.inspect_err(|status| {
            tracing::warn!(host, reason = status.message(), "refused a DataNode");
        })?;
        tracing::info!(host, "a DataNode connected");
        let ended = loop {
            let handled = next(&mut inbound).await.and_then(|message| self.handle(ticket, message));
            if let Err(status) = handled {
                break status;
            }
        };
        tracing::warn!(host, reason = ended.message(), "a DataNode's session ended");
        self.fleet.write().disconnect(ticket, self.clock.monotonic());
        self.announce_nodes_changed();
        Err(ended)
    }

    async fn welcome(&self, hello: Hello, outbox: &Outbox) -> Result<Ticket, Status> {
        let names = [&hello.uuid, &hello.ip, &hello.host_name, &hello.rack, &hello.machine];
        if names.iter().any(|name| name.is_empty() || name.len() > MAX_NAME_BYTES) {
            return Err(Status::invalid_argument("a name in Hello is empty or too long"));
        }
        let cluster = timeout(MAX_SILENCE, self.cluster()).await;
        let cluster =
            cluster.map_err(|_| Status::unavailable("the nameservice has no leader yet"))?;
        if !hello.cluster_id.is_empty() && hello.cluster_id != cluster.id {
            *self.stranger.lock() = Some((hello.host_name.clone(), self.clock.monotonic()));
            return Err(Status::failed_precondition(format!(
                "the DataNode's volume belongs to cluster {}, and this NameNode's to {}",
                hello.cluster_id, cluster.id
            )));
        }
        let welcome = Welcome {
            cluster_id: cluster.id.clone(),
            block_pool_id: cluster.block_pool_id.clone(),
            block_keys: self.block_keys(),
        };
        send(outbox, Outbound::Welcome(welcome));
        let Hello {
            uuid,
            ip,
            host_name,
            transfer_port,
            ipc_port,
            http_port,
            https_port,
            rack,
            machine,
            ..
        } = hello;
        let location = Location {
            ip,
            host_name,
            transfer_port,
            ipc_port,
            http_port,
            https_port,
            rack,
            machine,
        };
        let number = self.sessions_opened.fetch_add(1, Ordering::Relaxed);
        let now = self.clock.monotonic();
        let mut fleet = self.fleet.write();
        let slot = fleet.enrol(&NodeId::from(&*uuid), now);
        let slot = slot.ok_or_else(|| Status::resource_exhausted("too many DataNodes"))?;
        self.take_heartbeat(&mut fleet, slot, hello.usage.unwrap_or_default())?;
        Ok(fleet.connect(slot, location, Session::new(number, outbox.clone(), now)))
    }

    fn block_keys(&self) -> Option<wire::BlockKeys> {
        self.notary.keys_for_datanodes(self.clock.wall_millis(), self.consensus.is_active())
    }

    /// The host of a DataNode that has just been refused because it belongs to another cluster.
    pub fn stranger(&self) -> Option<String> {
        let (host, at) = self.stranger.lock().clone()?;
        (self.clock.monotonic() - at < MAX_SILENCE).then_some(host)
    }

    fn take_heartbeat(
        &self,
        fleet: &mut Fleet,
        slot: Slot,
        usage: Heartbeat,
    ) -> Result<(), Status> {
        fleet.heartbeat(slot, usage, self.clock.wall_millis());
        Ok(self.vet_mark(fleet, slot)?)
    }

    /// Until every node has reported, one of them may yet show that this namespace is rolled back.
    /// So no node is drawn into this tenure before it has to be.
    fn pong(&self, fleet: &RwLockWriteGuard<Fleet>, slot: Slot) {
        let authority = self.authority(fleet).filter(|_| fleet.is_surveyed());
        let authority = authority.map(|authority| fleet.authority_over(slot, &authority));
        if let Some(session) = fleet.node(slot).session() {
            send(
                &session.outbox,
                Outbound::Pong(Pong { authority, block_keys: self.block_keys() }),
            );
        }
    }

    /// Tells the nodes of this leader without waiting for their next heartbeats.
    pub(super) fn greet_all(&self) {
        let fleet = self.fleet.write();
        fleet.nodes().for_each(|node| self.pong(&fleet, node.slot));
    }

    fn handle(&self, ticket: Ticket, message: Inbound) -> Result<(), Status> {
        let mut fleet = self.current(ticket)?;
        let mut nodes_changed = fleet.hear(ticket.slot, self.clock.monotonic());
        match message {
            Inbound::Hello(_) => return Err(Status::invalid_argument("a second Hello")),
            Inbound::Heartbeat(usage) => {
                self.take_heartbeat(&mut fleet, ticket.slot, usage)?;
                self.pong(&fleet, ticket.slot);
            }
            Inbound::Report(report) => {
                self.take_report(&mut fleet, ticket, &report)?;
                nodes_changed |= report.complete;
            }
            Inbound::CopyFailed(failed) => {
                tracing::warn!(block = failed.block_id, reason = failed.reason, "a copy failed");
                fleet.copy_failed(ticket.slot, BlockId(failed.block_id));
            }
            Inbound::Verified(verified) => {
                let wire::BlockVersion { block_id, stamp, length } =
                    verified.block.unwrap_or_default();
                let block = Block { id: BlockId(block_id), stamp: Stamp(stamp), length };
                fleet.verified(ticket.slot, block, verified.sound);
            }
            Inbound::Fenced(fenced) => {
                if let Some(hearing) = self.hearings.lock().get(&Stamp(fenced.recovery_stamp)) {
                    // The queue has room for each node that was asked.
                    let _ = hearing.try_send(testimony(ticket.slot, &fenced));
                }
            }
        }
        let has_work = fleet.has_due_work();
        drop(fleet);
        if nodes_changed {
            self.announce_nodes_changed();
        } else if has_work {
            self.work_arrived.notify_one();
        }
        Ok(())
    }

    fn take_report(
        &self,
        fleet: &mut RwLockWriteGuard<Fleet>,
        ticket: Ticket,
        report: &ReplicaReport,
    ) -> Result<(), Status> {
        for replicas in report.replicas.chunks(REPLICAS_PER_LOCK) {
            for replica in replicas {
                fleet.report(ticket.slot, block_of(replica), condition_of(replica));
            }
            RwLockWriteGuard::unlocked(fleet, || {
                let blocks = replicas.iter().map(|replica| BlockId(replica.block_id));
                blocks.for_each(|block| self.waiters(block).notify_waiters());
            });
            check_current(fleet, ticket)?;
        }
        fleet.settle(ticket.slot, report.settled_term);
        if report.complete {
            while fleet.drop_unlisted(ticket.slot, REPLICAS_PER_LOCK) {
                RwLockWriteGuard::bump(fleet);
                check_current(fleet, ticket)?;
            }
            self.vet_replicas(fleet, ticket.slot)?;
            fleet.finish_report(ticket.slot);
        }
        Ok(())
    }

    fn current(&self, ticket: Ticket) -> Result<RwLockWriteGuard<'_, Fleet>, Status> {
        let fleet = self.fleet.write();
        check_current(&fleet, ticket).map(|()| fleet)
    }
}

fn check_current(fleet: &Fleet, ticket: Ticket) -> Result<(), Status> {
    match fleet.is_current(ticket) {
        true => Ok(()),
        false => Err(Status::aborted("another session has opened with this node's id")),
    }
}

/// A full queue means that the node is not reading, so it would not miss the message.
fn send(outbox: &Outbox, message: Outbound) {
    drop(outbox.try_send(Ok(ToDataNode { message: Some(message) })));
}

fn block_of(replica: &wire::Replica) -> Block {
    Block { id: BlockId(replica.block_id), stamp: Stamp(replica.stamp), length: replica.length }
}

fn condition_of(replica: &wire::Replica) -> Option<Condition> {
    match replica.state() {
        ReplicaState::Absent => None,
        ReplicaState::Finalized => Some(Condition::Finalized),
        ReplicaState::Unfinished => Some(Condition::Unfinished),
        ReplicaState::Corrupt => Some(Condition::Corrupt),
    }
}

fn testimony(node: Slot, fenced: &Fenced) -> Testimony {
    let replica = fenced.replica.as_ref().and_then(|replica| {
        let trust = match condition_of(replica)? {
            Condition::Finalized => Trust::Finalized,
            Condition::Unfinished if fenced.reloaded => Trust::Reloaded,
            Condition::Unfinished => Trust::Writing,
            Condition::Corrupt => Trust::Corrupt,
        };
        Some((block_of(replica), trust))
    });
    Testimony { node, replica }
}
