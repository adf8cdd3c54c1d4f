//! What submitters and administrators ask for. A change is answered once it is stored.

use bytes::Bytes;
use howdah_yarn_wire::{
    ApplicationId, AttemptId, AttemptSummary, ContainerStatus, FleetStatus, Invalid, Node, NodeId,
    Report, Resources, State, Submission,
};
use tokio::sync::{oneshot, watch};

use super::{Manager, Published, Refused, now};
use crate::cluster::Cluster;
use crate::record::Record;

const SHUFFLE_KEY_BYTES: usize = 32;

impl Manager {
    pub fn is_administrator(&self, user: &str) -> bool {
        self.administrators.iter().any(|administrator| administrator == user)
    }

    pub fn new_application(&self) -> ApplicationId {
        self.shared.lock().cluster.new_application()
    }

    pub async fn submit(&self, user: &str, submission: Submission) -> Result<(), Refused> {
        let id = submission.id;
        let shuffle_key = Bytes::copy_from_slice(&rand::random::<[u8; SHUFFLE_KEY_BYTES]>());
        let reports = self.update(|shared, now| {
            shared.cluster.submit(Record::new(submission, user, shuffle_key, now.wall_ms))?;
            Ok::<_, Refused>(shared.reports_of(id).subscribe())
        })?;
        await_report(id, reports, |_| true).await.map(drop)
    }

    pub async fn watch(&self, id: ApplicationId) -> Result<watch::Receiver<Published>, Refused> {
        let subscribe = || self.shared.lock().reports.get(&id).map(watch::Sender::subscribe);
        if let Some(reports) = subscribe() {
            return Ok(reports);
        }
        self.in_office().await;
        subscribe().ok_or(Refused::Unknown(id))
    }

    pub async fn report(&self, id: ApplicationId) -> Result<Report, Refused> {
        let report = await_report(id, self.watch(id).await?, |_| true).await?;
        Ok(self.with_usage(report))
    }

    /// Brings a published report up to date.
    pub fn with_usage(&self, report: Report) -> Report {
        with_usage(&self.shared.lock().cluster, report)
    }

    /// Newest first, without the masters' status payloads.
    pub fn reports(&self) -> Vec<Report> {
        let shared = self.shared.lock();
        let brief = |reports: &watch::Sender<Published>| match &*reports.borrow() {
            Published::Report(report) => Some(Report { status: Bytes::new(), ..*report.clone() }),
            _ => None,
        };
        let reports = shared.reports.values().rev().filter_map(brief);
        reports.map(|report| with_usage(&shared.cluster, report)).collect()
    }

    /// An application that has ended stays as it is.
    pub async fn kill(&self, user: &str, id: ApplicationId) -> Result<(), Refused> {
        let reports = self.authorise(user, "kill", id).await?;
        let reason = format!("Killed by {user}");
        self.update(|shared, now| shared.cluster.terminate(id, State::Killed, reason, now));
        await_report(id, reports, |report| report.state().is_final()).await.map(drop)
    }

    pub async fn set_priority(
        &self,
        user: &str,
        id: ApplicationId,
        priority: i32,
    ) -> Result<(), Refused> {
        self.authorise(user, "change the priority of", id).await?;
        self.change(id, |cluster| cluster.set_priority(id, priority)).await
    }

    pub async fn move_to_queue(
        &self,
        user: &str,
        id: ApplicationId,
        queue: &str,
    ) -> Result<(), Refused> {
        self.authorise(user, "move", id).await?;
        self.change(id, |cluster| cluster.move_to_queue(id, queue)).await
    }

    pub fn set_draining(&self, hosts: Vec<String>, draining: bool) -> Result<(), Invalid> {
        self.update(|shared, _| shared.cluster.set_draining(hosts, draining))
    }

    pub fn fleet(&self) -> FleetStatus {
        let mut fleet = self.shared.lock().cluster.fleet();
        if !self.is_in_office() {
            // A successor may be giving these nodes work.
            fleet.recovering = true;
            fleet.nodes.iter_mut().for_each(|node| node.may_stop = false);
        }
        fleet
    }

    pub fn node(&self, id: &NodeId) -> Option<Node> {
        self.shared.lock().cluster.node(id).cloned()
    }

    /// Those that have been granted and have not completed.
    pub fn containers(&self, id: ApplicationId) -> Vec<ContainerStatus> {
        self.shared.lock().cluster.containers(id)
    }

    /// The latest ones, oldest first.
    pub fn attempts(&self, id: ApplicationId) -> Vec<AttemptSummary> {
        self.shared.lock().cluster.attempts(id)
    }

    /// The application's user, unless it has moved on from `attempt`.
    pub fn owner(&self, attempt: AttemptId) -> Option<String> {
        self.shared.lock().cluster.owner(attempt).map(String::from)
    }

    /// The largest container that may be asked for.
    pub fn largest(&self) -> Resources {
        self.shared.lock().cluster.scheduler().largest()
    }

    pub fn headroom(&self, attempt: AttemptId) -> Resources {
        self.shared.lock().cluster.scheduler().headroom(attempt)
    }

    async fn authorise(
        &self,
        user: &str,
        verb: &str,
        id: ApplicationId,
    ) -> Result<watch::Receiver<Published>, Refused> {
        let reports = self.watch(id).await?;
        let owner = await_report(id, reports.clone(), |_| true).await?.user;
        if owner != user && !self.is_administrator(user) {
            let reason = format!("{user} may not {verb} {id}, which belongs to {owner}");
            return Err(Refused::Forbidden(reason));
        }
        Ok(reports)
    }

    async fn change(
        &self,
        id: ApplicationId,
        change: impl FnOnce(&mut Cluster) -> Result<(), Refused>,
    ) -> Result<(), Refused> {
        let (waiter, stored) = oneshot::channel();
        self.update(|shared, _| {
            change(&mut shared.cluster)?;
            let waiters = shared.awaiting_storage.entry(id).or_default();
            waiters.retain(|waiter| !waiter.is_closed());
            waiters.push(waiter);
            Ok::<_, Refused>(())
        })?;
        stored.await.map_err(|_| Refused::Unknown(id))
    }
}

fn with_usage(cluster: &Cluster, mut report: Report) -> Report {
    if !report.state().is_final()
        && let Some(usage) = cluster.usage(report.attempt.application, now())
    {
        report.usage = usage;
    }
    report
}

async fn await_report(
    id: ApplicationId,
    mut reports: watch::Receiver<Published>,
    wanted: impl Fn(&Report) -> bool,
) -> Result<Report, Refused> {
    loop {
        match &*reports.borrow_and_update() {
            Published::Report(report) if wanted(report) => return Ok(Report::clone(report)),
            Published::Rejected(reason) => return Err(Refused::Invalid(reason.clone())),
            _ => {}
        }
        reports.changed().await.map_err(|_| Refused::Unknown(id))?;
    }
}
