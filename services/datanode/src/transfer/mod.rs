//! The serving side of Hadoop's data transfer protocol.
//!
//! Each connection has a thread with a runtime of its own ([`server`]). So the code here waits
//! for several sockets at once, yet calls the blocking store directly, and a packet goes from
//! the socket to the next node and to the disk without passing between threads.

mod block_checksum;
mod caching;
mod copy;
mod patience;
mod pipeline;
mod pulse;
mod read;
mod server;
mod vigil;
mod write;

use std::time::Duration;

use howdah_hdfs_wire::proto::{BlockOpResponseProto, Status};
use howdah_transfer::{Connection, Op, PipelineError};

pub use copy::send_replica;
pub use pulse::Pulses;
pub use server::serve;

use crate::metrics::METRICS;
use crate::node::Node;
use crate::store;

/// How long a connection is kept for another operation. Clients reuse one for three seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// How long a new connection may take over its first request.
const FIRST_REQUEST: Duration = Duration::from_mins(1);

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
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

async fn serve_connection(node: &Node, mut connection: Connection) {
    connection.reader.timeout = FIRST_REQUEST;
    loop {
        let op = match connection.reader.op().await {
            Ok(op) => op,
            Err(error @ howdah_transfer::Error::Protocol(_)) => {
                return refuse(connection, &error.into()).await;
            }
            Err(_) => return,
        };
        connection.reader.timeout = node.settings.client_timeout;
        match serve_op(node, op, &mut connection).await {
            Ok(Afterwards::Reuse) => connection.reader.timeout = KEEP_ALIVE,
            Ok(Afterwards::Close) => return,
            Err(failure) => {
                failure.log(op);
                return refuse(connection, &failure).await;
            }
        }
    }
}

/// An error means that the request has not been answered yet.
async fn serve_op(node: &Node, op: Op, client: &mut Connection) -> Result<Afterwards, Failure> {
    let _counted = node.begin_transfer();
    let response = match op {
        Op::WRITE_BLOCK => return write::serve(node, client.reader.message().await?, client).await,
        Op::READ_BLOCK => return read::serve(node, client.reader.message().await?, client).await,
        Op::BLOCK_CHECKSUM => block_checksum::answer(node, &client.reader.message().await?)?,
        Op::TRANSFER_BLOCK => copy::answer(node, &client.reader.message().await?).await?,
        vigil::PING => client.reader.message().await.map(|()| success())?,
        Op(code) => return Err(Failure::Unsupported(format!("data transfer operation {code}"))),
    };
    client.writer.message(&response).await?;
    Ok(Afterwards::Reuse)
}

async fn refuse(mut connection: Connection, failure: &Failure) {
    if let Err(error) = connection.writer.message(&failure.response()).await {
        tracing::debug!(%error, "the client left before its refusal");
    }
}
