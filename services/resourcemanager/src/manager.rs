//! Joins the [`Cluster`] to the world: one lock around it, and a place for each effect to go.
//!
//! Effects are handed on before the lock is released and never wait, so each peer hears of events
//! in the order in which they happened, and a slow peer holds up nobody else. While a standby may
//! have taken over, effects that would change anything outside are withheld.
//!
//! The front ends call [`requests`] for submitters and administrators, [`peers`] for masters and
//! nodes, and [`extras`] for records of their own. [`mandates`] looks after the applications' tokens.

mod extras;
mod links;
mod mandates;
mod peers;
mod requests;
mod saves;

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytes::Bytes;
use howdah_admin_client::Accounts;
use howdah_host::{Clock, SystemClock};
use howdah_yarn_wire::{ApplicationId, AttemptId, NodeId, Report, State, to_master, to_node};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use self::extras::Extras;
use self::links::Links;
pub use self::peers::{MasterSender, MasterSession};
use crate::access::Access;
pub use crate::cluster::Refused;
use crate::cluster::{Cluster, Effect, Now, Stored};
use crate::folders::Folders;
use crate::metrics::METRICS;
use crate::settings::Settings;
use crate::store::Store;

/// What watchers see of an application.
#[derive(Clone)]
pub enum Published {
    /// It is new, and being stored.
    Nothing,
    Report(Box<Report>),
    /// It could not be stored, for this reason.
    Rejected(String),
}

impl Published {
    fn state(&self) -> Option<State> {
        if let Self::Report(report) = self { Some(report.state()) } else { None }
    }
}

struct Shared {
    cluster: Cluster,
    nodes: Links<NodeId, to_node::Message>,
    masters: Links<AttemptId, to_master::Message>,
    reports: BTreeMap<ApplicationId, watch::Sender<Published>>,
    /// Those who wait for an application's changes to be stored.
    awaiting_storage: HashMap<ApplicationId, Vec<oneshot::Sender<()>>>,
    /// Nothing is granted while effects are withheld, so what was running bounds their number.
    withheld: Vec<Effect>,
    /// Who was given each of the latest ids.
    issued: BTreeMap<ApplicationId, Arc<str>>,
}

pub struct Manager {
    this: Weak<Self>,
    shared: Mutex<Shared>,
    changed: Notify,
    store: Store,
    extras: Extras,
    safe_until: watch::Receiver<Instant>,
    epoch: u32,
    token_key: Bytes,
    access: Access,
    accounts: Accounts,
    folders: Arc<Folders>,
}

fn now() -> Now {
    Now { monotonic: SystemClock.monotonic(), wall_ms: SystemClock.wall_millis() }
}

impl Manager {
    /// `safe_until` says until when no standby can have taken over.
    pub async fn recover(
        settings: &Settings,
        accounts: Accounts,
        folders: Arc<Folders>,
        store: Store,
        epoch: u32,
        safe_until: watch::Receiver<Instant>,
    ) -> Arc<Self> {
        let (stored, extras) = store.load(epoch).await;
        let Stored { token_key, records, .. } = &stored;
        tracing::info!(epoch, applications = records.len(), "took office");
        let token_key = token_key.clone();
        let shared = Shared {
            cluster: Cluster::recover(settings.limits, settings.policy.clone(), stored, now()),
            nodes: Links::default(),
            masters: Links::default(),
            reports: BTreeMap::new(),
            awaiting_storage: HashMap::new(),
            withheld: Vec::new(),
            issued: BTreeMap::new(),
        };
        let manager = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            shared: Mutex::new(shared),
            changed: Notify::new(),
            store,
            extras: Extras::new(extras),
            safe_until,
            epoch,
            token_key,
            access: settings.access.clone(),
            accounts,
            folders,
        });
        manager.apply(|_, _| ());
        manager
    }

    pub fn token_key(&self) -> Bytes {
        self.token_key.clone()
    }

    /// Returns once it is sure that no standby has taken over, which is normally at once. One that
    /// has been deposed knows too little to refuse anybody.
    pub async fn in_office(&self) {
        let mut safe_until = self.safe_until.clone();
        if safe_until.wait_for(|until| Instant::now() < *until).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Schedules once for each burst of events, and at each deadline.
    pub async fn keep_advancing(&self) -> Infallible {
        loop {
            self.in_office().await;
            let pause = self.apply(|shared, now| {
                let deadline = shared.cluster.advance(now);
                METRICS.observe(&shared.cluster.totals());
                deadline.map(|deadline| deadline.saturating_sub(now.monotonic))
            });
            match pause {
                Some(pause) => drop(tokio::time::timeout(pause, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    fn is_in_office(&self) -> bool {
        Instant::now() < *self.safe_until.borrow()
    }

    /// Applies an event, and has the scheduler look at the result.
    fn update<T>(&self, event: impl FnOnce(&mut Shared, Now) -> T) -> T {
        let result = self.apply(event);
        self.changed.notify_one();
        result
    }

    /// Applies an event that cannot change what there is to schedule.
    fn apply<T>(&self, event: impl FnOnce(&mut Shared, Now) -> T) -> T {
        let mut shared = self.shared.lock();
        let result = event(&mut shared, now());
        let is_in_office = self.is_in_office();
        let overdue = if is_in_office { std::mem::take(&mut shared.withheld) } else { Vec::new() };
        for effect in overdue.into_iter().chain(shared.cluster.take_effects()) {
            if is_in_office || is_harmless_if_deposed(&effect) {
                self.carry_out(&mut shared, effect);
            } else {
                shared.withheld.push(effect);
                self.changed.notify_one();
            }
        }
        result
    }

    fn carry_out(&self, shared: &mut Shared, effect: Effect) {
        let Some(this) = self.this.upgrade() else { return };
        match effect {
            Effect::ToNode(node, message) => shared.nodes.send(&node, message),
            Effect::ToMaster(attempt, message) => shared.masters.send(&attempt, message),
            Effect::Dismiss(attempt, reason) => shared.masters.close(&attempt, &reason),
            Effect::Publish(report) => {
                shared.publish(report.attempt.application, Published::Report(report));
            }
            Effect::Save { record, first: true } => drop(tokio::spawn(this.save_or_reject(record))),
            Effect::Save { record, first: false } => drop(tokio::spawn(this.keep_saving(record))),
            Effect::SaveRoster(roster) => drop(tokio::spawn(this.save_roster(roster))),
            Effect::Stored(id) => {
                for waiter in shared.awaiting_storage.remove(&id).unwrap_or_default() {
                    let _ = waiter.send(());
                }
            }
            Effect::Revoke(token) => drop(tokio::spawn(this.revoke(token))),
            Effect::Forget(id) => {
                shared.reports.remove(&id);
                tokio::spawn(async move { this.store.remove(id).await });
            }
        }
    }
}

/// These show only what has been stored, or are stopped by the fence. Other saves would be too, but
/// a ResourceManager that was merely paused should not store that all its nodes were lost.
fn is_harmless_if_deposed(effect: &Effect) -> bool {
    use Effect::*;
    matches!(effect, Publish(_) | Stored(_) | Forget(_) | Save { first: true, .. })
}

impl Shared {
    /// The channel for an application that the cluster knows, made on first use.
    fn reports_of(&mut self, id: ApplicationId) -> &watch::Sender<Published> {
        self.reports.entry(id).or_insert_with(|| watch::Sender::new(Published::Nothing))
    }

    fn publish(&mut self, id: ApplicationId, published: Published) {
        let state = published.state();
        let before = self.reports_of(id).send_replace(published);
        METRICS.count_change(before.state(), state);
    }
}
