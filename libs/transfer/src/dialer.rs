//! Reaching DataNodes.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use howdah_hdfs_wire::proto::{
    BlockOpResponseProto, DatanodeIdProto, OpReadBlockProto, OpWriteBlockProto, Status,
};
use howdah_host::net;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;

use crate::connection::{Idle, within};
use crate::{BlockReader, Connection, Error, KeySource, Op, Result};

/// DataNodes close a connection that has been idle for four seconds.
const MAX_IDLE_TIME: Duration = Duration::from_secs(3);
/// The address of a deleted pod swallows packets. This allows for two lost ones.
const MAX_CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_IDLE_CONNECTIONS: usize = 64;
/// Each node waits up to this much longer than the one after it, so that the node next to a silent
/// one gives up first and can name it.
const PATIENCE_PER_NODE: Duration = Duration::from_secs(5);

/// Where a DataNode takes data transfer connections.
pub fn transfer_address(node: &DatanodeIdProto) -> Result<SocketAddr> {
    let (ip, port) = (&node.ip_addr, node.xfer_port);
    match (ip.parse(), port.try_into()) {
        (Ok(ip), Ok(port)) => Ok(SocketAddr::new(ip, port)),
        _ => Err(Error::Protocol(format!("{ip}:{port} is not an IP address and a port"))),
    }
}

/// A write pipeline could not be set up.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to {bad_link}: {cause}")]
pub struct PipelineError {
    /// The place of the node at fault: 0 for the one dialled, 1 for the first target, and so on.
    pub bad_node: usize,
    /// That node's "ip:port", spelled as Java clients compare it.
    pub bad_link: String,
    pub cause: Error,
}

/// Opens connections and keeps finished ones for reuse. Clones share them, across runtimes too.
#[derive(Clone)]
pub struct Dialer {
    timeout: Duration,
    keys: Option<Arc<dyn KeySource>>,
    idle: Arc<Mutex<VecDeque<IdleConnection>>>,
}

struct IdleConnection {
    address: SocketAddr,
    socket: Idle,
    since: Instant,
}

impl Dialer {
    /// `timeout` limits each stall.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, keys: None, idle: Arc::default() }
    }

    /// Encrypts every connection.
    pub fn with_keys(self, keys: Arc<dyn KeySource>) -> Self {
        Self { keys: Some(keys), ..Self::new(self.timeout) }
    }

    /// Sends any request, and returns the connection with the successful response.
    pub async fn request(
        &self,
        address: SocketAddr,
        op: Op,
        message: &impl Message,
    ) -> Result<(Connection, BlockOpResponseProto)> {
        self.request_within(self.timeout, address, op, message).await
    }

    pub async fn read_block(
        &self,
        address: SocketAddr,
        request: &OpReadBlockProto,
    ) -> Result<BlockReader> {
        let (connection, response) = self.request(address, Op::READ_BLOCK, request).await?;
        BlockReader::new(self.clone(), address, connection, request, response)
    }

    /// Sets up a pipeline through `first` and then the request's targets. Send packets on the
    /// connection's writer while taking acks from its reader.
    pub async fn write_block(
        &self,
        first: &DatanodeIdProto,
        request: &OpWriteBlockProto,
    ) -> std::result::Result<Connection, PipelineError> {
        let timeout =
            self.timeout + PATIENCE_PER_NODE.min(self.timeout / 2) * request.targets.len() as u32;
        let attempt = async {
            self.request_within(timeout, transfer_address(first)?, Op::WRITE_BLOCK, request).await
        };
        attempt.await.map(|(connection, _)| connection).map_err(|cause| {
            let nodes = [first].into_iter().chain(request.targets.iter().map(|target| &target.id));
            let mut links: Vec<_> =
                nodes.map(|node| format!("{}:{}", node.ip_addr, node.xfer_port)).collect();
            let bad_node = match &cause {
                Error::Refused { first_bad_link: Some(bad), .. } => {
                    links.iter().position(|link| link == bad).unwrap_or(0)
                }
                _ => 0,
            };
            PipelineError { bad_node, bad_link: links.swap_remove(bad_node), cause }
        })
    }

    /// Keeps a connection whose operation has ended cleanly, after a write's last ack for one.
    pub fn recycle(&self, address: SocketAddr, connection: Connection) {
        let Some(socket) = connection.into_idle() else { return };
        let mut idle = self.idle.lock();
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.pop_front();
        }
        idle.push_back(IdleConnection { address, socket, since: Instant::now() });
    }

    async fn request_within(
        &self,
        timeout: Duration,
        address: SocketAddr,
        op: Op,
        message: &impl Message,
    ) -> Result<(Connection, BlockOpResponseProto)> {
        if let Some(socket) = self.take_idle(address) {
            let mut connection = socket.resume(timeout)?;
            match connection.request(op, message).await {
                // The node closed it while it lay idle, which says nothing about the node.
                Err(Error::Closed | Error::Io(_)) => {}
                result => return result.map(|response| (connection, response)),
            }
        }
        let mut connection = match (self.connect(address, timeout).await, &self.keys) {
            (Err(Error::Refused { status: Status::ErrorAccessToken, .. }), Some(keys)) => {
                keys.forget();
                self.connect(address, timeout).await?
            }
            (connection, _) => connection?,
        };
        let response = connection.request(op, message).await?;
        Ok((connection, response))
    }

    async fn connect(&self, address: SocketAddr, timeout: Duration) -> Result<Connection> {
        let key =
            OptionFuture::from(self.keys.as_ref().map(|keys| keys.key())).await.transpose()?;
        let stream = within(self.timeout.min(MAX_CONNECT_TIME), net::connect(address)).await?;
        let mut connection = Connection::new(stream, timeout);
        if let Some(key) = key {
            // Boxed, so that it does not enlarge the future of every request.
            Box::pin(connection.encrypt(&key)).await?;
        }
        Ok(connection)
    }

    fn take_idle(&self, address: SocketAddr) -> Option<Idle> {
        let mut idle = self.idle.lock();
        while idle.pop_front_if(|oldest| oldest.since.elapsed() > MAX_IDLE_TIME).is_some() {}
        let newest = idle.iter().rposition(|connection| connection.address == address)?;
        idle.remove(newest).map(|connection| connection.socket)
    }
}
