//! One running DataNode.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use howdah_hdfs_wire::proto::ExtendedBlockProto;
use howdah_host::net::Listener;
use howdah_host::{Disk, Lobby, Throttle};
use howdah_jmx::Jmx;
use howdah_rpc::Limits;
use howdah_telemetry::Readiness;
use howdah_transfer::{Budget, Dialer};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::metrics::METRICS;
use crate::settings::{NO_LIMIT, Settings};
use crate::store::{self, BlockId, Pool, ReplicaReader, Stamp, Store};
use crate::transfer::Pulses;
use crate::waiting::on_disk;
use crate::{control, ipc, transfer, upkeep};

pub struct Node {
    pub settings: Settings,
    pub uuid: String,
    pub store: Store,
    pub access: Access,
    /// The connections to the data port that have shown no good token yet.
    pub lobby: Lobby,
    /// For the packets that are on their way in.
    pub memory: Budget,
    /// Its connections have no time-out, since a vigil watches each use.
    pub dialer: Dialer,
    pub pulses: Pulses,
    pub repairs: Throttle,
    pub balancing: Throttle,
    pub readiness: Readiness,
    /// Ends the work on other threads and tasks, which dropping a future cannot reach.
    pub stop: CancellationToken,
    transfers: AtomicU32,
}

/// Counts as a transfer under way for as long as it lives.
pub struct Transfer<'a>(&'a Node);

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.transfers.fetch_sub(1, Ordering::Relaxed);
        METRICS.transfers.dec();
    }
}

impl Node {
    /// Where a client's name for a block points. Does not block.
    pub fn resolve(
        &self,
        block: &ExtendedBlockProto,
    ) -> store::Result<(Arc<Pool>, BlockId, Stamp)> {
        Ok((
            self.store.pool(&block.pool_id)?,
            BlockId(block.block_id),
            Stamp(block.generation_stamp),
        ))
    }

    pub fn read(&self, block: &ExtendedBlockProto) -> store::Result<ReplicaReader> {
        let (pool, block, stamp) = self.resolve(block)?;
        pool.read(block, stamp)
    }

    pub fn begin_transfer(&self) -> Transfer<'_> {
        self.transfers.fetch_add(1, Ordering::Relaxed);
        METRICS.transfers.inc();
        Transfer(self)
    }

    pub fn active_transfers(&self) -> u32 {
        self.transfers.load(Ordering::Relaxed)
    }
}

/// Loads the volumes, and serves until dropped or too many of them fail. Nobody is answered before
/// the load, since a client that is told "no such replica" may take an open file to be empty.
pub async fn serve(
    mut settings: Settings,
    disk: Arc<dyn Disk>,
    readiness: Readiness,
    jmx: Jmx,
) -> anyhow::Result<()> {
    let transfer_listener = Listener::bind(settings.transfer_address)?;
    let ipc_listener = Listener::bind(settings.ipc_address)?;
    settings.transfer_address = transfer_listener.local_addr()?;
    settings.ipc_address = ipc_listener.local_addr()?;

    let store_settings = settings.store.clone();
    let store = on_disk(move || Store::open(&disk, store_settings)).await?;
    let uuid = store.identity().uuid;
    let replicas = store.usage().replicas;
    tracing::info!(uuid, replicas, address = %settings.transfer_address, "DataNode started");

    let (access, mut dialer) = (Access::new(&settings), Dialer::new(NO_LIMIT));
    if settings.security.encrypts() {
        dialer = dialer.with_keys(access.keys.clone());
    }
    let node = Arc::new(Node {
        uuid,
        store,
        access,
        lobby: Lobby::new(settings.max_strangers, settings.request_timeout),
        memory: Budget::new(settings.buffer_bytes),
        dialer,
        pulses: Pulses::default(),
        repairs: Throttle::new(settings.repair_bytes_per_second),
        balancing: Throttle::new(settings.balance_bytes_per_second),
        readiness,
        stop: CancellationToken::new(),
        transfers: AtomicU32::new(0),
        settings,
    });
    crate::jmx::publish(&node, &jmx);
    let _stop_on_drop = node.stop.clone().drop_guard();
    let mut sessions = JoinSet::new();
    for place in 0..node.settings.namenodes.len() {
        sessions.spawn(control::keep_session(node.clone(), place));
    }
    let (ipc_service, security) =
        (Arc::new(ipc::Service(node.clone())), node.settings.security.clone());
    tokio::select! {
        biased;
        failed = transfer::serve(&node, transfer_listener) => match failed? {},
        failed = upkeep::run(&node) => failed,
        never = node.pulses.run() => match never {},
        never = node.access.keep_reviewing() => match never {},
        () = howdah_rpc::serve(ipc_listener, ipc_service, Limits::default(), security) => Ok(()),
    }
}
