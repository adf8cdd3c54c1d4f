//! The serving side of Hadoop's data transfer protocol.
//!
//! Each connection has a thread with a runtime of its own ([`server`]). So the code here waits
//! for several sockets at once, yet calls the blocking store directly, and a packet goes from
//! the socket to the next node and to the disk without passing between threads.

mod block_checksum;
mod caching;
mod copy;
mod operation;
mod patience;
mod pipeline;
mod pulse;
mod read;
mod server;
mod vigil;
mod write;

use std::net::SocketAddr;
use std::time::Duration;

use howdah_hdfs_wire::proto::{BlockOpResponseProto, Status};
use howdah_host::Ticket;
use howdah_security::{Event, audit};
use howdah_transfer::{Budget, Connection, Op, PipelineError};
use tokio::time::timeout;

pub use copy::send_replica;
use operation::Operation;
pub use operation::TRANSFER_OPS;
pub use pulse::Pulses;
pub use server::serve;

use crate::access::Denial;
use crate::metrics::METRICS;
use crate::node::Node;
use crate::store;

/// How long a connection is kept for another operation. Clients reuse one for three seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(4);

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    Store(#[from] store::Error),
    /// The fault is the asker's, or that of the link to it.
    #[error(transparent)]
    Client(#[from] howdah_transfer::Error),
    #[error(transparent)]
    Downstream(#[from] Box<PipelineError>),
    #[error("a later node of the pipeline failed: {0}")]
    Stream(howdah_transfer::Error),
    #[error("{0} is unsupported")]
    Unsupported(String),
}

impl Failure {
    fn status(&self) -> Status {
        match self {
            Self::Denied(_) => Status::ErrorAccessToken,
            Self::Client(howdah_transfer::Error::Checksum { .. }) => Status::ErrorChecksum,
            Self::Client(howdah_transfer::Error::Protocol(_)) => Status::ErrorInvalid,
            Self::Store(store::Error::Exists(_)) => Status::ErrorExists,
            Self::Unsupported(_) => Status::ErrorUnsupported,
            _ => Status::Error,
        }
    }

    fn response(&self) -> BlockOpResponseProto {
        let first_bad_link = match self {
            Self::Downstream(error) => Some(error.bad_link.clone()),
            Self::Denied(Denial::Stranger(address)) => Some(address.clone()),
            _ => None,
        };
        let (status, message) = (self.status().into(), Some(self.to_string()));
        BlockOpResponseProto { status, message, first_bad_link, ..Default::default() }
    }

    fn log(&self, op: Op) {
        use howdah_transfer::Error::{Closed, Io};
        // A reader that seeks, or has seen enough, just hangs up.
        if op == Op::READ_BLOCK && matches!(self, Self::Client(Closed | Io(_))) {
            return;
        }
        if let Self::Denied(denial) = self {
            METRICS.denied_operations.inc();
            return tracing::debug!(op = op.0, %denial, "a data transfer was denied");
        }
        METRICS.failed_operations.inc();
        tracing::warn!(op = op.0, error = %self, "a data transfer failed");
    }
}

/// Whether a connection can take another operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Afterwards {
    Reuse,
    Close,
}

fn success() -> BlockOpResponseProto {
    BlockOpResponseProto { status: Status::Success.into(), ..Default::default() }
}

/// Until its first request is admitted, a connection waits in the lobby and has only a small buffer.
async fn serve_connection(node: &Node, mut connection: Connection, peer: SocketAddr) {
    let (ticket, evicted) = node.lobby.enter(peer.ip());
    connection.reader.draw_on(&Budget::NONE);
    let conversation = async {
        match shake_hands(node, &mut connection, peer).await {
            true => serve_operations(node, &mut connection, (peer, &ticket)).await,
            false => None,
        }
    };
    let failure = tokio::select! {
        biased;
        failure = conversation => failure,
        () = evicted => None,
    };
    if let Some(failure) = failure {
        refuse(connection, &failure).await;
    }
}

/// False if the client has been turned away, or has left.
async fn shake_hands(node: &Node, connection: &mut Connection, peer: SocketAddr) -> bool {
    use howdah_transfer::Error::{Closed, Io, TimedOut};
    let keys = &node.access.keys;
    keys.await_first().await;
    match connection.accept(node.settings.security.encrypts(), |claim| keys.secret_for(claim)).await
    {
        Ok(()) => true,
        Err(Closed | Io(_) | TimedOut(_)) => false,
        Err(_) => {
            let action = "dataTransferHandshake";
            audit(Event { user: "", real_user: None, peer, action, target: "", allowed: false });
            false
        }
    }
}

/// Returns what the client has yet to be told.
async fn serve_operations(
    node: &Node,
    connection: &mut Connection,
    visitor: (SocketAddr, &Ticket),
) -> Option<Failure> {
    let patience = node.settings.request_timeout;
    loop {
        let op = match connection.reader.op().await {
            Ok(op) => op,
            Err(error @ howdah_transfer::Error::Protocol(_)) => return Some(error.into()),
            Err(_) => return None,
        };
        connection.reader.timeout = node.settings.client_timeout;
        let outcome = match timeout(patience, Operation::read(op, &mut connection.reader)).await {
            Ok(Ok(operation)) => operation.serve(node, connection, visitor).await,
            Ok(Err(failure)) => Err(failure),
            Err(_) => Err(howdah_transfer::Error::TimedOut(patience).into()),
        };
        match outcome {
            Ok(Afterwards::Reuse) => connection.reader.timeout = KEEP_ALIVE,
            Ok(Afterwards::Close) => return None,
            Err(failure) => {
                failure.log(op);
                return Some(failure);
            }
        }
    }
}

async fn refuse(mut connection: Connection, failure: &Failure) {
    if let Err(error) = connection.writer.message(&failure.response()).await {
        tracing::debug!(%error, "the client left before its refusal");
    }
}
