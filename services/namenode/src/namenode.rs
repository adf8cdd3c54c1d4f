//! The parts of a NameNode, and how it takes up and lays down the work of the active.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_host::{Clock, Disk};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::accounts::Authority;
use crate::blocks::BlockManager;
use crate::client_protocol::Clearances;
use crate::consensus::{self, Consensus, NotLeading, Standing, State};
use crate::error::{Error, Result, error};
use crate::grants::{Notary, Readers};
use crate::journal::{Journal, Writer};
use crate::leases::Leases;
use crate::metrics::METRICS;
use crate::namespace::{Chain, Cluster, Edit, Place, Tree};
use crate::settings::Settings;
use crate::store::Room;

/// A reply is kept for one to two epochs. Hadoop keeps it for ten minutes.
const REPLY_EPOCH: Duration = Duration::from_secs(10 * 60);
const ROOM_CHECK: Duration = Duration::from_secs(1);

pub struct NameNode {
    pub settings: Settings,
    pub consensus: Arc<Consensus>,
    pub accounts: Arc<Authority>,
    pub journal: Journal,
    pub blocks: Arc<BlockManager>,
    pub leases: Leases,
    pub readers: Readers,
    pub clearances: Clearances,
    /// A directory or a snapshot was deleted, and what it held is to be freed.
    pub something_doomed: Notify,
    pub clock: Arc<dyn Clock>,
}

impl NameNode {
    pub async fn open(
        settings: Settings,
        disk: Arc<dyn Disk>,
        clock: Arc<dyn Clock>,
    ) -> anyhow::Result<(Arc<Self>, Writer)> {
        let consensus = Arc::new(Consensus::open(disk, &settings).await?);
        let notary = Notary::new(settings.security.clone());
        let blocks =
            Arc::new(BlockManager::new(consensus.clone(), clock.clone(), settings.blocks, notary));
        let (journal, writer) = Journal::new(consensus.clone(), blocks.clone(), clock.clone());
        let accounts = Arc::new(Authority::new(consensus.clone(), clock.clone(), &settings));
        let namenode = Self {
            settings,
            consensus,
            accounts,
            journal,
            blocks,
            leases: Leases::new(clock.clone()),
            readers: Readers::default(),
            clearances: Clearances::default(),
            something_doomed: Notify::new(),
            clock,
        };
        Ok((Arc::new(namenode), writer))
    }

    pub fn is_active(&self) -> bool {
        self.consensus.is_active()
    }

    /// Succeeds if this NameNode is the active one, or becomes it in an election under way.
    pub async fn await_active(&self) -> Result<(), NotLeading> {
        self.consensus.await_active().await
    }

    /// The namespace, with every change that was acknowledged before this call.
    pub async fn read(&self) -> Result<Arc<State>> {
        Ok(self.consensus.read().await?)
    }

    /// Changes the namespace for a client, if the metadata disks have the room that it needs.
    pub async fn write<T: Send + 'static>(
        &self,
        needed: Room,
        operation: impl FnOnce(&mut Edit) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if let Some(loss) = self.consensus.folder_loss() {
            return Err(error!(IO, "Cannot change the namespace. {loss}"));
        }
        let room = self.consensus.room();
        let guarded = move |edit: &mut Edit| {
            edit.check_not_in_safe_mode()?;
            let changes_before = edit.change_count();
            let result = operation(edit)?;
            // Judged afterwards, so that the retry of a call that took effect gets its reply.
            if room < needed && edit.change_count() > changes_before {
                return Err(disk_full(room));
            }
            Ok(result)
        };
        self.journal.write(guarded).await
    }

    /// Brings a file's access time up to date, without making the reader wait.
    pub fn note_access(&self, chain: &Chain) {
        let (id, precision_ms) =
            (chain.id(), self.settings.access_time_precision.as_millis() as u64);
        let is_stale =
            chain.inode().accessed_ms.saturating_add(precision_ms) < self.clock.wall_millis();
        if is_stale && precision_ms > 0 && chain.place == Place::Live && self.has_room(Room::Plenty)
        {
            self.journal.offer(move |edit| {
                edit.check_not_in_safe_mode().and_then(|()| edit.note_access(id, precision_ms))
            });
        }
    }

    fn has_room(&self, needed: Room) -> bool {
        self.consensus.room() >= needed
    }

    /// Lets DataNodes in as soon as the log has brought the cluster's id, also on a standby. After a
    /// restore or a recovery they wait for the new incarnation.
    pub async fn admit_datanodes(&self) -> Result<()> {
        loop {
            let state = self.consensus.local();
            if let Some(cluster) = Tree::of(&state.view).cluster()?
                && !consensus::is_untouched(&state.view)?
            {
                self.blocks.open(cluster);
                return Ok(());
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Does the active's work whenever this voter leads.
    pub async fn follow_standing(self: &Arc<Self>) {
        let mut standing = self.consensus.watch_standing();
        loop {
            let is_leading = |now: &Standing| matches!(now, Standing::Leading { .. });
            let Ok(tenure @ Standing::Leading { term }) =
                standing.wait_for(is_leading).await.map(|now| *now)
            else {
                return;
            };
            let stopped = tokio::select! {
                _ = standing.wait_for(|now| *now != tenure) => Ok(()),
                stopped = self.lead(term) => stopped,
            };
            if self.is_active() {
                METRICS.note_role(false, self.clock.wall_millis());
            }
            self.consensus.set_active(false);
            self.blocks.fleet.write().end_leading();
            if let Err(error) = stopped {
                tracing::warn!(%error, "stopped acting as the active NameNode");
                drop(timeout(Duration::from_secs(1), standing.changed()).await);
            }
        }
    }

    async fn lead(self: &Arc<Self>, term: u64) -> Result<()> {
        let fresh = Cluster {
            id: format!("CID-{}", uuid::Uuid::new_v4()),
            block_pool_id: format!("BP-{}-{}", rand::random::<u32>(), self.clock.wall_millis()),
        };
        let (owner, group) =
            (self.settings.own_user.clone(), self.settings.accounts.roll.supergroup().to_owned());
        let begun = self.journal.write(move |edit| {
            let cluster = edit.found(fresh, &owner, &group)?;
            edit.begin_tenure(term, rand::random());
            Ok(cluster)
        });
        let cluster = begun.await?;
        tracing::info!(cluster = cluster.id, "this NameNode is now active");
        self.blocks.open(cluster);
        self.leases.reset();
        self.blocks.begin_leading(term)?;
        METRICS.note_role(true, self.clock.wall_millis());
        self.consensus.set_active(true);
        tokio::try_join!(
            self.tend_blocks(),
            self.sweep_leases(),
            self.free_deleted_entries(),
            self.expire_replies(),
            self.sweep_tokens(),
        )
        .map(drop)
    }

    async fn free_deleted_entries(&self) -> Result<()> {
        loop {
            if !self.has_room(Room::Low) {
                sleep(ROOM_CHECK).await;
            } else if Tree::of(&self.consensus.local().view).has_doomed()? {
                let began = self.clock.monotonic();
                self.journal.write(Edit::free_some).await?;
                // Resting as long as it worked leaves clients at least half of the writer's time.
                sleep(self.clock.monotonic() - began).await;
            } else {
                self.something_doomed.notified().await;
            }
        }
    }

    async fn expire_replies(&self) -> Result<()> {
        loop {
            sleep(REPLY_EPOCH).await;
            self.journal
                .write(|edit| {
                    edit.begin_reply_epoch();
                    Ok(())
                })
                .await?;
            let mut resume_at = Some(Bytes::new());
            while let Some(from) = resume_at {
                resume_at = self.journal.write(move |edit| edit.drop_old_replies(&from)).await?;
            }
        }
    }
}

fn disk_full(room: Room) -> Error {
    let remedy = match room {
        Room::Exhausted => "Its reserve is used up too, so only reads work until space is freed.",
        _ => {
            "Reads and deletes (with -skipTrash) still work, and writes resume once there is space."
        }
    };
    error!(IO, "Cannot change the namespace: the NameNode's metadata disk is full. {remedy}")
}
