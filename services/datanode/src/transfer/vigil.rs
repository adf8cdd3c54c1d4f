//! Deciding when to give up on the DataNode that we are writing to.
//!
//! Silence on the connection cannot tell a frozen or unplugged node from a slow disk. So a node
//! that keeps us waiting is pinged on another connection, which it answers without its disk.

use std::net::SocketAddr;
use std::time::Duration;

use howdah_block_token::{Mode, Permit};
use howdah_hdfs_wire::proto::{
    BaseHeaderProto, DatanodeIdProto, OpCopyBlockProto, OpWriteBlockProto,
};
use howdah_transfer::{Connection, Error, Op, PipelineError, transfer_address};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::node::Node;
use crate::waiting::awake_for;

/// Our own operation, far from Hadoop's. It has a token to copy no block, and does nothing.
pub const PING: Op = Op(200);
const PING_INTERVAL: Duration = Duration::from_secs(1);

/// A write that has been set up with another DataNode.
pub struct Downstream<'a> {
    pub connection: Connection,
    pub vigil: Vigil<'a>,
}

impl<'a> Downstream<'a> {
    pub async fn connect(
        node: &'a Node,
        peer: &DatanodeIdProto,
        request: &OpWriteBlockProto,
        setup_patience: Duration,
        ack_patience: Duration,
    ) -> Result<Self, Box<PipelineError>> {
        let blame_peer = |cause| {
            let bad_link = format!("{}:{}", peer.ip_addr, peer.xfer_port);
            PipelineError { bad_node: 0, bad_link, cause }
        };
        let address = transfer_address(peer).map_err(blame_peer)?;
        let setup = Vigil::new(node, address, setup_patience);
        setup.expect_replies(1);
        let connection =
            setup.guard(node.dialer.write_block(peer, request)).await.map_err(blame_peer)??;
        Ok(Self { connection, vigil: Vigil::new(node, address, ack_patience) })
    }

    /// Keeps the connection for another write, once this one has ended well.
    pub fn recycle(self) {
        self.vigil.node.dialer.recycle(self.vigil.peer, self.connection);
    }
}

pub struct Vigil<'a> {
    node: &'a Node,
    peer: SocketAddr,
    /// How long the peer may owe a reply although it answers pings.
    patience: Duration,
    debt: Mutex<Debt>,
}

struct Debt {
    replies: usize,
    /// When the peer last replied or, after a lull, was given something to reply to.
    since: Instant,
}

impl<'a> Vigil<'a> {
    fn new(node: &'a Node, peer: SocketAddr, patience: Duration) -> Self {
        Self { node, peer, patience, debt: Mutex::new(Debt { replies: 0, since: Instant::now() }) }
    }

    /// Call before sending what the peer must reply to.
    pub fn expect_replies(&self, replies: usize) {
        let mut debt = self.debt.lock();
        if debt.replies == 0 {
            debt.since = Instant::now();
        }
        debt.replies += replies;
    }

    pub fn note_reply(&self) {
        let mut debt = self.debt.lock();
        *debt = Debt { replies: debt.replies.saturating_sub(1), since: Instant::now() };
    }

    /// Does `work`, unless the peer must be given up first.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = self.overdue() => Err(Error::TimedOut(self.patience)),
            () = self.unreachable() => Err(Error::TimedOut(self.node.settings.peer_timeout)),
        }
    }

    fn owing_since(&self) -> Option<Instant> {
        let debt = self.debt.lock();
        (debt.replies > 0).then_some(debt.since)
    }

    async fn overdue(&self) {
        loop {
            let since = self.owing_since();
            sleep_until(since.unwrap_or_else(Instant::now) + self.patience).await;
            if since.is_some() && self.owing_since() == since {
                return;
            }
        }
    }

    async fn unreachable(&self) {
        loop {
            sleep(PING_INTERVAL).await;
            let since = self.owing_since();
            if since.is_none_or(|since| since.elapsed() < PING_INTERVAL) {
                continue;
            }
            tokio::select! {
                biased;
                () = self.ping_until_answered() => {}
                () = awake_for(self.node.settings.peer_timeout) => {
                    if self.owing_since() == since {
                        return;
                    }
                }
            }
        }
    }

    async fn ping_until_answered(&self) {
        let token =
            Some(self.node.access.keys.sign(|now_ms| Permit::new(Mode::Copy, "", 0, now_ms)));
        let ping = OpCopyBlockProto { header: BaseHeaderProto { token, ..Default::default() } };
        loop {
            match self.node.dialer.request(self.peer, PING, &ping).await {
                Ok((connection, _)) => return self.node.dialer.recycle(self.peer, connection),
                // A node at its limit of connections is alive too.
                Err(Error::Refused { .. }) => return,
                Err(_) => sleep(PING_INTERVAL).await,
            }
        }
    }
}
