//! Applies committed log entries to the store.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::StoredMembershipOf;
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};

use super::types::{
    Applied, Entry, LogId, Outcome, REVISION_KEY, Snapshot, SnapshotMeta, State, Store, Types,
    revision,
};
use crate::codec::{decode, encode};
use crate::store::{Change, View, is_full};

/// Past this, applying waits for the disk, which bounds the memory that changes take.
const MAX_UNFLUSHED_RECORDS: usize = 500_000;
const FULL_DISK_RETRY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct StateMachine(pub Arc<Store>);

impl StateMachine {
    /// Runs store work that waits for the disk.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let store = self.0.clone();
        howdah_host::spawn_blocking(move || work(&store)).await?
    }

    /// False if the disk is too full for now. The log keeps the changes meanwhile.
    pub async fn try_flush(&self) -> io::Result<bool> {
        match self.blocking(Store::flush).await {
            Err(error) if is_full(&error) => Ok(false),
            result => result.map(|()| true),
        }
    }

    async fn flush_patiently(&self) -> io::Result<()> {
        while !self.try_flush().await? {
            tokio::time::sleep(FULL_DISK_RETRY).await;
        }
        Ok(())
    }

    /// The store on disk is the snapshot, so none is ever written out.
    async fn durable_snapshot(&self) -> io::Result<Snapshot> {
        let State { view, mark } = self.blocking(|store| Ok(store.durable())).await?;
        let last_membership = Arc::unwrap_or_clone(mark.membership);
        let meta = SnapshotMeta { last_log_id: mark.log_id, last_membership };
        Ok(Snapshot { meta, snapshot: view })
    }
}

pub fn apply(state: &mut State, entry: Entry) -> io::Result<Outcome> {
    let mut outcome = Outcome::Applied;
    match entry.payload {
        EntryPayload::Blank => {}
        EntryPayload::Membership(membership) => {
            state.mark.membership = Arc::new(StoredMembership::new(Some(entry.log_id), membership));
        }
        EntryPayload::Normal(decision) if decision.revision != revision(&state.view)? => {
            outcome = Outcome::Void;
        }
        EntryPayload::Normal(decision) => {
            for change in decode::<Vec<Change>>(&decision.changes)? {
                state.view.change(change);
            }
            state.view.change((REVISION_KEY.into(), Some(encode(&entry.log_id.index))));
        }
    }
    state.mark.log_id = Some(entry.log_id);
    Ok(outcome)
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = View;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let Applied { log_id, membership } = self.0.current().mark.clone();
        Ok((log_id, Arc::unwrap_or_clone(membership)))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = self.0.update(|state| apply(state, entry))?;
            if let Some(responder) = responder {
                responder.send(outcome);
            }
            if self.0.unflushed() > MAX_UNFLUSHED_RECORDS {
                self.flush_patiently().await?;
            } else if self.0.should_flush_early() {
                self.try_flush().await?;
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, view: View) -> io::Result<()> {
        let membership = Arc::new(meta.last_membership.clone());
        let mark = Applied { log_id: meta.last_log_id, membership };
        self.blocking(|store| store.replace(State { view, mark })).await?;
        self.flush_patiently().await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let snapshot = self.durable_snapshot().await?;
        Ok(snapshot.meta.last_log_id.is_some().then_some(snapshot))
    }
}

impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = View;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.try_flush().await?;
        self.durable_snapshot().await
    }
}
