//! Carrying out the cluster's saves.

use std::sync::Arc;
use std::time::Duration;

use howdah_yarn_client::control::Backoff;
use howdah_yarn_wire::Report;

use super::{Manager, Published};
use crate::metrics::METRICS;
use crate::record::{Record, Roster};

const PAUSE_AFTER_FAILED_ROSTER: Duration = Duration::from_secs(1);

impl Manager {
    pub(super) async fn save_or_reject(self: Arc<Self>, record: Box<Record>) {
        let id = record.id();
        let Err(error) = self.store.save(&record).await else { return self.saved(&record.report) };
        if self.store.is_fenced().await {
            // This process is about to stop, and the submitter will then turn to the successor.
            return;
        }
        let reason = format!("{id} was not started, because it cannot be stored in HDFS: {error}");
        tracing::warn!("{reason}");
        self.update(|shared, _| {
            shared.publish(id, Published::Rejected(reason));
            shared.cluster.rejected(id);
        });
    }

    pub(super) async fn keep_saving(self: Arc<Self>, record: Box<Record>) {
        let (application, mut backoff) = (record.id(), Backoff::default());
        while let Err(error) = self.store.save(&record).await {
            tracing::warn!(%application, "cannot store the application, and will try again: {error}");
            backoff.pause().await;
        }
        self.saved(&record.report);
    }

    pub(super) async fn save_roster(self: Arc<Self>, roster: Roster) {
        let saved = self.store.save_roster(&roster).await;
        if let Err(error) = &saved {
            tracing::warn!("cannot store the list of nodes: {error}");
            tokio::time::sleep(PAUSE_AFTER_FAILED_ROSTER).await;
        }
        self.update(|shared, _| shared.cluster.roster_saved(saved.is_ok()));
    }

    fn saved(&self, report: &Report) {
        self.update(|shared, now| shared.cluster.saved(report.attempt.application, now));
        let Report { attempt, user, name, diagnostics, .. } = report;
        let state = report.state();
        tracing::info!(%attempt, user, name, %state, diagnostics, "stored an application's new state");
        if state.is_final() {
            METRICS.count_ending(state);
        }
    }
}
